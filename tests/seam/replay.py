"""Plays the driver, CUPTI, NCCL and NVTX to whatever the environment names, from a tape.

The tapes of a folder are moved in time together, so that their first record begins at START_NS,
or when the last rank is ready.
"""

import argparse
import ctypes as c
import gzip
import json
import os
import struct
import tempfile
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

POINTER = c.c_void_p
SHAPE = [c.c_int, c.c_int, c.c_int, POINTER]
INIT_V2 = c.CFUNCTYPE(c.c_int, POINTER, POINTER)
INIT_V4 = c.CFUNCTYPE(c.c_int, POINTER, POINTER, POINTER, c.c_uint64, *SHAPE)
INIT_V5 = c.CFUNCTYPE(c.c_int, POINTER, c.c_uint64, POINTER, POINTER, *SHAPE)
START = c.CFUNCTYPE(c.c_int, POINTER, POINTER, POINTER)
STOP = c.CFUNCTYPE(c.c_int, POINTER)
STRDUP = c.CFUNCTYPE(POINTER, c.c_char_p)(("strdup", c.CDLL(None)))  # outlives the interpreter
GROUP, COLLECTIVE, MESSAGE, GROUP_API, KERNEL_LAUNCH = 1, 2, 4, 0x100, 0x800
ENTER, EXIT = 0, 1

# NCCL's plans lie side by side, and each holds the size of its arguments and its Group's handle.
PLAN_BYTES, SIZE_OFFSET, HANDLE_OFFSET = 184, 56, 176
PLANS = (c.c_uint64 * (PLAN_BYTES * 128))()


def plan_of(line):
    return c.addressof(PLANS) + PLAN_BYTES * (line.get("plan", 0) % 1024)


def words(*values):
    return (c.c_uint64 * len(values))(*values)


def read(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def rebuild(line, kind):
    data = bytearray.fromhex(line[kind])
    for offset, text in line.get("texts", {}).items():
        struct.pack_into("Q", data, int(offset), STRDUP(os.fsencode(text)))
    return data


def times_of(record):
    return struct.unpack_from("QQ", record, 16)


def first_time(tapes):
    lines = (line for tape in tapes for line in tape if "record" in line)
    every = (times_of(bytes.fromhex(line["record"])) for line in lines)
    return min((start for start, end in every if start and end), default=0)


def sleep_until(wall_ns):
    time.sleep(max(0, wall_ns - time.time_ns()) / 1e9)


def agree_on_start(planned_ns):
    """A rank that came late would have records from before its own start."""
    if not planned_ns:
        return time.time_ns()
    roll = Path(tempfile.gettempdir(), f"replay-{planned_ns}")
    with roll.open("a") as file:
        file.write(f"{time.time_ns()}\n")
    while len(ready := roll.read_text().split()) < int(os.environ.get("OMPI_COMM_WORLD_SIZE", 1)):
        time.sleep(0.01)
    return max(planned_ns, *map(int, ready))


class Nccl:
    """Version 0 is an NCCL that has no plugins."""

    def __init__(self, version):
        self.version, self.mask, self.openings = version, c.c_int(), {}
        self.groups = defaultdict(list)  # for each thread, the handles that have yet to stop
        self.calls = []
        if version:
            library = c.CDLL(os.environ["NCCL_PROFILER_PLUGIN"])
            self.table = (POINTER * 6).in_dll(library, f"ncclProfiler_v{version}")

    def init(self, line):
        context = POINTER()
        start, mask, unique = c.byref(context), c.byref(self.mask), line["hash"]
        shape = line["nodes"], line["size"], line["rank"], None
        if self.version >= 5:
            assert INIT_V5(self.table[1])(start, unique, mask, None, *shape) == 0
        elif self.version == 4:
            assert INIT_V4(self.table[1])(start, mask, None, unique, *shape) == 0
        elif self.version:
            assert INIT_V2(self.table[1])(start, mask) == 0
        self.openings[line["init"]] = line | {"context": context}

    def in_version(self, data, kind, opening, group):
        """The event, which the tape has as version 5 gives it."""
        if kind in (COLLECTIVE, MESSAGE):
            struct.pack_into("Q", data, 8 if self.version < 5 else 104 if kind == 2 else 64, group)
        struct.pack_into("i", data, 16, opening["rank"])
        if self.version < 5:
            data[1:8] = b"\xff" * 7  # padding, after a type of one byte
        if self.version == 2 and kind == COLLECTIVE:
            data[80:80] = b"\xff" * 8
        if self.version < 4:
            data[24:24] = struct.pack("QQ", 0, opening["hash"])
        return bytes(data)

    def event(self, line):
        data, opening = rebuild(line, "event"), self.openings[line["context"]]
        (kind,) = struct.unpack_from("Q", data)
        if kind not in (COLLECTIVE, MESSAGE):
            self.end_group(line)
        needs_bit = kind < GROUP_API or kind == KERNEL_LAUNCH
        if (needs_bit and not kind & self.mask.value) or (kind >= GROUP_API and self.version < 5):
            return
        handles = self.groups[line.get("thread")]
        handle = POINTER.from_address(plan_of(line) + HANDLE_OFFSET) if kind == GROUP else POINTER()
        event = self.in_version(data, kind, opening, handles[0] if handles else 0)
        START(self.table[2])(opening["context"], c.byref(handle), event)
        if handle and kind == GROUP_API and line.get("connects"):
            self.calls.append(handle.value)
        elif handle:
            handles.append(handle.value)
        if kind >= GROUP_API:
            self.end_group(line)

    def end_group(self, line):
        for handle in reversed(self.groups.pop(line.get("thread"), [])):
            STOP(self.table[3])(handle)

    def leave(self, line):
        STOP(self.table[3])(self.calls.pop())

    def finalize(self):
        self.end_group({})
        for opening in self.openings.values() if self.version else ():
            STOP(self.table[5])(opening["context"])


class Player:
    """Each kind of line is played by the method of its name."""

    def __init__(self, options, first_ns):
        self.cuda = c.CDLL(options.libraries / "libcuda.so.1")
        self.cupti = c.CDLL(options.libraries / "libcupti.so.13")
        self.subscribe = c.CDLL(options.libraries / "libseam_rival.so").seam_subscribe
        self.nvtx = c.CDLL(options.libraries / "libseam_nvtx.so")
        if options.taken:
            assert self.subscribe() == 0
        assert c.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection() == 1
        self.nccl, self.records = Nccl(options.version), deque()
        self.shift = agree_on_start(options.start_ns) - first_ns  # once the tracer is there
        self.threads = defaultdict(lambda: ThreadPoolExecutor(1))
        self.init, self.event, self.leave = self.nccl.init, self.nccl.event, self.nccl.leave
        self.started = []

    def play(self, line):
        kind = next(iter(line))
        if kind != "event":
            self.nccl.end_group(line)
        getattr(self, kind)(line)

    def call(self, name, *arguments, inside=lambda: None, correlation=0, kernel=None):
        """Whether its entry was heard, and whether its exit was."""
        rest = correlation, kernel, words(*arguments)
        entered = self.cupti.seam_call(name.encode(), ENTER, *rest)
        inside()
        return entered, self.cupti.seam_call(name.encode(), EXIT, *rest)

    def launch(self, line):
        def capture():
            if "node" in line:
                self.cupti.seam_node(c.c_uint64(line["node"]), c.c_uint64(0))

        configuration, extra = words(*[0] * 8), words(1, 0, 2, plan_of(line) + SIZE_OFFSET, 0)
        arguments = c.addressof(configuration), 0, 0, c.addressof(extra)
        named = {"correlation": line["launch"], "kernel": os.fsencode(line["kernel"])}
        self.call("cuLaunchKernelEx", *arguments, inside=capture, **named)

    def defer(self, line):
        self.call("cuLaunchHostFunc", 0, 0, plan_of(line))

    def instantiate(self, line):
        def clone():
            for node, original in line["clones"]:
                self.cupti.seam_node(c.c_uint64(node), c.c_uint64(original))

        instance = words(line["instantiate"])
        self.call("cuGraphInstantiateWithFlags", c.addressof(instance), inside=clone)

    def driver(self, line):
        self.call(line["driver"], line.get("argument", 0), 0, correlation=line.get("id", 0))

    def range(self, line):
        text, domain = (line.get(key) and os.fsencode(line[key]) for key in ("text", "domain"))
        {
            "push": lambda: self.nvtx.seam_push(domain, text),
            "pop": lambda: self.nvtx.seam_pop(domain),
            "mark": lambda: self.nvtx.seam_mark(line["text"]),
            "start": lambda: self.started.append(self.nvtx.seam_start(text)),
            "end": lambda: self.nvtx.seam_end(c.c_uint64(self.started.pop(0))),
        }[line["range"]]()

    def rival(self, line):
        if line["rival"] == "asks":
            assert self.subscribe() == 39
        else:
            self.cupti.seam_take_records()

    def busy(self, line):
        c.c_int.in_dll(self.cuda, "seam_busy").value = line["busy"]

    def cupti_version(self, line):
        c.c_uint32.in_dll(self.cupti, "seam_version").value = line["cupti_version"]

    def dropped(self, line):
        self.cupti.seam_drop(c.c_size_t(line["dropped"]))

    def buffer_size(self, line):
        assert c.c_size_t.in_dll(self.cupti, "seam_capacity").value == line["buffer_size"]

    def memory(self, line):
        record, size = bytearray(128), line["memory"]
        head = 49, 1 if size > 0 else 2, line.get("kind", 3), 0, 0, abs(size), time.time_ns()
        struct.pack_into("4I3Q", record, 0, *head)
        struct.pack_into("I", record, 80, line.get("pool", 0))
        self.cupti.seam_record(bytes(record), c.c_size_t(len(record)))

    def virtual(self, line):
        """An argument that is a list is given by its address."""
        held = [words(*one) if isinstance(one, list) else one for one in line["arguments"]]
        arguments = (one if isinstance(one, int) else c.addressof(one) for one in held)
        detachments = self.cupti.seam_count_detachments()
        entered, left = self.call(
            line["virtual"], *arguments, inside=lambda: time.sleep(line.get("lasts", 0))
        )
        assert left or not entered, "its callback was turned off in mid-call"
        assert self.cupti.seam_count_detachments() == detachments, "it was detached in mid-call"

    def record(self, line):
        self.records.append(rebuild(line, "record"))

    def wait(self, line):
        """The records so far are delivered, each once its work has ended."""
        while self.records:
            record = self.records.popleft()
            start, end = times_of(record)
            if end:
                struct.pack_into("QQ", record, 16, start + self.shift, end + self.shift)
                sleep_until(end + self.shift)
            self.cupti.seam_record(bytes(record), c.c_size_t(len(record)))
        sleep_until(line["wait"] + self.shift)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("start_ns", type=int, help="0 for now")
    parser.add_argument("--version", type=int, default=5, help="of NCCL's plugin interface")
    parser.add_argument("--taken", action="store_true", help="another profiler holds CUPTI")
    options = parser.parse_args()
    tapes = {path.name.split(".")[0]: read(path) for path in options.folder.glob("*.jsonl*")}
    player = Player(options, first_time(tapes.values()))
    for line in [*tapes[os.environ.get("OMPI_COMM_WORLD_RANK", "0")], {"wait": 0}]:
        if "thread" in line:
            player.threads[line["thread"]].submit(player.play, line).result()
        else:
            player.play(line)
    player.nccl.finalize()
    os.write(1, b"detached %d\n" % player.cupti.seam_count_detachments())


if __name__ == "__main__":
    main()
