"""Scripts for ring_fuzz.c: traffic through a ring, frames, and conversations with a client."""

import struct
import sys
from pathlib import Path

from support.wire import encode, pb

RING, ENVELOPE, REPLIES = b"\0", b"\1", b"\2"
WRITE, READ, AWAIT, FORGE_SIZE, FORGE_RELEASE = range(5)
HANG_UP, REPLY, OFFER_RINGS, SAY_ANYTHING = range(4)
PREDICT, SUBMIT, COLLECT, SAMPLE, STEP, RESET, REFRESH, LIST, STATUS, PUBLISH = (bytes([n]) for n in range(10))


def move(action, size, extra):
    return bytes([action]) + size.to_bytes(3, "little") + bytes([extra])


def string(data):
    return struct.pack("<H", len(data)) + data


def reply(data=b"", how=REPLY, back=0, **kind):
    return bytes([how, back]) + string(pb.Reply(**kind).SerializeToString()) + string(data)


laps = (move(WRITE, 300_000, 9) + bytes([AWAIT]) + move(READ, 20_000, 31)) * 3
frame = pb.Frame(id=300, request={"get_status": {}}, data=b"abcd", episode=1, step=2, begin=True, reset=b"\1", seed=9)
timed = pb.Frame(id=2**63, reply={"done": {}}, queue_ns=1, compute_ns=2, batch_rows=3)
seeds = {
    "small": RING + (move(WRITE, 70, 3) + move(READ, 40, 2)) * 4,
    "laps": RING + laps,
    "forged": RING + laps + struct.pack("<BHIBBH", FORGE_SIZE, 0, 2**18, FORGE_RELEASE, 1, 100) + laps,
    "request": ENVELOPE + b"\0" + frame.SerializeToString() + b"\xa1\x01" + bytes(8),
    "reply": ENVELOPE + b"\1" + timed.SerializeToString() + b"\xa5\x01" + bytes(4),
}

port = {"dtype": "FLOAT32", "shape": [-1, 4], "name": "x"}
described = reply(models={"models": [{"name": "m", "inputs": [port], "outputs": [port], "version": 1, "origin": 5}]})
outputs = {"outputs": [{"dtype": "BOOL", "shape": [1, 3]}, {"dtype": "INT64", "shape": [1]}], "version": 2}
predicted = reply(bytes(11), prediction=outputs)
status = {"version": "1", "kernels": "k", "workers": [{"cpu": -1}], "models": [{"name": "m", "rows": 1}]}
farewell = encode(pb.Frame(reply={"error": {"code": "UNAVAILABLE", "message": "stopping"}}))
greetings = {"unix": b"\0", "shm": b"\1" + reply(how=OFFER_RINGS, ring={}), "tcp": b"\2" + reply(done={})}
for carrier, greeting in greetings.items():
    conversations = {
        "calls": PREDICT + predicted + SAMPLE + predicted + STEP + predicted + RESET + STEP + predicted,
        "tickets": SUBMIT * 2 + COLLECT + reply(bytes(11), back=1, prediction=outputs) + predicted + COLLECT,
        "asking": LIST + described + STATUS + reply(status=status) + REFRESH + described + PUBLISH + described,
        "refused": PREDICT + reply(error={"code": "BAD_INPUT", "message": "no"}),
        "odd-codes": PREDICT + reply(error={}) + PREDICT + reply(error={"code": 99}),
        "lost": PREDICT + bytes([SAY_ANYTHING]) + string(farewell) + bytes([HANG_UP]) + greeting[1:] + described,
    }
    seeds |= {f"{name}-{carrier}": REPLIES + greeting + described + rest for name, rest in conversations.items()}
seeds["stray-offer"] = REPLIES + b"\1" + reply(how=OFFER_RINGS, back=2, ring={}) + reply(ring={}) + described
for name, seed in seeds.items():
    Path(sys.argv[1], name).write_bytes(seed)
