"""Seeded random graphs over every family of operators. A layer is a few nodes, in the way that exporters write them."""

import math

import numpy as np
from engine.random_builder import ROWS, SIZES, Builder, require
from onnx import TensorProto, helper

LAYERS = []


def layer(weight):
    def register(function):
        LAYERS.extend([function] * weight)
        return function

    return register


def generate(seed):
    """Gives a model, and inputs with ROWS rows even if its batch is fixed at 1."""
    g = Builder(seed, LAYERS)
    rank = g.pick(1, 1, 2, 2, 3, 3, 3, 3, 4)
    shape = [g.pick(*SIZES[: {1: 17, 2: 17, 3: 14, 4: 8}[rank]]) for _ in range(rank)]
    if g.chance(0.1):  # a convolutional network, wide enough for the kernels that small shapes never reach
        g.layers = [convolution, convolution, activation, arithmetic, channel_normalisation] * 2 + [pooling, padding]
        shape = [g.pick(3, 16, 24, 32, 40, 64), g.pick(8, 9, 12, 16), g.pick(8, 10, 13, 16)]
    feeds = g.pick(1, 1, 2)
    for _ in range(feeds):
        g.feed(shape)
    length = feeds + g.between(1, 10)
    while len(g.values) < length:
        g.grow()
    outputs = dict.fromkeys([g.values[-1], *(value for value in g.values[feeds:] if g.chance(0.15))])
    return g.model(*outputs), [g.floats(ROWS, *shape) for _ in range(feeds)]


@layer(8)
def activation(g, x):
    names = "Relu Relu Relu Tanh Sigmoid Elu Selu Celu Softplus Softsign LeakyRelu HardSigmoid HardSwish Gelu Mish Abs"
    return getattr(g, g.pick(*names.split(), "Neg", "Erf", "Sin", "Cos", "Atan", "Identity", "Dropout"))(x)


@layer(3)
def spelled_activation(g, x):
    return g.pick(
        lambda: g.Mul(x, g.Sigmoid(x)),
        lambda: g.Mul(g.Sigmoid(g.Mul(x, 1.702)), x),
        lambda: g.Mul(x, g.Tanh(g.Softplus(x))),
        lambda: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5),
        lambda: g.Mul(x, g.HardSigmoid(x, alpha=g.pick(1 / 6, 0.2))),
        lambda: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0),
        lambda: g.Clip(x, -0.5, g.pick(0.5, 6.0)),
        lambda: g.Exp(g.Tanh(x)),
        lambda: g.Log(g.Add(g.Abs(x), 1.0)),
        lambda: g.Sqrt(g.Add(g.Pow(x, 2.0), 0.1)),
        lambda: g.PRelu(x, g.broadcastable(x)),
    )()


@layer(8)
def arithmetic(g, x):
    operands = [x, g.partner(x) if g.chance() else g.broadcastable(x)]
    op = g.pick("Add", "Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "Sum", "Mean")
    g.random.shuffle(operands)
    if op == "Div":
        operands[1] = g.Add(g.Abs(operands[1]), 0.5)
    return getattr(g, op)(*operands)


@layer(2)
def selection(g, x):
    condition = getattr(g, g.pick("Greater", "Less", "GreaterOrEqual"))(x, g.broadcastable(x))
    condition = g.pick(lambda: condition, lambda: g.Not(condition), lambda: g.And(condition, g.Less(x, 1.0)))()
    if g.chance():
        return g.Where(condition, g.partner(x), g.broadcastable(x))
    return g.Mul(x, g.Cast(condition, to=TensorProto.FLOAT))


@layer(7)
def dense(g, x):
    shape, units = g.shape(x), g.pick(*SIZES, 64, 100)
    require(len(shape) - 1 in g.axes(x))
    weights = g.floats(shape[-1], units, scale=shape[-1] ** -0.5)
    if len(shape) != 2 or g.chance():
        return g.Add(g.MatMul(x, weights), g.floats(units)) if g.chance() else g.MatMul(x, weights)
    flip, factors = g.pick(0, 1), {"alpha": 0.5, "beta": -2.0} if g.chance(0.2) else {}
    return g.Gemm(x, weights.T if flip else weights, g.floats(*g.pick([units], [1, units], [])), transB=flip, **factors)


def window(g, x, dilates=True):
    spatial = g.shape(x)[2:]
    require(1 <= len(spatial) <= 3 and set(range(1, len(spatial) + 2)) <= set(g.axes(x)))
    kernel = [3] * len(spatial) if g.chance(0.4) else [g.between(1, min(size, 5)) for size in spatial]
    attributes = {"kernel_shape": kernel, "strides": [g.pick(1, 1, 1, 2, 2, 3) for _ in spatial]}
    if g.chance(0.15) and all(stride <= size for stride, size in zip(attributes["strides"], kernel, strict=True)):
        return attributes | {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER")}
    pads = [size // 2 if g.chance() else g.between(0, size - 1) for size in kernel * 2]
    dilations = [g.pick(1, 1, 1, 2) if dilates and size >= 5 else 1 for size in spatial]
    for i, size in enumerate(spatial):
        require(size + pads[i] + pads[i + len(spatial)] > (kernel[i] - 1) * dilations[i])
    return attributes | {"pads": pads} | ({"dilations": dilations} if max(dilations) > 1 else {})


@layer(10)
def convolution(g, x):
    attributes, channels = window(g, x), g.shape(x)[1]
    groups = g.pick(1, 1, 1, channels, *[n for n in [2, 3] if channels % n == 0])
    each, kernel = g.pick(*SIZES, *[channels] * 8) if groups == 1 else g.pick(1, 1, 2, 4), attributes["kernel_shape"]
    bias = [g.floats(each * groups)] if g.chance() else []
    scale = (channels // groups * math.prod(kernel)) ** -0.5
    if g.chance(0.85) or "auto_pad" in attributes:
        weights = g.floats(each * groups, channels // groups, *kernel, scale=scale)
        return g.Conv(x, weights, *bias, group=groups, **attributes)
    return g.ConvTranspose(x, g.floats(channels, each, *kernel, scale=scale), *bias, group=groups, **attributes)


@layer(5)
def pooling(g, x):
    op = g.pick("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    attributes = window(g, x, dilates=op == "MaxPool")
    if g.chance(0.2):
        return getattr(g, "Global" + op)(x)
    if op == "AveragePool":
        attributes["count_include_pad"] = g.pick(0, 1)
    if "pads" in attributes and g.chance(0.3) and not any(attributes["pads"]):
        require(all(s <= k for s, k in zip(attributes["strides"], attributes["kernel_shape"], strict=True)))
        attributes["ceil_mode"] = 1
    return getattr(g, op)(x, **attributes)


@layer(5)
def channel_normalisation(g, x):
    require(1 in g.axes(x))
    channels = g.shape(x)[1]
    scale, bias = g.floats(channels), g.floats(channels)
    if g.chance(0.6):
        return g.BatchNormalization(x, scale, bias, g.floats(channels), np.abs(g.floats(channels)) + 0.3)
    require(math.prod(g.shape(x)[2:]) > 2)
    return g.pick(
        lambda: g.InstanceNormalization(x, scale, bias, epsilon=1e-2),
        lambda: g.GroupNormalization(x, scale, bias, num_groups=math.gcd(channels, 6), shape=g.shape(x)),
        lambda: require(len(g.shape(x)) == 4) or g.LRN(x, size=g.pick(3, 5), alpha=0.1),
    )()


@layer(4)
def row_normalisation(g, x):
    axis = g.axis(x)
    trailing = g.shape(x)[axis:]

    def spelled():
        centred = g.Sub(x, g.reduce("ReduceMean", x, [axis]))
        variance = g.reduce("ReduceMean", g.Pow(centred, 2.0), [axis])
        return g.Add(g.Mul(g.Div(centred, g.Sqrt(g.Add(variance, 1e-2))), g.broadcastable(x)), g.broadcastable(x))

    return g.pick(
        lambda: g.LayerNormalization(x, *[g.floats(*trailing)] * g.pick(1, 2), axis=axis, epsilon=1e-2),
        lambda: g.RMSNormalization(x, g.floats(*trailing), axis=axis, epsilon=1e-2),
        lambda: g.LpNormalization(x, axis=axis, p=g.pick(1, 2)),
        lambda: g.Div(x, g.Sqrt(g.Add(g.reduce("ReduceMean", g.Mul(x, x), [axis]), 1e-2))),
        lambda: g.Softmax(x, axis=axis),
        lambda: g.LogSoftmax(x, axis=axis),
        spelled,
    )()


@layer(5)
def reduction(g, x):
    op = "Reduce" + g.pick("Sum", "Mean", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp", "Prod")
    axes = g.axes(x)
    axes = g.random.sample(axes, g.between(1, len(axes)))
    y = g.reduce(op, g.Cos(g.Mul(x, 0.1)) if op == "ReduceProd" else x, axes, keepdims=(keeps := g.pick(0, 1)))
    return g.pick(g.Sub, g.Mul)(x, g.Tanh(y)) if keeps and g.chance() else y


@layer(3)
def ranking(g, x):
    axis = g.axis(x)
    size = g.shape(x)[axis]

    def best(keepdims):
        return g.pick(g.ArgMax, g.ArgMin)(x, axis=axis, keepdims=keepdims)

    return g.pick(
        lambda: g.GatherElements(g.partner(x), best(1), axis=axis),
        lambda: g.ScatterElements(x, best(1), g.reduce("ReduceMean", x, [axis]), axis=axis),
        lambda: g.Gather(g.floats(size, g.pick(*SIZES)), best(0)),
        lambda: g.OneHot(best(0), size, [0.0, 1.0]),
        lambda: g.TopK(x, [g.between(1, size)], axis=axis, largest=g.pick(0, 1), outputs=2)[0],
        lambda: g.CumSum(x, axis, reverse=g.pick(0, 1), exclusive=g.pick(0, 1)),
    )()


@layer(4)
def transpose(g, x):
    rank = len(g.shape(x))
    first = 0 if g.chance(0.25) else 1
    return g.Transpose(x, perm=[*range(first), *g.random.sample(range(first, rank), rank - first)])


@layer(5)
def regroup(g, x):
    shape, axis = g.shape(x), g.between(0, len(g.shape(x)) - 1)
    factor = g.pick(*[n for n in [1, 2, 3, 4, ROWS] if shape[axis] % n == 0])
    return g.pick(
        lambda: g.Flatten(x, axis=g.pick(1, 1, 1, axis)),
        lambda: g.reshape(x, [*shape[:axis], math.prod(shape[axis : axis + 2]), *shape[axis + 2 :]]),
        lambda: g.reshape(x, [*shape[:axis], factor, shape[axis] // factor, *shape[axis + 1 :]]),
        lambda: g.reshape(x, [*shape[:axis], shape[axis] // factor, factor, *shape[axis + 1 :]]),
        lambda: g.Reshape(x, [0, -1]),
        lambda: g.listed("Unsqueeze", x, 13, axes=[axis + g.pick(0, 1)]),
        lambda: g.listed("Squeeze", x, 13, axes=[axis]),
        lambda: (
            require(len(shape) == 4 and shape[1] % 4 == 0) or g.DepthToSpace(x, blocksize=2, mode=g.pick("DCR", "CRD"))
        ),
        lambda: require(all(size % 2 == 0 for size in shape[2:])) or g.SpaceToDepth(x, blocksize=2),
    )()


@layer(6)
def cut_or_join(g, x):
    axis, shape = g.axis(x), g.shape(x)
    size = shape[axis]
    start, step = g.between(-size, size - 1), g.pick(1, 1, 1, 2, -1, -2)
    repeats = [g.pick(2, 3) if other == axis % len(shape) else 1 for other in range(len(shape))]

    def halves():
        require(size % 2 == 0)
        first, second = g.listed("Split", x, 13, split=[size // 2] * 2, axis=axis, outputs=2)
        return g.pick(lambda: g.Mul(first, g.Sigmoid(second)), lambda: g.Concat(second, first, axis=axis))()

    return g.pick(
        lambda: g.Slice(x, [start], [g.pick(g.between(-size, size), step * 2**40)], [axis], [step]),
        lambda: g.Gather(x, g.numbers.integers(0, size, g.pick((), (1,), (3,), (2, 2))), axis=axis),
        lambda: g.Concat(*[g.partner(x) for _ in range(g.between(1, 3))], g.Relu(x), axis=axis),
        lambda: g.Tile(x, repeats),
        lambda: g.Expand(g.reduce("ReduceMax", x, [axis]), g.Shape(x), shape=shape),
        lambda: g.Add(x, g.Expand(g.broadcastable(x), g.Shape(x), shape=shape)),
        lambda: g.Trilu(x, g.between(-2, 2), upper=g.pick(0, 1)),
        halves,
    )()


@layer(3)
def padding(g, x):
    shape, mode = g.shape(x), g.pick("constant", "constant", "constant", "reflect", "edge", "wrap")
    require(mode != "wrap" or g.opset >= 19)
    axes = [axis for axis in g.axes(x) if axis > 1 or g.chance(0.3)]
    least = -1 if mode == "constant" and g.chance(0.2) else 0
    pads = [g.between(least, min(2, size - 1)) if axis in axes else 0 for axis, size in [*enumerate(shape)] * 2]
    return g.Pad(x, pads, 1.5, mode=mode) if g.chance(0.2) else g.listed("Pad", x, 11, pads=pads, mode=mode)


@layer(3)
def resizing(g, x):
    shape, mode = g.shape(x), g.pick("nearest", "nearest", "linear", "cubic")
    require(len(shape) == 4 and {2, 3} <= set(g.axes(x)))
    if g.opset < 11:
        return g.Upsample(x, [1.0, 1.0, 2.0, g.pick(1.0, 3.0)], mode=g.pick("nearest", "linear"))
    scales = [1.0, 1.0, g.pick(2.0, 0.5, 1.5, 3.0), g.pick(2.0, 2.0, 0.75, 1.0)]
    sizes = [g.between(1, 2 * size) for size in shape[2:]]
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": g.pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"),
        "nearest_mode": g.pick("floor", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    }
    nothing = np.zeros(0, np.float32)
    if g.chance():
        require([int(size * scale) for size, scale in zip(shape, scales, strict=True)] != shape)
        return g.Resize(x, nothing, scales, **attributes)
    wanted = g.Concat(g.Slice(g.Shape(x), [0], [2]), sizes, axis=0)
    return g.Resize(x, nothing, nothing, wanted, shape=shape[:2] + sizes, **attributes)


@layer(3)
def recurrence(g, x):
    shape = g.shape(x)
    require(len(shape) == 3 and 2 in g.axes(x))
    (op, gates), units = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4)), g.pick(*SIZES)
    direction = g.pick("forward", "forward", "reverse", "bidirectional")
    ways, extra = 1 + (direction == "bidirectional"), {"linear_before_reset": g.pick(0, 1)} if op == "GRU" else {}
    weights = [g.floats(ways, gates * units, width, scale=width**-0.5) for width in [shape[2], units]]
    steps = g.Transpose(x, perm=[1, 0, 2]) if g.holds_batch(x, 0) and not g.chance(g.mixing) else x
    bias = g.floats(ways, 2 * gates * units, scale=0.3)
    every, last = getattr(g, op)(steps, *weights, bias, hidden_size=units, direction=direction, outputs=2, **extra)
    if g.chance():
        return g.Gather(last, -1) if g.opset >= 11 else g.Transpose(last, perm=[1, 0, 2])
    return g.Reshape(g.Transpose(every, perm=[2, 0, 1, 3]), [0, 0, -1])


@layer(4)
def attention(g, x):
    shape, other = g.shape(x), g.partner(x)
    rank = len(shape)
    require(rank >= 2 and {rank - 2, rank - 1} <= set(g.axes(x)))
    if g.opset >= 23 and rank == 4:
        return g.Attention(x, other, x, is_causal=g.pick(0, 1))
    scores = g.MatMul(x, g.Transpose(other, perm=[*range(rank - 2), rank - 1, rank - 2]))
    scores = g.pick(g.Div, g.Mul)(scores, g.pick(0.25, 2.0))
    if g.chance():
        scores = g.Add(scores, np.triu(np.full((shape[-2],) * 2, -1e9, np.float32), 1))
    return g.MatMul(g.Softmax(scores, axis=rank - 1), other)


@layer(2)
def einsum(g, x):
    shape, letters = g.shape(x), "abcdef"[: len(g.shape(x))]
    summed = letters[g.pick(*g.axes(x))]
    kept = letters.replace(summed, "")
    size = shape[letters.index(summed)]
    if g.chance():
        equation = f"{letters},{summed}z->{kept[:1]}{''.join(g.random.sample(kept[1:] + 'z', max(len(kept), 1)))}"
        operand = g.floats(size, g.pick(*SIZES), scale=size**-0.5)
    else:
        equation, operand = f"{letters},{letters.replace(summed, g.pick('z', summed))}->{kept}", g.partner(x)
    sizes = dict(zip(letters, shape, strict=True)) | {"z": size if isinstance(operand, str) else operand.shape[1]}
    return g.Einsum(x, operand, equation=equation, shape=[sizes[letter] for letter in equation.split(">")[1]])


@layer(1)
def grid_sampling(g, x):
    shape = g.shape(x)
    require(len(shape) == 4 and g.opset >= 20 and shape[1] >= 2 and min(shape[2:]) > 1 and 1 in g.axes(x))
    grid = g.Transpose(g.Slice(g.Sin(g.partner(x)), [0], [2], [1]), perm=[0, 2, 3, 1])
    return g.GridSample(
        x,
        g.Mul(grid, 1.7),
        mode=g.pick("linear", "nearest", "cubic"),
        padding_mode=g.pick("zeros", "border", "reflection"),
        align_corners=g.pick(0, 1),
    )


def subgraph(g, build, inputs=()):
    """Moves the nodes that `build` adds into a graph. Its ports are (name, type); only floats have axes."""
    first = len(g.nodes)
    ports = [
        [helper.make_tensor_value_info(name, kind, None if kind == TensorProto.FLOAT else []) for name, kind in listed]
        for listed in [inputs, build()]
    ]
    graph = helper.make_graph(g.nodes[first:], "body", *ports)
    del g.nodes[first:]
    return graph


@layer(1)
def branch(g, x):
    require(g.opset >= 13)
    total = g.ReduceSum(g.pick(x, g.floats(2)), keepdims=0)
    bodies = [
        subgraph(g, lambda: [(g.pick(activation, arithmetic)(g, x), TensorProto.FLOAT)]),
        subgraph(g, lambda: [(spelled_activation(g, x), TensorProto.FLOAT)]),
    ]
    return g.If(g.Greater(total, 0.0), then_branch=bodies[0], else_branch=bodies[1], shape=g.shape(x))


@layer(1)
def loop(g, x):
    require(g.opset >= 13)
    step, going, state = (f"{name}_{len(g.values)}" for name in ["step", "going", "state"])
    g.types |= {state: g.types[x], going: helper.make_tensor_type_proto(TensorProto.BOOL, [])}
    body = subgraph(
        g,
        lambda: [(g.Identity(going), TensorProto.BOOL), (g.Tanh(arithmetic(g, state)), TensorProto.FLOAT)],
        [(step, TensorProto.INT64), (going, TensorProto.BOOL), (state, TensorProto.FLOAT)],
    )
    return g.Loop(g.between(0, 4), True, x, body=body, shape=g.shape(x))
