#!/usr/bin/env python3
"""Runs unmodified PyTorch, JAX, mpi4py and NCCL jobs under a package's agent, on one real GPU.

Needs those libraries, Open MPI and nvcc. Prints a line for each job as it ends, with what failed,
and exits 1 if anything did. OUT/NAME has the job's output, run, reports and checks.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from fnmatch import fnmatch
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import catalogue
import expectations as expect
import machine
from support.trainer import losses_in

FIRST_PORT = 21000  # below the ports that the kernel hands out, to NCCL among others
FAILURES = (RuntimeError, LookupError, TypeError, ValueError, OSError)


class Runner:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, scratch
        self.package = machine.Package(options.package, scratch)
        self.program, self.plugin = scratch / "nccl_job", scratch / "counting_plugin.so"
        self.builds = {}

    def compile(self, pool, jobs):
        programs = catalogue.PROGRAMS
        plugin = ["cc", "-shared", "-fPIC", "-o", self.plugin, programs / "counting_plugin.c"]
        recipes = {
            self.program: [machine.compile_with_nccl, programs / "nccl_job.cu", self.program],
            self.plugin: [machine.call, *plugin],
        }
        needed = {path for job in jobs for path in job.needs}
        self.builds = {path: pool.submit(*recipes[path]) for path in needed}

    def command(self, job, folder, port):
        agent = []
        if job.agent_flags is not None:
            agent = [self.package.agent, "-o", folder / "run", *job.agent_flags]
        if job.launcher == "mpirun":
            return [*machine.MPIRUN, "-np", job.ranks, *machine.OWN_HOST, *agent, *job.command]
        if job.launcher == "torchrun":
            flags = [f"--nproc-per-node={job.ranks}", "--master-addr=127.0.0.1"]
            return [*agent, "torchrun", *flags, f"--master-port={port}", *job.command[1:]]
        return [*agent, *job.command]

    def settings(self, job, folder, port):
        return job.environment | {
            "MASTER_PORT": str(port),
            "NCCL_DEBUG": "INFO",
            "NCCL_DEBUG_SUBSYS": "COLL",
            "NCCL_DEBUG_FILE": str(folder / "nccl-%p.log"),
            "OMP_NUM_THREADS": "1",
            "OMPI_MCA_mpi_yield_when_idle": "1",
            # Two mpiruns that start together race to make one session folder.
            "OMPI_MCA_orte_tmpdir_base": tempfile.mkdtemp(dir=self.scratch),
            "PYTHONFAULTHANDLER": "1",
            "PYTHONPATH": str(catalogue.EXAMPLES),
        }

    def execute(self, job, folder, port):
        for path in job.needs:
            self.builds[path].result()
        words = machine.limited(self.options.timeout, *self.command(job, folder, port))
        settings = self.settings(job, folder, port)
        (folder / "command.txt").write_text(f"{shlex.join(words)}\n{settings}\n")
        with open(folder / "stdout.txt", "w") as out, open(folder / "stderr.txt", "w") as errors:
            files = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": errors}
            return subprocess.call(words, env=machine.ENVIRONMENT | settings, **files)

    def examine(self, job, folder, port):
        """Yields (passed, text), and stops only when there is nothing left to look at."""
        status = self.execute(job, folder, port)
        last_words = "".join(read(folder / "stderr.txt").splitlines(keepends=True)[-8:])[-700:]
        yield not status, f"status {status}" + (f"\n{last_words.rstrip()}" if status else "")
        log = "".join(map(read, folder.glob("nccl-*.log")))
        outcome = expect.Outcome(read(folder / "stdout.txt"), log)
        expectations = job.expectations
        if job.agent_flags is not None:
            run = folder / "run"
            (folder / "report.txt").write_text(self.package.text(run))
            outcome.whole, outcome.steady = (self.package.report(run, *f) for f in (["--all"], []))
            (folder / "report-all.json").write_text(json.dumps(outcome.whole, indent=1))
            (folder / "report.json").write_text(json.dumps(outcome.steady, indent=1))
            expectations = [expect.ranks(job.ranks), *expectations]
        for expectation in () if status else expectations:
            yield from guarded(expectation(outcome))

    def run(self, job, port):
        began, folder = time.monotonic(), self.options.out / job.name
        folder.mkdir()
        checks = list(guarded(self.examine(job, folder, port)))
        lines = (f"{'pass' if passed else 'FAIL'} {text}\n" for passed, text in checks)
        (folder / "checks.txt").write_text("".join(lines))
        return f"{job.name} ({time.monotonic() - began:.0f} s)", checks

    def compare_losses(self, job):
        paths = (self.options.out / name / "stdout.txt" for name in (job.name, job.same_loss_as))
        traced, untraced = (losses_in(read(path)) for path in paths)
        yield bool(traced), "it printed losses"
        yield expect.equal("losses", traced, untraced)


def read(path):
    return path.read_text(errors="replace")


def guarded(checks):
    try:
        yield from checks
    except FAILURES as error:
        yield False, f"{checks.__qualname__.split('.<')[0]}: {error!r}"


def announce(title, checks):
    """Prints a job's line, and returns whether it failed."""
    failures = [text for passed, text in checks if not passed]
    line = f"FAIL {title}: {'; '.join(failures)}" if failures else f"pass {title}"
    print(line[:1200], flush=True)
    return bool(failures)


def choose(jobs, options):
    def matches(job, patterns):
        return any(fnmatch(job.name, pattern) for pattern in patterns)

    for pattern in options.only:
        if not any(matches(job, [pattern]) for job in jobs):
            sys.exit(f"no job matches {pattern}; there are {' '.join(job.name for job in jobs)}")
    chosen = [job for job in jobs if matches(job, options.only) and not matches(job, options.skip)]
    names = {name for job in chosen for name in (job.name, job.same_loss_as)}
    return [job for job in jobs if job.name in names]


def existing(text):
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def nccl_folder(text):
    return existing(f"{text}/libnccl.so.2").parent


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="NAME", help="jobs to run; * is a wildcard")
    add("--skip", nargs="+", default=[], metavar="NAME", help="jobs to leave out")
    add(
        "--nccl",
        nargs="+",
        type=nccl_folder,
        default=[],
        metavar="DIR",
        help="adds nccl-*-with-DIR",
    )
    add("--cupti", type=existing, metavar="FILE", help="adds nccl-*-with-cupti: FILE preloaded")
    add("--at-once", type=int, default=4, metavar="N", help="jobs that run together (4)")
    add("--timeout", type=int, default=60, metavar="S", help="for each job (60)")
    return machine.parse_options(parser)


def main():
    options, began = parse_options(), time.monotonic()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor() as compilers,
        ThreadPoolExecutor(options.at_once) as pool,
    ):
        runner = Runner(options, Path(scratch))
        files = runner.program, runner.plugin, options.nccl, options.cupti
        jobs = choose(catalogue.all_jobs(*files), options)
        runner.compile(compilers, jobs)
        running = [pool.submit(runner.run, job, port) for port, job in enumerate(jobs, FIRST_PORT)]
        failed = [announce(*one.result()) for one in as_completed(running)]
    for job in jobs:
        if job.same_loss_as:
            failed.append(announce(f"{job.name} (loss)", guarded(runner.compare_losses(job))))
    print(f"{sum(failed)} of {len(failed)} failed, in {time.monotonic() - began:.0f} s")
    return 1 if any(failed) else 0


if __name__ == "__main__":
    sys.exit(main())
