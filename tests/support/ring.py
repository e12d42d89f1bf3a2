"""The shared-memory carrier, written from docs/protocol.md alone."""

import mmap
import os
import socket
import struct

from support.daemon import eventually
from support.wire import Client, encode, pb

RECORDS = 384


class RingClient(Client):
    """Sends small frames only, and too few of them to fill a ring."""

    def __init__(self, address):
        super().__init__(address)
        self.socket.sendall(encode(pb.Frame(id=1, request={"open_ring": {}})))
        reply, (self.descriptor,), _, _ = socket.recv_fds(self.socket, 1024, 1)
        self.capacity = pb.Frame.FromString(reply[4:]).reply.ring.capacity
        self.memory = mmap.mmap(self.descriptor, 0)
        self.write_at, self.read_at = RECORDS, 2 * RECORDS + self.capacity
        self.received = b""

    def close(self):
        os.close(self.descriptor)
        self.memory.close()
        super().close()

    def wake(self):
        self.socket.sendall(b"!")

    def send(self, *frames):
        for frame in frames:
            frame.id = next(self.ids)
        self.send_record(b"".join(map(encode, frames)))

    def send_record(self, record):
        self.memory[self.write_at + 4 : self.write_at + 4 + len(record)] = record
        self._size_at(self.write_at, len(record))
        self.write_at += (4 + len(record) + 63) // 64 * 64
        self.wake()

    def receive(self):
        while len(self.received) < 4 + int.from_bytes(self.received[:4], "little"):
            size = eventually(lambda: self._size_at(self.read_at))
            self.received += self.memory[self.read_at + 4 : self.read_at + 4 + size]
            self.read_at += (4 + size + 63) // 64 * 64
        end = 4 + struct.unpack_from("<I", self.received)[0]
        frame, self.received = pb.Frame.FromString(self.received[4:end]), self.received[end:]
        return frame

    def _size_at(self, offset, value=None):
        with memoryview(self.memory)[offset : offset + 4].cast("I") as word:
            if value is not None:
                word[0] = value
            return word[0]
