"""Stops one of a daemon's workers, as a debugger would, and leaves its other threads running."""

import contextlib
import ctypes
import os
from pathlib import Path

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000  # __WALL

libc = ctypes.CDLL(None, use_errno=True)


def workers_of(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sorted(
        int(task.name) for task in tasks if (task / "comm").read_text() in ("predictd-worker\n", "predictd-http\n")
    )


@contextlib.contextmanager
def frozen(thread):
    for request in PTRACE_SEIZE, PTRACE_INTERRUPT:
        assert libc.ptrace(request, thread, None, None) == 0, os.strerror(ctypes.get_errno())
    os.waitpid(thread, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        if libc.ptrace(PTRACE_DETACH, thread, None, None) != 0:
            os.waitpid(thread, WAIT_FOR_THREADS)  # it has been killed, and its process cannot end before this
