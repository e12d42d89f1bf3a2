"""Installs and starts the peer servers: each in its own environment, on loopback, with no metrics or access log."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from importlib.metadata import distributions, version
from pathlib import Path
from typing import NamedTuple

from from_python.support import LOOPBACK, free_port

from suite import endpoint
from suite.bench import FOLDER, BenchError, output_of
from suite.endpoint import Array, Endpoint

CORES = len(os.sched_getaffinity(0))
MAX_BATCH = 32
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
SITE = f"lib/python{PYTHON}/site-packages"


@dataclass(frozen=True)
class Stage:
    """Where a peer runs, and what it serves. Its processes end with `stack`."""

    environment: Path
    folder: Path
    model: Path
    x: Array
    y: Array
    stack: ExitStack
    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def start(self, *command: object, threads: int = 1) -> None:
        variables = {
            "BENCH_MODEL": str(self.model),
            "BENCH_THREADS": str(threads),
            "PYTHONPATH": f"{FOLDER / 'peers'}:{FOLDER}",
            "PATH": f"{self.environment / 'bin'}:{os.environ['PATH']}",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self.stack.callback(_stop, process)
        self.processes.append(process)

    def has_failed(self) -> bool:
        return any(process.poll() is not None for process in self.processes)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def start_fastapi(stage: Stage) -> dict[str, Endpoint]:
    flags = [f"--host={LOOPBACK}", "--loop=uvloop", "--http=httptools", "--log-level=warning", "--no-access-log"]
    flags += ["--no-proxy-headers", "--no-server-header", "--no-date-header"]
    endpoints = {}
    for workers, threads in {(1, 1), (CORES, 1), (1, CORES)}:
        port = free_port()
        stage.start("uvicorn", "fastapi_app:app", f"--port={port}", f"--workers={workers}", *flags, threads=threads)
        endpoints[f"{workers} workers of {threads} threads"] = endpoint.raw_http(port, stage.x)
    return endpoints


def start_mlserver(stage: Stage) -> dict[str, Endpoint]:
    """The model runs in the server's own process, which spares each request two queues."""
    folder, port = stage.new_folder(), free_port()
    settings = {"host": LOOPBACK, "grpc_port": port, "http_port": free_port(), "parallel_workers": 0}
    settings |= {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
    (folder / "settings.json").write_text(json.dumps(settings))
    variants = {"single": {}, "batched": {"max_batch_size": MAX_BATCH // 2, "max_batch_time": 0.001}}
    for name, batching in variants.items():
        (folder / name).mkdir()
        model = {"name": name, "implementation": "mlserver_model.Model", **batching}
        (folder / name / "model-settings.json").write_text(json.dumps(model))
    stage.start("mlserver", "start", folder)
    element = struct.pack("<I", stage.x.nbytes) + stage.x.tobytes()
    return {name: endpoint.kserve_grpc(port, name, "BYTES", [1], element) for name in variants}


def _write_triton_model(stage: Stage, folder: Path, instances: int) -> None:
    version_folder = shutil.copytree(FOLDER / "peers", folder / "1")  # its Python ignores $PYTHONPATH
    shutil.copy(FOLDER / "ort_session.py", version_folder)
    (version_folder / "triton_model.py").rename(version_folder / "model.py")
    (folder / "config.pbtxt").write_text(f"""
        backend: "python"
        max_batch_size: {MAX_BATCH}
        input {{ name: "x", data_type: TYPE_FP32, dims: {list(stage.x.shape[1:])} }}
        output {{ name: "y", data_type: TYPE_FP32, dims: {list(stage.y.shape[1:])} }}
        instance_group {{ kind: KIND_CPU, count: {instances} }}
        dynamic_batching {{}}
    """)


def start_triton(stage: Stage) -> dict[str, Endpoint]:
    """Runs the wheel's server itself: PyTriton's wrapper would add a hop to another process."""
    home, repository = stage.environment / SITE / "pytriton" / "tritonserver", stage.new_folder()
    backend = stage.new_folder() / "python"
    backend.mkdir()
    for file in (*home.glob("backends/python/*"), *home.glob(f"python_backend_stubs/{PYTHON}/*")):
        (backend / file.name).symlink_to(file)
    http, grpc, endpoints = free_port(), free_port(), {}
    for instances in {1, CORES}:
        name = f"instances{instances}"
        _write_triton_model(stage, repository / name, instances)
        endpoints[f"HTTP, {name}"] = endpoint.kserve_http(http, name, stage.x)
        endpoints[f"gRPC, {name}"] = endpoint.kserve_grpc(grpc, name, "FP32", stage.x.shape, stage.x.tobytes())
    stage.start(
        home / "bin" / "tritonserver",
        *(f"--model-repository={repository}", f"--backend-directory={backend.parent}"),
        *(f"--http-address={LOOPBACK}", f"--http-port={http}", f"--http-thread-count={CORES}"),
        *(f"--grpc-address={LOOPBACK}", f"--grpc-port={grpc}"),
        *("--allow-metrics=false", "--allow-sagemaker=false", "--allow-vertex-ai=false"),
        *("--disable-auto-complete-config", "--log-info=false"),
    )
    return endpoints


class Peer(NamedTuple):
    name: str
    packages: Sequence[str]
    start: Callable[[Stage], dict[str, Endpoint]]  # gives a request for each of the settings that are worth trying

    def environment(self, folder: Path) -> Path:
        return folder / self.name.lower()

    def version(self, folder: Path) -> str:
        package = next(iter(distributions(name=self.packages[0], path=[str(self.environment(folder) / SITE)])))
        return f"{self.packages[0]} {package.version}"


PEERS = [
    Peer("Triton", ["nvidia-pytriton"], start_triton),
    Peer("MLServer", ["mlserver"], start_mlserver),
    Peer("FastAPI", ["fastapi", "uvicorn[standard]", "orjson"], start_fastapi),
]


def install(folder: Path) -> None:
    """A peer that cannot be installed is left out, and the tables then say so."""
    for peer in PEERS:
        environment, wanted = peer.environment(folder), [*peer.packages, f"onnxruntime=={version('onnxruntime')}"]
        record = environment / "installed.txt"
        if record.exists() and record.read_text().split() == wanted:
            continue
        print(f"Installing {peer.name} in {environment}", flush=True)
        try:
            output_of(sys.executable, "-m", "venv", environment)
            output_of(environment / "bin" / "pip", "install", "--quiet", *wanted, timeout=None)
            record.write_text("\n".join(wanted))
        except BenchError as error:
            print(f"bench: cannot install {peer.name}: {error}", file=sys.stderr)
