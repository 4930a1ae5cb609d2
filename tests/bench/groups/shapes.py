"""Whole concurrent programs, beside Go.

peers/go/workloads/programs.go defines them.
"""

from harness import workloads
from harness.programs import Go, Meson

WORKLOADS = ["sieve", "requests", "broadcast", "forkjoin", "queue", "crawl"]

RUNTIMES = {"ramie": Meson("tests/bench/program_workloads"), "go": Go("workloads")}
PROGRAMS = RUNTIMES.values()


def add_arguments(parser):
    workloads.add_arguments(parser, WORKLOADS, [1, 2])


def run(arguments):
    for processors in arguments.processors:
        workloads.compare(RUNTIMES, arguments.workloads, processors, arguments.rounds)
