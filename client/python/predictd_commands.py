"""Puts the wheel's programs on the PATH. It lies outside the package, so that a command does not wait for NumPy."""

import os
import signal
import sys
from functools import partial
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "predictd", "bin", name), [name, *sys.argv[1:]])


predictd = partial(_become, "predictd")
predictctl = partial(_become, "predictctl")
predictload = partial(_become, "predictload")
