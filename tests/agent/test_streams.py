"""A seed gives the same draws wherever they are computed; without one, nobody shares any."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from agent.support import Policies, echo, rows, sample_frame
from numpy.testing import assert_array_equal
from support import models
from support.daemon import eventually
from support.ring import RingClient
from support.wire import Client, outputs_of

WIDTH = 64
HEADS = [
    {"kind": "EPSILON_GREEDY"},
    {"kind": "CATEGORICAL"},
    {"kind": "MULTI_DISCRETE", "sizes": [WIDTH // 2] * 2},
    {"kind": "GAUSSIAN", "log_std": [0]},
    {"kind": "SQUASHED_GAUSSIAN", "log_std": [0]},
]
every_head = pytest.mark.parametrize("head", HEADS, ids=lambda head: head["kind"])


def inputs(head, count):
    return [rows([0] * WIDTH, count), *([np.ones(count, np.float32)] if head["kind"] == "EPSILON_GREEDY" else [])]


def bits(outputs):
    return [output.tobytes() for output in outputs]


@pytest.fixture(scope="module")
def daemon(start_shared_daemon):
    return start_shared_daemon("--workers=2", "--arena-mb=1")


@pytest.fixture(scope="module")
def batching_daemon(start_shared_daemon):
    return start_shared_daemon("--workers=1", "--policy=fixed", "--max-batch=24", "--window-us=10000000")


@every_head
def test_seeded_draws_are_the_same_on_every_carrier(daemon, policies, head):
    name, arrays = policies.add(echo(["N", WIDTH]), head=head), inputs(head, 8)
    with contextlib.ExitStack() as stack:
        clients = [Client(daemon.tcp), RingClient(daemon.unix), Client(daemon.unix)]
        answers = [bits(Policies(stack.enter_context(client)).sample(name, *arrays)) for client in clients]
    assert answers == [bits(policies.sample(name, *arrays))] * len(clients)


@pytest.mark.release  # under a sanitizer a batch outlasts the balancer's period, and no connection moves
def test_seeded_draws_are_the_same_on_another_worker(start_daemon, tmp_path):
    daemon, x = start_daemon("--workers=2"), rows([1] * 8, 12)
    models.mlp(tmp_path / "wide.onnx", (8, 700, 700, 3))  # slow enough to make the first worker share
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as threads:
        clients = [stack.enter_context(Client(daemon.unix)) for _ in range(4)]
        name = Policies(clients[0]).add(onnx.load(tmp_path / "wide.onnx"), head=HEADS[3])
        expected = bits(Policies(clients[0]).sample(name, x))

        def burst(client):
            client.send(*(sample_frame(name, x) for _ in range(20)))
            return [bits(outputs_of(client.receive())) for _ in range(20)]

        def second_worker_has_answered():
            has_clients = clients[0].status().workers[1].connections > 0
            assert list(threads.map(burst, clients)) == [[expected] * 20] * 4
            return has_clients

        eventually(second_worker_has_answered)


@every_head
def test_seeded_draws_are_the_same_alone_and_batched(batching_daemon, policies, head):
    network, arrays = echo(["N", WIDTH]), inputs(head, 3)
    name = policies.add(network, head=head)
    alone = [bits(policies.sample(name, *arrays, seed=seed, step=5)) for seed in range(8)]
    with Client(batching_daemon.unix) as client:
        name = Policies(client).add(network, head=head)
        for _ in range(2):  # the first requests wait for their plan
            before = client.counts(name).batches
            client.send(*(sample_frame(name, *arrays, seed=seed, step=5) for seed in range(8)))
            replies = sorted((client.receive() for _ in range(8)), key=lambda reply: reply.id)
            assert [bits(outputs_of(reply)) for reply in replies] == alone
        assert client.counts(name).batches == before + 1


def test_empty_mask_changes_nothing_for_the_rest_of_its_batch(batching_daemon, policies):
    network, logits, mask = echo(["N", WIDTH]), rows([0] * WIDTH, 12), np.ones((12, WIDTH), bool)
    alone = bits(policies.sample(policies.add(network, head=HEADS[1]), logits, mask, masked=True))
    with Client(batching_daemon.unix) as client:
        name = Policies(client).add(network, head=HEADS[1])
        client.send(*(sample_frame(name, logits, each, masked=True) for each in (~mask, mask)))
        refused, answered = sorted((client.receive() for _ in range(2)), key=lambda reply: reply.id)
    assert "the mask allows no action" in refused.reply.error.message
    assert bits(outputs_of(answered)) == alone


@every_head
def test_rows_keep_their_draws_in_a_request_larger_than_the_arena(policies, head):
    name = policies.add(echo(["N", WIDTH]), head=head)
    shorter, longer = (policies.sample(name, *inputs(head, count))[0] for count in (700, 9000))
    assert_array_equal(longer[:700], shorter)
    windows = np.lib.stride_tricks.sliding_window_view(longer.reshape(9000, -1)[:, 0], 12)
    assert len(np.unique(windows, axis=0)) == len(windows)  # no slice repeats another's draws


def test_seed_step_and_row_each_change_the_draws(policies):
    name = policies.add(echo(["N", 4]), head=HEADS[3])
    draws = [policies.sample(name, rows([0] * 4, 3), seed=i, step=j)[0] for i in range(3) for j in range(3)]
    assert len(np.unique(np.concatenate(draws), axis=0)) == 27


def test_unseeded_clients_never_share_a_stream(daemon, start_daemon):
    draws = []
    for server in daemon, start_daemon("--workers=2"), start_daemon("--workers=2"):
        with Client(server.unix) as owner, Client(server.unix) as second, Client(server.tcp) as third:
            name = Policies(owner).add(echo(["N", 4]), head=HEADS[3])
            for client in [owner, second, third] * 10:
                draws.append(Policies(client).sample(name, rows([0] * 4, 2), seed=None)[0])
    assert len(np.unique(np.concatenate(draws), axis=0)) == 2 * len(draws)
