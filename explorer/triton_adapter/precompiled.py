"""Notices GPU launches of kernels that were compiled ahead and so skip `@triton.jit`, as Inductor's do."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from triton.compiler import ASTSource, CompiledKernel
from triton.runtime import jit

from explorer.triton_adapter.calls import KernelCall
from explorer.triton_adapter.card_driver import refuse_launch
from explorer.triton_adapter.inductor import with_python
from explorer.triton_adapter.interception import Listener
from explorer.triton_adapter.patching import holding
from explorer.triton_adapter.plugin import CPU, UNCONTESTED_CPU

_GPU_OPTIONS = ("num_warps", "num_ctas", "num_stages", "debug", "enable_fp_fusion", "sanitize_overflow")
_RARER_OPTIONS = ("maxnreg", "launch_pdl", "launch_cooperative_grid", "waves_per_eu", "matrix_instr_nonkdim")
_BEFORE_ARGUMENTS = 6  # A launcher takes the grid, then the stream, function, two metadata and two hooks.
_INDUCTORS_CONFIG = "torch._inductor.config"
_OWN_LAUNCHER = "use_static_cuda_launcher"
_OWN_LAUNCHER_VARIABLE = "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER"

_listeners: list[Listener] = []  # For every thread: autograd launches from one of its own.


@contextmanager
def intercepted(listener: Listener) -> Iterator[None]:

    def launcher_of(compiled: Any) -> Any:
        launch = usual_launcher.fget(compiled)
        is_from_jit = sys._getframe(1).f_globals is vars(jit)  # That launch has been noticed already.
        if (
            is_from_jit
            or not isinstance(compiled.src, ASTSource)
            or compiled.metadata.target.backend in (CPU, UNCONTESTED_CPU)
        ):
            return launch
        return functools.partial(_launch_on_gpu, compiled, launch)

    usual_launcher = CompiledKernel.run
    with ExitStack() as patches:
        patches.enter_context(holding(CompiledKernel, "run", property(launcher_of)))
        _listeners.append(listener)
        patches.callback(_listeners.remove, listener)
        # On a GPU, Inductor would go round Triton's launcher.
        if hasattr(config := sys.modules.get(_INDUCTORS_CONFIG), _OWN_LAUNCHER):
            patches.enter_context(holding(config, _OWN_LAUNCHER, False))
        elif _OWN_LAUNCHER_VARIABLE not in os.environ:
            os.environ[_OWN_LAUNCHER_VARIABLE] = "0"
            patches.callback(_restore_inductors_default)
        yield


def _restore_inductors_default() -> None:
    """If the block was the first to import Inductor, that took our variable for its default."""
    os.environ.pop(_OWN_LAUNCHER_VARIABLE, None)
    config: Any = sys.modules.get(_INDUCTORS_CONFIG)
    if hasattr(config, _OWN_LAUNCHER):
        config._config[_OWN_LAUNCHER].default = config.static_cuda_launcher_default()


def _launch_on_gpu(compiled: Any, launch: Any, x: int, y: int, z: int, *rest: Any) -> Any:
    """Inductor keeps this function, and calls it in later blocks and outside any."""
    for listener in _listeners[-1:]:
        options = {name: getattr(compiled.metadata, name) for name in _GPU_OPTIONS}
        options |= {name: value for name in _RARER_OPTIONS if (value := getattr(compiled.metadata, name, 0))}
        if not getattr(compiled.metadata, "enable_reflect_ftz", True):
            options["enable_reflect_ftz"] = False
        call = KernelCall.compiled(with_python(compiled.src), options, (x, y, z), rest[_BEFORE_ARGUMENTS:])
        if not listener.runs or launch is refuse_launch:
            return listener.launch(call, call)
        listener.notice(call, call)
    return launch(x, y, z, *rest)
