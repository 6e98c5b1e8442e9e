"""Lesson 13. Capstone: attention."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"^match, in [\d.]+ ms\n(?s:.*)^match, in [\d.]+ ms\n[\d.]+ times as fast",
    r"^trip 1: top [\d.]+, shrink 0.00",
    r"^trip \d: top [\d.]+, shrink 1.00",
    r"not-pipelined(?s:.*)Give it at least 64 rows(?s:.*)^No known cause of slowness",
    r"^Equal to NumPy: True",
]

HIDDEN = 'tl.where(columns[None, :] < n, scores, -float("inf"))'
END = "(tl.program_id(0) + 1) * QUERIES"

EXERCISES = [
    [
        right(HIDDEN, "scores + tl.where(columns < n, 0.0, -1e30)[None, :]"),
        wrong(HIDDEN, "scores", says="n = 50: out is wrong"),
        wrong(HIDDEN, "tl.where(columns[None, :] < n, scores, 0.0)", says="n = 50: out is wrong"),
        wrong("total[:, None], rows[:, None] < n)", "total[:, None])", says="out of bounds"),
    ],
    [
        right(END, "tl.max(rows) + 1"),
        wrong(END, "n", says="loads key 95"),
        wrong(END, "(tl.program_id(0) + 1) * KEYS", says="out is wrong|out of bounds"),
        wrong("columns[None, :] <= rows", "columns[None, :] < rows", says="out is wrong"),
    ],
    [
        right("wide = wide.with_options(KEYS=32, num_stages=2)"),
        wrong("KEYS=32", "num_stages=1", says="not-pipelined|spills"),
        wrong("KEYS=32", "KEYS=32, QUERIES=16", says="no-tensor-cores"),
        wrong("wide = sound", says="Keep rows of 256"),
    ],
]
