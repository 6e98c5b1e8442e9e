"""One compiled kernel as Triton stores it: a text for each stage, and a JSON of its target and options."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from explorer.artifacts.records import Dump, Text
from explorer.artifacts.texts import counts_of, dump_of, fullest, stage_of, target_of

# The extension of each text, in the order they are made, and its stage.
STAGES = {
    "source": "ttir",
    "ttir": "ttir",
    "glir": "ttgir",
    "ttsharedir": "linalg",
    "ttgir": "ttgir",
    "llir": "llvm-ir",
    "ptx": "ptx",
    "amdgcn": "amdgcn",
    "cpuasm": "asm",
    "sass": "sass",
}
# cuda:90, hip:gfx942 or xpu
_TARGET = re.compile(r"[a-z]\w*(?::[\w-]+)?", re.ASCII)


def metadata_in(text: str, file: str) -> dict[str, Any]:
    """Empty for JSON that is not Triton's."""
    try:
        metadata = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{file} is not valid JSON at line {error.lineno}: {error.msg}.") from None
    except RecursionError:
        return {}
    return metadata if isinstance(metadata, dict) and "num_warps" in metadata else {}


def target_in(metadata: Mapping[str, Any]) -> str | None:
    match metadata.get("target"):
        case {"backend": "cpu"}:
            return "cpu"
        case {"backend": family, "arch": arch} | [family, arch, *_]:
            names = (f"{family}:{arch}", str(family))  # Intel's `arch` is a table.
            return next(filter(_TARGET.fullmatch, names), None)
    return None


def label_of(name: str, where: str, metadata: Mapping[str, Any]) -> str:
    """It tells a kernel's configs apart, from the JSON alone."""
    counts = [f"{metadata[key]} {key[4:]}" for key in ("num_warps", "num_stages") if key in metadata]
    facts = ", ".join(filter(None, [target_in(metadata), *counts]))
    return f"{name} from {where}" + (f" ({facts})" if facts else "")


def entry_dump(
    stem: str, texts: Mapping[str, str], metadata: Mapping[str, Any], start: str | None = None
) -> Dump:
    """`texts` are by extension. With `start`, those that come before that one are left out."""
    present = [extension for extension in STAGES if texts.get(extension, "").strip()]
    if start not in (None, *present):
        raise ValueError(f"{stem}.{start} is empty.")
    if not present:
        raise ValueError(f"No IR of {stem} was stored, as happens under TRITON_STORE_BINARY_ONLY.")
    is_gluon = "source" in present and stage_of(texts["source"]) == "ttgir"
    stages = STAGES | ({"source": "ttgir"} if is_gluon else {})
    every = [Text(texts[extension], stages[extension], f"{stem}.{extension}") for extension in present]
    target, version = fullest(target_in(metadata), target_of(every)), metadata.get("triton_version")
    return dump_of(
        every[present.index(start) if start else 0 :],
        name=name if isinstance(name := metadata.get("name"), str) else None,
        target=target,
        options={**metadata, **counts_of(every, target)},
        language="gluon" if is_gluon and start in (None, "source", "glir") else "triton",
        triton=version if isinstance(version, str) else None,
    )
