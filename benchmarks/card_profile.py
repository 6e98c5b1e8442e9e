"""On an NVIDIA GPU: profile() against Nsight Compute's sampling of the same cubins.

Nsight Compute finds each sample's Python line itself, in the cubin's line table.
"""

import importlib
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import triton

import explorer
from benchmarks.card_kernels import LAUNCHES, product
from explorer.running.guards import GuardedInputs
from explorer.targets.gpu import driver
from tests.kernels import add_case, attention_case, layer_norm_case, softmax_case
from tests.targets.gpu import crowded

# ncu samples one launch, so these fill the card for long enough.
LARGER = {
    "add": partial(add_case, 1 << 23, 1024),
    "softmax": partial(softmax_case, 2048, 4096),
    "softmax, spilling": partial(softmax_case, 1024, 8192),
    "layer norm": partial(layer_norm_case, 2048, 4096, 1024),
    "matmul": product((128, 128, 64), size=2048),
    "matmul, ragged": product((64, 64, 32), size=1500),
    "matmul, fp32": product((64, 64, 32), np.float32, 2048),
    "matmul, ieee": partial(crowded.product_case, False, "ieee", 2048),
    "matmul, descriptors": partial(crowded.specialised_product_case, 2048),
    "attention": partial(attention_case, 32, 1024, 64, (128, 64), np.float16),
    "attention, fp32": partial(attention_case, 16, 1024, 32, (64, 32), np.float32),
    "transpose": partial(crowded.transpose_case, tiles=2048),
    "running sum": partial(crowded.running_sum_case, programs=4096),
    "look-up, stride 8": partial(crowded.look_up_case, 8, programs=8192),
}
SECONDS = 0.4
STALLED = "smsp__pcsamp_warps_issue_stalled_"


def save(folder, name, case, options):
    ex = explorer.explore(case.kernel, "cuda", expect={})[case.grid](*case.args, **case.constants, **options)
    job = (ex.variant.target, ex.program, ex.variant.compile().outline(), ex.variant.specialisation.inputs)
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(job))
    ex.save(folder / f"{name}.explorer")
    return job


def prepare(folder, name):
    save(folder, name, LARGER[name](), LAUNCHES[name][1])


def launch_all(folder):
    for file in sorted(folder.glob("*.pickle")):
        target, program, trace, inputs = pickle.loads(file.read_bytes())
        target.launch(program, trace, GuardedInputs(inputs).call)


def ask_ncu(folder):
    """By launch, its shares of samples by line and by stall reason. Raises RuntimeError if ncu cannot say."""
    readers = [*Path("/opt/nvidia").glob("nsight-compute/*/extras/python")]
    readers += Path("/usr/local").glob("cuda*/nsight-compute*/extras/python")
    if not (shutil.which("ncu") and readers):
        raise RuntimeError("ncu is not installed.")
    report = folder / "all.ncu-rep"
    flags = ["--clock-control", "none", "--section", "SourceCounters", "--force-overwrite", "-o", report]
    command = ["ncu", *flags, sys.executable, "-m", "benchmarks.card_profile", "--launch", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode or not report.exists():
        raise RuntimeError(f"ncu failed: {done.stdout[-500:]}{done.stderr[-500:]}")
    sys.path.append(str(max(readers)))
    context = importlib.import_module("ncu_report").load_report(str(report))
    ranges = map(context.range_by_idx, range(context.num_ranges()))
    actions = [each.action_by_idx(index) for each in ranges for index in range(each.num_actions())]
    names = [file.stem for file in sorted(folder.glob("*.pickle"))]
    return dict(zip(names, map(shares_in, actions), strict=True))


def shares_in(action):
    lines, stalls = Counter(), Counter()
    for name in action.metric_names():
        if name.startswith(STALLED) and not name.endswith("_not_issued"):
            metric = action.metric_by_name(name)
            for index in range(metric.num_instances()):
                source = action.source_info(metric.correlation_ids().as_uint64(index))
                lines[source.line() if source else None] += metric.as_uint64(index)
                stalls[name.removeprefix(STALLED)] += metric.as_uint64(index)
    return [{key: count / each.total() for key, count in each.most_common()} for each in (lines, stalls)]


def top(shares):
    return max(shares, key=shares.get)


def compare(ours, theirs):
    """Whether the largest is the same, and the most that any share differs by."""
    gap = max(abs(ours.get(key, 0) - theirs.get(key, 0)) for key in ours.keys() | theirs.keys())
    text = f"{top(ours)} {ours[top(ours)]:.1%} / {top(theirs)} {theirs[top(theirs)]:.1%}, within {gap:.1%}"
    return top(ours) == top(theirs), text


def main(folder):
    gpu = driver.present()
    if not gpu:
        print("Skipped: this machine has no NVIDIA GPU.")
        return
    print(f"{gpu.name}, Triton {triton.__version__}. Ours / ncu's.")
    with ProcessPoolExecutor(len(LARGER), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(prepare, folder), LARGER))
    try:
        answers = ask_ncu(folder)
    except RuntimeError as error:
        print(f"Nothing was compared. {error}")
        return
    agreed = Counter()
    for name, (lines, stalls) in answers.items():
        try:
            profile = explorer.load(folder / f"{name}.explorer").profile(SECONDS)
        except ValueError as error:
            print(f"{name}: {error}")
            continue
        (same_line, by_line), (same_stall, by_stall) = map(
            compare, (profile.lines, profile.stalls), (lines, stalls)
        )
        agreed.update(line=same_line, stall=same_stall)
        print(f"{name:20} line {by_line}; {by_stall}; {profile.samples:,} samples", *profile.notes)
        waits = [(each, each.stalls.get("long_scoreboard", 0)) for each in profile.instructions]
        traced = sum(share for each, share in waits if each.waits_for)
        print(f"{'':20} {traced:.1%} of {sum(share for _, share in waits):.1%} is traced to its load")
    print(
        f"Of {len(LARGER)}: the hottest line agrees in {agreed['line']}, the top stall in {agreed['stall']}."
    )


if __name__ == "__main__":
    if "--launch" in sys.argv:
        launch_all(Path(sys.argv[-1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
