"""New weights for a served graph."""

import numpy as np
import pytest
from agent.support import model, node
from support.models import port
from support.wire import Refused, pb, value

X = np.ones((1, 2), np.float32)


def affine(scale=1, op="Add", order=(0, 1)):
    nodes = [node("Mul", ["x", "w"], ["p"]), node(op, ["p", "b"], ["q"]), node("Gather", ["q", "order"], ["y"], axis=1)]
    weights = {"w": np.float32([scale, scale]), "b": np.float32([10, 20]), "order": np.array(order)}
    return model(nodes, [port("x", ["N", 2])], [port("y", ["N", 2])], **weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int8])
def test_weight_is_converted_and_the_rest_stay(policies, dtype):
    name = policies.add(affine(), normalize=[{"mean": [-1]}])
    policies.client.publish(name, weights=[value(np.array([2, 3], dtype), "w")])
    assert policies.predict(name, X)[0].tolist() == [[14, 26]]


@pytest.mark.parametrize(
    ("weight", "words"),
    [
        (value(X[0], "fc.weight"), 'weight "fc.weight": the graph has no initializer'),
        (value(X, "w"), 'weight "w": it has shape [1, 2], but the model\'s has [2]'),
        (value(X[0], "b"), 'weight "b": it comes twice'),
        (value(np.array([1e300, 0]), "w"), 'weight "w"'),
        (value(np.array([0.5, 0]), "order"), 'weight "order"'),
        (pb.Value(tensor=value(X[0], "w").tensor, data=b"1234"), "it has 4 bytes"),
        (pb.Value(tensor={"name": "w", "shape": [2]}), "names no DataType"),
        (pb.Value(), "weight 1 has no name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_weight_is_named_and_nothing_changes(policies, weight, words):
    name = policies.add(affine())
    with pytest.raises(Refused) as refusal:
        policies.client.publish(name, weights=[value(X[0], "b"), weight])
    assert words in str(refusal.value)
    assert refusal.value.code == "BAD_MODEL"
    assert policies.predict(name, X)[0].tolist() == [[11, 21]]


def test_graph_hash_ignores_float_values_alone(policies):
    networks = affine(), affine(scale=2), affine(op="Sub"), affine(order=(1, 0))
    first, scaled, *others = (
        policies.client.publish("hashed", file=each.SerializeToString()).graph for each in networks
    )
    assert first == scaled
    assert first not in others
