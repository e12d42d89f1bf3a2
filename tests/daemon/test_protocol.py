"""The wire protocol, as a client in any language sees it."""

import json
import re
import socket
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.models import assert_close
from support.wire import Client, Refused, encode, outputs_of, pb, prediction_frame

ROW = np.array([[0.5, -1, 2, 0.25]], np.float32)


@pytest.fixture(params=["unix", "tcp"])
def client(daemon, request):
    with Client(getattr(daemon, request.param)) as client:
        yield client


@pytest.mark.parametrize("rows", [0, 1, 7, 64, 50_000])
def test_any_number_of_rows_is_answered(client, zoo, random, rows):
    x = random.standard_normal((rows, 4), np.float32)
    y = client.predict("tiny", x)
    assert y.shape == (rows, 2)
    assert_close(y, zoo.tiny(x))


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.uint8, np.int8, np.int32, np.int64, np.uint64, bool])
def test_inputs_are_converted(client, zoo, dtype):
    x = np.array([[0, 1, 1, 0], [1, 0, 3, 100]]).astype(dtype)
    assert_close(client.predict("tiny", x), zoo.tiny(x))


def test_inputs_go_by_position_or_by_name(client):
    pixels, gain = np.array([[1, 2, 3], [4, 5, 6]], np.uint8), np.array([[2], [4]], np.float32)
    for outputs in client.predict("pair", pixels, gain), client.predict("pair", gain, pixels, names=["gain", "pixels"]):
        assert [output.tolist() for output in outputs] == [(pixels > gain).tolist(), (pixels * gain).tolist(), [7]]


def test_pipelined_requests_each_get_their_own_reply(client, zoo, random):
    inputs = [random.standard_normal((random.integers(1, 5), 4), np.float32) for _ in range(500)]
    client.send(*(prediction_frame("tiny", x) for x in inputs))
    replies = {reply.id: reply for reply in (client.receive() for _ in inputs)}
    for number, x in enumerate(inputs, 1):
        assert_close(outputs_of(replies[number])[0], zoo.tiny(x))


def test_frame_may_arrive_a_byte_at_a_time(client, daemon, zoo):
    frame = prediction_frame("tiny", ROW)
    frame.id = 2**64 - 1
    with Client(daemon.unix) as other:
        for byte in encode(frame):
            client.socket.sendall(bytes([byte]))
            assert_close(other.predict("tiny", ROW), zoo.tiny(ROW))
    reply = client.receive()
    assert reply.id == frame.id
    assert_close(outputs_of(reply)[0], zoo.tiny(ROW))


def test_fields_may_come_in_any_order_among_unknown_ones(client, zoo):
    frame = prediction_frame("tiny", ROW)
    unknown = b"\xa0\x06\x01" + b"\xa9\x06" + bytes(8) + b"\xb2\x06\x02hi" + b"\xbd\x06" + bytes(4)
    parts = [pb.Frame(data=frame.data), pb.Frame(request=frame.request), pb.Frame(id=9)]
    message = unknown.join(part.SerializeToString() for part in parts)
    client.socket.sendall(struct.pack("<I", len(message)) + message)
    reply = client.receive()
    assert reply.id == 9
    assert_close(outputs_of(reply)[0], zoo.tiny(ROW))


def test_client_that_shuts_its_half_still_gets_its_reply(client, zoo, random):
    x = random.standard_normal((300, 8), np.float32)
    client.send(prediction_frame("wide", x))
    client.socket.shutdown(socket.SHUT_WR)
    assert_close(outputs_of(client.receive())[0], zoo.wide(x))
    assert client.receive() is None


def test_models_are_described(client, zoo):
    models = client.ask(list_models={}).models.models
    assert [model.name for model in models] == sorted(zoo.files)
    (pair,) = client.ask(list_models={"name": "pair"}).models.models
    assert [(port.name, port.dtype, port.shape) for port in pair.inputs] == [
        ("pixels", pb.UINT8, [-1, 3]),
        ("gain", pb.FLOAT32, [-1, 1]),
    ]
    assert pair.version == 1
    assert pair.created_us == zoo.files["pair"].stat().st_mtime_ns // 1000


def test_status_counts_requests_rows_and_errors(client, daemon):
    before = client.counts("tiny")
    client.predict("tiny", np.zeros((5, 4)))
    with pytest.raises(Refused):
        client.predict("tiny", np.zeros((5, 3)))
    after = client.counts("tiny")
    assert (after.requests - before.requests, after.rows - before.rows, after.errors - before.errors) == (2, 5, 1)
    assert client.status().pid == daemon.pid


def test_timings_come_only_when_asked_for(client):
    x = np.zeros((3, 4), np.float32)
    timed = client.exchange(prediction_frame("tiny", x, timed=True))
    assert timed.compute_ns > 0
    assert timed.batch_rows == 3
    assert client.exchange(prediction_frame("tiny", x)).compute_ns == 0


def test_each_length_of_a_free_dimension_gets_its_plan(start_daemon, zoo):
    with Client(start_daemon("--max-plans=3", zoo.files["sequence"]).unix) as client:
        lengths = [1, 2, 3, 4, 5, 6, 1, 6, 2, 2] * 3
        client.send(*(prediction_frame("sequence", np.ones((2, length), np.float32)) for length in lengths))
        replies = {reply.id: outputs_of(reply)[0].tolist() for reply in (client.receive() for _ in lengths)}
    assert replies == {number: [length] * 2 for number, length in enumerate(lengths, 1)}


def test_random_operators_draw_anew_for_every_row_and_call(client):
    draws = np.concatenate([client.predict("noise", np.zeros((rows, 2), np.float32)) for rows in (1, 1, 3000, 3000)])
    assert len(np.unique(draws, axis=0)) == len(draws)


GAIN = np.ones((1, 1), np.float32)
BAD_REQUESTS = {
    "unknown model": (prediction_frame("tyni", ROW), "UNKNOWN_MODEL", ['"tyni"', '"tiny", "wide"']),
    "wrong shape": (prediction_frame("tiny", np.zeros((1, 5))), "BAD_INPUT", ['"obs"', "[1, 5]", "[N, 4]"]),
    "no batch axis": (prediction_frame("tiny", ROW[0]), "BAD_INPUT", ["[N, 4]", "batch axis"]),
    "too few inputs": (prediction_frame("pair", GAIN), "BAD_INPUT", ['"pixels" uint8 [N, 3]', '"gain"']),
    "unknown name": (prediction_frame("tiny", ROW, names=["state"]), "BAD_INPUT", ['"state"', '"obs"']),
    "name twice": (prediction_frame("pair", GAIN, GAIN, names=["gain", "gain"]), "BAD_INPUT", ["twice"]),
    "300 for uint8": (prediction_frame("pair", [[1, 300, 3]], GAIN), "BAD_INPUT", ['"pixels"', "uint8", "300"]),
    "0.5 for uint8": (prediction_frame("pair", [[1, 0.5, 3]], GAIN), "BAD_INPUT", ["0.5"]),
    "index out of range": (prediction_frame("lookup", [10]), "BAD_INPUT", ["10"]),
    "short data": (
        pb.Frame(request=prediction_frame("tiny", ROW).request, data=b"abc"),
        "BAD_INPUT",
        ["3 bytes", "16"],
    ),
    "empty request": (pb.Frame(request={}), "PROTOCOL", ["empty"]),
    **{
        name: (pb.Frame(request={"predict": {"model": "tiny", "inputs": [tensor]}}), "BAD_INPUT", [word])
        for name, tensor, word in [
            ("no type", {"shape": [1, 4]}, "dtype"),
            ("negative size", {"dtype": "FLOAT32", "shape": [-1, 4]}, "negative"),
            ("overflowing size", {"dtype": "FLOAT32", "shape": [2**62, 4]}, "absurd"),
            ("rank 9", {"dtype": "FLOAT32", "shape": [1] * 9}, "limit is 8"),
        ]
    },
}


@pytest.mark.parametrize(("frame", "code", "words"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_bad_request_is_explained_and_the_connection_goes_on(client, zoo, frame, code, words):
    for _ in range(2):  # the second time, the daemon may recognise its bytes
        with pytest.raises(Refused) as refusal:
            client.exchange(frame)
        assert refusal.value.code == code
        assert [word for word in words if word not in str(refusal.value)] == []
    assert_close(client.predict("tiny", ROW), zoo.tiny(ROW))


def test_error_that_quotes_broken_text_is_still_valid_protobuf(client):
    frame = prediction_frame("a\nXX", ROW)
    frame.id = 1
    client.socket.sendall(encode(frame).replace(b"XX", b"\xff\xc3"))
    assert '"a???"' in client.receive().reply.error.message


@pytest.mark.parametrize(
    ("sent", "word"),
    [
        (struct.pack("<I", 3) + b"\xff\xff\xff", "malformed"),
        (struct.pack("<I", 0), "no request"),
        (struct.pack("<I", 4) + b"\x12\x02\x0a\x7f", "not a Request"),
        (struct.pack("<I", 8) + b"\x12\x06\x0a\x04\x0a\x02m\0", "not a Request"),  # a NUL in the model's name
        (struct.pack("<I", 8) + b"\x12\x06\x0a\x04\x2a\x00\x2a\x00", "not a Request"),  # two samplings
        (struct.pack("<I", 2**31), "max_frame_mb"),
        (b"GET / HTTP/1.1\r\n\r\n", "max_frame_mb"),
    ],
)
def test_bad_frame_closes_that_connection_only(client, daemon, zoo, sent, word):
    with Client(daemon.unix) as other:
        client.socket.sendall(sent)
        notice = client.receive()
        assert (notice.id, notice.reply.error.code) == (0, pb.PROTOCOL)
        assert word in notice.reply.error.message
        assert client.receive() is None
        assert_close(other.predict("tiny", ROW), zoo.tiny(ROW))


def test_example_in_the_manual_runs(start_daemon, zoo, tmp_path):
    root = Path(__file__).resolve().parents[2]
    example = re.search(r"```python\n(.*?)```", (root / "docs/protocol.md").read_text(), re.DOTALL)[1]
    subprocess.run(["protoc", f"--python_out={tmp_path}", "predictd.proto"], cwd=root / "proto", check=True)
    daemon = start_daemon(f"policy={zoo.files['tiny']}")
    printed = subprocess.check_output([sys.executable, "-c", example, daemon.path], cwd=tmp_path)
    assert_close(json.loads(printed), zoo.tiny([[0.1, -0.2, 0.3, 0.4]]))


def test_unknown_fields_do_not_make_another_head(start_daemon, zoo):
    with Client(start_daemon("--max-heads=1", zoo.files["tiny"]).unix) as client:
        for number in range(10):
            frame = prediction_frame("tiny", ROW, sampling={"head": {"kind": "CATEGORICAL"}})
            for message in frame.request.predict.sampling, frame.request.predict.sampling.head:
                message.MergeFromString(bytes([15 << 3, number]))
            assert client.exchange(frame).reply.HasField("prediction")
