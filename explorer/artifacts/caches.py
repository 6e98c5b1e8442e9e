"""Triton's cache and dump folders. Listing one reads only each entry's JSON."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.artifacts import entries
from explorer.artifacts.limits import read_text
from explorer.artifacts.python import sources_of
from explorer.artifacts.records import Dump, Found

BINARIES = ("cubin", "hsaco")
_GROUP = "__grp__"  # The JSON that lists an entry's files.


def kernels(folder: Path, names: Collection[str]) -> Iterator[Found]:
    """Those whose files, among `names`, are directly in the folder."""
    parts = (name.rpartition(".") for name in names)
    for stem in sorted({stem for stem, _, extension in parts if extension in (*entries.STAGES, *BINARIES)}):
        yield _found(folder, stem, None)


def kernel_of(file: Path) -> Found | None:
    """The entry that a file belongs to, from that file on if it is a text. None if there is no such JSON."""
    stem, _, extension = file.name.removeprefix(_GROUP).rpartition(".")
    if extension in (*entries.STAGES, *BINARIES, "json") and _metadata(file.parent, stem):
        return _found(file.parent, stem, extension if extension in entries.STAGES else None)
    return None


def _metadata(folder: Path, stem: str) -> dict[str, Any]:
    file = folder / f"{stem}.json"
    return entries.metadata_in(read_text(file), file.name) if file.is_file() else {}


def _found(folder: Path, stem: str, start: str | None) -> Found:
    try:
        metadata = _metadata(folder, stem)
    except (OSError, ValueError):  # Reading it says why.
        metadata = {}
    where = folder.absolute().name
    where = where[:8] if len(where) >= 32 else where  # A hash.
    name = name if isinstance(name := metadata.get("name"), str) else stem
    read = functools.partial(_read, folder.absolute(), stem, start)
    return Found(name, entries.label_of(name, where, metadata), read)


def _read(folder: Path, stem: str, start: str | None) -> Dump:
    files = {each: file for each in entries.STAGES if (file := folder / f"{stem}.{each}").is_file()}
    metadata = _metadata(folder, stem)
    if not files and not metadata:
        raise ValueError(f"{folder} holds no IR of {stem}, and no JSON.")
    texts = {extension: read_text(file) for extension, file in files.items()}
    dump = entries.entry_dump(stem, texts, metadata, start)
    written = min(file.stat().st_mtime for file in files.values())
    notes = () if metadata else (f"There is no {stem}.json, so options that the IR does not show are lost.",)
    return replace(
        dump, sources=sources_of(dump.name, next(iter(texts.values())), written), notes=dump.notes + notes
    )
