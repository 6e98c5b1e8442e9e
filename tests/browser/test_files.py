from playwright.sync_api import expect

from tests.artifacts.test_texts import OLD_TTGIR, TTIR


def test_a_folder_has_a_chooser_and_an_old_dump_shows_its_texts(lab, server):
    folder = server.folder / "dumps"
    folder.mkdir()
    (folder / "new.ttir").write_text(TTIR)
    (folder / "old.ttgir").write_text(OLD_TTGIR)
    view = lab.explore("import explorer\nexplorer.open('dumps', 'cuda:80')")
    expect(view.left.line("tt.make_range")).to_be_visible()
    view.root.get_by_label("Launch", exact=True).select_option(index=1)
    expect(view.root).to_contain_text("cannot parse line 2 of old.ttgir")
    expect(view.left.line("#triton_gpu.blocked")).to_be_visible()
