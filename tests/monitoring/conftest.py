import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import models


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("monitoring") / "tiny.onnx"
    models.mlp(path)
    return path


@pytest.fixture(scope="session")
def promtool():
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    program = shutil.which("promtool") or cache / "predictd/bin/promtool"

    def run(*words, text=""):
        done = subprocess.run([program, *words], input=text, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr

    return run
