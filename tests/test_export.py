"""Perfetto's own parser reads the export."""

from support.exports import ask_perfetto, export
from support.product import JOB, profile, report
from support.simulated import FREE, MARK, MS, NCCL_KERNEL, ranks, write

PLACED = "slice s join process_track t on s.track_id = t.id join process p using (upid)"


def ask(folder, *queries):
    export(folder, folder.with_suffix(".pftrace"))
    return ask_perfetto(folder.with_suffix(".pftrace"), *queries)


def test_a_simulated_timeline(folder):
    job = ranks(3)
    job[2].offset_ns = 10**12
    for rank in job:
        rank.kernel("gemm", 0, 4)
        rank.kernel("gemm", 3, 5)  # crosses the last one, on the same stream
        rank.kernel(b'odd "name"\xff', 5, 5)
        rank.copy(1, 777, 5, 6)
        for start in 10, 20:
            rank.collective("allreduce", 4096, start + rank.rank, start + 5)
    processes, placed, flows, sizes = ask(
        write(folder, job),
        "select name from process where pid > 0 order by pid",
        f"select t.name, s.name, ts, dur, depth from {PLACED} where pid = 3 order by ts, dur",
        "select a.ts, b.ts from flow join slice a on a.id = slice_out "
        "join slice b on b.id = slice_in order by a.ts",
        "select name, count(*), extract_arg(arg_set_id, 'debug.bytes') as size from slice "
        "where size > 0 group by 1, 3 order by 3",
    )
    assert processes == [(f"rank {i} (simulated-host, simulated)",) for i in range(3)]
    expected = [("7", "gemm", 0, 4), ("7 (2)", "gemm", 3, 2), ("7", r'odd "name"\xff', 5, 0)]
    expected += [("7", "copy host to GPU", 5, 1), ("20", NCCL_KERNEL, 12, 3)]
    expected += [("20", NCCL_KERNEL, 22, 3)]
    assert placed == [
        (f"GPU 0 stream {stream}", name, str(start * MS), str(duration * MS), "0")
        for stream, name, start, duration in expected
    ]
    assert flows == [(str(ms * MS), str((ms + 1) * MS)) for ms in (10, 11, 20, 21)]
    assert sizes == [("copy host to GPU", "3", "777"), (NCCL_KERNEL, "6", "4096")]


def test_ranges_and_the_work_that_they_launched(folder):
    (rank,) = job = ranks(1)
    rank.range("step 7", 0, 4)
    rank.range("forward", 0, 2)
    rank.range("backward", 2, 4)
    rank.range("saved", 3, 3, kind=MARK)
    rank.range("request", 5, 6, kind=FREE, domain="server")
    rank.launching(1).kernel("gemm", 2, 5)
    rank.launching(3, thread=9).kernel("gemm", 6, 10)
    placed, owners = ask(
        write(folder, job),
        f"select t.name, s.name, ts, dur, depth from {PLACED} "
        "where s.name != 'gemm' order by 1, 3, 5",
        "select extract_arg(arg_set_id, 'debug.range') from slice where name = 'gemm' order by ts",
    )
    expected = [
        ("GPU work by range, level 1", "step 7", 2, 8, 0),
        ("GPU work by range, level 2", "forward", 2, 3, 0),
        ("GPU work by range, level 2", "backward", 6, 4, 0),
        ("NVTX", "step 7", 0, 4, 0),
        ("NVTX", "forward", 0, 2, 1),
        ("NVTX", "backward", 2, 2, 1),
        ("NVTX", "saved", 3, 0, 2),
        ("NVTX start/end server", "request", 5, 1, 0),
    ]
    assert placed == [
        (*names, str(at * MS), str(ms * MS), str(depth)) for *names, at, ms, depth in expected
    ]
    assert owners == [("forward",), ("backward",)]


def test_a_real_timeline_agrees_with_the_report(folder):
    profile(folder, 4, JOB, "steps", 25, 1)
    rows = report(folder)["ranks"]
    total, allreduces, flows = ask(
        folder,
        "select count(*) from slice",
        f"select count(*), sum(dur) from {PLACED} where s.name = 'MPI_Allreduce' group by pid",
        "select count(*) from flow",
    )
    assert total == [(str(sum(row["records"]["stored"] for row in rows)),)]
    assert allreduces == [("25", str(row["comm_ns"])) for row in rows]
    assert flows == [(str(25 * 3),)]
