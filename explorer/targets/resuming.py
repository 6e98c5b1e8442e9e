"""Pipelines for a text that starts part way down, or that brings its own passes, as a reproducer does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from explorer.pipeline import Pipeline, Step, StepError

# The stages that a target's usual first steps cannot read.
LATE_STAGES = ("llvm-mlir", "llvm-ir", "ptx", "amdgcn", "asm", "sass")


@dataclass(frozen=True)
class AdaptedStep(Step):
    """A reproducer's pass that this Triton cannot run as it is written."""

    difference: str = ""


@dataclass(frozen=True)
class Lacking:
    reason: str

    def __call__(self, text: str) -> str:
        raise StepError(self.reason)


def from_stage(usual: Sequence[Step], stage: str) -> Iterator[Step]:
    """A step that shows the text, and the steps that follow the translation to its stage."""
    made = [place for place, step in enumerate(usual) if step.stage == stage and step.required]
    if not made:
        raise ValueError(f"This target has no stage {stage}.")
    yield Step(f"read-{stage}", stage, str, required=True, check=usual[made[-1]].check)
    yield from usual[made[-1] + 1 :]


def after_own(own: Sequence[Step], usual: Sequence[Step]) -> list[Step]:
    """The usual steps that would come after the last of these, so that the later stages are made too."""
    last = own[-1]
    in_stage = [place for place, step in enumerate(usual) if step.stage == last.stage]
    alike = [place for place in in_stage if usual[place].name == last.name]
    rest = usual[max(alike or in_stage, default=-1) + 1 :]
    done = {step.name for step in own}
    return [step for step in rest if not (step.required and step.name in done)]


def differences(pipeline: Pipeline) -> list[str]:
    """A sentence for each way in which it is not the reproducer's own."""
    return list(dict.fromkeys(step.difference for step in pipeline.steps if isinstance(step, AdaptedStep)))
