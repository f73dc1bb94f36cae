"""A run of `tests/gpu/faults.py --only pause`: 4 NCCL ranks on one H100, of which rank 2 came 9 s
late to allreduce 57. Files are only appended to, so cutting them gives the run as it once was."""

import fcntl
import shutil
import struct

import pytest
from support.product import ROOT, counts, report, study, text

RECORDED = ROOT / "tests/runs/1-gpu-pause"
HEADER = struct.Struct("<12xI28xq")  # the payload's size, and when the frame was sealed


def frames(path):
    data, at = path.read_bytes(), 0
    while at < len(data):
        size, sealed_ns = HEADER.unpack_from(data, at)
        yield sealed_ns, data[at : at + HEADER.size + size]
        at += HEADER.size + size


def cut(folder, seconds):
    shutil.copytree(RECORDED, folder)
    files = {path: list(frames(path)) for path in (folder / "sources").iterdir()}
    until_ns = min(own[0][0] for own in files.values()) + seconds * 1e9
    for path, own in files.items():
        path.write_bytes(b"".join(data for sealed_ns, data in own if sealed_ns <= until_ns))
    (folder / "contact").touch()


@pytest.mark.parametrize("command", ["report", "top"])
@pytest.mark.parametrize(("seconds", "named"), [(20, False), (24.5, True), (28, False)])
def test_the_absent_rank_is_named_while_the_stall_lasts(folder, command, seconds, named):
    cut(folder, seconds)
    with (folder / "claim").open("w") as claim:
        fcntl.flock(claim, fcntl.LOCK_EX)  # as a live aggregator does
        stuck, words = study(command, folder)["stuck"], text(folder, command=command)
    found = [(r["op"], r["sequence"], r["waiting_ranks"], r["missing_ranks"]) for r in stuck]
    assert found == [("allreduce", 57, [0, 1, 3], [2])] * named
    assert words.startswith("Stalled for ") == named


def test_in_the_end_it_is_a_stall_that_cleared():
    result = report(RECORDED)
    (row,) = result["cleared_stalls"]
    assert (result["stuck"], row["sequence"], row["last_rank"]) == ([], 57, 2)
    assert counts(result)["allreduce", 4, 1024] == 77


def test_a_recorded_mismatch_is_named():
    """From `--only mismatch`. Rank 2 was still connecting."""
    result = report(RECORDED.with_name("1-gpu-mismatch"))
    (row,) = result["stuck"]
    assert "0-1, 3 called allreduce of 512 bytes; rank 2 called allreduce of 2048" in row["text"]
    assert result["imbalance"]["stragglers"] == []
