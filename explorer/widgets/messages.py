"""What the page and Python say to each other: commands one way, and the state the other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypedDict

from explorer.variants.variant import Variant

# From the page. A value that a person typed travels as text.


@dataclass(frozen=True)
class SwitchStep:
    step: str
    enabled: bool


@dataclass(frozen=True)
class SetOption:
    name: str
    value: str


@dataclass(frozen=True)
class SetTarget:
    name: str


@dataclass(frozen=True)
class EditStep:
    step: str
    text: str | None  # None takes the edit back.


@dataclass(frozen=True)
class InsertPass:
    text: str
    after: str


@dataclass(frozen=True)
class MoveStep:
    step: str
    after: str


@dataclass(frozen=True)
class Reset:
    pass


@dataclass(frozen=True)
class ChooseLaunch:
    index: int


@dataclass(frozen=True)
class SetPin:
    pinned: bool


@dataclass(frozen=True)
class CompareTargets:
    targets: list[str]


@dataclass(frozen=True)
class Investigate:
    tool: str
    details: dict[str, str | list[str] | None]


@dataclass(frozen=True)
class Cancel:
    pass


COMMANDS: dict[str, type[Command]] = {
    "switch": SwitchStep,
    "option": SetOption,
    "target": SetTarget,
    "edit": EditStep,
    "insert": InsertPass,
    "move": MoveStep,
    "reset": Reset,
    "choose": ChooseLaunch,
    "pin": SetPin,
    "compare": CompareTargets,
    "investigate": Investigate,
    "cancel": Cancel,
}


@dataclass(frozen=True)
class Show:
    """From Python: show this variant."""

    variant: Variant


VariantChange = SwitchStep | SetOption | SetTarget | EditStep | InsertPass | MoveStep | Reset
Command = VariantChange | ChooseLaunch | SetPin | CompareTargets | Investigate | Cancel | Show


# To the page. Texts travel as keys, and the page asks for their rows: see `render.documents`.


class Tally(TypedDict):
    added: int
    removed: int


class StepState(TypedDict, total=False):
    id: str
    name: str
    title: str
    stage: str
    status: Literal["pending", "done", "failed", "skipped"]
    enabled: bool
    required: bool
    edited: bool
    inserted: bool
    fixed: bool  # It stands for the frontend or the given text, and is no pass.
    text: str | None
    before: str | None
    translates: bool  # Its output is in another language, so it has no diff.
    changed: bool
    seconds: float
    diagnostics: str
    added: int
    removed: int
    inner: list[StepState]
    within: str  # The step whose `inner` holds it.


class ControlState(TypedDict):
    """An option or constexpr. Values are Python source."""

    name: str
    value: str
    choices: list[str]
    first: bool  # It is always in view.
    constexpr: bool
    fixed: bool  # It cannot be typed in, as a dtype cannot.


class ErrorState(TypedDict):
    step: str
    message: str
    line: int | None
    place: str | None
    irLine: int | None


class NoteState(TypedDict):
    kind: str
    text: str


class VariantState(TypedDict):
    name: str
    label: str
    target: str
    targets: list[str]
    controls: list[ControlState]
    notes: list[str]
    code: str
    python: str | None
    steps: list[StepState]
    annotations: dict[str, dict[str, list[NoteState]]]  # By text, then by line.
    error: ErrorState | None


class FieldState(TypedDict):
    name: str
    control: str
    help: str


class ToolState(TypedDict):
    id: str
    label: str
    question: str
    about: str
    action: str
    fields: list[FieldState]


class ReportState(TypedDict):
    html: str
    stale: bool  # It is of an earlier variant.


class VerdictState(TypedDict):
    kind: str
    text: str


class ProgressState(TypedDict):
    label: str
    done: int
    total: int


class State(TypedDict):
    launches: list[str]
    chosen: int
    variant: VariantState
    others: dict[str, VariantState]  # By target, for panes that show another.
    pin: VariantState | None
    tools: list[ToolState]
    reports: dict[str, ReportState]
    verdict: VerdictState | None
    busy: ProgressState | None
    handled: str  # The ticket of the last command taken up.
    refusal: str | None
    notes: list[str]
