#!/usr/bin/env python3
"""Checks sensors, memory and rooflines on one real GPU, and times what sampling costs.

Prints a line for each check, and exits 1 if any failed. OUT has the runs, and the roofline's chart.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, stdev

import machine
import psutil

MIB = 2**20
HOPPER = 9.0  # the first to tell its activity
# The report's key, nvidia-smi's name, what its unit is in the report's, and the tolerance.
WITNESSED = [
    ("utilisation_pct", "utilization.gpu", 1, 0.15),
    ("memory_used_bytes", "memory.used", MIB, 0.01),
    ("temperature_c", "temperature.gpu", 1, 0.1),
    ("power_w", "power.draw", 1, 0.15),
    ("power_limit_w", "enforced.power.limit", 1, 0.001),
    ("sm_clock_mhz", "clocks.sm", 1, 0.05),
    ("memory_clock_mhz", "clocks.mem", 1, 0.001),
]


class Bench:
    def __init__(self, package, program, out):
        self.package, self.program, self.out = package, program, out

    def words(self, name, *arguments, flags=()):
        agent = self.package.agent, "-o", self.out / name, "--no-summary", *flags
        return [*agent, self.program, *arguments]

    @contextmanager
    def job(self, *words):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen(machine.limited(90, *words), **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()


def sensors(bench):
    names = ",".join(name for _, name, _, _ in WITNESSED)
    seen = []
    with bench.job(*bench.words("load", "load", 10)) as job:
        job.stdout.readline()
        for _ in range(18):
            time.sleep(0.4)
            line = machine.call(
                "nvidia-smi", f"--query-gpu={names}", "--format=csv,noheader,nounits"
            )
            seen.append([float(value) for value in line.split(",")])
        job.wait()
    result = bench.package.report(bench.out / "load", "--all")
    (gpu,) = result["gpus"]
    for (key, _, unit, tolerance), values in zip(WITNESSED, zip(*seen, strict=True), strict=True):
        theirs = unit * mean(values)
        yield abs(gpu[key] / theirs - 1) <= tolerance, f"{key} {gpu[key]}, nvidia-smi {theirs:.1f}"
    watts = gpu["energy_j"] / (result["covered_ns"] / 1e9)
    yield abs(watts / gpu["power_w"] - 1) < 0.15, f"the energy makes {watts:.0f} W"
    active = gpu["tensor_active_pct"]
    capability = machine.call("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
    yield (
        float(capability) < HOPPER if active is None else active > 50,
        f"tensor activity {active}%",
    )


def memory(bench):
    machine.call(*bench.words("memory", "memory"))
    (row,) = bench.package.report(bench.out / "memory", "--all")["memory"]
    yield row["peak_bytes"] == 137 * MIB + 1000, f"{row}"


def doctor(bench):
    said = machine.call(bench.package.gpuprof, "doctor", "-o", bench.out)
    fine = [line.split()[1] for line in said.splitlines() if line.startswith("ok ")]
    yield {"GPUs", "CUPTI", "sensors"} <= set(fine), said


def roofline(bench):
    files = "--save", bench.out / "roofs.csv", "--svg", bench.out / "roofs.svg"
    words = bench.package.gpuprof, "roofline", "--json", *files, "--", bench.program, "roofs"
    result = json.loads(machine.call(*words))
    names = [row["name"] for row in result["kernels"]]
    yield len(names) == 2 and not result["warnings"], f"{names}, {result['warnings']}"
    for bound, flops in ("DRAM", 2 * 2**26), ("tensor fp16", 2 * 4096**3):
        (row,) = (row for row in result["kernels"] if row["bound"] == bound)
        near = 70 < row["attained_pct"] <= 100
        yield near and row["flops"] == flops, f"{bound}: {row['attained_pct']}%, {row['flops']}"


def find_drainer(run):
    """It is a fork of the agent, and the only one with threads."""
    for process in psutil.process_iter(["cmdline", "num_threads"]):
        words = process.info["cmdline"] or [""]
        if (
            words[0].endswith("gpuprof-agent")
            and str(run) in words
            and process.info["num_threads"] > 1
        ):
            return process
    raise RuntimeError("found no drainer")


def cost(bench):
    """An idle job's agent samples the GPU, and is stopped in every other turn of a busy one."""
    unsampled = bench.words("launches", "launches", 0.5, flags=["--sample-every=0"])
    with bench.job(*bench.words("idle", "idle", 80)), bench.job(*unsampled) as job:

        def turn():
            job.stdin.write("\n")
            return float(job.stdout.readline())

        for _ in range(6):
            turn()
        drainer, added = find_drainer(bench.out / "idle"), []
        try:
            for number in range(30):
                times = {}
                for sampled in (True, False) if number % 2 else (False, True):
                    drainer.send_signal(signal.SIGCONT if sampled else signal.SIGSTOP)
                    times[sampled] = turn()
                added.append(100 * (times[True] / times[False] - 1))
        finally:
            drainer.send_signal(signal.SIGCONT)
    error = 2 * stdev(added) / len(added) ** 0.5
    yield mean(added) < error, f"sampling adds {mean(added):+.2f}% +- {error:.2f} to a launch"


def main():
    checks = {check.__name__: check for check in (memory, sensors, doctor, roofline, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    options = machine.parse_options(parser)
    with tempfile.TemporaryDirectory() as scratch:
        program, source = Path(scratch) / "device_job", machine.TESTS / "gpu/jobs/device_job.cu"
        machine.call("nvcc", "-arch=native", "-o", program, source, "-lcublas", "-lcuda")
        bench = Bench(machine.Package(options.package, Path(scratch)), program, options.out)
        return int(sum(machine.attempt(checks[name], bench) for name in options.only) > 0)


if __name__ == "__main__":
    sys.exit(main())
