"""Compares an array with what it should hold, within a tolerance that suits its type."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from explorer.frontend.arguments import numpy_dtype

# A few roundings' worth. fp64 is no tighter because Triton passes a Python float as fp32.
TOLERANCES = {
    "float64": 1e-7,
    "float32": 1e-4,
    "tf32": 1e-2,
    "float16": 1e-2,
    "bfloat16": 4e-2,
    "float8_e4m3fn": 0.125,
    "float8_e4m3fnuz": 0.125,
    "float8_e5m2": 0.25,
    "float8_e5m2fnuz": 0.25,
}
_SCALE_SAMPLE = 100_003
_CHUNK = 1 << 16
_NOISE_MARGIN = 4
_TOO_FEW_TO_SHOW_NOISE = 64
_TOO_FEW_TO_SHOW_BIAS = 16
_FILL_SHARE = 0.1  # One size that more of an array has than this is a fill.


@dataclass(frozen=True, eq=False)
class ArrayComparison:
    """An array beside its reference. An element is wrong if off by more than atol + rtol × |expected|."""

    name: str
    actual: np.ndarray = field(repr=False)
    expected: np.ndarray = field(repr=False)
    wrong: np.ndarray = field(repr=False)
    count: int
    max_error: float
    rtol: float
    atol: float

    @property
    def first_wrong(self) -> tuple[int, ...] | None:
        return (
            tuple(map(int, np.unravel_index(self.wrong.argmax(), self.wrong.shape))) if self.count else None
        )

    def __str__(self) -> str:
        index = self.first_wrong
        if index is None:
            return f"{self.name}: max error {self.max_error:.3g}"
        return (
            f"{self.name} is wrong in {self.count} of {self.wrong.size} elements. The first is "
            f"{self.name}[{', '.join(map(str, index))}] = {self.actual[index]!s}, where "
            f"{self.expected[index]!s} is expected "
            f"(max error {self.max_error:.3g}, rtol {self.rtol:.3g}, atol {self.atol:.3g})."
        )


def check_tolerance(name: str, value: float | None) -> None:
    if value is not None and not (isinstance(value, int | float | np.number) and 0 <= value < math.inf):
        raise ValueError(f"{name} must be a finite number that is not negative, not {value!r}.")


def usual_rtol(dtype: str, used: Iterable[str] = ()) -> float:
    """Integers are exact. A float is as good as the coarsest type used to make it; fp8 inputs are widened."""
    if dtype not in TOLERANCES:
        return 0.0
    return max(
        TOLERANCES.get(name, 0.0) for name in (dtype, *(name for name in used if "float8" not in name))
    )


def compare(
    name: str, actual: np.ndarray, expected: np.ndarray, usual: float, rtol: float | None, atol: float | None
) -> ArrayComparison:
    """`usual` is the relative tolerance if none is given. The absolute one follows the values."""
    if actual.dtype.name in TOLERANCES:
        expected = _rounded(expected, actual.dtype)
    if rtol is None:
        rtol = 0.0 if atol == 0 else usual
    if atol is None:
        atol = _usual_atol(actual, expected, rtol) if rtol else 0.0
    wrong, worst = np.zeros(actual.size, bool), 0.0
    for part, errors, sizes in _errors(actual, expected):
        with np.errstate(invalid="ignore"):
            wrong[part] = (errors > 0) & ~(np.isfinite(errors) & (errors <= atol + rtol * sizes))
        worst = max(worst, float(errors.max()))
    return ArrayComparison(
        name, actual, expected, wrong.reshape(actual.shape), int(wrong.sum()), worst, rtol, atol
    )


def differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Where two arrays of one type do not hold the same bits."""
    bits = f"u{first.itemsize}"
    return np.asarray(first.view(bits) != second.view(bits))


def too_large_for(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Where a finite value would overflow a type of float."""
    if np.can_cast(values.dtype, dtype) and dtype.itemsize > 1:
        return np.zeros(values.shape, bool)
    with np.errstate(all="ignore"):
        return np.isfinite(values) & ~np.isfinite(values.astype(dtype))


def bias(comparison: ArrayComparison) -> float:
    """The median relative error, if nine elements in ten err to one side, which rounding does not. Else 0."""
    actual, expected = _sample(comparison.actual), _sample(comparison.expected)
    usable = np.isfinite(actual) & np.isfinite(expected) & _is_telling(np.abs(expected))
    errors = actual[usable] / expected[usable] - 1
    if errors.size < _TOO_FEW_TO_SHOW_BIAS or max((errors > 0).mean(), (errors < 0).mean()) < 0.9:
        return 0.0
    return float(np.median(errors))


def swamped(comparison: ArrayComparison) -> np.ndarray:
    """Where small elements agree only by an `atol` that large ones set, if too many for it to be chance.

    Terms that cancel leave a result within t of zero about as often as t goes into the typical size.
    """
    actual, expected, rtol, atol = comparison.actual, comparison.expected, comparison.rtol, comparison.atol
    found, size = np.zeros(actual.size, bool), typical_size(expected)
    least = _least_atol(actual, size, rtol)
    if atol > least:
        for part, errors, sizes in _errors(actual, expected):
            found[part] = (errors > least + rtol * sizes) & (sizes < atol)
        found &= found.sum() > 2 + 5 * actual.size * atol / size
    return found.reshape(actual.shape)


def seems_rounded_to(values: np.ndarray, dtype: str) -> bool:
    """Whether all the values fit a narrower type, and are not so round that they would fit almost any."""
    with np.errstate(all="ignore"):
        sample = _sample(values)
        narrow = sample.astype(numpy_dtype(dtype))
        uses_last_bits = (narrow.view(f"u{narrow.itemsize}") & 0xF).any()
        return bool(uses_last_bits) and np.array_equal(narrow.astype(np.float64), sample, equal_nan=True)


def _rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """As a kernel would store them. A cast to fp8 saturates, where NumPy's gives NaN or infinity."""
    with np.errstate(all="ignore"):
        if dtype.itemsize == 1 and (beyond := too_large_for(values, dtype)).any():
            every = np.arange(256, dtype=np.uint8).view(dtype).astype(np.float64)
            values = np.where(beyond, np.copysign(every[np.isfinite(every)].max(), values), values)
        return values.astype(dtype, copy=False)


def _errors(actual: np.ndarray, expected: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Each chunk that differs, with its errors and the sizes of its expected values."""
    flat_actual, flat_expected = actual.reshape(-1), expected.reshape(-1)
    for start in range(0, actual.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        given, right = flat_actual[part], flat_expected[part]
        with np.errstate(all="ignore"):
            if given.dtype == right.dtype and np.array_equal(given, right):
                continue
            got, wanted = given.astype(np.float64), right.astype(np.float64)
            if given.dtype.kind in "iu" and right.dtype.kind in "iu":
                same = given == right  # fp64 cannot tell large integers apart.
                errors = np.maximum(np.abs(got - wanted), 1)
            else:
                same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
                errors = np.abs(got - wanted)
        yield part, np.where(same, 0, np.where(np.isnan(errors), np.inf, errors)), np.abs(wanted)


def _usual_atol(actual: np.ndarray, expected: np.ndarray, rtol: float) -> float:
    """Room for a small result of large terms that cancel, which keeps the terms' errors.

    Such errors show in the elements that agree too. So the room is what those show, and a large element that
    is right excuses nothing. It lies between what suits values of size 1 and `rtol` times the typical size.
    """
    size = typical_size(expected)
    room, most = _least_atol(actual, size, rtol), rtol * size
    for _, errors, sizes in _errors(actual, expected):
        if room >= most:
            break
        agreeing = (errors <= rtol * sizes) & (sizes <= _NOISE_MARGIN * size)
        room = max(room, _NOISE_MARGIN * float(errors.max(initial=0, where=agreeing)))
    return min(room, most)


def _least_atol(actual: np.ndarray, size: float, rtol: float) -> float:
    fine = rtol if actual.size < _TOO_FEW_TO_SHOW_NOISE else min(rtol, TOLERANCES["float32"])
    tiniest = np.ones((), f"u{actual.itemsize}").view(actual.dtype)
    return max(fine * min(size, 1), float(tiniest))


def _sample(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return values.flat[:: values.size // _SCALE_SAMPLE | 1].astype(np.float64)


def _is_telling(sizes: np.ndarray) -> np.ndarray:
    """Leaves out zeros, what is not finite, and all but one of each fill."""
    telling = np.isfinite(sizes) & (sizes > 0)
    distinct, firsts, counts = np.unique(sizes, return_index=True, return_counts=True)
    for fill in np.flatnonzero(counts > _FILL_SHARE * telling.sum()):
        telling[firsts[fill] + 1 :] &= sizes[firsts[fill] + 1 :] != distinct[fill]
    return telling


def typical_size(values: np.ndarray) -> float:
    """The median, or that with each fill counted once if it is smaller."""
    sizes = np.abs(_sample(values))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    medians = (np.quantile(each, 0.5, method="lower") for each in (sizes, sizes[_is_telling(sizes)]))
    return float(min(medians)) if sizes.size else 0.0
