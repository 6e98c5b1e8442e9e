"""Which arrays a kernel only stores to, since `tune` overwrites those."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from explorer import explore
from explorer.running.pointers import Pointers, module_of


@triton.jit(noinline=True)
def fetch(pointer):
    return tl.load(pointer)


@triton.jit
def uses(tiles, out, walked, called, counted, cast, idle, n):
    for _ in range(n):
        tl.store(walked, fetch(called))
        walked += 1
    tl.store(called, 1.0)
    tl.atomic_add(counted, 1.0)
    tl.store(cast, cast.to(tl.int64).to(tl.float32))
    out.store([0], tiles.load([0]))


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cuda:80", "cuda:90"])
def test_a_pointer_is_followed_through_loops_calls_and_descriptors(target):
    descriptors = (TensorDescriptor.from_tensor(torch.zeros(16), [16]) for _ in range(2))
    arrays = (np.zeros(4, np.float32) for _ in range(5))
    start = explore(uses, target)[(1,)](*descriptors, *arrays, 4).variant.specialisation
    stored, used = Pointers(module_of(start.program, start.usual_ttir), start.inputs).stored_and_used()
    assert stored == {"out", "walked", "called", "cast"}
    assert used == {"tiles", "called", "counted", "cast"}
