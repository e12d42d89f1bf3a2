"""The daemon under soak: starts it, changes its files, and asks what it holds."""

import contextlib
import http.client
import json
import re
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from soak import models, usage

ROUTINE = "listening on|ready:|loaded|published|serving|stopp"  # in its log


class SoakError(Exception):
    pass


class Daemon:
    def __init__(self, programs: Path, folder: Path, pid: int, token: str) -> None:
        self.programs, self.folder, self.pid, self.token = programs, folder, pid, token
        self.path = folder / "socket"
        self.changes = 0

    def addresses(self) -> list[str]:
        return [f"shm:{self.path}", *re.findall(r"listening on (\S+)", (self.folder / "log").read_text())]

    def control(self, *arguments: str | Path) -> str:
        command = [self.programs / "predictctl", f"--address=unix:{self.path}", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise SoakError(result.stderr.strip())
        return result.stdout

    def scrape(self) -> None:
        """Does what monitoring does."""
        with contextlib.closing(http.client.HTTPConnection(self.addresses()[-1].removeprefix("http:"))) as web:
            web.request("GET", "/metrics", headers={"Authorization": f"Bearer {self.token}"})
            if b"predictd_" not in web.getresponse().read():
                raise SoakError("/metrics has no metrics")
        self.control("status")

    def change_file(self) -> None:
        """Brings in the next version of "filed": by a reload, or as a whole published file."""
        self.changes += 1
        if self.changes % 2:
            models.save(self.folder, "filed", 1 + self.changes)
            self.control("reload")
        else:
            self.control("publish", "filed", models.save(self.folder / "drafts", "filed", 1 + self.changes))

    def leftovers(self, before: usage.Usage) -> list[str]:
        """What it still holds a minute after its clients have gone."""
        for _ in range(600):
            now = usage.measure(self.pid)
            held = {
                "descriptors": now.descriptors - before.descriptors,
                "rings": now.rings,
                "episodes": json.loads(self.control("status", "--json"))["episodes"],
            }
            if not any(count > 0 for count in held.values()):
                break
            time.sleep(0.1)
        return [f"{count:g} {name} were left behind" for name, count in held.items() if count > 0]


@contextlib.contextmanager
def serving(programs: Path, flags: list[str]) -> Iterator[Daemon]:
    token = secrets.token_hex(16)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak")))
        (folder / "drafts").mkdir()
        lifeline, theirs = map(stack.enter_context, socket.socketpair())
        listen = [f"--listen={place}" for place in (f"unix:{folder}/socket", "tcp:127.0.0.1:0", "http:127.0.0.1:0")]
        command = [f"--config={models.prepare(folder, token)}", f"--parent-fd={theirs.fileno()}", *listen, *flags]
        with (folder / "log").open("w") as log, theirs:
            process = subprocess.Popen([programs / "predictd", *command], stderr=log, pass_fds=[theirs.fileno()])
        try:
            if lifeline.recv(16) == b"":
                raise SoakError("the daemon did not start")
            yield Daemon(programs, folder, process.pid, token)
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()
            for line in (folder / "log").read_text().splitlines():
                if process.returncode or not re.search(ROUTINE, line):
                    print("daemon:", line)
        if process.returncode:
            raise SoakError(f"the daemon ended with status {process.returncode}")
