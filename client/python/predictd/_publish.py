"""Turns what a caller publishes into an update. It imports no framework that the caller has not."""

import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from predictd import _keras, _native
from predictd._agent import Agent, pack_agent
from predictd._errors import InputError, ModelError, SettingError, UnknownModelError
from predictd._export import Export, Hints, Layout, Weights, explaining, import_file

File = bytes | NDArray[np.uint8]


class Published(NamedTuple):
    version: int
    graph: int
    identity: bytes


def is_instance(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _is_sb3(source: object) -> bool:
    return is_instance(source, "stable_baselines3.common.base_class", "BaseAlgorithm") or is_instance(
        source, "stable_baselines3.common.policies", "BasePolicy"
    )


def _read_whole(path: Path) -> File:
    file = _native.read_whole_model(path)
    return import_file(path) if file is None else file


class Publisher:
    """Publishes under one name, and remembers the last export, so that later ones need send only weights."""

    def __init__(self, pool: _native.Pool, name: str) -> None:
        self.pool, self._name = pool, name
        self._lock, self._lock_owner = threading.RLock(), os.getpid()
        self._hints = Hints()
        self._layout: Layout | None = None
        self._identity = b""  # of the version that it last published
        self._graph = 0  # that the layout belongs to
        self._sb3_agent: Agent | None = None  # if the layout is a Stable-Baselines3 model's

    def publish(
        self,
        source: Any,
        hints: Hints,
        agent: Agent | None,
        vec_normalize: Any,
        initializers: Mapping[str, Any] | None,
        base: bytes,
    ) -> Published:
        """`base` is the identity of the version that initializers or an agent alone build on, if the caller has one."""
        if self._lock_owner != os.getpid():  # a thread that fork() left behind may hold it
            self._lock, self._lock_owner = threading.RLock(), os.getpid()
        if vec_normalize is not None and not _is_sb3(source):
            raise SettingError("vec_normalize= goes with a Stable-Baselines3 model; others take an Agent's normalize=")
        if initializers is not None and source is not None:
            raise SettingError("initializers= change the graph that is served, so they cannot go with another model")
        with self._lock:
            if source is None or isinstance(source, str | os.PathLike | bytes):
                return self._publish_file(source, hints, agent, initializers or {}, base)
            if _is_sb3(source):
                return self._publish_sb3(source, hints, agent, vec_normalize)
            if isinstance(source, Mapping | list):
                source = self._restore(source)
            return self._publish_network(source, hints, agent)

    def _send(
        self, file: File | None, weights: Weights, graph: int, agent: Agent | None, base: bytes = b""
    ) -> Published:
        values, inputs, outputs = weights
        known = base, self._identity  # libpredictd knows only what went through one connection of the pool
        sent = Published(
            *self.pool.publish(self._name, file, values, graph, pack_agent(agent), inputs, outputs, *known)
        )
        self._identity = sent.identity
        return sent

    def _publish_file(
        self, source: Any, hints: Hints, agent: Agent | None, initializers: Mapping[str, Any], base: bytes
    ) -> Published:
        if source is None and agent is None and not initializers:
            raise SettingError("publish() needs a model, weights or an agent")
        if hints.outputs is not None:
            raise SettingError("outputs= names those of a torch module; a file has names of its own")
        file = source if isinstance(source, bytes | None) else _read_whole(Path(source).expanduser().absolute())
        if file is not None and len(file) == 0:
            raise ModelError("the model file is empty")
        published = self._send(file, Weights(tuple(initializers.items())), 0, agent, base)
        if file is not None:
            self._layout = self._sb3_agent = None
        return published

    def _publish_sb3(self, model: Any, hints: Hints, agent: Agent | None, vec_normalize: Any) -> Published:
        from predictd import _sb3

        if agent is not None or hints.outputs is not None:
            raise SettingError("a Stable-Baselines3 model brings its own agent and outputs")
        before = self._sb3_agent
        parts = _sb3.take_apart(model, vec_normalize, hints.example, self._hints.example if before else None)
        if vec_normalize is None and before and before.normalize and not parts.agent.normalize:
            raise ModelError("the version before has a VecNormalize; pass vec_normalize= again, or False to drop it")
        published = self._update(parts.network, parts.agent) or self._replace(parts.network, parts.hints, parts.agent)
        self._sb3_agent = parts.agent
        return published

    def _publish_network(self, network: Any, hints: Hints, agent: Agent | None) -> Published:
        keeps_names = hints.outputs is None or list(hints.outputs) == list(self._hints.outputs or ())
        keeps_inputs = hints.example is None or _outline(hints.example) == _outline(self._hints.example)
        published = self._update(network, agent) if keeps_names and keeps_inputs else None
        return published or self._replace(network, hints, agent)

    def _restore(self, weights: Any) -> Any:
        if self._layout is None or self._sb3_agent:
            raise ModelError(
                f'bare weights cannot be matched to "{self._name}", since exporters rename, merge and transpose them; '
                + ("publish the model itself" if self._layout else "publish the model itself from this client first")
            )
        with explaining("load", weights):
            return self._layout.restore(weights)

    def _update(self, network: Any, agent: Agent | None) -> Published | None:
        """Sends the weights alone. None if they might not be enough, or the daemon finds that they are not.

        Bad weights fail the probe of the whole export too, which is then an error.
        """
        with explaining("run", network):
            weights = self._layout.read(network) if self._layout else None
        if weights:
            with suppress(InputError, ModelError, UnknownModelError):
                return self._send(None, weights, self._graph, agent)
        return None

    def _replace(self, network: Any, hints: Hints, agent: Agent | None) -> Published:
        with explaining("export", network):
            export = self._export(network, hints)
        published = self._send(export.file, export.probe, 0, agent)
        self._layout, self._graph, self._hints, self._sb3_agent = (
            export.layout,
            published.graph,
            export.hints,
            None,
        )
        return published

    def _export(self, network: Any, hints: Hints) -> Export:
        # Keras comes first: on its torch back end, a model is a torch module too.
        if keras := _keras.package_of(network):
            return _keras.export(keras, network, hints, self._hints)
        if is_instance(network, "torch.nn", "Module"):
            from predictd import _torch

            return _torch.export(network, hints, self._hints)
        raise ModelError(
            f"expected a model file, or a Keras, torch or Stable-Baselines3 model; not {type(network).__name__}"
        )


def _outline(example: Any) -> Any:
    """The shapes of a batch's rows."""
    if isinstance(example, tuple | Mapping):
        items = example.items() if isinstance(example, Mapping) else enumerate(example)
        return [(key, _outline(item)) for key, item in items]
    return None if example is None else tuple(np.shape(example))[1:]
