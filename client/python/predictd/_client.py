"""Clients and model handles. The methods on a request's path are inherited from the extension."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from predictd import _native
from predictd._acting import Episode, Sampler
from predictd._agent import Agent, Head, HeadKind
from predictd._errors import UnknownModelError
from predictd._info import ModelInfo, Port, Status, read_model, read_status

# Publishing is imported on first use: what it needs takes longer to load than a daemon takes to start.
if TYPE_CHECKING:
    from predictd._publish import Publisher

Wait = Literal["auto", "poll", "sleep"]


class Client:
    """The way to one daemon, made by connect(). Threads may share it, and it survives fork() and pickling."""

    def __init__(
        self, address: str, timeout: float | None, wait: Wait, token: str | None = None, token_file: str = ""
    ) -> None:
        self._address, self._options = address, (timeout, wait, token, token_file)
        self._pool = _native.Pool(os.fsencode(address), timeout, wait, token, os.fsencode(token_file))
        self._publishers: dict[str, Publisher] = {}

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

    def publish(self, name: str, source: Any = None, **options: Any) -> "Model":
        """Adds a model, or swaps in a new version of one, and opens it. The arguments are Model.publish()'s."""
        model = Model(self, name)
        model.publish(source, **options)
        return model

    def unload(self, name: str) -> None:
        self._pool.unload(name)
        self._publishers.pop(name, None)

    def close(self) -> None:
        """Ends the connections. Calls on its models then fail, those that are waiting included."""
        self._pool.close()

    def _publisher(self, name: str) -> "Publisher":
        from predictd._publish import Publisher

        return self._publishers.get(name) or self._publishers.setdefault(name, Publisher(self._pool, name))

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
        return Client, (self._address, *self._options)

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

    def sampler(
        self, head: Head | HeadKind | None = None, *, deterministic: bool = False, seed: int | None = None
    ) -> Sampler:
        """A stream of draws: with a seed, its n-th call gets the same in every run. `head` replaces the model's."""
        return Sampler(self, head, deterministic, seed)

    def episode(
        self,
        rows: int = 1,
        *,
        state: Mapping[str, str] | None = None,
        sample: bool = False,
        head: Head | HeadKind | None = None,
        deterministic: bool = False,
        seed: int | None = None,
    ) -> Episode:
        """Has the daemon hold a recurrent model's state, which starts as zeros.

        rows: the environments that step together, each with a state of its own.
        state: for each input that is state, the output that feeds it; unless the model pairs its own.
        sample: steps return what sample() does, not what predict() does. Any of the rest implies it.
        head, deterministic, seed: as for sampler().
        """
        sample = sample or deterministic or head is not None or seed is not None
        return Episode(self, rows, state, sample, head, deterministic, seed)

    def publish(
        self,
        source: Any = None,
        *,
        agent: Agent | None = None,
        vec_normalize: Any = None,
        example: Any = None,
        outputs: Sequence[str] | None = None,
        initializers: Mapping[str, Any] | None = None,
    ) -> int:
        """Swaps in a new version, and returns its number once every later request gets it.

        source: a file or its bytes; a Keras, torch or Stable-Baselines3 model, of which only the weights are sent
            where that is enough; or the state_dict() or get_weights() of one that this client has published.
        agent: replaces the whole of the present one. None keeps it.
        vec_normalize: for a Stable-Baselines3 model. The default is the one that wraps its environment; False for none.
        example, outputs: as for serve(). They are remembered.
        initializers: new values for some of an ONNX graph's initializers, by their names in the graph.
        """
        from predictd._export import Hints

        publisher = self._client._publisher(self._name)
        hints = Hints(example, outputs)
        version, _, identity = publisher.publish(source, hints, agent, vec_normalize, initializers, self._identity())
        self._adopt(identity, version)
        return version

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._client, self._name, self._identity())

    def __deepcopy__(self, memo: object) -> Self:
        # A copy by way of pickling would not keep a private daemon running.
        return self

    def __repr__(self) -> str:
        return f"<predictd.Model {self._name!r} at {self._client.address}>"


def connect(
    address: str | os.PathLike[str] | None = None,
    *,
    timeout: float | None = None,
    wait: Wait = "auto",
    token: str | None = None,
    token_file: str | os.PathLike[str] | None = None,
) -> Client:
    """Connects to a running daemon.

    address: shm:PATH, unix:PATH, tcp:HOST:PORT, or a socket's path for shared memory.
        The default is $PREDICTD_ADDRESS, or else this user's default socket, or else the system's.
    timeout: the most seconds that a call may take.
    wait: how a call waits for its reply.
    token, token_file: for a daemon that asks TCP clients for a token. The default is the file $PREDICTD_TOKEN_FILE.
    """
    token_file = token_file or os.environ.get("PREDICTD_TOKEN_FILE")
    client = Client(os.fspath(address or ""), timeout, wait, token, os.path.abspath(token_file) if token_file else "")
    client._address = client._pool.resolve()
    return client
