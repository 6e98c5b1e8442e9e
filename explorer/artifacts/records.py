"""What a reader makes of a file, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.pipeline import Failure
from explorer.triton_adapter.kernels import Source


@dataclass(frozen=True)
class Text:
    """One module of IR, or one listing of assembly, and where it stands."""

    text: str = field(repr=False)
    stage: str
    file: str = ""  # Empty for text that was pasted.
    first_line: int = 1
    made_by: str = ""  # The pass whose result it is, in a log.

    def place(self, line: int) -> str:
        """A line of this text, as its owner would look for it."""
        return f"line {line + self.first_line - 1} of {self.file or 'the text'}"


@dataclass(frozen=True)
class Dump:
    """All that a file holds of one kernel. Compiling starts from the first of `texts` that can be parsed."""

    name: str
    texts: tuple[Text, ...]
    target: str | None = None  # Such as "cuda:90", or only "cuda".
    options: Mapping[str, Any] = field(default_factory=dict)  # With whatever else its JSON holds.
    language: str = "triton"
    triton: str | None = None  # The version that wrote it.
    passes: tuple[str, ...] = ()  # A reproducer's, each with its options.
    is_log: bool = False
    failure: Failure | None = None  # What ended a log.
    sources: tuple[Source, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Found:
    """A kernel that is listed, and not yet read. `read` raises ValueError or OSError with the cause."""

    name: str
    label: str
    read: Callable[[], Dump] = field(repr=False)
