"""Scripts for requests_fuzz.c: ordinary conversations on each carrier, and ones that meet each limit."""

import struct
import sys
from pathlib import Path

import numpy as np
from support.wire import encode, pb, prediction_frame

(RECONNECT, PREDICT, OTHER, ENVELOPE, WRITE, SEND_SOME, SEND, RECEIVE, SHUT) = range(9)
(SCRIBBLE, SETTLE, TURN, ERRAND, PASS_TIME, RELOAD, SHED, DRAIN, CHANGE_TOKEN) = range(9, 18)
SCALE, FREE, FAN, TOTAL, POLICY = range(5)
SAMPLED, HURRIED, CONVERTED, REPEATED, PAIRED, MANY_ROWS = 4, 8, 16, 32, 64, 128
CARRIERS = {"unix": 0, "remote": 3, "ring": 4}
ROW = np.arange(4, dtype=np.float32)[None]


def do(action, *arguments, client=0):
    return bytes([action, client, *arguments])


def string(data):
    return struct.pack("<H", len(data)) + data


def envelope(frame, episode=0):
    return do(ENVELOPE, episode, 1, 1) + string(frame.request.SerializeToString()) + string(frame.data)


def raw(frame):
    frame.id = 1000
    return do(WRITE) + string(encode(frame))


go = do(SEND) + do(TURN, 0) + do(TURN, 1)
plain = do(PREDICT, SCALE, 0, 0, 0)
step = do(PREDICT, TOTAL, 0, 1, 7, 0, 0)
flood = do(PREDICT, FAN, REPEATED, 3, 0, 40)
stranger = do(CHANGE_TOKEN, 0) + do(RECONNECT, 2)
greedy = {"head": {"kind": "EPSILON_GREEDY"}, "masked": True}
scripts = {
    "split": plain * 2 + (do(SEND_SOME, 3) + do(TURN, 0)) * 5,
    "streak": (plain + go) * 20 + do(PREDICT, SCALE, 0, 0, 0, client=1),
    "plans": b"".join(do(PREDICT, FREE, 0, 1, width, 0) for width in range(6)) + go + do(RELOAD, FREE, 1) + do(ERRAND),
    "steps": step * 2 + do(PREDICT, TOTAL, 0, 1, 7, 0, 4) + do(PREDICT, TOTAL, 0, 1, 9, 0, 2) + do(OTHER, 3, 0, 1, 0),
    "paired": do(PREDICT, SCALE, PAIRED, 0, 0, 1, 0) * 2,
    "backlog": do(PREDICT, TOTAL, REPEATED, 0, 0, 0, 0, 255) * 5,
    "heads": b"".join(do(PREDICT, POLICY, SAMPLED, 0, 0, kind) for kind in range(7)),
    "late": do(RELOAD, SCALE, 2) + do(PREDICT, SCALE, HURRIED | CONVERTED, 0, 11, 0, 1) + go + do(PASS_TIME, 0),
    "large": do(PREDICT, SCALE, MANY_ROWS, 0, 16, 0) + plain + go + do(PASS_TIME, 2),
    "deaf": flood + go * 8 + do(PASS_TIME, 2) + go + do(RECEIVE, 0, 1),
    "others": b"".join(do(OTHER, kind, SCALE, 0, 1) + plain + do(SETTLE) for kind in range(8)),
    "moved": step + do(SHED, 0) + do(SETTLE) + step + do(SHED, 1),
    "ushered": do(RELOAD, FAN, 2) + flood + go + do(SHED, 0) + plain + go + do(PASS_TIME, 2),
    "gone": flood + step * 2 + go + do(RECONNECT, 0),
    "shut": plain + step + do(SEND) + do(SHUT),
    "drained": plain + step + go + do(DRAIN) + plain,
    "scribbled": plain + do(SCRIBBLE, 112, 0, 0, 9, 0, 0, 0) + go,
    "token": stranger + do(OTHER, 6, 0, 0, 0) + step + do(SETTLE) + step + go + do(CHANGE_TOKEN, 1),
    "publisher": stranger + do(OTHER, 6, 2, 0, 0) + do(OTHER, 4, SCALE, 0, 1) + plain,
    "loiterer": stranger + go + do(PASS_TIME, 2),
    "named": envelope(prediction_frame("scale", ROW, names=["x"], timed=True)),
    "masked": envelope(prediction_frame("scale", ROW, ROW > 0, np.float32([0.5]), sampling=greedy, seeded=True)),
    "episode": envelope(prediction_frame("total", ROW, episode={"rows": 1}), episode=1),
    "raw": raw(prediction_frame("free", ROW.astype(np.int16))) + raw(pb.Frame(request={"list_models": {}})),
}
for carrier, how in CARRIERS.items():
    for name, script in scripts.items():
        Path(sys.argv[1], f"{name}-{carrier}").write_bytes(do(RECONNECT, how) + script)
Path(sys.argv[1], "crowd").write_bytes(do(RECONNECT, 4) + b"\xffC" + do(PASS_TIME, 1) + do(TURN, 0) + plain)

# A finding: a connection without a token is asked to change workers.
ushered_stranger = bytes.fromhex(
    "000003110000000002060000020000016d656d6f7279206c696d6974206f660003000107"
    "00000a0001000300013d000000000000004d41585f5407000006000b00000b0001110001"
)
Path(sys.argv[1], "ushered-stranger").write_bytes(ushered_stranger)
