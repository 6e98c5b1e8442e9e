"""Runs Triton's frontend and reads its options in the chosen Triton, which may be a worker's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from explorer.frontend import generate
from explorer.frontend.program import Program
from explorer.pipeline import Failure, Knobs, unknown_name
from explorer.running import tritons
from explorer.running.worker import WorkerLost, ask, compilers
from explorer.targets.base import Option, Target
from explorer.triton_adapter import kernels, shipping
from explorer.triton_adapter.backends import default_options, parse_options
from explorer.triton_adapter.frontend import Signature, signature_of

# A signature, or the values by name that a launch would make one of.
Specialised = Signature | Mapping[str, Any]
Patch = Callable[[], AbstractContextManager[Any]]

_patch: ContextVar[Patch] = ContextVar("patch", default=nullcontext)


@contextmanager
def patched(patch: Patch) -> Iterator[None]:
    """In this block the frontend runs inside `patch()`, in whichever process it runs."""
    token = _patch.set(patch)
    try:
        yield
    finally:
        _patch.reset(token)


def options_of(target: Target) -> tuple[Option, ...]:
    return _ask_options(target, tritons.chosen_knobs()) if tritons.chosen() else target.options()


@functools.lru_cache(maxsize=64)
def _ask_options(target: Target, knobs: Knobs) -> tuple[Option, ...]:
    return ask(target.options, knobs=knobs)


def option_names(target: Target) -> list[str]:
    """A GPU's `arch` is in the name of its target, so it is an option only where a target offers it."""
    if tritons.chosen():
        return ask(option_names, target)
    has_arch = any(option.name == "arch" for option in target.options())
    return [name for name in default_options(target.backend()) if name != "arch" or has_arch]


def options_among(target: Target, given: Mapping[str, Any]) -> dict[str, Any]:
    names = option_names(target)
    options = {name: value for name, value in given.items() if name in names}
    if tritons.chosen():
        return ask(options_among, target, options)
    for option in target.options():
        if isinstance(option.default, bool) and options.get(option.name) not in (True, False, None):
            raise ValueError(f"{option.name} is True or False, not {options[option.name]!r}.")
        if option.name == "arch" and options.get("arch") not in (None, *option.choices):
            raise unknown_name("arch", options["arch"], option.choices)
    parse_options(target.backend(), options)
    return options


def non_default(target: Target, options: Mapping[str, Any]) -> dict[str, Any]:
    if tritons.chosen():
        return ask(non_default, target, dict(options))
    defaults = default_options(target.backend())
    return {name: value for name, value in options.items() if defaults.get(name) != value}


def program_of(
    function: Any, target: Target, specialised: Specialised, keywords: Mapping[str, Any]
) -> tuple[Program, Failure | None]:
    options = options_among(target, keywords)
    if tritons.chosen():
        program, failure = _generate_in_another(function, specialised, target, options)
        return replace(program, knobs=tritons.chosen_knobs()), failure
    signature = _signature(function, target, specialised)
    if kernels.is_interpreted(function):  # Triton's own library is interpreted too in this process.
        return ask(_generate_unpacked, shipping.pack((function, signature)), target, options, _patch.get())
    with _patch.get()():
        return generate.generate(function, target.backend(), signature, options)


def _signature(function: Any, target: Target, specialised: Specialised) -> Signature:
    if isinstance(specialised, Signature):
        return specialised
    return signature_of(function, target.backend(), specialised)


def _generate_unpacked(
    packed: bytes, target: Target, options: Mapping[str, Any], patch: Patch
) -> tuple[Program, Failure | None]:
    function, specialised = shipping.unpack(packed)
    signature = _signature(function, target, specialised)
    with patch():
        return generate.generate(function, target.backend(), signature, options)


def _generate_in_another(
    function: Any, specialised: Specialised, target: Target, options: Mapping[str, Any]
) -> tuple[Program, Failure | None]:
    """A kernel may name something that the other Triton lacks, and then it cannot even be unpacked."""
    try:
        packed = shipping.pack((function, specialised))
        reply = compilers.call(_generate_unpacked, packed, target, options, _patch.get())
        print(reply.printed, end="")  # By `static_print`.
        return reply.result()
    except WorkerLost as lost:
        reason = f"The frontend {lost}. {lost.diagnostics[:300]}".strip()
    except Exception as error:
        reason = f"The kernel or its arguments cannot be taken to that Triton: {error}"
    line, _ = kernels.definition_of(function)
    return Program(function.__name__, "", options=dict(options)), Failure("frontend", reason, line)
