"""What `debug=True` says of accesses out of bounds, and of races."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from explorer.cpu.runtime import KernelError
from explorer.pipeline import Place
from tests.kernels import CASES


@triton.jit(debug=True, do_not_specialize=["read", "write", "step"])
def copy(x, out, read, write, step):
    i = tl.program_id(0) * step + tl.arange(0, 4)
    values = tl.load(x + read + i)
    tl.store(out + write + i, values)


LOAD_LINE = copy.fn.__code__.co_firstlineno + 3


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize(
    ("read", "write", "message"),
    [
        (1, 0, rf"checks.py:{LOAD_LINE}: program \(1, 0, 0\) loads x\[8\], .* from index 0 to 7"),
        (0, -1, rf"checks.py:{LOAD_LINE + 1}: program \(0, 0, 0\) stores to out\[-1\]"),
    ],
)
def test_a_stray_access_is_named_before_it_happens(convert, read, write, message):
    memory = np.zeros(16, np.float32)
    with pytest.raises(KernelError, match=message) as raised:
        copy[(2,)](convert(np.ones(8, np.float32)), convert(memory[4:12]), read, write, 4)
    assert raised.value.place == Place("test_memory_checks.py", LOAD_LINE if read else LOAD_LINE + 1)
    assert not memory[:4].any() and not memory[12:].any()


def test_straying_into_another_argument_is_still_out_of_bounds():
    memory = np.zeros(8, np.float32)
    with pytest.raises(KernelError, match=r"stores to out\[4\]"):
        copy[(1,)](memory[4:], memory[:4], 0, 1, 4)


def test_a_reversed_view_may_be_indexed_below_zero():
    out = np.zeros(4, np.float32)
    copy[(1,)](np.arange(4, dtype=np.float32)[::-1], out, -3, 0, 4)
    assert out.tolist() == [0, 1, 2, 3]


def test_two_programs_that_store_to_one_element_race():
    x, out = np.zeros((2, 8), np.float32)
    with pytest.raises(
        KernelError, match=r"\(1, 0, 0\) stores to out\[3\], and so does program \(0, 0, 0\).*race"
    ):
        copy[(2,)](x, out, 0, 0, 3)


@triton.jit(debug=True)
def count(locks, total, lock_step):
    lock = locks + tl.program_id(0) * lock_step
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total, tl.load(total) + 1)
    tl.atomic_xchg(lock, 0)


def test_stores_under_one_lock_are_no_race_but_under_different_locks_they_are():
    locks, total = np.zeros(10, np.int32), np.zeros(1, np.int32)
    count[(5,)](locks, total, 0)
    assert total[0] == 5
    with pytest.raises(KernelError, match="race"):
        count[(5,)](locks, total, 2)


def test_a_pointer_read_from_a_table_may_lead_outside_the_arguments():
    @triton.jit(debug=True)
    def kernel(table):
        tl.store(tl.load(table).to(tl.pointer_type(tl.int32)), 7)

    hidden = np.zeros(1, np.int32)
    kernel[(1,)](np.array([hidden.ctypes.data]))
    assert hidden[0] == 7


@pytest.mark.parametrize("name", ["softmax", "matmul"])
def test_a_right_kernel_passes(name):
    case = CASES[name]()
    case.kernel[case.grid](*case.args, **case.constants, debug=True, preset="reference")
    np.testing.assert_allclose(case.out, case.expected, atol=1e-4)
