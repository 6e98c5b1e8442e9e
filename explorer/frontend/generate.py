"""Makes a `Program` of a kernel and a signature."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from explorer.frontend.program import Declared, Parameter, Program
from explorer.pipeline import Failure
from explorer.triton_adapter import kernels
from explorer.triton_adapter.frontend import Signature, failure_of, make_ir


def generate(
    function: Any, backend: Any, signature: Signature, options: Mapping[str, Any]
) -> tuple[Program, Failure | None]:
    """The kernel's first IR. If it does not compile, the program has no text."""
    parameters = tuple(leaf for name, type_ in signature.types.items() for leaf in _parameters(name, type_))
    declared = tuple(_declared(parameter, signature) for parameter in function.params)
    language = "gluon" if function.is_gluon() else "triton"
    name, text, failure = function.__name__, "", None
    try:
        name, text = make_ir(function, backend, signature, options)
    except Exception as error:
        failure = failure_of(error, kernels.called_by(function, signature.constants.values()))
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
