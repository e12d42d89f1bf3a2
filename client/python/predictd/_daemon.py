"""A private daemon's process.

It holds one end of a socket pair, and exits when the other end closes or its parent ends. Unlike the kernel's
parent-death signal, that does not depend on the thread that started it.
"""

import os
import select
from collections.abc import Sequence
from contextlib import suppress
from signal import SIGKILL

from predictd import _native
from predictd._errors import Error, ModelError, SettingError

PROGRAMS = os.path.join(os.path.dirname(__file__), "bin")
_SECONDS_TO_STOP = 5
_WRONG_USAGE = 2
_ERROR = "predictd: error: "


class Daemon:
    _is_started = False

    def __init__(self, arguments: Sequence[str]) -> None:
        """Returns once the models are loaded."""
        # In a folder that others could write to, they could take the socket's place after the daemon ends.
        self.socket = os.path.join(os.path.dirname(_native.default_socket()), f"private-{os.urandom(8).hex()}")
        command = os.path.join(PROGRAMS, "predictd"), "--parent-fd=0", f"--listen=unix:{self.socket}", *arguments
        try:
            self.pid, *descriptors = _native.start_process(tuple(map(os.fsencode, command)))
        except OSError as error:
            raise Error(f"cannot start the daemon: {error}") from error
        self._lifeline, self._log = (open(descriptor, "rb", buffering=0) for descriptor in descriptors)  # noqa: SIM115
        self._owner, self._is_started = os.getpid(), True
        try:
            self._await_ready()
        except BaseException:
            self.stop(patience=0)
            raise

    def _await_ready(self) -> None:
        if self._lifeline.read(16):
            return
        status = self._reap()
        kind = SettingError if status == _WRONG_USAGE else ModelError
        log = self.read_log()
        errors = [line.removeprefix(_ERROR) for line in log.splitlines() if line.startswith(_ERROR)]
        raise kind("\n".join(errors) or log.strip() or f"the daemon ended with status {status}")

    def _reap(self) -> int:
        with suppress(ChildProcessError):  # it has been reaped already, or this process ignores SIGCHLD
            return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return 0

    def read_log(self) -> str:
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def stop(self, patience: float = _SECONDS_TO_STOP) -> None:
        """In a forked child, it only closes the child's descriptors."""
        was_started, self._is_started = self._is_started, False
        if not was_started:
            return
        with self._lifeline, self._log:
            if os.getpid() == self._owner:
                self._end(patience)

    def _end(self, patience: float) -> None:
        _native.hang_up(self._lifeline)
        ending = select.poll()
        ending.register(self._lifeline, select.POLLHUP)
        if not ending.poll(patience * 1000):  # it still holds its end, so the pid is still its own
            with suppress(ProcessLookupError):
                os.kill(self.pid, SIGKILL)
        self._reap()
        with suppress(FileNotFoundError):
            os.unlink(self.socket)

    def __del__(self) -> None:
        # Not at exit: other exit handlers, such as the one that joins multiprocessing's children, still need it.
        self.stop()
