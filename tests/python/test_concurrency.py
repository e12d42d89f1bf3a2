"""Threads, signals, fork() and multiprocessing."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import gymnasium
import numpy as np
import predictd
import pytest
from python.samples import PATIENCE, W, X, Y, assert_same, check_in_child
from support.daemon import frozen


@contextmanager
def alarm(handler):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class Stalling:
    """An input that keeps its call, and so a connection, until it is let go."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __array__(self, dtype=None, copy=None):
        self.entered.set()
        assert self.released.wait(PATIENCE)
        return X


@contextmanager
def stalled(call):
    stalling = Stalling()
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(call, stalling)
        assert stalling.entered.wait(PATIENCE)
        try:
            yield outcome
        finally:
            stalling.released.set()


def test_threads_that_share_a_handle_get_their_own_answers(server):
    model = predictd.connect(server.address, wait="sleep").model("linear")

    def simulate(first):
        for step in range(first, first + 200):
            pending = model.submit(X - step)
            model.submit(X)
            assert_same(model.predict(X + step), (X + step) @ W)
            assert_same(pending.result(), (X - step) @ W)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(simulate, range(0, 8000, 1000)))


def test_any_threads_may_collect_a_request(own_server):
    model = own_server.model()
    with ThreadPoolExecutor(6) as threads:
        with frozen(own_server):
            pendings = [model.submit(X + step) for step in range(3)]
            outcomes = [threads.submit(pending.result) for pending in pendings * 2]
            with pytest.raises(predictd.TimedOutError):
                pendings[0].result(0.05)
        for step, outcome in enumerate(outcomes):
            assert_same(outcome.result(), (X + step % 3) @ W)


def test_a_slow_call_holds_up_no_other_thread(linear):
    earlier = linear.submit(X + 1)
    with stalled(linear.predict) as slow:
        assert_same(linear.predict(X), Y)
        assert_same(earlier.result(), (X + 1) @ W)
        assert not slow.done()
    assert_same(slow.result(), Y)


@pytest.mark.parametrize("wait", ["auto", "poll", "sleep"])
def test_another_thread_runs_during_a_wait_and_may_end_it(own_server, wait):
    client = predictd.connect(own_server.address, wait=wait, timeout=PATIENCE)
    model = client.model()
    with frozen(own_server), pytest.raises(predictd.UnavailableError, match="closed"):
        threading.Timer(0.02, client.close).start()
        model.predict(X)


@pytest.mark.parametrize("rows", [3, 3_000_000], ids=["awaiting the reply", "still sending"])
@pytest.mark.parametrize("wait", ["auto", "poll"])
def test_ctrl_c_interrupts_and_leaves_the_handle_usable(own_server, wait, rows):
    model = predictd.connect(own_server.address, wait=wait).model()
    x = np.ones((rows, 2), np.float32)
    with frozen(own_server), pytest.raises(KeyboardInterrupt), alarm(signal.default_int_handler):
        model.predict(x)
    assert_same(model.predict(X), Y)


def test_an_interrupted_result_can_be_asked_for_again(own_server):
    model = own_server.model()
    with frozen(own_server):
        pending = model.submit(X)
        with pytest.raises(KeyboardInterrupt), alarm(signal.default_int_handler):
            pending.result()
    assert_same(pending.result(), Y)


def test_a_signal_handler_may_predict_and_the_wait_goes_on(own_server):
    model, answers = own_server.model(), []

    def handler(*_):
        os.kill(own_server.pid, signal.SIGCONT)
        answers.append(model.predict(X + 1))

    with frozen(own_server), alarm(handler):
        assert_same(model.predict(X), Y)
    assert_same(answers[0], (X + 1) @ W)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_handle_reaches_children_of_every_start_method(linear, method):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        child = pool.submit(check_in_child, linear)
        assert check_in_child(linear) != child.result()


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_fork_disturbs_no_call_of_the_parent(linear):
    def child():
        check_in_child(linear)
        with pytest.raises(predictd.UnavailableError, match="before fork"):
            pending.result()

    pending = linear.submit(X)
    with stalled(linear.predict) as slow:
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        check_in_child(linear)
        process.join()
    assert process.exitcode == 0
    assert_same(pending.result(), Y)
    assert_same(slow.result(), Y)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_vector_environments_may_use_a_handle(linear, method):
    def make():
        space = gymnasium.spaces.Box(-np.inf, np.inf, (4,))
        features = lambda state: linear.predict_one(state[:2])  # noqa: E731
        return gymnasium.wrappers.TransformObservation(gymnasium.make("CartPole-v1"), features, space)

    environments = gymnasium.vector.AsyncVectorEnv([make] * 2, context=method)
    found, _ = environments.reset(seed=[1, 2])
    environments.close()
    states = np.array([gymnasium.make("CartPole-v1").reset(seed=seed)[0] for seed in (1, 2)])
    np.testing.assert_allclose(found, states[:, :2] @ W, atol=1e-6)
