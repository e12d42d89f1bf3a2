"""Floods each of the daemon's limits, with its memory capped."""

import collections
import contextlib
import itertools
import re
import resource
from pathlib import Path

import numpy as np
import pytest
from support.daemon import eventually
from support.models import assert_close
from support.wire import Client, Refused, pb, prediction_frame

pytestmark = pytest.mark.release

HEADROOM = 24 * 2**20
NEVER_RUN = ["--policy=fixed", "--window-us=10000000", "--max-batch=4096"]


def admitted(daemon):
    client = Client(daemon.unix)
    with contextlib.suppress(Refused, ConnectionError):
        client.status()
        return client
    client.close()
    return None


@pytest.fixture
def capped(start_daemon, zoo):
    daemons = []

    def start(*flags):
        daemons.append(daemon := start_daemon("--workers=1", *flags, *zoo.files.values()))
        data = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]) * 1024
        resource.prlimit(daemon.pid, resource.RLIMIT_DATA, (data + HEADROOM, data + HEADROOM))
        return daemon

    yield start
    with eventually(lambda: admitted(daemons[0])) as client:
        x = np.ones((1000, 8), np.int8)
        assert_close(client.predict("wide", x), zoo.wide(x))


def outcome(frame):
    """The setting that a refusal names, or any other error's message."""
    message = frame.reply.error.message
    return re.search(r"max_\w+|$", message)[0] or message or "ok"


def outcomes_so_far(client):
    client.send(pb.Frame(request={"get_status": {}}))
    replies = itertools.takewhile(lambda frame: not frame.reply.HasField("status"), iter(client.receive, None))
    return collections.Counter(map(outcome, replies))


def test_frame_is_refused_by_its_length_alone(capped):
    with Client(capped().unix) as client:
        client.socket.sendall(b"\xff\xff\xff\x7f")
        assert outcome(client.receive()) == "max_frame_mb"


def test_connections(capped):
    daemon = capped("--max-connections=10")
    with contextlib.ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(Client(daemon.unix)).status()
        for _ in range(500):
            with Client(daemon.unix) as extra:
                assert outcome(extra.receive()) == "max_connections"


@pytest.mark.parametrize(
    ("flag", "key"), [("--max-episodes=20", "max_episodes"), ("--max-episode-mb=4", "max_episode_mb")]
)
def test_episodes(capped, flag, key):
    state = [{"input": "total", "output": "next_total"}]
    frame = prediction_frame("adder", np.ones(20_000, np.int8), episode={"rows": 20_000, "state": state})
    frame.step, frame.begin = 1, True
    seen = set()
    with Client(capped(flag).unix) as client:
        for frame.episode in range(1, 300):
            client.send(frame)
            seen.add(outcome(client.receive()))
    assert seen == {"ok", key}


def test_queued_bytes(capped):
    """Each length has a batch of its own, which only a deadline hastens."""
    daemon, seen = capped("--max-queued-mb=4", *NEVER_RUN), collections.Counter()
    with contextlib.ExitStack() as stack:
        for length in range(15_000, 15_120):
            client, x = stack.enter_context(Client(daemon.unix)), np.ones((1, length), np.float32)
            client.send(prediction_frame("sequence", x, timeout_us=15_000_000))
            seen[outcome(client.receive())] += 1
            client.send(*[prediction_frame("sequence", x)] * 4)
            seen += outcomes_so_far(client)
    assert set(seen) == {"ok", "max_queued_mb"}


def test_queue(capped):
    daemon = capped("--max-queue=10", *NEVER_RUN)
    frames = [prediction_frame("echo", np.ones((7, 256), np.float32))] * 100
    with Client(daemon.unix) as client:
        for _ in range(40):
            client.send(*frames)
            assert set(outcomes_so_far(client)) == {"max_queue"}


def test_plans(capped):
    with Client(capped("--max-plans=4").unix) as client:
        for length in range(1, 500):
            assert client.predict("sequence", np.ones((1, length), np.int8)) == length
