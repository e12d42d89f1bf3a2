"""Starts the daemon as systemd would, going by sd_notify(3) and sd_listen_fds(3) alone."""

import contextlib
import fcntl
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


class Manager:
    """Holds the sockets across the daemon's restarts, and hears what it reports."""

    def __init__(self, program):
        self.program = program
        self.folder = Path(tempfile.mkdtemp(prefix="pd"))  # pytest's can be too long for a socket
        self.notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notices.bind(str(self.folder / "notify"))
        self.notices.settimeout(60)
        self.sockets = []
        self.process = None

    def listen_on_path(self):
        self.sockets.append(
            ("predictd.socket", socket.create_server(str(self.folder / "socket"), family=socket.AF_UNIX))
        )
        return f"unix:{self.folder}/socket"

    def listen_on_port(self, name="tcp", host="127.0.0.1"):
        listener = socket.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")  # whatever its address
        listener.bind((host, 0))
        listener.listen(1024)
        self.sockets.append((name, listener))
        return f"{name}:127.0.0.1:{listener.getsockname()[1]}"

    def start(self, *arguments, **environment):
        copies = [fcntl.fcntl(listener, fcntl.F_DUPFD_CLOEXEC, 100) for _, listener in self.sockets]
        moves = " ".join(f"{3 + i}<&{fd}-" for i, fd in enumerate(copies))
        environment |= {"NOTIFY_SOCKET": self.notices.getsockname()}
        if copies:
            environment |= {
                "LISTEN_FDS": str(len(copies)),
                "LISTEN_FDNAMES": ":".join(name for name, _ in self.sockets),
            }
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                ["bash", "-c", f'LISTEN_PID=$$ exec "$@" {moves}', "-", self.program, *map(str, arguments)],
                stderr=log,
                pass_fds=copies,
                env=os.environ | environment,
            )
        for fd in copies:
            os.close(fd)

    def hear(self):
        return dict(line.split("=", 1) for line in self.notices.recv(4096).decode().splitlines())

    def hear_of(self, key):
        """The next notice that has this key."""
        while key not in (notice := self.hear()):
            pass
        return notice

    def hear_all(self):
        """The notices that have come so far."""
        notices = []
        self.notices.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                notices.append(self.hear())
        self.notices.settimeout(60)
        return notices

    def log(self):
        return (self.folder / "log").read_text()

    def stop(self):
        """Checks that it ended well, which is also when a sanitizer reports."""
        self.process.terminate()
        self.hear_of("STOPPING")
        assert self.process.wait(60) == 0, self.log()

    def close(self):
        try:
            if self.process and self.process.poll() is None:
                self.stop()
        finally:
            if self.process:
                self.process.kill()
                self.process.wait()
            for each in [self.notices, *(listener for _, listener in self.sockets)]:
                each.close()
            shutil.rmtree(self.folder)
