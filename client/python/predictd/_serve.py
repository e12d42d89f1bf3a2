"""Serves models from a daemon that belongs to this process."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from predictd._client import Client, Wait
from predictd._daemon import Daemon
from predictd._errors import SettingError
from predictd._export import export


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
    timeout: float | None = None,
    wait: Wait = "auto",
    listen: str | Sequence[str] = (),
    **settings: object,
) -> Server:
    """Starts a private daemon, and returns once it has loaded the models.

    models: ONNX or Keras files, Keras models, torch modules, or dicts of those by name.
    name: for a single model. The default is a file's name without its extension, or "model".
    example: a batch of what a torch module or subclassed Keras model is called with: an array, or a tuple or dict.
        To give each model its own, pass (model, example) pairs.
    timeout, wait: as for connect(). The daemon waits in the same way.
    listen: addresses besides the private socket.
    settings: the daemon's other flags, such as workers=2, window_us=20 or config="predictd.yaml".
    """
    if not models and settings.get("config") is None:
        raise SettingError("serve() needs a model or a config file")
    if name is not None and (len(models) != 1 or isinstance(models[0], Mapping)):
        raise SettingError("name= is for a single model; name several in a dict")

    flags = [f"--listen={address}" for address in ([listen] if isinstance(listen, str) else listen)]
    settings["wait"] = None if wait == "auto" else wait
    flags += [f"--{key.replace('_', '-')}={_flag_value(value)}" for key, value in settings.items() if value is not None]
    with tempfile.TemporaryDirectory(prefix="predictd-") as folder:
        files = [
            _file_argument(model_name, model, example, Path(folder, str(index)))
            for index, (model_name, model) in enumerate(_with_names(models, name))
        ]
        return Server(Daemon([*flags, "--", *files]), timeout, wait)


def _flag_value(value: object) -> str:
    if isinstance(value, list | tuple | set | range):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _with_names(models: Sequence[Any], name: str | None) -> Iterator[tuple[str | None, Any]]:
    for model in models:
        yield from model.items() if isinstance(model, Mapping) else [(name, model)]


def _file_argument(name: str | None, model: Any, example: Any, scratch: Path) -> str:
    """The daemon's [NAME=]FILE argument. A model in memory is saved under the name `scratch`."""
    if name is not None and (not isinstance(name, str) or not name or {"=", "/"} & set(name)):
        raise SettingError(f'a model\'s name must be text without "=" or "/", not {name!r}')
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser().absolute()
        return f"{name}={path}" if name else str(path)
    if isinstance(model, tuple) and len(model) == 2:
        model, example = model
    return f"{name or 'model'}={export(model, example, scratch)}"
