"""Clients that know nothing of predictd."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from support import models
from tritonclient.utils import InferenceServerException

X = np.random.default_rng(0).standard_normal((3, 4), np.float32)


@pytest.fixture
def client(daemon):
    with triton.InferenceServerClient(daemon.http.removeprefix("http:")) as client:
        yield client


def given(name, array, is_binary=True):
    tensor = triton.InferInput(name, array.shape, triton.np_to_triton_dtype(array.dtype))
    return [tensor.set_data_from_numpy(array, binary_data=is_binary)]


def test_tritonclient_reads_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("tiny", "1")
    assert not client.is_model_ready("none") and not client.is_model_ready("tiny", "2")
    assert client.get_server_metadata()["name"] == "predictd"
    assert client.get_model_metadata("tiny")["inputs"] == [{"name": "obs", "datatype": "FP32", "shape": [-1, 4]}]
    assert client.get_model_config("tiny")["name"] == "tiny"
    assert {"name": "tiny", "version": "1", "state": "READY"} in client.get_model_repository_index()


@pytest.mark.parametrize("sends_binary", [False, True])
@pytest.mark.parametrize("wants_binary", [False, True, None])
def test_tritonclient_infers(client, zoo, sends_binary, wants_binary):
    outputs = None if wants_binary is None else [triton.InferRequestedOutput("action", binary_data=wants_binary)]
    options = {"outputs": outputs, "request_id": "a", "timeout": 10**8, "response_compression_algorithm": "gzip"}
    result = client.infer("tiny", given("obs", X, sends_binary), "1", **options)
    models.assert_close(result.as_numpy("action"), zoo.tiny(X))
    assert result.get_response()["id"] == "a"


def test_tritonclient_sends_and_reads_nan_and_infinity_in_json(client):
    x = np.array([[np.nan, np.inf], [-np.inf, 0.1]], np.float32)
    result = client.infer("FP32", given("x", x, False), outputs=[triton.InferRequestedOutput("y", binary_data=False)])
    np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)


@pytest.mark.parametrize("name", [5, "five"])
def test_tritonclient_steps_a_sequence(client, name):
    marks = [{"sequence_start": True}, {}, {"sequence_end": True}]
    results = [client.infer("counter", given("index", np.array([3])), sequence_id=name, **mark) for mark in marks]
    assert [result.as_numpy("sum").item() for result in results] == [3, 6, 9]


def test_tritonclient_reports_our_errors(client):
    with pytest.raises(InferenceServerException, match=r"400.*\[N, 4\]"):
        client.infer("tiny", given("obs", X[:, :3]))
    with pytest.raises(InferenceServerException, match=r"415.*uncompressed"):
        client.infer("tiny", given("obs", X), request_compression_algorithm="gzip")
    with pytest.raises(InferenceServerException, match="403"):
        client.unload_model("tiny")


@pytest.mark.parametrize("copies", [1, 6000])  # past a megabyte, curl asks before it sends
def test_curl_infers(daemon, zoo, copies):
    x = np.tile(X, (copies, 1))
    body = json.dumps({"inputs": [{"name": "obs", "shape": x.shape, "datatype": "FP32", "data": x.tolist()}]})
    url = f"http://{daemon.http.removeprefix('http:')}/v2/models/tiny/infer"
    text = subprocess.check_output(["curl", "-q", "-fsS", "--noproxy", "*", "--data", "@-", url], input=body.encode())
    (output,) = json.loads(text)["outputs"]
    models.assert_close(np.reshape(output["data"], output["shape"]), zoo.tiny(x))


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ("tiny", ["-b", "4"]),
        ("tiny", ["--input-tensor-format=json", "--output-tensor-format=json"]),
        ("counter", ["--input-data=zero", "--shape=index:1", "--sequence-length=5"]),
    ],
    ids=["binary", "json", "sequences"],
)
def test_perf_analyzer_measures(daemon, model, flags):
    home = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "predictd", "perf_analyzer")
    target = ["-u", daemon.http.removeprefix("http:"), "-m", model]
    report = subprocess.check_output(
        [home / "bin/perf_analyzer", *target, "--concurrency-range=2", "--request-count=100", *flags],
        env={"LD_LIBRARY_PATH": home / "nvidia/cuda_runtime/lib"},
        text=True,
    )
    assert re.search(r"Request count: 100\b", report), report
