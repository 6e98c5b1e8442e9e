"""A change that does not reach the final code, or code from another compiler, always has a note."""

import json
import random
import zipfile

import pytest

from explorer import aot, load
from explorer.triton_adapter.backends import TRITON_VERSION
from tests.explorations import explored, subtract_instead
from tests.variants.test_saving import rewritten


@pytest.fixture(scope="module")
def ex():
    return explored()


def marked(ex, step):
    return ex.edited(step, ex.after(step) + "\n")


def test_an_edit_that_another_overrides_is_noted_in_either_order(ex):
    for both in (marked(marked(ex, "cse#1"), "cse#2"), marked(marked(ex, "cse#2"), "cse#1")):
        assert both.notes == (
            "The final code comes from the edit after cse#2 alone, which overrides the edit after cse#1.",
        )
        assert both.notes[0] in both.run().message
        assert both.edited("cse#2", None).notes == ()


@pytest.mark.parametrize("seed", range(8))
def test_a_new_switch_or_pass_is_noted_if_and_only_if_an_edit_cuts_it_off(ex, seed):
    choose, steps = random.Random(seed), ex.pipeline.steps
    edit = choose.randrange(len(steps) // 2)
    edited = ex.edited(steps[edit].id, "never compiled")
    place = choose.choice([place for place, step in enumerate(steps[: 2 * edit + 2]) if not step.required])
    step = steps[place]
    switch = edited.without if step.enabled else edited.with_enabled
    assert len(switch(step.id).notes) == (place <= edit)
    assert len(edited.with_pass(str.strip, after=step.id).notes) == (place < edit)


def test_a_switch_from_before_the_edit_has_no_note_until_it_is_put_back(ex):
    edited = marked(ex.without("inline"), "cse#1")
    assert edited.notes == edited.with_enabled("inline").without("inline").notes == ()
    assert edited.with_enabled("inline").notes[0].startswith('with_enabled("inline") has no effect')


def test_a_switch_that_the_target_lacks_is_noted(ex):
    notes = ex.without("merge-loops", "cse#1").with_target("cuda:90").notes
    assert len(notes) == 1 and notes[0].startswith('without("merge-loops") does not apply')


def test_an_edit_that_other_settings_set_aside_is_noted_and_can_be_taken_back(ex):
    aside = marked(ex, "cse#1").with_options(BLOCK=512)
    assert any('edited("cse#1", ...) does not apply' in note for note in aside.notes)
    assert aside.edited("cse#1", None).with_options(BLOCK=256).pipeline == ex.pipeline
    with pytest.warns(UserWarning, match="does not apply"):
        aot.build(aside)


def test_a_file_keeps_the_changes_that_are_set_aside(ex, tmp_path):
    edited = ex.with_pass(str.strip, after="merge-loops").edited(
        "llvm-O3", subtract_instead(ex.after("llvm-O3"))
    )
    aside = edited.without("strip").with_target("cuda:90")
    aside.save(tmp_path / "file")
    loaded = load(tmp_path / "file")
    assert loaded.notes == aside.notes != ()
    assert loaded.with_target("cpu").run().verdict == "mismatch"


def test_a_file_from_another_triton_says_so_before_and_after_a_change(ex, tmp_path):
    ex.save(tmp_path / "new")
    assert load(tmp_path / "new").notes == load(tmp_path / "new").without("cse").notes == ()
    old = rewritten(
        tmp_path / "new", tmp_path / "old", lambda text: json.dumps(json.loads(text) | {"triton": "3.5.9"})
    )
    loaded = load(old)
    for text in (*loaded.notes, *loaded.without("cse").notes, str(loaded.bisect())):
        assert "Triton 3.5.9" in text and f"Triton {TRITON_VERSION}" in text
    assert len(loaded.notes) == len(loaded.without("cse").notes) == 1
    for variant, version in ((loaded, "3.5.9"), (loaded.without("cse"), TRITON_VERSION)):
        variant.save(tmp_path / "again")
        with zipfile.ZipFile(tmp_path / "again") as archive:
            assert json.loads(archive.read("exploration.json"))["triton"] == version


def test_a_file_with_other_passes_shows_its_own(ex, tmp_path):
    ex.save(tmp_path / "new")
    loaded = load(
        rewritten(tmp_path / "new", tmp_path / "old", lambda text: text.replace("symbol-dce", "gone"))
    )
    assert [step.id for step in loaded.pipeline.steps] == [step.id for step in loaded.steps]
    loaded.to_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").exists()
    assert loaded.without("cse").pipeline == ex.without("cse").pipeline
