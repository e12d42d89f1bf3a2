"""Inference, with JSON and with binary tensors."""

import contextlib
import json

import numpy as np
import pytest
from support import models
from support.web import DATATYPES, JSON_LENGTH, Web, inference, message, tensor
from support.wire import Client, outputs_of, prediction_frame

FORMS = ["flat", "nested", "binary"]
OBS = np.array([[0.1, -2, 3.5, 0.7]], np.float32)
GOOD = tensor("obs", OBS)
PAIR = {"a": np.arange(12, dtype=np.float32).reshape(2, 2, 3), "b": np.array([[[2]], [[9]]], np.float32)}


def post(web, body, model="tiny", headers=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return web.exchange(message(f"/v2/models/{model}/infer", body, headers))


def with_data(data, datatype="FP32", shape="[1,2]"):
    return f'{{"inputs":[{{"data":{data},"name":"x","datatype":"{datatype}","shape":{shape}}}]}}'.encode()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [0, 1, 5000])
@pytest.mark.parametrize("is_binary", [False, True])
def test_answer_has_the_bits_of_the_protobuf_protocol(daemon, web, zoo, form, rows, is_binary):
    x = np.random.default_rng(rows).standard_normal((rows, 4), np.float32)
    response = web.infer("tiny", {"obs": x}, form, parameters={"binary_data_output": is_binary})
    assert (JSON_LENGTH in response.headers) == is_binary
    models.assert_close(response.outputs["action"], zoo.tiny(x))
    with Client(daemon.unix) as client:
        assert response.outputs["action"].tobytes() == client.predict("tiny", x).tobytes()


@pytest.mark.parametrize("form", ["flat", "binary"])
@pytest.mark.parametrize("datatype", DATATYPES)
def test_every_value_of_every_type_comes_back_exactly(web, datatype, form):
    dtype = np.dtype(DATATYPES[datatype])
    held = np.dtype({"FP64": np.float32, "BOOL": np.uint8}.get(datatype, dtype))  # the engine computes in float32
    x = np.frombuffer(np.random.default_rng(0).bytes(2000 * held.itemsize), held)
    if dtype.kind == "f":
        info = np.finfo(held)
        edges = [np.nan, np.inf, -np.inf, -0.0, info.max, info.min, info.tiny, info.smallest_subnormal]
        x = np.concatenate([np.array(edges, dtype), np.where(np.isnan(x), 0, x)])
    else:
        x = x > 127 if dtype.kind == "b" else np.append(x, np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype))
    (y,) = web.infer(datatype, {"x": x.reshape(-1, 2)}, form).outputs.values()
    assert (y.dtype, y.tobytes()) == (dtype, x.tobytes())


def test_values_that_json_lacks_are_strings_and_are_read_either_way(web):
    response = post(web, with_data('[NaN,"Infinity",-Infinity,"NaN"]', shape="[2,2]"), "FP32")
    assert response.json["outputs"][0]["data"] == ["NaN", "Infinity", "-Infinity", "NaN"]


@pytest.mark.parametrize("forms", [["binary", "flat"], ["nested", "binary"], ["binary", "binary"]])
@pytest.mark.parametrize("copies", [1, 30_000])
def test_inputs_and_outputs_mix_json_and_binary_in_any_order(web, forms, copies):
    a, b = (np.tile(array, (copies, 1, 1)) for array in PAIR.values())
    outputs = [{"name": "sum"}, {"name": 'is "more"', "parameters": {"binary_data": False}}, {"name": "minus"}]
    response = web.infer("pair", {"b": b, "a": a}, forms, outputs=outputs, parameters={"binary_data_output": True})
    assert ["data" in output for output in response.json["outputs"]] == [False, True, False]
    assert list(response.outputs) == ["sum", 'is "more"', "minus"]
    for got, want in zip(response.outputs.values(), [a + b, a > b, -a], strict=True):
        np.testing.assert_array_equal(got, want)


def test_response_names_the_model_its_version_and_the_request(web):
    name = 'a "quoted" \\ [{"data":[1]}] \n é 😀'
    found = web.infer("pair", PAIR, id=name, outputs=[{"name": "sum"}], parameters={"priority": 3}).json
    assert [output["name"] for output in found.pop("outputs")] == ["sum"]
    assert found == {"model_name": "pair", "model_version": "1", "id": name}


def test_input_of_another_type_is_converted(web, zoo):
    x = np.array([[1, 2, 3, 4]])
    models.assert_close(web.infer("tiny", {"obs": x}).outputs["action"], zoo.tiny(x))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_json_as_people_save_it_gives_the_same_answer(web, encoding):
    text = json.dumps({"inputs": [tensor("obs", OBS, "nested")], "outputs": None}, indent="\t", sort_keys=True) + "\n"
    assert post(web, text.replace("\n", "\r\n").encode(encoding)).body == post(web, {"inputs": [GOOD]}).body


def test_body_may_be_cut_anywhere(web):
    body = json.dumps({"id": '\\"data"', "inputs": [tensor(*item, "nested") for item in PAIR.items()]}).encode()
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
    chunked = {"Content-Length": None, "Transfer-Encoding": "chunked"}
    assert post(web, chunks, "pair", chunked).json == post(web, body, "pair", {JSON_LENGTH: len(body)}).json


def test_client_that_expects_100_gets_it(web):
    head, body = inference("tiny", {"obs": OBS}, headers={"Expect": "100-continue"}).split(b"\r\n\r\n")
    assert web.exchange(head + b"\r\n\r\n").status == 100
    assert web.exchange(body).status == 200


def test_pipelined_requests_are_answered_in_order(web):
    web.send(b"".join(inference("FP32", {"x": [[i, 0]]}) for i in range(200)))
    assert [web.receive().outputs["y"][0, 0] for _ in range(200)] == list(range(200))


def test_requests_of_several_connections_share_a_batch(start):
    daemon = start("--policy=fixed", "--window-us=10000000", "--max-batch=3")
    with contextlib.ExitStack() as stack:
        webs = [stack.enter_context(Web(daemon.http)) for _ in range(3)]
        for i, web in enumerate(webs):
            web.send(inference("FP32", {"x": [[i, i]]}))
        assert [web.receive().outputs["y"][0, 0] for web in webs] == [0, 1, 2]
        assert 'predictd_batch_rows_count{model="FP32"} 1\n' in webs[0].get("/metrics").body.decode()


def test_missed_deadline_is_a_504(web):
    x = np.zeros((20_000, 4), np.float32)
    assert "deadline of 1 us" in web.infer("tiny", {"obs": x}, parameters={"timeout": 1}).error(504)


def test_seeded_draws_are_those_of_the_protobuf_protocol(daemon, web):
    x = np.zeros((50, 4), np.float32)
    parameters = {"head": "gaussian", "log_std": [0, -1.5], "seed": 7, "step": 3}
    outputs = web.infer("tiny", {"obs": x}, parameters=parameters).outputs
    assert list(outputs) == ["action", "log_prob"]
    frame = prediction_frame("tiny", x, seeded=True, sampling={"head": {"kind": "GAUSSIAN", "log_std": [0, -1.5]}})
    frame.seed, frame.step = 7, 3
    with Client(daemon.unix) as client:
        for got, want in zip(outputs.values(), outputs_of(client.exchange(frame)), strict=True):
            np.testing.assert_array_equal(got, want)
    assert len(np.unique(outputs["action"])) == 100


def test_mask_rules_actions_out(web):
    inputs = {"obs": np.zeros((40, 4), np.float32), "mask": np.tile([[True, False], [False, True]], (20, 1))}
    outputs = web.infer("tiny", inputs, parameters={"head": "categorical", "masked": True}).outputs
    assert outputs["action"].tolist() == [0, 1] * 20


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "no JSON"),
        ("{}".encode("utf-16"), "UTF-16"),
        (b"[1]", "expected one object"),
        (b'{"inputs":[]} x', "invalid JSON at byte 14"),
        (b'{"inputs":[{"data":[1,2,3,4]x}]}', "invalid JSON at byte 28"),
        (b'{"inputs":[]}\0{', "invalid JSON"),
        (b'{"inputs":[', "ends too soon"),
        (b'{"inputs":[{"data":[1,2', "list at byte 19 never ends"),
        (b'{"a":' + b"[" * 5000, "nesting too deep"),
        (b'{"a":"' + b"x" * 70_000 + b'"}', "over 64 KiB"),
        (b'{"id":"\xff"}', "not UTF-8"),
        ({}, 'has 0 inputs; the model takes 1: "obs"'),
        ({"inputs": 3}, '"inputs" is an integer, expected a list'),
        ({"inputs": [3]}, "list of objects"),
        ({"inputs": [GOOD] * 65}, "more than 64 inputs"),
        ({"inputs": [GOOD], "id": 3}, '"id" is an integer'),
        ({"inputs": [GOOD | {"name": "state"}]}, 'no input is named "state"'),
        ({"inputs": [GOOD | {"shape": [4]}]}, "[N, 4]"),
        ({"inputs": [GOOD | {"shape": [-1, 4]}]}, "negative"),
        ({"inputs": [GOOD | {"shape": [1.5, 4]}]}, "cannot hold"),
        ({"inputs": [GOOD | {"shape": [10**12, 4]}]}, "fewer elements"),
        ({"inputs": [GOOD | {"shape": [1] * 9}]}, "the limit is 8"),
        ({"inputs": [GOOD | {"shape": None}]}, 'no "shape"'),
        ({"inputs": [GOOD | {"datatype": "BYTES"}]}, "expected one of FP32"),
        (
            {"inputs": [GOOD | {"data": "0"}], "outputs": [{"name": "action", "data": [1, 2, 3, 4]}]},
            'a list as its "data"',
        ),
        ({"inputs": [GOOD | {"parameters": {"binary_data_size": 16}}]}, "both"),
        ({"inputs": [GOOD], "outputs": [{"name": "value"}]}, 'no output is named "value"; the outputs are "action"'),
        ({"inputs": [GOOD], "outputs": [{"name": "action"}] * 2}, "twice"),
        ({"inputs": [GOOD], "outputs": [{"name": "action", "parameters": {"classification": 2}}]}, "lacks"),
        ({"inputs": [GOOD], "parameters": {"timeout": -1}}, "from 0 to"),
        ({"inputs": [GOOD], "parameters": {"seed": 2**70}}, "from 0 to"),
        ({"inputs": [GOOD], "parameters": {"head": "best"}}, "expected one of ARGMAX"),
        ({"inputs": [GOOD], "parameters": {"log_std": [0]}}, '"log_std" needs a "head"'),
        ({"inputs": [GOOD], "parameters": {"sequence_rows": 1}}, 'needs a "sequence_id"'),
        ({"inputs": [GOOD], "parameters": {"sequence_start": True}}, "need a sequence_id"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_request_is_a_400_that_names_the_cause(web, body, words):
    assert words in post(web, body).error(400)
    assert post(web, {"inputs": [GOOD]}).status == 200


@pytest.mark.parametrize(
    ("data", "datatype", "shape", "words"),
    [
        ("[1]", "FP32", "[1,2]", "has 1 elements, and its shape needs 2"),
        ("[1,2,3]", "FP32", "[1,2]", "more than 2"),
        ("[[1,2,3],[4,5,6]]", "FP32", "[3,2]", "a list in its data has more than 2"),
        ("[[1,2],3,4]", "FP32", "[2,2]", "nested as its shape"),
        ("[1,[2]]", "FP32", "[1,2]", "expected a number"),
        ("[1,null]", "FP32", "[1,2]", "found `null"),
        ("[1,2,]", "FP32", "[1,2]", "after the comma"),
        ("[1 2]", "FP32", "[1,2]", "expected a comma"),
        ("[1,2}", "FP32", "[1,2]", "expected a comma"),
        ("[1,1e39]", "FP32", "[1,2]", "float32 cannot hold"),
        ("[1,1e999]", "FP64", "[1,2]", "a double can hold"),
        ("[1,0.5]", "INT32", "[1,2]", "int32 cannot hold"),
        ("[1,256]", "UINT8", "[1,2]", "uint8 cannot hold"),
        ("[1,9223372036854775808]", "INT64", "[1,2]", "int64 cannot hold"),
    ],
)
def test_bad_data_is_never_misread(web, data, datatype, shape, words):
    assert words in post(web, with_data(data, datatype, shape), datatype).error(400)


@pytest.mark.parametrize(
    ("size", "tail", "extra", "words"),
    [
        (12, 12, 0, "binary_data_size is 12, and FP32 [1, 4] takes 16"),
        (16, 15, 0, "only 15 left"),
        (16, 17, 0, "1 bytes that belong to no input"),
        (16, 16, 17, "the whole body has"),
        (16, 16, -1, "ends too soon"),
    ],
)
def test_binary_sizes_must_agree(web, size, tail, extra, words):
    text = json.dumps({"inputs": [tensor("obs", OBS, "binary") | {"parameters": {"binary_data_size": size}}]}).encode()
    assert words in post(web, text + bytes(tail), headers={JSON_LENGTH: len(text) + extra}).error(400)
