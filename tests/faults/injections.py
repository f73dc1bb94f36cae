"""The faults. Each is a context manager that takes the job, and mends the fault on leaving."""

import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

from faults.job import mount, processes
from support.product import wait_until


def kill(pid, number):
    os.kill(pid, number)
    wait_until(lambda: pid not in processes())


@contextmanager
def stopped(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    yield
    for pid in pids:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def filled(folder):
    filler = Path(folder, "filler")
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while file.write(bytes(1 << 20)):
            pass
    assert os.statvfs(folder).f_bavail == 0
    yield
    filler.unlink()


def aggregator_stalls(job):
    return stopped([job.aggregator()])


@contextmanager
def aggregator_killed(job):
    kill(job.aggregator(), signal.SIGKILL)
    if job.collector:
        job.collector.wait(30)
    yield
    if job.collector and job.mpirun.poll() is None:
        job.collect()


@contextmanager
def aggregator_killed_in_a_write(job):
    """The torn frame is simulated: a kill cannot be aimed so finely."""
    with stopped([pid := job.aggregator()]):
        wait_until(lambda: Path(f"/proc/{pid}/stat").read_text().split()[2] == "T")
        for file in job.folder.glob("sources/*"):
            with file.open("ab") as out:
                out.write(file.read_bytes()[:70])
    with aggregator_killed(job):
        yield


@contextmanager
def drainer_dies(job, number):
    job.may_drop = True
    before = job.said().count("another has taken over")
    kill(job.random.choice(sorted(processes("gpuprof-drainer"))), number)
    wait_until(lambda: job.said().count("another has taken over") > before)
    yield


@contextmanager
def ring_full(job):
    """Needs a ring of 1 MiB, whose lane holds fewer calls than these steps make."""
    job.may_drop = True
    with stopped(list(processes("gpuprof-drainer"))):
        job.advance(40)
    yield


@contextmanager
def disk_full(job):
    with filled("disk"):
        before = job.said().count("No space left")
        wait_until(lambda: before or "No space left" in job.said())
        yield


@contextmanager
def read_only(job):
    paths = [job.folder.parent, *job.folder.parent.rglob("*")]
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    yield
    for path in paths:
        path.chmod(path.stat().st_mode | 0o200)


@contextmanager
def network_cut(job):
    job.wire.cut = True
    yield
    job.wire.cut = False


@contextmanager
def jitter(job):
    """Slower one way than the other, which no probe can see."""
    job.wire.delays = job.random.sample([(0.004, 0.012), (0.0005, 0.003)], 2)
    yield
    job.wire.delays = None


FAULTS = {
    "aggregator stalls": aggregator_stalls,
    "aggregator killed": aggregator_killed,
    "aggregator killed in a write": aggregator_killed_in_a_write,
    "drainer killed": lambda job: drainer_dies(job, signal.SIGKILL),
    "drainer crashes": lambda job: drainer_dies(job, signal.SIGSEGV),
    "ring full": ring_full,
    "disk full": disk_full,
    "read-only": read_only,
    "network cut": network_cut,
    "jitter": jitter,
}


def plain(job):
    if job.plan.route != "own":
        job.collect()
    job.launch()
    job.await_delivery()


def late(job):
    job.launch()
    job.advance(job.random.randint(10, 60))
    job.collect()
    job.await_delivery()


def unreached(job):
    job.may_spool = True
    job.launch()


def stale_contact(job):
    job.collect()
    kill(job.aggregator(), signal.SIGKILL)
    job.collector = None
    job.launch()
    job.folder = job.folder.with_name("run-2")
    job.await_delivery()


def small_shared_memory(job):
    job.may_drop = True
    mount("/dev/shm", "64k")
    job.around = "prlimit", f"--fsize={6 << 20}"
    plain(job)


def under(fault, start):
    def both(job):
        with fault(job):
            start(job)
            job.advance(30)

    return both


def slow_wire(job):
    job.wire.delays = (0.004, 0.012), (0.0005, 0.003)
    plain(job)


# Each launches the job.
STARTS = {
    "plain": plain,
    "late": late,
    "never reached": unreached,
    "stale contact": stale_contact,
    "small shared memory": small_shared_memory,
    "slow wire": slow_wire,
    "disk full": under(lambda _: filled("disk"), unreached),
    "read-only": under(read_only, unreached),
    "no temporary folder": lambda job: (mount("temporary", "4k,nr_inodes=1"), plain(job)),
}
