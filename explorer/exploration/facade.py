"""The one object that users hold."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer import targets
from explorer.errors import Lookup
from explorer.frontend.program import Program
from explorer.investigations.ablate import Ablation, ablate
from explorer.investigations.accesses import Accesses, accesses
from explorer.investigations.bench import Benchmark, bench
from explorer.investigations.bisect import Bisection, bisect
from explorer.investigations.diverges import Divergence, divergence
from explorer.investigations.explain import Explanation, explain
from explorer.investigations.fit import notes_on_fit
from explorer.investigations.layout import Layout, SharedLayout, layout
from explorer.investigations.llvm.passes import LlvmPasses, inside_llvm
from explorer.investigations.llvm.remarks import Remarks, remarks
from explorer.investigations.profile import Profile, profile
from explorer.investigations.reduce import LIMIT, reduce
from explorer.investigations.registers import Registers, registers
from explorer.investigations.reproducer import Reproducer, reproducer
from explorer.investigations.resources import resources
from explorer.investigations.run import RunResult, run
from explorer.investigations.shared_memory import SharedMemory, shared_memory
from explorer.investigations.sweep import Sweep, sweep
from explorer.investigations.tune import Tuning, tune
from explorer.investigations.values import FirstNan, Values, first_nan, values
from explorer.pipeline import Failure, Pipeline, StepResult, Trace, unknown_name
from explorer.render.diffs import DrawableDiff
from explorer.running.specialisation import TIMEOUT
from explorer.targets.base import Option
from explorer.triton_adapter.kernels import Source
from explorer.variants import saving
from explorer.variants.variant import Stages, Variant

File = str | os.PathLike[str]


class Exploration:
    """A kernel on a target, with some changes to its pipeline. Each change returns a new exploration.

    A step is named by its id, such as "cse#2", or by its name, which means every step of that name.
    Nothing is compiled until it is asked for.
    """

    def __init__(self, variant: Variant) -> None:
        self.variant = variant  # The state behind it, for the explorer's own interfaces.

    # What it is

    @property
    def name(self) -> str:
        return self.variant.name

    @property
    def label(self) -> str:
        """The launch in one line: its grid, types and constexprs."""
        return self.variant.label

    @property
    def target(self) -> str:
        return self.variant.target.name

    @property
    def targets(self) -> list[str]:
        """The targets worth offering, this one included."""
        return self.variant.target_names

    @property
    def triton_version(self) -> str:
        """Of the Triton that made its texts."""
        return self.variant.compiler.triton

    @property
    def program(self) -> Program:
        """What the frontend made, before any pass."""
        return self.variant.program

    @property
    def sources(self) -> tuple[Source, ...]:
        """The kernel's Python, then that of the user's jit functions that it calls."""
        return self.variant.origin.sources

    @property
    def grid(self) -> tuple[int, int, int] | None:
        inputs = self.variant.specialisation.inputs
        return inputs.grid if inputs else None

    @property
    def constexprs(self) -> dict[str, Any]:
        return dict(self.variant.specialisation.constexprs)

    @property
    def options(self) -> tuple[Option, ...]:
        """The target's main options, with their defaults and choices."""
        return self.variant.options

    @property
    def option_values(self) -> dict[str, Any]:
        return self.variant.option_values

    @property
    def pipeline(self) -> Pipeline:
        """The steps and their switches, without compiling."""
        return self.variant.pipeline

    @property
    def notes(self) -> tuple[str, ...]:
        """What may surprise, such as a kernel that does not fit its card, or an edit that is set aside."""
        return (*notes_on_fit(self.variant), *self.variant.notes)

    # What the compiler makes of it

    def compile(self, on_step: Callable[[StepResult], None] | None = None) -> Trace:
        """Run every step now. `on_step` hears of each as it ends."""
        return self.variant.compile(on_step)

    @property
    def stages(self) -> Mapping[str, str]:
        """The final text of each stage reached, in order. Reading one compiles no further than that."""
        return Stages(self.variant)

    @property
    def steps(self) -> tuple[StepResult, ...]:
        return self.compile().steps

    @property
    def error(self) -> Failure | None:
        return self.compile().error

    @property
    def resources(self) -> dict[str, Any]:
        """Figures of the final code, such as registers and spills."""
        return Lookup(resources(self.variant).figures, self.error)

    def lines(self, stage: str) -> list[int | None]:
        """For each line of a stage's text, its line in the kernel's Python file, or None."""
        return self.variant.lines(stage)

    def before(self, step: str) -> str:
        """The text that goes into a step."""
        trace, result = self.variant.through(step)
        return trace.before(result.id)

    def after(self, step: str) -> str:
        """The text that comes out of a step."""
        return self.variant.through(step)[1].text

    def diff(self, other: str | Exploration, stage: str | None = None) -> DrawableDiff:
        """What a step did, or how `other` differs in a stage: by default, the last that both reach."""
        if not isinstance(other, Exploration):
            trace, step = self.variant.through(other)
            if not step.text:
                raise ValueError(f"There is no text after {step.id}, because {trace.error}")
            name = f"{step.id} ({self.variant.triton_name})" if self.variant.triton_name else step.id
            return DrawableDiff(trace.before(step.id), step.text, f"before {name}", f"after {name}")
        stage = self._shared_stage(other, stage)
        ours, theirs = self.variant.summaries(other.variant)
        if ours == theirs:  # Then it is the launches that differ.
            ours, theirs = f"{ours}, {self.label}", f"{theirs}, {other.label}"
        return DrawableDiff(self.stages[stage], other.stages[stage], f"{stage}: {ours}", f"{stage}: {theirs}")

    def _shared_stage(self, other: Exploration, stage: str | None) -> str:
        if stage is not None and stage in self.stages and stage in other.stages:
            return stage  # Listing the stages would compile them all.
        shared = [name for name in self.stages if name in other.stages]
        if stage is None and shared:
            return shared[-1]
        for each in (self, other):
            if each.error and stage not in each.stages:
                raise ValueError(f"{each.variant.summary} has no {stage or 'stage'} to compare: {each.error}")
        raise unknown_name("shared stage", stage, shared)

    def layout(self, value: str, step: str | None = None, line: int | None = None) -> Layout | SharedLayout:
        """Which thread or bank holds each element of a TTGIR value, after `step` or the last."""
        return layout(self.variant, value, step, line)

    def shared_memory(self) -> SharedMemory:
        """The buffers in shared memory by offset and lifetime, the occupancy, and the bank conflicts."""
        return shared_memory(self.variant)

    def registers(self) -> Registers:
        """How many registers are live at each Python line, and which lines spill."""
        return registers(self.variant)

    def accesses(self, step: str | None = None) -> Accesses:
        """The width of each global load, store and atomic in TTGIR, and what limits it."""
        return accesses(self.variant, step)

    # Changes

    def without(self, *steps: str) -> Exploration:
        return Exploration(self.variant.switched(steps, False))

    def with_enabled(self, *steps: str) -> Exploration:
        return Exploration(self.variant.switched(steps, True))

    def with_options(self, **options: Any) -> Exploration:
        """Set backend options and constexprs. The switches that still apply are kept."""
        return Exploration(self.variant.with_settings(options))

    def with_target(self, target: str) -> Exploration:
        return Exploration(self.variant.with_target(targets.find(target)))

    def with_triton(self, folder_or_version: File) -> Exploration:
        """The same launch under another Triton, such as "3.6". A missing one gives its pip command."""
        return Exploration(self.variant.with_triton(folder_or_version))

    def edited(self, step: str, text: str | None) -> Exploration:
        """Replace the IR after a step, and carry on from there. None takes an edit back."""
        return Exploration(self.variant.edited(step, text))

    def with_pass(self, pass_: str | Callable[[str], str], after: str) -> Exploration:
        """Insert a pipeline string, or a function from IR text to IR text. Its `__name__` names the step."""
        return Exploration(self.variant.with_pass(pass_, after))

    def moved(self, step: str, after: str) -> Exploration:
        return Exploration(self.variant.moved(step, after))

    def reset(self) -> Exploration:
        """The target's own pipeline again: no switch, edit, inserted pass or move. Options stay."""
        return Exploration(self.variant.reset())

    def as_code(self, name: str = "ex") -> str:
        """Python that rebuilds this variant, where `name` is the exploration that it began as."""
        return self.variant.as_code(name)

    # Running

    @property
    def why_not_runnable(self) -> str | None:
        return self.variant.specialisation.why_not_runnable

    def run(
        self, rtol: float | None = None, atol: float | None = None, timeout: float = TIMEOUT
    ) -> RunResult:
        """Run the code shown on copies of the arguments, and compare what it wrote with the reference."""
        result = run(self.variant, rtol, atol, timeout)
        print(result.printed, end="")
        return result

    # Investigations

    def values(
        self, program: int | tuple[int, ...] = (0, 0, 0), step: str | None = None, timeout: float = TIMEOUT
    ) -> Values:
        """What one program computes: each Python variable, and each IR value after `step` or TTIR's last."""
        return values(self.variant, program, step, timeout=timeout)

    def first_nan(self, step: str | None = None, timeout: float = TIMEOUT) -> FirstNan | None:
        """Where the first NaN that is used is born, in any program. It warns of any reason to doubt None."""
        report = first_nan(self.variant, step, timeout)
        for doubt in report.warnings if report.found is None else ():
            warnings.warn(doubt, stacklevel=2)
        return report.found

    def explain(self) -> Explanation:
        """What slows the kernel, the most costly first, each with its Python line and advice."""
        return explain(self.variant)

    def profile(self, seconds: float = 1.0, timeout: float = TIMEOUT) -> Profile:
        """Sample the running code: shares of the time by Python line, instruction and GPU stall reason."""
        return profile(self.variant, seconds, timeout)

    def bisect(
        self, rtol: float | None = None, atol: float | None = None, timeout: float = TIMEOUT
    ) -> Bisection:
        """The first optimisation, edit or inserted pass that makes the result wrong."""
        return bisect(self.variant, rtol, atol, timeout)

    def ablate(self, *steps: str, seconds: float = 0.05, timeout: float = TIMEOUT) -> Ablation:
        """What each optimisation, or each of `steps`, is worth. Each variant is timed for `seconds`."""
        return ablate(self.variant, steps, seconds, timeout)

    def bench(self, seconds: float = 0.3, timeout: float = TIMEOUT) -> Benchmark:
        """Check the kernel, and time it beside its reference."""
        return bench(self.variant, seconds, timeout)

    def sweep(self, seconds: float = 0.1, timeout: float = TIMEOUT, **values: Iterable[Any]) -> Sweep:
        """Check and time every combination of constexprs and options: by default, the autotuner's configs."""
        return sweep(self.variant, values, seconds, timeout)

    def tune(self, seconds: float = 60, timeout: float = TIMEOUT, **lists: Iterable[Any]) -> Tuning:
        """Search options, configs, `lists` of values and pass switches for what is right and faster."""
        found = tune(self.variant, seconds, lists, timeout)
        return replace(found, best=Exploration(found.variant) if found.changes else self)

    def inside_llvm(self) -> LlvmPasses:
        """The passes within the llvm-O3 step that changed something."""
        return inside_llvm(self.variant)

    def remarks(self) -> Remarks:
        """What the compiler says at each Python line: LLVM of the CPU's loops, or Triton of a GPU's code."""
        return remarks(self.variant)

    def diverges(self, other: Exploration) -> Divergence | None:
        """The first step after which the two variants' texts differ, with their diff there."""
        if not isinstance(other, Exploration):
            raise ValueError(f'diverges takes an exploration, such as ex.with_triton("3.6"), not {other!r}.')
        return divergence(self.variant, other.variant)

    def reduce(self, seconds: float = LIMIT) -> Exploration:
        """Smaller IR that fails in the same pass, with the same message. A note says if time ran out."""
        return Exploration(reduce(self.variant, seconds).reduced)

    def reproducer(self, folder: File, seconds: float = LIMIT) -> Reproducer:
        """Write a bug report: the reduced IR, passes, versions, and a script that fails with Triton alone."""
        return reproducer(self.variant, folder, seconds)

    # Keeping and showing

    def save(self, path: File, arrays: bool = True) -> None:
        """Write a file for `load` and `use`. Without `arrays` it has only the first IR and the changes."""
        saving.save(self.variant, path, arrays)

    def to_html(self, path: File) -> None:
        """Write one page that works offline. It keeps the reports computed for this variant."""
        from explorer.widgets.offline import write_page

        write_page(self.variant, path)

    def export(self, out_path: File, *, grid: Any = None, out_name: str | None = None) -> list[Path]:
        """Write C-callable sources of this variant, and return their paths."""
        from explorer.aot import export

        return export(self, out_path, grid=grid, out_name=out_name)

    def _ipython_display_(self) -> None:
        from explorer.widgets.showing import show

        show(self)

    def __repr__(self) -> str:
        return f"<Exploration of {self.name} on {self.variant.summary}>"
