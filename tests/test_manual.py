"""The manual's programs run, and its links lead somewhere."""

import re
import shutil

import pytest
from manual import PAGES, ROOT, blocks

from support import BUNDLE

PROGRAMS = blocks(ROOT / "docs/python.md", "python")


@pytest.mark.parametrize(
    ("program", "printed"),
    list(zip(PROGRAMS, ["1.08 gather", "22", "[2."], strict=True)),
    ids=["run", "push", "flow"],
)
def test_the_python_examples(program, printed, scene, tmp_path, monkeypatch, capsys):
    shutil.copytree(scene.video.parent, tmp_path / "demo")
    shutil.copytree(BUNDLE, tmp_path / "demo/bundle")
    monkeypatch.chdir(tmp_path)
    exec(program, {})
    assert printed in capsys.readouterr().out.replace("[ ", "[")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
