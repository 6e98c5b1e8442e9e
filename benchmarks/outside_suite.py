"""Scores the CPU backend on the language tests that triton-cpu runs on a CPU.

CHECKOUT is a checkout of github.com/triton-lang/triton-cpu, and is only read. Options that are not listed
go to pytest. Set TRITON_INTERPRET=1 to score Triton's interpreter instead. Skips and expected failures are
counted apart, and a function passes when all its other cases do.
"""

import argparse
import hashlib
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import torch
import triton
from packaging.version import Version

# Only the `cpu`-marked tests of these files count.
MARKED = ("test_core.py", "test_tensor_descriptor.py")
# These have no markers: triton-cpu's CI runs them whole.
UNMARKED = ("test_annotations.py", "test_conversions.py", "test_random.py", "test_standard.py")

# Cases that no backend can pass before the given Triton version. None is known for 3.8+.
DRIFT = {
    r"test_cat\[False-": (3, 7),  # tl.cat(can_reorder=False)
    r"test_(un)?squeeze\[": (3, 7),  # tl.squeeze, tl.unsqueeze
    r"test_load_cache_modifier\[\.cs\]": (3, 8),  # the ".cs" load modifier
    r"test_sort\[\w+-\w+-8-(?!1-1\])": (3, 8),  # tl.topk(descending=...)
}


def function_of(nodeid: str) -> str:
    return nodeid.partition("[")[0].rpartition("/")[2]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sample", type=int, default=0)
    parser.addoption("--sample-seed", type=int, default=0)


def pytest_configure() -> None:
    """Give stock Triton's test helpers what only the fork has."""
    from triton import _internal_testing as helpers

    def is_cpu() -> bool:
        target = helpers.get_current_target()
        return target is not None and target.backend == "cpu"

    helpers.is_cpu = is_cpu
    for name in ("is_hip_rdna3", "is_hip_rdna4"):  # Triton 3.6 lacks these.
        vars(helpers).setdefault(name, lambda: False)
    helpers.default_alloc_fn = lambda size, *_: torch.empty(size, dtype=torch.int8)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Keep the CPU tests. Ranking by hash makes a larger sample contain a smaller one."""
    drifted = [pattern for pattern, since in DRIFT.items() if Version(triton.__version__).release < since]
    cases: dict[str, list[str]] = defaultdict(list)
    for item in items:
        claimed = item.path.name in UNMARKED or item.get_closest_marker("cpu")
        if claimed and not any(re.match(pattern, item.name) for pattern in drifted):
            cases[function_of(item.nodeid)].append(item.nodeid)

    def rank(nodeid: str) -> bytes:
        return hashlib.sha256(f"{config.option.sample_seed} {nodeid}".encode()).digest()

    limit = config.option.sample or None
    kept = {nodeid for ids in cases.values() for nodeid in sorted(ids, key=rank)[:limit]}
    items[:] = [item for item in items if item.nodeid in kept]


class Score:
    """A pytest plugin that keeps one outcome per case; a crash is a failure."""

    def __init__(self) -> None:
        self.outcomes: dict[str, str] = {}
        self.reasons: dict[str, str] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.outcome
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            reason = " ".join(str(crash.message if crash else report.longrepr).split())
            self.reasons.setdefault(function_of(report.nodeid), reason[:140])

    def show(self) -> None:
        functions: dict[str, Counter[str]] = defaultdict(Counter)
        for nodeid, outcome in self.outcomes.items():
            functions[function_of(nodeid)][outcome] += 1
        scored = {name: n["passed"] + n["failed"] for name, n in functions.items()}
        for name, reason in sorted(self.reasons.items()):
            print(f"FAIL {name} {functions[name]['failed']}/{scored[name]}  {reason}")
        ran = sum(count > 0 for count in scored.values())
        total, cases = Counter(self.outcomes.values()), sum(scored.values())
        print(
            f"functions {ran - len(self.reasons)}/{ran}  cases {total['passed']}/{cases} "
            f"({total['passed'] / max(cases, 1):.1%})  skipped {total['skipped']}"
        )


def run(arguments: list[str]) -> int:
    """The tests run in a worker that restarts after a crash, with this module as a plugin."""
    sys.dont_write_bytecode = True
    os.environ.update(PYTHONDONTWRITEBYTECODE="1", PYTHONHASHSEED="0")
    options = ["-p", "benchmarks.outside_suite", "-p", "no:cacheprovider", "-q", "--tb=line", "--no-summary"]
    options += ["-n", "1", "--max-worker-restart=100000"]
    options += ["--timeout=120", "--timeout-method=thread"]
    score = Score()
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("TRITON_CACHE_DIR", cache)
        status = pytest.main(options + arguments, plugins=[score])
    if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) and score.outcomes:
        score.show()
    return int(status)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--sample", type=int, default=0, help="most cases per test function")
    parser.add_argument("--seed", type=int, default=0, help="seed of the sample")
    parser.add_argument("--extra", action="store_true", help="run more than test_core.py")
    args, rest = parser.parse_known_args()
    folder = args.checkout / "python/test/unit/language"
    if not (folder / MARKED[0]).is_file():
        parser.error(f"{args.checkout} is not a checkout of triton-cpu")
    files = [str(folder / name) for name in (MARKED + UNMARKED if args.extra else MARKED[:1])]
    options = ["--device=cpu", f"--sample={args.sample}", f"--sample-seed={args.seed}"]
    return run([*files, f"--rootdir={args.checkout}", *options, *rest])


if __name__ == "__main__":
    sys.exit(main())
