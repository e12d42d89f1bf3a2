"""Starting, reloading and stopping, and clients that misbehave."""

import contextlib
import itertools
import os
import signal
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from support import models
from support.daemon import eventually
from support.models import assert_close
from support.wire import Client, encode, outputs_of, pb, prediction_frame

ROW = np.ones((1, 4), np.float32)


def connections(client):
    return sum(worker.connections for worker in client.status().workers)


def try_to_start(build, *arguments):
    return subprocess.run([build / "bin/predictd", *arguments], capture_output=True, text=True, timeout=60)


def test_with_only_a_model_it_listens_where_others_cannot_reach(build, zoo):
    with tempfile.TemporaryDirectory() as runtime:
        env = {key: value for key, value in os.environ.items() if key != "PREDICTD_ADDRESS"}
        env["XDG_RUNTIME_DIR"] = runtime
        path = Path(runtime, "predictd/socket")
        with subprocess.Popen([build / "bin/predictd", zoo.files["tiny"]], env=env, stderr=subprocess.PIPE) as daemon:
            try:
                log = list(itertools.takewhile(lambda line: b"ready" not in line, daemon.stderr))
                listed = subprocess.check_output([build / "bin/predictctl", "models"], env=env, text=True)
                modes = [stat.S_IMODE(place.stat().st_mode) for place in (path.parent, path)]
            finally:
                daemon.terminate()
        assert "tiny" in listed
        assert [line for line in log if b"listening" in line] == [f"predictd: listening on unix:{path}\n".encode()]
        assert modes == [0o700, 0o600]
        assert not path.exists()

        path.parent.chmod(0o777)
        refused = subprocess.run([build / "bin/predictd", zoo.files["tiny"]], env=env, capture_output=True, timeout=60)
        assert refused.returncode == 1
        assert b"only you can enter" in refused.stderr


def test_stale_socket_is_replaced_and_a_live_one_is_not(build, start_daemon, zoo):
    first = start_daemon(zoo.files["tiny"])
    refused = try_to_start(build, "--listen", first.unix, zoo.files["wide"])
    assert refused.returncode == 1
    assert "already listening" in refused.stderr
    with Client(first.unix) as client:
        assert_close(client.predict("tiny", ROW), zoo.tiny(ROW))

    first.kill()
    assert first.path.is_socket()
    with Client(start_daemon(zoo.files["tiny"], path=first.path).unix) as client:
        assert_close(client.predict("tiny", ROW), zoo.tiny(ROW))


def test_ordinary_file_is_never_replaced_by_the_socket(build, zoo):
    with tempfile.NamedTemporaryFile() as file:
        refused = try_to_start(build, "--listen", f"unix:{file.name}", zoo.files["tiny"])
        assert Path(file.name).is_file()
    assert refused.returncode == 1
    assert "not a socket" in refused.stderr


def test_workers_are_pinned(start_daemon, zoo):
    cpu = max(os.sched_getaffinity(0))
    daemon = start_daemon(f"--cpus={cpu}", zoo.files["tiny"])
    threads = Path(f"/proc/{daemon.pid}/task").iterdir()
    workers = [int(thread.name) for thread in threads if (thread / "comm").read_text() == "predictd-worker\n"]
    assert [os.sched_getaffinity(worker) for worker in workers] == [{cpu}]


def test_sigterm_answers_what_was_sent_before_it(start_daemon, zoo, random):
    daemon = start_daemon("--policy=fixed", "--window-us=10000000", zoo.files["tiny"], zoo.files["wide"])
    large = random.standard_normal((300, 8), np.float32)
    with Client(daemon.unix) as client, Client(daemon.tcp) as idle:
        idle.status()
        client.status()
        client.send(prediction_frame("tiny", ROW), prediction_frame("wide", large))
        daemon.stop()
        replies = {reply.id: reply for reply in iter(client.receive, None)}
        assert idle.receive().reply.error.code == pb.UNAVAILABLE
    assert_close(outputs_of(replies[2])[0], zoo.tiny(ROW))
    assert_close(outputs_of(replies[3])[0], zoo.wide(large))
    assert not daemon.path.exists()


def test_drain_waits_until_a_slow_tcp_client_has_its_reply(start_daemon, zoo):
    daemon = start_daemon(zoo.files["echo"])
    x = np.ones((1000, 256), np.float32)
    with Client(daemon.tcp) as client, Client(daemon.unix) as watcher:
        client.send(prediction_frame("echo", x))
        eventually(lambda: watcher.counts("echo").requests == 1)
        daemon.process.terminate()
        assert watcher.receive().id == 0
        with contextlib.suppress(subprocess.TimeoutExpired):
            daemon.process.wait(0.2)
        client.send(prediction_frame("echo", x[:1]))
        np.testing.assert_array_equal(outputs_of(client.receive())[0], -x)


def test_drain_gives_up_on_half_a_frame(start_daemon, zoo):
    daemon = start_daemon("--drain-timeout-ms=50", zoo.files["tiny"])
    with Client(daemon.unix) as client:
        client.status()
        client.socket.sendall(encode(prediction_frame("tiny", ROW))[:10])
        daemon.stop()
    assert "time to drain is over" in daemon.log()


@pytest.mark.parametrize("again", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_signals_at_every_stage_of_stopping_leave_the_status_at_0(start_daemon, zoo, again):
    daemon = start_daemon(zoo.files["tiny"])
    daemon.process.terminate()
    give_up = time.monotonic() + 60  # eventually() pauses for longer than the last stage takes
    while daemon.process.poll() is None and time.monotonic() < give_up:
        daemon.process.send_signal(again)
    assert daemon.process.returncode == 0
    assert not daemon.path.exists()


def test_daemon_goes_when_its_parent_does(start_daemon, zoo):
    daemon = start_daemon(zoo.files["tiny"])
    daemon.lifeline.close()
    assert daemon.process.wait(60) == 0
    assert not daemon.path.exists()


def test_sighup_applies_all_changes_or_none(start_daemon, tmp_path):
    old = models.mlp(tmp_path / "a.onnx", seed=1)
    models.mlp(tmp_path / "b.onnx", seed=2)
    config = tmp_path / "predictd.yaml"
    config.write_text("models: {a: a.onnx, same: b.onnx, gone: b.onnx}")
    daemon = start_daemon("--workers=2", "--config", config)

    def reload(outcome):
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: outcome in daemon.log())
        with Client(daemon.unix) as client:
            versions = {model.name: model.version for model in client.ask(list_models={}).models.models}
            return versions, client.predict("a", ROW)

    new = models.mlp(tmp_path / "a.onnx", seed=3)
    config.write_text("models: {a: a.onnx, same: b.onnx, added: c.onnx}")
    versions, answer = reload("the reload failed")
    assert versions == {"a": 1, "same": 1, "gone": 1}
    assert_close(answer, old(ROW))

    models.mlp(tmp_path / "c.onnx")
    versions, answer = reload("reloaded")
    assert versions == {"a": 2, "same": 1, "added": 1}
    assert_close(answer, new(ROW))


def test_client_that_dies_mid_request_leaves_nothing_behind(start_daemon, zoo):
    daemon = start_daemon(zoo.files["tiny"], zoo.files["wide"], zoo.files["sequence"])
    frames = [prediction_frame("wide", np.zeros((500, 8))), prediction_frame("sequence", np.ones((1, 9)))]
    stream = b"".join(map(encode, frames))
    with Client(daemon.unix) as survivor:
        survivor.status()
        descriptors = len(os.listdir(f"/proc/{daemon.pid}/fd"))
        for size in 0, 2, 30, len(stream) // 2, len(stream):
            for address in daemon.unix, daemon.tcp:
                with Client(address) as doomed:
                    doomed.status()
                    doomed.socket.sendall(stream[:size])
        eventually(lambda: connections(survivor) == 1 and len(os.listdir(f"/proc/{daemon.pid}/fd")) == descriptors)
        assert_close(survivor.predict("tiny", ROW), zoo.tiny(ROW))


def test_client_that_never_reads_is_dropped_within_bounded_memory(start_daemon, zoo):
    daemon = start_daemon("--stall-timeout-ms=100", zoo.files["echo"], zoo.files["tiny"])
    frame = encode(prediction_frame("echo", np.ones((60, 256), np.float32)))
    sent = 0
    with Client(daemon.unix) as deaf, Client(daemon.unix) as other:
        with contextlib.suppress(ConnectionError):
            while sent < 2**30:
                deaf.socket.sendall(frame)
                sent += len(frame)
        assert sent < 32 * 2**20
        assert_close(other.predict("tiny", ROW), zoo.tiny(ROW))
    assert "does not read its replies" in daemon.log()


def test_client_that_dies_with_replies_still_in_the_kernel_is_let_go(start_daemon, zoo):
    daemon = start_daemon("--stall-timeout-ms=1000000", zoo.files["echo"])
    with Client(daemon.unix) as watcher:
        with Client(daemon.tcp) as dying:
            dying.send(prediction_frame("echo", np.ones((300, 256), np.float32)))
            dying.socket.shutdown(socket.SHUT_WR)
            eventually(lambda: watcher.counts("echo").requests == 1)
            watcher.status()
        eventually(lambda: connections(watcher) == 1)


def test_unfinished_requests_cost_only_what_has_come_and_not_for_long(start_daemon, zoo):
    daemon = start_daemon("--workers=1", "--max-queued-mb=64", "--stall-timeout-ms=100", zoo.files["tiny"])
    with contextlib.ExitStack() as stack:
        honest, *stalled = (stack.enter_context(Client(daemon.unix)) for _ in range(6))
        for client in stalled:
            client.socket.sendall((2**28).to_bytes(4, "little"))
        stalled[0].socket.sendall(bytes(17 * 2**20))
        assert honest.predict("tiny", np.zeros((5000, 4))).shape == (5000, 2)
        assert stalled[0].receive() is None
        eventually(lambda: connections(honest) == 5)


def test_stuck_clients_cannot_hold_the_queue_for_ever(start_daemon, zoo):
    daemon = start_daemon("--workers=1", "--max-queued-mb=8", "--stall-timeout-ms=100", zoo.files["echo"])
    x = np.ones((1000, 256), np.float32)
    with contextlib.ExitStack() as stack:
        honest, *stuck = (stack.enter_context(Client(daemon.unix)) for _ in range(12))
        for client in stuck:
            client.send(prediction_frame("echo", x))

        def is_served():
            honest.send(prediction_frame("echo", x))
            return honest.receive().reply.HasField("prediction")

        eventually(lambda: "does not read its replies" in daemon.log())
        eventually(is_served)


def test_connection_past_the_limit_is_told_so(start_daemon, zoo):
    daemon = start_daemon("--max-connections=2", "--auth-timeout-ms=100", zoo.files["tiny"])
    with Client(daemon.unix) as first, Client(daemon.unix), Client(daemon.unix) as third:
        assert "max_connections" in third.receive().reply.error.message
        assert third.receive() is None
        assert_close(first.predict("tiny", ROW), zoo.tiny(ROW))


def test_operator_can_see_a_full_daemon_and_raise_its_limit(build, start_daemon, zoo, tmp_path):
    def control(*words):
        command = [build / "bin/predictctl", f"--address={daemon.shm}", *words]
        return subprocess.check_output(command, text=True)

    (config := tmp_path / "predictd.yaml").write_text("max_connections: 1")
    daemon = start_daemon("--config", config, "--auth-timeout-ms=1000000", zoo.files["tiny"])
    with Client(daemon.unix) as first:
        first.status()
        with Client(daemon.unix) as simulator:
            simulator.send(prediction_frame("tiny", ROW))
            assert "max_connections" in simulator.receive().reply.error.message
            assert simulator.receive() is None
        assert "tiny" in control("status")
        config.write_text("max_connections: 10")
        control("reload")
        with Client(daemon.unix) as second:
            assert_close(second.predict("tiny", ROW), zoo.tiny(ROW))


def test_operator_has_places_whatever_else_is_past_the_limit(build, start_daemon, zoo, tmp_path):
    def set_limit(limit):
        config.write_text(f"max_connections: {limit}")
        subprocess.check_output([build / "bin/predictctl", f"--address={daemon.shm}", "reload"])

    (config := tmp_path / "predictd.yaml").write_text("max_connections: 20")
    daemon = start_daemon(
        "--config", config, "--auth-timeout-ms=1000000", "--listen=http:127.0.0.1:0", zoo.files["tiny"]
    )
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(Client(daemon.unix)).status()
        for _ in range(10):
            stack.enter_context(socket.create_connection(("127.0.0.1", int(daemon.http.rpartition(":")[2]))))
        set_limit(5)
        set_limit(30)
        assert_close(stack.enter_context(Client(daemon.unix)).predict("tiny", ROW), zoo.tiny(ROW))


def test_many_connections_are_all_served(daemon, zoo):
    sockets = 500
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(daemon.unix)) for _ in range(sockets)]
        for number, client in enumerate(clients):
            client.send(prediction_frame("tiny", ROW * number / sockets))
        answers = np.concatenate([outputs_of(client.receive())[0] for client in clients])
    assert_close(answers, zoo.tiny(ROW * np.arange(sockets)[:, None] / sockets))


def test_idle_daemon_is_never_scheduled(start_daemon, zoo):
    daemon = start_daemon(zoo.files["tiny"])

    def runs():
        return [
            (thread / "schedstat").read_text()
            for thread in Path(f"/proc/{daemon.pid}/task").iterdir()
            if (thread / "comm").read_text() == "predictd-worker\n"
        ]

    def stays_asleep():
        before = runs()
        time.sleep(0.3)
        return before == runs()

    with Client(daemon.unix) as client:
        client.predict("tiny", ROW)
        eventually(stays_asleep)
