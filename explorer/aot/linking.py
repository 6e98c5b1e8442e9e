"""Gathers variants into kernels and algorithms, and writes the C that picks among them."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from explorer.aot import c_text
from explorer.aot.building import Build
from explorer.aot.headers import BACKENDS, LinkerError, Parameter, Variant, variants_in
from explorer.display import RichDisplay

HEADER_LIMIT = 1 << 20  # Bytes. A real one has under a thousand.

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Algorithm:
    """Variants that differ only in their hints, most specialised first."""

    function: str
    variants: tuple[Variant, ...]


@dataclass(frozen=True)
class Kernel:
    """An `algo_id` is a place in `algorithms`."""

    name: str
    parameters: tuple[Parameter, ...]
    algorithms: tuple[Algorithm, ...]

    def conditions(self, variant: Variant) -> dict[int, str]:
        """The C tests that a call must pass to reach the variant, by the position of their parameter."""
        tests = {16: "{cast}{name} % 16 == 0", 1: "{name} == 1"}
        return {
            position: tests[hinted.hint].format(name=own.name, cast="(uintptr_t)" if own.is_pointer else "")
            for position, (own, hinted) in enumerate(zip(self.parameters, variant.parameters, strict=True))
            if hinted.hint
        }


@dataclass(frozen=True)
class Branch(RichDisplay):
    """The way of one call through a dispatcher. `taken` is the function that it reaches, if any."""

    call: str
    tried: tuple[tuple[str, dict[str, bool]], ...]  # Each function in turn, and how its conditions came out.
    taken: str | None

    def __str__(self) -> str:
        lines = [self.call]
        for function, conditions in self.tried:
            failed = [condition for condition, holds in conditions.items() if not holds]
            lines.append(f"  {function}: " + (f"skipped, fails {', '.join(failed)}" if failed else "taken"))
        return "\n".join(
            lines if self.taken else [*lines, "  No variant fits, so the call returns an error."]
        )


@dataclass(frozen=True)
class Library(RichDisplay):
    """Linked kernels. `header` and `source` are the dispatcher's C."""

    kernels: tuple[Kernel, ...]
    backend: str
    skipped: tuple[str, ...] = field(default=(), repr=False)  # The files that declared no variant.

    @property
    def header(self) -> str:
        return c_text.filled(
            "library.h", include=BACKENDS[self.backend].include, kernels=self._each("kernel.h")
        )

    @property
    def source(self) -> str:
        return f"#include <stdint.h>\n{BACKENDS[self.backend].include}{self._each('kernel.c')}"

    def write(self, out: File) -> list[Path]:
        """Write OUT.h and OUT.c."""
        paths = [Path(out).with_suffix(suffix) for suffix in (".h", ".c")]
        if paths[0].is_file() and variants_in(_read(paths[0]), str(paths[0])):
            raise LinkerError(f"{paths[0]} is the header of a variant. Give the output another name.")
        return c_text.write_all(dict(zip(paths, (self.header, self.source), strict=True)))

    def branch(self, *arguments: Any, kernel: str | None = None, algo_id: int = 0) -> Branch:
        """Which variant a call reaches. Pass what follows `stream`: arrays, tensors, addresses and numbers."""
        named = [each for each in self.kernels if kernel in (None, each.name)]
        if len(named) != 1:
            raise ValueError(
                f"Say which with kernel=, one of {', '.join(each.name for each in self.kernels)}."
            )
        chosen, names = named[0], [parameter.name for parameter in named[0].parameters]
        if len(arguments) != len(names):
            raise ValueError(
                f"{chosen.name} takes {', '.join(names)}, and was given {len(arguments)} values."
            )
        if not 0 <= algo_id < len(chosen.algorithms):
            raise ValueError(f"algo_id must be from 0 to {len(chosen.algorithms) - 1}, not {algo_id}.")
        values = [_number(argument) for argument in arguments]
        shown = [
            f"{p.name}={hex(v) if p.is_pointer else v}"
            for p, v in zip(chosen.parameters, values, strict=True)
        ]
        call, tried = f"{chosen.name}(stream, {', '.join([*shown, f'{algo_id=}'])})", []
        for variant in chosen.algorithms[algo_id].variants:
            outcomes = {
                condition: values[i] == 1 if variant.parameters[i].hint == 1 else values[i] % 16 == 0
                for i, condition in chosen.conditions(variant).items()
            }
            tried.append((variant.function, outcomes))
            if all(outcomes.values()):
                return Branch(call, tuple(tried), variant.function)
        return Branch(call, tuple(tried), None)

    def __str__(self) -> str:
        return self.source

    def _each(self, template: str) -> str:
        return "".join(c_text.filled(template, **self._words(kernel)) for kernel in self.kernels)

    def _words(self, kernel: Kernel) -> dict[str, object]:
        backend = BACKENDS[self.backend]
        parameters = f"{backend.stream}stream" + "".join(f", {parameter}" for parameter in kernel.parameters)
        arguments = ", ".join(["stream", *(parameter.name for parameter in kernel.parameters)])
        functions = [algorithm.function for algorithm in kernel.algorithms]
        shared = {"result": backend.result, "invalid": backend.invalid, "parameters": parameters}
        declared = (
            c_text.filled("algorithm.h", name=name, id=i, **shared) for i, name in enumerate(functions)
        )
        defined = (
            c_text.filled("algorithm.c", **_dispatch(kernel, each), **shared) for each in kernel.algorithms
        )
        cases = (f"  case {i}: return {name}({arguments});\n" for i, name in enumerate(functions))
        return shared | _loading(functions) | {
            "name": kernel.name,
            "arguments": arguments,
            "count": len(functions),
            "declared": "".join(declared),
            "defined": "".join(defined),
            "cases": "".join(cases),
        }  # fmt: skip


def _number(argument: Any) -> Any:
    if hasattr(argument, "data_ptr"):
        return argument.data_ptr()
    return argument.ctypes.data if hasattr(argument, "ctypes") else argument or 0


def _loading(functions: list[str]) -> dict[str, str]:
    return {f"{verb}s": "".join(f"  {verb}_{name}();\n" for name in functions) for verb in ("load", "unload")}


def _dispatch(kernel: Kernel, algorithm: Algorithm) -> dict[str, str]:
    prototypes, branches = "", ""
    for variant in algorithm.variants:
        name = variant.function
        prototypes += f"{variant.prototype};\nvoid load_{name}(void);\nvoid unload_{name}(void);\n"
        pairs = zip(kernel.parameters, variant.parameters, strict=True)
        passed = "".join(
            f", {own.name}" if own.c_type == its.c_type else f", ({its.c_type}){own.name}"
            for own, its in pairs
            if its.hint != 1
        )
        test = " && ".join(f"({condition})" for condition in kernel.conditions(variant).values())
        test = test[1:-1] if len(variant.hinted) == 1 else test
        branches += f"  if ({test or 1})\n    return {name}(stream{passed});\n"
    functions = [variant.function for variant in algorithm.variants]
    return {"name": algorithm.function, "prototypes": prototypes, "branches": branches, **_loading(functions)}


def link(headers: Iterable[File | Build], out: File | None = None, prefix: str = "") -> Library:
    """Link headers, or builds. With `out`, also write OUT.h and OUT.c. Bad input raises LinkerError."""
    if prefix and not c_text.is_identifier(f"{prefix}_"):
        raise LinkerError(f"The prefix {prefix!r} cannot begin a C name.")
    read = list(_declared([headers] if isinstance(headers, str | os.PathLike | Build) else headers))
    variants = [variant for _, declared in read for variant in declared]
    skipped = tuple(file for file, declared in read if not declared)
    if not variants:
        raise LinkerError(
            f"{', '.join(f'{file}:1' for file in skipped) or 'No headers'}: no tt-linker directive."
        )

    # A header of Triton's that names no backend is from before there was a choice.
    first = next((variant for variant in variants if variant.backend), replace(variants[0], backend="cuda"))
    by_function: dict[str, Variant] = {}
    for variant in (replace(variant, backend=variant.backend or first.backend) for variant in variants):
        if variant.backend != first.backend:
            raise _clash(variant, first, f"is for {variant.backend}", f"is for {first.backend}")
        if by_function.setdefault(variant.function, variant) != variant:
            raise _clash(variant, by_function[variant.function], "is declared one way", "another")
    kernels = _grouped(by_function.values(), lambda variant: variant.kernel)
    library = Library(
        tuple(_kernel(prefix + name, own) for name, own in kernels.items()), first.backend, skipped
    )
    _check_names(library, by_function)
    if out is not None:
        library.write(out)
    return library


def _declared(headers: Iterable[File | Build]) -> Iterator[tuple[str, list[Variant]]]:
    for header in headers:
        if isinstance(header, Build):
            file, text = f"{header.variant.function}.h", header.texts[".h"]
        else:
            file, text = os.fspath(header), _read(Path(header))
        yield file, variants_in(text, file)


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(HEADER_LIMIT + 1)
    except OSError as error:
        raise LinkerError(f"{path}: {error.strerror}.") from None
    if len(text) > HEADER_LIMIT or "\0" in text:
        raise LinkerError(f"{path}:1: A header is UTF-8 text of at most {HEADER_LIMIT >> 20} MiB.")
    return text


def _grouped(variants: Iterable[Variant], key: Any) -> dict[str, list[Variant]]:
    groups: dict[str, list[Variant]] = {}
    for variant in variants:
        groups.setdefault(key(variant), []).append(variant)
    return groups


def _clash(variant: Variant, other: Variant, this: str, that: str) -> LinkerError:
    return LinkerError(
        f"{variant.place}: {variant.function} {this}, but {other.function} ({other.place}) {that}."
    )


def _kernel(name: str, variants: list[Variant]) -> Kernel:
    first, parameters = variants[0], list(variants[0].parameters)
    for variant in variants[1:]:
        pairs = list(zip(parameters, variant.parameters, strict=False))
        if len(variant.parameters) != len(parameters) or not all(_agree(*pair) for pair in pairs):
            ours, theirs = (", ".join(map(str, each.parameters)) for each in (variant, first))
            raise _clash(variant, first, f"has the signature ({ours})", f"has ({theirs})")
        parameters = [replace(new, name=old.name) if old.hint == 1 else old for old, new in pairs]
    names = c_text.parameter_names([parameter.name for parameter in parameters])
    shared = tuple(Parameter(name, p.c_type) for name, p in zip(names, parameters, strict=True))
    algorithms = _grouped(variants, _algorithm_name)
    return Kernel(name, shared, tuple(_algorithm(f"{name}_{key}", own) for key, own in algorithms.items()))


def _agree(one: Parameter, other: Parameter) -> bool:
    """Triton writes int32_t for any integer that equals 1, and spells pointers as its active driver does."""
    integers = all(re.fullmatch(r"u?int\d+_t", parameter.c_type) for parameter in (one, other))
    untyped = {one.c_type, other.c_type} <= {backend.pointer for backend in BACKENDS.values()}
    return one.c_type == other.c_type or untyped or (integers and 1 in (one.hint, other.hint))


def _algorithm_name(variant: Variant) -> str:
    """Triton lists each `:1` hint among the constants, which would part a variant from its fallback."""
    name = variant.algorithm
    for _ in (parameter for parameter in variant.parameters if parameter.hint == 1):
        name = re.sub(r"(^|x)1(?=_warps\d+xstages\d+)", "", name)
    return name.replace(".", "p").replace("-", "m").replace("+", "")


def _algorithm(function: str, variants: list[Variant]) -> Algorithm:
    for later, variant in enumerate(variants):
        for other in variants[:later]:
            pairs = list(zip(variant.parameters, other.parameters, strict=True))
            for ours, theirs in pairs:
                if ours.is_pointer and "" != ours.triton_type != theirs.triton_type != "":
                    raise _clash(
                        variant, other, f"takes {ours.name} as {ours.triton_type}", f"as {theirs.triton_type}"
                    )
            if all(ours.hint == theirs.hint for ours, theirs in pairs):
                raise _clash(variant, other, "could never be called", "has the same hints and comes first")
    return Algorithm(function, tuple(sorted(variants, key=lambda variant: -len(variant.hinted))))


def _check_names(library: Library, variants: dict[str, Variant]) -> None:
    """A function called `exp` would silently take the place of the one that kernels call."""
    c_library, seen = ctypes.CDLL("libm.so.6"), {"main", *variants}
    for kernel in library.kernels:
        loadable = [kernel.name, *(algorithm.function for algorithm in kernel.algorithms)]
        names = [start + name for name in loadable for start in ("", "load_", "unload_")]
        for name in (*names, f"{kernel.name}_default", f"{kernel.name}_get_num_algos"):
            if name in seen or not c_text.is_identifier(name) or hasattr(c_library, name):
                place = kernel.algorithms[0].variants[0].place
                raise LinkerError(
                    f"{place}: The name {name} is taken in C. Use --prefix, or another --out-name."
                )
            seen.add(name)
