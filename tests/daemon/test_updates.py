"""An Update as bytes: what protobuf allows is understood, and what protobuf-c would misread is refused."""

import numpy as np
import pytest
from daemon.test_publishing import ONE, save_affine, weights
from support.wire import Client, Refused, pb, update_frame


@pytest.fixture
def client(start_daemon, tmp_path):
    with Client(start_daemon("--workers=1", save_affine(tmp_path / "m.onnx", 1, 0)).unix) as client:
        yield client


def send(client, *parts):
    frame = update_frame("m")
    frame.data = b"".join(part if isinstance(part, bytes) else pb.Update(**part).SerializeToString() for part in parts)
    client.exchange(frame)


@pytest.mark.parametrize("order", [1, -1], ids=["file first", "file last"])
def test_fields_come_in_any_order(client, tmp_path, order):
    file = save_affine(tmp_path / "next.onnx", 2, 0).read_bytes()
    send(client, *[{"file": file}, {"agent": {"normalize": [{"mean": [-4]}]}}][::order])
    np.testing.assert_array_equal(client.predict("m", ONE), [[10]])


def test_the_later_of_two_files_counts(client, tmp_path):
    send(client, *({"file": save_affine(tmp_path / "next.onnx", a, 0).read_bytes()} for a in (2, 3)))
    np.testing.assert_array_equal(client.predict("m", ONE), [[3]])


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([{"weights": weights(**{"a\0x": 5})}], "not an Update"),
        ([{"agent": {}}, {"agent": {}}], "not an Update"),
        ([b"\x12\x00" * 2_000_000], "memory limit"),
    ],
    ids=["a NUL in a name", "two agents", "millions of empty weights"],
)
def test_what_would_be_misread_or_cost_too_much_is_refused(client, parts, words):
    with pytest.raises(Refused, match=words):
        send(client, *parts)
    np.testing.assert_array_equal(client.predict("m", ONE), ONE)
