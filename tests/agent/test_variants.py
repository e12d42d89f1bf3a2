"""The heads that callers name for one version: they share its weights, and nothing else."""

import numpy as np
import pytest
from agent.support import Policies, model, node
from support.models import port
from support.wire import Client, Refused

WIDTH = 512
RANDOM = np.random.default_rng(0)
FIRST, SECOND = RANDOM.standard_normal((2, WIDTH, WIDTH), np.float32)
X = RANDOM.standard_normal((1, WIDTH), np.float32)


def two_products():
    nodes = [node("MatMul", ["x", "first"], ["y"]), node("MatMul", ["x", "second"], ["z"])]
    ports = [port(name, ["N", WIDTH], np.float32) for name in "xyz"]
    return model(nodes, ports[:1], ports[1:], first=FIRST, second=SECOND)


def mean(policies, name, output, log_std):
    head = {"kind": "GAUSSIAN", "output": output, "log_std": [log_std] * WIDTH}
    return policies.sample(name, X, head=head, deterministic=True)[:2]


def test_each_head_keeps_its_own_output_and_values(policies):
    name = policies.add(two_products())
    for _ in range(2):
        for output, weights, log_std in [("y", FIRST, 0), ("z", SECOND, 0), ("y", FIRST, -1), ("z", SECOND, 2)]:
            action, log_prob = mean(policies, name, output, log_std)
            np.testing.assert_allclose(action, X @ weights, atol=1e-3)
            np.testing.assert_allclose(log_prob, -WIDTH * (log_std + np.log(2 * np.pi) / 2), rtol=1e-4)


def test_weights_that_need_converting_are_converted_once(start_daemon):
    halves = np.float16(FIRST)
    ports = [port(name, ["N", WIDTH], np.float16) for name in "xy"]
    with Client(start_daemon("--workers=1", "--max-model-mb=4").unix) as client:
        policies = Policies(client)
        name = policies.add(model([node("MatMul", ["x", "w"], ["y"])], ports[:1], ports[1:], w=halves))
        for log_std in range(10):
            np.testing.assert_allclose(mean(policies, name, "y", log_std)[0], X @ np.float32(halves), atol=0.1)


def test_heads_are_limited_by_their_number_and_not_by_the_size_of_the_weights(start_daemon):
    with Client(start_daemon("--workers=1", "--max-heads=10", "--max-model-mb=5").unix) as client:
        policies = Policies(client)
        name = policies.add(two_products(), head={"kind": "CATEGORICAL"})
        for log_std in range(10):
            mean(policies, name, "y", log_std)
        with pytest.raises(Refused, match=r"already has 10 heads.*raise max_heads"):
            mean(policies, name, "y", 10)
        assert policies.sample(name, X, deterministic=True)[0] == (X @ FIRST).argmax()
