"""gpuprof compare and scaling, on simulated runs with known answers. Times are milliseconds."""

import itertools
import random

import pytest
from support import simulated
from support.product import GPUPROF, run, study, text, warned
from support.simulated import MB, MS
from support.training import ADAM, Loop

PARTS = "compute exposed_transfer exposed_wait idle exposed_memory exposed_unmatched".split()


@pytest.fixture
def make(tmp_path):
    """A step computes, reduces each bucket, updates in 1, and may idle."""
    numbers = itertools.count()

    def make(compute=7, buckets=((MB, 2),), steps=20, size=2, factors=None, passes=1, **settings):
        loop = Loop(size)
        for step in range(steps):
            factor = factors[step] if factors else 1
            with loop.range("step"):
                loop.idle(settings.get("idle", 0) + max(factor - 2, 0) * 10)
                for _ in range(passes):
                    with loop.range("backward"):
                        loop.kernel("gemm", compute + (min(factor, 2) - 1) * 10)
                for bytes_in_bucket, ms in buckets:
                    loop.collective(bytes_in_bucket, ms)
                with loop.range("optimizer"):
                    loop.kernel(ADAM)
        for rank in loop.ranks:
            rank.label, rank.work_per_step = settings.get("label", ""), settings.get("work", 0)
            rank.host = f"simulated-{rank.rank // settings.get('per_host', 99)}"
        return simulated.write(tmp_path / f"run{next(numbers)}", loop.ranks)

    return make


def verdicts(*runs):
    return [row["significant"] for row in study("compare", *runs)["runs"]]


def test_runs_are_ranked_and_the_parts_add_up(make):
    runs = make(), make(buckets=[(MB // 4, 1)] * 4, idle=3), make(compute=4)
    result = study("compare", *runs)
    assert [(row["step_ns"] / MS, row["significant"]) for row in result["runs"]] == [
        (10, False),
        (15, True),
        (7, True),
    ]
    assert [row["speedup"] for row in result["runs"]] == pytest.approx([1, 10 / 15, 10 / 7])
    assert [row["name"] for row in result["configurations"]] == ["run2", "run0", "run1"]
    change = result["configurations"][2]["change"]
    assert [change[f"{part}_ns"] / MS for part in ["step", *PARTS]] == [5, 0, 2, 0, 3, 0, 0]
    assert [(row["name"], row["change_ns"]) for row in result["kernels"]] == [("gemm", -3 * MS)]
    assert [(row["baseline_count"], row["count"]) for row in result["collectives"]] == [
        (0, 4),
        (1, 0),
    ]
    assert [row["value"] for row in result["setup"]] == ["1.00 MB", "250 kB", "1.00 MB"]
    said = text(*runs, command="compare")
    assert said.startswith('Simulated: By step time, choose "run2".')
    assert "4 allreduces of 250 kB at 0.250 GB/s, against 1 allreduce of 1.00 MB" in said


def test_under_3_percent_is_real_only_with_replicates(make):
    assert verdicts(make(), make(7.29), make(6.71), make(7.4)) == [False, False, False, True]
    assert "Reruns would tell more" in text(make(), make(7.2), command="compare")
    runs = [make(ms + i / 100, label=name) for i in range(3) for name, ms in [("a", 7), ("b", 7.2)]]
    assert verdicts(*runs) == [False, True] * 3
    assert [row["runs"] for row in study("compare", *runs)["configurations"]] == [3, 3]
    assert "Reruns" not in text(*runs, command="compare")


def test_replicates_that_scatter_hide_a_difference(make):
    runs = [make(ms, label="a") for ms in (6, 7, 8)] + [make(ms, label="b") for ms in (7, 8, 9)]
    assert not any(verdicts(*runs))


def noise(chance, steps):
    """Each run has a level of its own, which wanders, and now and then a hiccup."""
    level, wander, factors = chance.gauss(1, 0.007), 0, []
    for _ in range(steps):
        wander = 0.9 * wander + chance.gauss(0, 0.005)
        factors.append(level + wander + chance.gauss(0, 0.02) + 0.6 * (chance.random() < 0.01))
    return factors


@pytest.mark.parametrize("steps", [60, 200])
def test_reruns_are_not_different_and_planted_slowdowns_are(make, steps):
    chance = random.Random(steps)

    def rerun(change=lambda _, factor: factor):
        return make(
            steps=steps, factors=list(itertools.starmap(change, enumerate(noise(chance, steps))))
        )

    reruns = [rerun() for _ in range(10)]
    assert sum(sum(verdicts(*reruns[first:])) for first in range(9)) <= 1
    for baseline in reruns:
        slower = rerun(lambda _, factor: 1.1 * factor)
        stalling = rerun(lambda step, factor: factor * (4 if step % 20 == 13 else 1))
        assert verdicts(baseline, slower, stalling) == [False, True, True]


def test_one_stall_is_no_proof(make):
    assert verdicts(make(), make(factors=[1] * 10 + [9] + [1] * 9)) == [False, False]


def test_a_list_that_may_be_one_number_is_spelled_out(make):
    runs = make(), make()
    assert warned(study("compare", *runs, "--work-per-step=8,192"), "a number for each run")
    assert not warned(study("compare", *runs, "--work-per-step=8,1920"), "a number for each run")


def test_a_run_is_no_replicate_of_itself(make):
    a, again, b = make(label="a"), make(label="a"), make(label="b")
    result = study("compare", a, f"{a}/", again, b, b)
    assert {row["name"]: row["runs"] for row in result["configurations"]} == {"a": 2, "b": 1}
    assert warned(result, "named twice")


def test_passes_that_are_unknown_are_suspected(tmp_path):
    def job(passes):
        loop = Loop(2)
        for _ in range(10):
            with loop.range("step"):
                for _ in range(passes):
                    loop.kernel("gemm", 7)
                loop.kernel("triton_fused_0")
        return simulated.write(tmp_path / str(passes), loop.ranks)

    runs = job(1), job(4)
    assert warned(study("compare", *runs), "4 times as often")
    assert not warned(study("compare", *runs, "--work-per-step=1,4"), "as often")


def test_other_passes_need_the_work_in_a_step(make):
    runs = make(), make(passes=4)
    (_, row) = study("compare", *runs)["runs"]
    assert (row["speedup"], row["significant"]) == (None, None)
    assert "--work-per-step" in text(*runs, command="compare")
    result = study("compare", *runs, "--work-per-step=64,256")
    best = result["configurations"][0]
    assert (best["name"], best["significant"]) == ("run1", True)
    assert (best["speedup"], best["throughput_per_s"]) == pytest.approx((40 / 31, 256 / 0.031))
    assert (best["change"]["compute_ns"], best["change"]["exposed_transfer_ns"]) == (
        -0.75 * MS,
        -1.5 * MS,
    )
    assert study("compare", make(work=64), make(passes=4, work=256))["runs"][1]["significant"]
    assert warned(study("compare", make(work=64), make()), "Only some runs")


def test_replicates_that_differ_are_named(make):
    result = study("compare", make(label="a"), make(label="a", size=4), make(label="b"))
    assert warned(result, '"a" are taken for replicates, but differ in: ranks')


@pytest.mark.parametrize(
    ("other", "status", "said"),
    [
        ({"compute": 8}, 1, "10.0% slower"),
        ({"compute": 7.4}, 0, ""),
        ({"compute": 5}, 0, ""),
        ({"factors": [1] * 10 + [9] + [1] * 9}, 0, "may be noise"),
        ({"passes": 2}, 1, "no verdict"),
        ({"label": "a"}, 1, "share one label"),
    ],
)
def test_the_gate(make, other, status, said):
    done = run(
        GPUPROF, "compare", make(label="a"), make(**other), "--fail-if-slower=5", status=status
    )
    assert said in done.stderr and done.stdout


def test_weak_scaling(make):
    runs = [
        make(compute, [(MB, transfer)] * (size > 1), size=size, idle=idle, per_host=2)
        for size, compute, transfer, idle in [
            (8, 9, 8, 2),
            (1, 9, 0, 0),
            (4, 9, 6, 0),
            (2, 9, 2.5, 0),
        ]
    ]
    result = study("scaling", *runs, "--weak")
    assert [(row["world_size"], row["efficiency"]) for row in result["runs"]] == [
        (8, 0.5),
        (1, 1),
        (4, 0.625),
        (2, 0.8),
    ]
    sizes = result["configurations"]
    assert [row["speedup"] for row in sizes] == [1, 1.6, 2.5, 4]
    assert [row["multi_node_efficiency"] for row in sizes] == [None, None, 1, 0.8]
    assert [row["busbw_gb_per_s"] for row in sizes] == [None, 0.4, 0.25, 0.21875]
    assert list(sizes[3]["factors"].values()) == pytest.approx([1, 10 / 12, 0.6, 1])
    assert list(sizes[2]["lost"].values()) == pytest.approx([0, 0, 37.5, 0])
    assert sum(sizes[3]["lost"].values()) == pytest.approx(50)
    assert "Against 4 ranks, the smallest on several hosts, it is 80%" in text(
        *runs, command="scaling"
    )


def test_strong_scaling_is_told_by_the_work_or_the_compute(make):
    bare = make(15, [], size=1), make(4, [], size=4)
    result = study("scaling", *bare)
    assert result["scaling"] == "strong" and warned(result, "taken for strong")
    assert result["runs"][1]["efficiency"] == 0.8
    assert list(result["configurations"][1]["lost"].values()) == pytest.approx([0, 0, 0, 20])
    for work, kind, efficiency in [
        ("8,8", "strong", 0.8),
        ("8,32", "weak", 3.2),
        ("8,16", "mixed", 1.6),
    ]:
        result = study("scaling", *bare, "--work-per-step", work)
        assert (result["scaling"], result["runs"][1]["efficiency"]) == (kind, efficiency)
    assert warned(study("scaling", *bare, "--weak", "--work-per-step=8"), "not of --weak")


def test_load_balance_is_a_factor(tmp_path, make):
    every = simulated.ranks(2)
    for rank, at in itertools.product(every, range(0, 200, 20)):
        done = at + 8 + 8 * rank.rank
        rank.launching(at).kernel("gemm", at, done)
        rank.collective("allreduce", 8, done, at + 20)
        rank.range("step", at, at + 20)
    uneven = simulated.write(tmp_path / "uneven", every)
    row = study("scaling", make(11, [], size=1), uneven, "--weak")["configurations"][1]
    assert list(row["factors"].values()) == pytest.approx([0.75, 1, 0.8, 1])
    assert row["lost"]["load_balance_pct"] + row["lost"]["transfer_pct"] == pytest.approx(40)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["compare", "run0"], 2, "at least two"),
        (["compare", "run0", "absent"], 1, "absent"),
        (["compare", "run0", "run0", "--work-per-step=1,2,3"], 2, "each of the 2"),
        (["compare", "run0", "run0", "--work-per-step=4,096"], 2, "never thousands"),
        (["compare", "run0", "run0", "--work-per-step=1.5"], 2, "whole numbers"),
        (["compare", "run0", "run0", "--fail-if-slower=-1"], 2, "plain number"),
        (["compare", "run0", "run0", "--steps=99"], 2, "no step 99"),
        (["scaling", "run0", "run0"], 2, "every run has 2 ranks"),
        (["scaling", "run0", "run0", "--weak", "--strong"], 2, "not both"),
    ],
)
def test_errors_name_their_cause(make, arguments, status, cause):
    make()
    assert cause in run(GPUPROF, *arguments, status=status).stderr
