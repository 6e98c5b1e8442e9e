"""What a search found, and how it is shown."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from explorer.investigations.base import Report
from explorer.investigations.left_out import draw_left_out, words_on_left_out
from explorer.render.markup import Html, adopt_link, joined, paragraph, table, tag
from explorer.render.text import duration
from explorer.variants.variant import Variant

if TYPE_CHECKING:
    from explorer.exploration.facade import Exploration

_SHOWN = 200


@dataclass(frozen=True)
class Try:
    """`status` is "timed", "same code", "does not fit", "fails" or "wrong". `speedup` is from a glance."""

    changes: tuple[str, ...]
    status: str
    speedup: float | None = None
    message: str = ""


@dataclass(frozen=True)
class Tuning(Report):
    """With no `changes`, nothing beat the start. `noise` is the fraction by which `speedup` may be off."""

    variant: Variant = field(repr=False)
    changes: tuple[str, ...]
    speedup: float
    noise: float
    seconds: float  # Of a launch of the start.
    reference: str  # What the winner's outputs were compared with.
    tries: tuple[Try, ...] = field(repr=False)  # The fastest first.
    left_out: tuple[str, ...] = ()  # Passes that change this kernel, and are not optimisations.
    notes: tuple[str, ...] = ()
    best: Exploration = field(default=None, repr=False)  # type: ignore[assignment]  # The facade's to give.

    also_in_json = ("code", "tries")

    @property
    def code(self) -> str:
        """The lines that take the winner to real launches, or none."""
        return self.variant.as_use_code() if self.changes else ""

    def adopt(self, variant: Variant, key: str) -> Variant:
        return self.variant

    @property
    def _headline(self) -> str:
        if not self.tries:
            return f"No variant was tried in that time. A launch takes {duration(self.seconds)}."
        if not self.changes:
            return f"Nothing that was tried beats the kernel as it is, at {duration(self.seconds)}."
        times = f"{duration(self.seconds / self.speedup)} against {duration(self.seconds)}"
        return f"{self.speedup:.2f}× faster (±{self.noise:.1%}), {times}, with {', '.join(self.changes)}."

    @property
    def _details(self) -> list[str]:
        counts = Counter(each.status for each in self.tries)
        tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        lines = [
            self.changes and f"Its outputs agree with {self.reference}, with no new warning.",
            *self.notes,
            self.tries and f"Variants tried: {tally}.",
        ]
        return [str(line) for line in lines if line]

    def __str__(self) -> str:
        return "\n".join(filter(None, [self._headline, *self._details, words_on_left_out(self.left_out)]))

    def terminal_text(self) -> str:
        return f"{self}\n\n{self.code}".rstrip()

    def html(self) -> Html:
        rows = [
            (
                tag("div.tx-wraps", ", ".join(each.changes)),
                f"{each.speedup:.2f}×" if each.speedup else "",
                tag("div.tx-wraps", each.status != "timed" and f"{each.status}: {each.message[:300]}"),
            )
            for each in self.tries[:_SHOWN]
        ]
        return joined(
            tag("p.tx-headline", self._headline, " ", bool(self.changes) and adopt_link("Use", "best")),
            map(paragraph, self._details),
            bool(self.code) and tag("pre.tx-listing", self.code),
            bool(rows)
            and tag(
                "details",
                tag("summary.tx-muted", "Each try, timed briefly"),
                table(["Changes", "Speed", ""], rows),
            ),
            draw_left_out(self.left_out),
        )
