"""Clients that die, never read or crawl. The others must not notice."""

import contextlib
import random
import time

import numpy as np
import pytest
from onnx import helper
from soak import models, usage
from support import models as onnx_models
from support.daemon import eventually
from support.ring import RingClient
from support.web import Web, inference
from support.wire import Client, encode, outputs_of, prediction_frame

X = np.arange(8, dtype=np.float32)[None]
Y = np.maximum(X @ models.weights("small", 1, 0), 0) @ models.weights("small", 1, 1)


def connect(daemon, carrier, token):
    client = RingClient(daemon.unix) if carrier == "shm" else Client(getattr(daemon, carrier))
    client.ask(authenticate={"token": token})
    return client


def kill_drivers(drive, address, seeds):
    for seed in seeds:
        victim = drive(f"--seed={seed}", "--rate=1000M", address)
        time.sleep(random.Random(seed).uniform(0, 0.01))
        victim.process.kill()
        victim.process.wait()


@pytest.mark.parametrize("carrier", ["shm", "unix", "tcp", "http"])
def test_clients_killed_at_random_instants_leave_nothing_behind(daemon, drive, unnoticed, carrier):
    with unnoticed(daemon, "--publish-every=5ms", episodes_stay=carrier == "http"):  # a sequence has no connection
        kill_drivers(drive, getattr(daemon, carrier), range(1, 9))


@pytest.fixture
def fan(tmp_path):
    """A model that answers one number with a MiB."""
    ports = [onnx_models.port("x", ["N", 1])], [onnx_models.port("y", ["N", 2**18])]
    nodes = [helper.make_node("Expand", ["x", "shape"], ["y"])]
    return onnx_models.save(tmp_path / "fan.onnx", nodes, *ports, shape=np.array([1, 2**18]))


@pytest.mark.release
def test_clients_that_never_read_are_dropped_and_memory_comes_back_under_load(start, fan, token):
    def served_and(condition):
        np.testing.assert_array_equal(other.predict("small", X), Y)
        return condition

    daemon = start("--stall-timeout-ms=100", "--workers=1", fan)
    before = usage.measure(daemon.pid).memory_kib
    with contextlib.ExitStack() as stack:
        other = stack.enter_context(Client(daemon.unix))
        for carrier in "shm", "unix", "tcp":
            deaf = stack.enter_context(connect(daemon, carrier, token))
            deaf.send(*(prediction_frame("fan", X[:, :1]) for _ in range(40)))
        eventually(lambda: served_and(daemon.log().count("does not read its replies") == 3))
        eventually(lambda: served_and(usage.measure(daemon.pid).memory_kib < before + 8192))


def test_clients_that_send_a_byte_at_a_time_are_answered_and_delay_nobody(start, unnoticed, token):
    daemon = start()
    frame = prediction_frame("small", X)
    frame.id = 7
    with unnoticed(daemon), contextlib.ExitStack() as stack:
        shm, unix, tcp = (stack.enter_context(connect(daemon, name, token)) for name in ("shm", "unix", "tcp"))
        web, other = stack.enter_context(Web(daemon.http)), stack.enter_context(Client(daemon.unix))
        request = inference("small", {"x": X}, headers={"Authorization": f"Bearer {token}"})
        senders = [(send, encode(frame)) for send in (shm.send_record, unix.socket.sendall, tcp.socket.sendall)]
        for place in range(len(request)):
            for send, message in [*senders, (web.send, request)]:
                if place < len(message):
                    send(message[place : place + 1])
            np.testing.assert_array_equal(other.predict("small", X), Y)
        for answer in [*(outputs_of(client.receive())[0] for client in (shm, unix, tcp)), web.receive().outputs["y"]]:
            np.testing.assert_array_equal(answer, Y)
