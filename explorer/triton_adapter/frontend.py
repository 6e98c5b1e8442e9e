"""Drives Triton's frontend as a launch does: from arguments to a signature, and from that to TTIR."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from triton import knobs
from triton._C.libtriton import ir
from triton.compiler import ASTSource
from triton.compiler.errors import CompilationError
from triton.language import target_info
from triton.runtime.jit import JITFunction, create_function_from_signature

from explorer.pipeline import Failure
from explorer.triton_adapter import kernels
from explorer.triton_adapter.backends import frontend_lock, parse_options, without_warnings
from explorer.triton_adapter.patching import holding
from explorer.triton_adapter.plugin import HostBackend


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


def ambient_options(function: Any) -> dict[str, Any]:
    """The options that a launch takes from its decorator and the environment."""
    debug = function.kwargs["debug"] if kernels.is_interpreted(function) else function.debug
    ambient = {
        "debug": debug or knobs.runtime.debug,
        "instrumentation_mode": knobs.compilation.instrumentation_mode,
        "fpsan_homomorphic_casts": getattr(knobs.compilation, "fpsan_homomorphic_casts", False),
    }
    return {name: value for name, value in ambient.items() if value}


def signature_of(function: Any, backend: Any, values: Mapping[str, Any]) -> Signature:
    if kernels.is_interpreted(function):
        function = JITFunction(function.fn, **function.kwargs)
    bind = create_function_from_signature(function.signature, function.params, backend)
    try:
        bound, specialisation, _ = bind(**values)
    except (TypeError, OverflowError) as error:
        lists = [p.name for p in function.params if not p.is_constexpr and type(values.get(p.name)) is list]
        reason = f"{lists[0]} is a list. Pass an array, as in np.float32({lists[0]})." if lists else error
        raise ValueError(f"Triton cannot take the arguments of {function.__name__}: {reason}") from None
    with without_warnings():
        _, types, constants, hints = function._pack_args(backend, {}, bound, specialisation, {})
    return Signature(types, constants, hints)


def ast_source(
    function: Any, types: Mapping[str, Any], constants: Mapping[Any, Any], hints: Mapping[Any, Any]
) -> Any:
    """A kernel with a signature, as `triton.compile` takes it."""
    source_class: Any = ASTSource
    if function.is_gluon():
        from triton.experimental.gluon._runtime import GluonASTSource

        source_class = GluonASTSource
    return source_class(function, dict(types), dict(constants), dict(hints))


def make_ir(function: Any, backend: Any, signature: Signature, options: Mapping[str, Any]) -> tuple[str, str]:
    """The name of the kernel's entry function, and its first IR. `failure_of` words what this raises."""
    if function.is_gluon() and isinstance(backend, HostBackend):
        raise NotImplementedError(
            f"{function.__name__} is a Gluon kernel, whose layouts mean nothing without a GPU. "
            'Look at it with a target such as "cuda:90".'
        )
    source = ast_source(function, signature.types, signature.constants, signature.hints)
    parsed, context = parse_options(backend, options), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    # A kernel that asks `tl.target_info` must hear of the target explored, not of this machine.
    explored = SimpleNamespace(active=SimpleNamespace(get_current_target=lambda: backend.target))
    with frontend_lock, holding(target_info, "driver", explored):
        codegen, modules = backend.get_codegen_implementation(parsed), backend.get_module_map()
        module = source.make_ir(backend.target, parsed, codegen, modules, context)
    return module.get_entry_func_name(), module.str()


def failure_of(error: BaseException, functions: list[Any]) -> Failure:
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
