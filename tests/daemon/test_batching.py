"""Batches, large requests, queues and deadlines."""

import contextlib

import numpy as np
import pytest
from support.daemon import eventually
from support.models import assert_close
from support.wire import Client, Refused, outputs_of, pb, prediction_frame

# A batch then runs exactly when it is full, however slow the machine.
UNTIL_FULL = ["--workers=1", "--policy=fixed", "--window-us=10000000"]


def together(daemon, model, inputs):
    """Sends each input on a connection of its own, and returns the replies."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(daemon.unix)) for _ in inputs]
        for client, x in zip(clients, inputs, strict=True):
            client.send(prediction_frame(model, x, timed=True))
        return [client.receive() for client in clients]


def test_connections_share_a_batch_and_get_the_bits_that_they_get_alone(start_daemon, daemon, zoo, random):
    batching = start_daemon(*UNTIL_FULL, "--max-batch=8", zoo.files["wide"])
    inputs = random.standard_normal((8, 1, 8), np.float32)
    inputs[3, 0, 2] = np.nan
    replies = together(batching, "wide", inputs)

    assert [reply.batch_rows for reply in replies] == [8] * 8
    answers = np.concatenate([outputs_of(reply)[0] for reply in replies])
    assert np.isnan(answers).any(axis=1).tolist() == [row == 3 for row in range(8)]
    with Client(daemon.tcp) as client:
        alone = np.concatenate([client.predict("wide", x) for x in inputs])
        in_a_large_request = client.predict("wide", np.tile(inputs[:, 0], (40, 1)))[-8:]
    np.testing.assert_array_equal(answers, alone)
    np.testing.assert_array_equal(answers, in_a_large_request)


@pytest.mark.parametrize("bad", [[99], [0.5]], ids=["fails to run", "fails to convert"])
def test_bad_data_fails_its_own_request_and_not_its_batch(start_daemon, zoo, bad):
    daemon = start_daemon(*UNTIL_FULL, "--max-batch=3", zoo.files["lookup"])
    first, failed, last = together(daemon, "lookup", [[1], bad, [3]])
    assert failed.reply.error.code == pb.BAD_INPUT
    assert [outputs_of(reply)[0].tolist() for reply in (first, last)] == [[2], [6]]


def test_fixed_policy_waits_out_the_window(start_daemon, zoo):
    daemon = start_daemon("--policy=fixed", "--window-us=30000", zoo.files["tiny"])
    (reply,) = together(daemon, "tiny", [np.zeros((1, 4))])
    assert reply.queue_ns >= 30_000_000


def test_blas_math_gives_the_same_answers(start_daemon, zoo, random):
    x = random.standard_normal((40, 8), np.float32)
    with Client(start_daemon("--math=blas", zoo.files["wide"]).unix) as client:
        assert_close(client.predict("wide", x), zoo.wide(x))


def test_small_request_overtakes_a_large_one(daemon, zoo, random):
    large, small = random.standard_normal((300, 8), np.float32), np.ones((1, 4), np.float32)
    with Client(daemon.unix) as client:
        client.send(prediction_frame("wide", large), prediction_frame("tiny", small))
        first, second = client.receive(), client.receive()
    assert (first.id, second.id) == (2, 1)
    assert_close(outputs_of(second)[0], zoo.wide(large))


def test_backlog_of_cheap_requests_does_not_hold_up_another_model(start_daemon, zoo):
    daemon = start_daemon("--workers=1", "--max-batch=1", zoo.files["tiny"], zoo.files["lookup"])
    # Together they are more than one read takes, so the last is read only if the backlog pauses.
    backlog = [prediction_frame("tiny", np.ones((1, 4), np.float32)) for _ in range(600)]
    with Client(daemon.unix) as client:
        client.send(*backlog, prediction_frame("lookup", [1]))
        assert [client.receive().id for _ in range(601)].index(601) < 100


def test_workers_share_large_requests_and_agree_bit_for_bit(start_daemon, daemon, zoo, random):
    several = start_daemon("--workers=3", zoo.files["wide"], zoo.files["lookup"])
    inputs = random.standard_normal((2, 300, 8), np.float32)
    answers = [outputs_of(reply)[0] for reply in together(several, "wide", inputs)]
    with Client(daemon.unix) as client:
        np.testing.assert_array_equal(answers, [client.predict("wide", x) for x in inputs])

    indices = np.ones(2_000_000, np.int8)
    indices[1_500_000] = 10
    with Client(several.unix) as client, pytest.raises(Refused, match="10"):
        client.predict("lookup", indices)


def test_connections_spread_from_a_busy_worker(start_daemon, zoo):
    daemon = start_daemon("--workers=2", "--max-batch=1", "--isa=portable", zoo.files["wide"], zoo.files["tiny"])
    heavy, light, backlog = np.ones((4, 8), np.float32), np.ones((1, 4), np.float32), 1000
    with contextlib.ExitStack() as stack:
        hog, *others = (stack.enter_context(Client(daemon.unix)) for _ in range(4))
        assert [worker.connections for worker in others[-1].status().workers] == [4, 0]

        def has_spread():
            for client in others:
                assert_close(client.predict("tiny", light), zoo.tiny(light))
            return others[0].status().workers[1].connections > 0

        def spreads_under_a_backlog():
            hog.send(*(prediction_frame("wide", heavy) for _ in range(backlog)))
            while not (spread := has_spread()) and others[0].counts("wide").requests % backlog:
                continue
            assert spread or all(hog.receive().reply.HasField("prediction") for _ in range(backlog))
            return spread

        eventually(spreads_under_a_backlog)
        assert has_spread()


def test_full_queue_is_refused_at_once(start_daemon, zoo):
    daemon = start_daemon(*UNTIL_FULL, "--max-queue=3", zoo.files["tiny"])
    with Client(daemon.unix) as client:
        client.send(*(prediction_frame("tiny", np.zeros((1, 4))) for _ in range(4)))
        refusal = client.receive()
    assert (refusal.id, refusal.reply.error.code) == (4, pb.OVERLOADED)
    assert "max_queue" in refusal.reply.error.message


def test_request_past_its_deadline_is_dropped(daemon):
    with Client(daemon.unix) as client:
        before = client.counts("wide").rows
        with pytest.raises(Refused, match="deadline of 100 us") as refusal:
            client.predict("wide", np.zeros((20_000, 8), np.float32), timeout_us=100)
        assert refusal.value.code == "TIMED_OUT"
        assert client.counts("wide").rows == before


def test_deadline_inside_the_window_ends_the_wait(start_daemon, zoo):
    with Client(start_daemon(*UNTIL_FULL, zoo.files["tiny"]).unix) as client:
        assert client.predict("tiny", np.zeros((1, 4)), timeout_us=5_000_000).shape == (1, 2)
