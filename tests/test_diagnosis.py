"""Findings on simulated traces with planted causes. Times are milliseconds."""

import random

import pytest
from support import kineto, simulated
from support.kineto import Trace, lockstep, planted, traces, train
from support.product import blamed, report, steady, text, warned
from support.simulated import MS

BLOCKING = 2


def broadcast_on_host(rank, start, end):
    call = rank.enqueue("broadcast", 128, start, members=[1, 0])
    call |= {"role": BLOCKING, "end": rank.raw(end), "correlation": 0}


def finding(result, kind):
    (row,) = (row for row in result["diagnosis"] if row["kind"] == kind)
    return row


def kinds(result):
    return [row["kind"] for row in result["diagnosis"]]


def on_rank_1(ms, otherwise=0):
    return lambda rank, _: ms if rank == 1 else otherwise


@pytest.mark.parametrize(
    ("work", "cause", "differences"),
    [
        (planted(stall=on_rank_1(4)), "host", []),
        (planted(length=on_rank_1(14, 10)), "device", [("gemm", 12, 12, 48 * MS)]),
        (planted(extra=on_rank_1(4)), "compute", [("evaluate", 12, 0, 48 * MS)]),
    ],
)
def test_a_steady_straggler(folder, work, cause, differences):
    every = traces(4)
    every[1].header["host_name"] = "node-7"
    result = steady(kineto.write(folder, lockstep(every, work)))
    (row,) = result["imbalance"]["stragglers"]
    assert (row["rank"], row["cause"], row["pattern"]) == (1, cause, "steady")
    assert (row["host"], row["gpu"]["index"], row["late_steps"]) == ("node-7", 1, 12)
    assert kinds(result) == ["straggler", "exposed_communication"]
    assert finding(result, "straggler")["at_stake_per_step_ns"] == 4 * MS
    assert differences == [
        (row["name"], row["launches"], row["others_launches"], row["excess_ns"])
        for row in result["imbalance"]["differences"]
    ]
    assert "1. 4.00 ms a step (27%): Rank 1 held the others up" in text(folder)
    assert "It has GPU 1 (GPU kind 1) of node-7." in text(folder)


def test_a_straggler_that_comes_and_goes(folder):
    work = planted(stall=lambda rank, step: 9 * (rank == 2 and step % 4 == 3))
    (row,) = steady(kineto.write(folder, lockstep(traces(4), work)))["imbalance"]["stragglers"]
    assert (row["rank"], row["pattern"], row["late_steps"]) == (2, "intermittent", 3)
    assert "This comes and goes: it was late in 3 of 12 steps." in text(folder)


@pytest.mark.parametrize(
    ("how", "cause"), [("stall", "host"), ("extra", "compute"), ("length", "device")]
)
@pytest.mark.parametrize("ranks", [4, 12])
def test_a_straggler_that_rotates(folder, how, cause, ranks):
    work = planted(**{how: lambda rank, step: 6 * (rank == step % ranks) + 10 * (how == "length")})
    result = steady(kineto.write(folder, lockstep(traces(ranks), work)))
    assert result["imbalance"]["rotating"] and kinds(result)[0] == "rotating_straggler"
    assert blamed(result) == [(rank, cause) for rank in range(4) if ranks == 4]
    assert f"rotates among ranks 0-{ranks - 1}" in text(folder)


def test_ranks_that_are_late_together(folder):
    work = planted(length=lambda rank, step: 14 + (rank + step) % 8 / 100 if 8 <= rank < 16 else 10)
    result = steady(kineto.write(folder, lockstep(traces(32), work, 16)))
    assert not blamed(result)
    assert [row["rank"] for row in result["ranks"] if row["late"]] == list(range(8, 16))
    assert finding(result, "late_ranks")["at_stake_per_step_ns"] == pytest.approx(4.07 * MS)
    assert "ranks 8-15 held the others up" in text(folder) and "ran slower" in text(folder)


def test_a_straggler_with_another_just_ahead(folder):
    work = planted(stall=on_rank_1(6), length=lambda rank, _: 15.5 if rank == 5 else 10)
    assert blamed(steady(kineto.write(folder, lockstep(traces(8), work)))) == [(1, "host")]
    assert "The gain needs rank 5 on time too" in text(folder)


def test_a_straggler_whose_trace_is_cut_off_keeps_its_cause(folder):
    every = lockstep(traces(4), planted(length=on_rank_1(14, 10)))
    data = every[1].text()
    (kineto.write(folder, every) / "worker1.json.gz").write_text(data[: len(data) * 3 // 4])
    (row,) = report(folder)["imbalance"]["stragglers"]
    assert (row["rank"], row["cause"], row["pattern"]) == (1, "device", "steady")


def test_a_rank_that_waited_in_unmatched_messages_is_not_blamed(folder):
    def work(trace, _, at):
        """Two pipelines of two stages. Rank 2 is slow, and rank 0 follows it."""
        done = at + (20 if trace.rank in (0, 2) else 10)
        trace.kernel("gemm", at, done if trace.rank >= 2 else at + 5)
        if trace.rank < 2:
            trace.work("kernel", "ncclDevKernel_SendRecv", at + 5, done, stream=21)
        return done

    every = lockstep(traces(4), work, groups=[[0, 1], [2, 3]])
    assert [rank for rank, _ in blamed(steady(kineto.write(folder, every)))] == [2]


def test_noise_is_no_rotation(folder):
    chance = random.Random(0)
    work = planted(length=lambda *_: round(chance.uniform(5, 15), 3))
    result = steady(kineto.write(folder, lockstep(traces(4), work, 100)))
    assert not blamed(result) and not result["imbalance"]["rotating"]
    assert kinds(result)[0] == "waiting"


@pytest.mark.parametrize(
    ("groups", "relays"),
    [
        ([[0, 1], [2, 3], [0, 2], [1, 3]], [0]),
        ([[0, 1], [0, 2], [2, 3], [0, 1, 2, 3]], [0, 2]),
    ],
)
def test_a_rank_that_only_passes_a_delay_on_is_not_blamed(folder, groups, relays):
    every = lockstep(traces(4), planted(length=on_rank_1(20, 10)), groups=groups)
    result = steady(kineto.write(folder, every))
    assert blamed(result) == [(1, "device")]
    for rank in relays:
        assert result["ranks"][rank]["passed_on_wait_ns"] >= 12 * 10 * MS
    assert "which had only been held up elsewhere" in text(folder)


def test_a_wait_that_compute_hid_is_no_excuse(folder):
    every = traces(5)
    for at in range(0, 200, 20):
        every[1].collective(8, at, at + 10, members=[0, 1])
        every[0].collective(8, at + 9, at + 10, members=[0, 1])
        for trace in every[1:]:
            done = at + (18 if trace.rank == 1 else 9)
            trace.kernel("gemm", at, done)
            trace.collective(8, done, at + 19, members=[1, 2, 3, 4])
    result = report(kineto.write(folder, every))
    assert (1, "device") in blamed(result) and result["ranks"][1]["passed_on_wait_ns"] == 0


def test_exposed_communication_is_split_and_has_a_tail(folder):
    every = traces(2)
    for step, at in enumerate(range(0, 80, 20)):
        for trace in every:
            trace.range(f"ProfilerStep#{step}", at, at + 20)
            trace.range("backward", at, at + 1)
            trace.kernel("gemm", at, at + 10, launch=at + 0.1)
            trace.collective(10**6, at + 6, at + 12, launch=at + 0.2)
            trace.collective(10**6, at + 13 + 2 * trace.rank, at + 18, launch=at + 0.3)
            trace.kernel("copy_back", at + 12, at + 13, launch=at + 0.4)
            trace.kernel("adam", at + 18, at + 19, launch=at + 2)
            trace.collective(1, at + 19, at + 20, launch=at + 3)
    result = steady(kineto.write(folder, every))
    keys = "exposed_wait_ns", "exposed_transfer_ns", "after_backward_ns"
    assert [[row[key] / 4 / MS for key in keys] for row in result["ranks"]] == [
        [2, 6, 7],
        [0, 6, 5],
    ]
    assert result["overall"]["hidden_transfer_pct"] == 40
    assert finding(result, "exposed_communication")["at_stake_per_step_ns"] == 6 * MS
    assert "went on for 6.00 ms a step after the backward pass" in text(folder)


def beside(folder, alone, grid=8):
    every = traces(2)
    for at, time in zip(range(0, 40, 10), alone, strict=True):
        for trace in every:
            trace.kernel("gemm", at, at + time, grid)
            trace.collective(1000, at + 5, at + 8)
            trace.kernel("gemm", at + 5, at + 7.08, grid)
            trace.kernel("gemm", at + 8, at + 10, grid and 99)
    return report(kineto.write(folder, every))


def test_overlap_slows_compute(folder):
    result = beside(folder, [1.18] * 4)
    assert result["overall"]["overlap_slowdown"] == pytest.approx(1.76, abs=0.005)
    assert result["overall"]["overlap_cost_ns"] == 4 * 900_000
    assert 'lost in "gemm" (1.76 times)' in text(folder)


@pytest.mark.parametrize(("alone", "grid"), [([0.1, 3, 0.1, 3], 8), ([1.18] * 4, 0)])
def test_no_slowdown_is_claimed_for_launches_that_may_differ(folder, alone, grid):
    assert beside(folder, alone, grid)["overall"]["overlap_slowdown"] is None
    assert "Whether that slowed it is unknown" in text(folder)


def fitted(folder, times):
    every, at = traces(4), 0
    for size, ms in times.items():
        for trace in every:
            trace.collective(size // 4, at, at + ms)
        at += ms
    result = report(kineto.write(folder, every))
    return result["fits"][0], result


@pytest.mark.parametrize(("scale", "too_small"), [(10**4, True), (10**7, False)])
def test_latency_and_bandwidth(folder, scale, too_small):
    fit, result = fitted(folder, {n * scale: 0.02 + n * scale / 10**7 for n in (1, 4, 16)})
    assert fit["latency_ns"] == pytest.approx(20_000, abs=2)
    assert (fit["algbw_gb_per_s"], fit["busbw_gb_per_s"]) == pytest.approx((10, 15), rel=1e-3)
    assert fit["half_bandwidth_bytes"] == pytest.approx(200_000, rel=1e-3)
    assert fit["too_small"] == too_small == ("small_messages" in kinds(result))


@pytest.mark.parametrize(
    ("times", "reason", "too_small"),
    [
        ({400: 1}, "only one size", None),
        ({400: 1, 440: 2, 480: 3}, "the sizes are too alike", None),
        ({400: 1, 4000: 9, 40000: 2}, "the times follow no line", None),
        ({4: 1.01, 400: 1, 4000: 1.02}, "the time hardly grows with the size", True),
    ],
)
def test_a_fit_that_the_data_cannot_bear_says_why(folder, times, reason, too_small):
    fit, _ = fitted(folder, times)
    assert (fit["reason"], fit["too_small"], fit["busbw_gb_per_s"]) == (reason, too_small, None)


def test_idle_time_is_gaps_or_stalls(tmp_path):
    trace = Trace()
    for step, at in enumerate(range(0, 100, 25)):
        trace.range(f"ProfilerStep#{step}", at, at + 25)
        trace.work("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", at + 13, at + 15)
        for tick in range(15, 25):
            trace.kernel("add", at + tick + 0.4, at + tick + 1)
    result = steady(trace.write(tmp_path / "t.json"))
    stakes = [(row["kind"], row["at_stake_per_step_ns"] / MS) for row in result["diagnosis"]]
    assert stakes == [("host_stalls", 13), ("launch_gaps", 4), ("copies", 2)]
    assert 'before "copy host to GPU"' in finding(result, "host_stalls")["evidence"]
    assert "pin_memory" in finding(result, "copies")["advice"]


@pytest.mark.parametrize(
    ("kernels", "exposed"),
    [([(0.01, 10)], 0), ([(0.5, 10)], 0.5), ([(1, 3), (2, 4), (6, 10)], 3), ([(0, 1), (8, 10)], 7)],
)
def test_compute_hides_a_copy_that_began_before_it(tmp_path, kernels, exposed):
    trace = Trace()
    for step, at in enumerate(range(0, 50, 10)):
        trace.range(f"ProfilerStep#{step}", at, at + 10)
        trace.work("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", at, at + 8, stream=8)
        for start, end in kernels:
            trace.kernel("gemm", at + start, at + end)
    result = steady(trace.write(tmp_path / "t.json"))
    stakes = {row["kind"]: row["at_stake_per_step_ns"] / MS for row in result["diagnosis"]}
    assert stakes == ({"copies": exposed} if exposed else {})


@pytest.mark.parametrize("window", [(1005, 1109), (1025, 1158), (1060, 1175)])
def test_work_that_a_window_cuts_is_no_stall(folder, window):
    job = simulated.ranks(2)
    for rank in job:
        for at in range(1000, 1200, 50):
            rank.kernel("gemm", at, at + 10)
            rank.collective("allreduce", 2**20, at + 10, at + 50)
        rank.trace_only(window)
    assert kinds(report(simulated.write(folder, job))) == ["exposed_communication"]


@pytest.mark.parametrize("kept", [range(4), range(8, 12)], ids=["ends early", "begins late"])
def test_steps_that_a_trace_lacks_are_no_stall(folder, kept):
    every = traces(2)
    for trace, steps in zip(every, (range(12), kept), strict=True):
        for step in steps:
            trace.range(f"ProfilerStep#{step}", 10 * step, 10 * step + 10)
            trace.kernel("gemm", 10 * step, 10 * step + 10)
    assert kinds(steady(kineto.write(folder, every))) == []


@pytest.mark.parametrize("calls_at", [[100], [2000], [100, 1012, 2000, 3000]])
@pytest.mark.parametrize("last_kernel", [0, 2])
@pytest.mark.parametrize("windows", [[], [(50, 2600), (2900, 3600)]])
def test_time_around_the_gpus_work_changes_no_stake(folder, calls_at, last_kernel, windows):
    """As when MPI hands out NCCL's id first, and gathers the results last."""
    job = simulated.ranks(2)
    for rank in job:
        rank.kernel("gemm", 1000, 1010)
        rank.kernel("gemm", 1018, 1030)
        rank.collective("allreduce", 2**20, 1030, 1035)
        if last_kernel:
            rank.kernel("update", 1035, 1035 + last_kernel)
        for at in calls_at:
            broadcast_on_host(rank, at, at if at == 1012 else at + 500)
        rank.last_ms = 4000
        if windows:
            rank.trace_only(*windows)
    result = report(simulated.write(folder, job), "--all")
    counted = sum(row["count"] for row in result["collectives"] if row["bytes"] == 128)
    assert counted == sum(not windows or 1000 < at < 2600 for at in calls_at)
    stakes = {row["kind"]: row["at_stake_ns"] / MS for row in result["diagnosis"]}
    assert stakes == pytest.approx({"host_stalls": 8, "exposed_communication": 5}, abs=0.01)


def test_nor_does_the_time_around_each_cycle_of_a_profiler(tmp_path):
    for cycle, at in enumerate((0, 1000)):
        trace = Trace()
        trace.range(f"ProfilerStep#{cycle}", at, at + 300)
        trace.kernel("gemm", at + 100, at + 110)
        trace.kernel("gemm", at + 114, at + 130)
        trace.write(tmp_path / f"{cycle}.json")
    assert finding(report(tmp_path, "--all"), "host_stalls")["at_stake_ns"] == pytest.approx(8 * MS)


def test_a_broadcast_on_the_host_does_not_pass_for_unmatched_gpu_collectives(folder):
    job = simulated.ranks(2)
    for rank in job:
        broadcast_on_host(rank, 100, 101)
        rank.kernel("gemm", 1000, 1010)
        rank.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 1010, 1015)
    said = text(simulated.write(folder, job), "--all")
    assert "No collective on a GPU was matched" in said
    assert "The matched transfer that took the most time, broadcast of 128 B" in said


def test_the_kernel_table(folder):
    every, tensor = traces(2), "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n"
    for trace in every:
        for number in range(1, 101):
            trace.kernel(tensor, 300 * number, 300 * number + number * (1 + 2 * trace.rank) / 10)
        trace.kernel("sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_ffma", 0, 100)
        trace.kernel("SubTensorOpWithScalar1d", 100, 105)
    result = report(kineto.write(folder, every))
    row, times = result["kernels"][0], sorted(n * k * 10**5 for n in range(1, 101) for k in (1, 3))
    for key, place in ("median_ns", 100), ("p90_ns", 180), ("p99_ns", 198):
        assert row[key] == pytest.approx(times[place - 1], rel=0.008)
    assert (row["rank_min_ns"], row["rank_max_ns"]) == (505 * MS, 1515 * MS)
    assert (row["rank_spread"], row["slowest_rank"]) == (1.5, 1)
    assert [row["tensor_cores_inferred"] for row in result["kernels"]] == [True, False, False]
    assert "Tensor-core kernels took 91% of the compute, as inferred from" in text(folder)


def test_one_rank_alone_says_what_it_cannot_know(folder):
    result = steady(kineto.write(folder, train(traces(2))[:1]))
    assert result["overall"]["exposed_wait_ns"] is None and not result["fits"]
    assert "not known how much was waiting" in finding(result, "exposed_communication")["evidence"]


def test_gpus_of_one_process_may_wait_for_each_other(folder):
    (rank,) = job = simulated.ranks(1)
    for at in range(10, 110, 20):
        rank.kernel("first_half", at, at + 10, device=0)
        rank.kernel("second_half", at + 10, at + 20, device=1)
    assert "another GPU" in finding(report(simulated.write(folder, job)), "host_stalls")["evidence"]


@pytest.mark.parametrize(
    ("name", "hinted"), [("two_shot_AllReduce", True), ("small_reduce", False)]
)
def test_a_kernel_that_is_named_like_a_collective(folder, name, hinted):
    (rank,) = job = simulated.ranks(1)
    rank.kernel(name, 1, 5)
    assert bool(warned(report(simulated.write(folder, job)), "--comm-kernel")) == hinted
    assert not warned(report(folder, "--comm-kernel", name), "--comm-kernel")


def test_a_recording_that_stops_early_is_said_to_skew_the_means(folder):
    every = traces(2)
    for trace, steps in zip(every, (12, 6), strict=True):
        for at in range(0, 10 * steps, 10):
            trace.kernel("gemm", at, at + 10)
    kineto.write(folder, every[:1])
    (folder / "short.json").write_text(every[1].text()[:-40])
    assert warned(report(folder), "Less time was recorded of rank 1")
