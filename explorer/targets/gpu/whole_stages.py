"""Steps for a backend that we cannot see into: one for each of its `add_stages` stages."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend

from explorer.frontend.program import Program
from explorer.pipeline import Step
from explorer.targets.gpu import modules
from explorer.targets.gpu.actions import Options
from explorer.targets.gpu.recording import stages_of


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
        return _run(self, text).text


def steps(target: GPUTarget, options: Options, program: Program) -> Iterator[Step]:
    backend = make_backend(target)
    names = list(stages_of(backend, dict(options), program.language)[0])
    if program.stage != "ttir" and program.stage in names[:-1]:
        names = names[names.index(program.stage) + 1 :]
    if names[1:] and names[-1] == getattr(backend, "binary_ext", None):
        names.pop()
    for count, name in enumerate(names, 1):
        action = WholeStage(target, options, program.language, tuple(names[:count]), program.text)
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
