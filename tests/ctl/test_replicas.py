"""Changing several daemons at once, and tokens."""

import json
import signal
import subprocess

import onnx
import pytest
from ctl.ctl_models import dense, echo
from support.daemon import freeze


@pytest.fixture
def model(tmp_path):
    return echo(tmp_path / "m.onnx", ("x", ["N", 2], "float32"))


def flags(*addresses):
    return [f"--address={address}" for address in addresses]


def results(done):
    return {result["address"]: result for result in map(json.loads, done.stdout.splitlines())}


def test_every_replica_gets_the_change_and_a_line_of_its_own(ctl, start_daemon, model):
    old, new = start_daemon(model).unix, start_daemon().shm
    printed = ctl(*flags(old), "publish", "m", model, *flags(new))
    assert set(printed.splitlines()) == {f"{old}: m is at version 2", f"{new}: m is at version 1"}
    assert set(ctl("unload", "m", *flags(old, new)).splitlines()) == {f"{old}: done", f"{new}: done"}
    assert [ctl.json("models", *flags(address))["models"] for address in (old, new)] == [[], []]


def test_model_with_external_data_is_made_whole_before_any_replica_sees_it(ctl, start_daemon, tmp_path):
    path, daemons = tmp_path / "m.onnx", [start_daemon() for _ in range(2)]
    addresses = [daemon.unix for daemon in daemons]
    dense(path, [2, 300], ["layer"])
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="m.data")
    assert ctl("publish", "m", path, *flags(*addresses)).count("m is at version 1") == 2
    (tmp_path / "m.data").unlink()
    assert 'cannot open "m.data"' in ctl.fail("publish", "m", path, *flags(*addresses))
    assert not any("cannot publish" in daemon.log() for daemon in daemons)


def test_failure_on_one_replica_spares_the_others(ctl, start_daemon, model):
    daemon = start_daemon()
    web = "http:127.0.0.1:" + daemon.tcp.rpartition(":")[2]
    done = ctl.run(["publish", "m", model, "--json", *flags(ctl.address, daemon.unix, daemon.tcp, web)], 1)
    found = results(done)
    assert "3 of 4" in done.stderr
    assert (found[daemon.unix]["error"], found[daemon.unix]["version"]) == (None, 1)
    assert "no daemon listens" in found[ctl.address]["error"]
    assert "publish" in found[daemon.tcp]["error"]
    assert "HTTP" in found[web]["error"]


def test_frozen_replica_holds_up_no_other(ctl, start_daemon, model):
    frozen, live = start_daemon(), start_daemon()
    freeze(frozen)
    command = [ctl.program, "publish", "m", model, "--timeout=0", *flags(frozen.unix, live.unix)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == f"{live.unix}: m is at version 1\n"
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        assert process.stdout.readline() == f"{frozen.unix}: m is at version 1\n"
    assert process.returncode == 0


def test_slip_in_the_addresses_changes_no_replica(ctl, start_daemon, model):
    ctl.address = start_daemon(model).unix
    assert "tcp:HOST:PORT" in ctl.fail("unload", "m", *flags(ctl.address, "tcp:127.0.0.1"), status=2)
    assert "twice" in ctl.fail("unload", "m", *flags(ctl.address, ctl.address), status=2)
    assert "one --address" in ctl.fail("models", *flags(ctl.address, ctl.address + "2"), status=2)
    assert len(ctl.json("models")["models"]) == 1


def test_token_file_gives_the_rights_of_its_token(ctl, start_daemon, model, build, tmp_path):
    predict, publish = tmp_path / "jeton privé", tmp_path / "publish"
    predict.write_text("a" * 32)
    publish.write_text("b" * 32)
    ctl.address = start_daemon(model, "--token-file", predict, "--publish-token-file", publish).tcp
    assert "token" in ctl.fail("models")
    assert "1.0, 2.0" in ctl("predict", "m", "[1, 2]", "--token-file", predict)
    assert "publish" in ctl.fail("publish", "m", model, "--token-file", predict)
    assert ctl("publish", "m", model, "--token-file", publish) == "m is at version 2\n"

    ctl.program = build / "bin/predictload"
    load = ["m", "--connections=2", "--warmup=0", "--duration=0.2", "--timeout=60"]
    assert "token" in ctl.fail(*load)
    assert ctl.json(*load, "--rate=100", "--token-file", predict)["errors"] == 0


def test_reload_says_whether_the_settings_were_taken(ctl, start_daemon, model, tmp_path):
    config = tmp_path / "p.yaml"
    config.write_text("models: {a: m.onnx}")
    ctl.address = start_daemon("--config", config).unix
    config.write_text("models: {b: m.onnx}")
    assert ctl("reload") == ""
    for text, cause in [
        ("", "the file is empty"),
        ("models: {c: {file: m.onnx, head: best}}", 'model "c": kind is "best"'),
        ("models: {c: &c {file: m.onnx}, d: {<<: *c}}", "merging with << is not supported"),
        ("models: {" + "".join(f"m{i}: x, " for i in range(10_001)) + "}", "limit of 10000 keys"),
    ]:
        config.write_text(text)
        assert cause in ctl.fail("reload")
    assert [served["name"] for served in ctl.json("models")["models"]] == ["b"]
