"""models, status and predict."""

import json
import resource
import signal
import socket

import numpy as np
import pytest
from ctl.ctl_models import HOSTILE, HOSTILE_ESCAPED
from numpy.testing import assert_array_equal


def test_models_lists_ports(served):
    models = {model["name"]: model for model in served.json("models")["models"]}
    assert models["sequence"]["inputs"] == [{"name": "x", "dtype": "float32", "shape": [None, None, 3]}]
    assert "x: float32 [N, ?, 3]" in served("models")


def test_status_counts_requests_and_rows(served):
    def totals():
        return next(model for model in served.json("status")["models"] if model["name"] == "ids")

    before = totals()
    served("predict", "ids", "[1, 2, 3]")
    after = totals()
    assert (after["requests"] - before["requests"], after["rows"] - before["rows"]) == (1, 3)
    assert served.json("status")["kernels"] in served("status")


def test_names_cannot_steer_the_terminal(served):
    for text in served("models"), served("predict", "hostile", "1"), served.fail("predict", "hostile", "1", "2"):
        assert HOSTILE_ESCAPED in text
    assert served.json("predict", "hostile", "1")["outputs"][0]["name"] == f"{HOSTILE}_out"


@pytest.mark.parametrize("inputs", [["[7]", "true"], ["b=true", "z/a=[7]"], ["true", "z/a=7"]])
def test_inputs_go_by_position_or_name_and_outputs_keep_their_order(served, tmp_path, inputs):
    assert served("predict", "pair", *inputs, "--output", tmp_path / "out.npz") == ""
    with np.load(tmp_path / "out.npz") as saved:
        assert [(name, saved[name].dtype, saved[name].tolist()) for name in saved.files] == [
            ("z/a_out", np.uint8, [7]),
            ("b_out", bool, [True]),
        ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["pair", "1"], 'input "b" is missing; it takes "z/a", "b"'),
        (["pair", "1", "1", "1"], "too many"),
        (["pair", "b=1", "b=1"], "given twice"),
        (["pair", "c=1", "1"], 'no input "c"'),
        (["table", "absent.npy"], "absent.npy: No such file"),
        (["absent", "1"], "absent"),
    ],
)
def test_wrong_inputs_are_named(served, words, cause):
    assert cause in served.fail("predict", *words)


def test_printed_floats_are_short_and_read_back_exactly(served):
    assert served("predict", "image", "[0.1, 2, NaN, -Infinity, 1e-9, 0.33333333]") == (
        "x_out: float32 [1, 2, 3]\n[[[0.1, 2.0, NaN],\n  [-Infinity, 1e-09, 0.33333334]]]\n"
    )
    values = np.frombuffer(np.random.default_rng(0).bytes(4800), np.float32)
    for model in "image", "table":  # printed as float32, and as float64
        [output] = served.json("predict", model, json.dumps(values.reshape(-1, 6).tolist()))["outputs"]
        assert_array_equal(np.array(output["data"], output["dtype"]).ravel(), values)


def test_output_never_replaces_an_input(served, tmp_path):
    file = tmp_path / "x.json"
    file.write_text("[1]")
    assert "would overwrite" in served.fail("predict", "ids", f"x={file}", "-o", file, status=2)
    assert file.read_text() == "[1]"


def test_full_disk_is_a_failure(served):
    assert "No space left" in served.fail("predict", "ids", "1", "-o", "/dev/full")


def test_options_may_come_before_the_command(served, ctl):
    assert json.loads(ctl("--json", "--address", served.address, "status"))["address"] == served.address


def test_missing_daemon_is_named(ctl):
    assert ctl.address in ctl.fail("models")


def test_silent_daemon_times_out(ctl, tmp_path):
    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX):
        assert "no reply" in ctl.fail("models", "--address", f"unix:{tmp_path}/s", "--timeout", "0.05")


def test_write_that_fails_midway_leaves_the_old_file(served, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    file = tmp_path / "out.npz"
    file.write_text("old")
    assert "too large" in served.fail("predict", "ids", "1", "-o", file, preexec_fn=limit_file_size)
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {file: "old"}
