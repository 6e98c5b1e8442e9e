"""The five tutorial kinds on the CPU: right on both presets, and right or explained with any one pass off."""

import pytest

from explorer.cpu import codegen
from explorer.frontend.program import Program
from explorer.targets.cpu import CpuTarget
from tests.explorations import explored
from tests.kernels import CASES
from tests.sweeps import sweep

SMALL = {
    "add": {},
    "softmax": {"rows": 3, "width": 50},
    "matmul": {"m": 20, "n": 18, "k": 19, "blocks": (16, 16, 16)},
    "layer_norm": {"rows": 2, "width": 40, "block": 16},
    "attention": {"heads": 1, "length": 20, "dim": 16, "blocks": (16, 16)},
}


@pytest.mark.versions
@pytest.mark.parametrize("preset", ["fast", "reference"])
@pytest.mark.parametrize("name", CASES)
def test_it_matches_numpy(name, preset):
    ex = explored(name).with_options(preset=preset)
    assert list(ex.stages) == ["ttir", "linalg", "llvm-mlir", "llvm-ir", "asm"]
    result = ex.run()
    assert result.ok, result


@pytest.mark.parametrize(
    ("name", "preset"),
    sweep(
        [("add", "fast"), ("softmax", "fast"), ("softmax", "reference")],
        [("matmul", "fast"), ("layer_norm", "fast"), ("attention", "fast"), ("matmul", "reference")],
    ),
)
def test_with_any_one_pass_off_it_is_right_or_says_what_to_do(name, preset):
    ex = explored(name, **SMALL[name]).with_options(preset=preset)
    ids, run_already = [step.id for step in ex.steps], {ex.stages["asm"]}
    assert ex.run().ok
    for step in (step for step in ex.pipeline.steps if step.enabled and not step.required):
        variant = ex.without(step.id)
        if error := variant.error:
            assert not step.optimisation, f"{step.id} is an optimisation, and yet {error}"
            assert error.step in ids
            assert f"{step.id} is off" in error.message
            assert "crashed" not in error.message, f"without {step.id}, {error}"
        elif variant.stages["asm"] not in run_already:
            run_already.add(variant.stages["asm"])
            result = variant.run()
            assert result.ok, f"without {step.id}, {result}"


@pytest.mark.parametrize(
    ("arch", "sign"), [("avx2", "%ymm"), ("avx512", "%zmm"), ("aarch64", ".4s"), ("riscv64", "vfadd")]
)
def test_other_cpus_are_shown_and_run_only_where_they_can(arch, sign):
    ex = explored().with_options(arch=arch)
    assert sign in ex.stages["asm"]
    result = ex.run()
    assert result.ok if codegen.runs_here(arch) else f"cannot execute code for {arch}" in result.message


def test_an_inserted_llvm_pass_is_for_the_cpu_chosen():
    ex = explored().with_options(arch="aarch64").with_pass("instruction-combine", after="llvm-O3")
    assert 'target triple = "aarch64' in ex.stages["llvm-ir"]


def test_an_edit_that_changes_the_parameters_is_refused():
    ex = explored()
    result = ex.edited("cse#1", ex.after("cse#1").replace("%n: i32", "%extra: i32, %n: i32")).run()
    assert result.verdict == "error" and "must keep the kernel's parameters" in result.message


def test_text_that_only_a_gpu_takes_is_refused_by_its_own_stage():
    with pytest.raises(ValueError, match="cannot start from ptx"):
        CpuTarget().pipeline(Program("add", "", stage="ptx"))


def test_an_unknown_arch_is_refused_at_once():
    with pytest.raises(ValueError, match=r"Nearest: avx2\."):
        explored().with_options(arch="AVX2")
