"""The CUDA target: the recorded pipeline down to SASS, and running its cubin."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any

from explorer.frontend.program import Program
from explorer.pipeline import Step, Trace
from explorer.targets.base import PlacedInputs, Samples, Timer
from explorer.targets.gpu import binary, cards, driver, resources, sampling
from explorer.targets.gpu.launch import DeviceLaunch
from explorer.targets.gpu.target import RecordedTarget
from explorer.triton_adapter import actions, modules, substitution
from explorer.triton_adapter.ptxas import Ptxas

_FIRST_WITHOUT_FORWARD_COMPATIBILITY = 90  # From here on Triton compiles for sm_90a and its like.


class CudaTarget(RecordedTarget):
    assembly_stage = "ptx"

    def _steps(self, program: Program, options: actions.Options) -> Iterator[Step]:
        yield from super()._steps(program, options)
        yield Step("ptxas", "sass", Ptxas(self.triton_target, options), required=True)

    def binary(self, program: Program, trace: Trace) -> binary.Binary:
        """The cubin of a finished trace, switches and edits included. Needs no GPU."""
        return binary.of(Ptxas(self.triton_target, self.settled(program.options)), trace)

    def resources(self, program: Program, trace: Trace) -> dict[str, Any]:
        return resources.of_sass(trace.stages)

    def launch_facts(self, program: Program, trace: Trace) -> dict[str, Any]:
        options, code = dict(self.settled(program.options)), self.binary(program, trace)
        facts = substitution.launch_facts(self.triton_target, options, trace.stages)
        return facts | {"name": code.name, "num_warps": code.threads // self.triton_target.warp_size}

    def why_not_loadable(self, metadata: Any) -> str | None:
        if (card := cards.find(self.name)) and metadata.shared > card.shared_per_block:
            return f"code needs {metadata.shared:,} bytes of shared memory, of {card.shared_per_block:,}."
        return None

    def uses_tf32(self, program: Program, trace: Trace) -> bool:
        asked = re.search(r"inputPrecision = tf32\b", program.text)  # Not tf32x3, which is as good as fp32.
        # wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32, or tcgen05.mma.cta_group::1.kind::tf32
        used = re.search(r"mma\S*[.:]tf32\b", trace.stages.get("ptx", ""))
        return bool(used and (asked or program.language == "gluon"))

    def why_not_runnable(self, program: Program) -> str | None:
        gpu, wanted = driver.present(), self.triton_target.arch
        on_cpu = " on the CPU, by with_target('cpu')"
        if gpu is None:
            offer = f" Run the kernel{on_cpu}." if program.language == "triton" else ""
            return f"This machine has no NVIDIA GPU, so {self.name} can be looked at but not run.{offer}"
        same_family = wanted < _FIRST_WITHOUT_FORWARD_COMPATIBILITY and gpu.capability // 10 == wanted // 10
        if gpu.capability == wanted or (same_family and gpu.capability > wanted):
            return None
        offer = f", or{on_cpu}" if program.language == "triton" else ""
        return (
            f"Code for {self.name} cannot run on this machine's {gpu.name}. "
            f"Run it by with_target('cuda:{gpu.capability}'){offer}."
        )

    def prepare(self, program: Program, trace: Trace) -> None:
        driver.enter_context()
        self.binary(program, trace)

    def launch(self, program: Program, trace: Trace, call: PlacedInputs) -> None:
        with self._loaded(program, trace, call) as launch:
            launch.run()

    def time(
        self, program: Program, trace: Trace, call: PlacedInputs, written: tuple[int, ...], budget: float
    ) -> list[float]:
        return self.timer(program, trace)(call, written, budget)

    def timer(self, program: Program, trace: Trace) -> Timer:
        return functools.partial(
            _time, self.binary(program, trace), program, self._tensor_maps(program, trace)
        )

    def sample(
        self, program: Program, trace: Trace, call: PlacedInputs, written: tuple[int, ...], budget: float
    ) -> Samples:
        sass, cubin = trace.stages["sass"], self.binary(program, trace).cubin
        with self._loaded(program, trace, call) as launch:
            ptxas = Ptxas(self.triton_target, self.settled(program.options))
            sampling.check_same_code(sass, ptxas(trace.stages["ptx"]))
            return sampling.sample(sass, cubin, functools.partial(launch.time, written), budget)

    @contextlib.contextmanager
    def _loaded(self, program: Program, trace: Trace, call: PlacedInputs) -> Iterator[DeviceLaunch]:
        tensor_maps = self._tensor_maps(program, trace)
        with contextlib.ExitStack() as cleanup:
            yield DeviceLaunch(self.binary(program, trace), program.parameters, tensor_maps, call, cleanup)

    def _tensor_maps(self, program: Program, trace: Trace) -> list[dict[str, Any]]:
        if any(parameter.type.startswith("tensordesc") for parameter in program.parameters):
            return modules.tensor_maps(self.triton_target, trace.stages["ttgir"])
        return []


def _time(
    code: binary.Binary,
    program: Program,
    tensor_maps: list[dict[str, Any]],
    call: PlacedInputs,
    written: tuple[int, ...],
    budget: float,
) -> list[float]:
    with contextlib.ExitStack() as cleanup:
        return DeviceLaunch(code, program.parameters, tensor_maps, call, cleanup).time(written, budget)
