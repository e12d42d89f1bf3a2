"""Transforms against NumPy, and agents around models of every form."""

import numpy as np
import pytest
from agent.support import echo, model, node, rows, sample_frame
from numpy.testing import assert_allclose, assert_array_equal
from support.models import port
from support.wire import Refused, outputs_of

CATEGORICAL, GAUSSIAN = {"kind": "CATEGORICAL"}, {"kind": "GAUSSIAN", "log_std": [-30, -30, -30]}


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) * 3


@pytest.mark.parametrize("declared", [["N", 2, 3], [1, 2, 3], ["N", "H", "W"], None])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_observations_are_normalised_element_by_element(policies, declared, dtype):
    x, mean, std = floats(50, 2, 3), floats(2, 3), np.abs(floats(6))
    name = policies.add(echo(declared, dtype=dtype), normalize=[{"mean": mean.ravel(), "std": std, "clip": 2}])
    expected = np.clip((x - mean) / std.reshape(2, 3), -2, 2).astype(dtype)
    assert_array_equal(policies.predict(name, x)[0], expected, strict=True)


def test_each_input_has_its_own_normalisation(policies):
    normalize = [{"input": "x2", "std": [4]}, {"mean": [1]}, {"input": "x3", "clip": 0.5}]
    name, x = policies.add(echo(*[["N", 2]] * 4), normalize=normalize), floats(5, 2)
    assert_array_equal(policies.predict(name, x, x, x, x), [x - 1, x, x / 4, x.clip(-0.5, 0.5)])


def test_normalised_input_reaches_a_subgraph(policies):
    branch = model([node("Neg", ["x"], ["z"])], [], [port("z", None)]).graph
    choice = node("If", ["yes"], ["y"], then_branch=branch, else_branch=branch)
    name = policies.add(
        model([choice], [port("x", ["N", 1])], [port("y", ["N", 1])], yes=True), normalize=[{"mean": [1]}]
    )
    assert policies.predict(name, rows([5], 1))[0].tolist() == [[-4]]


@pytest.mark.parametrize(
    ("bounds", "reference"),
    [
        ({"low": [-1], "high": [2]}, lambda x: x.clip(-1, 2)),
        ({"low": [-1, 0, -np.inf], "high": [2]}, lambda x: x.clip([-1, 0, -np.inf], 2)),
        ({"high": [1, 2, 3]}, lambda x: x.clip(None, [1, 2, 3])),
        ({"low": [-2] * 3, "high": [2] * 3, "rescale": True}, lambda x: 2 * x.clip(-1, 1)),
        ({"low": [0], "high": [1, 2, 8], "rescale": True}, lambda x: (x.clip(-1, 1) + 1) / 2 * [1, 2, 8]),
    ],
)
def test_actions_are_bounded_with_or_without_a_head(policies, bounds, reference):
    network, x = echo(["N", 3], ["N", 3]), floats(100, 3)
    bounded, other = policies.predict(policies.add(network, action=bounds), x, x)
    name = policies.add(network, action=bounds, head=GAUSSIAN)
    action, _, sampled_other, raw_action = policies.sample(name, x, x)
    assert_allclose([bounded, action, policies.predict(name, x, x)[0]], [reference(x)] * 3, atol=1e-6)
    assert_array_equal([other, sampled_other, raw_action], [x] * 3)


def test_action_replaces_the_outputs_that_the_head_consumes(policies):
    head = {"kind": "GAUSSIAN", "output": "y2", "log_std_output": "y1"}
    name = policies.add(echo(["N"], ["N", 1], ["N", 3], ["N", 5]), head=head)
    assert policies.ports(name)[1] == [("action", [-1, 3]), ("y0", [-1]), ("y3", [-1, 5])]


def linear(opset=17, batch="N", output=("N", 3), **names):
    """y = x @ w, by way of a reshape that spells out a fixed batch."""
    x, w, flat, y = ({name: name for name in ["x", "w", "flat", "y"]} | names).values()
    nodes = [node("Reshape", [x, "shape"], [flat]), node("MatMul", [flat, w], [y])]
    weights = {w: np.eye(3, dtype=np.float32), "shape": np.array([-1 if batch == "N" else batch, 3])}
    return model(nodes, [port(x, [batch, 3])], [port(y, output)], opset, **weights)


FORMS = {
    "opset 7": linear(7),
    "opset 23": linear(23),
    "batch of 1": linear(batch=1, output=[1, 3]),
    "free width": linear(output=["N", "A"]),
    "no shape": linear(output=None),
    "weight named mask": linear(w="mask", flat="epsilon", y="action"),
    "tensor named mask": linear(x="action", w="log_prob", flat="mask", y="epsilon"),
}


def assert_splits_rows(policies, name, *arrays, **sampling):
    """A request that is not split counts as one row of its batch."""
    frame = sample_frame(name, *arrays, **sampling)
    frame.request.predict.timed = True
    reply = policies.client.exchange(frame)
    assert reply.batch_rows == len(arrays[0])
    return outputs_of(reply)


@pytest.mark.parametrize("network", FORMS.values(), ids=FORMS)
def test_any_form_of_model_takes_an_agent_and_still_splits_rows(policies, network):
    x, mask = floats(20, 3), ~np.eye(3, dtype=bool)[np.arange(20) % 3]
    normalize = [{"mean": [1, 2, 3], "std": [2], "clip": 9}]
    seen = (x - [1, 2, 3]) / 2

    name = policies.add(network, normalize=normalize, head={"kind": "EPSILON_GREEDY"})
    action, _ = assert_splits_rows(policies, name, x, mask, np.zeros(20, np.float32), masked=True)
    assert_array_equal(action, np.where(mask, seen, -np.inf).argmax(1))

    name = policies.add(network, normalize=normalize, head=GAUSSIAN, action={"low": [-1, -2, -3]})
    for deterministic in False, True:
        action, log_prob, _ = assert_splits_rows(policies, name, x, deterministic=deterministic)
        assert_allclose(action, seen.clip([-1, -2, -3]), atol=1e-6)
        assert log_prob.shape == (20,)


@pytest.mark.parametrize("shape", [(), (3,), (1, 3)])
def test_log_std_may_be_a_constant_output(policies, shape):
    network = model(
        [node("Identity", ["x"], ["mean"]), node("Identity", ["w"], ["log_std"])],
        [port("x", ["N", 3])],
        [port("mean", ["N", 3]), port("log_std", shape)],
        w=np.full(shape, -1, np.float32),
    )
    name, x = policies.add(network, head={"kind": "GAUSSIAN", "log_std_output": "log_std"}), floats(9, 3)
    expected = policies.sample(name, x, head={"kind": "GAUSSIAN", "output": "mean", "log_std": [-1]})[:2]
    for got, want in zip(assert_splits_rows(policies, name, x), expected, strict=True):
        assert_array_equal(got, want)


def test_model_with_a_larger_fixed_batch_draws_for_each_row(policies):
    name = policies.add(linear(batch=64, output=[64, 3]), head=CATEGORICAL)
    action, log_prob = policies.sample(name, rows([0, 0, 0], 64), rows([1, 0, 1], 64).astype(bool), masked=True)
    assert set(action) == {0, 2}
    assert_allclose(log_prob, [np.log(0.5)] * 64, rtol=1e-6)


def test_recurrent_model_samples_in_an_episode(policies):
    network = model(
        [node("Add", ["h", "x"], ["h_next"]), node("Neg", ["h_next"], ["values"])],
        [port("h", ["N", 3]), port("x", ["N", 3])],
        [port("h_next", ["N", 3]), port("values", ["N", 3])],
    )
    name = policies.add(
        network,
        normalize=[{"input": "x", "mean": [1, 2, 3]}],
        head={"kind": "ARGMAX", "output": "values"},
        state=[{"input": "h", "output": "h_next"}],
    )
    steps, mask = floats(10, 4, 3), rows([1, 0, 1], 4).astype(bool)
    for step, (x, h) in enumerate(zip(steps, (steps - [1, 2, 3]).cumsum(0), strict=True), 1):
        frame = sample_frame(name, x, mask, step=step, masked=True)
        frame.episode, frame.begin, frame.request.predict.episode.rows = 1, step == 1, 4
        action, _ = outputs_of(policies.client.exchange(frame))
        assert_array_equal(action, np.where(mask, -h, -np.inf).argmax(1))


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ({"normalize": [{"input": "obs"}]}, 'normalize.input: the model has no input "obs"; it has "x", "cube", "ids"'),
        ({"normalize": [{"input": "ids"}]}, 'normalize.input: input "ids" is int64, expected a float'),
        ({"normalize": [{}, {"input": "x"}]}, 'normalize: input "x" comes twice'),
        ({"normalize": [{"mean": [1, 2]}]}, 'normalize.mean has 2 values, expected one, or 3 for "x"'),
        ({"normalize": [{"input": "cube", "std": [1, 2]}]}, "normalize.std has 2 values, expected one, or 4"),
        ({"normalize": [{"mean": [0, np.nan, 0]}]}, "normalize.mean[1] is nan"),
        ({"normalize": [{"std": [1, 1, 0]}]}, "normalize.std[2] is 0"),
        ({"normalize": [{"std": [np.inf]}]}, "normalize.std[0] is inf"),
        ({"normalize": [{"clip": -1}]}, "normalize.clip is -1"),
        ({"normalize": [{"clip": np.nan}]}, "normalize.clip is nan"),
        ({"normalize": [{}], "state": [{"input": "x", "output": "y"}]}, 'normalize.input: "x" carries the state'),
        ({"head": CATEGORICAL, "state": [{"input": "x", "output": "y"}]}, 'head.output: "y" carries the state'),
        ({"head": {"output": "y"}}, "head.kind is missing"),
        ({"head": {"kind": 99}}, "head.kind is 99"),
        ({"head": CATEGORICAL | {"output": "z"}}, 'head.output: the model has no output "z"'),
        ({"head": CATEGORICAL | {"output": "ids_out"}}, 'head.output: output "ids_out" is int64'),
        ({"head": CATEGORICAL | {"output": "cube_out"}}, "expected [N, actions]"),
        ({"head": CATEGORICAL | {"sizes": [3]}}, "head.sizes is for multi_discrete"),
        ({"head": CATEGORICAL | {"log_std": [0]}}, "head.log_std is for the Gaussian"),
        ({"head": CATEGORICAL | {"log_std_output": "y"}}, "head.log_std_output is for the Gaussian"),
        ({"head": CATEGORICAL, "action": {"low": [0]}}, "action: bounds do not apply"),
        ({"head": {"kind": "MULTI_DISCRETE"}}, "head.sizes is missing"),
        ({"head": {"kind": "MULTI_DISCRETE", "sizes": [3, 0]}}, "head.sizes[1] is 0"),
        ({"head": {"kind": "MULTI_DISCRETE", "sizes": [2, 2]}}, 'head.sizes add up to 4, but "y" has 3'),
        ({"head": {"kind": "GAUSSIAN"}}, "log_std or log_std_output, and has neither"),
        ({"head": GAUSSIAN | {"log_std_output": "y"}}, "and has both"),
        ({"head": GAUSSIAN | {"log_std": [0, 0]}}, "head.log_std has 2 values"),
        ({"head": GAUSSIAN | {"log_std": [-np.inf]}}, "head.log_std[0] is -inf"),
        ({"head": {"kind": "GAUSSIAN", "log_std_output": "y"}}, 'head.log_std_output: "y" has the means'),
        ({"head": {"kind": "GAUSSIAN", "log_std_output": "cube_out"}}, 'head.log_std_output: "cube_out" has shape'),
        ({"action": {"rescale": True}}, "action has neither low nor high"),
        ({"action": {"low": [0, 0]}}, "action.low has 2 values"),
        ({"action": {"low": [0], "high": [1, -1, 1]}}, "between low 0 and high -1, at element 1"),
        ({"action": {"high": [np.nan]}}, "high nan"),
        ({"action": {"low": [0], "rescale": True}}, "action.rescale needs finite bounds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistake_in_an_agent_is_named(policies, agent, words):
    ports = [("x", "y", ["N", 3], "f"), ("cube", "cube_out", ["N", 2, 2], "f"), ("ids", "ids_out", ["N", 3], "int64")]
    network = model(
        [node("Identity", [x], [y]) for x, y, *_ in ports],
        [port(x, *rest) for x, _, *rest in ports],
        [port(y, *rest) for _, y, *rest in ports],
    )
    with pytest.raises(Refused) as refusal:
        policies.add(network, **agent)
    assert words in str(refusal.value)
    assert refusal.value.code == "BAD_SETTING"


@pytest.mark.parametrize(
    ("network", "sampling", "words"),
    [
        (linear(), {}, "no head to sample from"),
        (linear(), {"head": GAUSSIAN, "masked": True}, "takes no mask"),
        (linear(x="mask"), {"head": CATEGORICAL, "masked": True}, 'adds an input "mask", and the model has one too'),
    ],
)
def test_mistake_in_sampling_is_named(policies, network, sampling, words):
    with pytest.raises(Refused, match=words):
        policies.sample(policies.add(network), floats(1, 3), **sampling)


def test_output_that_the_head_would_hide_is_refused(policies):
    network = echo(["N", 3], ["N", 3])
    network.graph.node[1].output[0] = network.graph.output[1].name = "action"
    with pytest.raises(Refused, match='adds an output "action", and the model has one too'):
        policies.add(network, head=CATEGORICAL)


@pytest.mark.parametrize(
    ("agent", "shape", "words"),
    [
        ({"normalize": [{"mean": [1, 2]}]}, (1, 1), "normalize.mean"),
        ({"action": {"low": [1, 1]}}, (1, 1), "action.low"),
        ({"head": GAUSSIAN}, (1, 1), "head.log_std"),
        ({"head": GAUSSIAN}, (1, 1, 3), r"expected \[N, actions\]"),
        ({"head": CATEGORICAL}, (1, 2, 3), r"expected \[N, actions\]"),
        ({"head": CATEGORICAL}, (1, 0), r"expected \[N, actions\]"),
        ({"head": {"kind": "MULTI_DISCRETE", "sizes": [2, 2]}}, (1, 5), "add up to the 5 logits"),
    ],
)
def test_undeclared_shape_that_does_not_fit_is_never_broadcast(policies, agent, shape, words):
    with pytest.raises(Refused, match=words):
        policies.predict(policies.add(echo(None), **agent), floats(*shape))


def test_mask_of_another_width_is_refused(policies):
    name = policies.add(echo(["N", "A"]), head=CATEGORICAL)
    with pytest.raises(Refused, match="the mask has shape"):
        policies.sample(name, floats(2, 3), np.ones((2, 1), bool), masked=True)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("DrawIndex", ["x"], {"sizes": [-1, 4]}),
        ("DrawIndex", ["x"], {"sizes": [2**62, 2**62, 2**62, 2**62 + 3]}),
        ("DrawIndex", ["x", "x"], {}),
        ("DrawIndex", ["x", "", "x"], {}),
        ("DrawGaussian", ["x", "w"], {}),
        ("GaussianDensity", ["x", "w"], {}),
    ],
)
def test_file_that_uses_the_daemons_domain_is_checked_like_any_other(policies, op, inputs, attributes):
    nodes = [node(op, inputs, ["a", "y"], domain="predictd", **attributes)]
    with pytest.raises(Refused, match=op):
        policies.add(model(nodes, [port("x", ["N", 3])], [port("y", ["N"])], w=floats(2)))
