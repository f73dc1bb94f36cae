"""A real MPI job under gpuprof, with small disks of its own. For use inside plan.SANDBOX only."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from random import Random

from faults.wire import FAR, Wire
from support.product import AGENT, GPUPROF, JOB, MPIRUN, run, wait_until, words

CALLS, PAUSE_MS = 200, 10  # in a step, beside one allreduce of all ranks

# The job's way to end, the signal that mpirun gets, and the status that mpirun has with no agent.
ENDINGS = {
    "return": (0, None, 0),
    "SIGKILL": (1, None, 128 + signal.SIGKILL),
    "SIGSEGV": (2, None, 128 + signal.SIGSEGV),
    "_exit": (3, None, 3),
    "Ctrl-C": (0, signal.SIGINT, 1),
    "SIGTERM": (0, signal.SIGTERM, 1),
}
AS_A_USER = "setpriv", "--bounding-set=-dac_override"  # root would write to a read-only folder
AHEAD_S = 1000  # a remote aggregator's clock, and each later one's again


def mount(folder, size):
    Path(folder).mkdir(exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)


def processes(name=""):
    """The living ones whose name begins so, with their command lines."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (entry / "comm").read_text().startswith(name):
                found[int(entry.name)] = (entry / "cmdline").read_text().split("\0")
    return {pid: command for pid, command in found.items() if command != [""]}


class Job:
    def __init__(self, plan):
        assert os.getppid() == 1, "not in the sandbox"
        self.plan, self.random = plan, Random(plan.seed)
        self.folder, self.flags, self.around = Path("disk/run"), list(plan.flags), []
        self.collector, self.collectors = None, 0
        self.may_drop = self.may_spool = False
        self.log = open("said", "a")  # noqa: SIM115
        for folder in "disk", "spools", "temporary", "/dev/shm":
            mount(folder, "16m")
        run("ip", "link", "set", "lo", "up")
        self.wire = Wire(Random(plan.seed)) if plan.route == "remote" else None
        self.address = f"{FAR if self.wire else '127.0.0.1'}:7700"
        if "drainer crashes" in (*plan.faults, plan.lasting):  # else ASan reports our signal
            os.environ["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":handle_segv=0"
        os.environ.update(
            OMPI_ALLOW_RUN_AS_ROOT="1",
            OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
            OMPI_MCA_pml="ob1",
            OMPI_MCA_btl="self,tcp",
            OMPI_MCA_btl_tcp_if_include="lo",
            OMPI_MCA_oob_tcp_if_include="lo",
            OMPI_MCA_mpi_yield_when_idle="1",
            OMPI_MCA_odls_base_sigkill_timeout="0",
            TMPDIR=os.getcwd(),
        )

    def spawn(self, *command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": self.log, "stderr": self.log}
        return subprocess.Popen(words([*AS_A_USER, *command]), start_new_session=True, **streams)

    def said(self):
        return Path("said").read_text()

    def collect(self):
        """Starts the aggregator by hand. A later one finds its port by itself."""
        self.collectors += 1
        clock = "unshare", "--time", "--fork", "--monotonic", AHEAD_S * self.collectors
        listen = ["--listen", self.address] if self.collectors == 1 else []
        command = GPUPROF, "collect", "-o", self.folder, "--key", "key", *listen
        self.collector = self.spawn(*([*self.wire.far, *clock] if self.wire else []), *command)
        wait_until(lambda: self.said().count("waiting for") == self.collectors)

    def aggregator(self):
        def find():
            return [pid for pid, command in processes("gpuprof").items() if "collect" in command]

        wait_until(find)
        return find()[0]

    def launch(self):
        named = "--aggregator", self.address, "--key", "key"
        where = ["-o", self.folder] if self.plan.route == "own" else named
        agent = AGENT, *where, "--spool-dir", "spools", "--no-summary", *self.flags
        around = "env", f"TMPDIR={os.getcwd()}/temporary", *self.around
        job = JOB, "until", CALLS, PAUSE_MS, ENDINGS[self.plan.ending][0]
        self.mpirun = self.spawn(*MPIRUN, "-np", self.plan.ranks, *around, *agent, *job)
        self.advance(1)

    def steps(self):
        """How many each rank has finished, by its own count."""
        files = [Path(f"steps-{rank}") for rank in range(self.plan.ranks)]
        return [file.stat().st_size if file.exists() else 0 for file in files]

    def advance(self, steps):
        """Fails if the job is blocked."""
        goal = min(self.steps()) + steps
        wait_until(lambda: min(self.steps()) >= goal)

    def await_delivery(self):
        """Until the file of every rank has grown."""

        def sizes():
            return {file: file.stat().st_size for file in self.folder.glob("sources/*")}

        def grown():
            return sum(size > before.get(file, 0) for file, size in sizes().items())

        before = sizes()
        wait_until(lambda: grown() == self.plan.ranks)

    def end(self):
        _, number, status = ENDINGS[self.plan.ending]
        if number:
            os.killpg(self.mpirun.pid, number)
        else:
            Path("stop").touch()
        stopped = time.monotonic()
        assert self.mpirun.wait(60) == status, f"mpirun ended with {self.mpirun.returncode}"
        return time.monotonic() - stopped
