"""With `run=False`, launches are collected and none is executed."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch._subclasses import FakeTensorMode
from triton.runtime import MockTensor, OutOfResources
from triton.tools.tensor_descriptor import TensorDescriptor

import explorer
from explorer import capture, explore
from tests.kernels import add, normal

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="nothing is mapped where there is a GPU")
with_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@triton.jit
def product(a, b, c, K, BLOCK: tl.constexpr):
    rows, depth = tl.arange(0, BLOCK), tl.arange(0, 64)
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + rows[:, None] * K + k + depth[None, :])
        total = tl.dot(left, tl.load(b + (k + depth[:, None]) * BLOCK + rows[None, :]), total)
    tl.store(c + rows[:, None] * BLOCK + rows[None, :], total)


def fake(size):
    with FakeTensorMode():
        return torch.empty(size)


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cpu", "cuda:90"])
def test_nothing_is_written_and_the_notes_say_so(target):
    x, out = normal(16), np.zeros(16, np.float32)
    with capture(target, run=False) as found:
        for _ in range(2):
            add[(1,)](x, x, out, 16, BLOCK=16)
    assert not out.any() and any("outputs were not computed" in note for note in found.notes)
    (ex,) = found.explorations
    np.testing.assert_array_equal(ex.with_target("cpu").run().outputs["out"], 2 * x)


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
@pytest.mark.parametrize("make", [lambda size: torch.empty(size, device="meta"), fake])
def test_a_tensor_with_no_memory_gives_the_code_of_a_real_one(target, make):
    def launch(kernel, x):
        return kernel[(1,)](x, x[1:], x[4:], 8, BLOCK=8)

    with capture(target, run=False) as found:
        launch(add, make(64))
    assert found.explorations[0].program.text == launch(explore(add, target), torch.empty(64)).program.text


def test_a_production_shape_can_be_changed_and_saved_but_not_run(tmp_path):
    x = torch.empty(2**40, device="meta")
    with capture("cuda:90", expect=lambda x, y: {"out": x + y}, run=False) as found:
        add[lambda meta: (triton.cdiv(meta["x"].numel(), meta["BLOCK"]),)](x, x, x, x.numel(), BLOCK=1024)
    changed = found.explorations[0].with_options(BLOCK=2048)
    assert "n: i64" in changed.label and "tensor<2048xf32>" in changed.program.text
    result = changed.with_target("cpu").run()
    assert not result.ok and "only be looked at" in result.message
    changed.save(tmp_path / "large.explorer")
    assert explorer.load(tmp_path / "large.explorer").program.text == changed.program.text
    with pytest.raises(ValueError, match=r"no memory.*run=False"), capture("cuda:90"):
        add[(1,)](x, x, x, 8, BLOCK=8)


@pytest.mark.versions
def test_a_descriptor_may_have_no_memory():
    @triton.jit
    def copy(source, destination):
        destination.store([0, 0], source.load([0, 0]))

    tiles = TensorDescriptor.from_tensor(torch.empty(2**16, 2**16, device="meta"), [32, 32])
    with capture("cuda:90", run=False) as found:
        copy[(1,)](tiles, tiles)
    assert "cp.async.bulk.tensor" in found.explorations[0].stages["ptx"]


@without_gpu
def test_a_large_cuda_tensor_takes_no_memory_and_a_small_one_has_its_values():
    with capture("cuda:90", run=False):
        large, lengths = torch.randn(2**20, 2**20, device="cuda"), torch.tensor([3, 4], device="cuda")
        scaled = large[:, :2] * lengths.to(large.device)
        assert (scaled.shape, scaled.device, lengths.sum().item()) == ((2**20, 2), torch.device("cuda:0"), 7)
        with torch.device("cuda"):
            by_default = torch.empty(2**40), torch.ones(2)
            assert by_default[1].is_cuda
    assert large.is_meta and [each.is_meta for each in by_default] == [True, False]


@without_gpu
def test_a_small_weight_gets_a_gradient_from_a_large_input_and_an_error_says_why_there_is_no_value():
    with pytest.raises(RuntimeError) as raised, capture("cuda:90", run=False):
        weight = torch.ones(4, device="cuda", requires_grad=True)
        loss = (torch.ones(2**30, 4, device="cuda") * weight).sum()
        loss.backward()
        loss.item()
    assert weight.grad.shape == (4,) and "16 MiB is a meta tensor" in raised.value.__notes__[0]


@pytest.mark.versions
def test_warmup_takes_mock_tensors_and_dtypes_and_returns_the_cards_kernel():
    with capture("cuda:80", run=False) as found:
        arguments = MockTensor(torch.float16), torch.float16, MockTensor(tl.float16), 1000
        kernel = add.warmup(*arguments, BLOCK=256, grid=(1,))
        kernel._init_handles()
    (ex,) = found.explorations
    assert "x: *fp16, y: *fp16, out: *fp16" in ex.label
    assert (kernel.asm["ptx"], kernel.n_regs) == (ex.stages["ptx"], ex.resources["registers"])


def test_a_launch_takes_the_place_of_its_warmup():
    x = torch.zeros(1024)
    with capture("cuda:80", run=False) as found:
        add.warmup(x, x, x, 1024, BLOCK=256, grid=(1,))[(4, 1, 1)](x, x, x, 1024, 256)
    assert [ex.grid for ex in found.explorations] == [(4, 1, 1)]


@pytest.mark.versions
def test_an_autotuner_takes_its_first_config_that_fits_and_remembers_nothing():
    configs = [triton.Config({"BLOCK": 3}), *(triton.Config({"BLOCK": 64}, num_stages=n) for n in (9, 2, 3))]
    tuned = triton.autotune(configs, key=["K"], reset_to_zero=["c"], do_bench=pytest.fail)(product)
    a, c = torch.ones(64, 1024, dtype=torch.float16), torch.ones(64, 64)
    chosen = []
    for target in ("cuda:86", "cuda:80"):  # Nine stages need 128 KiB. These have 99 and 163.
        with capture(target, run=False) as found:
            tuned[(1,)](a, a, c, 1024)
        chosen += [ex.program.options["num_stages"] for ex in found.explorations]
    assert chosen == [2, 9]
    assert tuned.cache == {} and c.all() and any("not timed" in note for note in found.notes)
    with pytest.raises(OutOfResources, match="shared memory"), capture("cuda:86", run=False):
        product.warmup(a, a, c, 1024, BLOCK=64, num_stages=9, grid=(1,))._init_handles()


def test_a_kernel_that_does_not_compile_is_noted_and_a_misspelt_option_refused():
    x = normal(8)
    with capture("cuda:90", run=False) as found:
        add[(1,)](x, x, x, 8, BLOCK=3)
        with pytest.raises(ValueError, match="Nearest: num_warps"):
            add[(1,)](x, x, x, 8, BLOCK=8, num_warp=2)
    assert any("add does not compile" in note and "power of 2" in note for note in found.notes)


@pytest.mark.gpu
@with_gpu
@pytest.mark.parametrize("target", ["cuda", "cuda:80"])
def test_nothing_runs_on_a_gpu_either_and_it_works_afterwards(target):
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (1024, 2048)], key=["n"])(add)
    x, out = torch.ones(1000, device="cuda"), torch.zeros(1000, device="cuda")
    own = torch.cuda.get_device_capability()
    with capture(target, run=False) as found:
        kernel = tuned[(1,)](x, x, out, 1000)
        kernel[(1, 1, 1)](x, x, out, 1000, 1024)
        assert torch.cuda.get_device_capability() == (own if target == "cuda" else (8, 0))
    assert not out.any() and kernel.asm["ptx"] == found.explorations[0].stages["ptx"]
    tuned[(1,)](x, x, out, 1000)
    assert torch.equal(out, 2 * x)


def test_any_view_of_a_meta_tensor_specialises_as_that_of_a_real_one():
    random = np.random.default_rng(0)
    for _ in range(12):
        dtype = (torch.int8, torch.bfloat16, torch.float32, torch.int64)[random.integers(4)]
        start, step, size = (int(random.choice(each)) for each in ([0, 1, 2, 8, 16], [1, 3], [1, 7, 32]))
        real, meta = (torch.empty(256, dtype=dtype, device=each)[start::step] for each in ("cpu", "meta"))
        with capture("cuda:90", run=False) as found:
            add[(1,)](meta, meta, meta, size, BLOCK=8)
        expected = explore(add, "cuda:90")[(1,)](real, real, real, size, BLOCK=8)
        assert found.explorations[0].program.text == expected.program.text
