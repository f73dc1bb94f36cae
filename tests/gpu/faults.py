#!/usr/bin/env python3
"""Hangs and kills real NCCL jobs of 4 ranks on one GPU, and checks what gpuprof makes of them.

Prints a line for each check, and exits 1 if any failed. OUT/NAME has the job's run and log.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import machine

BUSY_SECONDS = 4


class Trial:
    def __init__(self, package, program, folder):
        self.package, self.program = package, program
        self.run, self.log = folder / "run", folder / "log.txt"
        folder.mkdir()

    @contextmanager
    def job(self, *arguments):
        agent = [self.package.agent, "-o", self.run, self.program, *arguments]
        words = machine.limited(90, *machine.MPIRUN, "-np", 4, *machine.OWN_HOST, *agent)
        with tempfile.TemporaryDirectory() as own, self.log.open("w") as log:
            settings = {"OMPI_MCA_orte_tmpdir_base": own, "OMPI_MCA_mpi_yield_when_idle": "1"}
            files = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            with subprocess.Popen(words, env=machine.ENVIRONMENT | settings, **files) as process:
                try:
                    yield process
                finally:
                    process.terminate()

    def await_line(self, phrase, seconds):
        began = time.monotonic()
        while phrase not in self.log.read_text():
            if time.monotonic() - began > seconds:
                raise RuntimeError(f"the log has no {phrase!r} after {seconds} s")
            time.sleep(0.05)
        return time.monotonic() - began

    def stall(self, **expected):
        self.await_line("rank 2 goes wrong", 45)  # a dozen processes take 15 s to start CUDA
        delay = self.await_line("gpuprof: Stalled", 12)
        lines = [line for line in self.log.read_text().splitlines() if "Stalled" in line]
        yield len(lines) == 1 and delay < 10, f"the log has {lines} after {delay:.1f} s"
        for command in "report", "top":
            stuck = json.loads(machine.call(self.package.gpuprof, command, self.run, "--json"))
            found = [{key: row[key] for key in expected} for row in stuck["stuck"] or []]
            yield found == [expected], f"{command}: stuck in {found}"
        screen = machine.call(self.package.gpuprof, "top", self.run, "--once")
        self.log.with_name("top.txt").write_text(screen)


def hang(trial):
    with trial.job("absent", 50):
        yield from trial.stall(op="allreduce", sequence=57, missing_ranks=[2])
    stuck = trial.package.report(trial.run)["stuck"]
    yield [row["waiting_ranks"] for row in stuck] == [[0, 1, 3]], f"once it is ended: {stuck}"


def pause(trial):
    with trial.job("absent", 9) as job:
        yield job.wait() == 0, f"status {job.returncode}"
    result = trial.package.report(trial.run, "--all")
    cleared = [(row["sequence"], row["last_rank"]) for row in result["cleared_stalls"]]
    yield (result["stuck"], cleared) == ([], [(57, 2)]), f"cleared {result['cleared_stalls']}"
    count = sum(row["count"] for row in result["collectives"] if row["op"] == "allreduce")
    yield count == 77, f"{count} of 77 allreduces"


def mismatch(trial):
    with trial.job("mismatch", 50):
        yield from trial.stall(op="allreduce", sequence=57, mismatched=True)


def unsent(trial):
    with trial.job("unsent", 50):
        yield from trial.stall(sequence=1, waiting_ranks=[3], missing_ranks=[2])


def killed(trial, mode="killed"):
    with trial.job(mode, BUSY_SECONDS) as job:
        job.wait()
    ended = int(trial.log.read_text().split("ended ")[1].split()[0])
    result = trial.package.report(trial.run, "--all")
    kept = sum(row["launches"] for row in result["kernels"] if "doomed" in row["name"])
    lost = BUSY_SECONDS * (1 - kept / ended)
    yield 0 <= lost < 1, f"{kept} of {ended} kernels kept: the last {lost:.2f} s are lost"
    ranks = result["ranks"]
    yield len(ranks) == 4 and not ranks[1]["complete"], "all are reported; rank 1 is incomplete"
    counts = [row["records"] for row in ranks]
    yield all(n["produced"] == n["stored"] + n["dropped"] for n in counts), f"records {counts}"


def killed_slow(trial):
    return killed(trial, "killed-slow")


def main():
    every = killed, killed_slow, hang, pause, mismatch, unsent
    checks = {check.__name__: check for check in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    options = machine.parse_options(parser)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(3) as pool:
        package = machine.Package(options.package, Path(scratch))
        source = machine.TESTS / "gpu/jobs/nccl_job.cu"
        program = machine.compile_with_nccl(source, Path(scratch) / "nccl_job")

        def examine(name):
            return machine.attempt(checks[name], Trial(package, program, options.out / name))

        return int(sum(pool.map(examine, options.only)) > 0)


if __name__ == "__main__":
    sys.exit(main())
