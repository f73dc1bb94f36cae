"""Writes simulated PyTorch Profiler traces. Times are true, in milliseconds."""

import gzip
import json
import re
from decimal import Decimal

BASE_NS = 1_735_632_360_000_000_000
START_US = 4_203_669_603_000
NCCL = "ncclDevKernel_Generic(ncclDevComm*)"


class Trace:
    def __init__(self, rank=0, world=1):
        self.rank, self.world, self.pid, self.device = rank, world, 1000 + rank, rank
        self.events, self.ahead_ms, self.ids = [], 0, 0
        self.header = {"schemaVersion": 1, "gpuprof": {"simulated": True}}
        self.header["distributedInfo"] = {"rank": rank, "world_size": world}
        self.header["deviceProperties"] = [{"id": i, "name": f"GPU kind {i}"} for i in range(8)]

    def event(self, category, name, start, end, on_gpu=False, thread=None, args=None):
        micros = [round(Decimal(str(ms)) * 1000, 3) for ms in (start, end, self.ahead_ms)]
        event = {"ph": "X", "cat": category, "name": name}
        event |= {"pid": self.device if on_gpu else self.pid, "tid": thread or self.pid}
        event |= {"ts": START_US + micros[0] + micros[2], "dur": micros[1] - micros[0]}
        self.events.append(event | {"args": args or {}})
        return self.events[-1]

    def range(self, name, start, end, category="user_annotation", thread=None, **args):
        self.ids += 1
        args = {key.replace("_", " "): value for key, value in args.items()}
        return self.event(
            category, name, start, end, False, thread, args | {"External id": self.ids}
        )

    def work(self, category, name, start, end, launch=None, stream=7, thread=None, args=None):
        self.ids += 1
        launch = start if launch is None else launch
        link = {"correlation": self.ids}
        self.event("cuda_runtime", "cudaLaunch", launch, launch + 0.001, False, thread, dict(link))
        args = link | {"device": self.device, "stream": stream} | (args or {})
        return self.event(category, name, start, end, True, stream, args)

    def kernel(self, name, start, end, grid=8, **options):
        return self.work("kernel", name, start, end, args={"grid": [grid, 1, 1]}, **options)

    def collective(self, elements, start, end, op="allreduce", members=None, launch=None, **more):
        members = list(members or range(self.world))
        args = {"Collective name": op, "In msg nelems": elements, "Out msg nelems": elements}
        args |= {"dtype": "Float", "Group size": len(members), "Process Group Name": "0"}
        args |= {"Process Group Ranks": str(members)}
        args |= {key.replace("_", " "): value for key, value in more.items()}
        return self.work("kernel", NCCL, start, end, launch, 20, args=args)

    def annotated(self, op, dims, kind, start, end):
        """A collective as PyTorch wrote it before 2.1."""
        self.range(f"nccl:{op}", start - 0.01, start, Input_Dims=[dims], Input_type=[kind])
        return self.work("kernel", "ncclKernel_SendRecv_RING", start, end, start - 0.005, 20)

    def memory(self, at, size, total=None, reserved=None, device_type=1):
        args = {"Device Type": device_type, "Device Id": self.device, "Bytes": size}
        args |= {} if total is None else {"Total Allocated": total, "Total Reserved": reserved}
        event = self.event("cpu_instant_event", "[memory]", at, at, args=args)
        event["ph"] = "i"
        del event["dur"]

    def text(self):
        whole = self.header | {"traceEvents": self.events, "baseTimeNanoseconds": BASE_NS}
        return dumps(whole)

    def write(self, path):
        data = self.text().encode(errors="surrogateescape")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
        return path


def dumps(value):
    """Decimals keep all their digits."""
    text = json.dumps(value, default=lambda number: f"@{number}@", ensure_ascii=False)
    return re.sub(r'"@([-\d.E+]+)@"', r"\1", text).replace('{"ph"', '\n{"ph"')


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)


def traces(count):
    return [Trace(rank, count) for rank in range(count)]


def write(folder, every):
    for trace in every:
        trace.write(folder / f"worker{trace.rank}.json.gz")
    return folder


def train(every, steps=4, start=0, late=None, first_step=1):
    """A step computes for 6, reduces 4 and 8 MB in 1 and 2, and updates in 1. It takes 10, and 5
    more if a rank's host is late. Steps differ a little, as real ones do."""
    for step in range(steps):
        delay, extra = (0 if late is None else 5), step * step % 7 / 10
        for trace in every:
            at, met = start + delay * (trace.rank == late), start + delay + 6 + extra
            trace.range(f"ProfilerStep#{first_step + step}", start, met + 4)
            trace.kernel("gemm", at, at + 6 + extra)
            trace.collective(10**6, at + 6 + extra, met + 1)
            trace.collective(2 * 10**6, met + 1, met + 3)
            trace.kernel("adam", met + 3, met + 4)
        start = met + 4
    return every


def lockstep(every, work, steps=12, groups=None):
    """`work(trace, step, start)` returns when it is done. Each list of groups meets in turn."""
    starts = [0] * len(every)
    for step in range(steps):
        now = [work(trace, step, starts[trace.rank]) for trace in every]
        for members in groups or [range(len(every))]:
            end = max(now[rank] for rank in members) + 1
            for rank in members:
                every[rank].collective(1000, now[rank], end, members=members)
                now[rank] = end
        for trace in every:
            trace.range(f"ProfilerStep#{step}", starts[trace.rank], now[trace.rank])
        starts = now
    return every


def planted(stall=lambda *_: 0, length=lambda *_: 10, extra=lambda *_: 0):
    def work(trace, step, at):
        at += stall(trace.rank, step)
        trace.kernel("gemm", at, at := at + length(trace.rank, step))
        if more := extra(trace.rank, step):
            trace.kernel("evaluate", at, at := at + more)
        return at

    return work
