"""The passes inside LLVM's O3 step that changed something."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from explorer.investigations.base import Question, Report, investigation
from explorer.investigations.llvm.rerun import O3, log_of, rerun_o3, set_options
from explorer.pipeline import Action
from explorer.render.diffs import DrawableDiff, diff_lines, tally
from explorer.render.markup import Html, joined, step_link, tag
from explorer.render.text import aligned
from explorer.variants.variant import Variant

_OPENED_DIFF_LINES = 60
# ; *** IR Dump After InstCombinePass on add ***
_BANNER = re.compile(r"^(?:; )?\*\*\* (.*) \*\*\*\n", re.MULTILINE)
# Running pass: InstCombinePass on add (12 instructions)
_CHATTER = re.compile(r"^(?:Running|Invalidating|Clearing|Skipping) ", re.MULTILINE)
# IR Dump After InstCombinePass on add
_DUMP = re.compile(r"IR Dump After (.+?) on (.+)")


@dataclass(frozen=True)
class LlvmPass:
    """One pass that changed the module. `unit` is the function or loop that it ran on."""

    name: str
    unit: str
    before: str = field(repr=False)
    after: str = field(repr=False)

    @functools.cached_property
    def diff(self) -> DrawableDiff:
        return DrawableDiff(self.before, self.after, f"before {self.name}", f"after {self.name}")


@dataclass(frozen=True)
class LlvmPasses(Report):
    passes: tuple[LlvmPass, ...]

    def __str__(self) -> str:
        rows = ([place, one.name, one.unit, one.after.count("\n")] for place, one in enumerate(self.passes))
        return aligned([["", "pass", "on", "lines after"], *rows])

    def html(self) -> Html:
        def sections() -> Iterator[Html]:
            for each in self.passes:
                if diff := each.diff:
                    summary = tag(
                        "summary",
                        tag("code", each.name),
                        tag("span.tx-muted", f" on {each.unit} "),
                        tally(diff),
                    )
                    yield tag("details", summary, diff_lines(diff, _OPENED_DIFF_LINES))

        return joined(
            tag("p", tag("b", "LLVM's passes that changed the code, in order.")), tag("div", sections())
        )

    def drawer_html(self) -> Html:
        return tag(
            "p", "The passes that changed the code are now in the pass list, under ", step_link(O3, O3), "."
        )

    def inner_steps(self) -> Mapping[str, Sequence[tuple[str, str, str]]]:
        return {f"{O3}#1": [(each.name, each.before, each.after) for each in self.passes]}


def passes_of(optimise: Action, text: str, in_triton: bool) -> LlvmPasses:
    """In the worker. The LLVM that optimises is Triton's own, or else llvmlite's."""
    switch_on = _dump_in_triton if in_triton else lambda: set_options("-print-changed", "-print-module-scope")
    _, *parts = _BANNER.split(log_of(switch_on, optimise, text))
    passes, before = [], ""
    for banner, body in zip(parts[::2], parts[1::2], strict=True):
        if "ModuleID" not in body[:200]:  # A pass that changed nothing, or that deleted its loop.
            continue
        after, dump = _CHATTER.split(body, 1)[0].strip() + "\n", _DUMP.fullmatch(banner)
        if dump and before and after != before:
            passes.append(LlvmPass(dump[1].removesuffix("Pass"), dump[2], before, after))
        if after != before:  # Equal texts stay one string, which is pickled once.
            before = after
    return LlvmPasses(tuple(passes))


def _dump_in_triton() -> None:
    # Despite its name, the second variable switches on any of LLVM's flags that it lists.
    os.environ.update(LLVM_IR_ENABLE_DUMP="1", DISABLE_LLVM_OPT="print-module-scope")


@investigation("LLVM", Question.COMPILER, "Look inside")
def inside_llvm(variant: Variant) -> LlvmPasses:
    """Lists the passes within LLVM's O3 step that changed the code."""
    return rerun_o3(variant, passes_of, variant.target.llvm == "triton")
