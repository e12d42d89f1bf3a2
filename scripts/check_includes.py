"""Checks that includes between the project's folders point one way."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# What each folder may include, besides itself and common/.
ALLOWED = {
    "common": set(),
    "proto": set(),
    "server/kernels": set(),
    "server/flat": set(),
    "server/engine": {"flat", "kernels"},
    "server/agent": {"proto", "engine", "flat"},
    "server/import": {"flat"},
    "server/net": {"proto"},
    "server/serve": {"engine", "agent", "flat"},
    "server/api": {"proto", "net", "serve", "engine"},
    "server/http": {"proto", "api", "serve"},
    "server/daemon": {"proto", "api", "http", "net", "serve", "engine", "agent", "import"},
    "client/c": {"client/c", "proto"},
}


def violations() -> Iterator[str]:
    for folder, others in ALLOWED.items():
        prefixes = tuple(f"{name}/" for name in {"common", folder.removeprefix("server/"), *others})
        for path in sorted((ROOT / folder).rglob("*.[ch]")):
            for included in re.findall(r'^#include "(.+/.+)"', path.read_text(), re.MULTILINE):
                if not included.startswith(prefixes):
                    yield f"{path.relative_to(ROOT)}: {folder} may not include {included}"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
