"""Access, limits, slow clients and the drain."""

import contextlib
import os
import select
import signal
import socket
import struct

import numpy as np
import pytest
from support.daemon import eventually
from support.web import JSON_LENGTH, Web, inference, message

TOKEN = "0123456789abcdef0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
INFER = "/v2/models/FP32/infer"
X = {"x": [[1, 2]]}
MIB = 1 << 20


def large(size, **options):
    x = np.zeros((size // 8, 2), np.float32)
    return inference("FP32", {"x": x}, "binary", parameters={"binary_data_output": True}, **options)


def once(daemon, request):
    with Web(daemon.http) as web:
        return web.exchange(request)


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/fd"))


@pytest.fixture
def guarded(start, tmp_path):
    (tmp_path / "token").touch(0o600)
    (tmp_path / "token").write_text(TOKEN)
    return lambda *flags: start(f"--token-file={tmp_path / 'token'}", *flags)


def test_token_is_needed_for_all_but_health(guarded):
    daemon = guarded()
    for path in "/metrics", "/v2", "/v2/models/FP32/ready", "/v2/models/none", "/nothing":
        assert "needs a token" in once(daemon, message(path, method="GET")).error(401)
    for path in "/v2/health/live", "/v2/health/ready":
        assert once(daemon, message(path, method="GET")).status == 200
    for wrong in f"Bearer {TOKEN}0", f"Bearer {TOKEN[:-1]}", "Bearer", f"Basic {TOKEN}", TOKEN:
        response = once(daemon, inference("FP32", X, headers={"Authorization": wrong}))
        assert "wrong" in response.error(401)
        assert response.headers["WWW-Authenticate"] == "Bearer"
    with Web(daemon.http) as web:
        assert web.infer("FP32", X, headers=BEARER | {"Host": "pool.example"}).status == 200
        assert web.infer("FP32", X).error(401)


def test_refusal_comes_before_the_body_and_reaches_a_client_that_sends_it_anyway(guarded):
    daemon = guarded("--max-frame-mb=1")
    assert once(daemon, message(INFER, headers={"Content-Length": 1000})).error(401)
    assert once(daemon, large(20 * MIB)).error(401)
    assert "max_frame_mb" in once(daemon, message(INFER, headers=BEARER | {"Content-Length": 10**15})).error(413)
    assert once(daemon, large(20 * MIB, headers=BEARER)).error(413)


def test_stranger_that_trickles_its_headers_is_dropped(guarded):
    daemon = guarded("--auth-timeout-ms=100")

    def is_dropped():
        with contextlib.suppress(ConnectionError):
            return stranger.send(b"a")
        return True

    with Web(daemon.http) as stranger:
        stranger.send(b"GET /v2 HTTP/1.1\r\nPadding: ")
        eventually(is_dropped)
    assert "showed no token within auth_timeout_ms" in daemon.log()


@pytest.mark.parametrize("are_refused", [False, True])
def test_crowd_of_strangers_loses_its_earliest_and_keeps_nobody_out(guarded, are_refused):
    daemon = guarded("--auth-timeout-ms=1000000", "--max-connections=40")
    with contextlib.ExitStack() as stack:
        known, before = stack.enter_context(Web(daemon.http)), descriptors(daemon)
        for _ in range(60):
            stranger = stack.enter_context(Web(daemon.http))
            assert not are_refused or stranger.exchange(message(INFER, headers={"Content-Length": 1})).error(401)
            assert known.get("/v2", BEARER).status == 200
            eventually(lambda: descriptors(daemon) <= before + 22)
        assert "too many others came" in daemon.log()
        assert once(daemon, inference("FP32", X, headers=BEARER)).status == 200


def test_reload_drops_the_connections_of_a_revoked_token(guarded, tmp_path):
    other = {"Authorization": f"Bearer {TOKEN[::-1]}"}
    (tmp_path / "token").write_text(f"{TOKEN}\n{TOKEN[::-1]}\n")
    daemon = guarded("--auth-timeout-ms=1000")
    with Web(daemon.http) as kept, Web(daemon.http) as revoked:
        assert kept.get("/v2", BEARER).status == revoked.get("/v2", other).status == 200
        (tmp_path / "token").write_text(TOKEN)
        daemon.process.send_signal(signal.SIGHUP)
        assert revoked.is_closed()
        assert kept.get("/v2", BEARER).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LOCALHOST:80"}, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "127.0.0.2:80", "Origin": "http://127.0.0.2:80"}, 200),
        ({"Host": None}, 200),
        ({"Host": "site.example"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Host": "127.100.100.100.site.example"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"host": "site.example"}, 403),
        ({"Transfer-Encoding": "chunked"}, 400),
        ({"Transfer-Encoding ": "chunked"}, 400),
        ({"content-length": 3}, 400),
        ({JSON_LENGTH: "-1"}, 400),
        ({"Transfer-Encoding": "gzip", "Content-Length": None}, 501),
        ({"Content-Encoding": "gzip"}, 415),
    ],
    ids=str,
)
def test_foreign_or_ambiguous_headers_are_refused(web, headers, status):
    response = web.infer("FP32", X, headers=headers)
    assert response.outputs if status == 200 else response.error(status) and web.is_closed()


def test_endless_chunked_body_is_refused_at_the_limit(start):
    with Web(start("--max-frame-mb=1").http) as web:
        web.send(message(INFER, headers={"Content-Length": None, "Transfer-Encoding": "chunked"}))
        web.send((b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 100)
        assert "max_frame_mb" in web.receive().error(413)


def test_json_cannot_outgrow_the_limit_on_its_way_in_or_out(start):
    with Web(start("--max-frame-mb=1").http) as web:
        assert "inputs exceed" in web.infer("FP32", {"x": np.zeros((100_000, 2), np.int64)}).error(400)
        assert "binary_data_output" in web.infer("FP32", {"x": np.zeros((50_000, 2), np.int8)}).error(400)


def test_unfinished_bodies_share_one_budget_and_small_requests_still_pass(start):
    daemon = start("--max-queued-mb=2")
    with Web(daemon.http) as web:
        with Web(daemon.http) as promiser, Web(daemon.http) as hoarder:
            promiser.send(message(INFER, b"{", {"Content-Length": 200 * MIB}))
            assert web.exchange(large(100_000)).status == 200
            hoarder.send(large(3 * MIB)[:-1])
            eventually(lambda: web.exchange(large(100_000)).status == 503)
            assert web.infer("FP32", X).status == 200
        eventually(lambda: web.exchange(large(100_000)).status == 200)


def test_full_daemon_is_alive_and_not_ready_and_says_why(start):
    daemon = start("--max-connections=1", "--auth-timeout-ms=1000")
    with Web(daemon.http) as first:
        assert first.get("/v2").status == 200
        for path in "/v2/health/live", "/metrics":
            response = once(daemon, message(path, method="GET"))
            assert (response.status, response.headers["Connection"]) == (200, "close")
        for request in message("/v2/health/ready", method="GET"), large(5 * MIB):
            assert "max_connections" in once(daemon, request).error(503)
        with Web(daemon.http) as silent:
            assert silent.is_closed()
        assert first.get("/v2").status == 200


def test_stalled_clients_hold_up_nobody_and_are_dropped(start):
    daemon = start("--stall-timeout-ms=500")
    with Web(daemon.http) as idle, Web(daemon.http) as mute, Web(daemon.http) as deaf:
        mute.send(inference("FP32", X)[:-1])
        deaf.send(large(24 * MIB))
        assert idle.infer("FP32", X).status == 200
        assert mute.is_closed()
        eventually(lambda: "does not read its response" in daemon.log())
        assert idle.infer("FP32", X).status == 200


@pytest.mark.parametrize("resets", [False, True])
def test_clients_that_vanish_at_any_point_leave_nothing_behind(start, resets):
    daemon = start("--stall-timeout-ms=1000000", "--policy=fixed", "--window-us=2000")
    before = descriptors(daemon)
    sequence = {"sequence_id": 1, "sequence_start": True, "sequence_state": {"total": "next_total"}}
    for request in inference("FP32", {"x": [[1, 2]] * 9000}), inference("adder", {"index": [1]}, parameters=sequence):
        for size in [0, 10, 70, len(request) - 1, *[len(request)] * 10]:
            with Web(daemon.http) as web:
                web.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
                web.send(request[:size])
    assert once(daemon, inference("FP32", X)).status == 200
    eventually(lambda: descriptors(daemon) <= before)


def test_drain_answers_what_has_begun_and_closes_the_idle(start):
    daemon = start("--policy=fixed", "--window-us=10000000")
    head, blank, body = inference("FP32", X, headers={"Expect": "100-continue"}).partition(b"\r\n\r\n")
    with Web(daemon.http) as idle, Web(daemon.http) as waiting, Web(daemon.http) as late:
        assert idle.get("/v2/health/ready").status == 200
        assert waiting.exchange(head + blank).status == late.exchange(head + blank).status == 100
        waiting.send(body)
        daemon.process.send_signal(signal.SIGTERM)
        assert idle.is_closed()
        for response in waiting.receive(), late.exchange(body):
            assert (response.status, response.headers["Connection"]) == (200, "close")
    assert daemon.process.wait(60) == 0


def test_ready_is_false_while_draining(start):
    daemon = start()
    with Web(daemon.http) as idle, Web(daemon.http) as probe:
        assert idle.get("/v2").status == probe.get("/v2").status == 200
        probe.send(b"GET /v2/health/ready HTTP/1.1\r\nHost: localhost\r\nPadding: ")
        daemon.process.send_signal(signal.SIGTERM)
        eventually(lambda: probe.send(b"a") or select.select([idle.socket], [], [], 0)[0])
        assert "stopping" in probe.exchange(b"\r\n\r\n").error(503)
