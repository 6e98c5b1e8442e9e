"""Global loads and stores that move less in one instruction than their addresses would allow."""

from __future__ import annotations

from collections.abc import Iterator

from explorer.investigations.accesses import accesses_of
from explorer.investigations.explain.finding import Finding, Text
from explorer.running.worker import ask
from explorer.variants.variant import Variant


def findings(variant: Variant) -> Iterator[Finding]:
    ttgir = Text(variant, "ttgir")
    for access in ask(accesses_of, ttgir.text):
        if access.limit in ("alignment", "mask") and access.bits <= 32:
            message = f"This {access.kind} moves {access.bits} bits at a time."
            evidence = (ttgir.evidence(access.line),)
            yield Finding("narrow-access", ttgir.place(access.line), message, access.reason, 1.5, evidence)
