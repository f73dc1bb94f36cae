"""Tracing in windows, and beside other profilers. The GPU's side comes from simulated tapes."""

import pytest
from seam.playing import FLOATS, job, needs_seam, play, replay
from support.product import AGENT, report, run, warned

WINDOWS = ["--duration=0.5", "--every=1.6"]
STEPS, STEP_MS = 90, 40


def train(tape, steps=range(STEPS)):
    for at in (STEP_MS * step for step in steps):
        tape.wait(at)
        tape.kernel("gemm", at, at + 30)
        tape.group(at + 30, at + 38, ("AllReduce", 1000, FLOATS))


def detachments(done):
    return [int(line.split()[1]) for line in done.stdout.splitlines()]


@needs_seam
def test_cupti_is_detached_between_windows_that_ranks_share(folder):
    tapes = job(2)
    for tape in tapes:
        train(tape)
    assert min(detachments(play(folder, tapes, agent=WINDOWS))) >= 2
    result = report(folder)
    (timed,) = result["collectives"]
    (tally,) = result["tallies"]
    assert 0 < timed["count"] < STEPS / 2
    assert (tally["count"], tally["bytes"]) == (STEPS, 4000 * STEPS)
    assert len(result["windows"]) >= 2
    assert all(row["idle_ns"] < 0.2 * row["span_ns"] for row in result["ranks"])
    assert not warned(result, "stays attached")


@needs_seam
@pytest.mark.parametrize("cause", ["busy", "graph"])
def test_cupti_stays_attached_while_detaching_could_do_harm(folder, cause):
    (tape,) = tapes = job(1)
    if cause == "busy":
        tape.add(busy=True)
    else:
        tape.capture([("AllReduce", 1, FLOATS)])
    train(tape, range(30))
    assert detachments(play(folder, tapes, agent=["--duration=1.5"])) == [0]
    assert cause != "graph" or warned(report(folder), "uses CUDA graphs")


@needs_seam
def test_a_cupti_that_could_hang_when_stopped_runs_on_and_only_windows_are_kept(folder):
    (tape,) = tapes = job(1)
    tape.add(cupti_version=26)
    train(tape)
    assert detachments(play(folder, tapes, agent=WINDOWS)) == [0]
    result = report(folder)
    assert len(result["windows"]) >= 2
    assert 0 < result["collectives"][0]["count"] < STEPS / 2
    assert result["tallies"][0]["count"] == STEPS
    assert result["ranks"][0]["records"]["produced"] < 3 * STEPS
    assert warned(result, "at its full cost")


@needs_seam
def test_an_allocation_is_watched_to_its_end_though_its_window_closes(folder):
    (tape,) = tapes = job(1)
    train(tape, range(3))
    tape.add(virtual="cuMemRelease", arguments=[1], lasts=1.7)
    train(tape, range(45, 95))
    assert detachments(play(folder, tapes, agent=["--duration=1"])) == [1]


@needs_seam
def test_launches_that_cupti_no_longer_numbers_are_tied_to_nothing(folder):
    tapes = job(2)
    for rank, tape in enumerate(tapes):
        for step in range(6):
            tape.correlation -= rank == 1 and step > 2
            tape.group(step, step + 0.5, ("AllReduce", 1000, FLOATS))
    result = replay(folder, tapes)
    assert [(row["bytes"], row["count"]) for row in result["collectives"]] == [(4000, 3)]
    assert warned(result, "stopped numbering") and not warned(result, "mismatch")


@needs_seam
def test_a_profiler_that_asks_for_cupti_is_named(folder):
    (tape,) = tapes = job(1)
    train(tape, range(2))
    tape.add(rival="asks")
    train(tape, range(2, 4))
    result = replay(folder, tapes)
    assert warned(result, "this report is whole")
    assert result["collectives"][0]["count"] == 4


@needs_seam
def test_the_time_after_a_profiler_took_the_records_is_not_idle(folder):
    (tape,) = tapes = job(1)
    train(tape, range(10))
    tape.wait(10 * STEP_MS)
    tape.add(rival="takes")
    train(tape, range(10, 60))
    result = replay(folder, tapes)
    assert warned(result, "took CUPTI's records")
    (row,) = result["ranks"]
    assert row["idle_ns"] < 0.06 * row["span_ns"]


@needs_seam
def test_a_profiler_that_takes_the_records_of_graphs_is_named(folder):
    (tape,) = tapes = job(1)
    graph = tape.capture([("AllReduce", 1000, FLOATS)])
    for step in range(50):
        tape.wait(STEP_MS * step)
        if step == 10:
            tape.add(rival="takes")
        tape.replay(graph, (STEP_MS * step, STEP_MS * (step + 1)))
    assert warned(replay(folder, tapes), "took CUPTI's records")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--every=10"], "--every needs --duration"),
        (["--every=10", "--duration=10s"], "must be more than --duration"),
        (["--duration=0"], "at least 100ms"),
        (["--duration=10ms"], "at least 100ms"),
        (["--delay=-1"], "'-1' is not a length of time"),
        (["--delay=5 weeks"], "not a length of time"),
    ],
)
def test_a_schedule_that_makes_no_sense_is_refused(flags, cause):
    assert cause in run(AGENT, *flags, "true", status=2).stderr
