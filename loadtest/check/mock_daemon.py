"""A stand-in for predictd on a Unix socket, whose delays and failures are known in advance."""

import contextlib
import heapq
import select
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from google.protobuf import descriptor_pb2, message_factory

PROTO = Path(__file__).resolve().parents[2] / "proto"
PREFIX = struct.Struct("<I")
POLL_SECONDS = 0.002  # before a reply is due; a sleep would overrun


@cache
def frame_class() -> Any:
    command = ["protoc-c", "--descriptor_set_out=/dev/stdout", f"--proto_path={PROTO}", "predictd.proto"]
    files = descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(command))
    return message_factory.GetMessages(files.file)["pd.wire.Frame"]


@dataclass(frozen=True)
class Answer:
    """What becomes of one request."""

    delay: float = 0  # seconds
    error: str | None = None  # a Code's name
    hangs_up: bool = False
    queue_ns: int = 0
    compute_ns: int = 0
    batch_rows: int = 1


class MockDaemon:
    """Serves any model name from a thread. `script` gets each request's number, counting from 0."""

    def __init__(
        self,
        path: Path,
        script: Callable[[int], Answer] = lambda number: Answer(),
        inputs: Sequence[dict[str, Any]] = ({"name": "x", "dtype": "FLOAT32", "shape": [-1, 4]},),
    ) -> None:
        self.address = f"unix:{path}"
        self.requests: list[Any] = []  # their frames
        self._script, self._inputs, self._frame = script, inputs, frame_class()
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._received: dict[socket.socket, bytearray] = {}
        self._due: list[tuple[float, int, socket.socket, bytes]] = []
        self._stopping = False
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping = True
        self._thread.join()
        for peer in (self._listener, *self._received):
            peer.close()

    def _serve(self) -> None:
        while not self._stopping:
            wait = self._due[0][0] - time.monotonic() - POLL_SECONDS if self._due else 1
            for peer in select.select([self._listener, *self._received], [], [], min(max(wait, 0), 0.02))[0]:
                if peer is self._listener:
                    self._received[peer.accept()[0]] = bytearray()
                else:
                    self._read(peer)
            while self._due and self._due[0][0] <= time.monotonic():
                _, _, peer, reply = heapq.heappop(self._due)
                with contextlib.suppress(OSError):  # the client may have gone
                    peer.sendall(reply)

    def _read(self, peer: socket.socket) -> None:
        now, data, received = time.monotonic(), b"", self._received[peer]
        with contextlib.suppress(ConnectionError):
            data = peer.recv(1 << 16)
        received += data
        is_open = bool(data)
        while is_open and len(received) >= PREFIX.size:
            end = PREFIX.size + PREFIX.unpack_from(received)[0]
            if len(received) < end:
                break
            is_open = self._answer(peer, self._frame.FromString(bytes(received[PREFIX.size : end])), now)
            del received[:end]
        if not is_open:
            del self._received[peer]
            peer.close()

    def _answer(self, peer: socket.socket, frame: Any, now: float) -> bool:
        if frame.request.HasField("list_models"):
            model = {"name": frame.request.list_models.name, "inputs": self._inputs, "version": 1}
            peer.sendall(self._pack(id=frame.id, reply={"models": {"models": [model]}}))
            return True
        answer = self._script(len(self.requests))
        self.requests.append(frame)
        if not answer.hangs_up:
            heapq.heappush(self._due, (now + answer.delay, len(self.requests), peer, self._reply(frame, answer)))
        return not answer.hangs_up

    def _reply(self, frame: Any, answer: Answer) -> bytes:
        if answer.error:
            return self._pack(id=frame.id, reply={"error": {"code": answer.error, "message": "the <mock> refuses"}})
        timings = {"queue_ns": answer.queue_ns, "compute_ns": answer.compute_ns, "batch_rows": answer.batch_rows}
        timed = frame.request.predict.timed
        return self._pack(id=frame.id, reply={"prediction": {"version": 1}}, **(timings if timed else {}))

    def _pack(self, **fields: Any) -> bytes:
        body: bytes = self._frame(**fields).SerializeToString()
        return PREFIX.pack(len(body)) + body
