"""Lesson 7. GPU layouts and coalescing."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"\(7,\), \(516,\)",
    r"n = 4095 +32 bits",
    r"100% used\n.* 12% used",
    r"#1 +1 conversions",
    r"^\[\[2048 2112 2176 ",
]

START = "tl.load(starts + tl.program_id(0))"
PROMISE = f"tl.multiple_of({START}, 256)"

EXERCISES = [
    [
        right("warp, lane = divmod((5 * 32 + 9) // 4, 32)"),
        wrong("1, 10", "0, 10", says="not in warp 0"),
        wrong("1, 10", "1, 9", says="not the lane"),
        wrong("1, 10", "10, 1", says="not in warp 10"),
    ],
    [
        right("BLOCK=1024, num_warps=4", "BLOCK=256, num_warps=1"),
        right("wide = wide.with_options(BLOCK=512, num_warps=2)"),
        wrong("BLOCK=1024", "BLOCK=8192", says="no programs"),
        wrong("BLOCK=1024", "BLOCK=512", says="64 bits"),
        wrong("BLOCK=1024, num_warps=4", "BLOCK=256, num_warps=8", says="16 bits"),
        wrong("wide = ex.with_options(BLOCK=512)", says="out is wrong"),
        wrong('wide = explore(copy, "cuda:80")[(8,)](x, 0 * x, 4096, BLOCK=512)', says="On halves, it is 64"),
    ],
    [
        right(PROMISE, f"{START} // 256 * 256"),
        right(
            PROMISE,
            START,
            "x + start + tl.arange(0, WIDTH)",
            "x + tl.multiple_of(start + tl.arange(0, WIDTH), 256)",
        ),
        right(PROMISE, START, "x + start +", "tl.multiple_of(x + start, 16) +"),
        wrong(", 256)", ", WIDTH)", says="is no multiple of 512"),
        wrong(PROMISE, START, "x + start +", "tl.multiple_of(x + start, 256) +", says="may begin at address"),
        wrong(", 256)", ", 2)", says="64 bits at a time"),
        wrong(PROMISE, f"{START} * 256", says="outside|past|wrong"),
        wrong(PROMISE, f"{START} // WIDTH * WIDTH", says="out is wrong"),
    ],
]
