"""Runs tapes under the agent, for the tests."""

import sys
import time

import pytest
from seam.tape import Tape
from support.product import BUILD, ROOT, profile, report

FLOATS = "ncclFloat32"

needs_seam = pytest.mark.skipif(
    not (BUILD / "tests/libcupti.so.13").exists(), reason="built without the CUDA toolkit"
)


def replayer(tapes, together=True):
    """Together, work begins once all ranks are ready, and a second has passed."""
    start_ns = time.time_ns() + 10**9 if together else 0
    return [sys.executable, ROOT / "tests/seam/replay.py", BUILD / "tests", tapes, start_ns]


def save(tapes, folder):
    folder.mkdir()
    for rank, tape in enumerate(tapes):
        tape.save(folder / f"{rank}.jsonl")
    return folder


def play(folder, tapes, *flags, agent=(), **options):
    if isinstance(tapes, list):
        tapes = save(tapes, folder.with_name("tapes"))
    command = ["--label", "replayed tape", *agent, *replayer(tapes), *flags]
    return profile(folder, len(list(tapes.iterdir())), *command, **options)


def replay(folder, *arguments, **options):
    play(folder, *arguments, **options)
    return report(folder, "--all")


def job(ranks):
    return [Tape(rank, ranks) for rank in range(ranks)]
