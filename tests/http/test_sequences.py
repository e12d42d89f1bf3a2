"""Sequences, on a model that adds the numbers 0 to 9 to a running total."""

import contextlib

import numpy as np
import pytest
from support.daemon import eventually
from support.web import Web, inference
from support.wire import Client

PAIRED = {"model": "adder", "sequence_state": {"total": "next_total"}}


def step(name, *indices, model="counter", start=False, end=False, outputs=None, **parameters):
    parameters |= {"sequence_id": name, "sequence_start": start, "sequence_end": end}
    return inference(model, {"index": np.array(indices)}, outputs=outputs, parameters=parameters)


def total(web, *arguments, **options):
    return web.exchange(step(*arguments, **options)).outputs["sum"].squeeze().tolist()


def test_sequences_outlive_connections_and_keep_apart(daemon):
    names = [(7, {}), ("7", {}), (7, PAIRED), (2**63 + 1, {}), ("é\n", {})]
    for number in range(1, 4):
        for index, (name, options) in enumerate(names):
            with Web(daemon.http) as web:
                assert total(web, name, index, start=number == 1, **options) == number * index


def test_sequence_is_open_from_its_start_to_its_end(web):
    assert "sequence 1 is not open" in web.exchange(step(1, 5)).error(400)
    assert [total(web, 1, 5, start=True), total(web, 1, 1), total(web, 1, 2, start=True)] == [5, 6, 2]
    assert total(web, 1, 1, end=True) == 3
    assert "sequence_start" in web.exchange(step(1, 5)).error(400)


@pytest.mark.parametrize(
    "bad",
    [step(2, 10, end=True), step(2, 10, start=True), step(2, 1, outputs=[{"name": "next_total"}])],
    ids=["end", "start", "output"],
)
def test_failed_step_changes_nothing(web, bad):
    assert total(web, 2, 4, start=True) == 4
    assert web.exchange(bad).error(400)
    assert total(web, 2, 1) == 5


def test_rows_have_their_own_state_and_reset_alone(web):
    assert total(web, 3, 1, 2, start=True, sequence_rows=2) == [1, 2]
    assert total(web, 3, 1, 2, sequence_rows=2, sequence_reset=[True, False]) == [1, 4]
    assert "other rows" in web.exchange(step(3, 1)).error(400)


def test_steps_that_arrive_together_are_each_applied_once(daemon, web):
    total(web, 4, 0, start=True)
    with contextlib.ExitStack() as stack:
        others = [stack.enter_context(Web(daemon.http)) for _ in range(30)]
        for other in others:
            other.send(step(4, 1))
        assert sorted(other.receive().outputs["sum"].item() for other in others) == list(range(1, 31))


def test_stateful_model_needs_a_sequence(web):
    assert "keeps state" in web.infer("counter", {"index": [1]}).error(400)


def test_idle_sequence_ends_and_frees_its_episode(start):
    daemon = start("--sequence-idle-ms=20")
    with Web(daemon.http) as web, Client(daemon.unix) as client:
        assert total(web, "a", 1, start=True, **PAIRED) == 1
        eventually(lambda: client.status().episodes == 0)
        assert "sequence_idle_ms (20)" in web.exchange(step("a", 1, **PAIRED)).error(400)


def test_sequences_count_towards_max_episodes(start):
    with Web(start("--max-episodes=1").http) as web:
        total(web, "a", 1, start=True, **PAIRED)
        assert "max_episodes" in web.exchange(step("b", 1, start=True, **PAIRED)).error(503)
        total(web, "a", 1, end=True, **PAIRED)
        assert total(web, "b", 1, start=True, **PAIRED) == 1
