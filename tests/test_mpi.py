"""Real MPI jobs, profiled with one command."""

import re

import pytest
from support.product import (
    AGENT,
    JOB,
    MPIRUN,
    TRAIN_CPU,
    blamed,
    counts,
    profile,
    report,
    run,
    text,
    warned,
)
from support.trainer import Trainer, allreduces_in, losses_in


def assert_whole(result, ranks):
    assert [row["rank"] for row in result["ranks"]] == list(range(ranks))
    assert (result["world_size"], result["complete"], result["stuck"]) == (ranks, True, [])
    assert not any(result["left_out"].values())
    assert [one for one in result["warnings"] if "more ranks than processors" not in one] == []
    for row in result["ranks"]:
        assert row["records"]["stored"] == row["records"]["produced"] > 0
        assert row["span_ns"] == row["compute_ns"] + row["exposed_comm_ns"]


@pytest.mark.parametrize("n", [4, 8])
def test_every_collective_is_counted_exactly(folder, n):
    profile(folder, n, JOB, "collectives")
    result = report(folder)
    assert_whole(result, n)
    sizes = [("barrier", 0), ("allreduce", 88), ("broadcast", 52), ("reduce", 56)]
    sizes += [("allgather", 60 * n), ("reducescatter", 64 * n), ("alltoall", 68 * n)]
    sizes += [("gather", 72 * n), ("scatter", 76 * n), ("gather", 2 * n * (n + 1))]
    sizes += [("allreduce", 80), ("broadcast", 84)]
    expected = {(op, n, size): 3 for op, size in sizes} | {("allreduce", 2, 48): 3 * n // 2}
    assert counts(result) == expected
    assert {row["bytes"] for row in result["collectives"] if row["lower_bound"]} == {80, 84}
    unrated = {row["bytes"] for row in result["collectives"] if row["algbw_gb_per_s"] is None}
    assert unrated == ({0, 2 * n * (n + 1)} if n == 8 else {0})
    assert len({row["communicator"] for row in result["collectives"]}) == 2 + n // 2


def test_communicators_match_in_whatever_order_they_are_first_used(folder):
    profile(folder, 2, JOB, "twins")
    assert counts(report(folder)) == {("allreduce", 2, 4): 1, ("allreduce", 2, 8): 1}


def test_sends_pair_with_receives(folder):
    profile(folder, 4, JOB, "messages")
    result = report(folder)
    assert_whole(result, 4)
    sizes = {(2, 124): 6, (4, 128): 3, (2, 200_000): 12}
    assert counts(result) == {("sendrecv", *key): count for key, count in sizes.items()}


@pytest.mark.parametrize("n", [4, 8])
def test_a_slow_rank_is_named(folder, n):
    done = profile(folder, n, JOB, "steps", 20, 10, n - 2, 40)
    result = report(folder)
    assert_whole(result, n)
    assert counts(result) == {("allreduce", n, 4000): 20}
    assert blamed(result) == [(n - 2, "compute")]
    assert done.stderr.count(f"Rank {n - 2} held the others up") == 1
    assert done.stdout == ""


@pytest.mark.parametrize("n", [4, 8])
def test_an_even_job_blames_nobody(folder, n):
    profile(folder, n, JOB, "steps", 40, 40, -1, 0)
    assert blamed(report(folder)) == []
    assert re.search("No rank held the others up|none stands out", text(folder))


@pytest.mark.parametrize(("slow", "named"), [(3, [(3, "compute")]), (-1, [])])
def test_a_delay_that_spreads_between_neighbours_is_traced_to_its_rank(folder, slow, named):
    profile(folder, 8, JOB, "halo", 30, 20, slow, 40)
    assert blamed(report(folder)) == named


def test_a_receive_posted_early_does_not_blame_its_sender(folder):
    profile(folder, 4, JOB, "awaited", 20, 10, 1, 40)
    assert blamed(report(folder)) == [(1, "compute")]


@pytest.mark.alone  # on busy processors its set-up can outlast the planted wait
@pytest.mark.parametrize("way", range(3), ids=["fence", "neighbours", "polled neighbours"])
def test_waiting_in_unmatched_calls_is_communication_and_clears_nobody(folder, way):
    profile(folder, 2, JOB, "unmatched", way, 600)
    row = report(folder)["ranks"][0]
    assert row["exposed_comm_ns"] > row["compute_ns"]
    assert "who was late is unknown" in text(folder)


def test_a_thread_that_listens_is_said_to_hide_its_ranks_compute(folder):
    profile(folder, 2, JOB, "listener", 10, 30)
    assert warned(report(folder), "too low on rank 1, where several threads call MPI")


def test_the_trainer_learns_the_same_when_traced(folder):
    trainer = Trainer(steps=25, layers=4, width=128, batch=32, bucket_mib=0.1)
    command = TRAIN_CPU, *trainer.flags(), "--slow-rank=1", "--slow-ms=40"
    losses = losses_in(profile(folder, 4, *command).stdout)
    assert losses == losses_in(run(*MPIRUN, "-np", 4, *command).stdout)
    assert losses == sorted(losses, reverse=True) and losses[-1] < losses[0] / 10
    result = report(folder)
    assert_whole(result, 4)
    assert allreduces_in(result, "mpi") == trainer.allreduces()
    assert blamed(result) == [(1, "compute")]
    assert ">= marks a lower bound" in text(folder)


def test_the_trainer_overlaps_unless_told_not_to(tmp_path):
    overlaps = []
    for flags in [], ["--no-overlap"]:
        folder = tmp_path / str(len(flags))
        profile(folder, 2, TRAIN_CPU, "--steps=20", *flags)
        overlaps.append(sum(row["overlap_ns"] for row in report(folder)["ranks"]))
    assert overlaps[0] > 5 * overlaps[1]


def test_no_option_is_needed_and_no_run_is_overwritten(tmp_path, scratch):
    done = run(*MPIRUN, "-np", 2, AGENT, JOB, "steps", 3)
    (first,) = tmp_path.iterdir()
    assert f"gpuprof report {first.name}" in done.stderr
    before = report(first)
    profile(first, 2, JOB, "steps", 5)
    assert report(first) == before
    assert counts(report(f"{first}-2")) == {("allreduce", 2, 4000): 5}
    assert not (first / "key").exists()
    assert not list(scratch.glob("gpuprof-spool-*"))


def test_a_killed_rank_keeps_its_records(folder):
    assert profile(folder, 3, JOB, "killed", 30, status=None).returncode == 128 + 9
    result = report(folder)
    assert counts(result) == {("allreduce", 3, 4000): 30}
    assert not result["ranks"][1]["complete"]
    assert warned(result, "killed")


def test_forks_and_shells_add_no_ranks(folder):
    profile(folder, 2, "sh", "-c", 'ls >/dev/null; "$0" forks 5; true', JOB)
    result = report(folder)
    assert_whole(result, 2)
    assert counts(result) == {("allreduce", 2, 4000): 5}


def test_a_full_ring_drops_and_counts_exactly(folder):
    profile(folder, 1, "--ring-mib", 1, JOB, "flood", 500_000, 1)
    result = report(folder)
    records = result["ranks"][0]["records"]
    assert records["produced"] == 500_002 == records["stored"] + records["dropped"]
    assert records["dropped"] > 0
    assert warned(result, f"{records['dropped']} records were dropped")
