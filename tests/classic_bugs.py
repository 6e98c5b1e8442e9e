"""Classic mistakes. Each kernel is wrong when `BUG` is true, and is its own right twin when it is not."""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import triton
import triton.language as tl

from explorer import explore
from tests.kernels import normal, numpy_softmax


@dataclass
class Bug:
    """`arguments` gives a grid, the arguments, and what `out` should hold. A `fault` shows without that."""

    kernel: Callable
    arguments: Callable
    fault: str | None

    def explored(self, buggy, expects=True, target="cpu", **options):
        grid, args, expected = self.arguments()
        launch = explore(self.kernel, target, {"out": expected} if expects else None)[grid]
        return launch(*args, BUG=buggy, **options)


BUGS = {}


def bug(arguments, fault=None):
    def register(function):
        BUGS[function.__name__] = Bug(triton.jit(function), arguments, fault)
        return BUGS[function.__name__].kernel

    return register


def launch(grid, *inputs, expected, scalars=(), fill=0):
    return grid, (*inputs, np.full_like(expected, fill, order="C"), *scalars), expected


STRAY, RACE = "out of bounds", "race"
X, ROWS, SQUARE = normal(100), normal(5, 27), normal(16, 16)
LEFT, RIGHT = normal(16, 40), normal(40, 16, seed=1)
BINS = np.random.default_rng(0).integers(0, 8, 64, np.int32)

# Masks


@bug(lambda: launch((5,), ROWS, expected=numpy_softmax(ROWS)), STRAY)
def softmax_without_a_load_mask(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 32)
    at = tl.program_id(0) * 27 + i
    row = tl.load(x + at) if BUG else tl.load(x + at, i < 27, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), i < 27)


@bug(lambda: launch((4,), X, expected=X * 2), STRAY)
def no_store_mask(x, out, BUG: tl.constexpr):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i, i < 100) * 2, None if BUG else i < 100)


@bug(lambda: launch((4,), X, expected=X * 2), STRAY)
def no_load_mask_with_right_results(x, out, BUG: tl.constexpr):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i, None if BUG else i < 100) * 2, i < 100)


@bug(lambda: launch((1,), X, expected=X.sum(keepdims=True)), STRAY)
def mask_off_by_one(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 128)
    tl.store(out, tl.sum(tl.load(x + i, i < 100 + BUG, 0)))


@bug(lambda: launch((4,), X, expected=X), STRAY)
def mask_on_the_lane_and_not_the_offset(x, out, BUG: tl.constexpr):
    lanes = tl.arange(0, 32)
    i = tl.program_id(0) * 32 + lanes
    inside = (lanes if BUG else i) < 100
    tl.store(out + i, tl.load(x + i, inside), inside)


@bug(lambda: launch((1,), -abs(X), expected=-abs(X).min(keepdims=True), fill=1))
def maximum_padded_with_zero(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 128)
    tl.store(out, tl.max(tl.load(x + i, i < 100, 0 if BUG else -float("inf"))))


@bug(lambda: launch((1,), ROWS, expected=ROWS.sum(0)), STRAY)
def masks_joined_by_or(x, out, BUG: tl.constexpr):
    r, c = tl.arange(0, 8)[:, None], tl.arange(0, 32)
    inside = (r < 5) | (c < 27) if BUG else (r < 5) & (c < 27)
    tl.store(out + c, tl.sum(tl.load(x + r * 27 + c, inside, 0), 0), c < 27)


@bug(lambda: launch((1,), X, expected=np.diff(X, prepend=np.float32(0))), STRAY)
def stencil_reads_before_the_start(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 128)
    earlier = tl.load(x + i - 1, (i < 100) & (i >= 1 - BUG), 0)
    tl.store(out + i, tl.load(x + i, i < 100) - earlier, i < 100)


@bug(lambda: launch((1,), X[:8], BINS - 1, expected=np.where(BINS > 0, X[BINS - 1], 0)), STRAY)
def gather_of_a_padding_index(table, indices, out, BUG: tl.constexpr):
    index = tl.load(indices + tl.arange(0, 64))
    tl.store(out + tl.arange(0, 64), tl.load(table + index, index >= -BUG, 0))


@bug(lambda: launch((1,), SQUARE, expected=np.where(np.tri(16), SQUARE, np.float32(-1e9))))
def causal_mask_without_the_diagonal(x, out, BUG: tl.constexpr):
    r, c = tl.arange(0, 16)[:, None], tl.arange(0, 16)
    tl.store(out + r * 16 + c, tl.where(c + BUG <= r, tl.load(x + r * 16 + c), -1e9))


# Strides


@bug(lambda: launch((5,), ROWS[:, :16], expected=ROWS[:, :16] + 1, scalars=[27]), STRAY)
def view_taken_for_contiguous(x, out, stride, BUG: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, 16)
    tl.store(out + row * 16 + i, tl.load(x + row * (16 if BUG else stride) + i) + 1)


@bug(lambda: launch((1,), X[:64:2], expected=X[:64:2], scalars=[2]), STRAY)
def step_ignored(x, out, step, BUG: tl.constexpr):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i * (1 if BUG else step)))


@bug(lambda: launch((16,), SQUARE, expected=SQUARE, scalars=[SQUARE.strides[0]]), STRAY)
def stride_in_bytes(x, out, stride, BUG: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, 16)
    tl.store(out + row * 16 + i, tl.load(x + row * (stride if BUG else stride // 4) + i))


@bug(lambda: launch((1,), SQUARE.T, expected=SQUARE.T, scalars=[1, 16]))
def strides_swapped(x, out, down, across, BUG: tl.constexpr):
    r, c = tl.arange(0, 16)[:, None], tl.arange(0, 16)
    at = r * across + c * down if BUG else r * down + c * across
    tl.store(out + r * 16 + c, tl.load(x + at))


@bug(lambda: launch((1,), SQUARE, expected=SQUARE), RACE)
def row_offset_missing_from_a_store(x, out, BUG: tl.constexpr):
    r, c = tl.arange(0, 16)[:, None], tl.arange(0, 16)
    tl.store(out + r * (0 if BUG else 16) + c, tl.load(x + r * 16 + c))


@bug(lambda: launch((1,), LEFT[:, :32], RIGHT[:32], expected=LEFT[:, :32] @ RIGHT[:32]))
def pointer_never_advanced(a, b, out, BUG: tl.constexpr):
    r, c = tl.arange(0, 16)[:, None], tl.arange(0, 16)
    left, right, total = a + r * 40 + c, b + r * 16 + c, tl.zeros((16, 16), tl.float32)
    for _ in range(2):
        total += tl.dot(tl.load(left), tl.load(right))
        left += 16
        right += 0 if BUG else 256
    tl.store(out + r * 16 + c, total)


# Tails


@bug(lambda: launch((1,), X, expected=X.sum(keepdims=True), scalars=[100]))
def loop_drops_the_last_block(x, out, n, BUG: tl.constexpr):
    total = tl.zeros((32,), tl.float32)
    for block in range(n // 32 if BUG else tl.cdiv(n, 32)):
        i = block * 32 + tl.arange(0, 32)
        total += tl.load(x + i, i < n, 0)
    tl.store(out, tl.sum(total))


@bug(lambda: launch(lambda meta: (3 if meta["BUG"] else 4,), X, expected=X))
def grid_rounded_down(x, out, BUG: tl.constexpr):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i, i < 100), i < 100)


@bug(lambda: launch((1,), LEFT, RIGHT, expected=LEFT @ RIGHT), STRAY)
def matmul_without_a_mask_on_k(a, b, out, BUG: tl.constexpr):
    r, c = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    total, depth = tl.zeros((16, 16), tl.float32), 48 if BUG else 40
    for k in range(0, 40, 16):
        left = tl.load(a + r * 40 + k + c, k + c < depth, 0)
        total = tl.dot(left, tl.load(b + (k + r) * 16 + c, k + r < depth, 0), total)
    tl.store(out + r * 16 + c, total)


@bug(lambda: launch((1,), X + 1, expected=(X + 1).var(keepdims=True)))
def padding_counted_in_a_variance(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 128)
    values = tl.load(x + i, i < 100, 0)
    centred = tl.where(i < (128 if BUG else 100), values - tl.sum(values) / 100, 0)
    tl.store(out, tl.sum(centred * centred) / 100)


# Races


@bug(lambda: launch((4,), abs(X[:64]), expected=abs(X[:64]).sum(keepdims=True)), RACE)
def total_without_an_atomic(x, out, BUG: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * 16 + tl.arange(0, 16)))
    if BUG:
        tl.store(out, tl.load(out) + part)
    else:
        tl.atomic_add(out, part)


@bug(lambda: launch((64,), BINS, expected=np.bincount(BINS).astype(np.int32)), RACE)
def histogram_without_an_atomic(x, out, BUG: tl.constexpr):
    count = out + tl.load(x + tl.program_id(0))
    if BUG:
        tl.store(count, tl.load(count) + 1)
    else:
        tl.atomic_add(count, 1)


@bug(lambda: launch((4,), X[:64], expected=X[:64]), RACE)
def blocks_overlap(x, out, BUG: tl.constexpr):
    start, i = tl.program_id(0), tl.arange(0, 16)
    tl.store(out + start * (1 if BUG else 16) + i, tl.load(x + start * 16 + i))


@bug(lambda: launch((2, 2), X[:64], expected=X[:64]), RACE)
def second_axis_forgotten(x, out, BUG: tl.constexpr):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(out + i + tl.program_id(1) * (0 if BUG else 32), tl.load(x + i + tl.program_id(1) * 32))


@bug(lambda: ((4,), (X[:64], X[:64].copy()), X[63::-1]), RACE)
def reversal_in_place(x, out, BUG: tl.constexpr):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(out + i, tl.load((out if BUG else x) + 63 - i))


@bug(lambda: launch((4,), SQUARE[:4], expected=SQUARE[:4].sum(0)), RACE)
def split_k_zeroes_its_own_output(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 16)
    if BUG and tl.program_id(0) == 0:
        tl.store(out + i, 0.0)
    tl.atomic_add(out + i, tl.load(x + tl.program_id(0) * 16 + i))


@bug(lambda: launch((4,), X[:4], X[:4] * 0, BINS[:1] * 0, expected=X[:4].sum(keepdims=True)), RACE)
def last_program_assumed_to_run_last(x, parts, done, out, BUG: tl.constexpr):
    tl.store(parts + tl.program_id(0), tl.load(x + tl.program_id(0)))
    tl.debug_barrier()
    if (tl.program_id(0) if BUG else tl.atomic_add(done, 1)) == 3:
        tl.store(out, tl.sum(tl.load(parts + tl.arange(0, 4), volatile=True)))


@bug(lambda: launch((4,), X[:4], BINS[:1] * 0, expected=X[:4].sum(keepdims=True)), RACE)
def lock_released_too_soon(x, lock, out, BUG: tl.constexpr):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    if BUG:
        tl.atomic_xchg(lock, 0)
    tl.store(out, tl.load(out, volatile=True) + tl.load(x + tl.program_id(0)))
    tl.debug_barrier()
    if not BUG:
        tl.atomic_xchg(lock, 0)


@bug(lambda: launch((1,), BINS, expected=np.bincount(BINS).astype(np.int32)), RACE)
def histogram_in_one_block(x, out, BUG: tl.constexpr):
    counts = out + tl.load(x + tl.arange(0, 64))
    if BUG:
        tl.store(counts, tl.load(counts) + 1)
    else:
        tl.atomic_add(counts, 1)


@bug(lambda: launch((4,), abs(X), BINS[:1] * 0, expected=abs(X).sum(keepdims=True)), RACE)
def work_queue_without_an_atomic_total(x, queue, out, BUG: tl.constexpr):
    task = tl.atomic_add(queue, 1)
    while task < 100:
        if BUG:
            tl.store(out, tl.load(out) + tl.load(x + task))
        else:
            tl.atomic_add(out, tl.load(x + task))
        task = tl.atomic_add(queue, 1)


# Accumulators


@bug(lambda: launch((1,), np.ones(4096, np.float16), expected=np.float32([4096])))
def half_precision_stalls(x, out, BUG: tl.constexpr):
    total = tl.zeros((), tl.float16 if BUG else tl.float32)
    for i in range(4096):
        total += tl.load(x + i)
    tl.store(out, total)


@bug(lambda: launch((1,), HALVES, expected=HALVES.astype(np.float32).sum(0)))
def half_precision_drifts(x, out, BUG: tl.constexpr):
    i, total = tl.arange(0, 16), tl.zeros((16,), tl.float16 if BUG else tl.float32)
    for row in range(16):
        total += tl.load(x + row * 16 + i)
    tl.store(out + i, total)


HALVES = abs(SQUARE).astype(np.float16)


@bug(lambda: launch((1,), SQUARE, expected=SQUARE.sum(0)))
def accumulator_overwritten(x, out, BUG: tl.constexpr):
    i, total = tl.arange(0, 16), tl.zeros((16,), tl.float32)
    for row in range(16):
        total = (0 if BUG else total) + tl.load(x + row * 16 + i)
    tl.store(out + i, total)


@bug(lambda: launch((1,), SQUARE, expected=np.exp(SQUARE - SQUARE.max(0)).sum(0)))
def online_softmax_never_rescales(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 16)
    peak, mass = tl.full((16,), -float("inf"), tl.float32), tl.zeros((16,), tl.float32)
    for row in range(16):
        values = tl.load(x + row * 16 + i)
        new_peak = tl.maximum(peak, values)
        mass = mass * (1 if BUG else tl.exp(peak - new_peak)) + tl.exp(values - new_peak)
        peak = new_peak
    tl.store(out + i, mass)


@bug(lambda: launch((1,), X[:16] + 200, expected=numpy_softmax(X[:16] + 200)), "NaN")
def softmax_overflows(x, out, BUG: tl.constexpr):
    row = tl.load(x + tl.arange(0, 16))
    weights = tl.exp(row if BUG else row - tl.max(row))
    tl.store(out + tl.arange(0, 16), weights / tl.sum(weights))


# Casts


@bug(lambda: launch((1,), X * 100, expected=np.clip(X * 100, -128, 127).astype(np.int8)), "cannot hold it")
def quantised_without_a_clamp(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 128)
    values = tl.load(x + i, i < 100, float("nan"))
    clamped = tl.where(values > 127, 127, tl.where(values < -128, -128, values))
    tl.store(out + i, (values if BUG else clamped).to(tl.int8), i < 100)


@bug(lambda: launch((1,), X[:64] * 9, expected=np.floor(X[:64] * 9).astype(np.int32)))
def truncation_taken_for_floor(x, out, BUG: tl.constexpr):
    values = tl.load(x + tl.arange(0, 64))
    tl.store(out + tl.arange(0, 64), (values if BUG else tl.floor(values)).to(tl.int32))


@bug(lambda: launch((1,), BINS << 20, expected=(BINS.astype(np.int64) << 20) ** 2))
def widened_after_the_overflow(x, out, BUG: tl.constexpr):
    values = tl.load(x + tl.arange(0, 64))
    tl.store(out + tl.arange(0, 64), values * (values if BUG else values.to(tl.int64)))


@bug(lambda: launch((1,), BRAIN, expected=BRAIN.astype(np.float32).var(keepdims=True)))
def small_error_from_a_narrow_input(x, out, BUG: tl.constexpr):
    values = tl.load(x + tl.arange(0, 64)).to(tl.float32)
    centred = values - tl.sum(values) / 64
    tl.store(out, tl.sum(centred * centred) / (63 if BUG else 64))


@bug(lambda: launch((1,), WIDE_ROW, expected=(WIDE_ROW / np.float32(WIDE_ROW).mean()).astype(BRAIN.dtype)))
def bf16_mean_over_the_block(x, out, BUG: tl.constexpr):
    i = tl.arange(0, 128)
    values = tl.load(x + i, i < 125, 0).to(tl.float32)
    tl.store(out + i, values / (tl.sum(values) / (128 if BUG else 125)), i < 125)


WIDE_ROW = abs(normal(125)).astype(ml_dtypes.bfloat16)
BRAIN = X[:64].astype(ml_dtypes.bfloat16)
