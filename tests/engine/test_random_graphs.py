"""Random graphs agree with ONNX Runtime. PREDICTD_GRAPH_SEEDS=FIRST:END runs other seeds than the usual ones."""

import collections
import os

import numpy as np
import pytest
from engine.graphs import reference
from engine.random_builder import ROWS
from engine.random_graphs import generate
from engine.runner import ISAS, MATHS
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

SEEDS = range(*map(int, os.environ.get("PREDICTD_GRAPH_SEEDS", "0:600").split(":")))
TOLERANCE = 2e-4  # of an output's largest magnitude


def agree(answers, expected, tolerance=TOLERANCE):
    return all(
        got.shape == want.shape and np.abs(got - want).max() <= tolerance * np.abs(want).max()
        for got, want in zip(answers, expected, strict=True)
    )


def is_well_conditioned(model, arrays, expected):
    """Rounding alone can flip a near tie, or be all that is left of a sum."""
    noise = np.random.default_rng(0)
    nudged = ([a * noise.normal(1, 1e-6, a.shape).astype(np.float32) for a in arrays] for _ in range(8))
    return all(agree(reference(model, inputs), expected, TOLERANCE / 2) for inputs in nudged)


def rows_of(arrays):
    return [[array[row : row + 1] for array in arrays] for row in range(ROWS)]


def same_bits(answers, others):
    return [array.tobytes() for array in answers] == [array.tobytes() for array in others]


def check_rows(engine, arrays, alone):
    """A request of many rows is its rows' answers joined, bit for bit."""
    together = engine.predict(arrays)
    shared = [is_shared for _, _, is_shared in engine.plan.outputs]
    parts = zip(shared, zip(*alone, strict=True), strict=True)
    assert same_bits(together, [rows[0] if is_shared else np.concatenate(rows) for is_shared, rows in parts])


def attempt(engine, seed):
    model, arrays = generate(seed)
    is_fixed = model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1
    request = rows_of(arrays)[0] if is_fixed else arrays
    try:
        expected = reference(model, request)
    except (
        runtime.Fail,
        runtime.InvalidArgument,
        runtime.InvalidGraph,
        runtime.NotImplemented,
        runtime.RuntimeException,
    ):
        return "refused by ONNX Runtime"
    math = MATHS[seed % 5 == 0]
    engine.load(model, isa=ISAS[seed % len(ISAS)], math=math, imported=False)
    answers = engine.predict(request)
    if not agree(answers, expected):
        assert not is_well_conditioned(model, request, expected), "a wrong answer"
        return "ill-conditioned"
    splits_rows = engine.plan.splits_rows
    if math == "reproducible":
        poisoned = [np.full_like(array, np.nan) for array in request]
        assert same_bits(engine.predict_together([poisoned, request, poisoned])[1], answers), "other bits in a batch"
        if splits_rows:
            check_rows(engine, arrays, [engine.predict(row) for row in rows_of(arrays)])
    return "split into rows" if splits_rows else "run whole"


def test_random_graphs_agree_with_onnx_runtime(engine):
    counts, failures = collections.Counter(), []
    for seed in SEEDS:
        try:
            counts[attempt(engine, seed)] += 1
        except Exception as error:
            failures.append(f"seed {seed}: {type(error).__name__}: {str(error).partition(chr(10))[0][:300]}")
    print(dict(counts))
    if failures:
        pytest.fail("\n".join([f"{len(failures)} graphs failed", *failures]), pytrace=False)
    assert counts["split into rows"] > len(SEEDS) / 2 and counts["run whole"] > len(SEEDS) / 20
    assert counts["ill-conditioned"] + counts["refused by ONNX Runtime"] < len(SEEDS) / 30
