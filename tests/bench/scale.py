#!/usr/bin/python3
"""Measures aggregators and the report on simulated jobs, and checks their planted answers.

collect: the load generator sends to aggregators on loopback, in real time.
report: it writes runs of several sizes, and each is reported on.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(1, str(Path(__file__).resolve().parent.parent))

from support import load
from support.product import GPUPROF, GPUPROF_MPI, MPI_SETTINGS, words

# Ranks, records a second from each, seconds, ranks in a tensor-parallel group, and stages.
SIZES = [
    (96, 10000, 20, 8, 4),
    (96, 10000, 200, 8, 4),
    (1024, 10000, 20, 8, 4),
    (1024, 10000, 20, 1, 1),
    (1000, 2500, 8, 8, 5),
    (10000, 2500, 8, 8, 5),
]


def usage_of(process):
    """Waits for it. Gives its seconds of processor, and its peak in MiB."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, process.args
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measured(*command, threads=None):
    """Its output, seconds, seconds of processor and peak."""
    settings = MPI_SETTINGS | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    began = time.monotonic()
    process = subprocess.Popen(words(command), stdout=subprocess.PIPE, env=os.environ | settings)
    output = process.stdout.read()
    usage = usage_of(process)
    return output, time.monotonic() - began, *usage


def count_records(answers):
    return sum(rank["records"] for rank in answers["ranks"])


def collect(folder, options):
    job = {"ranks": options.ranks, "rate": options.rate, "length": options.seconds}
    straggler = options.ranks // 3
    with load.aggregators(folder, [([], "127.0.0.1")] * options.aggregators) as (processes, to):
        answers = json.loads(measured(load.LOAD, *to, *load.flags(**job, straggler=straggler))[0])
        usages = [usage_of(process) for process in processes]
    result = json.loads(measured(GPUPROF, "report", folder, "--json")[0])
    seconds = answers["steps"] * answers["step_ns"] / 1e9
    records, errors = count_records(answers), load.clock_errors(result, answers)
    size = sum(path.stat().st_size for path in folder.glob("sources/*"))
    print(f"{records / 1e6:.0f} million records, {records / seconds / 1e6:.2f} million a second")
    print(f"{size / records:.2f} bytes a record on disk")
    for cpu_seconds, mib in usages:
        print(f"an aggregator: {cpu_seconds / seconds:.2f} of a core, {mib:.0f} MiB")
    print(f"the longest that a frame waited: {answers['longest_delivery_ns'] / 1e9:.2f} s")
    for name, values in zip(("error", "bound"), zip(*errors, strict=True), strict=True):
        print(f"clock {name}: median {median(values) / 1e3:.1f} us, most {max(values) / 1e3:.1f}")
    load.assert_answers(result, answers, straggler)
    print("nothing was lost, and the planted answers hold")


def report_on(folder, options, ranks, rate, seconds, tensor, stages):
    job = {"ranks": ranks, "rate": rate, "length": seconds, "tensor": tensor, "stages": stages}
    planted = {"straggler": ranks // 3} | ({"hang": ranks * 7 // 9} if ranks >= 10000 else {})
    answers = load.write(folder, **job, **planted)
    records = count_records(answers) / 1e6
    print(f"{job}: {records:.0f} million records")
    ways = {f"{n} threads": ([GPUPROF], n) for n in options.threads}
    ways |= {f"{n} processes": (["mpirun", "-np", n, *GPUPROF_MPI], 1) for n in options.processes}
    outputs = set()
    for way, (command, threads) in ways.items():
        output, took, _, mib = measured(*command, "report", folder, "--json", threads=threads)
        print(
            f"  {way}: {took:.1f} s, {records / took:.1f} million a second, {mib:.0f} MiB",
            flush=True,
        )
        outputs.add(output)
    (output,) = outputs
    load.assert_answers(json.loads(output), answers, **planted)


def report(folder, options):
    for number, size in enumerate(options.size or SIZES):
        report_on(folder / str(number), options, *size)
    print("all ways gave the same report, and the planted answers hold")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("what", choices=["collect", "report"])
    add("--ranks", type=int, default=1024, help="to collect from")
    add("--rate", type=int, default=10000, help="of records a second, from each of those")
    add("--seconds", type=int, default=20, help="for which they send")
    add("--aggregators", type=int, default=1)
    add("--size", type=int, nargs=5, action="append", help="RANKS RATE SECONDS TENSOR STAGES")
    add("--threads", type=int, nargs="*", default=[1, 2], help="to report with")
    add("--processes", type=int, nargs="*", default=[2], help="likewise, of gpuprof-mpi")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"collect": collect, "report": report}[options.what](Path(scratch) / "run", options)


if __name__ == "__main__":
    main()
