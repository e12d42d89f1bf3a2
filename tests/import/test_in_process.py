"""Plain ONNX is flattened by the daemon itself, and to the same model that the import program gives."""

import contextlib
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper
from support.daemon import Daemon
from support.wire import Client, Refused

from .test_onnx import LOCAL, X, external, holding, parse, save

PLAIN = {
    "out of order": parse("y = Neg(t) t = Relu(x)"),
    "typed field": holding(helper.make_tensor("w", TensorProto.FLOAT, [3], X)),
    "bfloat16": holding(helper.make_tensor("w", TensorProto.BFLOAT16, [3], X)),
}


def sparse_of(size):
    model = parse("y = Identity(x)")
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [1])
    indices = helper.make_tensor("i", TensorProto.INT64, [1], [0])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [size]))
    return model


COSTLY = {
    "function": parse("y = local.f(x)", f"{LOCAL} f (a) => (b) {{ b = Neg(a) }}"),
    "far larger than its file": sparse_of(20_000_000),
}


@pytest.fixture
def start_alone(build, tmp_path):
    """Starts a daemon that has no import program beside it."""
    (tmp_path / "bin").mkdir()
    shutil.copy(build / "bin/predictd", tmp_path / "bin")
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(contextlib.closing(Daemon(tmp_path, arguments)))


@pytest.mark.parametrize("kind", PLAIN)
def test_plain_onnx_needs_no_import_program(importer, start_alone, kind):
    with Client(start_alone().unix) as client:
        own = client.publish("m", file=PLAIN[kind].SerializeToString())
        imported = client.publish("m", file=importer.convert(PLAIN[kind]).SerializeToString())
    assert (own.fingerprint, own.graph) == (imported.fingerprint, imported.graph)


def test_nor_does_external_data(start_alone, tmp_path):
    (tmp_path / "w.data").write_bytes(X.tobytes())
    model = external("w.data")
    model.graph.node[0].CopyFrom(helper.make_node("Add", ["x", "w"], ["y"]))
    with Client(start_alone(save(model, tmp_path / "m.onnx")).unix) as client:
        np.testing.assert_array_equal(client.predict("m", X), 2 * X)


@pytest.mark.parametrize("kind", COSTLY)
def test_what_may_cost_more_than_its_size_goes_to_the_import_program(start_alone, start_daemon, kind):
    file = COSTLY[kind].SerializeToString()
    with Client(start_alone().unix) as client, pytest.raises(Refused, match=r"cannot start .*predictd-import"):
        client.publish("m", file=file)
    with Client(start_daemon().unix) as client:
        assert client.publish("m", file=file).version
