"""config/haproxy.cfg, with the real HAProxy."""

import importlib
import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deploy.cluster import TOKEN, Cluster, infer
from onnx import helper
from support import models
from support.daemon import eventually
from support.wire import Client, Refused

X = np.ones((1, 4), np.float32)


@pytest.fixture
def cluster(start_daemon, tiny, tmp_path):
    """Its model `counter` answers with the sum of an episode's inputs."""
    nodes = [helper.make_node("Add", ["total", "obs"], ["next"]), helper.make_node("Identity", ["next"], ["sum"])]
    ports = [models.port(name, ["N", 4]) for name in ("obs", "total", "sum", "next")]
    models.save(tmp_path / "counter.onnx", nodes, ports[:2], ports[2:])
    (tmp_path / "p.yaml").write_text("models: {counter: {file: counter.onnx, state: [{input: total, output: next}]}}")
    with Cluster() as cluster:
        cluster.start(start_daemon, tmp_path, "--config", tmp_path / "p.yaml", tiny.file)
        yield cluster


def test_the_token_is_still_needed(cluster):
    assert infer(cluster.connect_http(), "tiny", X, token="another-0123456789")[0] == 401
    with Client(f"tcp:{cluster.tunnel}") as client, pytest.raises(Refused, match="token"):
        client.predict("tiny", X)


def test_replicas_restarted_in_turn_fail_no_request(build, cluster, tiny):
    is_over = threading.Event()

    def call_over_http(connection, is_binary):
        calls = 0
        while not is_over.is_set():
            status, answer = infer(connection, "tiny", X, is_binary=is_binary)
            assert status == 200, answer
            models.assert_close(answer["outputs"][0]["data"], tiny.reference(X)[0])
            calls += 1
        return calls

    options = f"tiny --json --address tcp:{cluster.tunnel} -c 4 --think 200us --warmup 0 --duration 1h --timeout 60"
    environment = os.environ | {"PREDICTD_TOKEN_FILE": str(cluster.token_file)}
    load = subprocess.Popen([build / "bin/predictload", *options.split()], stdout=subprocess.PIPE, env=environment)
    with load, ThreadPoolExecutor() as threads:
        callers = [threads.submit(call_over_http, cluster.connect_http(), is_binary) for is_binary in (False, True)]
        try:
            eventually(
                lambda: (
                    sum(w.connections for r in cluster.replicas for w in r.status().workers if not w.serves_http) >= 6
                )
            )
            for replica in cluster.replicas:
                eventually(lambda r=replica: r.requests("tiny") > 100 or any(caller.done() for caller in callers))
                replica.daemon.stop()
                replica.await_verdict("DOWN")
                replica.start()
                replica.await_verdict("UP")
        finally:
            is_over.set()
            load.send_signal(signal.SIGINT)
        report = json.load(load.stdout)
    assert report["requests"] > 0 == report["errors"], report
    assert all(caller.result() > 0 for caller in callers)


def test_a_killed_replica_ends_only_its_own_sequences(cluster):
    doomed, connection = cluster.replicas[0], cluster.connect_http()
    ids = [1, 10, 2**62, 2**62 + 1, "0x", "left", 2**64 - 2, 2**64 - 3]

    def step(number, **flags):
        is_binary = ids.index(number) % 4 < 2
        status, answer = infer(connection, "counter", X, is_binary=is_binary, sequence_id=number, **flags)
        return answer["outputs"][0]["data"][0] if status == 200 else answer["error"]

    lost = []
    for number in ids:
        before = doomed.requests("counter")
        assert [step(number, sequence_start=True), step(number, sequence_start=False), step(number)] == [1, 2, 3]
        lost += [number] * (doomed.requests("counter") > before)
    assert 0 < len(lost) < len(ids)

    doomed.daemon.kill()
    gone = "the replica that had this sequence has gone; start it again"
    assert [step(number) for number in ids] == [gone if number in lost else 4 for number in ids]
    assert [step(lost[0], sequence_start=True), step(lost[0])] == [1, 2]

    doomed.await_verdict("DOWN")
    doomed.start()
    doomed.await_verdict("UP")
    assert step(lost[0]) == 3
    assert "sequence" in step(lost[1])


def test_a_sequence_that_never_started_is_refused_and_an_id_of_zero_is_none(cluster):
    connection = cluster.connect_http()
    status, answer = infer(connection, "counter", X, sequence_id=7)
    assert (status, answer["error"]) == (400, "the balancer does not know this sequence; start it again")
    assert [infer(connection, "tiny", X, sequence_id=none)[0] for none in (0, "")] == [200, 200]


def test_a_request_too_large_to_look_through_must_be_binary(cluster):
    rows = np.ones((100_000, 4), np.float32)
    assert infer(cluster.connect_http(), "tiny", rows, is_binary=True)[0] == 200
    assert infer(cluster.connect_http(), "tiny", rows[:48_000]) == (
        413,
        {"error": "the JSON is too long for the balancer; send binary tensors"},
    )


@pytest.mark.release
def test_a_killed_replica_ends_only_its_own_episodes(build, cluster, monkeypatch):
    monkeypatch.syspath_prepend(build / "python")
    predictd = importlib.import_module("predictd")
    doomed, lost, kept = cluster.replicas[0], [], []

    for _ in range(4):
        before = doomed.requests("counter")
        client = cluster.enter_context(predictd.connect(f"tcp:{cluster.tunnel}", token=TOKEN))
        episode = client.model("counter").episode()
        assert episode.step(X)[0, 0] == 1
        (lost if doomed.requests("counter") > before else kept).append(episode)
    assert lost and kept

    doomed.daemon.kill()
    for episode in kept:
        assert episode.step(X)[0, 0] == 2
    for episode in lost:
        with pytest.raises(predictd.EpisodeError, match="lost"):
            episode.step(X)
        episode.reset()
        assert episode.step(X)[0, 0] == 1
