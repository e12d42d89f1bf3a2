"""What predictload's requests carry, as a mock receives it."""

import numpy as np
import pytest
from mock_daemon import Answer

TYPES = {1: "f4", 2: "u1", 3: "i1", 7: "i8", 9: "u1", 10: "f2", 11: "f8"}


def port(name, dtype, *shape):
    return {"name": name, "dtype": dtype, "shape": shape}


def received(daemon):
    """For each input, its tensors in the run's requests, stacked."""
    requests = []
    for frame in daemon.requests[1:]:
        tensors, offset = [], 0
        for tensor in frame.request.predict.inputs:
            elements = np.frombuffer(frame.data, TYPES[tensor.dtype], int(np.prod(tensor.shape)), offset)
            tensors.append(elements.reshape(tensor.shape))
            offset += elements.nbytes
        assert offset == len(frame.data)
        requests.append(tensors)
    return [np.stack(tensors) for tensors in zip(*requests, strict=True)]


def test_random_inputs_suit_the_signature(load, mock):
    ports = [
        port("obs", "FLOAT32", -1, 50),
        port("image", "UINT8", -1, -1, 300),
        port("tokens", "INT64", -1, -1),
        port("mask", "BOOL", -1, 9),
        port("scale", "FLOAT16", 1),
        port("bias", "INT8"),
    ]
    daemon = mock(inputs=ports)
    load.run(daemon.address, "--rate=1000", "--rows=3", "--free-size=7", "--max-integer=4")
    obs, image, tokens, mask, scale, bias = tensors = received(daemon)
    assert [each.shape[1:] for each in tensors] == [(3, 50), (3, 7, 300), (3, 7), (3, 9), (1,), ()]
    assert -1 < obs.min() < -0.9 and 0.9 < obs.max() < 1 and obs.all()
    assert (obs[1:] != obs[:-1]).all()
    assert (image.min(), image.max()) == (0, 255)
    assert (set(tokens.flat), set(mask.flat)) == ({0, 1, 2, 3, 4}, {0, 1})
    assert scale.min() < 0 < scale.max() and bias.min() < 0 < bias.max()


def test_seed_repeats_the_inputs(load, mock):
    daemons = [mock() for _ in range(3)]
    for daemon, seed in zip(daemons, (5, 5, 6), strict=True):
        load.run(daemon.address, "--rate=100", f"--seed={seed}")
    first, again, other = (received(daemon)[0] for daemon in daemons)
    assert (first == again).all() and (first != other).all()


def test_fixed_batch_of_one_takes_rows(load, mock):
    daemon = mock(inputs=[port("x", "FLOAT64", 1, 2)])
    load.run(daemon.address, "--rate=100", "--rows=5")
    assert received(daemon)[0].shape[1:] == (5, 2)


def test_rows_of_files_are_sent_in_turn(load, mock, tmp_path):
    rows = np.arange(8, dtype="f4").reshape(4, 2)
    np.save(tmp_path / "x.npy", rows)
    (tmp_path / "y.csv").write_text("1\n2\n3\n")
    daemon = mock(inputs=[port("x", "FLOAT32", -1, 2), port("y", "INT64", -1, 1)])
    load.run(daemon.address, "--rate=100", "--rows=2", "-i", f"y={tmp_path}/y.csv", "-i", tmp_path / "x.npy")
    x, y = received(daemon)
    assert (x == [rows[first : first + 2] for first in (0, 1, 2, 0, 1)]).all()
    assert y[:, :, 0].tolist() == [[1, 2], [2, 3], [1, 2], [2, 3], [1, 2]]


def test_file_may_hold_one_sample_with_no_batch_axis(load, mock, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(4.0))
    daemon = mock()
    load.run(daemon.address, "--rate=40", "--input", tmp_path / "x.npy")
    assert received(daemon)[0].tolist() == [[[0, 1, 2, 3]]] * 2


@pytest.mark.parametrize(
    ("declared", "flags", "message"),
    [
        ({"name": "x", "dtype": "FLOAT32", "any_rank": True}, [], "give an example with --input"),
        (port("x", "FLOAT32", 3, 4), ["--rows=2"], "--rows needs an input"),
        (port("x", "FLOAT32", -1, 4), ["--rows=1000M"], "more than 1 GiB"),
        (port("x", "INT16", -1, 4), ["--max-integer=1M"], "lower --max-integer"),
        (port("x", "FLOAT32", -1, 2), ["--rows=2", "--input=[[1,2]]"], "the file has only 1"),
    ],
)
def test_inputs_that_cannot_be_made_are_explained(load, mock, declared, flags, message):
    assert message in load.run(mock(inputs=[declared]).address, *flags, status=1).stderr


def test_inputs_that_the_daemon_refuses_stop_the_run_at_once(load, mock):
    daemon = mock(lambda number: Answer(error="BAD_INPUT"))
    assert "refuses" in load.run(daemon.address, status=1).stderr
    assert len(daemon.requests) == 1
