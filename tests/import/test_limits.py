"""Past each limit on models comes a quick refusal that names the key to raise, and raising it helps."""

import io
import resource
import subprocess
import zipfile

import numpy as np
import pytest
from engine.graphs import Graph, floats
from onnx import helper, parser
from support.wire import Client, prediction_frame

from .large_models import KERAS, ONNX, functional, layer, onnx_model
from .test_keras_files import archive

MEBIBYTE = 2**20
MEMORY_CAP, CPU_CAP_S = 1024 * MEBIBYTE, 10


def nested_branches(depth):
    g = Graph()
    x = g.input([1])
    condition, inner = g.Cast(x, to=9), Graph()
    body = inner.graph(inner.Sin(x))
    model = onnx_model(g, g.If(condition, then_branch=body, else_branch=body))
    level = model.graph.node[-1].attribute[0].g
    for i in range(depth - 2):  # in place, as protobuf refuses to copy what is this deep
        level.node[0].CopyFrom(helper.make_node("If", [condition], [level.output[0].name], then_branch=body))
        level = level.node[0].attribute.add(name="else_branch", type=5).g
        level.node.append(helper.make_node("Sin", [x], [f"level{i}"]))
        level.output.add(name=f"level{i}")
    return model


def doubling_functions(depth):
    header = '<domain: "local", opset_import: ["": 17, "local": 1]>'
    calls = [f"{header} f{i} (a) => (b) {{ c = local.f{i + 1}(a) b = local.f{i + 1}(c) }}" for i in range(depth)]
    return parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17, "local": 1]> g (float[1] x) => (float[1] y) { y = local.f0(x) }'
        + "".join([*calls, f"{header} f{depth} (a) => (b) {{ b = Sin(a) }}"])
    )


def sequential(name, *layers, **extra):
    return {"class_name": "Sequential", "config": {"name": name, "layers": list(layers)}, **extra}


def relu(**config):
    return {"class_name": "ReLU", "config": {"name": "relu", "trainable": True, **config}}


def nested_sequentials(depth):
    config = relu(batch_input_shape=[None, 2])
    for i in range(depth):
        config = sequential(f"m{i}", config)
    return archive(config, {"unused": 0})


def shared_sequentials(depth, uses):
    """Each model holds the one before it. The file spells out a shared layer once, so it does not nest."""
    models = [sequential("m0", relu(), shared_object_id=1)]
    for i in range(1, depth):
        models.append(
            sequential(f"m{i}", *[sequential(f"m{i - 1}", shared_object_id=i)] * uses, shared_object_id=i + 1)
        )
    return archive(sequential("all", relu(batch_input_shape=[None, 2]), *models), {"unused": 0})


def padded_archive(size):
    image = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive())) as sound, zipfile.ZipFile(image, "w", zipfile.ZIP_DEFLATED) as padded:
        for name in sound.namelist():
            padded.writestr(name, sound.read(name) + b" " * size * name.startswith("config"))
    return image.getvalue()


def zip_bomb():
    """Its directory says that the last member has almost 4 GiB."""
    image = bytearray(archive())
    entry = image.rindex(b"PK\x01\x02")
    image[entry + 24 : entry + 28] = b"\0\0\0\xff"
    return bytes(image)


def one_node(make, shape=(1,)):
    g = Graph()
    return onnx_model(g, make(g, g.input(shape)))


def long_loop(trips=None):
    """Without a number of trips, its input gives that."""
    body = Graph()
    _, condition, state = body.input([], np.int64), body.input([], np.bool_), body.input([1])
    return one_node(
        lambda g, x: g.Loop(trips or g.Cast(x, to=7), "", x, body=body.graph(body.Identity(condition), body.Sin(state)))
    )


def slow_constant(side):
    image, kernel = [1, 1, 2 * side, 2 * side], [1, 1, side, side]
    return one_node(lambda g, x: g.Add(x, g.Conv(g.ConstantOfShape(image), g.ConstantOfShape(kernel))))


def many_inputs(count):
    g = Graph()
    return onnx_model(g, g.Sum(*(g.input([1]) for _ in range(count))))


def huge_pooling():
    def make(g, x):
        _, places = g.MaxPool(g.ConstantOfShape([1, 1, 2000, 2000]), kernel_shape=[1000, 1000], outputs=2)
        return g.Add(x, g.Cast(places, to=1))

    return one_node(make)


# Each is past a default.
FAR_PAST = {
    "subgraphs": ("max_nesting", lambda: nested_branches(33)),
    "nested models": ("max_nesting", lambda: nested_sequentials(33)),
    "nested JSON": ("max_nesting", lambda: archive("[" * 100_000)),
    "a chain of shared models": ("max_nesting", lambda: shared_sequentials(2000, 1)),
    "doubling models": ("max_nodes", lambda: shared_sequentials(30, 2)),
    "doubling functions": ("max_nodes", lambda: doubling_functions(30)),
    "zip bomb": ("max_unpacked_mb", zip_bomb),
    "tensor": ("max_model_mb", lambda: one_node(lambda g, x: g.Expand(x, [2**31]))),
    "loop": ("max_loop_trips", lambda: long_loop(2**30)),
    "constant": ("max_constants_ms", lambda: slow_constant(1000)),
    "pooled constant": ("max_constants_ms", huge_pooling),
    "rank": ("PREDICTD_MAX_RANK", lambda: one_node(lambda g, x: g.Sin(x), [1] * 17)),
    "Keras rank": (
        "PREDICTD_MAX_RANK",
        lambda: archive(functional([layer("Reshape", "y", "x", target_shape=[1] * 17)])),
    ),
    "inputs": ("PREDICTD_MAX_PORTS", lambda: many_inputs(513)),
}

# The key, a value that is too low, one that is enough, and the model.
ADJUSTABLE = {
    "subgraphs": ("max_nesting", 255, 256, lambda: nested_branches(256)),
    "nested models": ("max_nesting", 99, 100, lambda: nested_sequentials(100)),
    "nodes": ("max_nodes", 199, 200, lambda: ONNX["dense layers"](100)),
    "layers": ("max_nodes", 19, 100, lambda: KERAS["archive"](20)),
    "archive": ("max_unpacked_mb", 1, 2, lambda: padded_archive(MEBIBYTE)),
    "file": ("max_import_mb", 1, 4, lambda: one_node(lambda g, x: g.Add(x, floats(300_000)))),
    "weights": ("max_model_mb", 1, 4, lambda: one_node(lambda g, x: g.Add(x, floats(300_000)))),
    "loop": ("max_loop_trips", 1_999_999, 2_000_000, lambda: long_loop(2_000_000)),
    "constant": ("max_constants_ms", 1, 1000, lambda: slow_constant(100)),
}


def apply_caps():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S, CPU_CAP_S))


@pytest.fixture
def run(build, tmp_path):
    def run_on(model, program, *arguments, **options):
        path = tmp_path / "model"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        command = [build / "bin" / program, *arguments, path]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run_on


@pytest.mark.release
@pytest.mark.parametrize("name", FAR_PAST)
def test_a_refusal_takes_little_memory_and_time(run, name):
    key, make = FAR_PAST[name]
    done = run(make(), "predictd", "--check", preexec_fn=apply_caps)
    assert (done.returncode, key in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("command", [("predictd", "--check"), ("predictctl", "inspect")], ids=lambda words: words[0])
@pytest.mark.parametrize("name", ADJUSTABLE)
def test_each_limit_is_adjustable(run, name, command):
    key, too_low, enough, make = ADJUSTABLE[name]
    refused, accepted = (run(make(), *command, f"--{key.replace('_', '-')}={limit}") for limit in (too_low, enough))
    assert (refused.returncode, f"raise {key}" in refused.stderr) == (1, True), refused.stderr
    assert accepted.returncode == 0, accepted.stderr


@pytest.mark.release
@pytest.mark.parametrize("name", ONNX | KERAS)
def test_memory_grows_with_the_layers_and_no_faster(run, name):
    done = run((ONNX | KERAS)[name](1500), "predictd", "--check", "--max-import-mb=32", "--max-model-mb=16")
    assert done.returncode == 0, done.stderr


def test_a_loop_of_many_trips_holds_up_nobody(start_daemon):
    daemon = start_daemon("--workers=1", f"--max-loop-trips={10**12}")
    with Client(daemon.unix) as slow, Client(daemon.unix) as other:
        slow.publish("loop", file=long_loop().SerializeToString())
        slow.publish("cheap", file=one_node(lambda g, x: g.Neg(x)).SerializeToString())
        slow.send(prediction_frame("loop", np.float32([1e11])))
        assert all(other.predict("cheap", np.float32([i])) == -i for i in range(50))
        daemon.kill()
