"""Each layer against Keras. A case is a function of the `layers` module and the inputs, and the inputs' shapes."""

import pytest

from .keras_support import FORMATS, Gappy, Pixels, Tokens

pytestmark = pytest.mark.framework

FIRST = {"data_format": "channels_first"}
ACTIVATIONS = "linear relu elu selu gelu swish mish sigmoid hard_sigmoid tanh softplus softsign exponential softmax"
NEW_ACTIVATIONS = (
    "relu6 leaky_relu celu hard_silu log_sigmoid sparse_sigmoid hard_tanh tanh_shrink hard_shrink soft_shrink "
    "sparse_plus squareplus glu log_softmax sparsemax"
)
MERGES = ["Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate"]
AUGMENTATIONS = {
    **dict.fromkeys(["AugMix", "CutMix", "MixUp", "RandAugment", "RandomColorJitter"], ()),
    **dict.fromkeys(["RandomElasticTransform", "RandomErasing", "RandomGaussianBlur", "RandomGrayscale"], ()),
    **dict.fromkeys(["RandomInvert", "RandomPerspective", "RandomShear"], ()),
    **dict.fromkeys(["RandomColorDegeneration", "RandomHue", "RandomSaturation", "RandomSharpness"], (0.5,)),
    "RandomPosterization": (4,),
    "Solarization": (0.3, 0.3),
}


def masked(L, x):
    return L.Masking()(x)


def shown(L, y):
    """Make a tensor's mask visible in the outputs."""
    return y, L.SimpleRNN(2, return_sequences=True)(y)


BOTH = {
    "activations": (lambda L, x: [L.Dense(6, name)(x) for name in ACTIVATIONS.split()], (5,)),
    "activation layers": (
        lambda L, x: [
            *(L.ReLU(*args)(x) for args in [(), (0.8,), (None, 0.2), (None, 0, 0.3), (1.0, 0.1, 0.4)]),
            *(layer(x) for layer in [L.LeakyReLU(), L.LeakyReLU(0.1), L.ELU(0.6), L.PReLU(), L.PReLU(shared_axes=[1])]),
            *(L.Softmax(axis)(x) for axis in [-1, 1, (1, 2)]),
        ],
        (3, 4),
    ),
    "layer as activation": (lambda L, x: L.Dense(3, L.LeakyReLU(0.4))(x), (5,)),
    "dense": (lambda L, x: L.Dense(2, use_bias=False)(L.Dense(4)(x)), (-3, 2, 5)),
    "dense of integers": (lambda L, x: L.Dense(2)(L.Flatten()(L.Rescaling(1 / 128, -1)(x))), Pixels((2, 3))),
    "einsum dense": (
        lambda L, x: [
            L.EinsumDense("abc,cd->abd", (None, 5), "relu", bias_axes="d")(x),
            L.EinsumDense("abc,cde->abde", (3, 2, 5), bias_axes="bd")(x),
            L.EinsumDense("abc,bcd->abd", (3, 5), bias_axes="bd")(x),
            L.EinsumDense("abc,bcd->ad", 5)(x),
            L.EinsumDense("...x,xy->...y", 2, bias_axes="y")(x),
            L.EinsumDense("abc,dc->adb", (2, 3), bias_axes="d")(x),
        ],
        (3, 4),
    ),
    "embedding": (lambda L, x: L.GlobalAveragePooling1D()(L.Embedding(5, 3, mask_zero=True)(x)), Tokens((-6,))),
    "conv 1d": (
        lambda L, x: [
            L.Conv1D(3, 3, padding="causal", dilation_rate=2)(x),
            L.Conv1D(3, 4, 2, "causal")(x),
            L.Conv1D(3, 4, 3, "same", activation="softmax")(x),
            L.Conv1D(3, 2, use_bias=False, **FIRST)(x),
            L.DepthwiseConv1D(3, 2, "same", 2)(x),
            L.SeparableConv1D(3, 2, dilation_rate=2, depth_multiplier=2)(x),
        ],
        (10, 4),
    ),
    "conv 2d": (
        lambda L, x: [
            L.Conv2D(3, (2, 3), (2, 1), "same")(x),
            L.Conv2D(3, 1, 3, "same")(x),
            L.Conv2D(6, 2, groups=2)(x),
            L.Conv2D(3, 2, padding="same", dilation_rate=(2, 3))(x),
            L.Conv2D(3, 3, **FIRST)(x),
            L.DepthwiseConv2D(3, 2, "same", 2)(x),
            L.SeparableConv2D(5, (3, 2), depth_multiplier=2, activation="relu")(x),
        ],
        (7, 8, 4),
    ),
    "conv 3d": (lambda L, x: L.Conv3D(2, (2, 3, 1), (1, 2, 2), "same")(x), (3, 4, 5, 2)),
    "images of any size": (
        lambda L, x: [
            L.GlobalMaxPooling2D()(L.MaxPooling2D(3, 2, "same")(L.Conv2D(3, 3, 2, "same")(x))),
            L.Conv2DTranspose(2, 3, 2, "same")(L.ZeroPadding2D()(L.Cropping2D(1)(x))),
            L.Reshape((-1, 2))(L.UpSampling2D()(x)),
            L.GroupNormalization(2)(x),
            L.Resizing(4, 5)(x),
        ],
        (-7, -10, 2),
    ),
    "transposed 1d": (
        lambda L, x: [
            L.Conv1DTranspose(2, size, stride, padding)(x)
            for size in (1, 2, 3, 4)
            for stride in (1, 2, 3)
            for padding in ("same", "valid")
        ],
        (4, 3),
    ),
    "transposed 2d": (
        lambda L, x: [
            L.Conv2DTranspose(2, (3, 2), (2, 3), "same", output_padding=(0, 1))(x),
            L.Conv2DTranspose(2, (3, 4), 2, "same", output_padding=1)(x),
            L.Conv2DTranspose(2, 3, 2, output_padding=1)(x),
            L.Conv2DTranspose(2, (3, 2), padding="same", dilation_rate=2)(x),
        ],
        (3, 4, 2),
    ),
    "transposed 3d": (lambda L, x: L.Conv3DTranspose(2, (2, 3, 1), 2, "same")(x), (2, 3, 2, 2)),
    **{
        f"pooling {rank}d": (
            lambda L, x, rank=rank: [
                getattr(L, f"{scope}{kind}Pooling{rank}D")(*args, **keywords)(x)
                for kind in ("Max", "Average")
                for scope, args, keywords in [
                    ("", (2,), {}),
                    ("", (3, 2, "same"), {}),
                    ("", (2, 1, "same"), {}),
                    ("Global", (), {}),
                    ("Global", (), {"keepdims": True}),
                    ("Global", (), FIRST),
                ]
            ],
            (*(5, 6, 4)[:rank], 2),
        )
        for rank in (1, 2, 3)
    },
    "reshaping 1d": (
        lambda L, x: [
            *(layer(x) for layer in [L.Flatten(), L.Flatten(**FIRST), L.Reshape((2, -1, 3)), L.Permute((2, 1))]),
            *(layer(x) for layer in [L.ZeroPadding1D((1, 2)), L.Cropping1D((0, 2)), L.UpSampling1D(3)]),
            L.RepeatVector(3)(L.Flatten()(x)),
        ],
        (4, 3),
    ),
    "reshaping 2d": (
        lambda L, x: [
            *(L.ZeroPadding2D(((1, 0), (2, 3)), **layout)(x) for layout in ({}, FIRST)),
            *(L.Cropping2D(((1, 0), (1, 1)), **layout)(x) for layout in ({}, FIRST)),
            *(L.UpSampling2D((2, 3), **layout)(x) for layout in ({}, FIRST)),
            L.UpSampling2D((2, 3), interpolation="bilinear")(x),
            L.UpSampling2D(2, interpolation="bicubic")(x),
        ],
        (4, 5, 3),
    ),
    "reshaping 3d": (
        lambda L, x: [L.ZeroPadding3D((1, 0, 2))(x), L.Cropping3D((1, 0, 1))(x), L.UpSampling3D((1, 2, 3))(x)],
        (3, 2, 4, 2),
    ),
    "merging": (lambda L, a, b: [getattr(L, name)()([a, b]) for name in MERGES], (3, 4), (3, 4)),
    "merging ranks": (lambda L, a, b: L.Add()([a, b, a]), (4, 4), (4,)),
    "merging masks": (
        lambda L, a, b: [
            shown(L, getattr(L, name)()([masked(L, a), masked(L, L.Permute((2, 1))(b))])) for name in MERGES
        ],
        Gappy((5, 5)),
        Gappy((5, 5)),
    ),
    "merging one mask": (
        lambda L, a, b: [shown(L, getattr(L, name)()([masked(L, a), b])) for name in MERGES],
        Gappy((5, 2)),
        (5, 2),
    ),
    "joining masked steps": (
        lambda L, a, b: shown(L, L.Concatenate(1)([masked(L, a), masked(L, b)])),
        Gappy((4, 2)),
        Gappy((3, 2)),
    ),
    "dot": (
        lambda L, a, b, c: [
            L.Dot(1)([c, c]),
            L.Dot(-1, normalize=True)([a, a]),
            L.Dot((1, 2))([a, b]),
            L.Dot((2, 1))([a, c]),
            L.Dot((1, 2))([c, a]),
        ],
        (3, 4),
        (2, 3, 5),
        (4,),
    ),
    "normalization": (
        lambda L, x: [
            L.BatchNormalization()(x),
            L.BatchNormalization(1, scale=False, epsilon=0.1)(x),
            L.BatchNormalization(center=False, renorm=True)(x),
            *(L.LayerNormalization(axis)(x) for axis in (-1, 1, [2, 3], [1, 3])),
            L.LayerNormalization(scale=False)(x),
            L.GroupNormalization(2)(x),
            L.GroupNormalization(-1, center=False)(x),
            *(L.UnitNormalization(axis)(x) for axis in (-1, [1, 2])),
            *(L.Normalization(axis)(x) for axis in (-1, None, (1, 3))),
            L.Normalization(mean=2.0, variance=0.5, invert=True)(x),
            L.Normalization(1, mean=[1.0, 2.0, 3.0], variance=[4.0, 0.1, 6.0])(x),
        ],
        (3, 2, 4),
    ),
    "attention": (
        lambda L, q, v, k: [
            L.Attention()([q, v]),
            L.Attention(use_scale=True)([q, v, k], return_attention_scores=True, use_causal_mask=True),
            L.Attention(use_scale=True, score_mode="concat")([q, v]),
            L.AdditiveAttention()([masked(L, q), masked(L, v)]),
            L.Attention()([q, masked(L, v)]),
        ],
        Gappy((4, 3)),
        Gappy((5, 3)),
        (5, 3),
    ),
    "multi-head attention": (
        lambda L, q, v, k, mask: [
            L.MultiHeadAttention(2, 3)(q, q, use_causal_mask=True),
            L.MultiHeadAttention(2, 3, 4, use_bias=False, output_shape=(2, 3))(q, v, k, return_attention_scores=True),
            L.MultiHeadAttention(1, 2)(query=q, value=v, attention_mask=mask > 0),
            shown(L, L.MultiHeadAttention(2, 2)(masked(L, q), masked(L, v))),
            L.MultiHeadAttention(2, 2, dropout=0.1)(masked(L, q), masked(L, v)),
        ],
        Gappy((-4, 3)),
        Gappy((-5, 2)),
        (-5, 6),
        Tokens((-4, -5)),
    ),
    "attention over images": (
        lambda L, x: [
            L.MultiHeadAttention(2, 3, attention_axes=axes)(x, x, return_attention_scores=True) for axes in (None, 1, 2)
        ],
        (3, 2, 4),
    ),
    "masked transformer block": (
        lambda L, x: shown(L, L.Add()([(e := masked(L, x)), L.MultiHeadAttention(2, 2)(e, e)])),
        Gappy((5, 3)),
    ),
    "resizing": (
        lambda L, x: [
            *(L.Resizing(*size, method)(x) for size in [(4, 15), (14, 3)] for method in ("bilinear", "nearest")),
            L.Resizing(4, 4, crop_to_aspect_ratio=True)(x),
            L.CenterCrop(4, 5)(x),
            L.CenterCrop(9, 4)(x),
            L.RandomCrop(7, 10)(x),
        ],
        (7, 10, 2),
    ),
    "resizing pixels": (lambda L, x: L.Resizing(3, 8)(x), Pixels((6, 4, 1))),
    "encoding": (
        lambda L, x, one, real: [
            *(L.CategoryEncoding(6, mode)(x) for mode in ("multi_hot", "count")),
            L.CategoryEncoding(6, "one_hot")(one),
            L.Discretization([-1.0, 0.0, 0.5])(real),
            L.Discretization([-1.0, 0.0, 0.5], output_mode="count")(real),
            L.Rescaling([1.0, 2.0, 3.0], 0.5)(real),
        ],
        Tokens((4,)),
        Tokens((1,)),
        Gappy((3,)),
    ),
    "training only": (
        lambda L, x: [
            *(getattr(L, name)(0.5)(x) for name in ["Dropout", "SpatialDropout2D", "GaussianNoise", "GaussianDropout"]),
            *(layer(x) for layer in [L.AlphaDropout(0.5), L.ActivityRegularization(), L.Identity()]),
        ],
        (4, 4, 3),
    ),
    "augmentation": (
        lambda L, x: [
            *(getattr(L, f"Random{name}")(0.5)(x) for name in ["Rotation", "Zoom", "Contrast", "Brightness"]),
            *(layer(x) for layer in [L.RandomFlip(), L.RandomTranslation(0.2, 0.2)]),
        ],
        (4, 4, 3),
    ),
}

KERAS_3 = {
    "spectral normalization": (lambda L, x: L.SpectralNormalization(L.Dense(3))(x), (5,)),
    "new activations": (lambda L, x: [L.Activation(name)(L.Rescaling(3)(x)) for name in NEW_ACTIVATIONS.split()], (8,)),
    "activation with weights": (lambda L, x: L.Dense(3, L.PReLU())(x), (5,)),
    "channels first": (
        lambda L, x: [
            layer(x)
            for layer in [
                L.DepthwiseConv2D(2, depth_multiplier=2, **FIRST),
                L.SeparableConv2D(2, 3, padding="same", **FIRST),
                L.Conv2DTranspose(2, 3, 2, **FIRST),
                L.MaxPooling2D(**FIRST),
                L.AveragePooling2D(3, 2, "same", **FIRST),
                L.Resizing(3, 4, **FIRST),
                L.CenterCrop(3, 4, **FIRST),
                L.GroupNormalization(2, axis=1),
            ]
        ],
        (4, 5, 6),
    ),
    "adaptive pooling": (
        lambda L, x: [L.AdaptiveAveragePooling2D((3, 2))(x), L.AdaptiveMaxPooling2D((4, 3))(x)],
        (7, 6, 2),
    ),
    "rms": (lambda L, x: [L.RMSNormalization()(x), L.RMSNormalization([1, 2], epsilon=0.1)(x)], (3, 4)),
    "new attention": (
        lambda L, q, v: [
            L.GroupQueryAttention(3, 4, 2)(q, v, use_causal_mask=True, return_attention_scores=True),
            shown(L, L.GroupQueryAttention(2, 2, 1, use_gate=True)(masked(L, q), masked(L, v))),
            L.MultiHeadAttention(2, 3, use_gate=True, sliding_window=2)(q, q),
        ],
        Gappy((4, 3)),
        Gappy((5, 3)),
    ),
    "reversible embedding": (
        lambda L, x: [
            layer(layer(x), reverse=True)
            for layer in [L.ReversibleEmbedding(5, 3), L.ReversibleEmbedding(5, 3, False, logit_soft_cap=0.5)]
        ],
        Tokens((4,)),
    ),
    "new resizing": (
        lambda L, x: [L.Resizing(5, 5, pad_to_aspect_ratio=True, fill_value=2)(x), L.Resizing(3, 4, antialias=True)(x)],
        (7, 10, 2),
    ),
    "new augmentation": (lambda L, x: [getattr(L, name)(*args)(x) for name, args in AUGMENTATIONS.items()], (4, 4, 3)),
    "pipeline": (lambda L, x: L.Pipeline([L.Rescaling(2), L.RandomFlip(), L.Normalization()])(x), (4, 4, 3)),
}

KERAS_2 = {
    "thresholded relu": (lambda L, x: L.ThresholdedReLU(0.4)(x), (5,)),
    "batch normalization over two axes": (lambda L, x: L.BatchNormalization([1, 3])(x), (2, 3, 4)),
    "random crop": (lambda L, x: L.RandomCrop(3, 3)(x), (5, 8, 1)),
    "locally connected 1d": (lambda L, x: L.LocallyConnected1D(3, 2, 2, activation="tanh")(x), (7, 2)),
    "locally connected 2d": (lambda L, x: L.LocallyConnected2D(3, (2, 3), (2, 1))(x), (5, 4, 2)),
}

CASES = [
    pytest.param(version, case, id=f"{version}-{name}")
    for version, cases in [("keras3", BOTH | KERAS_3), ("keras2", BOTH | KERAS_2)]
    for name, case in cases.items()
]


@pytest.mark.parametrize(("keras", "case"), CASES, indirect=["keras"])
def test_layers_agree_with_keras(keras, case, judge, request):
    function, *inputs = case
    formats = ["keras"] if "augmentation" in request.node.name else FORMATS  # Keras 3 cannot save those as .h5
    judge.check(keras, lambda *tensors: function(keras.layers, *tensors), *inputs, formats=formats)
