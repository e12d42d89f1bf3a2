"""Writes the ONNX fuzzer's seeds: node cases, random graphs, and policies with their agents."""

import sys
from pathlib import Path

import numpy as np
from engine.graphs import Graph, floats
from engine.node_cases import models_by_operator
from engine.random_graphs import generate
from onnx import AttributeProto, defs, helper, numpy_helper, parser
from support.wire import pb

LARGEST = 12_000  # bytes
CASES_PER_OPERATOR = 12
AGENT_TAG, SAMPLING_TAG = b"\xc2\x3e", b"\xca\x3e"  # of the fields that onnx_fuzz.c reads
ML = {"domain": "ai.onnx.ml"}
LINEAR = {"coefficients": [1.0, 2, 3, 4, 5, 6], "intercepts": [0.5, 1], "post_transform": "SOFTMAX"}

FUNCTIONS = """<ir_version: 10, opset_import: ["": 18, "local": 1]>
g (float[N, 3] x) => (float[N, 3] y) { y = local.outer<slope = 0.5>(x) }
<domain: "local", opset_import: ["": 18, "local": 1]> outer<slope>(a) => (b) {
    c = local.inner(a) b = LeakyRelu<alpha: float = @slope>(c) }
<domain: "local", opset_import: ["": 18]> inner<axis: int = 1>(a) => (b) { b = Softmax<axis: int = @axis>(a) }"""


def spell_out_defaults(node):
    """The mutator changes the attributes that it finds."""
    given = {attribute.name for attribute in node.attribute}
    for name, known in defs.get_schema(node.op_type, node.domain).attributes.items():
        if name not in given and known.default_value.type != AttributeProto.UNDEFINED:
            node.attribute.append(known.default_value)


def node_cases():
    for name, cases in models_by_operator().items():
        for model, _ in cases if name == "Resize" else cases[:CASES_PER_OPERATOR]:
            spell_out_defaults(model.graph.node[0])
            for port in model.graph.output:
                port.type.tensor_type.ClearField("shape")
            yield model


def untyped(g, *outputs):
    graph = g.graph(*(name for name, _ in outputs))
    for port, (_, dtype) in zip(graph.output, outputs, strict=True):
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(ML["domain"], 1)])


def others():
    yield parser.parse_model(FUNCTIONS)
    g = Graph()
    x = g.Scaler(g.input(["N", 3]), offset=[1.0, 2, 3], scale=[2.0], **ML)
    x = g.Normalizer(g.Imputer(x, imputed_value_floats=[1.0], replaced_value_float=0.0, **ML), norm="L2", **ML)
    label, scores = g.LinearClassifier(x, classlabels_ints=[3, 4], multi_class=0, outputs=2, **LINEAR, **ML)
    value = g.LinearRegressor(x, targets=2, **LINEAR, **ML)
    yield untyped(
        g, (label, "int64"), (g.ZipMap(scores, classlabels_int64s=[3, 4], **ML), "float32"), (value, "float32")
    )
    g = Graph()
    x = g.ArrayFeatureExtractor(g.Binarizer(g.input(["N", 3]), threshold=0.5, **ML), [2, 0], **ML)
    codes = g.LabelEncoder(x, keys_floats=[0.0, 1], values_int64s=[5, 6], default_int64=1, **ML)
    hot = g.OneHotEncoder(codes, cats_int64s=[5, 7], zeros=1, **ML)
    yield untyped(g, (g.FeatureVectorizer(x, g.Flatten(hot), inputdimensions=[2, 4], **ML), "float32"))
    g = Graph()
    model = untyped(g, (g.Add(g.input(["N", 3]), "sparse"), "float32"))
    values, indices = numpy_helper.from_array(floats(2), "sparse"), numpy_helper.from_array(np.int64([[0, 1], [0, 2]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [1, 3]))
    yield model


def field(tag, message):
    packed = message.SerializeToString()
    return tag + bytes([len(packed)]) + packed


def policies():
    g = Graph()
    hidden = g.MatMul(g.input(["N", 3]), floats(3, 5))
    model = g.model(hidden, log_std := g.Tanh(hidden)).SerializeToString()
    normalize, bounds = [{"mean": [1, 2, 3], "std": [2], "clip": 5}], {"low": [-1], "high": [2], "rescale": True}
    agents = [
        {"normalize": normalize, "action": bounds},
        *({"head": {"kind": kind}} for kind in ["ARGMAX", "EPSILON_GREEDY", "CATEGORICAL"]),
        {"head": {"kind": "MULTI_DISCRETE", "sizes": [2, 3]}, "normalize": normalize},
        {"head": {"kind": "GAUSSIAN", "log_std": [0.5]}, "action": bounds},
        {"head": {"kind": "SQUASHED_GAUSSIAN", "log_std_output": log_std}},
    ]
    for agent in agents:
        yield (plain := model + field(AGENT_TAG, pb.Agent(**agent)))
        for sampling in [{}, {"masked": True}, {"deterministic": True}]:
            yield plain + field(SAMPLING_TAG, pb.Sampling(**sampling))


def main(folder):
    models = [*node_cases(), *others(), *(generate(seed)[0] for seed in range(400))]
    for i, model in enumerate(models):
        model.model_version = i
    for i, seed in enumerate([*(model.SerializeToString() for model in models), *policies()]):
        if len(seed) <= LARGEST:
            (folder / f"{i}.onnx").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
