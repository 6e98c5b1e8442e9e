import random
import threading

from explorer import explore, explore_ir
from explorer.widgets.workbench import Workbench
from tests.explorations import explored
from tests.kernels import add_case


def settled(workbench, command, **details):
    workbench.command(command, details=details)
    assert workbench.wait(120)
    return workbench.state()


def test_a_burst_of_clicks_ends_in_the_state_that_they_add_up_to():
    workbench, rng = Workbench([explored()]), random.Random(0)
    enabled = dict.fromkeys(["inline#1", "cse#1", "canonicalize#1", "fuse-elementwise#1"], True)
    for step in rng.choices(list(enabled), k=31):
        enabled[step] = not enabled[step]
        workbench.command("switch", details={"step": step, "enabled": enabled[step]})
    state = settled(workbench, "investigate", tool="run", details={})
    assert {
        step["id"]: step["enabled"] for step in state["variant"]["steps"] if step["id"] in enabled
    } == enabled
    assert (state["verdict"]["kind"], state["busy"]) == ("match", None)


def test_a_newer_click_stops_the_older_compile():
    entered, gate, seen = threading.Event(), threading.Event(), []

    def held(text):
        entered.set()
        gate.wait(120)
        return text

    def later(text):
        seen.append("tensor<64x" in text)
        return text

    workbench = Workbench([explored().with_pass(held, after="inline").with_pass(later, after="cse#1")])
    workbench.command("start")
    assert entered.wait(120)
    workbench.command("option", details={"name": "BLOCK", "value": "64"})
    gate.set()
    assert workbench.wait(120)
    assert seen == [True]


def test_a_refused_change_says_why_and_loses_nothing():
    workbench = Workbench([explored().without("cse#1")])
    before = workbench.variant.exploration
    state = settled(workbench, "option", name="preset", value="fastest")
    assert "fastest" in state["refusal"] and workbench.variant.exploration is before
    assert settled(workbench, "reset")["refusal"] is None


def test_texts_no_longer_on_show_are_let_go_unless_pinned():
    workbench = Workbench([explored()])
    key = settled(workbench, "pin", pinned=True)["variant"]["steps"][0]["text"]
    settled(workbench, "option", name="BLOCK", value="64")
    assert "tensor<256x" in workbench.documents.answer(f"text/{key}")
    settled(workbench, "pin", pinned=False)
    assert workbench.documents.answer(f"text/{key}") is None


def test_an_expect_that_raises_is_reported_in_the_result():
    case = add_case()
    ex = explore(case.kernel, expect=lambda x: {}["missing"])[case.grid](*case.args, **case.constants)
    state = settled(Workbench([ex]), "investigate", tool="run", details={})
    assert "KeyError" in state["reports"]["run"]["html"] and state["verdict"] is None


def test_a_pane_whose_target_cannot_take_the_text_stops_nothing_else():
    workbench = Workbench([explore_ir(explored("add", "cuda:80").stages["ttgir"])])
    state = settled(workbench, "compare", targets=["cpu"])
    assert state["refusal"] and not state["others"]
    assert "registers" in state["reports"]["resources"]["html"]
