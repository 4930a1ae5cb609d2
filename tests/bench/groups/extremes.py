"""Large values, wide selects, a million timers, deep stacks and the like, beside Go.

peers/go/workloads/extremes.go defines them.
"""

from harness import workloads
from harness.programs import Go, Meson

WORKLOADS = [
    "large-values", "wide-select", "timers", "timeouts", "deep-stacks", "many-yielders", "cancel", "cancel-throw",
    "pipeline", "read-mostly", "token-ring",
]

RUNTIMES = {"ramie": Meson("tests/bench/extreme_workloads"), "go": Go("workloads")}
PROGRAMS = RUNTIMES.values()


def add_arguments(parser):
    workloads.add_arguments(parser, WORKLOADS, [1, 2, 8])


def run(arguments):
    for processors in arguments.processors:
        workloads.compare(RUNTIMES, arguments.workloads, processors, arguments.rounds)
