"""Builds small ONNX models, and checks the engine's answers against ONNX Runtime's."""

import itertools

import numpy as np
import onnxruntime
from onnx import ValueInfoProto, helper, numpy_helper, shape_inference

serials = itertools.count()


class Graph:
    """g.Relu(x) adds a node and gives its output's name. An operand that is not a name becomes a weight."""

    def __init__(self, opset=21):
        self.opset = opset
        self.nodes, self.weights, self.inputs = [], [], []

    def input(self, shape, dtype=np.float32, name=None):
        name = name or f"x{next(serials)}"
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def weight(self, value):
        """Python's floats become float32, and its integers int64."""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32)
        self.weights.append(numpy_helper.from_array(array, f"w{next(serials)}"))
        return self.weights[-1].name

    def __getattr__(self, op):
        def add(*operands, outputs=None, **attributes):
            inputs = [operand if isinstance(operand, str) else self.weight(operand) for operand in operands]
            names = [f"t{next(serials)}" for _ in range(outputs or 1)]
            self.nodes.append(helper.make_node(op, inputs, names, **attributes))
            return names if outputs else names[0]

        return add

    def graph(self, *outputs):
        infos = [ValueInfoProto(name=name) for name in outputs]
        return helper.make_graph(self.nodes, "graph", self.inputs, infos, self.weights)

    def model(self, *outputs):
        """The outputs get their inferred type, or float32, and no shape."""
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=8)
        inferred = shape_inference.infer_shapes(model).graph
        types = {info.name: info.type.tensor_type.elem_type for info in [*inferred.output, *inferred.input]}
        types |= {weight.name: weight.data_type for weight in self.weights}
        for output in model.graph.output:
            output.type.tensor_type.elem_type = types[output.name] or 1
        return model


def floats(*shape, seed=None):
    return np.random.default_rng(shape if seed is None else seed).standard_normal(shape).astype(np.float32)


def reference(model, arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {info.name: np.asarray(a) for info, a in zip(model.graph.input, arrays, strict=True)})


def assert_close(answers, expected):
    for got, want in zip(answers, expected, strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        if want.dtype.kind == "f":
            tolerance = 2e-3 if want.dtype == np.float16 else 2e-5
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(got, want)


def check(engine, model, *arrays, expected=None, **options):
    """The answer is right, and has the same bits between two other requests. Gives the plan."""
    engine.load(model, **options)
    alone = engine.predict(arrays)
    assert_close(alone, reference(model, arrays) if expected is None else expected)
    other = [np.full_like(array, np.nan) if array.dtype.kind == "f" else array for array in map(np.asarray, arrays)]
    batched = engine.predict_together([other, arrays, other])[1]
    assert [array.tobytes() for array in batched] == [array.tobytes() for array in alone]
    return engine.plan
