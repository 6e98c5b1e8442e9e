"""libdevice on the CPU and in the interpreter, against NumPy, `math` and exact fractions."""

import math
import statistics
from fractions import Fraction

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.language.extra.libdevice import erfc, rcp64h

from explorer.cpu.libdevice import FUNCTIONS
from explorer.triton_adapter.interpreter.libdevice import FUNCTIONS as INTERPRETED

SIZE = 256
MODES = ("rn", "rz", "rd", "ru")
both_floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@triton.jit
def apply(outputs, inputs, NAMES: tl.constexpr, SIZE: tl.constexpr):
    i = tl.arange(0, SIZE)
    operands = [tl.load(array + i) for array in inputs]
    for k in tl.static_range(len(NAMES)):
        tl.store(outputs[k] + i, getattr(libdevice, NAMES[k])(*operands))


def widest(inputs):
    return max((x.dtype for x in inputs), key=lambda dtype: (dtype.kind == "f", dtype.itemsize))


def compiled(names, *inputs, dtype=None):
    """Several functions share a kernel, since compiling is what takes the time."""
    outputs = tuple(np.zeros(SIZE, dtype or widest(inputs)) for _ in names)
    apply[(1,)](outputs, inputs, tuple(names), SIZE)
    return dict(zip(names, outputs, strict=True))


def interpreted(names, *inputs, dtype=None):
    with np.errstate(all="ignore"):
        return {name: INTERPRETED[name](*inputs).astype(dtype or widest(inputs)) for name in names}


@pytest.fixture(params=[compiled, interpreted])
def computed(request):
    return request.param


def uniform(low, high, dtype, seed=0):
    return np.random.default_rng(seed).uniform(low, high, SIZE).astype(dtype)


def each(function):
    return np.vectorize(function, otypes=[float])


def assert_near(computed, references, *inputs):
    tolerance = 5e-7 if widest(inputs) == np.float32 else 2e-13
    for name, got in computed(list(references), *inputs).items():
        expected = references[name](*(x.astype(float) if x.dtype.kind == "f" else x for x in inputs))
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance / 10, err_msg=name)


def bessel_j(n, x):
    angles = (np.arange(200) + 0.5) * np.pi / 200
    return np.cos(np.multiply.outer(n, angles) - np.multiply.outer(x, np.sin(angles))).mean(-1)


def bessel_i(n, x):
    angles = (np.arange(200) + 0.5) * np.pi / 200
    return (np.exp(np.multiply.outer(x, np.cos(angles))) * np.cos(n * angles)).mean(-1)


@both_floats
def test_functions_of_any_number(computed, dtype):
    as_in_numpy = "abs asinh atan cbrt ceil cos cosh exp exp2 expm1 floor rint sin sinh tan tanh trunc"
    references = {name: getattr(np, name) for name in as_in_numpy.split()} | {
        "nearbyint": np.rint,
        "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
        "exp10": lambda x: 10**x,
        "erf": each(math.erf),
        "erfc": each(math.erfc),
        "erfcx": lambda x: np.exp(x * x) * each(math.erfc)(x),
        "normcdf": each(statistics.NormalDist().cdf),
        "rcbrt": lambda x: 1 / np.cbrt(x),
        "sinpi": lambda x: np.sin(np.pi * x),
        "cospi": lambda x: np.cos(np.pi * x),
        "saturatef": lambda x: x.clip(0, 1),
        "logb": lambda x: np.frexp(x)[1] - 1,
        "ilogb": lambda x: np.frexp(x)[1] - 1,
        "fast_expf": np.exp,
    }
    x = uniform(-5, 5, dtype)
    x[:4] = 0.5, 1.5, -2.5, 3
    assert_near(computed, references, x)


@both_floats
def test_functions_of_positive_numbers(computed, dtype):
    references = {name: getattr(np, name) for name in ("log", "log10", "log1p", "log2", "sqrt", "acosh")} | {
        "rsqrt": lambda x: x**-0.5,
        "rsqrt_rn": lambda x: x**-0.5,
        "lgamma": each(math.lgamma),
        "tgamma": each(math.gamma),
        "cyl_bessel_i0": lambda x: bessel_i(0, x),
        "cyl_bessel_i1": lambda x: bessel_i(1, x),
    }
    assert_near(computed, references, uniform(1, 33, dtype))


@both_floats
def test_functions_of_fractions(computed, dtype):
    quantile = each(statistics.NormalDist().inv_cdf)
    references = {name: getattr(np, name) for name in ("acos", "asin", "atanh")} | {
        "normcdfinv": quantile,
        "erfcinv": lambda x: -quantile(x / 2) / math.sqrt(2),
        "erfinv": lambda x: -quantile((1 - x) / 2) / math.sqrt(2),
    }
    x = uniform(0, 1, dtype)
    x[:3] = 1e-30, 1e-8, 1 - 1e-7
    assert_near(computed, references, x)


def test_bessel_functions_of_both_kinds(computed):
    x, n = uniform(0.5, 20, np.float64), np.full(SIZE, 2, np.int32)
    got = computed(["j0", "j1", "y0", "y1"], x) | computed(["jn", "yn"], n, x)
    for order, name in enumerate(["j0", "j1", "jn"]):
        np.testing.assert_allclose(got[name], bessel_j(order, x), atol=1e-13)
    np.testing.assert_allclose(got["j1"] * got["y0"] - got["j0"] * got["y1"], 2 / (np.pi * x))
    np.testing.assert_allclose(got["yn"], 2 / x * got["y1"] - got["y0"], atol=1e-13)


def test_special_values(computed):
    inf, nan = np.inf, np.nan
    x = np.resize(np.float32([0, 1, -1, 2, inf, -inf, nan, 100]), SIZE)
    expected = {
        "erfinv": [0, inf, -inf, nan, nan, nan, nan, nan],
        "erfcinv": [inf, 0, nan, -inf, nan, nan, nan, nan],
        "erfcx": [1, 0.42758358, 5.00898008, 0.25539568, 0, inf, nan, 0.0056416138],
        "sinpi": [0, 0, 0, 0, nan, nan, nan, 0],
        "cyl_bessel_i1": [0, 0.5651591, -0.5651591, 1.59063685, inf, -inf, nan, inf],
        "saturatef": [0, 1, 0, 1, 1, 0, 0, 1],
        "isnan": np.isnan(x[:8]),
        "isinf": np.isinf(x[:8]),
        "finitef": np.isfinite(x[:8]),
        "signbit": np.signbit(x[:8]),
    }
    for name, got in computed(list(expected), x).items():
        np.testing.assert_allclose(got[:8], np.float32(expected[name]), rtol=1e-6, err_msg=name)


@both_floats
def test_functions_of_several_numbers(computed, dtype):
    x, y, z, w = (uniform(-4, 4, dtype, seed) for seed in range(4))
    references = {name: getattr(np, name) for name in ("atan2", "copysign", "fmod", "hypot", "pow")} | {
        "remainder": each(math.remainder),
        "fdim": lambda x, y: np.maximum(x - y, 0),
        "rhypot": lambda x, y: 1 / np.hypot(x, y),
        "fast_dividef": np.divide,
    }
    assert_near(computed, references, abs(x), y)
    assert_near(computed, {"pow": np.power, "ldexp": np.ldexp}, x, y.astype(np.int32))
    assert_near(computed, {"norm3d": each(math.hypot), "fma": lambda x, y, z: x * y + z}, x, y, z)
    assert_near(computed, {"rnorm4d": lambda *all_: 1 / each(math.hypot)(*all_)}, x, y, z, w)


def rounded(exact, dtype, mode):
    """The fraction, as the float that this mode gives."""
    largest = Fraction(float(np.finfo(dtype).max))
    near = dtype(float(min(max(exact, -largest), largest)))
    with np.errstate(over="ignore"):
        below = near if Fraction(float(near)) <= exact else np.nextafter(near, dtype(-np.inf))
        above = near if Fraction(float(near)) >= exact else np.nextafter(near, dtype(np.inf))
    return {"rd": below, "ru": above, "rz": below if exact > 0 else above}[mode]


def of_any_size(dtype, seed):
    """Half are of every magnitude, subnormals too. The rest are close enough to one another to interact."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    exponents = random.integers(info.minexp - info.nmant, info.maxexp, SIZE)
    exponents[::2] %= 4
    values = np.ldexp(random.uniform(1, 1.99, SIZE) * random.choice([-1, 1], SIZE), exponents)
    values[:8] = random.integers(1, 4, 8)
    return values.astype(dtype)


@both_floats
@pytest.mark.parametrize(
    ("name", "exact"),
    [("sub", lambda x, y: x - y), ("mul", lambda x, y: x * y), ("div", lambda x, y: x / y),
     ("fma", lambda x, y, z: x * y + z)],
)  # fmt: skip
def test_directed_arithmetic_is_exact(computed, dtype, name, exact):
    inputs = [of_any_size(dtype, seed) for seed in range(exact.__code__.co_argcount)]
    results = computed([f"{name}_{mode}" for mode in MODES[1:]], *inputs)
    fractions = [exact(*(Fraction(float(x)) for x in operands)) for operands in zip(*inputs, strict=True)]
    for mode in MODES[1:]:
        np.testing.assert_array_equal(results[f"{name}_{mode}"], [rounded(f, dtype, mode) for f in fractions])


def test_directed_square_roots_bracket_the_true_one(computed):
    x = abs(of_any_size(np.float64, 0))
    results = computed(["sqrt_rd", "sqrt_ru"], x)
    for value, below, above in zip(x, *results.values(), strict=True):
        assert Fraction(below) ** 2 <= Fraction(value) <= Fraction(above) ** 2
        assert above == (below if Fraction(below) ** 2 == Fraction(value) else np.nextafter(below, np.inf))


def test_a_rounded_product_is_never_fused_into_a_sum():
    @triton.jit
    def residual(x):
        value = tl.load(x)
        tl.store(x, libdevice.mul_rn(value, value) - tl.load(x + 1))

    x = np.float32([1.1, np.float32(1.1) ** 2])
    residual[(1,)](x)
    assert x[0] == 0


@pytest.mark.parametrize(
    ("name", "source", "result"),
    [("ll2float", np.int64, np.float32), ("ull2double", np.uint64, np.float64),
     ("int2float", np.int32, np.float32), ("double2float", np.float64, np.float32)],
)  # fmt: skip
def test_directed_conversions_to_floats_are_exact(computed, name, source, result):
    if source is np.float64:
        x = of_any_size(source, 0)
    else:
        info = np.iinfo(source)
        x = np.random.default_rng(0).integers(info.min, info.max, SIZE, source)
        x >>= (np.arange(SIZE) % 16).astype(source)
        x[:2] = info.min, info.max
    results = computed([f"{name}_{mode}" for mode in MODES[1:]], x, dtype=result)
    for mode in MODES[1:]:
        expected = [rounded(Fraction(value), result, mode) for value in x.tolist()]
        np.testing.assert_array_equal(results[f"{name}_{mode}"], expected)


@pytest.mark.parametrize(
    ("name", "source", "result"),
    [("float2int", np.float32, np.int32), ("double2uint", np.float64, np.uint32),
     ("float2ull", np.float32, np.uint64), ("double2ll", np.float64, np.int64)],
)  # fmt: skip
def test_conversions_to_integers_round_and_saturate(computed, name, source, result):
    x, info = uniform(-9, 9, source), np.iinfo(result)
    x[:8] = np.nan, 1e30, -1e30, 2.5, -3.5, info.max, info.min, 2**32 - 1.5
    results = computed([f"{name}_{mode}" for mode in MODES], x, dtype=result)
    nan = 0 if name == "float2int" else info.min or 2 ** (info.bits - 1)  # The PTX ISA's rule for `cvt`.
    for got, to_whole in zip(results.values(), (round, math.trunc, math.floor, math.ceil), strict=True):
        assert got.tolist() == [nan] + [min(max(to_whole(v), info.min), info.max) for v in x[1:].tolist()]


@both_floats
def test_llrint_and_llround_differ_at_ties_and_give_a_gpus_value_for_nan(computed, dtype):
    got = computed(["llrint", "llround"], np.resize(dtype([np.nan, 2.5, -0.5, np.inf]), SIZE), dtype=np.int64)
    assert got["llrint"][:4].tolist() == [-(2**63), 2, 0, 2**63 - 1]
    assert got["llround"][:4].tolist() == [-(2**63), 3, -1, 2**63 - 1]


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64])
def test_integer_functions(computed, dtype):
    info = np.iinfo(dtype)
    x, y = np.random.default_rng(0).integers(info.min, info.max, (2, SIZE), dtype)
    x[:4] = 0, 1, 8, info.max

    def digits(value):
        return format(value % 2**info.bits, f"0{info.bits}b")

    unary = {
        "clz": lambda a: (digits(a) + "1").index("1"),
        "popc": lambda a: digits(a).count("1"),
        "ffs": lambda a: digits(a)[::-1].find("1") + 1,
        "brev": lambda a: int(digits(a)[::-1], 2),
    }
    binary = {
        "mulhi": lambda a, b: a * b >> info.bits,
        "hadd": lambda a, b: (a + b) >> 1,
        "rhadd": lambda a, b: (a + b + 1) >> 1,
    }
    for references, inputs in ((unary, (x,)), (binary, (x, y))):
        for name, got in computed(list(references), *inputs).items():
            expected = map(references[name], *(values.tolist() for values in inputs))
            assert list(map(digits, got.tolist())) == list(map(digits, expected)), name


def test_bytes_and_words(computed):
    x, y, z = np.random.default_rng(0).integers(-(2**31), 2**31, (3, SIZE), np.int32)
    got = computed(["byte_perm", "sad"], x, y, z) | computed(["mul24"], x, y)
    pairs = np.stack([x, y], axis=1)
    chosen = np.take_along_axis(pairs.view(np.uint8), z[:, None] >> 4 * np.arange(4) & 7, axis=1)
    np.testing.assert_array_equal(got["byte_perm"], chosen.view(np.int32)[:, 0])
    np.testing.assert_array_equal(got["sad"], (abs(x.astype(int) - y) + z).astype(np.int32))
    np.testing.assert_array_equal(got["mul24"], (x << 8 >> 8) * (y << 8 >> 8))
    doubles = computed(["hiloint2double"], y, x, dtype=np.float64)["hiloint2double"]
    words = computed(["double2loint", "double2hiint"], doubles, dtype=np.int32)
    assert doubles.tobytes() == pairs.tobytes() == np.stack(list(words.values()), axis=1).tobytes()


@pytest.mark.versions
def test_every_way_of_importing_it_works_on_scalars_constants_and_fp16():
    @triton.jit
    def kernel(x, out):
        value = tl.load(x)
        tl.store(out, erfc(value))
        tl.store(out + 1, cuda_libdevice.pow(value, 2))
        tl.store(out + 2, tl.extra.libdevice.erfinv(value.to(tl.float16)))
        tl.store(out + 3, tl.extra.cuda.libdevice.atan2(value, 0.1))
        tl.store(out + 4, libdevice.add_rd(value, -0.25))

    out = np.zeros(5)
    kernel[(1,)](np.array([0.5]), out)
    assert out.tolist() == pytest.approx([math.erfc(0.5), 0.25, np.float16(0.476936), math.atan2(5, 1), 0.25])


@pytest.mark.versions
def test_only_what_mimics_nvidias_hardware_is_refused_and_by_name():
    offered = {name for name, value in vars(libdevice).items() if callable(value)}
    assert offered - set(FUNCTIONS) == {"rcp64h"}
    assert set(INTERPRETED) == set(FUNCTIONS)

    @triton.jit
    def kernel(x):
        tl.store(x, rcp64h(tl.load(x)))

    with pytest.raises(triton.CompilationError, match=r"libdevice\.rcp64h is not available on the CPU"):
        kernel[(1,)](np.ones(1))
