"""Train policy.onnx, a network that balances CartPole, in a few seconds. Needs NumPy and onnx.

The method is an evolution strategy: try many random changes to the weights at once, and step towards those that
scored best. It needs no gradients, and so no framework.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[np.float64]

WIDTHS = (4, 24, 24, 2)  # an observation in; a score for pushing left and one for pushing right out
WEIGHT_COUNT = sum((inputs + 1) * outputs for inputs, outputs in pairwise(WIDTHS))
GENERATIONS, PAIRS, STARTS = 30, 32, 4
NOISE, LEARNING_RATE = 0.1, 0.05
BIAS_SCALE = 0.03  # observations are small, and noise in the biases would drown them

# CartPole-v1, as in cartpole.c.
GRAVITY, TOTAL_MASS, POLE_MASS, HALF_POLE, FORCE, TICK = 9.8, 1.1, 0.1, 0.5, 10.0, 0.02
MAX_POSITION, MAX_ANGLE, MAX_STEPS = 2.4, np.radians(12), 500


def layers(population: Array) -> list[tuple[Array, Array]]:
    """Cut each policy's row of numbers into its layers' matrices and biases."""
    result, start = [], 0
    for inputs, outputs in pairwise(WIDTHS):
        end = start + (inputs + 1) * outputs
        layer = population[:, start:end].reshape(-1, inputs + 1, outputs)
        result.append((layer[:, :-1], BIAS_SCALE * layer[:, -1:]))
        start = end
    return result


def push(state: Array, force: Array) -> Array:
    """Advance every cart by one tick. The last axis holds position, velocity, angle and spin."""
    _, velocity, angle, spin = np.moveaxis(state, -1, 0)
    sin, cos = np.sin(angle), np.cos(angle)
    thrust = (force + POLE_MASS * HALF_POLE * spin**2 * sin) / TOTAL_MASS
    spin_rate = (GRAVITY * sin - cos * thrust) / (HALF_POLE * (4 / 3 - POLE_MASS * cos**2 / TOTAL_MASS))
    acceleration = thrust - POLE_MASS * HALF_POLE * spin_rate * cos / TOTAL_MASS
    rates: Array = np.stack([velocity, acceleration, spin, spin_rate], axis=-1)
    return state + TICK * rates


def score(population: Array, starts: Array) -> Array:
    """Play every policy from every start. A step counts for less off centre, so that the cart does not drift."""
    *hidden, (last_matrix, last_bias) = layers(population)
    state = np.tile(starts, (len(population), 1, 1))
    standing = np.ones(state.shape[:2], bool)
    total = np.zeros(len(population))
    for _ in range(MAX_STEPS):
        x = state
        for matrix, bias in hidden:
            x = np.tanh(x @ matrix + bias)
        goes_right = (x @ last_matrix + last_bias).argmax(axis=-1)
        state = np.where(standing[..., None], push(state, np.where(goes_right, FORCE, -FORCE)), state)
        offset = np.abs(state[..., 0]) / MAX_POSITION
        standing &= (offset <= 1) & (np.abs(state[..., 2]) <= MAX_ANGLE)
        total += (standing * (1 - offset)).mean(axis=1)
    return total


def train(random: np.random.Generator) -> Array:
    weights = np.zeros(WEIGHT_COUNT)
    for generation in range(GENERATIONS):
        half = random.standard_normal((PAIRS, WEIGHT_COUNT))
        changes = np.concatenate([half, -half])  # opposite pairs cancel much of the luck
        starts = random.uniform(-0.1, 0.1, (STARTS, WIDTHS[0]))  # twice as rough as CartPole's own
        scores = score(weights + NOISE * changes, starts)
        ranks = scores.argsort().argsort() / (len(scores) - 1) - 0.5
        weights += LEARNING_RATE / NOISE * (ranks @ changes) / PAIRS
        print(f"generation {generation:2}: mean score {scores.mean():5.1f}")
    return weights


def export(weights: Array) -> onnx.ModelProto:
    nodes, constants, x = [], [], "observation"
    for i, (matrix, bias) in enumerate(layers(weights[None].astype(np.float32))):
        is_last = i == len(WIDTHS) - 2
        name = "scores" if is_last else f"hidden{i}"
        constants += [numpy_helper.from_array(matrix[0], f"w{i}"), numpy_helper.from_array(bias[0, 0], f"b{i}")]
        nodes.append(helper.make_node("Gemm", [x, f"w{i}", f"b{i}"], [name], name))
        if not is_last:
            x = f"tanh{i}"
            nodes.append(helper.make_node("Tanh", [name], [x], x))
    observation = helper.make_tensor_value_info("observation", TensorProto.FLOAT, ["N", WIDTHS[0]])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["N", WIDTHS[-1]])
    graph = helper.make_graph(nodes, "cartpole", [observation], [scores], constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


if __name__ == "__main__":
    onnx.save(export(train(np.random.default_rng(0))), Path(__file__).with_name("policy.onnx"))
