"""The demo, from the script down to the policy."""

import os
import re
import subprocess
from pathlib import Path

DEMO = Path(__file__).resolve().parents[2] / "scripts" / "demo"


def test_demo_balances_every_pole_and_cleans_up(build):
    before = set(Path("/tmp").glob("predictd-demo.*"))
    environment = {**os.environ, "PREDICTD_BUILD": str(build)}
    output = subprocess.run([DEMO], env=environment, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout
    assert re.findall(r"mean return (\S+)", output) == ["500.0"] * 5
    assert re.findall(r"(\d+) round trips: p50 \S+ us, p99 \S+ us", output) == ["50000", "200000"]
    assert set(Path("/tmp").glob("predictd-demo.*")) <= before
