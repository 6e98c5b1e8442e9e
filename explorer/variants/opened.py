"""Variants of the kernels in a file: compiled afresh where Triton can, and otherwise as the file has them."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from explorer import targets
from explorer.artifacts import Dump, Found, Text, versions
from explorer.artifacts.texts import MLIR_STAGES
from explorer.frontend.program import Program
from explorer.ir.languages.mlir import without_locations
from explorer.pipeline import Failure, InvalidIR, Pipeline, Step, StepResult, Trace
from explorer.running import compiling, tritons
from explorer.targets.base import Target
from explorer.targets.gpu.target import RecordedTarget
from explorer.triton_adapter import installs
from explorer.triton_adapter.actions import Passes
from explorer.triton_adapter.backends import default_options
from explorer.variants.compiler import Compiler
from explorer.variants.frontends import option_names, options_among
from explorer.variants.origins import FromText
from explorer.variants.variant import Variant

_UNKNOWN_VERSION = "of unknown version"  # As in "with Triton of unknown version".
# The backend works these out from the target, or only its frontend reads them.
_DERIVED = ("arch", "backend_name", "warp_size", "max_num_imprecise_acc_default")
# These name files, or go on a command line, which a file from elsewhere must not do.
_NOT_FOLLOWED = ("ir_override", "ptx_options", "llvm_fn_attrs")
_OWN_LIBRARIES = ("libdevice", "ocml", "ockl")
_CHANGE_NO_CODE = ("DUMP", "TIMING", "DIAGNOSTICS", "REPRODUCER")
# module attributes {"triton_gpu.num-warps" = 4 : i32} {
_OLD_WARPS = re.compile(r"\s*module .*triton_gpu\.num-warps")
# #"triton_gpu"<"blocked<...>"> : 'none' attribute created with unregistered dialect. If this is intended, ...
_UNKNOWN_DIALECT = re.compile(r'`?[#!]"(\w+)".*unregistered dialect')


def variants_of(found: Sequence[Found], target: str | None, as_written: bool, titled: bool) -> list[Variant]:
    """One kernel is read now, and raises what is wrong with it. Each of several waits until it is wanted."""
    if target:
        targets.find(target)
    if len(found) == 1:
        return [_variant(found[0].read(), found[0].label if titled else "", target, as_written)]
    later = functools.partial(_read_later, tritons.chosen(), target, as_written)
    return [Unread(each.name, each.label, functools.partial(later, each)) for each in found]


class Unread(Variant):
    """Knows only its name and label. Asked anything else, it reads its files and becomes that variant."""

    _turn = threading.RLock()

    def __init__(self, name: str, label: str, read: Callable[[], Variant]) -> None:
        object.__setattr__(self, "__dict__", {"name": name, "label": label, "read": read})

    def __getattribute__(self, attribute: str) -> Any:
        known = object.__getattribute__(self, "__dict__")
        if attribute in ("name", "label") and attribute in known:
            return known[attribute]
        with Unread._turn:
            if type(self) is Unread:
                object.__setattr__(self, "__dict__", vars(known["read"]()))
                object.__setattr__(self, "__class__", Variant)
        return getattr(self, attribute)


def _read_later(
    triton: installs.Install | None, target: str | None, as_written: bool, found: Found
) -> Variant:
    """One bad kernel does not close the others, so what is wrong with it is its failure."""
    with tritons.using(triton):
        try:
            return _variant(found.read(), found.label, target, as_written)
        except (OSError, ValueError) as error:
            chosen, program = targets.find(target or "cpu"), Program(found.name, "", title=found.label)
            return Variant.of(FromText(program, chosen.name, Failure("open", str(error))), chosen)


def _variant(dump: Dump, title: str, asked: str | None, as_written: bool) -> Variant:
    home, is_its_own, notes = _home(dump, asked)
    if dump.passes and not isinstance(home, RecordedTarget):
        notes.append(f"These are the usual passes of {home.name}, which cannot run a reproducer's.")
        dump = replace(dump, passes=())
    start, unparsed = _start(dump, home)
    options, left_out = _options(dump, home) if is_its_own else ({}, [])
    stage = "ttir" if dump.language == "gluon" else start.stage
    program = Program(
        dump.name, start.text, dump.language, stage, (), options, passes=dump.passes, title=title
    )
    notes += [*dump.notes, *left_out]
    shows_texts = bool(as_written or dump.is_log or unparsed)
    afresh = [note for note in notes if not (dump.is_log and note in dump.notes)]
    afresh += _notes_on_compiling(dump, start)
    origin = FromText(program, home.name, sources=dump.sources, notes=tuple(afresh), is_from_file=True)
    variant = Variant.of(origin, targets.find(asked) if asked and is_its_own else home)
    if dump.triton or dump.is_log or (shows_texts and len(dump.texts) > 1):
        writer = replace(variant.first_compiler, triton=dump.triton or _UNKNOWN_VERSION)
        variant = replace(variant, first_compiler=writer)
    if not shows_texts or (variant.target.name != home.name and not unparsed):
        return variant
    if dump.is_log and unparsed:
        notes.append(unparsed.message)
    if dump.is_log or len(dump.texts) > 1:
        notes.insert(0, "These are the file's own texts. No pass has run here.")
    variant.trace, variant.saved_notes = _written(dump, start, unparsed, variant), tuple(notes)
    return variant


def _home(dump: Dump, asked: str | None) -> tuple[Target, bool, list[str]]:
    """The target that its first text is compiled for, whether that is the file's, and what to say of it."""
    stage, named = dump.texts[0].stage, dump.target
    if stage in ("linalg", "asm") or (stage == "llvm-ir" and not named):
        return targets.find("cpu"), True, []
    if not named and stage == "ttir" and not dump.passes:
        return targets.find(asked or "cpu"), True, []
    family = (named or "").partition(":")[0]
    fitting = asked if asked and asked != "cpu" and family in ("", asked.partition(":")[0]) else None
    if named in (None, "cuda", "hip"):
        needs_blackwell = any(word in dump.texts[0].text for word in ("tcgen05", "#ttng.tensor_memory"))
        home = targets.find(fitting or ("cuda:100" if needs_blackwell else named) or "cuda")
        return home, True, [] if fitting else [f"The file names no GPU, so {home.name} is assumed."]
    try:
        return targets.find(str(named)), True, []
    except ValueError:
        if family == "cuda" or stage == "ttir":
            home = targets.find(fitting or ("cuda:80" if family == "cuda" else asked or "cuda"))
            note = (
                f"This is for {named}, which Triton cannot compile for here, so {home.name} takes its place."
            )
            return home, family == "cuda", [note]
        raise ValueError(f"It is for the target {named}, which is not installed here.") from None


def _start(dump: Dump, target: Target) -> tuple[Text, Failure | None]:
    """The text to compile from, and why that cannot be done. The frontend's IR gives way to its TTIR."""
    first, *others = dump.texts
    failure = _parse_failure(first, dump, target)
    if failure and others and others[0].stage == first.stage == "ttir" and not dump.is_log:
        return others[0], _parse_failure(others[0], dump, target)
    return first, failure


def _parse_failure(text: Text, dump: Dump, target: Target) -> Failure | None:
    if text.stage not in MLIR_STAGES:
        return None
    parse, rows = Passes(getattr(target, "triton_target", None), ()), text.text.split("\n")
    outcome, ours = compiling.execute(parse, text.text), Compiler.present(tritons.chosen()).triton
    if outcome.error is None:  # An attribute of an unknown dialect parses, and then means nothing.
        old = (number for number, row in enumerate(rows, 1) if _OLD_WARPS.match(row))
        if not (number := next(old, 0)):
            return None
        invalid = InvalidIR("triton_gpu.num-warps is now called ttg.num-warps", number)
    elif outcome.invalid:
        invalid = outcome.invalid
    # The verifier names an operation's Python place if it has one, and its line in the text if not.
    elif located := compiling.execute(parse, "\n".join(map(without_locations, rows))).invalid:
        invalid = located
    else:
        return Failure("", f"Triton {ours} cannot parse {text.file or 'the text'}: {outcome.error}")
    row, reason = "".join(rows[invalid.ir_line - 1 : invalid.ir_line]).strip(), invalid.reason
    if unknown := _UNKNOWN_DIALECT.match(reason):
        reason = f"it has no dialect {unknown[1]}"
    lines = [
        f"Triton {ours} cannot parse {text.place(invalid.ir_line)}: {reason}",
        f"    {row:.200}",
        versions.advice(text.text, row, dump.triton, ours),
    ]
    return Failure("", "\n".join(lines).strip(), outcome.line, invalid.ir_line)


def _options(dump: Dump, target: Target) -> tuple[dict[str, Any], list[str]]:
    """Those of the file that the target has, and a note for each that changes the code and is left out."""
    given, defaults = dump.options, default_options(target.backend())
    options = {
        name: given[name]
        for name in option_names(target)
        if name not in (*_DERIVED, *_NOT_FOLLOWED)
        and isinstance(given.get(name), int | float | str)
        and (given[name] != defaults.get(name) or name in ("num_warps", "num_ctas", "num_stages"))
    }
    left_out = [f"{name}={given[name]!r}" for name in _NOT_FOLLOWED if given.get(name)]
    libraries = given.get("extern_libs")
    for library in libraries if isinstance(libraries, list | dict) else ():
        if (name := library[0] if isinstance(library, list) and library else library) not in _OWN_LIBRARIES:
            left_out.append(f"the library {name}")
    knobs = dict(Compiler.present().knobs)
    left_out += [
        f"{name}={value}"
        for name, value in given.items()
        if name.isupper() and name not in knobs and not any(word in name for word in _CHANGE_NO_CODE)
    ]
    notes = [f"It was compiled with {', '.join(left_out)}, which a file cannot set here."] if left_out else []
    if dump.texts[0].stage not in ("linalg", *MLIR_STAGES) and isinstance(shared := given.get("shared"), int):
        notes.append(f"Its launch asks for {shared:,} bytes of shared memory, which this text does not show.")
    taken: dict[str, Any] = {}
    for name, value in options.items():
        try:
            if defaults.get(name) is not None and not isinstance(value, type(defaults[name])):
                raise ValueError(f"It takes a value such as {defaults[name]!r}.")
            taken = options_among(target, {**taken, name: value})
        except ValueError as error:
            notes.append(f"The file's {name}={value!r} is left out. {error}")
    return taken, notes


def _notes_on_compiling(dump: Dump, start: Text) -> Iterator[str]:
    if dump.passes:
        yield f"The reproducer's passes end with {dump.passes[-1].partition('{')[0]}. The usual ones follow."
    elif dump.is_log:
        lost = "" if "num_stages" in dump.options else " The log does not say what num_stages was."
        yield f"This is compiled afresh from the log's first module, with the usual passes.{lost}"
    elif dump.texts[-1] is not start and dump.triton != Compiler.present(tritons.chosen()).triton:
        yield (
            f"The later stages are compiled from {start.file}. "
            "For the file's own, open it with as_written=True or --as-written."
        )


def _written(dump: Dump, start: Text, unparsed: Failure | None, variant: Variant) -> Trace:
    """The file's texts as a trace."""
    texts = dump.texts[1:] if dump.is_log else dump.texts[dump.texts.index(start) :]
    if not dump.is_log and texts[1:] and texts[1].stage == start.stage and not unparsed:
        texts = texts[1:]  # The frontend's IR is the input.
    steps = [Step(each.made_by or f"read-{each.stage}", each.stage, str) for each in texts]
    if dump.failure:
        steps.append(Step(dump.failure.step, dump.texts[-1].stage, str))
    usual = variant.baseline.pipeline.steps
    if unparsed and len(dump.texts) == 1 and not dump.is_log:  # An edit after one of these gets going again.
        steps += [step for step in usual if step.name != steps[0].name]
    switchable = {step.id for step in usual if not step.required}
    results, before = [], start.text
    for place, step in enumerate(Pipeline.of(steps).steps):
        text = texts[place].text if place < len(texts) else ""
        required, changed = step.id not in switchable, bool(text) and text != before
        results.append(StepResult(step.id, step.name, step.stage, step.enabled, required, changed, text))
        before = text
    if dump.is_log:
        return Trace(start.text, tuple(results), dump.failure and replace(dump.failure, step=results[-1].id))
    return Trace(start.text, tuple(results), unparsed and replace(unparsed, step=results[0].id))
