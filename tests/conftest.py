"""Fixtures for every end-to-end test. PREDICTD_BUILD names the build folder under test."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("PREDICTD_BUILD", ROOT / "build")).resolve()
