"""Why a kernel is slow: causes read from its compiled code, each at its Python line."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from explorer.investigations.base import Question, investigation
from explorer.investigations.explain.detectors import DETECTORS
from explorer.investigations.explain.finding import Finding
from explorer.investigations.explain.report import Explanation
from explorer.variants.variant import Variant

__all__ = ["Explanation", "Finding", "explain"]

_MOST_EVIDENCE = 3
_MOST_ALIKE = 3
_log = logging.getLogger(__name__)


@investigation("Explain", Question.SLOW, "Find causes")
def explain(variant: Variant) -> Explanation:
    """Finds what slows the kernel, with the Python line and the cure. It runs nothing."""
    trace = variant.compile()
    fitting = (each for each in DETECTORS if each.is_for_gluon or variant.program.language != "gluon")
    detectors = [each for each in fitting if each.needs_stage in trace.stages]
    findings: list[Finding] = []
    checked, unchecked = [], []
    if trace.error:
        unchecked.append(f"The kernel does not compile, so not everything was checked: {trace.error}")
    elif not detectors and variant.program.stage not in ("ttir", "linalg"):
        unchecked.append(
            f"Nothing was checked: the causes are read from TTGIR, and this is {variant.program.stage}."
        )
    elif not detectors:
        unchecked.append(f"Nothing was checked: no cause of slowness is known for {variant.target.name}.")
    elif variant.target.name != "cpu" and "ttgir" not in trace.stages:
        kinds = " and ".join(each.kind for each in detectors)
        unchecked.append(f"Checked only for {kinds}: the other causes are read from TTGIR, which this lacks.")
    for detector in detectors:
        try:
            findings += detector.findings(variant)
            checked.append(detector.kind)
        except ValueError as error:
            unchecked.append(f"Not checked for {detector.kind}: {error}")
        except Exception as error:  # One detector's bug should not hide the others' findings.
            _log.exception("Internal error in the detector of %s", detector.kind)
            unchecked.append(f"Not checked for {detector.kind}: internal error in the explorer: {error!r}")
    ordered = sorted(findings, key=lambda finding: (-finding.cost, finding.line or 0))
    return Explanation(_fold_lines(_merge_repeats(ordered)), tuple(unchecked), tuple(checked))


def _merge_repeats(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Unrolling and pipelining make many operations of one Python line."""
    merged: dict[object, Finding] = {}
    for finding in findings:
        key = finding.kind, finding.place, finding.message
        first = merged.get(key, finding)
        evidence = tuple(dict.fromkeys([*first.evidence, *finding.evidence]))
        merged[key] = replace(first, evidence=evidence[:_MOST_EVIDENCE])
    return tuple(merged.values())


def _fold_lines(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Where one cure serves many lines, the costliest stands for them all."""
    alike = defaultdict(list)
    for finding in findings:
        alike[finding.kind, finding.file, finding.advice].append(finding)
    kept = []
    for finding in findings:
        first, *others = alike[finding.kind, finding.file, finding.advice]
        lines = sorted({other.line for other in others if other.line} - {first.line})
        if len(lines) < _MOST_ALIKE:
            kept.append(finding)
        elif finding is first:
            listed = f"{', '.join(map(str, lines[:-1]))} and {lines[-1]}"
            kept.append(replace(first, message=f"{first.message} Lines {listed} have the same cure."))
    return tuple(kept)
