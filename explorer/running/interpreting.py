"""Runs a launch in Triton's own NumPy interpreter, in a worker. Its private names are used here alone."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.frontend import shipping
from explorer.frontend.arguments import Inputs
from explorer.frontend.values import Pointer, mapped
from explorer.running import jobs, serve
from explorer.running.guards import GuardedInputs
from explorer.running.launching import Launched
from explorer.running.worker import PATIENCE, WorkerLost, interpreters


def interpret(packed: bytes, inputs: Inputs, timeout: float) -> Launched:
    """`packed` is a shipment of the jit function, its values by name, and its parameters' types by name."""
    with jobs.task(math.prod(inputs.grid)) as report:
        try:
            reply = interpreters.call(
                _interpret,
                *(packed, inputs, timeout),
                on_progress=lambda done: report("Running Triton's interpreter", done),
            )
        except WorkerLost as lost:
            return Launched(error=f"it {lost}", timed_out=lost.signal is None)
    if reply.error:
        return Launched(error=str(reply.error).removeprefix("InterpreterError: ")[:300])
    return reply.value


@dataclass(frozen=True)
class _Address:
    dtype: str
    address: int

    def data_ptr(self) -> int:
        return self.address


def _interpret(packed: bytes, inputs: Inputs, timeout: float) -> Launched:
    import triton.language as tl
    from triton.runtime import interpreter

    function, values, types = shipping.unpack(packed)
    guarded = GuardedInputs(inputs)

    def passed(name: str, leaf: Any) -> Any:
        if isinstance(leaf, Pointer):
            return _Address(leaf.dtype, guarded.call.address(guarded.placed(leaf.array)))  # type: ignore[arg-type]
        if name not in types:
            return leaf
        # The interpreter would leave a float as Python's, and ignore a parameter's annotation.
        leaf, dtype = guarded.placed(leaf), tl.str_to_ty(types[name], None)
        if dtype.is_bf16() or dtype.is_fp8():
            return leaf
        return tl.tensor(
            interpreter.TensorHandle(np.array([leaf]).astype(interpreter._get_np_dtype(dtype)), dtype), dtype
        )

    class Executor(interpreter.GridExecutor):
        """The arrays are on the host already, and are not torch's."""

        def _init_args_hst(self, args: Any, kwargs: Any) -> Any:
            return args, kwargs

        def _restore_args_dev(self, *_: Any) -> None:
            pass

    builder, done, told = interpreter.interpreter_builder, 0, time.monotonic()

    def next_program(*ids: int) -> None:
        nonlocal done, told
        type(builder).set_grid_idx(builder, *ids)
        if time.monotonic() - told > 0.1:
            serve.tell("progress", done)
            told = time.monotonic()
        done += 1

    builder.set_grid_idx = next_program
    arguments = {name: mapped(name, value, passed) for name, value in values.items()}
    serve.start_clock(timeout)
    start = time.perf_counter()
    with guarded.reporting_faults(), np.errstate(all="ignore"), serve.silenced():
        Executor(function.rewrite(), function.arg_names, inputs.grid)(**arguments)
    seconds = time.perf_counter() - start
    serve.start_clock(PATIENCE)
    return Launched(guarded.written(), (seconds,))
