"""predictd-import as a command: its options, and what it says of files that are no models."""

import bz2
import gzip
import io
import pickle
import subprocess
import zipfile
from pathlib import Path

import pytest
from onnx import parser

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "models.md"


def zipped(member):
    image = io.BytesIO()
    with zipfile.ZipFile(image, "w") as file:
        file.writestr(member, "")
    return image.getvalue()


OTHER_FILES = {
    "empty": b"",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "web page": b"\n\n<!DOCTYPE html><html></html>",
    "pickle": pickle.dumps({"weights": [1.0]}),
    "PyTorch checkpoint": zipped("model/data.pkl"),
    "Stable-Baselines3": zipped("policy.pth"),
    "not one that Keras saved": zipped("arr_0.npy"),
    "safetensors": (24).to_bytes(8, "little") + b'{"__metadata__":{}}     ',
    "TensorFlow Lite": b"\x1c\0\0\0TFL3\0\0",
    "gzip": gzip.compress(b"model", mtime=0),
    "bzip2": bz2.compress(b"model"),
    "git annex get": b"/annex/objects/SHA256E-s1--00.onnx\n",
    "dvc pull": b"outs:\n- md5: 00\n",
    "ONNX as text": b"ir_version: 8\ngraph {}",
    "PowerShell": "model".encode("utf-16"),
    "macOS's metadata": b"\0\5\x16\7\0\2\0\0Mac OS X        ",
    "unpack it": zipped("model.onnx"),
    "holds no weights": '\ufeff\r\n{"class_name": "Sequential"}'.encode(),
    "JSON": b'{"class_name": "Sequential"}',
    "not a model": b"hello, world\n",
}


def run(importer, *arguments):
    return subprocess.run([importer.program, *arguments], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("words", OTHER_FILES)
def test_other_files_are_named_for_what_they_are(importer, words):
    assert words in importer.refusal(OTHER_FILES[words])


def test_missing_files_and_folders(importer, tmp_path):
    assert "No such file" in importer.refusal(tmp_path / "absent.onnx")
    assert "folder" in importer.refusal(tmp_path)
    (tmp_path / "saved_model.pb").touch()
    assert "tf2onnx" in importer.refusal(tmp_path)
    assert "tf2onnx" in importer.refusal(tmp_path / "saved_model.pb")


def test_format_goes_by_content(importer, tmp_path):
    model = parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g (float x) => (float y) { y = Neg(x) }')
    (tmp_path / "mödel 1.H5").write_bytes(model.SerializeToString())
    assert importer.convert(tmp_path / "mödel 1.H5").graph.node[0].op_type == "Neg"


def test_names_from_the_file_cannot_break_the_line(importer):
    model = parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g (float x) => (float y) { y = Neg(x) }')
    model.graph.node[0].input[0] = "a\nb\x1b[2J"
    assert '"a?b?[2J"' in importer.refusal(model)


@pytest.mark.parametrize("arguments", [[], ["a", "b"], ["--limits=lots", "a"], ["--nonsense"]])
def test_wrong_usage_is_status_2(importer, arguments):
    assert run(importer, *arguments).returncode == 2


def test_help_and_version(importer):
    assert "--layers" in run(importer, "--help").stdout
    assert run(importer, "--version").stdout.startswith("predictd-import 0.")


def test_manual_lists_the_layers(importer):
    assert MANUAL.read_text().endswith("\n\n" + run(importer, "--layers").stdout)
