"""Which Triton compiles a variant, under which knobs, and what to say when that changes."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from explorer.pipeline import Knobs
from explorer.running import tritons
from explorer.running.worker import WorkerLost, compilers
from explorer.triton_adapter import installs
from explorer.triton_adapter.backends import TRITON_VERSION
from explorer.triton_adapter.installs import Install
from explorer.triton_adapter.knobs import present_knobs


@dataclass(frozen=True)
class Compiler:
    triton: str
    knobs: Knobs

    @classmethod
    def of(cls, install: Install | None, knobs: Knobs | None) -> Compiler:
        return cls(install.version if install else TRITON_VERSION, tritons.variables_in(knobs))

    @classmethod
    def present(cls, install: Install | None = None) -> Compiler:
        return cls.of(install, present_knobs())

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


def find_triton(folder_or_version: str | os.PathLike[str]) -> Install | None:
    """None is this process's own. Raises ValueError for one that is missing, or that does not load."""
    install = installs.find(folder_or_version)
    if install:
        try:
            with tritons.using(install):
                compilers.call(present_knobs).result()
        except (WorkerLost, ImportError, AttributeError) as error:
            last_words = error.diagnostics.strip() if isinstance(error, WorkerLost) else ""
            reason = last_words.rpartition("\n")[2] or error
            raise ValueError(
                f"Triton {install.version} in {install.folder} does not load: {reason}"
            ) from None
    return install


def note_on_saved(saved: Compiler, install: Install | None) -> list[str]:
    """For a file's own texts."""
    if saved == (present := Compiler.present(install)):
        return []
    can_be_kept = saved.triton != present.triton and installs.release_of(saved.triton) >= installs.OLDEST
    return [
        f"This is shown as it was saved, with {saved.beside(present)}. "
        f"A change, bisect or ablate compiles it afresh, with {present.beside(saved)}."
        + (f' with_triton("{saved.triton}") keeps its Triton.' if can_be_kept else "")
    ]


def notes_on_compiled(first: Compiler, own: Compiler) -> list[str]:
    """For a variant that `own` compiles, of an exploration that began with `first`."""
    notes = []
    if own != first:
        notes.append(
            f"This began with {first.beside(own)}, and is compiled afresh with {own.beside(first)}. "
            "That alone may change the code."
        )
    if own != (present := replace(own, knobs=present_knobs())):
        notes.append(
            f"This is compiled with {own.beside(present)}, as when it was made. "
            f"with_options() compiles it with {present.beside(own)}."
        )
    return notes
