"""Resident memory plus page tables for an idle echo connection, and an idle server's wakeups."""

from harness import idle, peers

MESSAGE = b"." * 63 + b"\n"

SERVERS = [
    peers.ramie_echo("ramie"),
    peers.ramie_echo("ramie-stackless", "--stackless"),
    peers.ramie_echo("ramie-epoll", poller="epoll"),
    *(peers.echo_peer(name, len(MESSAGE)) for name in ("go", "tokio", "asio")),
]
PROGRAMS = [server.program for server in SERVERS]


def add_arguments(parser):
    names = [server.name for server in SERVERS]
    parser.add_argument("--connections", type=int, default=10000)
    parser.add_argument("--only", nargs="+", choices=names, default=names)


def run(arguments):
    servers = [server for server in SERVERS if server.name in arguments.only]
    idle.compare(servers, arguments.connections, MESSAGE, MESSAGE)
