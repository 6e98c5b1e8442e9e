"""The frontend gives what a real launch would, for every kind of kernel and argument."""

import linecache
import os
import subprocess
import sys
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.tools.tensor_descriptor import TensorDescriptor

from explorer import explore
from tests.explorations import line_of
from tests.kernels import add, normal

pytestmark = pytest.mark.versions


def aligned(count, dtype=np.float32):
    return torch.zeros(count * np.dtype(dtype).itemsize, dtype=torch.uint8).numpy().view(dtype)


def added(x, n=64, target="cpu"):
    return explore(add, target)[(1,)](x, x, x, n, BLOCK=64)


def test_it_is_the_ttir_of_a_plain_launch():
    x = torch.zeros(65)[1:]
    plain = add.warmup(x, x, x, 48, BLOCK=64, grid=(1,))
    assert added(x, 48).program.text == plain.asm["source"]


def test_divisibility_and_equality_to_one_are_specialised_on():
    def hints(x, n):
        return [(one.type, one.divisible) for one in added(x, n).program.declared[2:4]]

    assert hints(aligned(65), 32) == [("*fp32", True), ("i32", True)]
    assert hints(aligned(65)[1:], 33) == [("*fp32", False), ("i32", False)]
    assert hints(aligned(65), np.int64(1)) == [("*fp32", True), ("constexpr", False)]


@pytest.mark.parametrize("target", ["cpu", "hip:gfx942"])
@pytest.mark.parametrize(("ours", "torchs"), [(np.int8, torch.int8), (ml_dtypes.bfloat16, torch.bfloat16)])
def test_arrays_and_tensors_specialise_alike(ours, torchs, target):
    from_numpy = added(aligned(64, ours), target=target).program
    assert from_numpy == added(torch.zeros(64, dtype=torchs), target=target).program


@triton.jit
def gather(x, out, step, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    tl.store(out + lanes, tl.load(x + lanes * step).to(tl.float32))


@pytest.mark.parametrize(
    ("view", "step"),
    [
        (np.arange(24.0)[::3], 3),
        (np.arange(8.0)[::-1], -1),
        (np.broadcast_to(np.float32(5), 8), 0),
        (torch.arange(16.0, requires_grad=True)[::2], 2),
        (torch.arange(8).to(torch.float8_e4m3fn), 1),
        (np.arange(8).astype(ml_dtypes.bfloat16), 1),
    ],
)
def test_a_view_is_read_where_it_lies(view, step):
    result = explore(gather, expect=lambda x: {"out": x})[(1,)](view, aligned(8), step, BLOCK=8).run()
    assert result.ok, result
    assert result.outputs["x"].shape == (8,)


class Pair(NamedTuple):
    array: object
    factor: float


def test_tuples_are_taken_apart():
    @triton.jit
    def scale(pair, rest):
        lanes = tl.arange(0, 8)
        tl.store(rest[1][0] + lanes, tl.load(pair.array + lanes) * pair.factor + rest[0])

    result = explore(scale)[(1,)](Pair(normal(8), 2.0), (1, (aligned(8), None))).run()
    assert result.ok, result
    np.testing.assert_allclose(result.outputs["rest[1][0]"], normal(8) * 2 + 1, rtol=1e-6)


@triton.jit
def double_tiles(source, out, ROWS: tl.constexpr):
    out.store([tl.program_id(0) * ROWS, 0], source.load([tl.program_id(0) * ROWS, 0]) * 2)


def test_a_configs_hook_shapes_the_descriptors_and_leaves_the_users_alone():
    def set_blocks(arguments):
        arguments["source"].block_shape = arguments["out"].block_shape = [arguments["ROWS"], 16]
        arguments["out"].base.fill_(9)

    tuned = triton.autotune([triton.Config({"ROWS": 4}, pre_hook=set_blocks)], key=[])(double_tiles)
    x, out = torch.randn(10, 16), torch.zeros(10, 16)
    descriptors = [TensorDescriptor.from_tensor(tensor, [1, 1]) for tensor in (x, out)]
    ex = explore(tuned)[lambda meta: (triton.cdiv(10, meta["ROWS"]),)](*descriptors)
    for variant in (ex, ex.with_options(ROWS=8)):
        result = variant.run()
        assert result.ok, result
        np.testing.assert_array_equal(result.outputs["out"], x * 2)
    first, second = (each.variant.specialisation.inputs for each in (ex, variant))
    shared = [ours is theirs for ours, theirs in zip(first.regions, second.regions, strict=True)]
    assert sorted(shared) == [False, True]  # Only what the hook wrote is held once for each config.
    assert descriptors[0].block_shape == [1, 1]
    assert not out.any()


def test_heuristics_follow_a_changed_constexpr():
    @triton.autotune([triton.Config({"BLOCK": 16}, num_warps=2), triton.Config({"BLOCK": 32})], key=["n"])
    @triton.heuristics({"EVEN": lambda given: given["out"].shape[0] % given["BLOCK"] == 0})
    @triton.jit
    def fill(out, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
        lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + lanes, 1.0, mask=None if EVEN else lanes < n)

    ex = explore(fill, expect={"out": 1})[lambda meta: (triton.cdiv(48, meta["BLOCK"]),)](aligned(48), 48)
    wider = ex.with_options(BLOCK=32)
    assert (ex.constexprs, ex.grid) == ({"BLOCK": 16, "EVEN": True}, (3, 1, 1))
    assert (wider.constexprs, wider.grid) == ({"BLOCK": 32, "EVEN": False}, (2, 1, 1))
    assert ex.with_target("cuda:90").option_values["num_warps"] == 2
    assert wider.run().ok

    fill[lambda meta: (triton.cdiv(48, meta["BLOCK"]),)](aligned(48), 48)
    fill.cache[next(iter(fill.cache))] = fill.configs[1]
    assert explore(fill)[(2,)](aligned(48), 48).constexprs["BLOCK"] == 32


def test_a_grid_function_keeps_the_values_it_had():
    found = []
    for n in (64, 128):
        grid = lambda meta: (n // meta["BLOCK"],)  # noqa: B023, E731
        found.append(explore(add)[grid](aligned(n), aligned(n), aligned(n), n, BLOCK=64))
    assert [ex.with_options(BLOCK=32).grid[0] for ex in found] == [2, 4]


def test_a_grid_function_may_name_a_variable_that_its_branch_never_set():
    def launch(splits):
        if splits:
            parts = 2 * splits
        x = aligned(64)
        return explore(add)[lambda meta: (1, parts) if splits else (1,)](x, x, x, 64, BLOCK=64)

    assert (launch(0).grid, launch(1).grid) == ((1, 1, 1), (1, 2, 1))


def test_the_kernel_hears_of_the_target_explored():
    @triton.jit
    def which(out):
        tl.store(out, 111 if tl.target_info.is_hip() else 222)

    ex = explore(which, "hip:gfx942")[(1,)](aligned(1, np.int32))
    assert "111" in ex.program.text
    assert "222" in ex.with_target("cuda:90").program.text


def test_gluon_is_for_gpus():
    @gluon.jit
    def clear(out):
        gl.store(out + gl.arange(0, 128, gl.BlockedLayout([1], [32], [4], [0])), 0.0)

    ex = explore(clear, "cuda:90")[(1,)](aligned(128))
    assert "st.global" in ex.stages["ptx"]
    assert "Gluon" in ex.with_target("cpu").error.message


def run_cell(name, text, scope):
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec"), scope)


def test_a_kernel_from_a_cell_keeps_the_functions_that_it_had():
    scope = {"triton": triton, "tl": tl, "__name__": "__main__"}
    run_cell("<cell 1>", "@triton.jit\ndef change(x):\n    return x + 1\n", scope)
    run_cell("<cell 2>", "\n@triton.jit\ndef kernel(x):\n    tl.store(x, change(tl.load(x)))\n", scope)
    old = explore(scope["kernel"])[(1,)](aligned(1))
    run_cell("<cell 3>", "@triton.jit\ndef change(x):\n    return x + 2\n", scope)
    new = explore(scope["kernel"])[(1,)](aligned(1))
    assert [(ex.run().verdict, ex.run().outputs["x"][0]) for ex in (old, new)] == [("match", 1), ("match", 2)]
    assert old.with_options(preset="reference").run().outputs["x"][0] == 1
    assert [(source.file, source.first_line) for source in new.sources] == [("<cell 2>", 2), ("<cell 3>", 1)]


@triton.jit
def three_lanes():
    return tl.arange(0, 3)


def test_a_kernel_that_does_not_compile_is_a_result_with_its_line():
    @triton.jit
    def broken(out):
        tl.store(out + three_lanes(), 0.0)

    ex = explore(broken)[(1,)](aligned(4))
    assert (ex.error.step, ex.error.line) == ("frontend", line_of(three_lanes, "arange"))
    assert "power of 2" in ex.error.message
    assert (dict(ex.stages), ex.steps, ex.run().verdict) == ({}, (), "error")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: explore(print), "@triton.jit"),
        (lambda x: explore(add, "cdua"), "Nearest: cuda"),
        (lambda x: explore(add)(x), "grid"),
        (lambda x: explore(add)[4](x, x, x, 4, BLOCK=4), "A grid is a tuple"),
        (lambda x: explore(add)[(-1,)](x, x, x, 4, BLOCK=4), "A grid is a tuple"),
        (lambda x: explore(add)[(1,)](x, x, x, 4), "no value for BLOCK"),
        (lambda x: explore(add)[(1,)](x, x, x, 4, BLOK=4), "Nearest: BLOCK"),
        (lambda x: explore(add)[(1,)](x, x, x, 4, 4, 4), "too many"),
        (lambda x: explore(add)[(1,)](x, x, [1.0], 4, BLOCK=4), "list"),
        (lambda x: explore(add)[(1,)](x, x.astype(complex), x, 4, BLOCK=4), "y holds complex128"),
        (lambda x: explore(add)[(1,)](x, x.astype(">f4"), x, 4, BLOCK=4), "y holds >f4"),
        (lambda x: explore(add, expect={"output": x})[(1,)](x, x, x, 4, BLOCK=4), "Nearest: out"),
        (lambda x: explore(add, expect={"out": x[:2]})[(1,)](x, x, x, 4, BLOCK=4), "shape"),
        (lambda x: explore(add, expect=x)[(1,)](x, x, x, 4, BLOCK=4), "dict"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, message):
    with pytest.raises(ValueError, match=message):
        call(aligned(4))


INTERPRETED = """
import explorer
from tests.kernels import softmax, softmax_case
case = softmax_case()
ex = explorer.explore(softmax)[case.grid](*case.args, **case.constants)
print(type(softmax).__name__, ex.run().verdict, "kernels.py" in ex.stages["ttir"])
with explorer.capture() as found:
    softmax[case.grid](*case.args, **case.constants)
print(len(found.explorations), abs(case.out - case.expected).max() < 1e-6)
"""


def test_it_compiles_even_when_triton_is_set_to_interpret():
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run(
        [sys.executable, "-c", INTERPRETED], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == ["InterpretedFunction", "match", "True", "1", "True"], done.stderr
