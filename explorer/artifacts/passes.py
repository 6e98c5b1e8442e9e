"""MLIR's text for a pipeline: its passes, and what their options say of the kernel."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

# canonicalize{top-down=true}, or cse, but not the tt.func of tt.func(cse)
_PASS = re.compile(r"([\w.-]++)\s*(\{(?:[^{}]|\{[^{}]*\})*\})?(?!\s*\()")
_TARGETS = (
    # convert-triton-to-tritongpu{num-warps=8 target=cuda:80}
    (re.compile(r"\btarget=([\w:-]+)"), "{}"),
    # convert-triton-gpu-to-llvm{compute-capability=90}
    (re.compile(r"\bcompute-capability=(\d+)"), "cuda:{}"),
    # convert-triton-amdgpu-to-llvm{gfx-arch=gfx942}
    (re.compile(r"=(gfx\w+)"), "hip:{}"),
    (re.compile("amdgpu"), "hip"),
)
# tritongpu-pipeline{num-stages=3}, or AMD's num_stages=2
_COUNT = re.compile(r"\bnum[-_](warps|ctas|stages)=(\d{1,9})")


def split(pipeline: str) -> tuple[str, ...]:
    return tuple(name + options for name, options in _PASS.findall(pipeline))


def target_in(passes: Iterable[str]) -> str | None:
    text = " ".join(passes)
    return next((form.format(*found.groups()) for key, form in _TARGETS if (found := key.search(text))), None)


def options_in(passes: Iterable[str]) -> dict[str, Any]:
    return {f"num_{what}": int(count) for what, count in reversed(_COUNT.findall(" ".join(passes)))}
