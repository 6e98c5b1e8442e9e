"""What switching a pass off means. The pass lists come from Triton, and each of its passes is named here."""

from __future__ import annotations

import re

from explorer.pipeline import Action, Step

REQUIRED = {"convert-triton-to-tritongpu", "convert-triton-gpu-to-llvm", "convert-triton-amdgpu-to-llvm"}

OPTIMISATIONS = {
    "canonicalize",
    "canonicalize-llvm-ir",
    "cse",
    "gluon-canonicalize",
    "nvgpu-warp-specialization",
    "optimize-amd-lds-usage",
    "sccp",
    "symbol-dce",
    "triton-combine",
    "triton-licm",
    "triton-loop-aware-cse",
    "triton-loop-unroll",
    "triton-nvidia-gpu-hoist-mbarrier-lifecycle",
    "triton-nvidia-gpu-optimize-cta-locality",
    "triton-nvidia-interleave-tmem",
    "triton-nvidia-optimize-tmem-layouts",
    "triton-nvidia-tmem-load-reduce",
    "triton-reorder-broadcast",
    "tritonamdgpu-accelerate-matmul",
    "tritonamdgpu-block-pingpong",
    "tritonamdgpu-canonicalize-pointers",
    "tritonamdgpu-convert-buffer-ops",
    "tritonamdgpu-fold-true-cmpi",
    "tritonamdgpu-hoist-layout-conversions",
    "tritonamdgpu-in-thread-transpose",
    "tritonamdgpu-move-up-prologue-loads",
    "tritonamdgpu-optimize-buffer-op-ptr",
    "tritonamdgpu-optimize-dot-operands",
    "tritonamdgpu-optimize-epilogue",
    "tritonamdgpu-pipeline",
    "tritonamdgpu-prepare-if-combining",
    "tritonamdgpu-reorder-instructions",
    "tritonamdgpu-schedule-loops",
    "tritonamdgpu-sink-layout-conversions",
    "tritongpu-accelerate-matmul",
    "tritongpu-assign-latencies",
    "tritongpu-automatic-warp-specialization",
    "tritongpu-coalesce",
    "tritongpu-combine-tensor-select-and-if",
    "tritongpu-fuse-nested-loops",
    "tritongpu-hoist-tmem-alloc",
    "tritongpu-optimize-accumulator-init",
    "tritongpu-optimize-dot-operands",
    "tritongpu-optimize-partition-warps",
    "tritongpu-optimize-thread-locality",
    "tritongpu-pipeline",
    "tritongpu-prefetch",
    "tritongpu-promote-lhs-to-tmem",
    "tritongpu-reduce-data-duplication",
    "tritongpu-remove-layout-conversions",
    "tritongpu-reorder-instructions",
    "tritongpu-schedule-loops",
}

# Some kernels need these, to compile or to be right. A pass that has no role is treated as one of them.
LOWERINGS = {
    "allocate-amdgpu-shared-memory",
    "allocate-shared-memory-nv",
    "convert-arith-to-llvm",
    "convert-builtin-func-to-llvm",
    "convert-cf-to-llvm",
    "convert-index-to-llvm",
    "convert-nv-gpu-to-llvm",
    "convert-nvvm-to-llvm",
    "convert-scf-to-cf",
    "convert-warp-pipeline",
    "convert-warp-specialize-to-llvm",
    "enable-line-info",
    "gluon-infer-coalesced-encodings",
    "gluon-inline",
    "gluon-resolve-auto-encodings",
    "inline",
    "reconcile-unrealized-casts",
    "triton-amdgpu-convert-warp-specialize-to-llvm",
    "triton-nvidia-check-matmul-two-cta",
    "triton-nvidia-gpu-assign-cga-layouts",
    "triton-nvidia-gpu-cluster-barrier-mbar-allocator",
    "triton-nvidia-gpu-lower-clc",
    "triton-nvidia-gpu-plan-cta",
    "triton-nvidia-gpu-remove-tmem-tokens",
    "triton-nvidia-mma-lowering",
    "triton-nvidia-optimize-descriptor-encoding",
    "triton-nvidia-tma-lowering",
    "triton-rewrite-tensor-descriptor-to-pointer",
    "triton-rewrite-tensor-pointer",
    "triton-tensor-memory-allocation",
    "tritonamdgpu-coalesce-async-copy",
    "tritonamdgpu-convert-tensor-ops",
    "tritonamdgpu-optimize-descriptor-encoding",
    "tritonamdgpu-warp-pipeline",
    "tritongpu-allocate-warp-groups",
    "tritongpu-coalesce-async-copy",
    "tritongpu-global-scratch-memory-allocation",
}

# With clusters, this gives other layouts from one run to the next, for the same input.
UNREPEATABLE = {"triton-nvidia-gpu-plan-cta"}

# %3 = tt.dot %0, %1, %2 : tensor<64x32xf16> * tensor<32x64xf16> -> tensor<64x64xf32>
# In a reproducer's TTGIR, a layout follows each element type.
_DOT_TYPES = re.compile(r"tt\.dot .* : tensor<[\dx]+(\w+).* -> tensor<[\dx]+(\w+)")

_NO_BARRIERS = "no barriers separate the threads' reads and writes of shared memory"
_RACES = {
    "triton-nvidia-gpu-membar": _NO_BARRIERS,
    "triton-amdgpu-membar": _NO_BARRIERS,
    "triton-nvidia-gpu-fence-insertion": "tensor cores may read shared memory before it is written",
    "triton-nvidia-gpu-proxy-fence-insertion": "asynchronous copies may overtake accesses to shared memory",
    "triton-nvidia-gpu-tmem-barrier-insertion": "no barriers separate reads and writes of tensor memory",
    "triton-nvidia-gpu-tmem-wait-insertion": "nothing waits for loads and stores of tensor memory to finish",
    "initialize-ws-cluster-barriers": "warp groups may wait on cluster barriers that were never initialised",
    "tritonamdgpu-update-async-wait-count": "a wait for asynchronous copies may count the wrong instructions",
}
WARNINGS = {
    **{
        name: f"With {name} off, {harm}. That compiles, but is a race: one right run proves nothing."
        for name, harm in _RACES.items()
    },
    "tritongpu-F32DotTC": "With tritongpu-F32DotTC off, a tf32x3 or bf16x3 dot may lose its extra precision.",
}


def optimisations(ir: str) -> set[str]:
    """The passes that this kernel is right without."""
    # Scalar multiply-adds cannot mix types, so such a dot has no lowering but the tensor cores'.
    mixed = any(operand != result for operand, result in _DOT_TYPES.findall(ir))
    needed = {"tritongpu-accelerate-matmul"} if mixed else set()
    if "tt.dot_scaled" in ir:
        needed = {"tritongpu-accelerate-matmul", "tritonamdgpu-accelerate-matmul"}
    return OPTIMISATIONS - needed


def has_role(name: str) -> bool:
    return name in REQUIRED | OPTIMISATIONS | LOWERINGS | WARNINGS.keys()


def step(name: str, stage: str, action: Action, optional: set[str]) -> Step:
    return Step(
        name,
        stage,
        action,
        required=name in REQUIRED,
        optimisation=name in optional,
        warning=WARNINGS.get(name, ""),
    )
