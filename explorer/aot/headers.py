"""The `// tt-linker:` line, by which a header describes one variant of a kernel: writing and reading it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from explorer.aot import c_text

HEADER_LIMIT = 1 << 20  # Bytes. A real one has under a thousand.
HINTS = {"d": 16, "c": 1}
# int32_t, unsigned long, const float *
_TYPE = r"(?:(?:const|unsigned|signed|long|short|struct) )*\w+(?: const)?(?: ?\*(?: ?const)?)*"
# // tt-linker: add_1f2e3d4c_0d:void* x, int32_t n:256_warps4xstages3
# // tt-linker-backend: cpu
_DIRECTIVE = re.compile(r"\s*//\s*tt-linker(?:-(\w+))?\s*:(.*)")


class LinkerError(ValueError):
    """Headers cannot be linked. The message names the file and line at fault."""


@dataclass(frozen=True)
class Backend:
    """How a backend's C interface spells things."""

    result: str
    stream: str
    pointer: str
    invalid: str  # The error for a call that no variant fits.
    include: str


BACKENDS = {
    "cpu": Backend("int", "void *", "void*", "1", ""),
    "cuda": Backend(
        "CUresult", "CUstream ", "CUdeviceptr", "CUDA_ERROR_INVALID_VALUE", "#include <cuda.h>\n"
    ),
    "hip": Backend(
        "hipError_t",
        "hipStream_t ",
        "hipDeviceptr_t",
        "hipErrorInvalidValue",
        "#define __HIP_PLATFORM_AMD__\n#include <hip/hip_runtime.h>\n",
    ),
}


@dataclass(frozen=True)
class CParameter:
    """`hint` is 16 for a multiple of 16, or 1 for an integer that equals 1 and so is not passed on."""

    name: str
    c_type: str
    hint: int | None = None
    triton_type: str = ""  # Triton's own headers do not say.

    @property
    def is_pointer(self) -> bool:
        return "*" in self.c_type or any(self.c_type == backend.pointer for backend in BACKENDS.values())

    def __str__(self) -> str:
        return f"{self.c_type} {self.name}"


@dataclass(frozen=True)
class CFunction:
    """One compiled specialisation. Those of one `algorithm` differ only in their hints."""

    kernel: str
    function: str
    algorithm: str
    parameters: tuple[CParameter, ...]
    backend: str
    code: str = ""  # A digest of its assembly. Triton's own headers do not say.
    place: str = field(default="", compare=False)  # The file and line that it was read from.

    @property
    def hinted(self) -> list[CParameter]:
        return [parameter for parameter in self.parameters if parameter.hint]

    @property
    def prototype(self) -> str:
        backend = BACKENDS[self.backend]
        passed = "".join(f", {parameter}" for parameter in self.parameters if parameter.hint != 1)
        return f"{backend.result} {self.function}({backend.stream}stream{passed})"


def header_of(variant: CFunction, positions: list[int]) -> str:
    """`positions` are those of the parameters in the Python function, by which the suffix counts."""
    described = (f"{i}:{p.triton_type}" for i, p in zip(positions, variant.parameters, strict=True))
    return c_text.filled(
        "variant.h",
        include=BACKENDS[variant.backend].include,
        backend=variant.backend,
        described=" ".join(described),
        code=variant.code,
        function=variant.function,
        parameters=", ".join(map(str, variant.parameters)),
        algorithm=variant.algorithm,
        prototype=variant.prototype,
    )


def read_header(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(HEADER_LIMIT + 1)
    except OSError as error:
        raise LinkerError(f"{path}: {error.strerror}.") from None
    if len(text) > HEADER_LIMIT or "\0" in text:
        raise LinkerError(f"{path}:1: A header is UTF-8 text of at most {HEADER_LIMIT >> 20} MiB.")
    return text


def variants_in(text: str, file: str) -> list[CFunction]:
    """The variants that a header declares. The backend is empty if nothing in the header tells it."""
    backend = next((name for name, b in BACKENDS.items() if f"({b.stream}stream" in text), "")
    variants, described, code = [], "", ""
    for number, line in enumerate(text.split("\n"), 1):
        directive = _DIRECTIVE.match(line)
        if not directive:
            continue
        kind, rest, place = directive[1], directive[2].strip(), f"{file}:{number}"
        try:
            if kind is None:
                variants.append(replace(_variant(rest, described, text, place), code=code))
                described = code = ""
            elif kind == "code":
                code = rest
            elif kind == "parameters":
                described = rest
            elif kind == "backend" and rest not in BACKENDS:
                raise ValueError(f"The backend {rest!r} is none of {', '.join(BACKENDS)}.")
            elif kind == "backend":
                backend = rest
        except ValueError as error:
            raise LinkerError(f"{place}: {error}") from None
    return [replace(variant, backend=backend) for variant in variants]


def _variant(directive: str, described: str, header: str, place: str) -> CFunction:
    parts = [part.strip() for part in directive.split(":")]
    if len(parts) != 3:
        raise ValueError("A directive reads `// tt-linker: NAME_HASH_SUFFIX:PARAMETERS:ALGORITHM`.")
    function, signature, algorithm = parts
    # add_1f2e3d4c_0d1d
    named = re.fullmatch(r"(\w+)_[^\W_]+_([^\W_]*)", function)
    if not named or not c_text.is_identifier(function):
        raise ValueError(
            f"{function!r} is not a valid kernel name, which is a C name like add_1f2e3d4c_0d1d."
        )
    if not re.fullmatch(r"[\w.+-]+", algorithm, re.ASCII):
        raise ValueError(f"{algorithm!r} is not a valid name for an algorithm.")

    parameters = [_parameter(text) for text in signature.split(",")] if signature else []
    names = [parameter.name for parameter in parameters]
    if len(set(names)) < len(names):
        raise ValueError(f"{signature!r} is not a valid signature: two parameters have one name.")
    # 0:*fp32 2:i32
    details = re.findall(r"(\d+):(\S+)", described) or [(str(i), "") for i in range(len(parameters))]
    if len(details) != len(parameters):
        raise ValueError("The signature does not have as many parameters as tt-linker-parameters.")

    hints = _hints(named[2])
    parameters = [
        replace(parameter, hint=hints.pop(int(position), None), triton_type=triton_type)
        for parameter, (position, triton_type) in zip(parameters, details, strict=True)
    ]
    if hints or not _fit(parameters, function, header):
        raise ValueError(
            f"The suffix {named[2]!r} does not fit the signature. If Triton wrote this header, "
            "put the kernel's constexpr parameters last: its suffix counts them, and its signature does not."
        )
    return CFunction(named[1], function, algorithm, tuple(parameters), "", place=place)


def _parameter(text: str) -> CParameter:
    spaced = " ".join(text.split())
    found = re.fullmatch(rf"({_TYPE}) ?\b(\w+)", spaced, re.ASCII)
    if not found or not c_text.is_identifier(found[2]) or found[1][0].isdigit():
        raise ValueError(f"The signature is not valid: {spaced!r} is not a C type and a name.")
    return CParameter(found[2], found[1].replace(" *", "*"))


def _hints(suffix: str) -> dict[int, int]:
    """Triton 3.6 lists every position, as in 0d12d. Later ones list only those with hints: 0d2d."""
    in_full, rest, position = {}, suffix, 0
    while rest.startswith(str(position)):
        rest = rest.removeprefix(str(position))
        if rest[:1] in HINTS:
            in_full[position], rest = HINTS[rest[0]], rest[1:]
        position += 1
    if not rest:
        return in_full
    found = re.findall(r"(0|[1-9]\d{0,3})([cd])", suffix)
    positions = [int(position) for position, _ in found]
    if "".join(map("".join, found)) != suffix or positions != sorted(set(positions)):
        raise ValueError(f"{suffix!r} is not a valid suffix, which gives positions in order, as in 0d1d3c.")
    return {int(position): HINTS[letter] for position, letter in found}


def _fit(parameters: list[CParameter], function: str, header: str) -> bool:
    """Whether each hint suits its parameter's type, and the prototype lacks just those that equal 1."""
    if any(
        p.hint and (p.c_type in ("float", "double") or (p.hint == 1 and p.is_pointer)) for p in parameters
    ):
        return False
    # int add_1f2e3d4c_0d(void *stream, void* x, int32_t n);
    prototype = re.search(rf"\b{function}\s*\([^,)]*stream\b([^)]*)\)", header)
    passed = [parameter.name for parameter in parameters if parameter.hint != 1]
    return not prototype or re.findall(r"(\w+)\s*(?:,|$)", prototype[1]) == passed
