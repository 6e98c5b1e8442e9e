"""Shrinks the IR of a compile that fails, for as long as it fails in the same way."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from explorer.investigations.base import Input, Question, Report, investigation
from explorer.investigations.reduce.search import Shrunk, shrink
from explorer.investigations.reduce.symptoms import to_failure
from explorer.ir.listing import listing_of
from explorer.ir.source_map import kernel_places
from explorer.pipeline import Place, Step, Trace
from explorer.pipeline.changes import Override, PythonPass, SavedPass
from explorer.render.listings import draw_lines
from explorer.render.markup import Html, adopt_link, joined, paragraph, python_line, step_link, tag
from explorer.running import jobs
from explorer.running.specialisation import check_seconds
from explorer.running.worker import WorkerLost, compilers
from explorer.variants.variant import Variant

LIMIT = 300.0
SECONDS = Input("seconds", "the time limit for reducing", float)
_WRITTEN_ELSEWHERE = PythonPass | SavedPass | Override


@dataclass(frozen=True)
class Reduction(Report):
    """`before` and `after` count operations. `is_minimal` is false if the time ran out."""

    step: str
    symptom: str
    before: int
    after: int
    tries: int
    is_minimal: bool
    text: str
    places: tuple[Place, ...]  # The Python lines that what is left came from.
    reduced: Variant = field(repr=False)

    @property
    def message(self) -> str:
        end = "No single one can be removed." if self.is_minimal else "The time ran out, so more may go."
        return (
            f"{self.after} of {self.before} operations are left, after {self.tries} tries. {end}\n"
            f"{self.step} still fails: {self.symptom}"
        )

    def __str__(self) -> str:
        lines = ", ".join(f"{place.file}:{place.line}" for place in self.places)
        origin = [f"They come from {lines}."] if lines else []
        return "\n".join([self.message, *origin, "", *listing_of(self.text).rows])

    def html(self) -> Html:
        lines = [python_line(*place) for place in self.places]
        return joined(
            tag(
                "p.tx-headline",
                f"{self.before} → {self.after} operations, for ",
                step_link(self.step, self.step),
            ),
            paragraph(self.message),
            bool(lines) and tag("p", "They come from ", lines[0], ([", ", line] for line in lines[1:]), "."),
            tag("p", adopt_link("Open the reduced IR", "reduced")),
            draw_lines(listing_of(self.text).rows, "mlir"),
        )

    def adopt(self, variant: Variant, key: str) -> Variant:
        return self.reduced


@dataclass(frozen=True)
class Failing:
    """The steps that lead to a failure, from the last text that was not a compiler's own work."""

    variant: Variant
    trace: Trace
    steps: tuple[Step, ...]
    writer: Step | None  # The edit or Python pass that gave that text. None is the program.

    @classmethod
    def of(cls, variant: Variant) -> Failing:
        """Raises ValueError unless a pass fails on valid IR."""
        if variant.is_as_saved:
            variant = replace(variant)  # The file's texts say nothing of the compiler that is here.
        trace = variant.compile()
        if not (error := trace.error):
            triton = f"Triton {variant.compiler.triton}"
            raise ValueError(f"This compiles with {triton}. For a wrong result, use bisect.")
        if variant.specialisation.failure:
            raise ValueError(f"There is no IR, because the {error}")
        steps = variant.pipeline.steps
        end = [step.id for step in steps].index(error.step)
        if error.ir_line is not None or _writes(steps[end]):
            raise ValueError(f"The fault is not in one of the compiler's passes: {error}")
        start = max((place + 1 for place, step in enumerate(steps[:end]) if _writes(step)), default=0)
        return cls(variant, trace, steps[start : end + 1], steps[start - 1] if start else None)

    @property
    def text(self) -> str:
        return self.trace.before(self.steps[0].id)


def _writes(step: Step) -> bool:
    return step.edited or (step.enabled and isinstance(step.action, _WRITTEN_ELSEWHERE))


@investigation("Reduce", Question.COMPILER, "Shrink the failure", [SECONDS])
def reduce(variant: Variant, seconds: float = LIMIT) -> Reduction:
    """Shrinks the IR of a failing compile, while it fails in the same pass and with the same message."""
    check_seconds("seconds", seconds)
    failing = Failing.of(variant)
    shrunk, step = _shrink(failing, seconds), failing.steps[-1].id
    notes = (
        () if shrunk.is_minimal else (f"Reducing stopped after {seconds:g} s. reduce() goes on from here.",)
    )
    reduced = failing.variant.reduced_to(shrunk.text, failing.writer, notes)
    if not (error := reduced.compile().error) or error.step != step:
        raise ValueError(f"The reduced IR does not fail in {step} once it is printed, so it is not kept.")
    places = kernel_places(shrunk.text, variant.program.text) if variant.origin.sources else ()
    counts = shrunk.before, shrunk.after, shrunk.tries
    left = tuple(sorted({place for place in places if place}))
    return Reduction(step, str(shrunk.symptom), *counts, shrunk.is_minimal, shrunk.text, left, reduced)


def _shrink(failing: Failing, seconds: float) -> Shrunk:
    variant, text = failing.variant, failing.text
    total = len(listing_of(text))
    with jobs.task(total) as report:

        def tell(progress: tuple[int, int, int]) -> None:
            first, left, tries = progress
            report(f"Reducing: {left} operations left, try {tries}", total * (first - left) // first)

        job = to_failure(failing.steps), getattr(variant.target, "triton_target", None), text, seconds
        try:
            return compilers.call(shrink, *job, on_progress=tell, knobs=variant.program.knobs).result()
        except WorkerLost as lost:
            raise ValueError(f"This cannot be reduced: the compiler {lost} while reading it.") from None
