"""Writes simulated run folders as docs/format.md gives them. Times are true, in milliseconds."""

import random
import re
import struct
import zlib
from collections import Counter

from support.protobuf import Fixed, encode, varint, zigzag

MS = 1_000_000
MB = 10**6
ORIGIN_NS = 5000 * 10**9
WALL_AHEAD_NS = 1_790_000_000 * 10**9
REFERENCE = 0x5151
DEFINITIONS, WORK, CALLS, STATUS, RANGES, READINGS, MEMORY = range(1, 8)
NESTED, FREE, MARK = 1, 2, 3
REPLAYED, SHARE = 4, 8
OPS = ["none", "allreduce", "allgather", "reducescatter", "broadcast", "reduce", "alltoall"]
OPS += ["gather", "scatter", "send", "recv"]
NCCL_KERNEL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"

WORK_FIELDS = "start end shape bytes correlation launch thread".split()
CALL_FIELDS = "start end role op communicator position sequence bytes type algorithm".split()
CALL_FIELDS += "protocol peer tag correlation thread name flags".split()
RANGE_FIELDS = "start end kind name number domain thread depth".split()
MEMORY_FIELDS = "start end kind device bytes total reserved".split()
DELTA_CODED = {"correlation", "launch", "thread", "position", "sequence", "total", "reserved"}
SENSORS = [
    "utilisation memory_used memory_size temperature power power_limit energy sm_clock max_sm_clock"
    " memory_clock clock_events sm tensor dram pcie_sent pcie_received nvlink_sent nvlink_received"
    " numa_node",
    "cpu helper_cpu run_delay all_run_delay cgroup read written storage_read blocked helpers",
    "kind rate up sent received errors",
]


def zstd_stored(data):
    """A Zstandard frame of uncompressed blocks."""
    out = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(data))
    for at in range(0, len(data) or 1, 1 << 16):
        block = data[at : at + (1 << 16)]
        out += (len(block) << 3 | (at + len(block) == len(data))).to_bytes(3, "little") + block
    return out


def frame(kind, sequence, sealed_ns, message, records=()):
    return seal(kind, sequence, sealed_ns, zstd_stored(encode(message)), records)


def seal(kind, sequence, sealed_ns, payload, records=()):
    timed = [one for one in records if 0 < one["start"] <= one["end"]]
    earliest = min((one["start"] for one in timed), default=0)
    latest = max((one["end"] for one in timed), default=0)
    head = kind, 0, len(payload), len(records), sequence, earliest, latest, sealed_ns
    body = struct.pack("<HHIIQqqq", *head) + payload
    return b"\xf7GP\x1e" + struct.pack("<I", zlib.crc32(body)) + body


def columns(records, fields):
    message, before = dict.fromkeys(range(1, len(fields) + 1), b""), Counter()
    for record in map(Counter, records):
        bases = {name: before[name] for name in DELTA_CODED}
        bases |= {"start": before["end"], "end": record["start"]}
        for number, name in enumerate(fields, 1):
            message[number] += varint(zigzag(record[name] - bases.get(name, 0)))
        before = record
    return message


class Rank:
    def __init__(self, rank, world):
        self.rank, self.world, self.host = rank, world, "simulated-host"
        self.offset_ns = self.ppm = self.last_ms = self.correlation = self.dropped = 0
        self.processors, self.gpu, self.label, self.start_ms = world, None, "", 0
        self.names, self.shapes, self.communicators = {}, {}, {}
        self.work, self.calls, self.sequences = [], [], Counter()
        self.pid, self.work_per_step, self.windowed, self.sized = 100 + rank, 0, False, True
        self.ranges, self.windows, self.tallies, self.notices = [], [], [], []
        self.readings, self.memory, self.settings = [], [], {}
        self.wall = [(0, 0)]  # at each of these times, how far the wall clock has been stepped
        self.launch_at = None  # when, and from which thread, the next work is launched

    def raw(self, ms):
        return ORIGIN_NS + self.offset_ns + round(ms * MS * (1 + self.ppm / 1e6))

    def on_wall(self, ms):
        stepped = [by for at, by in self.wall if at <= max(ms, 0)][-1]
        return self.raw(ms) + WALL_AHEAD_NS + round(stepped * MS)

    def launching(self, at, thread=None):
        self.launch_at = at, thread or self.pid
        return self

    def range(self, text, start, end, thread=None, kind=NESTED, domain=None):
        numbered = isinstance(text, str) and re.fullmatch(r"(.*?)(0|[1-9]\d*)", text)
        record = {"start": self.raw(start), "end": self.raw(end), "kind": kind}
        record |= {"name": self.name(numbered[1] if numbered else text)}
        record |= {"number": int(numbered[2]) + 1 if numbered else 0, "thread": thread or self.pid}
        self.ranges.append(record | {"domain": self.name(domain) if domain else 0})
        self.last_ms = max(self.last_ms, end)

    def trace_only(self, *windows, margin=0):
        """Keeps what a windowed source would: the work launched in or near them, and tallies."""
        self.windowed, self.windows, totals = True, list(windows), {}
        for call in self.calls:
            key = call["communicator"], call["op"], bool(call["flags"] & SHARE)
            count, size = totals.get(key, (0, 0))
            totals[key] = count + 1, size + call["bytes"]
        self.tallies = [
            {1: communicator, 2: op, 3: count, 4: size, 5: shares}
            for (communicator, op, shares), (count, size) in totals.items()
        ]
        for records, clock in (
            (self.work, self.on_wall),
            (self.calls, self.raw),
            (self.ranges, self.raw),
        ):
            records[:] = [
                one
                for one in records
                if any(
                    clock(start - margin) <= one["start"] < clock((end or 10**9) + margin)
                    for start, end in windows
                )
            ]

    def name(self, text):
        return self.names.setdefault(text, len(self.names) + 1)

    def add_work(self, shape, start, end, size=0):
        self.correlation += 1
        self.last_ms = max(self.last_ms, end)
        record = {"start": self.on_wall(start), "end": self.on_wall(end), "true_end": end}
        if self.launch_at:
            record |= {"launch": self.raw(self.launch_at[0]), "thread": self.launch_at[1]}
        record |= {"shape": self.shapes.setdefault(shape, len(self.shapes) + 1), "bytes": size}
        self.work.append(record | {"correlation": self.correlation})
        return self.work[-1]

    def kernel(self, name, start, end, stream=7, device=0):
        return self.add_work((1, self.name(name), device, stream, 0), start, end)

    def copy(self, link, size, start, end):
        return self.add_work((2, 0, 0, 7, link), start, end, size)

    def read(self, start, end, port="", **values):
        """Of the subject that has these sensors. proto/sensors.h has their units."""
        names = " ".join(SENSORS).split()
        subject = next(i for i, own in enumerate(SENSORS, 1) if set(values) <= set(own.split()))
        packed = b"".join(varint(zigzag(values[name])) for name in names if name in values)
        times = {1: zigzag(self.raw(start)), 2: zigzag(self.raw(end) - self.raw(start))}
        known = sum(1 << names.index(name) for name in values)
        self.readings.append(times | {3: subject, 5: port, 6: known, 7: packed})

    def allocate(self, at, size, pooled=False):
        times = dict.fromkeys(("start", "end"), self.on_wall(at))
        self.memory.append(times | {"kind": 1 + pooled, "bytes": size})

    def enqueue(self, op, size, at, members=None, peer=0, protocol="SIMPLE", flags=0):
        """An operation of the next kernel. `members` are its communicator's world ranks."""
        members = tuple(members or range(self.world))
        channel = members, op, peer
        call = {"start": self.raw(at), "end": self.raw(at), "role": 1, "op": OPS.index(op)}
        call["communicator"] = self.communicators.setdefault(members, len(self.communicators) + 1)
        call |= {"sequence": self.sequences[channel], "bytes": size, "peer": peer}
        call |= {"protocol": self.name(protocol), "correlation": self.correlation + 1}
        self.sequences[channel] += 1
        self.calls.append(call | {"flags": flags})
        return self.calls[-1]

    def replay(self, sizes, start, end):
        """One kernel of a CUDA graph, which holds an allreduce of each size."""
        for place, size in enumerate(sizes, 1):
            call = self.enqueue("allreduce", size, start, flags=REPLAYED)
            call |= {"sequence": self.sequences["replays"], "tag": place}
            self.sequences[tuple(range(self.world)), "allreduce", 0] -= 1
        self.sequences["replays"] += 1
        self.kernel(NCCL_KERNEL, start, end, stream=20)

    def collective(self, op, size, start, end, members=None):
        self.enqueue(op, size, start, members)
        return self.kernel(NCCL_KERNEL, start, end, stream=20)

    def definitions(self):
        identity = {1: self.host, 2: self.pid, 3: self.rank, 4: self.world}
        identity |= {6: self.raw(self.start_ms), 9: True, 10: self.processors}
        identity |= {8: self.label, 11: self.work_per_step, 12: self.windowed}
        shapes = [
            {1: number, 2: kind, 3: name, 4: device, 5: stream, 8: link}
            for (kind, name, device, stream, link), number in self.shapes.items()
        ]
        communicators = [
            {1: number, 2: Fixed(zlib.crc32(str(members).encode()) << 32), 3: 1}
            | {4: len(members) * self.sized, 5: members.index(self.rank)}
            for members, number in self.communicators.items()
        ]
        names = [{1: number, 2: text} for text, number in self.names.items()]
        devices = [{1: 0, 3: self.gpu}] if self.gpu else []
        windows = [
            {1: number, 2: zigzag(self.raw(start)), 3: zigzag(self.raw(end) if end else 0)}
            for number, (start, end) in enumerate(self.windows, 1)
        ]
        parts = identity, names, devices, shapes, communicators, self.notices, windows
        settings = [{1: name, 2: value} for name, value in self.settings.items()]
        return dict(enumerate(parts, 1)) | {9: settings}

    def samples(self, chance, exact):
        """Unless exact, trips take from 1 to 3 microseconds, and now and then far longer."""
        clock, end = [], int(self.last_ms) + 251
        for ms in (0, end) if exact else range(0, end, 250):
            at, offset = self.raw(ms), self.raw(ms) - ORIGIN_NS - ms * MS
            out, back = (chance.randrange(1000, chance.choice([3000] * 9 + [10**6])) for _ in "ab")
            values = (at, offset) * 2 if exact else (at, offset - out, at, offset + back)
            clock.append(dict(enumerate(map(zigzag, values), 1)) | {5: Fixed(REFERENCE)})
        wall = [
            {1: zigzag(self.raw(ms)), 2: zigzag(self.on_wall(ms) - self.raw(ms))}
            for ms in [0, *(at + side for at, _ in self.wall[1:] for side in (-0.5, 0.5))]
        ]
        return {4: wall, 5: clock, 6: self.tallies}

    def sealed(self, kind, records):
        """Only where the wall clock was stepped does it matter that frames are sealed promptly."""
        if kind == WORK and len(self.wall) > 1:
            return self.raw(max(one["true_end"] for one in records) + 1)
        return None

    def frames(self, exact_clocks, shuffled, batch):
        chance = random.Random(self.rank)
        parts = [(DEFINITIONS, self.definitions(), ())] * 2
        parts.append((STATUS, self.samples(chance, exact_clocks), ()))
        for kind, records, fields in (
            (CALLS, self.calls, CALL_FIELDS),
            (WORK, self.work, WORK_FIELDS),
            (RANGES, sorted(self.ranges, key=lambda one: one["end"]), RANGE_FIELDS),
            (MEMORY, self.memory, MEMORY_FIELDS),
        ):
            records = chance.sample(records, len(records)) if shuffled else records
            for some in (records[at : at + batch] for at in range(0, len(records), batch)):
                parts.append((kind, columns(some, fields), some))
        parts += [(READINGS, {1: self.readings}, ())] if self.readings else []
        produced = sum(map(len, (self.work, self.calls, self.ranges, self.memory))) + self.dropped
        parts.append((STATUS, {1: 1, 2: produced, 3: self.dropped}, ()))
        last_ns = self.raw(self.last_ms + 250)
        return [
            frame(kind, sequence, self.sealed(kind, records) or last_ns, message, records)
            for sequence, (kind, message, records) in enumerate(parts)
        ]


def repeat_work(folder, rank, times, every_ms):
    """Adds copies of a written rank's work, each a frame, without making their records."""
    message, first = columns(rank.work, WORK_FIELDS), rank.work[0]["start"]
    gaps = message[1][len(varint(zigzag(first))) :]
    with (folder / "sources" / f"{rank.rank + 1:016x}.gps").open("ab") as file:
        for number in range(1, times + 1):
            shift = round(number * every_ms * MS)
            message[1] = varint(zigzag(first + shift)) + gaps
            extent = [{"start": first + shift, "end": rank.work[-1]["end"] + shift}] * len(
                rank.work
            )
            file.write(frame(WORK, 10**6 + number, rank.raw(every_ms) + shift, message, extent))


def ranks(count):
    return [Rank(rank, count) for rank in range(count)]


def write(folder, every_rank, exact_clocks=True, shuffled=False, batch=1000):
    (folder / "sources").mkdir(parents=True)
    (folder / "manifest").write_text(f"gpuprof-format=1\nreference={REFERENCE:016x}\n")
    for rank in every_rank:
        path = folder / "sources" / f"{rank.rank + 1:016x}.gps"
        path.write_bytes(b"".join(rank.frames(exact_clocks, shuffled, batch)))
    return folder
