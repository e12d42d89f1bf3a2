"""Small requests that bring large replies."""

import numpy as np
from onnx import helper
from support import models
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
