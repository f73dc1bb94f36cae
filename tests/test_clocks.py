"""Ranks whose clocks really differ are put on one timeline."""

from itertools import combinations
from statistics import median

import pytest
from pytest import approx
from support.launching import ahead
from support.product import AGENT, BUILD, JOB, MPIRUN, report, run, slices

MARKS, GROUP = 200, 20


def align(folder, *commands):
    """Runs a rank under each command, and checks the timeline against the wall clock."""
    parts = [[":", "-np", 1, *command, JOB, "marks", MARKS, 15] for command in commands]
    marks = [line.split() for line in run(*MPIRUN, *sum(parts, [])[1:]).stdout.splitlines()]
    scans = [one for one in slices(folder) if one.name == "MPI_Scan"]
    clocks = [row["clock"] for row in report(folder)["ranks"]]
    shifts = []
    for rank in range(len(commands)):
        true = [int(ns) for who, ns in marks if int(who) == rank]
        shown = [one.start_ns for one in scans if one.rank == rank]
        each = [a - b + int(marks[0][1]) for a, b in zip(shown, true, strict=True)]
        shifts.append([median(each[at : at + GROUP]) for at in range(0, MARKS, GROUP)])
    worst = 0
    for a, b in combinations(range(len(commands)), 2):
        apart = max(abs(x - y) for x, y in zip(shifts[a], shifts[b], strict=True))
        assert apart <= min(5000, clocks[a]["error_ns"] + clocks[b]["error_ns"])
        worst = max(worst, apart)
    bound = max(clock["error_ns"] for clock in clocks)
    print(f"ranks at most {worst:.0f} ns apart; largest bound {bound} ns")
    assert bound <= 25_000
    return clocks


@pytest.mark.parametrize("agent_inside", [True, False])
def test_ranks_a_thousand_seconds_apart(folder, agent_inside):
    agent = [AGENT, "-o", folder]
    others = [ahead(1000 * rank) for rank in range(1, 4)]
    clocks = align(folder, agent, *(one + agent if agent_inside else agent + one for one in others))
    for rank, clock in enumerate(clocks):
        apart = clock["offset_ns"] - clocks[0]["offset_ns"]
        assert apart == approx(rank * 10**12, abs=5000, rel=0)


def test_a_clock_fifty_ppm_fast(folder):
    agent = [AGENT, "-o", folder]
    fast = ["env", f"LD_PRELOAD={BUILD}/tests/libfast_clock.so"]
    clocks = align(folder, agent, fast + agent)
    assert clocks[1]["drift_ppm"] - clocks[0]["drift_ppm"] == approx(50, abs=3)
