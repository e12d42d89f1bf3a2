"""Whatever one client asks for, the others get their turn."""

import contextlib
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from support.daemon import eventually
from support.models import assert_close
from support.wire import Client, outputs_of, pb, prediction_frame

LENGTHS = itertools.count(1)

# Each gives a model, how many requests make a backlog, and an input.
GREED = {
    "batched requests": ("wide", 300, lambda: np.ones((4, 8), np.float32)),
    "large requests": ("wide", 24, lambda: np.ones((100, 8), np.float32)),
    "new shapes": ("sequence", 200, lambda: np.ones((1, next(LENGTHS)), np.int8)),
}


def collect(client, count):
    return [client.receive() for _ in range(count)]


@pytest.mark.parametrize("kind", GREED)
def test_request_overtakes_the_backlog_of_another_client(daemon, kind):
    model, count, make_input = GREED[kind]

    def overtakes():
        before = polite.counts(model).requests
        greedy.send(*(prediction_frame(model, make_input()) for _ in range(count)))
        assert greedy.receive().reply.HasField("prediction")
        polite.predict(model, make_input())
        answered = polite.counts(model).requests - before
        assert all(frame.reply.HasField("prediction") for frame in collect(greedy, count - 1))
        return answered < count / 4

    with Client(daemon.unix) as greedy, Client(daemon.unix) as polite:
        eventually(overtakes)


def test_requests_that_wait_their_turn_keep_their_own_answers(daemon, zoo, random):
    sizes = random.choice([1, 1, 1, 1, 5, 5, 70], 60)
    rows = random.standard_normal((sizes.sum(), 8), np.float32)
    inputs, expected = (np.split(array, sizes.cumsum()[:-1]) for array in (rows, zoo.wide(rows)))
    with Client(daemon.unix) as first, Client(daemon.unix) as second, Client(daemon.unix) as leaver:
        for client in first, leaver, second:
            client.send(*(prediction_frame("wide", x) for x in inputs))
        leaver.close()
        for client in first, second:
            for frame in collect(client, len(inputs)):
                assert_close(outputs_of(frame)[0], expected[frame.id - 1])
        eventually(lambda: first.counts("wide").queued == 0)


def test_request_that_would_be_late_is_refused_ahead_of_the_backlog(daemon):
    x, count = np.ones((4, 8), np.float32), 200

    def is_refused():
        client.send(*(prediction_frame("wide", x) for _ in range(count)))
        collect(client, count // 4)
        client.send(hasty := prediction_frame("wide", x, timeout_us=1000))
        rest = collect(client, count - count // 4 + 1)
        assert all(frame.reply.HasField("prediction") for frame in rest if frame.id != hasty.id)
        return any(frame.reply.error.code == pb.OVERLOADED for frame in rest[:-1])

    with Client(daemon.unix) as client:
        eventually(is_refused)


def test_one_client_cannot_fill_the_queue_for_another(start_daemon, zoo):
    until_full = ["--workers=1", "--policy=fixed", "--window-us=10000000", "--max-batch=4"]
    daemon = start_daemon(*until_full, "--max-queue=3", zoo.files["tiny"])
    x = np.ones((1, 4), np.float32)
    with Client(daemon.unix) as greedy, Client(daemon.unix) as polite:
        greedy.send(*(prediction_frame("tiny", x) for _ in range(4)))
        assert greedy.receive().reply.error.code == pb.OVERLOADED
        assert_close(polite.predict("tiny", x), zoo.tiny(x))


@pytest.mark.parametrize(("rows", "in_flight"), [(8, 4), (80, 1)], ids=["never idle", "long runs"])
def test_busy_connections_spread(start_daemon, zoo, rows, in_flight):
    slower_than_python = ["--max-batch=1", "--isa=portable"]
    daemon = start_daemon("--workers=2", *slower_than_python, zoo.files["wide"])
    frame = prediction_frame("wide", np.ones((rows, 8), np.float32))
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(daemon.unix)) for _ in range(8)]
        watcher = stack.enter_context(Client(daemon.unix))
        for client in clients:
            client.send(*[frame] * in_flight)

        def has_spread():
            for client in clients:
                assert client.receive().reply.HasField("prediction")
                client.send(frame)
            return watcher.status().workers[1].connections >= 2

        eventually(has_spread)


def test_compiling_keeps_off_a_pinned_workers_core(start_daemon):
    """Freeing a huge request is the first thing that a daemon with no models needs its thread pool for."""
    cpu = max(os.sched_getaffinity(0))
    daemon = start_daemon(f"--cpus={cpu}")
    with Client(daemon.unix) as client:
        client.send(prediction_frame("absent", np.zeros(70 * 2**20, np.int8)))
        assert client.receive().reply.error.code == pb.UNKNOWN_MODEL
    threads = Path(f"/proc/{daemon.pid}/task")
    eventually(lambda: len(list(threads.iterdir())) > 2)
    pinned = [thread for thread in threads.iterdir() if os.sched_getaffinity(int(thread.name)) == {cpu}]
    assert len(pinned) == 1 or len(os.sched_getaffinity(0)) == 1
