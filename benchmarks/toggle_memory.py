"""Resident memory, in the user's process and the worker together, over five hundred random toggles."""

import gc
import os
import random
import sys
from pathlib import Path

from explorer.running import compiling
from explorer.running.worker import ask
from tests.explorations import explored

TOGGLES = int(sys.argv[1]) if __name__ == "__main__" and sys.argv[1:] else 500
MOST_OFF = 4


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def walk(name: str, target: str, stage: str) -> None:
    """Each toggle is of a pass that does something, so that most variants are new."""
    ex, choose, off, seen, totals = explored(name, target), random.Random(0), [], set(), []
    switches = [
        step.id
        for step, done in zip(ex.pipeline.steps, ex.steps, strict=True)
        if done.changed and step.optimisation
    ]
    print(f"{name} on {target}")
    for count in range(1, TOGGLES + 1):
        if len(off) == MOST_OFF:
            ex = ex.with_enabled(off.pop(choose.randrange(MOST_OFF)))
        else:
            off.append(choose.choice([step for step in switches if step not in off]))
            ex = ex.without(off[-1])
        seen.add(hash(ex.stages.get(stage)))
        if target == "cpu":
            result = ex.run()
            assert result.ok, f"{ex}: {result}"
        if count % (TOGGLES // 5) == 0:
            gc.collect()
            own, workers = resident_mib(os.getpid()), resident_mib(ask(os.getpid))
            totals.append(own + workers)
            print(
                f"  {count:4} toggles, {len(seen):3} distinct results: {own:4.0f} MiB here "
                f"({compiling.cache.size >> 20} of cache), {workers:4.0f} MiB in the worker"
            )
    print(f"  after {TOGGLES} ÷ after {TOGGLES // 5}: {totals[-1] / totals[0]:.2f}×")


if __name__ == "__main__":
    print(f"The cache of passes is limited to {compiling.cache.limit >> 20} MiB.")
    walk("softmax", "cpu", "asm")
    walk("matmul", "cuda:90", "ptx")
