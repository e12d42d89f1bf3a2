import types

import pytest
from support import web_models
from support.web import LISTEN, Web
from support.wire import Client

STATE = {"state": [{"input": "total", "output": "next_total"}]}


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    tiny = web_models.save_all(folder)
    return types.SimpleNamespace(tiny=tiny, files={path.stem: path for path in folder.iterdir()})


@pytest.fixture(scope="module")
def daemon(start_shared_daemon, zoo):
    """Also serves "counter", which is "adder" with its state paired."""
    daemon = start_shared_daemon(LISTEN, "--workers=1", *zoo.files.values())
    with Client(daemon.unix) as client:
        client.publish("counter", file=zoo.files["adder"].read_bytes(), agent=STATE)
    return daemon


@pytest.fixture
def start(start_daemon, zoo):
    """start(*FLAGS) gives a daemon of its own, with a few of the models."""
    files = [zoo.files[name] for name in ("tiny", "adder", "FP32")]
    return lambda *flags: start_daemon(LISTEN, "--workers=1", *flags, *files)


@pytest.fixture
def web(daemon):
    with Web(daemon.http) as web:
        yield web
