"""Torch modules and Keras models that go on changing after they are served, against the frameworks' own results."""

import dataclasses
import enum
from types import SimpleNamespace

import numpy as np
import predictd
import pytest
from predictd import Agent, _publish

pytestmark = pytest.mark.framework

STATES = np.random.default_rng(0).standard_normal((5, 4), np.float32)


@pytest.fixture
def files_sent(monkeypatch):
    """For each update, whether it had a whole file."""
    sent, send = [], _publish.Publisher._send

    def spy(self, file, *rest):
        published = send(self, file, *rest)
        sent.append(file is not None)
        return published

    monkeypatch.setattr(_publish.Publisher, "_send", spy)
    return sent


@pytest.fixture
def tricky(torch):
    """All that an exporter likes to fold or merge."""
    nn = torch.nn

    class Opaque:
        shift = 0.0

    class Tricky(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.tied, self.norm = nn.Linear(4, 4), nn.Linear(4, 4), nn.BatchNorm1d(4)
            self.unused, self.dropout = nn.Linear(1, 1), nn.Dropout()
            self.tied.weight = self.first.weight
            nn.init.zeros_(self.first.bias)
            nn.init.zeros_(self.tied.bias)
            self.log_std = nn.Parameter(torch.zeros(4))
            self.register_buffer("scale", torch.ones(4), persistent=False)
            self.temperature, self.hidden_away = 1.0, Opaque()

        def forward(self, x):
            x = self.tied(self.dropout(self.norm(self.first(x)))) * self.scale
            return x / self.temperature + self.log_std.exp() + self.hidden_away.shift

    return Tricky()


def shake(torch, module):
    with torch.no_grad():
        for tensor in (*module.parameters(), *module.buffers()):
            if tensor.is_floating_point():
                tensor += torch.rand_like(tensor) / 4


def assert_serves(torch, model, module):
    assert module.training
    with torch.no_grad():
        np.testing.assert_allclose(model.predict(STATES), module.eval()(torch.tensor(STATES)), atol=1e-5)
    module.train()


def test_a_module_sends_only_weights_until_its_graph_changes(torch, publish, tricky, files_sent):
    model = publish(tricky)
    shake(torch, tricky)
    model.publish(tricky)
    assert_serves(torch, model, tricky)
    assert files_sent == [True, False]

    state = {name: value.clone() for name, value in tricky.state_dict().items()}
    state["log_std"] += 1
    model.publish(state)
    assert not torch.equal(state["log_std"], tricky.log_std)
    tricky.load_state_dict(state)
    assert_serves(torch, model, tricky)
    for wrong, message in [
        ({name: value for name, value in state.items() if name != "norm.running_var"}, "running_var"),
        (state | {"extra": torch.ones(1)}, "extra"),
        (state | {"log_std": torch.ones(5)}, "log_std"),
        (state | {"tied.weight": torch.ones(4, 4)}, "one tensor"),
    ]:
        with pytest.raises(predictd.ModelError, match=message):
            model.publish(wrong)
    assert files_sent == [True, False, False]

    tricky.temperature = 1.0005  # too little for the probe
    model.publish(tricky)
    assert_serves(torch, model, tricky)
    tricky.hidden_away.shift = 1.0  # which only the probe can tell
    model.publish(tricky)
    assert_serves(torch, model, tricky)
    assert files_sent[3:] == [True, True]


@pytest.mark.parametrize("is_random", [False, True])
def test_nan_weights_leave_the_old_version(torch, publish, is_random):
    class Noisy(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) + torch.randn_like(x)

    module = (Noisy if is_random else torch.nn.Linear)(4, 4)
    model = publish(module)
    module.weight.data[0, 0] = np.nan
    with pytest.raises(predictd.ModelError, match="NaN" if is_random else "probe"):
        model.publish(module)
    assert np.isfinite(model.predict(STATES)).all()


def test_an_export_that_disagrees_with_torch_is_refused(torch, publish):
    class TwoFaced(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) + float(torch.compiler.is_exporting())

    with pytest.raises(predictd.ModelError, match="probe"):
        publish(TwoFaced(4, 2))


def test_a_whole_keras_model_is_probed_port_by_port(keras, publish):
    inputs = {name: keras.Input((4,), name=name) for name in "za"}
    outputs = {"y": keras.layers.Dense(2, name="y")(inputs["z"]), "b": keras.layers.Dense(3, name="b")(inputs["a"])}
    network = keras.Model(inputs, outputs)
    model = publish(network)
    network.set_weights([old * np.nan for old in network.get_weights()])
    with pytest.raises(predictd.ModelError, match="probe"):
        model.publish(network)
    assert all(np.isfinite(output).all() for output in model.predict(z=STATES, a=STATES))


def test_a_change_inside_a_holder_of_settings_is_noticed(torch):
    from predictd._torch import _survey

    module, mode = torch.nn.Identity(), enum.Enum("Mode", "ON OFF")
    limits, names = dataclasses.make_dataclass("Limits", ["high"], slots=True)(1), SimpleNamespace(high=1)
    module.settings = settings = {"high": 1, "limits": limits, "names": [names], "mode": mode.ON}
    settings["itself"] = settings
    for change in (
        lambda: settings.update(high=2),
        lambda: settings.update(mode=mode.OFF),
        lambda: setattr(limits, "high", 2),
        lambda: setattr(names, "high", 2),
    ):
        before = _survey(module)[0]
        assert _survey(module)[0] == before
        change()
        assert _survey(module)[0] != before


def test_weights_do_not_go_into_a_graph_that_another_client_published(torch, blank, publish, files, files_sent):
    module = torch.nn.Linear(4, 2)
    model = publish(module)
    predictd.connect(blank.address).publish(model.name, files["linear"])
    model.publish(module)
    assert_serves(torch, model, module)
    assert files_sent == [True] * 3


def check_interleaved(model, unroll, steps=1000):
    """Steps episodes of several sizes in a random order, and compares each row's runs with the framework's."""
    random = np.random.default_rng(0)
    episodes = [(model.episode(rows), [[[]] for _ in range(rows)]) for rows in (1, 1, 2, 3)]
    for _ in range(steps):
        episode, histories = episodes[random.integers(len(episodes))]
        x, ended = random.standard_normal((len(histories), 1, 4), np.float32), random.random(len(histories)) < 0.02
        for runs, *pair, has_ended in zip(histories, x, episode.step(x), ended, strict=True):
            runs[-1].append(pair)
            runs += [[]] * int(has_ended)
        episode.reset(None if ended.all() else ended)
    for run in (run for _, histories in episodes for runs in histories for run in runs if run):
        inputs, found = map(np.concatenate, zip(*run, strict=True))
        np.testing.assert_allclose(found, unroll(inputs[None])[0], atol=1e-5)


def test_episodes_of_an_updated_lstm_equal_torchs_unrolled_result(torch, publish, files_sent):
    class Recurrent(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.last = torch.nn.LSTM(4, 8, num_layers=2, batch_first=True), torch.nn.Linear(8, 3)

        def forward(self, x, h, c):
            y, (h, c) = self.lstm(x, (h, c))
            return self.last(y), h, c

    module, zeros = Recurrent(), torch.zeros(2, 1, 8)
    agent = Agent(state={"h": "next_h", "c": "next_c"})
    model = publish(module, example=(STATES[:1, None], zeros, zeros), outputs=["y", "next_h", "next_c"], agent=agent)
    shake(torch, module)
    model.publish(module)
    assert files_sent == [True, False]
    check_interleaved(model, lambda x: module(torch.tensor(x), zeros, zeros)[0].detach())


def test_episodes_of_a_stateful_keras_model_equal_its_unrolled_result(keras, publish):
    def make(shape, stateful):
        lstm = keras.layers.LSTM(8, return_sequences=True, stateful=stateful)
        return keras.Sequential([keras.Input(batch_shape=shape), lstm, keras.layers.Dense(3)])

    stateful, unrolled = make((1, 1, 4), True), make((1, None, 4), False)
    model = publish(stateful)
    stateful.set_weights(unrolled.get_weights())
    model.publish(stateful)
    check_interleaved(model, unrolled.predict_on_batch)


@pytest.mark.parametrize("is_folded", [False, True])
def test_a_keras_model_sends_only_weights_unless_the_importer_folds_them(keras, publish, files_sent, is_folded):
    layers, random = keras.layers, np.random.default_rng(0)
    rest = [layers.BatchNormalization(), layers.RepeatVector(2), layers.LSTM(4)] if is_folded else [layers.Dense(4)]
    network = keras.Sequential([keras.Input((4,)), layers.Dense(4, "tanh"), *rest])
    model = publish(network)
    for is_bare in False, True:
        weights = [old + random.random(old.shape, np.float32) / 4 for old in network.get_weights()]
        if is_bare:
            model.publish(weights)
        network.set_weights(weights)
        if not is_bare:
            model.publish(network)
        np.testing.assert_allclose(model.predict(STATES), network.predict_on_batch(STATES), atol=1e-5)
    assert files_sent == [True, is_folded, is_folded]
    with pytest.raises(predictd.ModelError):
        model.publish(weights[1:])
