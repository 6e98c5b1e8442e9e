"""A profile: shares of the time by Python line, by instruction and by stall reason."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TypeVar

from explorer.investigations.base import Heat, LineNote, Report
from explorer.investigations.profile.stalls import describe
from explorer.ir.source_map import kernel_file, kernel_places
from explorer.pipeline import Place
from explorer.render import charts
from explorer.render.markup import Html, ir_line, paragraph, python_line, table, tag
from explorer.render.text import aligned
from explorer.targets.base import Samples
from explorer.targets.gpu.sampling import GLOBAL_MEMORY
from explorer.triton_adapter.kernels import Source

Key = TypeVar("Key")

_ROWS = 10
_WORTH_A_ROW, _WORTH_A_NOTE, _WORTH_ADVICE = 0.005, 0.05, 0.1
_FEW_SAMPLES = 400  # With fewer, chance alone can move a share by five points.


@dataclass(frozen=True)
class Instruction:
    """`ir_line` counts in the whole text of the profile's stage, and `line` in the Python."""

    ir_line: int
    text: str
    line: int | None
    share: float
    stalls: Mapping[str, float]
    waits_for: tuple[int, ...] = ()  # The Python lines of the loads from global memory that hold it up.


@dataclass(frozen=True)
class Profile(Report):
    """Every share is of all the samples, and each collection has its largest first."""

    lines: Mapping[int, float]
    instructions: tuple[Instruction, ...]
    stalls: Mapping[str, float]  # By NVIDIA's names. Empty on the CPU.
    stage: str
    samples: int
    launches: int
    notes: tuple[str, ...] = ()
    file: str = ""
    python: Mapping[int, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, samples: Samples, text: str, first_ir: str, sources: Sequence[Source]) -> Profile:
        """`text` is the one that was sampled, and was compiled from `first_ir`."""
        total, rows, places = sum(samples.counts.values()), text.split("\n"), kernel_places(text, first_ir)
        if not any(count for (number, _), count in samples.counts.items() if number):
            raise ValueError(
                f"No sample fell inside the kernel in {samples.launches:,} launches. If it is very short, "
                "give it more work, or profile for more seconds."
            )
        by_row: dict[int, Counter[str]] = defaultdict(Counter)
        by_line, by_stall = Counter[int](), Counter[str]()
        for (number, stall), count in samples.counts.items():
            by_stall[stall] += count
            if number and count:
                by_row[number][stall] += count
                if place := places[number - 1]:
                    by_line[place.line] += count
        instructions = tuple(
            Instruction(
                number,
                " ".join(rows[number - 1].split()),
                place.line if (place := places[number - 1]) else None,
                _share(stalls.total(), total),
                _shares(stalls, total),
                tuple(
                    sorted({load.line for at in samples.awaited.get(number, ()) if (load := places[at - 1])})
                ),
            )
            for number, stalls in sorted(by_row.items(), key=lambda row: (-row[1].total(), row[0]))
        )
        file = kernel_file(first_ir) or ""
        python = {
            number: line.strip()
            for source in sources
            if PurePath(source.file).name == file
            for number, line in enumerate(source.text.split("\n"), source.first_line)
        }
        lines, stalls = _shares(by_line, total), _shares(by_stall, total)
        notes = (*_doubts(samples, instructions), *samples.notes)
        return cls(lines, instructions, stalls, samples.stage, total, samples.launches, notes, file, python)

    def stalls_at(self, line: int) -> dict[str, float]:
        """The stall reasons of one Python line. They sum to its share."""
        return _stalls_of(self._at(line))

    def _at(self, line: int) -> list[Instruction]:
        return [each for each in self.instructions if each.line == line]

    @property
    def chosen_place(self) -> Place | None:
        return next((Place(self.file, line) for line in self.lines), None)

    @property
    def _headline(self) -> str:
        launches = f"{self.launches:,} launch{'es' * (self.launches != 1)}"
        whose = "all warps' time" if self.stalls else "the time inside programs"
        return f"Shares of {whose}, from {self.samples:,} samples of {launches}."

    @property
    def _hottest(self) -> list[Instruction]:
        return list(self.instructions[:_ROWS])

    def __str__(self) -> str:
        lines = [
            (
                _percent(share),
                f"line {line}",
                _clipped(self.python.get(line, "")),
                _why(self._at(line)),
            )
            for line, share in _leading(self.lines)
        ]
        instructions = [
            (
                _percent(each.share),
                f"{self.stage} line {each.ir_line}",
                _clipped(each.text),
                f"line {each.line}" if each.line else "",
                _why([each]),
            )
            for each in self._hottest
        ]
        stalls = [
            (_percent(share), f"{describe(reason).words} ({reason}). {_advice(reason, share)}")
            for reason, share in _leading(self.stalls)
        ]
        parts = [self._headline, aligned(lines), aligned(stalls), aligned(instructions), *self.notes]
        return "\n\n".join(filter(None, parts))

    def html(self) -> Html:
        why = "Why" if self.stalls else ""
        lines = [
            (
                *_measured(share),
                python_line(self.file, line),
                _code(self.python.get(line, "")),
                _why(self._at(line)),
            )
            for line, share in _leading(self.lines)
        ]
        stalls = [
            (
                *_measured(share),
                describe(reason).words,
                tag("code", reason),
                tag("div.tx-wraps.tx-muted", _advice(reason, share)),
            )
            for reason, share in _leading(self.stalls)
        ]
        instructions = [
            (
                *_measured(each.share),
                ir_line(f"line {each.ir_line}", self.stage, each.ir_line),
                _code(each.text),
                each.line and python_line(self.file, each.line),
                _why([each]),
            )
            for each in self._hottest
        ]
        return tag(
            "div.tx-stack",
            paragraph(self._headline),
            (tag("p.tx-message.tx-doubt", note) for note in self.notes),
            bool(lines) and table(["Share", "", "Python", "", why], lines),
            bool(stalls) and table(["Share", "", "A warp is", "NVIDIA's name", ""], stalls),
            table(["Share", "", self.stage, "", "Python", why], instructions),
        )

    def heat(self) -> Heat:
        return Heat(self.stage, {each.ir_line: each.share for each in self.instructions})

    def line_notes(self) -> Iterator[LineNote]:
        for line, share in self.lines.items() if self.stalls else ():
            if share >= _WORTH_ADVICE:
                yield LineNote(Place(self.file, line), "plain", _why(self._at(line)))
        for each in self.instructions if self.stalls else ():
            if each.share >= _WORTH_A_NOTE:
                yield LineNote((self.stage, each.ir_line), "plain", _why([each]))


def _share(count: int, total: int) -> float:
    """Rounded down to a multiple of 2**-40, so that no sum of shares passes 1."""
    return (count << 40) // total / 2**40


def _shares(counts: Counter[Key], total: int) -> dict[Key, float]:
    return {key: _share(count, total) for key, count in counts.most_common() if key and count}


def _doubts(samples: Samples, instructions: Sequence[Instruction]) -> Iterator[str]:
    total = sum(samples.counts.values())
    if total < _FEW_SAMPLES:
        yield "So few samples give only rough shares. Profile for more seconds, or give the kernel more work."
    if (unplaced := sum(each.share for each in instructions if not each.line)) >= _WORTH_A_NOTE:
        yield f"{unplaced:.0%} is in instructions for which the compiler kept no Python line."
    if (outside := 1 - sum(each.share for each in instructions)) >= _WORTH_A_NOTE:
        yield f"{outside:.0%} is outside the {samples.stage} on show, such as in starting each program."


def _leading(shares: Mapping[Key, float]) -> list[tuple[Key, float]]:
    return [(key, share) for key, share in shares.items() if share >= _WORTH_A_ROW][:_ROWS]


def _stalls_of(instructions: Sequence[Instruction]) -> dict[str, float]:
    stalls: dict[str, float] = defaultdict(float)
    for instruction in instructions:
        for reason, share in instruction.stalls.items():
            stalls[reason] += share
    return dict(sorted(stalls.items(), key=lambda item: -item[1]))


def _why(instructions: Sequence[Instruction]) -> str:
    """Their commonest stall reason, with its part of their time, and any loads that are most of that."""
    if not (stalls := _stalls_of(instructions)):
        return ""
    reason = next(iter(stalls))
    part = f"{stalls[reason] / sum(stalls.values()):.0%} of it"
    traced = [each for each in instructions if each.waits_for and reason in each.stalls]
    if reason != GLOBAL_MEMORY or sum(each.stalls[reason] for each in traced) < 0.9 * stalls[reason]:
        return f"{part} {describe(reason).words}"
    loads = sorted({line for each in traced for line in each.waits_for})
    return f"{part} waiting for what line {' or '.join(map(str, loads))} loads"


def _advice(reason: str, share: float) -> str:
    return describe(reason).advice if share >= _WORTH_ADVICE else ""


def _percent(share: float) -> str:
    return f"{share:6.1%}"


def _measured(share: float) -> tuple[Html, Html]:
    return tag("b", f"{share:.1%}"), charts.bar(0, share, 0, 1, faint=False)


def _clipped(text: str) -> str:
    return text if len(text) <= 60 else text[:59] + "…"


def _code(text: str) -> Html:
    return tag("code", _clipped(text), title=text)
