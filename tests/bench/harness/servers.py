"""Starting and stopping servers on loopback, and reading what the kernel knows about them."""

import contextlib
import os
import re
import socket
import ssl
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from . import CPUS, BenchmarkError, pinned

TRUSTING_CLIENT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TRUSTING_CLIENT.check_hostname = False
TRUSTING_CLIENT.verify_mode = ssl.CERT_NONE


@dataclass
class Server:
    """How to start a server. "{port}" in an argument stands for the port that it is given."""

    name: str
    program: object
    arguments: list
    environment: dict = field(default_factory=dict)
    speaks_http: bool = False
    speaks_udp: bool = False
    speaks_tls: bool = False


@dataclass
class Running:
    server: Server
    port: int
    pid: int

    def connect(self):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=10)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return TRUSTING_CLIENT.wrap_socket(connection) if self.server.speaks_tls else connection

    def probe(self):
        """Raises ConnectionRefusedError until the server is there."""
        kind = socket.SOCK_DGRAM if self.server.speaks_udp else socket.SOCK_STREAM
        with socket.socket(type=kind) as client:
            client.settimeout(10)
            client.connect(("127.0.0.1", self.port))
            if self.server.speaks_udp:
                client.send(b"?")
                client.recv(1)

    def cpu_seconds(self):
        return time.clock_gettime((~self.pid << 3) | 2)  # What clock_getcpuclockid(3) gives.

    def memory(self):
        """Resident bytes plus page tables."""
        return 1024 * (total(f"/proc/{self.pid}/smaps_rollup", "Rss") + total(f"/proc/{self.pid}/status", "VmPTE"))

    def context_switches(self):
        threads = Path(f"/proc/{self.pid}/task").glob("*/status")
        return sum(total(status, "(?:non)?voluntary_ctxt_switches") for status in threads)


def total(path, key):
    return sum(map(int, re.findall(rf"^{key}:\s+(\d+)", Path(path).read_text(), re.MULTILINE)))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until_listening(running, process):
    give_up = time.monotonic() + 10
    while process.poll() is None and time.monotonic() < give_up:
        with contextlib.suppress(ConnectionRefusedError):
            return running.probe()
        time.sleep(0.005)
    raise BenchmarkError(f"{running.server.name} did not start")


@contextlib.contextmanager
def started(server, cpus=CPUS[:1]):
    """Runs the server in a scratch folder, by default on the first CPU alone."""
    port = free_port()
    command = [server.program.path, *(str(word).replace("{port}", str(port)) for word in server.arguments)]
    environment = os.environ | server.environment
    with tempfile.TemporaryDirectory() as scratch:
        with subprocess.Popen(pinned(cpus, command), env=environment, cwd=scratch, stdout=subprocess.DEVNULL) as process:
            try:
                running = Running(server, port, process.pid)
                wait_until_listening(running, process)
                yield running
            finally:
                process.kill()
