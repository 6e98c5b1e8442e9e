"""Times launches with CUDA events."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from explorer.targets.gpu import driver

_BATCH_SECONDS = 0.02
_LARGEST_BATCH = 50
_MOST_TIMINGS = 2000
_STREAM = 0


def timings(launch: Callable[[], object], written: Sequence[tuple[int, int]], budget: float) -> list[float]:
    """The seconds of each launch on the default stream, after warm-up, for about `budget` seconds.

    Before each, the (address, size) ranges in `written` are put back and the L2 cache is swept.
    """
    sweep_size = max(4 * driver.enter_context().l2_cache, 256 << 20)
    with contextlib.ExitStack() as cleanup:
        sweep = cleanup.enter_context(driver.memory(sweep_size))
        originals = [(address, cleanup.enter_context(driver.memory(size)), size) for address, size in written]
        for address, copy, size in originals:
            driver.call("cuMemcpyDtoD", copy, address, size)
        events = [
            (cleanup.enter_context(_event()), cleanup.enter_context(_event())) for _ in range(_LARGEST_BATCH)
        ]

        def batch(count: int) -> list[float]:
            for start, end in events[:count]:
                for original in originals:
                    driver.call("cuMemcpyDtoDAsync", *original, _STREAM)
                # This also keeps the GPU busy while Python queues the launch.
                driver.call("cuMemsetD32Async", sweep, 0, sweep_size // 4, _STREAM)
                driver.call("cuEventRecord", start, _STREAM)
                launch()
                driver.call("cuEventRecord", end, _STREAM)
            driver.call("cuCtxSynchronize")
            return [driver.seconds_between(start, end) for start, end in events[:count]]

        count = max(1, int(min(budget, _BATCH_SECONDS) / max(batch(1)[0], 1e-6)))
        if count > 1:
            batch(count)
        deadline = time.perf_counter() + budget
        samples = batch(count)
        while time.perf_counter() < deadline and len(samples) < _MOST_TIMINGS:
            samples += batch(count)
        return samples


@contextlib.contextmanager
def _event() -> Iterator[Any]:
    event = driver.call("cuEventCreate", 0)
    try:
        yield event
    finally:
        driver.api().cuEventDestroy(event)
