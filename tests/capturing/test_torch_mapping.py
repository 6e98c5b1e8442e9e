"""Torch code written for a GPU, on a machine without one."""

import pytest
import torch

from explorer.capturing.torch_mapping import cuda_on_cpu

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="nothing is mapped where there is a GPU")


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(3, device="cuda"),
        lambda: torch.ones(3, device=torch.device("cuda", 0)),
        lambda: torch.tensor([1.0, 1, 1], device="cuda:0"),
        lambda: torch.ones(3).cuda(),
        lambda: torch.ones(3).to("cuda", torch.float16),
        lambda: torch.ones(3).to(device="cuda"),
        lambda: torch.nn.LayerNorm(3).cuda().weight,
        lambda: torch.nn.LayerNorm(3).to("cuda").weight,
    ],
)
def test_cuda_tensors_are_made_on_the_cpu_and_the_user_is_told(make):
    with cuda_on_cpu() as mapping:
        x = make()
        assert "no GPU" in mapping.notes[0]
        assert x.is_cuda and x.device == torch.device("cuda:0")
    assert x.tolist() == [1, 1, 1] and not x.is_cuda


def test_code_that_never_asks_for_cuda_gets_no_notice():
    model = torch.nn.Linear(2, 2)
    with cuda_on_cpu() as mapping:
        model(torch.ones(2)).sum().backward()
        torch.optim.Adam(model.parameters()).step()
    assert not mapping.notes


def test_a_custom_backward_is_mapped_too():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        def backward(ctx, gradient):
            assert gradient.is_cuda
            return gradient * torch.full((1,), 2.0, device="cuda")

    with cuda_on_cpu():
        x = torch.ones(2, device="cuda", requires_grad=True)
        Double.apply(x).sum().backward()
    assert x.grad.tolist() == [2, 2]


@pytest.mark.parametrize("call", [lambda: torch.cuda.synchronize(), lambda: torch.cuda.Event().record()])
def test_the_rest_of_torch_cuda_names_the_line_to_change(call):
    message = rf"Line {call.__code__.co_firstlineno} needs a GPU.*\n.*torch\.cuda\."
    with pytest.raises(RuntimeError, match=message), cuda_on_cpu():
        call()


def test_other_errors_pass_through():
    with pytest.raises(ZeroDivisionError), cuda_on_cpu():
        _ = 1 / 0
