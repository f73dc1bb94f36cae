"""A simulated run that is still being recorded. Times are true, in milliseconds."""

import fcntl
from collections import defaultdict
from itertools import count

from support.protobuf import Fixed, zigzag
from support.simulated import (
    CALL_FIELDS,
    CALLS,
    DEFINITIONS,
    MS,
    RANGE_FIELDS,
    RANGES,
    REFERENCE,
    STATUS,
    WALL_AHEAD_NS,
    WORK,
    WORK_FIELDS,
    Rank,
    columns,
    frame,
    write,
)

TICK_MS, TICKS_PER_STATUS = 250, 4
STEP_MS, COMPUTE_MS, TRANSFER_MS = 100, 60, 10
BYTES = 20 * 10**6
PROBE_NS = 20_000
WAITING = 1


def train(rank, delays, late=False, kernels=2):
    """A step has 60 ms of compute, an allreduce whose transfer takes 10, and 30 idle. Each takes
    its delay longer, in which a late rank computes and the others wait."""
    now = 0
    for delay in delays:
        each = (COMPUTE_MS + delay * late) / kernels
        for index in range(kernels):
            name = "gemm" if index else "embed"
            rank.kernel(name, now + index * each, now + (index + 1) * each)
        end = now + COMPUTE_MS + delay + TRANSFER_MS
        rank.collective("allreduce", BYTES, now + kernels * each, end)
        now += STEP_MS + delay
    return rank


class Stream:
    """A rank's frames, tick by tick, as its agent would seal them. `news` has further fields of
    the status at some times; `lost` has the times whose frames die with their drainer."""

    def __init__(self, rank, news=None, lost=()):
        self.rank, self.news, self.lost = rank, news or {}, lost
        self.reference, self.ticks, self.records = lambda _ms: REFERENCE, [], defaultdict(list)
        self.sequences, self.produced, self.handovers = count(1), 0, 0
        for kind, records in (CALLS, rank.calls), (RANGES, rank.ranges):
            for one in records:
                self.records[kind, (one["end"] - rank.raw(0)) // (TICK_MS * MS)].append(one)
        for work in rank.work:
            self.records[WORK, work["true_end"] // TICK_MS].append(work)

    def status(self, ms):
        at = zigzag(self.rank.raw(ms))
        reference = self.reference(ms)
        offset = self.rank.offset_ns + (reference - REFERENCE) * 10**12
        clock = {1: at, 2: zigzag(offset - PROBE_NS), 3: at, 4: zigzag(offset + PROBE_NS)}
        message = {2: self.produced + self.rank.dropped, 3: self.rank.dropped}
        message |= {4: [{1: at, 2: zigzag(WALL_AHEAD_NS)}], 5: [clock | {5: Fixed(reference)}]}
        return message | {9: True, 12: self.handovers} | self.news.get(ms, {})

    def seal(self, tick):
        ms, parts = (tick + 1) * TICK_MS, []
        for kind, fields in (CALLS, CALL_FIELDS), (RANGES, RANGE_FIELDS), (WORK, WORK_FIELDS):
            if records := self.records.get((kind, tick)):
                parts.append((kind, columns(records, fields), records))
                self.produced += len(records)
        if ms in self.lost:
            self.handovers += 1
            self.sequences = count(self.handovers << 32)
            return b""
        if not tick or (tick + 1) % TICKS_PER_STATUS == 0:
            parts.append((STATUS, self.status(ms), ()))
        sealed_ns = self.rank.raw(ms)
        return b"".join(frame(k, next(self.sequences), sealed_ns, m, r) for k, m, r in parts)

    def between(self, start, end):
        while len(self.ticks) < end // TICK_MS:
            self.ticks.append(self.seal(len(self.ticks)))
        return b"".join(self.ticks[start // TICK_MS : end // TICK_MS])


class Growing:
    """Holds the folder as an aggregator does. Ranks may share a stream."""

    def __init__(self, folder, streams):
        self.folder, self.streams, self.written = write(folder, []), streams, [0] * len(streams)
        (folder / "contact").write_text("")
        self.claim = (folder / "claim").open("w")
        fcntl.flock(self.claim, fcntl.LOCK_EX)
        for number, stream in enumerate(streams):
            own = Rank(number, len(streams))
            vars(own).update(vars(stream.rank), rank=number, pid=own.pid)
            self.file(number).write_bytes(frame(DEFINITIONS, 0, own.raw(0), own.definitions()))

    def file(self, number):
        return self.folder / "sources" / f"{number + 1:016x}.gps"

    def grow(self, until, behind=None):
        """`behind` gives some ranks' lags."""
        for number, stream in enumerate(self.streams):
            end = until - (behind or {}).get(number, 0)
            with self.file(number).open("ab") as file:
                file.write(stream.between(self.written[number], end))
            self.written[number] = end
        return self.folder

    def close(self):
        (self.folder / "contact").unlink()
        self.claim.close()


def job(folder, size, delays, late=None, kernels=2, **attributes):
    """The attributes are set on every rank."""
    streams = []
    for is_late in False, True:
        rank = Rank(0, size)
        vars(rank).update(attributes)
        streams.append(Stream(train(rank, delays, is_late, kernels)))
    return Growing(folder, [streams[number == late] for number in range(size)])


def hang(folder):
    """Rank 2 never comes to allreduce 20. Only the statuses at 4 s say where the ranks stand."""

    def stream(number):
        rank, waits = train(Rank(number, 3), [0] * 20), number != 2
        entry = {1: 1, 2: 1, 3: 19 + waits, 4: zigzag(BYTES), 5: WAITING * waits}
        standing = {1: 1, 4: zigzag(rank.raw(2000)), 5: 20 + waits, 6: [entry]}
        return Stream(rank, news={4000: {8: [standing]}})

    return Growing(folder, [stream(number) for number in range(3)])
