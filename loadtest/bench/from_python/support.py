"""What the Python benchmarks share: their options, models, inputs, the peer and the report."""

import argparse
import json
import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

import models
import numpy as np
import onnxruntime
import predictd
from numpy.typing import NDArray
from ort_session import open_session

Sample = tuple[NDArray[Any], ...]  # one array for each input
Loop = Callable[[Sequence[Sample]], object]  # answers each sample in turn
Row = dict[str, Any]

LOOPBACK = "127.0.0.1"
TOLERANCE = 2e-4  # of an output's largest magnitude


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def make_parser(description: str | None, default_models: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(default_models), help="built-in names or ONNX files")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each side of each figure")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def model_files(names: Sequence[str]) -> Iterator[tuple[str, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            yield name, Path(name) if Path(name).is_file() else models.save(name, Path(folder))


def make_samples(model: predictd.Model, count: int, seed: int = 0, length: int = 1) -> list[Sample]:
    """Dense random inputs, of one row. A free axis other than the first has `length` elements."""
    random = np.random.default_rng(seed)

    def draw(port: predictd.Port) -> NDArray[Any]:
        shape = [size or (length if axis else 1) for axis, size in enumerate(port.shape or ())]
        values = random.standard_normal(shape) if port.dtype.kind == "f" else random.integers(0, 2, shape)
        return np.array(values, port.dtype)

    ports = model.inputs
    return [tuple(map(draw, ports)) for _ in range(count)]


class Peer:
    """ONNX Runtime in this process, on one thread, with every graph optimisation."""

    def __init__(self, path: Path | bytes) -> None:
        self.session = open_session(path)
        self.inputs = [port.name for port in self.session.get_inputs()]
        self.outputs = [port.name for port in self.session.get_outputs()]

    def answer(self, sample: Sample) -> list[NDArray[Any]]:
        return list(self.session.run(self.outputs, dict(zip(self.inputs, sample, strict=True))))

    def check(self, samples: Sequence[Sample], predict: Callable[..., Any]) -> None:
        """Raises unless `predict` answers as it does. Of an output that is random, only the form is compared."""
        found = [answer if isinstance(answer, tuple) else (answer,) for answer in starmap(predict, samples)]
        runs = found, map(self.answer, samples), map(self.answer, samples)
        for mine, theirs, again in zip(*(map(np.stack, zip(*run, strict=True)) for run in runs), strict=True):
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0) if theirs.dtype.kind == "f" else 0
            is_random = not np.array_equal(theirs, again, equal_nan=True)
            np.testing.assert_allclose(mine, theirs, rtol=0, atol=1e30 if is_random else TOLERANCE * scale, strict=True)

    def loops(self, example: Sample) -> dict[str, Loop]:
        """Each way to call it. A benchmark takes the fastest."""
        return {"run": self._plain_loop(), "io_binding": self._bound_loop(example)}

    def _plain_loop(self) -> Loop:
        run, names, outputs = self.session.run, self.inputs, self.outputs

        def one_input(samples: Sequence[Sample]) -> None:
            name = names[0]
            for (x,) in samples:
                run(outputs, {name: x})

        def several_inputs(samples: Sequence[Sample]) -> None:
            for sample in samples:
                run(outputs, dict(zip(names, sample)))  # noqa: B905

        return one_input if len(names) == 1 else several_inputs

    def _bound_loop(self, example: Sample) -> Loop:
        """Outputs stay in buffers that the next call overwrites, which spares it a copy that predictd makes."""
        run, binding = self.session.run_with_iobinding, self.session.io_binding()
        inputs, outputs = [array.copy() for array in example], self.answer(example)
        for bind, names, arrays in (
            (binding.bind_input, self.inputs, inputs),
            (binding.bind_output, self.outputs, outputs),
        ):
            for name, array in zip(names, arrays, strict=True):
                bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

        def one_input(samples: Sequence[Sample]) -> object:
            buffer = inputs[0]
            for (x,) in samples:
                buffer[...] = x
                run(binding)
            return outputs

        def several_inputs(samples: Sequence[Sample]) -> object:
            for sample in samples:
                for buffer, x in zip(inputs, sample):  # noqa: B905
                    buffer[...] = x
                run(binding)
            return outputs

        return one_input if len(inputs) == 1 else several_inputs


def loop_of(call: Callable[[Any], object]) -> Loop:
    """Passes it each sample's first input."""

    def loop(samples: Sequence[Sample]) -> None:
        for sample in samples:
            call(sample[0])

    return loop


def predictd_loop(model: predictd.Model) -> Loop:
    def one_input(samples: Sequence[Sample]) -> None:
        for (x,) in samples:
            model.predict(x)

    def several_inputs(samples: Sequence[Sample]) -> None:
        for sample in samples:
            model.predict(*sample)

    return one_input if len(model.inputs) == 1 else several_inputs


def report(rows: Sequence[Row], as_json: bool, **summary: float) -> None:
    if as_json:
        print(json.dumps({"onnxruntime": onnxruntime.__version__, "rows": rows, **summary}))
        return
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, *([_cell(row.get(key, "")) for key in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    for key, value in summary.items():
        print(f"{key}: {value:.2f}")


def _cell(value: object) -> str:
    return f"{value:.{2 if value < 100 else 0}f}" if isinstance(value, float) else str(value)
