#!/usr/bin/env python3
"""Holds `gpuprof whatif` or `gpuprof compare` against real reruns of an example trainer.

Needs an idle machine. The runs are interleaved, so that a machine that drifts affects all alike.
"""

import argparse
import itertools
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median


class Bench:
    def __init__(self, options, scratch):
        self.options, self.scratch, self.numbers = options, scratch, itertools.count()
        self.usual_ms = self.step_ms(self.record())

    def record(self, *flags):
        run = self.scratch / str(next(self.numbers))
        launcher = ["mpirun", "--allow-run-as-root", "-np", str(self.options.ranks)]
        agent = [self.options.bin / "gpuprof-agent", "--no-summary", "-o", run]
        job = [*launcher, *agent, *self.options.trainer, *flags]
        subprocess.run(job, check=True, capture_output=True, timeout=120)
        return run

    def stall(self, share):
        return f"--slow-rank={self.options.ranks - 1}", f"--slow-ms={round(share * self.usual_ms)}"

    def interleave(self, *variants):
        rounds = [[self.record(*flags) for flags in variants] for _ in range(self.options.rounds)]
        return zip(*rounds, strict=True)

    def ask(self, *arguments):
        command = [self.options.bin / "gpuprof", *arguments, "--json"]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    def step_ms(self, run):
        return self.ask("report", run)["steps"]["mean_ns"] / 1e6

    def count_different(self, pairs):
        found = [bool(self.ask("compare", *pair)["runs"][1]["significant"]) for pair in pairs]
        return f"{sum(found)} of {len(found)} pairs called different"


def spelled(values):
    return f"{median(values):.2f} ms [{min(values):.2f}, {max(values):.2f}]"


def whatif(bench):
    plain, slow = bench.interleave([], bench.stall(1))
    answers = [bench.ask("whatif", run, "--without-stragglers") for run in slow]
    predicted = [one["predicted_step_ns"] / 1e6 for one in answers]
    measured = list(map(bench.step_ms, plain))
    print(f"with a slow rank: {spelled(list(map(bench.step_ms, slow)))}")
    print(f"predicted without it: {spelled(predicted)}")
    print(f"run without it: {spelled(measured)}")
    print(f"error of the median: {100 * (median(predicted) / median(measured) - 1):+.1f}%")


def compare(bench):
    changes = bench.stall(0.1), (*bench.stall(3), "--slow-every=20")
    plain, *changed = bench.interleave([], *changes)
    different = bench.count_different(itertools.combinations(plain, 2))
    print(f"reruns: {spelled(list(map(bench.step_ms, plain)))}; {different}")
    for flags, runs in zip(changes, changed, strict=True):
        different = bench.count_different(itertools.product(plain, runs))
        print(f"{' '.join(flags)}: {spelled(list(map(bench.step_ms, runs)))}; {different}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("check", choices=["whatif", "compare"])
    parser.add_argument("bin", type=Path, help="the folder of gpuprof and gpuprof-agent")
    parser.add_argument("trainer", nargs=argparse.REMAINDER, help="train or train_cpu, with flags")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"whatif": whatif, "compare": compare}[options.check](Bench(options, Path(scratch)))


if __name__ == "__main__":
    main()
