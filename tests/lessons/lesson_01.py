"""Lesson 1. One kernel, every stage."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"with llvm-O3: match.*\nwithout it: +match",
    r"mlir-to-llvmir#1 failed",
    r"cell line 4: program",
    r"\[768 769 770\] … \[1021 1022 1023\]\n.* 232 lanes on",
    r"Line 4 is: tl\.store",
]

AFRESH = "explore(add)[({},)](x, y, np.zeros_like(x), {}, BLOCK=64)"

EXERCISES = [
    [
        right("ex.with_options(BLOCK=64)", AFRESH.format(16, 1000), "= 16", "= triton.cdiv(1000, 64)"),
        wrong("= 16", "= 15", says="15 programs is not"),
        wrong("= 16", "= '16'", says="should be a number"),
        wrong("BLOCK=64", "BLOCK=128", says="no block of 64"),
        wrong("ex.with_options(BLOCK=64)", AFRESH.format(4, 256), "= 16", "= 4", says="wrong in 744 of 1000"),
        wrong("smaller = ex.with_options(BLOCK=64).stages['ttir']", says="should be an exploration"),
    ],
    [
        right("offsets < n", "n - 1 >= offsets", "mask=inside),", "inside, other=0.0),"),
        wrong(
            *("x + offsets, mask=inside), mask=inside", "x + offsets)"),
            *("[grid](x, np.zeros_like(x), 1000, BLOCK=256)", "[(125,)](x, np.zeros_like(x), 1000, BLOCK=8)"),
            says="With n = 1000",
        ),
        right("    inside = offsets < n", "    offsets = tl.minimum(offsets, n - 1)", ", mask=inside", ""),
        wrong("offsets < n", "offsets <= n", says="With n = 1000"),
        wrong("offsets < n", "offsets < 1000", says="With n = 7"),
        wrong("x + offsets, mask=inside)", "x + offsets)", says="With n = 1000"),
        wrong("offsets < n", "tl.arange(0, BLOCK) < n", says="With n = 1000"),
    ],
    [
        right('culprit = "convert-linalg-to-loops"'),
        right("simple.steps", "ex.steps"),
        right("last + 1].name", "last + 1].id"),
        wrong('culprit = "one-shot-bufferize"', says="still there"),
        wrong('culprit = "canonicalize"', says="still there"),
        wrong('culprit = "convert-scf-to-cf"', says="no linalg.add before"),
        wrong('culprit = "linalg-to-loops"', says="Nearest: convert-linalg-to-loops"),
    ],
]
