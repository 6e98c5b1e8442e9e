"""A lit test: modules one after another, with `// -----` between them."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from explorer.artifacts.records import Found, Text
from explorer.artifacts.texts import dump_of, name_of, stage_of

# // -----, or split-file's //--- name.mlir
SEPARATOR = re.compile(r"^[ \t]*//(?: -----|--- [\w./-]+)[ \t]*$\n?", re.MULTILINE)


def kernels(text: str, file: str) -> Iterator[Found]:
    line = 1
    for part in SEPARATOR.split(text):
        if stage := stage_of(part):
            module = Text(part, stage, file, line)
            name = name_of(module)
            yield Found(
                name, f"{name}, the module at {module.place(1)}", functools.partial(dump_of, [module])
            )
        line += part.count("\n") + 1
