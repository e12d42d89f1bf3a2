"""Connecting, describing, submitting and closing."""

import copy
import gc
import os
import pickle
import signal
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import predictd
import pytest
from python.samples import GRAPHS, W, X, Y, assert_same, save
from support.daemon import eventually, freeze, frozen


@pytest.mark.parametrize("wait", ["auto", "poll", "sleep"])
@pytest.mark.parametrize("scheme", ["shm:", "unix:", ""])
def test_every_local_address_and_way_of_waiting_works(server, scheme, wait):
    path = server.address.removeprefix("shm:")
    with predictd.connect(scheme + path if scheme else Path(path), wait=wait) as client:
        assert client.address == (scheme or "shm:") + path
        assert_same(client.model("linear").predict(X), Y)


def test_the_address_may_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("PREDICTD_ADDRESS", server.address)
    assert predictd.connect().address == server.address


def test_failures_have_their_own_classes(server, tmp_path):
    with pytest.raises(predictd.UnavailableError, match="nobody"):
        predictd.connect(tmp_path / "nobody")
    with pytest.raises(predictd.UnknownModelError, match="linear"):
        server.model("lineer")
    with pytest.raises(predictd.UnknownModelError, match="linear, pair"):
        server.model()
    for address, options in [("ftp:x", {}), (server.address, {"wait": "spin"}), (server.address, {"timeout": -1})]:
        with pytest.raises(predictd.SettingError):
            predictd.connect(address, **options)


def test_an_error_survives_pickling():
    error = pickle.loads(pickle.dumps(predictd.TimedOutError("late")))
    assert (type(error), str(error)) == (predictd.TimedOutError, "late")


def test_models_and_the_daemon_describe_themselves(server):
    model = server.model("pair")
    assert (model.name, model.version) == ("pair", 1)
    assert model.inputs == (("a", np.float32, (None, 2)), ("b", np.float32, (None, 2)))
    assert model.outputs[1] == predictd.Port("more", np.dtype(bool), (None, 2))
    assert [info.name for info in server.models()] == sorted(GRAPHS)
    assert (server.status().pid, server.status().version) == (server.pid, predictd.__version__)


def test_replies_are_collected_in_any_order_and_again(linear):
    x = X.copy()
    pendings = []
    for _ in range(100):
        pendings.append(linear.submit(x))
        x += 1
    assert_same(linear.predict(X), Y)
    eventually(pendings[-1].done)
    for step in reversed(range(100)):
        assert_same(pendings[step].result(), (X + step) @ W)
    assert pendings[0].result() is pendings[0].result()


def test_a_failed_request_raises_each_time(linear):
    pending = linear.submit(Y)
    for _ in range(2):
        with pytest.raises(predictd.InputError, match="expected"):
            pending.result()


def test_a_timeout_leaves_the_handle_and_the_request_usable(own_server):
    hasty, patient = predictd.connect(own_server.address, timeout=0.2).model(), own_server.model()
    with frozen(own_server):
        pending = patient.submit(X)
        with pytest.raises(predictd.TimedOutError):
            hasty.predict(X + 1)
        with pytest.raises(TimeoutError):
            pending.result(timeout=0)
        assert not pending.done()
    assert_same(pending.result(), Y)
    assert_same(hasty.predict(X), Y)


def test_a_closed_client_refuses_calls_but_keeps_results(server):
    with predictd.connect(server.address) as client:
        model = client.model("linear")
        collected, uncollected = model.submit(X), model.submit(X)
        collected.result()
    assert_same(collected.result(), Y)
    for call in (lambda: model.predict(X), uncollected.result, client.models):
        with pytest.raises(predictd.UnavailableError, match="closed"):
            call()


def test_a_killed_daemon_is_an_error(own_server):
    model = own_server.model()
    with frozen(own_server):
        pending = model.submit(X)
        os.kill(own_server.pid, signal.SIGKILL)
    for call in (pending.result, lambda: model.predict(X)):
        with pytest.raises(predictd.UnavailableError):
            call()


def test_after_a_restart_a_handle_takes_only_its_own_model(files, tmp_path):
    address = f"unix:{tmp_path}/socket"
    with predictd.serve(files["linear"], listen=address):
        model = predictd.connect(tmp_path / "socket").model()
    with predictd.serve(files["linear"], listen=address):
        assert_same(model.predict(X), Y)
    with predictd.serve(save(GRAPHS["linear"].replace("8}", "9}"), tmp_path / "linear.onnx"), listen=address):
        for handle in (model, pickle.loads(pickle.dumps(model)), copy.copy(model)):
            with pytest.raises(predictd.ModelError, match="different model"):
                handle.predict(X)


def exercise(server, x):
    linear, pair = server.model("linear"), server.model("pair")
    linear.predict(x), linear.predict(x.T.copy().T), linear.predict_one([1, 2]), linear.predict(x.astype(object))
    pair.predict({"a": x, "b": x}), pair.submit(x, b=x).result(), linear.submit(x)
    linear.inputs, server.status()
    for call in (lambda: pair.predict(x, c=x), lambda: pair.predict(x, "x"), linear.submit(Y).result):
        with suppress(predictd.InputError):
            call()


def test_calls_leak_neither_objects_nor_references(server):
    x = X.copy()
    watched = (x, x.dtype, np.dtype(bool), server, server._pool, predictd.Model, predictd.Pending)

    def measure(rounds):
        for _ in range(rounds):
            exercise(server, x)
        gc.collect()
        sys._clear_type_cache()  # it keeps thousands of attribute names
        return tracemalloc.get_traced_memory()[0], list(map(sys.getrefcount, watched))

    tracemalloc.start()
    try:
        (bytes_before, counts_before), (bytes_after, counts_after) = measure(50), measure(500)
    finally:
        tracemalloc.stop()
    assert counts_after == counts_before
    assert bytes_after - bytes_before < 500 * 16


@pytest.mark.parametrize("carrier", ["shm", "unix"])
def test_requests_in_flight_are_sent_again_after_a_restart(files, start_daemon, carrier):
    daemon = start_daemon(files["linear"])
    model = predictd.connect(getattr(daemon, carrier)).model()
    freeze(daemon)
    x = X.copy()
    pending = []
    for _ in range(5):
        pending.append(model.submit(x))
        x *= 2
    daemon.kill()
    start_daemon(files["linear"], path=daemon.path)
    for index in 3, 0, 4, 1, 2:
        assert_same(pending[index].result(), model.predict(X * 2**index))


def test_a_request_outlasts_a_time_out_while_it_is_sent_again(files, start_daemon):
    daemon = start_daemon(files["linear"])
    model = predictd.connect(daemon.shm).model()
    freeze(daemon)
    pending = model.submit(X)
    daemon.kill()
    with frozen(start_daemon(files["linear"], path=daemon.path)):
        for _ in range(2):
            with pytest.raises(predictd.TimedOutError):
                pending.result(timeout=0.01)
    assert_same(pending.result(), Y)


def test_requests_in_flight_never_reach_a_different_model(files, start_daemon, tmp_path):
    daemon = start_daemon(files["linear"])
    model = predictd.connect(daemon.unix).model()
    freeze(daemon)
    pending = model.submit(X)
    daemon.kill()
    start_daemon(save(GRAPHS["linear"].replace("8}", "9}"), tmp_path / "linear.onnx"), path=daemon.path)
    with pytest.raises(predictd.ModelError, match="different model"):
        pending.result()


def test_token_comes_from_an_argument_a_file_or_the_environment(files, start_daemon, tmp_path, monkeypatch):
    token = "0123456789abcdef"
    (tmp_path / "token").write_text(token + "\n")
    daemon = start_daemon(f"--token-file={tmp_path}/token", files["linear"])
    for options, words in ({}, "needs a token"), ({"token": "guess"}, "token is wrong"), ({"token_file": "no"}, "no"):
        with pytest.raises(predictd.Error, match=words):
            predictd.connect(daemon.tcp, **options).models()

    monkeypatch.chdir(tmp_path)
    models = [
        predictd.connect(daemon.tcp, **options).model()
        for options in ({"token": token + "\n"}, {"token_file": "token"})
    ]
    monkeypatch.chdir("/")
    for model in models:
        assert_same(pickle.loads(pickle.dumps(model)).predict(X), Y)
        assert token not in repr(model)
    monkeypatch.setenv("PREDICTD_TOKEN_FILE", str(tmp_path / "token"))
    assert_same(predictd.connect(daemon.tcp).model().predict(X), Y)
