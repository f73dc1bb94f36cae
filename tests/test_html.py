"""The web page as a file: its data, its size, and how it comes to be written."""

import os
import random
import shutil
import time

import pytest
from support.pages import data_in, page, state_times
from support.product import (
    AGENT,
    BUILD,
    GPUPROF,
    MPIRUN,
    TRAIN_CPU,
    profile,
    reference_file,
    run,
    steady,
)
from support.simulated import ranks, write
from support.uneven import uneven


def test_the_timeline_tells_waiting_from_transfer(folder):
    """There are more collectives than a lane keeps undecided."""
    strips = data_in(page(uneven(folder, steps=300, slow_step=9)))["timeline"]["strips"]
    whole, typical, slowest = strips
    early = {"compute": 1200, "copy": 150, "transfer": 600, "wait": 920, "unmatched": 0}
    assert state_times(whole, 0) == pytest.approx(early, rel=0.01)
    assert state_times(whole, 1) == pytest.approx(early | {"compute": 2120, "wait": 0}, rel=0.01)
    assert state_times(typical, 0)["wait"] == pytest.approx(3 * typical["steps"], rel=0.01)
    assert (slowest["first"], round(state_times(slowest, 0)["wait"], 1)) == (9, 23)


def test_the_heat_map_has_each_rank_in_each_step(folder):
    heat = data_in(page(uneven(folder, slow_step=5), "--steps=4-6"))["heat"]
    found = {name: [ns / 1e6 for ns in cells] for name, cells in heat["figures"].items()}
    assert (heat["first"], heat["columns"]) == (4, 3)
    assert found["wait"] == [3, 23, 3, 0, 0, 0]
    assert found["caused"] == [0, 0, 0, 3, 23, 3]
    assert found["compute"] == [4, 4, 4, 7, 27, 7]
    assert (found["idle"], found["time"]) == ([0.5] * 6, [10, 30, 10] * 2)


def test_what_was_not_matched_is_not_called_waiting(folder):
    uneven(folder)
    max((folder / "sources").iterdir()).unlink()
    data = data_in(page(folder))
    times = state_times(data["timeline"]["strips"][0], 0)
    assert (times["wait"], times["transfer"], round(times["unmatched"])) == (0, 0, 60)
    assert set(data["heat"]["figures"]["wait"]) == {None}


def test_real_traces_agree_with_the_report():
    traces = reference_file("data/traces/ddp-mi300-4of4")
    whole = data_in(page(traces, "--all"))["timeline"]["strips"][0]
    for lane, row in enumerate(steady(traces, "--all")["ranks"]):
        times = state_times(whole, lane)
        for state in "compute", "wait", "transfer":
            assert times[state] == pytest.approx(row[f"{state}_ns"] / 1e6, rel=0.01)


def test_ten_thousand_ranks_with_huge_names_fit(folder):
    chance, job = random.Random(1), ranks(10_000)
    for rank in job:
        rank.host = "<" * 200
        name = "<" * 3000 + str(rank.rank) if rank.rank < 500 else "gemm"
        for step in range(4):
            start = 10 * step + chance.random()
            rank.launching(start).kernel(name, start, start + 5)
            rank.range(f"ProfilerStep#{step}", 10 * step, 10 * step + 10)
    data = data_in(page(write(folder, job)))
    assert len(data["lanes"]) == len(data["table:breakdown"]["rows"]) == 10_000
    told = " ".join(data["reductions"])
    assert '"ranks" has the first' in told and "Long names are cut short" in told


def test_a_long_run_is_reduced_and_keeps_its_slow_step(folder):
    data = data_in(page(uneven(folder, steps=12_000, slow_step=11_111)))
    assert data["heat"]["each"] * data["heat"]["columns"] == 12_000
    assert [point[5] for point in data["stepTimes"] if point[6] == "outlier"] == [30e6]
    assert data["timeline"]["strips"][2]["first"] == 11_111
    assert "the mean of up to 24 steps" in " ".join(data["reductions"])


@pytest.mark.parametrize("command", ["report", "compare", "scaling"])
def test_refusals(folder, tmp_path, command):
    runs = [write(tmp_path / "other", ranks(1))] * (command != "report") + [uneven(folder)]

    def refusal(*flags, status=2):
        return run(GPUPROF, command, *runs, *flags, status=status).stderr

    assert "--html: writing" in refusal("--html", folder / "manifest")
    assert "not both" in refusal("--html=a.html", "--json")
    assert "is empty" in refusal("--html=")
    assert "cannot write no/a.html: No such file" in refusal("--html=no/a.html", status=1)
    assert not list(tmp_path.glob("a.html*"))


def test_a_finished_job_leaves_its_page(folder, tmp_path):
    said = profile(folder, 2, TRAIN_CPU, "--steps=3").stderr
    assert said.index("2 ranks") < said.index(f"open {folder}/report.html")
    assert len(data_in(folder / "report.html")["lanes"]) == 2
    said = profile(tmp_path / "quiet", 2, "--no-summary", TRAIN_CPU, "--steps=3").stderr
    assert "report.html" not in said and not list((tmp_path / "quiet").glob("report*"))


def test_a_page_that_is_slow_to_write_is_given_up(folder, tmp_path):
    """Beside this agent is a gpuprof that stalls with its draft half written."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").symlink_to(BUILD / "lib")
    agent, stalling = shutil.copy(AGENT, tmp_path / "bin"), tmp_path / "bin/gpuprof"
    stalling.write_text(
        f'#!/bin/sh\n[ "$1" = report ] || exec "{GPUPROF}" "$@"\n'
        'echo "<html" >"$4.$$.new" && echo stalled && exec sleep 60\n'
    )
    stalling.chmod(0o755)
    start = time.monotonic()
    said = run(*MPIRUN, "-np", 2, agent, "-o", folder, TRAIN_CPU, "--steps=3").stderr
    assert time.monotonic() - start < 20
    assert "stalled" in said and "report.html" not in said
    assert not [name for name in os.listdir(folder) if name.startswith("report")]
