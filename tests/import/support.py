"""Runs predictd-import, and the models that it writes."""

import subprocess

import numpy as np
import onnx
import onnxruntime

TOLERANCE = 2e-4  # of the largest magnitude in an output


class Importer:
    def __init__(self, build):
        self.program = build / "bin" / "predictd-import"

    def run(self, source, *options):
        """Take a path, or bytes or a ModelProto to send through stdin."""
        if isinstance(source, onnx.ModelProto):
            source = source.SerializeToString()
        name, sent = ("-", source) if isinstance(source, bytes) else (source, b"")
        return subprocess.run([self.program, *options, name], input=sent, capture_output=True, timeout=60, check=False)

    def convert(self, source):
        done = self.run(source)
        assert (done.returncode, done.stderr.decode()) == (0, ""), done.stderr.decode()
        return onnx.load_from_string(done.stdout)

    def refusal(self, source, *options):
        done = self.run(source, *options)
        reason = done.stderr.decode()
        assert (done.returncode, len(done.stdout), reason.count("\n")) == (1, 0, 1), reason
        return reason


def run_in_onnxruntime(model, arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {port.name: array for port, array in zip(model.graph.input, arrays, strict=True)})


def assert_agree(got, expected, who=""):
    assert [a.shape for a in got] == [e.shape for e in expected], who
    for a, e in zip(got, expected, strict=True):
        assert (a.dtype.kind == "f") == (e.dtype.kind == "f"), who
        allowed = TOLERANCE * np.abs(e[np.isfinite(e)]).max(initial=0) + 1e-6 if e.dtype.kind == "f" else 0
        np.testing.assert_allclose(a.astype(float), e.astype(float), rtol=0, atol=allowed, err_msg=who)
