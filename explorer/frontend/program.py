"""What the frontend hands to a target: plain data, so it can be saved and sent to the worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.pipeline import Knobs
from explorer.pipeline.changes import Override


@dataclass(frozen=True)
class Parameter:
    """One argument that is passed at run time, after tuples are flattened and constants dropped."""

    name: str
    type: str  # As Triton spells it: "*fp32", "i32", "tensordesc<fp16[64, 64]>".


@dataclass(frozen=True)
class Declared:
    """One parameter of the Python function, as the launch specialised it."""

    name: str
    type: str  # "constexpr" for any constant, such as an integer that equals 1.
    constant: str | None = None
    is_constexpr: bool = False  # By its annotation.
    divisible: bool = False  # By 16.


@dataclass(frozen=True)
class Program:
    """A kernel as one launch specialised it, before any pass."""

    name: str
    text: str = field(repr=False)
    language: str = "triton"  # Or "gluon".
    stage: str = "ttir"  # The stage that `text` is in: IR given as text may start later.
    parameters: tuple[Parameter, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # For the backend's `parse_options`.
    declared: tuple[Declared, ...] = ()  # Empty for IR given as text.
    knobs: Knobs | None = None  # Triton's, as they were when it was made. None is those set at the time.
    override: Override | None = None  # The file that the option `ir_override` names, as it was then.
    passes: tuple[str, ...] = ()  # A reproducer's own, in place of the target's first ones.
    title: str = ""  # What a chooser calls a kernel that was read from a file.

    @property
    def casts_addresses(self) -> bool:
        """Whether it makes a pointer of an integer or the reverse, as a table of pointers needs."""
        return "tt.int_to_ptr" in self.text or "tt.ptr_to_int" in self.text
