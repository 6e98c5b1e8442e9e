"""Turns assembly and LLVM IR into object files, and object files into code in this process."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import re
import struct
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import llvmlite.binding as llvm

from explorer.errors import KernelError
from explorer.system.native import ChildFailed, call_in_child

# Held while compiling or loading. A fork waits for it, so no child inherits a compiler in mid-work.
LOCK = threading.RLock()
os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)

LIBC = ctypes.CDLL(None)  # Python itself links libc and libm.
_library_numbers = itertools.count()


class InvalidAssembly(KernelError):
    """The assembler refuses a line of the text."""

    def __init__(self, reason: str, ir_line: int) -> None:
        super().__init__(f"The assembly does not assemble: line {ir_line}: {reason}")
        self.reason, self.ir_line = reason, ir_line


@functools.cache
def host() -> Any:
    """LLVM's target machine for this CPU."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu, features, opt=1, reloc="pic", codemodel="small")


@functools.cache
def _jit() -> Any:
    host()
    return llvm.create_lljit_compiler(use_jit_link=True)


def compile_ir(text: str) -> bytes:
    """An object file for this machine."""
    with LOCK:
        machine = host()
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple = machine.triple
            module.verify()
            return machine.emit_object(module)


def assemble(assembly: str) -> bytes:
    """An object file from LLVM's own output. LLVM ends the process if the text is bad."""
    escaped = re.sub(r'["\\]', lambda found: f"\\{ord(found[0]):02X}", assembly)
    return compile_ir(f'module asm "{escaped}"')


def assemble_apart(assembly: str) -> bytes:
    """An object file from any text. The assembler runs in a child, whose death is an error here."""
    with LOCK:
        host()
        try:
            return call_in_child(lambda: assemble(assembly))[0]
        except ChildFailed as failed:
            # <inline asm>:12:3: error: invalid instruction mnemonic 'vadps'
            if found := re.search(r"<inline asm>:(\d+):\d+: (?:error: )?(.*)", failed.stderr):
                raise InvalidAssembly(found[2], int(found[1])) from None
            raise KernelError(f"The assembly does not assemble: {failed}") from None


def symbols(object_file: bytes) -> tuple[set[str], set[str]]:
    """The global names that a 64-bit ELF object defines, and those that it needs."""
    table, count = struct.unpack_from("<Q12xH", object_file, 0x28)
    sections = [struct.unpack_from("<4xI16xQQI", object_file, table + 64 * i) for i in range(count)]
    defined: set[str] = set()
    needed: set[str] = set()
    for kind, start, size, link in sections:
        if kind != 2:  # SHT_SYMTAB
            continue
        for offset, info, section in struct.iter_unpack("<IBxH16x", object_file[start : start + size]):
            first = sections[link][1] + offset
            if info >> 4:  # Not STB_LOCAL.
                name = object_file[first : object_file.index(0, first)].decode()
                (defined if section else needed).add(name)
    return defined, needed - {"_GLOBAL_OFFSET_TABLE_"}


def load(object_file: bytes, exports: Iterable[str], given: Mapping[str, int] | None = None) -> Any:
    """Addresses by exported name. The code stays loaded for as long as the result is kept."""
    given = given or {}
    defined, needed = symbols(object_file)
    builder = llvm.JITLibraryBuilder().add_object_img(object_file)
    for name in exports:
        if name not in defined:
            raise KernelError(f"The assembly has no global function {name}.")
        builder.export_symbol(name)
    for name in sorted(needed):
        if name not in given and not hasattr(LIBC, name):
            raise KernelError(f"The assembly uses {name}, which neither it nor the C library defines.")
        builder.import_symbol(name, given.get(name) or ctypes.cast(LIBC[name], ctypes.c_void_p).value)
    with LOCK:
        try:
            return builder.link(_jit(), f"library{next(_library_numbers)}")
        except RuntimeError as error:
            raise KernelError(f"The assembly cannot be linked: {error}") from None
