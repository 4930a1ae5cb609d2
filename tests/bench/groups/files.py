"""Reading a cached file, beside Go. peers/go/workloads/files.go defines the workloads."""

import os
import tempfile

from harness import workloads
from harness.programs import BUILD, Go, Meson

RUNTIMES = {"ramie": Meson("tests/bench/file_workloads"), "go": Go("workloads")}
PROGRAMS = RUNTIMES.values()


def add_arguments(parser):
    parser.add_argument("--folder", default=BUILD, help="on the file system to measure")
    parser.add_argument("--rounds", type=int, default=3)


def run(arguments):
    with tempfile.NamedTemporaryFile(dir=arguments.folder) as file:
        file.write(b"".join(bytes([block % 256]) * 4096 for block in range(1024)))
        file.flush()
        os.environ["WORKLOAD_FILE"] = file.name
        workloads.compare(RUNTIMES, ["read-64", "read-4k", "open-read-close"], 1, arguments.rounds)
