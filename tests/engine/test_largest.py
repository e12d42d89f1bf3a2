"""Tensors and models as large as the build allows, which PREDICTD_MAX_RANK and PREDICTD_MAX_PORTS may have raised."""

import re
import string

import numpy as np
import pytest
from engine.graphs import Graph, check, floats
from support.wire import Client


def limit(build, name):
    return int(re.search(rf"#define PD_MAX_{name} (\d+)", (build / "include/predictd_types.h").read_text())[1])


def einsum(g, x, rank):
    letters = string.ascii_letters[-rank:]
    return g.Einsum(g.Einsum(x, x, equation="...,...->..."), equation=f"{letters}->{letters[::-1]}")


OPERATORS = {
    "Slice": lambda g, x, rank: g.Slice(x, [1], [2], [1]),
    "Transpose": lambda g, x, rank: g.Transpose(x),
    "Pad": lambda g, x, rank: g.Pad(x, [0] * (rank - 1) + [1] + [0] * (rank - 1) + [2]),
    "Tile": lambda g, x, rank: g.Tile(x, [1] * (rank - 1) + [2]),
    "ReduceSum": lambda g, x, rank: g.ReduceSum(x, [1, rank - 1]),
    "Softmax": lambda g, x, rank: g.Softmax(x, axis=1),
    "MatMul": lambda g, x, rank: g.MatMul(x, floats(2, 3)),
    "Einsum": einsum,
    "BatchNormalization": lambda g, x, rank: g.BatchNormalization(x, *floats(3, 2), floats(2) ** 2),
    "InstanceNormalization": lambda g, x, rank: g.InstanceNormalization(x, *floats(2, 2)),
    "GatherElements": lambda g, x, rank: g.GatherElements(x, np.ones([1] * rank, np.int64), axis=1),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_take_the_highest_rank(build, engine, name):
    rank, g = limit(build, "RANK"), Graph()
    shape = [1, 2, *(1 + axis % 2 for axis in range(2, rank - 1)), 2]
    check(engine, g.model(OPERATORS[name](g, g.input(shape), rank)), floats(*shape))


def test_the_daemon_serves_the_most_inputs_and_outputs_of_the_highest_rank(build, start_daemon):
    shape, g = [1] * (limit(build, "RANK") - 1) + [2], Graph()
    model = g.model(*(g.Neg(g.input(shape)) for _ in range(limit(build, "PORTS"))))
    arrays = [floats(*shape, seed=seed) for seed in range(len(g.inputs))]
    with Client(start_daemon().unix) as client:
        client.publish("wide", file=model.SerializeToString())
        np.testing.assert_array_equal(client.predict("wide", *arrays), np.negative(arrays))
