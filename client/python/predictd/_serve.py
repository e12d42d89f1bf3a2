"""Serves models from a daemon that belongs to this process."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from predictd._agent import Agent
from predictd._client import Client, Wait
from predictd._daemon import Daemon
from predictd._errors import SettingError

_LARGEST_FRAME_MB = 2046


class Server(Client):
    """A private daemon and a client of it, made by serve().

    The daemon ends with close(), with this process, or once neither the server nor any of its models is referenced.
    """

    def __init__(self, daemon: Daemon, timeout: float | None, wait: Wait) -> None:
        super().__init__(f"shm:{daemon.socket}", timeout, wait)
        self._daemon = daemon

    @property
    def pid(self) -> int:
        return self._daemon.pid

    def log(self) -> str:
        """What the daemon has logged so far."""
        return self._daemon.read_log()

    def close(self) -> None:
        """Stops the daemon, unless this is a forked child of the process that started it."""
        super().close()
        self._daemon.stop()


def serve(
    *models: Any,
    name: str | None = None,
    example: Any = None,
    outputs: Sequence[str] | None = None,
    agent: Agent | None = None,
    vec_normalize: Any = None,
    timeout: float | None = None,
    wait: Wait = "auto",
    listen: str | Sequence[str] = (),
    **settings: object,
) -> Server:
    """Starts a private daemon, and returns once it has loaded the models.

    models: ONNX or Keras files; Keras, torch or Stable-Baselines3 models; or dicts of those by name.
        With none, the daemon starts empty, for publish().
    name: for a single model. The default is a file's name without its extension, or "model".
    example: a batch of what a torch module or subclassed Keras model is called with: an array, or a tuple or dict.
        To give each model its own, pass (model, example) pairs.
    outputs: names for a torch module's outputs. The default is its dict's keys, or "output0", "output1" and so on.
    agent, vec_normalize: as for Model.publish(). A VecNormalize may also follow its model in `models`.
    timeout, wait: as for connect(). The daemon waits in the same way.
    listen: addresses besides the private socket.
    settings: the daemon's other flags, such as workers=2, window_us=20 or config="predictd.yaml".
    """
    if len(models) == 2 and vec_normalize is None and _is_vec_normalize(models[-1]):
        models, vec_normalize = models[:1], models[-1]
    if name is not None and (len(models) != 1 or isinstance(models[0], Mapping)):
        raise SettingError("name= is for a single model; name several in a dict")

    flags = [f"--listen={address}" for address in ([listen] if isinstance(listen, str) else listen)]
    settings["wait"] = None if wait == "auto" else wait
    if not listen and settings.get("config") is None:  # only this user can call, so let them publish large models
        settings.setdefault("max_frame_mb", _LARGEST_FRAME_MB)
    flags += [f"--{key.replace('_', '-')}={text}" for key, value in settings.items() for text in _flag_values(value)]
    options = {"example": example, "outputs": outputs, "agent": agent, "vec_normalize": vec_normalize}
    files, others = _sort_out(_with_names(models, name), options)
    daemon = Daemon([*flags, "--", *files])
    try:
        # Not through the server, whose timeout is meant for predictions.
        with Client(f"shm:{daemon.socket}", None, wait) as loader:
            for model_name, (model, own_options) in others.items():
                loader.publish(model_name, model, **own_options)
        server = Server(daemon, timeout, wait)
    except BaseException:
        daemon.stop(patience=0)
        raise
    server._publishers = loader._publishers
    for publisher in server._publishers.values():
        publisher.pool = server._pool
    return server


def _flag_values(value: object) -> list[str]:
    """One for each time that the flag is given."""
    if isinstance(value, list | tuple | set | range):
        return list(map(str, value))
    return [] if value is None else [str(value).lower() if isinstance(value, bool) else str(value)]


def _with_names(models: Sequence[Any], name: str | None) -> Iterator[tuple[str | None, Any]]:
    for model in models:
        yield from model.items() if isinstance(model, Mapping) else [(name, model)]


def _is_vec_normalize(value: object) -> bool:
    from predictd._publish import is_instance

    return is_instance(value, "stable_baselines3.common.vec_env", "VecNormalize")


def _absolute(file: str | os.PathLike[str]) -> str:
    """pathlib is slow to import, and abspath() would resolve a ".." without regard to links."""
    path = os.path.expanduser(file)
    return (path if os.path.isabs(path) else os.path.join(os.getcwd(), path)).rstrip("/") or "/"


def _sort_out(
    models: Iterator[tuple[str | None, Any]], options: dict[str, Any]
) -> tuple[list[str], dict[str, tuple[Any, dict[str, Any]]]]:
    """The daemon's [NAME=]FILE arguments, and what to publish once it runs."""
    files, others, names = [], {}, set()
    for name, model in models:
        if name is not None and (not isinstance(name, str) or not name or {"=", "/"} & set(name)):
            raise SettingError(f'a model\'s name must be text without "=" or "/", not {name!r}')
        path = _absolute(model) if isinstance(model, str | os.PathLike) else None
        served_as = name or (os.path.splitext(os.path.basename(path))[0] if path else "model")
        if served_as in names:
            raise SettingError(f'two models are named "{served_as}"; name them in a dict')
        names.add(served_as)
        if path and options["agent"] is None and options["vec_normalize"] is None:
            files.append(f"{name}={path}" if name else path)
        elif isinstance(model, tuple) and len(model) == 2:
            key = "vec_normalize" if _is_vec_normalize(model[1]) else "example"
            others[served_as] = model[0], options | {key: model[1]}
        else:
            others[served_as] = model, options
    return files, others
