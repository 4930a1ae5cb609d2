"""TCP echo on one core, beside raw io_uring and epoll loops, Go, Tokio and Asio.

Ratios are to the first server, and above 1 is better. The generator has one core too and can be the limit, so the
CPU that the server spends on a request is the figure to compare. Any of --size, --connections, --rate, --churn
and --bulk runs that one case in place of them all.
"""

import random

from harness import load, peers

RAMIE = {
    "ramie": peers.ramie_echo("ramie"),
    "ramie-epoll": peers.ramie_echo("ramie-epoll", poller="epoll"),
    "ramie-stackless": peers.ramie_echo("ramie-stackless", "--stackless"),
    "ramie-timeout": peers.ramie_echo("ramie-timeout", "--idle-timeout", "60"),
}
USUAL_SERVERS = ["floor", "ramie", "epoll", "ramie-epoll", "go", "tokio", "asio"]
PROGRAMS = [load.GENERATOR, peers.RAMIE_ECHO, *peers.ECHO_PEERS.values()]

BULK = 256 << 10
CASES = [
    *({"size": size, "connections": connections} for size in (64, 1024, 16384) for connections in (64, 1000, 10000)),
    {"connections": 1},
    {"connections": 64, "rate": 1000},
    {"connections": 256, "rate": 50000},
    {"connections": 16, "churn": True},
    {"connections": 64, "rate": 10000, "bulk": 4},
]


def add_arguments(parser):
    parser.add_argument("--size", type=int, help="bytes in a message (64)")
    parser.add_argument("--connections", type=int, help="(256)")
    parser.add_argument("--rate", type=int, help="requests a second, whatever the server does")
    parser.add_argument("--churn", action="store_true", help="connect, exchange one message and close")
    parser.add_argument("--bulk", type=int, help="further connections, which send 256 KiB at a time")
    parser.add_argument("--only", nargs="+", choices=[*RAMIE, *peers.ECHO_PEERS], default=USUAL_SERVERS)
    parser.add_argument("--rounds", type=int, default=20)


def run_case(arguments, size=64, connections=256, rate=0, churn=False, bulk=0):
    title = f"{size:,} bytes, connections: {connections:,}"
    title += f", {rate:,} requests a second" * bool(rate) + ", a new one for each request" * churn
    title += f", and {bulk} more in bulk, whose latency does not count" * bool(bulk)
    depth = BULK // size if bulk else 1
    servers = [RAMIE.get(name) or peers.echo_peer(name, min(size * depth, 65536)) for name in arguments.only]
    message = random.Random(1).randbytes(size)
    traffic = load.Load(message, connections + bulk, depth=depth, light=connections * bool(bulk), rate=rate, churn=churn)
    load.compare(title, servers, traffic, arguments.rounds)


def run(arguments):
    asked = {key: value for key in ("size", "connections", "rate", "churn", "bulk") if (value := getattr(arguments, key))}
    for case in [asked] if asked else CASES:
        run_case(arguments, **case)
