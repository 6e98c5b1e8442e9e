"""Tells which kind a text, a file or a folder is, and lists its kernels."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from explorer.artifacts import caches, limits, lit, logs, reproducers, tritonparse
from explorer.artifacts.entries import STAGES
from explorer.artifacts.records import Dump, Found, Text
from explorer.artifacts.texts import dump_of, name_of, stage_of
from explorer.pipeline.changes import check_size, clean_text

# In a folder, these are read besides the cache's entries. A log with no IR in it is passed over.
_ALWAYS_IR = (".mlir", ".ll", ".ndjson", *(f".{kind}.gz" for kind in ("mlir", "ll", "ndjson", *STAGES)))
_MAYBE_IR = (".log", ".log.gz")
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
# What copying from an issue or a terminal adds: ```mlir on a line of its own, and ESC[31m
_FENCE = re.compile(r"```(?<![^\n]```)\w*[ \t]*$", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_KINDS = (
    "not TTIR, TTGIR, linalg, LLVM IR, PTX or AMDGCN, "
    "nor a crash reproducer, an MLIR_ENABLE_DUMP log or a tritonparse trace"
)


def kernels_in(text: str, file: str = "") -> list[Found]:
    """At least one. Raises ValueError with the cause otherwise."""
    if not isinstance(text, str) or not text.strip("\ufeff \t\r\n"):
        clean_text(text)  # Raises, and says whether it is no str or is empty.
    text = limits.with_plain_newlines(text.removeprefix("\ufeff")).replace("\N{NO-BREAK SPACE}", " ")
    return _listed(_in_text(_without_markdown(_COLOUR.sub("", text)), file))


def kernels_at(path: Path) -> list[Found]:
    """At least one. Raises OSError, or ValueError with the cause."""
    if path.is_dir():
        if found := _listed(_in_folder(path)):
            return found
        raise ValueError("This folder holds no entry of Triton's cache, and no IR, log or trace.")
    path.stat()  # A missing file is not mistaken for its entry.
    if path.name.endswith(_ARCHIVES):
        raise ValueError("This is an archive. Unpack it, and open the folder.")
    if entry := caches.kernel_of(path):
        return [entry]
    return kernels_in(limits.read_text(path), path.name)


def _without_markdown(text: str) -> str:
    """Fenced blocks of IR become the modules of a lit test. Every line keeps its number."""
    parts = _FENCE.split(text)
    blocks = {place for place in range(1, len(parts), 2) if stage_of(parts[place])}
    if not blocks or logs.MARKER in text or reproducers.MARKER in text:  # Those are found among any prose.
        return "".join(parts)
    kept = [part if place in blocks else "\n" * part.count("\n") for place, part in enumerate(parts)]
    for place in sorted(blocks)[1:]:
        kept[place] = f"// -----{kept[place]}"
    return "".join(kept)


def _listed(kernels: Iterator[Found]) -> list[Found]:
    found = list(itertools.islice(kernels, limits.KERNEL_LIMIT + 1))
    limits.check_count(len(found))
    return found


def _in_text(text: str, file: str) -> Iterator[Found]:
    if (nul := text.find("\0", 0, 4096)) >= 0:
        line = check_size(text).count("\n", 0, nul) + 1
        raise ValueError(
            f"Line {line} has a NUL byte, so this is binary, or in an encoding such as UTF-16. "
            "Text must be UTF-8. Of a compiled kernel, open the .ptx or .amdgcn."
        )
    if text.count("\n") <= 1 and text.lstrip().startswith(("'", '"')) and "\\n" in text:
        raise ValueError("This is a string in quotes, with \\n for its line ends. Copy it from print(...).")
    if tritonparse.is_json(text):
        if '"event_type"' not in text:
            raise ValueError(
                "This is JSON, but neither a tritonparse trace nor an entry's JSON beside its IR."
            )
        yield from _some(tritonparse.kernels(text, file), "This tritonparse trace records no compilation.")
        return
    if found := _listed(itertools.chain(logs.kernels(text, file), reproducers.kernels(text, file))):
        yield from found
    elif lit.SEPARATOR.search(text):
        yield from _some(lit.kernels(text, file), "No module of this lit test is Triton's, or linalg.")
    elif reproducers.MARKER in text:
        raise ValueError(
            "This reproducer is cut short: it needs the whole module, and the pipeline below it."
        )
    elif stage := stage_of(check_size(text)):
        whole = Text(text, stage, file)
        yield Found(name_of(whole), name_of(whole), functools.partial(dump_of, [whole]))
    elif logs.MARKER in text:
        raise ValueError("This log has the headers of MLIR_ENABLE_DUMP, but no module under them.")
    else:
        raise ValueError(f"This is {_KINDS}.")


def _some(kernels: Iterator[Found], otherwise: str) -> list[Found]:
    if found := _listed(kernels):
        return found
    raise ValueError(otherwise)


def _in_folder(root: Path) -> Iterator[Found]:
    seen = 0
    for folder, below, names in os.walk(root):
        below.sort()
        if (seen := seen + 1 + len(names)) > limits.FOLDER_LIMIT:
            raise ValueError(f"It holds more than {limits.FOLDER_LIMIT:,} files, which is the limit.")
        yield from caches.kernels(Path(folder), names)
        for name in sorted(names):
            if name.endswith((*_ALWAYS_IR, *_MAYBE_IR)) and (file := Path(folder, name)).is_file():
                yield from _in_member(file, str(file.relative_to(root)))


def _in_member(file: Path, name: str) -> Iterator[Found]:
    """One bad file does not close its folder: it is listed, and says why when it is chosen."""
    try:
        for each in kernels_in(limits.read_text(file), name):
            yield each if name in each.label else Found(each.name, f"{each.label} from {name}", each.read)
    except (OSError, ValueError) as error:
        if name.endswith(_ALWAYS_IR):
            yield Found(file.stem, f"{name}, which cannot be read", functools.partial(_refuse, error))


def _refuse(error: Exception) -> Dump:
    raise error
