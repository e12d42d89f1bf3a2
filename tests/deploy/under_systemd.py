"""The life of the package under a real systemd, in order. scripts/test-package runs this."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from deploy.freeze import frozen, workers_of
from deploy.machine import Machine
from support import models
from support.daemon import eventually

X = [[0.1, -0.2, 0.3, 0.4]]
MODELS, SETTINGS = "/var/lib/predictd/models", "/etc/predictd/predictd.yaml"
TOKEN, PUBLISH_TOKEN = "predict-0123456789", "publish-0123456789"
TCP, HTTP = "tcp:127.0.0.1:7070", "http://127.0.0.1:8000"
INFERENCE = json.dumps({"inputs": [{"name": "obs", "datatype": "FP32", "shape": [1, 4], "data": X}]})
INFER = f"curl -sS --fail-with-body -d '{INFERENCE}' {HTTP}/v2/models/tiny/infer"


@pytest.fixture(scope="module")
def machine():
    with contextlib.closing(Machine(os.environ["PREDICTD_DEBIAN"])) as machine:
        machine.write("/etc/systemd/system/predictd.service.d/often.conf", "[Unit]\nStartLimitIntervalSec=0\n")
        yield machine


def predict(machine, model, options=""):
    reply = json.loads(machine.run(f"predictctl predict {model} '{X}' --json {options}", "member"))
    return np.array(reply["outputs"][0]["data"]).reshape(1, -1)


def unit(machine, name):
    return machine.run(f"systemctl show predictd --value --property {name}")


def status(machine):
    return json.loads(machine.run("predictctl status --json"))


def connections(machine):
    return sum(worker["connections"] for worker in status(machine)["workers"])


@contextlib.contextmanager
def under_load(machine):
    """Checks that no request fails on any carrier. Gives a function that waits until all are at work."""
    load = "echo $$; exec predictload tiny --json -c 2 --think 200us --warmup 0 --duration 1h --timeout 60 --address"
    addresses = ["shm:/run/predictd/predictd.sock", "unix:/run/predictd/predictd.sock", TCP]
    loads = [machine.start(f"{load} {address}", "member") for address in addresses]
    pids = [process.stdout.readline().strip() for process in loads]
    machine.run("rm -f /tmp/enough")
    curls = machine.start(f"until [ -e /tmp/enough ]; do {INFER} >/dev/null; echo; done", "member")

    def settle():
        eventually(lambda: connections(machine) > 2 * len(loads))

    settle()
    yield settle
    machine.run(f"touch /tmp/enough; kill -{signal.SIGINT:d} {' '.join(pids)}")
    for process in loads:
        report = json.loads(process.communicate()[0])
        print(report["address"], report["requests"], "requests")
        assert report["requests"] > 0 == report["errors"], report
    answers, errors = curls.communicate()
    print(HTTP, len(answers), "requests")
    assert answers and curls.returncode == 0, errors


def test_installing_opens_the_socket_and_nothing_else(machine):
    machine.write("/root/predictd.deb", Path(os.environ["PREDICTD_PACKAGE"]).read_bytes())
    machine.run("apt-get install -y --no-install-recommends /root/predictd.deb")
    machine.run("useradd -U outsider; useradd -UG predictd member; useradd -UG predictd trainer")
    assert machine.run("systemctl is-enabled predictd.socket predictd.service").split() == 2 * ["enabled"]
    assert unit(machine, "ActiveState") == "inactive"
    assert machine.run("systemctl list-sockets --no-legend 'predictd*'").split()[0::3] == [
        "/run/predictd/predictd.sock"
    ]
    assert machine.run("systemd-analyze verify predictd.service predictd.socket 2>&1") == ""
    print(machine.run("systemd-analyze security --threshold=15 predictd").splitlines()[-1])
    assert "libpredictd.so.0" in machine.run("ldconfig -p")
    assert "model_folder" in machine.run("man predictd.yaml")


def test_a_dropped_model_is_served_over_shared_memory_to_the_group(machine, tiny):
    machine.write(f"{MODELS}/tiny.onnx", tiny.file.read_bytes())
    machine.run("systemctl start predictd")
    assert unit(machine, "StatusText") == "Serving"
    assert machine.run(f"ps -o user= {unit(machine, 'MainPID')}") == "predictd"
    models.assert_close(predict(machine, "tiny"), tiny.reference(X))
    report = json.loads(machine.run("predictload tiny --json --warmup 0 --duration 0.2", "member"))
    assert report["address"] == "shm:/run/predictd/predictd.sock"


def test_an_outsider_cannot_connect_and_a_member_cannot_change_anything(machine):
    assert "Permission denied" in machine.attempt("predictctl models", "outsider").stderr
    for command in "unload tiny", "reload":
        assert "may not change models" in machine.attempt(f"predictctl {command}", "member").stderr


def test_a_users_own_daemon_comes_first(machine):
    own = machine.start(f"echo $$; exec predictd own={MODELS}/tiny.onnx", "member")
    pid = own.stdout.readline()
    eventually(lambda: "own" in machine.run("predictctl models", "member"))
    machine.run(f"kill {pid}")
    own.communicate()
    assert "tiny" in machine.run("predictctl models", "member")


def test_workers_are_pinned_and_locked_in_the_sandbox(machine):
    """The arena is small, as a container cannot raise LimitMEMLOCK past its host's."""
    core = max(os.sched_getaffinity(0))
    machine.run(f"printf 'cpus: [{core}]\\narena_mb: 4\\n' >> {SETTINGS}; systemctl restart predictd")
    daemon = machine.find("predictd")
    assert os.sched_getaffinity(workers_of(daemon)[0]) == {core}
    assert int(re.search(r"VmLck:\s*(\d+) kB", Path(f"/proc/{daemon}/status").read_text())[1]) >= 4096
    assert unit(machine, "LimitMEMLOCK") == str(1 << 30)
    machine.run(f"sed -i 's/^cpus:.*/workers: 2/' {SETTINGS}; systemctl restart predictd")


def test_a_reload_brings_a_keras_model_and_a_publisher(machine, tmp_path):
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    network = keras.Sequential([keras.Input((4,)), keras.layers.Dense(8, "tanh"), keras.layers.Dense(2)])
    network.save(tmp_path / "pi.keras")
    machine.write(f"{MODELS}/pi.keras", (tmp_path / "pi.keras").read_bytes())
    before = unit(machine, "MainPID")
    machine.run(f"echo 'publishers: [trainer]' >> {SETTINGS}; systemctl reload predictd")
    models.assert_close(predict(machine, "pi"), network.predict(np.array(X), verbose=0))
    machine.run(f"predictctl publish copy {MODELS}/pi.keras", "trainer")
    assert unit(machine, "MainPID") == before


def test_a_bad_reload_fails_and_changes_nothing(machine, tiny):
    machine.write(f"{MODELS}/bad.onnx", "no model")
    assert machine.attempt("systemctl reload predictd").returncode != 0
    assert unit(machine, "SubState") == "running"
    assert "the reload failed" in unit(machine, "StatusText")
    errors = machine.run("journalctl --sync; journalctl --unit predictd --priority err --output cat")
    assert f"{MODELS}/bad.onnx: it is not a model" in errors
    assert "listening on" not in errors
    models.assert_close(predict(machine, "tiny"), tiny.reference(X))
    machine.run(f"rm {MODELS}/bad.onnx; systemctl reload predictd")
    assert unit(machine, "StatusText") == "Serving"


def test_a_home_folder_is_hidden_until_it_is_bound_in(machine, tiny):
    override = "/etc/systemd/system/predictd.service.d/home.conf"
    machine.write("/home/trainer/runs/homely.onnx", tiny.file.read_bytes())
    machine.run(f"chmod 700 /home/trainer; ln -s /home/trainer/runs/homely.onnx {MODELS}")
    assert machine.attempt("systemctl reload predictd").returncode != 0
    machine.write(override, "[Service]\nProtectHome=tmpfs\nBindReadOnlyPaths=/home/trainer/runs\n")
    machine.run("systemctl daemon-reload; systemctl restart predictd")
    models.assert_close(predict(machine, "homely"), tiny.reference(X))
    machine.run(f"rm {override} {MODELS}/homely.onnx; systemctl daemon-reload")


def test_the_watchdog_replaces_a_daemon_with_one_stuck_worker(machine, tiny):
    override = "/etc/systemd/system/predictd.service.d/quick.conf"
    machine.write(override, "[Service]\nWatchdogSec=4s\n")
    machine.run("systemctl daemon-reload; systemctl restart predictd")
    with frozen(workers_of(machine.find("predictd"))[1]):
        eventually(lambda: "Watchdog timeout" in machine.run("journalctl --unit predictd"))
    eventually(lambda: unit(machine, "NRestarts") == "1")
    assert "worker 1 is stuck" in machine.run("journalctl --unit predictd --priority err")
    models.assert_close(predict(machine, "tiny"), tiny.reference(X))
    machine.run(f"rm {override}; systemctl daemon-reload")


def test_the_ports_are_one_unit_each(machine, tiny):
    machine.run("systemctl enable predictd-http.socket predictd-tcp.socket; systemctl restart predictd")
    models.assert_close(predict(machine, "tiny", f"--address {TCP}"), tiny.reference(X))
    models.assert_close(json.loads(machine.run(INFER))["outputs"][0]["data"], tiny.reference(X)[0])
    assert 'model="tiny"' in machine.run(f"curl -sSf {HTTP}/metrics")


def test_restarts_under_load_fail_no_request(machine):
    with under_load(machine) as settle:
        for _ in range(10):
            machine.run("systemctl restart predictd")
            settle()


def test_an_upgrade_under_load_keeps_the_settings_and_the_models(machine):
    machine.run(
        f"cd /root; dpkg-deb --raw-extract predictd.deb next; echo '# new' >> next{SETTINGS};"
        "sed -i 's/^Version: .*/&.1/' next/DEBIAN/control; dpkg-deb --build -Znone next next.deb"
    )
    fingerprint = f"md5sum {SETTINGS} {MODELS}/*"
    files, pid = machine.run(fingerprint), unit(machine, "MainPID")
    with under_load(machine) as settle:
        machine.run("dpkg --install --force-confdef /root/next.deb")
        settle()
    assert machine.run(fingerprint) == files
    assert unit(machine, "MainPID") != pid
    assert predict(machine, "pi").shape == (1, 2)


def test_a_port_beyond_loopback_needs_the_credential(machine, tiny):
    machine.write("/etc/systemd/system/predictd-tcp.socket.d/all.conf", "[Socket]\nListenStream=\nListenStream=7070\n")
    machine.run("systemctl daemon-reload; systemctl stop predictd predictd-tcp.socket")
    assert machine.attempt("systemctl start predictd").returncode != 0
    assert "needs a token" in machine.run("journalctl --sync; journalctl --unit predictd --priority err")

    for name, token in ("token", TOKEN), ("publish_token", PUBLISH_TOKEN):
        machine.write(f"/srv/{name}", token)
        machine.run(f"install -D -m600 /srv/{name} /etc/credstore/predictd.{name}")
    machine.run("systemctl restart predictd")
    client = f"predictctl --address {TCP}"
    assert "token" in machine.attempt(f"{client} models").stderr
    machine.run(f"PREDICTD_TOKEN_FILE=/srv/token {client} models")
    assert machine.attempt(f"PREDICTD_TOKEN_FILE=/srv/token {client} unload pi").returncode == 1
    machine.run(f"PREDICTD_TOKEN_FILE=/srv/publish_token {client} unload pi")
    assert "401" in machine.attempt(INFER).stderr
    machine.run(f"{INFER} -H 'Authorization: Bearer {TOKEN}'")


def test_removing_keeps_the_settings_and_purging_the_models(machine):
    machine.run("apt-get remove -y predictd")
    assert machine.find("predictd") is None
    machine.run(f"test ! -e /run/predictd/predictd.sock; grep trainer {SETTINGS}")
    machine.run("apt-get purge -y predictd")
    assert machine.run(f"ls {MODELS}; find /etc/systemd -type l -name 'predictd*'").split() == ["pi.keras", "tiny.onnx"]
    assert machine.attempt(f"test -e {SETTINGS}").returncode == 1
