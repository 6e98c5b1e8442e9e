"""A block's launches are collected, and run where a mistake is only an error."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch._subclasses import FakeTensorMode
from triton.runtime.jit import JITFunction

from explorer import KernelError, capture, explore
from explorer.running.specialisation import Specialisation
from tests.explorations import line_of
from tests.kernels import add, normal


@pytest.mark.versions
def test_results_come_back_and_each_distinct_launch_is_kept_as_it_was():
    x, total, run = normal(100), np.zeros(100, np.float32), JITFunction.run
    with capture("cuda:90") as found:
        for _ in range(3):
            add[(2,)](x, total, total, 100, BLOCK=64)
        compiled = add[(1,)](x, total, total, 100, BLOCK=128, num_warps=2)
    np.testing.assert_allclose(total, 4 * x, rtol=1e-6)
    assert [(ex.target, ex.constexprs["BLOCK"]) for ex in found.explorations] == [
        ("cuda:90", 64),
        ("cuda:90", 128),
    ]
    np.testing.assert_array_equal(found.explorations[0].with_target("cpu").run().outputs["out"], x)
    assert "tt.load" in compiled.asm["ttir"]
    assert JITFunction.run is run


def test_a_strided_tensor_is_written_where_it_lies():
    @triton.jit
    def mark(out, step):
        tl.store(out + tl.arange(0, 4) * step, 1.0)

    whole = torch.zeros(4, 3, dtype=torch.bfloat16)
    with capture():
        mark[(1,)](whole[:, 1], 3)
    assert whole.tolist() == [[0, 1, 0]] * 4


@triton.jit
def unmasked(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), 1.0)


def test_a_missing_mask_is_an_error_that_leaves_the_arrays_alone():
    whole = np.zeros(64, np.float32)
    with pytest.raises(KernelError, match="outside out") as raised, capture() as found:
        unmasked[(1,)](np.zeros(16, np.float32), BLOCK=16)
        unmasked[(1,)](whole[:15], BLOCK=16)
    assert not whole.any()
    assert f"test_capture.py:{line_of(unmasked, 'tl.store')}" in str(raised.value)
    assert found.explorations == [raised.value.exploration]
    assert raised.value.exploration.run().verdict == "error"


def test_a_kernel_that_does_not_compile_is_still_shown():
    with pytest.raises(KernelError, match="power of 2"), capture() as found:
        unmasked[(1,)](np.zeros(3, np.float32), BLOCK=3)
    assert found.explorations[0].error.step == "frontend"


def test_a_read_only_array_is_never_written():
    frozen = np.frombuffer(bytes(64), np.float32)
    with pytest.raises(KernelError, match="out, which is read-only"), capture():
        unmasked[(1,)](frozen, BLOCK=16)
    assert not frozen.any()


def test_a_misspelt_option_is_refused():
    with pytest.raises(ValueError, match="Nearest: num_warps"), capture():
        unmasked[(1,)](np.zeros(16, np.float32), BLOCK=16, num_warp=2)


def test_a_function_redefined_between_launches_is_compiled_again():
    @triton.jit
    def kernel(out):
        tl.store(out, VALUE)

    out = np.zeros(2, np.int32)
    with capture() as found:
        VALUE = tl.constexpr(5)
        kernel[(1,)](out)
        VALUE = tl.constexpr(6)
        kernel[(1,)](out[:1])
    assert (out[0], len(found.explorations)) == (6, 2)


@pytest.mark.versions
def test_autotuning_times_each_config_on_copies_and_shows_the_winner():
    @triton.autotune([triton.Config({"BLOCK": size}) for size in (3, 16, 64)], key=["n"])
    @triton.heuristics({"STEP": lambda given: given["BLOCK"] * 0 + 1})
    @triton.jit
    def count(x, n, BLOCK: tl.constexpr, STEP: tl.constexpr):
        lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + lanes, tl.load(x + lanes, mask=lanes < n) + STEP, mask=lanes < n)

    x = np.zeros(100, np.int32)
    with capture(expect=lambda x: {"x": x + 1}) as found:
        count[lambda meta: (triton.cdiv(100, meta["BLOCK"]),)](x, 100)
    assert x.tolist() == [1] * 100
    (ex,) = found.explorations
    assert ex.constexprs == {"BLOCK": count.best_config.kwargs["BLOCK"], "STEP": 1}
    assert [point.verdict for point in ex.sweep().points] == ["error", "match", "match"]


@pytest.mark.parametrize("run", [True, False])
def test_a_kernel_that_a_configs_hook_launches_is_a_launch_of_its_own(run):
    def fill(given):
        unmasked[(1,)](given["y"], BLOCK=16)

    tuned = triton.autotune([triton.Config({"BLOCK": size}, pre_hook=fill) for size in (3, 16)], key=[])(add)
    x, y, out = normal(16), *np.zeros((2, 16), np.float32)
    with capture(run=run) as found:
        tuned[(1,)](x, y, out, 16)
    assert [(ex.name, ex.constexprs["BLOCK"]) for ex in found.explorations] == [("unmasked", 16), ("add", 16)]
    assert out.tolist() == ((x + 1) * run).tolist()


def test_expect_serves_only_the_launches_that_it_fits():
    x = normal(16)
    with capture(expect=lambda x, y: {"out": x + y}) as found:
        add[(1,)](x, x, x * 0, 16, BLOCK=16)
        unmasked[(1,)](x * 0, BLOCK=16)
    assert ["interpreter" in ex.run().reference for ex in found.explorations] == [False, True]


def test_device_print_reaches_the_cell(capsys):
    @triton.jit
    def greet():
        tl.static_print("compiling 39")
        tl.device_print("program", tl.program_id(0) + 40)

    with capture():
        greet[(2,)]()
    assert [line[-2:] for line in capsys.readouterr().out.splitlines()] == ["39", "40", "41"]


@triton.jit
def double_each(sources, destinations, last):
    source = tl.load(sources + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    destination = tl.load(destinations + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(destination + tl.arange(0, 8), tl.load(source + tl.arange(0, 8)) * 2)
    if tl.program_id(0) == 0:
        tl.store(last, (destination + 7).to(tl.int64))


@pytest.mark.versions
def test_tables_of_addresses_are_followed():
    sources, destinations = [normal(8), normal(12, seed=1)[4:]], [torch.zeros(8), torch.zeros(8)]
    tables = np.array([a.ctypes.data for a in sources]), torch.tensor([t.data_ptr() for t in destinations])
    last = np.zeros(1, np.int64)
    with capture() as found:
        double_each[(2,)](*tables, last)
    assert [t.tolist() for t in destinations] == [(a * 2).tolist() for a in sources]
    assert tables[1].tolist() == [t.data_ptr() for t in destinations]
    assert last[0] == destinations[0][7:].data_ptr()
    result = found.explorations[0].run()
    assert result.ok, result
    assert result.outputs["*destinations[1]"].tolist() == destinations[1].tolist()


def test_tensors_without_memory_are_never_read():
    with FakeTensorMode():
        fake = torch.zeros(8)
    freed = torch.zeros(8)
    freed.untyped_storage().resize_(0)
    x = normal(8)
    table, null = np.array([x.ctypes.data]), np.zeros(1, np.int64)  # Both tensors seem to lie at address 0.
    assert explore(double_each)[(1,)](table, table, null).run().ok
    for tensor in (fake, freed):
        with pytest.raises(ValueError, match="has no memory"):
            explore(double_each)[(1,)](table, table, tensor)


def test_a_table_of_addresses_is_refused_on_a_device(monkeypatch):
    monkeypatch.setattr(Specialisation, "why_not_runnable", None)
    x = normal(8)
    table = np.array([x.ctypes.data])
    result = explore(double_each, "hip:gfx942")[(1,)](table, table, np.zeros(1, np.int64)).run()
    assert "only the CPU can follow" in result.message


def test_a_config_that_strays_while_being_tuned_is_an_error():
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (8, 16)], key=[])(unmasked)
    out = np.zeros(8, np.float32)
    with pytest.raises(KernelError, match="outside out") as raised, capture():
        tuned[(1,)](out)
    assert (raised.value.exploration.constexprs, out.any()) == ({"BLOCK": 16}, False)


def test_an_address_of_nothing_alive_is_an_error():
    table = np.array([1 << 20])
    result = explore(double_each)[(1,)](table, table, np.zeros(1, np.int64)).run()
    assert result.verdict == "error"
    assert "live array" in result.message


def test_a_kernel_compiled_before_the_block_is_seen_as_inductors_are():
    types = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    launch = triton.compile(triton.compiler.ASTSource(add, types, {"BLOCK": 16}))[(1, 1, 1)]
    x, out = torch.ones(16), torch.zeros(16)
    with capture() as found:
        launch(x, x, out, 16, 16)
    assert out.tolist() == [2] * 16
    (ex,) = found.explorations
    assert "tt.divisibility" not in ex.program.text
    assert ex.with_options(BLOCK=32).run().ok
    assert "tensor<32xf32>" in ex.with_options(BLOCK=32).program.text


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_launches_on_a_gpu_run_there_and_are_kept():
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], key=["n"])(add)
    x, out = torch.randn(1000, device="cuda"), torch.zeros(1000, device="cuda")
    with capture("cuda", expect=lambda x, y: {"out": x + y}) as found:
        tuned[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](x, x, out, 1000)
        fused = torch.compile(lambda x: x.relu() * 3)(x)
    assert torch.equal(out, 2 * x)
    assert torch.equal(fused, x.relu() * 3)
    ours, inductors, *_ = found.explorations
    assert (ours.name, ours.run().verdict, found.notes) == ("add", "match", [])
    assert inductors.name.startswith("triton_poi_fused")
    assert inductors.run().outputs["out_ptr0"].tolist() == fused.tolist()


def test_an_expect_that_fits_nothing_is_not_dropped_in_silence():
    x = normal(8)
    for name, notes in (("out", 0), ("otu", 1)):
        with capture(expect={name: 2 * x}) as found:
            add[(1,)](x, x, np.zeros_like(x), 8, BLOCK=8)
        assert sum("fits no launch" in note for note in found.notes) == notes
    with pytest.raises(ValueError, match="not ndarray"), capture(expect=x):
        pass


def test_a_sparse_tensor_is_refused_by_name():
    x = torch.ones(8)
    with pytest.raises(ValueError, match=r"y is a torch\.sparse_coo"):
        explore(add)[(1,)](x, x.to_sparse(), x, 8, BLOCK=8)
