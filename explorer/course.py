"""What the lessons share: ways to pick a few lines out of some IR, and to check an exercise."""

from __future__ import annotations

import linecache
import math
import numbers
import re
import textwrap
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.cpu.runtime import get_num_threads, set_num_threads
from explorer.errors import NotAvailable
from explorer.exploration import Exploration
from explorer.frontend.values import Snapshot
from explorer.investigations.fit import notes_on_fit
from explorer.investigations.quoting import python_lines
from explorer.investigations.run import RunResult
from explorer.investigations.values import Values, values
from explorer.investigations.values.series import Pointers
from explorer.ir.listing import listing_of
from explorer.ir.source_map import origins_of
from explorer.render.display import Drawable
from explorer.render.highlight import tokens_of
from explorer.render.markup import Html, code, tag
from explorer.running.references import Expect
from explorer.variants.origins import FromLaunch

__all__ = [
    "assert_compiles",
    "assert_numbers",
    "assert_promises_hold",
    "assert_right",
    "assert_runs",
    "assert_variant",
    "changed_steps",
    "checking",
    "count",
    "lines",
    "lines_from",
    "one_thread",
    "operations",
    "picture",
    "relaunched",
    "samples",
]

# %start = tt.load %0 {tt.divisibility = dense<256> : tensor<1xi32>} : !tt.ptr<i32>
_PROMISE = re.compile(r"(%[\w.$-]+) = .*tt\.divisibility = dense<(\d+)>")
_ALIGNMENT = 16  # Bytes. It is all that a launch knows of an array's address.
# %sum = arith.addf %a, %b : f32
_OPERATION = re.compile(r'\s*(?:%[^=]*= )?"?([a-z_]+\.[\w.]+)')


@dataclass(frozen=True, repr=False)
class Excerpt(Drawable):
    """Some rows of a text. None stands where rows were passed over, and `more` counts those cut off."""

    language: str
    rows: tuple[str | None, ...]
    more: int

    @property
    def note(self) -> str:
        return f"⋯ and {self.more} more" if self.more else "" if self.rows else "No line matches."

    def __repr__(self) -> str:
        return "\n".join([*("⋯" if row is None else row for row in self.rows), self.note]).rstrip()

    def html(self) -> Html:
        rows = (
            tag("div.tx-gap", "⋯") if row is None else tag("div", code(tokens_of(row, self.language)) or " ")
            for row in self.rows
        )
        return tag("pre.tx-listing.tx-excerpt", rows, self.note and tag("div.tx-gap", self.note))


@dataclass(frozen=True, repr=False)
class Mark(Drawable):
    """The outcome of an exercise's checks. `problem` is None if they all held."""

    problem: str | None

    def __repr__(self) -> str:
        return "✔ Correct." if self.problem is None else f"✖ Not yet. {self.problem}".rstrip()

    def html(self) -> Html:
        if self.problem is None:
            return tag("p.tx-headline", "✔ Correct.", data_verdict="match")
        return tag("div", tag("p.tx-headline", "✖ Not yet."), tag("p.tx-message", self.problem))


def lines(text: str, pattern: str = "", *, before: int = 0, after: int = 0, limit: int = 24) -> Excerpt:
    """The lines in which a regular expression is found, with some lines before and after each."""
    rows = listing_of(text).rows
    found = [number for number, row in enumerate(rows) if re.search(pattern, row)]
    shown = {near for number in found for near in range(number - before, number + after + 1)}
    return _excerpt(text, sorted(shown.intersection(range(len(rows)))), limit)


def lines_from(exploration: Exploration, stage: str, python: str, *, limit: int = 24) -> Excerpt:
    """The lines of a stage that came from the lines of the kernel which contain the text `python`."""
    places = {place for place, line in python_lines(exploration.variant).items() if python in line}
    text = exploration.stages[stage]
    origins = origins_of(listing_of(text))
    return _excerpt(text, [row for row, origin in enumerate(origins) if places.intersection(origin)], limit)


def count(text: str, pattern: str) -> int:
    """In how many lines a regular expression is found, locations aside."""
    return sum(bool(re.search(pattern, row)) for row in listing_of(text).rows)


def operations(text: str) -> Counter[str]:
    """How often each operation, such as "tt.load", occurs in MLIR text."""
    return Counter(found[1] for row in listing_of(text).rows if (found := _OPERATION.match(row)))


def _excerpt(text: str, wanted: Sequence[int], limit: int) -> Excerpt:
    listing, shown = listing_of(text), wanted[:limit]
    picked = textwrap.dedent("\n".join(map(listing.row, shown))).split("\n")
    rows: list[str | None] = []
    for number, row in zip(shown, picked, strict=False):
        rows += [None, row] if rows and number - 1 not in shown else [row]
    return Excerpt(listing.language, tuple(rows), len(wanted) - len(shown))


def picture(
    exploration: Exploration, name: str, program: int | tuple[int, ...] = 0, trip: int | None = None
) -> Values:
    """One program's variable, or an access such as "load x" on its array. `trip` counts from 1."""
    return values(exploration.variant, program, name=name, trip=trip)


@contextmanager
def one_thread() -> Iterator[None]:
    """For a fair race: a kernel and NumPy's BLAS each get one thread, so neither waits for a busy core."""
    from threadpoolctl import threadpool_limits

    usual = get_num_threads()
    set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        set_num_threads(usual)


# Checking an exercise


@contextmanager
def checking() -> Iterator[None]:
    """Shows whether the block's assertions hold. It raises nothing, so "Run All" passes an unsolved one."""
    from IPython.display import display

    try:
        yield
    except Exception as error:
        display(Mark(_sentence(error)))
    else:
        display(Mark(None))


def _sentence(error: Exception) -> str:
    if isinstance(error, NameError) and error.name:
        return f"Nothing is called {error.name} yet. Run the cells above, and keep the exercise's names."
    if isinstance(error, AssertionError | ValueError | NotAvailable):  # These come with a sentence.
        return str(error)
    frames = traceback.walk_tb(error.__traceback__)
    own = [(frame, line) for frame, line in frames if frame.f_globals.get("__name__") == "__main__"]
    where = ""
    if own[1:]:  # The first is the check itself.
        frame, line = own[-1]
        text = linecache.getline(frame.f_code.co_filename, line).strip()
        where = f" (in {frame.f_code.co_name}, at `{text}`)"
    return f"{type(error).__name__}: {error}{where}"


def samples(shape: int | tuple[int, ...], dtype: Any = np.float32, count: int = 4) -> np.ndarray:
    """`count` arrays of normally distributed numbers, the same each time. Integers spread over ±1000."""
    normal = np.random.default_rng(1).standard_normal((count, *np.atleast_1d(shape)))
    return (normal * 300 if np.issubdtype(dtype, np.integer) else normal).astype(dtype)


def relaunched(exploration: Exploration, expect: Expect = None, /, **arguments: Any) -> Exploration:
    """The same kernel, grid, options and changes, on other arguments and with the check's own `expect`."""
    variant = exploration.variant
    assert isinstance(variant.origin, FromLaunch), "This exploration is of a text, and has no launch."
    launch = variant.origin.launch
    missing = [name for name in arguments if name not in launch.function.arg_names]
    assert not missing, f"Keep the kernel's parameters. It has none called {', '.join(missing)}."
    snapshot = Snapshot.of(launch.snapshot.views() | arguments)
    origin = FromLaunch(replace(launch, snapshot=snapshot), expect)
    return Exploration(replace(variant, origin=origin).with_settings({}))


def changed_steps(exploration: Exploration, usual: Exploration) -> list[str]:
    """The names of the steps that run in only one of the two, or are edited in only one."""
    ours, theirs = (
        Counter((step.name, step.edit) for step in each.pipeline.steps if step.enabled or step.edited)
        for each in (exploration, usual)
    )
    return list(dict.fromkeys(name for name, _ in (ours - theirs) + (theirs - ours)))


def assert_numbers(**answers: object) -> None:
    """Each answer is one number."""
    for name, answer in answers.items():
        assert isinstance(answer, numbers.Real), f"{name} should be a number, and it is {answer!r:.60}."


def assert_compiles(exploration: Exploration) -> None:
    """It compiles to the end, and a GPU's code fits its card."""
    assert not exploration.error, exploration.error
    shortfalls = notes_on_fit(exploration.variant)
    assert not shortfalls, " ".join(shortfalls)


def assert_variant(answer: object, of: Exploration) -> None:
    """The answer is an exploration of the same Python as `of`, and it compiles."""
    assert isinstance(answer, Exploration), (
        f"The answer should be an exploration, and its type is {type(answer).__name__}."
    )
    assert [each.text for each in answer.sources] == [each.text for each in of.sources], (
        f"Keep the Python of {of.name} as it is."
    )
    assert_compiles(answer)


def assert_runs(exploration: Exploration, case: str = "", **tolerances: float) -> RunResult:
    """It runs to the end, within its arrays. A launch for a GPU is run on the CPU."""
    assert_compiles(exploration)
    assert math.prod(exploration.grid or (1,)), "The grid has no programs, so nothing would be computed."
    result = _on_cpu(exploration).run(**tolerances)
    assert result.verdict != "error", _in_case(case, result.message)
    return result


def assert_right(exploration: Exploration, case: str = "", **tolerances: float) -> None:
    """It runs and matches, with no warning. `case`, such as "With n = 7", leads the message if not."""
    result = assert_runs(exploration, case, **tolerances)
    assert result.ok, _in_case(case, result.message)
    assert not result.warnings, _in_case(case, "\n".join([*result.warnings, result.caveats]).rstrip())


def assert_promises_hold(exploration: Exploration) -> None:
    """Each `tl.multiple_of` on a number or a one-dimensional block is true in every program of the launch."""
    on_cpu = _on_cpu(exploration)
    promises = _PROMISE.findall(on_cpu.stages["ttir"])
    for program in np.ndindex(on_cpu.grid or ()) if promises else ():
        computed = on_cpu.values(program)
        for name, factor in promises:
            for data in computed[name]:
                problem = _broken_promise(data, int(factor), on_cpu)
                assert not problem, f"The promise is false: {problem} is no multiple of {factor}."


def _broken_promise(data: np.ndarray, factor: int, exploration: Exploration) -> str | None:
    """Of a run of consecutive numbers, only the first is promised. Pointers count in bytes."""
    flat = np.asarray(data).ravel()
    firsts = flat[np.diff(flat, prepend=flat[0]) != 1].tolist()
    if not (isinstance(data, Pointers) and data.argument):
        return next((str(first) for first in firsts if first % factor), None)
    inputs = exploration.variant.specialisation.inputs
    assert inputs
    size = next(array.itemsize for array in inputs.arrays if array.name == data.argument)
    addresses = (
        f"{data.argument} may begin at address {start}, and then {start + first * size}"
        for first in firsts
        for start in (factor * _ALIGNMENT, (factor + 1) * _ALIGNMENT)
        if (start + first * size) % factor
    )
    return next(addresses, None)


def _on_cpu(exploration: Exploration) -> Exploration:
    if exploration.variant.target.shares_host_memory:
        return exploration
    assert not any(step.edited or step.inserted for step in exploration.pipeline.steps), (
        "The check runs no GPU code, so it cannot vouch for edited IR or for a pass that was added."
    )
    return exploration.reset().with_target("cpu")


def _in_case(case: str, message: str) -> str:
    return f"{case}: {message}" if case else message
