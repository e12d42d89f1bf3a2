"""What the daemon tells systemd, and the sockets that it takes from it."""

import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from deploy.freeze import frozen, workers_of
from onnx import helper
from support import models
from support.daemon import eventually
from support.wire import Client, Refused, outputs_of, prediction_frame

X = np.ones((1, 4), np.float32)
TOKEN = "predict-0123456789"
WATCHED = {"WATCHDOG_USEC": "200000"}


def test_it_is_ready_only_once_its_models_are_and_asks_for_time_until_then(manager, tiny, tmp_path):
    slow_file = tmp_path / "tiny.onnx"
    os.mkfifo(slow_file)
    address = manager.listen_on_path()

    with Client(address) as early:
        early.send(prediction_frame("tiny", X))
        manager.start(slow_file, **WATCHED)
        notices = [manager.hear() for _ in range(6)]
        slow_file.write_bytes(tiny.file.read_bytes())
        assert sum("EXTEND_TIMEOUT_USEC" in notice for notice in notices) >= 3
        assert not any("READY" in notice for notice in notices)
        assert manager.hear_of("READY")["STATUS"] == "Serving"
        models.assert_close(outputs_of(early.receive())[0], tiny.reference(X))
    assert [manager.hear() for _ in range(2)] == 2 * [{"WATCHDOG": "1"}]


def test_a_bad_model_is_never_reported_ready(manager, tmp_path):
    (tmp_path / "bad.onnx").write_text("no model")
    manager.listen_on_path()
    manager.start(tmp_path / "bad.onnx")
    assert manager.process.wait(60) == 1
    assert not any("READY" in notice for notice in manager.hear_all())


def test_a_reload_is_reported_with_its_outcome(manager, tiny, tmp_path):
    config = tmp_path / "two\nREADY=0.yaml"
    config.write_text("{}")
    manager.listen_on_path()
    manager.start("--config", config, tiny.file)
    manager.hear_of("READY")

    def reload(text):
        config.write_text(text)
        manager.process.send_signal(signal.SIGHUP)
        assert manager.hear()["RELOADING"] == "1"
        notice = manager.hear_of("READY")
        assert notice["READY"] == "1"
        return notice["STATUS"]

    assert 'unknown key "wokers"' in reload("wokers: 1")
    assert reload("{}") == "Serving"


def test_stopping_asks_for_the_time_to_drain(manager, tiny):
    manager.listen_on_path()
    manager.start("--drain-timeout-ms=600000", tiny.file)
    manager.hear_of("READY")
    manager.process.terminate()
    assert int(manager.hear_of("STOPPING")["EXTEND_TIMEOUT_USEC"]) > 600e6
    assert manager.process.wait(60) == 0


def test_a_private_daemon_and_a_check_do_not_speak_for_the_service_around_them(manager, start_daemon, tiny):
    environment = os.environ | {"NOTIFY_SOCKET": manager.notices.getsockname()}
    start_daemon(tiny.file, env=environment).stop()
    subprocess.run([manager.program, "--check", tiny.file], env=environment, check=True)
    assert manager.hear_all() == []


@pytest.mark.parametrize("has_http", [False, True])
def test_the_watchdog_starves_while_one_thread_is_stuck(manager, tiny, has_http):
    """The second worker, or the HTTP thread, which is numbered after the workers."""
    address = manager.listen_on_path()
    if has_http:
        manager.listen_on_port("http")
    manager.start(f"--workers={2 - has_http}", tiny.file, **WATCHED)
    manager.hear_of("READY")
    manager.hear_of("WATCHDOG")

    def is_noticed():
        manager.hear_all()  # or their queue would fill
        return "worker 1 is stuck" in manager.log()[logged:]

    with frozen(workers_of(manager.process.pid)[1]), Client(address) as client:
        logged = len(manager.log())
        eventually(is_noticed)
        manager.hear_all()
        client.predict("tiny", X)
        assert not select.select([manager.notices], [], [], 0.3)[0]
    manager.hear_of("WATCHDOG")


def test_the_watchdog_is_fed_during_one_long_computation(manager, tmp_path):
    nodes = [helper.make_node("MatMul", [f"x{i}", "x0"], [f"x{i + 1}"]) for i in range(2000)]
    shape = [1, 1024, 1024]
    file = models.save(tmp_path / "power.onnx", nodes, [models.port("x0", shape)], [models.port("x2000", shape)])
    address = manager.listen_on_path()
    manager.start("--workers=1", "--drain-timeout-ms=0", file, **WATCHED)
    manager.hear_of("READY")

    with Client(address) as client:
        client.send(prediction_frame("power", np.eye(1024, dtype=np.float32)[None]))
        manager.hear_all()
        for _ in range(8):
            manager.hear_of("WATCHDOG")
        assert not select.select([client.socket], [], [], 0)[0], "it should still be computing"
        manager.stop()
    assert "with requests unanswered" in manager.log()


def test_inherited_sockets_outlast_a_restart_and_keep_their_clients_waiting(manager, tiny):
    addresses = [manager.listen_on_path(), manager.listen_on_port()]
    for _ in range(2):
        clients = [Client(address) for address in addresses]
        manager.start(*(f"--listen={address}" for address in addresses), tiny.file)
        for client in clients:
            with client:
                models.assert_close(client.predict("tiny", X), tiny.reference(X))
        manager.stop()
        assert Path(addresses[0].removeprefix("unix:")).is_socket()


def test_an_inherited_port_beyond_loopback_needs_a_token(manager, tiny):
    manager.listen_on_port(host="0.0.0.0")
    manager.start(tiny.file)
    assert manager.process.wait(60) == 1
    assert "needs a token" in manager.log()


def test_a_reload_cannot_take_the_token_from_a_port_beyond_loopback(manager, tiny, tmp_path):
    config = tmp_path / "p.yaml"
    config.write_text("token_file: token")
    (tmp_path / "token").write_text(TOKEN)
    address = manager.listen_on_port(host="0.0.0.0")
    manager.start("--config", config, tiny.file)
    manager.hear_of("READY")

    config.write_text("{}")
    manager.process.send_signal(signal.SIGHUP)
    assert "needs a token" in manager.hear_of("READY")["STATUS"]
    with Client(address) as client, pytest.raises(Refused, match="token"):
        client.predict("tiny", X)


@pytest.mark.parametrize(
    ("name", "kind", "path", "words"),
    [
        ("a", socket.SOCK_DGRAM, "{}/socket", "ListenStream="),
        ("a", socket.SOCK_STREAM, "\0{}", "a Unix socket with a path"),
        ("http", socket.SOCK_STREAM, "{}/socket", "TCP ports only"),
    ],
)
def test_an_unusable_socket_is_explained(manager, tiny, name, kind, path, words):
    unusable = socket.socket(socket.AF_UNIX, kind)
    unusable.bind(path.format(manager.folder))
    if kind == socket.SOCK_STREAM:
        unusable.listen()
    manager.sockets.append((name, unusable))
    manager.start(tiny.file)
    assert manager.process.wait(60) == 1
    assert words in manager.log()
