"""What a user did to a pipeline, kept as a list so that it can be done again when the pipeline changes."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from explorer.pipeline.step import Action, Pipeline, Step, StepError

SIZE_LIMIT = 64 << 20  # Characters in one text. The largest real dumps have a few million.
_OF_AN_OPERATION = ("operands", "result", "results", "name", "attributes")
_OVERRIDE = "the file of ir_override"


def check_size(text: str, error: type[Exception] = ValueError) -> str:
    if len(text) > SIZE_LIMIT:
        raise error(f"This IR has {len(text) >> 20} Mi characters, and the limit is {SIZE_LIMIT >> 20} Mi.")
    return text


def clean_text(text: str) -> str:
    """A user's IR without the byte-order mark and carriage returns that an editor may add."""
    if not isinstance(text, str):
        raise ValueError(f"IR is given as a str, not as {type(text).__name__}.")
    if not check_size(text).strip("\ufeff \t\r\n"):
        raise ValueError("The IR is empty.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


@dataclass(frozen=True, eq=False)
class PythonPass:
    """A user's function as an action. It runs in their process, where it can print and be debugged."""

    function: Callable[[str], str]

    def __call__(self, text: str) -> str:
        try:
            result = self.function(text)
        except StepError:
            raise
        except Exception as error:
            if isinstance(error, AttributeError) and error.obj is text and error.name in _OF_AN_OPERATION:
                raise StepError(
                    f"A pass is given the IR as text, which has no {error.name}. For a rule on operations, "
                    'put @rewrite("arith.mulf"), or the like, above the function.'
                ) from None
            lines = traceback.format_exception(type(error), error, error.__traceback__.tb_next)  # type: ignore[union-attr]
            raise StepError("".join([lines[-1], *lines[1:-1]]).rstrip()) from None
        if not isinstance(result, str) or not result.strip():
            raise StepError(f"A pass must return the new IR as text, and this one returned {result!r:.60}.")
        return check_size(result, StepError)


@dataclass(frozen=True)
class SavedPass:
    """All that a file keeps of a Python pass: what it once made of one text."""

    name: str
    before: str = field(repr=False)
    after: str = field(repr=False)

    @property
    def refusal(self) -> str:
        return (
            f"{self.name} is a Python function, which a saved file does not hold, so it cannot run on "
            f'new input. Switch it off first, with without("{self.name}").'
        )

    def __call__(self, text: str) -> str:
        if text != self.before or not self.after:
            raise StepError(self.refusal)
        return self.after


@dataclass(frozen=True)
class Override:
    """A file's text, in place of what the steps before have made."""

    path: str
    text: str = field(repr=False)

    def __call__(self, text: str) -> str:
        return self.text


@dataclass(frozen=True)
class Switch:
    selector: str
    enabled: bool


@dataclass(frozen=True)
class Edit:
    step: str
    text: str = field(repr=False)
    made_for: str  # A digest of the program and target. The text would be wrong for any other.


@dataclass(frozen=True)
class Insert:
    what: str | PythonPass | SavedPass  # A string is a pass pipeline, in the compiler's syntax.
    after: str

    @property
    def name(self) -> str:
        if isinstance(self.what, PythonPass):
            return getattr(self.what.function, "__name__", type(self.what.function).__name__)
        return self.what if isinstance(self.what, str) else self.what.name


@dataclass(frozen=True)
class Move:
    step: str
    after: str


Change = Switch | Edit | Insert | Move


@dataclass(frozen=True)
class Baseline:
    """A target's own pipeline for one program, and what else it takes to change it."""

    pipeline: Pipeline
    digest: Callable[[str], str]  # Of all that the text of a stage depends on, besides the passes.
    parse_pass: Callable[[str, Step], Step]

    def apply(self, change: Change, pipeline: Pipeline) -> Pipeline:
        """Raises ValueError if the change does not fit."""
        match change:
            case Switch(selector, enabled):
                return pipeline.switched([selector], enabled)
            case Move(step, after):
                return pipeline.moved(step, after)
            case Edit(step, text, made_for):
                if made_for != self.digest(pipeline.one(step).stage):
                    raise ValueError(
                        "It was made for another target or Triton, or other constexprs or options."
                    )
                return pipeline.edited(step, text)
            case Insert(str(text), after):
                return pipeline.with_step(self.parse_pass(text, pipeline.one(after)), after)
        assert isinstance(change, Insert) and not isinstance(change.what, str)
        return pipeline.with_step(Step(change.name, "", change.what), change.after)

    def replay(self, changes: Sequence[Change]) -> Replayed:
        pipeline, applied, notes = self.pipeline, [], []
        idle_switches, cut_off = [], []
        for change in changes:
            try:
                before, pipeline = pipeline, self.apply(change, pipeline)
            except ValueError as error:
                if isinstance(change, Switch):
                    idle_switches.append(_call(change))
                else:
                    notes.append(f"{_call(change)} does not apply here. {error}")
                continue
            applied.append(change)
            # An edit may well have been made from the text that earlier switches and passes gave.
            if not isinstance(change, Edit) and _is_cut_off(before, pipeline):
                cut_off.append(change)
        if idle_switches:
            verb = "does" if len(idle_switches) == 1 else "do"
            notes.append(f"{', '.join(idle_switches)} {verb} not apply here: there is no such switch.")
        return Replayed(pipeline, tuple(applied), (*notes, *_notes_on_replaced(pipeline, cut_off)))

    def extended(self, changes: Sequence[Change], change: Change) -> tuple[Change, ...]:
        """`changes` and then `change`, less what it overrides. A switch put back leaves no trace."""
        before = self.replay(changes).pipeline
        wanted = self.apply(change, before)
        if not isinstance(change, Switch | Edit):
            return (*changes, change)
        # Inserting and moving renumber the steps, so ids from before then cannot be compared.
        # And a switch that an edit was made under cannot be put back: the edit's text keeps its effect.
        is_held = isinstance(change, Switch) and _is_cut_off(before, wanted)
        final = Insert | Move | Edit if is_held else Insert | Move
        settled = max((index + 1 for index, old in enumerate(changes) if isinstance(old, final)), default=0)
        kept = (*changes[:settled], *(old for old in changes[settled:] if not _overrides(change, old)))
        undone = len(kept) < len(changes) and change not in changes and self.replay(kept).pipeline == wanted
        return kept if undone else (*kept, change)


@dataclass(frozen=True)
class Replayed:
    pipeline: Pipeline
    applied: tuple[Change, ...]
    notes: tuple[str, ...]  # On the changes that did not fit, or that do not reach the final code.


def replaced_steps(pipeline: Pipeline) -> tuple[tuple[Step, ...], str]:
    """The steps whose work the last edit or `ir_override` throws away, and its name in a sentence."""
    for place, step in reversed(list(enumerate(pipeline.steps))):
        if step.edited:
            return pipeline.steps[: place + 1], f"the edit after {step.id}"
        if _is_override(step):
            return pipeline.steps[:place], _OVERRIDE
    return (), ""


def _is_override(step: Step) -> bool:
    return isinstance(step.action, Override) and step.enabled


def _is_cut_off(before: Pipeline, after: Pipeline) -> bool:
    """Whether a change altered steps whose work is thrown away, and no others."""

    def rest(pipeline: Pipeline) -> list[tuple[Action, bool]]:
        return [(step.action, step.enabled) for step in pipeline.steps[len(replaced_steps(pipeline)[0]) :]]

    return before != after and rest(before) == rest(after)


def _notes_on_replaced(pipeline: Pipeline, cut_off: Sequence[Change]) -> Iterator[str]:
    replaced, replacement = replaced_steps(pipeline)
    for change in cut_off if replaced else ():
        yield f"{_call(change)} has no effect on the final code, which comes from {replacement}."
    for step in replaced:
        own = f"the edit after {step.id}" if step.edited else _OVERRIDE if _is_override(step) else None
        if own and own != replacement:
            yield f"The final code comes from {replacement} alone, which overrides {own}."


def _call(change: Change) -> str:
    return change_as_code(change, brief=True)[1:]


def _overrides(new: Change, old: Change) -> bool:
    if isinstance(new, Switch) and isinstance(old, Switch):
        return new.selector in (old.selector, old.selector.rpartition("#")[0])
    return isinstance(new, Edit) and isinstance(old, Edit) and new.step == old.step


def change_as_code(change: Change, brief: bool = False) -> str:
    """The call on an exploration that makes this change."""
    match change:
        case Switch(selector, enabled):
            return f".{'with_enabled' if enabled else 'without'}({quoted(selector)})"
        case Move(step, after):
            return f".moved({quoted(step)}, after={quoted(after)})"
        case Edit(step, text):
            return f".edited({quoted(step)}, {'...' if brief else quoted(text)})"
    function = change.name if change.name.isidentifier() else "your_function"  # A lambda has no name.
    what = quoted(change.what) if isinstance(change.what, str) else function
    return f".with_pass({what}, after={quoted(change.after)})"


def quoted(value: object) -> str:
    """A Python literal, in double quotes where it can be."""
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if not isinstance(value, str):
        return repr(value)
    if "\n" in value and value.replace("\n", "").replace("\t", "").isprintable():
        escaped = value.replace("\\", "\\\\").replace("'", "\\'")
        return f"'''\\\n{escaped}'''"
    return f'"{repr(value)[1:-1]}"' if '"' not in value and "'" not in value else repr(value)
