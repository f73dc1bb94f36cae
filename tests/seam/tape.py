"""Simulated tapes. A tape is what CUPTI and NCCL gave one process, as a JSON object a line:

    {"init": CONTEXT, "hash": H, "nodes": N, "size": N, "rank": R}   NCCL opened a communicator
    {"event": HEX, "context": CONTEXT, "texts": {OFFSET: TEXT}}      an NCCL event, version 5
    {"launch": CORRELATION, "kernel": NAME}                          with "node" if it is captured
    {"defer": true}                                                  NCCL queued a host function
    {"instantiate": INSTANCE, "clones": [[NODE, ORIGINAL]]}          a graph became executable
    {"driver": CALL, "argument": FIRST, "id": CORRELATION}           any other call of the driver
    {"range": VERB, "text": TEXT, "domain": NAME}                    NVTX
    {"rival": "asks" or "takes"}                                     another profiler started
    {"record": HEX, "texts": {OFFSET: TEXT}}                         a CUPTI activity record
    {"memory": BYTES, "kind": KIND, "pool": POOL}                    CUPTI saw an allocation or free
    {"virtual": CALL, "arguments": [...], "lasts": SECONDS}          cuMemCreate and its kin
    {"buffer_size": BYTES}                                           the latest buffer must be so
    {"dropped": N}                                                   CUPTI lost so many
    {"busy": true}                                                   queued work does not end
    {"cupti_version": N}                                             CUPTI is of another release
    {"wait": NS}                                                     the host waits until then

Any line may name the "thread" that plays it, and the number of the NCCL "plan" that it concerns.
`texts` are the strings that pointers in the struct led to. recorder.c writes real tapes.
"""

import json
import struct
from dataclasses import dataclass

MS = 1_000_000
HTOD, DTOH, DTOD = 1, 2, 8
PAGEABLE, PINNED, DEVICE, ARRAY, MANAGED, DEVICE_STATIC = range(1, 7)
NCCL_KERNEL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def pack(size, *fields):
    data = bytearray(size)
    for offset, form, *values in fields:
        struct.pack_into("<" + form, data, offset, *values)
    return data.hex()


def times(start, end):
    """Milliseconds from the tape's beginning. A time of 0 in a record would mean none."""
    return round((start + 1) * MS), round((end + 1) * MS)


@dataclass
class Plan:
    """One NCCL kernel. An operation is (function, count, type), with a peer if it is a message."""

    number: int
    operations: tuple
    context: int
    deferred: bool


class Tape:
    def __init__(self, rank=0, size=1):
        self.lines, self.sequences = [], {}
        self.correlation = self.plans = self.contexts = 0
        self.open(rank, size)

    def open(self, rank, size, unique=0xABCDEF << 40):
        self.contexts += 1
        shape = {"nodes": 1, "size": size, "rank": rank}
        self.lines.append({"init": self.contexts, "hash": unique, **shape})
        return self.contexts

    def add(self, **line):
        self.lines.append(line)

    def wait(self, until):
        self.add(wait=times(until, until)[0])

    def launch(self, name, **more):
        self.correlation += 1
        self.add(launch=self.correlation, kernel=name, **more)

    def ran(self, name, start, end, stream=7, device=0, grid=(1, 1, 1), node=0):
        """The record of the latest launch."""
        fields = [(0, "I", 10), (16, "QQ", *times(start, end)), (40, "I", device)]
        fields += [(48, "I3i3i", stream, *grid, 32, 1, 1), (92, "I", self.correlation)]
        self.add(record=pack(216, *fields, (144, "Q", node)), texts={104: name})

    def kernel(self, name, start, end, **where):
        self.launch(name)
        self.ran(name, start, end, **where)

    def copy(self, kind, size, start, end, host=PINNED):
        ends = {HTOD: (host, DEVICE), DTOH: (DEVICE, host), DTOD: (DEVICE, DEVICE)}[kind]
        fields = [(0, "I3B", 1, kind, *ends), (8, "QQQ", size, *times(start, end)), (40, "I", 7)]
        self.lines.append({"record": pack(96, *fields)})

    def peer_copy(self, size, start, end):
        fields = [(0, "IB", 22, 10), (8, "QQQ", size, *times(start, end)), (52, "I", 1)]
        self.lines.append({"record": pack(96, *fields)})

    def memset(self, size, start, end):
        fields = [(0, "I", 2), (8, "QQQ", size, *times(start, end)), (40, "I", 7)]
        self.lines.append({"record": pack(88, *fields)})

    def synchronise(self, start, end):
        self.lines.append({"record": pack(48, (0, "I", 38), (8, "QQ", *times(start, end)))})

    def event(self, plan, kind, *fields, texts=None, **more):
        data = pack(112, (0, "Q", kind), *fields)
        self.add(event=data, context=plan.context, texts=texts or {}, plan=plan.number, **more)

    def ask(self, *operations, context=1, deferred=False, connects=False):
        """The program's calls, up to the launch. One that connects stays open until `leave`."""
        self.plans += 1
        plan = Plan(self.plans, operations, context, deferred)
        self.event(plan, 0x100, connects=connects)
        for function, count, dtype, *peer in operations:
            texts = {24: function, 40: dtype}
            self.event(plan, 0x400 if peer else 0x200, (32, "Q", count), texts=texts)
        if deferred:
            self.add(defer=True, plan=plan.number)
        return plan

    def leave(self):
        self.add(leave=True)

    def launch_plan(self, plan, name=NCCL_KERNEL, **more):
        self.event(plan, 0x800)
        self.launch(name, plan=plan.number, **more)

    def report(self, plan, counted=True):
        """The plan's Group. NCCL's sequence numbers do not count captured collectives."""
        where = {"thread": "driver"} if plan.deferred else {}
        self.event(plan, 1, **where)
        for function, count, dtype, *peer in plan.operations:
            if peer:
                texts = {24: function, 40: dtype}
                self.event(plan, 4, (48, "Qi", count, *peer), texts=texts, **where)
                continue
            sequence = self.sequences.get((plan.context, function), 0)
            self.sequences[plan.context, function] = sequence + counted
            texts = {32: function, 72: dtype, 88: "RING", 96: "SIMPLE"}
            self.event(plan, 2, (24, "Q", sequence), (56, "Q", count), texts=texts, **where)
        self.add(driver="nothing", **where)

    def group(self, start, end, *operations, context=1, device=0):
        """One kernel, launched in the ordinary way."""
        plan = self.ask(*operations, context=context)
        self.launch_plan(plan)
        self.report(plan)
        self.ran(NCCL_KERNEL, start, end, stream=20, device=device)

    def capture(self, *kernels, deferred=False, reported=True, context=1):
        """Makes a graph of kernels, each a list of operations, and returns its plans."""
        plans = []
        self.add(driver="cuStreamBeginCapture_v2")
        for operations in kernels:
            plans.append(self.ask(*operations, context=context, deferred=deferred))
            self.launch_plan(plans[-1], node=1 << 32 | plans[-1].number)
            if reported and not deferred:
                self.report(plans[-1], counted=False)
        self.add(driver="cuStreamEndCapture")
        clones = [(2 << 32 | plan.number, 1 << 32 | plan.number) for plan in reversed(plans)]
        self.add(instantiate=plans[0].number, clones=clones)
        return plans

    def replay(self, plans, *spans):
        """Each kernel has its (start, end). The caller reports deferred plans when it likes."""
        self.correlation += 1
        self.add(driver="cuGraphLaunch", argument=plans[0].number, id=self.correlation)
        for plan, span in zip(plans, spans, strict=True):
            self.ran(NCCL_KERNEL, *span, stream=20, node=2 << 32 | plan.number)

    def save(self, path):
        path.write_text("".join(json.dumps(line) + "\n" for line in self.lines))
