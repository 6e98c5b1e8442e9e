"""AMD's assembly."""

from __future__ import annotations

import re

from explorer.ir.languages import assembly
from explorer.ir.languages.base import Language, names_pattern

AMDGCN = Language(
    "amdgcn",
    signature=re.compile(r"(?m)^\s*\.amdgcn_target"),
    readable=assembly.readable,
    origins=assembly.origins,
    names=names_pattern(rf"{assembly.LABEL}|(?P<register>\b[sva](?:\d+\b|\[\d+:\d+\]))"),
    defines=assembly.defines,
    function=assembly.FUNCTION_LABEL,
    identity=lambda register: register.replace("[", "").partition(":")[0],  # v[4:7] counts as v4.
)
