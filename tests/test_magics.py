"""The magics in a terminal's IPython, and in a kernel. `make test-colab` runs these on Colab's versions."""

import os
import time

import pytest
from IPython.core.interactiveshell import InteractiveShell
from jupyter_client.manager import start_new_kernel

from tests.kernels import add_case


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
    result = shell.run_cell(f"{line}\nadd[case.grid](*case.args, **case.constants)\n1 + 1;  # Hidden.")
    assert result.success and result.result is None
    shell.user_ns["widget"].wait()
    assert shell.user_ns["widget"].exploration.target == "cuda:80"
    assert shell.run_cell("%%explore\n';'  # Shown;").result == ";"


class Colab:
    """Talks to a kernel as Colab is reported to: it hears only what is sent while its request is served."""

    def __init__(self, client):
        self.client = client

    def request(self, kind, content, metadata=None):
        sent = self.client.session.msg(kind, content, metadata=metadata)
        self.client.shell_channel.send(sent)
        heard = []
        while not heard or heard[-1].get("execution_state") != "idle":
            message = self.client.get_iopub_msg(timeout=120)
            if message["parent_header"].get("msg_id") == sent["header"]["msg_id"]:
                heard.append(message["content"])
        return heard

    def run(self, code, cell="other"):
        """Gives what the cell printed or raised."""
        heard = self.request("execute_request", {"code": code, "silent": False}, {"colab": {"cell_id": cell}})
        for content in heard:
            if view := content.get("data", {}).get("application/vnd.jupyter.widget-view+json"):
                self.widget = view["model_id"]
        return "".join(each.get("text", "") + "".join(each.get("traceback", ())) for each in heard).strip()

    def post(self, **content):
        data = {"method": "custom", "content": content}
        heard = self.request("comm_msg", {"comm_id": self.widget, "data": data})
        return [each["data"]["content"] for each in heard if "content" in each.get("data", ())]

    def state(self):
        while (state := self.post(query="state")[0]["answer"])["busy"]:
            time.sleep(0.1)
        return state

    def click(self, command, **details):
        self.post(command=command, ticket=command, details=details)
        return self.state()


@pytest.fixture
def colab(tmp_path):
    manager, client = start_new_kernel(env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    yield Colab(client)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


FILL = """%%explore
@triton.jit
def fill(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), {value})

fill[(1,)](out := np.zeros(8, np.int32), BLOCK=8)
print(out[7])
"""


def test_the_magics_and_the_daily_loop_work_in_a_kernel(colab):
    assert colab.run("%load_ext explorer\nimport numpy as np, triton, triton.language as tl") == ""
    assert colab.run(FILL.format(value=5), cell="fill").endswith("5")
    assert colab.click("investigate", tool="run", details={})["verdict"]["kind"] == "match"
    code = colab.click("switch", step="cse#1", enabled=False)["code"]
    assert colab.run(f"print({code})") == '<Exploration of fill on cpu.without("cse#1")>'

    assert "KernelError" in colab.run(FILL.format(value="no_such_name"), cell="fill")
    assert colab.state()["variant"]["error"]["line"] == 4
    assert colab.run(FILL.format(value=6), cell="fill").endswith("6")
    assert colab.state()["history"]["offered"] == ["cse#1 off"]

    colab.run("%%mlir\n" + colab.run("print(ex_fill.program.text)"))
    steps = colab.state()["variant"]["steps"]
    assert (steps[0]["name"], steps[-1]["status"]) == ("input", "done")


def test_no_run_leaves_the_arrays_alone(shell):
    shell.run_cell("%%explore --no-run --name widget\nadd[case.grid](*case.args, **case.constants)")
    case, widget = shell.user_ns["case"], shell.user_ns["widget"]
    assert widget.wait() and widget.exploration.name == "add"
    assert all((now == fresh).all() for now, fresh in zip(case.args[:3], add_case().args[:3], strict=True))


def test_mlir_takes_several_modules_or_a_path(shell, tmp_path):
    text = "tt.func @one() { tt.return }\n// -----\ntt.func @two() { tt.return }\n"
    (file := tmp_path / "my test.mlir").write_text(text)
    for cell in (text, f"{file}\n"):
        assert shell.run_cell(f"%%mlir --name widget\n{cell}").success
        widget = shell.user_ns.pop("widget")
        assert widget.wait() and [label[:3] for label in widget._state["launches"]] == ["one", "two"]
