"""The daemon is killed under threads that keep calling it."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import predictd
import pytest
from support import models
from support.daemon import eventually


@pytest.mark.parametrize("carrier", ["shm", "unix"])
def test_calls_are_right_or_unavailable_and_resume_with_the_next_daemon(start_daemon, tmp_path, carrier):
    def keep_calling(number):
        inputs = np.random.default_rng(number)
        while not is_over.is_set():
            xs = inputs.standard_normal((3, 1 + number, 4), np.float32)
            try:
                pending = [model.submit(x) for x in xs[1:]]
                answers = [model.predict(xs[0]), *(request.result() for request in pending)]
            except predictd.UnavailableError:
                time.sleep(0.002)
                continue
            models.assert_close(answers, reference(xs))
            answered.add(number)

    reference = models.mlp(tmp_path / "policy.onnx")
    first = daemon = start_daemon(tmp_path / "policy.onnx")
    is_over, answered = threading.Event(), set()
    with predictd.connect(getattr(daemon, carrier)) as client, ThreadPoolExecutor() as threads:
        model = client.model()
        callers = [threads.submit(keep_calling, number) for number in range(3)]
        try:
            for seed in range(4):
                time.sleep(random.Random(seed).uniform(0, 0.01))
                daemon.kill()
                daemon = start_daemon(tmp_path / "policy.onnx", path=first.path)
                answered.clear()
                eventually(lambda: len(answered) == len(callers) or any(caller.done() for caller in callers))
        finally:
            is_over.set()
    for caller in callers:
        caller.result()
