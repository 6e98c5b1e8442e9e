"""What one text says of itself: its stage, its kernel's name, its target and its warps."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from explorer.artifacts.records import Dump, Text
from explorer.ir.languages import language_of
from explorer.pipeline.changes import check_size

MLIR_STAGES = ("ttir", "ttgir", "llvm-mlir")  # Triton's, in the order they are made.
_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_STAGES = {"ptx": "ptx", "sass": "sass", "amdgcn": "amdgcn", "llvm": "llvm-ir", "asm": "asm"}
# tt.func public @add(, "tt.func"() in generic syntax, or Triton 2.0's func public @add(
_FUNCTION = re.compile(r'(?:^|[\s{])"?(?:(tt|func|llvm)\.)?func"?(?:\(|\s+(?:\w+\s+)?@)')
# "ttg.num-warps" = 4, or #ttg.blocked<
_GPU_DIALECT = re.compile(r"\b(?:ttg|triton_gpu)\.num-warps|[#!](?:ttg|triton_gpu)\.")
# !tt.ptr<f32>, or %0 = tt.load
_TRITON_DIALECT = re.compile(r"!tt\.ptr|= tt\.\w")
_NAMES = {
    # tt.func public @add(
    "mlir": (
        r'(?m)^ *llvm\.func @"?([\w$.]++).*\{$',
        r'\bfunc\s+(?:public\s+)?@"?([\w$.]+)',
        r'sym_name = "([\w$.]+)"',
        r'\bfunc\s+\w+\s+@"?([\w$.]+)',
    ),
    # define ptx_kernel void @add(
    "llvm-ir": (r'(?m)^define [^@\n]*_kernel [^@\n]*@"?([\w$.]+)', r'(?m)^define [^@\n]*@"?([\w$.]+)'),
    # .visible .entry add(
    "ptx": (r"\.entry\s+([\w$]+)",),
    # .amdhsa_kernel add
    "amdgcn": (r"\.amdhsa_kernel\s+([\w$.]+)", r"\.globl\s+([\w$.]+)"),
    # .globl add
    "asm": (r"\.globl\s+([\w$.]+)",),
    # .text.add:
    "sass": (r"\.text\.([\w$]+)", r"Function ?: ?([\w$]+)"),
}
# The first that is found says what a text is for.
_TARGETS = (
    # ttg.target = "cuda:90"
    (r'\b(?:ttg|triton_gpu)\.target"?\s*=\s*"([\w:-]+)"', "{}"),
    # "triton_gpu.compute-capability" = 80
    (r'\.compute-capability"?\s*=\s*([1-9]\d+)', "cuda:{}"),
    # .target sm_90a, "target-cpu"="sm_90", or SASS's EF_CUDA_SM90
    (r'(?:\.target\s+sm_|"target-cpu"="sm_|EF_CUDA_SM)(\d+)', "cuda:{}"),
    # .amdgcn_target "amdgcn-amd-amdhsa--gfx942", or "target-cpu"="gfx942"
    (r'(?:\.amdgcn_target\s+"[^"\n]*?|"target-cpu"=")(gfx\w+)', "hip:{}"),
    # target triple = "amdgpu9.42-amd-amdhsa"
    (r'triple = "amdgpu(\d+)\.(\w\w)-', "hip:gfx{}{}"),
    # Only the maker: amdgpu_kernel, #ttg.amd_mfma<, or "ttg.threads-per-warp" = 64
    (r'amdgpu_kernel|\brocdl\.|\bamdg(?:pu)?\.\w|\.amd_[mw]\w+<|threads-per-warp"?\s*=\s*64', "hip"),
    # nvptx64-nvidia-cuda, nvvm.barrier0, or #ttg.nvidia_mma<
    (r"nvptx|ptx_kernel|\bnvvm\.|\.nvidia_mma<|\bttng\.", "cuda"),
)
_TARGET_PATTERNS = [(re.compile(pattern), form) for pattern, form in _TARGETS]
# "ttg.num-warps" = 8
_COUNTS = re.compile(r'(?:ttg|triton_gpu)\.num-(warps|ctas)"?\s*=\s*(\d{1,9})')
# .reqntid 256, "nvvm.reqntid"="256", !"maxntidx", i32 256, or AMD's work-group-size"="1,256"
_THREADS = re.compile(
    r'(?:(?:req|max)ntidx?(?:"="|", i32 | +)|work-group-size"="1,|max_flat_workgroup_size: +)(\d{1,9})'
)
# The #loc7 of loc(#loc7), or of #loc7 = loc("add.py":12:4)
_LOCATION_ALIAS = re.compile(r"(#loc\d*+)(?![\w.$-])( *=)?")
_LOST_LOCATIONS = "Some of its #loc lines are missing, so those operations have no Python line."


def stage_of(text: str) -> str | None:
    """None if it is no IR or assembly."""
    if stage := _STAGES.get(language_of(text)):
        return stage
    code = _COMMENT.sub("", text)
    dialects = set(_FUNCTION.findall(code))
    if dialects == {"llvm"}:
        return "llvm-mlir"
    if _GPU_DIALECT.search(code) and (dialects or "module" in code):
        return "ttgir"
    if "tt" in dialects or (dialects and _TRITON_DIALECT.search(code)):
        return "ttir"
    return "linalg" if "func" in dialects else None


def name_of(text: Text) -> str:
    code = _COMMENT.sub("", text.text)
    found = (re.search(pattern, code) for pattern in _NAMES.get(text.stage, _NAMES["mlir"]))
    return next((each[1] for each in found if each), "kernel")


def target_of(texts: Iterable[Text]) -> str | None:
    """With its architecture, if any of them names that. TTIR is for any target."""
    codes = [_COMMENT.sub("", each.text) for each in texts if each.stage not in ("ttir", "linalg")]
    for pattern, form in _TARGET_PATTERNS:
        for code in codes:
            if found := pattern.search(code):
                return form.format(*found.groups())
    return None


def fullest(*targets: str | None) -> str | None:
    """The first that has an architecture, or else the first."""
    return max(filter(None, targets), key=lambda name: ":" in name, default=None)


def counts_of(texts: Iterable[Text], target: str | None) -> dict[str, Any]:
    """The options `num_warps` and `num_ctas`, from the first text that shows them."""
    for each in texts:
        code = _COMMENT.sub("", each.text)
        if counts := _COUNTS.findall(code):
            return {f"num_{what}": int(count) for what, count in reversed(counts)}
        if threads := _THREADS.search(code):
            warps = int(threads[1]) // (
                64 if (target or "").startswith("hip:gfx9") or target == "hip" else 32
            )
            return {"num_warps": warps} if warps.bit_count() == 1 else {}
    return {}


def _with_known_locations(text: Text) -> Text:
    """People copy a module without the #loc lines around it, and MLIR refuses an undefined alias."""
    if text.stage not in MLIR_STAGES:
        return text
    aliases = _LOCATION_ALIAS.findall(_COMMENT.sub("", text.text))
    lost = {name for name, _ in aliases} - {name for name, is_defined in aliases if is_defined}
    known = _LOCATION_ALIAS.sub(lambda found: "unknown" if found[1] in lost else found[0], text.text)
    return replace(text, text=known)


def dump_of(texts: Iterable[Text], **known: Any) -> Dump:
    """`known` are the fields that need not be worked out from the texts."""
    texts = tuple(texts)
    for each in texts:
        check_size(each.text)
    if len(texts) == 1 and (located := _with_known_locations(texts[0])) != texts[0]:
        texts, known["notes"] = (located,), (*known.get("notes", ()), _LOST_LOCATIONS)
    target = known.pop("target", None) or target_of(texts)
    # A warp-specialised kernel's JSON has its total of warps, and its TTGIR has the option.
    options = {**known.pop("options", {}), **counts_of(texts, target)}
    return Dump(known.pop("name", None) or name_of(texts[0]), texts, target, options, **known)
