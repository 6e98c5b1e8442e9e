"""Lets torch code that was written for a GPU run on a machine without one."""

from __future__ import annotations

import importlib
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from explorer.capturing.torch_operators import call_as_on_gpu, is_written_for_gpu
from explorer.triton_adapter.patching import on_import, wrapping

_MAPPED = 'device="cuda", .cuda(), .to("cuda") and is_cuda'
_NO_AUTOCAST = (
    'torch.autocast("cuda") stayed off, so a kernel may have wider types here than on a GPU. '
    "Convert the model and its inputs yourself."
)
LARGEST_IN_MEMORY = 16 * 2**20  # Bytes. With nothing to run, a larger CUDA tensor is made on the meta device.


@dataclass
class CudaMapping:
    """Says afterwards whether anything was mapped."""

    all_are_cuda: bool = True  # If not, `is_cuda` is true only once the code has asked for the device.
    runs: bool = True
    names_the_card: bool = False  # Whether a tensor's `device` says "cuda" too.
    used: bool = False
    is_in_force: bool = False
    denied: bool = False  # Whether host code heard that a tensor is not on a GPU.
    lost_autocast: bool = False
    stopped: dict[str, str] = field(default_factory=dict)  # By operator, why it gave way to its fake.
    # Whether a frame is only probing for a GPU, and is better off with torch's usual error.
    is_probe: Callable[[FrameType], bool] = lambda frame: False

    @property
    def notes(self) -> list[str]:
        return [
            *[f"There is no GPU here, so {_MAPPED} stood for the CPU."] * self.used,
            *[_NO_AUTOCAST] * self.lost_autocast,
            *(
                f"The GPU's code for {operator} stopped, so later launches in it are missing. {error}"
                for operator, error in self.stopped.items()
            ),
        ]


@contextmanager
def cuda_on_cpu(mapping: CudaMapping | None = None) -> Iterator[CudaMapping]:
    """Within the block, torch's CUDA tensors are CPU tensors. It neither imports torch nor acts on a GPU."""
    chosen = mapping or CudaMapping()
    with on_import("torch", lambda torch: mapped(torch, chosen)):
        yield chosen


@contextmanager
def mapped(torch: Any, mapping: CudaMapping) -> Iterator[None]:
    if torch.cuda.is_available():
        yield
        return
    mode, mapping.is_in_force = _mode(torch, mapping), True

    # A mode is off inside `backward()`, where a custom function's own code runs.
    def backward_in_mode(apply: Callable[..., Any], *args: Any) -> Any:
        with mode:
            return apply(*args)

    def autocast(
        usual: Callable[..., None], self: Any, device_type: str, dtype: Any = None, *args: Any, **named: Any
    ) -> None:
        mapping.lost_autocast |= device_type == "cuda" and bool(
            args[0] if args else named.get("enabled", True)
        )
        usual(self, device_type, dtype, *args, **named)

    try:
        with (
            mode,
            wrapping(torch.autograd.function.BackwardCFunction, "apply", backward_in_mode),
            wrapping(torch.autocast, "__init__", autocast),
        ):
            yield
    except Exception as error:
        if message := _line_to_change(error, Path(torch.__file__).parent):
            raise RuntimeError(message) from error
        raise


def _mode(torch: Any, mapping: CudaMapping) -> Any:
    importlib.import_module("torch.utils._device")
    tensor, cuda_by_default = torch.Tensor, torch.device("cpu")
    takes_device = (torch.device, tensor.to, torch._C._nn._parse_to)
    makes_alike = (
        tensor.new_empty,
        tensor.new_empty_strided,
        tensor.new_zeros,
        tensor.new_ones,
        tensor.new_full,
    )
    about_the_device = (
        tensor.is_cuda.__get__,
        tensor.device.__get__,
        tensor.is_cpu.__get__,
        tensor.get_device,
    )

    def is_cuda(value: Any) -> bool:
        return isinstance(value, str | torch.device) and str(value).startswith("cuda")

    def is_index(value: Any) -> bool:
        return type(value) is int

    def answer(function: Callable[..., Any], subject: Any) -> Any:
        if function == tensor.is_cuda.__get__ and not function(subject):
            is_mapped = mapping.all_are_cuda or mapping.used
            mapping.used, mapping.denied = is_mapped, mapping.denied or not is_mapped
            return is_mapped
        if not mapping.names_the_card:
            return function(subject)
        return (True, torch.device("cuda", 0), False, 0)[about_the_device.index(function)]

    def on_host(function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """A call that names a CUDA device."""
        source = args[0] if function is tensor.to else None
        device = "meta" if source is not None and source.is_meta else "cpu"
        if function in takes_device:
            args = [device if is_cuda(value) or is_index(value) else value for value in args[:2]] + [
                *args[2:]
            ]
            args = args[:1] if function is torch.device else args
        if "device" not in named:
            return function(*args, **named)
        if not mapping.runs and function not in takes_device:
            plain = {name: value for name, value in named.items() if name != "generator"}
            sized = function(*args, **{**plain, "device": "meta"})
            is_like_meta = any(isinstance(value, tensor) and value.is_meta for value in args)
            if sized.untyped_storage().nbytes() > LARGEST_IN_MEMORY or is_like_meta:
                return sized
        return function(*args, **{**named, "device": device})

    class ToMeta(torch.autograd.Function):
        forward = staticmethod(lambda context, small: small.to("meta"))
        backward = staticmethod(lambda context, gradient: torch.zeros(gradient.shape, dtype=gradient.dtype))

    def mixing(function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """An operation on small tensors and large ones, or one that only a GPU has, gives no values."""
        from torch.utils._pytree import tree_leaves, tree_map_only

        try:
            return function(*args, **named)
        except RuntimeError as error:
            on_meta = {each.is_meta for each in tree_leaves((args, named)) if isinstance(each, tensor)}
            if on_meta != {True, False} and not (
                on_meta == {False} and isinstance(error, NotImplementedError)
            ):
                raise

        args, named = tree_map_only(tensor, lambda x: x if x.is_meta else ToMeta.apply(x), (args, named))
        return function(*args, **named)

    def implies_cuda(function: Callable[..., Any], device: Any) -> bool:
        """Torch may add its default device before this mode sees a call, or after."""
        if device is not None:
            return device is cuda_by_default
        defaults = torch.utils._device
        is_ours = defaults.CURRENT_DEVICE is cuda_by_default
        return function in makes_alike or (is_ours and function in defaults._device_constructors())

    def is_probe(caller: FrameType) -> bool:
        return not (mapping.all_are_cuda or mapping.used) and mapping.is_probe(caller)

    def operate(mode: Any, operator: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """Its code may need values, or a CUDA extension. Its fake then lets a look go on."""
        mapping.used = True
        try:
            return call_as_on_gpu(torch, operator, args, named, mode, mapping.runs)
        except Exception as error:
            if mapping.runs:
                raise
            result = mixing(operator, args, named)
            mapping.stopped[str(operator)] = f"{type(error).__name__}: {error}"
            return result

    def is_faking() -> bool:
        return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None

    class CudaOnCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
        ) -> Any:
            named: Mapping[str, Any] = kwargs or {}
            if torch.compiler.is_compiling():  # Dynamo traces this method, and cannot look at frames.
                if function is tensor.cuda:
                    return args[0]
                if is_cuda(named.get("device")):
                    named = {**named, "device": "cpu"}
                if function is tensor.to:
                    args = ["cpu" if is_cuda(value) else value for value in args]
                return function(*args, **named)
            caller = _caller(sys._getframe())
            if function in about_the_device:
                return answer(function, args[0]) if is_the_users(caller) else function(*args)
            if function is tensor.cuda or function is tensor.pin_memory:
                if is_probe(caller):
                    return function(*args, **named)
                mapping.used = True
                return args[0]
            if not mapping.runs and implies_cuda(function, named.get("device")):
                named = {**named, "device": "cuda"}
            if is_written_for_gpu(torch, function, mapping.runs) and not is_faking():
                return operate(self, function, args, named)
            if named.get("pin_memory"):
                named = {**named, "pin_memory": False}
            places = [named.get("device"), *(args[:2] if function in takes_device else ())]
            by_index = is_index(named.get("device")) or (function is tensor.to and any(map(is_index, places)))
            if not (by_index or any(map(is_cuda, places))):
                return function(*args, **named) if mapping.runs else mixing(function, args, named)
            is_only_a_name = function is torch.device and mapping.names_the_card
            if (is_only_a_name and is_the_users(caller)) or (not mapping.runs and is_faking()):
                return function(*args, **named)
            if function is not torch.device and is_probe(caller):
                return function(*args, **named)
            mapping.used = True
            if function is torch.device and module_of(sys._getframe(1)) == "torch.utils._device":
                return cuda_by_default
            return on_host(function, args, named)

    return CudaOnCpu()


def _caller(frame: FrameType) -> FrameType:
    """Of the torch function that a mode is handling. Other modes may have passed it on."""
    while frame.f_code.co_name == "__torch_function__" and frame.f_back:
        frame = frame.f_back
    return frame


def module_of(frame: FrameType) -> str:
    """Text that is evaluated in a scope of its own, as Dynamo's guards are, belongs to its caller."""
    while "__name__" not in frame.f_globals and frame.f_back:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def package_of(frame: FrameType) -> str:
    return module_of(frame).partition(".")[0]


def is_the_users(frame: FrameType) -> bool:
    """Torch and Triton choose their own code by what they hear, so they must hear the truth."""
    is_for_tests = module_of(frame) == "triton._internal_testing"
    return is_for_tests or package_of(frame) not in ("torch", "triton", "explorer")


def _line_to_change(error: Exception, torch_folder: Path) -> str | None:
    frames = traceback.extract_tb(error.__traceback__)
    in_cuda = [Path(frame.filename).is_relative_to(torch_folder / "cuda") for frame in frames]
    if not any(in_cuda) or not Path(frames[-1].filename).is_relative_to(torch_folder):
        return None
    ours = (torch_folder, Path(__file__).parent)
    callers = [
        frame
        for frame in frames[: in_cuda.index(True)]
        if not any(map(Path(frame.filename).is_relative_to, ours))
    ]
    if not callers:
        return None
    return (
        f"Line {callers[-1].lineno} needs a GPU, and there is none here. Change or remove it:\n"
        f"    {callers[-1].line}\n{_MAPPED} can stand for the CPU. With a target such as cuda:90, "
        "torch.cuda also describes that card, and has its streams and events."
    )
