"""Lesson 6. LLVM IR and assembly."""

from tests.lessons.answers import right, wrong

SHOWS = [
    r"phi float",
    r"cannot prove it is safe to reorder",
    r"vectorize-matmul +[\d.]+ GFLOP/s",
    r"safe to reorder.* total = tl\.dot",
    r"load from a, .*trip 3 of 6",
]

EXERCISES = [
    [
        right("8 * registers", "registers * 256 / 32"),
        wrong("elements = 8 * registers", "registers += 2", says="Count the different"),
        wrong("8 * registers", "16 * registers", says="not the elements"),
        wrong("8 * registers", "128 * 128", says="not the elements"),
    ],
    [
        right("unfused = optimised.with_options(enable_fp_fusion=False)"),
        wrong('unfused = optimised.without("llvm-O3")', says="still uses it"),
        wrong('unfused = optimised.without("fuse-elementwise")', says="still uses it"),
        wrong('unfused = optimised.with_options(arch="aarch64")', says="still uses it"),
        wrong("optimised.", "fast.", says="One switch is enough"),
    ],
    [
        right('"= fadd ", "= fadd reassoc "', '"fadd contract", "fadd contract reassoc"'),
        wrong("permitted = swapped", says="without the flag"),
        wrong("permitted = vectorised", says="Add one pass"),
        wrong('after="mlir-to-llvmir"', 'after="llvm-O3"', says="without the flag"),
        wrong('"= fadd reassoc "', '"= reassoc fadd "', says="not valid"),
        wrong("return text.replace", "text.replace", says="must return the new IR"),
    ],
]
