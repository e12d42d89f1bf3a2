"""Publishes small models with an Agent, and calls them."""

import itertools

import numpy as np
from onnx import helper, numpy_helper
from support.models import port
from support.wire import outputs_of, prediction_frame

serials = itertools.count()
node = helper.make_node


def model(nodes, inputs, outputs, opset=17, **weights):
    initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def echo(*shapes, dtype=np.float32, opset=17):
    """Gives inputs x0, x1... back as y0, y1..., so that a test chooses the logits or the means."""
    ports = [[port(f"{side}{i}", shape, dtype) for i, shape in enumerate(shapes)] for side in "xy"]
    return model([node("Identity", [f"x{i}"], [f"y{i}"]) for i in range(len(shapes))], *ports, opset)


def rows(row, count):
    return np.tile(np.float32(row), (count, 1))


def sample_frame(name, *arrays, seed=1, step=1, **sampling):
    frame = prediction_frame(name, *arrays, sampling=sampling, seeded=seed is not None)
    frame.seed, frame.step = seed or 0, step
    return frame


class Policies:
    def __init__(self, client):
        self.client = client

    def add(self, network, **agent):
        """Publish a model under a new name, and give that."""
        return self.client.publish(f"m{next(serials)}", file=network.SerializeToString(), agent=agent).name

    def predict(self, name, *arrays):
        return outputs_of(self.client.exchange(prediction_frame(name, *arrays)))

    def sample(self, name, *arrays, **options):
        return outputs_of(self.client.exchange(sample_frame(name, *arrays, **options)))

    def ports(self, name):
        info = self.client.ask(list_models={"name": name}).models.models[0]
        return [[(port.name, list(port.shape)) for port in ports] for ports in (info.inputs, info.outputs)]
