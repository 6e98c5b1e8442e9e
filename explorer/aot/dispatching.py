"""Linked kernels: the C that picks among their variants, and the way that a call takes through it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from explorer.aot import c_text
from explorer.aot.headers import BACKENDS, CFunction, CParameter, LinkerError, read_header, variants_in
from explorer.render.display import Drawable
from explorer.render.listings import draw_c_file
from explorer.render.markup import Html, joined, table, tag

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Algorithm:
    """Variants that differ only in their hints, most specialised first."""

    function: str
    variants: tuple[CFunction, ...]


@dataclass(frozen=True)
class LinkedKernel:
    """An `algo_id` is a place in `algorithms`."""

    name: str
    parameters: tuple[CParameter, ...]
    algorithms: tuple[Algorithm, ...]

    def conditions(self, variant: CFunction) -> dict[int, str]:
        """The C tests that a call must pass to reach the variant, by the position of their parameter."""
        tests = {16: "{cast}{name} % 16 == 0", 1: "{name} == 1"}
        return {
            position: tests[hinted.hint].format(name=own.name, cast="(uintptr_t)" if own.is_pointer else "")
            for position, (own, hinted) in enumerate(zip(self.parameters, variant.parameters, strict=True))
            if hinted.hint
        }


@dataclass(frozen=True)
class Branch(Drawable):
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

    def html(self) -> Html:
        def row(function: str, conditions: dict[str, bool]) -> tuple[object, ...]:
            tests = [
                tag("div", "✔ " if holds else "✖ ", tag("code", test)) for test, holds in conditions.items()
            ]
            outcome = tag("b", "taken") if function == self.taken else "skipped"
            return tag("code", function), tests or "none", outcome

        return joined(
            tag("p", tag("code", self.call)),
            table(["Variant", "Conditions", ""], (row(*tried) for tried in self.tried)),
            not self.taken and tag("p.tx-headline", "✖ No variant fits, so the call returns an error."),
        )


@dataclass(frozen=True)
class Library(Drawable):
    """Linked kernels. `header` and `source` are the dispatcher's C."""

    kernels: tuple[LinkedKernel, ...]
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
        if paths[0].is_file() and variants_in(read_header(paths[0]), str(paths[0])):
            raise LinkerError(f"{paths[0]} is the header of a variant. Give the output another name.")
        return c_text.write_all(dict(zip(paths, (self.header, self.source), strict=True)))

    def branch(self, *arguments: Any, kernel: str | None = None, algo_id: int = 0) -> Branch:
        """Which variant a call reaches. Pass what follows `stream`, with arrays or numbers as pointers."""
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

    def _words(self, kernel: LinkedKernel) -> dict[str, object]:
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

    def html(self) -> Html:
        def variants(kernel: LinkedKernel) -> Html:
            hints = {16: "% 16 == 0", 1: "== 1", None: tag("span.tx-muted", "any")}
            rows = (
                (algo_id, tag("code", variant.function), *(hints[each.hint] for each in variant.parameters))
                for algo_id, algorithm in enumerate(kernel.algorithms)
                for variant in algorithm.variants
            )
            headings = ["algo_id", "Variant", *(parameter.name for parameter in kernel.parameters)]
            return joined(tag("p", tag("b", kernel.name), " tries these in order"), table(headings, rows))

        files = (
            draw_c_file("Dispatcher", self.source, opened=True),
            draw_c_file("Header", self.header, opened=False),
        )
        return joined(map(variants, self.kernels), files)


def _number(argument: Any) -> Any:
    if hasattr(argument, "data_ptr"):
        return argument.data_ptr()
    return argument.ctypes.data if hasattr(argument, "ctypes") else argument or 0


def _loading(functions: list[str]) -> dict[str, str]:
    return {f"{verb}s": "".join(f"  {verb}_{name}();\n" for name in functions) for verb in ("load", "unload")}


def _dispatch(kernel: LinkedKernel, algorithm: Algorithm) -> dict[str, str]:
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
