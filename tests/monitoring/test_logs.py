"""What clients can do to the log."""

import os
import re
import subprocess

import pytest
from support.daemon import eventually
from support.wire import Client, Refused

FORGERY = "x\n<0>forged\r\x1b[2J\x9b2J\u2028\u202e"


def send_bad_frame(address):
    with Client(address) as client:
        client.socket.sendall(b"\xff" * 4)
        assert client.receive().reply.HasField("error")


def test_client_text_stays_on_its_line(start_daemon, model):
    daemon = start_daemon(model)
    with Client(daemon.unix) as client, pytest.raises(Refused):
        client.publish(FORGERY, file=model.read_bytes())
    assert "x?<0>forged" in daemon.log()
    assert all(line.startswith("predictd: ") and line.isprintable() for line in daemon.log().splitlines())


def test_flood_is_counted_and_hides_no_other_event(start_daemon, model):
    daemon, sent = start_daemon(model), 0

    def flood():
        nonlocal sent
        send_bad_frame(daemon.unix)
        sent += 1
        lines = [line for line in daemon.log().splitlines() if "closing the connection" in line]
        return lines if "left out" in lines[-1] else None

    lines = eventually(flood)
    assert len(lines) + int(re.search(r"\((\d+) more", lines[-1])[1]) == sent
    for _ in range(20):
        send_bad_frame(daemon.unix)
    with Client(daemon.unix) as client:
        client.ask(unload={"model": "tiny"})
    assert 'unloads "tiny"' in daemon.log()


def test_log_that_nobody_reads_holds_up_no_worker(build, model):
    reader, writer = os.pipe()
    with subprocess.Popen([build / "bin/predictd", "--listen=tcp:127.0.0.1:0", model], stderr=writer) as process:
        try:
            log = b""
            while b"ready" not in log:
                log += os.read(reader, 4096)
            filler = os.open(f"/proc/self/fd/{writer}", os.O_WRONLY | os.O_NONBLOCK)
            with open(filler, "wb", buffering=0) as pipe:
                while pipe.write(bytes(4096)):
                    continue
            send_bad_frame(re.search(r"listening on (tcp:\S+)", log.decode())[1])
        finally:
            process.kill()
            os.close(reader)
            os.close(writer)


@pytest.mark.parametrize("is_ours", [True, False])
def test_priorities_go_only_to_the_journal(build, tmp_path, is_ours):
    with open(tmp_path / "log", "w") as log:
        stream = os.fstat(log.fileno())
        env = {**os.environ, "JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino + (not is_ours)}"}
        subprocess.run([build / "bin/predictd", "--check", tmp_path / "absent.onnx"], stderr=log, env=env)
    assert (tmp_path / "log").read_text().splitlines()[-1].startswith("<3>" if is_ours else "predictd: ")
