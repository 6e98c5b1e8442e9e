"""Triton takes any object with `data_ptr()` and `dtype`, and so does the explorer."""

import ctypes

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from explorer import KernelError, capture, explore


class Pointer:
    def __init__(self, address, dtype, keeps=None):
        self.address, self.dtype, self.keeps = address, dtype, keeps

    def data_ptr(self):
        return self.address


class Reversed(Pointer):
    shape = (4,)

    def stride(self):
        return (-1,)


@triton.jit
def count(out, STEP: tl.constexpr = 1):
    tl.store(out + STEP * tl.arange(0, 4), tl.arange(1, 5))


@pytest.mark.versions
@pytest.mark.parametrize(("dtype", "keeps_it"), [(torch.int32, True), (tl.int32, False), ("int32", True)])
def test_results_reach_the_tensor_that_it_points_into(dtype, keeps_it):
    whole = torch.zeros(6, dtype=torch.int32)
    with capture() as found:
        count[(1,)](Pointer(whole.data_ptr() + 8, dtype, whole if keeps_it else None))
    assert whole.tolist() == [0, 0, 1, 2, 3, 4]
    assert found.explorations[0].run().verdict == "match"


def test_its_own_strides_and_raw_memory_are_followed():
    raw = (ctypes.c_int32 * 4)()
    with capture():
        count[(1,)](Reversed(ctypes.addressof(raw) + 12, tl.int32, raw), STEP=-1)
    assert list(raw) == [4, 3, 2, 1]


def test_it_ends_where_its_array_does():
    whole = np.zeros(6, np.int32)
    with pytest.raises(KernelError, match="outside out"), capture():
        count[(1,)](Pointer(whole.ctypes.data + 12, tl.int32, whole))
    assert not whole.any()


def test_an_address_in_no_array_is_never_read():
    wild = Pointer(4100, tl.int32)
    with pytest.raises(ValueError, match="out is a Pointer that has no memory"):
        explore(count)[(1,)](wild)
    with capture("cuda:90", run=False) as found:
        count[(1,)](wild)
    assert "tt.divisibility" not in found.explorations[0].program.text


def test_a_dtype_that_triton_lacks_is_refused_by_name():
    with pytest.raises(ValueError, match=r"out holds torch\.complex64"):
        explore(count)[(1,)](Pointer(0, torch.complex64))
