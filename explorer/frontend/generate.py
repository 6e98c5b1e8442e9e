"""Drives the installed Triton's frontend as a launch does. Its private names are used here alone."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from triton import knobs
from triton._C.libtriton import ir
from triton.compiler import ASTSource
from triton.compiler.errors import CompilationError
from triton.language import target_info
from triton.runtime.jit import JITFunction, create_function_from_signature

from explorer.frontend import kernels
from explorer.frontend.program import Declared, Parameter, Program
from explorer.pipeline import Failure

_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Signature:
    """What Triton specialises a kernel on: types by name, and constants and hints by path."""

    types: Mapping[str, Any]
    constants: Mapping[tuple[int, ...], Any]
    hints: Mapping[tuple[int, ...], Any]

    @classmethod
    def of_source(cls, source: ASTSource) -> Signature:
        """A hand-made signature may be in any order, and may give a constant a type or leave it out."""
        names = source.fn.arg_names
        types = {
            name: "constexpr" if (place,) in source.constants else source.signature[name]
            for place, name in enumerate(names)
        }
        return cls(types, source.constants, source.attrs)

    def with_constants(self, values: Mapping[str, Any]) -> Signature:
        given: dict[tuple[int, ...], Any] = {
            (place,): values[name] for place, name in enumerate(self.types) if name in values
        }
        return Signature(self.types, {**self.constants, **given}, self.hints)


@contextmanager
def _quietly() -> Iterator[None]:
    with _one_at_a_time, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of defaults that a later Triton will change.
        yield


def _parsed(backend: Any, options: Mapping[str, Any]) -> Any:
    with _quietly():
        return backend.parse_options(dict(options))


def default_options(backend: Any) -> dict[str, Any]:
    return dict(vars(_parsed(backend, {})))


def check_options(backend: Any, options: Mapping[str, Any]) -> None:
    """A value that the backend refuses is a ValueError."""
    try:
        _parsed(backend, options)
    except (AssertionError, TypeError) as error:
        raise ValueError(f"The target refuses the options {options}: {error}") from None


def ambient_options(function: Any) -> dict[str, Any]:
    """The options that a launch takes from its decorator and the environment."""
    debug = function.kwargs["debug"] if kernels.is_interpreted(function) else function.debug
    ambient = {
        "debug": debug or knobs.runtime.debug,
        "instrumentation_mode": knobs.compilation.instrumentation_mode,
    }
    return {name: value for name, value in ambient.items() if value}


def signature_of(function: Any, backend: Any, values: Mapping[str, Any]) -> Signature:
    if kernels.is_interpreted(function):
        function = JITFunction(function.fn, **function.kwargs)
    bind = create_function_from_signature(function.signature, function.params, backend)
    try:
        bound, specialisation, _ = bind(**values)
    except (TypeError, OverflowError) as error:
        raise ValueError(f"Triton cannot take the arguments of {function.__name__}: {error}") from None
    with _quietly():
        _, types, constants, hints = function._pack_args(backend, {}, bound, specialisation, {})
    return Signature(types, constants, hints)


def generate(
    function: Any, backend: Any, signature: Signature, options: Mapping[str, Any]
) -> tuple[Program, Failure | None]:
    """The kernel's first IR. If it does not compile, the program has no text."""
    parameters = tuple(leaf for name, type_ in signature.types.items() for leaf in _parameters(name, type_))
    declared = tuple(_declared(parameter, signature) for parameter in function.params)
    language = "gluon" if function.is_gluon() else "triton"
    name, text, failure = function.__name__, "", None
    try:
        module = _module_of(function, backend, signature, _parsed(backend, options))
        name, text = module.get_entry_func_name(), module.str()
    except Exception as error:
        failure = _failure_of(error, kernels.called_by(function, signature.constants.values()))
    return Program(name, text, language, "ttir", parameters, dict(options), declared), failure


def _parameters(name: str, type_: Any) -> Iterator[Parameter]:
    if isinstance(type_, tuple):
        for index, item in enumerate(type_):
            yield from _parameters(f"{name}[{index}]", item)
    elif type_ != "constexpr":
        yield Parameter(name, type_)


def _declared(parameter: Any, signature: Signature) -> Declared:
    path, type_ = (parameter.num,), str(signature.types[parameter.name])
    constant = str(signature.constants[path]) if path in signature.constants else None
    divisible = any(tuple(hint) == ("tt.divisibility", 16) for hint in signature.hints.get(path, ()))
    return Declared(parameter.name, type_, constant, parameter.is_constexpr, divisible)


def _module_of(function: Any, backend: Any, signature: Signature, options: Any) -> Any:
    source_class: Any = ASTSource
    if function.is_gluon():
        if backend.target.backend == "cpu":
            raise NotImplementedError(
                f"{function.__name__} is a Gluon kernel, whose layouts mean nothing without a GPU. "
                'Look at it with a target such as "cuda:90".'
            )
        from triton.experimental.gluon._runtime import GluonASTSource

        source_class = GluonASTSource
    source = source_class(function, dict(signature.types), dict(signature.constants), dict(signature.hints))
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    with _compiling_for(backend.target):
        codegen, modules = backend.get_codegen_implementation(options), backend.get_module_map()
        return source.make_ir(backend.target, options, codegen, modules, context)


@contextmanager
def _compiling_for(target: Any) -> Iterator[None]:
    """A kernel that asks `tl.target_info` must hear of the target explored, not of this machine."""
    with _one_at_a_time:
        real = target_info.driver
        target_info.driver = SimpleNamespace(active=SimpleNamespace(get_current_target=lambda: target))
        try:
            yield
        finally:
            target_info.driver = real


def _failure_of(error: BaseException, functions: list[Any]) -> Failure:
    """The innermost reason, at the innermost line that the user wrote."""
    kernel_file = kernels.source_of(functions[0]).file
    line, _ = kernels.definition_of(functions[0])
    reason, place, excerpt = str(error), f"{os.path.basename(kernel_file)}:{line}", ""
    cause: BaseException | None = error
    while isinstance(cause, CompilationError):
        reason = cause.error_message or f"{type(cause).__name__} {cause.__cause__ or ''}".strip()
        if isinstance(cause.node, str):  # For a name with an accent, Triton puts its message in `src`.
            reason = f"{cause.src}. Triton takes only ASCII letters, digits and _ here."
        function = next((function for function in functions if function.src == cause.src), None)
        if function and hasattr(cause.node, "lineno"):
            file, at = (
                kernels.source_of(function).file,
                kernels.definition_of(function)[0] + cause.node.lineno - 1,
            )
            place = f"{os.path.basename(file)}:{at}"
            excerpt = "\n    " + cause.src.split("\n")[cause.node.lineno - 1].strip()
            line = at if file == kernel_file else line
        cause = cause.__cause__
    return Failure("frontend", f"{place}: {reason}{excerpt}", line)
