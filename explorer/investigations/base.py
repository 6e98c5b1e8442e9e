"""What an investigation is: a function from a variant to a report, and how to offer it to people.

A report's HTML can point into the widget with the links of `explorer.render.markup`:

    python_line(file, line)                        marks a Python line, and all that came from it
    step_link(label, step_id)                      shows what a pass did
    ir_line(label, stage, line, step=None)         shows a line of a stage's final text, or of a step's
    investigation_link(label, "values", step=...)  starts an investigation, with inputs as they are typed
    adopt_link(label, key)                         shows `report.adopt(variant, key)`, as a change to undo

Outside the widget the first three are plain text, and the last two are hidden.
"""

from __future__ import annotations

import ast
import dataclasses
import enum
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Concatenate, Generic, Literal, ParamSpec, TypeVar

import numpy as np

from explorer.pipeline import Place
from explorer.render.display import Drawable
from explorer.render.markup import Html
from explorer.variants import saving
from explorer.variants.variant import Variant


class Question(enum.Enum):
    """What a person comes to ask. The interfaces group investigations by it."""

    RIGHT = "Is it right?"
    SLOW = "Why is it slow?"
    FASTER = "How do I make it faster?"
    COMPILER = "Is it the compiler?"


class Status(enum.IntEnum):
    """A command's exit status. 2 is argparse's, for a wrong command line."""

    OK = 0
    FAILED = 1
    UNCHECKED = 3


@dataclass(frozen=True)
class LineNote:
    """A remark that the widget shows under a line of Python, or of a stage's final text."""

    where: Place | tuple[str, int]  # A Python line, or a stage and its line.
    tone: Literal["bad", "good", "plain"]
    text: str


@dataclass(frozen=True)
class Heat:
    """Shares of the time, by line of a stage's final text. The widget shows them in every pane's gutter."""

    stage: str
    shares: Mapping[int, float]  # Lines count from 1.


class Report(Drawable):
    """What an investigation found. It is a dataclass, whose `str()` is its text in a terminal."""

    also_in_json: ClassVar[tuple[str, ...]] = ()  # Properties, besides the fields that `repr` shows.

    @property
    def status(self) -> Status:
        return Status.OK

    def terminal_text(self) -> str:
        return str(self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """For IPython in a terminal, and a notebook read as text, which would else get a dataclass's repr."""
        return {"text/plain": str(self)}

    def drawer_html(self) -> Html:
        """The report inside the widget, where it can point at the panes."""
        return self.html()

    def line_notes(self) -> Iterable[LineNote]:
        return ()

    def line_ends(self) -> Mapping[Place, str]:
        """Words for the ends of Python lines, shown while the report is."""
        return {}

    @property
    def chosen_place(self) -> Place | None:
        """The Python line to go to, when its button or a link has led to this report."""
        return None

    def heat(self) -> Heat | None:
        return None

    def inner_steps(self) -> Mapping[str, Sequence[tuple[str, str, str]]]:
        """For the pass list: by a step's id, the passes inside it, each as its name, input and output."""
        return {}

    def adopt(self, variant: Variant, key: str) -> Variant:
        """Where an `adopt_link` leads. `variant` is the one investigated, and the result may be any other."""
        raise NotImplementedError

    def save(self, variant: Variant, path: Path) -> Report:
        """What a command's `--save` does: by default it writes the variant that was investigated."""
        saving.save(variant, path)
        return self

    def as_json(self) -> dict[str, Any]:
        return _as_json(self)


def _as_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value) if each.repr]
        return {
            name: _as_json(getattr(value, name)) for name in (*names, *getattr(value, "also_in_json", ()))
        }
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        items = value if isinstance(value, Mapping) else value._asdict()
        return {str(key): _as_json(item) for key, item in items.items()}
    if isinstance(value, tuple | list):
        return [_as_json(item) for item in value]
    if isinstance(value, np.generic):
        return _as_json(value.item())
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)  # JSON has no NaN or infinity.


def typed_value(text: str) -> Any:
    """What a person typed: a Python literal, or else a word."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return text.strip()


def with_values(variant: Variant, values: Mapping[str, Any]) -> Variant:
    """`with_settings`, for values that a person typed: one that breaks the launch is refused by name."""
    present = {**variant.option_values, **variant.specialisation.constexprs}
    words = [
        name for name in values if isinstance(values[name], str) and type(present.get(name)) in (int, float)
    ]
    try:
        changed = variant.with_settings(values)
        if changed.pipeline.steps or not words:  # A failure in the frontend is otherwise shown at its line.
            return changed
    except ValueError as error:
        reason = str(error)
    except Exception as error:  # The user's grid, heuristics and hooks run here.
        reason = f"Setting up the launch raised {type(error).__name__}: {error}"
    if words:
        raise ValueError(f"{words[0]} takes a number, not {values[words[0]]!r}.")
    named = ", ".join(f"{name}={value!r}" for name, value in values.items())
    raise ValueError(f"{named} cannot be used. {reason}")


@dataclass(frozen=True)
class Input:
    """A keyword of an investigation, as people type it. `read` gets a str, or a list of them if `many`."""

    name: str
    help: str
    read: Callable[[Any], Any] = str
    many: bool = False
    required: bool = False
    field: Literal["text", "settings"] | None = None  # Its control in the drawer, if it has one.
    or_pin: bool = False  # Left empty in the widget, it is the pinned variant.


RTOL = Input("rtol", "the relative tolerance", float)
ATOL = Input("atol", "the absolute tolerance", float)
SECONDS = Input("seconds", "how long to time each variant for", float)
TIME_LIMIT = Input("timeout", "the seconds that one launch may take", float)
STEP = Input("step", "look after this pass, not at the end of its stage")

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found", bound=Report, covariant=True)


@dataclass(frozen=True)
class Investigation(Generic[Arguments, Found]):
    """Calling it computes a report, which the variant keeps for its offline page."""

    compute: Callable[Concatenate[Variant, Arguments], Found]
    title: str
    question: Question
    action: str  # The words on the drawer's button, if it has one.
    inputs: tuple[Input, ...]
    needs_stage: str | None  # The drawer offers it only for pipelines with this stage.
    automatic: bool  # The widget computes it unasked.

    @property
    def name(self) -> str:
        return self.compute.__name__

    @property
    def summary(self) -> str:
        return (self.compute.__doc__ or "").partition("\n")[0]

    def __call__(self, variant: Variant, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Found:
        with variant.in_its_triton():
            variant.reports[self.name] = report = self.compute(variant, *args, **kwargs)
        return report

    def read_inputs(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """Keywords from what was typed. Inputs that are absent or None keep their defaults."""
        keywords = {}
        for each in (each for each in self.inputs if typed.get(each.name) is not None):
            try:
                keywords[each.name] = each.read(typed[each.name])
            except ValueError as error:
                raise ValueError(f"Cannot read {each.name}: {error}") from None
        return keywords


def investigation(
    title: str,
    question: Question,
    action: str = "",
    inputs: Sequence[Input] = (),
    needs_stage: str | None = None,
    automatic: bool = False,
) -> Callable[[Callable[Concatenate[Variant, Arguments], Found]], Investigation[Arguments, Found]]:
    """The function's name is the command's. Its docstring's first line is shown to users."""
    return lambda compute: Investigation(
        compute, title, question, action, tuple(inputs), needs_stage, automatic
    )
