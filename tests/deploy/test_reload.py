"""Reloading on request: which settings it applies, and the folder of models."""

import shutil
import subprocess

import numpy as np
import pytest
from support import models
from support.wire import Client, Refused, prediction_frame

X = np.ones((1, 4), np.float32)
OLD_TOKEN, NEW_TOKEN = "the-old-0123456789", "the-new-0123456789"


class Site:
    """A daemon with a settings file and a folder of models."""

    def __init__(self, start_daemon, root, tiny):
        self.root, self.folder = root, root / "my modèls"
        self.folder.mkdir()
        shutil.copy(tiny.file, self.folder)
        self.write("")
        self.daemon = start_daemon("--config", root / "p.yaml")
        self.client = Client(self.daemon.unix)

    def write(self, text):
        (self.root / "p.yaml").write_text(f"model_folder: {self.folder.name}\n{text}")

    def reload(self, text=""):
        self.write(text)
        self.client.ask(reload={})

    def names(self):
        return sorted(model.name for model in self.client.ask(list_models={}).models.models)


@pytest.fixture
def site(start_daemon, tmp_path, tiny):
    site = Site(start_daemon, tmp_path, tiny)
    with site.client:
        yield site


def test_files_dropped_into_the_folder_are_served_until_they_are_removed(site):
    reference = models.mlp(site.root / "new.onnx", seed=5)
    (site.root / "new.onnx").rename(site.folder / "v1.2 é.ONNX")
    for name in "notes.txt", ".tiny.onnx.Xa81", "tiny.onnx.data":
        (site.folder / name).write_text("no model")
    site.reload()
    models.assert_close(site.client.predict("v1.2 é", X), reference(X))
    assert site.daemon.log().count("passing over") == 1
    assert "notes.txt, whose name does not end in .onnx" in site.daemon.log()

    (site.folder / "tiny.onnx").unlink()
    site.reload()
    assert site.names() == ["v1.2 é"]


def test_the_settings_can_adjust_rename_or_override_a_model_of_the_folder(site):
    site.reload("models: {tiny: {action: {low: 0, high: 0.001}}}")
    assert 0 <= site.client.predict("tiny", X).max() <= 0.0011

    site.reload(f"models: {{policy: {site.folder}/tiny.onnx}}")
    assert site.names() == ["policy"]

    reference = models.mlp(site.root / "other.onnx", seed=5)
    site.reload("models: {tiny: other.onnx}")
    models.assert_close(site.client.predict("tiny", X), reference(X))
    assert 'the settings give "tiny" another file' in site.daemon.log()


def test_two_files_for_one_name_are_refused(site, tiny):
    shutil.copy(tiny.file, site.folder / "tiny.keras")
    with pytest.raises(Refused, match=r"tiny\.keras and .*tiny\.onnx would both be"):
        site.reload()


def test_a_missing_folder_is_not_taken_for_an_empty_one(site):
    shutil.rmtree(site.folder)
    with pytest.raises(Refused, match="cannot read model_folder"):
        site.reload()
    assert site.names() == ["tiny"]


def test_limits_apply_to_open_connections_and_new_ones(site):
    many = np.ones((100_000, 4), np.float32)
    site.client.predict("tiny", many)
    site.reload("max_connections: 1\nmax_frame_mb: 1\nmax_episodes: 0")
    with Client(site.daemon.unix) as second:
        assert "max_connections" in second.receive().reply.error.message

    step = prediction_frame("tiny", X, episode={})
    step.episode, step.step, step.begin = 1, 1, True
    with pytest.raises(Refused, match="max_episodes"):
        site.client.exchange(step)
    site.client.socket.sendall(many.nbytes.to_bytes(4, "little"))
    assert "max_frame_mb (1 MiB)" in site.client.receive().reply.error.message


def test_a_bad_model_keeps_the_old_settings_too(site):
    (site.folder / "bad.onnx").write_text("no model")
    with pytest.raises(Refused, match="cannot load"):
        site.reload("max_connections: 1")
    with Client(site.daemon.unix) as second:
        second.predict("tiny", X)


def test_a_changed_token_file_ends_the_old_token(site):
    (site.root / "token").write_text(OLD_TOKEN)
    site.reload("token_file: token")
    with Client(site.daemon.tcp) as old, Client(site.daemon.tcp) as new:
        old.ask(authenticate={"token": OLD_TOKEN})
        (site.root / "token").write_text(NEW_TOKEN)
        site.reload("token_file: token")
        assert "tokens have changed" in old.receive().reply.error.message
        new.ask(authenticate={"token": NEW_TOKEN})
        new.predict("tiny", X)


def test_a_setting_that_needs_a_restart_is_named_and_stays(site):
    before = site.client.status().workers[0].arena_bytes
    site.reload("arena_mb: 3\nmax_plans: 5")
    assert [line for line in site.daemon.log().splitlines() if "restart" in line] == [
        "predictd: warning: the change to `arena_mb` needs a restart"
    ]
    assert site.client.status().workers[0].arena_bytes == before


def test_reloading_takes_the_right_to_publish(site):
    with Client(site.daemon.tcp) as client, pytest.raises(Refused) as refusal:
        client.ask(reload={})
    assert refusal.value.code == "DENIED"


def test_predictctl_reload_fails_with_the_cause(build, site):
    command = [build / "bin/predictctl", "reload", "--address", site.daemon.unix]
    subprocess.run(command, check=True)
    site.write("max_plan: 3")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert 'did you mean "max_plans"' in done.stderr


def test_reload_reaches_models_that_were_only_published(site):
    large = site.root / "large.onnx"
    models.mlp(large, (4, 1000, 1000, 2))
    site.reload("max_model_mb: 2\npolicy: fixed\nwindow_us: 10000000\nmax_batch: 1\n")
    site.client.publish("learner", file=(site.folder / "tiny.onnx").read_bytes())
    with pytest.raises(Refused, match="2 MiB"):
        site.client.publish("learner", file=large.read_bytes())

    site.reload("policy: fixed\nwindow_us: 10000000\nmax_batch: 2\n")
    site.client.send(prediction_frame("learner", X, timed=True))
    site.client.status()  # overtakes it, as it waits for a second row
    site.client.send(prediction_frame("learner", X, timed=True))
    assert [site.client.receive().batch_rows for _ in range(2)] == [2, 2]
    assert site.client.publish("learner", file=large.read_bytes()).version == 2
