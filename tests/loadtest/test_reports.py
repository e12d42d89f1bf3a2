"""Saved histograms, merging, and the HTML report."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from mock_daemon import Answer

VERSION_1 = Path(__file__).parent / "version_1.json"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


def merged(load, *files, status=0):
    return json.loads(load.raw("--merge", "--json", *files, status=status).stdout)


def edited(tmp_path, **changes):
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | changes))
    return path


def test_saved_run_reads_back_whole(load, mock, tmp_path):
    daemon = mock(lambda number: Answer(error="DENIED" if number == 7 else None, queue_ns=number, batch_rows=number))
    first, second = ([f"--save={tmp_path}/{name}.json", f"--html={tmp_path}/{name}.html"] for name in "ab")
    report = load.json(daemon.address, "--rate=2000", "--arrivals=poisson", *first, status=1)
    assert merged(load, tmp_path / "a.json", *second, status=1) == report
    for suffix in ("json", "html"):
        assert (tmp_path / f"a.{suffix}").read_text() == (tmp_path / f"b.{suffix}").read_text()


def test_version_1_still_opens(load):
    report = merged(load, VERSION_1, "--max-errors=1")
    assert (report["requests"], report["errors"], report["throughput"], report["mean_batch"]) == (100, 1, 99, 2)
    assert report["latency_us"] == {"mean": 50000.356, "p50": 0.3, "p90": 0.5, "p99": 0.5, "p999": 5e6, "max": 5e6}


def test_merging_pools_the_requests_not_the_percentiles(load, mock, tmp_path):
    for name, rate, compute_ns in (("a", 1800, 100), ("b", 200, 500)):
        daemon = mock(lambda number, compute_ns=compute_ns: Answer(compute_ns=compute_ns))
        load.run(daemon.address, f"--rate={rate}", "--save", tmp_path / name)
    report = merged(load, tmp_path / "a", tmp_path / "b")
    assert (report["requests"], report["rate"], report["connections"]) == (100, 2000, 2)
    assert report["split_us"]["compute"] == {"mean": 0.14, "p50": 0.1, "p90": 0.1, "p99": 0.5, "p999": 0.5, "max": 0.5}


def histograms(**latency):
    saved = json.loads(VERSION_1.read_text())["histograms"]
    return {"histograms": saved | {"latency": saved["latency"] | latency}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "other"}, 'model "other"'),
        ({"rows": 2}, "2 rows"),
        ({"rate": 0}, "closed loop"),
        ({"version": 2}, "version 2"),
        ({"format": None}, "--save wrote"),
        ({"delivered": -1}, '"delivered"'),
        ({"busiest": "high"}, '"busiest"'),
        ({"failures": {"gremlins": {"count": 1, "example": ""}}}, '"failures"'),
        ({"histograms": []}, '"latency"'),
        (histograms(count=101), '"buckets"'),
        (histograms(max=1), '"buckets"'),
        (histograms(buckets={"3e2": 100}), '"buckets"'),
        ({"timeline": {"width_bits": 64, "spans": []}}, '"timeline"'),
    ],
)
def test_files_that_do_not_fit_are_refused(load, tmp_path, changes, message):
    failed = load.raw("--merge", VERSION_1, edited(tmp_path, **changes), status=1)
    assert "edited.json" in failed.stderr and message in failed.stderr
    assert failed.stdout == ""


@pytest.mark.parametrize("spoil", [lambda text: text[:100], lambda text: 2 * text], ids=["cut", "joined"])
def test_file_must_be_one_whole_object(load, tmp_path, spoil):
    (tmp_path / "a").write_text(spoil(VERSION_1.read_text()))
    assert "not one JSON object" in load.raw("--merge", tmp_path / "a", status=1).stderr


def test_outputs_are_checked_before_the_run(load, mock, tmp_path):
    daemon, saved = mock(), edited(tmp_path)
    assert "cannot write" in load.run(daemon.address, "--html", tmp_path / "no/a.html", status=1).stderr
    assert "would overwrite" in load.run(daemon.address, f"--input=x={saved}", "--save", saved, status=1).stderr
    assert "would overwrite" in load.raw("--merge", saved, "--html", saved, status=1).stderr
    assert not daemon.requests


def test_page_is_self_contained_and_names_stay_text(load, mock, tmp_path):
    name = "</title><script>alert('&amp;\"')</script>"
    daemon = mock(lambda number: Answer(error="OVERLOADED" if number == 2 else None, batch_rows=number * 9))
    flags = ["--sweep=rate", "--up-to=2000", "--max-errors=10", "--html", tmp_path / "a.html"]
    load.run(daemon.address, *flags, model=name)
    page = Page(tmp_path / "a.html")
    assert name in page.texts and f"predictload: {name}" in page.texts
    assert (page.tags.count("svg"), page.tags.count("table")) == (4, 2)
    assert not {"script", "link", "img", "mock"} & set(page.tags)
    assert not {"src", "href"} & {key for key, _ in page.attributes}
    assert not [value for _, value in page.attributes if re.search("nan|inf", value)]


def test_page_of_a_run_with_no_requests_has_no_undefined_numbers(load, tmp_path):
    empty = {"count": 0, "max": 0, "sum": 0, "buckets": {}}
    nothing = dict.fromkeys(histograms()["histograms"], empty)
    saved = edited(tmp_path, histograms=nothing, duration_ns=0, delivered=0, failures={})
    load.raw("--merge", saved, "--html", tmp_path / "a.html", status=1)
    assert not re.search(r"nan|inf\b", (tmp_path / "a.html").read_text())


def test_names_cannot_steer_a_terminal(load, tmp_path):
    table = load.raw("--merge", edited(tmp_path, model="a\x1b[2Jb"), "--max-errors=1").stdout
    assert table.startswith("a?[2Jb at ")
