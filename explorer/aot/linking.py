"""Gathers variants into kernels and algorithms, and refuses those that do not belong together."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from explorer.aot import c_text
from explorer.aot.building import Build
from explorer.aot.dispatching import Algorithm, File, Library, LinkedKernel
from explorer.aot.headers import BACKENDS, CFunction, CParameter, LinkerError, read_header, variants_in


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
    by_function: dict[str, CFunction] = {}
    for variant in (replace(variant, backend=variant.backend or first.backend) for variant in variants):
        if variant.backend != first.backend:
            raise _clash(variant, first, f"is for {variant.backend}", f"is for {first.backend}")
        other = by_function.setdefault(variant.function, variant)
        if replace(variant, code=other.code) != other:
            raise _clash(variant, other, "is declared one way", "another")
        if variant.code != other.code and variant.code and other.code:
            raise _clash(variant, other, "has some code", "has other code. Give one of them another out name")
    kernels = _grouped(by_function.values(), lambda variant: variant.kernel)
    library = Library(
        tuple(_kernel(prefix + name, own) for name, own in kernels.items()), first.backend, skipped
    )
    _check_names(library, by_function)
    if out is not None:
        library.write(out)
    return library


def _declared(headers: Iterable[File | Build]) -> Iterator[tuple[str, list[CFunction]]]:
    for header in headers:
        if isinstance(header, Build):
            file, text = f"{header.variant.function}.h", header.texts[".h"]
        else:
            file, text = os.fspath(header), read_header(Path(header))
        yield file, variants_in(text, file)


def _grouped(variants: Iterable[CFunction], key: Callable[[CFunction], str]) -> dict[str, list[CFunction]]:
    groups: dict[str, list[CFunction]] = {}
    for variant in variants:
        groups.setdefault(key(variant), []).append(variant)
    return groups


def _clash(variant: CFunction, other: CFunction, this: str, that: str) -> LinkerError:
    return LinkerError(
        f"{variant.place}: {variant.function} {this}, but {other.function} ({other.place}) {that}."
    )


def _kernel(name: str, variants: list[CFunction]) -> LinkedKernel:
    first, parameters = variants[0], list(variants[0].parameters)
    for variant in variants[1:]:
        pairs = list(zip(parameters, variant.parameters, strict=False))
        if len(variant.parameters) != len(parameters) or not all(_agree(*pair) for pair in pairs):
            ours, theirs = (", ".join(map(str, each.parameters)) for each in (variant, first))
            raise _clash(variant, first, f"has the signature ({ours})", f"has ({theirs})")
        parameters = [replace(new, name=old.name) if old.hint == 1 else old for old, new in pairs]
    names = c_text.parameter_names([parameter.name for parameter in parameters], [name])
    shared = tuple(CParameter(name, p.c_type) for name, p in zip(names, parameters, strict=True))
    algorithms = _grouped(variants, _algorithm_name)
    return LinkedKernel(
        name, shared, tuple(_algorithm(f"{name}_{key}", own) for key, own in algorithms.items())
    )


def _agree(one: CParameter, other: CParameter) -> bool:
    """Triton writes int32_t for any integer that equals 1, and spells pointers as its active driver does."""
    integers = all(re.fullmatch(r"u?int\d+_t", parameter.c_type) for parameter in (one, other))
    untyped = {one.c_type, other.c_type} <= {backend.pointer for backend in BACKENDS.values()}
    return one.c_type == other.c_type or untyped or (integers and 1 in (one.hint, other.hint))


def _algorithm_name(variant: CFunction) -> str:
    """Triton lists each `:1` hint among the constants, which would part a variant from its fallback."""
    name = variant.algorithm
    for _ in (parameter for parameter in variant.parameters if parameter.hint == 1):
        # 256x1_warps4xstages3
        name = re.sub(r"(^|x)1(?=_warps\d+xstages\d+)", "", name)
    return name.replace(".", "p").replace("-", "m").replace("+", "")


def _algorithm(function: str, variants: list[CFunction]) -> Algorithm:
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


def _check_names(library: Library, variants: dict[str, CFunction]) -> None:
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
