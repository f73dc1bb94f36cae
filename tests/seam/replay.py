"""Plays the driver, CUPTI and NCCL to whatever the environment names, from a tape.

The tapes of a folder are moved in time together, so that their first record begins at START_NS.
"""

import argparse
import ctypes as c
import gzip
import json
import os
import struct
import time
from pathlib import Path

POINTER = c.c_void_p
SHAPE = [c.c_int, c.c_int, c.c_int, POINTER]
INITS = {
    4: c.CFUNCTYPE(c.c_int, POINTER, POINTER, POINTER, c.c_uint64, *SHAPE),
    5: c.CFUNCTYPE(c.c_int, POINTER, c.c_uint64, POINTER, POINTER, *SHAPE),
}
START = c.CFUNCTYPE(c.c_int, POINTER, POINTER, POINTER)
STOP = c.CFUNCTYPE(c.c_int, POINTER)
STRDUP = c.CFUNCTYPE(POINTER, c.c_char_p)(("strdup", c.CDLL(None)))  # outlives the interpreter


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


class Nccl:
    def __init__(self, version):
        library = c.CDLL(os.environ["NCCL_PROFILER_PLUGIN"])
        self.table = (POINTER * 6).in_dll(library, f"ncclProfiler_v{version}")
        self.version, self.mask, self.contexts = version, c.c_int(), {}

    def init(self, line):
        context = self.contexts[line["init"]] = POINTER()
        mask, unique = c.byref(self.mask), line["hash"]
        own = (mask, None, unique) if self.version == 4 else (unique, mask, None)
        shape = line["nodes"], line["size"], line["rank"], None
        assert INITS[self.version](self.table[1])(c.byref(context), *own, *shape) == 0

    def event(self, line):
        data, handle = rebuild(line, "event"), POINTER()
        (kind,) = struct.unpack_from("Q", data)
        if kind < 0x100 and not kind & self.mask.value or kind >= 0x100 and self.version == 4:
            return
        if self.version == 4:
            data[1:8] = b"\xff" * 7  # padding, after a type of one byte
        START(self.table[2])(self.contexts[line["context"]], c.byref(handle), bytes(data))
        if handle:
            STOP(self.table[3])(handle)

    def finalize(self):
        for context in self.contexts.values():
            STOP(self.table[5])(context)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("start_ns", type=int)
    parser.add_argument("--version", type=int, default=5, help="of NCCL's plugin interface")
    parser.add_argument("--taken", action="store_true", help="another profiler holds CUPTI")
    options = parser.parse_args()
    tapes = {path.name.split(".")[0]: read(path) for path in options.folder.glob("*.jsonl*")}
    shift = options.start_ns - first_time(tapes.values())

    c.CDLL(options.libraries / "libcuda.so.1")
    cupti = c.CDLL(options.libraries / "libcupti.so.13")
    if options.taken:
        cupti.cuptiSubscribe(c.byref(POINTER()), STOP(lambda _: 0), None)
    assert c.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection() == 1
    nccl, records = Nccl(options.version), []
    for line in tapes[os.environ.get("OMPI_COMM_WORLD_RANK", "0")]:
        if "init" in line:
            nccl.init(line)
        elif "event" in line:
            nccl.event(line)
        elif "launch" in line:
            cupti.seam_launch(line["launch"])
        elif "dropped" in line:
            cupti.seam_drop(c.c_size_t(line["dropped"]))
        else:
            records.append(rebuild(line, "record"))
    for record in records:
        start, end = times_of(record)
        if end:
            struct.pack_into("QQ", record, 16, start + shift, end + shift)
            time.sleep(max(0, end + shift - time.time_ns()) / 1e9)
        cupti.seam_record(bytes(record), c.c_size_t(len(record)))
    nccl.finalize()


if __name__ == "__main__":
    main()
