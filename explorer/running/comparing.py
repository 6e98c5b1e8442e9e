"""Compares an array with what it should hold, within a tolerance that suits its type."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

# A few roundings' worth. fp64 is no tighter because Triton passes a Python float as fp32.
_TOLERANCES = {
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


def usual_rtol(dtype: str, used: Iterable[str]) -> float:
    """Integers are exact. A float is as good as the coarsest type used to make it; fp8 inputs are widened."""
    if dtype not in _TOLERANCES:
        return 0.0
    return max(
        _TOLERANCES.get(name, 0.0) for name in (dtype, *(name for name in used if "float8" not in name))
    )


def compare(
    name: str, actual: np.ndarray, expected: np.ndarray, usual: float, rtol: float | None, atol: float | None
) -> ArrayComparison:
    """`usual` is the relative tolerance if none is given. The absolute one follows the size of the values."""
    if actual.dtype.name in _TOLERANCES:
        with np.errstate(over="ignore"):
            expected = expected.astype(actual.dtype, copy=False)
    if rtol is None:
        rtol = 0.0 if atol == 0 else usual
    if atol is None:
        atol = rtol * _typical_size(expected)
    wrong, worst = np.empty(actual.size, bool), 0.0
    flat_actual, flat_expected = actual.reshape(-1), expected.reshape(-1)
    for start in range(0, actual.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        wrong[part], error = _compare_chunk(flat_actual[part], flat_expected[part], rtol, atol)
        worst = max(worst, error)
    return ArrayComparison(
        name, actual, expected, wrong.reshape(actual.shape), int(wrong.sum()), worst, rtol, atol
    )


def _compare_chunk(
    actual: np.ndarray, expected: np.ndarray, rtol: float, atol: float
) -> tuple[np.ndarray, float]:
    with np.errstate(all="ignore"):
        if actual.dtype == expected.dtype and np.array_equal(actual, expected):
            return np.zeros(actual.size, bool), 0.0
        got, wanted = actual.astype(np.float64), expected.astype(np.float64)
        if actual.dtype.kind in "iu" and expected.dtype.kind in "iu":
            same = actual == expected  # fp64 cannot tell large integers apart.
            errors = np.maximum(np.abs(got - wanted), 1)
        else:
            same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
            errors = np.abs(got - wanted)
        errors = np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))
        close = np.isfinite(errors) & (errors <= atol + rtol * np.abs(wanted))
    return ~(same | close), float(errors.max())


def _typical_size(values: np.ndarray) -> float:
    """The median, so that a few huge values do not excuse errors in all the rest."""
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values.flat[:: values.size // _SCALE_SAMPLE | 1].astype(np.float64))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else 0.0
