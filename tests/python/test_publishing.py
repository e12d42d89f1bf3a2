"""Publishing files, initializers and agents."""

import numpy as np
import onnx
import predictd
import pytest
from predictd import Agent, Bounds, Normalize
from python.samples import W, X, Y, assert_same


def test_models_come_and_go_by_name(files):
    with predictd.serve() as server:
        model = server.publish("new", files["linear"])
        assert_same(server.model("new").predict(X), Y)
        assert model.publish(initializers={"w": 2 * W}) == model.version == 2
        assert_same(model.predict(X), 2 * Y)
        model.publish(files["linear"].read_bytes())
        assert_same(model.predict(X), Y)
        server.unload("new")
        with pytest.raises(predictd.UnknownModelError):
            model.predict(X)


def test_a_file_brings_its_external_data(publish, files, tmp_path):
    model = onnx.load(files["linear"])
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(W, "w"))
    onnx.save(model, tmp_path / "split.onnx", save_as_external_data=True, size_threshold=0)
    assert_same(publish(tmp_path / "split.onnx").predict(X), Y)


def test_an_agent_stays_until_another_replaces_it(publish, files):
    agent = Agent(normalize=Normalize([1, 0], 2, clip=3), action=Bounds(0, [5, 50, 50, 50]))
    seen = np.clip((X - [1, 0]) / 2, -3, 3)
    model = publish(files["linear"], agent=agent)
    np.testing.assert_allclose(model.predict(X), np.clip(seen @ W, 0, [5, 50, 50, 50]))
    model.publish(initializers={"w": W / 2})
    np.testing.assert_allclose(model.predict(X), np.clip(seen @ W / 2, 0, [5, 50, 50, 50]))
    model.publish(agent=Agent())
    assert_same(model.predict(X), Y / 2)


def test_a_handle_follows_the_ports_that_it_publishes(publish, files):
    model = publish(files["linear"])
    model.submit(X).result()
    model.publish(files["total"])
    assert_same(model.predict(X, X)[0], 2 * X)
    model.publish(agent=Agent(state={"sum": "next"}))
    assert [port.name for port in model.inputs] == ["obs"]
    assert_same(model.episode(3).step(X), X)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "needs a model"),
        ("missing.onnx", {}, "missing.onnx"),
        (b"", {}, "empty"),
        (7, {}, "not int"),
        ({"w": W}, {}, "cannot be matched"),
        (None, {"initializers": {"w": W.T}}, '"w"'),
        (None, {"initializers": {"w": 2 * W, "b": W}}, '"b"'),
        (None, {"agent": "categorical"}, "predictd.Agent"),
        (None, {"agent": Agent(normalize=Normalize([1, 2, 3]))}, "mean"),
        (None, {"agent": Agent(normalize=Normalize(clip=0))}, "clip"),
        (None, {"agent": Agent(state=["obs"])}, "state"),
    ],
)
def test_a_bad_update_leaves_the_old_version(publish, files, source, options, message):
    model = publish(files["linear"])
    version = model.version
    with pytest.raises(predictd.Error, match=message):
        model.publish(source, **options)
    assert_same(model.predict(X), Y)
    assert model.version == version


def test_a_restart_that_loses_a_published_version_is_an_error(files, start_daemon):
    daemon = start_daemon(files["linear"])
    learner, actor = (predictd.connect(daemon.shm).model() for _ in range(2))
    learner.publish(initializers={"w": 2 * W})
    assert_same(actor.predict(X), 2 * Y)
    daemon.kill()
    start_daemon(files["linear"], path=daemon.path)
    for model in learner, actor:
        for part in {"initializers": {"w": 3 * W}}, {"agent": Agent()}:
            with pytest.raises(predictd.ModelError, match="older"):
                model.publish(**part)
        with pytest.raises(predictd.ModelError, match="older"):
            model.predict(X)
    learner.publish(files["linear"])
    learner.publish(initializers={"w": 3 * W})
    assert_same(actor.predict(X), 3 * Y)


@pytest.mark.parametrize("name", ["linear", "only_published"])
def test_an_old_handle_does_not_hide_what_its_client_has_published_since(files, start_daemon, name):
    daemon = start_daemon(files["linear"])
    client = predictd.connect(daemon.shm)
    old = client.model(name) if name == "linear" else client.publish(name, files["linear"])
    client.publish(name, initializers={"w": 2 * W})
    daemon.kill()
    start_daemon(files["linear"], path=daemon.path)
    with pytest.raises(predictd.ModelError, match="publish the whole model"):
        old.publish(agent=Agent())
    old.publish(files["linear"])
    old.publish(initializers={"w": 3 * W})
    assert_same(old.predict(X), 3 * Y)


@pytest.mark.parametrize(("has_published", "error"), [(True, predictd.ModelError), (False, predictd.UnavailableError)])
def test_a_part_published_by_name_is_not_applied_to_a_restarted_daemon(files, start_daemon, has_published, error):
    daemon = start_daemon(files["linear"])
    client = predictd.connect(daemon.shm)
    if has_published:
        client.publish("linear", initializers={"w": 2 * W})
    daemon.kill()
    start_daemon(files["linear"], path=daemon.path)
    with pytest.raises(error):
        client.publish("linear", initializers={"w": 3 * W})
    assert_same(client.model().predict(X), Y)
