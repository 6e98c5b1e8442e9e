"""MLIR's crash reproducers: a module, and a trailer with the pipeline that failed on it."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from explorer.artifacts import output, passes
from explorer.artifacts.records import Dump, Found, Text
from explorer.artifacts.texts import dump_of, fullest, name_of, stage_of, target_of

MARKER = "mlir_reproducer:"
# {-# external_resources: { mlir_reproducer: { pipeline: "builtin.module(cse)", verify_each: true } } #-}
_TRAILER = re.compile(
    r'\{-#\s*external_resources:\s*\{\s*mlir_reproducer:\s*\{[^"]{0,200}?pipeline:\s*"([^"]*)"(?:[^#]{0,400}#-\})?'
)


def kernels(text: str, file: str) -> Iterator[Found]:
    """A failure that several processes or configs print alike is listed once."""
    seen = set()
    for stream in output.streams(text, "{-#"):
        trailers, start = list(_TRAILER.finditer(stream)), 0
        for trailer, following in zip(trailers, [*trailers[1:], None], strict=False):
            span = output.module_in(stream, start, trailer.start(), last=True) or (start, trailer.start())
            code, start = stream[slice(*span)].rstrip() + "\n", trailer.end()
            if (code, trailer[1]) in seen or not (stage := stage_of(code)):
                continue
            seen.add((code, trailer[1]))
            module = Text(code, stage, file, stream.count("\n", 0, span[0]) + 1)
            blamed = output.failed_pass(stream, start, following.start() if following else len(stream))
            name = name_of(module)
            label = f"{name}, the reproducer at {module.place(1)}"
            yield Found(name, label, functools.partial(_read, module, trailer[1], blamed))


def _read(module: Text, pipeline: str, blamed: str | None) -> Dump:
    listed = passes.split(pipeline)
    target = fullest(passes.target_in(listed), target_of([module]))
    notes = [f"Where this reproducer was printed, it failed in {blamed}."] if blamed else []
    return dump_of(
        [module], target=target, options=passes.options_in(listed), passes=listed, notes=tuple(notes)
    )
