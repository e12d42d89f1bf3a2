"""Nothing is allocated or locked, and no thread is woken, between a cheap request and its reply."""

import os

import numpy as np
import pytest
from support.ring import RingClient
from support.wire import Client, Refused, prediction_frame

pytestmark = pytest.mark.release


def test_cheap_requests_neither_allocate_nor_lock(build, start_daemon, zoo, tmp_path):
    counts = np.memmap(tmp_path / "counts", np.uint64, "w+", shape=2)
    env = os.environ | {"LD_PRELOAD": str(build / "lib/libcall_counter.so"), "CALL_COUNTS": str(counts.filename)}
    daemon = start_daemon(*zoo.files.values(), env=env)

    with Client(daemon.unix) as unix, Client(daemon.tcp) as tcp, RingClient(daemon.unix) as ring:
        for client in unix, tcp, ring:
            with pytest.raises(Refused):
                client.predict("absent")
        before = counts.copy()

        # No model has been called yet, so not even a first request may allocate.
        for client in [unix, tcp, ring] * 5:
            for rows in 1, 2, 30:
                client.predict("tiny", np.zeros((rows, 4)))
                client.predict("wide", np.zeros((min(rows, 4), 8), np.float32), timeout_us=10**8, timed=True)
            client.send(*(prediction_frame("tiny", np.zeros((1, 4), np.uint8)) for _ in range(20)))
            assert all(client.receive().reply.HasField("prediction") for _ in range(20))
        assert (counts - before).tolist() == [0, 0]

        # The counter does count: a new shape is compiled on another thread.
        unix.predict("sequence", np.zeros((1, 5), np.float32))
        assert all(counts > before)
