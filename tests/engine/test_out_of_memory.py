"""Each allocation of a load or a publish fails in turn; see starver.c. PREDICTD_STARVE_ALL=1 takes every node case."""

import os
import subprocess

import numpy as np
import pytest
from engine.graphs import Graph, floats
from engine.node_cases import models_by_operator
from engine.random_graphs import generate
from engine.runner import Refused
from support.wire import pb, value

IS_THOROUGH = bool(os.environ.get("PREDICTD_STARVE_ALL"))
BOUNDS = {"low": [-1], "high": [2], "rescale": True}
AGENTS = {
    "transforms": {"normalize": [{"mean": [1, 2, 3], "std": [2], "clip": 5}], "action": BOUNDS},
    "epsilon": {"head": {"kind": "EPSILON_GREEDY"}},
    "groups": {"head": {"kind": "MULTI_DISCRETE", "sizes": [2, 3]}},
    "gaussian": {"head": {"kind": "SQUASHED_GAUSSIAN", "log_std": [0.5]}, "action": BOUNDS},
}


@pytest.fixture
def starve(build, tmp_path):
    def run(*messages):
        """Give what went wrong, if anything."""
        paths = [tmp_path / str(i) for i in range(len(messages))]
        for path, message in zip(paths, messages, strict=True):
            path.write_bytes(message.SerializeToString())
        done = subprocess.run([build / "bin/engine-starver", *paths], capture_output=True, text=True, check=False)
        return (
            "" if done.returncode == 0 and int(done.stdout) > 20 else f"status {done.returncode}: {done.stderr[:600]}"
        )

    return run


def compiles(engine, model, shapes):
    try:
        engine.load(model, imported=False)
        engine.compile(shapes)
    except Refused:
        return False
    return True


def test_operators_survive_each_failure(engine, starve):
    failures, tried = {}, 0
    for name, cases in models_by_operator().items():
        for model, arrays in cases if IS_THOROUGH else [min(cases, key=lambda case: sum(a.size for a in case[1]))]:
            if compiles(engine, model, [array.shape for array in arrays]):
                tried += 1
                if failure := starve(model):
                    failures[name] = failure
    assert not failures
    assert tried > 100


def test_passes_survive_each_failure(engine, starve):
    models = [generate(seed) for seed in range(300 if IS_THOROUGH else 6)]
    sound = [model for model, arrays in models if compiles(engine, model, [(1, *a.shape[1:]) for a in arrays])]
    assert sound
    assert not [failure for model in sound if (failure := starve(model))]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_publish_survives_each_failure(starve, agent):
    g, x, kernel = Graph(), floats(2, 3), floats(3, 5, seed=1)
    model = g.model(g.MatMul(g.input(["N", 3]), floats(3, 5)))
    weights = [value(kernel.astype(np.float64), g.weights[0].name)]
    update = pb.Update(weights=weights, agent=AGENTS[agent], probe_inputs=[value(x)], probe_outputs=[value(x @ kernel)])
    assert not starve(model, update)
