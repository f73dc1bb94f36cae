"""Runs that pass the readers' limits are read in little memory, and say what was left out."""

import json
import struct

import pytest
from support import simulated
from support.product import GPUPROF, report, run, warned, within_mib
from support.protobuf import Fixed, encode, varint, zigzag
from support.simulated import DEFINITIONS, STATUS, WORK

PAST_LIMITS = "past the limits in docs/security.md"


def swollen(*parts):
    """A Zstandard frame. A part is bytes, or a byte and a count: 4 bytes for each 128 KiB."""
    blocks = []
    for part in parts:
        if isinstance(part, bytes):
            blocks.append((len(part), 0, part))
        else:
            blocks += [(min(left, 2**17), 1, part[0]) for left in range(part[1], 0, -(2**17))]
    out = struct.pack("<IBI", 0xFD2FB528, 0xA0, sum(block[0] for block in blocks))
    for number, (size, repeats, data) in enumerate(blocks, 1):
        out += (size << 3 | repeats << 1 | (number == len(blocks))).to_bytes(3, "little") + data
    return out


def one_rank(name="gemm"):
    rank = simulated.Rank(0, 1)
    rank.kernel(name, 0, 1)
    return rank


def read(folder, *frames, rank=None):
    """Reads a good run that has these further frames: a kind, a payload, and perhaps records."""
    rank = rank or one_rank()
    simulated.write(folder, [rank])
    with next((folder / "sources").iterdir()).open("ab") as file:
        for sequence, (kind, payload, *records) in enumerate(frames, 100):
            file.write(simulated.seal(kind, sequence, rank.raw(250), payload, *records))
    result = json.loads(run(*within_mib(256), GPUPROF, "report", folder, "--all", "--json").stdout)
    assert result["ranks"][0]["compute_ns"] == simulated.MS
    return result


def stored(kind, message):
    return kind, simulated.zstd_stored(encode(message))


def communicators(count, size):
    return {5: [{1: n, 2: Fixed(n), 3: 1, 4: size} for n in range(1, count + 1)]}


@pytest.mark.parametrize(
    "definitions",
    [
        {2: {1: 2**32 - 1, 2: "a name with a far id"}},
        {2: {1: 2, 2: "x" * (256 * 1024 + 1)}},
        {3: [{1: index} for index in range(1025)]},
        {4: {1: 2**32 - 1, 2: 1}},
        communicators(1, 2**20 + 1),
        communicators(1000, 2**20),
        {5: {1: 1, 3: 1, 5: 2**32 - 1}},
        {6: [str(number) for number in range(1025)]},
        {7: {1: 2**32 - 1}},
    ],
    ids="name text devices shape size members member notices window".split(),
)
def test_definitions_past_a_limit(folder, definitions):
    result = read(folder, stored(DEFINITIONS, definitions))
    assert warned(result, PAST_LIMITS) and not result["complete"]


@pytest.mark.parametrize("number, world", [(2**20, 1), (0, 2**20 + 1), (2**62, 2**62)])
def test_rank_numbers_past_the_limit(folder, number, world):
    rank = one_rank()
    rank.rank, rank.world, rank.processors = number, world, 1
    result = read(folder, rank=rank)
    assert warned(result, PAST_LIMITS) and result["world_size"] == 1


def test_what_large_jobs_bring_is_within_the_limits(folder):
    rank = simulated.Rank(2**20 - 1, 2**20)
    rank.kernel("k" * 65536, 0, 1)
    labels = {2: [{1: number, 2: f"range {number}x"} for number in range(2, 65538)]}
    wide = {5: [one | {5: rank.rank} for one in communicators(15, 2**20)[5]]}
    result = read(folder, stored(DEFINITIONS, labels), stored(DEFINITIONS, wide), rank=rank)
    assert not warned(result, PAST_LIMITS)
    assert (result["ranks"][0]["rank"], len(result["kernels"][0]["name"])) == (2**20 - 1, 65536)


def test_a_frame_that_decompresses_past_the_limit(folder):
    result = read(folder, (DEFINITIONS, swollen((b"a", 2**31))))
    assert warned(result, "damaged")


def test_frames_that_together_decompress_past_the_limit(folder):
    size = 200_000

    def name(number):
        fields = encode({1: number}) + b"\x12" + varint(size)
        return DEFINITIONS, swollen(b"\x12" + varint(len(fields) + size) + fields, (b"a", size))

    assert warned(read(folder, *map(name, range(2, 2000))), PAST_LIMITS)


def test_batches_that_all_overlap(folder):
    """Each holds 8,192 kernels of no length at one moment, in about 100 bytes."""
    rank, count = one_rank(), 8192
    at = rank.on_wall(0.5)
    starts = b"\x08" + varint(zigzag(at)) + b"\x0a" + varint(count - 1), (b"\0", count - 1)
    payload = swollen(*starts, b"\x1a" + varint(count), (b"\x02", count))
    batch = WORK, payload, [{"start": at, "end": at}] * count
    assert warned(read(folder, *[batch] * 100), "more overlap in time than the limits")


def test_samples_of_too_many_clocks(folder):
    samples = [{1: zigzag(simulated.ORIGIN_NS * 2 + n), 5: Fixed(n)} for n in range(1, 300)]
    assert warned(read(folder, stored(STATUS, {1: 1, 5: samples})), PAST_LIMITS)


def test_a_name_that_demangles_without_end_stays_mangled(folder):
    """Each argument is a pair of the one before."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z1f1PIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    assert read(folder, rank=one_rank(name))["kernels"][0]["name"] == name
    short = read(folder.with_name("short"), rank=one_rank(name[:20]))
    assert short["kernels"][0]["name"] == "f(P<int, int>, P<P<int, int>, P<int, int> >)"


def test_a_file_of_false_markers(folder):
    """Each claims 2 MiB, and to sum them all would be 4 TB of work."""
    simulated.write(folder, [one_rank()])
    with next((folder / "sources").iterdir()).open("ab") as file:
        file.write((b"\xf7GP\x1e" + bytes(8) + struct.pack("<I", 2**21)) * 2**21)
    result = report(folder)
    assert result["ranks"][0]["compute_ns"] == simulated.MS and warned(result, ".gps")
