"""A TCP proxy on one core, beside Go's io.Copy. The echo server behind it shares the generator's core."""

import random

from harness import CPUS, load, peers
from harness.programs import Go, Meson
from harness.servers import Server, started

RAMIE = Meson("examples/ramie-proxy")
GO = Go("proxy")
PROGRAMS = [load.GENERATOR, RAMIE, GO, peers.RAMIE_ECHO]

CASES = {"small": (64, 256), "medium": (16384, 64), "bulk": (1 << 20, 8)}


def add_arguments(parser):
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--rounds", type=int, default=20)


def run(arguments):
    with started(peers.ramie_echo("target"), CPUS[-1:]) as target:
        flags = ["--listen", "127.0.0.1:{port}", "--to", f"127.0.0.1:{target.port}"]
        servers = [
            Server("go", GO, ["{port}", target.port]),
            Server("ramie", RAMIE, flags, {"RAMIE_POLLER": "uring"}),
            Server("ramie-epoll", RAMIE, flags, {"RAMIE_POLLER": "epoll"}),
        ]
        for size, connections in map(CASES.get, arguments.cases):
            traffic = load.Load(random.Random(1).randbytes(size), connections)
            load.compare(f"{size:,} bytes each way, connections: {connections}", servers, traffic, arguments.rounds)
