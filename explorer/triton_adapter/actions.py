"""The steps that run Triton's own passes and stages. Each holds all that its output depends on."""

from __future__ import annotations

import contextlib
import functools
import re
from dataclasses import dataclass, field
from typing import Any

from triton._C.libtriton import ir, llvm, nvidia
from triton.backends.compiler import GPUTarget

from explorer.pipeline import InvalidIR, StepError
from explorer.system.native import capture_stderr
from explorer.triton_adapter import modules
from explorer.triton_adapter.diagnostics import remarks_printed
from explorer.triton_adapter.recording import Assignment, NativeCall, run_without_passes

Options = tuple[tuple[str, Any], ...]

# triton-amdgpu-assembler:44:2: error: invalid instruction
#         tanh.approx.f32 s4, s4;
_AMD_COMPLAINT = re.compile(r"^(?:\S*?:(\d+):\d+: )?.*?error: (.*)\n?(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Passes:
    """MLIR passes in a pass manager of their own."""

    target: GPUTarget | None
    calls: tuple[NativeCall, ...]

    def __call__(self, text: str) -> str:
        return modules.apply(self.target, text, self._run)

    def _run(self, module: Any) -> str:
        manager = ir.pass_manager(module.context)
        for call in self.calls:
            call.apply(manager)
        with remarks_printed() if self.target else contextlib.nullcontext():
            manager.run(module, "explorer")
        return modules.release(self.target, module)


@dataclass(frozen=True)
class SetAttribute:
    target: GPUTarget
    assignment: Assignment

    def __call__(self, text: str) -> str:
        return modules.apply(self.target, text, self._set)

    def _set(self, module: Any) -> str:
        module.set_attr(self.assignment.name, self.assignment.value.apply(ir.builder(module.context)))
        return modules.release(self.target, module)


@dataclass(frozen=True)
class ReadTtgir:
    """The first step for TTGIR that comes from outside: it is checked, and shown as Triton prints it."""

    target: GPUTarget

    def __call__(self, text: str) -> str:
        text = modules.release(self.target, modules.parse(self.target, text))
        if modules.attribute(text, "ttg.num-warps") is None:
            raise StepError('TTGIR needs the module attribute "ttg.num-warps".')
        return text


@dataclass(frozen=True)
class ToLlvmIr:
    """Translation, libdevice and O3. They are one step because libtriton cannot read LLVM IR back."""

    target: GPUTarget
    options: Options
    source: str = field(repr=False)

    def __call__(self, text: str) -> str:
        return modules.apply(self.target, text, self._translate)

    def _translate(self, module: Any) -> str:
        # Triton 3.8 reads the unlowered kernel, to keep LLVM's SLP vectoriser off bf16 reductions.
        module.str_nodebug = lambda: modules.parse(self.target, self.source).str_nodebug()
        text = run_without_passes(self.target, dict(self.options), "llir", module)
        modules.discard(module)
        return text


@dataclass(frozen=True)
class Codegen:
    """LLVM IR to PTX or AMDGCN."""

    target: GPUTarget
    options: Options
    stage: str

    def __call__(self, text: str) -> str:
        # The backend counts on the stage before having set these in the same process.
        llvm.init_targets()
        if hasattr(nvidia, "set_short_ptr"):
            nvidia.set_short_ptr()
        try:
            return run_without_passes(self.target, dict(self.options), self.stage, text)
        except AssertionError:
            raise StepError("The LLVM IR must define exactly one kernel.") from None
        except RuntimeError as error:
            raise StepError(str(error)) from None


@dataclass(frozen=True)
class AssembleAmdgcn:
    """Assembles and links, as Triton's last stage does. The binary is not kept, since it cannot run here."""

    target: GPUTarget
    options: Options

    def __call__(self, text: str) -> str:
        assemble = functools.partial(run_without_passes, self.target, dict(self.options), "hsaco", text)
        llvm.init_targets()
        try:
            assemble()
            return ""
        except RuntimeError as error:
            # Only the second try is captured: if LLVM aborts, its last words must reach the real stderr.
            with capture_stderr() as complaints:
                with contextlib.suppress(RuntimeError):
                    assemble()
                raise _assembler_error(complaints(), text) or StepError(str(error)) from None


def _assembler_error(log: str, text: str) -> StepError | None:
    if not (found := _AMD_COMPLAINT.search(log)):
        return None
    number, reason, quoted = found[1], found[2], found[3].split()
    # Triton 3.6 quotes the line, and does not number it.
    alike = (place for place, line in enumerate(text.split("\n"), 1) if quoted and line.split() == quoted)
    line = int(number or next(alike, 0))
    return InvalidIR(reason, line, "AMDGCN") if line else StepError(reason)


def invalid_ir_in(last_words: str) -> InvalidIR | None:
    """Triton's LLVM aborts on IR that it cannot parse, so the line is only in what the worker printed."""
    # LLVM ERROR: failed to parse IR: expected instruction opcodelineno: 27
    found = re.search(r"failed to parse IR: (.*?)\s*lineno: (\d+)", last_words)
    return InvalidIR(found[1], int(found[2])) if found else None
