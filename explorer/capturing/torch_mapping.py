"""Lets torch code that was written for a GPU run on a machine without one."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

_MAPPED = 'device="cuda", .cuda(), .to("cuda") and is_cuda'


@dataclass
class CudaMapping:
    """Says afterwards whether anything was mapped."""

    used: bool = False

    @property
    def notice(self) -> str | None:
        return f"There is no GPU here, so {_MAPPED} stood for the CPU." if self.used else None


@contextmanager
def cuda_on_cpu() -> Iterator[CudaMapping]:
    """Within the block, torch's CUDA tensors are CPU tensors. Does nothing without torch, or with a GPU."""
    mapping = CudaMapping()
    if find_spec("torch") is None:
        yield mapping
        return
    import torch

    if torch.cuda.is_available():
        yield mapping
        return
    mode = _mode(torch, mapping)
    node = torch.autograd.function.BackwardCFunction

    # A mode is off inside `backward()`, where a custom function's own code runs.
    def backward_in_mode(*args: Any, apply: Any = node.apply) -> Any:
        with mode:
            return apply(*args)

    try:
        with mode, patch.object(node, "apply", backward_in_mode):
            yield mapping
    except Exception as error:
        if message := _line_to_change(error, Path(torch.__file__).parent):
            raise RuntimeError(message) from error
        raise


def _mode(torch: Any, mapping: CudaMapping) -> Any:
    takes_device = (torch.device, torch.Tensor.to, torch._C._nn._parse_to)

    def on_cpu(value: Any) -> Any:
        if isinstance(value, str | torch.device) and str(value).startswith("cuda"):
            mapping.used = True
            return "cpu"
        return value

    class CudaOnCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
        ) -> Any:
            named: Mapping[str, Any] = kwargs or {}
            if function is torch.Tensor.cuda:
                mapping.used = True
                return args[0]
            if "device" in named:
                named = {**named, "device": on_cpu(named["device"])}
            if function in takes_device:
                moved = [on_cpu(value) for value in args]
                args = moved[:1] if function is torch.device and moved[:1] == ["cpu"] else moved
            if function == torch.Tensor.is_cuda.__get__ and _is_the_users(sys._getframe(1)):
                mapping.used = True
                return True
            return function(*args, **named)

    return CudaOnCpu()


def _is_the_users(frame: FrameType) -> bool:
    """Torch and Triton choose their own code by `is_cuda`, so they must hear the truth."""
    return frame.f_globals.get("__name__", "").partition(".")[0] not in ("torch", "triton", "explorer")


def _line_to_change(error: Exception, torch_folder: Path) -> str | None:
    frames = traceback.extract_tb(error.__traceback__)
    in_cuda = [Path(frame.filename).is_relative_to(torch_folder / "cuda") for frame in frames]
    if not any(in_cuda):
        return None
    callers = (frame for frame in reversed(frames[: in_cuda.index(True)]) if frame.filename != __file__)
    caller = next(frame for frame in callers if not Path(frame.filename).is_relative_to(torch_folder))
    return (
        f"Line {caller.lineno} needs a GPU, and there is none here. Change or remove it:\n    {caller.line}\n"
        f"Only {_MAPPED} can stand for the CPU."
    )
