#!/usr/bin/python3
"""Times how long `gpuprof top` takes to show a change, by reading its terminal. Needs tmux.

real: one rank of a real MPI job is stopped, and let go again.
simulated: a run of many ranks is written in real time, and now and then has a slow step.
"""

import argparse
import os
import random
import re
import signal
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(1, str(Path(__file__).resolve().parent.parent))

from support import growing
from support.product import AGENT, GPUPROF, JOB, MPI_SETTINGS, MPIRUN, started, study, wait_until
from support.terminal import Terminal

PAUSE_MS, ROUND_MS = 500, 6000


def shows_pause(terminal):
    found = re.search(r"p99 ([\d.]+) (m?)s", terminal.text())
    return bool(found) and (not found[2] or float(found[1]) >= PAUSE_MS)


def time_until(condition):
    began = time.monotonic()
    wait_until(condition)
    return time.monotonic() - began


def say(what, seconds):
    print(
        f"{what}: median {median(seconds):.2f} s, at most {max(seconds):.2f} s, of {len(seconds)}"
    )


def real(folder, options):
    os.environ.update(MPI_SETTINGS)
    command = *MPIRUN, "-np", 2, AGENT, "-o", folder, JOB, "steps", 10**6, 50
    with Terminal(120, 40) as terminal, started(*command):
        terminal.enter(GPUPROF, "top", folder)
        terminal.await_text("p99")
        pid, lags, stalls = study("top", folder)["ranks"][1]["pid"], [], []
        for number in range(options.rounds + options.stalls):
            wait_until(lambda: not shows_pause(terminal))
            time.sleep(1 + random.random())
            os.kill(pid, signal.SIGSTOP)
            try:
                if number < options.rounds:
                    time.sleep(PAUSE_MS / 1000)
                else:
                    stalls.append(time_until(lambda: "rank 1 never came" in terminal.text()))
            finally:
                os.kill(pid, signal.SIGCONT)
            lags.append(time_until(lambda: shows_pause(terminal)))
    say("from the end of a slow step to the screen", lags[: options.rounds])
    say("from the start of a stall to the screen", stalls)


def simulated(folder, options):
    usual = [0] * ((ROUND_MS - PAUSE_MS) // growing.STEP_MS - 1)
    delays = [*usual, PAUSE_MS] * options.rounds + usual
    kernels = options.kernels * growing.STEP_MS // 1000 - 1
    job = growing.job(folder, options.ranks, delays, late=1, kernels=kernels)
    end = ROUND_MS * options.rounds + 5000
    for stream in job.streams[:2]:
        stream.between(0, end)
    job.grow(4000)
    with Terminal(120, 40) as terminal:
        terminal.enter(GPUPROF, "top", folder)
        terminal.await_text("p99")
        origin, lags = time.monotonic() - 4, []
        while (now := 1000 * (time.monotonic() - origin)) < end:
            if now - job.written[0] >= growing.TICK_MS:
                job.grow(job.written[0] + growing.TICK_MS)
            idle = growing.STEP_MS - growing.COMPUTE_MS - growing.TRANSFER_MS
            due = ROUND_MS * (len(lags) + 1) - idle
            if len(lags) < options.rounds and now > due and shows_pause(terminal):
                lags.append(time.monotonic() - origin - due / 1000)
            time.sleep(0.02)
    print(f"simulated: {options.ranks} ranks, each with {options.kernels} kernels a second")
    say("from the end of a slow step to the screen", lags)
    firsts = [study("top", folder)["live"]["refresh_ns"] / 1e9 for _ in range(5)]
    say(f"a first view, with {end // 1000} s of the run to read", firsts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["real", "simulated"])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--stalls", type=int, default=3, help="of the real job")
    parser.add_argument("--ranks", type=int, default=1000, help="of the simulated one")
    parser.add_argument("--kernels", type=int, default=200, help="a second, on each of those")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"real": real, "simulated": simulated}[options.job](Path(scratch) / "run", options)


if __name__ == "__main__":
    main()
