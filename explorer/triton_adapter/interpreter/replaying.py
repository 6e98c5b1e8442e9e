"""Spares the interpreter the checking, promoting and broadcasting that it would repeat for every program.

What a built-in such as `tl.load` or `+` asks of the builder depends on its arguments' types and constants,
never on their values: it is written for a compiler. So it runs once for each set of types and constants, and
later calls only repeat its requests.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle
from triton.runtime.interpreter import interpreter_semantic as semantic

from explorer.triton_adapter.patching import holding

_PLAIN = (type(None), bool, int, float, str, slice, tl.dtype, tl.PropagateNan)


class _Unrepeatable(Exception):
    """A value is neither a tensor that can be followed nor a plain constant."""


@dataclass(frozen=True)
class _Recording:
    """Values are numbered: first the tensor arguments, then each request's result."""

    # A method, its arguments, and the (position, value) pairs to fill in.
    requests: list[tuple[Callable[..., Any], list[Any], list[tuple[int, int]]]]
    result: tuple[int, Any] | None  # Its value and its type.

    def replay(self, values: list[Any]) -> tl.tensor | None:
        for method, template, blanks in self.requests:
            arguments = template.copy()
            for position, number in blanks:
                arguments[position] = values[number]
            values.append(method(*arguments))
        return None if self.result is None else tl.tensor(values[self.result[0]], self.result[1])


class _Recorder:
    """Stands in for the builder during a built-in's first call."""

    def __init__(self, builder: Any) -> None:
        self._builder = builder
        self._values: list[Any] = []
        self._calls: list[tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]] = []

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._builder, name)

        def request(*arguments: Any, **keywords: Any) -> Any:
            result = method(*arguments, **keywords)
            if name.startswith("create_") or isinstance(result, TensorHandle):
                self._calls.append((method, arguments, keywords))
                self._values.append(result)
            return result

        return request if callable(method) else method

    def argument(self, value: Any) -> Any:
        """Gives each tensor a handle of its own, so that one passed twice still counts as two."""
        if not _is_plain_tensor(value):
            return _as_compiled(value)
        self._values.append(TensorHandle(value.handle.data, value.handle.dtype))
        return tl.tensor(self._values[-1], value.type)

    def _number(self, handle: TensorHandle) -> int:
        for number, value in enumerate(self._values):
            if value is handle:
                return number
        raise _Unrepeatable

    def recording(self, result: Any) -> _Recording:
        requests = []
        for method, arguments, keywords in self._calls:
            lists = (
                item for argument in arguments if isinstance(argument, list | tuple) for item in argument
            )
            if keywords or any(isinstance(item, TensorHandle) for item in lists):
                raise _Unrepeatable
            blanks = [(i, self._number(a)) for i, a in enumerate(arguments) if isinstance(a, TensorHandle)]
            requests.append((method, list(arguments), blanks))
        if result is None:
            return _Recording(requests, None)
        if type(result) is not tl.tensor:
            raise _Unrepeatable
        return _Recording(requests, (self._number(result.handle), result.type))


def _constant_key(value: Any) -> tuple[Any, ...]:
    if isinstance(value, tl.constexpr):
        return "constexpr", _constant_key(value.value)
    if isinstance(value, list | tuple | tl.tuple):
        return type(value), *map(_constant_key, value)
    if not isinstance(value, _PLAIN):
        raise _Unrepeatable
    return type(value), repr(value)  # The text tells 0.0 from -0.0, and a NaN equals itself there.


def _replaying(builtin: Callable[..., Any]) -> Callable[..., Any]:
    recordings: dict[Hashable, _Recording | None] = {}

    def run(
        arguments: Sequence[Any], keywords: dict[str, Any], change: Callable[[Any], Any] = _as_compiled
    ) -> Any:
        arguments = [change(value) for value in arguments]
        return builtin(*arguments, **{name: change(v) for name, v in keywords.items()}, _semantic=semantic)

    def record(key: Hashable, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        recorder = _Recorder(semantic.builder)
        with holding(semantic, "builder", recorder):
            result = run(arguments, keywords, recorder.argument)
        try:
            recordings[key] = recorder.recording(result)
        except _Unrepeatable:
            recordings[key] = None
        return result

    def call(*arguments: Any, _semantic: Any = None, **keywords: Any) -> Any:
        if type(semantic.builder) is _Recorder:  # One built-in is calling another.
            return builtin(*arguments, **keywords, _semantic=semantic)
        given = (*arguments, *keywords.values())
        try:
            key = (*keywords, *[v.type.name if _is_plain_tensor(v) else _constant_key(v) for v in given])
        except _Unrepeatable:
            return run(arguments, keywords)
        if key not in recordings:
            return record(key, arguments, keywords)
        recording = recordings[key]
        if recording is None:
            return run(arguments, keywords)
        return recording.replay([v.handle for v in given if type(v) is tl.tensor])

    return call


def _as_compiled(value: Any) -> Any:
    """Triton 3.6's `dot_scaled` takes a string only as the compiler passes it."""
    return tl.constexpr(value) if isinstance(value, str) else value


def _is_plain_tensor(value: Any) -> bool:
    """Up to Triton 3.7, a block pointer is a tensor too, with another kind of handle."""
    return type(value) is tl.tensor and type(value.handle) is TensorHandle


def _copying_first(initialise: Callable[..., None]) -> Callable[..., None]:
    """A `tensor.__init__` that works out a type's shape and size once."""
    known: dict[str, dict[str, Any]] = {}

    def copy(tensor: Any, handle: Any, type: Any) -> None:
        if type.name not in known:
            initialise(tensor, None, type)
            known[type.name] = vars(tensor).copy()
        tensor.__dict__ = {**known[type.name], "handle": handle}

    return copy


@contextmanager
def installed() -> Iterator[None]:
    """It must come before the language is patched."""

    def patch(owner: Any, name: str, builtin: Callable[..., Any], builder: Any, scope: Any) -> None:
        scope.set_attr(owner, name, _replaying(builtin))

    with (
        holding(interpreter, "_patch_attr", patch),
        holding(tl.tensor, "__init__", _copying_first(tl.tensor.__init__)),
        holding(TensorHandle, "__post_init__", lambda handle: None),  # It only checks the array's width.
    ):
        yield
