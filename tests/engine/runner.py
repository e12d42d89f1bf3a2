"""Runs models on the engine alone, with no daemon, through the program that runner.c makes."""

import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import helper

LOAD, COMPILE, RUN, TIME, LIST_OPERATORS = range(5)
FROM_FLAT_ONNX, FROM_BYTES, FROM_PATH = range(3)
ISAS = ["best", "avx512", "avx2", "portable"]  # each is a cap, so all work on any CPU
MATHS = ["reproducible", "blas"]
BAD_INPUT, BAD_MODEL = 1, 3


class Refused(Exception):
    """The importer or the engine gave an error."""

    def __init__(self, message, code):
        super().__init__(message)
        self.code = code


class Crashed(Exception):
    """The program died. The next call starts another."""


@dataclass
class Step:
    name: str
    op: str
    kernel: str
    shape: tuple
    flops: int


@dataclass
class Plan:
    compile_ns: int
    samples: int  # in the request that it was compiled for
    network_size: int
    sample_size: int
    is_random: bool
    why_whole: str
    outputs: list  # of (dtype, shape, is_shared)
    steps: list

    @property
    def splits_rows(self):
        return not self.why_whole


class Engine:
    """Holds one network and one plan at a time."""

    def __init__(self, build):
        self.program = Path(build) / "bin" / "engine-runner"
        self.process = None
        self.plan = None
        self.load_ns = self.pauses = 0

    def run(self, model, arrays, *, samples=1, seed=0, **options):
        """Load a model and answer one request. With `samples`, that many copies are batched, and the last is given."""
        self.load(model, **options)
        return self.predict_together([arrays] * samples, seed=seed)[-1]

    def load(
        self,
        model,
        *,
        isa="best",
        math="reproducible",
        assume_rows=False,
        memory_limit=2**31,
        loop_limit=0,
        imported=True,
    ):
        """Take a ModelProto or a path. With imported=False, the importer neither checks nor flattens it."""
        if isinstance(model, (str, Path)):
            source, blob = FROM_PATH, bytes(Path(model))
        else:
            source, blob = FROM_BYTES if imported else FROM_FLAT_ONNX, model.SerializeToString()
        self._ask(LOAD, ISAS.index(isa), MATHS.index(math), assume_rows, memory_limit, loop_limit, source, blob)
        self.load_ns = self._word()

    def compile(self, shapes):
        self._ask(COMPILE, len(shapes), *(word for shape in shapes for word in (len(shape), *shape)))
        head = [self._word() for _ in range(5)]
        why_whole = self._text()
        outputs = [
            (helper.tensor_dtype_to_np_dtype(self._word()), self._words(), self._word()) for _ in range(self._word())
        ]
        steps = [
            Step(self._text(), self._text(), self._text(), self._words(), self._word()) for _ in range(self._word())
        ]
        self.plan = Plan(*head, why_whole, outputs, steps)
        return self.plan

    def predict(self, arrays, *, seed=0):
        return self.predict_together([arrays], seed=seed)[0]

    def predict_together(self, requests, *, seed=0):
        """Answer requests of equal shapes in one run, as a batcher would."""
        plan = self.compile([np.shape(array) for array in requests[0]])
        stacks = [np.stack(arrays) for arrays in zip(*requests, strict=True)]
        typed = (part for stack in stacks for part in (helper.np_dtype_to_tensor_dtype(stack.dtype), stack.tobytes()))
        if plan.samples:
            self._ask(RUN, plan.samples * len(requests), seed, *typed)
            self.pauses = self._word()
        outputs = [self._output(*port, len(requests)) for port in plan.outputs]
        return [[output[i, ...] for output in outputs] for i in range(len(requests))]

    def time(self, repeats):
        """Repeat the last run. Give its mean nanoseconds, and each step's with the cost of reading the clock."""
        self._ask(TIME, repeats)
        return self._word() / repeats, [ns / repeats for ns in self._words()]

    def operators(self):
        """Give (name, domain, note, is_public) for each row of the operator table."""
        self._ask(LIST_OPERATORS)
        return [(self._text(), self._text(), self._text(), self._word()) for _ in range(self._word())]

    def close(self):
        """Fail if the program did, as it does when a sanitizer finds a leak."""
        process, self.process = self.process, None
        if process:
            process.communicate()
            if process.returncode:
                raise Crashed(f"{self.program.name} ended with status {process.returncode}")

    def _output(self, dtype, shape, is_shared, requests):
        data = np.frombuffer(self._blob(), dtype) if self.plan.samples else np.zeros(shape if is_shared else 0, dtype)
        if is_shared:
            return np.stack([data.reshape(shape)] * requests)
        if self.plan.splits_rows:
            shape = (self.plan.samples * shape[0], *shape[1:])
        return data.reshape(requests, *shape)

    def _ask(self, *parts):
        if not self.process:
            self.process = subprocess.Popen([self.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for part in parts:
            is_blob = isinstance(part, bytes)
            self.process.stdin.write(struct.pack("Q", len(part)) + part if is_blob else struct.pack("Q", part))
        self.process.stdin.flush()
        if code := self._word():
            raise Refused(self._text(), code)

    def _read(self, size):
        data = self.process.stdout.read(size)
        if len(data) < size:
            self.close()
            raise Crashed(f"{self.program.name} ended early")
        return data

    def _word(self):
        return struct.unpack("q", self._read(8))[0]

    def _blob(self):
        return self._read(self._word())

    def _words(self):
        return tuple(np.frombuffer(self._blob(), np.int64).tolist())

    def _text(self):
        return self._blob().decode(errors="replace")
