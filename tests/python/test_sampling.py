"""How sample() and samplers are called. The heads' distributions are tested with the daemon."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import predictd
import pytest
from predictd import Agent, Head
from python.samples import assert_same

LOGITS = np.float32([[0, 1, 2], [3, 0, 0]])
EVEN = np.zeros((64, 3), np.float32)


@pytest.fixture
def scores(server):
    return server.model("scores")


@pytest.fixture
def policy(publish, files):
    return publish(files["scores"], agent=Agent(head="categorical"))


def draw(sampler):
    return sampler.sample(EVEN)[0].tobytes()


def test_a_sample_is_the_action_its_log_probability_and_the_other_outputs(policy):
    action, log_prob, twice = policy.sample(LOGITS)
    expected = LOGITS - np.log(np.exp(LOGITS).sum(1, keepdims=True))
    np.testing.assert_allclose(log_prob, expected[[0, 1], action], atol=1e-6)
    assert_same(twice, 2 * LOGITS)
    assert_same(policy.sample(LOGITS, deterministic=True)[0], np.int64([2, 0]))
    assert_same(policy.predict(LOGITS)[0], np.int64([2, 0]))
    assert [output.shape for output in policy.sample_one(LOGITS[0])] == [(), (), (3,)]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("argmax", np.int64([2, 0])),
        ("epsilon_greedy", np.int64([2, 0])),
        (Head("categorical", output="twice"), np.int64([2, 0])),
        (Head("multi_discrete", sizes=[2, 1]), np.int64([[1, 0], [0, 0]])),
        (Head("gaussian", log_std=np.zeros(3)), LOGITS),
        (Head("squashed_gaussian", log_std="twice"), np.tanh(LOGITS)),
    ],
)
def test_the_caller_may_choose_any_head(scores, head, expected):
    scores.sample(LOGITS, head="categorical", deterministic=True)
    found = scores.sample(LOGITS, head=head, deterministic=True)[0]
    np.testing.assert_allclose(found, expected, atol=1e-6, strict=True)


def test_masks_and_epsilon_reach_the_head(policy):
    assert_same(policy.sample(LOGITS, mask=[[1, 0, 0], [0, 0, 1]])[0], np.int64([0, 2]))
    assert policy.sample_one(LOGITS[0], mask=[False, True, False])[0] == 1
    rows = np.tile(LOGITS[0], (200, 1))
    assert set(policy.sample(rows, head="epsilon_greedy")[0]) == {2}
    assert set(policy.sample(rows, head="epsilon_greedy", epsilon=1, seed=0)[0]) == {0, 1, 2}


def test_a_seed_fixes_a_call_and_a_samplers_whole_stream(policy, blank):
    assert_same(policy.sample(EVEN, seed=1)[0], policy.sample(EVEN, seed=np.int8(1))[0])
    assert (policy.sample(EVEN, seed=1)[0] != policy.sample(EVEN, seed=2)[0]).any()
    sampler = policy.sampler(seed=1)
    stream = [draw(sampler) for _ in range(3)]
    assert len(set(stream)) == 3

    other = predictd.connect(blank.address.replace("shm:", "unix:")).model(policy.name).sampler(seed=1)
    with pytest.raises(predictd.InputError):
        other.sample(EVEN[:, :2])
    assert other.submit(EVEN).result()[0].tobytes() == stream[0]
    copy = pickle.loads(pickle.dumps(other))
    assert [draw(copy), draw(copy)] == stream[1:]


def test_threads_share_out_a_seeded_stream(policy):
    alone, shared = policy.sampler(seed=3), policy.sampler(seed=3)
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(draw, [shared] * 200)) == {draw(alone) for _ in range(200)}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_unseeded_copies_share_no_draws(policy):
    sampler, context = policy.sampler(), multiprocessing.get_context("fork")
    draws, queue = [draw(sampler), draw(policy)], context.SimpleQueue()
    for _ in range(2):
        child = context.Process(target=lambda: queue.put([draw(sampler), draw(policy)]))
        child.start()
        child.join()
        assert child.exitcode == 0
        draws += [*queue.get(), *map(draw, pickle.loads(pickle.dumps((sampler, policy))))]
    assert len({*draws, draw(sampler), draw(policy)}) == 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"head": "softmax"}, "categorical"),
        ({"head": Head("categorical", output="nothing")}, "nothing"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
        ({"epsilon": 2}, "epsilon"),
        ({"mask": np.zeros((2, 3), bool)}, "mask"),
        ({"mask": np.ones((2, 2), bool)}, "mask"),
        ({"temperature": 1}, "temperature"),
    ],
)
def test_a_wrong_option_is_named(policy, options, message):
    with pytest.raises(predictd.Error, match=message):
        policy.sample(LOGITS, **options)


def test_a_model_without_a_head_says_so(scores):
    with pytest.raises(predictd.Error, match="head"):
        scores.sample(LOGITS)
