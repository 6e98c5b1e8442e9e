"""What the tests of the detectors share."""

from tests.explorations import line_of


def found(ex, kind):
    """The findings of one kind. Every piece of evidence must be the line of IR that it says it is."""
    report = ex.explain()
    assert not report.unchecked, report.unchecked
    findings = [finding for finding in report if finding.kind == kind]
    for evidence in (evidence for finding in findings for evidence in finding.evidence):
        text = ex.after(evidence.step) if evidence.step else ex.stages[evidence.stage]
        assert evidence.text[:20] in " ".join(text.split("\n")[evidence.line - 1].split())
    return findings


def at(findings, kernel, fragment):
    """The one finding on the line that has this text."""
    (finding,) = (each for each in findings if each.line == line_of(kernel, fragment))
    return finding
