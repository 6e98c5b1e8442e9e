"""Every detector: a module whose `findings(variant)` gives the findings of its kind.

One runs only if the stage beside it was reached. If it cannot tell, it raises ValueError with the reason,
which the report passes on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from explorer.investigations.explain import (
    bank_conflicts,
    does_not_fit,
    layout_conversion,
    low_occupancy,
    narrow_access,
    pipelining,
    scalar_access,
    scalar_loops,
    spills,
    tensor_cores,
)
from explorer.investigations.explain.finding import Finding
from explorer.variants.variant import Variant


class Detector(NamedTuple):
    kind: str
    needs_stage: str
    findings: Callable[[Variant], Iterable[Finding]]
    is_for_gluon: bool = True  # There the author pipelines by hand, and names the product's instruction.


DETECTORS = [
    Detector("narrow-access", "ttgir", narrow_access.findings),
    Detector("not-pipelined", "ttgir", pipelining.findings, is_for_gluon=False),
    Detector("no-tensor-cores", "ttgir", tensor_cores.findings, is_for_gluon=False),
    Detector("does-not-fit", "ttgir", does_not_fit.findings),
    Detector("low-occupancy", "ttgir", low_occupancy.findings),
    Detector("layout-conversion", "ttgir", layout_conversion.findings),
    Detector("bank-conflicts", "ptx", bank_conflicts.findings),
    Detector("spills", "sass", spills.findings),
    Detector("spills", "amdgcn", spills.findings),
    Detector("scalar-access", "linalg", scalar_access.findings),
    Detector("not-vectorised", "asm", scalar_loops.findings),
]
