"""Large values are sent from where they lie, between small ones that are copied."""

import numpy as np
import onnx
import predictd
import pytest
from onnx import helper, numpy_helper
from support.models import port

SIZES = {"few large": [3, 50_000, 7, 7, 90_000, 1], "many large": [1_100] * 1_500, "just large enough": [1_024] * 127}


def concatenation(nodes, names, initializers):
    nodes = [*nodes, helper.make_node("Concat", ["x", *names], ["y"], axis=0)]
    graph = helper.make_graph(nodes, "g", [port("x", [1])], [port("y", [None])], initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


@pytest.mark.parametrize("carrier", ["shm:", "unix:"])
@pytest.mark.parametrize("kind", SIZES)
def test_every_weight_arrives_whole(own_server, kind, carrier):
    random = np.random.default_rng(0)
    weights = {f"w{i}": random.standard_normal(size, np.float32) for i, size in enumerate(SIZES[kind])}
    zeros = [numpy_helper.from_array(0 * values, name) for name, values in weights.items()]
    with predictd.connect(carrier + own_server.address.partition(":")[2]) as client:
        model = client.publish("m", concatenation([], weights, zeros).SerializeToString())
        model.publish(initializers=weights)
        np.testing.assert_array_equal(model.predict(np.float32([5])), np.concatenate([[5], *weights.values()]))


def test_external_data_is_found_in_a_constant_too(own_server, tmp_path):
    values = np.arange(1000, dtype=np.float32)
    constant = helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(values))
    onnx.save(
        concatenation([constant], ["w"], []), tmp_path / "m.onnx", save_as_external_data=True, convert_attribute=True
    )
    assert (tmp_path / "m.onnx").stat().st_size < values.nbytes
    np.testing.assert_array_equal(own_server.publish("m", tmp_path / "m.onnx").predict(np.float32([5]))[1:], values)
