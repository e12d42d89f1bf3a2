"""Clients and model handles. The methods on a request's path are inherited from the extension."""

import os
from typing import Any, Literal, Self

from predictd import _native
from predictd._errors import UnknownModelError
from predictd._info import ModelInfo, Port, Status, read_model, read_status

Wait = Literal["auto", "poll", "sleep"]


class Client:
    """The way to one daemon, made by connect(). Threads may share it, and it survives fork() and pickling."""

    def __init__(self, address: str, timeout: float | None, wait: Wait) -> None:
        self._address, self._timeout, self._wait = address, timeout, wait
        self._pool = _native.Pool(os.fsencode(address), timeout, wait)

    @property
    def address(self) -> str:
        return self._address

    def model(self, name: str | None = None) -> "Model":
        """Opens a model. The name may be left out if the daemon serves only one."""
        model = Model(self, self._only_name() if name is None else name)
        model._describe()
        return model

    def models(self) -> list[ModelInfo]:
        return [read_model(fields) for fields in self._pool.models()]

    def status(self) -> Status:
        return read_status(self._pool.status())

    def close(self) -> None:
        """Ends the connections. Calls on its models then fail, those that are waiting included."""
        self._pool.close()

    def _only_name(self) -> str:
        names = [info.name for info in self.models()]
        if len(names) != 1:
            raise UnknownModelError(f"name a model; the daemon serves {', '.join(names) or 'none'}")
        return names[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self._address, self._timeout, self._wait)

    def __repr__(self) -> str:
        return f"<predictd.{type(self).__name__} at {self._address}>"


class Model(_native.Model):
    """A handle on a served model, made by Client.model(). Threads may share it, and it survives fork() and pickling."""

    __slots__ = ("__weakref__", "_client", "_name")
    _client: Client  # which keeps a private daemon running
    _name: str

    def __new__(cls, client: Client, name: str, identity: bytes = b"") -> Self:
        model = super().__new__(cls, client._pool, name, identity)
        model._client, model._name = client, name
        return model

    @property
    def name(self) -> str:
        return self._name

    @property
    def inputs(self) -> tuple[Port, ...]:
        return read_model(self._describe()).inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return read_model(self._describe()).outputs

    @property
    def version(self) -> int:
        """The version that computed the latest reply."""
        return read_model(self._describe()).version

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._client, self._name, self._identity())

    def __deepcopy__(self, memo: object) -> Self:
        # A copy by way of pickling would not keep a private daemon running.
        return self

    def __repr__(self) -> str:
        return f"<predictd.Model {self._name!r} at {self._client.address}>"


def connect(
    address: str | os.PathLike[str] | None = None, *, timeout: float | None = None, wait: Wait = "auto"
) -> Client:
    """Connects to a running daemon.

    address: shm:PATH, unix:PATH, tcp:HOST:PORT, or a socket's path for shared memory.
        The default is $PREDICTD_ADDRESS, or else this user's default socket.
    timeout: the most seconds that a call may take.
    wait: how a call waits for its reply.
    """
    client = Client(os.fspath(address or ""), timeout, wait)
    client._address = client._pool.resolve()
    return client
