"""What Triton calls to load and launch a compiled kernel, as in `kernel[grid](...)`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from explorer.cpu.options import CpuOptions
from explorer.triton_adapter import inductor

_NO_LIMIT = 2**31 - 1
NOMINAL = 1  # A kernel's registers and shared memory. Code that works out a GPU's occupancy divides by them.

Interceptor = Callable[[Any, dict[str, Any], tuple[int, int, int], tuple[Any, ...]], None]
_interceptor: ContextVar[Interceptor | None] = ContextVar("interceptor", default=None)


@contextmanager
def intercepted(interceptor: Interceptor) -> Iterator[None]:
    """Within the block, call `interceptor(source, options, grid, arguments)` in place of each launch."""
    token = _interceptor.set(interceptor)
    try:
        yield
    finally:
        _interceptor.reset(token)


@dataclass
class LoadedObject:
    """Triton's handle for an object file. It is linked at its first launch, which knows the signature."""

    object_file: bytes
    kernel: Any = None
    frees_itself = True


class Loader:
    """The driver's `utils`."""

    def load_binary(self, name: str, object_file: bytes, shared: int, device: object) -> tuple[Any, ...]:
        """Returns the module, the function, registers, spills and the most threads in a block."""
        binary = LoadedObject(object_file)
        return binary, binary, NOMINAL, 0, _NO_LIMIT

    def unload_module(self, module: object) -> None:
        """Only a GPU's kernel comes here, if it dies while the CPU is active. It stays loaded."""

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        """In CUDA's terms, so that code which sizes a persistent grid gets a program for each thread."""
        from explorer.cpu.runtime import get_num_threads

        limits = {"max_shared_mem": _NO_LIMIT, "max_num_regs": _NO_LIMIT, "warpSize": 32}
        return {"multiprocessor_count": get_num_threads(), **limits}


class Launcher:
    """The driver's `launcher_cls`."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature = dict(source.signature)
        if function := getattr(source, "fn", None):
            # A hand-made signature may be in any order, and may give a constant a type or leave it out.
            constants = {function.arg_names[path[0]] for path in source.constants if len(path) == 1}
            self._signature = {
                name: "constexpr" if name in constants else source.signature[name]
                for name in function.arg_names
                if name in source.signature
            }
        self._source, self._name = source, metadata.name
        self._options = {name: getattr(metadata, name) for name in vars(CpuOptions())}
        self._threads = 1 if metadata.preset == "reference" else None
        self._cooperative = bool(metadata.launch_cooperative_grid)

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: object,
        binary: LoadedObject,
        packed_metadata: object,
        launch_metadata: object,
        on_enter: Callable[[object], None] | None,
        on_exit: Callable[[object], None] | None,
        *arguments: Any,
    ) -> None:
        if interceptor := _interceptor.get():
            return interceptor(inductor.with_python(self._source), self._options, (x, y, z), arguments)
        kernel = binary.kernel or self._load(binary)
        if on_enter is not None:
            on_enter(launch_metadata)
        kernel.launch((x, y, z), arguments, self._threads, self._cooperative)
        if on_exit is not None:
            on_exit(launch_metadata)

    def _load(self, binary: LoadedObject) -> Any:
        from explorer.cpu.abi import entry_symbol
        from explorer.cpu.runtime import Kernel, KernelError

        if not binary.object_file:
            arch = self._options["arch"]
            raise KernelError(f"{self._name} was compiled for {arch}, which this machine cannot run.")
        binary.kernel = kernel = Kernel(binary.object_file, entry_symbol(self._name), self._signature)
        return kernel
