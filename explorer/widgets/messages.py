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
    value: str | None  # None puts back the first value.
    target: str | None = None  # A pane's own, if the option is only of that.


@dataclass(frozen=True)
class SetTarget:
    name: str


@dataclass(frozen=True)
class EditStep:
    step: str
    text: str | None  # None takes the edit back.
    original: str = ""  # The text that the editor was opened on.
    redo: bool = False  # If the step's text is no longer `original`, make the same changes to the new one.


@dataclass(frozen=True)
class InsertPass:
    text: str
    after: str


@dataclass(frozen=True)
class RemovePass:
    step: str


@dataclass(frozen=True)
class MoveStep:
    step: str
    by: Literal[-1, 1]


@dataclass(frozen=True)
class Reset:
    pass


@dataclass(frozen=True)
class Undo:
    pass


@dataclass(frozen=True)
class Redo:
    pass


@dataclass(frozen=True)
class Restore:
    """Takes up the offer of what was done in the cell's earlier runs."""


@dataclass(frozen=True)
class Dismiss:
    """Declines it."""


@dataclass(frozen=True)
class Adopt:
    tool: str
    key: str


@dataclass(frozen=True)
class ChooseLaunch:
    index: int


@dataclass(frozen=True)
class SetPin:
    pinned: bool


@dataclass(frozen=True)
class Compare:
    others: list[str]  # What the panes need besides the variant: targets, and "previous" for the last run.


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
    "remove": RemovePass,
    "move": MoveStep,
    "reset": Reset,
    "undo": Undo,
    "redo": Redo,
    "restore": Restore,
    "dismiss": Dismiss,
    "adopt": Adopt,
    "choose": ChooseLaunch,
    "pin": SetPin,
    "compare": Compare,
    "investigate": Investigate,
    "cancel": Cancel,
}


@dataclass(frozen=True)
class Show:
    """From Python: show this variant."""

    variant: Variant


VariantChange = SwitchStep | SetOption | SetTarget | EditStep | InsertPass | RemovePass | MoveStep | Reset
HistoryCommand = Undo | Redo | Restore | Dismiss | Adopt | Show
Command = VariantChange | HistoryCommand | ChooseLaunch | SetPin | Compare | Investigate | Cancel


# To the page. Texts travel as keys, and the page asks for their rows: see `render.documents`.


class Draft(TypedDict):
    """An edit that has not been applied."""

    step: str
    text: str
    original: str


class Reply(TypedDict, total=False):
    """What came of one command."""

    refusal: str
    line: int | None  # Of a refused edit.
    outdated: bool  # The refused edit was made on a text that has changed since.
    step: str  # The id that an inserted or moved pass has now.
    remarks: list[str]
    drafts: list[Draft]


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
    moved: bool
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
    first: str | None  # The value that it began with, if it has been changed.
    choices: list[str]
    prominent: bool  # It is always in view.
    constexpr: bool
    fixed: bool  # It cannot be typed in, as a dtype cannot.
    target: str | None  # A pane's own, if the option is only of that.


class ErrorState(TypedDict):
    step: str
    message: str
    line: int | None
    place: str | None


class NoteState(TypedDict):
    kind: str  # A `LineNote`'s tone, or "end" for words at the end of the line.
    tool: str | None  # It is shown only while this one's report is.
    text: str


class HeatState(TypedDict):
    """Shares of the time."""

    places: dict[str, float]  # By line of Python.
    rows: dict[str, dict[str, float]]  # By text, then by row: only of the code that was sampled.


class VariantState(TypedDict):
    name: str
    label: str
    target: str
    targets: list[str]
    summary: str
    triton: str | None  # Such as "Triton 3.6.0", if it is not the notebook's own.
    configs: int  # How many its autotuner has.
    hasArguments: bool
    notes: list[str]
    cannotLaunch: list[str]  # Why it does not fit its card.
    python: str | None
    steps: list[StepState]
    annotations: dict[str, dict[str, list[NoteState]]]  # By text, then by line.
    heat: HeatState | None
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
    place: str | None  # The Python line that it is about.
    stopped: str | None  # How the latest try ended, if it gave no report.
    adopted: str | None  # The key of its link that leads to the variant on show.


class VerdictState(TypedDict):
    kind: str  # A run's verdict, "doubtful" for a match with warnings, or "cannot" run.
    text: str
    reasons: list[str]


class HistoryState(TypedDict):
    undo: str | None
    redo: str | None
    resettable: bool
    hasPrevious: bool  # The cell made this launch in an earlier run too.
    differs: bool  # From that run, and the user has not dismissed the news.
    offered: list[str]  # What was done then.


class ProgressState(TypedDict):
    label: str
    done: int
    total: int


class State(TypedDict):
    version: int  # A state is both sent and asked for, so they can arrive out of order.
    launches: list[str]
    chosen: int
    variant: VariantState
    code: str
    useCode: str  # That, and the lines that take it to plain launches.
    controls: list[ControlState]
    history: HistoryState
    others: dict[str, VariantState]  # As `Compare` names them.
    pin: VariantState | None
    pinnedLaunch: int | None  # None if it was pinned in an earlier run of the cell.
    tools: list[ToolState]
    running: str | None
    reports: dict[str, ReportState]
    verdict: VerdictState | None
    busy: ProgressState | None
    replies: dict[str, Reply]  # To the latest commands, by ticket.
    problem: str | None  # What went wrong in the background.
    notes: list[str]
