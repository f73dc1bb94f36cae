"""Simulated tapes. A tape is what CUPTI and NCCL gave one process, as a JSON object a line:

    {"init": CONTEXT, "hash": H, "nodes": N, "size": N, "rank": R}   NCCL opened a communicator
    {"launch": CORRELATION}                                          a call of cuLaunchKernelEx
    {"event": HEX, "context": CONTEXT, "texts": {OFFSET: TEXT}}      an NCCL event, version 5
    {"record": HEX, "texts": {OFFSET: TEXT}}                         a CUPTI activity record
    {"dropped": N}                                                   CUPTI lost so many

`texts` are the strings that pointers in the struct led to. recorder.c writes real tapes.
"""

import json
import struct

MS = 1_000_000
HTOD, DTOH, DTOD = 1, 2, 8
PAGEABLE, PINNED, DEVICE = 1, 2, 3


def pack(size, *fields):
    data = bytearray(size)
    for offset, form, *values in fields:
        struct.pack_into("<" + form, data, offset, *values)
    return data.hex()


def times(start, end):
    """Milliseconds from the tape's beginning. A time of 0 in a record would mean none."""
    return round((start + 1) * MS), round((end + 1) * MS)


class Tape:
    def __init__(self, rank=0, size=1):
        self.lines = [{"init": 1, "hash": 0xABCDEF << 40, "nodes": 1, "size": size, "rank": rank}]
        self.correlation = 0
        self.sequences = {}

    def kernel(self, name, start, end, stream=7, device=0, grid=(1, 1, 1), block=(32, 1, 1)):
        self.correlation += 1
        fields = [(0, "I", 10), (16, "QQ", *times(start, end)), (40, "I", device)]
        fields += [(48, "I3i3i", stream, *grid, *block), (92, "I", self.correlation)]
        self.lines.append({"record": pack(216, *fields), "texts": {104: name}})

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

    def event(self, kind, *fields, texts=None):
        data = pack(112, (0, "Q", kind), *fields)
        self.lines.append({"event": data, "context": 1, "texts": texts or {}})

    def group(self, start, end, *operations, name="ncclDevKernel_AllReduce_Sum_f32_RING_LL"):
        """One kernel. An operation is (function, count, type), with a peer if it is a message."""
        self.event(0x100)
        for _, _, _, *peer in operations:
            self.event(0x400 if peer else 0x200)
        self.lines.append({"launch": self.correlation + 1})
        self.event(1)
        for function, count, dtype, *peer in operations:
            if peer:
                self.event(4, (48, "Qi", count, *peer), texts={24: function, 40: dtype})
                continue
            sequence = self.sequences[function] = self.sequences.get(function, -1) + 1
            texts = {32: function, 72: dtype, 88: "RING", 96: "SIMPLE"}
            self.event(2, (24, "Q", sequence), (56, "Q", count), texts=texts)
        self.kernel(name, start, end, stream=20)

    def save(self, path):
        path.write_text("".join(json.dumps(line) + "\n" for line in self.lines))
