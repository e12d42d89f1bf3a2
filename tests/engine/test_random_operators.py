"""The random operators have their distributions, and draw anew for each call, row and node."""

import math

import numpy as np
import pytest
from engine.graphs import Graph
from engine.runner import BAD_INPUT, Refused

COUNT = 50_000
ZEROS = np.zeros((100, COUNT // 100), np.float32)


def draw(engine, op, x, seed=1, **attributes):
    g = Graph()
    return engine.run(g.model(getattr(g, op)(g.input(["N", x.shape[1]]), **attributes)), [x], seed=seed)[0]


def assert_distributed(values, cdf):
    """Kolmogorov and Smirnov's test, at a level of 0.001."""
    chances = np.sort([cdf(value) for value in values.flat])
    assert np.abs(chances - np.arange(values.size) / values.size).max() < 1.95 / math.sqrt(values.size)


def assert_independent(a, b):
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4 / math.sqrt(a.size)


def test_uniform(engine):
    y = draw(engine, "RandomUniformLike", ZEROS, low=-1.0, high=3.0)
    assert_distributed(y, lambda value: (value + 1) / 4)


def test_uniform_never_reaches_its_upper_bound(engine):
    assert draw(engine, "RandomUniformLike", ZEROS, low=2.0**23, high=2.0**23 + 2).max() == 2**23 + 1


def test_normal(engine):
    y = draw(engine, "RandomNormalLike", ZEROS, mean=1.0, scale=2.0)
    assert_distributed(y, lambda value: (1 + math.erf((value - 1) / 2 / math.sqrt(2))) / 2)
    assert 3.5 < np.abs((y - 1) / 2).max() < 6


@pytest.mark.parametrize("op", ["RandomUniformLike", "RandomNormalLike"])
def test_positions_rows_and_seeds_are_independent(engine, op):
    y = draw(engine, op, ZEROS, seed=1)
    for lag in [1, 8, 128, 256]:
        assert_independent(y[:, lag:], y[:, :-lag])
    assert_independent(y[1:], y[:-1])
    assert_independent(y, draw(engine, op, ZEROS, seed=2))
    assert np.array_equal(y[:3], draw(engine, op, ZEROS[:3], seed=1))


def test_equal_nodes_with_no_input_are_neither_folded_nor_merged(engine):
    g = Graph()
    x = g.input([1, 1])
    model = g.model(*(g.Add(x, g.RandomNormal(shape=[1, COUNT], seed=5.0)) for _ in range(2)))
    first, second = engine.run(model, [ZEROS[:1, :1]], seed=1)
    assert engine.plan.is_random
    assert_independent(first, second)
    assert_independent(first, engine.predict([ZEROS[:1, :1]], seed=2)[0])


def test_bernoulli(engine):
    chances = np.array([0, 0.1, 0.5, 1, np.nan], np.float32)
    means = draw(engine, "Bernoulli", np.tile(chances, (COUNT, 1))).mean(0)
    np.testing.assert_allclose(means, chances, atol=4 * 0.5 / math.sqrt(COUNT))
    assert (means[0], means[3]) == (0, 1)


def test_multinomial(engine):
    logits = np.array([-np.inf, 1001, 1000, -1e9, 999, 1002, -np.inf], np.float32)
    chances = np.exp(logits - 1000) / np.exp(logits - 1000).sum()
    y = draw(engine, "Multinomial", np.tile(logits, (COUNT // 2, 1)), sample_size=2)
    shares = np.bincount(y.ravel(), minlength=logits.size) / COUNT
    assert y.dtype == np.int32 and not shares[chances == 0].any()
    np.testing.assert_allclose(shares, chances, atol=4 * 0.5 / math.sqrt(COUNT))
    assert_independent(y[:, 0], y[:, 1])


@pytest.mark.parametrize("logits", [[0, np.nan], [-np.inf, -np.inf]])
def test_multinomial_refuses_logits_that_are_no_distribution(engine, logits):
    with pytest.raises(Refused, match=r"Multinomial.*NaN") as refusal:
        draw(engine, "Multinomial", np.array([logits], np.float32))
    assert refusal.value.code == BAD_INPUT
