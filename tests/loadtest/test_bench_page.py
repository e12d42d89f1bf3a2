"""How scripts/bench rewrites the pages docs/performance*."""

import importlib
from pathlib import Path

import pytest

TWO_TABLES = "a\n<!-- bench one -->\nold\n<!-- end -->\nb\n<!-- bench two -->\nkept\n<!-- end -->\n"


@pytest.fixture
def page(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "loadtest" / "bench")
    module = importlib.import_module("suite.page")
    monkeypatch.setattr(module, "DOCS", tmp_path)
    (tmp_path / "performance").mkdir()
    return module


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.*")}


@pytest.mark.parametrize("holder", ["performance", "performance-engine", "performance/calls"])
def test_a_part_rewrites_only_its_own_table_on_whichever_page_has_it(page, tmp_path, holder):
    pages = {"performance.md": "an index\n", "unrelated.md": TWO_TABLES, f"{holder}.md": TWO_TABLES}
    for name, text in pages.items():
        (tmp_path / name).write_text(text)
    page.replace("one", "new", "<svg/>")
    assert contents(tmp_path) == pages | {f"{holder}.md": TWO_TABLES.replace("old", "new"), f"{holder}.svg": "<svg/>"}


@pytest.mark.parametrize(
    "pages",
    [
        {"performance.md": TWO_TABLES.replace("<!-- bench one -->\n", "")},
        {"performance.md": TWO_TABLES.replace("<!-- end -->\n", "", 1)},
        {"performance.md": TWO_TABLES * 2},
        {"performance.md": TWO_TABLES, "performance/calls.md": TWO_TABLES},
    ],
)
def test_a_lost_or_doubled_marker_is_an_error_that_costs_no_text(page, tmp_path, pages):
    for name, text in pages.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(page.BenchError, match="bench one"):
        page.replace("one", "new", "<svg/>")
    assert contents(tmp_path) == pages


@pytest.mark.parametrize(
    ("value", "text"), [(0.984, "**0.98x**"), (0.996, "1.00x"), (14.26, "14.3x"), (1234, "1,230x")]
)
def test_a_ratio_is_bold_where_predictd_loses(page, value, text):
    assert page.ratio(value) == text
