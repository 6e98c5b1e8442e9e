"""The magics in an IPython with no front end, as in a terminal."""

import pytest
from IPython.core.interactiveshell import InteractiveShell


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance(user_ns={})
    shell.run_cell("%load_ext explorer\nfrom tests.kernels import add, add_case\ncase = add_case()")
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def test_options_may_be_quoted_and_commented_and_a_semicolon_hides_the_value(shell):
    line = """%%explore --target "cuda:80" --name 'widget'  # To look at."""
    result = shell.run_cell(f"{line}\nadd[case.grid](*case.args, **case.constants)\n1 + 1;")
    assert result.success and result.result is None
    shell.user_ns["widget"].wait()
    assert shell.user_ns["widget"].exploration.target == "cuda:80"
