"""publish and unload, and what models and status show of policies."""

import importlib

import numpy as np
import onnx
import pytest
from ctl.ctl_models import dense, echo
from support.wire import Client, prediction_frame


@pytest.fixture
def daemon(start_daemon, ctl, tmp_path):
    echo(tmp_path / "pair.onnx", ("x", ["N", 2], "float32"), ("h", ["N", 2], "float32"))
    (tmp_path / "p.yaml").write_text(
        "models: {agent: {file: pair.onnx, head: argmax, state: {input: h, output: h_out}}}"
    )
    daemon = start_daemon("--config", tmp_path / "p.yaml")
    ctl.address = daemon.unix
    return daemon


def test_publish_adds_a_model_and_then_replaces_it(ctl, daemon, tmp_path):
    assert ctl("publish", "m", echo(tmp_path / "a.onnx", ("x", ["N", 2], "float32"))) == "m is at version 1\n"
    [matrix] = dense(tmp_path / "b.onnx", [2, 300], ["layer"])
    onnx.save(onnx.load(tmp_path / "b.onnx"), tmp_path / "b.onnx", save_as_external_data=True, location="b.data")
    assert (tmp_path / "b.data").stat().st_size >= matrix.nbytes
    assert ctl.json("publish", "m", tmp_path / "b.onnx")["version"] == 2
    [output] = ctl.json("predict", "m", "[1, 0]")["outputs"]
    np.testing.assert_array_equal(np.float32(output["data"]), matrix[:1].clip(0))


@pytest.mark.framework
def test_stateful_keras_folder_stays_stateful(ctl, daemon, tmp_path):
    keras = importlib.import_module("import.keras_support").load_keras("keras3")
    network = keras.Sequential([keras.Input(batch_shape=(1, 1, 3)), keras.layers.GRU(2, stateful=True)])
    network.save(tmp_path / "folder", zipped=False)
    published = ctl.json("publish", "m", tmp_path / "folder")
    assert (published["stateful"], len(published["inputs"])) == (True, 1)


def test_bad_file_leaves_the_old_version(ctl, daemon, tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    assert "junk.onnx: " in ctl.fail("publish", "agent", tmp_path / "junk.onnx")
    assert '"h' in ctl.fail("publish", "agent", echo(tmp_path / "a.onnx", ("x", ["N", 2], "float32")))
    assert ctl.json("models")["models"][0]["version"] == 1


def test_unload_removes_a_model_once(ctl, daemon):
    assert ctl("unload", "agent") == ""
    assert ctl.json("models")["models"] == []
    assert '"agent"' in ctl.fail("unload", "agent")


def test_models_shows_the_head_and_state_that_publishing_keeps(ctl, daemon, tmp_path):
    ctl("publish", "agent", tmp_path / "pair.onnx")
    ctl("publish", "plain", tmp_path / "pair.onnx")
    assert [(m["head"], m["stateful"]) for m in ctl.json("models")["models"]] == [("argmax", True), (None, False)]
    assert "argmax" in ctl("models")


def test_status_counts_episodes(ctl, daemon):
    frame = prediction_frame("agent", np.zeros((1, 2), np.float32), episode={})
    frame.episode, frame.step, frame.begin = 1, 1, True
    with Client(daemon.unix) as client:
        client.exchange(frame)
        assert ctl.json("status")["episodes"] == 1
