"""What each CPU pass is worth: how many times slower a kernel runs with only that pass off.

With a path as its argument, it also draws the table there as an SVG chart.
"""

import math
import sys
from pathlib import Path

import explorer
from benchmarks.cpu_kernels import aligned, checked_launch, threads
from benchmarks.timing import cpu_name
from tests import kernels

CASES = {
    "add": kernels.add_case(1_000_003, 4096),
    "softmax": kernels.softmax_case(1823, 781),
    "layer norm": kernels.layer_norm_case(1151, 1000, 512),
    "matmul": kernels.matmul_case(512, 512, 512, (256, 128, 64)),
    "attention": kernels.attention_case(2, 512, blocks=(128, 64)),
}
WORTH_SHOWING = 1.1
LABEL, COLUMN, ROW = 190, 140, 22


def slowdowns(case: kernels.Case) -> dict[str, float]:
    checked_launch(aligned(case))
    ex = explorer.explore(case.kernel, expect={"out": case.expected})[case.grid](*case.args, **case.constants)
    rows = [row for row in ex.ablate(seconds=0.2).rows if row.status == "differs"]
    names = {step.id: step.name for step in ex.steps}
    # A name's steps are off together in its last row, when it has several.
    return {
        names[row.steps[0]]: row.ratio for row in sorted(rows, key=lambda row: len(row.steps)) if row.ratio
    }


def chart(passes: list[str], table: dict[str, dict[str, float]]) -> str:
    longest = max(math.log(ratio) for column in table.values() for ratio in column.values())
    marks = [
        f'<text x="{LABEL + i * COLUMN}" y="20" font-weight="bold">{name}</text>'
        for i, name in enumerate(table)
    ]
    for row, name in enumerate(passes):
        y = 30 + row * ROW
        marks.append(f'<text x="{LABEL - 10}" y="{y + 13}" text-anchor="end">{name}</text>')
        for i, column in enumerate(table.values()):
            if (ratio := column.get(name, 1)) >= WORTH_SHOWING:
                x, length = LABEL + i * COLUMN, (COLUMN - 50) * math.log(ratio) / longest
                marks.append(f'<rect x="{x}" y="{y + 2}" width="{length:.0f}" height="14" fill="#2f6fb5"/>')
                marks.append(f'<text x="{x + length + 4:.0f}" y="{y + 13}">{ratio:.1f}×</text>')
    size = f'width="{LABEL + COLUMN * len(table)}" height="{40 + ROW * len(passes)}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *marks, "</svg>\n"])


def main() -> None:
    print(cpu_name())
    with threads(1):
        table = {name: slowdowns(case) for name, case in CASES.items()}
    most = {name: max(column.get(name, 1) for column in table.values()) for c in table.values() for name in c}
    passes = sorted((name for name in most if most[name] >= WORTH_SHOWING), key=lambda name: -most[name])
    print(f"{'without':30}" + "".join(f"{name:>12}" for name in table))
    for name in passes:
        print(f"{name:30}" + "".join(f"{column.get(name, 1):11.2f}×" for column in table.values()))
    for path in sys.argv[1:]:
        Path(path).write_text(chart(passes, table), encoding="utf-8")


if __name__ == "__main__":
    main()
