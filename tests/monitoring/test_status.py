"""The counts, as a program and as `predictctl status` see them."""

import json
import subprocess

import numpy as np
import pytest
from support.wire import Client, prediction_frame

ROW = np.ones((1, 4), np.float32)


def total(buckets):
    return sum(bucket.count for bucket in buckets)


def quantile_us(times_ns, quantile):
    return np.quantile(times_ns, quantile, method="inverted_cdf") / 1000


@pytest.fixture
def daemon(start_daemon, model):
    return start_daemon("--workers=1", "--max-batch=1", model)


@pytest.fixture
def status(build, daemon):
    return [build / "bin/predictctl", "status", "--address", daemon.unix]


def test_sampled_times_stand_for_all_runs(daemon):
    with Client(daemon.unix) as client:
        client.send(*(prediction_frame("tiny", ROW) for _ in range(500)))
        assert all(client.receive().reply.HasField("prediction") for _ in range(500))
        counts = client.counts("tiny")
    assert (counts.requests, counts.batches, counts.queued) == (500, 500, 0)
    assert 500 - 17 < total(counts.queue_times) == total(counts.compute_times) <= 500


def test_percentiles_agree_with_the_times_in_the_replies(daemon, status):
    with Client(daemon.unix) as client:
        frames = [prediction_frame("tiny", ROW.repeat(rows, 0), timed=True) for rows in [*range(1, 100), 200_000]]
        replies = [client.exchange(frame) for frame in frames]
        assert client.counts("tiny").compute_ns == sum(reply.compute_ns for reply in replies)
    report = json.loads(subprocess.check_output([*status, "--json", "--interval=0"]))
    for kind in "queue", "compute":
        times = [getattr(reply, f"{kind}_ns") for reply in replies]
        for percent in 50, 99:
            expected = pytest.approx(quantile_us(times, percent / 100), rel=0.25, abs=0.125)
            assert report["models"][0][f"{kind}_p{percent}_us"] == expected
    assert report["workers"][0]["busy_percent"] > 0


def test_watch_puts_each_request_in_one_interval(daemon, status):
    watch = subprocess.Popen([*status, "--json", "--watch", "--interval=0.02"], stdout=subprocess.PIPE)
    with watch, Client(daemon.unix) as client:
        try:
            reports = map(json.loads, watch.stdout)
            next(reports)
            for _ in range(30):
                client.predict("tiny", ROW, timed=True)
            seen = 0
            while seen < 29.5:
                report = next(reports)
                seen += report["models"][0]["requests_per_s"] * report["interval_us"] / 1e6
            (idle,) = next(reports)["models"]
        finally:
            watch.kill()
    assert seen == pytest.approx(30, abs=0.01)
    assert (idle["requests"], idle["requests_per_s"], idle["compute_p99_us"]) == (30, 0, None)


def test_unloading_a_published_model_ends_its_counts(daemon, model):
    with Client(daemon.unix) as client:
        for version in 1, 2:
            assert client.publish("opponent", file=model.read_bytes()).version == version
            client.predict("opponent", ROW)
            assert client.counts("opponent").requests == 1
            client.ask(unload={"model": "opponent"})


def test_watch_needs_an_interval(status):
    assert subprocess.run([*status, "--watch", "--interval=0"], capture_output=True).returncode == 2


def test_the_http_thread_is_listed_after_the_workers(build, start_daemon):
    daemon = start_daemon("--workers=2", "--listen=http:127.0.0.1:0")
    report = json.loads(subprocess.check_output([build / "bin/predictctl", "status", "-a", daemon.unix, "-j", "-i0"]))
    assert [worker["serves_http"] for worker in report["workers"]] == [False, False, True]
