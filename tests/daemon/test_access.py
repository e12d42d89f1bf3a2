"""Tokens, and what a peer without one can do."""

import os
import struct
import subprocess
import types

import numpy as np
import pytest
from support.wire import Client, Refused, pb, prediction_frame

TOKEN, NEXT_TOKEN, PUBLISH_TOKEN = "predict-0123456789", "the-next-0123456789", "publish-0123456789"
X = np.ones((1, 4), np.float32)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens")
    (folder / "token").write_text(f"\ufeff# since June\r\n{TOKEN} \r\n\r\n{NEXT_TOKEN}", newline="")
    (folder / "publish_token").write_text(PUBLISH_TOKEN + "\n")
    return types.SimpleNamespace(folder=folder, token=folder / "token", publish=folder / "publish_token")


@pytest.fixture(scope="module")
def guarded(start_shared_daemon, zoo, files):
    flags = [f"--token-file={files.token}", f"--publish-token-file={files.publish}", "--auth-timeout-ms=600000"]
    return start_shared_daemon("--workers=1", *flags, zoo.files["tiny"])


def authenticated(daemon, token):
    client = Client(daemon.tcp)
    client.ask(authenticate={"token": token})
    return client


def farewell(client):
    with client:
        notice = client.receive()
        assert notice.id == 0
        assert client.receive() is None
    return pb.Code.Name(notice.reply.error.code), notice.reply.error.message


def check(build, *arguments, **options):
    return subprocess.run([build / "bin/predictd", "--check", *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize("token", [TOKEN, NEXT_TOKEN, PUBLISH_TOKEN])
def test_requests_may_follow_the_token_at_once(guarded, zoo, token):
    with Client(guarded.tcp) as client:
        many = np.ones((5000, 4), np.float32)
        client.send(pb.Frame(request={"authenticate": {"token": token}}), prediction_frame("tiny", many))
        assert client.receive().reply.HasField("done")
        assert len(client.receive().data) == 5000 * 2 * 4
        np.testing.assert_allclose(client.predict("tiny", X), zoo.tiny(X), atol=1e-5)


@pytest.mark.parametrize("token", ["", TOKEN[:-1], TOKEN + "0", TOKEN.upper(), "# since June"])
def test_wrong_token_closes_the_connection(guarded, token):
    client = Client(guarded.tcp)
    client.send(pb.Frame(request={"authenticate": {"token": token}}), prediction_frame("tiny", X))
    assert farewell(client) == ("DENIED", "the token is wrong")


@pytest.mark.parametrize("kind", ["get_status", "list_models", "unload", "predict"])
def test_nothing_is_answered_without_a_token(guarded, kind):
    with authenticated(guarded, TOKEN) as client:
        client.predict("tiny", X)  # so that the daemon knows these bytes
    client = Client(guarded.tcp)
    client.send(prediction_frame("tiny", X) if kind == "predict" else pb.Frame(request={kind: {}}))
    code, message = farewell(client)
    assert code == "DENIED"
    assert "needs a token" in message


def test_stranger_cannot_start_a_large_frame(guarded):
    client = Client(guarded.tcp)
    client.socket.sendall(struct.pack("<I", 4096))
    assert farewell(client)[0] == "DENIED"


def test_silent_stranger_is_dropped(start_daemon, zoo, files):
    daemon = start_daemon(f"--token-file={files.token}", "--auth-timeout-ms=20")
    client = Client(daemon.tcp)
    client.socket.sendall(b"\x10")
    assert farewell(client) == ("DENIED", "no token came within auth_timeout_ms")


def test_strangers_cannot_crowd_out_clients(guarded):
    strangers = [Client(guarded.tcp) for _ in range(300)]
    with authenticated(guarded, TOKEN) as client:
        assert client.predict("tiny", X).shape == (1, 2)
    assert {farewell(stranger)[0] for stranger in strangers[:40]} == {"OVERLOADED"}
    for stranger in strangers:
        stranger.close()


def test_strangers_get_only_a_share_of_few_connections(start_daemon, files):
    daemon = start_daemon(f"--token-file={files.token}", "--workers=1", "--max-connections=40")
    strangers = [Client(daemon.tcp) for _ in range(39)]
    assert {farewell(stranger)[0] for stranger in strangers[:29]} == {"OVERLOADED"}
    with authenticated(daemon, TOKEN) as one, Client(daemon.unix) as other:
        assert one.status().pid == other.status().pid
    for stranger in strangers:
        stranger.close()


def test_unix_socket_needs_no_token(guarded):
    with Client(guarded.unix) as client:
        assert client.predict("tiny", X).shape == (1, 2)


def test_only_the_publish_token_changes_models(guarded, zoo):
    file = zoo.files["tiny"].read_bytes()
    with authenticated(guarded, TOKEN) as client:
        with pytest.raises(Refused, match="takes the publish token"):
            client.publish("copy", file=file)
        with pytest.raises(Refused, match="takes the publish token"):
            client.ask(unload={"model": "tiny"})
    with authenticated(guarded, PUBLISH_TOKEN) as client:
        assert client.publish("copy", file=file).version == 1
        assert client.ask(unload={"model": "copy"}).HasField("done")


def test_loopback_without_tokens_predicts_and_never_publishes(daemon):
    with authenticated(daemon, PUBLISH_TOKEN) as client:
        assert client.predict("tiny", X).shape == (1, 2)
        with pytest.raises(Refused, match="only through the Unix socket"):
            client.ask(unload={"model": "tiny"})


def test_systemd_credentials_are_found(start_daemon, files):
    daemon = start_daemon(env=os.environ | {"CREDENTIALS_DIRECTORY": str(files.folder)})
    with pytest.raises(Refused, match="needs a token"), Client(daemon.tcp) as client:
        client.status()
    with pytest.raises(Refused, match="no model"), authenticated(daemon, PUBLISH_TOKEN) as client:
        client.ask(unload={"model": "none"})


# --check opens no socket.
@pytest.mark.parametrize("scheme", ["tcp", "http"])
@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "0", "example.invalid", "127.example.invalid", "[::ffff:0.0.0.0]"])
def test_listener_beyond_loopback_needs_a_token(build, files, scheme, host):
    listen = f"--listen={scheme}:{host}:7070"
    assert "needs a token" in check(build, listen, f"--publish-token-file={files.publish}").stderr
    assert check(build, listen, f"--token-file={files.token}").returncode == 0


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.0.1", "[::1]", "localhost"])
def test_loopback_needs_none(build, host):
    assert check(build, f"--listen=tcp:{host}:7070").returncode == 0


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"\n# none\n", "no token in it"),
        (b"hunter2\n", "line 1: a token has 16 to 1024"),
        (b"\nBearer hunter2hunter2hunter2\n", "line 2: a token is printable ASCII"),
        ("hunter2hunter2hunter2".encode("utf-16"), "UTF-16"),
        (b"hunter2hunter2hunter2\n" * 9, "at most 8"),
        (PUBLISH_TOKEN.encode(), "have the same token"),
    ],
)
def test_bad_token_file_is_explained_and_not_quoted(build, files, tmp_path, contents, words):
    (tmp_path / "secret").write_bytes(contents)
    (tmp_path / "predictd.yaml").write_text(f"token_file: secret\npublish_token_file: {files.publish}\n")
    done = check(build, f"--config={tmp_path}/predictd.yaml")
    assert done.returncode == 1
    assert words in done.stderr
    assert "hunter2" not in done.stderr
