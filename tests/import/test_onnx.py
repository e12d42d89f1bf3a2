"""What flattening does to ONNX files, checked with the onnx package and ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

from .support import assert_agree, run_in_onnxruntime

X = np.float32([1, -2, 3])
HEADER = '<ir_version: 10, opset_import: ["": 18, "local": 1]>'
LOCAL = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def parse(body, functions="", inputs="float[3] x"):
    return parser.parse_model(f"{HEADER} g ({inputs}) => (float[3] y) {{ {body} }} {functions}")


def holding(tensor):
    model = parse("y = Identity(x)")
    model.graph.initializer.append(tensor)
    return model


def external(location, **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return holding(tensor)


def save(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def weights(model):
    (tensor,) = model.graph.initializer
    assert tensor.HasField("raw_data")
    return numpy_helper.to_array(tensor)


def check_same_answers(importer, model, expected):
    flat = importer.convert(model)
    onnx.checker.check_model(flat, full_check=True)
    assert not flat.functions
    assert_agree(run_in_onnxruntime(flat, [X]), [expected])


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_typed_fields_become_raw_data(importer, dtype):
    array = np.array([[0, 1, -2], [100, -100, 7]]).astype(dtype)
    tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.ravel())
    np.testing.assert_array_equal(weights(importer.convert(holding(tensor))), array, strict=True)


def test_bfloat16_becomes_float32(importer):
    tensor = helper.make_tensor("w", TensorProto.BFLOAT16, [3], X)
    np.testing.assert_array_equal(weights(importer.convert(holding(tensor))), X, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers_become_dense(importer, indices):
    model = parse("y = Identity(x)")
    values, indices = numpy_helper.from_array(X[:2], "w"), numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    np.testing.assert_array_equal(weights(importer.convert(model)), [[0, 1, 0], [0, 0, -2]])

    model.graph.sparse_initializer[0].dims[0] = 1
    assert "out of range" in importer.refusal(model)


def test_initializers_leave_the_inputs(importer):
    model = parse("y = Add(x, w)", inputs="float[3] w, float[3] x")
    model.graph.initializer.append(numpy_helper.from_array(X, "w"))
    model.ir_version = 3
    check_same_answers(importer, model, 2 * X)


def test_default_domain_has_one_spelling(importer):
    model = parse("y = Neg(x)")
    model.graph.node[0].domain = model.opset_import[0].domain = "ai.onnx"
    flat = importer.convert(model)
    assert (flat.graph.node[0].domain, flat.opset_import[0].domain, flat.opset_import[0].version) == ("", "", 18)


def test_nodes_are_sorted_by_what_their_subgraphs_use(importer):
    body = """
        y = If <then_branch = t () => (float[3] r) { r = Neg(s) s = Abs(late) },
                else_branch = e () => (float[3] r) { r = Identity(x) }> (yes)
        late = Add(x, x)
        yes = Constant <value = bool {1}> ()
    """
    check_same_answers(importer, parse(body), -np.abs(2 * X))


def test_long_chain_in_reverse_is_sorted(importer):
    model, count = parse("v0 = Identity(x)"), 20_000
    model.graph.node.extend(helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(count)))
    model.graph.output[0].name = f"v{count}"
    assert [node.output[0] for node in importer.convert(model).graph.node] == [f"v{i}" for i in range(count + 1)]


def test_functions_are_inlined_with_attributes_defaults_and_subgraphs(importer):
    functions = f"""
        {LOCAL} leak <slope: float = 0.5> (x, top) => (y) {{
            t = LeakyRelu <alpha: float = @slope> (x)
            y = Clip(t, , top)
        }}
        {LOCAL} twice <s> (x) => (y, same) {{
            t = local.leak <slope: float = @s> (x)
            yes = Constant <value = bool {{1}}> ()
            y = If <then_branch = a () => (float[3] r) {{ r = local.leak(t) }},
                    else_branch = b () => (float[3] r) {{ r = Identity(t) }}> (yes)
            same = Identity(x)
        }}
    """
    model = parse("t = local.twice <s = 0.25> (x) u, v = local.twice(t) y = Add(u, v)", functions)
    check_same_answers(importer, model, np.float32([2, -0.25 - 0.0625, 6]))


def test_overloads_are_told_apart(importer):
    model = parse("t = local.f(x) y = local.f(t)", f"{LOCAL} f (x) => (y) {{ y = Abs(x) }} " * 2)
    model.functions[1].overload = model.graph.node[1].overload = "negating"
    model.functions[1].node[0].op_type = "Neg"
    check_same_answers(importer, model, -np.abs(X))


def nested_types(depth):
    message = b""
    for _ in range(depth):
        for tag in b"\x0a\x22":
            message = field(tag, message)
    return b"\x08\x08" + field(0x3A, field(0x5A, field(0x12, message)))


def field(tag, payload):
    size = len(payload)
    return bytes([tag, size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14]) + payload


DOUBLING = "".join(f"{LOCAL} f{i} (x) => (y) {{ t = local.f{i + 1}(x) y = local.f{i + 1}(t) }}" for i in range(30))
UNSOUND = {
    "cycle": parse("a = Add(x, y) y = Neg(a)"),
    'uses "nowhere"': parse("y = Add(x, nowhere)"),
    'defines "y" twice': parse("y = Neg(x) y = Abs(x)"),
    "call themselves": parse("y = local.f(x)", f"{LOCAL} f (x) => (y) {{ y = local.f(x) }}"),
    "memory limit of 16 MiB": parse("y = local.f13(x)", DOUBLING),
    "nested more deeply": nested_types(5000),
    "not UTF-8": parse("mark = Neg(x) y = Neg(mark)").SerializeToString().replace(b"mark", b"m\xe4rk"),
    "needs 12 bytes, but it has 8": holding(TensorProto(name="w", data_type=1, dims=[3], raw_data=bytes(8))),
    "negative": holding(TensorProto(name="w", data_type=1, dims=[-1])),
    "larger than 2 GiB": holding(TensorProto(name="w", data_type=1, dims=[2**32, 2**32])),
    "float8e4m3fn": holding(TensorProto(name="w", data_type=TensorProto.FLOAT8E4M3FN, raw_data=b"1")),
    "sent as bytes": external("weights.bin"),
}


@pytest.mark.parametrize("words", UNSOUND)
def test_unsound_models_are_refused_with_the_cause(importer, words):
    assert words in importer.refusal(UNSOUND[words], "--limits=16")


def test_every_truncation_is_called_one(importer):
    model = holding(numpy_helper.from_array(X, "w"))
    del model.opset_import[1]
    whole = model.SerializeToString()
    assert all("truncated" in importer.refusal(whole[:size]) for size in range(1, len(whole), 5))


def test_external_data_is_inlined(importer, tmp_path):
    path = save(external("data/é w.bin", offset=4, length=12), tmp_path / "model.onnx")
    assert "data/é w.bin" in importer.refusal(path)

    (tmp_path / "data").mkdir()
    (tmp_path / "data/é w.bin").write_bytes(bytes(4) + X.tobytes()[:-1])
    assert "truncated" in importer.refusal(path)

    (tmp_path / "data/é w.bin").write_bytes(bytes(4) + X.tobytes() + bytes(9))
    np.testing.assert_array_equal(weights(importer.convert(path)), X)


@pytest.mark.parametrize("location", ["../model-private/w", "{root}/model-private/w", "link"])
def test_external_data_stays_inside_the_folder(importer, tmp_path, location):
    path = save(external(location.format(root=tmp_path)), tmp_path / "model/model.onnx")
    (tmp_path / "model-private").mkdir()
    (tmp_path / "model-private/w").write_bytes(X.tobytes())
    (tmp_path / "model/link").symlink_to(tmp_path / "model-private/w")
    assert "out of the model's folder" in importer.refusal(path)


def test_external_data_may_lie_beside_a_links_target(importer, tmp_path):
    (tmp_path / "current.onnx").symlink_to(save(external("w"), tmp_path / "v3/model.onnx"))
    (tmp_path / "v3/w").write_bytes(X.tobytes())
    np.testing.assert_array_equal(weights(importer.convert(tmp_path / "current.onnx")), X)


@pytest.mark.parametrize("store", ["models--a--b/blobs", "blobs/7c"])
def test_hugging_face_cache(importer, tmp_path, store):
    snapshot = tmp_path / "models--a--b/snapshots/1234/onnx"
    for folder in [snapshot, tmp_path / store]:
        folder.mkdir(parents=True)
    (tmp_path / store / "7cb1").write_bytes(X.tobytes())
    (snapshot / "model.onnx").symlink_to(save(external("model.onnx_data"), tmp_path / "models--a--b/blobs/40a3"))
    (snapshot / "model.onnx_data").symlink_to(tmp_path / store / "7cb1")
    np.testing.assert_array_equal(weights(importer.convert(snapshot / "model.onnx")), X)


def test_a_graph_that_comes_twice_is_refused(importer):
    """protobuf-c would merge the two, in quadratic time and not as protobuf says."""
    model = parse("y = Neg(x)")
    assert "damaged" in importer.refusal(
        model.SerializeToString() + onnx.ModelProto(graph=model.graph).SerializeToString()
    )
