"""Finds libtriton's passes by the names that MLIR prints, since it cannot parse a pipeline string itself."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from triton._C import libtriton

from explorer.pipeline import unknown_name
from explorer.triton_adapter.plugin import CPU
from explorer.triton_adapter.recording import NativeCall

# tritongpu-pipeline{num-stages=4}
_PASS = re.compile(r"([\w-]+)\s*(?:\{([^{}]*)\})?")
# "builtin.module(" and its ")"
_NESTING = re.compile(r"[\w.]+\s*\(|\)")
_BLANK = {"int": 0, "bool": False, "str": ""}
_OTHER = {int: 1, bool: True, str: "other"}


@functools.lru_cache(maxsize=4096)
def describe(call: NativeCall) -> tuple[str, dict[str, str]]:
    """The name and the options of the pass that a call adds."""
    context = libtriton.ir.context()
    manager = libtriton.ir.pass_manager(context)
    call.apply(manager)
    return _split(manager.get_pipeline_str())[0]


def pass_names(backend: str) -> list[str]:
    return [describe(call)[0] for call in _offered(backend)]


def name_of(calls: Iterable[NativeCall]) -> str:
    """The name of a step that runs these passes."""
    return ",".join(describe(call)[0] for call in calls)


def calls_for(pipeline: str, backend: str, usual: Iterable[NativeCall] = ()) -> list[NativeCall]:
    """The calls for a string like "cse,tritongpu-pipeline{num-stages=4}".

    An option that is left out has the value it has among the `usual` calls.
    """
    known = {describe(call)[0]: call for call in (*_offered(backend), *usual)}
    calls = []
    for name, options in _split(pipeline):
        if name not in known:
            raise unknown_name("pass", name, known)
        calls.append(_with_options(known[name], options))
    return calls


def nearest_call(text: str, backend: str, usual: Iterable[NativeCall]) -> tuple[NativeCall | None, list[str]]:
    """For one pass as another Triton printed it: its call here, if any, and the options that are left out."""
    name, _, listed = text.partition("{")
    call, unset = {describe(call)[0]: call for call in (*_offered(backend), *usual)}.get(name), []
    for pair in listed.removesuffix("}").split() if call else ():
        key, equals, value = pair.partition("=")
        try:
            call = call and _with_options(call, {key: value if equals else "true"})
        except ValueError:
            unset.append(pair)
    return call, unset


def _split(pipeline: str) -> list[tuple[str, dict[str, str]]]:
    """Each pass knows what it is nested on, so `builtin.module(...)` and the like are dropped."""
    passes = []
    for part in _NESTING.sub("", pipeline).split(","):
        found = _PASS.fullmatch(part.strip())
        if not found:
            raise ValueError(f"{pipeline!r} is not a pipeline. Write it like 'cse,name{{option=value}}'.")
        pairs = (pair.partition("=") for pair in (found[2] or "").split())
        passes.append((found[1], {key: value if equals else "true" for key, equals, value in pairs}))
    return passes


@functools.cache
def _offered(backend: str) -> tuple[NativeCall, ...]:
    if backend == CPU:  # The passes that need no GPU's layouts.
        calls = (*_adders(libtriton.passes.common), *_adders(libtriton.passes.ttir))
        return tuple(call for call in calls if not call.path.endswith("add_convert_to_ttgpuir"))
    vendor = {"cuda": libtriton.nvidia, "hip": libtriton.amd}.get(backend)
    return (*_adders(libtriton.passes), *(_adders(vendor.passes) if vendor else ()))


def _adders(namespace: ModuleType) -> Iterator[NativeCall]:
    """A call, with blank arguments, of every function that adds a pass. Only docstrings give the types."""
    prefix = namespace.__name__.removeprefix(f"{libtriton.__name__}.")
    for name, member in vars(namespace).items():
        if isinstance(member, ModuleType):
            yield from _adders(member)
        elif callable(member) and "pass_manager" in (signature := str(member.__doc__).partition("\n")[0]):
            # add_pipeline(arg0: ir.pass_manager, arg1: typing.SupportsInt, arg2: bool) -> None
            kinds = re.findall(r"arg\d+: (?:typing\.Supports)?(int|bool|str)", signature, re.IGNORECASE)
            yield NativeCall(f"{prefix}.{name}", tuple(_BLANK[kind.lower()] for kind in kinds))


def _with_options(call: NativeCall, options: dict[str, str]) -> NativeCall:
    name, present = describe(call)
    positions = _positions(call)
    arguments = list(call.arguments)
    for key, value in options.items():
        if key in positions:
            arguments[positions[key]] = _convert(value, type(arguments[positions[key]]), key)
        elif present.get(key) != value:
            settable = ", ".join(positions) or "none"
            raise ValueError(f"Triton offers no way to set {key} of {name}. Its options: {settable}.")
    return NativeCall(call.path, tuple(arguments))


def _positions(call: NativeCall) -> dict[str, int]:
    """Which argument sets which option, found by changing each in turn."""
    blank = [type(argument)() for argument in call.arguments]
    before = describe(NativeCall(call.path, tuple(blank)))[1]
    positions = {}
    for index, argument in enumerate(blank):
        changed = (*blank[:index], _OTHER[type(argument)], *blank[index + 1 :])
        after = describe(NativeCall(call.path, changed))[1]
        positions.update({key: index for key, value in after.items() if before.get(key) != value})
    return positions


def _convert(value: str, kind: type, option: str) -> Any:
    if kind is str:
        return value
    if kind is bool and value in ("true", "false"):
        return value == "true"
    if kind is int and re.fullmatch(r"-?\d{1,9}", value):
        return int(value)
    raise ValueError(f"{option} must be {'true or false' if kind is bool else 'an integer'}, not {value!r}.")
