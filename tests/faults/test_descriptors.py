"""A daemon that has used up its descriptors."""

import contextlib
import resource
import time
from pathlib import Path

import numpy as np
import pytest
from soak import models, usage
from support.daemon import eventually
from support.ring import RingClient
from support.web import Web
from support.wire import Client, Refused

X = np.ones((1, 8), np.float32)


@contextlib.contextmanager
def exhausted(daemon):
    """Crowds it with more connections than it may have descriptors, and gives those."""
    _, most = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    limit = usage.measure(daemon.pid).descriptors + 16
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (limit, most))
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(Client(daemon.unix)) for _ in range(32)]
        eventually(lambda: "cannot accept" in daemon.log())
        yield crowd


def test_its_clients_are_served_and_what_needs_a_descriptor_says_so(start, tmp_path):
    daemon = start()
    file = models.save(tmp_path, "filed", 2).read_bytes()
    with Client(daemon.unix) as client, RingClient(daemon.unix) as ring:
        answer = client.predict("filed", X)
        with exhausted(daemon):
            for refused in (
                lambda: client.ask(open_ring={}),
                lambda: client.ask(reload={}),
                lambda: client.publish("filed", file=b"PK\3\4"),  # plain ONNX needs no import program
            ):
                with pytest.raises(Refused, match="Too many open files"):
                    refused()
            for served in client, ring:
                np.testing.assert_array_equal(served.predict("filed", X), answer)
            assert len(client.predict("policy", X, sampling={})) == 2  # which is compiled on demand
        eventually(lambda: sum(worker.connections for worker in client.status().workers) == 2)
        with Client(daemon.unix) as newcomer:
            newcomer.status()
        assert client.publish("filed", file=file).version == 2


def test_those_who_wait_to_connect_get_their_turn_without_a_spin(start, token):
    def main_thread_runs():
        return int(Path(f"/proc/{daemon.pid}/task/{daemon.pid}/schedstat").read_text().split()[0])

    daemon = start()
    before = usage.measure(daemon.pid).descriptors
    with exhausted(daemon) as crowd, Client(daemon.tcp) as remote, Web(daemon.http) as web:
        busy_ns = main_thread_runs()
        time.sleep(0.3)
        assert main_thread_runs() - busy_ns < 100e6
        for client in crowd:
            assert client.predict("small", X).shape == (1, 4)
            client.close()
        remote.ask(authenticate={"token": token})
        assert web.get("/v2/health/ready").status == 200
    eventually(lambda: usage.measure(daemon.pid).descriptors == before)
