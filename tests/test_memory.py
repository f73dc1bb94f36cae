"""Device memory: in simulated runs, behind a stand-in for CUPTI, and in imported traces."""

from collections import Counter
from itertools import accumulate

import pytest
from seam.playing import job, needs_seam, replay
from seam.tape import ARRAY, MANAGED, PINNED
from support.exports import export, read_trace, select
from support.kineto import Trace
from support.machines import STEP_MS, alerts, watched
from support.product import reference_file, report, steady, study, text
from support.simulated import MB

ON_DEVICE, ON_HOST = [0, 1], [0, 3]  # a CUmemAllocationProp, up to its location


def allocating(*pattern, each_step=(), **options):
    def sense(rank, start, end):
        for at, size in pattern if start == 0 else ():
            rank.allocate(at, size * MB)
        for at, size in enumerate(each_step if start % STEP_MS else ()):
            rank.allocate(start + at, size * MB, **options)

    return sense


def test_the_peak_is_exact_in_whatever_order_records_come(folder):
    pattern = (3100, 50), (30, -700), (10, 100), (3100.001, -50), (20, 700), (5000, -100)
    watched(folder, allocating(*pattern))
    row = steady(folder, "--steps", "2-12")["memory"][0]
    assert (row["peak_bytes"], row["covered_peak_bytes"]) == (800 * MB, 150 * MB)
    assert (row["allocations"], row["frees"], row["basis"]) == (3, 3, "driver")
    assert steady(folder, "--steps", "5")["memory"][0]["covered_peak_bytes"] == 100 * MB
    assert "peaked at 800 MB. That is what it took from the driver: a caching" in text(folder)
    export(folder, "run.db", "--format", "sqlite")
    curve = select("run.db", "select value / 1e6 from samples where rank = 0 order by at_ns")
    assert [value for (value,) in curve] == [100, 800, 100, 150, 100, 0]


@pytest.mark.parametrize("loss", ["dropped", "windows", "unmatched free"])
def test_a_peak_that_cannot_be_known_is_not_given(folder, loss):
    def sense(rank, start, end):
        allocating((10, -5 if loss == "unmatched free" else 5), (20, 100))(rank, start, end)
        rank.dropped = int(loss == "dropped")
        rank.windowed, rank.windows = loss == "windows", [(0, 0)] * (loss == "windows")

    result = steady(watched(folder, sense))
    assert result["memory"][0]["peak_bytes"] is result["machine"]["peak_memory_bytes"] is None
    assert "A peak needs every allocation" in text(folder)


@pytest.mark.parametrize(
    ("sense", "kind"),
    [
        (allocating(each_step=(64, -64, 32, -32)), "allocation_churn"),
        (allocating(each_step=(64,)), "memory_growth"),
        (allocating(each_step=(64, -64), pooled=True), None),
        (allocating((10, 64), (20, -64), (2500, 64), (2600, -64)), None),
    ],
)
def test_steady_allocation_is_a_finding(folder, sense, kind):
    assert alerts(steady(watched(folder, sense))) == [(kind, "host0")] * bool(kind)
    if kind == "allocation_churn":
        assert "in 12 of 12 steps: 2.00 times and 96.0 MB a step" in text(folder)


def test_compare_shows_what_sharding_saves(tmp_path):
    runs = [
        watched(tmp_path / name, allocating((10, 900), (20, size - 900)), label=name)
        for name, size in (("ddp", 800), ("fsdp", 200))
    ]
    rows = study("compare", *runs, "--steps", "2-12")["machines"]
    assert [row["covered_peak_memory_bytes"] for row in rows] == [800 * MB, 200 * MB]
    said = text(*runs, "--steps", "2-12", command="compare")
    assert 'peaked at 800 MB in "ddp", and at 200 MB (-75%) in "fsdp"' in said


def traced(folder, *lines):
    (tape,) = job(1)
    tape.kernel("gemm", 0, 1)
    for line in lines:
        tape.add(**line)
    result = replay(folder, [tape])
    (row,) = result["memory"]
    assert result["complete"] and result["warnings"] == []
    return row["peak_bytes"], row["allocations"], row["frees"]


@needs_seam
def test_only_device_memory_counts(folder):
    sizes = [{"memory": 1000}, {"memory": 200, "pool": 1}, {"memory": 30, "kind": ARRAY}]
    others = [{"memory": MB, "kind": kind} for kind in (PINNED, MANAGED)]
    assert traced(folder, *sizes, *others, {"memory": -1000}, {"memory": 4}) == (1230, 4, 1)


@needs_seam
def test_virtual_memory_lasts_until_it_is_released_and_unmapped(folder):
    calls = [
        ("cuMemCreate", [1], 200, ON_DEVICE),
        ("cuMemCreate", [2], 300, ON_DEVICE),
        ("cuMemCreate", [3], MB, ON_HOST),
        ("cuMemMap", 1000, 200, 0, 1),
        ("cuMemMap", 1200, 300, 0, 2),
        ("cuMemMap", 5000, MB, 0, 77),  # a peer's
        ("cuMemMapArrayAsync", 1, 1, 1, 1),
        ("cuMemRelease", 1),
        ("cuMemRetainAllocationHandle", [2], 1200),
        ("cuMemRelease", 2),
        ("cuMemCreate", [4], 40, ON_DEVICE),  # the peak
        ("cuMemUnmap", 1000, 500),
        ("cuMemUnmap", 5000, MB),
        ("cuMemCreate", [5], 150, ON_DEVICE),
        ("cuMemRelease", 2),
    ]
    lines = ({"virtual": name, "arguments": rest} for name, *rest in calls)
    assert traced(folder, *lines) == (540, 4, 2)


def test_a_trace_brings_its_tensors(tmp_path):
    trace = Trace()
    for step in range(5):
        now = 10 * step
        trace.range(f"ProfilerStep#{step}", now, now + 10)
        trace.kernel("gemm", now, now + 10)
        trace.memory(now + 1, 50 * MB, 550 * MB, 700 * MB)
        trace.memory(now + 2, 9000 * MB, 9000 * MB, 9000 * MB, device_type=0)
        trace.memory(now + 3, -50 * MB, 500 * MB, 600 * MB)
    (tmp_path / "trace.json").write_text(trace.text())
    result = steady(tmp_path / "trace.json")
    (row,) = result["memory"]
    assert (row["peak_bytes"], row["peak_reserved_bytes"]) == (550 * MB, 700 * MB)
    assert (row["basis"], row["lower_bound"]) == ("tensors", False)
    assert [kind for kind, _ in alerts(result)] == ["allocation_churn"]


def test_an_old_trace_has_no_totals_and_gives_a_lower_bound():
    folder = reference_file("data/traces/old-schema-v100-1gpu")
    (path,) = folder.glob("*.gz")
    events = [one for one in read_trace(path)["traceEvents"] if one["name"] == "[memory]"]
    changes = Counter()  # several may share a microsecond
    for one in events:
        changes[one["ts"]] += one["args"]["Bytes"] * (one["args"]["Device Type"] == 1)
    levels = [0, *accumulate(changes[at] for at in sorted(changes))]
    (row,) = report(folder)["memory"]
    assert (row["peak_bytes"], row["lower_bound"]) == (max(levels) - min(levels), True)
    assert "tensors peaked at no less than" in text(folder)


def test_the_rank_that_grows_most_is_described(folder):
    def sense(rank, start, end):
        allocating(each_step=(500,) if rank.rank == 1 else (1, 1, 1))(rank, start, end)

    assert "Rank 1 allocated from the driver" in text(watched(folder, sense))
