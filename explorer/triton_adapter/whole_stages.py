"""Steps for a backend that we cannot see into: one for each of its `add_stages` stages."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend

from explorer.pipeline import Step, StepError
from explorer.triton_adapter import modules
from explorer.triton_adapter.actions import Options
from explorer.triton_adapter.recording import stages_of


@dataclass(frozen=True)
class _Product:
    text: str
    kind: type  # What the stage returned, and so what the next one expects.
    metadata: dict[str, Any]


@dataclass(frozen=True)
class WholeStage:
    """Stages hand each other more than text, so this holds the program, to learn the rest by replaying."""

    target: GPUTarget
    options: Options
    language: str
    names: tuple[str, ...]  # The stages up to this one.
    source: str = field(repr=False)

    def __call__(self, text: str) -> str:
        try:
            return _run(self, text).text
        except StepError:
            raise
        except Exception as error:  # The code that raised is the backend's, so the bug is not ours.
            raise StepError(f"{type(error).__name__}: {error}") from None


def steps(target: GPUTarget, options: Options, language: str, stage: str, text: str) -> Iterator[Step]:
    backend = make_backend(target)
    names = list(stages_of(backend, dict(options), language)[0])
    if stage != "ttir" and stage in names[:-1]:
        names = names[names.index(stage) + 1 :]
    if names[1:] and names[-1] == getattr(backend, "binary_ext", None):
        names.pop()
    for count, name in enumerate(names, 1):
        action = WholeStage(target, options, language, tuple(names[:count]), text)
        yield Step(f"make-{name}", name, action, required=True)


@functools.lru_cache(maxsize=32)
def _run(stage: WholeStage, text: str) -> _Product:
    stages, metadata = stages_of(make_backend(stage.target), dict(stage.options), stage.language)
    before = _Product(stage.source, ir.module, metadata)
    for count in range(1, len(stage.names)):
        before = _run(replace(stage, names=stage.names[:count]), before.text)
    metadata = dict(before.metadata)

    def finish(source: Any) -> _Product:
        result = stages[stage.names[-1]](source, metadata)
        printed = result.decode(errors="replace") if isinstance(result, bytes) else str(result)
        return _Product(printed, type(result), metadata)

    if before.kind is ir.module:
        return modules.apply(stage.target, text, finish)
    return finish(text.encode() if before.kind is bytes else text)
