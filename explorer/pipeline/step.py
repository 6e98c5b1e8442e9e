"""A step, and the ordered list of steps that makes a pipeline."""

from __future__ import annotations

import difflib
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

# An action is a cache key and crosses to the worker, so it is a module-level function or a frozen
# dataclass whose fields are everything that its output depends on.
Action = Callable[[str], str]


class StepError(Exception):
    """An action cannot process its input. `line` is in the kernel's Python source."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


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


@dataclass(frozen=True)
class Outcome:
    """What came of one action on one text. With an `error`, `text` is empty."""

    text: str
    seconds: float
    diagnostics: str = ""
    error: str | None = None
    line: int | None = None


def perform(action: Action, text: str) -> Outcome:
    """Run an action in this process. Its failure is a result."""
    start = time.perf_counter()
    try:
        return Outcome(action(text), time.perf_counter() - start)
    except StepError as error:
        return Outcome("", time.perf_counter() - start, error=error.message, line=error.line)
    except Exception as error:
        return Outcome("", time.perf_counter() - start, error=f"{type(error).__name__}: {error}")


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> ValueError:
    """The error for a misspelt target, pass or option, naming the nearest valid ones."""
    nearest = difflib.get_close_matches(str(name), list(dict.fromkeys(valid)), n=4, cutoff=0)
    return ValueError(f"Unknown {kind} {name!r}. Nearest: {', '.join(nearest)}.")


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
            numbered.append(replace(step, id=f"{step.name}#{seen[step.name]}"))
        return cls(tuple(numbered))

    def find(self, selector: str) -> list[Step]:
        """The step with this id, or every step with this name."""
        found = [step for step in self.steps if selector in (step.id, step.name)]
        if not found:
            by_id = "#" in str(selector)
            raise unknown_name("pass", selector, (step.id if by_id else step.name for step in self.steps))
        return found

    def switched(self, selectors: Iterable[str], enabled: bool) -> Pipeline:
        chosen = {step.id: step for selector in selectors for step in self.find(selector)}
        for step in chosen.values():
            if step.required and not enabled:
                raise ValueError(f"{step.id} is required: nothing after it could run without it.")
        return Pipeline(
            tuple(replace(step, enabled=enabled) if step.id in chosen else step for step in self.steps)
        )
