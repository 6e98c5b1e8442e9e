"""Matrix products that are left to ordinary arithmetic, or to an older tensor-core instruction."""

from __future__ import annotations

import math
from collections.abc import Iterator

from explorer.investigations.explain.finding import Cause, Finding, Text
from explorer.ir.operations import Operation, bits_of, layouts_of, read_operations
from explorer.triton_adapter import modules
from explorer.variants.variant import Variant

_NEWEST = {
    9: ("wgmma", "DISABLE_MMA_V3"),
    10: ("tcgen05.mma", "DISABLE_MMA_V5"),
    11: ("tcgen05.mma", "DISABLE_MMA_V5"),
}
_WITHOUT = 8  # Roughly how much longer a product takes with no tensor cores.
_WORTH_SAYING = 1 / 4  # Of the time that all the kernel's products take.


def findings(variant: Variant) -> Iterator[Finding]:
    ttgir, trace = Text(variant, "ttgir"), variant.compile()
    dots = [operation for operation in read_operations(ttgir.text) if operation.name == "tt.dot"]
    step = next((step for step in trace.steps if step.name.endswith("accelerate-matmul")), None)
    if not dots:
        return
    # That pass widens the operands of a product that it leaves, so their types are read before it.
    earlier = read_operations(trace.before(step.id)) if step else ()
    written = {each.position: each for each in earlier if each.name == "tt.dot" and each.position.ends}
    backend, _, arch = (modules.attribute(ttgir.text, "ttg.target") or "").partition(":")
    warps = int(modules.attribute(ttgir.text, "ttg.num-warps") or 4)
    switch = Cause(f"{step.id} is off.", "Switch it back on.") if step and not step.enabled else None
    total = sum(map(_work, written.values() or dots))
    older = sum(map(_work, {written.get(dot.position, dot) for dot in dots})) / total
    for dot in dots:
        original, evidence = written.get(dot.position, dot), (ttgir.evidence(dot.line),)
        share = _work(original) / total
        if layouts_of(dot, ttgir.text)[-1].startswith("#ttg.blocked"):
            if share * _WITHOUT < _WORTH_SAYING:
                continue
            cause = switch or (
                _why_none(original, int(arch)) if backend == "cuda" else _why_none_on_amd(original)
            )
            cores = "tensor" if backend == "cuda" else "matrix"
            message = f"This product runs on ordinary arithmetic, not on {cores} cores. {cause.why}"
            yield Finding(
                "no-tensor-cores",
                ttgir.place(dot.line),
                message,
                cause.advice,
                1 + share * (_WITHOUT - 1),
                evidence,
            )
        elif backend == "cuda" and int(arch) // 10 in _NEWEST and older >= _WORTH_SAYING:
            newest, knob = _NEWEST[int(arch) // 10]
            causes = list(_why_older(original, int(arch), warps))
            if dict(variant.compiler.knobs).get(knob, "0").lower() in ("1", "true", "on"):
                causes.append(Cause(f"{knob} is set.", f"Unset {knob}."))
            if causes:
                why, advice = " ".join(each.why for each in causes), " ".join(each.advice for each in causes)
                message = f"This product uses mma.sync, an older tensor-core instruction than {newest}. {why}"
                yield Finding(
                    "no-tensor-cores", ttgir.place(dot.line), message, advice, 1 + share / 2, evidence
                )


def _sizes(dot: Operation) -> tuple[int, int, int]:
    left, right = dot.blocks[:2]
    return left.shape[-2], right.shape[-1], left.shape[-1]


def _work(dot: Operation) -> int:
    return math.prod(dot.blocks[0].shape) * dot.blocks[1].shape[-1] * dot.repeats


def _unsupported(dot: Operation) -> Cause:
    m, n, k = _sizes(dot)
    return Cause(
        f"Triton chose no instruction for {m} × {k} by {k} × {n} of {dot.blocks[0].element} on this card.",
        "Give tl.dot operands of tl.float16 or tl.bfloat16, with every side at least 16.",
    )


def _why_none(dot: Operation, arch: int) -> Cause:
    if arch < 80:
        return Cause("Triton uses them only from cuda:80 on.", "Run it on an Ampere card or a later one.")
    if dot.blocks[0].element == "f32" and "tf32" not in dot.text:
        return Cause(
            'They have no exact float32 product, which input_precision="ieee" asks for.',
            'Pass input_precision="tf32x3" for nearly the same accuracy, or "tf32" for a 10-bit mantissa. '
            "allow_tf32=False and TRITON_F32_DEFAULT=ieee also ask for the exact one.",
        )
    return _unsupported(dot)


def _why_none_on_amd(dot: Operation) -> Cause:
    m, n, k = _sizes(dot)
    if min(m, n, k) < 16 and dot.blocks[0].element in ("f16", "bf16"):
        return Cause(f"Its tiles are only {m} × {k} and {k} × {n}.", "Make every side at least 16.")
    return _unsupported(dot)


def _why_older(dot: Operation, arch: int, warps: int) -> Iterator[Cause]:
    """The conditions of Triton's `supportMMA` that the product fails. Empty if its type has no newer kind."""
    (m, n, k), (shape, element) = _sizes(dot), dot.blocks[0]
    if element == "f64" or (element == "i8" and arch > 100):
        return
    if len(shape) > 2:
        yield Cause(f"It is a batch of {math.prod(shape[:-2])}.", "Multiply one pair of 2-D tiles at a time.")
    if m % 64:
        yield Cause(f"Its left tile has {m} rows.", "Give it at least 64 rows.")
    if n % 8:
        yield Cause(f"Its right tile has {n} columns.", "Give it at least 8 columns.")
    if k < (least := 256 // bits_of(element)):
        yield Cause(f"It sums over only {k}.", f"Sum over at least {least} at a time.")
    if warps % 4 or (arch >= 100 and warps > 8):
        yield Cause(f"num_warps is {warps}.", "Use num_warps=4 or 8.")
    if arch < 100 and element.startswith("f8") and (dot.number("maxNumImpreciseAcc") or 0) < 32:
        yield Cause("max_num_imprecise_acc is below 32.", "Raise it to 32 or more, or leave it out.")
