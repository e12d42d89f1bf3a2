"""A Debian of the test's own, booted in a container."""

import os
import signal
import subprocess
from pathlib import Path

from support.daemon import eventually

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin", "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}


def descendants(pid):
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, task.read_text().split()):
            yield child
            yield from descendants(child)


class Machine:
    def __init__(self, root):
        self.process = subprocess.Popen([Path(__file__).with_name("boot"), root], stdin=subprocess.DEVNULL)
        self.init = eventually(lambda: self.find("systemd"))
        eventually(lambda: self.attempt("systemctl is-system-running").stdout in ("running\n", "degraded\n"))

    def find(self, name):
        """The number that the container's process of that name has out here."""
        assert self.process.poll() is None, "the container has ended"
        try:
            named = (
                pid for pid in descendants(self.process.pid) if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n"
            )
            return next(named, None)
        except (FileNotFoundError, ProcessLookupError):  # one has just ended
            return self.find(name)

    def start(self, script, user="root"):
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        return subprocess.Popen(
            ["nsenter", "--all", f"--target={self.init}", *become, "sh", "-ec", script],
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def attempt(self, script, user="root"):
        with self.start(script, user) as process:
            output, errors = process.communicate(timeout=300)
        return subprocess.CompletedProcess(script, process.returncode, output, errors)

    def run(self, script, user="root"):
        done = self.attempt(script, user)
        assert done.returncode == 0, done.stdout + done.stderr + self.attempt("journalctl -n 30").stdout
        return done.stdout.strip()

    def write(self, path, contents):
        """Makes a file that everyone can read."""
        file = Path(f"/proc/{self.init}/root{path}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        file.chmod(0o644)

    def close(self):
        """Everything in the container ends with its first process, and it has no disk to unmount."""
        os.kill(self.init, signal.SIGKILL)
        self.process.wait(120)
