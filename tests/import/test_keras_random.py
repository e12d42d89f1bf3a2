"""Seeded random models against Keras. PREDICTD_KERAS_SEEDS=FIRST:LAST runs others, or more."""

import os
import random

import pytest

from .keras_support import Floats, Gappy

pytestmark = pytest.mark.framework

SEEDS = range(*map(int, os.environ.get("PREDICTD_KERAS_SEEDS", "0:4").split(":")))
ACTIVATIONS = [None, None, "relu", "tanh", "sigmoid", "hard_sigmoid", "elu", "selu", "gelu", "swish", "softplus"]


class Generator:
    """Grows a graph by applying a random layer that suits a random tensor."""

    def __init__(self, keras, seed):
        self.layers, self.random = keras.layers, random.Random(seed)

    def size(self, top=4):
        return self.random.randint(1, top)

    def flag(self):
        return self.random.random() < 0.5

    def pick(self, *options):
        return self.random.choice(options)

    def make(self, name, *arguments, **keywords):
        return getattr(self.layers, name)(*arguments, **keywords)

    def window(self, x, layout):
        """Give sizes that fit x, strides, and a padding."""
        spatial = x.shape[2:] if layout == "channels_first" else x.shape[1:-1]
        return [self.size(min(size, 4)) for size in spatial], self.size(3), self.pick("same", "valid")

    def pointwise(self, x):
        axis = self.random.randrange(1, len(x.shape))
        name, *arguments = self.pick(
            ("Dense", self.size(20), self.pick(*ACTIVATIONS, "softmax"), self.flag()),
            ("Activation", self.pick(*ACTIVATIONS[2:])),
            ("BatchNormalization", axis),
            ("LayerNormalization", axis, 0.01),
            ("PReLU",),
            ("ReLU", self.pick(None, 1.5), self.pick(0, 0.1)),
            ("Dropout", 0.5),
        )
        return self.make(name, *arguments)(x)

    def convolution(self, x):
        rank, layout = len(x.shape) - 2, self.pick("channels_last", "channels_last", "channels_first")
        sizes, stride, padding = self.window(x, layout)
        options = {"strides": stride, "padding": padding, "activation": self.pick(*ACTIVATIONS), "data_format": layout}
        kind = self.pick(
            "Conv{}D", "Conv{}D", "Conv{}DTranspose", *["DepthwiseConv{}D", "SeparableConv{}D"] * (rank < 3)
        )
        if kind == "Conv{}D" and padding == "same" and stride == 1:
            options["dilation_rate"] = self.size(2)
        if kind.startswith(("Depthwise", "Separable")):
            options |= {"depth_multiplier": self.size(2), "data_format": "channels_last", "padding": "same"}
        filters = [] if kind.startswith("Depthwise") else [self.size(self.pick(4, 20))]
        return self.make(kind.format(rank), *filters, sizes, use_bias=self.flag(), **options)(x)

    def pooling(self, x):
        name = f"{self.pick('Max', 'Average')}Pooling{len(x.shape) - 2}D"
        if self.random.random() < 0.3:
            return self.make(f"Global{name}", keepdims=self.flag())(x)
        return self.make(name, *self.window(x, "channels_last"))(x)

    def reshaping(self, x):
        rank = len(x.shape) - 2
        margins = [(self.size(2) - 1, self.size(3) - 1) for _ in range(rank)]
        name, *arguments = self.pick(
            ("Flatten",),
            ("Reshape", (-1, x.shape[1])),
            ("Permute", self.random.sample(range(1, rank + 2), rank + 1)),
            (f"ZeroPadding{rank}D", margins if rank > 1 else margins[0]),
            (f"UpSampling{rank}D", 2),
        )
        return self.make(name, *arguments)(x)

    def recurrent(self, x):
        kind, activation = self.pick("SimpleRNN", "GRU", "LSTM"), self.pick("tanh", "tanh", "tanh", "softsign", "swish")
        direction = self.pick("forward", "backward", "both")
        options = {"return_sequences": self.flag(), "go_backwards": direction == "backward", "use_bias": self.flag()}
        layer = self.make(
            kind, self.size(9), activation, **options, **({"reset_after": self.flag()} if kind == "GRU" else {})
        )
        return (self.make("Bidirectional", layer, self.pick("concat", "sum")) if direction == "both" else layer)(x)

    def attention(self, x):
        if self.flag():
            return self.make(self.pick("Attention", "AdditiveAttention"), self.flag())([x, x])
        return self.make("MultiHeadAttention", self.size(3), self.size(5))(x, x, use_causal_mask=self.flag())

    def merging(self, x):
        other = self.make("Dense", x.shape[-1], "tanh")(x)
        return self.make(self.pick("Add", "Subtract", "Multiply", "Maximum", "Average", "Concatenate"))([x, other])

    def choices(self, x):
        rank = len(x.shape)
        if x.shape[-1] > 200 or (max(x.shape[1:]) > 20 and rank > 2):
            return [lambda x: self.make("Dense", 5)(self.make("Flatten")(x))]
        if rank == 2:
            return [self.pointwise, self.pointwise, self.merging, self.make("RepeatVector", self.size())]
        spatial = [self.pointwise, self.merging, self.convolution, self.convolution, self.pooling, self.reshaping]
        return spatial + [self.recurrent, self.recurrent, self.attention] * (rank == 3)

    def input(self):
        shape = tuple(self.random.randint(2, 7) for _ in range(self.pick(1, 2, 2, 2, 3, 3, 4)))
        return (Gappy if len(shape) == 2 else Floats)(shape)

    def grow(self, x):
        tensors = [self.make("Masking")(x) if len(x.shape) == 3 and self.flag() else x]
        for _ in range(self.random.randint(2, 7)):
            x = tensors[-1] if self.random.random() < 0.85 else self.pick(*tensors)
            tensors.append(self.pick(*self.choices(x))(x))
        return tensors[-1], self.pick(*tensors[1:-1])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_model_agrees_with_keras(keras, judge, seed):
    generator = Generator(keras, seed)
    judge.check(keras, generator.grow, generator.input(), formats=[generator.pick("keras", "h5")])
