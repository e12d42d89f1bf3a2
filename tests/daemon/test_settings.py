"""The settings file and the command line."""

import re
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.wire import Client, prediction_frame

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def check(build, tmp_path):
    def run(*arguments, text=None):
        if text is not None:
            (tmp_path / "p.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
            arguments = ("--config", "p.yaml", *arguments)
        command = [build / "bin/predictd", "--check", *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)

    return run


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("workers: 1\nwindow_ms: 5\n", 2, 'unknown key "window_ms"; did you mean "window_us"?'),
        ("modles: {}", 1, 'did you mean "models"?'),
        ("window: 5", 1, 'did you mean "window_us"?'),
        ("models:\n  a:\n    file: a\n    maxbatch: 3\n", 4, 'did you mean "max_batch"?'),
        ("models:\n  a:\n    path: a\n", 3, 'did you mean "file"?'),
        ("models:\n  a:\n    workers: 3\n", 3, "top level"),
        ("\n\nwindow_us: 5ms", 3, 'window_us is "5ms": expected a whole number from 0'),
        ("max_batch: 0", 1, "from 1 to"),
        ("max_batch: -1", 1, "whole number"),
        ("max_batch: 99999999999999999999999", 1, "whole number"),
        ("max_batch:", 1, "single value"),
        ("max_batch: [1]", 1, "single value"),
        ("assume_rows: flase", 1, "expected false or true"),
        ("policy: eager", 1, "expected adaptive or fixed"),
        ("socket_mode: 0999", 1, "octal"),
        ("cpus:\n - 0\n - 0", 3, "listed twice"),
        ("cpus: 3-1", 1, "ranges"),
        ("listen:\n - localhost:80", 2, "tcp:HOST:PORT"),
        ("listen: tcp:127.0.0.1:70000", 1, "65535"),
        ("listen:\n - unix: /tmp/s", 2, "space after a colon"),
        (f"listen: unix:/{'x' * 120}", 1, "may have 107"),
        ("workers: 1\n\nworkers: 2", 3, "line 1 too"),
        ("models:\n - a.onnx", 2, "by name"),
        ("models:\n\ta: a.onnx", 2, "not tabs"),
        ("workers:\xa01\nwait: auto", 2, "no-break space"),
        ("```yaml\nworkers: 1\n```", 1, "remove the ```"),
        ("workers: 1\n---\nworkers: 2", 3, "second document"),
        ("models: &m {a: *m}", 1, "aliases spelled out, it is nested"),
        ("cpus:\n" + "".join(f"- &a{i} 0\n" for i in range(100_000)), 10_002, "10000 anchors and aliases"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", 1, "aliases spelled out, it is larger"),
        ("".join(f"%TAG !t{i}! x\n" for i in range(100_000)) + "---\n", 1, "100 %TAG lines"),
        ("[" * 500_000, 1, "nested"),
        (b"\n# caf\xe9\nworkers: 1", 2, "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistake_is_reported_with_its_file_and_line(check, text, line, words):
    done = check(text=text)
    assert done.returncode == 1
    assert f"p.yaml:{line}: " in done.stderr
    assert words in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_file_may_be_saved_as_windows_does(check, zoo, tmp_path, encoding):
    shutil.copy(zoo.files["tiny"], tmp_path / "mon modèle.ONNX")
    done = check(text="# réglages\r\n\r\nmodels:\r\n  é: mon modèle.ONNX  \r\n".encode(encoding))
    assert (done.returncode, re.findall('loaded "(.*)"', done.stderr)) == (0, ["é"])


def test_flags_override_the_file(start_daemon, zoo, tmp_path):
    config = tmp_path / "p.yaml"
    config.write_text(f"""
        models:
          own: {{file: {zoo.files["tiny"]}, max_batch: 3, window_us: 1}}
          inherits: {zoo.files["tiny"]}
          replaced: missing.onnx
        listen: unix:{tmp_path}/unused
        socket_mode: 0660
        workers: 3
        policy: fixed
        max_batch: 2
    """)
    daemon = start_daemon("--config", config, "--workers=1", "--window-us=10000000", f"replaced={zoo.files['tiny']}")
    assert not (tmp_path / "unused").exists()
    assert stat.S_IMODE(daemon.path.stat().st_mode) == 0o660
    with Client(daemon.unix) as client:
        assert len(client.status().workers) == 1
        for name, batch in ("own", 3), ("inherits", 2), ("replaced", 2):
            for _ in range(batch):
                client.send(prediction_frame(name, np.zeros((1, 4)), timed=True))
            assert [client.receive().batch_rows for _ in range(batch)] == [batch] * batch


def test_model_is_named_after_its_file(check, zoo, tmp_path):
    (tmp_path / "lr=0.1").mkdir()
    files = ["policy.v2.onnx", "lr=0.1/actor.onnx", "seed=3.onnx"]
    for file in files:
        shutil.copy(zoo.files["tiny"], tmp_path / file)
    done = check(*files, "named=policy.v2.onnx")
    assert re.findall('loaded "(.*)"', done.stderr) == ["policy.v2", "actor", "seed=3", "named"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--window-us=soon"], 2, "whole number"),
        (["--frobnicate"], 2, "unrecognized"),
        (["missing.onnx"], 1, "missing.onnx"),
        (["--config=missing.yaml"], 1, "missing.yaml: No such file"),
        (["a/m.onnx", "b/m.keras"], 1, 'two models are named "m"'),
        (["a\nb=m.onnx"], 1, '"a?b" cannot name a model'),
        (["--cpus=0", "--workers=2"], 1, "each needs its own"),
        (["--cpus=1000"], 1, "core 1000"),
    ],
)
def test_bad_command_line_is_explained(check, arguments, status, words):
    done = check(*arguments)
    assert done.returncode == status
    assert words in done.stderr


def test_shipped_file_and_manual_give_every_key_and_its_default(build, check, tmp_path):
    shipped = (ROOT / "config/predictd.yaml").read_text()
    manual = (ROOT / "docs/settings.md").read_text() + (ROOT / "docs/limits.md").read_text()
    uncommented = re.sub(r"(?m)^# (\w+: \w+( +#.*)?)$", r"\1", shipped)
    assert check(f"--model-folder={tmp_path}", text=uncommented).returncode == 0

    usage = subprocess.check_output([build / "bin/predictd", "--help"], text=True, env={"ARGP_HELP_FMT": "rmargin=999"})
    flags = re.findall(r"--([\w-]+)=\w+\s+(.*)", usage[usage.index("The daemon:") :])
    assert len(flags) > 15
    assert usage.index("--math") < usage.index("Limits:") < usage.index("--max-heads")
    for flag, help_text in flags:
        key = flag.replace("-", "_")
        default = re.search(r"\(default: (\d+)\)|(\w+) \(default\)", help_text)
        value = (default[1] or default[2]) if default else ""
        assert f"{key}:" in shipped
        assert key == "socket_mode" or f"{key}: {value}".strip() in shipped
        assert re.search(rf"\| `{key}` \| `?{value}", manual), key
