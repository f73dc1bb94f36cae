"""Reading runs: good, damaged and from later releases; users' text; bad command lines."""

import json
import subprocess

import pytest
from pytest import approx
from support.product import GPUPROF, ROOT, blamed, counts, report, run, steady, text, warned
from support.simulated import frame, ranks, write

NAMES = [
    b'a"b\\c',
    b"\x01\x1b[2Jx\ny",
    b"\xff\xfe",
    "行列積".encode() * 40,
    b"%s%n</script>",
    b"=1+1",
]

WORDING = {"path", "findings", "warnings", "evidence", "advice", "text", "reason_text"}


def ten_allreduces():
    job = ranks(2)
    for rank in job:
        for i in range(10):
            rank.collective("allreduce", 64, i, i + 1)
    return job


def source_of(folder):
    return sorted((folder / "sources").iterdir())[0]


def test_the_json_has_the_promised_keys(folder):
    result = report(write(folder, ten_allreduces()))
    assert (result["schema"], result["world_size"]) == (1, 2)
    assert result["steps"].keys() >= {"count", "mean_ns", "median_ns"}
    assert result.keys() >= {"imbalance", "stuck", "warnings"}
    times = "span compute comm overlap exposed_comm exposed_memory idle wait caused_wait".split()
    row = result["ranks"][0]
    assert all(isinstance(row[f"{name}_ns"], int) for name in times)
    assert row.keys() >= {"rank", "host", "device", "complete", "records", "overlap_pct"}
    assert row["clock"] == {"offset_ns": 0, "drift_ppm": 0.0, "error_ns": 0}


def test_names_stay_text(folder):
    job = ranks(1)
    for i, name in enumerate(NAMES):
        job[0].kernel(name, 0, 10 - i)
    job[0].host = b"\x1b]0;" + b"h" * 300
    expected = ['a"b\\c', r"\x01\x1b[2Jx\x0ay", r"\xff\xfe", "行列積" * 40, "%s%n</script>", "=1+1"]
    assert [row["name"] for row in report(write(folder, job))["kernels"]] == expected
    lines = run(GPUPROF, "report", folder).stdout.split("\n")
    assert all(line.isprintable() for line in lines)
    assert max(len(line) + sum(map(line.count, "行列積")) for line in lines) <= 100


def test_a_wide_report_fits(folder):
    job = ranks(70)
    for rank in job:
        rank.host = f"simulated-{'x' * 60}-{rank.rank}"
        for i in range(20):
            rank.enqueue("reducescatter", 10**11 + i, i)
            rank.collective("reducescatter", 7, i, i + 0.000001)
        rank.collective(
            "allreduce", 1, 30, 10**6, members=[rank.rank, rank.rank ^ 1][:: 1 - rank.rank % 2 * 2]
        )
    assert "more, none beyond these in any column; --json has them all" in text(write(folder, job))


@pytest.mark.parametrize(("damage", "kept"), [(0, 10), (9, 8), (None, 10)])
def test_damage_costs_one_frame_and_is_told(folder, damage, kept):
    job = ten_allreduces()
    frames = job[0].frames(True, False, 2)
    if damage is None:
        frames[-1] = frames[-1][:-3]
    else:
        frames[damage] = frames[damage][:-3] + b"bad"
    source_of(write(folder, job)).write_bytes(b"".join(frames))
    result = report(folder)
    assert counts(result) == {("allreduce", 2, 64): kept}
    assert warned(result, "damaged at byte")


def test_frames_of_an_unknown_kind_are_passed_over(folder):
    before = report(write(folder, ten_allreduces()))
    with source_of(folder).open("ab") as file:
        file.write(frame(99, 1000, 0, {1: "from a later release"}))
    assert report(folder) == before


def test_runs_of_format_1_still_open():
    """gpuprof itself wrote these, from a real MPI job and a simulated tape. Never remake them."""
    real, replayed = (report(ROOT / "tests/runs" / name) for name in ("1-mpi", "1-simulated-gpu"))
    for result in real, replayed:
        assert result["complete"] and result["warnings"] == []
        assert all(row["clock"]["error_ns"] < 25_000 for row in result["ranks"])
    assert counts(real) == {("allreduce", 2, 4000): 10}
    assert blamed(real) == [(1, "compute")]
    assert counts(replayed) == {("allreduce", 2, 4096): 1, ("sendrecv", 2, 64): 1}
    assert replayed["collectives"][0]["protocol"] == "SIMPLE"
    assert [row["compute_ns"] for row in replayed["ranks"]] == approx([4e6, 4e6], rel=1e-3)
    assert (replayed["copies"][0]["link"], replayed["copies"][0]["bytes"]) == ("host to GPU", 2000)


def assert_still_holds(now, then, place):
    """Keys may be added, and sentences reworded."""
    if isinstance(then, dict):
        for key in then.keys() - WORDING:
            assert_still_holds(now[key], then[key], f"{place}.{key}")
        assert now.keys() >= then.keys(), place
    elif isinstance(then, list):
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_still_holds(*pair, f"{place}[{number}]")
    else:
        assert now == (approx(then, rel=1e-6) if isinstance(then, float) else then), place


@pytest.mark.parametrize("name", ["1-shared", "1-gpu-windows"])
def test_a_kept_run_gives_its_kept_report(name):
    """The first is of the CPU example, with two aggregators on different clocks. Change a kept
    report only to correct a figure that was wrong."""
    then = json.loads((ROOT / f"tests/runs/{name}.json").read_text())
    assert_still_holds(steady(ROOT / "tests/runs" / name), then, name)


def test_windows_and_ranges_of_format_1_still_open():
    """From two NCCL ranks on an H200, and from a simulated tape. Never remake them."""
    windowed = report(ROOT / "tests/runs/1-gpu-windows")
    assert len(windowed["windows"]) == 3
    assert counts(windowed)["allreduce", 2, 65536] == 142
    assert sum(row["count"] for row in windowed["tallies"] if row["op"] == "allreduce") == 592
    marked = report(ROOT / "tests/runs/1-simulated-ranges")
    assert (marked["steps"]["count"], marked["steps"]["basis"]) == (6, "ranges")
    phases = {row["name"].strip(): row["gpu_ns"] for row in marked["phases"]}
    assert phases == approx({"step": 60e6, "forward": 18e6, "backward": 42e6}, rel=1e-3)


def test_a_later_format_is_refused_by_name(folder):
    (write(folder, ten_allreduces()) / "manifest").write_text("gpuprof-format=99\n")
    assert "99" in run(GPUPROF, "report", folder, status=1).stderr


def test_a_manifest_that_has_been_through_an_editor(folder):
    before = report(write(folder, ten_allreduces()))
    manifest = folder / "manifest"
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "sources/.DS_Store").write_text("litter")
    assert report(folder) == before


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "Usage"),
        (["reprot"], 2, "'reprot' is not a command"),
        (["report"], 2, "name one run folder"),
        (["report", "absent"], 1, "absent"),
        (["report", "."], 1, "not a run"),
        (["report", "run", "--comm-kernel", "("], 2, "not a regular expression"),
        (["report", "run", "--attempt", "3"], 2, "no attempt 3"),
        (["export", "run"], 2, "-o"),
        (["export", "run", "-o", "x", "--format", "pdf"], 2, "'pdf' is not a format"),
        (["export", "run", "-o", "x.csv"], 2, "x.csv names no format"),
        (["export", "run", "-o", "x.pftrace.gz"], 2, "names no format"),
        (["export", "run", "-o", "-"], 2, "/dev/stdout"),
        (["report", "run", "--html", "--json"], 2, "--html needs a file's name"),
        (["export", "run", "-o", "absent/x"], 1, "absent/x: No such file"),
        (["export", "run", "-o", "/dev/full"], 1, "No space left"),
        (["collect", "-o", "run", "--listen", "127.0.0.1:0"], 1, "never overwritten"),
    ],
)
def test_errors_name_their_cause(folder, arguments, status, cause):
    write(folder, ten_allreduces())
    done = run(GPUPROF, *arguments, status=status)
    assert cause in done.stderr
    assert done.stdout == ""


def test_a_report_that_cannot_be_written_fails(folder):
    with open("/dev/full", "w") as full:
        command = [GPUPROF, "report", write(folder, ten_allreduces())]
        assert subprocess.run(command, stdout=full, check=False).returncode == 1
