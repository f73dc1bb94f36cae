"""Many ranks: the load generator's simulated jobs, and 64 real ones."""

import json
import os
import pty
import subprocess

import pytest
from pytest import approx
from support import load
from support.product import (
    AGENT,
    GPUPROF,
    MPIRUN,
    TRAIN_CPU,
    report,
    run,
    started,
    steady,
    text,
    words,
)

LOOPBACK = [], "127.0.0.1"


def stake(result):
    (row,) = (row for row in result["diagnosis"] if row["kind"] == "straggler")
    return row["at_stake_per_step_ns"]


def test_the_rank_behind_a_hang_comes_before_the_stalls_that_follow(folder):
    planted = {"straggler": 70, "hang": 101}
    answers = load.write(folder, ranks=128, rate=5000, length=2, **planted)
    result = steady(folder)
    load.assert_answers(result, answers, **planted)
    assert len(result["stuck"]) > 20
    assert not any(set(row["waiting_ranks"]) & set(row["missing_ranks"]) for row in result["stuck"])
    assert "rank 101 never came" in text(folder)[:200]


@pytest.mark.alone
def test_a_long_run_of_many_ranks_has_a_short_report_and_shows_progress(folder, tmp_path):
    answers = load.write(folder, ranks=1024, length=1.4, straggler=300)
    ours, terminal = pty.openpty()
    command = words([GPUPROF, "report", folder])
    lines = subprocess.check_output(command, stderr=terminal, text=True).splitlines()
    os.close(terminal)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    assert "\rgpuprof: analysing: " in shown and shown.endswith(" \r")
    assert len(lines) < 120
    assert sum(line.startswith(" 300 ") for line in lines) >= 2
    assert [line.split()[0] for line in lines if " nccl-" in line[:24]].count("allreduce") == 2

    # So many ranks leave room to replay only a step or two, which must tell the same.
    result = steady(folder)
    load.assert_answers(result, answers, straggler=300)
    load.write(tmp_path / "few", ranks=64, length=10, straggler=20)
    assert stake(result) == approx(stake(steady(tmp_path / "few")), rel=0.15)


@pytest.mark.parametrize("count", [1, 3])
def test_generated_load_arrives_whole(folder, count):
    with load.aggregators(folder, [LOOPBACK] * count) as (processes, to):
        job = load.flags(ranks=64, length=1.5, straggler=21)
        answers = json.loads(run(load.LOAD, *to, *job).stdout)
        assert [process.wait(30) for process in processes] == [0] * count
    load.assert_answers(steady(folder), answers, straggler=21)


@pytest.mark.alone
def test_an_aggregator_with_too_few_descriptors_says_what_to_raise(folder):
    limited = ["prlimit", "--nofile=100"], "127.0.0.1"
    with (
        load.aggregators(folder, [limited]) as (_, to),
        started(load.LOAD, *to, *load.flags(ranks=64, rate=1000)) as job,
    ):
        assert "For 64 agents, raise `ulimit -Hn` to 192" in job.stderr.readline()


@pytest.mark.alone
def test_64_real_ranks_arrive_whole_past_a_limit_on_descriptors(folder, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    # Root is exempt from the limit on descriptors that are being passed.
    plain = ["setpriv", "--bounding-set=-sys_admin,-sys_resource"] * (os.geteuid() == 0)
    agent = *plain, "prlimit", "--nofile=120", AGENT, "-o", folder
    run(*MPIRUN, "-np", 64, *agent, TRAIN_CPU, "--steps=4", "--width=32", "--batch=8")
    result = report(folder)
    assert result["complete"] and [row["rank"] for row in result["ranks"]] == list(range(64))
    assert all(row["records"]["stored"] == row["records"]["produced"] for row in result["ranks"])
    assert len({row["collectives"] for row in result["ranks"]}) == 1
    assert result["ranks"][0]["collectives"] > 4 and not any(result["left_out"].values())
