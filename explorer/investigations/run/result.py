"""The result of one run, and how it is shown."""

from __future__ import annotations

import functools
import json
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from explorer.errors import Lookup
from explorer.investigations.base import LineNote, Report, Status
from explorer.pipeline import Place
from explorer.pipeline.places import with_cell_lines
from explorer.render import pictures
from explorer.render.markup import Html, investigation_link, joined, paragraph, table, tag
from explorer.render.text import duration
from explorer.running.comparing import ArrayComparison

SIGNS = {"match": "✔", "mismatch": "✖", "error": "✖", "unchecked": "?"}
STATUSES = {"match": Status.OK, "unchecked": Status.UNCHECKED}


@dataclass(frozen=True, eq=False, repr=False)
class RunResult(Report):
    """`verdict` is "match", "mismatch", "unchecked" or "error". `reference` is what was compared with."""

    verdict: str
    message: str
    outputs: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    reference: str = "nothing"
    samples: tuple[float, ...] = field(default=(), repr=False)  # The seconds of each timed launch.
    printed: str = ""
    comparisons: tuple[ArrayComparison, ...] = ()
    not_compared: tuple[str, ...] = ()  # Arrays that changed, and have no reference.
    strayed: bool = False  # The error is an access outside the arguments.
    place: Place | None = None  # The Python line of the error.
    caveats: str = ""  # All of the message but the warnings, and what the headline says of a match.
    interpreted: bool = False  # The reference ran the same kernel: Triton's interpreter, or the CPU backend.
    warnings: tuple[str, ...] = ()  # Each reason to doubt this run.
    cannot_run: bool = False  # The error is that it compiles, but has no card or no arguments to run with.
    runs_on_cpu: bool = False  # This target cannot run here, but the CPU could.
    warning_places: tuple[Place | None, ...] = ()  # The Python line of each warning.
    partly_checked: bool = False  # The check of bounds and races did not see all of this CPU run.

    also_in_json = ("seconds", "max_error")

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", with_cell_lines(self.message))
        failure = self.verdict == "error" and f"the run failed: {self.message}"
        object.__setattr__(self, "outputs", Lookup(self.outputs, failure))
        object.__setattr__(self, "caveats", with_cell_lines(self.caveats))
        object.__setattr__(self, "warnings", tuple(map(with_cell_lines, self.warnings)))

    @property
    def ok(self) -> bool:
        return self.verdict == "match"

    @property
    def is_doubtful(self) -> bool:
        """A match with a warning."""
        return self.ok and bool(self.warnings)

    @property
    def kind(self) -> str:
        """The verdict, as finely as people are shown it: also "doubtful" and "cannot"."""
        return "cannot" if self.cannot_run else "doubtful" if self.is_doubtful else self.verdict

    @property
    def sign(self) -> str:
        return {**SIGNS, "doubtful": "⚠", "cannot": "⊘"}[self.kind]

    @property
    def seconds(self) -> float:
        """The median time of a launch, or 0 after an error."""
        return statistics.median(self.samples) if self.samples else 0.0

    @property
    def max_error(self) -> float | None:
        return max((comparison.max_error for comparison in self.comparisons), default=None)

    def __str__(self) -> str:
        first, newline, rest = self.message.partition("\n")
        time = f" ({duration(self.seconds)})" if self.samples else ""
        return f"{self.verdict}: {first}{time}{newline}{rest}"

    def __repr__(self) -> str:
        return f"<RunResult {self}>"

    @property
    def status(self) -> Status:
        return Status.UNCHECKED if self.is_doubtful else STATUSES.get(self.verdict, Status.FAILED)

    def headline(self, brief: bool = False) -> str:
        """The verdict in a few words."""
        if self.cannot_run:
            return "Cannot run"
        reference = self.reference.partition(" (")[0] if brief else self.reference
        wrong = sum(comparison.count for comparison in self.comparisons)
        words = {
            "match": f"matches {reference}" + ("" if brief else f" · max error {self.max_error or 0:.3g}"),
            "mismatch": f"{wrong:,} wrong against {reference}",
            "unchecked": "ran, but unchecked",
            "error": "went out of bounds" if self.strayed else "failed",
        }[self.verdict]
        count = len(self.warnings)
        parts = [
            words,
            count and f"{count} warning{'s' * (count > 1)}",
            self.partly_checked and "partly checked",
            self.samples and duration(self.seconds),
        ]
        return " · ".join(str(part) for part in parts if part)

    def html(self) -> Html:
        return self._html(live=False)

    def _html(self, live: bool) -> Html:
        rows = [
            (
                tag("code", each.name),
                "×".join(map(str, each.wrong.shape)),
                f"{each.count:,}",
                f"{each.max_error:.3g}",
                f"{each.atol:.2g} + {each.rtol:.2g} × |expected|",
            )
            for each in self.comparisons
        ]
        wrong = [
            tag(
                "figure",
                tag("figcaption", "Where ", tag("code", each.name), " is wrong"),
                pictures.wrong_elements(each.wrong, functools.partial(_writer, each.name) if live else None),
                live and tag("p.tx-muted.tx-invitation", "Click a wrong element to see what wrote it."),
            )
            for each in self.comparisons
            if each.count
        ]
        words = [
            tag("p.tx-headline", self.sign, " ", self.headline(), data_verdict=self.kind),
            [paragraph(f"⚠ {warning}") for warning in self.warnings],
            paragraph(self.message if self.verdict == "error" else self.caveats),
            bool(rows) and table(["Compared", "Shape", "Wrong", "Max error", "Tolerance"], rows),
        ]
        return tag("div.tx-beside", tag("div.tx-stack", words), wrong)

    def terminal_text(self) -> str:
        return f"{self.printed}{self}"

    def drawer_html(self) -> Html:
        offer = tag("p", tag("button.tx-button", "Run on the CPU", type="button", data_offer="cpu"))
        stray = investigation_link("See the access on its array", "values", element="outside")
        printed = tag("pre.tx-listing", self.printed[:20_000])
        return joined(
            self._html(live=True),
            self.strayed and tag("p", stray),
            bool(self.printed) and printed,
            self.runs_on_cpu and offer,
        )

    def line_notes(self) -> Iterable[LineNote]:
        located = [(self.place, self.message.partition("\n")[0])]
        located += zip(self.warning_places, self.warnings, strict=False)
        return [LineNote(place, "bad", text) for place, text in located if place]


def _writer(name: str, index: tuple[int, ...]) -> dict[str, str]:
    """The attributes of a link to the program and line that wrote an element."""
    element = f"{name}{list(index)}" if index else name
    return {"data_tool": "values", "data_inputs": json.dumps({"element": element})}
