"""A step, and the ordered list of steps that makes a pipeline."""

from __future__ import annotations

import difflib
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

# An action is a cache key and crosses to the worker, so it is a module-level function or a frozen
# dataclass whose fields are everything that its output depends on.
Action = Callable[[str], str]
# Environment variables that the compiler obeys, in order of name. With the action, they key its outcome.
Knobs = tuple[tuple[str, str], ...]
AnyStep = TypeVar("AnyStep", bound=Any)  # A step, or its result.


class StepError(Exception):
    """An action cannot process its input. `line` is in the kernel's Python source."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


class InvalidIR(StepError):
    """The input does not parse or verify. `ir_line` is in the input."""

    def __init__(self, reason: str, ir_line: int, language: str = "IR", line: int | None = None) -> None:
        super().__init__(f"line {ir_line} of the {language}: {reason}", line)
        self.reason, self.ir_line, self.language = reason, ir_line, language

    def __reduce__(self) -> tuple[Any, ...]:
        return InvalidIR, (self.reason, self.ir_line, self.language, self.line)


@dataclass(frozen=True)
class Chain:
    """Several actions as one."""

    actions: tuple[Action, ...]

    def __call__(self, text: str) -> str:
        for action in self.actions:
            text = action(text)
        return text


@dataclass(frozen=True)
class Step:
    """One pass or translation, with its switch."""

    name: str
    stage: str
    action: Action
    enabled: bool = True
    required: bool = False
    optimisation: bool = False  # The code is right without it, so bisecting may leave it out.
    warning: str = ""  # What silently goes wrong when it is off.
    id: str = ""  # `name#k`, given by `Pipeline.of`.
    usual_id: str = ""  # Its id before others were inserted or moved. Empty if it is `inserted` itself.
    inserted: bool = False  # A user put it here, or moved it here.
    edit: str | None = field(default=None, repr=False)  # The user's text, in place of what the action makes.
    knobs: Knobs | None = None  # What it runs under. None is whatever is set at the time.
    # Refuses the final text, whoever wrote it, where no later step reads that.
    check: Action | None = field(default=None, repr=False)

    @property
    def edited(self) -> bool:
        return self.edit is not None


@dataclass(frozen=True)
class Outcome:
    """What came of one action on one text. With an `error`, `text` is empty."""

    text: str
    seconds: float
    diagnostics: str = ""
    error: str | None = None
    line: int | None = None
    invalid: InvalidIR | None = None  # The error, if it is at a line of the input.
    internal: bool = False  # The error is a bug of ours, and `diagnostics` has its traceback.


def perform(action: Action, text: str) -> Outcome:
    """Run an action in this process. Its failure is a result."""
    start = time.perf_counter()
    try:
        return Outcome(action(text), time.perf_counter() - start)
    except StepError as error:
        invalid = error.with_traceback(None) if isinstance(error, InvalidIR) else None
        return Outcome("", time.perf_counter() - start, "", error.message, error.line, invalid)
    except Exception as error:
        message = (
            f"Internal error in the explorer: {type(error).__name__}: {error}\n"
            "This is our bug, not the kernel's. The step's diagnostics have the traceback."
        )
        return Outcome("", time.perf_counter() - start, traceback.format_exc(), message, internal=True)


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> ValueError:
    """The error for a misspelt target, pass or option, naming the nearest valid ones."""
    names = list(dict.fromkeys(valid))
    spelt_out = [  # In the wrong case, or by its initials, as licm is.
        full
        for full in names
        if str(name).lower() in (full.lower(), "".join(word[:1] for word in full.split("-")))
    ]
    nearest = spelt_out or difflib.get_close_matches(str(name), names, n=4, cutoff=0)
    return ValueError(f"Unknown {kind} {name!r}. Nearest: {', '.join(nearest) or 'there are none'}.")


def selector_of(step: Any) -> str:
    """A step, or its result, stands for its id, and a pass's function for its name."""
    if isinstance(step, list | tuple | set):
        raise ValueError("A pass is named by one string, not by a list. To give several, write *names.")
    return getattr(step, "id", getattr(step, "__name__", step))


def steps_named(steps: Sequence[AnyStep], selector: str) -> list[AnyStep]:
    """The step with this id, or every step with this name."""
    selector = selector_of(selector)
    found = [step for step in steps if selector in (step.id, step.name)]
    if not found:
        by_id = "#" in str(selector)
        raise unknown_name("pass", selector, (step.id if by_id else step.name for step in steps))
    return found


def only_step(steps: Sequence[AnyStep], selector: str) -> AnyStep:
    """The step with this id, or with this name if no other has it."""
    first, *others = steps_named(steps, selector)
    if others:
        ids = ", ".join(step.id for step in (first, *others))
        raise ValueError(f"{selector} occurs more than once. Name one of {ids}.")
    return first


@dataclass(frozen=True)
class Pipeline:
    """Steps in order, each with its id."""

    steps: tuple[Step, ...]

    @classmethod
    def of(cls, steps: Iterable[Step]) -> Pipeline:
        seen: Counter[str] = Counter()
        numbered = []
        for step in steps:
            seen[step.name] += 1
            id_ = f"{step.name}#{seen[step.name]}"
            numbered.append(replace(step, id=id_, usual_id="" if step.inserted else step.usual_id or id_))
        return cls(tuple(numbered))

    def find(self, selector: str) -> list[Step]:
        return steps_named(self.steps, selector)

    def one(self, selector: str) -> Step:
        return only_step(self.steps, selector)

    def switched(self, selectors: Iterable[str], enabled: bool) -> Pipeline:
        chosen = {step.id: step for selector in selectors for step in self.find(selector)}
        for step in chosen.values():
            if step.required and not enabled:
                raise ValueError(f"{step.id} is required: nothing after it could run without it.")
        return Pipeline(
            tuple(replace(step, enabled=enabled) if step.id in chosen else step for step in self.steps)
        )

    def edited(self, selector: str, text: str | None) -> Pipeline:
        chosen = self.one(selector)
        return Pipeline(tuple(replace(step, edit=text) if step is chosen else step for step in self.steps))

    def with_step(self, new: Step, after: str) -> Pipeline:
        return self._placed(new, self.one(after), self.steps)

    def moved(self, selector: str, after: str) -> Pipeline:
        chosen, anchor = self.one(selector), self.one(after)
        if chosen is anchor:
            raise ValueError(f"{chosen.id} cannot be moved after itself.")
        if chosen.required or chosen.edited:
            reason = "required where it is" if chosen.required else "edited"
            raise ValueError(f"{chosen.id} cannot be moved, because it is {reason}.")
        return self._placed(chosen, anchor, [step for step in self.steps if step is not chosen])

    @classmethod
    def _placed(cls, new: Step, anchor: Step, steps: Sequence[Step]) -> Pipeline:
        place = steps.index(anchor) + 1
        placed = replace(new, stage=anchor.stage, knobs=anchor.knobs, inserted=True)
        return cls.of([*steps[:place], placed, *steps[place:]])
