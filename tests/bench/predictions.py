#!/usr/bin/env python3
"""Holds `gpuprof whatif` and `gpuprof compare` against real reruns of the CPU example.

Needs two idle cores. The runs are interleaved, so that a machine that drifts affects all alike.
"""

import argparse
import itertools
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median

MPIRUN = ["mpirun", "--allow-run-as-root", "-np", "2"]


class Bench:
    def __init__(self, build, scratch, flags):
        self.build, self.scratch, self.flags = build, scratch, flags
        self.numbers = itertools.count()

    def record(self, *flags):
        run = self.scratch / str(next(self.numbers))
        agent = [self.build / "bin/gpuprof-agent", "--no-summary", "-o", run]
        job = [*MPIRUN, *agent, self.build / "examples/train_cpu", *self.flags, *flags]
        subprocess.run(job, check=True, capture_output=True, timeout=120)
        return run

    def ask(self, *arguments):
        command = [self.build / "bin/gpuprof", *arguments, "--json"]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    def step_ms(self, run):
        return self.ask("report", run)["steps"]["mean_ns"] / 1e6

    def differ(self, a, b):
        return bool(self.ask("compare", a, b)["runs"][1]["significant"])


def spelled(values):
    return f"{median(values):.2f} ms [{min(values):.2f}, {max(values):.2f}]"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.build, Path(scratch), [f"--steps={options.steps}"])
        usual_ms = bench.step_ms(bench.record())
        stalls = [], *(["--slow-rank=1", f"--slow-ms={round(usual_ms * n)}"] for n in (0.1, 1))
        rounds = [[bench.record(*flags) for flags in stalls] for _ in range(options.rounds)]
        plain, slower, slow = zip(*rounds, strict=True)
        measured = [bench.step_ms(run) for run in plain]
        answers = [bench.ask("whatif", run, "--without-stragglers") for run in slow]
        predicted = [one["predicted_step_ns"] / 1e6 for one in answers]
        print(f"with a slow rank: {spelled([bench.step_ms(run) for run in slow])}")
        print(f"predicted without it: {spelled(predicted)}")
        print(f"run without it: {spelled(measured)}")
        print(f"error of the median: {100 * (median(predicted) / median(measured) - 1):+.1f}%")
        pairs = [bench.differ(a, b) for a, b in itertools.combinations(plain, 2)]
        found = [bench.differ(a, b) for a, b in zip(plain, slower, strict=True)]
        print(f"pairs of reruns called different: {sum(pairs)} of {len(pairs)}")
        print(f"with {stalls[1][1]}: {spelled([bench.step_ms(run) for run in slower])}")
        print(f"called different from the run before: {sum(found)} of {len(found)}")


if __name__ == "__main__":
    main()
