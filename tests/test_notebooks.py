"""Every notebook of the course runs through in a real kernel, and its exercises check themselves."""

import os
import re
from dataclasses import dataclass

import nbformat
import pytest
from nbclient import NotebookClient

from explorer.system.bundled import bundled

COURSE = bundled("notebooks")
NOTEBOOKS = {file.name.partition("-")[0]: file for file in sorted(COURSE.glob("*.ipynb"))}
CLOSEST_TO_TRITON = ("02", "07", "a")

# What the prose says that its cells show, as patterns in their output. No speed is among them.
CLAIMS = {
    "00": [r"cpu .* yes"],
    "01": [r"with llvm-O3: match.*\nwithout it: +match", r"mlir-to-llvmir#1 failed", r"cell line 4: program"],
    "02": [r"%n: i32 \{tt.divisibility = 16", r"iter_args", r"(?:.*mulf.*\n){3}[\s\S]*scf\.if"],
    "03": [r'"cse#1"\) +2 in TTIR, 1 in linalg', r"\+ .*math\.sqrt", r"mismatch: out is wrong"],
    "04": [r"sizes: \[\], strides", r"strides: \[100, 1\]", r"strides: \[200, 3\]", r"sizes: \[8\], strides"],
    "05": [r"^8 loops", r"mulf %\w+, %gain", r"kernel: +\[1\. 2\. 2\.", r"as_index %x[\s\S]*scf\.if"],
    "06": [r"phi float", r"cannot prove it is safe to reorder", r"vectorize-matmul +[\d.]+ GFLOP/s"],
    "07": [r"\(7,\), \(516,\)", r"n = 4095 +32 bits", r"100% used\n.* 12% used", r"#1 +1 conversions"],
    "08": [
        r"in order +409\.6157",
        r"reordered +409\.(?:59|60)",
        r"float16: \[2048",
        r"(?:shfl.*\n⋯\n){5}.*st\.shared",
    ],
    "09": [r"predicted: 16\nin the PTX: 16", r"scf\.for\n +ttg\.async_wait\n +tt\.dot\n +ttg\.async_copy"],
    "10": [r"culprit is constants_to_the_right", r"right before constants_to_the_right", r"that pass: match"],
    "a": [r"8 block loads\n\nlaunch 100 programs: 200 block loads\n\nmake a launcher"],
    "b": [r"\*fp32:16, \*fp32:16, i32:16, 1, 1024", r"ld\.global\.v4", r"equal to NumPy: True|Not built"],
}


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def text_of(output):
    if "text" in output:
        return re.sub(r"\r(?:[^\r\n]*\(\d+ of \d+\))? *", "", output.text)  # Progress, which rubs itself out.
    if output.data["text/plain"].startswith("<Diff"):
        return re.sub(r"<[^>]*>", "", output.data["text/html"].replace("</div>", "\n"))
    return output.data["text/plain"] + "\n"


def shown(*cells):
    return "".join(text_of(output) for cell in cells for output in cell.get("outputs", ()))


@dataclass
class Executed:
    key: str
    cells: list
    untouched: list  # Each exercise's check, as a student first meets it.
    solved: list  # And after its solution.


def marked(key):
    one_worker = pytest.mark.xdist_group(f"notebook-{key}")  # Or each would execute the notebook.
    return pytest.param(key, marks=[one_worker, *[pytest.mark.versions] * (key in CLOSEST_TO_TRITON)])


@pytest.fixture(scope="module", params=[marked(key) for key in NOTEBOOKS])
def executed(request, tmp_path_factory):
    """One execution: the notebook as it is, and then each solution followed by its check."""
    notebook = nbformat.read(NOTEBOOKS[request.param], as_version=4)
    cells, checks = list(notebook.cells), tagged(notebook, "check")
    solved = [nbformat.v4.new_code_cell(check.source) for check in checks]
    for solution, check in zip(tagged(notebook, "solution"), solved, strict=True):
        code = re.search(r"Solution</summary>\s+```python\n(.*?)```", solution.source, re.DOTALL)[1]
        notebook.cells += [nbformat.v4.new_code_cell(code), check]
    folder = str(tmp_path_factory.mktemp("lesson"))
    client = NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}})
    client.execute(env=os.environ | {"IPYTHONDIR": folder})
    return Executed(request.param, cells, checks, solved)


def test_the_cells_show_what_the_prose_says(executed):
    output = shown(*executed.cells)
    assert "No line matches." not in output
    assert [claim for claim in CLAIMS[executed.key] if not re.search(claim, output, re.MULTILINE)] == []


def test_each_starter_fails_its_check_and_each_solution_passes(executed):
    assert len(executed.untouched) >= 3 or executed.key == "00"
    for untouched, solved in zip(executed.untouched, executed.solved, strict=True):
        assert re.search(r"^✖ Not yet\. (?!\w+Error)\S", shown(untouched), re.MULTILINE)
        assert shown(solved).endswith("✔ Correct.\n")


@pytest.mark.parametrize("key", NOTEBOOKS)
def test_a_notebook_is_committed_clean_with_hints_and_working_links(key):
    notebook = nbformat.read(NOTEBOOKS[key], as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert all("<summary>Hint" in cell.source for cell in tagged(notebook, "solution"))
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\(([^)\s]+\.\w+)\)", prose)
    assert links and [link for link in links if not (COURSE / link).is_file()] == []


def test_the_index_lists_every_notebook_and_every_picture_is_used():
    texts = {key: file.read_text("utf-8") for key, file in NOTEBOOKS.items()}
    assert [key for key, file in NOTEBOOKS.items() if file.name not in texts["00"]] == ["00"]
    assert [file.name for file in COURSE.glob("pictures/*") if file.name not in "".join(texts.values())] == []
