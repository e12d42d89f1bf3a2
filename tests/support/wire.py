"""A client written from predictd.proto and docs/protocol.md alone, on stock protobuf and a socket."""

import importlib.util
import itertools
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def _generate_messages():
    folder = Path(__file__).resolve().parents[2] / "proto"
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(["protoc", f"--proto_path={folder}", f"--python_out={out}", "predictd.proto"], check=True)
        spec = importlib.util.spec_from_file_location("predictd_pb2", f"{out}/predictd_pb2.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


pb = _generate_messages()


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error.message)
        self.code = pb.Code.Name(error.code)


def prediction_frame(model, *arrays, names=None, **options):
    arrays = [np.asarray(array) for array in arrays]
    tensors = [
        pb.Tensor(dtype=array.dtype.name.upper(), shape=array.shape, name=name)
        for array, name in zip(arrays, names or [""] * len(arrays), strict=True)
    ]
    request = pb.Request(predict=pb.Predict(model=model, inputs=tensors, **options))
    return pb.Frame(request=request, data=b"".join(array.tobytes() for array in arrays))


def value(array, name=""):
    array = np.asarray(array)
    return pb.Value(
        tensor={"dtype": array.dtype.name.upper(), "shape": array.shape, "name": name}, data=array.tobytes()
    )


def update_frame(model, **update):
    return pb.Frame(request={"publish": {"model": model}}, data=pb.Update(**update).SerializeToString())


def encode(frame):
    return struct.pack("<I", frame.ByteSize()) + frame.SerializeToString()


def checked(frame):
    if frame.reply.HasField("error"):
        raise Refused(frame.reply.error)
    return frame


def outputs_of(frame):
    arrays, offset, data = [], 0, frame.data
    for tensor in checked(frame).reply.prediction.outputs:
        dtype = np.dtype(pb.DataType.Name(tensor.dtype).lower())
        arrays.append(np.frombuffer(data, dtype, int(np.prod(tensor.shape)), offset).reshape(tensor.shape))
        offset += arrays[-1].nbytes
    assert offset == len(data)
    return arrays


class Client:
    def __init__(self, address):
        scheme, place = address.split(":", 1)
        if scheme == "tcp":
            host, port = place.rsplit(":", 1)
            self.socket = socket.create_connection((host, int(port)))
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(place)
        self.socket.settimeout(60)
        self.stream = self.socket.makefile("rb")
        self.ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.stream.close()
        self.socket.close()

    def send(self, *frames):
        """Numbers the frames, and sends them in one write."""
        for frame in frames:
            frame.id = next(self.ids)
        self.socket.sendall(b"".join(map(encode, frames)))

    def receive(self):
        """The next frame, or None once the daemon has closed the connection."""
        try:
            prefix = self.stream.read(4)
        except ConnectionResetError:
            return None
        return pb.Frame.FromString(self.stream.read(struct.unpack("<I", prefix)[0])) if prefix else None

    def exchange(self, frame):
        self.send(frame)
        reply = checked(self.receive())
        assert reply.id == frame.id
        return reply

    def ask(self, **kind):
        return self.exchange(pb.Frame(request=pb.Request(**kind))).reply

    def predict(self, model, *arrays, **options):
        outputs = outputs_of(self.exchange(prediction_frame(model, *arrays, **options)))
        return outputs[0] if len(outputs) == 1 else outputs

    def publish(self, model, **update):
        return self.exchange(update_frame(model, **update)).reply.models.models[0]

    def status(self):
        return self.ask(get_status={}).status

    def counts(self, name):
        return next(model for model in self.status().models if model.name == name)
