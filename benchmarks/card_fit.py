"""On an NVIDIA GPU: what the explorer says of a kernel without running it, against those who do run it.

Its occupancy is compared with the driver's, "does not fit" with stock Triton's refusal, and bank conflicts
with Nsight Compute's wavefronts for each kind of instruction on each Python line.
"""

import csv
import multiprocessing
import re
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch
import triton

from benchmarks.card_kernels import LAUNCHES, OVERSIZED
from explorer.investigations.fit import card_and_needs, shortfalls
from explorer.targets.gpu import driver
from explorer.targets.gpu.banks import shared_accesses
from tests.targets.gpu.stock import explored

KINDS = {"LDS": "ld", "STS": "st", "LDSM": "ldmatrix", "STSM": "stmatrix", "LDGSTS": "cp.async"}
NCU = ["ncu", "--clock-control", "none", "--section", "SourceCounters", "--page", "source", "--csv"]
# /*0070*/  @!P0 LDS.128 R4, [R2] ;
INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?(\w+)")


def launch(case, options):
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    on_gpu = [torch.from_numpy(arg).cuda() if isinstance(arg, np.ndarray) else arg for arg in case.args]
    return case.kernel[case.grid](*on_gpu, **case.constants, **options)


def worst(ratios):
    """The highest ratio of wavefronts to the ideal, for each key."""
    return dict(sorted(((key, round(ratio, 1)) for key, ratio in ratios), key=lambda each: each[1]))


def examine(name):
    make, options = (LAUNCHES | OVERSIZED)[name]
    case = make()
    ex = explored(case, "cuda", **options)
    # Triton words too many registers as too many threads.
    ours = [each.resource.replace("registers", "threads") for each in shortfalls(ex.variant)]
    found = {"fit": [next(iter(ours), "fits"), "fits"]}
    try:
        kernel = launch(case, options)
    except triton.OutOfResources as refusal:
        found["fit"][1] = refusal.name
        return found
    block = (kernel.function, 32 * kernel.metadata.num_warps, kernel.metadata.shared)
    theirs = driver.call("cuOccupancyMaxActiveBlocksPerMultiprocessor", *block)
    found["occupancy"], found["limit"] = (ex.resources["occupancy"], theirs), ex.resources["occupancy_limit"]
    lines = ex.lines("ptx")
    accesses = shared_accesses(ex.stages["ptx"], card_and_needs(ex.variant)[1].warps)
    found["ways"] = worst(
        ((lines[each.line - 1], each.kind), each.wavefronts / each.ideal) for each in accesses if each.ideal
    )
    rows = zip(map(INSTRUCTION.match, ex.stages["sass"].splitlines()), ex.lines("sass"), strict=True)
    found["sass"] = [(line, KINDS.get(row[1])) for row, line in rows if row]
    return found


def profiled():
    """For each launch, ncu's row for each instruction. Raises if it is absent or its counters are closed."""
    if not shutil.which("ncu"):
        raise RuntimeError("ncu is not installed.")
    command = [*NCU, sys.executable, "-m", "benchmarks.card_fit", "--launch"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    tables = printed.split('"Kernel Name"')[1:]
    if len(tables) != len(LAUNCHES):
        raise RuntimeError(f"ncu profiled {len(tables)} of {len(LAUNCHES)} launches: {printed[:500]}")
    return [list(csv.DictReader(table.splitlines()[1:])) for table in tables]


def report(what, pairs):
    print(f"{what}: {sum(ours == theirs for ours, theirs in pairs.values())} of {len(pairs)} agree")
    for name, (ours, theirs) in pairs.items():
        if ours != theirs:
            print(f"  {name}: we say {ours}, they say {theirs}")


def report_conflicts(found, tables):
    pairs = {}
    for name, rows in zip(LAUNCHES, tables, strict=True):
        theirs = worst(
            (key, int(row["L1 Wavefronts Shared"]) / ideal)
            for key, row in zip(found[name]["sass"], rows, strict=False)
            if key[1] and (ideal := int(row["L1 Wavefronts Shared Ideal"]))
        )
        ours = found[name]["ways"]
        pairs |= {(name, *key): (ours.get(key), ratio) for key, ratio in theirs.items()}
    report("Bank conflicts", {key: pair for key, pair in pairs.items() if key[2] != "cp.async"})
    # These can take more wavefronts than their shared addresses alone call for.
    report("Of asynchronous copies", {key: pair for key, pair in pairs.items() if key[2] == "cp.async"})
    conflicts = sum(theirs > 1 for _, theirs in pairs.values())
    print(f"  They are in {len({key[0] for key in pairs})} kernels. ncu sees a conflict in {conflicts}.")


def main():
    gpu = driver.present()
    if not gpu:
        print("Skipped: this machine has no NVIDIA GPU.")
        return
    print(f"{gpu.name}, Triton {triton.__version__}")
    names = [*OVERSIZED, *LAUNCHES]
    with ProcessPoolExecutor(12, multiprocessing.get_context("spawn")) as pool:
        found = dict(zip(names, pool.map(examine, names), strict=True))
    report("Does it fit", {name: each["fit"] for name, each in found.items()})
    print("  Refused for:", [each["fit"][1] for each in found.values() if each["fit"][1] != "fits"])
    report("Occupancy", {name: each["occupancy"] for name, each in found.items() if "occupancy" in each})
    print("  Limited by:", sorted({each["limit"] for each in found.values() if "limit" in each}))
    try:
        report_conflicts(found, profiled())
    except RuntimeError as error:
        print(f"Bank conflicts were not compared. {error}")


if __name__ == "__main__":
    if "--launch" in sys.argv:
        for make, options in LAUNCHES.values():
            launch(make(), options)
    else:
        main()
