import logging
import random
import re
import threading

from explorer import explore, explore_ir
from explorer.system.bundled import bundled
from explorer.variants.variant import Variant
from explorer.widgets.messages import COMMANDS, SetOption, SwitchStep
from explorer.widgets.workbench import Workbench
from tests.explorations import explored
from tests.kernels import add_case


def workbench_of(exploration):
    return Workbench([exploration.variant])


def settled(workbench, command, **details):
    """The state after a command, with its reply."""
    workbench.command(COMMANDS[command](**details), "ticket")
    assert workbench.wait(120)
    state = workbench.state()
    return state | {"refusal": None} | state["replies"]["ticket"]


def test_it_is_busy_from_its_first_state_until_there_are_stages():
    workbench = workbench_of(explored())
    assert workbench.state()["busy"]["label"] == "Compiling"  # Or the page says that the compile stopped.
    workbench.start()
    assert workbench.wait(120)
    assert workbench.state()["busy"] is None


def test_a_burst_of_clicks_ends_in_the_state_that_they_add_up_to():
    workbench, rng = workbench_of(explored()), random.Random(0)
    enabled = dict.fromkeys(["inline#1", "cse#1", "canonicalize#1", "fuse-elementwise#1"], True)
    for step in rng.choices(list(enabled), k=31):
        enabled[step] = not enabled[step]
        workbench.command(SwitchStep(step, enabled[step]))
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

    workbench = workbench_of(explored().with_pass(held, after="inline").with_pass(later, after="cse#1"))
    workbench.start()
    assert entered.wait(120)
    workbench.command(SetOption("BLOCK", "64"))
    gate.set()
    assert workbench.wait(120)
    assert seen == [True]


def test_a_refused_change_says_why_and_loses_nothing():
    workbench = workbench_of(explored().without("cse#1"))
    before = workbench.view.variant
    state = settled(workbench, "option", name="preset", value="fastest")
    assert "fastest" in state["refusal"] and workbench.view.variant is before
    assert settled(workbench, "reset")["refusal"] is None


def test_texts_no_longer_on_show_are_let_go_unless_pinned():
    workbench = workbench_of(explored())
    key = settled(workbench, "pin", pinned=True)["variant"]["steps"][0]["text"]
    settled(workbench, "option", name="BLOCK", value="64")
    assert "tensor<256x" in workbench.documents.answer(f"text/{key}")
    settled(workbench, "pin", pinned=False)
    assert workbench.documents.answer(f"text/{key}") is None


def test_an_expect_that_raises_is_reported_in_the_result():
    case = add_case()
    ex = explore(case.kernel, expect=lambda x: {}["missing"])[case.grid](*case.args, **case.constants)
    state = settled(workbench_of(ex), "investigate", tool="run", details={})
    assert "KeyError" in state["reports"]["run"]["html"] and state["verdict"] is None


def test_a_pane_whose_target_cannot_take_the_text_stops_nothing_else():
    workbench = workbench_of(explore_ir(explored("add", "cuda:80").stages["ttgir"]))
    state = settled(workbench, "compare", others=["cpu"])
    assert state["problem"] and not state["others"]
    assert "registers" in state["reports"]["resources"]["html"]


def test_the_page_sends_every_command_that_python_takes_and_no_other():
    scripts = "".join(file.read_text("utf-8") for file in bundled("widgets").glob("*.js"))
    assert set(re.findall(r'\b(?:send|change)\(\s*"(\w+)"', scripts)) == set(COMMANDS)


def test_a_bug_in_the_background_is_logged_with_its_traceback(caplog, monkeypatch):
    workbench = workbench_of(explored())
    monkeypatch.setattr(Variant, "reset", lambda self: [][0])
    assert "IndexError" in settled(workbench, "reset")["refusal"]
    assert "Traceback" in caplog.text


def test_no_error_on_the_thread_leaves_a_cell_waiting(monkeypatch):
    def fail(*_, **__):
        raise LookupError

    monkeypatch.setattr(logging.Logger, "handle", fail)  # On ipykernel 7.0.0 printing can fail too.
    workbench = Workbench([explored().variant], on_state=fail, on_variant=fail)
    workbench.command(SetOption("BLOCK", "64"))
    assert workbench.wait(120) and workbench.view.compiled


def test_undo_walks_back_through_every_change_and_redo_forward_again():
    workbench = workbench_of(explored())
    clicks = [
        ("option", {"name": "BLOCK", "value": "64"}),
        ("switch", {"step": "cse#1", "enabled": False}),
        ("insert", {"text": "cse", "after": "inline#1"}),
        ("move", {"step": "canonicalize#1", "by": 1}),
        ("option", {"name": "preset", "value": "'reference'"}),
    ]
    codes = [
        "ex",
        *(settled(workbench, name, **details)["code"] for name, details in [*clicks, ("reset", {})]),
    ]
    assert codes[-1] == "ex" and len(set(codes)) == len(clicks) + 1
    assert [settled(workbench, "undo")["code"] for _ in codes[1:]] == codes[-2::-1]
    assert [settled(workbench, "redo")["code"] for _ in codes[1:]] == codes[1:]
