"""Predictions for simulated jobs, against the same jobs simulated with the change. Times are ms."""

import pytest
from support import kineto, simulated
from support.kineto import lockstep, planted, traces
from support.product import GPUPROF, TRAIN_CPU, profile, run, steady, study, text
from support.simulated import MS
from support.training import Loop


def predicted(folder, *flags):
    result = study("whatif", folder, *flags)
    assert abs(result["check"]["error_pct"]) < 1e-6
    return result["predicted_step_ns"] / MS


def measured(folder):
    return steady(folder)["steps"]["mean_ns"] / MS


def ddp(folder, transfer=1.5, stall=0, pace=1):
    """Four buckets are reduced on a stream of their own, each once its layer is done. Rank 1 may
    stall before each step, or compute more slowly."""
    every, start = traces(3), 0
    for step in range(6):
        ready = [start + stall * (rank == 1) for rank in range(3)]
        free = start
        for layer in range(4):
            for trace in every:
                at, time = ready[trace.rank], 2 * (pace if trace.rank == 1 else 1)
                trace.kernel("gemm", at, at + time, launch=start + layer / 100)
                ready[trace.rank] += time
            end = max(*ready, free) + transfer
            for trace in every:
                at = max(ready[trace.rank], free)
                trace.collective(1000, at, end, launch=start + layer / 100 + 0.005)
            free = end
        for trace in every:
            trace.kernel("adam", free, free + 1, launch=start + 0.1)
            trace.range(f"ProfilerStep#{step}", start, start + 0.2)
        start = free + 1
    return kineto.write(folder, every)


@pytest.mark.parametrize("before", [0.5, 3])
@pytest.mark.parametrize("factor", [0.25, 0.8, 2, 10])
def test_another_network_with_overlap(tmp_path, before, factor):
    given, changed = ddp(tmp_path / "given", before), ddp(tmp_path / "changed", before / factor)
    assert predicted(given, "--bandwidth", factor) == pytest.approx(measured(changed))


@pytest.mark.parametrize("groups", [[[0, 1], [2, 3], [0, 2], [1, 3]], [[0, 1], [2, 3], range(4)]])
def test_stragglers_that_first_meet_only_each_other(tmp_path, groups):
    """As a slow host's tensor-parallel group does, on the stream of the later collectives."""

    def job(name, stall):
        work = planted(stall=lambda rank, _: stall * (rank < 2))
        return kineto.write(tmp_path / name, lockstep(traces(4), work, groups=groups))

    given, mended = job("given", 20), job("mended", 0)
    assert predicted(given, "--without-stragglers") == pytest.approx(measured(mended))


def test_lateness_from_before_the_first_step_is_gained_only_once(folder):
    job = simulated.ranks(2)
    for rank in job:
        for step in range(3):
            start = 0 if (rank.rank, step) == (0, 0) else 60 + 10 * step
            rank.launching(start).kernel("gemm", start, start + 9)
            rank.collective("allreduce", 4096, start + 9, 70 + 10 * step)
            rank.range(f"step {step}", start, start + 1)
    simulated.write(folder, job)
    assert predicted(folder, "--without-stragglers", "--steps=1-3") == pytest.approx(10)


@pytest.mark.parametrize("transfer", [0.5, 3])
@pytest.mark.parametrize("fault", [{"stall": 5}, {"pace": 2}])
def test_without_the_straggler(tmp_path, transfer, fault):
    given, mended = ddp(tmp_path / "given", transfer, **fault), ddp(tmp_path / "mended", transfer)
    assert predicted(given, "--without-stragglers") == pytest.approx(measured(mended))
    both = predicted(given, "--without-stragglers", "--bandwidth=2")
    assert both == pytest.approx(measured(ddp(tmp_path / "both", transfer / 2)))
    (finding,) = (row for row in steady(given)["diagnosis"] if row["kind"] == "straggler")
    assert finding["at_stake_per_step_ns"] / MS == pytest.approx(measured(given) - measured(mended))
    assert "With rank 1 on time, a step would take" in text(
        given, "--without-stragglers", command="whatif"
    )


@pytest.mark.parametrize(
    ("late", "groups", "step"),
    [
        (lambda rank, step: rank == step % 4, None, 11),
        (lambda rank, step: rank == 2 and step % 3 == 1, None, 11),
        (lambda rank, _: rank == 3, [[0, 1], [2, 3], [0, 2], [1, 3]], 12),
    ],
)
def test_other_kinds_of_straggler(folder, late, groups, step):
    work = planted(stall=lambda rank, step: 6 * late(rank, step))
    kineto.write(folder, lockstep(traces(4), work, groups=groups))
    assert predicted(folder, "--without-stragglers") == pytest.approx(step)


def test_an_even_job_gains_nothing(folder):
    assert predicted(ddp(folder), "--without-stragglers") == measured(folder)
    said = text(folder, "--without-stragglers", command="whatif")
    assert "No rank is a straggler" in said and "0.00% from their measured time" in said


def test_a_gpu_that_waits_for_its_host_gains_nothing_from_the_network(folder):
    every = traces(2)
    for trace in every:
        for step in range(4):
            trace.range(f"ProfilerStep#{step}", 10 * step, 10 * step + 10)
            for tick in range(100):
                trace.kernel("add", 10 * step + tick / 10, 10 * step + tick / 10 + 0.02)
            trace.collective(1000, 10 * step + 2.01, 10 * step + 6.05)
    result = steady(kineto.write(folder, every))
    assert result["overall"]["exposed_transfer_ns"] > 12 * MS
    assert predicted(folder, "--bandwidth=100") == 10
    assert [row["kind"] for row in result["diagnosis"]] == ["launch_gaps"]


def test_a_long_run_is_replayed_in_part(folder):
    loop = Loop(2)
    for _ in range(40):
        with loop.range("step"):
            for _ in range(2000):
                loop.kernel("gemm", 0.01)
                loop.collective(8, 0.03)
    (finding, *_) = steady(simulated.write(folder, loop.ranks))["diagnosis"]
    assert finding["at_stake_per_step_ns"] == pytest.approx(60 * MS)


def test_a_real_job_without_its_slow_rank(folder):
    profile(folder, 2, TRAIN_CPU, "--steps=12", "--layers=2", "--slow-rank=1", "--slow-ms=150")
    result = study("whatif", folder, "--without-stragglers")
    assert abs(result["check"]["error_pct"]) < 1
    assert result["measured_step_ns"] - result["predicted_step_ns"] > 100 * MS


@pytest.mark.parametrize("factor", ["0", "-1", "fast", "nan", "2x"])
def test_a_factor_must_be_a_positive_number(folder, factor):
    assert "--bandwidth" in run(GPUPROF, "whatif", folder, "--bandwidth", factor, status=2).stderr


def test_a_run_without_steps_says_so(tmp_path):
    trace = kineto.Trace()
    trace.kernel("gemm", 0, 1)
    assert "no steps" in run(GPUPROF, "whatif", trace.write(tmp_path / "t.json"), status=1).stderr


@pytest.mark.parametrize("copied_at", [(11, 12), (29, 29.5), (15, 30)])
def test_a_prefetch_does_not_end_the_wait_for_a_collective(folder, copied_at):
    every = traces(2)
    for trace in every:
        for step, at in enumerate(range(0, 186, 31)):
            trace.range(f"ProfilerStep#{step}", at, at + 31)
            trace.kernel("gemm", at, at + 10)
            trace.collective(1000, at + 10, at + 30)
            start, end = (at + time for time in copied_at)
            trace.work("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", start, end, stream=9)
            trace.kernel("adam", at + 30, at + 31)
    assert predicted(kineto.write(folder, every), "--bandwidth=2") == pytest.approx(21)


def pipeline(folder, pace=1, stall=0):
    """Four stages take 8 batches forwards and then backwards. Stage 1 may be slow."""
    every = simulated.ranks(4)
    now = [1.0] * 4

    def pass_on(sender, receiver):
        end = max(now[sender], now[receiver]) + 0.5
        for rank, op, peer in (sender, "send", receiver), (receiver, "recv", sender):
            every[rank].enqueue(op, 1000, now[rank], peer=peer)
            every[rank].kernel(simulated.NCCL_KERNEL, now[rank], end, stream=20)
            now[rank] = end

    def compute(rank, name, time):
        time *= pace if rank == 1 else 1
        every[rank].kernel(name, now[rank], now[rank] + time)
        now[rank] += time

    for step in range(6):
        now[1] += stall if step else 0  # before its first work, nothing would record it
        for name, time, order in ("forward", 5, [0, 1, 2, 3]), ("backward", 10, [3, 2, 1, 0]):
            for _ in range(8):
                for rank, following in zip(order, [*order[1:], None], strict=True):
                    compute(rank, name, time)
                    if following is not None:
                        pass_on(rank, following)
        end = max(now) + 0.1
        for rank in range(4):
            every[rank].collective("allreduce", 4, now[rank], end)
            now[rank] = end
            compute(rank, "adam", 1)
    return simulated.write(folder, every)


@pytest.mark.parametrize("fault", [{"pace": 1.5}, {"stall": 60}])
def test_mending_a_stage_leaves_the_bubbles(tmp_path, fault):
    given, mended = pipeline(tmp_path / "given", **fault), pipeline(tmp_path / "mended")
    assert [row["rank"] for row in steady(given)["ranks"] if row["late"]] == [1]
    assert predicted(given, "--without-stragglers") == pytest.approx(measured(mended), rel=0.01)
