"""Models and tensors that live in Keras or PyTorch."""

import tempfile

import numpy as np
import predictd
import pytest
from python.samples import X, Y, assert_same

pytestmark = pytest.mark.framework

STATES = np.random.default_rng(0).standard_normal((5, 4))


def test_torch_tensors_are_taken(torch, linear):
    x = torch.tensor(X)
    grad = x.clone().requires_grad_()
    for form in (x, grad, grad * 1, x.T.contiguous().T, x.bfloat16(), x.long(), list(grad), [grad], {"obs": x}):
        assert_same(linear.predict(form), Y)
    with pytest.raises(predictd.InputError, match="complex"):
        linear.predict(x.cfloat())


def test_a_keras_model_is_served_from_memory_leaving_no_file(keras, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    network = keras.Sequential([keras.Input((4,)), keras.layers.Dense(8, "tanh"), keras.layers.Dense(2, "softmax")])
    model = predictd.serve(network).model()
    assert list(tmp_path.iterdir()) == []
    np.testing.assert_allclose(model.predict(STATES, verbose=0), network.predict(STATES, verbose=0), atol=1e-5)


def test_a_subclassed_keras_model_is_served(keras):
    class Dueling(keras.Model):
        def __init__(self):
            super().__init__()
            self.value, self.advantage = keras.layers.Dense(1), keras.layers.Dense(3)

        def call(self, state):
            advantage = self.advantage(state)
            return self.value(state) + advantage - keras.ops.mean(advantage, axis=1, keepdims=True)

    network = Dueling()
    expected = network.predict(STATES, verbose=0)
    for example in (None, STATES[:1]):
        np.testing.assert_allclose(
            predictd.serve(network, example=example).model().predict(STATES), expected, atol=1e-5
        )


def test_a_keras_model_without_weights_is_refused(keras):
    with pytest.raises(predictd.ModelError, match="no weights"):
        predictd.serve(keras.Sequential([keras.layers.Dense(2)]))


def test_torch_modules_are_served_for_inference_and_keep_their_mode(torch):
    class Critic(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(6, 1)

        def forward(self, state, action):
            return self.head(torch.cat([state, action], 1))

    actor = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(), torch.nn.Tanh(), torch.nn.Linear(8, 2))
    actor[2].eval()
    critic = Critic()
    with predictd.serve({"actor": actor, "critic": (critic, (STATES[:1], np.zeros((1, 2))))}) as server:
        actions = server.model("actor").predict(STATES)
        values = server.model("critic").predict(state=STATES, action=actions)
    assert [layer.training for layer in actor] == [True, True, False, True]
    with torch.no_grad():
        states = torch.tensor(STATES).float()
        np.testing.assert_allclose(actions, actor.eval()(states), atol=1e-5)
        np.testing.assert_allclose(values, critic(states, actor(states)), atol=1e-5)


def test_a_torch_module_with_no_obvious_input_asks_for_an_example(torch):
    with pytest.raises(predictd.ModelError, match="example="):
        predictd.serve(torch.nn.Conv2d(3, 4, 3))
