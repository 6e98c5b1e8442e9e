"""Libraries hide their launches in `torch.library` operators, which torch chooses by device."""

import pytest
import torch

from explorer import capture
from tests.kernels import add

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="nothing is mapped where there is a GPU")


def doubled(x: torch.Tensor, block: int) -> torch.Tensor:
    assert x.is_cuda
    out = torch.empty(x.shape, device="cuda")
    add[(1,)](x, x, out, 16, BLOCK=block)
    return out


def traceable(x: torch.Tensor, block: int) -> torch.Tensor:
    out = torch.empty(x.shape, device=x.device)
    torch.library.wrap_triton(add)[(1,)](x, x, out, 16, BLOCK=block)
    return out


for_gpu = torch.library.custom_op("tested::for_gpu", doubled, mutates_args=(), device_types="cuda")
for_gpu.register_fake(lambda x, block: torch.empty_like(x))
for_gpu.register_autograd(lambda context, gradient: (for_gpu(gradient.contiguous(), 32), None))
for_any = torch.library.triton_op("tested::for_any", traceable, mutates_args=())

library = torch.library.Library("tested", "FRAGMENT")
for name in ("registered", "for_both"):
    library.define(f"{name}(Tensor x, int block) -> Tensor")
    library.impl(name, doubled, "CUDA")
library.impl("for_both", lambda x, block: x + 5, "CPU")


@pytest.mark.parametrize("size", [16, 2**30])
@pytest.mark.parametrize(
    "operator", [for_gpu, for_any, torch.ops.tested.registered, torch.ops.tested.for_both]
)
def test_looking_finds_the_launch_inside_an_operator(operator, size):
    with capture("cuda:90", run=False) as found:
        out = operator(torch.empty(size, device="cuda"), 16)
    assert [ex.name for ex in found.explorations] == ["add"] and out.is_meta == (size > 16)


def test_an_operator_for_the_gpu_alone_runs_forward_and_backward():
    with capture("cuda:90") as found:
        x = torch.ones(16, device="cuda", requires_grad=True)
        for_gpu(x, 16).sum().backward()
        assert torch.ops.tested.for_both(torch.ones(16), 16)[0] == 6  # Its own code for the CPU.
    assert x.grad.tolist() == [2] * 16 and [ex.constexprs["BLOCK"] for ex in found.explorations] == [16, 32]
    with pytest.raises(NotImplementedError):
        for_gpu(x, 16)


def test_an_operator_that_needs_values_gives_way_to_its_fake_with_a_note():
    @torch.library.custom_op("tested::counting", mutates_args=(), device_types="cuda")
    def counting(x: torch.Tensor) -> torch.Tensor:
        return doubled(x, int(x.max()))

    counting.register_fake(torch.empty_like)
    with capture("cuda:90", run=False) as found:
        for_gpu(counting(torch.empty(2**30, device="cuda")), 16)
    assert len(found.explorations) == 1 and any("tested.counting.default stopped" in n for n in found.notes)
