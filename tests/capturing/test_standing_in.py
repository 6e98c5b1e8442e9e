"""Host code hears of the target's card, only in the block, and a script that ran on the CPU still does."""

import pickle
import subprocess
import sys
import threading
from types import ModuleType

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.runtime import driver

from explorer import KernelError, capture
from tests.kernels import add, normal

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU answers for itself")


def backend():
    return driver.active.get_current_target().backend


@triton.jit
def fill(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), BLOCK)


@triton.jit
def negate(x, IN_PTX: tl.constexpr):
    value = tl.load(x)
    if IN_PTX:
        value = tl.inline_asm_elementwise("neg.f32 $0, $1;", "=f,f", [value], tl.float32, True, 1)
    else:
        value = -value
    tl.store(x, value)


@pytest.mark.versions
@pytest.mark.parametrize("run", [True, False])
@pytest.mark.parametrize(
    ("target", "arch", "capability", "name", "multiprocessors", "shared"),
    [
        ("cuda:80", 80, (8, 0), "A100", 108, 166912),
        ("cuda:90", 90, (9, 0), "H100", 132, 232448),
        ("hip:gfx942", "gfx942", (9, 4), "MI300X", 304, 65536),
    ],
)
def test_the_driver_and_torch_describe_the_card(run, target, arch, capability, name, multiprocessors, shared):
    with capture(target, run=run) as found:
        limits = driver.active.utils.get_device_properties(driver.active.get_current_device())
        assert driver.active.get_current_target().arch == arch
        assert (limits["multiprocessor_count"], limits["max_shared_mem"]) == (multiprocessors, shared)
        assert tl.target_info.is_cuda() == target.startswith("cuda")
        assert torch.cuda.get_device_capability() == capability
        assert name in torch.cuda.get_device_name(0)
        assert torch.cuda.get_device_properties("cuda").multi_processor_count == multiprocessors
    assert any(name in note and "test_standing_in.py" in note for note in found.notes)


@pytest.mark.parametrize("run", [True, False])
def test_nothing_answers_for_the_card_after_the_block_even_if_it_was_kept(run):
    with pytest.raises(ZeroDivisionError), capture("cuda:90", run=run):
        kept_driver, kept_function = driver.active, torch.cuda.get_device_capability
        _ = 1 / 0
    assert kept_driver.get_current_target().backend == backend() == "cpu"
    assert not torch.cuda.is_available() and type(torch.cuda) is ModuleType
    with pytest.raises((AssertionError, RuntimeError)):
        kept_function()
    with capture("cuda:80"):
        assert kept_function() == (8, 0)


def test_the_branch_for_the_card_is_the_one_that_is_shown_and_run():
    out = np.zeros(64, np.int32)
    with capture("cuda:90") as found:
        fill[(1,)](out, BLOCK=64 if backend() == "cuda" else 16)
    assert found.explorations[0].constexprs == {"BLOCK": 64}
    assert out.tolist() == [64] * 64


def test_host_code_that_might_choose_assembly_sees_the_cpu_while_launches_run():
    def negated(x):
        negate[(1,)](x, IN_PTX=backend() == "cuda")
        return x.item()

    with capture("cuda:90") as ran:
        assert negated(np.ones(1, np.float32)) == -1
    (note,) = ran.notes
    assert "saw no GPU at test_standing_in.py" in note and "negate" in note and "run=False" in note
    with capture("cuda:90", run=False) as looked:
        negated(np.ones(1, np.float32))
    assert looked.explorations[0].constexprs == {"IN_PTX": True}


def test_host_code_with_a_branch_for_the_cpu_takes_it_while_launches_run():
    def dtype():
        return "fp32" if driver.active.get_current_target().backend == "cpu" else "fp16"

    with capture("cuda:90") as found:
        assert dtype() == "fp32"
    assert "has a branch for it" in found.notes[0]
    with capture("cuda:90", run=False):
        assert dtype() == "fp16"


@pytest.mark.parametrize("way", ["capability", "method", "device"])
def test_a_probe_that_catches_torchs_error_still_gets_it_if_the_card_would_lead_to_assembly(way):
    def is_hopper():
        try:
            if way == "capability":
                return torch.cuda.get_device_capability() >= (9, 0)
            return (torch.ones(1).cuda() if way == "method" else torch.ones(1, device="cuda")).is_cuda
        except (AssertionError, RuntimeError):
            return False

    x = np.ones(1, np.float32)
    with capture("cuda:90") as found:
        negate[(1,)](x, IN_PTX=is_hopper())
    assert x.item() == -1 and "raised its usual error" in found.notes[0]


def test_an_except_for_the_kernels_error_is_no_probe():
    with capture("cuda:90"):
        try:
            negate[(1,)](torch.ones(1, device="cuda"), IN_PTX=True)
        except KernelError as error:
            message = str(error)
    assert "run=False" in message


@pytest.mark.filterwarnings("ignore:.*autocast")
@pytest.mark.parametrize("enabled", [True, False])
def test_an_autocast_that_stays_off_is_noted(enabled):
    with capture("cuda:90", run=False) as found, torch.autocast(device_type="cuda", enabled=enabled):
        assert (torch.ones(1, 1, device="cuda") @ torch.ones(1, 1, device="cuda")).dtype == torch.float32
    assert any("wider types" in note for note in found.notes) == enabled


def test_a_large_tensor_made_from_a_small_one_costs_no_memory():
    with capture("cuda:90", run=False):
        small = torch.ones(1, device="cuda")
        assert small.new_zeros(2**40).is_meta and small.new_full((2,), 3).tolist() == [3, 3]


def test_a_scripts_own_fake_is_left_in_place(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "mine")
    with capture("cuda:90"):
        assert torch.cuda.get_device_name() == "mine"
        assert pickle.loads(pickle.dumps(torch.cuda.synchronize))() is None


def test_a_library_with_assembly_sees_the_cpu_at_import_while_launches_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for name, kernels in (("portable_ops", ""), ("assembly_ops", "tl.inline_asm_elementwise")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "kernels.py").write_text(kernels)
        (tmp_path / name / "__init__.py").write_text(
            "import triton\nSEEN = triton.runtime.driver.active.get_current_target().backend"
        )
    with capture("cuda:90"):
        seen = [__import__(name).SEEN for name in ("portable_ops", "assembly_ops")]
    assert seen == ["cuda", "cpu"]


def test_whether_there_is_a_gpu_is_true_only_where_nothing_runs():
    with capture("cuda:90") as found:
        assert not torch.cuda.is_available() and torch.cuda.device_count() == 0
    assert "saw no GPU at test_standing_in.py" in found.notes[0]
    with capture("hip:gfx942", run=False):
        assert torch.cuda.is_available() and torch.version.hip and not torch.version.cuda
        model = torch.nn.Linear(2, 2).cuda()  # Torch's own code must not believe it.
        torch.manual_seed(0)
        model(torch.ones(2, device="cuda")).sum().backward()
        torch.optim.Adam(model.parameters()).step()


def test_streams_and_events_work_round_a_launch():
    with capture("cuda:90"):
        x = torch.ones(8, device="cuda")
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        with torch.cuda.device(x.device), torch.cuda.stream(torch.cuda.Stream()):
            start.record()
            add[(1,)](x, x, x, 8, BLOCK=8)
            end.record()
        torch.cuda.synchronize()
    assert x.tolist() == [2] * 8 and start.elapsed_time(end) > 0


def test_is_cuda_is_false_until_the_device_is_asked_for():
    with capture("cuda:90") as found:
        assert not torch.ones(1).is_cuda
        assert torch.ones(1, device="cuda").is_cuda
    assert sum("is_cuda" in note for note in found.notes) == 2


@pytest.mark.parametrize("run", [True, False])
def test_a_grid_and_a_heuristic_hear_of_the_card_again_in_each_variant(run):
    sized = triton.heuristics({"n": lambda _: torch.cuda.get_device_capability()[0]})(add)
    x = normal(16)
    with capture("cuda:90", run=run) as found:
        sized[lambda meta: (torch.cuda.get_device_properties(0).multi_processor_count,)](x, x, x, BLOCK=8)
    variant = found.explorations[0].with_options(BLOCK=16).with_target("cpu")
    assert variant.grid == (132, 1, 1)
    assert np.count_nonzero(variant.run().outputs["out"] != normal(16)) == 9
    assert backend() == "cpu"


def test_a_thread_of_the_block_hears_of_the_card():
    heard = []
    with capture("cuda:90", run=False):
        thread = threading.Thread(target=lambda: heard.extend([backend(), torch.cuda.is_available()]))
        thread.start()
        thread.join()
    assert heard == ["cuda", True]


def test_a_kernel_compiled_for_the_drivers_target_still_runs():
    out = np.zeros(8, np.int32)
    with capture("cuda:90"):
        source = triton.compiler.ASTSource(fill, {"out": "*i32", "BLOCK": "constexpr"}, {"BLOCK": 8})
        triton.compile(source, target=driver.active.get_current_target())[(1, 1, 1)](out, 8)
    assert out.tolist() == [8] * 8


def test_code_that_has_heard_of_the_card_finds_its_stages():
    out = np.zeros(8, np.int32)
    with capture("cuda:90"):
        assert backend() == "cuda"
        for kernel in (fill[(1,)](out, 8, num_warps=2), fill.warmup(out, 8, num_warps=2, grid=(1,))):
            assert ".reqntid 64" in kernel.asm["ptx"] and "func.func" in kernel.asm["linalg"]


def test_a_target_with_no_known_card_says_what_host_code_saw():
    with capture("hip:gfx1030", run=False) as found:
        fill[(1,)](np.zeros(8, np.int32), BLOCK=8)
    assert "Host code saw this machine's CPU, not hip:gfx1030." in found.notes


@gluon.jit
def in_gluon(x):
    gl.store(x, 1.0)


@pytest.mark.versions
@pytest.mark.parametrize("launch", [in_gluon[(1,)], lambda x: negate[(1,)](x, IN_PTX=True)])
def test_a_kernel_that_only_a_gpu_can_run_offers_not_to_run(launch):
    x = np.zeros(1, np.float32)
    with pytest.raises(KernelError, match=r"capture\('cuda:80', run=False\)"), capture("cuda:80"):
        launch(x)
    with capture("cuda:80", run=False) as found:
        launch(x)
    assert "st.global" in found.explorations[0].stages["ptx"]


def test_torch_is_not_imported_for_a_block_but_is_mapped_if_the_block_imports_it():
    script = """
import sys, explorer
with explorer.capture("cuda:80"):
    assert "torch" not in sys.modules
    import torch
    print(torch.ones(1, device="cuda").is_cuda, torch.cuda.get_device_capability())
print(torch.ones(1).is_cuda)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True (8, 0)\nFalse\n"
