"""What checking bounds and races costs a CPU run, and whether the worker's memory stays flat over many."""

import os
import time
from unittest.mock import patch

import numpy as np
import triton
import triton.language as tl

import explorer
from benchmarks.timing import best_times, cpu_name
from benchmarks.toggle_memory import resident_mib
from explorer.investigations.run import verdict
from explorer.running import instrumented
from explorer.running.examining import Examination
from explorer.running.guards import GuardedInputs
from explorer.running.worker import ask
from explorer.targets import cpu
from tests.kernels import Case, add_case, attention_case, layer_norm_case, matmul_case, normal, softmax_case

RUNS = 40


@triton.jit
def gather(x, places, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + tl.load(places + i)))


@triton.jit
def scatter(x, places, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + tl.load(places + i), tl.load(x + i))


@triton.jit
def quantise(x, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, (tl.load(x + i) * 16).to(tl.int8))


def cases() -> dict[str, Case]:
    x, places = normal(1 << 20), np.random.default_rng(0).permutation(1 << 20).astype(np.int32)
    grid, block, small = (1 << 10,), {"BLOCK": 1 << 10}, (x * 16).astype(np.int8)
    return {
        "add, 2^22": add_case(1 << 22, 4096),
        "softmax, 4096 × 781": softmax_case(4096, 781),
        "layer norm, 1151 × 1000": layer_norm_case(1151, 1000, 512),
        "matmul, 1024³": matmul_case(1024, 1024, 1024, (256, 128, 64)),
        "attention, 8 × 1024": attention_case(8, 1024, 64, (128, 64)),
        "gather, 2^20": Case(gather, grid, (x, places, x * 0), block, x[places]),
        "scatter, 2^20": Case(scatter, grid, (x, places, x * 0), block, x[places.argsort()]),
        "cast to int8, 2^20": Case(quantise, grid, (x, small * 0), block, small),
    }


def explored(case: Case) -> explorer.Exploration:
    return explorer.explore(case.kernel, expect={"out": case.expected})[case.grid](
        *case.args, **case.constants
    )


def launch_ratio(ex: explorer.Exploration) -> float:
    """Both builds are launched here, on arrays as they were before. The check's set-up and verdict count."""
    program, inputs = ex.program, ex.variant.specialisation.inputs
    guarded = GuardedInputs(inputs)
    arguments = [cpu.passed(argument, guarded.call) for argument in guarded.call.arguments]
    texts = ex.stages["asm"], instrumented.InstrumentedBuild(True, True)(ex.after("triton-to-linalg"))
    plain, checked = (cpu.load(text, program.name, program.parameters) for text in texts)

    def check() -> None:
        checker = checked.checker(inputs.grid, arguments, margin=guarded.margin)
        checked.launch(inputs.grid, arguments, checker=checker)
        assert not checker.findings() and checker.saw_every_race

    def seconds(launch) -> float:
        guarded.restore()
        start = time.perf_counter()
        launch()
        return time.perf_counter() - start

    turns = [(seconds(check), seconds(lambda: plain.launch(inputs.grid, arguments, 1))) for _ in range(9)]
    slow, quick = np.min(turns, axis=0)
    return slow / quick


def run_ratio(case: Case) -> float:
    """A first `run()` of each exploration, since a later one remembers what the check found."""

    def unchecked() -> None:
        with patch.object(verdict, "examine", lambda launched: Examination()):
            explored(case).run()

    result = explored(case).run()
    assert result.ok and not result.warnings and not result.partly_checked, result
    best = best_times({"checked": lambda: explored(case).run(), "unchecked": unchecked})
    return best["checked"] / best["unchecked"]


def main() -> None:
    print(f"{cpu_name()}\nTime with the check ÷ time without    the launch, one thread    the whole run()")
    for name, case in cases().items():
        print(f"  {name:34} {launch_ratio(explored(case)):22.1f}× {run_ratio(case):17.2f}×")

    case, sizes = add_case(1 << 22, 4096), []
    for _ in range(RUNS):
        assert explored(case).run().ok
        sizes.append(resident_mib(ask(os.getpid)))
    print(
        f"The worker over {RUNS} runs on 48 MiB of arguments: {sizes[0]:.0f} MiB after the first, "
        f"{max(sizes):.0f} at most, and at the end {sizes[-1] / sizes[0]:.2f}× the first"
    )


if __name__ == "__main__":
    main()
