"""TLS echo on one core, beside Go's crypto/tls: TLS 1.3, a P-256 certificate, X25519 and AES-128-GCM on both.

A handshake is followed by one exchange of 64 bytes and a close. The generator does as much cryptography as the
server and is often the limit, so compare the CPU that a server spends on a request. "ramie" has the system's OpenSSL,
and "ramie-new-openssl" is the same program with conda-forge's, where micromamba can fetch that.
"""

import random
import tempfile

from harness import idle, load, peers
from harness.programs import Go, Meson, from_conda_forge
from harness.servers import Server

RAMIE = Meson("tests/bench/tls_echo")
GO = Go("tls_echo")
PROGRAMS = [load.GENERATOR, RAMIE, GO]

ADDRESS = "127.0.0.1:{port}"
SMALL = b"." * 63 + b"\n"
LOADS = {
    "small": load.Load(SMALL, 64),
    "large": load.Load(random.Random(1).randbytes(16384), 64),
    "handshake": load.Load(SMALL, 16, churn=True),
    "resumption": load.Load(SMALL, 16, churn=True, resume=True),
}
CASES = [*LOADS, "idle"]


def add_arguments(parser):
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--rounds", type=int, default=20)


def servers(identity, message):
    flags = [ADDRESS, *identity]
    yield Server("go", GO, [*flags, max(4096, len(message))], speaks_tls=True)
    yield Server("ramie", RAMIE, flags, speaks_tls=True)
    if library := from_conda_forge("openssl=3", "openssl3", "lib/libssl.so.3"):
        yield Server("ramie-new-openssl", RAMIE, flags, {"LD_LIBRARY_PATH": str(library.parent)}, speaks_tls=True)


def run(arguments):
    with tempfile.TemporaryDirectory() as folder:
        identity = peers.make_identity(folder)
        for case in arguments.cases:
            if case == "idle":
                stackless = Server("ramie-stackless", RAMIE, [ADDRESS, *identity, "stackless"], speaks_tls=True)
                idle.compare([*servers(identity, SMALL), stackless], 1000, SMALL, SMALL)
                continue
            traffic = LOADS[case]
            title = f"{case}: {len(traffic.request):,} bytes, connections: {traffic.connections}"
            load.compare(title, servers(identity, traffic.request), traffic, arguments.rounds)
