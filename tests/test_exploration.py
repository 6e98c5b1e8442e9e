"""What a script can do with an exploration."""

import subprocess
import sys

import pytest

from explorer import explore_ir
from explorer.pipeline.changes import SIZE_LIMIT
from explorer.running import compiling
from tests.explorations import explored, subtract_instead


@pytest.fixture(scope="module")
def ex():
    return explored()


@pytest.fixture
def passes_run(monkeypatch):
    """The actions that missed the cache."""
    missed, put = [], compiling.cache.put
    monkeypatch.setattr(
        compiling.cache, "put", lambda action, *rest: missed.append(action) or put(action, *rest)
    )
    return missed


def step_of(ex, step_id):
    return next(step for step in ex.steps if step.id == step_id)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, explorer; print({'triton', 'numpy', 'llvmlite'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_change_gives_a_new_exploration(ex):
    off = ex.without("canonicalize")
    assert not any(step.enabled for step in off.steps if step.name == "canonicalize")
    assert all(step.enabled for step in ex.steps if step.name == "canonicalize")
    assert off.with_enabled("canonicalize").stages == off.reset().stages == ex.stages


def test_going_back_to_a_variant_runs_no_pass(passes_run):
    ex = explored(n=77, block=512)
    variants = [lambda: ex.without("llvm-O3"), lambda: ex.with_options(BLOCK=4), lambda: ex.reset()]
    first = [dict(make().stages) for make in variants]
    assert passes_run
    passes_run.clear()
    assert [dict(make().stages) for make in variants] == first
    assert not passes_run


def test_switching_off_a_pass_that_did_nothing_runs_no_pass(ex, passes_run):
    idle = next(step for step in ex.steps if step.enabled and not step.changed)
    passes_run.clear()
    assert ex.without(idle).stages == ex.stages
    assert not passes_run


def test_reading_a_stage_compiles_no_further(passes_run):
    ex = explored(block=2)
    assert "tt.load" in ex.stages["ttir"]
    assert len(passes_run) <= sum(step.stage == "ttir" for step in ex.pipeline.steps)


def test_a_failure_names_its_step_and_the_switch_and_keeps_the_stages_reached(ex):
    broken = ex.without("convert-scf-to-cf")
    assert broken.error.step == "mlir-to-llvmir#1"
    assert "convert-scf-to-cf#1 is off" in broken.error.message
    assert list(broken.stages) == ["ttir", "linalg", "llvm-mlir"]
    assert broken.run().verdict == "error"
    with pytest.raises(KeyError, match="asm was not reached"):
        broken.stages["asm"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ex: ex.without("canonicalise"), "Nearest: canonicalize"),
        (lambda ex: ex.without("cse#99"), "cse#1"),
        (lambda ex: ex.without("llvm-codegen"), "required"),
        (lambda ex: ex.with_options(prest="fast"), "Nearest: preset"),
        (lambda ex: ex.with_options(preset="quick"), "fast"),
        (lambda ex: ex.with_options(n=5), "n is an argument"),
        (lambda ex: ex.with_target("gpu"), "Nearest"),
        (lambda ex: ex.with_target("cuda:90").with_options(num_warps=3), "power of 2"),
        (lambda ex: ex.with_pass("no-such-pass", after="triton-to-linalg"), "no-such-pass"),
        (lambda ex: ex.with_pass(3, after="inline"), "string or a function"),
        (lambda ex: ex.edited("cse", "text"), "cse#1, cse#2"),
        (lambda ex: ex.edited("inline", " \n"), "empty"),
        (lambda ex: ex.diff(ex, stage="lnalg"), "Nearest: linalg"),
        (lambda ex: ex.diff(ex.without("convert-scf-to-cf"), "asm"), "no asm to compare: .*scf.for"),
        (lambda ex: ex.diff(ex.with_options(BLOCK=7)), "no stage to compare: frontend failed"),
    ],
)
def test_a_wrong_call_names_what_would_be_right(ex, call, message):
    with pytest.raises(ValueError, match=message):
        call(ex)


def test_switches_outlast_a_change_of_options_or_target(ex):
    off = ex.without("cse#1", "llvm-O3").with_options(BLOCK=128, arch="avx2")
    assert [step_of(off, name).enabled for name in ("cse#1", "llvm-O3#1")] == [False, False]
    on_gpu = off.with_target("cuda:90")
    assert [step.id for step in on_gpu.pipeline.steps if not step.enabled] == ["cse#1"]
    assert on_gpu.constexprs == {"BLOCK": 128}
    assert not on_gpu.with_target("cpu").pipeline.one("llvm-O3").enabled


def test_a_fixed_grid_is_pointed_out_when_a_constexpr_leaves_it_behind(ex):
    result = ex.with_options(BLOCK=128).run()
    assert result.verdict == "mismatch"
    assert "The grid is fixed at (4,)" in result.message


def test_diffs_of_a_step_and_of_two_variants(ex):
    assert ex.diff("triton-to-linalg").added > 0
    assert str(ex.diff(ex)) == ""
    diff = ex.diff(ex.with_pass(subtract_instead, after="inline"), stage="ttir")
    assert (diff.added, diff.removed) == (1, 1)
    assert "subf" in str(diff)


@pytest.mark.parametrize("step", ["cse#1", "triton-to-linalg#1", "llvm-O3#1", "llvm-codegen#1"])
def test_an_edit_is_what_runs_and_a_broken_one_points_at_its_line(ex, step):
    x, y = (ex.run().outputs[name] for name in "xy")
    edited = ex.edited(step, "\ufeff" + subtract_instead(ex.after(step)).replace("\n", "\r\n"))
    assert abs(edited.run().outputs["out"]).tolist() == abs(x - y).tolist()
    assert step_of(edited, step).edited
    assert edited.edited(step, None).stages == ex.stages

    lines = ex.after(step).split("\n")
    text = "\n".join([*lines[:11], "what is this", *lines[11:]])
    broken = ex.edited(step, text)
    assert (broken.error.step, broken.error.ir_line) == (step, 12)
    assert broken.after(step) == text


def test_an_edit_is_taken_back_alone_even_after_its_step_is_renumbered(ex):
    text = subtract_instead(ex.after("cse#1"))
    twice = ex.edited("cse#1", text).edited("symbol-dce", text).with_pass("cse", after="inline")
    assert [step.id for step in twice.edited("cse#2", None).steps if step.edited] == ["symbol-dce#1"]


def test_an_edit_is_set_aside_while_the_constexprs_differ(ex):
    edited = ex.edited("cse#1", subtract_instead(ex.after("cse#1")))
    assert edited.with_options(preset="reference").run().verdict == "mismatch"
    other = edited.with_options(BLOCK=512)
    assert other.run().ok
    assert "does not apply here" in other.run().message
    assert other.with_options(BLOCK=256).run().verdict == "mismatch"


def test_the_compilers_own_passes_can_be_inserted_and_moved(ex):
    general = ex.with_pass("linalg-generalize-named-ops", after="triton-to-linalg")
    assert step_of(general, "linalg-generalize-named-ops#1").changed
    moved = ex.moved("inline", after="cse#1")
    ids = [step.id for step in moved.steps]
    assert ids.index("inline#1") == ids.index("cse#1") + 1
    assert general.run().ok
    assert moved.run().ok


def test_a_python_pass_runs_here_once_and_its_mistakes_are_failed_steps(ex):
    seen = []

    def look(text):
        seen.append(text)
        return text

    looked = ex.with_pass(look, after="cse#1")
    assert looked.stages == ex.stages
    assert looked.without("llvm-O3").with_pass("canonicalize", after="look").error is None
    assert seen == [ex.after("cse#1")]
    assert "ZeroDivisionError" in ex.with_pass(lambda text: 1 / 0, after="cse#1").error.message
    assert "returned None" in ex.with_pass(lambda text: None, after="cse#1").error.message
    assert ex.with_pass(str.upper, after="cse#1").error.step == "upper#1"


def test_its_code_rebuilds_a_variant(ex):
    variant = ex.with_target("cuda:80").with_options(BLOCK=64, num_warps=2).without("tritongpu-coalesce")
    variant = variant.with_pass(subtract_instead, after="inline").moved("cse#1", after="inline#1")
    variant = variant.edited("symbol-dce#1", variant.after("symbol-dce#1").replace("subf", "mulf"))
    rebuilt = eval(variant.as_code(), {"ex": ex, "subtract_instead": subtract_instead})
    assert rebuilt.stages["ptx"] == variant.stages["ptx"]
    assert ex.without("cse#1").with_enabled("cse#1").as_code() == "ex"


@pytest.mark.parametrize(
    ("target", "stage", "last"),
    [("cpu", "ttir", "asm"), ("cpu", "linalg", "asm"), ("cuda:80", "ttgir", "ptx")],
)
def test_ir_given_as_text_can_be_looked_at_but_not_run(ex, target, stage, last):
    text = ex.with_target(target).stages[stage]
    from_text = explore_ir("\ufeff\r\n// tt.func public @not_this\r\n" + text.replace("\n", "\r\n"))
    assert (from_text.name, from_text.target, from_text.pipeline.steps[0].stage) == ("add", target, stage)
    assert "add" in from_text.stages[last]
    assert "no arguments" in from_text.run().message


def test_text_that_is_no_ir_or_too_large_or_for_another_target_is_refused(ex):
    with pytest.raises(ValueError, match="not TTIR"):
        explore_ir("def kernel(): pass")
    with pytest.raises(ValueError, match="limit"):
        explore_ir("x" * (SIZE_LIMIT + 1))
    with pytest.raises(ValueError, match="not cuda:90"):
        explore_ir(ex.stages["linalg"], "cuda:90")


def test_naming_a_pass_of_a_kernel_that_does_not_compile_gives_the_real_reason():
    ex = explored().with_options(BLOCK=7)
    assert ex.error.step == "frontend"
    for call in (ex.diff, ex.after, lambda step: ex.with_pass("cse", after=step)):
        with pytest.raises(ValueError, match="power of 2"):
            call("inline")
