"""Steps, in simulated runs whose times are milliseconds, and in real MPI jobs."""

import json
import random

import pytest
from pytest import approx
from support.product import (
    GPUPROF,
    JOB,
    TRAIN_CPU,
    blamed,
    counts,
    profile,
    report,
    run,
    slices,
    steady,
    text,
    warned,
    within_mib,
)
from support.simulated import MARK, MB, MS, NCCL_KERNEL, ranks, repeat_work, write
from support.training import ADAM, Loop


def summary(result, *keys):
    steps = result["steps"]
    return tuple(steps[key] / MS if key.endswith("_ns") else steps[key] for key in keys)


def times(result):
    return [row["time_ns"] / MS for row in result["steps"]["each"]]


def warmed_up(count=20, **options):
    """A prologue, two slow steps, steps of 12, and an epilogue."""
    loop = Loop()
    for _ in range(30):
        loop.kernel("fill", 0.25)
        loop.kernel("normal", 0.25)
    for _ in range(5):
        loop.collective(MB, op="broadcast")
    for step in range(count):
        loop.idle({0: 500, 1: 30}.get(step, 0))
        loop.step(**options)
    loop.collective(8 * MB, 50, op="allgather")
    return loop.ranks


def test_one_slow_allreduce_is_warm_up(folder):
    loop = Loop(4)
    for ms in [5000] + [2] * 99:
        loop.collective(MB, ms)
    result = steady(write(folder, loop.ranks))
    assert summary(result, "count", "mean_ns", "warm_up", "warm_up_ns") == (99, 2, 1, 5000)
    assert result["steps"]["each"][0]["kind"] == "warm-up"
    assert result["collectives"][0]["total_transfer_ns"] == 99 * 2 * MS
    assert "It leaves out the warm-up (step 1, 5.00 s); --all" in text(folder)
    assert summary(report(folder), "count", "median_ns") == (100, 2)
    assert "includes the warm-up (step 1)" in text(folder, "--all")


def test_a_report_covers_the_steady_steps(folder):
    job = warmed_up()
    job[0].work_per_step = 600
    result = steady(write(folder, job))
    assert summary(result, "basis", "found", "first", "last") == ("optimizer", 20, 3, 20)
    assert summary(result, "mean_ns", "p99_ns", "throughput_per_s") == (12, 12, 50_000)
    assert counts(result) == {("allreduce", 2, MB): 18, ("allreduce", 2, 2 * MB): 18}
    assert {row["name"]: row["launches"] for row in result["kernels"]}["loss"] == 2 * 18
    for row in result["ranks"]:
        assert [row[f"{key}_ns"] / MS / 18 for key in ("span", "compute", "idle")] == [12, 10, 0]
    assert (result["covers"], result["covered_ns"]) == ("steps", 18 * 12 * MS)
    keys = "time", "compute", "exposed_comm", "idle"
    each = [[row[f"{key}_ns"] / MS for key in keys] for row in result["steps"]["each"]]
    assert each == [[512, 10, 2, 500], [42, 10, 2, 30]] + [[12, 10, 2, 0]] * 18
    assert "warm-up (steps 1-2, 554 ms) and 70.0 ms outside steps" in text(folder)
    whole = report(folder)
    assert counts(whole)["broadcast", 2, MB] == 5
    assert (whole["covers"], whole["steps"]["each"]) == ("all", result["steps"]["each"])


@pytest.mark.parametrize(
    ("options", "basis", "ms"),
    [
        ({"update": "axpy"}, "collectives", 12),
        ({"update": "axpy", "buckets": [MB] * 4}, "collectives", 14),
        ({"update": "axpy", "buckets": [MB] * 4, "passes": 2}, "collectives", 23),
        ({"update": "axpy", "buckets": []}, "kernels", 10),
        ({"update": None, "buckets": []}, "kernels", 9),
        ({"update": "axpy", "passes": 3}, "collectives", 30),
        ({"update": "axpy", "passes": 3, "buckets": []}, "kernels", 28),
        ({"passes": 3}, "optimizer", 30),
        ({"passes": 3, "every_pass": True}, "optimizer", 34),
        ({"update": "update(float*, float const*)"}, "optimizer", 12),
        ({"update": "hadamard_lambda"}, "collectives", 12),
    ],
)
def test_steps_without_ranges(folder, options, basis, ms):
    result = steady(write(folder, warmed_up(**options)))
    assert summary(result, "basis", "count", "warm_up", "mean_ns") == (basis, 18, 2, ms)
    assert times(result)[:2] == [approx(500 + ms, abs=2), 30 + ms]
    assert ("some other loop" in " ".join(result["findings"])) == (basis == "kernels")
    if basis == "optimizer":
        assert result["steps"]["passes"] == options.get("passes", 1)


def test_a_compilers_tries_are_not_steps(folder):
    loop = Loop(1)
    for _ in range(100):
        loop.kernel("gemm_nn")
        loop.kernel("stream_executor::gpu::RedzoneAllocatorKernelImpl(unsigned char*)")
    for _ in range(5):
        loop.step([], "axpy")
    assert times(steady(write(folder, loop.ranks))) == [10] * 5


def test_an_update_of_several_launches_is_one(folder):
    loop = Loop()
    for _ in range(10):
        loop.step()
        for _ in range(2):
            loop.kernel("copy_shard")
            loop.kernel(ADAM)
        loop.kernel(ADAM.replace("Pointwise", "Lerp"))
    assert times(steady(write(folder, loop.ranks))) == [17] * 10


@pytest.mark.parametrize("update", [ADAM, "axpy"])
@pytest.mark.parametrize(("every", "buckets"), [(2, [MB, 2 * MB]), (5, [MB]), (10, [MB, MB])])
def test_what_recurs_every_few_steps_is_part_of_those_steps(folder, update, every, buckets):
    loop = Loop()
    for step in range(60):
        if step % every == 1:
            loop.kernel("norm", 0.25)
            loop.collective(8, 0.25)
            loop.collective(9 * MB, 0.5, op="allgather")
        loop.step(buckets, update)
    result = steady(write(folder, loop.ranks))
    assert times(result) == [10 + len(buckets) + (step % every == 1) for step in range(60)]
    assert result["steps"]["changes"] == []


@pytest.mark.parametrize(
    "sizes", [[MB], [MB, MB, MB, MB // 3], [MB, MB, 2 * MB, 2 * MB], [MB] * 6 + [2 * MB] * 2]
)
@pytest.mark.parametrize("logs", [False, True])
def test_steps_from_collectives_alone(folder, sizes, logs):
    loop = Loop()
    for step in range(50):
        for size in sizes:
            loop.collective(size)
        if logs and step % 10 == 9:
            loop.collective(4, 0)
    assert times(steady(write(folder, loop.ranks))) == [len(sizes)] * 50


def test_sharded_layers_are_not_steps(folder):
    loop = Loop()
    for _ in range(10):
        for op in ["allgather"] * 4 + ["allgather", "reducescatter"] * 4:
            loop.collective(MB, op=op)
    assert times(steady(write(folder, loop.ranks))) == [12] * 9


def test_recurring_stalls_count_and_are_listed(folder):
    loop = Loop()
    for step in range(1, 101):
        loop.idle(step * (step % 25 == 0))
        loop.step()
    result = steady(write(folder, loop.ranks))
    keys = "count", "mean_ns", "median_ns", "p99_ns", "lost_to_outliers_ns"
    assert summary(result, *keys) == (100, 14.5, 12, 87, 250)
    assert [row["step"] for row in result["steps"]["outliers"]] == [100, 75, 50, 25]
    assert "4 slow steps lost 250 ms" in text(folder)


@pytest.mark.parametrize("update", [ADAM, "axpy"])
def test_buckets_that_are_regrouped_after_the_first_step(folder, update):
    loop = Loop()
    loop.step([3 * MB], update)
    loop.collective(100, op="broadcast")
    for _ in range(11):
        loop.step(update=update)
    result = report(write(folder, loop.ranks))
    assert (times(result), result["steps"]["changes"]) == ([11, 13] + [12] * 10, [])


@pytest.mark.parametrize("kernels", [True, False])
def test_a_change_of_pattern_is_told(folder, kernels):
    loop = Loop()
    for buckets in [[MB, 2 * MB]] * 10 + [[MB // 2, 3 * MB, 4 * MB]] * 15:
        if kernels:
            loop.step(buckets)
        for size in [] if kernels else buckets:
            loop.collective(size, 6 / len(buckets))
    result = report(write(folder, loop.ranks))
    assert times(result) == ([12] * 10 + [13] * 15 if kernels else [6] * 25)
    before, after = {"collectives": 2, "bytes": 3 * MB}, {"collectives": 3, "bytes": 7.5 * MB}
    assert result["steps"]["changes"] == [{"step": 11, "before": before, "after": after}]
    assert "changes at step 11: from 2 a step, of 3.00 MB in all, to 3" in text(folder)


def test_collectives_whose_sizes_never_repeat(folder):
    loop = Loop()
    for step in range(20):
        loop.collective(1000 + step, op="allgather")
        loop.collective(2000 + step)
    assert times(steady(write(folder, loop.ranks))) == [2] * 20


@pytest.mark.parametrize(("kinds", "ms"), [(1, 1), (2, 0.004), (40, 1)])
def test_what_is_no_step(folder, kinds, ms):
    """One kernel over and over, a loop of launches, and kernels in no order."""
    loop, chance = Loop(1), random.Random(0)
    for number in range(2000):
        loop.kernel(f"k{chance.randrange(kinds) if kinds > 2 else number % kinds}", ms)
    result = steady(write(folder, loop.ranks))
    assert summary(result, "count", "basis", "each") == (None, None, [])
    assert result["ranks"] == report(folder)["ranks"]
    assert "No steps were found, so this covers all" in text(folder)
    assert "no steps" in run(GPUPROF, "report", folder, "--steps", "1", status=2).stderr


def test_a_step_holds_the_work_launched_in_its_range(folder):
    """The host takes 1 to launch a step that takes the GPU 10."""
    (rank,) = job = ranks(1)
    rank.kernel("fill", 0, 5)
    for step in range(8):
        rank.range(f"ProfilerStep#{step + 100}", step + 1, step + 2)
        for part in 0, 1:
            start = 5 + 10 * step + 5 * part
            rank.launching(step + 1 + part / 2).kernel("gemm", start, start + 5)
    result = steady(write(folder, job))
    assert summary(result, "basis", "range") == ("ranges", "ProfilerStep")
    assert times(result) == [10] * 8
    assert [row["range_number"] for row in result["steps"]["each"]] == list(range(100, 108))
    (phase,) = steady(folder, "--steps", "7-8")["phases"]
    assert (phase["count"], phase["host_ns"], phase["gpu_ns"]) == (2, 2 * MS, 20 * MS)


@pytest.mark.parametrize("outer", ["train_step", "epoch 1"])
def test_ranges_around_passes_do_not_split_a_step(folder, outer):
    loop = Loop()
    for number in range(12):
        with loop.range(outer):
            with loop.range("forward"):
                loop.forward()
            with loop.range("backward"):
                loop.backward()
            if number % 3 == 2:
                with loop.range("optimizer.step"):
                    loop.kernel("axpy")
    result = steady(write(folder, loop.ranks))
    assert (times(result), *summary(result, "passes", "range")) == ([28] * 4, 3, "optimizer.step")
    assert "A step of 3 passes took 28.0 ms" in text(folder)


def test_a_rare_range_does_not_displace_the_training_step(folder):
    loop = Loop()
    for step in range(30):
        with loop.range("train_step"):
            loop.step(update="axpy")
        for _ in range(4 * (step == 29)):
            with loop.range("batch"):
                loop.forward()
    result = steady(write(folder, loop.ranks))
    assert (times(result), *summary(result, "range")) == ([12] * 30, "train_step")


@pytest.mark.parametrize(("passes", "basis"), [(1, "ranges"), (2, "optimizer"), (4, "optimizer")])
def test_ranges_that_update_nothing_are_overruled(folder, passes, basis):
    loop = Loop()
    for number in range(1, 10 * passes + 1):
        with loop.range(f"step {number}"):
            loop.step([], None if number % passes else ADAM)
    result = steady(write(folder, loop.ranks))
    assert (times(result), *summary(result, "basis")) == ([9 * passes + 1] * 10, basis)
    assert warned(result, "ranges named 'step' hold no optimizer update") == (passes > 1)


def test_passes_that_vary_are_not_given_as_one_number(folder):
    loop = Loop()
    for passes in [2, 3, 4] * 8:
        loop.step(passes=passes)
    result = report(write(folder, loop.ranks))
    assert (times(result)[3:], *summary(result, "passes")) == ([21, 30, 39] * 7, None)


def test_marks_part_steps(folder):
    loop = Loop(1)
    for step in range(6):
        loop.ranks[0].range(f"iteration {step}", loop.now, loop.now, kind=MARK)
        loop.step([])
    result = steady(write(folder, loop.ranks))
    assert (times(result), *summary(result, "range")) == ([10] * 5, "iteration")


def test_the_steps_of_one_process_on_two_gpus(folder):
    (rank,) = job = ranks(1)
    for at in range(0, 100, 10):
        rank.kernel("gemm", at, at + 8, device=0)
        rank.kernel("gemm", at, at + 4, device=1)
        rank.kernel(ADAM, at + 8, at + 10, device=0)
    result = steady(write(folder, job))
    assert times(result) == [10] * 10
    assert [(row["span_ns"] / MS, row["idle_ns"] / MS) for row in result["ranks"]] == [
        (100, 0),
        (100, 60),
    ]


def test_a_straggler_in_warm_up_alone_is_not_blamed(folder):
    job, now = ranks(3), 0
    for late in [400] + [0] * 19:
        for rank in job:
            start = now + late * (rank.rank == 1)
            rank.kernel("gemm", start, start + 9)
            rank.collective("allreduce", MB, start + 9, now + late + 10)
        now += late + 10
    assert blamed(steady(write(folder, job))) == []
    assert blamed(report(folder)) == [(1, "host")]


def test_a_rank_that_died_or_has_no_steps_takes_the_others(folder):
    loop = Loop(4)
    for _ in range(10):
        loop.step(buckets=[])
    del loop.ranks[0].work[6 * 18 :], loop.ranks[1].work[1:]
    result = steady(write(folder, loop.ranks))
    assert times(result) == [10] * 10
    assert [row["compute_ns"] / MS for row in result["ranks"]] == [60, 0.75, 100, 100]
    assert not warned(result, "line up")


def test_ranks_whose_steps_are_unrelated_are_named(folder):
    job = ranks(2)
    for rank, ms in zip(job, (10, 3), strict=True):
        for start in range(0, 300, ms):
            rank.kernel("gemm", start, start + ms - 1)
            rank.kernel(ADAM, start + ms - 1, start + ms)
    result = steady(write(folder, job))
    assert warned(result, "The steps of rank 0 do not line up with those of rank 1")


def test_chosen_steps(folder):
    write(folder, warmed_up())
    result = steady(folder, "--steps", "2-4")
    assert (times(result), result["covered_ns"]) == ([42, 12, 12], 66 * MS)
    assert counts(result)["allreduce", 2, MB] == 3
    assert [
        summary(steady(folder, "--steps", form), "first", "last") for form in ("7", "7-", "7-99")
    ] == [(7, 7), (7, 20), (7, 20)]
    found = slices(folder, "--steps", "5-6", "--ranks", "1")
    assert {one.rank for one in found} == {1}
    names = [one.name for one in found]
    assert [names.count(name) for name in (ADAM, NCCL_KERNEL, "step 5", "fill")] == [2, 4, 1, 0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["report", "--steps", "21-30"], "has no step 21; its steps are 1-20"),
        (["report", "--steps", "0-3"], "counted from 1"),
        (["report", "--steps", "5-3"], "'5-3' is not a range"),
        (["report", "--steps", "3", "--all"], "not both"),
        (["export", "-o", "x", "--steps", "a"], "'a' is not a range"),
        (["export", "-o", "x", "--ranks", "0,2"], "has no rank 2"),
        (["export", "-o", "x", "--ranks", "0,"], "not a list of ranks"),
    ],
)
def test_bad_choices_name_their_cause(folder, flags, cause):
    assert cause in run(GPUPROF, *flags, write(folder, warmed_up()), status=2).stderr
    assert not folder.with_name("x").exists()


@pytest.mark.parametrize(("period", "expected"), [(1000, [1000 / 64] * 4000), (8, [])])
def test_four_million_kernels_are_read_in_little_memory(folder, monkeypatch, period, expected):
    (rank,) = job = ranks(1)
    for at in range(8000):
        rank.kernel(
            "head" if at % period == period - 1 else f"layer{at % 2}", at / 64, (at + 1) / 64
        )
    repeat_work(write(folder, job), rank, 499, 125)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    done = run(*within_mib(32), GPUPROF, "report", folder, "--json")
    assert times(json.loads(done.stdout)) == expected


def test_the_steps_of_a_real_mpi_job(folder):
    profile(folder, 2, JOB, "steps", 30, 10)
    result = report(folder)
    assert summary(result, "basis", "count") == ("collectives", 30)
    assert result["steps"]["median_ns"] >= 9 * MS
    for row in result["steps"]["each"]:
        assert row["compute_ns"] + row["exposed_comm_ns"] == approx(row["time_ns"], abs=10)


@pytest.mark.parametrize("flags", [[], ["--no-overlap"]])
@pytest.mark.parametrize(("steps", "bucket_mib"), [(10, 0.0625), (25, 0.1), (25, 1)])
def test_the_steps_of_the_cpu_trainer(folder, steps, bucket_mib, flags):
    size = "--layers=4", "--width=128", "--batch=32"
    profile(folder, 2, TRAIN_CPU, f"--steps={steps}", f"--bucket-mib={bucket_mib}", *size, *flags)
    result = steady(folder)
    assert result["steps"]["found"] == steps
    reduced = sum(
        size * count for (op, _, size), count in counts(result).items() if op == "allreduce"
    )
    assert reduced == result["steps"]["count"] * 4 * 4 * 128**2
