"""The C and assembly of one variant, for the CPU and for CUDA."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from explorer.aot import c_text
from explorer.aot.headers import CFunction, CParameter
from explorer.cpu import abi, codegen
from explorer.cpu.options import CpuOptions
from explorer.frontend.program import Program
from explorer.pipeline import Trace
from explorer.running.worker import ask
from explorer.targets.base import LaunchError

RUNTIME_FILE = "triton_cpu_runtime.s"
_HALF_FLOATS = ("fp16", "bf16")

# A variant's own files by extension, and the files that variants share by name.
Files = tuple[dict[str, str], dict[str, str]]


def for_cpu(variant: CFunction, grid: list[str], target: Any, program: Program, trace: Trace) -> Files:
    from explorer.cpu.runtime.pool import MAX_THREADS, THREADS_VARIABLE

    options, assembly = CpuOptions.of(program.options), trace.stages["asm"]
    # Variants of a kernel all have its name, so that stays inside each file.
    private = re.sub(r"(?m)^\s*\.globa?l\s.*\n", "", _for_gnu(assembly))
    name, symbol = f"{variant.function}_program", abi.entry_symbol(program.name)
    in_order = options.preset == "reference" or abi.PRINT in assembly
    passed = _passed(variant)
    # A 16-bit float travels in the low bits of a float's register, which any C compiler can arrange.
    types = ["float" if p.triton_type in _HALF_FLOATS else _stored_type(p) for p in passed]
    source = c_text.filled(
        "cpu.c",
        **_common(variant, grid),
        cpu=codegen.machine(options.arch).cpu,
        types="".join(f"{type_}, " for type_ in types),
        operands="".join(
            f"{'tt_as_float' * (p.triton_type in _HALF_FLOATS)}(arguments->{p.name}), " for p in passed
        ),
        threads="programs" if options.launch_cooperative_grid else 1 if in_order else "triton_cpu_threads",
        cooperative=int(options.launch_cooperative_grid),
        max_threads=MAX_THREADS,
        threads_variable=THREADS_VARIABLE,
    )
    texts = {".c": source, ".s": f"{private}\t.globl\t{name}\n\t.set\t{name}, {symbol}\n"}
    return texts, {RUNTIME_FILE: _runtime(options.arch)}


def _runtime(arch: str) -> str:
    """The thread pool of plain launches, for any CPU of the family. Its symbols are weak, so copies agree."""
    from explorer.cpu.runtime.pool import source

    machine = codegen.machine(arch)
    if not machine.abi:
        machine = codegen.Machine(
            machine.triple, "x86-64" if machine.triple.startswith("x86") else "generic", ""
        )
    text = re.sub(r"(?m)^define (?!internal|private|weak)", "define weak ", source())
    target_machine = machine.target_machine()
    return _for_gnu(target_machine.emit_assembly(codegen.parse(text, target_machine)))


def _for_gnu(assembly: str) -> str:
    """GNU's assembler wants a source file's path in one piece, and lacks LLVM's finer names for RISC-V."""
    # .file 1 "kernels" "softmax.py"
    joined = re.sub(r'(?m)^(\s*\.file\s+\d+ ".*)" "', r"\1/", assembly)
    # .attribute 5, "rv64i2p1_m2p0_a2p1"
    return re.sub(r'(?m)^(\s*\.attribute\s+5, )"rv64.*', r'\1"rv64gcv"', joined)


def for_cuda(variant: CFunction, grid: list[str], target: Any, program: Program, trace: Trace) -> Files:
    try:
        binary = ask(target.binary, program, trace)
    except LaunchError as error:
        raise ValueError(str(error)) from None
    passed = _passed(variant)
    if binary.profile_scratch or binary.parameter_count != len(passed) + 2:
        raise ValueError(
            "The PTX takes parameters, or a profiler's buffer, that the kernel's signature lacks."
        )
    rows = (binary.cubin[start : start + 24] for start in range(0, len(binary.cubin), 24))
    source = c_text.filled(
        "cuda.c",
        **_common(variant, grid),
        target=target.name,
        cubin="\n".join("  " + "".join(f"{byte}," for byte in row) for row in rows),
        entry=binary.name,
        addresses="".join(f"&tt_arguments.{parameter.name}, " for parameter in passed),
        threads=binary.threads,
        shared=binary.shared,
        cluster=binary.num_ctas,
        scratch=binary.global_scratch,
        cooperative=int(binary.cooperative),
    )
    return {".c": source}, {}


WRITERS: dict[str, Callable[..., Files]] = {"cpu": for_cpu, "cuda": for_cuda}


def _passed(variant: CFunction) -> list[CParameter]:
    return [parameter for parameter in variant.parameters if parameter.hint != 1]


def _stored_type(parameter: CParameter) -> str:
    return {"fp32": "float", "fp16": "uint16_t", "bf16": "uint16_t"}.get(
        parameter.triton_type, parameter.c_type
    )


def _stored_value(parameter: CParameter) -> str:
    if parameter.triton_type in _HALF_FLOATS:
        return f"tt_{parameter.triton_type}({parameter.name})"
    return f"{parameter.name} != 0" if parameter.triton_type in ("i1", "u1") else parameter.name


def _common(variant: CFunction, grid: list[str]) -> dict[str, str]:
    passed = _passed(variant)
    narrow = any(parameter.triton_type in _HALF_FLOATS for parameter in passed)
    return {
        "function": variant.function,
        "prototype": variant.prototype,
        "half_floats": c_text.filled("half_floats.c") if narrow else "",
        "fields": "".join(f"  {_stored_type(p)} {p.name};\n" for p in passed) or "  char tt_none;\n",
        "values": ", ".join(map(_stored_value, passed)) or "0",
        "grid": ", ".join(grid),
    }
