"""Variants are compiled, linked, built into C programs and run."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import aot, explore, explore_ir, explore_source
from explorer.cli import main
from tests.aot.c_programs import KERNELS, cc, explorer, needs_cc, spies
from tests.kernels import add, add_case, matmul, matmul_case, normal

pytestmark = needs_cc

ALIGNED, ANY, ONE = (
    "*fp32:16, *fp32:16, *fp32:16, i32:16",
    "*fp32, *fp32, *fp32, i32",
    "*fp32, *fp32, *fp32, i32:1",
)
# The elements skipped at the start of x, n and algo_id; then how the function reached must end.
CALLS = [((0, 992, 0), "_0d1d2d3d"), ((1, 992, 0), "_"), ((0, 999, 0), "_"), ((3, 1, 0), "_3c"),
         ((4, 992, 1), "_0d1d2d3d"), ((2, 997, 1), "_")]  # fmt: skip

# Reads x and y from a file, and for each call appends the output to another.
PROGRAM = """
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include "kernels.h"
_Alignas(16) float host[3][1024];
int main(void) {
  assert(fread(host, 4, 2048, fopen("inputs", "rb")) == 2048);
  FILE *outputs = fopen("outputs", "wb");
  int calls[][3] = {%(calls)s};
  %(start)s
  load_my_add();
  assert(my_add_get_num_algos() == 2);
  for (unsigned i = 0; i < sizeof calls / sizeof *calls; i++) {
    memset(host[2], 0, 4096);
    %(upload)s
    assert(my_add(0, memory + 4 * calls[i][0], memory + 4096, memory + 8192, calls[i][1], calls[i][2]) == 0);
    %(download)s
    fwrite(host[2], 4, 1024, outputs);
  }
  assert(my_add(0, memory, memory, memory, 16, 2) == 1 && my_add(0, memory, memory, memory, 16, -1) == 1);
  unload_my_add();
  return fclose(outputs);
}
"""
ON_THE_CPU = {"start": "char *memory = (char *)host;", "upload": "", "download": ""}
ON_CUDA = {
    "start": """CUcontext context; CUdeviceptr memory;
        assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
        assert(!cuMemAlloc(&memory, sizeof host));""",
    "upload": "assert(!cuMemcpyHtoD(memory, host, sizeof host));",
    "download": "assert(!cuMemcpyDtoH(host, memory, sizeof host));",
}


def flags_for(folder, types, block):
    grid = f"(n + {block - 1}) / {block}, 1, 1"
    return [str(KERNELS), "-n", "add", "-s", f"{types}, {block}", "-g", grid, "-o", str(folder / "add")]


def stock_compile(*flags):
    """Triton's own tool. In some releases its function for a CUDA kernel can end without a return."""
    subprocess.run([sys.executable, "-m", "triton.tools.compile", *flags], check=True)
    return ["-Wno-return-type", "-Wno-unused-parameter"]


def link_and_prepare(folder, backend):
    headers = sorted(folder.glob("add.*.h"), key=lambda header: ":256" not in header.read_text())
    explorer("link", *headers, "-o", folder / "kernels", "--prefix", "my_")
    calls = ", ".join("{{{}, {}, {}}}".format(*call) for call, _ in CALLS)
    (folder / "main.c").write_text(PROGRAM % {"calls": calls, **backend})
    return aot.link(headers), spies(folder)


def run_and_check(folder, library):
    x, y = inputs = normal(2, 1024)
    inputs.tofile(folder / "inputs")
    taken = subprocess.check_output("./a.out", cwd=folder, text=True).split()
    outputs = np.fromfile(folder / "outputs", np.float32).reshape(-1, 1024)
    for ((skipped, n, algo_id), ending), function, out in zip(CALLS, taken, outputs, strict=True):
        np.testing.assert_array_equal(out, np.pad(x[skipped : skipped + n] + y[:n], (0, 1024 - n)))
        assert function.removesuffix("4").endswith(ending)  # Triton 3.6 numbers the constexpr too.
        assert function == library.branch(4 * skipped, 0, 0, n, algo_id=algo_id).taken
    assert len(set(taken)) == len(list(folder.glob("add.*.h"))) == 5


OURS = [(ALIGNED, 256), (ANY, 256), (ONE, 256), (ANY, 64)]


def test_a_c_program_takes_each_branch_and_matches_numpy(tmp_path):
    for types, block in [*OURS, (ALIGNED, 64)]:
        explorer("compile", *flags_for(tmp_path, types, block), "--target", "cpu")
    library, flags = link_and_prepare(tmp_path, ON_THE_CPU)
    cc(tmp_path, "-lm", "-pthread", *flags)
    run_and_check(tmp_path, library)


@pytest.mark.gpu
def test_the_same_on_a_gpu_with_one_variant_from_stock_triton(tmp_path):
    needs_a_gpu()
    for types, block in OURS:
        explorer("compile", *flags_for(tmp_path, types, block))
    lenient = stock_compile(*flags_for(tmp_path, ALIGNED, 64))
    library, flags = link_and_prepare(tmp_path, ON_CUDA)
    cc(tmp_path, *cuda_library(), *flags, *lenient)
    run_and_check(tmp_path, library)


@pytest.mark.skipif(triton.__version__ < "3.9", reason="Triton's tool takes --target from 3.9 on")
def test_cuda_sources_need_no_gpu_and_are_named_as_triton_names_them(tmp_path):
    ours, stock = tmp_path / "ours", tmp_path / "stock"
    stock.mkdir()
    for types in (ALIGNED, ONE):
        explorer("compile", *flags_for(ours, types, 256), "-t", "cuda:90:32", "-w", "2", "-ns", "1")
    lenient = stock_compile(
        *flags_for(stock, ONE, 256), "-g", "1, 1, 1", "-t", "cuda:90:32", "-w", "2", "-ns", "1"
    )
    (header,) = stock.glob("*.h")
    (theirs,), (same,) = (
        aot.link(path).kernels[0].algorithms[0].variants for path in (header, ours / header.name)
    )
    assert (theirs.function, theirs.algorithm) == (same.function, same.algorithm)
    cc(ours, "-c")
    explorer("link", header, *ours.glob("*3d.h"), "-o", stock / "kernels")
    cc(stock, "-c", *lenient)


def needs_a_gpu():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    return torch


def cuda_library():
    from triton.backends.nvidia.driver import libcuda_dirs

    return [*(f"-L{folder}" for folder in libcuda_dirs()), "-l:libcuda.so.1"]


def loaded(folder, builds, *flags):
    """A function that calls a kernel's `_default` in a shared library of these builds."""
    for build in builds:
        build.write(folder)
    library = aot.link(builds, folder / "kernels")
    cc(folder, "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", "kernels.so", *(flags or ("-lm", "-pthread")))
    c_library = ctypes.CDLL(folder / "kernels.so")

    def as_c(value):
        if isinstance(value, int | float):
            return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)
        return ctypes.c_void_p(value.ctypes.data if isinstance(value, np.ndarray) else value.data_ptr())

    assert len(library.kernels) == len({build.variant.kernel for build in builds})
    return lambda name, *arguments: c_library[f"{name}_default"](None, *map(as_c, arguments))


MATMUL_GRID = "((M + BLOCK_M - 1) / BLOCK_M) * ((N + BLOCK_N - 1) / BLOCK_N)"


def test_explorations_link_together_with_their_edits(tmp_path):
    adding, multiplying = add_case(), matmul_case()
    explored = explore(add)[adding.grid](*adding.args, **adding.constants).without("cse")
    step = explored.steps[0]
    subtracting = explored.edited(step.id, step.text.replace("arith.addf", "arith.subf"))
    product = explore(matmul)[multiplying.grid](*multiplying.args, **multiplying.constants)
    call = loaded(tmp_path, [aot.build(subtracting, out_name="subtract"), aot.build(product, MATMUL_GRID)])

    assert call("subtract", *adding.args) == 0 and call("matmul", *multiplying.args) == 0
    np.testing.assert_array_equal(adding.out, adding.args[0] - adding.args[1])
    np.testing.assert_allclose(multiplying.out, multiplying.expected, atol=1e-4)
    assert call("subtract", adding.args[0][1:], *adding.args[1:]) == 1, "no variant is for a misaligned x"
    assert [path.suffix for path in explored.export(tmp_path / "more/add")] == [".h", ".c", ".s", ".s"]


@triton.jit
def scalars(out, SCALE: tl.constexpr, stream, float, double, wide, flag, größe):
    for i in tl.static_range(6):
        tl.store(out + i, (stream, float, double, wide, flag, größe)[i].to(tl.float64) * SCALE)


def check_scalars(folder, target, zeros, *flags):
    source = aot.specialise(scalars, "*fp64:16, -0.5, fp16, bf16, fp32, i64:16, i1, fp64")
    call = loaded(folder, [aot.build(explore_source(source, target), "flag ? 1 : -1")], *flags)
    out = zeros(6)
    for x in [0.1, -1e-7, 65519.0, 65520.0, 1e-39, 1e300, 2049.0, 0.0, np.nan, *normal(20).tolist()]:
        assert call("scalars", out, x, x, x, 2**40, 1, x) == 0
        with np.errstate(over="ignore"):
            cut = (np.float32(x).view(np.uint32) & 0xFFFF0000).view(np.float32)  # As Triton passes a bf16.
            expected = [np.float16(x), cut, np.float32(x), 2**40, 1, x]
        np.testing.assert_array_equal(out.tolist(), -0.5 * np.array(expected, float))
    assert call("scalars", out, x, x, x, 2**40 + 1, 1, x) == 1, "the hint after the constexpr is on `wide`"
    assert call("scalars", out, x, x, x, 2**40, 0, x) == 1, "the grid is negative"


def test_scalars_of_every_type_and_name_arrive(tmp_path):
    check_scalars(tmp_path, "cpu", np.zeros)


@pytest.mark.gpu
def test_scalars_arrive_on_a_gpu(tmp_path):
    torch = needs_a_gpu()
    check_scalars(tmp_path, "cuda", lambda n: torch.zeros(n, dtype=torch.float64).cuda(), *cuda_library())


@triton.jit
def copy_by_descriptor(x, out):
    source = tl.make_tensor_descriptor(x, [64, 64], [64, 1], [16, 64])
    rows = tl.program_id(0) * 16
    tl.store(out + rows * 64 + tl.arange(0, 1024), source.load([rows, 0]).reshape(1024))


@pytest.mark.gpu
@pytest.mark.parametrize("num_ctas", [1, 2])
def test_large_shared_memory_scratch_and_clusters_on_a_gpu(tmp_path, num_ctas):
    torch = needs_a_gpu()
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("needs clusters")
    case = matmul_case(512, 512, 256, (128, 128, 64), np.float16)
    product = explore(matmul, "cuda")[case.grid](
        *case.args, **case.constants, num_stages=4, num_ctas=num_ctas
    )
    copying = explore_source(aot.specialise(copy_by_descriptor, "*fp32:16, *fp32:16"), "cuda")
    assert product.resources["shared_memory"] > 48 << 10
    call = loaded(tmp_path, [aot.build(product, MATMUL_GRID), aot.build(copying, "4")], *cuda_library())
    a, b, out = (torch.from_numpy(array).cuda() for array in case.args[:3])
    copy = torch.zeros_like(out)
    assert call("matmul", a, b, out, *case.args[3:]) == 0 and call("copy_by_descriptor", out, copy) == 0
    np.testing.assert_allclose(out.cpu(), case.expected, atol=1e-2)
    assert copy.flatten()[:4096].equal(out.flatten()[:4096])


@triton.jit(debug=True)
def checked(x):
    value = tl.load(x + tl.program_id(0))
    tl.device_print("value", value)
    tl.device_assert(value > 0, "must be positive")


def test_a_failed_assertion_is_an_error_code_and_a_message(tmp_path, capfd):
    call = loaded(tmp_path, [aot.build(explore_source(aot.specialise(checked, "*i32")), "2")])
    assert call("checked", np.int32([7, 8])) == 0 and call("checked", np.int32([9, 0])) == 710
    ctypes.CDLL(None).fflush(None)
    printed = capfd.readouterr()
    assert [line.split()[-1] for line in printed.out.splitlines()] == ["7", "8", "9", "0"]
    assert "must be positive" in printed.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-s", "*fp32, i32"], "has 2 entries, for the parameters x, y, out, n, BLOCK"),
        (["-s", f"{ANY}, i32"], "BLOCK is a constexpr"),
        (["-s", "*fp32:8, *fp32, *fp32, i32, 4"], "x is *fp32, which takes :16, not :8"),
        (["-s", "*float, *fp32, *fp32, i32, 4"], "'*float', given for x, is neither"),
        (["-s", f"{ANY}, 3"], "power of 2"),
        (["-g", "m / 4"], "The grid uses m, and may use only BLOCK, n"),
        (["-g", "(n + 3 / 4"], "not a complete C expression"),
        (["-g", "n; return 0"], "';' is out of place"),
        (["-g", "1, 1, 1, 1"], "one to three sizes"),
        (["-n", "ad"], "Nearest: add"),
        (["-on", "my-add"], "cannot be the name of a C function"),
        (["-t", "cuda:90:64"], "32 threads"),
        (["-t", "hip:gfx942:64"], "written for cpu and cuda"),
        (["--without", "cze"], "Nearest: cse"),
        (["--without", "convert-func-to-llvm"], "convert-func-to-llvm"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(tmp_path, capsys, flags, message):
    assert main(["compile", *flags_for(tmp_path, ANY, 4), "-t", "cpu", *flags]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_exploration_that_c_cannot_call_is_refused(tmp_path):
    specialised = explore_source(aot.specialise(add, f"{ANY}, 4"))
    with pytest.raises(ValueError, match="no launch to take the grid from"):
        specialised.export(tmp_path)
    with pytest.raises(ValueError, match="began as IR"):
        explore_ir(specialised.program.text).export(tmp_path, grid="1")


def test_a_notebook_sees_variants_side_by_side_the_dispatcher_and_a_calls_branch():
    variants = [explore_source(aot.specialise(add, f"{types}, 256"), "cuda:90") for types in (ANY, ALIGNED)]
    builds = [aot.build(variant, "(n + BLOCK - 1) / BLOCK") for variant in variants]
    library, x = aot.link(builds), np.zeros(64, np.float32)
    assert "+" in next(
        line for line in str(variants[0].diff(variants[1], "ptx")).splitlines() if "ld.global.v" in line
    )
    assert aot.compare(builds)._repr_html_().count("tt.addptr") == 6
    assert all(build.variant.function in library._repr_html_() for build in builds)
    assert library.branch(x, x, x, 64).taken == builds[1].variant.function
    branch = library.branch(x, x[1:], x, 64)
    assert branch.taken == builds[0].variant.function and "fails (uintptr_t)y % 16 == 0\n" in str(branch)
    assert branch._repr_html_().count("✖") == 1
