"""--episode, against a model that refuses the fourth step since a reset."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from support.models import port, save


@pytest.fixture(scope="module")
def daemon(start_shared_daemon, tmp_path_factory):
    folder, node = tmp_path_factory.mktemp("episodes"), helper.make_node
    nodes = [
        node("Add", ["h", "one"], ["h_next"]),
        node("Cast", ["h"], ["index"], to=TensorProto.INT64),
        node("Gather", ["three", "index"], ["looked_up"]),
        node("Add", ["x", "looked_up"], ["y"]),
    ]
    ports = [[port(name, ["N", 1]) for name in names] for names in (["h", "x"], ["y", "h_next"])]
    save(folder / "m.onnx", nodes, *ports, one=np.float32(1), three=np.zeros(3, np.float32))
    (folder / "p.yaml").write_text("models: {m: {file: m.onnx, state: {input: h, output: h_next}}, unpaired: m.onnx}")
    return start_shared_daemon("--config", folder / "p.yaml")


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ("m", ["--connections=3", "--threads=2", "--in-flight=4"]),
        ("m", ["--rate=5k", "--rows=3"]),
        ("unpaired", ["--state=h=h_next"]),
    ],
)
def test_episodes_start_afresh_in_time(load, daemon, model, flags):
    report = load.json(daemon.shm, "--episode=3", *flags, model=model)
    assert report["requests"] > 0
    assert report["errors"] == 0


def test_state_carries_on_until_a_step_fails(load, daemon):
    report = load.json(daemon.unix, "--episode=1k", "--max-errors=100")
    assert report["errors"] == report["errors_by_cause"]["bad_input"] == report["requests"] // 4


@pytest.mark.parametrize(
    ("model", "flags", "status", "words"),
    [
        ("m", [], 1, "add --episode"),
        ("unpaired", ["--episode=3", "--state=g=h_next"], 1, '"g"'),
        ("unpaired", ["--episode=3", "--state=h"], 2, "expected INPUT=OUTPUT"),
        ("unpaired", ["--state=h=h_next"], 2, "--state needs --episode"),
    ],
)
def test_mistake_is_named(load, daemon, model, flags, status, words):
    assert words in load.run(daemon.unix, *flags, model=model, status=status).stderr
