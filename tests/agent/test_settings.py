"""An Agent in the settings file."""

import subprocess

import numpy as np
import onnx
import pytest
from agent.support import Policies, echo, rows
from numpy.testing import assert_allclose
from support.wire import Client

SETTINGS = """
models:
  short:
    file: m.onnx
    head: Categorical
    action:
  groups: {file: m.onnx, head: {kind: multi-discrete, sizes: [1, 1], output: y1}}
  walker:
    file: m.onnx
    normalize: &scales
      mean: [1, -2.5e0]
      std: 2
    head: {kind: gaussian, log_std: -1}
    action: {low: [-1, -.inf], high: .inf, rescale: False}
  memory:
    file: m.onnx
    normalize: [*scales]
    state:
      - input: x1
        output: y1
"""


@pytest.fixture
def settings(tmp_path):
    onnx.save(echo(["N", 2], ["N", 2]), tmp_path / "m.onnx")
    return tmp_path / "p.yaml"


def test_settings_make_a_policy(start_daemon, settings):
    settings.write_text(SETTINGS)
    with Client(start_daemon("--config", settings).unix) as client:
        policies, x = Policies(client), rows([-9, 4], 1)
        assert policies.predict("short", x, x)[0].tolist() == [1]
        assert policies.ports("groups")[1] == [("action", [-1, 2]), ("y0", [-1, 2])]
        assert policies.ports("memory") == [[("x0", [-1, 2])], [("y0", [-1, 2])]]
        action, log_prob, _, _ = policies.sample("walker", x, x, deterministic=True)
    assert action.tolist() == [[-1, 3.25]]
    assert_allclose(log_prob, 2 - np.log(2 * np.pi), rtol=1e-6)


def check(build, settings, text):
    settings.write_text(text)
    done = subprocess.run([build / "bin/predictd", "--check", "--config", settings], capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("normalise: {}", 4, 'did you mean "normalize"?'),
        ("normalize:\n      maen: 1", 5, 'unknown key "maen"; did you mean "mean"?'),
        ("normalize: true", 4, "normalize takes keys with values: input, mean, std, clip"),
        ("normalize:\n      mean:\n        - 1\n        - x", 7, 'mean is "x": expected a number'),
        ("normalize:\n      mean: 1, 2", 5, "a list has brackets and commas"),
        ("normalize: {mean: [0.1 0.2]}", 4, "a list has brackets and commas"),
        ("normalize: {mean: [[1], [2]]}", 4, "one flat list"),
        ("normalize: {mean: }", 4, "mean must be a single value"),
        ("normalize: {mean: 1e39}", 4, "too large for float32"),
        ("normalize: {clip: nan}", 4, "expected a number"),
        ("normalize: {clip: [1]}", 4, "clip must be a single value"),
        ("normalize: &loop [*loop]", 4, "nested more than"),
        ("head: softmax", 4, 'kind is "softmax": expected none, argmax, epsilon_greedy,'),
        ("head: {kind: argmax, kind: argmax}", 4, "line 4 too"),
        ("head: {sizes: [-1]}", 4, "expected a whole number"),
        ("head: {sizes: 4294967296}", 4, "expected a whole number"),
        ("action: {rescale: 2}", 4, "expected false or true"),
        ("state: [h, h_next]", 4, "state takes keys with values: input, output"),
        ("\nhead: argmax", 5, '"head" is for one model'),
    ],
)
def test_mistake_is_reported_with_its_line(build, settings, text, line, words):
    errors = check(build, settings, f"models:\n  m:\n    file: m.onnx\n    {text}\n")
    assert f"p.yaml:{line}: " in errors
    assert words in errors


def test_agent_that_does_not_suit_its_model_fails_the_check(build, settings):
    errors = check(build, settings, "models: {walker: {file: m.onnx, normalize: {std: [1, 2, 3]}}}")
    assert "m.onnx: normalize.std has 3 values" in errors


def test_aliases_cannot_multiply_a_list_without_end(build, settings):
    text = f"models: {{m: {{normalize: [&a {{mean: [{'1,' * 10_000}]}}{', *a' * 5000}]}}}}"
    assert "aliases spelled out" in check(build, settings, text)
