"""What `values` records, against NumPy."""

import gc
import os
import re
import runpy
import weakref

import numpy as np
import pytest
import triton
import triton.language as tl

import explorer
from explorer import explore
from explorer.investigations.values import log
from tests.cpu.generated import generate
from tests.explorations import explored, line_of, subtract_instead
from tests.investigations.values.oracle import TARGETS, Pointer, assert_same, assignments
from tests.kernels import CASES, normal

SMALL = {
    "add": ({}, (2, 0, 0)),
    "softmax": ({"width": 27}, (3, 0, 0)),
    "layer_norm": ({"width": 40, "block": 16}, (2, 0, 0)),
    "matmul": ({"m": 40, "n": 36, "k": 40, "blocks": (16, 16, 16), "dtype": np.float16}, (4, 0, 0)),
    "attention": ({"heads": 3, "length": 40, "dim": 16, "blocks": (16, 16), "dtype": np.float16}, (1, 1, 0)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", SMALL)
def test_every_variable_of_a_middle_program_equals_numpys(name, target):
    sizes, program = SMALL[name]
    case = CASES[name](**sizes)
    values = explored(name, target, **sizes).values(program)
    arguments = [
        Pointer(name, each.ravel().copy()) if isinstance(each, np.ndarray) else each
        for name, each in zip(case.kernel.arg_names, case.args, strict=False)
    ]
    assigned = assignments(case.kernel.src, arguments, case.constants, program)
    assert_same(values, assigned, 2e-3 if name == "attention" else 2e-5)
    assert (values.warnings, values.notes, values.fault) == ((), (), None)
    assert values.target.startswith(target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(2, 2 + int(os.environ.get("GENERATED_KERNELS", 2))))
def test_every_variable_of_a_random_kernel_equals_numpys(seed, target, tmp_path):
    made = generate(seed, tmp_path)
    # It reaches before its pointers, so all its memory is passed too. Barriers keep a GPU's threads in step.
    source = made.source.replace("stride):", "stride, whole):", 1)
    source = re.sub(r"(?m)^( +)tl\.store.*", r"\1tl.debug_barrier()\n\g<0>\n\1tl.debug_barrier()", source)
    (tmp_path / "kernel.py").write_text(f"import triton\nimport triton.language as tl\n@triton.jit\n{source}")
    kernel, memory = runpy.run_path(tmp_path / "kernel.py")["kernel"], made.memory
    ex = explore(kernel, target)[(1,)](*(memory[start:] for start in made.starts), *made.scalars, memory)
    if "K >= 16" in str(ex.variant.specialisation.failure):
        pytest.skip("its dot is too small for a GPU")
    pointers = [Pointer(name, memory, start) for name, start in zip("abc", made.starts, strict=True)]
    assert_same(ex.values(), assignments(made.source, [*pointers, *made.scalars]))


@triton.jit
def halves(x):
    low = x * 0.5
    return low, x - low


@triton.jit
def plus(a, b):
    both = a + b
    return both


@triton.jit
def varied(x, out, n):
    i = tl.arange(0, 8)
    row = tl.load(x + i, i < n, 9.0)
    unused = row * 3  # noqa: F841
    first, second = halves(row)
    again, _ = halves(first)
    big = i.to(tl.uint32) - 1
    cube = tl.reshape(row, (2, 2, 2)).to(tl.bfloat16)  # noqa: F841
    for step in tl.static_range(2):
        second += step
    for down in range(n, 0, -2):
        second += down
    if n > 99:
        never = row + 1
        tl.store(out + i, never)
    low = tl.reduce(again, 0, plus)
    tl.store(out + i, second + low + (big > 7), i < n)


X = normal(5)


@pytest.fixture(scope="module", params=TARGETS)
def ex(request):
    return explore(varied, request.param)[(1,)](X, np.zeros(5, np.float32), 5)


ROW = np.array([*X, 9, 9, 9], np.float32)


@pytest.mark.versions
def test_variables_of_every_kind_are_recorded(ex):
    values = ex.values()
    assert np.array_equal(values["halves.low"], [ROW / 2, ROW / 4])
    assert values["low"][0] == pytest.approx(ROW.sum() / 4)
    assert np.array_equal(values["first"], [ROW / 2])
    assert values["big"][0][0] == 2**32 - 1
    assert (values["cube"][0].dtype.name, values["cube"][0].shape) == ("bfloat16", (2, 2, 2))
    assert (values["step"], values["down"], values["n"], values["never"]) == ([0, 1], [5, 3, 1], [5], [])
    assert [each[7] for each in values["second"]] == [4.5, 4.5, 5.5, 10.5, 13.5, 14.5]
    assert repr(values["x"][0]) == "x + 0"
    assert values.series("row")[0][0].masked.tolist() == [False] * 5 + [True] * 3
    assert values.series("second")[1].line == line_of(varied, "second += step")


def test_a_variable_that_the_compiler_removed_names_the_pass(ex):
    values = ex.values()
    assert values.removed["unused"] == "inline#1"
    assert "row" not in values.removed
    assert np.array_equal(values["unused"], [ROW * 3])
    with pytest.raises(KeyError, match="inline#1 removed"):
        values["%unused"]
    with pytest.raises(KeyError, match="Nearest: second"):
        values["secnod"]


def result_of(text, operation):
    return next(line for line in text.split("\n") if f" = {operation}" in line).split()[0]


@pytest.mark.versions
def test_an_ir_value_is_named_as_the_text_shows_it(ex):
    values, text = ex.values(), ex.stages["ttir"]
    assert np.array_equal(values[result_of(text, "tt.load")], [ROW])
    header = next(line for line in text.split("\n") if "scf.for" in line)
    carried = header.partition("iter_args(")[2].split()[0]
    assert [each[7] for each in values[carried]] == [5.5, 10.5, 13.5]
    assert text.split("\n")[values.series(carried)[0].ir_line - 1] == header


@pytest.mark.parametrize(
    ("step", "operation"),
    [("find-strided-accesses", "math.exp"), ("triton-to-linalg", "linalg.exp")],
)
def test_values_after_a_step_of_linalg(step, operation):
    ex, x = explored("softmax", width=27), CASES["softmax"](width=27).args[0]
    values = ex.values(3, step)
    (weights,) = values[result_of(ex.after(step), operation)]
    np.testing.assert_allclose(weights[:27], np.exp(x[3] - x[3].max()), 1e-6)
    assert np.array_equal(values["weights"], [weights])
    assert not values.warnings


def test_calls_that_are_not_inlined_are_recorded():
    ex = explore(varied)[(1,)](X, np.zeros(5, np.float32), 5).without("inline")
    values = ex.values()
    assert np.array_equal(values["halves.low"], [ROW / 2, ROW / 4])
    assert not values.warnings


@pytest.mark.parametrize("after", ["cse#1", "fuse-elementwise"])
def test_changes_count_up_to_the_step(after):
    x, y, *_ = CASES["add"]().args
    ex = explored("add").with_pass(subtract_instead, after)
    changed = ex.values(2, "subtract_instead")
    assert np.array_equal(changed["total"], [(x - y)[512:768]])
    assert not changed.warnings
    before = ex.values(2, "inline")
    assert np.array_equal(before["total"], [(x + y)[512:768]])
    assert "left other values in out" in before.warnings[0]
    assert "subtract_instead#1" in before.warnings[0]


def test_without_a_card_the_values_come_from_the_cpu():
    values = explored("add", "hip:gfx942").values(2)
    assert values.target == "cpu"
    assert "run on the CPU" in values.notes[0]
    assert np.array_equal(values["offsets"], [np.arange(512, 768)])


def test_a_saved_file_has_values(tmp_path):
    explored("add").save(tmp_path / "add.explorer")
    values, (x, y, *_) = explorer.load(tmp_path / "add.explorer").values(2), CASES["add"]().args
    assert np.array_equal(values["total"], [(x + y)[512:768]])
    assert np.array_equal(values["offsets"], [np.arange(512, 768)])
    assert "read from the IR's locations" in values.notes[0]


@triton.jit
def counts(out, n, far):
    total = 0
    for k in range(n):
        total += k
    at = out + tl.program_id(0) * far.to(tl.int64)
    tl.store(at, total)
    after = total + 1
    tl.store(at, after)


def counted(target, n=3, far=1):
    return explore(counts, target)[(2,)](np.zeros(3, np.int32), n, far + 1)


@pytest.mark.parametrize("target", TARGETS)
def test_a_long_loop_keeps_its_first_and_last_trips(target):
    values, half = counted(target, n=3001).values(), log.MOST_TIMES // 2
    assert values["k"] == [*range(half), *range(3001 - half, 3001)]
    assert values["total"][-1] == sum(range(3001))
    assert f"{3001 - 2 * half:,} trips" in values.notes[0]
    (series,) = values.series("k")
    assert (series.count, series[half].number) == (3001, 3001 - half)


@pytest.mark.parametrize("target", TARGETS)
def test_a_program_that_faults_shows_its_values_up_to_the_fault(target):
    ex = counted(target, far=2**30)
    values = ex.values(1)
    assert (values["total"], values["at"], values["after"]) == ([0, 0, 1, 3], [2**30 + 1], [])
    assert f":{line_of(counts, 'tl.store(at, total)')}." in values.fault
    sound = ex.values(0)
    assert (sound["after"], sound.fault) == ([4], None)
    assert "A plain run fails" in sound.warnings[0]


@triton.jit
def spins(flag):
    turns = 0
    while tl.load(flag, volatile=True) == 0:
        turns += 1
    tl.store(flag, turns)


def test_a_loop_that_never_ends_shows_its_first_trips():
    values = explore(spins)[(1,)](np.zeros(1, np.int32)).values(timeout=0.2)
    assert values["turns"][:3] == [0, 1, 2]
    assert "timed out" in values.fault


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"program": 4}, "no program \\(4, 0, 0\\) in a grid of \\(4, 1, 1\\)"),
        ({"program": -1}, "count from 0"),
        ({"program": "1"}, "three integers"),
        ({"step": "llvm-O3"}, "TTIR and linalg"),
        ({"step": "inlin"}, "Nearest: inline"),
        ({"timeout": 0}, "above 0"),
    ],
)
def test_what_cannot_be_recorded_is_refused(keywords, words):
    with pytest.raises(ValueError, match=words):
        explored("add").values(**keywords)


def test_a_recording_does_not_keep_its_variant_alive():
    ex = explored("add")
    ex.values()
    variant = weakref.ref(ex.variant)
    del ex
    gc.collect()
    assert variant() is None


def test_blocks_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(log, "MOST_BYTES", 1 << 12)
    with pytest.raises(ValueError, match="Use smaller blocks"):
        explored("add").values()
