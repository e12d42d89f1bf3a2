"""What the daemon says about its models and itself. native/describe.c supplies the fields in this order."""

from typing import Any, NamedTuple

import numpy as np

from predictd._agent import HEAD_KINDS, HeadKind


class Port(NamedTuple):
    """An input or output, as its model declares it."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None  # None for a free dimension, or if the model does not say


class ModelInfo(NamedTuple):
    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    version: int
    size: int  # bytes of weights
    graph: int  # a hash of the graph, without the weights' values
    head: HeadKind | None
    is_stateful: bool  # it needs an episode, and its ports leave out the state


class WorkerStatus(NamedTuple):
    cpu: int | None  # the core that it is pinned to
    arenas_locked: bool
    arena_bytes: int
    connections: int
    busy_ns: int
    serves_http: bool  # the HTTP thread, which comes last if there is one


class ModelStatus(NamedTuple):
    """Totals since the daemon started."""

    name: str
    version: int
    requests: int
    errors: int
    rows: int
    batches: int
    compute_ns: int
    queued: int  # at this moment
    queue_times: tuple[tuple[int, int, int], ...]  # a histogram: (low_ns, high_ns, count)
    compute_times: tuple[tuple[int, int, int], ...]


class Status(NamedTuple):
    version: str
    kernels: str
    pid: int
    uptime_ms: int
    resident_bytes: int
    episodes: int
    workers: tuple[WorkerStatus, ...]
    models: tuple[ModelStatus, ...]


def read_model(fields: tuple[Any, ...]) -> ModelInfo:
    name, inputs, outputs, version, size, graph, head, is_stateful = fields
    return ModelInfo(
        name, _read_ports(inputs), _read_ports(outputs), version, size, graph, HEAD_KINDS[head], is_stateful
    )


def read_status(fields: tuple[Any, ...]) -> Status:
    *totals, workers, models = fields
    return Status._make([*totals, tuple(map(WorkerStatus._make, workers)), tuple(map(ModelStatus._make, models))])


def _read_ports(ports: tuple[Any, ...]) -> tuple[Port, ...]:
    return tuple(Port(name, np.dtype(dtype), shape) for name, dtype, shape in ports)
