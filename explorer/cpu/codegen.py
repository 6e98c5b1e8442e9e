"""LLVM, through llvmlite: the machines that we compile for, the optimiser and the code generator."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Any

from explorer.ir.languages.base import STRING
from explorer.pipeline import InvalidIR, StepError, unknown_name

_X86 = "x86_64-unknown-linux-gnu"
_AVX2 = "+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+movbe"
_AVX512 = f"{_AVX2},+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
# movq %rax, (%rsp)   # 8-byte Spill
_COMMENT = re.compile(rf"({STRING})| *(?:#|//) .*")


@functools.cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding


@dataclass(frozen=True)
class Machine:
    triple: str
    cpu: str
    features: str
    abi: str = ""

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.triple.startswith("x86") and not self.has("avx512f") else 32

    def target_machine(self) -> Any:
        # Left to itself, LLVM keeps to 256 bits on Intel's AVX-512 parts.
        features = self.features + (",-prefer-256-bit" if self.has("avx512f") else "")
        if self.triple.startswith("x86"):  # With these, a subnormal bf16 argument may be flushed.
            features += ",-avx512bf16,-avxneconvert"
        target = _llvm().Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, features, 2, "pic", "default", abiname=self.abi)


_MACHINES = {
    "avx2": Machine(_X86, "x86-64-v3", f"+avx,{_AVX2}"),
    "avx512": Machine(_X86, "x86-64-v4", f"+avx,{_AVX512}"),
    "aarch64": Machine("aarch64-unknown-linux-gnu", "generic", "+neon"),
    "riscv64": Machine("riscv64-unknown-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c,+v", "lp64d"),
}
ARCHES = ("native", *_MACHINES)


@functools.cache
def machine(arch: str) -> Machine:
    if arch == "native":
        llvm = _llvm()
        return Machine(
            llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        )
    if arch not in _MACHINES:
        raise unknown_name("arch", arch, ARCHES)
    return _MACHINES[arch]


def runs_here(arch: str) -> bool:
    wanted, host = machine(arch), machine("native")
    needed = (feature[1:] for feature in wanted.features.split(",") if feature.startswith("+"))
    return wanted.triple.partition("-")[0] == host.triple.partition("-")[0] and all(map(host.has, needed))


def parse(text: str, target_machine: Any) -> Any:
    """A verified module, in a context of its own, so that its memory goes with it."""
    llvm = _llvm()
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
    except RuntimeError as error:
        # <string>:12:3: error: expected instruction opcode
        if found := re.search(r"<string>:(\d+):\d+: (?:error: )?(.*)", str(error)):
            raise InvalidIR(found[2], int(found[1])) from None
        raise StepError(str(error).strip()) from None
    module.triple = target_machine.triple
    module.data_layout = str(target_machine.target_data)
    return module


@dataclass(frozen=True)
class Optimise:
    """LLVM's O3 pipeline."""

    arch: str

    def __call__(self, text: str) -> str:
        llvm, target_machine = _llvm(), machine(self.arch).target_machine()
        module = parse(text, target_machine)
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.loop_interleaving = True
        # Unrolled first, a short inner loop is lost to the vectoriser, which then gathers across rows.
        tuning.loop_unrolling = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(target_machine, tuning)
        builder.getModulePassManager().run(module, builder)
        return str(module)


@functools.cache
def known_passes() -> dict[str, str]:
    """The LLVM passes that can run alone, with llvmlite's method for each."""
    methods = (
        name for name in dir(_llvm().ModulePassManager) if name.startswith("add_") and name.endswith("_pass")
    )
    wanted = (name for name in methods if not any(word in name for word in ("viewer", "printer", "refprune")))
    return {name.removeprefix("add_").removesuffix("_pass").replace("_", "-"): name for name in wanted}


@dataclass(frozen=True)
class RunLlvmPass:
    name: str
    arch: str

    def __call__(self, text: str) -> str:
        llvm, target_machine = _llvm(), machine(self.arch).target_machine()
        module = parse(text, target_machine)
        manager = llvm.create_new_module_pass_manager()
        getattr(manager, known_passes()[self.name])()
        manager.run(module, llvm.create_pass_builder(target_machine, llvm.create_pipeline_tuning_options()))
        return str(module)


@dataclass(frozen=True)
class Generate:
    """LLVM IR to assembly."""

    arch: str

    def __call__(self, text: str) -> str:
        target_machine = machine(self.arch).target_machine()
        target_machine.set_asm_verbosity(True)  # Only a comment says which line called an inlined function.
        verbose = target_machine.emit_assembly(parse(text, target_machine)).split("\n")
        lines = (line if line.startswith("\t.loc\t") else _COMMENT.sub(r"\1", line) for line in verbose)
        return "".join(f"{line}\n" for line in lines if line)
