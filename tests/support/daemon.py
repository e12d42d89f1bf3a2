"""Runs the real daemon for a test."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


class Daemon:
    """A daemon on a Unix socket and a loopback port of its own. Its addresses are `unix`, `shm` and `tcp`.

    With --listen=http:127.0.0.1:0 among its arguments, it has `http` too.
    """

    def __init__(self, build, arguments, path=None, env=None):
        # Not pytest's tmp_path, which can be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="pd"))
        self.path = Path(path) if path else self.folder / "socket"
        self.unix, self.shm = f"unix:{self.path}", f"shm:{self.path}"
        self.was_killed = False
        self.lifeline, theirs = socket.socketpair()
        listen = ["--listen", self.unix, "--listen", "tcp:127.0.0.1:0"]
        with theirs, open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                [build / "bin/predictd", *listen, f"--parent-fd={theirs.fileno()}", *map(str, arguments)],
                stderr=log,
                pass_fds=[theirs.fileno()],
                env=env,
            )
        self.pid = self.process.pid
        self.lifeline.settimeout(120)
        assert self.lifeline.recv(16) == b"ready\n", self.log()
        self.tcp = re.search(r"listening on (tcp:\S+)", self.log())[1]
        self.http = "".join(re.findall(r"listening on (http:\S+)", self.log())[:1])

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def kill(self):
        self.was_killed = True
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Drains it, and checks that it ended well. That is also when a sanitizer reports."""
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        status = self.process.wait(60)
        assert self.was_killed or status == 0, self.log()

    def close(self):
        try:
            self.stop()
        finally:
            self.lifeline.close()
            shutil.rmtree(self.folder)


def freeze(daemon):
    """Returns once every thread has stopped. A polling worker goes on answering for a while after the signal."""
    os.kill(daemon.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.pid, os.WSTOPPED | os.WNOWAIT)


@contextmanager
def frozen(daemon):
    """It answers nothing meanwhile."""
    freeze(daemon)
    try:
        yield
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


def eventually(condition):
    """Waits for something that must happen, however slow the machine."""
    give_up = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.005)
    return result
