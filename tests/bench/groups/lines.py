"""buffered_reader and buffered_writer beside Go's bufio. peers/go/workloads/lines.go defines the workloads."""

import os
import random
import tempfile
from pathlib import Path

from harness import workloads
from harness.programs import BUILD, Go, Meson

RUNTIMES = {"ramie": Meson("tests/bench/line_workloads"), "go": Go("workloads")}
PROGRAMS = RUNTIMES.values()

WORKLOADS = ["short-lines", "long-lines", "socket-short-lines", "socket-long-lines", "frames", "small-writes"]


def add_arguments(parser):
    workloads.add_arguments(parser, WORKLOADS, [1])


def text(shortest, longest):
    """About 1 MiB. No processor can learn where the lines end."""
    lengths = random.Random(1).choices(range(shortest, longest + 1), k=(2 << 20) // (shortest + longest))
    return b"".join(b"[" + b"." * (length - 2) + b"]\n" for length in lengths)


def frames():
    lengths = random.Random(1).choices(range(8, 73), k=25000)
    return b"".join(bytes([length]) + b"[" + b"." * (length - 2) + b"]" for length in lengths)


def run(arguments):
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for name, content in {"short": text(8, 72), "long": text(512, 1536), "frames": frames()}.items():
            Path(folder, name).write_bytes(content)
        os.environ["WORKLOAD_FOLDER"] = folder
        for processors in arguments.processors:
            workloads.compare(RUNTIMES, arguments.workloads, processors, arguments.rounds)
