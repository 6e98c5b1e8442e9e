"""How many of other people's files open: `python -m benchmarks.outside_files FOLDER`.

FOLDER has a folder for each kind, and each file or folder in one of those is opened on its own. Of a file
with many kernels, the first, the middle and the last are compiled. A file counts by its worst kernel.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import explorer

COMPILES, STOPS, TEXTS, REFUSED, FAULT = OUTCOMES = (
    "whole",
    "stops in a pass",
    "texts only",
    "refused",
    "FAULT",
)


def outcome_of(ex, scratch):
    """FAULT is a bug of ours: an internal error, no text to show, or a saved copy that differs."""
    ex.save(scratch)
    error, loaded = ex.error, explorer.load(scratch)
    if (dict(loaded.stages), loaded.error) != (dict(ex.stages), error):
        return FAULT, "The saved copy differs."
    if not error:
        return COMPILES, ""
    if error.step == "open":
        return REFUSED, error.message
    if error.internal or not ex.program.text:
        return FAULT, str(error)
    return (TEXTS if error.ir_line else STOPS), str(error)


def try_file(path, scratch):
    try:
        found = explorer.open(path)
    except ValueError as refusal:
        return REFUSED, str(refusal)
    chosen = sorted({0, len(found) // 2, len(found) - 1})
    return max(
        (outcome_of(found[place], scratch) for place in chosen), key=lambda each: OUTCOMES.index(each[0])
    )


def main(folder):
    counts = {}
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(Path(folder).glob("*/*")):
            outcome, reason = try_file(path, Path(scratch, "copy.explorer"))
            counts.setdefault(path.parent.name, Counter())[outcome] += 1
            print(f"{outcome:16}{path.parent.name}/{path.name}  {' '.join(reason.split()):.300}", flush=True)
    if not counts:
        sys.exit(f"{folder} has no KIND/FILE in it.")
    total = sum(counts.values(), Counter())
    print(f"\n{'':12}{'files':>6}" + "".join(f"{outcome:>17}" for outcome in OUTCOMES))
    for kind, count in {**counts, "all": total}.items():
        print(f"{kind:12}{count.total():6}" + "".join(f"{count[outcome]:17}" for outcome in OUTCOMES))
    opened = total[COMPILES] + total[STOPS] + total[TEXTS]
    print(f"\n{opened} of {total.total()} open: {opened / total.total():.0%}")
    return int(bool(total[FAULT]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
