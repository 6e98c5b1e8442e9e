"""Triton's knobs and `ir_override` do here what they do in stock Triton, or a note says that they do not."""

import os

import pytest
from triton import knobs

from explorer import explore_ir, load
from explorer.cpu.compiler import CpuBackend
from explorer.triton_adapter.knobs import present_knobs
from tests import explorations
from tests.kernels import add_case
from tests.targets.gpu.cases import half_matmul_case
from tests.targets.gpu.stock import compiled_by_triton, explored

pytestmark = pytest.mark.versions


@pytest.fixture
def set_knobs(monkeypatch):
    """One set for every test, since each set has a worker of its own. A pass, LLVM and Python read them."""

    def set_them():
        monkeypatch.setenv("DISABLE_MMA_V3", "1")
        monkeypatch.setenv("DISABLE_LLVM_OPT", "1")
        monkeypatch.setattr(knobs, "propagate_env", False)
        monkeypatch.setitem(vars(knobs.language), "default_fp_fusion", False)
        monkeypatch.setitem(vars(knobs.nvidia), "disable_ptxas_opt", True)

    return set_them


def test_an_exploration_has_the_knobs_of_its_launch(set_knobs, monkeypatch, tmp_path):
    case = half_matmul_case()
    usual, lazy = explored(case, "cuda:90").stages["ptx"], explored(case, "cuda:90")
    set_knobs()
    ex, stock = explored(case, "cuda:90"), compiled_by_triton(case, "cuda:90").asm["ptx"]
    assert "wgmma" in usual and "wgmma" not in stock
    assert lazy.stages["ptx"] == usual
    assert (lazy.option_values["enable_fp_fusion"], ex.option_values["enable_fp_fusion"]) == (True, False)
    assert "with DISABLE_LLVM_OPT unset and DISABLE_MMA_V3 unset" in lazy.notes[0]
    assert (lazy.with_options().stages["ptx"], ex.notes) == (stock, ())

    monkeypatch.undo()
    assert ex.stages["ptx"] == stock
    assert "wgmma" not in ex.without("cse#1").stages["ptx"]
    assert explored(case, "cuda:90").stages["ptx"] == usual
    assert "began with DISABLE_LLVM_OPT=1" in ex.with_options(num_stages=2).notes[0]

    ex.save(tmp_path / "file")
    assert "DISABLE_MMA_V3=1" in load(tmp_path / "file").notes[0]
    assert load(tmp_path / "file").program.knobs == present_knobs(), "a file sets no variable"


def test_the_same_ptx_is_assembled_again_under_other_knobs(set_knobs):
    usual = explored(add_case(), "cuda:90")
    ptx, instructions = usual.stages["ptx"], usual.resources["instructions"]
    set_knobs()
    unoptimised = explored(add_case(), "cuda:90").edited("llvm-codegen", ptx)
    assert unoptimised.resources["instructions"] > 2 * instructions


def test_the_cpu_follows_the_knob_for_fusion(set_knobs):
    set_knobs()
    assert not explorations.explored().pipeline.one("contract-fma").enabled
    assert not CpuBackend().parse_options({}).enable_fp_fusion
    assert CpuBackend().parse_options({"enable_fp_fusion": True}).enable_fp_fusion


def test_a_value_set_in_python_wins_and_only_knobs_that_shape_code_count(monkeypatch):
    before = present_knobs()
    monkeypatch.setenv("TRITON_CACHE_DIR", "elsewhere")
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    assert present_knobs() == before
    with knobs.amd.scope():
        knobs.amd.use_buffer_ops = False
        os.environ["AMDGCN_USE_BUFFER_OPS"] = "1"
        assert set(present_knobs()) - set(before) == {("AMDGCN_USE_BUFFER_OPS", "0")}


def test_what_is_not_followed_is_said(monkeypatch):
    monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
    monkeypatch.setattr(knobs.runtime, "add_stages_inspection_hook", print)
    notes = explore_ir("tt.func @nothing() { tt.return }").notes
    assert [note.partition(" is set")[0] for note in notes] == [
        "TRITON_KERNEL_OVERRIDE",
        "add_stages_inspection_hook",
    ]


def test_a_knob_that_the_backend_refuses_is_a_failed_step(monkeypatch):
    monkeypatch.setenv("TRITON_ENABLE_ASAN", "1")
    error = explored(add_case(), "cuda:90").error
    assert (error.step, error.internal) == ("llvm-O3#1", False)
    assert "only supported on the AMD backend" in error.message


def subtracting(folder, extension):
    text = compiled_by_triton(add_case(), "cuda:90").asm[extension]
    path = folder / f"add.{extension}"
    path.write_text(explorations.subtract_instead(text).replace("add.f32", "sub.f32"))
    return path


@pytest.mark.parametrize("extension", ["ttir", "ttgir", "llir", "ptx"])
def test_ir_override_gives_tritons_ptx(tmp_path, extension):
    path = subtracting(tmp_path, extension)
    ex = explored(add_case(), "cuda:90", ir_override=str(path))
    stock = compiled_by_triton(add_case(), "cuda:90", ir_override=str(path)).asm["ptx"]
    path.unlink()
    assert ex.stages["ptx"] == stock and "sub.f32" in stock
    assert "sub.f32" not in ex.without("ir-override").stages["ptx"]
    assert "ir_override" in ex.without("canonicalize#1").notes[0]
    ex.save(tmp_path / "file")
    assert load(tmp_path / "file").without("cse").stages["ptx"].count("sub.f32") == stock.count("sub.f32")


def test_ir_override_on_the_cpu_is_followed_if_it_has_the_stage(tmp_path):
    ex = explorations.explored()
    assert ex.with_options(ir_override=str(subtracting(tmp_path, "ttir"))).bisect().step == "ir-override#1"
    assert "no effect" in ex.with_options(ir_override=str(subtracting(tmp_path, "ptx"))).notes[0]


@pytest.mark.parametrize(
    ("name", "reason"), [("missing.ttgir", "cannot be read"), ("a.cubin", "cannot be a")]
)
def test_an_override_that_cannot_be_followed_is_refused(name, reason):
    with pytest.raises(ValueError, match=reason):
        explored(add_case(), "cuda:90", ir_override=name)


@pytest.mark.gpu
def test_the_code_that_runs_is_that_of_the_knobs_and_the_override(set_knobs, tmp_path):
    ex = explored(add_case(), "cuda")
    if ex.why_not_runnable:
        pytest.skip("needs an NVIDIA GPU")
    (tmp_path / "add.ttgir").write_text(explorations.subtract_instead(ex.stages["ttgir"]))
    assert ex.with_options(ir_override=str(tmp_path / "add.ttgir")).run().verdict == "mismatch"
    set_knobs()
    matmul = explored(half_matmul_case(), "cuda")
    assert "wgmma" not in matmul.stages["ptx"]
    assert matmul.run().ok
