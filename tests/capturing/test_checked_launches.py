"""A captured launch is checked as a run is, and its write-back loses nothing."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from explorer import KernelError, capture
from explorer.frontend import memory
from tests.classic_bugs import BUGS
from tests.explorations import line_of


@pytest.mark.parametrize("name", ["softmax_without_a_load_mask", "blocks_overlap"])
def test_a_fault_that_matters_raises_and_leaves_the_arrays_alone(name):
    grid, (x, out), _ = BUGS[name].arguments()
    with pytest.raises(KernelError, match="depends on it") as raised, capture():
        BUGS[name].kernel[grid](x, out, BUG=True)
    assert raised.value.place.line == line_of(BUGS[name].kernel, "tl.load") and not out.any()


def test_a_harmless_fault_is_noted_once_and_every_launch_is_checked(capsys):
    bug = BUGS["no_load_mask_with_right_results"]
    grid, (x, out), expected = bug.arguments()
    with capture() as found:
        bug.kernel[(3,)](x, out, BUG=True)
        assert found.notes == []
        for _ in range(2):
            bug.kernel[grid](x, out, BUG=True)
    (note,) = found.notes
    assert "loads x[100]" in note and np.array_equal(out, expected) and capsys.readouterr() == ("", "")


@triton.jit(do_not_specialize=["place"])
def count(out, place):
    tl.atomic_add(out + place, 1)


def test_threads_keep_each_others_results():
    out = np.zeros(2, np.int32)
    with capture(), ThreadPoolExecutor(2) as threads:
        count[(1,)](out, 0)
        list(threads.map(lambda place: count[(1,)](out, place), [0, 1, 0, 0, 1, 1] * 2))
    assert out.tolist() == [7, 6]


def test_writing_back_leaves_alone_what_the_kernel_did_not_change():
    out = np.zeros(4, np.int32)
    _, (region,) = memory.copy_out([memory.buffer_of("out", out)])
    out[3] = 9
    memory.write_back(region, np.int32([1, 0, 0, 0]).view(np.uint8), out.itemsize)
    assert out.tolist() == [1, 0, 0, 9]


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_a_tensor_on_read_only_memory_is_never_written(tmp_path):
    np.save(tmp_path / "weights.npy", np.zeros(4, np.int32))
    weights = torch.from_numpy(np.load(tmp_path / "weights.npy", mmap_mode="r"))
    with pytest.raises(KernelError, match="out, which is read-only"), capture():
        count[(1,)](weights, 0)
