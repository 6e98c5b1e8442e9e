"""Draws each kind of result as HTML, for its own display in a notebook and for the widget's drawer."""

from __future__ import annotations

import importlib
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from explorer.analysis.diff import Diff, Span
from explorer.render import assets, pictures
from explorer.render.documents import place_name
from explorer.render.highlight import tokens_of
from explorer.render.markup import Html, code, joined, table, tag
from explorer.running.result import RunResult, duration

if TYPE_CHECKING:
    from explorer.analysis.layouts import Accesses, Layout

DIFF_LINES = 400  # In a display. The widget and `str()` have them all.
SIGNS = {"match": "✔", "mismatch": "✖", "error": "✖", "unchecked": "?"}

# The function that draws each class. It is named, so that drawing one result imports no other.
_DRAWINGS = {
    "Ablation": "investigations:ablation",
    "Accesses": "reports:accesses",
    "Benchmark": "investigations:benchmark",
    "Bisection": "investigations:bisection",
    "Branch": "ahead_of_time:branch",
    "Build": "ahead_of_time:build",
    "Comparison": "ahead_of_time:comparison",
    "Diff": "reports:diff",
    "Excerpt": "course:excerpt",
    "Layout": "reports:layout",
    "Library": "ahead_of_time:library",
    "LlvmPasses": "investigations:llvm_passes",
    "Mark": "course:mark",
    "Remarks": "investigations:remarks",
    "RunResult": "reports:run",
    "Sweep": "investigations:sweep",
}
_RESOURCES = {
    "registers": "registers per thread",
    "spills": "bytes spilled",
    "shared_memory": "bytes of shared memory",
}


def standalone(result: object) -> str:
    """A result's report, with its own styles."""
    module, _, function = _DRAWINGS[type(result).__name__].partition(":")
    drawn = getattr(importlib.import_module(f"explorer.render.{module}"), function)(result)
    return tag("div.tx.tx-report", tag("style", Html(assets.styles(interactive=False))), drawn)


def refusal(message: str) -> Html:
    return tag("p.tx-message", message)


def python_line(file: str, line: int) -> Html:
    return tag("span", f"line {line}", title=file, data_place=place_name(file, line))


def headline(result: RunResult, brief: bool = False) -> str:
    """The verdict in a few words."""
    reference = result.reference.partition(" (")[0] if brief else result.reference
    wrong = sum(comparison.count for comparison in result.comparisons)
    words = {
        "match": f"matches {reference}" + ("" if brief else f" · max error {result.max_error or 0:.3g}"),
        "mismatch": f"{wrong:,} wrong against {reference}",
        "unchecked": "ran, but unchecked",
        "error": "did not finish",
    }[result.verdict]
    return f"{words} · {duration(result.seconds)}" if result.samples else words


def run(result: RunResult) -> Html:
    rows = [
        (
            tag("code", each.name),
            "×".join(map(str, each.wrong.shape)),
            f"{each.count:,}",
            f"{each.max_error:.3g}",
            f"{each.atol:.2g} + {each.rtol:.2g} × |expected|",
        )
        for each in result.comparisons
    ]
    wrong = [
        tag(
            "figure",
            tag("figcaption", "Where ", tag("code", each.name), " is wrong"),
            pictures.wrong_elements(each.wrong),
        )
        for each in result.comparisons
        if each.count
    ]
    words = [
        tag("p.tx-headline", SIGNS[result.verdict], " ", headline(result), data_verdict=result.verdict),
        # After a match, the first sentence says only what the headline does.
        tag(
            "p.tx-message",
            re.split(r"\.\s|\.$", result.message, maxsplit=1)[-1] if result.ok else result.message,
        ),
        bool(rows) and table(["Compared", "Shape", "Wrong", "Max error", "Tolerance"], rows),
    ]
    return tag("div.tx-beside", tag("div.tx-stack", words), wrong)


def printed(text: str) -> Html:
    return tag("pre.tx-listing", text[:20_000]) if text else Html()


def _marked(line: str, language: str, spans: list[Span]) -> Iterator[Html]:
    """A line's tokens, cut round its changed words."""
    changed = {column for start, stop in spans for column in range(start, stop)}
    letters = enumerate((kind, letter) for kind, text in tokens_of(line, language) for letter in text)
    for (kind, is_changed), run in itertools.groupby(letters, lambda each: (each[1][0], each[0] in changed)):
        piece = code([(kind, "".join(letter for _, (_, letter) in run))])
        yield tag("span.tx-word", piece) if is_changed else piece


def diff_lines(result: Diff, limit: int) -> Html:
    def lines() -> Iterator[Html]:
        for start, stop in result.hunks():
            yield tag("div.tx-gap", "⋯") if start else Html()
            for sign, pair in result.unified(start, stop):
                side = sign != "-"
                listing, row = (result.before, result.after)[side], pair[side] or 0
                text = _marked(listing.rows[row][:1000], listing.language, result.changed_words(pair)[side])
                yield tag({"+": "div.tx-added", "-": "div.tx-removed", " ": "div"}[sign], sign, " ", text)

    shown = list(itertools.islice(lines(), limit + 1))
    more = tag("p.tx-muted", f"These are the first {limit} lines. Print the diff for all.")
    return joined(tag("pre.tx-listing", tag("div.tx-lines", shown[:limit])), len(shown) > limit and more)


def tally(result: Diff) -> Html:
    return joined(tag("span.tx-plus", f"+{result.added}"), " ", tag("span.tx-minus", f"−{result.removed}"))


def diff(result: Diff) -> Html:
    title = tag("b", f"{result.before_name} → {result.after_name} ")
    if not result:
        return tag("p", title, "No changes.")
    return joined(tag("p", title, tally(result)), diff_lines(result, DIFF_LINES))


def resources(figures: Mapping[str, Any]) -> Html:
    def figure(name: str, value: Any) -> Html:
        if isinstance(value, Mapping):  # Widths in bits, and how many there are of each.
            value = ", ".join(f"{count} × {bits}-bit" for bits, count in sorted(value.items(), reverse=True))
        shown = f"{value:,}" if isinstance(value, int) else value or "none"
        return tag("div", tag("b", shown), tag("span.tx-muted", _RESOURCES.get(name, name.replace("_", " "))))

    if not figures:
        return refusal("There is no finished code to measure.")
    return tag("div.tx-figures", (figure(name, value) for name, value in figures.items()))


def layout(result: Layout, corner: tuple[int, int] = (0, 0)) -> Html:
    counts = result.counts
    copies = f" Each element is held {result.copies} times: its first holder is shown." * (result.copies > 1)
    shape = f" is {'×'.join(map(str, result.shape))} of {result.element}, with layout {result.kind}: "
    return joined(
        tag(
            "p",
            tag("b", tag("code", result.name)),
            shape,
            f"{counts.warp} warps of {counts.lane} threads, with {counts.register} registers each.",
            copies,
        ),
        tag("p.tx-muted", tag("code", result.encoding[:400])),
        pictures.layout_picture(result, corner),
        tag("p.tx-muted", "Each element shows its warp:thread, and under that its register."),
    )


def accesses(result: Accesses) -> Html:
    rows = [
        (
            python_line(*access.place) if access.place else f"TTGIR {access.line}",
            access.kind,
            tag("b", f"{access.vector} × {access.element_bits} bits") if access.vector else "–",
            access.contiguity or "–",
            f"{access.alignment} B" if access.alignment else "–",
            access.mask_constancy or "–",
            access.per_thread or "–",
            tag("span.tx-wraps", access.reason),
        )
        for access in result
    ]
    headings = [
        "Python",
        "Access",
        "Width",
        "Contiguous",
        "Aligned",
        "Same mask",
        "Per thread",
        "Why no wider",
    ]
    return table(headings, rows) if rows else refusal(str(result))
