"""Lesson 4. From pointers to linalg."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"sizes: \[\], strides",
    r"^one pointer a lane .* match\nas a block .* match$",
    r"strides: \[100, 1\]",
    r"strides: \[200, 3\]",
    r"sizes: \[8\], strides",
    r"sparse\n\[\[ +0 +3 .*\n \[200 ",
    r"picked\n\[\[ *700 +701 .*\n \[ *100 ",
]

STORE = "tl.store(out + offsets, tl.load(x + 2 * offsets))"
PAIRS = "tl.load(x + tl.arange(0, 2 * BLOCK)).reshape(BLOCK, 2)"
ONE_BY_ONE = "for i in tl.static_range(BLOCK):\n        tl.store(out + i, tl.load(x + 2 * i))"
MAP = '"-> (d0, d2)", "-> (d2, d0)"'
RELAUNCHED = 'turned = explore(layer)[(1,)](a.T.copy(), w, b, np.zeros_like(b), preset="reference")'

EXERCISES = [
    [
        right("offset, strides = 2 * 50 + 1, (50 + 3, 3)"),
        wrong("101", "100", says="not the offset"),
        wrong("[53, 3]", "[50, 3]", says="not the strides"),
        wrong("[53, 3]", "[3, 53]", says="not the strides"),
        wrong("[53, 3]", "53", says="two numbers"),
    ],
    [
        right("tl.load(x + 2 * offsets)", f"tl.split({PAIRS})[0]"),
        right("2 * offsets", "offsets + offsets"),
        wrong("2 * offsets", "2 * offsets + 1", says="out is wrong"),
        wrong("2 * offsets", "offsets", says="out is wrong"),
        wrong("tl.arange(0, BLOCK)", "tl.arange(0, 64)", says="With BLOCK = 16"),
        wrong(STORE, ONE_BY_ONE, says="single elements"),
    ],
    [
        right(MAP, '"(d0, d1, d2) -> (d0, d2)", "(i, j, k) -> (k, i)"'),
        wrong(MAP, '"-> (d2, d1)", "-> (d1, d2)"', says="That is not"),
        wrong(MAP, '"d2) -> (d0, d1)", "d2) -> (d1, d0)"', says="That is not"),
        wrong(MAP, '"-> (d0, d2)", "-> (d3, d0)"', says="not valid"),
        wrong(RELAUNCHED, says="That is not"),
    ],
]
