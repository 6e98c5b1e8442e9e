"""Plain launches under `explorer.use`."""

import gc
import importlib.util
import os
import sys
import warnings
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.tools.tensor_descriptor import TensorDescriptor

import explorer
from explorer.ir.listing import Listing
from explorer.running.worker import compilers
from explorer.triton_adapter import substitution
from explorer.triton_adapter.frontend import ast_source, signature_of
from explorer.using.compiling import compile_with
from explorer.using.pinning import _remembering
from explorer.using.recipe import Recipe
from tests import kernels
from tests.explorations import explored, subtract_instead

LIBRARY = """
import numpy as np, triton, triton.language as tl

@triton.jit
def combine(a, b):
    return a + b

@triton.jit
def blend(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + i, i < n)
    tl.store(out + i, combine(row, row * 2), i < n)

def call(n=100, block=32, dtype=np.float32, kernel=blend):
    out = np.zeros(n, dtype)
    compiled = kernel[lambda meta: (-(-n // meta["BLOCK"]),)](np.ones(n, dtype), out, n, BLOCK=block)
    return out, compiled
"""


@pytest.fixture(autouse=True)
def no_unexpected_warning():
    with warnings.catch_warnings(), explorer.use_cpu():
        warnings.simplefilter("error", explorer.VariantNotUsed)
        yield


def imported(path, text=LIBRARY):
    path.write_bytes(text.encode())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture
def library(tmp_path):
    return imported(tmp_path / "library.py")


@pytest.fixture
def ex(library):
    return library.call(kernel=explorer.explore(library.blend))[1]


def subtracting(ex):
    """A variant that can be told by its result: -1 where the kernel gives 3."""
    return ex.edited("symbol-dce#1", subtract_instead(ex.stages["ttir"]))


def rows(text):
    return Listing(text).rows


@pytest.mark.versions
def test_a_launch_runs_the_variants_code_until_it_is_undone(library, ex):
    stock = library.call()[1]
    variant = subtracting(ex).without("llvm-O3")
    held = explorer.use(variant)
    out, compiled = library.call()
    assert (out == -1).all()
    assert rows(compiled.asm["asm"]) == rows(variant.stages["asm"])
    assert compiled.hash != stock.hash
    held.undo()
    held.undo()
    out, compiled = library.call()
    assert (out == 3).all()
    assert compiled is stock


def test_switches_carry_over_and_an_edit_does_not(library, ex):
    variant = subtracting(ex).without("llvm-O3")
    with explorer.use(variant), pytest.warns(explorer.VariantNotUsed, match="edited IR") as caught:
        (out, compiled), (halves, _) = library.call(block=64), library.call(dtype=np.float16)
    assert len(caught) == 1
    assert (out == 3).all() and (halves == 3).all()
    alike = ex.without("llvm-O3").with_options(BLOCK=64)
    assert (
        rows(compiled.asm["asm"]) == rows(alike.stages["asm"]) != rows(library.call(block=64)[1].asm["asm"])
    )


def test_a_small_file_serves_a_library_that_is_imported_later_and_has_moved(ex, tmp_path, monkeypatch):
    subtracting(ex).save(tmp_path / "blend.explorer", arrays=False)
    assert (tmp_path / "blend.explorer").stat().st_size < 10_000
    assert not any(
        name.startswith("arrays") for name in zipfile.ZipFile(tmp_path / "blend.explorer").namelist()
    )
    assert explorer.load(tmp_path / "blend.explorer").stages == subtracting(ex).stages
    monkeypatch.setattr(compilers, "call", None)  # No worker.
    with explorer.use(tmp_path / "blend.explorer"):
        reworded = "# Née ailleurs.\n\n" + LIBRARY.replace("a + b", "a  +  b  # The sum.")
        moved = imported(tmp_path / "moved.py", reworded.replace("\n", "\r\n"))
        assert (moved.call()[0] == -1).all()
    assert (moved.call()[0] == 3).all()


def test_a_kernel_is_found_after_a_server_has_frozen_the_collector(library, ex, monkeypatch):
    monkeypatch.setitem(sys.modules, "library", library)
    gc.freeze()
    try:
        with explorer.use(subtracting(ex)):
            assert (library.call()[0] == -1).all()
    finally:
        gc.unfreeze()


def test_a_fresh_import_finds_the_stock_code_in_the_cache_on_disk(library, ex, tmp_path):
    with explorer.use(subtracting(ex)):
        library.call()
    assert (imported(tmp_path / "library.py").call()[0] == 3).all()  # It has nothing in memory.


def changed_manifest(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in members["exploration.json"]
    members["exploration.json"] = members["exploration.json"].replace(old.encode(), new.encode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.mark.parametrize("other", ["source", "callee", "Triton", "processor", "target"])
def test_anything_else_gets_the_stock_code_and_one_warning(library, ex, tmp_path, other):
    path, expected = tmp_path / "blend.explorer", 3
    subtracting(ex.with_target("cuda:90") if other == "target" else ex).save(path, arrays=False)
    if other in ("source", "callee"):
        edit = ("row * 2", "row * 4") if other == "source" else ("a + b", "a + b + b")
        library, expected = imported(tmp_path / "newer.py", LIBRARY.replace(*edit)), 5
    elif other == "Triton":
        changed_manifest(path, f'"triton": "{triton.__version__}"', '"triton": "3.1.0"')
    elif other == "processor":
        changed_manifest(path, '"architecture": "cpu (', '"architecture": "cpu (old-')
    with explorer.use(path), pytest.warns(explorer.VariantNotUsed, match="Triton's own code") as caught:
        outputs = [library.call()[0], library.call(block=64)[0]]
    assert len(caught) == 1
    assert all((out == expected).all() for out in outputs)


@pytest.mark.parametrize("card", [("hip", "gfx1300", 32), ("cuda", 990, 32)])
def test_a_card_that_we_do_not_know_gets_the_stock_code(library, ex, monkeypatch, card):
    monkeypatch.setattr(substitution, "stock_compile", lambda source, target, options: target)
    with explorer.use(subtracting(ex)), pytest.warns(explorer.VariantNotUsed, match="another card"):
        source, target = SimpleNamespace(fn=library.blend), GPUTarget(*card)
        assert library.blend.compile(source, target=target, options={}) is target


def test_a_block_size_holds_only_for_the_launch_that_it_was_right_for():
    def softmax(width, block):
        x = kernels.normal(3, width)
        compiled = kernels.softmax[(3,)](x, out := np.zeros_like(x), width, block)
        np.testing.assert_allclose(out, kernels.numpy_softmax(x), rtol=1e-5)
        return compiled.src.constants[3,]

    x = kernels.normal(3, 20)
    ex = explorer.explore(kernels.softmax)[(3,)](x, np.zeros_like(x), 20, BLOCK=128)
    with explorer.use(ex.with_options(BLOCK=32)):
        assert softmax(20, 128) == softmax(np.int32(20), 128) == 32
        with pytest.warns(explorer.VariantNotUsed, match="BLOCK=32 was for other arguments"):
            assert softmax(100, 128) == softmax(np.int32(100), 128) == 128


def test_a_block_size_needs_a_grid_that_follows_it(library, ex):
    with explorer.use(ex.with_options(BLOCK=16)):
        out, compiled = library.call()
        assert (out == 3).all() and compiled.src.constants[3,] == 16
        with pytest.warns(explorer.VariantNotUsed, match="another grid"):
            for grid in ((4,), lambda meta: (4,)):
                library.blend[grid](np.ones(100, np.float32), out := np.zeros_like(out), 100, BLOCK=32)
                assert (out == 3).all()
    assert "run" not in vars(library.blend), "later launches pay nothing"


@triton.jit
def fill(out, BLOCK: tl.constexpr, VALUE: tl.constexpr = 1):
    tl.store(out + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), VALUE)


@pytest.mark.parametrize("other", ["shape", "count in the grid function", "default"])
def test_a_block_size_does_not_reach_a_launch_with_the_same_integers_and_less_to_do(other):
    def launch(out, count, kernel=fill, **constants):
        return kernel[lambda meta: (-(-count // meta["BLOCK"]),)](out, BLOCK=4, **constants)

    out = np.zeros(64, np.int32)
    with explorer.use(launch(out, 64, explorer.explore(fill), VALUE=2).with_options(BLOCK=64)):
        assert launch(out.copy(), 64, VALUE=2).src.constants[1,] == 64
        with pytest.warns(explorer.VariantNotUsed, match="BLOCK=64 was for other"):
            if other == "default":
                assert launch(out, 64).src.constants[1,] == 4
            else:
                launch(out[:4] if other == "shape" else out, 4, VALUE=2)
                assert np.count_nonzero(out) == 4


def test_an_autotuners_unlisted_block_size_holds_for_its_own_shapes_alone():
    tuner = triton.autotune([triton.Config({"BLOCK": 4})], [])(fill)

    def launch(out, kernel=tuner):
        return kernel[lambda meta: (-(-out.size // meta["BLOCK"]),)](out)

    out = np.zeros(64, np.int32)
    with explorer.use(launch(out, explorer.explore(tuner)).with_options(BLOCK=64, VALUE=2)):
        assert launch(out.copy()).src.constants == {(1,): 64, (2,): 2}
        launch(out[:4])
    assert np.count_nonzero(out) == 4


def test_an_autotuner_is_passed_by_for_the_variants_key_and_learns_nothing():
    timed, hooked = [], []
    configs = [
        triton.Config({"BLOCK": size}, pre_hook=lambda a: hooked.append(a["BLOCK"])) for size in (16, 32)
    ]

    @triton.autotune(configs, ["n"], do_bench=lambda launch, quantiles: timed.append(1) or [len(timed)] * 3)
    @triton.heuristics({"EVEN": lambda arguments: arguments["n"] % arguments["BLOCK"] == 0})
    @triton.jit
    def mark(out, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, BLOCK + EVEN, i < n)

    def launch(n, kernel=mark):
        out = np.zeros(n, np.int32)
        return kernel[lambda meta: (-(-n // meta["BLOCK"]),)](out, n), set(out.tolist())

    with explorer.use(launch(48, explorer.explore(mark))[0].with_options(BLOCK=32, num_warps=2)):
        compiled, marks = launch(48)
        assert (marks, compiled.metadata.num_warps, hooked[-1], timed) == ({32}, 2, 32, [])
        assert launch(64)[1] == {17}
    assert len(timed) == 2 and not mark.cache


def test_options_and_python_passes_carry_over(library, ex):
    with explorer.use(ex.with_options(preset="reference").with_pass(subtract_instead, after="symbol-dce")):
        out, compiled = library.call(block=64)
    assert (out == -1).all() and compiled.metadata.preset == "reference"


@pytest.mark.parametrize("failure", ["abort", "refusal"])
def test_a_pipeline_that_fails_on_another_specialisation_gives_way(library, ex, failure):
    def only_for_32(text):
        if "32xf32" not in text:
            return os._exit(1) if failure == "abort" else "nonsense"
        return subtract_instead(text)

    with explorer.use(ex.with_pass(only_for_32, after="symbol-dce")):
        assert (library.call()[0] == -1).all()
        with pytest.warns(explorer.VariantNotUsed, match="Triton's own code"):
            assert (library.call(block=64)[0] == 3).all()


def test_the_latest_use_wins_and_they_can_end_in_any_order(library, ex):
    first, second = explorer.use(subtracting(ex)), explorer.use(ex)
    assert (library.call()[0] == 3).all()
    second.undo()
    assert (library.call()[0] == -1).all()
    third = explorer.use(subtracting(ex))
    first.undo()
    assert (library.call()[0] == -1).all()
    third.undo()
    assert (library.call()[0] == 3).all()


def test_what_no_launch_could_use_is_refused():
    ex = explored()
    with pytest.raises(ValueError, match="no Python kernel"):
        explorer.use(explorer.explore_ir(ex.stages["ttir"]))
    with pytest.raises(ValueError, match="convert-scf-to-cf"):
        explorer.use(ex.without("convert-scf-to-cf"))
    with pytest.raises(TypeError, match="exploration or a saved file"):
        explorer.use(kernels.add)


@pytest.mark.versions
def test_a_gpus_launch_facts_are_the_variants():
    """Triton's compiler needs no card, so this asks for what a launch would."""
    ex = explored("matmul", "cuda:90", m=128, n=128, k=128, dtype=np.float16)
    variant = ex.without("tritongpu-pipeline").with_options(num_warps=8, ptx_options="--def-load-cache=cs")
    target, bound = ex.variant.target, ex.variant.origin.launch.bind({})
    signature = signature_of(kernels.matmul, target.backend(), bound.snapshot.values)
    source = ast_source(kernels.matmul, signature.types, signature.constants, signature.hints)
    stock = triton.compile(source, target=target.triton_target)
    compiled = compile_with(Recipe.of(variant.variant), source, target.triton_target, {"num_warps": 4})
    assert compiled.asm["ptx"] == variant.stages["ptx"]
    assert compiled.metadata.shared == variant.resources["shared_memory"] != stock.metadata.shared
    assert (compiled.metadata.num_warps, compiled.name) == (8, "matmul")
    assert compiled.metadata.ptx_options == variant.program.options["ptx_options"]
    assert "LDG.E.EF" in compiled.asm["sass"] and "LDG.E.EF" not in stock.asm["sass"]  # Evict first.
    assert set(stock.metadata._fields) <= set(compiled.metadata._fields)
    assert triton.compile(source, target=target.triton_target).asm["ptx"] == stock.asm["ptx"]


@pytest.mark.versions
def test_a_launch_keeps_options_for_ptxas_that_the_variant_never_saw():
    variant = explored("add", "cuda:90").with_options(ptx_options="--def-load-cache=cs", num_warps=2).variant
    target, values = variant.target, variant.origin.launch.bind({}).snapshot.values
    signature = signature_of(kernels.add, target.backend(), values)
    source = ast_source(kernels.add, signature.types, signature.constants, signature.hints)
    with pytest.warns(explorer.VariantNotUsed, match="keeps its own options for ptxas"):
        compiled = compile_with(Recipe.of(variant), source, target.triton_target, {"ptx_options": "-O1"})
    assert (compiled.metadata.ptx_options, compiled.metadata.num_warps) == ("-O1", 2)


def test_a_launch_is_judged_once_whatever_its_arguments_are():
    judged = []
    decision = _remembering(judged.append)

    def launch(length):
        x = torch.zeros(64)
        described = TensorDescriptor.from_tensor(x[:length], [16])
        decision((described, (x, np.int32(3)), x.numpy(), tl.float16, None), {"grid": [4], "scale": 0.5})

    for length in (32, 32, 64, 32):
        launch(length)
    assert len(judged) == 2
