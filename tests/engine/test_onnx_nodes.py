"""ONNX's own node tests. Those of the supported families pass; the rest pass or are refused by name at load."""

import collections

import numpy as np
import onnx
import pytest
from engine.node_cases import all_cases, as_array, bind_shapes, nodes_of, original
from engine.runner import BAD_MODEL, Refused
from onnx import TensorProto

FAMILIES = {
    "elementwise": """Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
        BitCast Cast CastLike Ceil Clip Cos Cosh Div Equal Erf Exp Expm1 Floor Greater GreaterOrEqual IsInf IsNaN Less
        LessOrEqual Log Log1p Max Mean Min Mod Mul Neg Not Or Pow Reciprocal Round Sign Sin Sinh Sqrt Sub Sum Tan Where
        Xor""",
    "activations": """Celu Elu GeGLU Gelu HardSigmoid HardSwish Hardmax LeakyRelu LogSoftmax Mish PRelu Relu Selu Shrink
        Sigmoid Softmax Softplus Softsign SwiGLU Swish Tanh ThresholdedRelu""",
    "reductions": """ArgMax ArgMin CumProd CumSum LogCumSumExp ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax
        ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare TopK""",
    "shapes": """CenterCropPad Col2Im Concat Constant ConstantOfShape DepthToSpace Dropout Expand EyeLike Flatten Gather
        GatherElements GatherND Identity OneHot Pad Range Reshape ReverseSequence Scatter ScatterElements ScatterND
        Shape Size Slice SpaceToDepth Split Squeeze TensorScatter Tile Transpose Trilu Unsqueeze""",
    "products": "Attention Conv ConvTranspose Einsum Gemm GRU LSTM MatMul RNN RotaryEmbedding",
    "images": """AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool MaxUnpool Resize Upsample""",
    "normalisations": """BatchNormalization GroupNormalization InstanceNormalization LayerNormalization LpNormalization
        LRN MeanVarianceNormalization RMSNormalization""",
    "control": "If Loop",
    "random": "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
    "scikit-learn": "ArrayFeatureExtractor Binarizer LabelEncoder",
}
REQUIRED_OPS = set(" ".join(FAMILIES.values()).split())
RANDOM_OPS = set(FAMILIES["random"].split())
REQUIRED_TYPES = {TensorProto.DataType.Value(name) for name in ["FLOAT", "BOOL"]} | {
    TensorProto.DataType.Value(f"{sign}INT{bits}") for sign in ["", "U"] for bits in [8, 16, 32, 64]
}

# Its answer was rounded to float16 after every operator. The engine rounds once, and differs by two last places.
ROUNDED_OFTEN = "test_attention_4d_causal_fp16_expanded"


def is_required(case):
    graph = case.model.graph
    nodes = [*nodes_of(graph), *original(case).model.graph.node]
    types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    trains = "training_dropout" in case.name
    return {node.op_type for node in nodes} <= REQUIRED_OPS and types <= REQUIRED_TYPES and not trains


def is_flat(graph):
    """Whether the importer has nothing to rewrite. Starting it for every case would triple the test's time."""
    attributes = [attribute for node in nodes_of(graph) for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))]
    return all(tensor.HasField("raw_data") for tensor in tensors)


def names_its_cause(message, graph):
    ports = [f'"{port.name}"' for port in [*graph.input, *graph.output, *graph.initializer]]
    return any(name in message for name in [*ports, *(node.op_type for node in nodes_of(graph))])


def compare(case, answers):
    is_random = any(node.op_type in RANDOM_OPS for node in nodes_of(case.model.graph))
    for got, want in zip(answers, map(as_array, case.data_sets[0][1]), strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        if is_random:
            assert set(got.flat) <= {0, 1}
        elif case.name == ROUNDED_OFTEN:
            np.testing.assert_array_max_ulp(got, want, 2)
        elif want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=case.rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(got, want)


def attempt(engine, case):
    """Says whether the case passed or was refused, and raises if it did neither properly."""
    model, arrays = bind_shapes(case)
    try:
        engine.load(model, imported=not is_flat(model.graph))
        engine.compile([np.shape(array) for array in arrays])
    except Refused as refusal:
        if is_required(case) or refusal.code != BAD_MODEL or not names_its_cause(str(refusal), model.graph):
            raise
        return "refused"
    compare(case, engine.predict_together([arrays] * 2)[1] if arrays else engine.predict(arrays))
    return "required" if is_required(case) else "passed"


def test_node_cases_pass_or_are_refused_by_name(engine):
    cases, counts, failures = all_cases(), collections.Counter(), []
    for case in cases.values():
        try:
            counts[attempt(engine, case)] += 1
        except Exception as error:
            failures.append(f"{case.name}: {type(error).__name__}: {' '.join(str(error).split())[:300]}")
    print(f"onnx {onnx.__version__}: {len(cases)} cases: {dict(counts)}")
    if failures:
        pytest.fail("\n".join([f"{len(failures)} cases failed", *failures]), pytrace=False)
    assert counts["required"] > 1000
