"""Swapping models under their clients."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper
from support import models
from support.daemon import eventually
from support.models import port
from support.wire import Client, Refused, outputs_of, prediction_frame, update_frame, value

ONE = np.ones((1, 1), np.float32)


def save_affine(path, a, b):
    """y = a * x + b, for rows of any length."""
    nodes = [helper.make_node("Mul", ["x", "a"], ["ax"]), helper.make_node("Add", ["ax", "b"], ["y"])]
    return models.save(
        path, nodes, [port("x", ["N", "T"])], [port("y", ["N", "T"])], a=np.float32([a]), b=np.float32([b])
    )


def weights(**values):
    return [value(np.float32([number]), name) for name, number in values.items()]


@pytest.fixture
def daemon(start_daemon, tmp_path):
    return start_daemon("--workers=2", save_affine(tmp_path / "m.onnx", 1, 1000))


@pytest.fixture
def client(daemon):
    with Client(daemon.unix) as client:
        yield client


def test_each_reply_comes_from_the_one_version_that_it_names(daemon, client):
    done = threading.Event()

    def act(rows):
        versions = []
        with Client(daemon.unix) as actor:
            while not done.is_set():
                reply = actor.exchange(prediction_frame("m", np.ones((rows, 3), np.float32)))
                versions.append(reply.reply.prediction.version)
                assert (outputs_of(reply)[0] == 1001 * versions[-1]).all()
        return versions

    with ThreadPoolExecutor() as threads:
        actors = [threads.submit(act, rows) for rows in (1, 5, 300_000)]
        try:
            for version in range(2, 150):
                assert client.publish("m", weights=weights(a=version, b=1000 * version)).version == version
                assert client.predict("m", ONE).item() == 1001 * version
        finally:
            done.set()
        assert all(actor.result() == sorted(actor.result()) for actor in actors)


def test_model_is_added_replaced_and_unloaded(client, zoo):
    assert client.publish("new", file=zoo.files["tiny"].read_bytes()).version == 1
    assert client.publish("new", file=zoo.files["lookup"].read_bytes()).inputs[0].name == "index"
    assert client.predict("new", [4]).item() == 8
    client.ask(unload={"model": "new"})
    for request in lambda: client.predict("new", [4]), lambda: client.ask(unload={"model": "new"}):
        with pytest.raises(Refused, match='no model named "new"'):
            request()
    assert client.publish("new", file=zoo.files["tiny"].read_bytes()).version == 3


@pytest.mark.parametrize(
    ("update", "words"),
    [
        ({"weights": weights(a=2, c=3)}, '"c"'),
        ({"weights": [*weights(a=2), value(np.zeros(2), "b")]}, '"b"'),
        ({"weights": weights(a=2), "graph": 1}, "another graph"),
        ({"weights": weights(a=2), "probe_inputs": [value(ONE)], "probe_outputs": [value(ONE * 1005)]}, "as 1002"),
        ({"weights": weights(a=2), "probe_inputs": [value(ONE)]}, "0 outputs"),
        ({"weights": weights(a=2), "agent": {"state": [{"input": "h", "output": "y"}]}}, '"h"'),
        ({"file": b"not a model"}, "cannot publish"),
        ({}, "empty"),
    ],
)
def test_bad_update_leaves_the_old_version_serving(client, update, words):
    with pytest.raises(Refused, match=words):
        client.publish("m", **update)
    assert client.predict("m", ONE).item() == 1001

    graph = client.ask(list_models={}).models.models[0].graph
    good = {"probe_inputs": [value(ONE)], "probe_outputs": [value(ONE * 1002)], "graph": graph}
    published = client.publish("m", weights=weights(a=2), **good)
    assert (published.version, published.graph) == (2, graph)


def test_published_file_cannot_make_the_daemon_read_another(client, tmp_path):
    path = save_affine(tmp_path / "outer.onnx", 7, 7)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="secret", size_threshold=0)
    with pytest.raises(Refused, match="secret"):
        client.publish("m", file=path.read_bytes())


def test_tcp_clients_may_not_change_models(daemon):
    with Client(daemon.tcp) as client:
        for request in lambda: client.publish("m", weights=weights(a=2)), lambda: client.ask(unload={"model": "m"}):
            with pytest.raises(Refused) as refusal:
                request()
            assert refusal.value.code == "DENIED"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_other_users_may_publish_only_if_the_settings_name_them(start_daemon, tmp_path):
    daemon = start_daemon("--socket-mode=0666", "--publishers=4001", save_affine(tmp_path / "m.onnx", 1, 0))
    daemon.folder.chmod(0o755)

    def connect_as(uid):
        os.seteuid(uid)
        try:
            return Client(daemon.unix)
        finally:
            os.seteuid(0)

    with connect_as(4001) as trainer, connect_as(4002) as actor:
        trainer.publish("m", weights=weights(a=2))
        with pytest.raises(Refused, match="user 4002 may not"):
            actor.publish("m", weights=weights(a=3))
        assert actor.predict("m", ONE).item() == 2


def test_reload_keeps_what_was_published_until_the_file_changes(start_daemon, tmp_path, zoo):
    save_affine(tmp_path / "m.onnx", 1, 0)
    config = tmp_path / "predictd.yaml"
    config.write_text("models: {m: m.onnx}")
    daemon = start_daemon("--config", config)

    def answer_after_reload():
        reloads = daemon.log().count("reloaded")
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: daemon.log().count("reloaded") > reloads)
        with Client(daemon.unix) as fresh:
            assert fresh.predict("extra", [4]).item() == 8
            return fresh.predict("m", ONE).item()

    with Client(daemon.unix) as client:
        client.publish("m", weights=weights(a=2), agent={"normalize": [{"mean": [-9]}]})
        client.publish("extra", file=zoo.files["lookup"].read_bytes())
    (tmp_path / "m.onnx").touch()
    assert answer_after_reload() == 20
    config.write_text("models: {m: {file: m.onnx, math: blas}}")
    assert answer_after_reload() == 20
    save_affine(tmp_path / "m.onnx", 3, 0)
    assert answer_after_reload() == 3
    with Client(daemon.unix) as client:
        client.ask(unload={"model": "m"})
        with pytest.raises(Refused, match='no model named "m"'):
            answer_after_reload()
        client.publish("m", file=save_affine(tmp_path / "other.onnx", 4, 0).read_bytes())
    assert answer_after_reload() == 4


def test_publisher_that_dies_or_meets_sigterm_harms_nothing(daemon, client, zoo):
    frame = update_frame("other", file=zoo.files["wide"].read_bytes())
    with Client(daemon.unix) as doomed:
        doomed.send(frame)
    eventually(lambda: len(client.ask(list_models={}).models.models) == 2)
    client.send(update_frame("m", weights=weights(a=2)))
    daemon.stop()
    assert client.receive().reply.models.models[0].version == 2
