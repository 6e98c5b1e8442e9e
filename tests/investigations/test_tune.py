"""The search, with a made-up clock: each test says what a variant's time is, and all else is real."""

import contextlib
import itertools
import random

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import explorer
from explorer import targets
from explorer.cli import main
from explorer.frontend.program import Program
from explorer.investigations.tune import candidates, changes, search, stale
from explorer.running import references
from explorer.targets.gpu import cards, driver, roles
from explorer.triton_adapter.actions import Passes
from tests import kernels
from tests.explorations import explored, subtract_instead

STACK, LANES = "buffers-to-stack#1", "skip-masked-lanes#1"


@pytest.fixture
def clock(monkeypatch):
    """Call it with a function of a variant's changes. Only two passes are switched, to keep it short."""
    switches = changes._switches
    monkeypatch.setattr(
        changes, "_switches", lambda steps: switches([s for s in steps if s.id in (STACK, LANES)])
    )

    def use(seconds_of):
        def time_each(self, candidates):
            self.timing_seconds = 1e-3
            return [seconds_of(set(each.changes.phrases)) for each in candidates]

        monkeypatch.setattr(search.Search, "time_each", time_each)

    return use


def test_a_gain_that_needs_a_setting_and_a_switch_together_is_found_and_nothing_idle_is_kept(clock):
    def seconds_of(phrases):
        both = {"BLOCK=512", f"{STACK} off"} <= phrases
        return (0.5 if both else 1.1 if "BLOCK=512" in phrases else 1.0) * (0.999 if len(phrases) > 2 else 1)

    clock(seconds_of)
    ex = explored()
    found = ex.tune(600, BLOCK=[512])
    assert found.changes == ("BLOCK=512", f"{STACK} off")
    assert (found.speedup, found.noise) == (2, 0)
    assert found.best.stages["asm"] == ex.with_options(BLOCK=512).without(STACK).stages["asm"]
    assert "2.00× faster (2.00× to 2.00×)" in str(found) and "agree with NumPy (from expect)" in str(found)
    assert "one-shot-bufferize" in found.left_out
    assert found.variant is found.adopt(ex.variant, "best")


def test_the_lines_to_paste_take_the_winner_to_a_plain_launch(clock, tmp_path, monkeypatch):
    clock(lambda phrases: 0.5 if "BLOCK=512" in phrases else 1.0)
    monkeypatch.chdir(tmp_path)
    scope, case = {"ex": explored(), "explorer": explorer}, kernels.add_case()
    *first, last = scope["ex"].tune(600, BLOCK=[512]).code.split("\n")
    exec("\n".join(first), scope)
    with eval(last, scope), explorer.use_cpu():
        assert kernels.add[case.grid](*case.args, **case.constants).src.constants[4,] == 512


@pytest.mark.parametrize("seed", range(3))
def test_noise_alone_never_wins(clock, seed):
    noise = random.Random(seed)
    clock(lambda phrases: noise.uniform(0.8, 1.2))
    ex = explored()
    found = ex.tune(600)
    assert found.best is ex and found.speedup == 1 and found.tries
    assert str(found).startswith("Nothing that was tried beats") and not found.code


def test_a_pass_that_is_off_is_switched_back_on(clock):
    clock(lambda phrases: 0.25 if f"{STACK} on" in phrases else 1.0)
    assert explored().without(STACK).tune(600).best.stages == explored().stages


@pytest.mark.parametrize("reference", ["expect", "interpreter", "none"])
def test_a_fast_wrong_variant_does_not_win(clock, monkeypatch, reference):
    clock(lambda phrases: 0.1 if "BLOCK=16" in phrases else 0.5 if "BLOCK=32" in phrases else 1.0)
    x = kernels.normal(3, 20)
    expect = {"out": kernels.numpy_softmax(x)} if reference == "expect" else None
    if reference == "none":
        monkeypatch.setattr(
            references.Interpreted, "_compute", lambda *_: references.Answer(reason="Too slow")
        )
    ex = explorer.explore(kernels.softmax, expect=expect)[(3,)](x, np.zeros_like(x), 20, BLOCK=64)
    found = ex.tune(600, BLOCK=[16, 32, 33])
    assert found.changes == ("BLOCK=32",)
    statuses = {each.changes: each.status for each in found.tries}
    assert (statuses["BLOCK=16",], statuses["BLOCK=33",]) == ("wrong", "fails")
    words = {"expect": "NumPy", "interpreter": "Triton's interpreter", "none": "the untouched variant's"}
    assert f"agree with {words[reference]}" in str(found)
    assert ("No independent result" in str(found)) == (reference == "none")


@triton.jit
def copy(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n), i < n)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_])
def test_outputs_that_hold_the_answer_already_do_not_hide_skipped_work(clock, dtype):
    clock(lambda phrases: 0.1 if "BLOCK=16" in phrases else 0.5 if "BLOCK=32" in phrases else 1.0)
    x = np.ones(20, dtype)
    out = np.concatenate([x, np.zeros(5, dtype)])  # As an earlier launch left it. Its end is never stored to.
    found = explorer.explore(copy, expect={"out": out})[(1,)](x, out, 20, BLOCK=64).tune(600, BLOCK=[16, 32])
    assert found.changes == ("BLOCK=32",) and "on zeroed outputs" in str(found)
    assert {each.changes: each.status for each in found.tries}["BLOCK=16",] == "wrong"


@triton.jit
def largest(x, out, count, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.atomic_max(out, tl.max(tl.load(x + i, i < n, 0)))
    tl.store(count, n)


def test_nor_does_an_answer_that_atomics_left(clock):
    clock(lambda phrases: 0.1 if "BLOCK=16" in phrases else 1.0)
    ex = explorer.explore(largest)[(1,)](np.arange(20), np.array([19]), np.array([0]), 20, BLOCK=32)
    assert ex.tune(600, BLOCK=[16]).best is ex


def test_nor_does_one_that_was_rounded_otherwise(clock):
    clock(lambda phrases: 0.1 if "BLOCK=16" in phrases else 1.0)
    x = kernels.normal(20)
    ex = explorer.explore(copy)[(1,)](x, np.nextafter(x, np.float32(9)), 20, BLOCK=32)
    assert ex.tune(600, BLOCK=[16]).best is ex


def test_where_no_write_can_be_seen_no_other_constexpr_wins(clock):
    clock(lambda phrases: 0.1 if "BLOCK=16" in phrases else 1.0)
    x = kernels.normal(20)
    found = explorer.explore(copy)[(1,)](x, x, 20, BLOCK=64).tune(600, BLOCK=[16])
    assert not found.changes and "No launch here changes out" in str(found) and " unchecked" in str(found)


@triton.jit
def total(x, out, SPLIT: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * (64 // SPLIT) + tl.arange(0, 64 // SPLIT)))
    if SPLIT == 1:
        tl.store(out, part)
    else:
        tl.atomic_add(out, part)


@pytest.mark.parametrize("held", [0, 64])
def test_a_config_that_adds_to_what_its_hook_has_zeroed_can_win(clock, held):
    clock(lambda phrases: 0.5 if "SPLIT=4" in phrases else 1.0)
    configs = [triton.Config({"SPLIT": 1}), triton.Config({"SPLIT": 4}, pre_hook=lambda a: a["out"].fill(0))]
    launch = explorer.explore(triton.autotune(configs, [])(total))[lambda meta: (meta["SPLIT"],)]
    assert launch(np.ones(64, np.float32), np.float32([held])).tune(600).changes == ("SPLIT=4",)


@triton.jit
def copy_unmasked(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i), i < n)


def test_a_variant_with_a_new_warning_does_not_win(clock):
    clock(lambda phrases: 0.5 if "BLOCK=32" in phrases else 1.0)
    x = kernels.normal(48)
    launch = explorer.explore(copy_unmasked, expect={"out": x})[lambda meta: (-(-48 // meta["BLOCK"]),)]
    found = launch(x, np.zeros_like(x), 48, BLOCK=16).tune(600, BLOCK=[32])
    assert not found.changes
    assert any("out of bounds" in each.message for each in found.tries if each.status == "wrong")


@pytest.mark.parametrize("how", ["cancel", "interrupt"])
def test_a_stopped_search_keeps_its_best(clock, how):
    clock(lambda phrases: 0.5 if "BLOCK=512" in phrases else 1.0)

    def stop_at_a_gain(progress):
        if "2.00×" in progress.label and how == "interrupt":
            raise KeyboardInterrupt
        if "2.00×" in progress.label:
            job.cancel()

    with explorer.Job(stop_at_a_gain) as job:
        found = explored().tune(600, BLOCK=[512, 1024, 2048])
    assert "BLOCK=512" in found.changes and found.speedup == 2
    assert "was stopped" in str(found)


def test_an_edit_is_never_searched_away(clock):
    clock(lambda phrases: 1.0)
    ex = explored()
    edited = ex.edited("symbol-dce", ex.stages["ttir"] + "\n")
    assert not any("=" in phrase for each in edited.tune(600).tries for phrase in each.changes)
    with pytest.raises(ValueError, match="would set aside the edit"):
        edited.tune(BLOCK=[512])
    with pytest.raises(ValueError, match="no option or optimisation is left"):
        ex.edited(ex.steps[-1].id, ex.stages["asm"] + "\n").tune()


def test_the_real_clock_times_variants_and_the_report_is_whole():
    found = explored().tune(4, BLOCK=[128])
    assert found.seconds > 0 and found.speedup >= 1 and found.best.run().ok
    assert found.as_json()["reference"] == "NumPy (from expect)"


@pytest.mark.parametrize(
    ("tune", "words"),
    [
        (lambda: explored().with_pass(subtract_instead, after="inline").tune(), "Make it right before"),
        (lambda: explored().without("convert-scf-to-cf").tune(), "nothing to tune"),
        (lambda: explored(target="hip:gfx942").tune(), "looked at but not run"),
        (lambda: explored().tune(BLOK=[1]), "Nearest: BLOCK"),
        (lambda: explored().tune(BLOCK=64), "a list of the values"),
        (lambda: explored().tune(0), "above 0"),
    ],
)
def test_refusals(tune, words):
    with pytest.raises(ValueError, match=words):
        tune()


@pytest.mark.versions
def test_only_optimisations_are_ever_switched():
    variant = explored("matmul", "cuda:90").variant
    switched = {step for move in changes.Space(variant, {}).moves for step in move.changes.switches}
    assert "tritongpu-coalesce#1" in switched
    assert all(step.optimisation and not step.warning for step in map(variant.pipeline.one, switched))


@triton.jit(noinline=True)
def put(pointer):
    tl.store(pointer, 1.0)


@triton.jit
def write_each_way(tiles, out, walked, called, counted, table, idle, n):
    for _ in range(n):
        tl.store(walked, tl.load(idle))
        walked += 1
    put(called)
    tl.atomic_add(counted, 1.0)
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)
    out.store([0], tiles.load([0]))


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cuda:80", "cuda:90"])
def test_writes_are_followed_through_loops_calls_and_descriptors(target):
    import torch

    descriptors = (TensorDescriptor.from_tensor(torch.zeros(16), [16]) for _ in range(2))
    arrays = (np.zeros(4, dtype) for dtype in "fffqf")
    start = explorer.explore(write_each_way, target)[(1,)](*descriptors, *arrays, 4).variant.specialisation
    assert stale.arrays_written_by(start) == {"out", "walked", "called", "counted"}


@pytest.mark.parametrize("is_tuned", [False, True])
def test_near_values_go_first_and_configs_that_the_autotuner_has_seen_lose_go_last(is_tuned):
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64)], ["n"])(copy)
    x = kernels.normal(20)
    if is_tuned:
        with explorer.use_cpu():
            tuned[(1,)](x, 0 * x, 20)
    variant = explorer.explore(tuned, "cuda:90")[(1,)](x, 0 * x, 20).variant
    hopes = {str(move.changes).partition(", ")[0]: move.hope for move in changes.Space(variant, {}).moves}
    assert hopes["num_warps=8"] == hopes["num_warps=2"] < hopes["num_warps=16"] < hopes["num_warps=32"]
    other = f"BLOCK={96 - variant.specialisation.constexprs['BLOCK']}"
    assert (hopes[other] > hopes["num_warps=32"]) == is_tuned


def values_searched(ex, name, **lists):
    moves = changes.Space(ex.variant, lists).moves
    return [move.changes.settings[name] for move in moves if name in move.changes.settings]


def test_clusters_are_searched_only_if_listed():
    assert not values_searched(explored("add", "cuda:90"), "num_ctas")
    assert values_searched(explored("add", "cuda:90"), "num_ctas", num_ctas=[2]) == [2]


def test_a_configs_clusters_can_be_taken_back_alone():
    tuned = triton.autotune([triton.Config({"BLOCK": 32 * n}, num_ctas=n) for n in (1, 2)], ["n"])(copy)
    x = kernels.normal(20)
    space = changes.Space(explorer.explore(tuned, "cuda:90")[(1,)](x, 0 * x, 20).variant, {})
    assert space.parts(changes.Changes({"BLOCK": 64, "num_ctas": 2})) == [{"num_ctas"}, {"BLOCK"}]


@pytest.mark.parametrize("target", ["cpu", "cuda:90", "hip:gfx942"])
def test_options_of_ptxas_are_searched_for_nvidia_alone(target):
    assert bool(values_searched(explored("add", target), "ptx_options")) == (target == "cuda:90")


def test_the_users_own_options_of_ptxas_stay(monkeypatch):
    ex = explored("add", "cuda:90")
    assert not values_searched(ex.with_options(ptx_options="-O1"), "ptx_options")
    assert values_searched(ex, "ptx_options", ptx_options=["-O1"]) == ["-O1"]
    monkeypatch.setenv("PTXAS_OPTIONS", "-O1")
    assert not values_searched(explored("add", "cuda:90"), "ptx_options")


def test_the_same_ptx_is_other_code_under_other_options_of_ptxas(monkeypatch):
    monkeypatch.setattr(candidates, "ask", lambda *args: None)  # A timer needs a card.
    with candidates.building(explored("add", "cuda:90").variant) as builder:
        settings = [{}, {"num_stages": 2}, {"ptx_options": "--def-load-cache=cs"}]
        built = [builder.build(changes.Changes(each)) for each in settings]
    assert [each.status for each in built] == ["timed", "same code", "timed"]


@pytest.mark.versions
def test_every_pass_of_this_triton_has_a_role():
    names = set()
    options = [{}, {"num_stages": 1}, {"num_ctas": 2}, {"debug": True}]
    for target, language, chosen in itertools.product(cards.CARDS, ("triton", "gluon"), options):
        with contextlib.suppress(ValueError):  # Not every card has clusters.
            pipeline = targets.find(target).pipeline(Program("kernel", "", language, options=chosen))
            names |= {step.name for step in pipeline.steps if isinstance(step.action, Passes)}
    assert len(names) > 60
    assert not [name for name in sorted(names) if not roles.has_role(name)]


@pytest.mark.gpu
@pytest.mark.skipif(not driver.present(), reason="this machine has no NVIDIA GPU")
def test_a_gpu_kernel_is_repaired_and_the_winner_is_used():
    import torch

    case = kernels.matmul_case(1024, 1024, 1024, (128, 128, 32), np.float16)
    launch = explorer.explore(case.kernel, "cuda", {"out": case.expected})[case.grid]
    found = launch(*case.args, **case.constants).without("tritongpu-coalesce").tune(20)
    assert "tritongpu-coalesce#1 on" in found.changes
    args = [torch.from_numpy(each).cuda() if isinstance(each, np.ndarray) else each for each in case.args]
    with explorer.use(found.best):
        compiled = case.kernel[case.grid](*args, **case.constants)
    assert compiled.asm["ptx"] == found.best.stages["ptx"]
    np.testing.assert_allclose(args[2].cpu().numpy(), case.expected, rtol=2e-2, atol=0.1)


def test_the_command_saves_the_winner_and_gives_the_lines(clock, tmp_path, capsys):
    clock(lambda phrases: 0.5 if "BLOCK=512" in phrases else 1.0)
    script, saved = tmp_path / "script.py", tmp_path / "tuned.explorer"
    script.write_text("from tests.kernels import *\ncase = add_case()\nadd[case.grid](*case.args, BLOCK=256)")
    assert main(["tune", str(script), "--seconds", "600", "--values", "BLOCK=512", "--save", str(saved)]) == 0
    assert capsys.readouterr().out.endswith(f'explorer.use("{saved}")\n')
    assert explorer.load(saved).constexprs == {"BLOCK": 512}
