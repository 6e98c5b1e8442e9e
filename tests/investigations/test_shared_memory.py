"""The buffers in shared memory, their bank conflicts, and the registers of each line."""

import itertools
import json

import numpy as np
import pytest
import triton
import triton.language as tl

import explorer
from explorer import explore
from explorer.targets.gpu.spills import spills_of
from tests.explorations import line_of
from tests.kernels import add_case, attention_case, matmul, matmul_case, softmax, softmax_case
from tests.targets.gpu import crowded
from tests.targets.gpu.cases import half_matmul_case
from tests.targets.gpu.stock import explored


@triton.jit(noinline=True)
def store_total(x, out):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 512))))


@triton.jit
def two_totals(x, out):
    store_total(x, out)
    store_total(x + 512, out + tl.atomic_add(out + 2, 1.0).to(tl.int32))


@triton.jit
def printing_softmax(x, out, BLOCK: tl.constexpr):
    row = tl.load(x + tl.arange(0, BLOCK))
    tl.device_print("largest", tl.max(row))
    tl.store(out + tl.arange(0, BLOCK), row / tl.sum(row))


def assert_is_a_packing(report):
    assert max(each.offset + each.bytes for each in report.buffers) == report.total
    for a, b in itertools.combinations(report.buffers, 2):
        together = a.lifetime[0] <= b.lifetime[1] and b.lifetime[0] <= a.lifetime[1]
        assert not together or a.offset + a.bytes <= b.offset, (a, b)


@pytest.mark.versions
def test_a_matmul_has_stages_and_then_reuses_them_for_its_result():
    report = explored(half_matmul_case(), "cuda:90").shared_memory()
    assert [(each.offset, each.bytes, each.line, each.purpose) for each in report.buffers] == [
        (0, 3 * 64 * 32 * 2, line_of(matmul, "left ="), "3 stages of `a`"),
        (0, 64 * 64 * 4, line_of(matmul, "tl.store"), "layout conversion"),
        (3 * 64 * 32 * 2, 3 * 32 * 64 * 2, line_of(matmul, "right ="), "3 stages of `b`"),
    ]
    assert (report.total, report.limit) == (24576, 232448)
    assert report.html().count("<rect") == 3 and "3 stages of `a`" in str(report)
    assert json.loads(json.dumps(report.as_json()))["buffers"][0]["line"] == report.buffers[0].line
    assert {each.ways for each in report.conflicts} == {1}


@pytest.mark.versions
@pytest.mark.parametrize(
    ("case", "target"),
    [
        (attention_case(1, 64, 32, (16, 32), np.float16), "hip:gfx942"),
        (crowded.specialised_product_case(64, 64), "cuda:100"),
        (crowded.running_sum_case(), "cuda:120"),
    ],
    ids=["attention", "specialised", "scan"],
)
def test_buffers_fill_the_total_and_never_overlap_while_live(case, target):
    assert_is_a_packing(explored(case, target).shared_memory())


@pytest.mark.versions
def test_a_called_function_has_its_buffers_at_each_call():
    report = explore(two_totals, "cuda:90")[(1,)](np.ones(1024, "f"), np.zeros(3, "f")).shared_memory()
    assert_is_a_packing(report)
    assert [each.bytes for each in report.buffers if each.purpose == "reduction across warps"] == [16, 16]


def test_a_kernel_that_does_not_fit_is_drawn_with_the_limit():
    report = explored(
        matmul_case(64, 64, 256, (64, 64, 128), np.float16), "cuda:86", num_stages=5
    ).shared_memory()
    assert report.status == 1 and "cannot launch" in str(report) and "limit: 101,376" in report.html()


def test_a_kernel_with_no_buffer_and_a_target_with_no_shared_memory():
    ex = explored(add_case(), "cuda:90")
    assert (ex.shared_memory().total, ex.shared_memory().buffers) == (0, ())
    assert "0 bytes" in ex.shared_memory().html()
    for ask in (ex.with_target("cpu").shared_memory, ex.with_target("cpu").registers):
        with pytest.raises(ValueError, match="with_target"):
            ask()


def test_conflicts_that_depend_on_data_are_not_guessed():
    report = explored(crowded.look_up_case(0), "cuda:90").shared_memory()
    assert {each.kind: each.ways for each in report.conflicts} == {"store": 1, "load": None}


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cuda:80", "cuda:120"])
def test_a_row_is_live_from_its_load_to_its_store(target):
    report = explored(softmax_case(1, 4096), target).registers()
    live = {each.line: each.live for each in report.lines}
    assert live[line_of(softmax, "start =")] < 4096 // 128 <= live[line_of(softmax, "weights =")]
    assert max(live.values()) <= report.allocated and not any(each.spilled for each in report.lines)


@pytest.mark.versions
def test_a_kernel_with_every_register_has_its_spills_by_line():
    ex = explored(matmul_case(128, 128, 64, (128, 128, 16), np.float16), "cuda:80", num_warps=2)
    report = ex.registers()
    assert report.allocated == 255 and max(each.live or 0 for each in report.lines) > 240
    assert sum(each.spilled for each in report.lines) == ex.resources["spills"] > 0
    assert any(note.tone == "bad" for note in report.line_notes())


def test_the_arguments_of_a_print_are_not_spills():
    x = np.ones(4096, "f")
    ex = explore(printing_softmax, "cuda:90")[(1,)](x, x.copy(), 4096, maxnreg=32)
    stored = sum(each.bytes for each in spills_of(ex.stages) if each.is_store)
    assert "st.local" in ex.stages["ptx"] and stored == ex.resources["spills"] > 0


def test_a_file_of_ptx_has_registers_but_no_buffers(tmp_path):
    (tmp_path / "add.ptx").write_text(explored(add_case(), "cuda:90").stages["ptx"])
    (ex,) = explorer.open(tmp_path / "add.ptx")
    assert max(each.live for each in ex.registers().lines) > 4
    with pytest.raises(ValueError, match="no pass that allocates them"):
        ex.shared_memory()
