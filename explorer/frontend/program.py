"""What the frontend hands to a target: plain data, so it can be saved and sent to the worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Parameter:
    """One argument that is passed at run time, after tuples are flattened and constants dropped."""

    name: str
    type: str  # As Triton spells it: "*fp32", "i32", "tensordesc<fp16[64, 64]>".


@dataclass(frozen=True)
class Program:
    """A kernel as one launch specialised it, before any pass."""

    name: str
    text: str = field(repr=False)
    language: str = "triton"  # Or "gluon".
    stage: str = "ttir"  # The stage that `text` is in: IR given as text may start later.
    parameters: tuple[Parameter, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # For the backend's `parse_options`.
