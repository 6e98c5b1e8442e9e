"""What `MLIR_ENABLE_DUMP=1` prints: the module before each pass, for one kernel after another."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from explorer.artifacts import output, passes
from explorer.artifacts.records import Dump, Found, Text
from explorer.artifacts.texts import MLIR_STAGES, dump_of, name_of, target_of
from explorer.pipeline import Failure

MARKER = "// -----// IR Dump "
# // -----// IR Dump Before CSE (cse) ('builtin.module' operation) //----- //
# // -----// IR Dump Before CSEPass: cse{option=1} ('tt.func' operation: @add) //----- //
# // -----// IR Dump After CSE Failed (cse) ('builtin.module' operation) //----- //
_HEADER = re.compile(
    r"// -----// IR Dump (?P<when>Before|After) (?P<class>.*?)(?P<failed> Failed)?"
    r"(?: \((?P<old>[\w-]*)\)|: (?P<new>[\w-]+)(?P<options>\{.*\})?)?(?P<failed_too> Failed)?"
    r"(?: \('(?P<on>[\w.]+)' operation.*\))? //-----"
)
# The passes that have been the first of Triton's `make_llir`, in one release or another.
_FIRST_OF_LOWERING = re.compile(
    r"allocate-warp-groups|update-async-wait-count|decompose-unsupported|amd-lds-usage|convert-scf-to-cf"
)
# kernel.py:12:4: error: ..., file.cpp:9: f(): Assertion `x' failed., or LLVM ERROR: ...
_COMPLAINT = re.compile(r"^(?![ #]).*(?:\berror: |Assertion .* failed|LLVM ERROR).*", re.MULTILINE)
# These run another pass part way through, whose dump would take the credit for the rest of their work.
_RUNS_INSIDE = {
    "tritongpu-optimize-dot-operands": "canonicalize",
    "convert-warp-specialize-to-llvm": "reconcile-unrealized-casts",
}


@dataclass(frozen=True)
class _Section:
    """A header, and the module under it."""

    header: re.Match[str]
    span: tuple[int, int]
    end: int
    line: int
    stage: str

    @property
    def name(self) -> str:
        return self.header["new"] or self.header["old"] or self.header["class"]

    @property
    def is_before(self) -> bool:
        return self.header["when"] == "Before"

    @property
    def is_nested(self) -> bool:
        return self.header["on"] not in (None, "builtin.module")

    @property
    def has_failed(self) -> bool:
        return bool(self.header["failed"] or self.header["failed_too"])

    def text(self, file: str, stage: str | None = None, made_by: str = "") -> Text:
        code = self.header.string[slice(*self.span)].rstrip() + "\n"
        return Text(code, stage or self.stage, file, self.line, made_by)


def kernels(text: str, file: str) -> Iterator[Found]:
    for stream in output.streams(text, MARKER):
        for sections in _compiles(_sections(stream)):
            first = sections[0].text(file)
            name = name_of(first)
            label = f"{name}, the passes from {first.place(1)}"
            yield Found(name, label, functools.partial(_read, sections, file))


def _sections(log: str) -> Iterator[_Section]:
    starts = [found.start() for found in re.finditer(f"{MARKER}(?<![^\\n]{MARKER})", log)]
    line, counted = 1, 0
    for start, end in itertools.pairwise([*starts, len(log)]):
        header = _HEADER.match(log, start, end)
        if header and (span := output.module_in(log, log.find("\n", start) + 1 or end, end)):
            line, counted = line + log.count("\n", counted, span[0]), span[0]
            lowered = log.find("tt.func", *span) < 0 <= log.find("llvm.func", *span)
            stage = "llvm-mlir" if lowered else "ttgir" if log.find(".num-warps", *span) >= 0 else "ttir"
            yield _Section(header, span, end, line, stage)


def _compiles(sections: Iterator[_Section]) -> Iterator[list[_Section]]:
    """A new one begins where the IR goes back to an earlier stage, or TTIR is inlined again."""
    current: list[_Section] = []
    for section in sections:
        if current and (
            MLIR_STAGES.index(section.stage) < MLIR_STAGES.index(current[-1].stage)
            or (section.is_before and (section.name, section.stage) == ("inline", "ttir"))
            or (section.is_before and (current[-1].has_failed or _crashed(current[-1])))
        ):
            yield current
            current = []
        current.append(section)
    if current:
        yield current


def _crashed(section: _Section) -> bool:
    return bool(output.failed_pass(section.header.string, section.span[1], section.end))


def _passes(sections: Sequence[_Section]) -> list[tuple[_Section, _Section | None]]:
    """Each pass, and the section with its result. A pass that runs once for each function is one."""
    listed: list[tuple[_Section, _Section | None]] = []
    for previous, section in zip([None, *sections], sections, strict=False):
        last, result = listed[-1] if listed else (None, None)
        inner = last and section.is_nested and "inline" in last.name and section.name == "canonicalize"
        inner = inner or (previous and previous.is_before and _RUNS_INSIDE.get(previous.name) == section.name)
        again = last and section.is_nested and last.is_nested and section.name == last.name
        if section.has_failed or inner or (again and section.is_before):
            continue
        if last and (again or not result) and (section.is_before or section.name == last.name):
            listed[-1] = last, section
            if not section.is_before:
                continue
        listed.append((section, None if section.is_before else section))
    return listed


def _read(sections: Sequence[_Section], file: str) -> Dump:
    listed = _passes(sections)[0 if sections[0].is_before else 1 :]
    names = [section.name for section, _ in listed]
    lowering = next((place for place, name in enumerate(names) if _FIRST_OF_LOWERING.search(name)), None)
    if lowering and names[lowering - 1] == "tritongpu-combine-tensor-select-and-if":
        lowering -= 1
    texts, notes, failure = [sections[0].text(file)], [], None
    for place, (section, result) in enumerate(listed):
        if result:
            is_lowering = lowering is not None and place >= lowering and result.stage == "ttgir"
            texts.append(result.text(file, "llvm-mlir" if is_lowering else None, section.name))
    if listed and not listed[-1][1]:
        last = listed[-1][0]
        complaint = _COMPLAINT.search(last.header.string, last.span[1], sections[-1].end)
        if sections[-1].has_failed or _crashed(sections[-1]) or (complaint and last.stage != "llvm-mlir"):
            failure = Failure(
                last.name, f"The log says: {complaint[0][:2000] if complaint else 'it failed.'}"
            )
        else:
            notes.append(f"The log ends with the input of {last.name}, and does not hold its result.")
    if len(texts) == 1 and not failure:  # One module that was copied with its header.
        return dump_of(texts)
    with_options = [section.name + (section.header["options"] or "") for section, _ in listed]
    return dump_of(
        texts,
        target=target_of(texts[:1] + [each for each in texts if each.stage != "ttir"][:1]),
        options=passes.options_in(with_options),
        language="gluon" if names[:1] == ["gluon-inline"] else "triton",
        is_log=True,
        failure=failure,
        notes=tuple(notes),
    )
