"""What the benchmark groups share: building programs, running servers, loading them, and printing tables."""

import os

CPUS = sorted(os.sched_getaffinity(0))


class BenchmarkError(Exception):
    """A program misbehaved, so there is no figure to report."""


def pinned(cpus, command):
    """The command, confined to those CPUs. Every runtime measured here sizes itself by that mask."""
    return ["taskset", "--cpu-list", ",".join(map(str, cpus)), *map(str, command)]


def print_table(headings, rows):
    """Prints the first column flush left and the others flush right."""
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    for name, *cells in lines:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
