"""/metrics, as Prometheus reads it."""

import contextlib
import json
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from support.daemon import eventually
from support.web import LISTEN, Web
from support.wire import Client, Refused

ROOT = Path(__file__).resolve().parents[2]
ROW = np.ones((1, 4), np.float32)
TOKEN = "0123456789abcdef0123456789abcdef"


def page(daemon, headers=None):
    with Web(daemon.http) as web:
        response = web.get("/metrics", headers)
    assert (response.status, response.headers["Content-Type"]) == (200, "text/plain; version=0.0.4; charset=utf-8")
    return response.body.decode()


def scrape(daemon, headers=None):
    lines = (line.rpartition(" ") for line in page(daemon, headers).splitlines() if not line.startswith("#"))
    return {series.removeprefix("predictd_"): float(value) for series, _, value in lines}


def matching(samples, pattern):
    return {series: value for series, value in samples.items() if value and re.match(pattern, series)}


@pytest.fixture
def daemon(start_daemon, model):
    return start_daemon(LISTEN, model)


def test_promtool_accepts_it_whatever_the_models_are_called(daemon, model, promtool):
    name = 'a"} 1 \\n é\\'
    with Client(daemon.unix) as client:
        client.publish(name, file=model.read_bytes())
        client.predict(name, ROW)
    promtool("check", "metrics", text=page(daemon))
    assert scrape(daemon)[f"requests_total{{model={json.dumps(name, ensure_ascii=False)}}}"] == 1


def test_requests_and_errors_are_counted_by_model_and_cause_on_every_carrier(daemon):
    before = scrape(daemon)
    with Client(daemon.unix) as client, Web(daemon.http) as web:
        client.predict("tiny", ROW.repeat(3, 0), timed=True)
        assert web.infer("tiny", {"obs": ROW}).status == 200
        for name, x in ("tiny", ROW[:, :3]), ("absent", ROW):
            with pytest.raises(Refused):
                client.predict(name, x)
            assert web.infer(name, {"obs": x}).status in {400, 404}
    after = scrape(daemon)
    assert list(after) == list(before)
    assert matching(after, r"\w*(requests|errors|rows)_total") == {
        'requests_total{model="tiny"}': 4,
        'rows_total{model="tiny"}': 4,
        'request_errors_total{cause="bad_input",model="tiny"}': 2,
        'errors_total{cause="bad_input"}': 2,
        'errors_total{cause="unknown_model"}': 2,
    }
    assert [after[f'batch_rows_bucket{{model="tiny",le="{rows}"}}'] for rows in (1, 2, 4)] == [1, 1, 2]
    assert after['queue_seconds_count{model="tiny"}'] == after['compute_seconds_count{model="tiny"}'] == 2
    assert after['worker_busy_seconds_total{worker="0"}'] > 0
    resident_kib = int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[0])
    assert after["process_resident_memory_bytes"] == pytest.approx(resident_kib * 1024, rel=0.25)


def test_refused_connections_and_tokens_are_counted(start_daemon, model, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "token").chmod(0o600)
    daemon = start_daemon(LISTEN, f"--token-file={tmp_path / 'token'}", "--max-connections=8", model)
    with Client(daemon.tcp) as stranger, pytest.raises(Refused):
        stranger.ask(authenticate={"token": b"wrong"})
    with Web(daemon.http) as web:
        assert web.get("/metrics").status == 401
    with contextlib.ExitStack() as stack:
        *_, last = (stack.enter_context(Client(daemon.unix)) for _ in range(9))
        assert "max_connections" in last.receive().reply.error.message

    def counted():
        with contextlib.suppress(AssertionError, ConnectionError):  # until the connections have gone
            return scrape(daemon, {"Authorization": f"Bearer {TOKEN}"})

    samples = eventually(counted)
    assert sum(matching(samples, '.*cause="denied"').values()) == 2
    assert samples['connections_dropped_total{cause="overloaded"}'] >= 1


def test_failed_changes_are_counted_and_counts_outlive_versions(start_daemon, model, tmp_path):
    file = tmp_path / model.name
    file.write_bytes(model.read_bytes())
    daemon = start_daemon(LISTEN, file)
    with Client(daemon.unix) as client:
        client.predict("tiny", ROW)
        client.publish("tiny", file=model.read_bytes())
        with pytest.raises(Refused):
            client.publish("tiny", file=b"junk")
    for content, has_failed in (b"junk", 1), (model.read_bytes(), 0):
        file.write_bytes(content)
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda expected=has_failed: scrape(daemon)["last_reload_failed"] == expected)
    samples = scrape(daemon)
    assert list(matching(samples, "publishes|reloads").values()) == [1, 1, 1, 1]
    assert (samples['model_version{model="tiny"}'], samples['requests_total{model="tiny"}']) == (2, 1)


def test_manual_lists_every_family_and_the_alerts_use_no_other(daemon):
    families = set(re.findall(r"# TYPE (\w+)", page(daemon)))
    listed = set(re.findall(r"`(\w+)[`{]", (ROOT / "docs/monitoring.md").read_text()))
    assert {family.removeprefix("predictd_") for family in families} <= listed
    used = re.findall(r"predictd_\w+", (ROOT / "config/alerts.yaml").read_text())
    assert {name.removesuffix("_bucket") for name in used} <= families
