"""Runs the programs under test, as a user would."""

import json
import os
import subprocess
import time
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.protobuf import decode

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUPROF_TEST_BUILD", ROOT / "build")).resolve()
GPUPROF, AGENT = BUILD / "bin/gpuprof", BUILD / "bin/gpuprof-agent"
# Open MPI leaks, which under a sanitizer would count as ours.
GPUPROF_MPI = "env", "LSAN_OPTIONS=detect_leaks=0", BUILD / "bin/gpuprof-mpi"
JOB, TRAIN_CPU = BUILD / "tests/mpi_job", BUILD / "examples/train_cpu"
SANITIZED = "GPUPROF_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none"]
MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def words(command):
    return [word if isinstance(word, bytes) else str(word) for word in command]


def run(*command, status=0, **options):
    """`status` is the one to expect; None takes any."""
    done = subprocess.run(
        words(command), capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert status in (None, done.returncode), done.stderr
    return done


@contextmanager
def started(*command):
    with subprocess.Popen(
        words(command), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def within_mib(mib):
    """What to put before a command to cap its memory. ASan's own would pass any cap."""
    return [] if SANITIZED else ["prlimit", f"--data={mib << 20}"]


def own_process(name, folder):
    """The one whose name is this, and whose command line has the test's folder."""
    named, own = (run("pgrep", *how).stdout.split() for how in (("-x", name), ("-f", folder)))
    (pid,) = set(named) & set(own)
    return int(pid)


def profile(folder, ranks, *command, **options):
    return run(*MPIRUN, "-np", ranks, AGENT, "-o", folder, *command, **options)


def report(folder, *flags):
    """The JSON report of the whole recording."""
    return steady(folder, "--all", *flags)


def study(command, *arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run(GPUPROF, command, *arguments, "--json").stdout, parse_constant=refuse)


def steady(folder, *flags):
    return study("report", folder, *flags)


def text(folder, *flags, command="report"):
    """The text report, whose lines must fit, as one line."""
    lines = run(GPUPROF, command, folder, *flags).stdout.splitlines()
    assert max(map(len, lines)) <= 100
    return " ".join(" ".join(lines).split())


def counts(result):
    return {
        (row["op"], row["ranks"], row["bytes"]): sum(
            other["count"]
            for other in result["collectives"]
            if all(other[key] == row[key] for key in ("op", "ranks", "bytes"))
        )
        for row in result["collectives"]
    }


def blamed(result):
    return [(row["rank"], row["cause"]) for row in result["imbalance"]["stragglers"]]


def setup_of(folder):
    return {row["name"]: row["value"] for row in report(folder)["setup"]}


def warned(result, phrase):
    return any(phrase in warning for warning in result["warnings"])


def wait_until(condition, describe=str):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain\n{describe()}"
        time.sleep(0.02)


def reference_file(path):
    """A file of the reference material, which is not part of the project."""
    file = Path(os.environ.get("GPUPROF_TEST_REFERENCE", ROOT.parent / "shared")) / path
    if not file.exists():
        pytest.skip(f"no {path} under $GPUPROF_TEST_REFERENCE")
    return file


Slice = namedtuple("Slice", "rank name start_ns")


def slices(folder, *flags, kinds=(1,)):
    """The starts of the exported timeline's slices. Kind 3 adds its instants."""
    file = folder.with_suffix(".pftrace")
    run(GPUPROF, "export", folder, "-o", file, *flags)
    names, ranks, found = {}, {}, []
    for packet in map(decode, decode(file.read_bytes())[1]):
        for word in (decode(word) for table in packet[12] for word in decode(table)[2]):
            names[word[1][0]] = word[2][0].decode()
        for track in map(decode, packet[60]):
            own = [int(decode(process)[6][0].split()[1]) for process in track[3]]
            ranks[track[1][0]] = own[0] if own else ranks[track[5][0]]
        for event in map(decode, packet[11]):
            if event[9][0] in kinds:
                found.append(Slice(ranks[event[11][0]], names[event[10][0]], packet[8][0]))
    return found
