"""Triton's option `ir_override`: a file that takes the place of what one stage makes."""

from __future__ import annotations

import os
from pathlib import Path

from explorer.pipeline import Pipeline, Step
from explorer.pipeline.changes import SIZE_LIMIT, Override, clean_text
from explorer.triton_adapter.backends import OUR_STAGE_NAMES

_NOT_A_STAGES_TEXT = ("cubin", "hsaco", "o", "glir", "sass")


def read_override(path: str | os.PathLike[str]) -> Override:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"ir_override is the path of a file, not {path!r}.")
    if (extension := Path(path).suffix[1:]) in _NOT_A_STAGES_TEXT:
        raise ValueError(f"ir_override cannot be a .{extension} file here. Give a .ttgir, .llir or .ptx.")
    try:
        with open(path, encoding="utf-8") as file:
            return Override(os.fspath(path), clean_text(file.read(SIZE_LIMIT + 1)))
    except (OSError, ValueError) as error:
        raise ValueError(f"ir_override names {path}, which cannot be read: {error}") from None


def with_override(pipeline: Pipeline, override: Override) -> Pipeline | None:
    """The pipeline with a step for the file at the end of its stage. None if it has no such stage."""
    extension = Path(override.path).suffix[1:]
    steps = list(pipeline.steps)
    places = [
        place for place, step in enumerate(steps) if step.stage in (extension, OUR_STAGE_NAMES.get(extension))
    ]
    if not places:
        return None
    last = steps[places[-1]]
    steps.insert(
        places[-1] + 1, Step("ir-override", last.stage, override, optimisation=True, knobs=last.knobs)
    )
    return Pipeline.of(steps)
