"""Builds HTML so that text stays text: everything is escaped unless it was made here."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable
from pathlib import PurePath


class Html(str):
    """Markup that is safe to put in a page."""


def joined(*children: object) -> Html:
    """Children may be nested in lists and generators. None and False are left out."""
    parts: list[str] = []
    for child in children:
        if isinstance(child, Html):
            parts.append(child)
        elif isinstance(child, Iterable) and not isinstance(child, str):
            parts.append(joined(*child))
        elif child is not None and child is not False:
            parts.append(html.escape(str(child)))
    return Html("".join(parts))


def tag(selector: str, *children: object, **attributes: object) -> Html:
    """`tag("td.tx-figure", 3, data_step="cse#1")`. An underscore in an attribute's name is a hyphen."""
    name, *classes = selector.split(".")
    attributes = {"class": " ".join(filter(None, classes)) or None} | attributes
    written = "".join(
        f' {key.replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{joined(*children)}</{name}>")


def table(headings: Iterable[object], rows: Iterable[Iterable[object]]) -> Html:
    head = tag("tr", (tag("th", heading) for heading in headings))
    return tag("table.tx-table", head, (tag("tr", (tag("td", cell) for cell in row)) for row in rows))


def code(tokens: Iterable[tuple[str, str]]) -> Html:
    return joined(tag(f"span.tx-{kind}", text) if kind else text for kind, text in tokens)


def paragraph(message: str) -> Html:
    return tag("p.tx-message", message)


def with_code(sentence: str) -> Html:
    """What stands between backticks is set as code."""
    return joined(tag("code", part) if place % 2 else part for place, part in enumerate(sentence.split("`")))


def place_name(file: str, line: int) -> str:
    """How the front end names a line of Python."""
    return f"{PurePath(file).name}:{line}"


def python_line(file: str, line: int) -> Html:
    return tag("span", f"line {line}", title=file, data_place=place_name(file, line))


def step_link(label: str, step_id: str) -> Html:
    return tag("code", label, data_step=step_id)


def ir_line(label: object, stage: str, line: int, step: str | None = None) -> Html:
    """`line` counts from 1, in the whole text: the stage's last, or the one after the step with this id."""
    return tag("span", label, data_stage=stage, data_line=line, data_after=step)


def investigation_link(label: str, name: str, /, **inputs: str | list[str]) -> Html:
    return tag("button.tx-action", label, type="button", data_tool=name, data_inputs=json.dumps(inputs))


def adopt_link(label: str, key: str) -> Html:
    """In a table, a click anywhere in its row follows it."""
    return tag("button.tx-action", label, type="button", data_adopt=key)
