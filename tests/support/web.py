"""A client of the Open Inference Protocol that can also send what no real client would."""

import http.client
import json
import socket
from typing import NamedTuple

import numpy as np

LISTEN = "--listen=http:127.0.0.1:0"
DATATYPES = {
    "BOOL": np.bool_,
    **{f"{sign.upper()}INT{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
JSON_LENGTH = "Inference-Header-Content-Length"


def refuse_constant(word):
    raise ValueError(f"{word} is not JSON")


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        text = self.body[: int(self.headers.get(JSON_LENGTH, len(self.body)))].decode()
        return json.loads(text, parse_constant=refuse_constant)

    def error(self, status):
        assert (self.status, list(self.json)) == (status, ["error"]), self.body
        return self.json["error"]

    @property
    def outputs(self):
        assert self.status == 200, self.body
        rest, arrays = self.body[int(self.headers.get(JSON_LENGTH, len(self.body))) :], {}
        for output in self.json["outputs"]:
            dtype = DATATYPES[output["datatype"]]
            if "data" in output:
                assert "parameters" not in output
                flat = np.array(output["data"], dtype)
            else:
                size = output["parameters"]["binary_data_size"]
                flat, rest = np.frombuffer(rest[:size], dtype), rest[size:]
            arrays[output["name"]] = flat.reshape(output["shape"])
        assert not rest
        return arrays


def tensor(name, array, form="flat"):
    (datatype,) = (key for key, dtype in DATATYPES.items() if array.dtype == dtype)
    described = {"name": name, "shape": array.shape, "datatype": datatype}
    if form == "binary":
        return described | {"parameters": {"binary_data_size": array.nbytes}}
    return described | {"data": (array if form == "nested" else array.ravel()).tolist()}


def message(path, body=b"", headers=None, method="POST"):
    """A header whose value is None is left out."""
    headers = {"Host": "localhost", "Content-Length": len(body)} | (headers or {})
    lines = [f"{method} {path} HTTP/1.1", *(f"{key}: {value}" for key, value in headers.items() if value is not None)]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


def inference_body(inputs, form="flat", **members):
    """Gives the JSON and the binary tensors. `form` is flat, nested or binary, or a list with one for each input."""
    forms = [form] * len(inputs) if isinstance(form, str) else form
    parts = [(name, np.asarray(array), form) for (name, array), form in zip(inputs.items(), forms, strict=True)]
    text = json.dumps({"inputs": [tensor(*part) for part in parts]} | members).encode()
    return text, b"".join(array.tobytes() for _, array, form in parts if form == "binary")


def inference(model, inputs, form="flat", headers=None, **members):
    text, binary = inference_body(inputs, form, **members)
    length = {JSON_LENGTH: len(text)} if binary else {}
    return message(f"/v2/models/{model}/infer", text + binary, length | (headers or {}))


class Web:
    """One connection."""

    def __init__(self, address):
        _, host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=60)
        self.stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stream.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def receive(self):
        status = int(self.stream.readline().split()[1])
        headers = http.client.parse_headers(self.stream)
        return Response(status, headers, self.stream.read(int(headers.get("Content-Length", 0))))

    def exchange(self, data):
        self.send(data)
        return self.receive()

    def get(self, path, headers=None):
        return self.exchange(message(path, headers=headers, method="GET"))

    def infer(self, *arguments, **options):
        return self.exchange(inference(*arguments, **options))

    def is_closed(self):
        """Waits for that."""
        try:
            return self.stream.read(1) == b""
        except ConnectionResetError:
            return True
