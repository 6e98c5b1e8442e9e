"""Lesson 9. Tensor-core matmul and pipelining."""

from tests.lessons.answers import right, wrong

SHOWS = [r"predicted: 16\nin the PTX: 16", r"scf\.for\n +ttg\.async_wait\n +tt\.dot\n +ttg\.async_copy"]

IEEE = 'input_precision="ieee"'
ROUNDED = "left.to(tl.float16).to(tl.float32), right, total"

EXERCISES = [
    [
        right("predicted_bytes = 48 * 1024"),
        wrong("4 - 1, 2", "4, 2", says="too many"),
        wrong("4 - 1, 2", "4 - 1, 1", says="too few"),
        wrong("64 * 64 * 2", "64 * 64 * 4", says="too many"),
        wrong('predicted_bytes = "48 KiB"', says="should be a number"),
    ],
    [
        right("roomy = roomy.with_options(num_warps=4)"),
        wrong("TILE=128, num_warps=8", "TILE=64, num_warps=2", says="Keep TILE at 128"),
        wrong("num_warps=8", "num_warps=2, num_stages=1", says="are spilled"),
        wrong("num_warps=8", "num_warps=64", says="threads"),
        wrong("num_warps=8", "num_warps=6", says="power of 2|power of two"),
        wrong('roomy = roomy.with_target("hip:gfx942").with_options(TILE=16)', says="same GPU"),
    ],
    [
        right(IEEE, "allow_tf32=False"),
        right(
            f"tl.dot(left, right, total, {IEEE})", "total + tl.sum(left[:, :, None] * right[None, :, :], 1)"
        ),
        wrong('"ieee"', '"tf32x3"', says="still in use"),
        wrong('"ieee"', '"fp32"', says="input_precision must be one of"),
        wrong(IEEE, "out_dtype=tl.float32", says="still in use"),
        wrong("left, right, total", ROUNDED, says="At the precision of float32"),
        wrong("right, total,", "right,", says="out is wrong"),
    ],
]
