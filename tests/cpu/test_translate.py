"""Floating-point constants cross from MLIR's LLVM to llvmlite's bit for bit."""

import numpy as np
import pytest

from explorer.cpu import actions, codegen


@pytest.mark.parametrize(("type_", "width"), [("f16", 16), ("bf16", 16), ("f32", 32), ("f64", 64)])
def test_constants_keep_their_bits(type_, width):
    tops = [
        0,
        0x8000,
        0x3C00,
        0x3F80,
        0x7C00,
        0x7F80,
        0x7FF0,
        0xFFF0,
        0x7E00,
        0x7FC0,
        0xFFF8,
        0x7FF1,
        0x7F81,
        0x7C01,
    ]
    patterns = [top << (width - 16) for top in tops] + [1]
    patterns += np.random.default_rng(0).integers(0, 1 << width, 100, np.uint64).tolist()
    patterns += [int(np.array(tenth, f"f{width // 8}").view(f"u{width // 8}")) for tenth in (0.1, 1e-4, 3e4)]
    text = "".join(
        f"llvm.func @f{n}() -> i{width} {{ %0 = llvm.mlir.constant({bits:#x} : {type_}) : {type_}\n"
        f"%1 = llvm.call @same(%0) : ({type_}) -> i{width}\n llvm.return %1 : i{width} }}\n"
        for n, bits in enumerate(patterns)
    )
    same = f"%0 = llvm.bitcast %x : {type_} to i{width}\n llvm.return %0 : i{width}"
    text += f"llvm.func internal @same(%x: {type_}) -> i{width} {{ {same} }}"
    folded = codegen.Optimise("native")(actions.to_llvm_ir(text))
    returned = [
        int(line.split()[-1]) % (1 << width) for line in folded.splitlines() if line.startswith("  ret ")
    ]
    assert returned == patterns
