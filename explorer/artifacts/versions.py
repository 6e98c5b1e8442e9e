"""Which Triton to try for IR that ours cannot parse, going by syntax that a release dropped."""

from __future__ import annotations

import re

# The last release that has each, oldest first.
_DROPPED = (
    # tt.load %0 {cache = 1 : i32, evict = 1 : i32, isVolatile = false}
    ("2.3", re.compile(r"\bevict = \d+ : i32|tt\.(?:splat|broadcast) %\S+ : \(|!tt\.ptr<\w+, 1>")),
    ("3.2", re.compile(r"\btriton_(?:nvidia_)?gpu\.")),
    # amdgpu.buffer_load, before the dialect became amdg
    ("3.5", re.compile(r"(?<![\w.])amdgpu\.buffer_")),
    # Block pointers, descriptors of a tensor type, and layouts that count CTAs
    ("3.6", re.compile(r"!tt\.ptr<tensor<|tensordesc<tensor<|CTAsPerCGA")),
)


def last_to_parse(text: str) -> str | None:
    return next((release for release, syntax in _DROPPED if syntax.search(text)), None)
