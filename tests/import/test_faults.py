"""Loading and publishing while memory runs out, files change, or the import program dies or hangs."""

import contextlib
import itertools
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from engine.graphs import Graph
from support.daemon import eventually
from support.wire import Client, Refused, value

from .test_keras_files import archive, legacy

pytestmark = pytest.mark.release  # a sanitizer must come first among the libraries

WIDTH = 100
ONES = np.ones((1, WIDTH), np.float32)


def model(factor):
    """Multiplies by `factor`."""
    g = Graph()
    product = g.MatMul(g.input(["N", WIDTH], name="x"), np.eye(WIDTH, dtype=np.float32) * factor)
    g.weights[0].name = g.nodes[0].input[1] = "w"
    return g.model(product)


def served_factor(daemon):
    with Client(daemon.unix) as client:
        (factor,) = set(client.predict("m", ONES).flat)
    return factor


def preloading(build, library, **variables):
    return os.environ | {"LD_PRELOAD": str(build / f"lib/lib{library}.so"), **variables}


class Starvation:
    def __init__(self, build, folder, program):
        self.shared = np.memmap(folder / "starvation", np.int64, "w+", shape=2)
        self.env = preloading(build, "failing_allocator", STARVED_PROGRAM=program, STARVATION=self.shared.filename)

    def sweep(self, attempt, step=1):
        """Yield the results of attempts in which one allocation after another fails, until there is none left."""
        for doomed in itertools.count(1, step):
            self.shared[0] = doomed
            result = attempt()
            has_failed, self.shared[0] = self.shared[0] <= 0, 0
            yield result
            if not has_failed:
                return


@pytest.mark.parametrize("way", ["file", "weights", "reload"])
def test_a_change_that_runs_out_of_memory_leaves_the_old_version_serving(build, start_daemon, tmp_path, way):
    starvation, path, factors = Starvation(build, tmp_path, "predictd"), tmp_path / "m.onnx", itertools.count(2)
    onnx.save(model(1), path)
    daemon = start_daemon("--workers=1", path, env=starvation.env)

    def attempt():
        factor = next(factors)
        onnx.save(model(factor), path)
        try:
            if way == "reload":
                client.ask(reload={})
            elif way == "file":
                client.publish("m", file=path.read_bytes())
            else:
                client.publish("m", weights=[value(np.eye(WIDTH) * factor, "w")])
        except Refused as refusal:
            return factor if "took effect" in str(refusal) else str(refusal)
        return factor

    def sweep():
        serving, refusals = served_factor(daemon), 0
        for result in starvation.sweep(attempt):
            if isinstance(result, str):
                assert "memory" in result
                refusals += 1
            else:
                serving = result
            assert served_factor(daemon) == serving
        assert refusals > 10

    with Client(daemon.unix) as client:
        attempt()  # so that the connection has its buffers
        sweep()
        in_use = starvation.shared[1]
        sweep()
        eventually(lambda: starvation.shared[1] <= in_use)


def test_a_reload_that_runs_out_of_memory_changes_every_model_or_none(build, start_daemon, tmp_path):
    """Each reload replaces one model, adds one and drops one."""
    starvation, config, factors = Starvation(build, tmp_path, "predictd"), tmp_path / "c.yaml", itertools.count(1)

    def write_next():
        factor = next(factors)
        onnx.save(model(factor), tmp_path / "m.onnx")
        config.write_text(f"models: {{m: m.onnx, n{factor}: m.onnx}}")
        return factor

    def attempt():
        factor = write_next()
        try:
            client.ask(reload={})
        except Refused as refusal:
            return factor if "took effect" in str(refusal) else None
        return factor

    serving = write_next()
    daemon = start_daemon("--workers=1", "--config", config, env=starvation.env)
    with Client(daemon.unix) as client:
        client.status()  # or the allocation that fails could be the one that accepts this connection
        for result in starvation.sweep(attempt):
            serving = result or serving
            assert [each.name for each in client.status().models] == ["m", f"n{serving}"]
            assert served_factor(daemon) == serving


@pytest.mark.parametrize(
    "file", [model(1).SerializeToString(), archive(), legacy()], ids=["onnx", "keras archive", "keras h5"]
)
def test_the_importer_gives_the_right_model_or_none_when_memory_runs_out(build, importer, tmp_path, file):
    starvation, expected = Starvation(build, tmp_path, "predictd-import"), importer.run(file).stdout
    step = 1 if len(file) > WIDTH**2 or os.environ.get("PREDICTD_STARVE_ALL") else 29  # HDF5 makes thousands

    def attempt():
        return subprocess.run([importer.program, "-"], input=file, env=starvation.env, capture_output=True, check=False)

    results = list(starvation.sweep(attempt, step))
    assert {done.stdout for done in results if done.returncode == 0} == {expected}
    assert any(b"memory" in done.stderr for done in results)


@contextlib.contextmanager
def halfway_through(build, program, *arguments):
    """Yield a function that lets the program read on, and gives its output and its errors."""
    env = preloading(build, "halting_reader", HALTED_PROGRAM=program)
    with subprocess.Popen(
        [build / "bin" / program, *arguments], env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        try:
            yield lambda: process.send_signal(signal.SIGCONT) or process.communicate()
        finally:
            process.kill()


@pytest.fixture
def saved(tmp_path):
    onnx.save(model(1), path := tmp_path / "m.onnx")
    os.utime(path, (0, 0))  # a file's time may not move within a tick of the kernel's clock
    return path


def rename_over(path, replacement, **options):
    (folder := path.parent / "next").mkdir()
    onnx.save(replacement, folder / path.name, **options)
    for file in folder.iterdir():
        file.rename(path.parent / file.name)


def test_a_file_that_is_renamed_over_is_read_whole_as_it_was(build, importer, saved):
    expected = importer.run(saved).stdout
    with halfway_through(build, "predictd-import", saved) as finish:
        rename_over(saved, model(2))
        assert finish() == (expected, b"")


@pytest.mark.parametrize("way", ["overwritten", "truncated"])
def test_a_file_that_is_written_meanwhile_is_refused(build, saved, way):
    with halfway_through(build, "predictd-import", saved) as finish:
        saved.write_bytes(saved.read_bytes().replace(b"\x80\x3f", b"\x00\x40") if way == "overwritten" else b"")
        output, reason = finish()
    assert not output
    assert b"changed while it was being read" in reason


def test_a_file_that_is_written_while_predictctl_reads_it_is_never_published_half_and_half(build, start_daemon, saved):
    daemon = start_daemon()
    with halfway_through(build, "predictctl", "publish", "--address", daemon.unix, "m", saved) as finish:
        onnx.save(model(2), saved)
        assert finish() == (b"m is at version 1\n", b"")
    assert served_factor(daemon) == 2


def test_one_model_never_gets_the_external_data_of_the_next(build, saved):
    external = {"save_as_external_data": True, "location": "m.data"}
    onnx.save(model(1), saved, **external)
    with halfway_through(build, "predictd-import", saved) as finish:
        rename_over(saved, model(2), **external)
        output, reason = finish()
    assert not output
    assert b"changed while the model's files were being read" in reason


def stopped_child(daemon):
    for listing in Path(f"/proc/{daemon.pid}/task").glob("*/children"):
        for child in listing.read_text().split():
            if Path(f"/proc/{child}/stat").read_text().rpartition(") ")[2].startswith("T"):
                return int(child)
    return None


@pytest.mark.parametrize(("fate", "words"), [(signal.SIGKILL, "died while reading"), (None, "raise import_timeout_ms")])
def test_the_daemon_serves_on_while_the_importer_dies_or_hangs(build, start_daemon, tmp_path, fate, words):
    timeout = f"--import-timeout-ms={60_000 if fate else 300}"
    daemon = start_daemon(timeout, env=preloading(build, "halting_reader", HALTED_PROGRAM="predictd-import"))
    with Client(daemon.unix) as client, Client(daemon.unix) as other, ThreadPoolExecutor() as threads:
        publishing = threads.submit(client.publish, "m", file=archive())
        if fate:
            child = eventually(lambda: stopped_child(daemon))
            assert not other.status().models
            os.kill(child, fate)
        with pytest.raises(Refused, match=words):
            publishing.result()
        assert not stopped_child(daemon)
        assert not client.status().models
