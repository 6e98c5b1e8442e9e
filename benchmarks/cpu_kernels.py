"""Plain launches of five kinds of kernel, against PyTorch and NumPy, on one thread and on all.

Every figure is a speed: above 1, ours is faster. Give names (`add softmax`) to run only those.
"""

import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
import triton
import triton.language as tl
from threadpoolctl import threadpool_limits

import explorer
from benchmarks.timing import best_times, cpu_name
from tests import kernels
from tests.kernels import Case

MATMUL_BLOCKS = (256, 128, 64)
Peers = dict[str, Callable[[], object]]


def checked_launch(case: Case, tolerance: float = 1e-4) -> Callable[[], object]:
    """The case's launch, once it has given NumPy's answer."""
    launch = partial(case.kernel[case.grid], *case.args, **case.constants)
    launch()
    scale = np.abs(case.expected).max()
    np.testing.assert_allclose(case.out, case.expected, rtol=tolerance, atol=tolerance * scale)
    return launch


@contextmanager
def threads(count: int) -> Iterator[None]:
    explorer.set_num_threads(count)
    torch.set_num_threads(count)
    with threadpool_limits(count):
        yield
    explorer.set_num_threads(None)


def aligned(case: Case) -> Case:
    """The case on arrays that PyTorch allocated, which start on a cache line. Every side gets the same."""

    def moved(array: np.ndarray) -> np.ndarray:
        return torch.tensor(array.view(np.uint8)).numpy().view(array.dtype)

    case.args = tuple(moved(a) if isinstance(a, np.ndarray) else a for a in case.args)
    return case


def tensors(case: Case) -> list[torch.Tensor]:
    return [torch.from_numpy(argument) for argument in case.args if isinstance(argument, np.ndarray)]


def add(n: int) -> tuple[Case, Peers]:
    case = aligned(kernels.add_case(n, block=4096))
    x, y, out = tensors(case)
    return case, {"PyTorch": lambda: torch.add(x, y, out=out), "NumPy": lambda: np.add(*case.args[:3])}


def softmax(rows: int, width: int) -> tuple[Case, Peers]:
    case = aligned(kernels.softmax_case(rows, width))
    x, out = tensors(case)

    def in_numpy() -> None:
        source, result = case.args[:2]
        np.exp(np.subtract(source, source.max(1, keepdims=True), out=result), out=result)
        result /= result.sum(1, keepdims=True)

    return case, {"PyTorch": lambda: torch.softmax(x, 1, out=out), "NumPy": in_numpy}


def layer_norm(rows: int, width: int) -> tuple[Case, Peers]:
    case = aligned(kernels.layer_norm_case(rows, width, block=512))
    x, weight, bias, out = tensors(case)
    mean, scale = torch.empty(rows, 1), torch.empty(rows, 1)
    into = partial(torch.ops.aten.native_layer_norm.out, out0=out, out1=mean, out2=scale)
    arguments = (x, [width], weight, bias, 1e-5)
    return case, {"PyTorch": lambda: torch.layer_norm(*arguments), "PyTorch out=": lambda: into(*arguments)}


def matmul(size: int) -> tuple[Case, Peers]:
    case = aligned(kernels.matmul_case(size, size, size, MATMUL_BLOCKS))
    a, b, out = tensors(case)
    return case, {"PyTorch": lambda: torch.mm(a, b, out=out), "NumPy": lambda: np.matmul(*case.args[:3])}


def attention(heads: int, length: int) -> tuple[Case, Peers]:
    case = aligned(kernels.attention_case(heads, length, blocks=(128, 64)))
    q, k, v = (tensor[None] for tensor in tensors(case)[:3])
    return case, {"PyTorch": lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v)}


@triton.jit
def bias_gelu_residual(x, bias, residual, out, width, BLOCK: tl.constexpr):
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    offsets, inside = tl.program_id(1) * width + columns, columns < width
    z = tl.load(x + offsets, mask=inside) + tl.load(bias + columns, mask=inside)
    gelu = 0.5 * z * (1 + tl.erf(z * 0.7071067811865476))
    tl.store(out + offsets, gelu + tl.load(residual + offsets, mask=inside), mask=inside)


def fused_chain(rows: int, width: int) -> tuple[Case, Peers]:
    arrays = (kernels.normal(rows, width), kernels.normal(width), kernels.normal(rows, width, seed=1))
    x, bias, residual = map(torch.tensor, arrays)
    out = torch.empty_like(x)

    def eager() -> torch.Tensor:
        return torch.ops.aten.gelu_(torch.add(x, bias, out=out)).add_(residual)

    args = (x.numpy(), bias.numpy(), residual.numpy(), out.numpy(), width)
    grid = (triton.cdiv(width, 4096), rows)
    case = Case(bias_gelu_residual, grid, args, {"BLOCK": 4096}, eager().numpy().copy())
    out.zero_()
    return case, {"PyTorch": eager}


WORK = [
    (add, 1 << 24),
    (add, 1_000_003),
    (softmax, 1024, 4096),
    (softmax, 1823, 781),
    (layer_norm, 1024, 4096),
    (layer_norm, 1151, 1000),
    (matmul, 1024),
    (matmul, 1000),
    (attention, 8, 1024),
    (attention, 8, 1000),
    (fused_chain, 4096, 4096),
]


def main(names: list[str]) -> None:
    print(cpu_name())
    counts = sorted({1, explorer.get_num_threads()})
    against_torch: dict[int, list[float]] = {count: [] for count in counts}
    print(f"{'':26}{'threads':>8}{'ours, ms':>10}{'× PyTorch':>11}{'× NumPy':>9}{'× one thread':>14}")
    for make, *sizes in (work for work in WORK if not names or work[0].__name__ in names):
        case, peers = make(*sizes)
        launch, alone = checked_launch(case), 0.0
        for count in counts:
            with threads(count):
                times = best_times({"ours": launch, **peers}, threaded=count > 1)
            ours = times["ours"]
            alone = alone or ours
            ratio = min(time for name, time in times.items() if name.startswith("PyTorch")) / ours
            if make is not fused_chain:
                against_torch[count].append(ratio)
            numpy = f"{times['NumPy'] / ours:.2f}" if "NumPy" in times else ""
            label = f"{make.__name__} {'×'.join(map(str, sizes))}"
            print(
                f"{label:26}{count:8}{ours * 1e3:10.3f}{ratio:11.2f}{numpy:>9}{alone / ours:14.2f}",
                flush=True,
            )
    for count, ratios in against_torch.items():
        if ratios:
            mean, least = statistics.geometric_mean(ratios), min(ratios)
            print(f"{count} thread(s), chain aside: geometric mean {mean:.2f}× PyTorch, least {least:.2f}×")


if __name__ == "__main__":
    main(sys.argv[1:])
