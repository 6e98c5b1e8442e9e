"""Kernels that Inductor and Liger wrote, against the faster of eager PyTorch and `torch.compile`'s C++.

Every figure is a speed: above 1, ours is faster. Give names, or their beginnings, to run only those.
Inductor's builds and its choices of block size are kept under TORCHINDUCTOR_CACHE_DIR.
"""

import argparse
import ctypes
import statistics
from collections.abc import Callable
from functools import partial

import torch
from torch._inductor import config

import explorer
from benchmarks import timing
from benchmarks.cpu_kernels import threads
from benchmarks.cpu_workloads import WORKLOADS

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Every side allocates its result. glibc would map fresh pages for each, whose faults would be timed."""
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 1 << 30)


def contenders(name: str) -> dict[str, Callable[[], object]]:
    """The three ways to do a workload, once ours has given the answer that eager PyTorch does in fp64."""
    make, dtype = WORKLOADS[name]
    torch.manual_seed(0)
    torch.compiler.reset()
    work = make()
    arguments = [x.to(dtype) if x.is_floating_point() else x for x in work.arguments]
    in_triton, in_cpp = (
        torch.compile(work.function, dynamic=False, options={"cpu_backend": code})
        for code in ("triton", "cpp")
    )
    ours = work.library or in_triton
    exact = work.function(*(x.double() if x.is_floating_point() else x for x in arguments))
    tolerance = 1e-4 if dtype == torch.float32 else 2e-2
    pairs = (
        zip(ours(*arguments), exact, strict=True) if isinstance(exact, tuple) else [(ours(*arguments), exact)]
    )
    for result, right in pairs:
        scale = float(right.square().mean().sqrt())
        torch.testing.assert_close(result.double(), right, rtol=tolerance, atol=tolerance * scale)
    ways = {"ours": ours, "eager": work.function, "C++": in_cpp}
    return {way: partial(function, *arguments) for way, function in ways.items()}


def measure(names: list[str], count: int) -> None:
    print(f"\n{f'{count} thread(s)':26}{'ours, ms':>10}{'× eager':>9}{'× C++':>7}{'× the best':>12}")
    speeds = {}
    for name in names:
        try:
            ways = contenders(name)
        except ModuleNotFoundError as error:
            print(f"{name:26}  not measured: {error}. See docs/cpu-backend.md.")
            continue
        ours, eager, compiled = timing.best_times(ways, threaded=count > 1).values()
        speeds[name] = min(eager, compiled) / ours
        print(
            f"{name:26}{ours * 1e3:10.3f}{eager / ours:9.2f}{compiled / ours:7.2f}{speeds[name]:12.2f}",
            flush=True,
        )
    if speeds:
        mean, median = statistics.geometric_mean(speeds.values()), statistics.median(speeds.values())
        least = min(speeds, key=speeds.__getitem__)
        print(
            f"{len(speeds)} workloads: geometric mean {mean:.2f}× the best peer, median {median:.2f}×, "
            f"least {speeds[least]:.2f}× ({least})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, action="append", help="by default, one and then all")
    parser.add_argument("--turn", type=float, default=0.03, help="seconds for which each side runs in a turn")
    options = parser.parse_args()
    timing.SECONDS_PER_TURN, config.compile_threads = options.turn, 1
    names = [name for name in WORKLOADS if name.startswith(tuple(options.names or [""]))]
    keep_freed_memory()
    print(timing.cpu_name())
    for count in options.threads or sorted({1, explorer.get_num_threads()}):
        with threads(count), explorer.use_cpu(), torch.no_grad():
            measure(names, count)


if __name__ == "__main__":
    main()
