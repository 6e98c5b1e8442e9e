"""The recorded pipelines are Triton's own, and can be switched, edited and added to."""

import random
import re

import numpy as np
import pytest

from explorer import explore_ir
from explorer.pipeline import Pipeline, trace_of
from explorer.targets import gpu
from explorer.targets.base import LaunchError
from explorer.targets.gpu import roles
from explorer.triton_adapter import modules
from explorer.triton_adapter.actions import Passes
from tests.kernels import add_case, matmul_case, softmax_case
from tests.sweeps import sweep
from tests.targets.gpu.cases import (
    HALF_CASES,
    bfloat16_sum_case,
    device_descriptor_case,
    gluon_case,
    half_matmul_case,
)
from tests.targets.gpu.stock import compiled_by_triton, explored

ASSEMBLY = {"cuda": "ptx", "hip": "amdgcn"}


@pytest.fixture(scope="module")
def matmul():
    return explored(half_matmul_case(), "cuda:90")


@pytest.fixture(scope="module")
def add():
    return explored(add_case(4096, 1024), "cuda:90")


@pytest.mark.versions
@pytest.mark.parametrize("target", sweep(["cuda:90", "cuda:100", "hip:gfx942"], ["cuda:80"]))
@pytest.mark.parametrize("kind", HALF_CASES)
def test_untouched_assembly_is_byte_identical_to_tritons(kind, target):
    case, stage = HALF_CASES[kind](), ASSEMBLY[target.partition(":")[0]]
    assert explored(case, target).stages[stage] == compiled_by_triton(case, target).asm[stage]


@pytest.mark.versions
def test_carrying_on_from_the_ttgir_text_keeps_the_lines_of_loop_values():
    case = HALF_CASES["matmul"]()
    ex = explored(case, "hip:gfx942")
    text = ex.stages["ttgir"]
    for step in ex.pipeline.steps:  # In this process, which has only the text.
        if step.stage not in ("ttir", "ttgir"):
            text = step.action(text)
    assert text == compiled_by_triton(case, "hip:gfx942").asm["amdgcn"]


@pytest.mark.versions
@pytest.mark.parametrize(
    ("case", "options"),
    [
        (gluon_case, {}),
        (bfloat16_sum_case, {}),
        (device_descriptor_case, {}),
        (softmax_case, {"maxnreg": 32, "num_warps": 8, "enable_fp_fusion": False}),
    ],
)
def test_other_kernels_and_options_give_tritons_ptx_and_launch_facts(case, options):
    ex, stock = explored(case(), "cuda:90", **options), compiled_by_triton(case(), "cuda:90", **options)
    assert ex.stages["ptx"] == stock.asm["ptx"]
    binary = gpu.find("cuda:90").binary(ex.program, ex.compile())
    assert (binary.name, binary.threads) == (stock.name, 32 * stock.metadata.num_warps)
    assert (binary.shared, binary.global_scratch) == (
        stock.metadata.shared,
        stock.metadata.global_scratch_size,
    )
    assert binary.cubin.startswith(b"\x7fELF")


def test_stages_are_those_of_the_target(add):
    assert list(add.stages) == ["ttir", "ttgir", "llvm-mlir", "llvm-ir", "ptx", "sass"]
    assert "LDG.E.128" in add.stages["sass"]
    assert list(add.with_target("hip:gfx942").stages) == ["ttir", "ttgir", "llvm-mlir", "llvm-ir", "amdgcn"]


@pytest.mark.thorough
def test_every_single_toggle_of_matmul_ends_in_code_or_a_named_failure(matmul):
    ids, outcomes = [step.id for step in matmul.steps], set()
    for step in matmul.pipeline.steps:
        if step.required:
            continue
        variant = matmul.without(step.id)
        if ptx := variant.stages.get("ptx"):
            assert ".entry matmul" in ptx
            outcomes.add("same" if ptx == matmul.stages["ptx"] else "different")
        else:
            assert not step.optimisation, variant.error.message
            assert ids.index(variant.error.step) > ids.index(step.id)
            assert f"{step.id} is off" in variant.error.message
            assert "PassManager::run failed" not in variant.error.message
            outcomes.add("failed")
    assert outcomes == {"same", "different", "failed"}


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cuda:90", "cuda:100", "hip:gfx942"])
def test_a_kernel_compiles_with_every_optimisation_off(target):
    ex = explored(matmul_case(32, 32, 32, (16, 16, 16)), target)
    plain = ex.without(*(step.id for step in ex.pipeline.steps if step.optimisation))
    stage = ASSEMBLY[target.partition(":")[0]]
    assert plain.stages.get(stage), plain.error.message


@pytest.mark.parametrize("after", ["inline#1", "tritongpu-coalesce#1"], ids=["ttir", "ttgir"])
def test_a_product_that_mixes_types_needs_the_tensor_cores(after):
    half, single = (explored(case(), "cuda:80").after(after) for case in (half_matmul_case, matmul_case))
    assert roles.optimisations(single) - roles.optimisations(half) == {"tritongpu-accelerate-matmul"}


def test_the_roles_name_passes_that_exist():
    ex = explored(add_case(), "cuda:100")
    names = {
        step.name for target in ("cuda:100", "hip:gfx942") for step in ex.with_target(target).pipeline.steps
    }
    assert names >= roles.REQUIRED | roles.WARNINGS.keys()


def test_a_pass_whose_absence_is_a_race_warns():
    softmax = explored(softmax_case(), "cuda:90")
    racy = softmax.without("triton-nvidia-gpu-membar")
    assert "race" in next(step.diagnostics for step in racy.steps if step.name == "triton-nvidia-gpu-membar")


@pytest.mark.parametrize("name", ["inline", "convert-nv-gpu-to-llvm"])
def test_a_failure_points_at_python(matmul, name):
    error = matmul.without(name).error
    assert f"{name}#1 is off" in error.message
    source = matmul.sources[0]
    assert source.first_line <= error.line < source.first_line + len(source.text.splitlines())


def test_an_option_that_changes_the_pass_list_keeps_the_switches(add):
    variant = add.without("tritongpu-coalesce").with_options(maxnreg=64)
    assert ".maxnreg 64" in variant.stages["ptx"]
    assert "ld.global.v4" not in variant.stages["ptx"]


@pytest.mark.versions
def test_resources_show_what_a_switch_costs(add):
    assert (add.resources["loads"], add.resources["stores"]) == ({128: 4}, {128: 2})
    assert add.without("tritongpu-coalesce").resources["loads"] == {32: 16}
    assert add.with_target("hip:gfx942").resources["loads"] == {128: 2}


@pytest.mark.versions
def test_resources_count_registers_spills_and_shared_memory(matmul):
    assert matmul.resources["spills"] == 0
    assert (
        matmul.resources["shared_memory"] == compiled_by_triton(half_matmul_case(), "cuda:90").metadata.shared
    )
    squeezed = explored(softmax_case(1, 8000), "cuda:90", maxnreg=32).resources
    assert squeezed["registers"] == 32
    assert squeezed["spills"] > 0


@pytest.mark.versions
@pytest.mark.parametrize("stage", ["ttir", "ttgir"])
def test_a_dump_from_tritons_cache_compiles_to_the_same_ptx(stage):
    stock = compiled_by_triton(softmax_case(), "cuda:80", num_warps=8)
    ex = explore_ir(stock.asm[stage], target="cuda:80")
    ex = ex.with_options(num_warps=8) if stage == "ttir" else ex
    assert next(iter(ex.stages)) == stage
    assert ex.stages["ptx"] == stock.asm["ptx"]


def test_ttgir_that_does_not_parse_fails_at_its_first_step(add):
    error = explore_ir(add.stages["ttgir"].replace("arith.addf", "arith.plus")).error
    assert error.step == "read-ttgir#1"
    assert "arith.plus" in error.message


@pytest.mark.versions
@pytest.mark.parametrize(
    ("stage", "old", "new"),
    [
        ("ttgir", "arith.addf", "arith.mulf"),
        ("llvm-mlir", "llvm.fadd", "llvm.fmul"),
        ("llvm-ir", "fadd", "fmul"),
    ],
)
def test_an_edit_at_any_level_reaches_the_ptx(add, stage, old, new):
    last = [step for step in add.steps if step.stage == stage][-1]
    ptx = add.edited(last.id, last.text.replace(old, new)).stages["ptx"]
    assert ptx == re.sub(r"add(\.rn)?\.f32", r"mul\1.f32", add.stages["ptx"])


@pytest.mark.versions
@pytest.mark.parametrize("stage", ["ttgir", "llvm-ir", "ptx"])
def test_a_broken_edit_is_reported_at_its_line(add, stage):
    last = [step for step in add.steps if step.stage == stage][-1]
    lines = last.text.split("\n")
    number = next(index for index, line in enumerate(lines) if re.search(r"addf|fadd|add\.f32", line))
    lines[number] = "  %what = is this;"
    error = add.edited(last.id, "\n".join(lines)).error
    assert (error.step, error.ir_line) == (last.id, number + 1)


@pytest.mark.versions
@pytest.mark.parametrize("seed", range(3))
def test_carrying_on_from_a_steps_text_gives_the_same_ptx(matmul, seed):
    step = random.Random(seed).choice([step for step in matmul.steps[:-3] if step.changed])
    assert matmul.edited(step.id, f"// Read again.\n{step.text}").stages["ptx"] == matmul.stages["ptx"]


@pytest.mark.parametrize("target", ["cuda:100", "hip:gfx942"])
def test_a_snapshot_that_was_not_printed_again_is_what_printing_gives(target, monkeypatch):
    ex = explored(HALF_CASES["attention"](), target)
    in_mlir = Pipeline(tuple(step for step in ex.pipeline.steps if isinstance(step.action, Passes)))
    monkeypatch.setattr(modules, "fingerprint", lambda module: None)
    for step in trace_of(in_mlir, ex.program.text).steps:
        assert ex.after(step.id) == step.text, step.id


def test_a_toggle_that_leaves_the_ptx_alone_does_not_assemble_again(add):
    step = "tritongpu-remove-layout-conversions#1"
    untouched, variant = add.steps[-1], add.without(step)
    assert variant.after(step) != add.after(step)
    assert (variant.steps[-1].text, variant.steps[-1].seconds) == (untouched.text, untouched.seconds)


def test_edited_sass_is_not_passed_off_as_the_cubin(add):
    edited = add.edited("ptxas", add.stages["sass"].replace("FADD", "FMUL"))
    with pytest.raises(LaunchError, match="Edit the PTX"):
        gpu.find("cuda:90").binary(edited.program, edited.compile())


@pytest.mark.versions
def test_an_inserted_pass_runs_with_its_options(matmul):
    unscheduled = matmul.without("tritongpu-assign-latencies")
    assert "async_copy" not in unscheduled.stages["ttgir"]
    deeper = unscheduled.with_pass(
        "tritongpu-assign-latencies{num-stages=5}", after="tritongpu-assign-latencies"
    )
    assert "memdesc<5x" in deeper.stages["ttgir"]


@pytest.mark.versions
def test_a_pipeline_string_may_hold_several_passes_and_their_nesting(add):
    variant = add.with_pass("builtin.module(loop-invariant-code-motion, cse)", after="inline")
    assert variant.steps[1].name == "loop-invariant-code-motion,cse"
    assert variant.error is None


@pytest.mark.parametrize(
    ("pipeline", "after", "complaint"),
    [
        ("tritongpu-coalesec", "inline", "Nearest: tritongpu-coalesce"),
        ("tritongpu-pipeline{stages=4}", "inline", "num-stages"),
        ("tritongpu-pipeline{num-stages=many}", "inline", "must be an integer"),
        ("cse{", "inline", "not a pipeline"),
        ("cse", "llvm-O3", "work on MLIR"),
    ],
)
def test_a_wrong_pass_is_refused_with_the_reason(add, pipeline, after, complaint):
    with pytest.raises(ValueError, match=complaint):
        add.with_pass(pipeline, after=after)


@pytest.mark.parametrize(
    "options", [{"num_stages": "3"}, {"maxnreg": 1.5}, {"num_stages": -1}, {"num_warps": 3}]
)
def test_a_wrong_option_value_is_refused_by_name(add, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        add.with_options(**options).compile()


def test_only_a_tf32_dot_widens_the_tolerance():
    target = gpu.find("cuda:90")
    for dtype, expected in ((np.float32, True), (np.float16, False)):
        ex = explored(matmul_case(64, 64, 64, dtype=dtype), "cuda:90")
        assert target.uses_tf32(ex.program, ex.compile()) is expected


def test_a_target_that_cannot_run_here_says_so_and_offers_the_cpu(add):
    for target in ("hip:gfx942", "cuda:80", "cuda:100"):
        if (variant := add.with_target(target)).why_not_runnable:
            result = variant.run()
            assert result.verdict == "error"
            assert "with_target('cpu')" in result.message
    assert add.with_target("hip:gfx942").why_not_runnable
