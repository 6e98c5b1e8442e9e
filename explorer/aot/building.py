"""Turns an exploration into the files of one variant, named as Triton's compile tool names them."""

from __future__ import annotations

import hashlib
import os
import pickle
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle

from explorer import targets
from explorer.aot import c_text, signatures, sources
from explorer.aot.headers import BACKENDS, CFunction, CParameter, header_of
from explorer.aot.signatures import Entry
from explorer.cpu.arguments import c_type
from explorer.ir.listing import listing_of
from explorer.pipeline import Step, unknown_name
from explorer.pipeline.changes import Override, PythonPass, SavedPass
from explorer.render.display import Drawable
from explorer.render.listings import draw_c_file, draw_lines
from explorer.render.markup import Html, joined, tag

Grid = str | Sequence[object] | None


@dataclass(frozen=True)
class Build(Drawable):
    """One variant as C-callable sources. `texts` are its files by extension."""

    variant: CFunction
    signature: str
    texts: Mapping[str, str] = field(repr=False)
    shared: Mapping[str, str] = field(repr=False)  # Files that every variant needs one copy of, by name.
    exploration: Any = field(repr=False)

    def write(self, out_path: str | os.PathLike[str]) -> list[Path]:
        """Write OUT_PATH.HASH_SUFFIX.h and its sources. If the path is a folder, the kernel names them."""
        path = Path(out_path)
        if path.is_dir() or os.fspath(out_path).endswith("/"):
            path /= self.variant.kernel
        tag = self.variant.function.removeprefix(f"{self.variant.kernel}_")
        own = {path.with_suffix(f".{tag}{extension}"): text for extension, text in self.texts.items()}
        return c_text.write_all(own | {path.with_name(name): text for name, text in self.shared.items()})

    def __str__(self) -> str:
        return self.texts[".h"]

    def html(self) -> Html:
        title = tag("p", tag("b", self.variant.function), " for ", tag("code", self.signature))
        return joined(title, draw_c_file("Header", self.texts[".h"], opened=True))


@dataclass(frozen=True)
class Comparison(Drawable):
    """One stage of several variants, each under its signature."""

    stage: str
    columns: tuple[tuple[str, str], ...] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(f"== {signature} ==\n{text}" for signature, text in self.columns)

    def html(self) -> Html:
        def column(signature: str, text: str) -> Html:
            listing = listing_of(text)
            title = tag("p", tag("b", self.stage), " for ", tag("code", signature))
            return tag("div.tx-stack", title, draw_lines(listing.rows, listing.language))

        return tag("div.tx-beside", (column(*each) for each in self.columns))


def compare(builds: Sequence[Build], stage: str = "ttir") -> Comparison:
    """Variants side by side."""
    for stages in (each.exploration.stages for each in builds):
        if stage not in stages:
            raise unknown_name("stage", stage, stages)
    return Comparison(stage, tuple((each.signature, each.exploration.stages[stage]) for each in builds))


def export(
    exploration: Any, out_path: str | os.PathLike[str], grid: Grid = None, out_name: str | None = None
) -> list[Path]:
    return build(exploration, grid, out_name).write(out_path)


def build(
    exploration: Any, grid: Grid = None, out_name: str | None = None, entries: list[Entry] | None = None
) -> Build:
    """The sources of an exploration, with its switches and edits. What cannot be built is a ValueError.

    `grid` is C expressions over the arguments, and by default the numbers that the launch had.
    """
    backend, program = exploration.target.partition(":")[0], exploration.program
    if backend not in sources.WRITERS:
        raise ValueError(
            f"Sources are written for {' and '.join(sources.WRITERS)}, not for {exploration.target}."
        )
    name = program.name if out_name is None else out_name
    if not c_text.is_identifier(name):
        raise ValueError(f"{name!r} cannot be the name of a C function. Give another as the out name.")
    if not exploration.sources:
        raise ValueError("This exploration began as IR, which does not say what the kernel's parameters are.")
    if grid is None and exploration.grid is None:
        raise ValueError('There was no launch to take the grid from. Give one, such as "(n + 255) / 256".')
    entries = signatures.of_program(program) if entries is None else entries
    positions = [position for position, entry in enumerate(entries) if entry.type]
    parameters = _parameters([entries[position] for position in positions], BACKENDS[backend].pointer)
    meanings = {entry.name: f"{entry.value:d}" for entry in entries if isinstance(entry.value, int)}
    for position, parameter in zip(positions, parameters, strict=True):
        if not parameter.is_pointer:
            meanings[entries[position].name] = "1" if parameter.hint == 1 else parameter.name
    sizes = c_text.grid_sizes(exploration.grid if grid is None else grid, meanings)
    if exploration.error:
        raise ValueError(str(exploration.error))

    for note in exploration.variant.replayed.notes if exploration.variant.changes else ():
        warnings.warn(f"In the sources of {name}: {note}", stacklevel=2)

    target = targets.find(exploration.target)
    settings = _settings(exploration, target.backend())
    digest = _digest(" ".join([*(entry.text for entry in entries), settings]), 8)
    suffix = "".join(
        f"{i}{'d' if entry.hint == 16 else 'c'}" for i, entry in enumerate(entries) if entry.hint
    )
    constants = [_word(str(entry.value)) for entry in entries if not entry.type]
    constants += ["1" for entry in entries if entry.hint == 1]
    algorithm, code = f"{'x'.join(constants)}_{settings}", _digest_of_ir(exploration.steps[-1].text)
    variant = CFunction(name, f"{name}_{digest}_{suffix}", algorithm, parameters, backend, code)
    texts, shared = sources.WRITERS[backend](variant, sizes, target, program, exploration.compile())
    signature = ", ".join(entry.text for entry in entries)
    return Build(variant, signature, {".h": header_of(variant, positions), **texts}, shared, exploration)


def _parameters(entries: list[Entry], pointer: str) -> tuple[CParameter, ...]:
    names = c_text.parameter_names([entry.name for entry in entries])
    return tuple(
        CParameter(name, pointer if entry.type[0] == "*" else c_type(entry.type), entry.hint, entry.type)
        for name, entry in zip(names, entries, strict=True)
    )


def _settings(exploration: Any, backend: Any) -> str:
    """As Triton spells them. Any other option or change makes another algorithm, and is added as a digest."""
    given = exploration.program.options
    options, usual = vars(backend.parse_options(dict(given))), vars(backend.parse_options({}))
    others = sorted(set(given) - {"num_warps", "num_stages"})
    changes: list[object] = [(name, options[name]) for name in others if options[name] != usual[name]]
    if exploration.pipeline != exploration.reset().pipeline:
        changes += [(step.id, step.enabled, step.edited) for step in exploration.pipeline.steps]
    changes += filter(None, (_users_work(step, exploration) for step in exploration.pipeline.steps))
    settings = f"warps{options['num_warps']}xstages{options['num_stages']}"
    return f"{settings}x{_digest(repr(changes), 6)}" if changes else settings


def _users_work(step: Step, exploration: Any) -> str | None:
    """A digest of what a user made a step do. A pass has the same one for variants with other hints."""
    if step.edit is not None or isinstance(step.action, Override | SavedPass):
        return _digest_of_ir(exploration.after(step.id))
    if not isinstance(step.action, PythonPass):
        return repr(step.action) if step.inserted else None  # A pass's name lacks its options.
    try:
        return hashlib.sha256(cloudpickle.dumps(step.action.function)).hexdigest()
    except (pickle.PicklingError, TypeError):
        return _digest_of_ir(exploration.after(step.id))


def _digest_of_ir(text: str) -> str:
    """Without locations, so that moving the Python file renames nothing."""
    return _digest("\n".join(listing_of(text).rows), 16)


def _word(constant: str) -> str:
    return constant if re.fullmatch(r"[\w.+-]{1,32}", constant, re.ASCII) else _digest(constant, 6)


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
