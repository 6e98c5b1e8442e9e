"""Kernels that Inductor and Liger wrote, against the faster of eager PyTorch and `torch.compile`'s C++.

Every figure is a speed: above 1, ours is faster. Give names, or their beginnings, to run only those.
Inductor's builds and its choices of block size are kept under TORCHINDUCTOR_CACHE_DIR.
"""

import argparse
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from unittest import mock

import numpy as np
import torch
from torch._inductor import config
from torch._inductor.runtime.cache_dir_utils import cache_dir

import explorer
from benchmarks import timing
from benchmarks.cpu_kernels import aligned, checked_launch, threads
from benchmarks.cpu_workloads import WORKLOADS
from explorer.cpu.compiler import CpuBackend
from tests.kernels import matmul_case

MATMULS = ((1024, (256, 128, 64)), (1024, (64, 64, 32)), (1000, (256, 128, 64)), (1000, (64, 64, 32)))
# Every side allocates its result. These make glibc hand back the same pages each time, so none faults.
ALLOCATOR = {"mmap_max": 0, "trim_threshold": 1 << 30, "tcache_count": 0, "mxfast": 0}
FOR_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "OPENBLAS_CORETYPE": "Haswell"}


def restart_with(settings: dict[str, str]) -> None:
    """The C library and the peers read them only as they load."""
    if not settings.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | settings)


def compile_for_avx2() -> None:
    parse = CpuBackend.parse_options
    mock.patch.object(
        CpuBackend, "parse_options", lambda self, given: parse(self, given | {"arch": "avx2"})
    ).start()
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(cache_dir(), "avx2")  # Its key has no architecture.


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
    if len(speeds) > 1:
        most = max(speeds, key=speeds.__getitem__)
        rest = statistics.geometric_mean(speed for name, speed in speeds.items() if name != most)
        print(f"Without the best, {most}: geometric mean {rest:.2f}×")


def measure_matmuls(count: int) -> None:
    """The tutorial's kind of kernel, at its best blocks and at a GPU's. They are not in the mean."""
    for size, blocks in MATMULS:
        case = aligned(matmul_case(size, size, size, blocks))
        ways = {"ours": checked_launch(case), "NumPy": partial(np.matmul, *case.args[:3])}
        ours, numpy = timing.best_times(ways, threaded=count > 1).values()
        print(f"matmul {size}³ in blocks of {blocks}: {numpy / ours:.2f}× NumPy", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, action="append", help="by default, one and then all")
    parser.add_argument("--turn", type=float, default=0.05, help="seconds for which each side runs in a turn")
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    options = parser.parse_args()
    tunables = ":".join(f"glibc.malloc.{name}={value}" for name, value in ALLOCATOR.items())
    restart_with({"GLIBC_TUNABLES": tunables, **(FOR_AVX2 if options.avx2 else {})})
    if options.avx2:
        compile_for_avx2()
    timing.SECONDS_PER_TURN, config.compile_threads = options.turn, 1
    names = [name for name in WORKLOADS if name.startswith(tuple(options.names or [""]))]
    print(timing.cpu_name())
    for count in options.threads or sorted({1, explorer.get_num_threads()}):
        with threads(count), explorer.use_cpu(), torch.no_grad():
            measure(names, count)
            if "matmul".startswith(tuple(options.names or [""])):
                measure_matmuls(count)


if __name__ == "__main__":
    main()
