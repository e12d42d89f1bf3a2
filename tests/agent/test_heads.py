"""Each head's distribution, log-probabilities and edge cases. All draws are seeded."""

import itertools

import numpy as np
import pytest
from agent.support import echo, rows
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support.wire import Refused

DRAWS = 40_000
DISCRETE = ["ARGMAX", "EPSILON_GREEDY", "CATEGORICAL"]


def assert_drawn_with(actions, log_probs, chances):
    chances = np.asarray(chances, np.float64)
    counts = np.bincount(actions, minlength=len(chances))
    assert not counts[chances == 0].any()
    assert stats.chisquare(counts[chances > 0], len(actions) * chances[chances > 0]).pvalue > 1e-3
    assert_allclose(log_probs, np.log(chances[actions]), atol=1e-5)


def choose(policies, kind, logits, mask=None, epsilon=0.5, **options):
    name = policies.add(echo(["N", logits.shape[1]]), head={"kind": kind})
    extras = [] if mask is None else [np.broadcast_to(np.array(mask, bool), logits.shape)]
    extras += [np.broadcast_to(np.float32(epsilon), len(logits))] if kind == "EPSILON_GREEDY" else []
    return policies.sample(name, logits, *extras, masked=mask is not None, **options)


@pytest.mark.parametrize(
    ("logits", "mask", "chances"),
    [
        ([0.5, -1, 2, 0], None, special.softmax([0.5, -1, 2, 0])),
        (np.linspace(-1, 1, 37), None, special.softmax(np.linspace(-1, 1, 37))),
        ([9, -1, 2, 9], [0, 1, 1, 0], special.softmax([-inf, -1, 2, -inf])),
        ([-inf, 1, 0, -inf], None, special.softmax([-inf, 1, 0, -inf])),
        ([1e6 + 1, 1e6, -1e6], None, special.softmax([1, 0, -inf])),
        ([3e38, -3e38, 3e38], None, [0.5, 0, 0.5]),
        ([1e30, -3e38, -3e38], [0, 1, 1], [0, 0.5, 0.5]),
        ([inf, 0, inf], None, [0.5, 0, 0.5]),
        ([nan, 0, 0, inf], [0, 1, 1, 0], [0, 0.5, 0.5, 0]),
    ],
)
def test_categorical_follows_the_softmax_of_what_is_allowed(policies, logits, mask, chances):
    assert_drawn_with(*choose(policies, "CATEGORICAL", rows(logits, DRAWS), mask), chances)


@pytest.mark.parametrize(
    ("mask", "epsilon", "chances"),
    [
        (None, 0.2, [0.05, 0.05, 0.85, 0, 0.05]),
        ([1, 1, 0, 1, 1], 0.3, [0.1, 0.1, 0, 0, 0.8]),
        ([0, 1, 1, 1, 0], 1, [0, 0.5, 0.5, 0, 0]),
    ],
)
def test_epsilon_greedy_explores_among_what_is_allowed(policies, mask, epsilon, chances):
    assert_drawn_with(*choose(policies, "EPSILON_GREEDY", rows([0, -1, 3, -inf, 2], DRAWS), mask, epsilon), chances)


def test_each_row_has_its_own_epsilon(policies):
    actions, _ = choose(policies, "EPSILON_GREEDY", rows([0, 1], 200), epsilon=[0, 1] * 100)
    assert (set(actions[0::2]), set(actions[1::2])) == ({1}, {0, 1})


def test_argmax_takes_the_first_of_the_greatest_allowed(policies):
    random = np.random.default_rng(0)
    values, mask = random.integers(-3, 3, (500, 7)).astype(np.float32), random.random((500, 7)) < 0.5
    mask[:, 4] = True
    actions, log_probs = choose(policies, "ARGMAX", values, mask)
    assert_array_equal(actions, np.where(mask, values, -inf).argmax(1), strict=True)
    assert_array_equal(log_probs, np.zeros(500, np.float32), strict=True)


def test_multi_discrete_groups_are_independent(policies):
    name = policies.add(echo(["N", 6]), head={"kind": "MULTI_DISCRETE", "sizes": [2, 1, 3]})
    mask = rows([1, 1, 1, 1, 0, 1], DRAWS).astype(bool)
    actions, log_probs = policies.sample(name, rows([0, 1, 7, 0.5, 9, -0.5], DRAWS), mask, masked=True)
    chances = np.outer(special.softmax([0, 1]), special.softmax([0.5, -inf, -0.5])).ravel()
    assert_drawn_with(np.ravel_multi_index(actions.T, (2, 1, 3)), log_probs, chances)


@pytest.mark.parametrize("kind", ["GAUSSIAN", "SQUASHED_GAUSSIAN"])
@pytest.mark.parametrize("from_output", [False, True])
def test_gaussian_noise_is_normal_and_independent(policies, kind, from_output):
    mean, log_std = np.array([0.5, -1, 0]), np.array([-1, -2, -0.5])
    if from_output:
        name = policies.add(echo(["N", 3], ["N", 3]), head={"kind": kind, "log_std_output": "y1"})
        actions, log_probs = policies.sample(name, rows(mean, DRAWS), rows(log_std, DRAWS))
    else:
        name = policies.add(echo(["N", 3]), head={"kind": kind, "log_std": log_std})
        actions, log_probs = policies.sample(name, rows(mean, DRAWS))
    actions = actions.astype(np.float64)
    drawn, slope = (actions, 1) if kind == "GAUSSIAN" else (np.arctanh(actions), 1 - actions**2)
    noise = (drawn - mean) / np.exp(log_std)
    assert min(stats.kstest(column, "norm").pvalue for column in noise.T) > 1e-3
    assert_allclose(np.corrcoef(noise.T), np.eye(3), atol=0.02)
    assert_allclose(log_probs, (stats.norm.logpdf(noise) - log_std - np.log(slope)).sum(1), atol=2e-4)


@pytest.mark.parametrize("means", [[0, 5], [9, -20], [1e4, -1e30], [30] * 300])
def test_squashed_log_probability_holds_where_tanh_saturates(policies, means):
    name = policies.add(echo(["N", len(means)]), head={"kind": "SQUASHED_GAUSSIAN", "log_std": [0]})
    _, log_probs = policies.sample(name, rows(means, 1), deterministic=True)
    log_cosh = np.logaddexp(means, np.negative(means)) - np.log(2)
    assert_allclose(log_probs, (stats.norm.logpdf(0) + 2 * log_cosh).sum(), rtol=1e-6)


@pytest.mark.parametrize(
    ("head", "action", "log_prob"),
    [
        ({"kind": "ARGMAX"}, 1, 0),
        ({"kind": "EPSILON_GREEDY"}, 1, np.log(0.8)),
        ({"kind": "CATEGORICAL"}, 1, special.log_softmax([0, 2, 1])[1]),
        ({"kind": "MULTI_DISCRETE", "sizes": [1, 2]}, [0, 0], special.log_softmax([2, 1])[0]),
        ({"kind": "GAUSSIAN", "log_std": [1]}, [0, 2, 1], 3 * stats.norm.logpdf(0, scale=np.e)),
    ],
)
def test_likeliest_action_is_given_plainly_or_on_request(policies, head, action, log_prob):
    name, logits = policies.add(echo(["N", 3]), head=head), rows([0, 2, 1], 50)
    extras = [np.full(50, 0.3, np.float32)] if head["kind"] == "EPSILON_GREEDY" else []
    actions, log_probs = policies.sample(name, logits, *extras, deterministic=True)
    assert actions.tolist() == policies.predict(name, logits)[0].tolist() == [action] * 50
    assert_allclose(log_probs, np.full(50, log_prob), rtol=1e-6, strict=False)


def test_request_may_bring_its_own_head(policies):
    name = policies.add(echo(["N", 2]), head={"kind": "ARGMAX"})
    assert_drawn_with(*policies.sample(name, rows([0, 1], 2000), head={"kind": "CATEGORICAL"}), special.softmax([0, 1]))


@pytest.mark.parametrize(("kind", "deterministic"), list(itertools.product(DISCRETE, [False, True])))
@pytest.mark.parametrize(
    ("logits", "mask", "words"),
    [
        ([1, 2], [[1, 1], [0, 0]], "the mask allows no action"),
        ([1, -inf], [0, 1], "-inf for every allowed action"),
        ([1, nan], None, "NaN"),
        ([nan, nan], [1, 0], "NaN"),
    ],
)
def test_row_with_no_sound_action_is_refused(policies, kind, deterministic, logits, mask, words):
    with pytest.raises(Refused, match=words) as refusal:
        choose(policies, kind, rows(logits, 2), mask, deterministic=deterministic)
    assert refusal.value.code == "BAD_INPUT"


def test_group_that_allows_nothing_is_named(policies):
    name = policies.add(echo(["N", 4]), head={"kind": "MULTI_DISCRETE", "sizes": [2, 2]})
    with pytest.raises(Refused, match=r"allows no action \(in group 1\)"):
        policies.sample(name, rows([0] * 4, 1), np.array([[True, True, False, False]]), masked=True)


@pytest.mark.parametrize("epsilon", [-0.1, 1.5, nan])
def test_epsilon_out_of_range_is_refused(policies, epsilon):
    with pytest.raises(Refused, match=f"epsilon is {epsilon}") as refusal:
        choose(policies, "EPSILON_GREEDY", rows([0, 1], 1), epsilon=epsilon)
    assert refusal.value.code == "BAD_INPUT"


@pytest.mark.parametrize("high", [[2], [2, 3]])
def test_nan_mean_stays_nan_through_squashing_and_bounds(policies, high):
    head = {"kind": "SQUASHED_GAUSSIAN", "log_std": [0]}
    name = policies.add(echo(["N", 2]), head=head, action={"low": [-1], "high": high, "rescale": True})
    actions, log_probs, _ = policies.sample(name, rows([nan, 0], 1))
    assert np.isnan([*actions[0], *log_probs]).tolist() == [True, False, True]


@pytest.mark.framework
@pytest.mark.parametrize("kind", [*DISCRETE[1:], "MULTI_DISCRETE", "GAUSSIAN", "SQUASHED_GAUSSIAN"])
def test_log_probabilities_match_torch(policies, kind):
    import torch
    from torch.distributions import Categorical, Normal, TanhTransform, TransformedDistribution

    random = np.random.default_rng(0)
    values, log_std = random.standard_normal((2, 1000, 7), np.float32) * np.float32([[[0.7]], [[0.2]]]) - 0.5
    mask = (random.random((1000, 7)) < 0.6) | np.isin(range(7), [1, 5])
    logits = torch.tensor(np.where(mask, values, -inf)).double()
    if "GAUSSIAN" in kind:
        name = policies.add(echo(["N", 7], ["N", 7]), head={"kind": kind, "log_std_output": "y1"})
        actions, log_probs = policies.sample(name, values, log_std)
        normal = Normal(torch.tensor(values).double(), torch.tensor(log_std).double().exp())
        law = TransformedDistribution(normal, [] if kind == "GAUSSIAN" else [TanhTransform()])
        expected = law.log_prob(torch.tensor(actions).double()).sum(1)
    elif kind == "MULTI_DISCRETE":
        name = policies.add(echo(["N", 7]), head={"kind": kind, "sizes": [3, 4]})
        actions, log_probs = policies.sample(name, values, mask, masked=True)
        groups = zip(logits.split([3, 4], 1), torch.tensor(actions).T, strict=True)
        expected = sum(Categorical(logits=group).log_prob(action) for group, action in groups)
    else:
        actions, log_probs = choose(policies, kind, values, mask, epsilon=0.25)
        mixture = 0.25 * mask / mask.sum(1, keepdims=True) + 0.75 * np.eye(7)[logits.argmax(1)]
        law = Categorical(logits=logits) if kind == "CATEGORICAL" else Categorical(torch.tensor(mixture))
        expected = law.log_prob(torch.tensor(actions))
    # torch recovers the noise from the float32 action, which costs it digits near 1.
    assert_allclose(log_probs, expected, atol=1e-3 if kind == "SQUASHED_GAUSSIAN" else 1e-5)
