#!/usr/bin/env python3
"""Measures what a package's gpuprof costs on a real GPU, beside bare CUPTI and other profilers.

Needs nvcc, PyTorch, psutil, Nsight Systems and an H200's memory. Prints a table and verdicts for
each workload as it ends, and exits 1 if a target is surely missed or a measurement failed.
OUT/results.json has every turn. Nothing else may use the GPU meanwhile.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parent.parent / "gpu"))

import crew
import footprint
import machine
import psutil
import resting
import timing

# How to measure each, print its figures and judge them.
WORKLOADS = dict.fromkeys(timing.WORKLOADS, (timing.measure, timing.table, timing.verdicts)) | {
    "resting": (resting.measure, resting.table, resting.verdicts),
    "paced": (footprint.measure_paced, footprint.paced_table, footprint.paced_verdicts),
    "disk": (footprint.measure_disk, footprint.disk_table, footprint.disk_verdicts),
    "soak": (footprint.measure_soak, footprint.soak_table, footprint.soak_verdicts),
}
FAILURES = RuntimeError, LookupError, ValueError, OSError, psutil.Error, subprocess.TimeoutExpired


def run(bench, name, options, results):
    """Returns whether the workload failed."""
    measure, table, verdicts = WORKLOADS[name]
    began = time.monotonic()
    results[name] = result = measure(bench, name, options)
    (options.out / "results.json").write_text(json.dumps(results))
    judged = list(verdicts(name, result))
    lines = [f"\n== {name} ({time.monotonic() - began:.0f} s)", *table(result)]
    lines += (f"{word}: {text}" for word, text in judged)
    print(*lines, sep="\n", flush=True)
    with open(options.out / "results.txt", "a") as file:
        print(*lines, sep="\n", file=file)
    return any(word in ("MISSED", "INVALID") for word, _ in judged)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    usual = ["loop", "paced", "gpu-bound", "launch-bound", "resting", "disk"]
    add("--workloads", nargs="+", choices=WORKLOADS, default=usual, help="all but the soak")
    add("--tools", nargs="+", choices=crew.TOOLS, default=crew.TOOLS, help="untraced is implied")
    add("--processes", type=int, help="for each tool with a close target; the others get half")
    add("--crews", type=int, default=1, help="times to start all those processes afresh (1)")
    add("--seconds", type=float, help="of turns, for each workload and crew")
    add("--batch", type=int, default=32, help="sequences in a GPU-bound step (32)")
    options = machine.parse_options(parser)
    options.tools = [tool for tool in crew.TOOLS if tool in ("untraced", *options.tools)]
    return options


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stopped workers must be killed
    results, failed = {"gpu": options.gpu.strip()}, False
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        bench = crew.Bench(options, Path(scratch))
        for name in options.workloads:
            try:
                failed |= run(bench, name, options, results)
            except FAILURES as error:
                print(f"{name} failed: {error!r}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
