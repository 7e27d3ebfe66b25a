"""The manual's commands and code run and print what it says, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from manual import follow
from needs import need_module, need_program, need_published

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each page that is followed, and the packages that it asks the reader to install.
FOLLOWED = {
    "README.md": ["onnx"],
    "docs/python.md": ["onnx"],
    "docs/minimize-a-trace.md": [],
    "docs/guard-an-onnx-model.md": ["onnx", "onnxruntime"],
    "docs/fix-an-export-error.md": ["torch"],
    "docs/pytorch.md": ["torch"],
    "docs/solver.md": [],
    "docs/verification.md": [],
    "docs/cli.md": [],
    "docs/contracts.md": [],
    "docs/values.md": ["onnx"],
    "docs/certainty.md": ["onnx"],
    "docs/questions.md": [],
    "docs/exports.md": [],
    "docs/assumptions.md": [],
}


@pytest.mark.parametrize("page", FOLLOWED)
def test_a_reader_can_follow(page, tmp_path, monkeypatch):
    for package in FOLLOWED[page]:
        need_module(package, load=False)
    if "$ curl" in (ROOT / page).read_text():
        need_program("curl")
    for repository, name in re.findall(r"^\$ hf download (\S+) (\S+)", (ROOT / page).read_text(), re.MULTILINE):
        need_published(repository, name)
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    monkeypatch.chdir(tmp_path)
    assert follow(ROOT / page, tmp_path) > 0


def test_wrong_output_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```console\n$ echo one; echo two\none\nthree\n```\n")
    with pytest.raises(AssertionError, match="two"):
        follow(page, tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
