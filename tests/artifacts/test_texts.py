import random
import re
import shutil

import pytest

import explorer
from explorer import explore_ir
from explorer.artifacts import kernels_in
from explorer.cli import main
from explorer.ir.listing import listing_of
from explorer.widgets.workbench import Workbench
from tests.crashes import OLDEST, under_3_6

TTIR = """module {
  tt.func public @count(%x: !tt.ptr<i32>) {
    %r = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor<512xi32>
    %b = tt.splat %x : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
    %p = tt.addptr %b, %r : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
    tt.store %p, %r : tensor<512x!tt.ptr<i32>>
    tt.return
  }
}
"""
OLD_TTGIR = """#loc = loc("add.py":7:0)
#b = #triton_gpu.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [8], order = [0]}>
module attributes {"triton_gpu.num-warps" = 8 : i32, triton_gpu.target = "cuda:80"} {
  tt.func public @count() {
    %r = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #b> loc(#loc)
    tt.return
  }
}
"""
TO_TTGIR = "convert-triton-to-tritongpu{num-ctas=1 num-warps=8 target=cuda:80 threads-per-warp=32}"


def reproducer(passes):
    trailer = (
        f'mlir_reproducer: {{\n      pipeline: "builtin.module({passes})",\n      verify_each: true\n    }}'
    )
    return f"{TTIR}\n{{-#\n  external_resources: {{\n    {trailer}\n  }}\n#-}}\n"


def rows(text):
    """Without the names of values, which come from locations that a cache does not keep."""
    return [re.sub(r"%[\w.]+", "%", row) for row in listing_of(text).rows]


@pytest.mark.versions
def test_a_log_has_the_passes_and_diffs_of_the_same_compile_done_here(stock):
    cuda, hip, *_ = explorer.open(stock.log)
    for logged, entry in ((cuda, stock.cuda), (hip, stock.hip)):
        (compiled,) = explorer.open(entry)
        steps = {step.id: step for step in compiled.steps}
        assert len(logged.steps) > 40 and (logged.target, logged.error) == (compiled.target, None)
        for step in logged.steps:
            assert step.stage == steps[step.id].stage
            assert step.stage == "llvm-mlir" or rows(step.text) == rows(steps[step.id].text)
    assert cuda.diff("tritongpu-coalesce").added and "No pass has run here" in cuda.notes[0]
    changed = cuda.without("tritongpu-coalesce")
    assert "ld.global.v2" not in changed.stages["ptx"] and "afresh" in " ".join(changed.notes)


def test_a_log_of_a_crash_ends_in_the_pass_that_failed(stock):
    crashed = explorer.open(stock.log)[2]
    assert (crashed.name, crashed.error.step) == ("widen", "convert-triton-gpu-to-llvm#1")
    assert "ttg.num-warps" in crashed.before(crashed.error.step)


@pytest.mark.parametrize(
    "margin", ["", "    ", "(Worker pid=726) ", "2025-04-24T06:46:{:02}.036Z ", "\x1b[36m[rank0]:\x1b[0m "]
)
def test_a_reproducer_in_error_output_fails_in_the_same_pass(stock, margin):
    lines = ["Compiling module {", *stock.output.split("\n")]
    ex = explore_ir("\r\n".join(margin.format(number % 60) + line for number, line in enumerate(lines)))
    assert (ex.target, ex.error.step) == ("cuda:80", "convert-triton-gpu-to-llvm#1")
    assert "f8E5M2" in ex.error.message and "failed in ConvertTritonGPUToLLVM" in ex.notes[0]


def test_the_interleaved_output_of_two_processes_gives_both_reproducers():
    texts = [reproducer(TO_TTGIR).replace("count", name).split("\n") for name in ("one", "two")]
    lines = (f"[rank{rank}] {line}" for pair in zip(*texts, strict=True) for rank, line in enumerate(pair))
    found = kernels_in("\n".join(lines))
    assert [each.name for each in found] == ["one", "two"]
    assert found[1].read().texts[0].text.replace("\n\n", "\n") == TTIR.replace("count", "two")


@pytest.mark.versions
def test_a_reproducer_runs_its_own_passes_and_says_which_it_cannot():
    ex = explore_ir(reproducer(f"{TO_TTGIR}, no-such-pass, any(cse{{fast=true}},tritongpu-coalesce)"))
    assert [(step.name, step.enabled) for step in ex.steps[:4]] == [
        ("convert-triton-to-tritongpu", True),
        ("no-such-pass", False),
        ("cse", True),
        ("tritongpu-coalesce", True),
    ]
    assert ".reqntid 256" in ex.stages["ptx"]
    assert "no pass no-such-pass" in ex.notes[1] and "cannot set fast=true for cse" in ex.notes[2]
    with pytest.raises(ValueError, match="written in the reproducer"):
        ex.with_options(num_warps=4)
    assert "usual passes of cpu" in ex.with_target("cpu").notes[0]


def test_ttir_alone_says_that_its_warps_are_a_default_until_they_are_set():
    ex = explore_ir(TTIR, "cuda:80")
    assert "does not record num_warps" in ex.notes[0] and ex.with_options(num_warps=8).notes == ()


def test_one_module_copied_from_a_log_with_its_header_compiles():
    header = "// -----// IR Dump Before CSE (cse) ('builtin.module' operation) //----- //\n"
    assert ".entry count" in explore_ir(header + TTIR, "cuda:80").stages["ptx"]


def test_what_copying_from_a_page_or_a_terminal_adds_is_dropped():
    copied = (
        "```mlir\n" + TTIR.replace("  ", "\xa0 ").replace("tt.store", "\x1b[1;35mtt.store\x1b[0m") + "```"
    )
    assert explore_ir(copied).program.text == f"\n{TTIR}"


def test_markdown_gives_the_ir_in_its_fences_at_its_own_lines(tmp_path):
    typo = TTIR.replace("count", "typo").replace("splat", "spat")
    text = f"Hi:\n```mlir\n{TTIR}```\nfrom\n```python\nprint(1)\n```\nor\n```\n{typo}```\nThanks!\n"
    (file := tmp_path / "issue.md").write_text(text)
    good, bad = explorer.open(file)
    assert (good.name, good.error) == ("count", None)
    assert "tt.spat" in text.split("\n")[int(re.search(r"line (\d+) of issue.md", bad.error.message)[1]) - 1]


def test_a_module_copied_without_the_locations_below_it_compiles():
    text = '#loc = loc("add.py":7:0)\n' + TTIR.replace("512xi32>\n", '512xi32> loc("r"(#loc1))\n')
    ex = explore_ir(text.replace("tt.return", "tt.return loc(#loc)"))
    assert (ex.error, set(ex.lines("ttir"))) == (None, {None, 7}) and "#loc lines are missing" in ex.notes[0]


def test_a_beginners_mistakes_are_told_what_to_do(tmp_path, capsys):
    (file := tmp_path / "count.ttir").write_text(TTIR)
    (script := tmp_path / "needs.py").write_text("raise SystemExit('This needs a GPU.')")
    for mistake, advice in [
        (lambda: explore_ir(str(file)), "use explorer.open"),
        (lambda: explore_ir(repr(TTIR)), "Copy it from print"),
        (lambda: explorer.open(file).stages, r"\[0\].stages"),
        (lambda: explorer.open(shutil.make_archive(tmp_path / "a", "tar", tmp_path, file.name)), "Unpack it"),
        (lambda: explorer.open(script), "before the error above"),
    ]:
        with pytest.raises((ValueError, AttributeError), match=advice):
            mistake()
    assert "This needs a GPU." in capsys.readouterr().err
    script.write_text("1 / 0")
    assert main(["show", str(script)]) == 1 and capsys.readouterr().err.count('File "') == 1
    assert "may be cut short" in explore_ir(TTIR[:150]).error.message


def test_a_lit_test_gives_each_module_and_an_error_has_its_line_in_the_file(tmp_path):
    parts = [
        "// RUN: triton-opt %s\n" + TTIR,
        "// Nothing.\n",
        TTIR.replace("count", "typo").replace("splat", "spat"),
    ]
    (file := tmp_path / "test.mlir").write_text("\n// -----\n\n".join(parts))
    good, bad = explorer.open(file)
    assert (good.name, good.error, bad.name) == ("count", None, "typo")
    line = int(re.search(r"line (\d+) of test.mlir", bad.error.message)[1])
    assert "tt.spat" in file.read_text().split("\n")[line - 1]
    with pytest.raises(ValueError, match="several modules"):
        explore_ir(file.read_text())


@pytest.mark.versions
def test_llvm_ir_and_assembly_alone_name_their_target_and_give_the_later_stages(stock):
    ptx, amdgcn = (stock.cuda / "total.ptx").read_text(), (stock.hip / "total.amdgcn").read_text()
    ex = explore_ir(ptx)
    assert (ex.name, ex.target, list(ex.stages)) == ("total", "cuda:80", ["ptx", "sass"])
    assert (ex.option_values["num_warps"], explore_ir(ex.stages["sass"]).target) == (8, "cuda:80")
    assert (explore_ir(amdgcn).target, explore_ir(amdgcn).error) == ("hip:gfx942", None)
    llir = (stock.cuda / "total.llir").read_text()
    assert explore_ir(llir, "cuda:80").with_options(enable_fp_fusion=False).stages["ptx"] == ptx
    assert "is assumed" in explore_ir(llir).notes[0]
    assert "ret" in explore_ir("define void @nothing() {\n  ret void\n}\n").stages["asm"]


@pytest.mark.parametrize(
    ("entry", "file", "word"),
    [("cuda", "total.ptx", "mul.rn"), ("cuda", "total.llir", "fmul"), ("hip", "total.amdgcn", "s_endpgm")],
)
def test_a_typo_in_llvm_ir_or_assembly_has_its_line(stock, entry, file, word):
    text = (getattr(stock, entry) / file).read_text().replace(word, "typo", 1)
    error = explore_ir(text).error
    assert "typo" in text.split("\n")[error.ir_line - 1] and f"line {error.ir_line}" in error.message


@pytest.mark.versions
def test_an_operation_that_does_not_verify_has_its_line_though_it_has_a_python_place():
    error = explore_ir(
        TTIR.replace("end = 512", "end = 256").replace("512xi32>\n", '512xi32> loc("a.py":9:1)\n')
    ).error
    assert (error.ir_line, error.line) == (3, 9)


@pytest.mark.versions
def test_an_old_dump_keeps_its_texts_and_says_which_triton_to_try(stock, tmp_path):
    (tmp_path / "count.ttgir").write_text(OLD_TTGIR)
    (tmp_path / "count.ptx").write_text(ptx := (stock.cuda / "total.ptx").read_text())
    (ex,) = explorer.open(tmp_path)
    assert (ex.target, dict(ex.stages)) == ("cuda:80", {"ttgir": OLD_TTGIR, "ptx": ptx})
    assert ex.lines("ttgir")[4] == 7
    for part in ("line 2 of count.ttgir", "no dialect triton_gpu", "Triton 3.2"):
        assert part in ex.error.message
    state, _ = Workbench([ex.variant]).snapshot()
    assert [bool(step["text"]) for step in state["variant"]["steps"]] == [True, True, True]


def test_the_option_triton_compiles_a_dump_that_only_that_release_parses(tmp_path, capsys):
    under_3_6(explore_ir(TTIR))  # Skips where it is missing.
    (file := tmp_path / "old.ttir").write_text(
        TTIR.replace("%p, %r :", "%p, %r evictionPolicy = evict_last :")
    )
    if explorer.open(file)[0].triton_version.startswith("3.9"):
        assert main(["show", str(file), "--stage", "ttir"]) == 1
        printed = capsys.readouterr()
        assert (
            "tt.store" in printed.out
            and "line 6 of old.ttir" in printed.err
            and "--triton 3.6" in printed.err
        )
    assert main(["show", str(file), "--triton", str(OLDEST), "--target", "cuda:80", "--stage", "ptx"]) == 0
    assert "st.global.L1::evict_last" in capsys.readouterr().out


def test_each_kind_is_the_same_after_save_and_load(stock, tmp_path):
    kinds = [
        explorer.open(path)[0] for path in (stock.log, stock.cuda / "total.llir", stock.hip / "total.amdgcn")
    ]
    for ex in [*kinds, explore_ir(OLD_TTGIR), explore_ir(reproducer(f"{TO_TTGIR},cse"))]:
        ex.save(tmp_path / "saved.explorer")
        (loaded,) = explorer.open(tmp_path / "saved.explorer")
        assert (loaded.label, loaded.steps, loaded.error) == (ex.label, ex.steps, ex.error)
        assert loaded.notes == ex.notes
    assert [step.name for step in loaded.without("cse#1").steps][:2] == ["convert-triton-to-tritongpu", "cse"]


def test_a_file_cut_or_shuffled_anywhere_is_read_or_refused(stock):
    rng, log = random.Random(0), stock.log.read_text()
    texts = [log[:30_000], log[-30_000:], reproducer(TO_TTGIR), (stock.cuda / "total.ptx").read_text()]
    read = 0
    for _ in range(300):
        text = rng.choice(texts)
        cuts = sorted(rng.randrange(len(text)) for _ in range(3))
        try:
            found = kernels_in(
                rng.choice(["", text[: cuts[0]]]) + text[cuts[1] : rng.choice([cuts[2], None])]
            )
            read += all(each.read().texts[0].text.strip() for each in found)
        except ValueError as error:
            assert type(error) is ValueError and str(error).startswith(("This", "The IR is empty"))
    assert read > 100
