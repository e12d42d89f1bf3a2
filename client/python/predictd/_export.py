"""What the exporters of Keras models and torch modules have in common."""

import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from predictd._daemon import PROGRAMS
from predictd._errors import Error, ModelError


class Weights(NamedTuple):
    """New values for a graph's initializers, and what the framework computes with them."""

    values: tuple[tuple[str, Any], ...]
    probe_inputs: tuple[Any, ...] = ()
    probe_outputs: tuple[Any, ...] = ()


class Layout(Protocol):
    """Where a network's weights went in the graph that it was exported to."""

    def read(self, network: Any) -> Weights | None:
        """None unless the network would export to the same graph."""

    def restore(self, weights: Any) -> Any:
        """A copy of the exported network that has these bare weights. Raises ModelError unless they all match."""


class Hints(NamedTuple):
    """What the caller says about a network. None where they do not."""

    example: Any = None
    outputs: Sequence[str] | None = None


class Export(NamedTuple):
    file: bytes
    probe: Weights  # with no values
    layout: Layout
    hints: Hints  # those that it used


def import_file(path: Path) -> bytes:
    """Makes one flat ONNX model of a file and those beside it, since the daemon opens none for a publisher."""
    done = subprocess.run([Path(PROGRAMS, "predictd-import"), path], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        reason = done.stderr.decode(errors="replace").strip() or f"the importer ended with status {done.returncode}"
        raise ModelError(f"cannot load {path}: {reason}")
    return done.stdout


@contextmanager
def explaining(action: str, network: object) -> Iterator[None]:
    """Turns a framework's failure into a ModelError."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]  # torch wraps the cause in pages of advice
        raise ModelError(f"cannot {action} the {type(network).__name__}: {reason}") from error


def without_probe(weights: Iterable[tuple[str, Any]]) -> Weights:
    """The one check that is left for a network whose outputs the daemon cannot be asked to reproduce."""
    for name, value in weights:
        if value.dtype.kind == "f" and np.isnan(value).any():
            raise ModelError(f'the weight "{name}" holds a NaN')
    return Weights(())


def needs_example(network: object) -> ModelError:
    return ModelError(f"cannot tell what the {type(network).__name__} takes; pass example=, a batch of its inputs")
