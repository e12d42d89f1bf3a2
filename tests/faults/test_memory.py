"""What one connection may hold, and that memory comes back."""

import numpy as np
import pytest
from onnx import helper
from soak import usage
from support import models
from support.daemon import eventually
from support.models import port
from support.wire import Client, pb, prediction_frame


def test_repeats_of_a_step_cannot_queue_more_than_a_connection_may_hold(start_daemon, tmp_path):
    nodes = [helper.make_node("Add", ["x", "sum"], ["next"]), helper.make_node("Expand", ["next", "shape"], ["y"])]
    ports = [port("x", ["N", 1]), port("sum", ["N", 1])], [port("next", ["N", 1]), port("y", ["N", 2**16])]
    file = models.save(tmp_path / "fan.onnx", nodes, *ports, shape=np.array([1, 2**16]))

    def step():
        frame = prediction_frame("fan", np.float32([[1]]), episode={"state": [{"input": "sum", "output": "next"}]})
        frame.MergeFrom(pb.Frame(episode=1, step=1, begin=True))
        return frame

    with Client(start_daemon("--max-queued-mb=4", file).unix) as client:
        first = client.exchange(step())
        client.send(*(step() for _ in range(100)))
        codes = [client.receive().reply.error.code for _ in range(100)]
        assert codes == [pb.OK] * 8 + [pb.OVERLOADED] * 92
        assert client.exchange(step()).data == first.data


def test_connection_is_not_read_past_max_outstanding(start_daemon, tmp_path):
    models.mlp(file := tmp_path / "m.onnx")
    until_full = ["--workers=1", "--policy=fixed", "--window-us=10000000", "--max-batch=3"]
    daemon, x = start_daemon(*until_full, "--max-outstanding=2", file), np.ones((1, 4), np.float32)
    with Client(daemon.unix) as greedy, Client(daemon.unix) as other:
        greedy.send(prediction_frame("m", x), prediction_frame("m", x))
        eventually(lambda: other.counts("m").queued == 2)
        greedy.send(prediction_frame("absent", x))  # it would be answered as soon as it was read
        other.status()
        other.predict("m", x)
        assert [greedy.receive().id for _ in range(3)] == [1, 2, 3]


@pytest.mark.release
def test_busy_daemon_gives_back_what_many_small_replies_took(start_daemon, tmp_path):
    def has_grown():
        other.status()
        return usage.measure(daemon.pid).memory_kib > before + 8192

    models.mlp(file := tmp_path / "m.onnx", widths=(4, 7000))
    daemon = start_daemon("--workers=1", file)
    with Client(daemon.unix) as other, Client(daemon.unix) as slow:
        before = usage.measure(daemon.pid).memory_kib
        slow.send(*(prediction_frame("m", np.ones((1, 4), np.float32)) for _ in range(500)))
        eventually(has_grown)
        assert all(slow.receive().reply.HasField("prediction") for _ in range(500))
        eventually(lambda: not has_grown())


@pytest.mark.release
def test_large_versions_in_quick_succession_answer_right_and_give_their_memory_back(start_daemon, tmp_path):
    files, x = [tmp_path / "m.onnx", tmp_path / "other.onnx"], np.ones((1, 1000), np.float32)
    references = [models.mlp(file, widths=(1000, 1001, 1003), seed=seed) for seed, file in enumerate(files)]
    daemon = start_daemon("--workers=1", files[0])
    with Client(daemon.unix) as client:
        client.predict("m", x)
        before = usage.measure(daemon.pid).memory_kib
        for turn in [1, 1, 0, 0, 1, 0]:
            client.publish("m", file=files[turn].read_bytes())
            np.testing.assert_allclose(client.predict("m", x), references[turn](x), rtol=1e-4, atol=1e-4)
        eventually(lambda: usage.measure(daemon.pid).memory_kib < before + 4096)
