"""Reading a cached file, beside Go and a bare pread loop. peers/go/workloads/files.go defines the workloads."""

import os
import tempfile

from harness import workloads
from harness.programs import BUILD, Go, Meson

RUNTIMES = {
    "ramie": Meson("tests/bench/file_workloads"),
    "go": Go("workloads"),
    "floor": Meson("tests/bench/pread_workloads"),
}
PROGRAMS = RUNTIMES.values()


def add_arguments(parser):
    parser.add_argument("--folder", default=BUILD, help="on the file system to measure")
    workloads.add_arguments(parser, ["read-64", "read-4k", "open-read-close"], [1])


def run(arguments):
    with tempfile.NamedTemporaryFile(dir=arguments.folder) as file:
        file.write(b"".join(bytes([block % 256]) * 4096 for block in range(1024)))
        file.flush()
        os.environ["WORKLOAD_FILE"] = file.name
        for processors in arguments.processors:
            workloads.compare(RUNTIMES, arguments.workloads, processors, arguments.rounds)
