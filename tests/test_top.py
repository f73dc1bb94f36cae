"""gpuprof top, and the report on a growing run. Runs are simulated unless a test says otherwise."""

import os
import re
import shutil

import pytest
from pytest import approx
from support import growing
from support.growing import Growing, Stream, hang, train
from support.product import (
    AGENT,
    GPUPROF,
    JOB,
    MPIRUN,
    blamed,
    run,
    started,
    steady,
    study,
    wait_until,
    warned,
)
from support.simulated import MS, REFERENCE, Rank
from support.terminal import Terminal
from support.uneven import uneven

needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="no tmux")


def top(folder):
    return study("top", folder)


def snapshot(folder, **variables):
    return run(GPUPROF, "top", folder, "--once", env=os.environ | variables).stdout


def shares(row):
    keys = "compute_ns", "exposed_transfer_ns", "exposed_wait_ns", "idle_ns"
    return [row[key] / row["span_ns"] for key in keys]


def test_figures_are_those_of_the_latest_stretch(folder):
    job = growing.job(folder, 4, [0] * 200 + [25] * 100, late=2)
    before = top(job.grow(19_000))
    assert (before["steps"]["mean_ns"], blamed(before)) == (100 * MS, [])
    now = top(job.grow(30_000))
    assert (now["steps"]["mean_ns"], blamed(now)) == (125 * MS, [(2, "device")])
    assert shares(now["ranks"][0]) == approx([0.48, 0.08, 0.2, 0.24], abs=0.01)
    assert shares(now["ranks"][2]) == approx([0.68, 0.08, 0, 0.24], abs=0.01)
    assert now["collectives"][0]["busbw_gb_per_s"] == approx(3)
    assert now["live"]["running"] and now["simulated"] and now["stuck"] == []
    assert set(now["losses"].values()) == {0} and not warned(now, "left out")


def test_steps_are_exact_wherever_in_a_step_the_stretch_begins(folder):
    job = growing.job(folder, 2, [70] * 80, late=1)
    for until in range(6000, 10_250, 250):
        steps = top(job.grow(until))["steps"]
        assert steps["mean_ns"] == steps["p99_ns"] == 170 * MS


def test_a_straggler_is_still_named_after_an_hour(folder):
    """A few seconds of clock probes say little about the clock an hour ago."""
    job = growing.job(folder, 2, [10] * 80, late=1, start_ms=-3_600_000)
    result = top(job.grow(8000))
    assert blamed(result) == [(1, "device")] and result["ranks"][0]["clock"]["error_ns"] < MS


@pytest.mark.parametrize(
    ("command", "lag"), [("top", 250), ("top", 750), ("top", 2750), ("report", 2000)]
)
def test_a_rank_whose_records_are_late_is_neither_blamed_nor_idle(folder, command, lag):
    job = growing.job(folder, 4, [0] * 100)
    result = study(command, job.grow(8000, behind={1: lag}))
    assert blamed(result) == [] and result["steps"]["mean_ns"] == 100 * MS
    for row in result["ranks"]:
        assert shares(row) == approx([0.6, 0.1, 0, 0.3], abs=0.02) and not row["complete"]
    assert not result["left_out"]["collectives"] and result["steps"]["count"] > 20
    assert result["imbalance"]["load_balance"] == approx(1)


def test_a_rank_that_has_long_sent_nothing_has_no_figures(folder):
    job = growing.job(folder, 3, [0] * 200)
    result = top(job.grow(19_000, behind={1: 12_000}))
    assert result["ranks"][1]["idle_ns"] is None and result["live"]["stragglers"] is None
    assert result["steps"]["mean_ns"] == 100 * MS and result["losses"]["silent_ranks"] == 1
    shown = snapshot(folder)
    assert re.search(r"1\? .* no records", shown) and "Straggler  unknown" in shown


def test_a_stall_of_many_minutes_is_still_named(folder):
    job = hang(folder)
    assert top(job.grow(5000))["stuck"] == []
    (row,) = top(job.grow(1_202_000))["stuck"]
    assert (row["sequence"], row["waiting_ranks"], row["missing_ranks"]) == (20, [0, 1], [2])
    assert row["waited_ns"] == 1_200_000 * MS and 'last ran "nccl' in row["text"]
    assert snapshot(folder).startswith("Stalled for 1200 s in allreduce 20 on nccl-")
    job.close()
    assert top(folder)["stuck"] == steady(folder)["stuck"]


def test_what_died_with_a_drainer_is_counted_exactly_at_every_moment(folder):
    streams = [Stream(train(Rank(0, 2), [0] * 200), lost=lost) for lost in ((), (2250,))]
    job = Growing(folder, streams)
    lost = len(streams[1].records[growing.WORK, 8] + streams[1].records[growing.CALLS, 8])
    for until in 3000, 3750, 15_000, 15_750:
        losses = top(job.grow(until))["losses"]
        assert (losses["dropped_records"], losses["missing_records"]) == (lost, 0)


def test_a_frame_that_is_being_written_is_no_damage_but_an_old_broken_one_is(folder):
    job = growing.job(folder, 2, [0] * 200)
    job.grow(15_000)
    data = bytearray(job.file(0).read_bytes())
    job.file(0).write_bytes(data[:-9])
    assert set(top(folder)["losses"].values()) == {0}
    data[len(data) // 10] ^= 1
    job.file(0).write_bytes(data)
    losses = top(folder)["losses"]
    job.close()
    records = steady(folder)["ranks"][0]["records"]
    assert losses["damaged_files"] == 1
    assert losses["missing_records"] == records["produced"] - records["stored"] > 0


@pytest.mark.parametrize("until", [7000, 19_000])
def test_clocks_follow_an_aggregator_that_was_started_on_another_host(folder, until):
    streams = []
    for number in range(2):
        rank = Rank(number, 2)
        rank.offset_ns = number * 40 * MS
        streams.append(Stream(train(rank, [0] * 200)))
        streams[-1].reference = lambda ms: REFERENCE + (ms > 5000)
    job = Growing(folder, streams)
    result = top(job.grow(until))
    assert result["live"]["stragglers"] == 0 and not warned(result, "no clock probes")
    assert shares(result["ranks"][0]) == approx([0.6, 0.1, 0, 0.3], abs=0.02)


def test_slow_steps_are_not_mistaken_for_their_parts(folder):
    job = growing.job(folder, 2, [3900] * 20, late=1, kernels=80)
    assert top(job.grow(30_000))["steps"]["median_ns"] == 4000 * MS
    for until in 70_000, 71_000:
        assert top(job.grow(until))["steps"]["mean_ns"] == 4000 * MS


def test_a_step_whose_work_is_still_running_is_not_counted(folder):
    """The host is ahead of the GPU, so the step's range has already ended."""
    rank = Rank(0, 1)
    for at in range(0, 9000, 200):
        rank.range("step", at, at + 20)
        for part in range(0, 200, 10):
            rank.launching(at + 1).kernel("gemm", at + part, at + part + 10)
    job = Growing(folder, [Stream(rank)])
    for until in 6250, 6500, 6750:
        result = top(job.grow(until))
        assert result["steps"]["basis"] == "ranges"
        assert result["steps"]["mean_ns"] == result["live"]["last_step_ns"] == 200 * MS


def test_a_run_with_no_rank_yet_has_no_figures(folder):
    job = Growing(folder, [])
    result = top(job.folder)
    assert result["stuck"] is result["world_size"] is result["steps"]["mean_ns"] is None
    assert set(result["losses"].values()) == {None} and "No records yet" in snapshot(folder)


def test_a_short_finished_run_has_the_reports_figures(folder):
    result, report = top(uneven(folder)), steady(folder)
    assert all(result[key] == report[key] for key in ("ranks", "collectives", "overall"))
    assert result["live"]["running"] is False and blamed(result) == [(1, "device")]


def test_a_missing_run_is_an_error(folder):
    assert str(folder) in run(GPUPROF, "top", folder, "--once", status=1).stderr


def test_text_from_the_job_stays_text(folder):
    def rename(rank):
        rank.label, rank.host = "\x1b[2J%s\nétape", "\x1b]0;日本\x07" * 5

    uneven(folder, change=rename)
    shown = snapshot(folder, LC_ALL="C.UTF-8")
    assert r"\x1b[2J%s\x0aétape" in shown and "█" in shown
    assert all(line.isprintable() and len(line) <= 100 for line in shown.splitlines())
    plain = snapshot(folder, LC_ALL="C")
    assert plain.isascii() and r"\x0a?tape" in plain and "###" in plain


@needs_tmux
def test_a_thousand_ranks_at_any_size(folder):
    job = growing.job(folder, 1000, [25] * 30, late=617)
    job.grow(3000)
    with Terminal(120, 40) as terminal:
        terminal.enter(GPUPROF, "top", folder)
        for width, height, rows in (120, 40, 29), (80, 24, 13), (40, 10, 2):
            terminal.resize(width, height)
            lines = terminal.await_text(f"rows 1-{rows} of 1000")
            assert lines[0].startswith("Simulated") and lines[-1].startswith("q quit")
            assert lines[-1 - rows].startswith(" 617!")
            assert all(part in "".join(lines) for part in ("125 ms", "rank 617", "4.00 GB/s"))
        terminal.press("s", "End")
        assert terminal.await_text("rows 999-1000")[-2].startswith(" 999 ")
        terminal.resize(3, 1)
        terminal.resize(80, 24)
        terminal.await_text("rows 988-1000")


@needs_tmux
def test_the_screen_follows_a_run_from_before_its_start_to_its_end(folder):
    with Terminal(80, 24) as terminal:
        terminal.enter(GPUPROF, "top", folder)
        terminal.await_text("Waiting for a job")
        job = growing.job(folder, 2, [0] * 30 + [50] * 40, late=1)
        job.grow(3000)
        terminal.await_text("Step       100 ms (+0%)")
        job.grow(5750)
        terminal.await_text("rank 1  50.0 ms late")
        job.grow(8500)
        assert re.search(
            r"150 ms \(\+\d\d%\).*\nTrend +▁.*█ ", "\n".join(terminal.await_text("150 ms ("))
        )
        job.claim.close()
        terminal.await_text("No aggregator")
        job.close()
        terminal.await_text("Ended, incomplete")
        assert terminal.is_taken() is False


@needs_tmux
@pytest.mark.parametrize(
    ("key", "variables", "status"),
    [("q", ["NO_COLOR=1"], 0), ("C-c", ["TERM=unheard-of"], 130), ("C-z", ["LC_ALL=C"], 148)],
)
def test_a_stall_leads_a_small_screen_and_the_terminal_is_given_back(
    folder, key, variables, status
):
    job = hang(folder)
    job.grow(9000)
    with Terminal(40, 10) as terminal:
        terminal.enter("env", *variables, GPUPROF, "top", folder)
        shown = " ".join(terminal.await_text("Step"))
        assert shown.startswith("Stalled for 7.00 s in allreduce 20 on nccl-")
        assert "ranks 0-1 waiting; rank 2 never came" in shown and "last ran" in shown
        assert ("\x1b[31m" in terminal.text("-e")) == ("NO_COLOR=1" not in variables)
        assert terminal.is_taken()
        terminal.press(key)
        wait_until(lambda: terminal.is_taken() is False)
        terminal.press('echo "status $? $(stty -a | grep -ow -e -icanon -e -echo)."', "Enter")
        terminal.await_text(f"status {status} .")


def test_a_real_job(folder):
    command = JOB, "steps", 10_000, 10, 1, 30
    with started(*MPIRUN, "-np", 2, AGENT, "-o", folder, *command) as job:
        wait_until((folder / "manifest").exists)
        wait_until(lambda: (top(folder)["steps"]["count"] or 0) > 20)
        for result in steady(folder), top(folder):
            assert [rank for rank, _ in blamed(result)] == [1]
            assert 40 * MS <= result["steps"]["median_ns"] < 80 * MS
            assert warned(result, "still running") and result["stuck"] == []
        assert set(result["losses"].values()) == {0} and job.poll() is None
