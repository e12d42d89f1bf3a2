"""predictd over HTTP beside other inference servers, all under the same client."""

from contextlib import ExitStack

import predictd
from from_python import support
from from_python.support import LOOPBACK, free_port

from suite import endpoint, servers
from suite.bench import Bench
from suite.endpoint import Array
from suite.page import Cell, Figures, onnxruntime_version
from suite.peers import PEERS
from suite.servers import Endpoints

MODELS = ("ppo64", "nature")
HEADER = ["Binary: p50, µs", "p99, µs", "JSON: p50, µs", "p99, µs"]


def start_predictd(bench: Bench, model: str, stack: ExitStack) -> tuple[Endpoints, Array, Array]:
    """Also gives an input, and ONNX Runtime's answer to it."""
    port = free_port()
    server = stack.enter_context(predictd.serve(bench.model(model), listen=f"http:{LOOPBACK}:{port}"))
    (sample,) = support.make_samples(server.model(), 1)
    x, y = sample[0], support.Peer(bench.model(model)).answer(sample)[0]
    return {("predictd", ""): endpoint.kserve_http(port, model, x)}, x, y


def measure(model: str, bench: Bench) -> Figures:
    with ExitStack() as stack:
        binary, x, y = start_predictd(bench, model, stack)
        binary |= servers.start_peers(bench, model, x, y, stack)
        text = {key: endpoint.in_json(one, x) for key, one in binary.items() if not one.is_grpc}
        for one in *binary.values(), *text.values():
            servers.check(one, one.ask(), y)
        forms = [servers.compare(bench, {key: one.load for key, one in form.items()}, 1) for form in (binary, text)]

    ran = [peer for peer in PEERS if peer.name in forms[0]]
    rows: list[list[Cell]] = [[name] for name in forms[0]]
    for row in rows:
        for loads in forms:
            row += loads[str(row[0])][:2] if row[0] in loads else ["", ""]
    rows += [[f"{peer.name} could not be run", *[""] * len(HEADER)] for peer in PEERS if peer not in ran]
    if all(len(loads) > 1 for loads in forms):
        rows.append(["predictd beside the best peer", *(gain for loads in forms for gain in servers.gains(loads)[:2])])
    return Figures([f"`{model}`", *HEADER], rows, [onnxruntime_version(), *(peer.version(bench.peers) for peer in ran)])
