"""Agents find their job from their launcher's variables, which these tests set by hand."""

import signal
import sys
from pathlib import Path

import pytest
from seam.playing import needs_seam
from support.launching import GPU_JOB, assert_whole, runs, together
from support.product import AGENT, GPUPROF, run, started, wait_until

pytestmark = needs_seam

SCRIPT = "RANK={rank} WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=1234"
DEEPSPEED = f"{SCRIPT} CROSS_RANK=0 CROSS_SIZE=1"
MPICH = "PMI_RANK={rank} PMI_SIZE=2 MPI_LOCALNRANKS=2"
BATCH = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=16"
SRUN = "SLURM_JOB_ID=7 SLURM_STEP_ID=3 SLURM_PROCID={rank} SLURM_STEP_NUM_TASKS=2"
ONE_TASK = "SLURM_JOB_ID=7 SLURM_STEP_ID=3 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"


def rank_of(variables, rank, *flags, around=()):
    settings = f"{variables} TRUE_RANK={{rank}}".format(rank=rank).split()
    job = sys.executable, *GPU_JOB, 2, "--rank=TRUE_RANK", *flags
    return "env", *settings, *around, AGENT, *job


def job_of(node, variables, *flags):
    return [[*node, *rank_of(variables, rank, *flags)] for rank in range(2)]


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        (DEEPSPEED, "1234"),
        (f"{ONE_TASK} {DEEPSPEED}", "7.3"),
        (f"{BATCH} {MPICH}", "7"),
        (f"{SRUN} RANK=0 WORLD_SIZE=2 SLURM_RESTART_COUNT=2", "7.3-r2"),
        (f"{SRUN} PMI_RANK={{rank}} PMI_SIZE=2", "7.3"),
    ],
    ids=["deepspeed", "deepspeed in srun", "mpich in sbatch", "a stale RANK", "srun with pmi2"],
)
def test_one_run_with_the_right_ranks(nodes, variables, name):
    assert together(*job_of(nodes[0], variables)).count("for the full report") == 1
    assert runs() == [Path(f"gpuprof-{name}")]
    assert_whole(*runs(), 2)


def test_jobs_on_two_hosts_that_each_meet_at_localhost_stay_apart(nodes):
    together(*job_of(nodes[0], SCRIPT, "--name=a"), *job_of(nodes[1], SCRIPT, "--name=b"))
    hosts = [{row["host"] for row in assert_whole(one, 2)["ranks"]} for one in runs()]
    assert sorted(map(sorted, hosts)) == [["far"], ["near"]]


def test_a_job_does_not_join_an_earlier_one_of_the_same_name(nodes):
    """Rank 0 starts its next program while rank 1 is still in the last."""
    first, second = (job_of(nodes[0], SCRIPT, *flags) for flags in (["--linger=1"], []))
    both = 'n=$1; shift; "${@:1:n}" && "${@:n+1}"'
    together(
        *(["bash", "-c", both, "", len(a), *a, *b] for a, b in zip(first, second, strict=True))
    )
    assert_whole(Path("gpuprof-1234"), 2)
    assert_whole(Path("gpuprof-1234-2"), 2, allreduces=4)


@pytest.mark.parametrize(("variables", "delay"), [(DEEPSPEED, 0), (SCRIPT, 3)], ids=["one", "many"])
def test_a_job_does_not_join_one_whose_aggregator_was_killed(nodes, variables, delay):
    killed = "unshare", "--pid", "--kill-child", "env", *variables.format(rank=0).split()
    with started(*nodes[0], *killed, AGENT, "sleep", 60) as earlier:
        wait_until(runs)
        earlier.send_signal(signal.SIGKILL)
    together(*job_of(nodes[0], variables, f"--delay={delay}"))
    assert_whole(Path("gpuprof-1234-2"), 2)


def in_containers(nodes, *flags):
    """When an agent ends, so does all that it started. Rank 0's has started the aggregator."""
    variables, container = SCRIPT.replace("localhost", "near"), ["unshare", "--pid", "--kill-child"]
    return [[*nodes[n], *rank_of(variables, n, *flags, around=container)] for n in range(2)]


def test_the_aggregator_outlasts_the_first_container_to_finish(nodes):
    near, far = in_containers(nodes, "--linger=1")
    with started(*near) as first:
        wait_until(runs)
        assert "spool" not in together(far)
        assert first.wait(30) == 0
    assert_whole(*runs(), ["near", "far"])


def test_records_reach_the_run_after_its_aggregators_container_is_killed(nodes, scratch):
    near, far = in_containers(nodes, "--linger=2")
    with started(*near) as first:
        wait_until(runs)
        with started(*far) as second:
            wait_until(lambda: list(Path().glob("*/lobby/left-0")))
            first.send_signal(signal.SIGKILL)
            assert "has now been moved" in second.communicate(timeout=60)[1]
    assert_whole(*runs(), ["near", "far"])
    assert not list(scratch.glob("gpuprof-spool-*"))


@pytest.mark.parametrize("below", [".", "not/yet"])
def test_spools_under_slurm_are_private_and_where_the_manual_says(nodes, scratch, below):
    Path("file").touch()
    together(
        *job_of(nodes[0], f"{SRUN} GPUPROF_OUTPUT=file/run GPUPROF_SPOOL_DIR={scratch / below}")
    )
    spools = (scratch / below).glob("gpuprof-spool-*")
    assert [spool.stat().st_mode & 0o777 for spool in spools] == [0o700] * 2


@pytest.mark.parametrize(
    "words",
    [["--launcher", "torchrun"], ["--out", "logs/torchrun", "--lr", 1], ["a.py", "torchrun", "b"]],
)
def test_an_argument_that_is_named_torchrun_is_no_launcher(nodes, words):
    """The shell stands for a program that takes those words."""
    script = "exec $JOB"
    job = " ".join(map(str, [sys.executable, *GPU_JOB, 2, "--rank=PMI_RANK"]))
    settings = [MPICH.format(rank=rank).split() for rank in range(2)]
    together(
        *(
            [*nodes[0], "env", f"JOB={job}", *own, AGENT, "sh", "-c", script, "-", *words]
            for own in settings
        )
    )
    assert_whole(*runs(), 2)


def test_the_spools_of_one_job_make_one_run_in_any_order(nodes, scratch, folder):
    Path("file").touch()
    together(*job_of(nodes[0], f"{SRUN} GPUPROF_OUTPUT=file/run"))
    for spool in scratch.glob("gpuprof-spool-*"):
        run(GPUPROF, "import", spool, "-o", folder)
    assert_whole(folder, 2)
