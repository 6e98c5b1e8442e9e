import os
from pathlib import Path

import pytest

from tests.browser import jupyter

PREAMBLE = """
%load_ext explorer
import numpy as np, triton, triton.language as tl
from explorer import ExplorerWidget
from tests.kernels import *
from tests.explorations import explored
"""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)
            item.add_marker(pytest.mark.xdist_group("browser"))  # They share one server and one kernel.


@pytest.fixture(scope="package")
def browser():
    if not jupyter.find_chromium():
        message = "The browser tests were not run: there is no chromium on PATH."
        pytest.fail(message, pytrace=False) if os.environ.get("CI") else pytest.skip(message)
    with jupyter.chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with jupyter.server(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture(scope="package")
def open_notebook(server, browser):
    notebook = server.open(browser, "tests.ipynb")
    notebook.printed(PREAMBLE)
    yield notebook
    notebook.close()


@pytest.fixture
def lab(open_notebook):
    """A notebook whose cells have never run. Any error in the browser's console fails the test."""
    open_notebook.renew_cells()
    open_notebook.errors.clear()
    yield open_notebook
    assert open_notebook.errors == []


@pytest.fixture
def add(lab):
    return lab.explore("widget = ExplorerWidget(explored())\nwidget")


@pytest.fixture
def softmax(lab):
    return lab.explore("widget = ExplorerWidget(explored('softmax'))\nwidget")
