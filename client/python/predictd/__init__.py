"""Calls neural networks in a predictd daemon, faster than running them in this process.

>>> model = predictd.serve("policy.keras").model()
>>> action = model.predict_one(observation)
"""

from predictd._acting import Episode, Sampler
from predictd._agent import Agent, Bounds, Head, Normalize
from predictd._client import Client, Model, connect
from predictd._errors import (
    DeniedError,
    EpisodeError,
    Error,
    InputError,
    ModelError,
    OverloadedError,
    SettingError,
    TimedOutError,
    UnavailableError,
    UnknownModelError,
)
from predictd._info import ModelInfo, ModelStatus, Port, Status, WorkerStatus
from predictd._native import Pending
from predictd._native import version as __version__
from predictd._serve import Server, serve

__all__ = [
    "Agent",
    "Bounds",
    "Client",
    "DeniedError",
    "Episode",
    "EpisodeError",
    "Error",
    "Head",
    "InputError",
    "Model",
    "ModelError",
    "ModelInfo",
    "ModelStatus",
    "Normalize",
    "OverloadedError",
    "Pending",
    "Port",
    "Sampler",
    "Server",
    "SettingError",
    "Status",
    "TimedOutError",
    "UnavailableError",
    "UnknownModelError",
    "WorkerStatus",
    "__version__",
    "connect",
    "serve",
]
