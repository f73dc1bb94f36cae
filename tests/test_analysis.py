"""Worked cases with known answers, on simulated runs. Times are milliseconds."""

import csv
import random

import pytest
from pytest import approx
from support.product import blamed, counts, reference_file, report, slices, text, warned
from support.simulated import MS, NCCL_KERNEL, SHARE, ranks, write


def late_fourth_rank():
    job = ranks(4)
    for rank, arrival in zip(job, [0, 0, 0, 8], strict=True):
        rank.collective("allreduce", 100_000_000, arrival, 10)
    return job


def steps(job, work, count=20):
    """`work(rank, step, start)` adds a rank's kernels, and returns when it is ready to reduce."""
    now = 0
    for step in range(count):
        ready = [work(rank, step, now) for rank in job]
        now = max(ready) + 1
        for rank, arrival in zip(job, ready, strict=True):
            rank.collective("allreduce", 4096, arrival, now)
    return job


def gemm(rank, start, duration=10):
    rank.kernel("gemm", start, start + duration)
    return start + duration


def test_overlap_is_over_unions_of_streams(folder):
    (rank,) = job = ranks(1)
    rank.kernel("first", 0, 10)
    rank.kernel("second", 2, 8, stream=8)
    rank.kernel(NCCL_KERNEL, 5, 15, stream=20)
    rank.copy(1, 1000, 14, 17)
    rank.kernel("last", 19, 20)
    (row,) = report(write(folder, job))["ranks"]
    expected = {"span": 20, "compute": 11, "comm": 10, "overlap": 5, "exposed_comm": 5}
    expected |= {"exposed_memory": 2, "idle": 2}
    assert {key: row[f"{key}_ns"] / MS for key in expected} == expected
    assert row["overlap_pct"] == 50
    assert row["wait_ns"] is None


@pytest.mark.parametrize(
    ("name", "flags", "communicates"),
    [
        ("ncclKernel_AllReduce_RING_LL_Sum_float", [], True),
        ("ncclDevKernel_Generic", [], True),
        ("ncclSymkDevKernel_AllReduce_AGxLL_R", [], True),
        ("rccl_main_kernel", [], True),
        ("SyncBatchNormKernel", [], False),
        ("multimem_all_reduce", [], False),
        ("multimem_all_reduce", ["--comm-kernel", "all_(reduce|gather)"], True),
    ],
)
def test_which_kernels_communicate(folder, name, flags, communicates):
    job = ranks(1)
    job[0].kernel(name, 0, 3)
    (row,) = report(write(folder, job), *flags)["ranks"]
    assert (row["comm_ns"], row["compute_ns"]) == ((3 * MS, 0) if communicates else (0, 3 * MS))


def test_no_communication_is_not_applicable(folder):
    job = ranks(2)
    for rank in job:
        rank.kernel("gemm", 0, 3)
    assert [row["overlap_pct"] for row in report(write(folder, job))["ranks"]] == [None, None]
    assert "Overlap is not applicable: there was no communication" in text(folder)
    assert "nan" not in text(folder).lower()


def test_waiting_is_not_transfer(folder):
    result = report(write(folder, late_fourth_rank()))
    (row,) = result["collectives"]
    assert (row["transfer_ns"], row["busbw_gb_per_s"], row["count"]) == (2 * MS, 75, 1)
    assert [row["wait_ns"] / MS for row in result["ranks"]] == [8, 8, 8, 0]
    assert [row["transfer_ns"] / MS for row in result["ranks"]] == [2, 2, 2, 2]
    assert [row["caused_wait_ns"] / MS for row in result["ranks"]] == [0, 0, 0, 8]
    assert blamed(result) == [(3, "host")]
    assert "Rank 3 held the others up" in text(folder)


def test_overlapped_waiting_hides_no_transfer(folder):
    job = late_fourth_rank()
    job[0].kernel("gemm", 0, 8)
    job[1].kernel("gemm", 0, 9)
    rows = report(write(folder, job))["ranks"][:2]
    assert [(row["overlap_pct"], row["hidden_transfer_pct"]) for row in rows] == [(80, 0), (90, 50)]
    assert "80.0%" in text(folder)
    assert "transfer hidden" in text(folder)


def test_bandwidth_of_a_gibibyte(folder):
    job = ranks(8)
    for rank in job:
        rank.collective("allreduce", 2**30, 0, 10)
    (row,) = report(write(folder, job))["collectives"]
    assert (row["algbw_gb_per_s"], row["busbw_gb_per_s"]) == approx((107.374, 187.905), abs=5e-4)


def test_every_published_nccl_tests_row(tmp_path):
    with reference_file("data/nccl-tests-rows.csv").open(encoding="utf-8-sig") as file:
        published = list(csv.DictReader(file))
    assert published
    for number, given in enumerate(published):
        size, ms = int(given["bytes"]), float(given["time_us"]) / 1000
        job, op = ranks(int(given["ranks"])), given["op"].replace("_", "")
        for rank in job:
            if op != "alltoall":
                rank.enqueue(op, size, 0)
            for peer in range(len(job)) if op == "alltoall" else []:
                rank.enqueue("send", size // len(job), 0, peer=peer)
                rank.enqueue("recv", size // len(job), 0, peer=peer)
            rank.kernel(NCCL_KERNEL, 0, ms)
        (row,) = report(write(tmp_path / str(number), job))["collectives"]
        assert (row["op"], row["bytes"]) == (op, size)
        # The published times and bandwidths are rounded.
        decimals = len(given["time_us"].partition(".")[2])
        rounding = 0.5 * 10**-decimals / float(given["time_us"])
        for key in "algbw", "busbw":
            theirs = float(given[f"{key}_GBps"])
            assert row[f"{key}_gb_per_s"] == approx(theirs, abs=0.005 + theirs * rounding), given


def test_the_bus_factor_is_the_communicators(folder):
    job = ranks(8)
    for rank in job:
        rank.kernel("gemm", 0, 1)
    job[2].collective("allreduce", 10**7, 1, 3, members=[5, 2])
    job[5].collective("allreduce", 10**7, 2, 3, members=[5, 2])
    result = report(write(folder, job))
    (row,) = result["collectives"]
    assert (row["ranks"], row["algbw_gb_per_s"], row["busbw_gb_per_s"]) == (2, 10, 10)
    assert blamed(result) == [(5, "host")]


@pytest.mark.parametrize("lost", ["work", "calls"])
def test_later_collectives_pair_after_a_lost_record(folder, lost):
    job = ranks(3)
    for rank in job:
        for i in range(10):
            rank.collective("allreduce", 1000 + i, 10 * i + (rank.rank == 2), 10 * i + 2 + i / 2)
    del getattr(job[1], lost)[3]
    job[1].dropped = 1
    result = report(write(folder, job))
    transfers = {row["bytes"] - 1000: row["transfer_ns"] / MS for row in result["collectives"]}
    assert transfers == {i: 1 + i / 2 for i in range(10) if i != 3}
    assert result["left_out"]["collectives"] == 1
    assert warned(result, "a member's record is missing: 1")
    assert warned(result, "1 records were dropped")


def test_members_that_disagree_give_no_bandwidth(folder):
    job = ranks(2)
    for rank in job:
        rank.collective("allreduce", 1000 + rank.rank, 0, 1)
    result = report(write(folder, job))
    assert result["collectives"] == []
    assert warned(result, "disagree")


def test_a_missing_rank_is_named_and_nothing_is_matched(folder):
    result = report(write(folder, late_fourth_rank()[:3]))
    assert (result["world_size"], result["complete"], result["stuck"]) == (4, False, None)
    assert (result["collectives"], result["left_out"]["collectives"]) == ([], 1)
    assert warned(result, "Rank 3: not in this run")


def test_a_clock_that_is_ahead_and_fast(folder):
    job = ranks(2)
    job[1].offset_ns, job[1].ppm = 300_000, 30
    for rank in job:
        for ms in range(0, 60_001, 100):
            rank.collective("allreduce", 4096, ms, ms + 1)
    result = report(write(folder, job, exact_clocks=False))
    clocks = [row["clock"] for row in result["ranks"]]
    assert clocks[1]["drift_ppm"] == approx(30, abs=0.1)
    assert clocks[1]["offset_ns"] == approx(300_000 + 30 * 30_125, abs=clocks[1]["error_ns"])
    found = slices(folder)
    starts = [[one.start_ns for one in found if one.rank == rank] for rank in (0, 1)]
    worst = max(abs(a - b) for a, b in zip(*starts, strict=True))
    assert worst <= clocks[0]["error_ns"] + clocks[1]["error_ns"] <= 10_000
    assert blamed(result) == []


def test_collectives_that_break_causality_are_not_passed_in_silence(folder):
    job = ranks(2)
    for rank in job:
        rank.collective("allreduce", 4096, 5 * rank.rank, 5 * rank.rank + 1)
    assert warned(report(write(folder, job)), "end on one rank before they begin on another: 1")


def test_order_and_impossible_times_change_nothing(tmp_path):
    def job():
        chance = random.Random(1)
        return steps(ranks(3), lambda rank, _, now: gemm(rank, now, chance.randrange(5, 90)), 100)

    spoilt = job()
    for start, end in (0, 0), (None, 0), (None, 1), (1, None), (2**61 - 9, 2**61 - 1), (-5, None):
        record = spoilt[1].kernel("gemm", 1, 2)
        record |= {key: at for key, at in (("start", start), ("end", end)) if at is not None}
    clean = report(write(tmp_path / "clean", job()))
    result = report(write(tmp_path / "spoilt", spoilt, shuffled=True, batch=7))
    assert result["left_out"]["records"] == 6
    assert warned(result, "6 records have zero or impossible times")
    for row in clean["ranks"] + result["ranks"]:
        del row["records"]
    for key in "ranks", "collectives", "kernels", "imbalance", "findings":
        assert result[key] == clean[key]


@pytest.mark.parametrize(
    ("cause", "slow"),
    [
        ("host", lambda rank, now: gemm(rank, now + 5)),
        ("compute", lambda rank, now: gemm(rank, gemm(rank, now))),
        ("device", lambda rank, now: gemm(rank, now, 15)),
    ],
)
def test_the_cause_of_a_straggler(folder, cause, slow):
    job = steps(ranks(4), lambda rank, _, now: (slow if rank.rank == 2 else gemm)(rank, now))
    result = report(write(folder, job))
    assert blamed(result) == [(2, cause)]
    balance = {"host": 1, "compute": 12.5 / 20, "device": 11.25 / 15}[cause]
    assert result["imbalance"]["load_balance"] == approx(balance)


@pytest.mark.parametrize(("late", "named"), [(0.5, []), (0.7, [(1, "host")])])
def test_a_straggler_costs_over_five_percent(folder, late, named):
    job = steps(ranks(4), lambda rank, _, now: gemm(rank, now + late * (rank.rank == 1)))
    assert blamed(report(write(folder, job))) == named


def test_ranks_that_take_turns_are_one_finding(folder):
    job = steps(ranks(4), lambda rank, step, now: gemm(rank, now + 9 * (step % 4 == rank.rank)))
    rows = report(write(folder, job))["imbalance"]["stragglers"]
    assert [row["pattern"] for row in rows] == ["rotating"] * 4
    assert "rotates among ranks 0-3" in text(folder) and "held the others up" not in text(folder)


def test_a_host_whose_ranks_take_turns_is_named_as_one(folder):
    job = steps(
        ranks(12), lambda rank, step, now: gemm(rank, now + 9 * (4 + step % 4 == rank.rank))
    )
    for rank in job:
        rank.host = f"simulated-{rank.rank // 4}"
    (row,) = report(write(folder, job))["imbalance"]["stragglers"]
    assert (row["rank"], row["host"], row["cause"]) == (None, "simulated-1", "host")


@pytest.mark.parametrize(
    ("op", "pairs", "size", "busbw"),
    [
        ("gather", [(0, 1), (1, 1), (2, 1), (3, 1)], 4 * 10**6, 3),
        ("scatter", [(2, 0), (2, 1), (2, 2), (2, 3)], 4 * 10**6, 3),
        ("sendrecv", [(0, 1), (1, 2), (2, 3), (3, 0)], 10**6, 1),
    ],
)
def test_grouped_messages_are_named_by_their_pattern(folder, op, pairs, size, busbw):
    job = ranks(4)
    for sender, receiver in pairs:
        job[sender].enqueue("send", 10**6, 0, peer=receiver)
        job[receiver].enqueue("recv", 10**6, 0, peer=sender)
    for rank in job:
        rank.kernel("ncclDevKernel_SendRecv", 0, 1)
    result = report(write(folder, job))
    assert counts(result) == {(op, 4, size): 1}
    assert result["collectives"][0]["busbw_gb_per_s"] == busbw


def test_grouped_allreduces_are_one_row(folder):
    job = ranks(2)
    for rank in job:
        for mib in 1, 2, 4:
            rank.enqueue("allreduce", mib * 2**20, 0)
        rank.kernel(NCCL_KERNEL, 0, 5)
    result = report(write(folder, job))
    (row,) = result["collectives"]
    assert (row["operations"], row["bytes"], row["count"]) == (3, 7_340_032, 1)
    assert (row["algbw_gb_per_s"], result["ranks"][0]["comm_ns"]) == (approx(7.340032 / 5), 5 * MS)


def test_replays_of_a_graph_match_each_other_and_no_eager_collective(folder):
    job = ranks(2)
    for rank in job:
        for at in range(100):
            # The ranks run the two in different orders, so a shared key would pair them wrongly.
            first, second = 4 * at + rank.rank, 4 * at + 1 - rank.rank
            rank.collective("allreduce", 65, first, 4 * at + 2)
            rank.replay([64] if at % 4 else [16, 32], second, 4 * at + 3)
    result = report(write(folder, job, shuffled=True))
    assert counts(result) == {
        ("allreduce", 2, size): n for size, n in {65: 100, 64: 75, 48: 25}.items()
    }
    assert not any(result["left_out"].values())


def test_an_alltoall_of_sends_and_receives(folder):
    job = ranks(4)
    for rank in job:
        for peer in range(4):
            rank.enqueue("send", 1000, 0, peer=peer)
            rank.enqueue("recv", 1000, 0, peer=peer)
        rank.kernel("ncclDevKernel_SendRecv", 0, 1)
    assert counts(report(write(folder, job))) == {("alltoall", 4, 4000): 1}


def test_a_share_is_multiplied_by_the_members(folder):
    job = ranks(4)
    for rank in job:
        rank.sized = False
        rank.enqueue("allgather", 1000, 0, flags=SHARE)
        rank.kernel(NCCL_KERNEL, 0, 1)
        rank.trace_only((0, 5))
    result = report(write(folder, job))
    assert counts(result) == {("allgather", 4, 4000): 1}
    assert [(row["ranks"], row["bytes"]) for row in result["tallies"]] == [(4, 4000)]


def test_an_nccl_without_a_plugin_still_gives_overlap_and_balance(folder):
    job = ranks(2)
    for rank in job:
        rank.kernel("gemm", 0, 4 + 4 * rank.rank)
        rank.kernel(NCCL_KERNEL, 2 + 4 * rank.rank, 10, stream=20)
    result = report(write(folder, job))
    assert [(row["overlap_pct"], row["wait_ns"]) for row in result["ranks"]] == [
        (25, None),
        (50, None),
    ]
    assert result["imbalance"]["load_balance"] == 0.75
    assert warned(result, "no wait, size or bandwidth") and warned(result, "NCCL 2.24")


def test_each_gpu_of_a_process_has_a_row(folder):
    job = ranks(1)
    job[0].kernel("gemm", 0, 4, device=1)
    job[0].kernel("gemm", 0, 2, device=0)
    rows = report(write(folder, job))["ranks"]
    assert [(row["gpu"]["index"], row["compute_ns"]) for row in rows] == [(0, 2 * MS), (1, 4 * MS)]


def test_a_simulated_run_says_so(folder):
    result = report(write(folder, late_fourth_rank()))
    assert result["simulated"] and warned(result, "not measurements")
    assert text(folder).startswith("Simulated: ")


@pytest.mark.parametrize(("processors", "named"), [(4, [(0, "host")]), (2, [])])
def test_ranks_that_share_processors_must_stand_out_further(folder, processors, named):
    turns = [0, 0, 0, 0, 0, 1, 2, 3]
    job = steps(ranks(4), lambda r, step, now: gemm(r, now + 9 * (turns[step % 8] == r.rank)), 16)
    for rank in job:
        rank.processors = processors
    assert blamed(report(write(folder, job))) == named


@pytest.mark.parametrize("leaves", [[1], [1, 3]])
def test_ranks_that_leave_each_collective_last_are_not_blamed_on_their_host(folder, leaves):
    job = ranks(4)
    for rank in job:
        for step in range(20):
            start = gemm(rank, 50 * step + 20 * (rank.rank in leaves), 1)
            rank.collective("allreduce", 4096, start, start + 49)
    result = report(write(folder, job))
    assert blamed(result) == [] and not any(row["late"] for row in result["ranks"])
    assert "none stands out as the cause" in text(folder)


def test_steps_beyond_the_list_are_counted(folder):
    job = steps(ranks(1), lambda rank, _, now: gemm(rank, now), 10_100)
    assert "and 10088 more; --json has the first 10000," in text(write(folder, job))


def test_ranks_that_are_all_late_in_turn_on_a_shared_gpu_are_not_blamed(folder):
    late = [6, 6, 6, 15]
    job = steps(ranks(4), lambda r, step, now: gemm(r, now + late[r.rank] * (step % 4 == r.rank)))
    for rank in job:
        rank.gpu = "GPU-0"
    assert blamed(report(write(folder, job))) == []


@pytest.mark.parametrize(
    ("gpus", "late", "named"), [(4, 7, [(3, "host")]), (1, 7, []), (1, 30, [(3, "host")])]
)
def test_waiting_for_a_turn_on_a_shared_gpu_is_excused(folder, gpus, late, named):
    job = steps(ranks(4), lambda rank, _, now: gemm(rank, now + late * (rank.rank == 3)))
    for rank in job:
        rank.gpu = f"GPU-{rank.rank % gpus}"
    result = report(write(folder, job))
    assert blamed(result) == named
    assert result["ranks"][3]["caused_wait_ns"] == 20 * late * MS
    assert warned(result, "sharing a GPU") == (gpus == 1)
