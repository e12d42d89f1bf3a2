"""A private daemon's process.

It holds one end of a socket pair, and exits when the other end closes or its parent ends. Unlike the kernel's
parent-death signal, that does not depend on the thread that started it.
"""

import os
import secrets
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from predictd import _native
from predictd._errors import Error, ModelError, SettingError

PROGRAM = Path(__file__).absolute().parent / "bin" / "predictd"
_SECONDS_TO_STOP = 5
_WRONG_USAGE = 2


class Daemon:
    _process: subprocess.Popen[bytes] | None = None

    def __init__(self, arguments: Sequence[str]) -> None:
        """Returns once the models are loaded."""
        # In a folder that others could write to, they could take the socket's place after the daemon ends.
        self.socket = Path(_native.default_socket()).with_name(f"private-{secrets.token_hex(8)}")
        self._owner = os.getpid()
        self._lifeline, far_end = socket.socketpair()
        self._log = open(os.memfd_create("predictd-log"), "rb", buffering=0)  # noqa: SIM115
        try:
            with far_end:
                self._process = self._spawn(far_end.fileno(), arguments)
            self.pid = self._process.pid
            self._await_ready(self._process)
        except BaseException:
            self.stop(patience=0)
            raise

    def _spawn(self, lifeline: int, arguments: Sequence[str]) -> subprocess.Popen[bytes]:
        command = [str(PROGRAM), f"--parent-fd={lifeline}", f"--listen=unix:{self.socket}", *arguments]
        try:
            # A group of its own keeps the terminal's Ctrl-C away. A session of its own would also make it another
            # scheduling group, to which our yields would not hand the core.
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[lifeline],
                process_group=0,
            )
        except OSError as error:
            raise Error(f"cannot start the daemon: {error}") from error

    def _await_ready(self, process: subprocess.Popen[bytes]) -> None:
        # If another thread forked just now, its child holds the far end, and a failure brings no end of file.
        self._lifeline.settimeout(0.1)
        while process.poll() is None:
            with suppress(TimeoutError):
                if self._lifeline.recv(16):
                    return
                process.wait()
        kind = SettingError if process.returncode == _WRONG_USAGE else ModelError
        raise kind(self.read_log().strip() or f"the daemon ended with status {process.returncode}")

    def read_log(self) -> str:
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def stop(self, patience: float = _SECONDS_TO_STOP) -> None:
        """In a forked child, it only closes the child's descriptors."""
        process, self._process = self._process, None
        if process and os.getpid() == self._owner:
            self._lifeline.shutdown(socket.SHUT_RDWR)  # close() would leave forked children's copies open
            try:
                process.wait(patience)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            self.socket.unlink(missing_ok=True)
        elif process:
            process.returncode = 0  # not our child, so there is nothing for Popen to reap or warn of
        self._lifeline.close()
        self._log.close()

    def __del__(self) -> None:
        # Not at exit: other exit handlers, such as the one that joins multiprocessing's children, still need it.
        if self._process:
            self.stop()
