"""Health, metadata, versions and metrics."""

import re
from pathlib import Path

import pytest
from support.web import Web, inference, message
from support.wire import Client

X = {"x": [[1, 2]]}


@pytest.mark.parametrize("path", ["health/live", "health/ready", "models/tiny/ready", "models/tiny/versions/1/ready"])
def test_daemon_and_its_models_are_ready(web, path):
    assert web.get(f"/v2/{path}").status == 200


def test_server_names_itself_and_its_extensions(web):
    found = web.get("/v2").json
    assert found["name"] == "predictd"
    assert "binary_tensor_data" in found["extensions"]


def test_metadata_has_the_ports_without_the_state(web):
    assert web.get("/v2/models/counter/versions/1").json == {
        "name": "counter",
        "platform": "predictd",
        "versions": ["1"],
        "inputs": [{"name": "index", "datatype": "INT64", "shape": [-1]}],
        "outputs": [{"name": "sum", "datatype": "FP32", "shape": [-1]}],
    }


def test_config_leaves_out_the_batch_axis_and_marks_sequences(web):
    config = web.get("/v2/models/tiny/config").json
    assert config["max_batch_size"] > 0
    assert config["input"] == [{"name": "obs", "data_type": "TYPE_FP32", "dims": [4]}]
    assert "sequence_batching" not in config
    assert "sequence_batching" in web.get("/v2/models/counter/config").json


@pytest.mark.parametrize(
    ("method", "path", "status", "words"),
    [
        ("GET", "/", 404, "nothing at /"),
        ("GET", "/v2/models/tiny/stats", 404, "nothing at"),
        ("GET", "/v2/models/%ff%0a%22/ready", 404, 'no model named "??""'),
        ("POST", f"/v2/models/{'x' * 999}/infer", 404, "no model named"),
        ("POST", "/v2/models/tiny/versions/2/infer", 404, "only version 1"),
        ("GET", "/v2/models/tiny/versions/0", 404, "only version 1"),
        ("GET", "/v2/models/tiny/versions/1x", 404, "only version 1"),
        ("GET", "/v2/models/tiny/infer", 405, "takes POST"),
        ("DELETE", "/v2/models/tiny", 405, "takes GET"),
        ("POST", "/v2/repository/models/tiny/unload", 403, "cannot load or unload"),
        ("POST", "/v2/repository/models/new/load", 403, "cannot load or unload"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_wrong_route_gets_its_status_and_keeps_the_connection(web, method, path, status, words):
    assert words in web.exchange(message(path, b"{}" * 50_000, method=method)).error(status)
    assert web.get("/v2/models/tiny/ready").status == 200


def test_version_in_the_path_must_be_the_one_that_computes(daemon, web, zoo):
    file, model = zoo.files["FP32"].read_bytes(), "mod%C3%A8le%201"
    with Client(daemon.unix) as client:
        client.publish("modèle 1", file=file)
        assert web.infer(f"{model}/versions/1", X).json["model_name"] == "modèle 1"

        head, body = inference(f"{model}/versions/1", X, headers={"Expect": "100-continue"}).split(b"\r\n\r\n")
        assert web.exchange(head + b"\r\n\r\n").status == 100
        client.publish("modèle 1", file=zoo.files["INT8"].read_bytes())
    assert "only version 2" in web.exchange(body).error(404)
    assert web.infer(model, X).json["model_version"] == "2"


def test_each_request_is_counted_once(start):
    with Web(start().http) as web:
        statuses = [
            web.infer("FP32", X).status,
            web.infer("FP32", {"x": [1]}).status,
            web.infer("FP32", X, id=1).status,
        ]
        assert [*statuses, web.infer("none", X).status] == [200, 400, 400, 404]
        response = web.get("/metrics")
    assert response.headers["Content-Type"].startswith("text/plain")
    counts = dict(re.findall(r"^predictd_(\S+) (\S+)$", response.body.decode(), re.MULTILINE))
    assert counts['requests_total{model="FP32"}'] == "3"
    assert (counts['errors_total{cause="bad_input"}'], counts['errors_total{cause="unknown_model"}']) == ("2", "1")


def test_thread_exists_only_if_http_is_listened_on(daemon, start_daemon):
    def has_thread(daemon):
        return any(name.read_text() == "predictd-http\n" for name in Path(f"/proc/{daemon.pid}/task").glob("*/comm"))

    assert has_thread(daemon)
    assert not has_thread(start_daemon())
