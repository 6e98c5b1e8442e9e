"""Unchanged Triton programs on the CPU backend."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.compiler import ASTSource
from triton.tools.tensor_descriptor import TensorDescriptor

from explorer.cpu.runtime import KernelError
from explorer.cpu.stages import CpuCompilationError
from tests.kernels import add, add_case

pytestmark = pytest.mark.versions


@triton.jit
def scale(x, out, factor, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i).to(tl.float32) * factor)


def added(n=1000, block=256, convert=np.asarray, **options):
    case = add_case(n, block)
    arrays = [convert(array) for array in case.args[:3]]
    compiled = add[case.grid](*arrays, n, BLOCK=block, **options)
    np.testing.assert_array_equal(case.out, case.expected)
    return compiled


def test_arrays_and_tensors_share_one_compiled_kernel():
    assert added(convert=torch.from_numpy) is added()


@pytest.mark.parametrize("dtype", [np.bool_, np.uint16, ml_dtypes.bfloat16])
def test_numpy_arrays_and_scalars_of_any_type_are_taken(dtype):
    x, out = np.arange(4).astype(dtype), np.zeros(4, np.float32)
    scale[(np.int64(1),)](x, out, np.float32(1.5), BLOCK=4)
    np.testing.assert_array_equal(out, 1.5 * x.astype(np.float32))


def test_fp8_types_are_told_apart():
    for dtype in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2fnuz, ml_dtypes.float8_e5m2):
        out = np.zeros(4, np.float32)
        scale[(1,)](np.arange(4).astype(dtype), out, 2, BLOCK=4)
        assert out.tolist() == [0, 2, 4, 6]


def test_a_misaligned_view_gets_a_kernel_of_its_own():
    x, out = np.arange(8, dtype=np.float32), np.zeros(4, np.float32)
    aligned, misaligned = scale[(1,)](x, out, 2, BLOCK=4), scale[(1,)](x[1:], out, 2, BLOCK=4)
    assert out.tolist() == [2, 4, 6, 8]
    assert aligned.asm["ttir"].count("tt.divisibility") == misaligned.asm["ttir"].count("tt.divisibility") + 1


def test_what_cannot_be_passed_is_named():
    out = np.zeros(4, np.float32)
    with pytest.raises(TypeError, match="no type for an array of >f4"):
        scale[(1,)](np.zeros(4, ">f4"), out, 2, BLOCK=4)
    with pytest.raises(TypeError, match=r"Argument x .* it is on meta"):
        scale[(1,)](torch.zeros(4, device="meta"), out, 2, BLOCK=4)
    with pytest.raises(ValueError, match="Nearest: fast"):
        scale[(1,)](out, out, 2, BLOCK=4, preset="fats")


def test_empty_arrays_and_grids_do_nothing():
    added(n=0)
    add[(1,)](*[torch.zeros(0)] * 3, 0, BLOCK=256)


def test_options_meant_for_a_gpu_are_accepted():
    assert added(num_warps=8, num_stages=2, maxnreg=128, waves_per_eu=2).metadata.num_warps == 8


def test_tuples_hold_arrays_numbers_and_constants():
    class Source(NamedTuple):
        data: np.ndarray
        step: int

    @triton.jit
    def kernel(source, rest):
        i = tl.arange(0, 4)
        tl.store(rest[0] + i, tl.load(source.data + i * source.step) * rest[1][0] + rest[1][1])

    out = np.zeros(4, np.int32)
    kernel[(1,)](Source(np.arange(8, dtype=np.int32), 2), (out, (np.int32(10), 1)))
    assert out.tolist() == [1, 21, 41, 61]


def test_descriptors_made_on_the_host_pad_what_is_outside():
    @triton.jit
    def kernel(source, out, shift):
        out.store([0, 0], source.load([2, 0]) + shift)

    x, out = torch.arange(16.0).reshape(4, 4), torch.zeros(4, 4)
    kernel[(1,)](
        TensorDescriptor.from_tensor(x, [4, 4], "nan"), TensorDescriptor.from_tensor(out, [4, 4]), 0.5
    )
    assert out[:2].equal(x[2:] + 0.5) and out[2:].isnan().all()


def test_fp8e4b15_is_the_top_of_an_fp16():
    @triton.jit
    def kernel(x, out):
        i = tl.arange(0, 4)
        tl.store(out + i, tl.load(x + i).to(tl.float8e4b15).to(tl.float32))

    out = np.zeros(4, np.float32)
    kernel[(1,)](np.float32([0.3, -1.125, 100, 2**-17]), out, supported_fp8_dtypes=("fp8e4b15",))
    assert out.tolist() == [0.3125, -1.125, 1.75, 2**-17]


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_autotuning_resets_and_restores_arguments(convert):
    def once(call, quantiles):
        return triton.testing.do_bench(call, warmup=0, rep=1, quantiles=quantiles)

    configs = [triton.Config({"BLOCK": 16}, num_warps=2), triton.Config({"BLOCK": 64})]

    @triton.autotune(configs, key=["n"], reset_to_zero=["total"], restore_value=["x"], do_bench=once)
    @triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
    @triton.jit
    def double_and_sum(x, total, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        doubled = 2 * tl.load(x + i, mask=EVEN | (i < n), other=0)
        tl.store(x + i, doubled, mask=i < n)
        tl.atomic_add(total, tl.sum(doubled))

    x, total = np.ones(80, np.int32), np.zeros(1, np.int32)
    double_and_sum[lambda meta: (triton.cdiv(80, meta["BLOCK"]),)](convert(x), convert(total), 80)
    assert (x == 2).all() and total[0] == 160
    assert all(0 < timings[0] < 1e3 for timings in double_and_sum.configs_timings.values())


def test_warmup_compiles_every_stage_without_running():
    asm = add.warmup(torch.float32, torch.float32, torch.float32, 1000, BLOCK=256, grid=(1,)).asm
    assert "tt.load" in asm["ttir"] and "linalg." in asm["linalg"] and "llvm.func" in asm["llvm-mlir"]
    assert "define" in asm["llvm-ir"] and ".globl" in asm["asm"]
    assert (asm["ttsharedir"], asm["llir"], asm["cpuasm"]) == (asm["linalg"], asm["llvm-ir"], asm["asm"])


def test_triton_compile_takes_source_and_ir_files(tmp_path):
    signature = {"x": "*fp32", "out": "*fp32", "factor": "fp32", "BLOCK": "constexpr"}
    compiled = triton.compile(ASTSource(scale, signature, {"BLOCK": 4}))
    x, out = np.ones(4, np.float32), np.zeros(4, np.float32)
    compiled[(1, 1, 1)](x, out, 2.0, 4)
    assert (out == 2).all()

    path = tmp_path / "edited.ttir"
    path.write_text(compiled.asm["source"].replace("arith.mulf", "arith.addf"))
    triton.compile(str(path))[(1, 1, 1)](x, out, 2.0)
    assert (out == 3).all()


def test_code_for_another_cpu_can_be_read_but_not_run():
    x = np.zeros(4, np.float32)
    assert "fmul" in scale.warmup(x, x, 2.0, BLOCK=4, grid=(1,), arch="riscv64").asm["asm"]
    with pytest.raises(KernelError, match="compiled for riscv64"):
        scale[(1,)](x, x, 2.0, BLOCK=4, arch="riscv64")


def test_gluon_is_refused():
    from triton.experimental import gluon

    @gluon.jit
    def kernel(x):
        pass

    with pytest.raises(CpuCompilationError, match=r"\w+ \(test_plain_launches.py:\d+\) is a Gluon kernel"):
        kernel[(1,)](np.zeros(1))


def test_device_print_goes_to_pythons_stdout_in_program_order(capsys):
    @triton.jit
    def kernel():
        tl.device_print("id", tl.program_id(0) + 100)

    kernel[(50,)]()
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[-1] for line in lines] == [str(100 + i) for i in range(50)]


def test_a_failed_assertion_is_an_error_with_its_line():
    @triton.jit(debug=True)
    def kernel(x):
        tl.device_assert(tl.load(x + tl.program_id(0)) > 0, "must be positive")

    line = kernel.fn.__code__.co_firstlineno + 2
    with pytest.raises(KernelError, match=rf"(?s)(?=.*must be positive)(?=.*py:{line})"):
        kernel[(3,)](np.int32([1, 0, 1]))
    kernel[(3,)](np.int32([1, 1, 1]))


def test_threads_with_small_stacks_compile_and_launch_at_once(monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    previous = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda block: added(100_000, block), [8, 32, 32768] * 4))
    finally:
        threading.stack_size(previous)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_compiles_and_launches(monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    added(100_000)
    child = multiprocessing.get_context("fork").Process(target=added, args=(100_000, 128), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_launch_works_when_triton_stores_binaries_only(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    assert "ttir" not in added(num_stages=7).asm
