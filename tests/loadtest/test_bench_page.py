"""How scripts/bench rewrites docs/performance.md."""

import importlib
from pathlib import Path

import pytest

TWO_TABLES = "a\n<!-- bench one -->\nold\n<!-- end -->\nb\n<!-- bench two -->\nkept\n<!-- end -->\n"


@pytest.fixture
def page(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "loadtest" / "bench")
    module = importlib.import_module("suite.page")
    monkeypatch.setattr(module, "PAGE", tmp_path / "performance.md")
    module.PAGE.write_text(TWO_TABLES)
    return module


def test_a_part_rewrites_only_its_own_table(page):
    page.replace("one", "new", "")
    assert page.PAGE.read_text() == TWO_TABLES.replace("old", "new")


@pytest.mark.parametrize("lost", ["<!-- bench one -->\n", "<!-- end -->\n"])
def test_a_lost_marker_is_an_error_that_costs_no_text(page, lost):
    damaged = TWO_TABLES.replace(lost, "", 1)
    page.PAGE.write_text(damaged)
    with pytest.raises(page.BenchError, match="bench one"):
        page.replace("one", "new", "")
    assert page.PAGE.read_text() == damaged


@pytest.mark.parametrize(
    ("value", "text"), [(0.984, "**0.98x**"), (0.996, "1.00x"), (14.26, "14.3x"), (1234, "1,230x")]
)
def test_a_ratio_is_bold_where_predictd_loses(page, value, text):
    assert page.ratio(value) == text
