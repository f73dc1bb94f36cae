"""What must hold of any job, on simulated ones that are drawn by lot."""

import os
import re

import pytest
from support.product import GPUPROF, report, run, steady, text
from support.random_job import RandomJob
from support.simulated import NCCL_KERNEL, write

SEEDS = range(int(os.environ.get("GPUPROF_TEST_RANDOM_JOBS", 12)))
MAY_BE_NEGATIVE = {"offset_ns", "drift_ppm"}
NO_NUMBER = re.compile(r"\b(nan|inf)\b|\(null\)| -\d", re.IGNORECASE)


def numbers(value, key=None):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from numbers(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from numbers(inner, key)
    elif isinstance(value, int | float):
        yield key, value


def covered(records):
    total = reach = 0
    for start, end in sorted((one["start"], one["end"]) for one in records):
        total += max(0, end - max(start, reach))
        reach = max(reach, end)
    return total


def breakdown(rank):
    kernels = {number: shape[1] for shape, number in rank.shapes.items() if shape[0] == 1}
    nccl = rank.names.get(NCCL_KERNEL)
    comm = [one for one in rank.work if kernels.get(one["shape"], 0) == nccl]
    compute = [one for one in rank.work if kernels.get(one["shape"], nccl) != nccl]
    return {
        "compute_ns": covered(compute),
        "comm_ns": covered(comm),
        "exposed_comm_ns": covered(compute + comm) - covered(compute),
        "exposed_memory_ns": covered(rank.work) - covered(compute + comm),
    }


def check_sanity(result):
    for key, value in numbers(result):
        assert value >= 0 or key in MAY_BE_NEGATIVE, key
        assert value <= 100.001 or not key.endswith("_pct"), key
    for row in result["ranks"]:
        parts = [
            row[f"{part}_ns"] for part in ("compute", "exposed_comm", "exposed_memory", "idle")
        ]
        assert row["span_ns"] is None or sum(parts) == row["span_ns"]
    stakes = {row["kind"]: row["at_stake_ns"] for row in result["diagnosis"]}
    for kinds, key in (
        (["host_stalls", "launch_gaps"], "idle_ns"),
        (["copies"], "exposed_memory_ns"),
    ):
        of_all_ranks = sum(row[key] or 0 for row in result["ranks"])
        assert sum(stakes.get(kind, 0) for kind in kinds) <= 1.02 * of_all_ranks, kinds


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_job(folder, seed):
    job = RandomJob(seed)
    whole = report(write(folder, job.ranks))
    check_sanity(whole)
    check_sanity(steady(folder))
    if job.whole:
        for rank, row in zip(job.ranks, whole["ranks"], strict=True):
            assert {key: row[key] for key in breakdown(rank)} == breakdown(rank)
    said = [text(folder), text(folder, "--all"), run(GPUPROF, "top", folder, "--once").stdout]
    run(GPUPROF, "report", folder, "--html", "page.html")
    guess = run(GPUPROF, "whatif", folder, "--without-stragglers", "--bandwidth=2", status=None)
    assert (guess.returncode, bool(guess.stdout)) in ((0, True), (1, False)), guess.stderr
    assert not NO_NUMBER.search(" ".join([*said, guess.stdout]))
    for part, total in re.findall(r" (\d+) of (\d+) ", " ".join(said)):
        assert int(part) <= int(total)
