"""Signals to a daemon under load."""

import contextlib
import itertools
import random
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from soak import models
from support.daemon import eventually
from support.wire import Client, outputs_of, pb, prediction_frame, update_frame, value


def version_of(client, name):
    return client.ask(list_models={"name": name}).models.models[0].version


def test_reloads_good_and_bad_amid_publishes_fail_no_request(start, unnoticed, tmp_path):
    daemon = start()
    with unnoticed(daemon, "--publish-every=1ms"), Client(daemon.unix) as client:
        for version in range(2, 5):
            failures = daemon.log().count("the reload failed")
            (tmp_path / "filed.onnx").write_bytes(b"half a file")
            daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda failures=failures: daemon.log().count("the reload failed") > failures)
            models.save(tmp_path, "filed", version)
            for _ in range(3):
                daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda version=version: version_of(client, "filed") == version)
            client.ask(reload={})


def test_being_stopped_and_continued_fails_no_request(daemon, unnoticed):
    with unnoticed(daemon, "--rate=1000M") as bystander:
        for number in [signal.SIGSTOP, signal.SIGCONT] * 40:
            for process in daemon.process, bystander.process:
                process.send_signal(number)
                time.sleep(0.002)


def flood(client, frames, has_begun):
    """Keeps a few dozen requests out until the connection ends. Gives all the replies."""
    replies = []
    while True:
        with contextlib.suppress(ConnectionError):
            client.send(*itertools.islice(frames, 16 if replies else 48))
        for _ in range(16):
            if (reply := client.receive()) is None:
                return replies
            replies.append(reply)
        has_begun.set()


def predictions():
    for number in itertools.count():
        yield prediction_frame("large", np.ones((200 if number % 16 == 0 else 1, 64), np.float32))


@pytest.mark.parametrize("seed", range(2))
def test_sigterm_answers_each_request_that_it_took_exactly_once(start, drive, token, seed):
    daemon = start()
    driver = drive("--survive", daemon.shm, daemon.unix)
    update = update_frame("idle", weights=[value(models.weights("small", 1, 0), "w0")])
    row = np.maximum(models.weights("large", 1, 0).sum(0), 0) @ models.weights("large", 1, 1)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as threads:
        clients = [stack.enter_context(Client(address)) for address in (daemon.unix, daemon.tcp, daemon.unix)]
        clients[1].ask(authenticate={"token": token})
        clients[2].publish("idle", file=models.save(daemon.folder, "small", 1).read_bytes())
        streams = predictions(), predictions(), (pb.Frame.FromString(update.SerializeToString()) for _ in iter(int, 1))
        events = [threading.Event() for _ in clients]
        floods = threads.map(flood, clients, streams, events)
        assert all(event.wait(60) for event in events)
        time.sleep(random.Random(seed).uniform(0, 0.02))
        daemon.stop()

    assert "time to drain is over" not in daemon.log()
    for replies in floods:
        ids = sorted(reply.id for reply in replies)
        assert ids == [0, *range(ids[1], ids[-1] + 1)]
        for reply in replies:
            if reply.reply.HasField("prediction"):
                assert (outputs_of(reply)[0] == row).all()
            else:
                assert reply.reply.HasField("models") or reply.reply.error.code == pb.UNAVAILABLE
    driver.finish()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_c_clients_get_no_wrong_answer_and_carry_on_when_the_daemon_is_replaced(start, drive, ending):
    first = daemon = start()
    driver = drive("--survive", "--rate=1000M", daemon.shm, daemon.unix)
    for seed in range(2):
        time.sleep(random.Random(seed).uniform(0, 0.02))
        daemon.kill() if ending == signal.SIGKILL else daemon.stop()
        daemon = start(path=first.path)
        with Client(daemon.unix) as client:
            eventually(lambda client=client: client.counts("counter").rows > 500)
    assert driver.finish()["losses"] > 0


def test_c_clients_are_told_when_the_daemon_is_killed(start, drive):
    daemon = start()
    drivers = [drive(address) for address in (daemon.shm, daemon.unix, daemon.tcp)]
    daemon.kill()
    for driver in drivers:
        assert driver.process.wait(60) == 1
        assert re.search("no daemon listens|was lost|reset by peer", driver.process.stderr.read())
