"""An export harms neither its input nor, unless it succeeds, an earlier export."""

import resource
import signal

import pytest
from support.exports import export, overlapping_job, read_trace
from support.product import GPUPROF, run, started, wait_until
from support.simulated import repeat_work, write

OUTPUTS = [("t.pftrace",), ("t.json",), ("t.json.gz",), ("t.db",), ("traces", "--format=chrome")]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_failure_changes_nothing(folder, tmp_path, output):
    write(folder, overlapping_job())
    for _ in "without an earlier export", "with one":
        before = contents(tmp_path)
        said = export(folder, *output, status=1, preexec_fn=small_disk)
        assert f"cannot write {output[0]}: File too large" in said
        export(folder, *output, "--steps=99", status=2)
        assert contents(tmp_path) == before
        export(folder, *output)


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_interruption_changes_nothing(folder, tmp_path, output):
    job = overlapping_job(marked=False)
    repeat_work(write(folder, job), job[0], 20_000, 120)
    before = contents(tmp_path)
    with started(GPUPROF, "export", folder, "--all", "-o", *output) as process:
        wait_until(lambda: any(tmp_path.rglob("*.new")))
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "run/manifest"),
        ("run", "run/sources/0000000000000001.gps", "--format=perfetto"),
        ("run", "link/new"),
        ("run", "run", "--format=chrome"),
        ("torch/rank-0.json", "torch/../torch/rank-0.json"),
        ("torch/rank-0.json", "torch", "--format=chrome"),
        ("torch", "torch", "--format=chrome"),
        ("torch", "torch/rank-0.json"),
        ("torch", "torch/merged.json"),
        ("torch", "elsewhere.json"),
    ],
)
def test_the_input_is_never_written(folder, tmp_path, arguments):
    export(write(folder, overlapping_job()), "torch", "--format=chrome")
    (tmp_path / "link").symlink_to("run/sources")
    (tmp_path / "torch/rank-1.json").rename("elsewhere.json")
    (tmp_path / "torch/rank-1.json").symlink_to("../elsewhere.json")
    before = contents(tmp_path)
    assert "would change the input" in export(*arguments, status=2)
    assert contents(tmp_path) == before


def test_an_export_may_lie_beside_the_records(folder):
    export(write(folder, overlapping_job()), folder / "t.json")
    export(folder, folder / "t.json", "--ranks=0")
    assert read_trace(folder / "t.json")["traceEvents"]


def test_a_folder_holds_one_export_and_no_other_trace(folder, tmp_path):
    traces = tmp_path / "traces"
    export(write(folder, overlapping_job()), traces, "--format=chrome")
    (traces / "notes.txt").write_text("mine")
    export(folder, traces, "--format=chrome", "--ranks=1")
    assert sorted(path.name for path in traces.iterdir()) == ["notes.txt", "rank-1.json"]
    (traces / "rank-0.json").write_text('{"traceEvents": []}')
    before = contents(traces)
    assert "holds rank-0.json" in export(folder, traces, "--format=chrome", status=2)
    assert contents(traces) == before


def test_the_wrong_kind_of_place_is_named(folder, tmp_path):
    write(folder, overlapping_job())
    (tmp_path / "file").touch()
    assert "Is a directory" in export(folder, tmp_path, status=1)
    assert "Not a directory" in export(folder, "file", "--format=chrome", status=1)
    assert "needs a regular file" in export(folder, "/dev/null", "--format=sqlite", status=1)


def test_a_timeline_goes_down_a_pipe(folder):
    write(folder, overlapping_job())
    printed = run(GPUPROF, "export", folder, "--format=chrome", "-o", "/dev/stdout").stdout
    assert '"traceEvents"' in printed
