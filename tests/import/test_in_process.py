"""Plain ONNX is flattened by the daemon itself, and to the same model that the import program gives."""

import contextlib
import re
import shutil
from pathlib import Path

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


def test_what_flattening_drops_is_not_counted_as_weights(start_alone):
    model = parse("y = Neg(x)")
    model.doc_string = "words " * 1_000_000
    with Client(start_alone("--max-model-mb=1").unix) as client:
        assert client.publish("m", file=model.SerializeToString()).size < 100_000


def peak_kb(daemon):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1])


@pytest.mark.release  # a sanitizer's memory would hide it
def test_what_the_import_program_gives_is_unpacked_within_the_limit(start_daemon):
    calls = " ".join(f"t{i} = local.f(x)" for i in range(200))
    model = parse(f"{calls} y = Neg(t0)", f"{LOCAL} f (a) => (b) {{ b = Constant<value_ints = [1]>() }}")
    model.functions[0].node[0].attribute[0].ints.extend([1] * 50_000)
    daemon = start_daemon("--max-model-mb=16")
    before = peak_kb(daemon)
    with Client(daemon.unix) as client, pytest.raises(Refused, match="raise max_model_mb"):
        client.publish("m", file=model.SerializeToString())
    assert peak_kb(daemon) - before < 100_000
