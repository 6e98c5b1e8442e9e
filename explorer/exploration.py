"""The one object that users hold, and the ways to get one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer import investigations, origins, saving, targets
from explorer.analysis.ablate import Ablation
from explorer.analysis.bench import Benchmark
from explorer.analysis.bisect import Bisection
from explorer.analysis.llvm import LlvmPasses, Remarks
from explorer.analysis.sweep import Sweep
from explorer.frontend import kernels
from explorer.frontend.ir_text import read_ir
from explorer.frontend.launch import Request
from explorer.frontend.program import Program, Source
from explorer.pipeline import Failure, Pipeline, StepResult, Trace, selector_of, unknown_name
from explorer.pipeline.changes import Insert, Move, PythonPass, Switch
from explorer.running.result import RunResult
from explorer.running.subject import TIMEOUT
from explorer.running.worker import ask, compilers
from explorer.targets.base import Option
from explorer.variant import Stages, Variant

if TYPE_CHECKING:
    from explorer.analysis.diff import Diff
    from explorer.analysis.layouts import Accesses, Layout

Expect = Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None
File = str | os.PathLike[str]


class Exploration:
    """A kernel on a target, with some changes to its pipeline. Each change returns a new exploration.

    A step is named by its id, such as "cse#2", or by its name, which means every step of that name.
    Nothing is compiled until it is asked for.
    """

    def __init__(self, variant: Variant) -> None:
        self._variant = variant

    # What it is

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def label(self) -> str:
        """The launch in one line: its grid, types and constexprs."""
        return self._variant.label

    @property
    def target(self) -> str:
        return self._variant.subject.target.name

    @property
    def targets(self) -> list[str]:
        """The targets worth offering, this one included."""
        return list(dict.fromkeys([*targets.names(), self.target]))

    @property
    def program(self) -> Program:
        """What the frontend made, before any pass."""
        return self._variant.subject.program

    @property
    def sources(self) -> tuple[Source, ...]:
        """The kernel's Python, then that of the user's jit functions that it calls."""
        return self._variant.origin.sources

    @property
    def grid(self) -> tuple[int, int, int] | None:
        inputs = self._variant.subject.inputs
        return inputs.grid if inputs else None

    @property
    def constexprs(self) -> dict[str, Any]:
        return dict(self._variant.subject.constexprs)

    @property
    def options(self) -> tuple[Option, ...]:
        """The target's main options, with their defaults and choices."""
        return self._variant.subject.target.options()

    @property
    def option_values(self) -> dict[str, Any]:
        return {option.name: self.program.options.get(option.name, option.default) for option in self.options}

    @property
    def pipeline(self) -> Pipeline:
        """The steps and their switches, without compiling."""
        return self._variant.pipeline

    @property
    def notes(self) -> tuple[str, ...]:
        """What may surprise, such as an edit that a later change has set aside."""
        return self._variant.notes

    # What the compiler makes of it

    def compile(self, on_step: Callable[[StepResult], None] | None = None) -> Trace:
        """Run every step now. `on_step` hears of each as it ends."""
        return self._variant.compile(on_step)

    @property
    def stages(self) -> Mapping[str, str]:
        """The final text of each stage reached, in order. Reading one compiles no further than that."""
        return Stages(self._variant)

    @property
    def steps(self) -> tuple[StepResult, ...]:
        return self.compile().steps

    @property
    def error(self) -> Failure | None:
        return self.compile().error

    @property
    def resources(self) -> dict[str, Any]:
        """Figures of the final code, such as registers and spills."""
        return self._variant.subject.resources(self.compile())

    def before(self, step: str) -> str:
        """The text that goes into a step."""
        trace, result = self._variant.through(step)
        return trace.before(result.id)

    def after(self, step: str) -> str:
        """The text that comes out of a step."""
        return self._variant.through(step)[1].text

    def diff(self, other: str | Exploration, stage: str | None = None) -> Diff:
        """What a step did, or how `other` differs in a stage: by default, the last that both reach."""
        from explorer.analysis.diff import Diff

        if not isinstance(other, Exploration):
            trace, step = self._variant.through(other)
            if not step.text:
                raise ValueError(f"There is no text after {step.id}, because {trace.error}")
            return Diff(trace.before(step.id), step.text, f"before {step.id}", f"after {step.id}")
        if stage is None or stage not in self.stages or stage not in other.stages:
            shared = [name for name in self.stages if name in other.stages]
            if stage is not None or not shared:
                raise unknown_name("stage of both variants,", stage, shared)
            stage = shared[-1]
        return Diff(
            self.stages[stage],
            other.stages[stage],
            *(f"{stage}: {ex._variant.summary}" for ex in (self, other)),
        )

    def layout(self, value: str, step: str | None = None, line: int | None = None) -> Layout:
        """Which warp, thread and register holds each element of a TTGIR value, after `step` or the last."""
        from explorer.analysis.layouts import layout_of

        return ask(layout_of, self._ttgir(step), value, line)

    def accesses(self, step: str | None = None) -> Accesses:
        """The width of each global load and store in TTGIR, and what limits it."""
        from explorer.analysis.layouts import accesses_of

        return ask(accesses_of, self._ttgir(step))

    def _ttgir(self, step: str | None) -> str:
        if step is None and "ttgir" not in self.stages:
            raise ValueError(str(self.error or f'{self.target} has no TTGIR. Use with_target("cuda").'))
        return self.after(step) if step else self.stages["ttgir"]

    # Changes

    def without(self, *steps: str) -> Exploration:
        return Exploration(self._variant.changed(*(Switch(selector_of(step), False) for step in steps)))

    def with_enabled(self, *steps: str) -> Exploration:
        return Exploration(self._variant.changed(*(Switch(selector_of(step), True) for step in steps)))

    def with_options(self, **options: Any) -> Exploration:
        """Set backend options and constexprs. The switches that still apply are kept."""
        return Exploration(self._variant.with_settings(options))

    def with_target(self, target: str) -> Exploration:
        return Exploration(self._variant.with_target(targets.find(target)))

    def edited(self, step: str, text: str | None) -> Exploration:
        """Replace the IR after a step, and carry on from there. None takes an edit back."""
        return Exploration(self._variant.edited(step, text))

    def with_pass(self, pass_: str | Callable[[str], str], after: str) -> Exploration:
        """Insert a pipeline string, or a function from IR text to IR text. Its `__name__` names the step."""
        if not isinstance(pass_, str) and not callable(pass_):
            raise ValueError(f"A pass is a pipeline string or a function, not {type(pass_).__name__}.")
        what = pass_ if isinstance(pass_, str) else PythonPass(pass_)
        return Exploration(self._variant.changed(Insert(what, self._variant.step(after).id)))

    def moved(self, step: str, after: str) -> Exploration:
        variant = self._variant
        return Exploration(variant.changed(Move(variant.step(step).id, variant.step(after).id)))

    def reset(self) -> Exploration:
        """The target's own pipeline again: no switch, edit, inserted pass or move. Options stay."""
        return Exploration(self._variant.reset())

    def as_code(self, name: str = "ex") -> str:
        """Python that rebuilds this variant, where `name` is the exploration that it began as."""
        calls = self._variant.calls
        line = name + "".join(calls)
        return line if len(line) <= 100 else "(\n    " + "\n    ".join([name, *calls]) + "\n)"

    # Running

    @property
    def why_not_runnable(self) -> str | None:
        return self._variant.subject.why_not_runnable

    def run(
        self, rtol: float | None = None, atol: float | None = None, timeout: float = TIMEOUT
    ) -> RunResult:
        """Run the code shown on copies of the arguments, and compare what it wrote with the reference."""
        result = self._variant.run(rtol, atol, timeout)
        print(result.printed, end="")
        return result

    # Investigations

    def bisect(
        self, rtol: float | None = None, atol: float | None = None, timeout: float = TIMEOUT
    ) -> Bisection:
        """The first optimisation, edit or inserted pass that makes the result wrong."""
        return investigations.bisected(self._variant, rtol, atol, timeout)

    def ablate(self, *steps: str, seconds: float = 0.05, timeout: float = TIMEOUT) -> Ablation:
        """What each optimisation, or each of `steps`, is worth. Each variant is timed for `seconds`."""
        return investigations.ablated(self._variant, steps, seconds, timeout)

    def bench(self, seconds: float = 0.3, timeout: float = TIMEOUT) -> Benchmark:
        """Check the kernel, and time it beside its reference."""
        return investigations.benched(self._variant, seconds, timeout)

    def sweep(self, seconds: float = 0.1, timeout: float = TIMEOUT, **values: Iterable[Any]) -> Sweep:
        """Check and time every combination of constexprs and options: by default, the autotuner's configs."""
        return investigations.swept(self._variant, values, seconds, timeout)

    def inside_llvm(self) -> LlvmPasses:
        """The passes within the llvm-O3 step that changed something."""
        return investigations.llvm_passes(self._variant)

    def remarks(self) -> Remarks:
        """Which loops LLVM vectorised, and why not the others, at their Python lines."""
        return investigations.llvm_remarks(self._variant)

    # Keeping and showing

    def save(self, path: File) -> None:
        """Write a file for `explorer.load`, with every text, change and argument, and the expected arrays."""
        saving.save(self._variant, path)

    def to_html(self, path: File) -> None:
        """Write one page that works offline."""
        from explorer.widgets import write_page

        write_page(self, path)

    def export(self, out_path: File, *, grid: Any = None, out_name: str | None = None) -> list[Path]:
        """Write C-callable sources of this variant, and return their paths."""
        from explorer.aot import export

        return export(self, out_path, grid=grid, out_name=out_name)

    def _ipython_display_(self) -> None:
        from explorer.widgets import show

        show(self)

    def __repr__(self) -> str:
        return f"<Exploration of {self.name} on {self._variant.summary}>"


class Explorable:
    """A kernel waiting for its `[grid](...)`."""

    def __init__(self, kernel: Any, target: str, expect: Expect) -> None:
        kernels.unwrap(kernel)
        self._kernel, self._target, self._expect = kernel, targets.find(target), expect

    def __getitem__(self, grid: Iterable[int] | Callable[..., Iterable[int]]) -> Callable[..., Exploration]:
        def launch(*args: Any, **kwargs: Any) -> Exploration:
            compilers.warm()
            request = Request.of(self._kernel, grid, args, kwargs)
            return Exploration(Variant.of_request(request, self._target, self._expect))

        return launch

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        raise ValueError("The grid is missing. Write it as in a launch: explore(kernel)[grid](arguments).")


def explore(kernel: Any, target: str = "cpu", expect: Expect = None) -> Explorable:
    """Explore a launch: `explore(kernel)[grid](*args, **kwargs)`. The arrays are copied, and never written.

    `expect` says what arrays should hold afterwards: a dict by parameter name, or a function from the
    launch's arguments, by name, to such a dict. Without it, runs are compared with Triton's interpreter.
    """
    return Explorable(kernel, target, expect)


def explore_ir(text: str, target: str | None = None) -> Exploration:
    """Explore TTIR, TTGIR or linalg text. It has no arguments, so it can be looked at but not run."""
    program, suggested = read_ir(text)
    chosen = targets.find(target or suggested)
    home = chosen if program.stage == "ttir" else targets.find(suggested)
    return Exploration(Variant.of(origins.FromText(program, home.name), chosen))


def load(path: File) -> Exploration:
    """Open what `Exploration.save` wrote. Nothing is compiled or run until it is asked for."""
    return Exploration(saving.load(path))


def explore_source(source: Any, target: str = "cpu", **options: Any) -> Exploration:
    """Explore a `triton.compiler.ASTSource`: a kernel with a signature, and no arguments."""
    chosen = targets.find(target)
    return Exploration(Variant.of(origins.from_source(source, chosen, options), chosen))
