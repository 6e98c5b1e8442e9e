"""Lesson 5. Bufferisation, loops and fusion."""

from tests.lessons.answers import right, wrong

SHOWS = [r"^8 loops", r"mulf %\w+, %gain", r"kernel: +\[1\. 2\. 2\.", r"as_index %x[\s\S]*scf\.if"]

SWAP = (
    "rows = reordered.split('\\n')\nrows[{0}], rows[{1}] = rows[{1}], rows[{0}]\nreordered = '\\n'.join(rows)"
)

EXERCISES = [
    [
        right(SWAP.format(3, 4)),
        right("  %sum", "\n    // Nothing needs %a now.\n    %sum"),
        wrong(SWAP.format(4, 5), says="does not dominate"),
        wrong("reordered = reordered.replace('mul ins(%a', 'mul ins(%sum')", says="Change only the order"),
        wrong("reordered = reordered.replace('outs(%a', 'outs(%b')", says="Change only the order"),
        wrong("return %result", "return %sum", says="Change only the order"),
    ],
    [
        right('thrifty = ex.with_pass("buffers-to-stack", after="one-shot-bufferize")'),
        wrong('thrifty = ex.with_options(preset="fast")', says="One switch is enough"),
        wrong('thrifty = ex.with_enabled("fuse-elementwise")', says="calls of malloc"),
        wrong('thrifty = ex.without("buffer-deallocation-pipeline")', says="calls of malloc"),
        wrong('stack")', 'stack").with_pass("cse", after="inline")', says="changed 2 steps"),
        wrong(
            'thrifty = ex.with_pass("buffers-to-stack", after="inline")', says="works on the llvm-mlir stage"
        ),
    ],
    [
        right('sweeps = len(["sum", "maximum", "result"])'),
        wrong("sweeps = 2", says="Not 2"),
        wrong("sweeps = 4", says="Not 4"),
        wrong('sweeps = "three"', says="should be a number"),
    ],
]
