"""A private daemon: what it serves, and how long it lives."""

import copy
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import predictd
import pytest
from python.samples import X, Y, assert_same, expecting_end_of
from support.daemon import freeze


@pytest.mark.parametrize("name", ["policy.onnx", "lr=0.1 (copy).onnx", "-policy.onnx", "política.v2.onnx"])
def test_a_model_is_named_after_its_file(files, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with predictd.serve(shutil.copy(files["linear"], name)) as server:
        assert_same(server.model(Path(name).stem).predict(X), Y)


def test_names_and_settings_reach_the_daemon(files):
    with predictd.serve(files["linear"], name="actor", workers=2, window_us=5) as server:
        assert server.model().name == "actor"
        assert len(server.status().workers) == 2


def test_a_list_gives_a_setting_several_values(files):
    cores = sorted(os.sched_getaffinity(0))[:2]
    with predictd.serve(files["linear"], publishers=["root", os.getuid()], cpus=cores) as server:
        assert len(server.status().workers) == len(cores)


def test_a_refusal_carries_the_daemons_reason(files, tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    for path in (tmp_path / "notes.onnx", tmp_path / "missing.onnx"):
        with pytest.raises(predictd.ModelError, match=path.name):
            predictd.serve(path)
    with pytest.raises(predictd.SettingError, match="wurkers"):
        predictd.serve(files["linear"], wurkers=2)
    with pytest.raises(predictd.SettingError, match="workers"):
        predictd.serve(files["linear"], workers="many")
    with pytest.raises(predictd.ModelError, match="not int"):
        predictd.serve(42)


def test_a_refusal_leaves_out_the_rest_of_the_log(files, tmp_path):
    (tmp_path / "notes.txt").touch()  # draws a warning
    with pytest.raises(predictd.ModelError, match=r"^cannot load [^\n]*missing.onnx[^\n]*$"):
        predictd.serve(files["linear"], tmp_path / "missing.onnx", model_folder=tmp_path)


def test_closing_leaves_no_process_socket_or_descriptor(files):
    descriptors = set(os.listdir("/proc/self/fd"))
    with predictd.serve(files["linear"]) as server:
        assert_same(server.model().predict(X), Y)
    server.close()
    assert not Path(f"/proc/{server.pid}").exists()
    assert not Path(server.address.removeprefix("shm:")).exists()
    assert set(os.listdir("/proc/self/fd")) <= descriptors


def test_a_frozen_daemon_is_killed(own_server):
    freeze(own_server)
    own_server._daemon.stop(patience=0.01)
    assert not Path(f"/proc/{own_server.pid}").exists()
    assert not Path(own_server.address.removeprefix("shm:")).exists()


def test_the_daemon_keeps_none_of_its_parents_descriptors_open(files):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with predictd.serve(files["linear"]):
        os.close(writer)
        assert os.read(reader, 1) == b""
    os.close(reader)


def test_a_process_without_standard_streams_that_ignores_its_children_can_serve(start_python):
    parent = start_python("""
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        output = os.dup(1)
        os.closerange(0, 3)
        with predictd.serve(LINEAR) as server:
            answer = f"{server.model().predict_one([1, 0])} {'ready' in server.log()}"
        os.write(output, answer.encode())
    """)
    assert parent.stdout.read() == "[1. 2. 3. 4.] True"


def test_predicting_imports_nothing_that_only_publishing_needs(start_python):
    parent = start_python("""
        predictd.serve(LINEAR).model().predict_one([1, 0])
        print(*{"predictd._publish", "predictd._export", "subprocess", "socket"} & set(sys.modules))
    """)
    assert parent.communicate() == ("\n", "")


def test_the_daemon_lives_as_long_as_a_handle_and_outlives_its_thread(files):
    with ThreadPoolExecutor(1) as thread:
        server = thread.submit(predictd.serve, files["linear"]).result()
    model, pid = copy.deepcopy(server.model()), server.pid
    del server
    assert_same(model.predict(X), Y)
    with expecting_end_of(pid):
        del model


def test_a_request_keeps_the_daemon_alive(files):
    pending = predictd.serve(files["linear"]).model().submit(X)
    assert_same(pending.result(), Y)


@pytest.mark.parametrize("fork", ["1", "os.fork()", "ctypes.PyDLL(None).fork()"])
def test_the_daemon_ends_with_a_killed_parent(start_python, tmp_path_factory, fork):
    scratch = tmp_path_factory.mktemp("run")
    script = f"""
        import ctypes
        server = predictd.serve(LINEAR)
        model = server.model()
        if {fork}:
            print(server.pid, flush=True)
        sys.stdin.read()
    """
    parent = start_python(script, TMPDIR=str(scratch), XDG_RUNTIME_DIR=str(scratch))
    with expecting_end_of(int(parent.stdout.readline())):
        parent.kill()
    assert [path.name for path in scratch.rglob("*")] == ["predictd"]


def test_the_daemon_survives_a_childs_exit_and_the_terminals_ctrl_c(start_python):
    parent = start_python("""
        import time
        with predictd.serve(LINEAR) as server:
            model = server.model()
            if os.fork() == 0:
                sys.exit()
            os.wait()
            try:
                print("waiting", flush=True)
                while True:  # Python misses a signal that comes just before it blocks for good
                    time.sleep(0.01)
            except KeyboardInterrupt:
                print(model.predict_one([1, 0]))
    """)
    assert parent.stdout.readline() == "waiting\n"
    os.killpg(parent.pid, signal.SIGINT)
    assert (parent.stdout.read(), parent.stderr.read()) == ("[1. 2. 3. 4.]\n", "")


def test_the_daemon_serves_exit_handlers_and_then_ends_quietly(start_python):
    parent = start_python("""
        import atexit
        atexit.register(lambda: print(model.predict_one([1, 0])))
        server = predictd.serve(LINEAR)
        model = server.model()
        print(server.pid, flush=True)
        sys.stdin.read()
    """)
    with expecting_end_of(int(parent.stdout.readline())):
        assert parent.communicate() == ("[1. 2. 3. 4.]\n", "")
