"""The scheduler and synchronisation, beside Go, Tokio and Boost.Fiber.

peers/go/workloads/sched.go defines the workloads. Boost.Fiber always runs on one thread.
"""

from harness import workloads
from harness.programs import Go, Meson, Rust

WORKLOADS = [
    "spawn", "yield", "pingpong", "mpmc", "select", "mutex", "skynet", "sleep", "compute", "blocking", "blocking-burst",
]

RUNTIMES = {
    "ramie": Meson("tests/bench/sched_workloads"),
    "go": Go("workloads"),
    "tokio": Rust("tokio_workloads"),
    "boost.fiber": Meson("tests/bench/boost_fiber_workloads"),
}
PROGRAMS = RUNTIMES.values()


def add_arguments(parser):
    workloads.add_arguments(parser, WORKLOADS, [1, 2])
    parser.add_argument("--only", nargs="+", choices=RUNTIMES, default=RUNTIMES, help="the runtimes to measure")


def run(arguments):
    runtimes = {name: RUNTIMES[name] for name in arguments.only}
    results = {n: workloads.compare(runtimes, arguments.workloads, n, arguments.rounds) for n in arguments.processors}
    if "compute" in arguments.workloads and {1, 2} <= results.keys():
        one, two = results[1]["compute"], results[2]["compute"]
        print("\ncompute, 2 P against 1:", ", ".join(f"{name} {one[name] / two[name]:.2f}x" for name in one))
