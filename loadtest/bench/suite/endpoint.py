"""Requests for the servers, and load from h2load, a C client of HTTP/1.1 and HTTP/2."""

import json
import re
import struct
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
from from_python.support import LOOPBACK
from numpy.typing import NDArray

from suite.bench import BenchError, Load, output_of

Array = NDArray[np.float32]


class Endpoint(NamedTuple):
    """One request."""

    url: str
    headers: Mapping[str, str]
    body: bytes
    is_grpc: bool = False
    is_json: bool = False

    def ask(self) -> bytes:
        if reply := self._send_with("nghttp") if self.is_grpc else self._post():
            return reply
        raise BenchError(f"{self.url} gave an empty reply")

    def floats_in(self, reply: bytes, count: int) -> Array:
        """In every binary protocol here, the reply ends with them."""
        if self.is_json:
            return np.array(json.loads(reply)["outputs"][0]["data"], np.float32)
        return np.frombuffer(reply[-4 * count :], np.float32)

    def load(self, clients: int, seconds: float) -> Load:
        """A closed loop with a connection for each client."""
        with tempfile.NamedTemporaryFile() as log:
            times = [f"--duration={seconds * 1000:.0f}ms", f"--warm-up-time={seconds * 250:.0f}ms"]
            protocol = [] if self.is_grpc else ["--h1"]
            summary = self._send_with("h2load", f"--clients={clients}", f"--log-file={log.name}", *times, *protocol)
            requests = [line.split() for line in Path(log.name).read_text().splitlines()]
        # A failed gRPC call has status 200 too, but no body. One call of each client may straddle the warm-up.
        received = int(re.findall(rb"\((\d+)\) data", summary)[0])
        succeeded = min(sum(request[1] == "200" for request in requests), received // len(self.ask()))
        if not succeeded or succeeded < len(requests) - clients:
            raise BenchError(f"requests to {self.url} failed:\n{summary.decode()}")
        p50, p99 = np.percentile([int(request[2]) for request in requests], [50, 99])
        return Load(p50, p99, len(requests) / seconds)

    def _post(self) -> bytes:
        request = Request(self.url, self.body, dict(self.headers))
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
                return bytes(response.read())
        except OSError as error:
            raise BenchError(f"{self.url}: {error}") from error

    def _send_with(self, program: str, *flags: str) -> bytes:
        headers = [f"--header={name}: {value}" for name, value in self.headers.items()]
        with tempfile.NamedTemporaryFile(buffering=0) as body:
            body.write(self.body)
            return output_of(program, f"--data={body.name}", *headers, *flags, self.url)


def raw_http(port: int, x: Array) -> Endpoint:
    return Endpoint(f"http://{LOOPBACK}:{port}/predict", {"content-type": "application/octet-stream"}, x.tobytes())


def kserve_http(port: int, model: str, x: Array) -> Endpoint:
    """KServe's protocol, with Triton's extension for binary tensors."""
    tensor = {"name": "x", "shape": x.shape, "datatype": "FP32", "parameters": {"binary_data_size": x.nbytes}}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    headers = {"content-type": "application/octet-stream", "inference-header-content-length": str(len(head))}
    return Endpoint(f"http://{LOOPBACK}:{port}/v2/models/{model}/infer", headers, head + x.tobytes())


def in_json(binary: Endpoint, x: Array) -> Endpoint:
    """The same request to the same HTTP server, in KServe's JSON."""
    tensor = {"name": "x", "shape": x.shape, "datatype": "FP32", "data": x.ravel().tolist()}
    body = json.dumps({"inputs": [tensor]}).encode()
    return Endpoint(urljoin(binary.url, "infer"), {"content-type": "application/json"}, body, is_json=True)


def kserve_grpc(port: int, model: str, datatype: str, shape: Sequence[int], data: bytes) -> Endpoint:
    """A ModelInferRequest, whose fields 1, 5 and 7 are model_name, inputs and raw_input_contents."""
    tensor = _field(1, b"x") + _field(2, datatype.encode()) + _field(3, b"".join(map(_varint, shape)))
    message = _field(1, model.encode()) + _field(5, tensor) + _field(7, data)
    return Endpoint(
        f"http://{LOOPBACK}:{port}/inference.GRPCInferenceService/ModelInfer",
        {"content-type": "application/grpc", "te": "trailers"},
        struct.pack(">?I", False, len(message)) + message,
        is_grpc=True,
    )


def _field(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
