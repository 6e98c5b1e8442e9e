"""What a search found, and how it is shown."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.investigations.base import Report
from explorer.investigations.left_out import draw_left_out, words_on_left_out
from explorer.investigations.tune.search import LEAST_GAIN
from explorer.pipeline.changes import quoted
from explorer.render.markup import Html, adopt_link, joined, paragraph, table, tag
from explorer.render.text import duration
from explorer.variants import saving
from explorer.variants.variant import Variant

if TYPE_CHECKING:
    from explorer.exploration.facade import Exploration

_SHOWN = 200


def use_code(expression: str, kernel: str) -> str:
    """Python that takes the variant in `expression` to plain launches, here and in another program."""
    path = quoted(f"{kernel}.explorer")
    return (
        f"tuned = {expression}\n"
        f"tuned.save({path}, arrays=False)\n"
        "import explorer\n"
        f"explorer.use({path})  # All that your program needs, with that file."
    )


@dataclass(frozen=True)
class Try:
    """`status` is "timed", "same code", "does not fit", "fails", "wrong" or "unchecked"."""

    changes: tuple[str, ...]
    status: str
    speedup: float | None = None  # From a glance.
    message: str = ""


@dataclass(frozen=True)
class Tuning(Report):
    """With no `changes`, nothing beat the start."""

    variant: Variant = field(repr=False)
    changes: tuple[str, ...]
    speedup: float
    span: tuple[float, float]  # The least and the most that `speedup` may be.
    seconds: float  # Of a launch of the start.
    reference: str  # What the winner's outputs were compared with.
    tries: tuple[Try, ...] = field(repr=False)  # The fastest first.
    left_out: tuple[str, ...] = ()  # Passes that change this kernel, and are not optimisations.
    notes: tuple[str, ...] = ()
    saved_to: str | None = None
    best: Exploration = field(default=None, repr=False)  # type: ignore[assignment]  # The facade's to give.

    also_in_json = ("noise", "code", "tries")

    @property
    def noise(self) -> float:
        """The fraction by which `speedup` may be off."""
        low, high = self.span
        return max(high - self.speedup, self.speedup - low) / self.speedup

    @property
    def code(self) -> str:
        """The lines that take the winner to real launches, or none."""
        if self.saved_to:
            return f"import explorer\nexplorer.use({quoted(self.saved_to)})"
        return use_code(self.variant.as_code(), self.variant.name) if self.changes else ""

    def save(self, variant: Variant, path: Path) -> Tuning:
        saving.save(self.variant, path, arrays=False)
        return replace(self, saved_to=str(path))

    def adopt(self, variant: Variant, key: str) -> Variant:
        return self.variant

    @property
    def _headline(self) -> str:
        if not self.tries:
            return (
                f"No variant was tried in that time: give it longer. A launch takes {duration(self.seconds)}."
            )
        if not self.changes:
            bar = f"the kernel as it is, at {duration(self.seconds)}, by a steady {LEAST_GAIN:.0%} or more"
            return f"Nothing that was tried beats {bar}."
        times = f"{duration(self.seconds / self.speedup)} against {duration(self.seconds)}"
        span = "{:.2f}× to {:.2f}×".format(*self.span)
        return f"{self.speedup:.2f}× faster ({span}), {times}, with {', '.join(self.changes)}."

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
        how = (
            "# ex is explorer.explore(kernel)[grid](...). Or tune with --save FILE, which writes the file.\n"
        )
        return f"{self}\n\n{how * bool(self.changes and not self.saved_to)}{self.code}".rstrip()

    def html(self) -> Html:
        return self._html(tag("pre.tx-listing", self.code))

    def drawer_html(self) -> Html:
        """Only the widget knows what its exploration is called in the notebook."""
        copy = tag("button.tx-button", "Copy as code", type="button", data_adopt="best", data_copy="use")
        return self._html(
            tag("p", adopt_link("Use it here", "best"), ", or take it to your own launches: ", copy)
        )

    def _html(self, offer: Html) -> Html:
        rows = [
            (
                tag("div.tx-wraps", ", ".join(each.changes)),
                f"{each.speedup:.2f}×" if each.speedup else "",
                tag("div.tx-wraps", each.status != "timed" and f"{each.status}: {each.message[:300]}"),
            )
            for each in self.tries[:_SHOWN]
        ]
        return joined(
            tag("p.tx-headline", self._headline),
            map(paragraph, self._details),
            bool(self.changes) and offer,
            bool(rows)
            and tag(
                "details",
                tag("summary.tx-muted", "Each try, timed briefly. Only the leaders' outputs were checked"),
                table(["Changes", "Speed", ""], rows),
            ),
            draw_left_out(self.left_out),
        )
