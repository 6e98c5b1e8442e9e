"""`explorer backends`: what Triton discovers, which driver is active, and what each target can do here."""

from __future__ import annotations

import argparse
import os
import textwrap
from collections.abc import Sequence
from typing import Any

from explorer import targets
from explorer.frontend.program import Program
from explorer.render.text import aligned
from explorer.triton_adapter.backends import TRITON_VERSION, backends, other_cpu_backends
from explorer.triton_adapter.plugin import UNCONTESTED_CPU

_ANY_KERNEL = Program("kernel", "")


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(arguments: argparse.Namespace) -> int:
    in_tree = os.environ.get("TRITON_BACKENDS_IN_TREE") == "1"
    route = "in its own folder (TRITON_BACKENDS_IN_TREE=1)" if in_tree else "through entry points"
    print(f"Triton {TRITON_VERSION} finds these backends {route}:\n")
    rows = [
        (name, each.compiler.__module__.rpartition(".")[0], _state(each.driver))
        for name, each in backends.items()
    ]
    _print_table(("backend", "package", "driver"), sorted(rows))
    active = [name for name, _, state in rows if state == "active"]
    if len(active) == 1:
        print(f"\nA plain kernel[grid](...) runs on {active[0]}.\n")
    else:
        print(f"\nA plain kernel[grid](...) needs exactly one active driver, and there are {len(active)}.\n")
    if rivals := other_cpu_backends():
        print(
            f'The target "cpu" is also claimed by {", ".join(rivals)}, '
            f'so Triton knows ours as "{UNCONTESTED_CPU}". '
            "Explorations use ours, and so do launches under explorer.use_cpu().\n"
        )
    _print_table(("target", "steps", "stages", "runs here"), [_abilities(name) for name in targets.names()])
    return 0


def _state(driver: Any) -> str:
    try:
        return "active" if driver.is_active() else "inactive"
    except Exception as error:
        return f"broken: {error}"


def _abilities(name: str) -> tuple[str, ...]:
    try:
        target = targets.find(name)
        steps = target.pipeline(_ANY_KERNEL).steps
        runs = "no" if target.why_not_runnable(_ANY_KERNEL) else "yes"
    except Exception as error:
        return name, "none", "none", f"broken: {error}"
    return (
        name,
        f"{len(steps)} {target.step_kind}",
        " ".join(dict.fromkeys(step.stage for step in steps)),
        runs,
    )


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(textwrap.indent(aligned([header, *rows]), "  "))
