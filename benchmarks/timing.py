"""Times contenders side by side, so that only their ratios need be trusted."""

import platform
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path

ROUNDS = 9
SECONDS_PER_TURN = 0.1
SECONDS_TO_PARK = 0.15  # OpenBLAS's and OpenMP's threads spin for a while after their work.


def cpu_name() -> str:
    from explorer.cpu import codegen

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    host = codegen.machine("native")
    return f"{model[1] if model else platform.machine()} ({host.cpu}, {8 * host.vector_bytes}-bit vectors)"


def _best_of_a_turn(run: Callable[[], object]) -> float:
    run()
    times, end = [], time.perf_counter() + SECONDS_PER_TURN
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def best_times(contenders: Mapping[str, Callable[[], object]], threaded: bool = False) -> dict[str, float]:
    """Each one's shortest time in seconds, over turns taken in rotation."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            time.sleep(SECONDS_TO_PARK if threaded else 0)
            best[name] = min(best[name], _best_of_a_turn(run))
    return best
