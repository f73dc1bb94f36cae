#!/usr/bin/env python3
"""Records one DDP job with a package's gpuprof and then with torch.profiler, and compares them.

Needs PyTorch, Open MPI and a GPU that nothing else uses. Exits 1 if the two disagree.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import machine

STEPS, EARLY_STEPS = 12, 2  # the second come before torch.profiler starts
FLAGS = [f"--steps={STEPS}", "--layers=4", "--width=2048", "--batch=4096", "--nvtx"]


def record(traces, *agent):
    settings = ["env", f"PYTHONPATH={machine.TESTS.parent / 'examples'}"]
    job = [sys.executable, machine.TESTS / "gpu/jobs/witnessed.py", traces, *FLAGS]
    machine.call(*machine.MPIRUN, "-np", 2, *settings, *agent, *job)


def compare(ours, theirs):
    for table, keys, amount in (
        ("kernels", ["name"], "launches"),
        ("collectives", ["op", "ranks", "bytes"], "count"),
        ("copies", ["kind", "link", "bytes"], "count"),
    ):
        own, other = (
            {tuple(row[key] for key in keys): row[amount] for row in report[table]}
            for report in (ours, theirs)
        )
        yield bool(own) and own == other, f"{table}: {sum(own.values())}, {sum(other.values())}"
    for own, other in zip(ours["ranks"], theirs["ranks"], strict=True):
        off = 100 * (own["compute_ns"] / other["compute_ns"] - 1)
        yield abs(off) <= 3, f"compute ns: {own['compute_ns']}, {other['compute_ns']}: {off:+.2f}%"


def main():
    options = machine.parse_options(argparse.ArgumentParser(description=__doc__))
    run, traces = options.out / "run", options.out / "traces"
    traces.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        package = machine.Package(options.package, Path(scratch))
        record("-", package.agent, "-o", run)
        record(traces)
        ours = package.report(run, f"--steps={EARLY_STEPS + 2}-{EARLY_STEPS + STEPS - 1}")
        theirs = package.report(traces, f"--steps=2-{STEPS - 1}")
    return int(machine.attempt(compare, ours, theirs) > 0)


if __name__ == "__main__":
    sys.exit(main())
