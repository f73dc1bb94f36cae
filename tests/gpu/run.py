#!/usr/bin/env python3
"""Checks a package on a real GPU, with 2, 4 and 8 NCCL ranks that may share it.

Needs Open MPI, NCCL, nvcc and Python 3.10; nothing of gpuprof's but the package. Prints a line for
each check, with its figures, and exits 1 if any failed.
"""

import argparse
import gzip
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from machine import (
    MPIRUN,
    OWN_HOST,
    TESTS,
    Package,
    bytes_in,
    call,
    compile_with_nccl,
    parse_options,
)
from support.trainer import TAPED, Trainer, allreduces_in, kernels_in, losses_in

TRAINER = Trainer(steps=20, layers=32, width=1024, batch=512, bucket_mib=25)


def mpirun(ranks, *command):
    return call(*MPIRUN, "-np", ranks, *OWN_HOST, *command)


class Suite:
    def __init__(self, package, scratch, out):
        self.package = Package(package, scratch)
        self.train = self.package.examples / "train"
        self.scratch, self.out, self.failures = scratch, out, 0

    def check(self, passed, text):
        print("pass" if passed else "FAIL", text, flush=True)
        self.failures += not passed

    def attempt(self, step, *arguments):
        try:
            step(*arguments)
        except (RuntimeError, LookupError, TypeError, ValueError) as error:
            self.check(False, f"{step.__name__} {arguments}: {error!r}")

    def profile(self, name, ranks, *command):
        run = self.out / name
        output = mpirun(ranks, self.package.agent, "-o", run, *command)
        (self.out / f"{name}.txt").write_text(self.package.text(run))
        report = self.package.report(run, "--all")
        dropped = sum(row["records"]["dropped"] for row in report["ranks"])
        self.check(
            report["complete"] and len(report["ranks"]) == ranks and not dropped,
            f"{name}: {len(report['ranks'])} ranks, {dropped} records dropped",
        )
        self.check(not any(report["left_out"].values()), f"{name}: left out {report['left_out']}")
        return output, report

    def training(self, ranks):
        name = f"train-{ranks}"
        untraced = losses_in(mpirun(ranks, self.train, *TRAINER.flags()))
        output, report = self.profile(name, ranks, self.train, *TRAINER.flags())
        losses, kernels = losses_in(output), kernels_in(report)
        self.check(losses == untraced, f"{name}: losses {losses}, untraced {untraced}")
        self.check(losses[-1] < losses[0] / 2, f"{name}: the loss falls")
        self.check(kernels == TRAINER.kernels(ranks), f"{name}: kernels {dict(kernels)}")
        allreduces = allreduces_in(report, "nccl")
        self.check(allreduces == TRAINER.allreduces(), f"{name}: allreduces {dict(allreduces)}")
        each = bytes_in(self.out / name) / max(kernels.total(), 1)
        self.check(each <= 12, f"{name}: {each:.2f} bytes a kernel on disk")
        blamed = report["imbalance"]["stragglers"]
        self.check(not blamed, f"{name}: stragglers {blamed}")

    def slow_rank(self, ranks):
        name, slow = f"slow-{ranks}", ranks // 2
        flags = ["--steps=8", f"--slow-rank={slow}", "--slow-ms=300"]
        _, report = self.profile(name, ranks, self.train, *flags)
        blamed = [(row["rank"], row["cause"]) for row in report["imbalance"]["stragglers"]]
        self.check(blamed == [(slow, "host")], f"{name}: rank {slow} stalls; stragglers {blamed}")

    def compare(self, text, ours, theirs, percent):
        off = 100 * (ours / theirs - 1)
        self.check(abs(off) <= percent, f"{text} {ours:.6g}, by events {theirs:.6g}: {off:+.2f}%")

    def timing(self, ranks):
        name, program = f"yardstick-{ranks}", self.scratch / "yardstick"
        if not program.exists():
            compile_with_nccl(TESTS / "gpu/yardstick.cu", program)
        output, report = self.profile(name, ranks, program)
        *kernels, allreduce = (json.loads(one) for one in output.splitlines() if one[:1] == "{")
        rows = {row["name"]: row for row in report["kernels"]}
        for own in kernels:
            row, text = rows[own["kernel"]], f"{name}: {own['kernel']}"
            self.check(row["launches"] == own["launches"], f"{text} ran {row['launches']} times")
            self.compare(f"{text} mean ns", row["mean_ns"], own["mean_ns"], 2)
        (row,) = (row for row in report["collectives"] if row["bytes"] == allreduce["bytes"])
        self.check(row["count"] == allreduce["count"], f"{name}: {row['count']} large allreduces")
        self.compare(f"{name}: busbw GB/s", row["busbw_gb_per_s"], allreduce["busbw_gb_per_s"], 3)

    def record_tapes(self):
        recorder, tapes = self.scratch / "recorder.so", self.out / "tapes"
        self.package.compile_with_cupti(TESTS / "seam/recorder.c", recorder)
        tapes.mkdir()
        settings = [f"CUDA_INJECTION64_PATH={recorder}", f"NCCL_PROFILER_PLUGIN={recorder}"]
        mpirun(2, "env", f"TAPE_FOLDER={tapes}", *settings, self.train, *TAPED.flags())
        for tape in list(tapes.iterdir()):
            Path(f"{tape}.gz").write_bytes(gzip.compress(tape.read_bytes(), mtime=0))
            tape.unlink()
        self.check(len(list(tapes.iterdir())) == 2, f"recorded {tapes}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--tapes", action="store_true", help="also record OUT/tapes")
    options = parse_options(parser)
    with tempfile.TemporaryDirectory() as scratch:
        suite = Suite(options.package, Path(scratch), options.out)
        if options.tapes:
            suite.attempt(suite.record_tapes)
        for ranks in options.ranks:
            for step in suite.training, suite.slow_rank, suite.timing:
                suite.attempt(step, ranks)
    print(f"{suite.failures} checks failed")
    return 1 if suite.failures else 0


if __name__ == "__main__":
    sys.exit(main())
