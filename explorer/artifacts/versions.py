"""Which Triton to try for IR that ours cannot parse, going by syntax that a release dropped."""

from __future__ import annotations

import re

from explorer.triton_adapter.installs import NEWEST, OLDEST, release_of

# Anywhere in a text, each of these dates it to that release or an earlier one.
_TOO_OLD = (
    # tt.load %0 {cache = 1 : i32, evict = 1 : i32, isVolatile = false}
    ("2.3", re.compile(r"\bevict = \d+ : i32|tt\.(?:splat|broadcast) %\S+ : \(")),
    # #triton_gpu.blocked<
    ("3.2", re.compile(r"\btriton_(?:nvidia_)?gpu\.")),
    # amdgpu.buffer_load, or #ttng.tensor_memory_encoding<blockM = 128, blockN = 64, unpacked = true>
    ("3.5", re.compile(r"(?<![\w.])amdgpu\.buffer_|tensor_memory_encoding<[^>]*unpacked")),
)
# Block pointers, descriptors of a tensor type, and tt.load %0 evictionPolicy = evict_last
_STILL_IN_OLDEST = re.compile(
    r"!tt\.ptr<tensor<|<tensor<\d|make_tensor_ptr|(?:evictionPolicy|cacheModifier) = "
)


def advice(text: str, line: str, writer: str | None, ours: str) -> str:
    """For a text whose `line` Triton `ours` refuses. `writer` is the version that the file names."""
    own, release = release_of(ours)[:2], release_of(writer or "")[:2]
    wrote = f"Triton {writer} wrote it. " if writer and release != own else ""
    if len(release) == 2 and release >= OLDEST:
        return f"{wrote}Try {_trying(release)}." if wrote else ""
    last = next((version for version, syntax in _TOO_OLD if syntax.search(text)), None)
    if not last and own > OLDEST and _STILL_IN_OLDEST.search(line):
        return f"{wrote}Triton {_dotted(OLDEST)} still has this syntax: try {_trying(OLDEST)}."
    if wrote or last:
        dated = wrote or f"Its syntax is that of Triton {last} or earlier. "
        return f"{dated}Try that release on its own: the explorer compiles with {_dotted(OLDEST)} and later."
    if text.count("{") > text.count("}"):
        return "Its braces do not all close, so it may be cut short."
    return f"If another Triton wrote it, try that one, as in {_trying(OLDEST if own > OLDEST else NEWEST)}."


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))


def _trying(release: tuple[int, ...]) -> str:
    return f'with_triton("{_dotted(release)}") or --triton {_dotted(release)}'
