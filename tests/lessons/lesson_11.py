"""Lesson 11. Debug a wrong kernel."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"program \(5, 0, 0\) loads x\[72\], which is out of bounds",
    r"x \+ 24 … 39",
    r"^match: out matches NumPy",
    r"wrong in 6 of 6 elements. The first is out\[0\] = 0.0",
    r"loads out\[0\], which program .* stores to .* That is a race",
    r"born at line 5, in program 5: inf / inf",
    r"^powers: .* inf ",
    r"to the power 88.7",
]

CENTRED = "tl.where(inside, values - tl.sum(values) / width, 0.0)"
ATOMIC = "tl.atomic_add(counts + label, 1, mask=inside)"
TERMS = "tl.where(chances > 0, chances * tl.log(chances), 0.0)"

EXERCISES = [
    [
        right(CENTRED, "(values - tl.sum(values) / width) * inside"),
        wrong(CENTRED, "tl.where(inside, values, 0.0) - tl.sum(values) / width", says="out is wrong"),
        wrong("centred) / width)", "centred) / BLOCK)", says="rows of 12 numbers"),
        wrong("columns < width", "columns < 12", says="rows of 7 numbers"),
    ],
    [
        right(ATOMIC, "tl.atomic_add(counts + label, inside.to(tl.int32))"),
        wrong(", 1, mask=inside)", ", 1)", says=r"counts\[0\]"),
        wrong("tl.atomic_add(", "tl.store(", says="counts is wrong"),
        wrong(
            ATOMIC,
            "tl.atomic_max(counts + label, tl.load(counts + label) + 1, inside)",
            says="counts is wrong",
        ),
    ],
    [
        right(TERMS, "chances * tl.log(tl.maximum(chances, 1e-30))"),
        wrong(TERMS, "(chances > 0) * chances * tl.log(chances)", says="NaN"),
        wrong("chances > 0", "chances >= 0", says="NaN"),
        wrong(TERMS, "chances * tl.log(chances + 1e-3)", says="out is wrong"),
    ],
]
