"""A real Slurm of two nodes, each a network namespace, and the installed scripts for it."""

import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from seam.playing import needs_seam
from support import packages
from support.launching import GPU_JOB, assert_whole, runs
from support.product import (
    AGENT,
    BUILD,
    GPUPROF,
    JOB,
    TRAIN_CPU,
    counts,
    report,
    run,
    started,
    wait_until,
)

CONFIGURATION = """
ClusterName=test
SlurmctldHost=near
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge
PluginDir={plugins}
StateSaveLocation={home}
SlurmdSpoolDir={home}/%n
TmpFS={home}/%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
SlurmctldLogFile={home}/controller.log
SlurmdLogFile={home}/%n.log
ProctrackType=proctrack/linuxproc
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
NodeName=near CPUs=2
NodeName=far CPUs=2
PartitionName=all Nodes=near,far Default=YES
"""


@pytest.fixture
def slurm(nodes, scratch, monkeypatch):
    """Runs one of Slurm's commands on the first node."""
    root = packages.need(monkeypatch, "slurm", "slurmd-wlm")
    plugins = root / packages.LIBRARIES / "slurm-wlm"
    (scratch / "slurm.conf").write_text(CONFIGURATION.format(home=scratch, plugins=plugins))
    (scratch / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # it mounts none unless asked
    monkeypatch.setenv("SLURM_CONF", str(scratch / "slurm.conf"))
    run("mungekey", "--keyfile", scratch / "key")
    munge = [f"--{name}-file={scratch / name}" for name in ("key", "pid", "seed")]

    def command(*words, **options):
        return run(*nodes[0], *words, **options)

    with ExitStack() as daemons:
        daemons.enter_context(started("munged", "-Ff", f"--socket={scratch}/munge", *munge))
        wait_until((scratch / "munge").exists)
        daemons.enter_context(started(*nodes[0], "slurmctld-wlm", "-D"))
        wait_until(lambda: run(*nodes[0], "ss", "-Hltn", "sport = 6817").stdout)
        for node in nodes:
            daemon = "slurmd-wlm", "-D", "-d", root / "usr/sbin/slurmstepd-wlm"
            daemons.enter_context(started(*node, *daemon))
        wait_until(lambda: command("sinfo", "-ho", "%t %D").stdout == "idle 2\n")
        yield command
        command("scancel", "--user=root")
        wait_until(lambda: not command("squeue", "-h").stdout)


@pytest.fixture
def submit(slurm, tmp_path, monkeypatch):
    """Submits an installed script, waits for its end, and gives its output."""
    run("cmake", "--install", BUILD, "--prefix", "prefix")
    monkeypatch.setenv("PATH", str(tmp_path / "prefix/bin"), prepend=os.pathsep)

    def command(flags, script, *arguments):
        script = f"prefix/share/gpuprof/slurm/{script}"
        job = slurm("sbatch", "--parsable", *flags, script, *arguments).stdout.strip()
        wait_until(lambda: not slurm("squeue", "-h").stdout)
        state = slurm("squeue", "-h", "--states=all", "-o", "%T", "-j", job).stdout.strip()
        return state, Path(f"gpuprof-{job}.out").read_text()

    return command


@needs_seam
def test_each_step_is_one_run_with_no_options(slurm):
    job = sys.executable, *GPU_JOB, "--rank=SLURM_PROCID"
    Path("steps").write_text(
        f'srun -N2 -n4 {AGENT} "$@" 4 --name=wide && srun -N1 -n2 {AGENT} "$@" 2 --name=narrow'
    )
    said = slurm("salloc", "-N2", "-n4", "sh", "steps", *job).stderr
    assert said.count("for the full report") == 2
    assert runs() == [Path("gpuprof-1.0"), Path("gpuprof-1.1")]
    assert {row["host"] for row in assert_whole(runs()[0], 4)["ranks"]} == {"near", "far"}
    assert_whole(runs()[1], 2)


def test_the_script_for_tasks_profiles_an_mpi_job(submit, monkeypatch):
    monkeypatch.setenv("SLURM_MPI_TYPE", "pmix")
    monkeypatch.setenv("OMPI_MCA_btl", "self,tcp")
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    flags = "--nodes=2", "--ntasks-per-node=2"
    state, said = submit(flags, "tasks.sbatch", "--label=batch", JOB, "steps", 20, 5, 3, 30)
    assert state == "COMPLETED" and "Rank 3 held the others up" in said, said
    result = report(*runs())
    assert (result["label"], result["hosts"], result["complete"]) == ("batch", 2, True)
    assert counts(result) == {("allreduce", 4, 4000): 20}
    assert submit(flags, "tasks.sbatch", "false")[0] == "FAILED"


def test_a_cancelled_job_keeps_its_records(slurm, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_btl", "self,tcp")
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    steps, job = Path("steps-1"), f"srun -N2 -n2 --mpi=pmix {AGENT} {JOB} until 0 10"
    number = slurm("sbatch", "--parsable", "-N2", "-n2", "--wrap", job).stdout.strip()
    wait_until(lambda: steps.exists() and steps.stat().st_size > 50)
    slurm("scancel", number)
    wait_until(lambda: not slurm("squeue", "-h").stdout)
    result = report(*runs())
    assert [row["complete"] for row in result["ranks"]] == [False, False]
    for row in result["ranks"]:
        made = Path(f"steps-{row['rank']}").stat().st_size + 1  # and MPI_Init
        assert made <= row["records"]["stored"] == row["records"]["produced"] <= made + 1


def test_a_sweep_runs_its_steps_on_as_few_nodes_as_they_need(submit, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MPI_TYPE", "pmix")
    monkeypatch.setenv("OMPI_MCA_btl", "self,tcp")
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(f"{tmp_path}/prefix/bin:", ""))
    sweep = "--ranks=1,2,4", "--replicates=1", "--weak", "--env=NCCL_ALGO=Ring, Tree"
    job = TRAIN_CPU, "--steps=10", "--width=64"
    state, said = submit(["--nodes=2", "--ntasks-per-node=2"], "sweep.sbatch", *sweep, *job)
    assert state == "COMPLETED" and "weak scaling from 1 rank to 4 ranks" in said, said
    (out,) = Path().glob("gpuprof-sweep-*")
    sizes = json.loads((out / "report.json").read_text())["configurations"]
    assert [(row["world_size"], row["hosts"]) for row in sizes] == [(1, 1), (2, 1), (4, 2)]
    assert {"name": "NCCL_ALGO", "value": "Ring, Tree"} in report(out / "runs/ranks-4-1")["setup"]
    assert not [log for log in out.glob("logs/*") if "srun: " in log.read_text()]


@needs_seam
def test_the_script_for_torchrun(torch, submit):
    state, said = submit(["--nodes=2"], "torchrun.sbatch", "--nproc_per_node=2", *GPU_JOB, 4)
    assert state == "COMPLETED" and "4 ranks on 2 hosts" in said, said
    assert_whole(*runs(), 4)


@needs_seam
def test_tasks_that_spawn_their_ranks(torch, slurm):
    slurm("srun", "-N2", AGENT, torch, *GPU_JOB, 4, "--spawn=2", "--rank=SLURM_PROCID")
    assert assert_whole(*runs(), 4)["hosts"] == 2


def test_the_doctor_checks_every_node(slurm):
    said = " ".join(slurm("srun", "-N2", "-n4", GPUPROF, "doctor").stdout.split())
    assert said.count("srun, with 4 tasks") == 1 and "all tasks share it" in said
