"""A trace of tritonparse: a JSON object on each line, of which some hold a compiled kernel's files."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from explorer.artifacts import entries
from explorer.artifacts.records import Dump, Found
from explorer.triton_adapter.kernels import Source

# {"event_type": "compilation", "pid": 152358,
_START = re.compile(r'\s*\{[^\n]*"event_type"')


def is_trace(text: str) -> bool:
    return bool(_START.match(text))


def kernels(text: str, file: str) -> Iterator[Found]:
    """A kernel that is recorded again, as each process does for a cache hit, is listed once."""
    seen = set()
    for number, line in enumerate(re.finditer(r"(?m)^.*", text), 1):
        if '"compilation"' not in line[0]:  # Most lines are launches.
            continue
        where = f"line {number} of {file or 'the text'}"
        try:
            event = json.loads(line[0])
        except (json.JSONDecodeError, RecursionError) as error:
            reason = f"The record at {where} is cut short or damaged: {getattr(error, 'msg', error)}."
            yield Found("unreadable", f"The damaged record at {where}", functools.partial(_refuse, reason))
            continue
        match event:
            case {"event_type": "compilation", "payload": dict(payload)}:
                metadata, files = _part(payload, "metadata"), _part(payload, "file_content")
                if (key := str(metadata.get("hash") or number)) not in seen:
                    seen.add(key)
                    stem = next(iter(files), "kernel.").rpartition(".")[0]
                    name = name if isinstance(name := metadata.get("name"), str) else stem
                    python = _part(payload, "python_source")
                    read = functools.partial(_read, name, stem, files, metadata, python)
                    yield Found(name, entries.label_of(name, where, metadata), read)


def _part(payload: Mapping[str, Any], name: str) -> dict[str, Any]:
    return part if isinstance(part := payload.get(name), dict) else {}


def _refuse(reason: str) -> Dump:
    raise ValueError(reason)


def _read(
    name: str, stem: str, files: Mapping[str, Any], metadata: Mapping[str, Any], python: Mapping[str, Any]
) -> Dump:
    texts = {file.rpartition(".")[2]: text for file, text in files.items() if isinstance(text, str)}
    dump = entries.entry_dump(stem, texts, metadata)
    match python:
        case {"file_path": str(path), "start_line": int(first), "code": str(code)} if code:
            return replace(dump, sources=(Source(name, path, first, code),))
    return dump
