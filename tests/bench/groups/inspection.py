"""What looking inside costs: a dump of 100,000 fibers, and echo with a trace being recorded."""

import dataclasses
import random
import subprocess

from harness import load, peers
from harness.programs import Meson

DUMP = Meson("tests/bench/inspect_dump")
PROGRAMS = [DUMP, load.GENERATOR, peers.RAMIE_ECHO]


def add_arguments(parser):
    parser.add_argument("--rounds", type=int, default=20)


def run(arguments):
    print("\n100,000 fibers, a tenth of them running", flush=True)
    subprocess.run([DUMP.path], check=True)
    plain = peers.ramie_echo("ramie")
    traced = dataclasses.replace(plain, name="traced", environment=plain.environment | {"RAMIE_TRACE": "trace.json"})
    echo = load.Load(random.Random(1).randbytes(64), 256)
    load.compare("64 bytes, connections: 256", [plain, traced], echo, arguments.rounds)
