"""NCCL off its ordinary path, from simulated tapes: graphs, deferred plans and other plugins."""

import os

import pytest
from pytest import approx
from seam.playing import FLOATS, job, needs_seam, play, replay
from seam.tape import MS, NCCL_KERNEL
from support.product import BUILD, counts, report, warned

pytestmark = needs_seam


def allreduce(count):
    return "AllReduce", count, FLOATS


def broadcast(count):
    return "Broadcast", count, FLOATS


def transfers_ms(result):
    return {row["bytes"]: row["transfer_ns"] / MS for row in result["collectives"]}


def is_whole(result):
    return not any(result["left_out"].values())


@pytest.mark.parametrize(
    ("version", "networked"), [(5, []), (5, [0, 1]), (4, [1]), (3, [0, 1]), (2, [0, 1])]
)
def test_a_captured_allreduce_counts_at_each_replay(folder, version, networked):
    """The host runs ten replays ahead, and destroys the graph before the last has run."""
    tapes = job(2)
    for rank, tape in enumerate(tapes):
        tape.group(0, 1, allreduce(1))
        graph = tape.capture([allreduce(1000)], deferred=rank in networked)
        for i in range(110):
            if i < 100:
                tape.replay(graph, (2 + 3 * i, 4 + 3 * i))
            if i == 99:
                tape.add(driver="cuGraphExecDestroy", argument=graph[0].number)
            if i >= 10 and rank in networked:
                tape.report(graph[0], counted=version == 2)
        tape.group(400, 401, allreduce(1))
    result = replay(folder, tapes, "--version", version)
    assert counts(result) == {("allreduce", 2, 4): 2, ("allreduce", 2, 4000): 100}
    assert transfers_ms(result) == approx({4: 1, 4000: 2}, rel=1e-3)
    assert is_whole(result)


def test_each_kernel_of_a_graph_keeps_its_own_operations(folder):
    """Rank 1 learns what they hold last first, after a message outside the graph."""
    tapes = job(2)
    for rank, tape in enumerate(tapes):
        way, peer = ["Send", "Recv"][rank], 1 - rank
        kernels = [allreduce(10)], [allreduce(20), allreduce(30)], [(way, 70, FLOATS, peer)]
        graph = tape.capture(*kernels, deferred=rank == 1)
        for at in 0, 20:
            tape.replay(graph, (at, at + 1), (at + 1, at + 3), (at + 3, at + 6))
            tape.group(at + 10, at + 14, (way, 90, FLOATS, peer))
        for plan in 2 * graph[::-1] if rank == 1 else ():
            tape.report(plan, counted=False)
    result = replay(folder, tapes)
    assert transfers_ms(result) == approx({40: 1, 200: 2, 280: 3, 360: 4}, rel=1e-3)
    assert set(counts(result).values()) == {2}
    assert is_whole(result)


@pytest.mark.parametrize("version", [3, 5])
def test_a_deferred_plan_may_be_reported_before_its_launch_returns_or_after(folder, version):
    tapes = job(2)
    for rank, tape in enumerate(tapes):
        contexts = [1, tape.open(rank, 2, unique=77)]
        for i in range(1, 5):
            plan = tape.ask(allreduce(i), context=contexts[i % 2], deferred=True)
            steps = [tape.report, tape.launch_plan]
            for step in steps if rank else reversed(steps):
                step(plan)
            tape.ran(NCCL_KERNEL, 10 * i, 11 * i)
    result = replay(folder, tapes, "--version", version)
    assert transfers_ms(result) == approx({4: 1, 8: 2, 12: 3, 16: 4}, rel=1e-3)
    assert is_whole(result)


def test_a_graph_that_nccl_does_not_describe_is_said_to_be_missing(folder):
    tapes = job(2)
    for tape in tapes:
        tape.replay(tape.capture([allreduce(1000)], reported=False), (0, 5))
        tape.group(5, 6, allreduce(1))
    result = replay(folder, tapes, "--version", 3)
    assert counts(result) == {("allreduce", 2, 4): 1}
    assert [row["comm_ns"] for row in result["ranks"]] == approx([6 * MS] * 2, rel=1e-3)
    assert warned(result, "did not say what some kernels in CUDA graphs hold")


def test_an_updated_graph_is_not_given_its_old_sizes(folder):
    tapes = job(2)
    for tape in tapes:
        graph = tape.capture([allreduce(1000)])
        tape.replay(graph, (0, 1))
        tape.add(driver="cuGraphExecUpdate_v2", argument=graph[0].number)
        tape.replay(graph, (1, 2))
    result = replay(folder, tapes)
    assert counts(result) == {("allreduce", 2, 4000): 1}
    assert warned(result, "updated a CUDA graph")


def test_a_kernel_with_no_group_is_described_by_its_only_call(folder):
    tapes = job(2)
    for tape in tapes:
        tape.group(0, 1, allreduce(1))
        for at, calls in enumerate([[allreduce(5)], [allreduce(6), allreduce(7)]], 1):
            tape.ask(*calls)
            tape.kernel("ncclSymkDevKernel_AllReduce_AGxLL_R_sum_f32", at, at + 1)
    result = replay(folder, tapes, "--version", 6)
    assert counts(result) == {("allreduce", 2, 4): 1, ("allreduce", 2, 20): 1}
    assert warned(result, "2 communication kernels")


def test_a_graph_with_no_group_does_not_hide_later_collectives(folder):
    tapes = job(2)
    for tape in tapes:
        tape.add(driver="cuStreamBeginCapture_v2")
        plan = tape.ask(broadcast(5), broadcast(6), deferred=True)
        tape.launch(NCCL_KERNEL, plan=plan.number, node=1 << 32 | plan.number)
        tape.add(driver="cuStreamEndCapture")
        tape.add(instantiate=plan.number, clones=[(2 << 32 | plan.number, 1 << 32 | plan.number)])
        tape.replay([plan], (0, 1))
        for i in range(1, 11):
            tape.group(2 * i, 2 * i + 1, allreduce(1000))
    result = replay(folder, tapes, "--version", 6)
    assert counts(result) == {("allreduce", 2, 4000): 10}
    assert warned(result, "did not say what some kernels in CUDA graphs hold")


def test_a_call_that_one_rank_groups_does_not_shift_later_ones(folder):
    tapes = job(2)
    for rank, tape in enumerate(tapes):
        for i in range(20):
            also = [("Send", 1, FLOATS, 1)] if (rank, i) == (0, 3) else []
            tape.ask(broadcast(1000), *also)
            tape.kernel("gemm", 10 * i, 10 * i + 7)
            tape.kernel("ncclDevKernel_Broadcast_RING_LL", 10 * i + 7, 10 * i + 9)
    result = replay(folder, tapes, "--version", 6)
    assert counts(result) == {("broadcast", 2, 4000): 19}
    assert all(row["wait_ns"] < MS for row in result["ranks"])
    assert warned(result, "groups broadcasts with other calls")


def test_an_nccl_without_plugins_still_gives_overlap_and_balance(folder):
    tapes = job(2)
    for rank, tape in enumerate(tapes):
        tape.kernel("gemm", 0, 5 + 5 * rank)
        tape.group(0, 20, allreduce(1))
    result = replay(folder, tapes, "--version", 0)
    assert [row["overlap_pct"] for row in result["ranks"]] == approx([25, 50], rel=1e-3)
    assert result["imbalance"]["load_balance"] == approx(0.75, rel=1e-3)
    assert warned(result, "needs NCCL 2.24")


def with_plugin(folder, plugin, version):
    tapes = job(2)
    for tape in tapes:
        for i in range(3):
            tape.group(i, i + 1, allreduce(1))
    settings = {"NCCL_PROFILER_PLUGIN": str(plugin)}
    output = play(folder, tapes, "--version", version, env=os.environ | settings).stdout
    result = report(folder)
    assert counts(result) == {("allreduce", 2, 4): 3}
    return output, result


@pytest.mark.parametrize("version", [2, 4, 5, 6])
def test_the_users_plugin_is_chained(folder, version):
    output, result = with_plugin(folder, BUILD / "tests/libcounting_plugin.so", version)
    assert output.count("counting plugin: 3 began, 3 ended") == 2
    assert warned(result, "libcounting_plugin.so runs beside")


@pytest.mark.parametrize("plugin", ["missing", BUILD / "tests/libseam_nvtx.so"])
def test_a_plugin_that_cannot_be_chained_is_named(folder, plugin):
    _, result = with_plugin(folder, plugin, 5)
    assert warned(result, f"{plugin} is not loaded")
