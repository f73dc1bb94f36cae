"""The jobs that jobs.py runs, and what it expects of each."""

import os
import sys
from dataclasses import dataclass, field, replace

import expectations as expect
from machine import TESTS

PROGRAMS = TESTS / "gpu/jobs"
EXAMPLES = TESTS.parent / "examples"
PYTHON = sys.executable
KIB, MIB = 2**10, 2**20
STEPS, WIDTH, BATCH = 12, 256, 64
SMALL = [
    f"--steps={STEPS}",
    "--layers=4",
    f"--width={WIDTH}",
    f"--batch={BATCH}",
    "--bucket-mib=.5",
]


@dataclass
class Job:
    name: str
    command: list
    expectations: list
    launcher: str | None = "mpirun"  # or "torchrun", or None if the program starts its own ranks
    ranks: int = 2
    agent_flags: list | None = field(default_factory=list)  # None leaves it untraced
    environment: dict = field(default_factory=dict)
    same_loss_as: str | None = None
    needs: list = field(default_factory=list)  # files that are being compiled


def ddp_jobs(script):
    def ddp(name, *flags, steps=STEPS, bytes_each=4, marked=False, also=(), **settings):
        expectations = [expect.loss_falls, expect.nothing_left_out, expect.as_nccl_logged]
        expectations += [expect.gradients("allreduce", steps, bytes_each), *also]
        command = [PYTHON, script, *SMALL, f"--steps={steps}", *flags]
        return Job(name, command, [*expectations, expect.steps(steps, marked)], **settings)

    paced = [PYTHON, script, *SMALL, "--steps=40", "--slow-rank=1", "--slow-ms=150"]
    yield Job(
        "ddp-windows",
        paced,
        [expect.loss_falls, expect.windows(2), expect.tallied, expect.detached],
        agent_flags=["--delay=1", "--duration=1", "--every=2.5"],
        same_loss_as="ddp-windows-untraced",
    )
    yield Job("ddp-windows-untraced", paced, [expect.loss_falls], agent_flags=None)
    yield ddp("ddp-slow", "--slow-rank=1", "--slow-ms=900", also=[expect.straggler(1)])
    yield ddp("ddp-torchrun", launcher="torchrun")
    spawned = [PYTHON, PROGRAMS / "spawn.py", "ddp", *SMALL]
    yield replace(ddp("ddp-spawn", launcher=None), command=spawned)
    yield ddp("ddp-mpirun")
    yield ddp("ddp-accumulate", "--accumulate=3")
    yield ddp("ddp-fp16", "--fp16", bytes_each=2)
    phases = expect.phases("forward", "backward", "optimizer")
    yield ddp("ddp-nvtx", "--nvtx", marked=True, also=[phases])
    yield ddp("ddp-emit-nvtx", "--emit-nvtx", also=[expect.operator("addmm", f"{BATCH}, {WIDTH}")])
    loading = [PYTHON, PROGRAMS / "torch_job.py", "loader", *SMALL]
    yield replace(ddp("ddp-loader"), command=loading)


def fsdp_jobs():
    expectations = [expect.loss_falls, expect.nothing_left_out, expect.as_nccl_logged]
    expectations += [expect.gradients("reducescatter", STEPS), expect.steps(STEPS)]
    flags = [*SMALL, "--layers=2"]
    for launcher in "torchrun", "mpirun":
        yield Job(
            f"fsdp-{launcher}", [PYTHON, PROGRAMS / "fsdp.py", *flags], expectations, launcher
        )
    yield Job("fsdp-spawn", [PYTHON, PROGRAMS / "spawn.py", "fsdp", *flags], expectations, None)


def torch_jobs():
    def job(mode, *expectations, **settings):
        command = [PYTHON, PROGRAMS / "torch_job.py", mode, *SMALL]
        return Job(f"torch-{mode}", command, list(expectations), **settings)

    trains = expect.loss_falls, expect.nothing_left_out, expect.steps(STEPS)
    conflict = expect.warning(r"torch\.profiler|[Aa]nother profiler")
    yield job("profiler", expect.loss_falls, expect.says("torch.profiler has", 2), conflict)
    yield job("single", *trains, expect.collectives({}), launcher=None, ranks=1)
    replayed = expect.collectives({("allreduce", 2, 4 * WIDTH**2): 1 + STEPS})
    yield job("graph", expect.nothing_left_out, replayed)
    gradient_bytes = 4 * 4 * (WIDTH**2 + 3 * WIDTH)
    yield job("mpi", *trains, expect.collectives({("allreduce", 2, gradient_bytes): STEPS}, "mpi"))


def jax_jobs():
    command = [PYTHON, PROGRAMS / "jax_job.py", STEPS, WIDTH]
    trains = [expect.loss_falls, expect.nothing_left_out, expect.steps(STEPS)]
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    summed = expect.collectives({("allreduce", 2, 4 * WIDTH**2): STEPS})
    yield Job("jax-psum", command, [*trains, summed], environment=environment)
    yield Job("jax-single", command, trains, None, 1, environment=environment)


def nccl_jobs(program, plugin):
    def job(mode, counts, *also, since=expect.FIRST_PLUGIN_VERSION, **settings):
        exact = expect.from_nccl(since, expect.collectives(counts), expect.nothing_left_out, *also)
        return Job(f"nccl-{mode}", [program, mode], [exact], needs=[program], **settings)

    def allreduces(counts):
        return {("allreduce", 2, kib * KIB): count for kib, count in counts.items()}

    def windowed(mode, *also):
        counted = expect.from_nccl(expect.FIRST_PLUGIN_VERSION, expect.tallied)
        settings = {"agent_flags": ["--duration=0.4", "--every=1.6"], "needs": [program]}
        return Job(
            f"nccl-{mode}", [program, mode, 5], [expect.windows(2), counted, *also], **settings
        )

    stress = windowed("stress", expect.detached)
    yield stress
    yield replace(stress, name="nccl-delay", agent_flags=["--delay=2", *stress.agent_flags])
    yield windowed("allocating")
    yield windowed("churn", expect.warning("uses CUDA graphs"))
    yield job("graph", allreduces({65: 1, 64: 100}))
    yield job("split", {("allreduce", 4, 64 * KIB): 5} | allreduces({32: 10}), ranks=4)
    yield job("alltoall", {("alltoall", 4, 256 * KIB): 5}, ranks=4)
    yield job("grouped", {("allreduce", 2, 7 * MIB): 5}, expect.fused(3))
    yield job("pairs", {("sendrecv", 2, 64 * KIB): 5, ("sendrecv", 2, 128 * KIB): 5})
    yield job("two-graphs", allreduces({65: 6, 33: 6, 64: 5, 32: 10}))
    to_self = {("sendrecv", 1, 65 * KIB): 2, ("sendrecv", 1, 64 * KIB): 40}
    yield job("self-graph", to_self, since=22703)
    yield job("nonblocking", allreduces({64: 5}))

    kinds = {"allreduce": 64, "broadcast": 32, "reducescatter": 16, "allgather": 48, "reduce": 40}
    every_kind = job("kinds", {(op, 2, kib * KIB): 5 for op, kib in kinds.items()})
    yield every_kind
    yield replace(every_kind, name="nccl-blocking", environment={"CUDA_LAUNCH_BLOCKING": "1"})
    chained = job("plain", allreduces({64: 5}), expect.says("plugin: 5 began, 5 ended", 2))
    environment = {"NCCL_PROFILER_PLUGIN": str(plugin)}
    yield replace(chained, name="nccl-plugin", environment=environment, needs=[program, plugin])


def variant(job, suffix, variable, path, loaded):
    value = os.pathsep.join(filter(None, [str(path), os.environ.get(variable)]))
    return replace(
        job,
        name=f"{job.name}-with-{suffix}",
        environment=job.environment | {variable: value},
        expectations=[*job.expectations, loaded],
    )


def all_jobs(program, plugin, nccl_folders, cupti):
    """Roughly the longest first, and last those that wait for the compiler."""
    jobs = [*jax_jobs(), *ddp_jobs(EXAMPLES / "ddp.py"), *fsdp_jobs(), *torch_jobs()]
    modes = list(nccl_jobs(program, plugin))
    jobs += modes
    for job in modes:
        if cupti and job.name in ("nccl-stress", "nccl-delay", "nccl-two-graphs", "nccl-kinds"):
            loaded = expect.loaded_only("libcupti", cupti)
            jobs.append(variant(job, "cupti", "LD_PRELOAD", cupti, loaded))
        for folder in nccl_folders if job.agent_flags is not None else ():
            loaded = expect.loaded_only("libnccl", folder / "libnccl.so.2")
            jobs.append(variant(job, folder.name, "LD_LIBRARY_PATH", folder, loaded))
    return jobs
