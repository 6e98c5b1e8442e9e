"""Inline PTX for one elementary function, on the CPU and in the interpreter, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.triton_adapter.inline_ptx import OtherAssembly, read_instruction

pytestmark = [pytest.mark.versions, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

INF, NAN = np.inf, np.nan
VALUES = [0.5, -1.25, 3, 0, -0.0, INF, -INF, NAN, 1e-39, -1e-39, -130, 2e38, 7, 0.01, 12, -9]


@triton.jit
def apply(x, out, TEXTS: tl.constexpr, CONSTRAINTS: tl.constexpr, PACK: tl.constexpr):
    i = tl.arange(0, 16)
    for k in tl.static_range(len(TEXTS)):
        operands = [tl.load(x + i), tl.load(x + 15 - i)]
        tl.store(
            out + k * 16 + i,
            tl.inline_asm_elementwise(TEXTS[k], CONSTRAINTS, operands, x.dtype.element_ty, True, PACK),
        )


def on_both(x, texts, constraints, pack=1):
    """What the CPU and the interpreter make of each text."""
    ex = explore(apply)[(1,)](x, np.zeros((len(texts), 16), x.dtype), tuple(texts), constraints, pack)
    result = ex.run()
    assert result.verdict == "match", result.message
    return result.outputs["out"], result.comparisons[0].expected


def flushed(x):
    return np.where(abs(x) < 2.0**-126, x * 0, x)


def test_fp32_forms_as_libraries_spell_them():
    x = np.float32(VALUES).astype(np.float64)
    y = x[::-1]
    expected = {
        "tanh.approx.f32 $0, $1;": np.tanh(x),
        "\n  ex2.approx.f32 $0,$1; // 2 ** x\n": np.exp2(x),
        "{ ex2.approx.ftz.f32 $0, $1; }": flushed(np.exp2(x)),
        "lg2.approx.f32 $0, $2;": np.log2(y),
        "lg2.ftz.approx.f32 $0, $1;": np.log2(flushed(x)),
        "sin.approx.ftz.f32 $0, $1;": np.sin(flushed(x)),
        "cos.approx.f32 $0, $1;": np.cos(x),
        "sqrt.approx.ftz.f32 $0, $1;": np.sqrt(flushed(x)),
        "rsqrt.approx.f32 $0, $1;": 1 / np.sqrt(x),
        "rcp.approx.ftz.f32 $0, $1;": flushed(1 / flushed(x)),
        "div.rn.f32 $0, $2, $1;": y / x,
        "div.full.f32 $0, 0f40400000, $1;": 3 / x,
        "div.approx.f32 $0, 1.0e30, $1;": np.where(x == np.float32(2e38), 0, np.float32(1e30) / x),
    }
    for found in on_both(np.float32(x), expected, "=r, f,r"):
        for row, (text, wanted) in zip(found, expected.items(), strict=True):
            np.testing.assert_allclose(row, np.float32(wanted), rtol=3e-7, err_msg=text)
            assert (np.signbit(row) == np.signbit(wanted))[~np.isnan(wanted)].all(), text


@pytest.mark.parametrize(
    ("dtype", "held_as", "text", "constraints", "pack", "function"),
    [
        (np.float16, np.float16, "tanh.approx.f16 $0, $1;", "=h,h,h", 1, np.tanh),
        (np.float16, np.uint32, "ex2.approx.f16x2 $0, $1;", "=r,r,r", 1, np.exp2),
        (
            ml_dtypes.bfloat16,
            ml_dtypes.bfloat16,
            "ex2.approx.ftz.bf16x2 $0, $1;",
            "=r,r,r",
            2,
            lambda x: flushed(np.exp2(x)),
        ),
        (np.float64, np.int64, "rcp.rn.f64 $0, $1;", "=d,d,d", 1, np.reciprocal),
    ],
)
def test_other_widths_pairs_and_integers_that_hold_floats(dtype, held_as, text, constraints, pack, function):
    x = np.resize(
        np.array([v for v in VALUES if v == v], dtype),
        16 * np.dtype(held_as).itemsize // np.dtype(dtype).itemsize,
    )
    expected = function(x.astype(np.float64)).astype(dtype)
    for found in on_both(x.view(held_as), [text], constraints, pack):
        assert found[0].view(dtype).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("text", "constraints", "pack", "bits", "reason"),
    [
        ("mul.f32 $0, $1, $1; ex2.approx.f32 $0, $0;", "=f,f", 1, 32, "other than one.*`mul.f32"),
        ("ex2.approx.f32 $0, $1; ex2.approx.f32 $0, $0;", "=f,f", 1, 32, "other than one"),
        ("@p ex2.approx.f32 $0, $1;", "=f,f", 1, 32, "other than one"),
        ("sqrt.rz.f32 $0, $1;", "=f,f", 1, 32, "other than one"),
        ("rcp.approx.ftz.f64 $0, $1;", "=d,d", 1, 64, "other than one"),
        ("v_exp_f32 $0, $1", "=v,v", 1, 32, "`v_exp_f32"),
        ("ex2.approx.f32 $0, $2;", "=f,f", 1, 32, r"an operand, \$2,"),
        ("ex2.approx.f32 $0, $1;", "=h,h", 1, 16, "do not fit ex2.approx.f32"),
        ("ex2.approx.f32 $0, $1;", "=r,r", 2, 16, "do not fit"),
        ("ex2.approx.f32 $0, $1;", "=f,f,f,f", 2, 32, "do not fit"),
        ("tanh.approx.f16x2 $0, $1;", "=r,r", 1, 16, "do not fit"),
        ("div.full.f32 $0, $1;", "=f,f", 1, 32, "do not fit"),
    ],
)
def test_anything_else_is_refused(text, constraints, pack, bits, reason):
    with pytest.raises(OtherAssembly, match=reason):
        read_instruction(text, constraints, pack, [bits], [bits])
