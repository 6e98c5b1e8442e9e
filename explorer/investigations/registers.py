"""How many registers are live at each Python line, and which lines spill."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

from explorer.frontend.program import Program
from explorer.investigations.base import LineNote, Question, Report, investigation
from explorer.investigations.fit import compiled, shortfalls
from explorer.ir.source_map import kernel_places
from explorer.pipeline import Place, Trace
from explorer.render import charts
from explorer.render.markup import Html, ir_line, paragraph, python_line, table, tag
from explorer.render.text import aligned
from explorer.running.worker import ask
from explorer.targets.base import Target
from explorer.targets.gpu.cuda import CudaTarget
from explorer.targets.gpu.occupancy import needs_of
from explorer.targets.gpu.spills import Spill, spills_of
from explorer.triton_adapter.ptxas import Ptxas, assemble, live_registers
from explorer.variants.variant import Variant


@dataclass(frozen=True)
class Pressure:
    """Of one Python line. `live` is the most at any of its instructions, and is not known on AMD.

    `spilled` and `reloaded` are the bytes that its instructions move for one thread.
    """

    also_in_json: ClassVar[tuple[str, ...]] = ("line",)

    place: Place | None = field(repr=False)
    live: int | None
    spilled: int
    reloaded: int
    ir_line: int  # Its first spill, or else where most registers are live.

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None


@dataclass(frozen=True)
class Registers(Report):
    allocated: int  # For each thread.
    stage: str
    lines: tuple[Pressure, ...]
    unknown: str = ""  # Why no line has `live`.

    @property
    def _heading(self) -> str:
        spilled = sum(each.spilled for each in self.lines)
        spills = f"spills {spilled:,} bytes" if spilled else "spills nothing to memory"
        return f"A thread has {self.allocated} registers, and {spills}. {self.unknown}".strip()

    def __str__(self) -> str:
        rows = [
            (each.line or "", each.live or "", each.spilled or "", each.reloaded or "") for each in self.lines
        ]
        listed = aligned([("line", "live", "bytes spilled", "bytes reloaded"), *rows])
        return f"{self._heading}\n\n{listed}" if rows else self._heading

    def html(self) -> Html:
        most = max((each.live or 0 for each in self.lines), default=0)
        rows = (
            (
                python_line(*each.place) if each.place else "no line",
                each.live and charts.bar(0, each.live, 0, most, faint=each.live < most),
                each.live,
                each.spilled or None,
                each.reloaded or None,
                ir_line(f"line {each.ir_line}", self.stage, each.ir_line),
            )
            for each in self.lines
        )
        headings = ["Python", "Live registers", "", "Bytes spilled", "Bytes reloaded", self.stage.upper()]
        return tag("div.tx-stack", paragraph(self._heading), table(headings, rows) if self.lines else None)

    def line_notes(self) -> Iterable[LineNote]:
        for each in self.lines:
            counts = {
                "live registers": each.live,
                "bytes spilled": each.spilled,
                "bytes reloaded": each.reloaded,
            }
            if each.place:
                text = ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count)
                yield LineNote(each.place, "bad" if each.spilled or each.reloaded else "plain", text)


@investigation("Registers", Question.SLOW, "Count by line", needs_stage="ttgir")
def registers(variant: Variant) -> Registers:
    """Counts the registers that are live at each Python line, and the bytes that it spills."""
    trace, target = compiled(variant), variant.target
    stage = next((each for each in ("sass", "amdgcn") if each in trace.stages), None)
    if stage is None:
        raise ValueError(f"Registers are counted in SASS and AMDGCN. {variant.why_no('such text')}")
    if trap := next((each for each in shortfalls(variant) if each.is_trap), None):
        raise ValueError(str(trap))
    places = kernel_places(trace.stages[stage], variant.program.text)
    try:
        live, unknown = ask(_live, target, variant.program, trace.outline()), ""
    except ValueError as error:
        live, unknown = {}, f"Live registers are not counted. {error}"
    peaks = {
        places[line - 1]: (count, line) for line, count in sorted(live.items(), key=lambda each: each[1])
    }
    spills: dict[Place | None, list[Spill]] = defaultdict(list)
    for spill in spills_of(trace.stages):
        spills[places[spill.line - 1]].append(spill)

    def pressure(place: Place | None) -> Pressure:
        count, line = peaks.get(place, (None, 0))
        own = spills[place]
        stored, loaded = (sum(each.bytes for each in own if each.is_store == kind) for kind in (True, False))
        return Pressure(place, count, stored, loaded, own[0].line if own else line)

    wanted = sorted({*filter(None, peaks), *spills}, key=lambda place: place.line if place else 0)
    return Registers(needs_of(trace.stages).registers, stage, tuple(map(pressure, wanted)), unknown)


def _live(target: Target, program: Program, trace: Trace) -> dict[int, int]:
    if not isinstance(target, CudaTarget) or "ptx" not in trace.stages:
        raise ValueError("Only NVIDIA's disassembler tells them, from a cubin.")
    if trace.steps[-1].edited or trace.steps[-1].inserted:
        raise ValueError("The SASS is changed, so no cubin has it.")
    ptxas = Ptxas(target.triton_target, target.settled(program.options))
    return live_registers(assemble(ptxas, trace.stages["ptx"])[0], trace.stages["sass"])
