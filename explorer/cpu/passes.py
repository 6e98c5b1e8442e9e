"""The CPU pass list. The plug-in, the explorer and `explorer compile` all use this one."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from explorer.cpu import actions, codegen
from explorer.cpu.actions import MlirPass, Rewrite, compile_stage
from explorer.cpu.options import CpuOptions
from explorer.pipeline import Chain, Pipeline, Step, StepError, unknown_name
from explorer.triton_adapter import catalogue
from explorer.triton_adapter.actions import Passes
from explorer.triton_adapter.plugin import CPU

__all__ = ["compile_stage", "parse_pass", "pipeline"]

LOWERING = "triton-to-linalg"


def _name_of(pipeline_text: str) -> str:
    # builtin.module(func.func(canonicalize{top-down=true}, cse)) is called canonicalize.
    return re.split(r"[{),]", re.sub(r"^(?:[\w.]+\()+", "", pipeline_text))[0].strip()


def _upstream(text: str, **flags: Any) -> Step:
    return Step(_name_of(text), "", MlirPass(text), **flags)


@functools.lru_cache(maxsize=256)
def _tritons(text: str) -> Step:
    calls = catalogue.calls_for(text, CPU)
    return Step(catalogue.name_of(calls), "", Passes(None, tuple(calls)))


def _ours(name: str, function: str, *arguments: Any, **flags: Any) -> Step:
    return Step(name, "", Rewrite(function, arguments), **flags)


def _ttir() -> Iterator[Step]:
    lowering = ("triton-rewrite-tensor-pointer", "triton-rewrite-tensor-descriptor-to-pointer")
    tidying = ("triton-combine", "canonicalize", "triton-reorder-broadcast", "cse")
    for name in ("inline", *lowering, *tidying, "loop-invariant-code-motion", "symbol-dce"):
        if name in catalogue.pass_names(CPU):  # Block pointers left TTIR in Triton 3.8.
            yield replace(_tritons(name), optimisation=name not in lowering)


def _linalg(options: CpuOptions, start: str) -> Iterator[Step]:
    fast = {"enabled": options.preset == "fast", "optimisation": True}
    if start == "ttir":
        yield Step("ttir-to-generic", "", actions.to_generic, required=True)
        yield _ours("carry-scalar-offsets", "addressing.loops:carry_scalar_offsets", optimisation=True)
        yield _ours("drop-unit-dimensions", "addressing.dimensions:drop_unit_dimensions", **fast)
        yield _ours("follow-memory-order", "addressing.dimensions:follow_memory_order", **fast)
        # The check takes a block in one call, but a sweep's loads one element at a time.
        sweeps = fast | {"enabled": fast["enabled"] and not options.checks_memory}
        yield _ours("sweep-contiguous-runs", "addressing.sweeps:sweep_contiguous_runs", **sweeps)
        yield _ours("masks-to-counts", "addressing.counts:masks_to_counts", **fast)
        yield _ours("find-strided-accesses", "addressing.strided:find_strided_accesses", optimisation=True)
        yield _ours("reduce-lanewise", "optimise.lanewise:reduce_lanewise", **fast)
        yield _ours(LOWERING, "lowering:triton_to_linalg", required=True)
    if options.checks_memory:
        yield _ours("check-memory-accesses", "checks:check_memory_accesses")
    yield _upstream("canonicalize", optimisation=True)
    yield _upstream("cse", optimisation=True)
    yield _ours("reassociate-sums", "optimise.fastmath:reassociate_sums", **fast)
    yield _ours("compare-floats-as-integers", "optimise.extrema:compare_floats_as_integers", **fast)
    yield _ours("fuse-elementwise", "optimise.fusion:fuse_elementwise", **fast)
    yield _ours("share-sweeps", "optimise.sharing:share_sweeps", **fast)
    yield _ours("update-loop-state-in-place", "optimise.loop_state:update_loop_state_in_place", **fast)


def _llvm_mlir(options: CpuOptions) -> Iterator[Step]:
    is_fast = options.preset == "fast"
    fast = {"enabled": is_fast, "optimisation": True}
    yield _upstream("convert-linalg-to-affine-loops", enabled=not is_fast)
    yield _upstream("eliminate-empty-tensors", enabled=False, optimisation=True)
    yield _upstream("empty-tensor-to-alloc-tensor")
    yield _upstream(
        "one-shot-bufferize{allow-return-allocs-from-loops bufferize-function-boundaries"
        " function-boundary-type-conversion=identity-layout-map}"
    )
    yield _upstream("canonicalize", **fast)
    yield _ours("skip-masked-lanes", "optimise.lanes:skip_masked_lanes", **fast)
    yield _ours("split-whole-blocks", "optimise.blocks:split_whole_blocks", **fast)
    yield _ours("load-in-place", "optimise.blocks:load_in_place", **fast)
    yield _ours("store-in-place", "optimise.blocks:store_in_place", **fast)
    yield _ours("skip-unchanged-lanes", "optimise.bounds:skip_unchanged_lanes", **fast)
    yield _ours("tile-matmul", "optimise.matmul:tile_matmul", options.arch, **fast)
    yield _ours("vectorize-matmul", "optimise.matmul:vectorize_matmul", options.arch, **fast)
    yield _ours("vectorize-transpose", "optimise.transpose:vectorize_transpose", options.arch, **fast)
    yield _ours("buffers-to-stack", "optimise.stack:buffers_to_stack", **fast)
    yield _upstream("buffer-loop-hoisting", **fast)
    yield _upstream(
        "buffer-deallocation-pipeline",
        warning="With buffer-deallocation-pipeline off, every program leaks its buffers.",
    )
    yield _upstream("convert-bufferization-to-memref")
    yield _ours("prefetch-next-tiles", "optimise.prefetching:prefetch_next_tiles", **fast)
    yield _ours("copies-to-linalg", "legalise:copies_to_linalg")
    yield _ours("merge-loops", "optimise.merging:merge_loops", **fast)
    yield _ours("outline-long-functions", "optimise.outlining:outline_long_functions", **fast)
    yield _upstream("lower-affine")
    yield _upstream("convert-linalg-to-loops")
    yield _ours("approximate-math", "optimise.polynomials:approximate_math", **fast)
    yield _ours("erf-to-libm", "legalise:erf_to_libm")
    yield _ours(
        "define-edge-cases",
        "legalise:define_edge_cases",
        warning="With define-edge-cases off, an integer division by zero stops the program, even if masked.",
    )
    yield _ours(
        "extrema-to-selects",
        "legalise:extrema_to_selects",
        enabled=is_fast,
        warning="With extrema-to-selects off, llvm-O3 can crash on a loop that finds a float's maximum.",
    )
    yield _ours("expand-bf16", "bf16:expand_bf16")
    yield _ours(
        "contract-fma", "optimise.fastmath:contract_fma", enabled=options.enable_fp_fusion, optimisation=True
    )
    yield _ours("interleave-long-loops", "optimise.interleaving:interleave_long_loops", options.arch, **fast)
    yield _upstream("expand-strided-metadata")
    yield _upstream("convert-scf-to-cf")
    for dialect in ("arith", "math", "complex", "vector", "index"):
        yield _upstream(f"convert-{dialect}-to-llvm")
    yield _upstream("memref-expand")
    yield _upstream("finalize-memref-to-llvm")
    yield _upstream("convert-func-to-llvm")
    yield _upstream("convert-cf-to-llvm")
    yield _upstream("lower-affine")
    yield _upstream("convert-arith-to-llvm")
    yield _upstream("convert-ub-to-llvm")
    yield _upstream("reconcile-unrealized-casts")
    yield _ours("bf16-to-integers", "bf16:bf16_to_integers")
    yield _ours("keep-copies-inline", "optimise.inline_copies:keep_copies_inline", **fast)
    yield _upstream("ensure-debug-info-scope-on-llvm-func")


def _llvm_ir(options: CpuOptions) -> Iterator[Step]:
    yield Step("mlir-to-llvmir", "", actions.to_llvm_ir, required=True)
    yield Step("llvm-O3", "", codegen.Optimise(options.arch), options.preset == "fast", optimisation=True)


def pipeline(options: CpuOptions, start: str = "ttir") -> Pipeline:
    """The steps for text in the stage `start`, "ttir" or "linalg". A preset only says which are on."""
    codegen.machine(options.arch)  # Refuses an unknown one.
    stages = {
        "ttir": _ttir() if start == "ttir" else (),
        "linalg": _linalg(options, start),
        "llvm-mlir": _llvm_mlir(options),
        "llvm-ir": _llvm_ir(options),
        "asm": [Step("llvm-codegen", "", codegen.Generate(options.arch), required=True)],
    }
    return Pipeline.of(replace(step, stage=stage) for stage, steps in stages.items() for step in steps)


def _parse_upstream(text: str) -> Step:
    from explorer.cpu import mlir

    try:
        with mlir.opened(""):
            mlir.pass_manager(text)
    except (ValueError, StepError) as error:
        reason = str(error).strip().splitlines()[0].rpartition("error: ")[2]
        raise ValueError(f"MLIR cannot make a pass of {text!r}: {reason}") from None
    return _upstream(text)


def parse_pass(text: str, after: Step, arch: str = "native") -> Step:
    """The step for passes that a user inserts: Triton's, ours, upstream MLIR's or LLVM's, by its place."""
    text = text.strip()
    if after.stage == "asm":
        raise ValueError("No pass takes assembly. Insert a Python function, or edit the text.")
    names = [name.strip() for name in re.split(r",(?![^{]*\})", text)]  # An option may hold a comma.
    steps = pipeline(CpuOptions(arch=arch)).steps
    ours = {step.name: step for step in steps if isinstance(step.action, Rewrite)}
    if after.stage == "ttir":
        parts = [_tritons(text)]
    elif after.stage == "llvm-ir":
        parts = [_llvm(name, arch) for name in names]
    elif ours.keys() & names:
        parts = [ours.get(name) or _parse_upstream(name) for name in names]
    else:
        parts = [_parse_upstream(text)]
    action = Chain(tuple(part.action for part in parts)) if parts[1:] else parts[0].action
    return Step(",".join(part.name for part in parts), after.stage, action, optimisation=True)


def _llvm(name: str, arch: str) -> Step:
    if name not in codegen.known_passes():
        raise unknown_name("pass", name, codegen.known_passes())
    return Step(name, "", codegen.RunLlvmPass(name, arch))
