"""inspect, convert and profile, and the command line itself."""

import json

import numpy as np
import onnx
import pytest
from ctl import ctl_models
from ctl.ctl_models import HOSTILE, HOSTILE_ESCAPED
from numpy.testing import assert_allclose
from onnx.reference import ReferenceEvaluator
from support.models import port, save


@pytest.fixture
def dense(tmp_path):
    ctl_models.dense(tmp_path / "dense.onnx", [40, 300, 5], ["encoder", HOSTILE])
    return tmp_path / "dense.onnx"


@pytest.fixture
def sequence(tmp_path):
    return ctl_models.echo(tmp_path / "sequence.onnx", ("x", ["N", "T", 3], "float32"))


@pytest.mark.parametrize("command", ["models", "status", "predict", "inspect", "convert", "profile"])
def test_every_command_has_help(ctl, command):
    assert f"\n  {command} " in ctl("--help")
    assert ctl(command, "--help").startswith(f"Usage: predictctl {command} ")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Commands:"),
        ("serve", '"serve" is not a command'),
        ("predict m", "expected MODEL"),
        ("models m", "too many"),
        ("models --timeout 5ms", "number of seconds"),
        ("models --address tcp:", "tcp:"),
        ("inspect f --math fast", "reproducible or blas"),
        ("profile f --batch 0", "--batch"),
        ("profile f [1] --batch 2", "its own shape"),
        ("convert a.keras b.keras", "named like a Keras file"),
    ],
)
def test_wrong_usage_exits_with_2(ctl, line, cause):
    assert cause in ctl.fail(*line.split(), status=2)


def test_inspect_lists_steps_under_the_layers_names(ctl, dense):
    report = ctl.json("inspect", dense)
    assert report["parameters"] == 40 * 300 + 300 * 5
    assert report["weight_bytes"] >= 4 * report["parameters"]
    assert report["plan"]["rows_batch"]
    assert [(step["name"], step["shape"], step["flops"]) for step in report["plan"]["steps"]] == [
        ("encoder", [1, 300], 2 * 40 * 300),
        (HOSTILE, [1, 5], 2 * 300 * 5),
    ]
    assert HOSTILE_ESCAPED in ctl("inspect", dense)


def test_inspect_says_why_rows_do_not_batch(ctl, tmp_path):
    ports = [[port(name, ["N", 3])] for name in "xy"]
    file = save(tmp_path / "m.onnx", [onnx.helper.make_node("Softmax", "x", "y", "mixer", axis=0)], *ports)
    plan = ctl.json("inspect", file)["plan"]
    assert not plan["rows_batch"]
    assert "mixer" in plan["why_whole"]


def test_open_shapes_are_asked_for(ctl, sequence):
    assert "--shape" in ctl("inspect", sequence)
    assert "--shape" in ctl.fail("profile", sequence)
    assert "expected [N, ?, 3]" in ctl.fail("inspect", sequence, "--shape", "1x7x4")
    assert ctl.json("inspect", sequence, "--shape", "x=1x7x3")["plan"]["inputs"][0]["shape"] == [1, 7, 3]
    [batch] = ctl.json("profile", sequence, "--shape", "[1, 7, 3]", "--batch", 2, "--duration", 0)["batches"]
    assert batch["inputs"][0]["shape"] == [2, 7, 3]


def test_profile_figures_agree_with_each_other_and_the_trace(ctl, dense, tmp_path):
    report = ctl.json("profile", dense, "--batch", "8,64", "--duration", 0.02, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
    for rows, batch in zip([8, 64], report["batches"], strict=True):
        times = np.array([step["time_us"] for step in batch["steps"]])
        assert batch["steps_us"] == pytest.approx(times.sum())
        assert_allclose([step["percent"] for step in batch["steps"]], 100 * times / times.sum(), atol=1e-3)
        assert batch["steps"][0]["gflops"] == pytest.approx(2 * 40 * 300 * rows / times[0] / 1000, abs=1e-3)
        slices = [e for e in events if e["ph"] == "X" and e["tid"] == tracks[f"{rows}-row batch"]]
        assert [(e["name"], e["ts"], e["dur"]) for e in slices] == [("encoder", 0, times[0]), (HOSTILE, *times)]


def test_profile_takes_the_users_inputs(ctl, dense, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((3, 40), np.uint8))
    assert "x0: float32 [3, 40]" in ctl("profile", dense, tmp_path / "x.npy", "--duration", 0)


def test_trace_never_replaces_the_model(ctl, dense):
    assert "would overwrite" in ctl.fail("profile", dense, "--trace", dense, status=2)


def test_convert_writes_a_model_that_computes_the_same(ctl, tmp_path):
    first, second = ctl_models.dense(tmp_path / "in.onnx", [4, 8, 2], ["a", "b"])
    (tmp_path / "real.onnx").write_text("old")
    (tmp_path / "real.onnx").chmod(0o640)
    (tmp_path / "link.onnx").symlink_to("real.onnx")
    ctl("convert", tmp_path / "in.onnx", tmp_path / "link.onnx")
    x = np.random.default_rng(1).standard_normal((3, 4), np.float32)
    [y] = ReferenceEvaluator(onnx.load(tmp_path / "real.onnx")).run(None, {"x0": x})
    assert_allclose(y, ((x @ first).clip(0) @ second).clip(0), rtol=1e-5)
    assert (tmp_path / "real.onnx").stat().st_mode & 0o777 == 0o640


def test_failed_convert_leaves_every_file_as_it_was(ctl, dense, tmp_path):
    (tmp_path / "out.onnx").write_text("old")
    (tmp_path / "junk.keras").write_text("junk")
    (tmp_path / "link.onnx").symlink_to(dense)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert "junk.keras" in ctl.fail("convert", tmp_path / "junk.keras", tmp_path / "out.onnx")
    assert "would overwrite" in ctl.fail("convert", dense, tmp_path / "link.onnx", status=2)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
