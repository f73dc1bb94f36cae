"""PyTorch's real launchers, around a simulated GPU job."""

import sys

from seam.playing import needs_seam
from support.launching import ADDRESSES, GPU_JOB, assert_whole, runs, together
from support.product import AGENT, GPUPROF, counts, report, run, warned

pytestmark = needs_seam

TORCHRUN = "torchrun", "--monitor_interval=0.1", "--nproc_per_node=2"
HOSTS = ["near", "near", "far", "far"]


def assert_restarted(folder, ranks):
    assert warned(assert_whole(folder, ranks, allreduces=4), "This is attempt 1")
    first = report(folder, "--attempt", 0)
    assert [row["rank"] for row in first["ranks"]] == list(range(ranks))
    assert counts(first) == {("allreduce", ranks, 4000): 3}
    assert "its latest is 1" in run(GPUPROF, "report", folder, "--attempt", 2, status=2).stderr


def test_one_agent_serves_every_worker_through_a_restart(torch, nodes):
    together([*nodes[0], AGENT, *TORCHRUN, "--max_restarts=1", *GPU_JOB, 2, "--fail=1"])
    assert_restarted(*runs(), 2)


def test_an_agent_for_each_worker_gives_one_run_through_a_restart(torch, nodes):
    job = sys.executable, *GPU_JOB, 2, "--fail=1"
    said = together([*nodes[0], *TORCHRUN, "--max_restarts=1", "--no_python", AGENT, *job])
    assert said.count("for the full report") == 1
    assert_restarted(*runs(), 2)


def test_nodes_that_name_their_master_differently_give_one_run(torch, nodes):
    def command(node, master):
        flags = "--nnodes=2", "--node_rank", node, "--master_addr", master
        return *nodes[node], AGENT, "env", "CONFIG=a.py", *TORCHRUN, *flags, *GPU_JOB, 4

    assert together(command(0, "near"), command(1, ADDRESSES[0])).count("4 ranks on 2 hosts") == 1
    assert_whole(*runs(), HOSTS)


def test_a_node_whose_workers_did_not_fail_restarts_into_the_same_attempt(torch, nodes):
    flags = "--nnodes=2", "--rdzv_backend=c10d", "--rdzv_endpoint=near", "--max_restarts=1"
    together(*([*node, AGENT, *TORCHRUN, *flags, *GPU_JOB, 4, "--fail=3"] for node in nodes))
    assert_restarted(*runs(), 4)


def test_spawned_ranks_with_forked_data_loaders(torch, folder):
    run(AGENT, "-o", folder, torch, *GPU_JOB, 2, "--spawn=2", "--loaders=4")
    assert_whole(folder, 2)
    assert len(list((folder / "sources").iterdir())) == 2
