"""Arguments are packed as the PTX declares its parameters."""

import re
import struct

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from explorer import explore
from explorer.frontend.arguments import Array, Descriptor
from explorer.targets.gpu.parameters import packed, scalar
from tests.targets.gpu.cases import double_through_host_descriptor


@pytest.mark.versions
def test_a_descriptor_that_became_pointers_has_the_widths_that_the_ptx_declares():
    source = TensorDescriptor.from_tensor(torch.zeros(60, 128), [32, 32])
    launch = explore(double_through_host_descriptor, target="cuda:80")[(2, 4)]
    ex = launch(source, np.zeros((64, 128), np.float32), 128, BLOCK=32)
    array = Array("x", 0, 0, (60, 128), (512, 4), "float32")
    arguments = [Descriptor(array, (60, 128), (128, 1), (32, 32)), array, 128]
    values = list(packed(ex.program.parameters, arguments, lambda array: 4096, []))
    *declared, _, _ = re.findall(r"^\s*\.param \.\w(\d+)", ex.stages["ptx"], re.MULTILINE)
    assert [len(value) for value in values] == [(int(bits) + 7) // 8 for bits in declared]
    assert b"".join(values[:5]) == struct.pack("5q", 4096, 60, 128, 128, 1)


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("i1", True, b"\x01"),
        ("i32", -2, struct.pack("i", -2)),
        ("u64", 2**63, struct.pack("Q", 2**63)),
        ("fp16", 0.1, struct.pack("e", 0.1)),
        ("bf16", 1.5, struct.pack("f", 1.5)[2:]),
        ("bf16", 0.1, struct.pack("f", 0.1)[2:]),  # Rounding would give the next one up.
        ("fp32", 1e300, struct.pack("f", float("inf"))),
    ],
)
def test_scalars(kind, value, expected):
    assert scalar(kind, value) == expected


@triton.jit
def widened(out, value: tl.bfloat16):
    tl.store(out, value.to(tl.float32))


@pytest.mark.gpu
def test_a_bf16_scalar_is_cut_as_tritons_launcher_cuts_it():
    ex = explore(widened, "cuda", expect={})[(1,)](np.zeros(1, np.float32), 0.1)
    if ex.why_not_runnable:
        pytest.skip("needs an NVIDIA GPU")
    stock = torch.zeros(1, device="cuda")
    widened[(1,)](stock, 0.1)
    assert ex.run().outputs["out"].item() == stock.item() == 0.099609375
