"""Real jobs that several aggregators share. test_hosts.py has them on two hosts."""

import os
import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from pytest import approx
from support import load
from support.launching import ahead, runs
from support.product import (
    AGENT,
    GPUPROF,
    JOB,
    MPIRUN,
    counts,
    report,
    run,
    started,
    study,
    wait_until,
)

LOOPBACK = "127.0.0.1"


def aggregators_of(folder, pattern=""):
    found = run("pgrep", "-f", f"gpuprof collect .*{folder}.*{pattern}", status=None).stdout
    return [int(pid) for pid in found.split()]


def test_a_further_aggregator_that_is_killed_is_started_again(folder, scratch):
    agent = AGENT, "-o", folder, "--aggregators=3"
    with started(*MPIRUN, "-np", 3, *agent, JOB, "steps", 250, 10) as job:
        wait_until(lambda: len(list(folder.glob("sources/*"))) == 3)
        assert len(aggregators_of(folder)) == 3
        os.kill(*aggregators_of(folder, "--share 2"), signal.SIGKILL)
        said = job.communicate(timeout=60)[1]
    assert job.returncode == 0 and "the aggregator has died; starting another" in said
    assert said.count("for the full report") == 1
    result = report(folder)
    assert result["complete"] and counts(result) == {("allreduce", 3, 4000): 250}
    wait_until(lambda: not aggregators_of(folder))
    assert not list(scratch.glob("gpuprof-*"))


@contextmanager
def four_agents(folder, *steps):
    """Two shares. Each rank is a job of its own, of so many steps, so that it can end early."""
    with ExitStack() as stack:
        agents = {}
        for rank, count in enumerate(steps):
            place = "env", f"RANK={rank}", "WORLD_SIZE=4", "MASTER_ADDR=127.0.0.1", "MASTER_PORT=1"
            command = AGENT, "-o", folder, "--aggregators=2", JOB, "steps", count, 10
            if count:
                agents[rank] = stack.enter_context(started(*place, *command))
                wait_until((folder / "manifest").exists)
        yield agents
        assert [agent.wait(60) for agent in agents.values()] == [0] * len(agents)
    wait_until(lambda: not aggregators_of(folder))
    assert runs() == [Path(folder.name)]
    rows = report(folder)["ranks"]
    assert [(row["rank"], row["complete"]) for row in rows] == [(rank, True) for rank in agents]


def test_the_run_stays_open_while_a_further_aggregator_is_started_again(folder):
    with four_agents(folder, 100, 100, 400, 400) as agents:
        agents[0].wait(), agents[1].wait()
        os.kill(*aggregators_of(folder, "--share 1"), signal.SIGKILL)


def test_another_agent_steps_in_for_a_starter_that_has_left(folder):
    with four_agents(folder, 50, 50, 100, 900) as agents:
        agents[2].wait()
        os.kill(*aggregators_of(folder, "--share 1"), signal.SIGKILL)


def test_a_short_job_whose_starter_is_not_wrapped_is_one_run(folder):
    with four_agents(folder, 20, 20, 0, 20):
        pass


def test_a_further_aggregator_that_cannot_reach_the_first_says_so(folder, network):
    places = [(["ip", "netns", "exec", space], LOOPBACK) for space in network]
    with load.aggregators(folder, places) as ((_, further), _):
        assert any("share 1 cannot reach the first" in line for line in further.stderr)


def test_windows_are_shared_across_aggregators_on_other_clocks(folder):
    with load.aggregators(folder, [([], LOOPBACK), (ahead(3000), LOOPBACK)]) as (processes, to):
        windows = "--delay=1", "--duration=0.4", "--every=1.2"
        run(*MPIRUN, "-np", 2, AGENT, *to, *windows, JOB, "steps", 400, 10)
        assert [process.wait(30) for process in processes] == [0, 0]
    result = report(folder)
    whole = result["windows"][1:3]  # a slow start cuts the first
    assert [row["time_ns"] for row in whole] == approx([4e8] * 2, rel=0.02)
    near, far = (row["clock"] for row in result["ranks"])
    assert (
        abs(far["offset_ns"]) <= far["error_ns"] < 1e6
        and abs(near["offset_ns"]) <= near["error_ns"]
    )


def test_a_hang_under_a_further_aggregator_reaches_the_log_and_top(folder):
    with load.aggregators(folder, [([], LOOPBACK), (ahead(3000), LOOPBACK)]) as (_, to):
        job = load.flags(ranks=8, tensor=1, stages=2, length=0.5, hang=6)
        with started(load.LOAD, *to, *job) as generator:
            assert "rank 6 never came" in generator.stderr.readline()
            seen = study("top", folder)
            assert generator.wait(30) == 0
    assert seen["stuck"][0]["missing_ranks"] == [6]
    assert all(row["clock"]["error_ns"] < 1e7 for row in seen["ranks"])
    assert len({round(row["clock"]["offset_ns"], -8) for row in seen["ranks"]}) == 1


def test_a_share_has_one_aggregator_and_needs_the_first(folder):
    further = GPUPROF, "collect", "-o", folder, "--listen", f"{LOOPBACK}:0", "--share", 1
    with load.aggregators(folder, [([], LOOPBACK)] * 2) as (processes, _):
        assert "another aggregator has share 1" in run(*further, status=1).stderr
        processes[0].terminate()
        assert [process.wait(30) for process in processes] == [0, 0]
    assert "no aggregator is at work" in run(*further, status=1).stderr
    assert sorted(os.listdir(folder)) == ["claim", "manifest", "sources"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ([GPUPROF, "collect", "-o", "run", "--share=1", "--key=k"], "to the first aggregator"),
        ([AGENT, "--aggregator=localhost:1,localhost", "--key=k", "true"], "'localhost' is not"),
        ([AGENT, "--aggregator=,", "--key=k", "true"], "',' is not"),
        ([AGENT, "--aggregator=localhost:1", "--key=k", "--aggregators=2", "true"], "list them"),
    ],
)
def test_misuse_is_named(command, cause):
    assert cause in run(*command, status=2).stderr
