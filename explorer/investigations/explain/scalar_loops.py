"""On the CPU: loops of the final LLVM IR that compute one element at a time, and why."""

from __future__ import annotations

import re
from collections.abc import Iterator

from explorer.investigations.explain.cpu_work import Work
from explorer.investigations.explain.finding import Cause, Finding, Text
from explorer.investigations.llvm.loops import Loop, innermost_loops
from explorer.investigations.llvm.remarks import refusals
from explorer.investigations.llvm.rerun import O3
from explorer.ir.operations import Operation
from explorer.pipeline import Place
from explorer.running.compiling import switched_off
from explorer.variants.variant import Variant

_KIND = "not-vectorised"
# %5 = tail call float @powf(float %4, float %4), or call <4 x double> @llvm.exp.v4f64(<4 x double> %4)
_CALL = re.compile(r"call .*?(float|double)>? @(llvm\.)?(\w+)")
# %7 = sdiv i32 %5, %n
_DIVISION = re.compile(r"= [su](?:div|rem) i\d+ \S+, %")
# %8 = fmul float %6, %7
_ARITHMETIC = re.compile(r"= (?:f(?:add|sub|mul|div|cmp)|xor|and|mul|select|(?:tail )?call) ")
_FAST_MATH = "exp, exp2, log, log2, sin, cos, tanh and erf"


def findings(variant: Variant) -> Iterator[Finding]:
    trace = variant.compile()
    code, work = Text(variant, "llvm-ir"), Work(variant)
    loops = innermost_loops(code.text)
    if not any(step.enabled for step in trace.steps if step.name == O3):
        if any(map(work.share, work.operations)):
            is_preset = variant.option_values.get("preset") != "fast"
            advice = 'Use preset="fast".' if is_preset else "Switch it back on."
            yield Finding(_KIND, None, f"{O3} is off, so LLVM vectorises no loop.", advice, 8)
        return
    yield from _library_calls(loops, code, work, trace.stages.get("asm", ""))
    rest: dict[Place, int] = {}
    for loop in (loop for loop in loops if not loop.is_vectorised):
        if known := list(_known_causes(loop, code, work)):
            yield from known
        elif not _is_explained_elsewhere(loop, code, work):
            computing = [line for line in loop.lines if _ARITHMETIC.search(code.lines[line - 1])]
            # Fusion makes one loop of many lines. It is put down to the last, which uses the others.
            if computing and (place := code.place(computing[-1])) and _share(work, place):
                rest.setdefault(place, computing[-1])
    said = refusals(variant) if rest else {}
    off = switched_off(variant.pipeline, variant.baseline.pipeline)
    for place, line in rest.items():
        why = f"LLVM says: {'; '.join(said[place])}." if place in said else "LLVM gives no reason."
        advice = "Work along a last axis of 16 elements or more, none of which depends on the one before."
        cause = Cause(why, f"Switch {' and '.join(off)} back on." if off else advice, line)
        yield _finding(cause, code, _share(work, place))


def _finding(cause: Cause, code: Text, share: float) -> Finding:
    assert cause.line
    message, evidence = f"This is computed one element at a time. {cause.why}", (code.evidence(cause.line),)
    return Finding(_KIND, code.place(cause.line), message, cause.advice, 1 + 4 * share, evidence)


def _share(work: Work, place: Place | None) -> float:
    return max(map(work.share, work.at([place and place.line])), default=0)


def _library_calls(loops: list[Loop], code: Text, work: Work, assembly: str) -> Iterator[Finding]:
    """The code generator splits even a vector's `llvm.exp` into calls, so the assembly has the last word."""
    for line in (line for loop in loops for line in loop.lines):
        if not (call := _CALL.search(code.lines[line - 1])):
            continue
        name = call[3] + "f" * bool(call[2] and call[1] == "float")
        if re.search(rf"[\s(:]{name}\b", assembly) and (share := _share(work, code.place(line))):
            if call[1] == "double":
                advice = f"Compute it in float32, where {_FAST_MATH} are vectorised."
            elif name == "powf":
                advice = "For a positive x, write `tl.exp2(y * tl.log2(x))`. For a small whole y, multiply."
            else:
                advice = f"Build it from those that are vectorised: {_FAST_MATH}, with approximate-math on."
            yield _finding(Cause(f"Each is a call of the C library's {name}.", advice, line), code, share)


def _known_causes(loop: Loop, code: Text, work: Work) -> Iterator[Finding]:
    for place in dict.fromkeys(map(code.place, loop.lines)):
        own = [line for line in loop.lines if code.place(line) == place]
        for operation in work.at([place and place.line]):
            share = 1 if _is_sum_of_scalars(operation) else work.share(operation)
            if share and (cause := _cause_in(operation)):
                is_division = operation.name.startswith("arith.")
                pattern = _DIVISION if is_division else _ARITHMETIC
                shown = [line for line in own if pattern.search(code.lines[line - 1])]
                if shown or not is_division:
                    yield _finding(cause._replace(line=(shown or own)[0]), code, share)


def _cause_in(operation: Operation) -> Cause | None:
    if operation.name == "tt.scan" and operation.number("axis") == len(operation.blocks[0].shape) - 1:
        return Cause(
            "In a scan along the last axis, each step needs the one before.",
            "Scan several rows at once: make them the last axis of a tile, and scan along axis 0.",
        )
    if operation.name == "tt.reduce" and len(operation.operands) > 1:
        return Cause(
            "LLVM cannot reorder a reduction of several values at once, as tl.argmax is.",
            "Reduce one at a time: `peak = tl.max(x)`, and then `tl.min(tl.where(x == peak, index, n))`.",
        )
    if operation.name == "tt.reduce" and len(operation.body) > 2:
        return Cause(
            "LLVM cannot reorder a reduction with a function of its own.",
            "Build it from tl.sum, tl.max and tl.min, or reduce a tile along axis 0.",
        )
    if re.fullmatch(r"arith\.(?:div|rem)[su]i", operation.name):
        return Cause(
            "The processor has no vector instruction that divides integers.",
            "Make the divisor a tl.constexpr, so that it becomes a multiplication.",
        )
    if operation.name == "tt.histogram":
        return Cause(
            "Each element of a histogram picks its own counter.",
            "For a few bins, write `tl.sum(x[:, None] == tl.arange(0, BINS)[None, :], axis=0)`.",
        )
    if _is_sum_of_scalars(operation):
        return Cause(
            "The loop loads one number on each trip, and floats must be combined in that order.",
            "Load a block on each trip, with `tl.arange(0, BLOCK)`, and reduce it after the loop.",
        )
    return None


def _is_sum_of_scalars(operation: Operation) -> bool:
    names = {each.name for each in operation.walk()} if operation.is_loop else set()
    computes = any(re.fullmatch(r"arith\.(?:add|sub|mul|max|min)\w*f", name) for name in names)
    return computes and "tt.load" in names and not any(each.blocks for each in operation.walk())


def _is_explained_elsewhere(loop: Loop, code: Text, work: Work) -> bool:
    """It calls the C library, or gathers or scatters, or is there only for a guard's fallback."""
    places = (code.place(line) for line in loop.lines)
    names = {each.name for each in work.at(place.line for place in places if place) if each.blocks}
    calls = (_CALL.search(code.lines[line - 1]) for line in loop.lines)
    return any(call and not call[2] for call in calls) or any(
        name in ("tt.load", "tt.store", "tt.print", "tt.assert") or "atomic" in name for name in names
    )
