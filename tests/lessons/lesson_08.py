"""Lesson 8. Reductions and rounding."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"in order +409\.6157",
    r"reordered +409\.(?:59|60)",
    r"float16: \[2048",
    r"(?:shfl.*\n⋯\n){5}.*st\.shared",
    r"inf / inf gives NaN",
]

MAXIMUM = "tl.max(values, axis=0)"
CUT = 'gpu.edited(gpu.steps[-2].id, gpu.steps[-2].text.replace("bar.sync", "// ").replace("@%p", "// "))'

EXERCISES = [
    [
        right("1e8, -1e8", "1e20, -1e20"),
        right("tricky = [10**20, 1, -(10**20)]"),
        wrong("tricky[0], tricky[-1]", "tricky[0], tricky[1]", says="the sum is 62"),
        wrong("1e8, -1e8", "1e6, -1e6", says="the sum is 62"),
        wrong("1e8, -1e8", "np.inf, -np.inf", says="must be finite"),
        wrong("tricky = np.zeros(64, np.float32)", says="at least 1"),
    ],
    [
        right("gpu.with_options", 'ex.with_target("cuda:90").with_options'),
        wrong("num_warps=1", "num_warps=2", says="still meet"),
        wrong("num_warps=1", "num_warps=1, BLOCK=32", says="all 4096"),
        wrong("barrier_free = ex", says="NVIDIA"),
        wrong(f"barrier_free = {CUT}", says="cannot vouch"),
    ],
    [
        right("weights / tl.sum(weights, axis=0)", "tl.softmax(values)"),
        right("weights / tl.sum(weights, axis=0)", f"tl.exp(values - {MAXIMUM} - tl.log(tl.sum(weights)))"),
        wrong(MAXIMUM, "tl.min(values, axis=0)", says="For scores from"),
        wrong(MAXIMUM, "tl.sum(values, axis=0) / BLOCK", says="For scores from"),
        wrong(MAXIMUM, "100", says="For scores from -3"),
        wrong(MAXIMUM, "tl.max(tl.abs(values), axis=0)", says="For scores from -3"),
    ],
]
