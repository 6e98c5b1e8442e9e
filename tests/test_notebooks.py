"""Every notebook of the course runs through in a real kernel, and its checks judge many answers rightly."""

import importlib
import os
import re
from dataclasses import dataclass

import nbformat
import pytest
from nbclient import NotebookClient

from explorer.system.bundled import bundled
from tests.lessons.answers import Answer, right

COURSE = bundled("notebooks")
NOTEBOOKS = {file.name.partition("-")[0]: file for file in sorted(COURSE.glob("*.ipynb"))}
CLOSEST_TO_TRITON = ("02", "07", "a")
SLOWEST = ("03", "07", "09", "10", "12", "13")  # `make test` tries only their solutions.

REMEMBER = "_after_the_lesson = dict(globals())"
RESTORE = "globals().update(_after_the_lesson)\n"  # So that no answer leans on the one before.
# What a student should never be shown: a bare exception, or the insides of a binding or of ours.
RAW = re.compile(r"Not yet\. \w+Error|bad_cast|incompatible function|Internal error|File \".*/explorer/|\\n")


def lesson(key):
    return importlib.import_module(f"tests.lessons.lesson_{key}")


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def solution_in(cell):
    return re.search(r"Solution</summary>\s+```python\n(.*?)```", cell.source, re.DOTALL)[1]


def text_of(output):
    if output.output_type == "error":
        return f"{output.ename}: {output.evalue}\n"
    if "text" in output:
        return re.sub(r"\r(?:[^\r\n]*\(\d+ of \d+\))? *", "", output.text)  # Progress, which rubs itself out.
    if output.data["text/plain"].startswith("<Diff"):
        return re.sub(r"<[^>]*>", "", output.data["text/html"].replace("</div>", "\n"))
    return output.data["text/plain"] + "\n"


def shown(*cells):
    return "".join(text_of(output) for cell in cells for output in cell.get("outputs", ()))


@dataclass
class Attempt:
    exercise: int
    answer: Answer
    cells: list  # The answer's, and then its check.

    def __str__(self):
        return f"Exercise {self.exercise}, {self.answer}:\n{shown(*self.cells)}"

    @property
    def is_judged_rightly(self):
        output = shown(*self.cells)
        if self.answer.says is None:
            return output.endswith("✔ Correct.\n") and not re.search(r"^\w+Error: ", output, re.MULTILINE)
        return "✖ Not yet. " in output and re.search(self.answer.says, output) and not RAW.search(output)


@dataclass
class Executed:
    key: str
    cells: list
    untouched: list  # Each exercise's check, as a student first meets it.
    attempts: list


def executions():
    for key in NOTEBOOKS:
        marks = [pytest.mark.xdist_group(f"notebook-{key}")]  # Or each worker would execute the notebook.
        if key in SLOWEST:
            yield pytest.param((key, False), id=f"{key}-solutions", marks=marks)
            marks = [*marks, pytest.mark.thorough]
        yield pytest.param(
            (key, True), id=key, marks=marks + [pytest.mark.versions] * (key in CLOSEST_TO_TRITON)
        )


@pytest.fixture(scope="module", params=list(executions()))
def executed(request, tmp_path_factory):
    """One execution: the notebook as it is, and then each answer followed by its check."""
    key, tries_all = request.param
    tries_all &= "versions" not in request.config.option.markexpr  # A second Triton gets only the solutions.
    notebook, new_cell = nbformat.read(NOTEBOOKS[key], as_version=4), nbformat.v4.new_code_cell
    cells, checks, attempts = list(notebook.cells), tagged(notebook, "check"), []
    exercises = zip(tagged(notebook, "solution"), checks, lesson(key).EXERCISES, strict=True)
    for number, (folded, check, answers) in enumerate(exercises, 1):
        for answer in [right(solution := solution_in(folded)), *(answers if tries_all else [])]:
            own = new_cell(RESTORE + answer.source(solution), metadata={"tags": ["raises-exception"]})
            attempts.append(Attempt(number, answer, [own, new_cell(check.source)]))
    notebook.cells += [new_cell(REMEMBER), *(cell for attempt in attempts for cell in attempt.cells)]
    folder = str(tmp_path_factory.mktemp("lesson"))
    client = NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}})
    client.execute(env=os.environ | {"IPYTHONDIR": folder})
    return Executed(key, cells, checks, attempts)


def test_the_cells_show_what_the_prose_says(executed):
    output = shown(*executed.cells)
    assert "No line matches." not in output
    assert [claim for claim in lesson(executed.key).SHOWS if not re.search(claim, output, re.MULTILINE)] == []


def test_each_starter_fails_its_check_with_a_sentence(executed):
    assert len(executed.untouched) >= 3 or executed.key == "00"
    for output in map(shown, executed.untouched):
        assert re.search(r"^✖ Not yet\. \S", output, re.MULTILINE) and not RAW.search(output)


def test_right_answers_pass_and_wrong_ones_are_told_why(executed):
    misjudged = [str(attempt) for attempt in executed.attempts if not attempt.is_judged_rightly]
    assert not misjudged, "\n".join(misjudged)


@pytest.mark.parametrize("key", NOTEBOOKS)
def test_each_exercise_has_a_second_right_answer_and_three_wrong_ones(key):
    for answers in lesson(key).EXERCISES:
        rights = sum(answer.says is None for answer in answers)
        assert rights >= 1 and len(answers) - rights >= 3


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
