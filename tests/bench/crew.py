"""Worker processes under the tools compared: starting, pinning, pausing and ending them."""

import contextlib
import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import machine
import psutil

HERE = Path(__file__).resolve().parent
TOOLS = ["untraced", "floor", "gpuprof", "between", "nsys", "torch.profiler"]
START_SECONDS, ANSWER_SECONDS = 90, 30
MARK = "BENCH_WORKER"  # in the environment of a worker, and so of all that its tool starts
PR_SET_CHILD_SUBREAPER = 36


def find_nsys():
    inside_ncu = Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-x64/nsys")
    return shutil.which("nsys") or max(inside_ncu, default="nsys")


class Bench:
    """The package and the compiled libraries. Helpers that detach remain our descendants."""

    def __init__(self, options, scratch):
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.out, self.scratch = options.out, scratch
        self.loop, self.floor = scratch / "loop.so", scratch / "floor.so"
        flags = ["-O2", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
        with ThreadPoolExecutor() as pool:
            loop = pool.submit(machine.call, "nvcc", *flags, "-o", self.loop, HERE / "loop.cu")
            self.package = machine.Package(options.package, scratch)
            self.package.compile_with_cupti(HERE / "floor.c", self.floor)
            loop.result()

    def prefix(self, tool, run, scratch, window_seconds):
        agent = [self.package.agent, "--no-summary", "-o", run]
        return {
            "floor": ["env", f"CUDA_INJECTION64_PATH={self.floor}"],
            "gpuprof": agent,
            "between": [*agent, f"--duration={window_seconds}"],
            "nsys": [
                find_nsys(),
                "profile",
                "-t",
                "cuda,nvtx",
                "-s",
                "none",
                "-o",
                scratch / "out",
            ],
        }.get(tool, [])


class Worker:
    def __init__(self, bench, name, tool, features=(), window_seconds=None):
        self.bench, self.name, self.tool = bench, name, tool
        self.run, self.log = bench.out / name, bench.out / f"{name}.log"
        self.scratch = Path(tempfile.mkdtemp(dir=bench.scratch))
        self.listener = socket.create_server(str(self.scratch / "socket"), family=socket.AF_UNIX)
        self.connection = self.process = None
        command = [*bench.prefix(tool, self.run, self.scratch, window_seconds), sys.executable]
        command += [HERE / "worker.py", self.scratch / "socket", bench.loop, *features, tool]
        settings = {MARK: str(self.scratch), "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
        settings |= {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(self.scratch)}
        with open(self.log, "w") as log:
            self.child = subprocess.Popen(
                ["env", *map(str, command)],
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def await_start(self, deadline):
        self.listener.settimeout(0.1)
        while not self.connection:
            try:
                self.connection, _ = self.listener.accept()
            except TimeoutError:
                if self.child.poll() is not None or time.monotonic() > deadline:
                    raise self.failure("did not start") from None
        self.answers = self.connection.makefile()
        self.send("describe")
        self.facts = self.receive(max(deadline - time.monotonic(), 1))
        self.process = psutil.Process(self.facts["pid"])

    def failure(self, what):
        return RuntimeError(f"{self.name} {what}: {self.log.read_text(errors='replace')[-400:]}")

    def send(self, *request):
        self.connection.sendall(f"{json.dumps(request)}\n".encode())

    def receive(self, seconds=ANSWER_SECONDS):
        self.connection.settimeout(seconds)
        try:
            return json.loads(self.answers.readline())
        except (OSError, ValueError):
            raise self.failure("did not answer") from None

    def ask(self, *request):
        self.send(*request)
        return self.receive()

    def take_turn(self, *request):
        """Between turns the whole process is stopped, so what its tool leaves to other threads is
        done in its own next turn, and never in a neighbour's."""
        self.send(*request)
        self.process.resume()
        answer = self.receive()
        self.process.suspend()
        return answer

    def helpers(self):
        """The tool's other processes."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process != self.process and process.environ().get(MARK) == str(self.scratch):
                    found.append(process)
        return found

    def pin(self, job_cpus, side_cpus):
        """The threads that launch get one processor, and all else runs beside them."""
        for process in self.process, *self.helpers():
            for task in Path(f"/proc/{process.pid}/task").glob("*"):
                with contextlib.suppress(OSError):
                    main = int(task.name) == self.process.pid
                    launches = main or (task / "comm").read_text().startswith("pt_autograd")
                    os.sched_setaffinity(int(task.name), job_cpus if launches else side_cpus)

    def ask_to_exit(self):
        self.process.resume()
        self.connection.shutdown(socket.SHUT_WR)

    def report(self):
        """gpuprof's report, once the worker has exited."""
        self.child.wait(ANSWER_SECONDS)
        return self.bench.package.report(self.run, "--all")

    def kill(self):
        """Spares the rivals their final processing, which is not measured."""
        for process in filter(None, [*self.helpers(), self.process]):
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.child.kill()


@contextlib.contextmanager
def started(bench, title, tools, *settings):
    """A worker for each of `tools`, less any that fails to start."""
    workers, ready = [], []
    try:
        for number, tool in enumerate(tools):
            workers.append(Worker(bench, f"{title}-{tool}-{number}", tool, *settings))
        deadline = time.monotonic() + START_SECONDS
        for worker in workers:
            with dropping(worker):
                worker.await_start(deadline)
                ready.append(worker)
        yield ready
    finally:
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.child.wait()
        psutil.wait_procs([one.process for one in ready], timeout=5)  # frees the GPU's memory


@contextlib.contextmanager
def dropping(worker, workers=()):
    """A worker that fails is killed and taken off the list, and the rest go on."""
    try:
        yield
    except (RuntimeError, OSError, psutil.Error, subprocess.TimeoutExpired) as error:
        print(f"lost {worker.name}: {error}", flush=True)
        worker.kill()
        if worker in workers:
            workers.remove(worker)


def cpu_seconds(processes):
    """For each of them that still runs."""
    spent = {}
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            spent[process] = sum(process.cpu_times()[:2])
    return spent


def cpu_seconds_since(before):
    return sum(spent - before[process] for process, spent in cpu_seconds(before).items())


def split_cpus():
    """One processor for the job, and for the rest those that share no core with it."""
    *others, job = sorted(os.sched_getaffinity(0))

    def core(cpu):
        topology = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology")
        return [path.read_text() for path in topology.glob("thread_siblings_list")]

    return [job], [cpu for cpu in others if core(cpu) != core(job)] or others or [job]
