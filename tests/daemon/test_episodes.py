"""Episodes, on a model that adds the numbers 0 to 9 to a running total."""

import numpy as np
import pytest
from onnx import helper
from support import models
from support.daemon import eventually
from support.models import port
from support.wire import Client, Refused, outputs_of, pb, prediction_frame, value

PAIRS = [{"input": "total", "output": "next_total"}]


def step(number, indices, episode=1, begin=None, reset=(), model="adder", state=PAIRS):
    frame = prediction_frame(model, indices, episode={"rows": len(indices), "state": state}, timed=True)
    frame.MergeFrom(pb.Frame(episode=episode, step=number, begin=number == 1 if begin is None else begin))
    frame.reset = bytes(reset)
    return frame


def totals(client, *arguments, **options):
    (sums,) = outputs_of(client.exchange(step(*arguments, **options)))
    return sums.tolist()


@pytest.fixture
def client(daemon):
    with Client(daemon.unix) as client:
        yield client


def test_interleaved_pipelined_episodes_with_resets_keep_their_own_totals(client, random):
    states, numbers, frames, expected = np.zeros((5, 3)), [0] * 5, [], []
    for episode in random.integers(0, 5, 1000):
        indices, reset = random.integers(0, 10, 3), random.random(3) < 0.1
        begin = numbers[episode] == 0 or random.random() < 0.02
        numbers[episode] += 1
        states[episode] = np.where(reset | begin, 0, states[episode]) + indices
        frames.append(step(numbers[episode], indices, episode + 1, begin, reset.tolist()))
        expected.append(states[episode].tolist())
    client.send(*frames)
    replies = {reply.id: reply for reply in (client.receive() for _ in frames)}
    assert [outputs_of(replies[frame.id])[0].tolist() for frame in frames] == expected


def test_steps_of_different_episodes_share_a_batch(start_daemon, zoo):
    daemon = start_daemon("--workers=1", "--policy=fixed", "--window-us=10000000", "--max-batch=2", zoo.files["adder"])
    with Client(daemon.unix) as first, Client(daemon.tcp) as second:
        for number in 1, 2, 3:
            first.send(step(number, [1]))
            second.send(step(number, [5]))
            replies = first.receive(), second.receive()
            assert [(outputs_of(reply)[0].item(), reply.batch_rows) for reply in replies] == [
                (number, 2),
                (5 * number, 2),
            ]


def test_episode_of_many_rows_is_sliced_and_stays_whole_when_it_fails(client):
    ones = np.ones(600_000, np.int8)
    assert set(totals(client, 1, ones)) == {1}
    with pytest.raises(Refused):
        totals(client, 2, np.append(ones[1:], np.int8(10)))
    assert set(totals(client, 2, ones)) == {2}


def test_repeated_step_is_answered_again_and_applied_once(client):
    assert totals(client, 1, [3]) == [3]
    assert totals(client, 2, [4]) == totals(client, 2, [4]) == [7]
    assert totals(client, 3, [4]) == [11]


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (step(3, [1, 10], reset=[1, 1]), "10"),
        (step(3, [1, 10], begin=True), "10"),
        (step(3, [1, 0.5]), "0.5"),
        (step(4, [1, 1]), "next is 3"),
        (step(1, [1, 1]), "next is 3"),
        (step(2, [9, 9]), "already applied"),
        (step(2, [1, 2], model="lookup", state=[]), "already applied"),
        (step(3, [1, 1, 1]), "other rows"),
        (step(3, [1, 1], reset=[1]), "1 bytes"),
        (step(3, [1, 1], state=[{"input": "total", "output": "h"}]), '"next_total", "sum"'),
        (step(3, [1, 1], state=PAIRS * 2), "twice"),
        (step(3, [1, 1], model="lookup", state=[]), "no state"),
        (step(3, [1, 1], model="absent"), "absent"),
        (step(3, [1, 1], episode=2), "not open"),
        (step(3, [1, 1], episode=0), "Frame.episode"),
        (pb.Frame(episode=1, request={"get_status": {}}), "only Predict"),
    ],
)
def test_refused_step_leaves_the_state_as_it_was(client, frame, words):
    totals(client, 1, [1, 2])
    totals(client, 2, [1, 2])
    with pytest.raises(Refused, match=words):
        client.exchange(frame)
    assert totals(client, 3, [1, 2]) == [3, 6]


def test_order_of_the_pairs_does_not_matter(start_daemon, tmp_path):
    nodes = [
        helper.make_node("Add", ["h", "x"], ["next_h"]),
        helper.make_node("Sub", ["c", "x"], ["next_c"]),
        helper.make_node("Identity", ["next_h"], ["sum"]),
    ]
    ports = [port(name, ["N"]) for name in ("x", "h", "c", "sum", "next_h", "next_c")]
    pairs = [{"input": "h", "output": "next_h"}, {"input": "c", "output": "next_c"}]
    with Client(start_daemon(models.save(tmp_path / "adder.onnx", nodes, ports[:3], ports[3:])).unix) as client:
        assert totals(client, 1, [3], state=pairs) == [3]
        assert totals(client, 2, [1], state=pairs[::-1]) == [4]


def test_episodes_are_bounded_and_end_with_their_connection(start_daemon, zoo):
    daemon = start_daemon("--max-episodes=2", "--max-episode-mb=1", zoo.files["adder"])
    with Client(daemon.unix) as watcher:
        with Client(daemon.unix) as client:
            totals(client, 1, [1], episode=1)
            with pytest.raises(Refused, match="max_episode_mb"):
                totals(client, 1, np.zeros(200_000, np.int8), episode=2)
            totals(client, 1, [1], episode=2)
            with pytest.raises(Refused, match="max_episodes"):
                totals(watcher, 1, [1])
            client.exchange(pb.Frame(episode=1, step=1, request={"end_episode": {}}))
            with pytest.raises(Refused, match="not open"):
                totals(client, 2, [1])
            assert watcher.status().episodes == 1
            client.send(*(step(number, [1], episode=2) for number in range(2, 200)))
        eventually(lambda: watcher.status().episodes == 0)


def test_episode_carries_on_through_new_weights_but_not_a_new_shape_of_state(start_daemon, zoo, tmp_path):
    wider = models.save(
        tmp_path / "wider.onnx",
        [helper.make_node("Neg", ["total"], ["next_total"]), helper.make_node("Neg", ["index"], ["sum"])],
        [port("total", ["N", 2]), port("index", ["N"])],
        [port("next_total", ["N", 2]), port("sum", ["N"])],
    )
    with Client(start_daemon(zoo.files["adder"]).unix) as client:
        assert totals(client, 1, [3]) == [3]
        info = client.publish("adder", weights=[value(np.arange(10) * 100.0, "table")], agent={"state": PAIRS})
        assert (info.is_stateful, [port.name for port in (*info.inputs, *info.outputs)]) == (True, ["index", "sum"])
        assert totals(client, 2, [3], state=[]) == [303]
        with pytest.raises(Refused, match="call it in an episode"):
            client.predict("adder", [1])

        client.publish("adder", file=wider.read_bytes())
        with pytest.raises(Refused, match="another shape of state"):
            totals(client, 3, [3], state=[])
        assert totals(client, 3, [3], state=[], begin=True) == [-3]
