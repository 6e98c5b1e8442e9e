"""Addresses read from PTX, and the wavefronts that serve them."""

import random

import numpy as np
import pytest

from explorer.ir.loops import lines_in_loops
from explorer.targets.gpu.banks import shared_accesses, wavefronts
from explorer.targets.gpu.ptx_values import Registers

LANES = np.arange(32)
EVERY = np.ones((1, 32), bool)


def ways(body):
    head = ".visible .entry f()\n{\nmov.u32 %tid, %tid.x;\nld.param.b32 %n, [f_param_0];\n"
    return [each.ideal and each.wavefronts / each.ideal for each in shared_accesses(head + body, 2)]


@pytest.mark.parametrize("stride", [0, 1, 2, 3, 8, 32, 33, 64])
def test_a_stride_in_words_conflicts_by_its_common_factor_with_32(stride):
    expected = np.gcd(stride, 32) if stride else 1
    assert ways(f"mul.lo.s32 %a, %tid, {4 * stride};\nld.shared.b32 %v, [%a+12];") == [expected]


@pytest.mark.parametrize(
    ("bases", "size", "loading", "storing"),
    [  # Wavefronts that Nsight Compute counted on an H200. A lane's bits choose bases, which are XORed.
        ([26, 0, 16, 8, 25], 8, 4, 4),
        ([1, 0, 0, 0, 17], 8, 2, 2),
        ([0, 9, 1, 13, 15], 16, 8, 8),
        ([0, 0, 33, 41, 29], 16, 4, 4),
    ],
)
def test_wide_accesses_are_served_in_groups_of_lanes(bases, size, loading, storing):
    addresses = size * np.bitwise_xor.reduce([(LANES >> bit & 1) * base for bit, base in enumerate(bases)])
    assert [wavefronts(addresses[None], EVERY, size, kind)[0] for kind in (True, False)] == [loading, storing]


def test_lanes_in_pairs_load_together_but_do_not_store_together():
    addresses = (LANES // 2 * 16)[None]
    assert [wavefronts(addresses, EVERY, 16, kind) for kind in (True, False)] == [(2, 2), (4, 4)]


def test_only_the_lanes_that_take_part_conflict():
    setup = "shl.b32 %a, %tid, 7;\nand.b32 %lane, %tid, 31;\nsetp.lt.u32 %p, %lane, 4;\n"
    assert ways(setup + "@%p st.shared.b32 [ %a + 0 ], %n;\n@!%p st.shared.b32 [ %a + 0 ], %n;") == [4, 28]
    assert ways(setup + "@!%p bra $L__1;\nst.shared.b32 [%a], %n;\n$L__1:\nst.shared.b32 [%a], %n;") == [
        4,
        32,
    ]


def test_an_argument_may_shift_an_address_but_not_scale_it():
    load = "\nld.shared.b32 %v, [%a];"
    assert ways("mad.lo.s32 %a, %tid, 8, %n;" + load) == [2]
    assert ways("mul.lo.s32 %a, %tid, %n;" + load) == [None]


@pytest.mark.parametrize(
    "later",
    [
        "@%p ld.global.b32 { %a }, [ %tid + 0 ];",
        "ld.global.b32 { %a }, [ %tid + 0 ];",
        "ld.global.b32 %b, [%tid];\nadd.s32 %c, %b, %a;\nmov.b32 %a, %c;",
    ],
)
def test_a_register_that_is_later_given_data_is_not_known(later):
    assert ways(f"mov.u32 %a, 0x0;\n{later}\nld.shared.b32 %v, [%a];") == [None]


def test_neighbouring_loads_count_as_the_wide_load_that_ptxas_makes():
    loads = [f"ld.shared.b32 %v{at}, [%a+{4 * at}];" for at in range(4)]
    assert ways("shl.b32 %a, %tid, 4;\n" + "\n".join(loads)) == [1] * 4
    assert ways("shl.b32 %a, %tid, 4;\n" + "\nbar.sync 0;\n".join(loads)) == [4] * 4


def test_registers_are_packed_and_unpacked():
    lines = ["add.s32 %a, %tid.x, 7;", "mov.b64 %pair, {%tid.x, %a};", "mov.b64 {_, %high}, %pair;"]
    assert Registers(lines, 1).read("%high").lanes[0].tolist() == list(range(7, 39))


def signed(number):
    return number - (number >> 31 << 32)


MEANINGS = {
    "add.s32 {}, {}, {}": lambda a, b: a + b,
    "sub.s32 {}, {}, {}": lambda a, b: a - b,
    "mul.lo.s32 {}, {}, {}": lambda a, b: a * b,
    "mul.hi.u32 {}, {}, {}": lambda a, b: a * b >> 32,
    "xor.b32 {}, {}, {}": lambda a, b: a ^ b,
    "max.s32 {}, {}, {}": lambda a, b: max(signed(a), signed(b)),
    "shr.s32 {}, {}, 5": lambda a, b: signed(a) >> 5,
    "shr.u32 {}, {}, 5": lambda a, b: a >> 5,
    "shl.b32 {}, {}, 27": lambda a, b: a << 27,
    "div.s32 {}, {}, 7": lambda a, b: int(signed(a) / 7),
    "bfe.s32 {}, {}, 2, 3": lambda a, b: (a >> 2 & 3) - (a >> 2 & 4),
    "bfe.u32 {}, {}, 2, 3": lambda a, b: a >> 2 & 7,
    "bfi.b32 {}, {}, {}, 4, 8": lambda a, b: b & ~0xFF0 | (a & 255) << 4,
    "prmt.b32 {}, {}, {}, 0x5410U": lambda a, b: a & 0xFFFF | b << 16,
    "shf.l.wrap.b32 {}, {}, {}, 3": lambda a, b: b << 3 | a >> 29,
    "cvt.s32.s8 {}, {}": lambda a, b: (a & 127) - (a & 128),
}


@pytest.mark.parametrize("seed", range(20))
def test_random_chains_of_instructions_give_what_python_does(seed):
    pick = random.Random(seed).choice
    lines, values = (
        ["mad.lo.s32 %r0, %tid.x, -77777777, 5;"],
        [[(5 - 77777777 * t) % 2**32 for t in range(32)]],
    )
    for number in range(1, 20):
        form, a, b = pick(list(MEANINGS)), pick(range(number)), pick(range(number))
        lines.append(form.format(f"%r{number}", f"%r{a}", f"%r{b}") + ";")
        values.append([MEANINGS[form](*pair) % 2**32 for pair in zip(values[a], values[b], strict=True)])
    registers = Registers(lines, 1)
    assert [registers.read(f"%r{number}").lanes[0].tolist() for number in range(20)] == values


def test_cold_code_that_jumps_back_is_no_loop():
    cold = ["@P0 BRA `(.L_x_1) ;", ".L_x_0:", "EXIT ;", ".L_x_1:", "BRA `(.L_x_0) ;"]
    assert lines_in_loops(cold) == set()
    assert lines_in_loops(["mov;", "$L__BB0_1:", "add;", "@%p1 bra $L__BB0_1;", "ret;"]) == {2, 3, 4}
