"""Which Triton compiles a variant, under which knobs, and what to say when that changes."""

from __future__ import annotations

from dataclasses import dataclass

from explorer.pipeline import Knobs
from explorer.triton_adapter.backends import TRITON_VERSION
from explorer.triton_adapter.knobs import present_knobs


@dataclass(frozen=True)
class Compiler:
    triton: str
    knobs: Knobs

    @classmethod
    def present(cls) -> Compiler:
        return cls(TRITON_VERSION, present_knobs())

    def beside(self, other: Compiler) -> str:
        """What sets this one apart, such as "Triton 3.6.0 and DISABLE_MMA_V3 unset"."""
        ours, theirs = dict(self.knobs), dict(other.knobs)
        words = [f"Triton {self.triton}"] if self.triton != other.triton else []
        words += [
            f"{name}={ours[name]}" if name in ours else f"{name} unset"
            for name in sorted(ours | theirs)
            if ours.get(name) != theirs.get(name)
        ]
        return " and ".join(words)


def note_on_saved(saved: Compiler) -> list[str]:
    """For a file's own texts."""
    if saved == (present := Compiler.present()):
        return []
    return [
        f"This is shown as it was saved, with {saved.beside(present)}. "
        f"A change, bisect or ablate compiles it afresh, with {present.beside(saved)}."
    ]


def notes_on_compiled(first: Compiler, own: Compiler) -> list[str]:
    """For a variant that `own` compiles, of an exploration that began with `first`."""
    notes = []
    if own != first:
        notes.append(
            f"This began with {first.beside(own)}, and is compiled afresh with {own.beside(first)}. "
            "That alone may change the code."
        )
    if own != (present := Compiler.present()):
        notes.append(
            f"This is compiled with {own.beside(present)}, as when it was made. "
            f"with_options() compiles it with {present.beside(own)}."
        )
    return notes
