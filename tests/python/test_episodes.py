"""Episodes of a model that adds up its inputs."""

import multiprocessing
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import predictd
import pytest
from predictd import Agent
from python.samples import X, assert_same
from support.daemon import eventually, frozen

STATE = {"sum": "next"}
ONE = np.float32([1, 1])


@pytest.fixture
def total(publish, files):
    return publish(files["total"], agent=Agent(state=STATE))


def test_the_client_may_pair_the_state(server):
    with server.model("total").episode(state=STATE) as episode:
        assert_same(episode.step(X[1:2]), X[1:2])
        assert_same(episode.step_one(obs=X[1]), 2 * X[1])
        assert_same(episode.submit_one(X[1]).result(), 3 * X[1])
        assert episode.steps == 3
        assert_same(episode.latest, 3 * X[1])


def test_all_rows_or_some_are_reset(total):
    episode = total.episode(3)
    episode.step(X)
    episode.reset([True, False, False])
    episode.reset(np.array([False, False, True]))
    assert_same(episode.step(X), X * np.float32([[1], [2], [1]]))
    episode.reset()
    assert_same(episode.step(X), X)
    for wrong in [0, 1, 0], [True], 2:
        with pytest.raises(predictd.InputError, match=r"expected bool \[3\]"):
            episode.reset(wrong)


def test_a_refused_step_leaves_the_state(total):
    episode = total.episode()
    episode.step_one(ONE)
    for wrong in X, X[:1, :1]:
        with pytest.raises(predictd.InputError):
            episode.step(wrong)
    assert_same(episode.step_one(ONE), 2 * ONE)


def test_a_stateful_model_needs_an_episode(total):
    with pytest.raises(predictd.EpisodeError):
        total.predict(X)


def test_steps_may_be_sampled(total):
    def play():
        episode = total.episode(64, head="categorical", seed=5)
        return [episode.step(np.zeros((64, 2)))[0].tobytes() for _ in range(3)]

    assert play() == play()
    assert len(set(play())) == 3
    assert total.episode(head="categorical").step_one([9, 0], mask=[False, True])[0] == 1


def test_closing_or_dropping_frees_the_state(files):
    with predictd.serve(files["total"], agent=Agent(state=STATE)) as server:
        closed, dropped = server.model().episode(), server.model().episode()
        with closed:
            closed.step_one(ONE)
            pending = dropped.submit_one(ONE)
            del dropped
            assert_same(pending.result(), ONE)
            assert server.status().episodes == 2
        del pending
        eventually(lambda: server.status().episodes == 0)
        with pytest.raises(predictd.EpisodeError, match="closed"):
            closed.step_one(ONE)


def test_an_episode_carries_on_under_new_weights(total):
    episode = total.episode()
    episode.step_one(ONE)
    total.publish(initializers={"gain": np.float32(10)})
    assert_same(episode.step_one(ONE), 20 * ONE)


def test_a_step_repeated_after_a_timeout_or_ctrl_c_is_applied_once(files):
    with predictd.serve(files["total"], agent=Agent(state=STATE)) as server:
        episode = predictd.connect(server.address, timeout=0.3).model().episode()
        episode.step_one(ONE)
        with frozen(server), pytest.raises(predictd.TimedOutError):
            episode.step_one(ONE)
        assert_same(episode.step_one(ONE), 2 * ONE)

        episode = server.model().episode()
        episode.step_one(ONE)
        before = signal.signal(signal.SIGALRM, signal.default_int_handler)
        with frozen(server), pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            episode.step_one(ONE)
        signal.signal(signal.SIGALRM, before)
        assert_same(episode.step_one(ONE), 2 * ONE)


def test_a_lost_episode_is_an_error_until_it_is_reset(files, start_daemon):
    daemon = start_daemon(files["total"])
    episode = predictd.connect(daemon.shm).model().episode(state=STATE)
    episode.step_one(ONE)
    daemon.kill()
    start_daemon(files["total"], path=daemon.path)
    for _ in range(2):
        with pytest.raises(predictd.EpisodeError):
            episode.step_one(ONE)
    episode.reset()
    assert_same(episode.step_one(ONE), ONE)


def check_copy(episode):
    with pytest.raises(predictd.EpisodeError, match="reset"):
        episode.step_one(ONE)
    episode.reset()
    assert_same(episode.step_one(ONE), ONE)
    episode.close()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_copy_neither_restarts_silently_nor_disturbs_the_original(total):
    episode = total.episode()
    assert_same(pickle.loads(pickle.dumps(episode)).step_one(ONE), ONE)
    episode.step_one(ONE)
    check_copy(pickle.loads(pickle.dumps(episode)))
    child = multiprocessing.get_context("fork").Process(target=check_copy, args=[episode])
    child.start()
    child.join()
    assert child.exitcode == 0
    assert_same(episode.step_one(ONE), 2 * ONE)


def test_episodes_may_move_between_threads(total):
    episodes = [total.episode() for _ in range(8)]
    with ThreadPoolExecutor(4) as threads:
        for count in range(1, 50):
            for found in threads.map(lambda episode: episode.step_one(ONE), episodes):
                assert_same(found, count * ONE)


def test_episodes_and_samples_leak_no_references(total, server):
    scores, mask = server.model("scores"), np.ones(2, bool)
    held = total, scores, ONE, mask
    before = list(map(sys.getrefcount, held))
    for _ in range(50):
        total.episode(head="argmax").submit_one(ONE, mask=mask).result()
        scores.sampler("argmax").submit_one([1, 2, 3])
    assert list(map(sys.getrefcount, held)) == before
