#!/usr/bin/env python3
"""Runs a package's gpuprof-sweep over rank counts and over DDP's settings, and checks the reports.

Needs PyTorch, Open MPI and a GPU, which the ranks share. Leaves the reports as OUT/scaling.txt and
OUT/compare.txt, and exits 1 if a check fails.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import machine

ALL_SECONDS, SCALING_SECONDS, RUN_SECONDS = 330, 70, 40
BATCH, PASSES = 2048, 4
NETWORK = ["--steps=30", "--layers=8", "--width=1024"]
CONFIGURATIONS = {
    "bucket-25": [],
    "bucket-1": ["--arg=--bucket-mib=1"],
    "accumulate": [f"--arg=--accumulate={PASSES}", f"--work-per-step={2 * PASSES * BATCH}"],
    "fp16": ["--arg=--fp16"],
}
VERSIONS = {
    "gpuprof": r"\d+\.\d+\.\d+",
    "NCCL": r"2\.\d+\.\d+",
    "CUDA driver": r"\d\d\.\d",
    "CUPTI": r"\d\d\.\d( Update \d)?",
}


def sweep(package, out, seconds, *arguments):
    options = [f"--launcher-arg={word}" for word in machine.MPIRUN[1:]]
    options += [f"--output={out}", f"--timeout={RUN_SECONDS}"]
    machine.call(package.sweep, *options, *arguments, seconds=max(1, int(seconds)))
    shutil.copy(out / "report.txt", out.with_suffix(".txt"))
    return json.loads((out / "report.json").read_text())


def check_replicates(study, count):
    runs = {row["name"]: row["runs"] for row in study["configurations"]}
    yield list(runs.values()) == [3] * count, f"replicates {runs}"
    steps = [row["steps"] for row in study["runs"]]
    yield all(10 <= found <= 30 for found in steps), f"steps after warm-up {steps}"
    mixed = [text for text in study["warnings"] if "taken for replicates" in text]
    yield not mixed, f"replicates that differ in their set-up {mixed}"


def check_setup(package, run, versions):
    setup = {row["name"]: row["value"] for row in package.report(run)["setup"]}
    for name, pattern in versions.items():
        found = setup.get(f"{name} version")
        yield bool(re.fullmatch(pattern, found or "")), f"{name} version {found}"
    hosts = setup.get("NCCL_HOSTID", "")  # the program sets it, after its start
    yield hosts.count("|") == 1, f"NCCL_HOSTID {hosts}"
    yield "NCCL_PROFILER_PLUGIN" not in setup, "gpuprof's plugin is no part of the set-up"


def scaling(package, out, seconds):
    job = [package.examples / "train", *NETWORK, "--bucket-mib=8", f"--batch={{{BATCH}/ranks}}"]
    study = sweep(package, out, seconds, "--ranks=1,2,4", f"--work-per-step={BATCH}", *job)
    yield from check_replicates(study, 3)
    found = {row["world_size"]: row["efficiency"] for row in study["configurations"]}
    yield list(found) == [1, 2, 4], f"sizes {list(found)}"
    yield 1 == found[1] > found[2] > found[4] > 0, f"efficiency falls on one GPU {found}"
    yield from check_setup(package, out / "runs/ranks-2-1", VERSIONS | {"MPI": r"Open MPI [\d.]+"})


def compare(package, out, seconds):
    options = ["--ranks=2", f"--work-per-step={2 * BATCH}"]
    for name, changes in CONFIGURATIONS.items():
        options += [f"--config={name}", *changes]
    job = [sys.executable, package.examples / "ddp.py", *NETWORK, f"--batch={BATCH}", "--nvtx"]
    study = sweep(package, out, seconds, *options, *job, "--bucket-mib=25")
    yield from check_replicates(study, len(CONFIGURATIONS))
    rows = {row["name"]: row for row in study["configurations"]}
    yield rows["bucket-25"]["verdict"] == "baseline", "bucket-25 is the baseline"
    row = rows["accumulate"]
    yield row["speedup"] > 1, f"accumulation gives more throughput: {row['speedup']:.2f} times"
    setup = {(row["setting"], row["configuration"]): row["value"] for row in study["setup"]}
    for name, setting in (
        ("bucket-1", "bucket sizes"),
        ("accumulate", "passes a step"),
        ("fp16", "bucket types"),
    ):
        own, base = setup.get((setting, name)), setup.get((setting, "bucket-25"))
        yield own != base, f"{name}: {setting} {own}, against {base}"
    others = {name for name, _ in setup if name.startswith("NCCL_") or name.endswith("version")}
    yield not others, f"variables and versions that differ {sorted(others)}"
    yield from check_setup(package, out / "runs/bucket-25-1", VERSIONS)


def main():
    deadline = time.monotonic() + ALL_SECONDS
    options = machine.parse_options(argparse.ArgumentParser(description=__doc__))
    with tempfile.TemporaryDirectory() as scratch:
        package = machine.Package(options.package, Path(scratch))
        failures = machine.attempt(scaling, package, options.out / "scaling", SCALING_SECONDS)
        seconds = deadline - time.monotonic()
        failures += machine.attempt(compare, package, options.out / "compare", seconds)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
