"""worker.py SOCKET LOOP_LIBRARY [gpt2] [torch.profiler]: does timed turns of work on request.

Requests and answers are lines of JSON. A request names a method of Worker, and its arguments.
"""

import ctypes
import gc
import json
import os
import socket
import sys
import time


class Worker:
    def __init__(self, library, features):
        self.library = ctypes.CDLL(library)
        self.subscribed = 0
        self.loop(1)  # first, so that an early window has work in it
        self.cuda_began = time.monotonic()
        self.loop(1000, 2000)
        if "gpt2" in features:
            import gpt2

            self.training = gpt2.Training()
            self.training.run(2, 1, 128)
            self.training.release()
        if "torch.profiler" in features:
            import torch

            torch.zeros(1, device="cuda")
            self.profile = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
            self.profile.start()
        gc.freeze()  # a full collection would take as long as a turn

    def describe(self):
        with open("/proc/self/maps") as maps:
            names = {line.split("/")[-1].strip() for line in maps if ".so" in line}
        facts = {"pid": os.getpid(), "cuda_began": self.cuda_began}
        facts["tracers"] = sorted(n for n in names if "cupti" in n or "Injection" in n)
        if "floor.so" in names:
            floor = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
            facts["floor_bytes"] = ctypes.c_longlong.in_dll(floor, "floor_bytes").value
        return facts

    def launch(self, count, per_second):
        if error := self.library.launch(count, per_second):
            raise RuntimeError(f"CUDA error {error}")

    def loop(self, count, per_second=0):
        return timed(self.launch, count, per_second)

    def train(self, steps, batch, length):
        return timed(self.training.run, steps, batch, length) | {"host_ns": self.training.host_ns}

    def rest(self, library, subscribed):
        if subscribed != self.subscribed and ctypes.CDLL(library).rest(subscribed):
            raise RuntimeError("CUPTI refused")
        self.subscribed = subscribed

    def train_and_release(self, *arguments):
        self.training.reserve()
        times = self.train(*arguments)
        self.training.release()
        return times


def timed(work, count, *arguments):
    """Nanoseconds for each of `count`: on the processor in all threads, and by the clock, unless
    the work times itself."""
    cpu_began, began = time.process_time_ns(), time.perf_counter_ns()
    steady_ns = work(count, *arguments)
    wall_ns, cpu_ns = time.perf_counter_ns() - began, time.process_time_ns() - cpu_began
    return {"wall_ns": steady_ns or wall_ns / count, "cpu_ns": cpu_ns / count}


def main():
    address, library, *features = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        worker = Worker(library, features)
        for line in connection.makefile():
            method, *arguments = json.loads(line)
            connection.sendall(f"{json.dumps(getattr(worker, method)(*arguments))}\n".encode())


if __name__ == "__main__":
    main()
