"""Shared memory, with a client that cannot be trusted."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest
from support.daemon import eventually
from support.models import assert_close
from support.ring import RingClient
from support.wire import Client, Refused

ROW = np.ones((1, 4), np.float32)


def mapped_rings(daemon):
    return Path(f"/proc/{daemon.pid}/maps").read_text().count("predictd-rings")


def test_rings_carry_the_same_frames(daemon, zoo, random):
    with RingClient(daemon.unix) as client, Client(daemon.unix) as other:
        for rows in 1, 3, 3000:
            x = random.standard_normal((rows, 4), np.float32)
            np.testing.assert_array_equal(client.predict("tiny", x), other.predict("tiny", x))
        with pytest.raises(Refused, match="once"):
            client.ask(open_ring={})


def test_rings_need_a_unix_socket(daemon):
    with Client(daemon.tcp) as client, pytest.raises(Refused, match="Unix socket"):
        client.ask(open_ring={})


def test_memory_cannot_be_resized(daemon):
    with RingClient(daemon.unix) as client:
        for size in 0, 2**30:
            with pytest.raises(PermissionError):
                os.ftruncate(client.descriptor, size)


def test_scribbling_harms_only_the_scribbler(daemon, zoo, random):
    with RingClient(daemon.unix) as bystander:
        for attempt in range(40):
            with RingClient(daemon.unix) as vandal, contextlib.suppress(ConnectionError):
                vandal.predict("tiny", ROW)
                # Small words pass for sizes of records and frames, and so get further than large ones.
                noise = random.integers(0, 2 ** (4 + attempt % 29), len(vandal.memory) // 4, np.uint32)
                vandal.memory[:] = noise.tobytes()
                vandal.wake()
                assert_close(bystander.predict("tiny", ROW), zoo.tiny(ROW))
        eventually(lambda: mapped_rings(daemon) == 1)


def test_quiet_rings_among_many_still_wake_the_daemon(daemon, zoo):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(RingClient(daemon.unix)) for _ in range(50)]
        for client in clients * 2:
            assert_close(client.predict("tiny", ROW), zoo.tiny(ROW))
    eventually(lambda: mapped_rings(daemon) == 0)
