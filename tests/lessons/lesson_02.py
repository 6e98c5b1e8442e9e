"""Lesson 2. Reading TTIR."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"%n: i32 \{tt.divisibility = 16",
    r"iter_args",
    r"(?:.*mulf.*\n){3}[\s\S]*scf\.if",
    r"^\[0\. .*\n\[1\. .*\n(?:.*\n){3}\[5\. ",
]

REVERSED = "tl.load(x + (15 - lanes))"
SWAPPED = r"""
import re
dividing = ex.edited("symbol-dce", re.sub(r"arith.mulf (%\w+), (%\w+)", r"arith.divf \2, \1", ttir))
"""

EXERCISES = [
    [
        right('carried = len(["low", "high", "pointers"])'),
        wrong("carried = 2", says="Not 2"),
        wrong("carried = 4", says="Not 4"),
        wrong('carried = ["low", "high", "pointers"]', says="should be a number"),
    ],
    [
        right('dividing = ex.with_pass(lambda text: text.replace("mulf", "divf"), after="inline")'),
        right('"symbol-dce"', '"cse#1"'),
        wrong(SWAPPED, says="With factor = 3.0"),
        wrong("arith.divf", "arith.div", says="not valid"),
        wrong("arith.divf", "arith.divsi", says="must be signless"),
        wrong("dividing = explore(scale)[(2,)](x, 0 * x, 1 / 3, 100, BLOCK=64)", says="With factor = 3.0"),
        wrong('dividing = ttir.replace("mulf", "divf")', says="should be an exploration"),
    ],
    [
        right(REVERSED, "tl.flip(tl.load(x + lanes), 0)"),
        right(
            f"out + lanes, {REVERSED} - tl.load(x + lanes)",
            f"out + 15 - lanes, tl.load(x + lanes) - {REVERSED}",
        ),
        wrong(f"{REVERSED} - tl.load(x + lanes)", f"tl.load(x + lanes) - {REVERSED}", says="yours gives"),
        wrong(REVERSED, "tl.load(x + 15)", says="yours gives"),
        wrong("15 - lanes", "16 - lanes", says=r"x\[16\]|past|outside"),
        wrong("tl.store(out", "tl.store(x", says="writes to x"),
    ],
]
