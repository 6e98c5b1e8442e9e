"""From MLIR's LLVM dialect to LLVM IR that llvmlite can read."""

from __future__ import annotations

import re
import struct

import ml_dtypes
import numpy as np

from explorer.cpu import mlir
from explorer.cpu.mlir import ir

# Which pass removes an operation, by the start of its name. The first match counts.
_REMOVED_BY = {
    "tensor.": "one-shot-bufferize",
    "bufferization.alloc_tensor": "one-shot-bufferize",
    "bufferization.to_": "one-shot-bufferize",
    "bufferization.materialize": "one-shot-bufferize",
    "bufferization.": "convert-bufferization-to-memref",
    "linalg.": "convert-linalg-to-loops",
    "affine.": "lower-affine",
    "scf.": "convert-scf-to-cf",
    "func.": "convert-func-to-llvm",
    "memref.subview": "expand-strided-metadata",
    "memref.collapse_shape": "expand-strided-metadata",
    "memref.expand_shape": "expand-strided-metadata",
    "memref.": "finalize-memref-to-llvm",
    "math.erf": "erf-to-libm",
    **{
        f"{name}.": f"convert-{name}-to-llvm"
        for name in ("vector", "math", "complex", "index", "arith", "cf", "ub")
    },
    "builtin.unrealized_conversion_cast": "reconcile-unrealized-casts",
}

# Strings and names, which are passed over; a type; or a literal: f0x3F8CCCCD, -inf, +qnan, 1.500000e+00
_TOKENS = re.compile(
    r'"[^"]*"|[%@!#][\w.$-]+|\b(?P<type>half|bfloat|float|double)\b'
    r"|(?P<literal>\bf0x[0-9A-Fa-f]+|[-+](?:inf|qnan|s?nan\(0x\w+\))|-?\b\d+\.\d+(?:e[-+]?\d+)?)"
)
_FLOATS = {"half": np.float16, "bfloat": ml_dtypes.bfloat16, "float": np.float32, "double": np.float64}


def _bits(literal: str, type_: str) -> int:
    if literal.startswith("f0x"):
        return int(literal[3:], 16)
    info = ml_dtypes.finfo(_FLOATS[type_])
    if "nan" not in literal:
        return int.from_bytes(np.array(float(literal), _FLOATS[type_]).tobytes(), "little")
    payload = int(literal.partition("(")[2].rstrip(")") or "0", 16)
    quiet = ("snan" not in literal) << (info.nmant - 1)
    sign = literal.startswith("-") << (info.bits - 1)
    return int(sign | (((1 << info.nexp) - 1) << info.nmant) | quiet | payload)


def _spelt(bits: int, type_: str) -> str:
    if type_ in ("half", "bfloat"):
        return f"0x{'H' if type_ == 'half' else 'R'}{bits:04X}"
    if type_ == "float":  # Written as the double of the same value. By hand for a NaN, to keep its payload.
        is_finite = (bits >> 23) & 0xFF != 0xFF
        (wide,) = struct.unpack("Q", struct.pack("d", *struct.unpack("f", struct.pack("I", bits))))
        bits = wide if is_finite else (bits >> 31) << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    return f"0x{bits:016X}"


def with_older_floats(text: str) -> str:
    """Respells LLVM 24's floating-point literals, which LLVM 22 cannot read, bit for bit."""
    type_ = "double"

    def respell(token: re.Match[str]) -> str:
        nonlocal type_
        type_ = token["type"] or type_
        return _spelt(_bits(token["literal"], type_), type_) if token["literal"] else token[0]

    return _TOKENS.sub(respell, text)


def to_llvm_ir(module: ir.Module) -> str:
    left = [op for op in mlir.walk(module) if not op.name.startswith("llvm.")]
    left.sort(key=lambda op: not len(op.regions))  # A loop says more than its `yield` does.
    for prefix, remover in _REMOVED_BY.items():
        for op in left:
            if op.name.startswith(prefix):
                raise mlir.refusal(op, f"reached the LLVM translation. {remover} should have removed it.")
    if left:
        raise mlir.refusal(left[0], "reached the LLVM translation, which takes only the LLVM dialect.")
    return with_older_floats(mlir.translated(module))
