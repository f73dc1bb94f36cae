"""Chrome traces are the PyTorch Profiler's, and Holistic Trace Analysis agrees with the report."""

import json
import os
from decimal import Decimal

import pytest
from pytest import approx
from support.exports import (
    REAL_GPU_RUN,
    ask_perfetto,
    events,
    export,
    overlapping_job,
    read_trace,
)
from support.names import AWKWARD, awkward_job
from support.product import ROOT, report, run, steady, warned
from support.simulated import ranks, write


def by_rank(folder, tmp_path, *flags):
    export(folder, tmp_path / "traces", "--format=chrome", *flags)
    return [read_trace(path) for path in sorted((tmp_path / "traces").iterdir())]


def assert_hta_agrees(tmp_path, *cases):
    """Each case is a run and its flags. Returns what HTA found."""
    python = os.environ.get("GPUPROF_TEST_HTA")
    if not python:
        pytest.skip("needs a Python with HolisticTraceAnalysis in $GPUPROF_TEST_HTA")
    folders = [tmp_path / f"traces-{number}" for number in range(len(cases))]
    for (folder, *flags), traces in zip(cases, folders, strict=True):
        export(folder, traces, "--format=chrome", *flags)
    exact = os.environ | {"HTA_DISABLE_NS_ROUNDING": "1"}
    printed = run(python, ROOT / "tests/support/hta_overlap.py", *folders, env=exact).stdout
    found = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    for case, theirs in zip(cases, found, strict=True):
        ours = [row["overlap_pct"] for row in steady(*case)["ranks"]]
        assert min(ours) > 0.02
        assert theirs["overlap_pct"] == approx(ours, abs=0.01), case  # it gives two decimals
    return found


def test_hta_finds_the_overlap_of_a_real_run(tmp_path):
    steps = steady(REAL_GPU_RUN)["steps"]
    chosen = f"--steps={steps['first']}-{steps['last']}"
    assert_hta_agrees(tmp_path, (REAL_GPU_RUN, "--all"), (REAL_GPU_RUN, chosen))


def test_hta_finds_the_overlap_and_steps_of_simulated_runs(tmp_path):
    marked = write(tmp_path / "marked", overlapping_job())
    plain = write(tmp_path / "plain", overlapping_job(marked=False))
    misleading = write(tmp_path / "names", overlapping_job(True, "gridSyncMemcpy", "my_reduce"))
    cases = [(marked, "--all"), (marked, "--steps=3-5"), (marked, "--steps=7")]
    cases += [(plain, "--all"), (plain, "--steps=3-5"), (misleading, "--all")]
    found = assert_hta_agrees(tmp_path, *cases)
    assert [one["steps"] for one in found[:3]] == [list(range(1, 13)), [3, 4, 5], [7]]


def test_a_step_holds_the_launches_of_its_work(folder, tmp_path):
    (trace,) = by_rank(write(folder, overlapping_job()), tmp_path, "--steps=3-5", "--ranks=1")
    assert (trace["distributedInfo"]["rank"], trace["distributedInfo"]["world_size"]) == (1, 2)
    assert (trace["host_name"], trace["gpuprof"]["simulated"]) == ("simulated-host", True)
    launches = {one["args"]["correlation"]: one["ts"] for one in events(trace, "cuda_runtime")}
    ranges = events(trace, "user_annotation")
    held = {
        step["name"]: [
            kernel["ts"]
            for kernel in events(trace, "kernel")
            if 0 <= launches[kernel["args"]["correlation"]] - step["ts"] < step["dur"]
        ]
        for step in ranges
        if "ProfilerStep" in step["name"]
    }
    assert held == {
        f"ProfilerStep#{step}": [1000 * (10 * step + ms - 2) for ms in (0, 4, 9)]
        for step in (3, 4, 5)
    }
    assert "ProfilerStep#103" in {one["args"].get("true name") for one in ranges}


def test_times_are_exact_after_days(folder, tmp_path):
    (rank,) = job = ranks(1)
    rank.kernel("first", 0, 1)
    late = rank.kernel("late", 10**9, 10**9)
    late["start"] += 1
    late["end"] += 1002
    export(write(folder, job), tmp_path / "t.json")
    _, kernel = events(read_trace(tmp_path / "t.json"), "kernel")
    assert (kernel["ts"], kernel["dur"]) == (Decimal("1000000000000.001"), Decimal("1.001"))


def test_copies_and_collectives_are_described_as_kineto_does(folder, tmp_path):
    job = ranks(4)
    for rank in job:
        rank.copy(1, 777, 0, 1)
        rank.copy(2, 0, 1, 2)
        rank.enqueue("reducescatter", 4096, 2)["type"] = rank.name("bfloat16")
        rank.kernel("ncclDevKernel_ReduceScatter", 2, 3)
        rank.collective("allgather", 4096, 3, 4, members=(rank.rank % 2, rank.rank % 2 + 2))
        rank.collective("allreduce", 0, 4, 5)
    trace = by_rank(write(folder, job[:3]), tmp_path)[0]
    assert [(one["name"], one["args"].get("bytes")) for one in events(trace, "gpu_memcpy")] == [
        ("Memcpy HtoD (Pinned -> Device)", 777),
        ("Memcpy DtoH (Device -> Pinned)", None),
    ]
    keys = "Collective name,In msg nelems,Out msg nelems,dtype,Group size,Process Group Ranks"
    assert [tuple(map(one["args"].get, keys.split(","))) for one in events(trace, "kernel")] == [
        ("reduce_scatter", 2048, 512, "BFloat16", 4, None),
        ("all_gather", 2048, 4096, "Byte", 2, "[0, 2]"),
        ("allreduce", None, None, None, 4, None),
    ]
    assert all(one["args"]["placeholder"] for one in events(trace, "cuda_runtime"))


def test_what_hta_will_get_wrong_is_said(folder):
    job = ranks(2)
    job[0].kernel("gemm", 0, 1)
    job[0].kernel("gridSync", 0, 1, device=1)
    said = export(write(folder, job), "traces", "--format=chrome")
    for phrase in "were not timed", "names were changed", "several GPUs", "no GPU work":
        assert phrase in said


@pytest.mark.parametrize("name", ["all.json", "all.json.gz"])
def test_a_viewer_reads_the_merged_file(folder, tmp_path, name):
    job = overlapping_job()
    job[0].launching(4).kernel("crosses", 12, 16)
    export(write(folder, job), tmp_path / name)
    trace = read_trace(tmp_path / name)
    slices = [one for one in trace["traceEvents"] if one["ph"] != "M"]
    assert {one["args"]["rank"] for one in slices} == {0, 1}
    total, arrows, processes = ask_perfetto(
        tmp_path / name,
        "select count(*), sum(dur) from slice",
        "select count(*) from flow",
        "select name from process where pid > 0 order by name",
    )
    assert total == [(str(len(slices)), str(int(1000 * sum(one["dur"] for one in slices))))]
    assert arrows == [(str(2 * 36 + 1),)]
    assert processes == [
        (f"rank {rank} (simulated-host, simulated){gpu}",)
        for rank in (0, 1)
        for gpu in ("", " GPU 0")
    ]


def test_a_windowed_run_reads_back_with_its_steps_and_waits(tmp_path):
    windowed = ROOT / "tests/runs/1-gpu-windows"
    export(windowed, tmp_path / "run.json.gz")
    ours, again = report(windowed), report(tmp_path / "run.json.gz")
    assert len(again["windows"]) == len(ours["windows"]) > 1
    assert again["steps"]["mean_ns"] == approx(ours["steps"]["mean_ns"])
    for key in "span_ns", "idle_ns", "wait_ns", "transfer_ns":
        assert [row[key] for row in again["ranks"]] == [approx(row[key]) for row in ours["ranks"]]
    assert [row["kind"] for row in again["diagnosis"]] == ["exposed_communication"]


def test_a_gap_of_days_reads_back(folder, tmp_path):
    (rank,) = job = ranks(1)
    starts = 100, 48 * 3600 * 1000
    for at in (start + 10 * step for start in starts for step in range(10)):
        rank.kernel("gemm", at, at + 9)
        rank.kernel("adam", at + 9, at + 10)
    rank.trace_only(*((start, start + 101) for start in starts))
    export(write(folder, job), tmp_path / "run.json")
    assert steady(tmp_path / "run.json")["steps"]["mean_ns"] == approx(10e6)


def test_warnings_come_back_with_an_export(tmp_path):
    killed = ROOT / "tests/runs/1-gpu-mismatch"
    export(killed, tmp_path / "run.json")
    assert warned(report(tmp_path / "run.json"), report(killed)["warnings"][0])


def test_names_stay_text(folder, tmp_path):
    (trace,) = by_rank(write(folder, awkward_job()), tmp_path)
    for category in "kernel", "user_annotation":
        assert [one["name"] for one in events(trace, category)] == list(AWKWARD.values())
    assert trace["host_name"] == '="host"'
