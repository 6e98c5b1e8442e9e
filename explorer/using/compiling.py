"""Compiles what a plain launch asks for through a variant's pipeline."""

from __future__ import annotations

import functools
import io
import re
import uuid
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

from explorer.frontend import generate
from explorer.frontend.program import Program
from explorer.ir.listing import Listing
from explorer.pipeline import Pipeline, trace_of
from explorer.pipeline.changes import Baseline, Edit
from explorer.running.specialisation import Specialisation
from explorer.system.native import ChildFailed, call_in_child
from explorer.targets.base import LaunchError, Target
from explorer.triton_adapter import substitution
from explorer.triton_adapter.backends import parse_options
from explorer.triton_adapter.frontend import Signature
from explorer.triton_adapter.plugin import GPUTarget
from explorer.using.recipe import Recipe
from explorer.variants.overrides import with_override

# These are chosen to suit the block sizes, so they hold only with the variant's constexprs.
_SIZING = ("num_warps", "num_stages", "num_ctas", "maxnreg")
_NO_KEYWORDS = ("ir_override", "arch")
# %sum = tt.call @library.combine__fp32S32S_fp32S32S(%row, %twice)
_SYMBOL = re.compile(r'(?:(?<=tt\.call )|(?<=tt\.func private ))@(?:"[^"]*"|[\w$.]+)')


class _Unusable(Exception):
    pass


def has_constexprs(recipe: Recipe, source: Any) -> bool:
    given = {source.fn.arg_names[path[0]]: each for path, each in source.constants.items() if len(path) == 1}
    return all(
        str(given.get(name)) == str(value) for name, value in recipe.constexprs.items() if name in given
    )


def compile_with(recipe: Recipe, source: Any, target: GPUTarget, options: Mapping[str, Any]) -> Any:
    """A `CompiledKernel`. It is Triton's own, after a warning, where the variant does not work."""
    try:
        changed = _sparing_ptxas_options(recipe, _options_for(recipe, source), options)
        return _compile(recipe, source, target, {**options, **changed})
    except _Unusable as reason:
        stock = substitution.stock_compile(source, target=target, options=options)
        if recipe.target.why_not_loadable(stock.metadata) is None:  # Or else it is not the variant's fault.
            recipe.warn("unusable", f"This launch of {recipe.name} gets Triton's own code, because {reason}")
        return stock


def _options_for(recipe: Recipe, source: Any) -> dict[str, Any]:
    """Those that the variant has changed. An autotuner's are left to `pinning`."""
    written, is_sized_alike = recipe.written, has_constexprs(recipe, source)
    return {
        name: value
        for name, value in recipe.program.options.items()
        if name not in (*written.tuned, *_NO_KEYWORDS)
        and (name not in written.options or written.options[name] != value)
        and (is_sized_alike or name not in _SIZING)
    }


def _sparing_ptxas_options(
    recipe: Recipe, changed: dict[str, Any], launched: Mapping[str, Any]
) -> dict[str, Any]:
    """Those that the variant's author never saw may change results, as --fmad does, so they stay."""
    own = launched.get("ptx_options")
    seen = recipe.written.options.get("ptx_options"), dict(recipe.program.knobs or ()).get("PTXAS_OPTIONS")
    if not own or own in (*seen, changed.get("ptx_options", own)):
        return changed
    recipe.warn(
        "ptxas",
        f"This launch of {recipe.name} keeps its own options for ptxas, {own!r}. "
        "It gets the variant's other changes.",
    )
    return changed | {"ptx_options": own}


def _compile(recipe: Recipe, source: Any, triton_target: GPUTarget, options: dict[str, Any]) -> Any:
    target = recipe.target
    if options.get("ir_override") and not recipe.program.override:
        raise _Unusable("it has an ir_override of its own.")
    with redirect_stdout(io.StringIO()):  # Triton's own run of the frontend will `static_print`.
        program, failure = generate.generate(
            source.fn, target.backend(), Signature.of_source(source), options
        )
    if failure:
        raise _Unusable(f"the {failure}")
    is_own = _is_same_program(target, program, recipe.program)
    if recipe.has_own_text and not is_own:
        recipe.warn(
            "edit",
            f"The variant's edited IR is for other types, alignments, constexprs or options than this launch "
            f"of {recipe.name} has. It gets the variant's other changes.",
        )
    if is_own:
        program, options = recipe.program, {**options, "ir_override": None}
    pipeline, changes = _pipeline(recipe, program, is_own)

    @functools.cache
    def compiled() -> tuple[dict[str, str], dict[str, Any]]:
        return _compile_apart(target, program, pipeline)

    # A function may do something else tomorrow, so what it made is never taken from the cache.
    key = uuid.uuid4().hex if recipe.has_python_pass else changes
    kernel = substitution.compile_to_texts(
        source, triton_target, options, key, lambda: compiled()[0], lambda: compiled()[1]
    )
    if reason := target.why_not_loadable(kernel.metadata):
        raise _Unusable(f"the variant's {reason}")
    return kernel


def _is_same_program(target: Target, launched: Program, own: Program) -> bool:
    """The file may have moved, so locations do not count, nor the module in a callee's name."""

    def code(program: Program) -> str:
        numbers: dict[str, int] = {}
        text = "\n".join(Listing(program.text).rows)
        return _SYMBOL.sub(lambda found: f"@{numbers.setdefault(found[0], len(numbers))}", text)

    def settled(program: Program) -> dict[str, Any]:
        options = vars(parse_options(target.backend(), program.options))
        return {name: value or None for name, value in options.items() if name not in _NO_KEYWORDS}

    return launched.name == own.name and code(launched) == code(own) and settled(launched) == settled(own)


def _pipeline(recipe: Recipe, program: Program, is_own: bool) -> tuple[Pipeline, str]:
    """The steps, and all that sets them apart from Triton's own as a text."""
    target = recipe.target
    usual = target.pipeline(program)
    overridden = program.override and with_override(usual, program.override)
    baseline = Baseline(overridden or usual, Specialisation(target, program).digest, target.parse_pass)
    replayed = baseline.replay([each for each in recipe.changes if is_own or not isinstance(each, Edit)])
    steps = tuple(step for step in replayed.pipeline.steps if step.stage != "sass")
    facts = [vars(each) for each in (*replayed.applied, *filter(None, [program.override]))]
    return replace(usual, steps=steps), repr([facts, program.text])


def _compile_apart(
    target: Target, program: Program, pipeline: Pipeline
) -> tuple[dict[str, str], dict[str, Any]]:
    """In a fork: passes that were switched for one specialisation may abort on another."""

    def compile_() -> tuple[dict[str, str], dict[str, Any]] | str:
        trace = trace_of(pipeline, program.text)
        try:
            return str(trace.error) if trace.error else (trace.stages, target.launch_facts(program, trace))
        except LaunchError as error:
            return str(error)

    try:
        outcome, _ = call_in_child(compile_)
    except ChildFailed as failed:
        raise _Unusable(f"the variant's pipeline crashed on it: {failed!s:.300}") from None
    if isinstance(outcome, str):
        raise _Unusable(f"with the variant's changes, {outcome}")
    return outcome
