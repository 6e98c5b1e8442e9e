"""`explorer run`, `explorer bisect` and the rest: a subcommand for each investigation in the registry."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from explorer.cli import opening
from explorer.cli.base import CommandError
from explorer.exploration.facade import Exploration
from explorer.investigations.base import Investigation, Report, Status
from explorer.investigations.registry import INVESTIGATIONS
from explorer.render.terminal import Terminal


@dataclass(frozen=True)
class InvestigationCommand:
    investigation: Investigation[..., Report]

    RUNS_SCRIPTS = True

    def configure(self, parser: argparse.ArgumentParser) -> None:
        opening.configure(parser)
        for each in self.investigation.inputs:
            many: dict[str, Any] = {"nargs": "+", "action": "extend"} if each.many else {}
            flag = f"--{each.name.replace('_', '-')}"
            kind = float if each.read is float else str
            parser.add_argument(
                flag, help=each.help.replace("%", "%%"), type=kind, required=each.required, **many
            )
        parser.add_argument(
            "--json", action="store_true", help="print a JSON list, with an object for each launch"
        )

    def run(self, arguments: argparse.Namespace) -> int:
        entries = []
        try:
            keywords = self.investigation.read_inputs(vars(arguments))
            chosen, script_status = opening.open_chosen(arguments)
            statuses, several = {Status(script_status)}, len(chosen) > 1
            for original in opening.one_by_one(chosen):
                exploration = opening.change(original, arguments)
                report, refusal = self._report_on(exploration, keywords)
                report = opening.keep(exploration, arguments, report)
                status = report.status if report is not None and not exploration.error else Status.FAILED
                statuses.add(status)
                problem = refusal or (str(exploration.error) if exploration.error else None)
                entries.append(
                    {
                        "kernel": exploration.name,
                        "label": exploration.label,
                        "target": exploration.target,
                        "status": status.name.lower(),
                        "error": problem,
                        "report": None if report is None else report.as_json(),
                    }
                )
                if not arguments.json:
                    _print(exploration.label if several else None, report, problem)
        except ValueError as error:
            raise CommandError(str(error)) from None
        if arguments.json:
            print(json.dumps(entries, indent=2))
        return int(Status.FAILED if Status.FAILED in statuses else max(statuses))

    def _report_on(
        self, exploration: Exploration, keywords: Mapping[str, Any]
    ) -> tuple[Report | None, str | None]:
        """A launch that is refused does not stop the others."""
        try:
            return self.investigation(exploration.variant, **keywords), None
        except ValueError as error:
            return None, str(error)


def _print(heading: str | None, report: Report | None, problem: str | None) -> None:
    terminal, text = Terminal(colour=False), "" if report is None else report.terminal_text()
    for part in filter(None, [heading and f"== {heading}", text]):
        print(terminal.styled(part, ""), flush=True)
    if problem and problem not in text:
        print(terminal.styled(problem, ""), file=sys.stderr)


def add_commands(commands: Any) -> dict[str, InvestigationCommand]:
    """Adds them to argparse's subparsers, and returns them by name."""
    added = {name.replace("_", "-"): InvestigationCommand(each) for name, each in INVESTIGATIONS.items()}
    for name, command in added.items():
        summary = command.investigation.summary
        command.configure(commands.add_parser(name, help=summary.replace("%", "%%"), description=summary))
    return added
