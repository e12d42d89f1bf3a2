"""Two replicas behind the shipped HAProxy settings, all on loopback."""

import contextlib
import http.client
import json
import os
import pwd
import socket
import ssl
import subprocess
from pathlib import Path

from support.daemon import eventually
from support.wire import Client

CONFIG = Path(__file__).resolve().parents[2] / "config"
TOKEN = "predict-0123456789"


class Replica:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        self.http, self.tcp = cluster.reserve_address(), cluster.reserve_address()
        self.start()

    def start(self):
        listen = [f"--listen=tcp:{self.tcp}", f"--listen=http:{self.http}"]
        self.daemon = self.cluster.start_daemon("--workers=1", *listen, *self.cluster.arguments)

    def status(self):
        with Client(self.daemon.unix) as client:
            return client.status()

    def requests(self, model):
        return next(each.requests for each in self.status().models if each.name == model)

    def await_verdict(self, verdict):
        """Waits until the balancer's latest word on it is UP, or DOWN."""

        def latest():
            return self.cluster.log().rpartition(f"Server replicas/{self.name} is ")[2]

        eventually(lambda: latest().startswith(verdict))


class Cluster(contextlib.ExitStack):
    """`https` and `tunnel` are the addresses for HTTP clients and for predictd's own."""

    def start(self, start_daemon, folder, *arguments):
        self.start_daemon, self.folder = start_daemon, folder
        self.token_file, self.certificate = folder / "token", folder / "certificate.pem"
        self.token_file.write_text(TOKEN)
        self.arguments = [f"--token-file={self.token_file}", *arguments]
        self.replicas = a, b = Replica(self, "a"), Replica(self, "b")
        self.https, tls, self.tunnel = (self.reserve_address() for _ in range(3))

        self.make_certificate()
        servers = {"A_HTTP": a.http, "A_TCP": a.tcp, "B_HTTP": b.http, "B_TCP": b.tcp}
        self.run_haproxy(
            "haproxy.cfg", tls, CERTIFICATE=self.certificate, HTTP_ADDRESS=self.https, TCP_ADDRESS=tls, **servers
        )
        balancer = {"BALANCER_ADDRESS": tls, "BALANCER_NAME": "balancer.test", "AUTHORITIES": self.certificate}
        self.run_haproxy("haproxy-tunnel.cfg", self.tunnel, LOCAL_ADDRESS=self.tunnel, **balancer)

    def reserve_address(self):
        """While a socket is bound and does not listen, only those who ask for its port by number can have it."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def make_certificate(self):
        command = "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=balancer.test"
        names = ["-addext", "subjectAltName=DNS:balancer.test,IP:127.0.0.1"]
        files = ["-out", self.certificate, "-keyout", f"{self.certificate}.key"]
        subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)

    def run_haproxy(self, file, last_address, **settings):
        settings["RUN_AS"] = pwd.getpwuid(os.geteuid()).pw_name
        with open(self.folder / "log", "ab") as log:
            process = subprocess.Popen(
                ["/usr/sbin/haproxy", "-db", "-f", CONFIG / file], stderr=log, env=os.environ | settings
            )
        self.callback(process.wait)
        self.callback(process.kill)

        def is_listening():
            assert process.poll() is None, self.log()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", int(last_address.split(":")[1]))) == 0

        eventually(is_listening)

    def log(self):
        return (self.folder / "log").read_text()

    def connect_http(self):
        trust = ssl.create_default_context(cafile=self.certificate)
        return self.enter_context(
            contextlib.closing(http.client.HTTPSConnection(self.https, timeout=60, context=trust))
        )


def infer(connection, model, x, token=TOKEN, is_binary=False, **parameters):
    """Gives the status and the JSON of the answer."""
    tensor = {"name": "obs", "datatype": "FP32", "shape": x.shape}
    tensor |= {"parameters": {"binary_data_size": x.nbytes}} if is_binary else {"data": x.tolist()}
    body = json.dumps({"inputs": [tensor], "parameters": parameters}).encode()
    headers = {"Authorization": f"Bearer {token}"}
    if is_binary:
        headers["Inference-Header-Content-Length"] = str(len(body))
        body += x.tobytes()
    connection.request("POST", f"/v2/models/{model}/infer", body, headers)
    response = connection.getresponse()
    return response.status, json.load(response)
