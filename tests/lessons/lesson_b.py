"""Notebook B. Specialisation and ahead-of-time linking."""

from tests.lessons.answers import right, wrong

SHOWS = [r"\*fp32:16, \*fp32:16, i32:16, 1, 1024", r"ld\.global\.v4", r"equal to NumPy: True|Not built"]

EXERCISES = [
    [
        right('modest = "*fp32:16,*fp32,i32:16,1,1024"'),
        wrong('modest = "*fp32:16, *fp32:16, i32:16, 1, 1024"', says="one hint can still go"),
        wrong("i32:16", "4096", says="A fixed n"),
        wrong("i32:16", "i32", says="no longer wide"),
        wrong("*fp32:16, *fp32", "*fp32, *fp32:16", says="no longer wide"),
        wrong("i32:1, ", "", says="has 4 entries"),
    ],
    [
        right("call = [x[4:], out[8:], np.int32(7), 1]"),
        wrong("1000", "2048", says="reaches the dense"),
        wrong("(x,", "(x[1:],", says="aligned"),
        wrong("1000, 1", "1024, 2", says="stride at 1"),
        wrong("1000", "4095", says="cannot hold"),
        wrong("(x,", "(list(x),", says="NumPy arrays"),
    ],
    [
        right('between = "*fp32,*fp32,i32,i32:1,1024"'),
        wrong('between = GENERAL.replace(" ", "")', says="already"),
        wrong('"*fp32,', '"*fp32:16,', says="should reach your variant"),
        wrong("i32, i32:1", "i32:16, i32:1", says="should reach your variant"),
        wrong("i32:1", "i32:16", says="should reach"),
        wrong("1024", "512", says="Keep BLOCK"),
    ],
]
