"""What `use` keeps of a variant, and whether it is meant for a given kernel and machine."""

from __future__ import annotations

import ast
import textwrap
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.frontend.program import Program
from explorer.pipeline.changes import Change, Edit, Insert
from explorer.targets.base import Target
from explorer.triton_adapter import kernels
from explorer.triton_adapter.backends import TRITON_VERSION
from explorer.triton_adapter.kernels import Source
from explorer.variants.variant import Variant
from explorer.variants.written import Written


class VariantNotUsed(UserWarning):
    """A launch under `explorer.use` gets Triton's own code, or only a part of the variant."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """It holds no array and no compiled code."""

    name: str
    definitions: frozenset[str]  # Of the kernel and of the functions that it calls.
    triton: str
    architecture: str
    target: Target
    program: Program
    constexprs: Mapping[str, Any]
    written: Written
    changes: tuple[Change, ...]
    _said: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, variant: Variant) -> Recipe:
        """Raises ValueError for a variant that no launch could use."""
        sources, specialisation = variant.origin.sources, variant.specialisation
        if not sources:
            raise ValueError("This is IR with no Python kernel behind it, so no launch could use it.")
        trace = variant.trace if variant.saved_for else variant.compile()  # A file waits for a launch.
        if failure := specialisation.failure or (trace and trace.error):
            raise ValueError(f"It cannot be used, because {failure}")
        steps = (getattr(each, "after", None) or getattr(each, "step", "") for each in variant.changes)
        if any(step.startswith("ptxas") for step in steps):
            raise ValueError("Changed SASS cannot run, since NVIDIA offers no assembler for it.")
        triton, architecture = variant.made_for
        return cls(
            sources[0].name,
            frozenset(map(_definition, sources)),
            triton,
            architecture,
            variant.target,
            variant.program,
            specialisation.constexprs,
            variant.written,
            variant.changes,
        )

    @property
    def has_own_text(self) -> bool:
        return bool(self.program.override) or any(isinstance(each, Edit) for each in self.changes)

    @property
    def has_python_pass(self) -> bool:
        return any(isinstance(each, Insert) and not isinstance(each.what, str) for each in self.changes)

    def objection(self, function: Any, target: Target | None) -> str | None:
        """Why launches of this function on this target must have Triton's own code, if they must."""
        if (
            not {_definition(kernels.source_of(each)) for each in kernels.called_by(function)}
            <= self.definitions
        ):
            return "its source is not the one that the variant was made from"
        if self.triton != TRITON_VERSION:
            return f"the variant was made with Triton {self.triton}, and this is {TRITON_VERSION}"
        if target is None or target.architecture != self.architecture:
            here = target.architecture if target else "another card or backend"
            return f"the variant was made for {self.architecture}, and this launch is on {here}"
        return None

    def warn(self, kind: str, message: str) -> None:
        """Once for each kind of reason."""
        if kind not in self._said:
            self._said.add(kind)
            warnings.warn(f"explorer.use: {message}", VariantNotUsed, stacklevel=2)


def _definition(source: Source) -> str:
    """Comments, layout, decorators and the place in a file make no other kernel."""
    (function,) = ast.parse(f"if 1:\n{textwrap.indent(source.text, ' ')}").body[0].body  # type: ignore[attr-defined]
    function.decorator_list = []
    return ast.dump(function)
