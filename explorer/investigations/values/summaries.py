"""A snapshot in a few words."""

from __future__ import annotations

import numpy as np

from explorer.investigations.values.arrays import lanes_outside
from explorer.investigations.values.series import ACCESSES, Pointers, Series, Snapshot


def is_float(data: np.ndarray) -> bool:
    return data.dtype.kind not in "biu"


def widened(data: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        return np.asarray(data).astype(np.float64)


def nans_in(data: np.ndarray) -> np.ndarray:
    return np.asarray(np.isnan(widened(data)))


def exact(number: np.generic | np.ndarray) -> str:
    """With as many digits as tell it from its neighbours."""
    return str(number).replace("nan", "NaN")


def _brief(number: np.generic) -> str:
    return f"{float(widened(np.asarray(number))):.4g}" if is_float(np.asarray(number)) else str(number)


def _range(data: np.ndarray) -> str:
    """Of some numbers, with a count of each kind that is not finite."""
    special = {}
    if is_float(data):
        wide = widened(data)
        kinds = {"NaN": np.isnan(wide), "inf": np.isposinf(wide), "-inf": np.isneginf(wide)}
        special = {name: int(lanes.sum()) for name, lanes in kinds.items() if lanes.any()}
        data = wide[np.isfinite(wide)]
    ends = [_brief(data.min()), _brief(data.max())] if data.size else []
    if len(special) == 1 and not ends:
        return f"all {next(iter(special))}"
    if ends and not special and data.min() == data.max():
        return f"all {ends[0]}"
    return ", ".join(
        filter(None, [" … ".join(ends), *(f"{name} in {count:,}" for name, count in special.items())])
    )


def summarise(series: Series, snapshot: Snapshot | None) -> str:
    """Its range, and what is special in it. Masked lanes are only counted."""
    if snapshot is None:
        return "not reached"
    data = np.asarray(snapshot.data)
    kept = data[snapshot.active]
    if data.dtype == bool and data.shape:
        words = f"{int(kept.sum()):,} of {kept.size:,} true"
    else:
        words = exact(kept[0]) if kept.size and not data.shape else _range(kept)
    if isinstance(snapshot.data, Pointers) and words:
        words = f"{snapshot.data.argument or 'address'} + {words.removeprefix('all ')}"
    outside = lanes_outside(snapshot).sum() if series.kind in ACCESSES else 0
    counts = {"outside": outside, "masked": data.size - kept.size}
    return ", ".join(filter(None, [words, *(f"{count:,} {what}" for what, count in counts.items() if count)]))


def title_of(series: Series) -> str:
    words = {"load": "load from", "store": "store to", "atomic": "atomic on"}
    return f"{words[series.kind]} {series.name}" if series.kind in ACCESSES else series.name


def time_of(series: Series, snapshot: Snapshot) -> str:
    """Such as "trip 2 of 5", counting from 1. Empty for what happens once."""
    return f"trip {snapshot.number + 1:,} of {series.count:,}" if series.count > 1 else ""
