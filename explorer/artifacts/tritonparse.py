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

# {"event_type": "compilation", "pid": 152358, or the same in a list, as tritonparse's prettifier writes it
_START = re.compile(r'(?:\s*+//.*+)*+\s*+(\[\s*)?\{\s*"')


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def _events(text: str, file: str) -> Iterator[tuple[str, Any]]:
    """Each record that may be a compilation, or the error in its JSON, and where it is."""
    if (start := _START.match(text)) and start[1]:
        events = _parsed(text[start.start(1) :])
        for number, event in enumerate(events if isinstance(events, list) else [events], 1):
            yield f"record {number} of {file}", event
        return
    for number, line in enumerate(re.finditer(r"(?m)^.*", text), 1):
        if '"compilation"' in line[0]:  # Most lines are launches.
            yield f"line {number} of {file}", _parsed(line[0])


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return error


def kernels(text: str, file: str) -> Iterator[Found]:
    """A kernel that is recorded again, as each process does for a cache hit, is listed once."""
    seen = set()
    for where, event in _events(text, file or "the text"):
        match event:
            case Exception():
                reason = f"The JSON at {where} is cut short or damaged: {getattr(event, 'msg', event)}."
                yield Found("unreadable", f"The damaged JSON at {where}", functools.partial(_refuse, reason))
            case {"event_type": "compilation", "payload": dict(payload)}:
                metadata, files = _part(payload, "metadata"), _part(payload, "file_content")
                if (key := str(metadata.get("hash") or where)) not in seen:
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
