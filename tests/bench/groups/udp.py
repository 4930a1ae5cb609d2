"""UDP echo on one core, beside Go. ramie-udp takes batches; "ramie-single" is the same with one datagram to a call."""

from harness import load
from harness.programs import Go, Meson
from harness.servers import Server

RAMIE = Meson("examples/ramie-udp")
GO = Go("udp_echo")
PROGRAMS = [load.GENERATOR, RAMIE, GO]

SERVERS = [
    Server("go", GO, ["{port}"], speaks_udp=True),
    Server("ramie", RAMIE, ["--listen", "127.0.0.1:{port}"], speaks_udp=True),
    Server("ramie-single", RAMIE, ["--listen", "127.0.0.1:{port}", "--batch", "1"], speaks_udp=True),
]


def add_arguments(parser):
    parser.add_argument("--rounds", type=int, default=20)


def run(arguments):
    for clients in (1, 64):
        load.compare(f"64 bytes, clients: {clients}", SERVERS, load.Load(bytes(range(64)), clients), arguments.rounds)
