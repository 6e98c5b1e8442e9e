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


def summarise(series: Series, snapshot: Snapshot) -> str:
    """Its range, and what is special in it. Masked lanes are only counted."""
    data, masked = np.asarray(snapshot.data), int((~snapshot.active).sum())
    kept, counts = data[snapshot.active], {}
    if data.dtype == bool and data.shape:
        words = f"{int(kept.sum()):,} of {kept.size:,} true"
    elif not data.shape and kept.size:
        words = exact(kept[0])
    else:
        if is_float(data):
            wide = widened(kept)
            counts = {
                "NaN": np.isnan(wide).sum(),
                "inf": np.isposinf(wide).sum(),
                "-inf": np.isneginf(wide).sum(),
            }
            kept = wide[np.isfinite(wide)]
        ends = dict.fromkeys(map(_brief, (kept.min(), kept.max()))) if kept.size else ()
        words = ("all " if len(ends) == 1 and not any(counts.values()) else "") + " … ".join(ends)
    if isinstance(snapshot.data, Pointers) and words:
        words = f"{snapshot.data.argument or 'address'} + {words.removeprefix('all ')}"
    counts |= {"masked": masked, "outside": lanes_outside(snapshot).sum() if series.kind in ACCESSES else 0}
    return ", ".join(filter(None, [words, *(f"{count:,} {what}" for what, count in counts.items() if count)]))


def title_of(series: Series) -> str:
    words = {"load": "load from", "store": "store to", "atomic": "atomic on"}
    return f"{words[series.kind]} {series.name}" if series.kind in ACCESSES else series.name


def time_of(series: Series, snapshot: Snapshot) -> str:
    """Such as "trip 2 of 5", counting from 1. Empty for what happens once."""
    return f"trip {snapshot.number + 1:,} of {series.count:,}" if series.count > 1 else ""
