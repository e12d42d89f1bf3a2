"""New weights for a served graph."""

import numpy as np
import pytest
from agent.support import model, node, value
from support.models import port
from support.wire import Refused, pb

X = np.ones((1, 2), np.float32)


def affine(scale=1, op="Add", order=(0, 1)):
    nodes = [node("Mul", ["x", "w"], ["p"]), node(op, ["p", "b"], ["q"]), node("Gather", ["q", "order"], ["y"], axis=1)]
    weights = {"w": np.float32([scale, scale]), "b": np.float32([10, 20]), "order": np.array(order)}
    return model(nodes, [port("x", ["N", 2])], [port("y", ["N", 2])], **weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int8])
def test_weight_is_converted_and_the_rest_stay(policies, dtype):
    name = policies.add(affine(), normalize=[{"mean": [-1]}])
    policies.update(name, weights=[value("w", np.array([2, 3], dtype))])
    assert policies.predict(name, X)[0].tolist() == [[14, 26]]


@pytest.mark.parametrize(
    ("weight", "words"),
    [
        (value("fc.weight", X[0]), 'weight "fc.weight": the graph has no initializer'),
        (value("w", X), 'weight "w": it has shape [1, 2], but the model\'s has [2]'),
        (value("b", X[0]), 'weight "b": it comes twice'),
        (value("w", np.array([1e300, 0])), 'weight "w"'),
        (value("order", np.array([0.5, 0])), 'weight "order"'),
        (pb.Value(tensor=value("w", X[0]).tensor, data=b"1234"), "it has 4 bytes"),
        (pb.Value(tensor={"name": "w", "shape": [2]}), "names no DataType"),
        (pb.Value(), "weight 1 has no name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_weight_is_named_and_nothing_changes(policies, weight, words):
    name = policies.add(affine())
    with pytest.raises(Refused) as refusal:
        policies.update(name, weights=[value("b", X[0]), weight])
    assert words in str(refusal.value)
    assert refusal.value.code == "BAD_MODEL"
    assert policies.predict(name, X)[0].tolist() == [[11, 21]]


def test_graph_hash_ignores_float_values_alone(policies):
    networks = affine(), affine(scale=2), affine(op="Sub"), affine(order=(1, 0))
    first, scaled, *others = (policies.update("hashed", file=each.SerializeToString()).graph for each in networks)
    assert first == scaled
    assert first not in others
