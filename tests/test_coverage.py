"""Simulated runs that were traced only part of the time. Times are milliseconds."""

import pytest
from support.product import counts, report, slices, steady, text, warned
from support.simulated import MB, MS, NCCL_KERNEL, ranks, write
from support.training import ADAM, Loop

NOTHING_LEFT_OUT = {"records": 0, "collectives": 0, "messages": 0, "operations_without_kernel": 0}


def hundred_steps(**options):
    loop = Loop()
    for _ in range(100):
        loop.step(**options)
    return loop.ranks


def spans(result):
    return [(row["start_ns"] / MS, row["time_ns"] / MS) for row in result["windows"]]


@pytest.mark.parametrize("update", [ADAM, "axpy"])
def test_a_report_covers_the_time_that_all_ranks_traced(folder, update):
    job = hundred_steps(update=update)
    job[0].trace_only((100, 200), (500, 620))
    job[1].trace_only((110, 230), (500, 600))
    whole = report(write(folder, job))
    assert spans(whole) == [(110, 90), (500, 100)]
    assert [(row["span_ns"], row["idle_ns"]) for row in whole["ranks"]] == [(190 * MS, 0)] * 2
    assert (whole["covered_ns"], whole["left_out"]) == (190 * MS, NOTHING_LEFT_OUT)
    assert len(whole["warnings"]) == 1
    assert [(row["op"], row["count"], row["bytes"]) for row in whole["tallies"]] == [
        ("allreduce", 200, 300 * MB)
    ]
    result = steady(folder)
    steps = result["steps"]
    assert {row["time_ns"] for row in steps["each"]} == {12 * MS}
    assert 13 <= steps["count"] == sum(row["steps"] for row in result["windows"])
    assert counts(result)["allreduce", 2, MB] == steps["count"]
    assert "traced in 2 windows, 190 ms in all" in text(folder)
    assert "counted between windows too" in text(folder)
    gaps = [one for one in slices(folder) if one.rank == 0 and "not traced" in one.name]
    assert [one.start_ns / MS for one in gaps] == [0, 100, 500]


def test_only_a_loss_away_from_the_edges_is_a_fault(folder):
    job = hundred_steps()
    for rank in job:
        rank.trace_only((96, 216))
    lost = [
        one
        for one in job[1].work
        if one["shape"] == job[1].shapes[1, job[1].name(NCCL_KERNEL), 0, 20, 0]
    ]
    for index in 0, 7, -1:
        job[1].work.remove(lost[index])
    left_out = report(write(folder, job))["left_out"]
    assert left_out == NOTHING_LEFT_OUT | {"collectives": 1, "operations_without_kernel": 1}


def test_an_edge_cuts_each_communicator_on_its_own(folder):
    job = ranks(2)
    for rank in job:
        for at in range(0, 100, 2):
            rank.collective("allreduce", 64, at, at + 1)
            rank.collective("allreduce", 64, at + 1, at + 2, members=[1, 0])
        rank.trace_only((20, 60))
    del job[0].work[1], job[0].calls[1]
    assert report(write(folder, job))["left_out"] == NOTHING_LEFT_OUT


def test_a_window_whose_end_was_lost_is_left_out(folder):
    job = hundred_steps()
    for rank in job:
        rank.trace_only((120, 240), (480, 600), (960, 1080))
    job[1].windows[1] = 480, None
    assert spans(report(write(folder, job))) == [(120, 120), (960, 120)]


def test_a_window_starts_at_the_first_work_that_was_seen(folder):
    job = hundred_steps()
    for rank in job:
        rank.trace_only((100, 300), (400, 450), (1100, None))
    job[0].work = [one for one in job[0].work if one["start"] >= job[0].on_wall(144)]
    job[1].work = [w for w in job[1].work if not 400 <= (w["start"] - job[1].on_wall(0)) / MS < 460]
    result = report(write(folder, job))
    assert spans(result)[0] == (144, 156)
    assert [row["idle_ns"] for row in result["ranks"]][0] == 0
    assert spans(result)[-1][0] == 1100


@pytest.mark.parametrize("stall", [0, 100])
def test_slow_steps_that_windows_cut_are_told_of(folder, stall):
    loop = Loop()
    for step in range(100):
        loop.idle(stall * (step % 10 == 9))
        loop.step()
    for rank in loop.ranks:
        rank.trace_only((220, 400), (440, 620), (660, 840))
    result = steady(write(folder, loop.ranks))
    assert result["steps"]["mean_ns"] == 12 * MS
    assert warned(result, "the true mean step is longer than shown") == bool(stall)


@pytest.mark.parametrize(("before", "warm_up"), [(0, 1), (100, 0)])
def test_a_window_that_opens_on_a_running_loop_has_no_warm_up(folder, before, warm_up):
    loop = Loop()
    loop.idle(1200 - 12 * before)
    loop.kernel("fill", 0)
    for step in range(before + 30):
        loop.idle(50 * (step == before))
        loop.step()
    for rank in loop.ranks:
        rank.trace_only((1195 if before else 700, None))
    steps = steady(write(folder, loop.ranks))["steps"]
    assert (steps["each"][0]["time_ns"], steps["warm_up"]) == (62 * MS, warm_up)


def test_a_run_with_no_window_says_so(folder):
    job = hundred_steps()
    for rank in job:
        rank.trace_only()
    result = steady(write(folder, job))
    assert (result["windows"], result["covered_ns"], result["windowed"]) == ([], None, True)
    assert [row["idle_ns"] for row in result["ranks"]] == [None, None]
    assert result["tallies"][0]["count"] == 200
    assert "no window opened" in text(folder)
    assert slices(folder) == []


def test_the_time_after_another_profiler_took_over_is_not_idle(folder):
    job = hundred_steps()
    job[1].windows, job[1].notices = [(0, 600)], ["another profiler took CUPTI"]
    job[1].work = [one for one in job[1].work if one["start"] < job[1].on_wall(600)]
    for result in report(write(folder, job)), steady(folder):
        assert [(row["span_ns"], row["idle_ns"]) for row in result["ranks"]] == [(600 * MS, 0)] * 2
        assert result["left_out"] == NOTHING_LEFT_OUT
        assert warned(result, "Rank 1: another profiler took CUPTI")
        assert warned(result, "Rank 1: GPU tracing was interrupted")


def stepped_at_2003(by):
    loop = Loop(1)
    loop.ranks[0].wall.append((2003.5, by))
    for _ in range(400):
        loop.step(buckets=[])
    return loop.ranks


def update_starts(folder):
    return [one.start_ns / MS for one in slices(folder) if one.name == ADAM]


@pytest.mark.parametrize("by", [5000, -1500])
def test_a_step_of_the_wall_clock_moves_no_kernel(folder, by):
    result = report(write(folder, stepped_at_2003(by), batch=50))
    assert 1 <= result["left_out"]["records"] <= 3
    assert warned(result, "the wall clock was stepped")
    (row,) = result["ranks"]
    assert row["idle_ns"] == 0 and 3997 * MS <= row["span_ns"] < 4000 * MS
    assert [one["time_ns"] for one in result["steps"]["each"]] == [10 * MS] * 399
    assert update_starts(folder) == list(range(9, 4000, 10))


@pytest.mark.parametrize("batch", [7, 50, 400])
def test_work_near_a_short_step_back_is_left_out_and_not_guessed_at(folder, batch):
    result = report(write(folder, stepped_at_2003(-52.5), batch=batch))
    (row,) = result["ranks"]
    assert row["idle_ns"] == 0 and 3890 * MS <= row["span_ns"] < 3900 * MS
    assert warned(result, "the wall clock was stepped")
    assert {one["time_ns"] for one in result["steps"]["each"]} == {10 * MS}
    assert update_starts(folder) == [at for at in range(9, 4000, 10) if not 1950 < at < 2056]
