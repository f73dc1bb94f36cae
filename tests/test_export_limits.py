"""A timeline that nobody cut is cut to suit a viewer. The runs are simulated."""

import re
from collections import Counter

from support.exports import events, export, read_trace
from support.simulated import ranks, repeat_work, write
from support.training import ADAM

LIMIT = 250_000
STEP = 1000  # kernels, of 0.01 ms each


def long_job(folder, size, steps, periodic=True):
    job = ranks(size)
    for rank in job:
        for i in range(STEP):
            name = ADAM if periodic and i == STEP - 1 else f"layer{i % 7}" if periodic else "spin"
            rank.kernel(name, i / 100, (i + 1) / 100)
        rank.last_ms = 10 * steps
    write(folder, job)
    for rank in job:
        repeat_work(folder, rank, steps - 1, 10)
    return folder


def written(said):
    return int(re.search(r"wrote (\d+) records", said)[1])


def test_a_long_run_keeps_whole_steps_of_every_rank(folder, tmp_path):
    said = export(long_job(folder, 3, 100), tmp_path / "t.json")
    assert "this is steps 1-83 of ranks 0-2. Left out: steps 84-" in said
    assert "--ranks and --steps, or all with --all" in said
    trace = read_trace(tmp_path / "t.json")
    kernels = Counter(one["args"]["rank"] for one in events(trace, "kernel"))
    assert kernels == dict.fromkeys(range(3), 83 * STEP)
    assert any("Left out" in warning for warning in trace["gpuprof"]["warnings"])


def test_a_wide_run_keeps_three_steps_of_some_ranks(folder, tmp_path):
    said = export(long_job(folder, 100, 8), tmp_path / "traces", "--format=chrome")
    assert "this is steps 1-3 of ranks 0-82. Left out: ranks 83-99, steps 4-" in said
    assert written(said) == 83 * 3 * STEP
    assert len(list((tmp_path / "traces").iterdir())) == 83


def test_a_run_without_steps_keeps_its_beginning(folder):
    said = export(long_job(folder, 2, 200, periodic=False), "t.json")
    assert "the first 1.25 s of ranks 0-1. Left out: all that began later" in said
    assert written(said) == LIMIT


def test_what_is_asked_for_is_not_cut(folder):
    long_job(folder, 1, 1010)
    assert written(export(folder, "/dev/null")) == 1000 * STEP
    for flag in "--all", "--ranks=0":
        said = export(folder, "/dev/null", flag)
        assert written(said) == 1010 * STEP
        assert "A viewer may be slow" in said and "Left out" not in said


def test_a_run_at_the_limit_and_a_database_are_whole(folder, tmp_path):
    assert "Left out" not in export(long_job(folder, 1, LIMIT // STEP), "t.json.gz")
    assert written(export(long_job(tmp_path / "more", 1, 1010), "t.db")) == 1010 * STEP
