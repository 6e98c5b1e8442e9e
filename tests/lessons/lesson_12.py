"""Lesson 12. Why is it slow?"""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"3 stages of `a`",
    r"^3 stages:  98,304 bytes, 2 at once",
    r"^8 stages: 262,144 bytes, 0 at once",
    r"Lower num_stages to 7",
    r"runs out of its 255 registers",
    r"^32 warps: +\d+ registers, +0 bytes spilled",
    r"^stride  3, banks in use 32, turns  1$",
    r"^stride  8, banks in use  4, turns  8$",
    r"^stride 32, banks in use  1, turns 32$",
]

OPTIONS = "DEPTH=32, num_stages=4"
POWER = "tl.exp2(exponent * tl.log2(shade))"

EXERCISES = [
    [
        right(OPTIONS, "DEPTH=64, num_stages=3"),
        wrong(OPTIONS, "num_stages=4", says="One program fits"),
        wrong(OPTIONS, "num_stages=1", says="num_stages"),
        wrong(OPTIONS, "TILE=64", says="Keep the tile"),
    ],
    [
        right("row_length = 63"),
        wrong("row_length = 64", says="32 turns"),
        wrong("row_length = 50", says="2 turns"),
        wrong("row_length = 33", says="from 48 to 64"),
    ],
    [
        right(POWER, "tl.exp(exponent * tl.log(shade))"),
        wrong(POWER, "tl.sqrt(shade)", says="exponent of 0.45"),
        wrong(POWER, "tl.exp2(0.45 * tl.log2(shade))", says="exponent of 0.5"),
        wrong(POWER, "tl.exp(exponent * tl.log2(shade))", says="out is wrong"),
    ],
]
