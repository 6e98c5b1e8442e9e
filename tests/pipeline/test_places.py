"""In a notebook, a message names a cell's line, and not the file name that Jupyter made up for it."""

import sys

from explorer.errors import KernelError
from explorer.investigations.run.result import RunResult
from explorer.pipeline import Failure

MESSAGE = "/tmp/ipykernel_7/3261579920.py:8:4: bad, from (3261579920.py:2) and softmax.py:14"


def messages():
    return {Failure("cse#1", MESSAGE).message, RunResult("error", MESSAGE).message, str(KernelError(MESSAGE))}


def test_a_cell_is_called_a_cell_and_a_file_keeps_its_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    assert messages() == {"cell line 8: bad, from (cell line 2) and softmax.py:14"}


def test_a_script_may_have_a_number_for_a_name(monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert messages() == {MESSAGE}
