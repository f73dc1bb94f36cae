"""gpuprof-mpi must say just what gpuprof does."""

import shutil
from pathlib import Path

import pytest
from support import load
from support.product import GPUPROF, GPUPROF_MPI, MPIRUN, ROOT, reference_file, run

KEPT = sorted(path for path in (ROOT / "tests/runs").iterdir() if path.is_dir())


@pytest.fixture(autouse=True)
def yielding(monkeypatch):
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")


def together(count, *arguments, **options):
    return run(*MPIRUN, "-np", count, *GPUPROF_MPI, "report", *arguments, **options)


def assert_same(count, *arguments):
    alone = run(GPUPROF, "report", *arguments).stdout
    assert alone and together(count, *arguments).stdout == alone
    return alone


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: path.name)
def test_kept_runs(kept):
    assert_same(3, kept, "--json")


@pytest.mark.parametrize("flags", [["--json"], ["--all"], ["--steps=2-3", "--csv=ranks"]])
def test_a_job_with_a_straggler_and_a_hang(folder, flags):
    load.write(folder, ranks=48, tensor=4, stages=3, length=1.5, straggler=17, hang=40)
    assert_same(5, folder, *flags)


@pytest.mark.parametrize("kept", [None, "1-gpu-mismatch"])
def test_the_page(folder, kept):
    if kept:
        shutil.copytree(ROOT / "tests/runs" / kept, folder)
    else:
        load.write(folder, ranks=16, tensor=2, length=1.5, straggler=5)
    run(GPUPROF, "report", folder, "--html", "alone.html")
    assert together(3, folder, "--html", "together.html").stderr.count("wrote") == 1
    assert Path("together.html").read_bytes() == Path("alone.html").read_bytes()


def test_damage_is_named_whoever_reads_the_file(folder):
    shutil.copytree(ROOT / "tests/runs/1-gpu-pause", folder)
    for path in folder.glob("sources/*"):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)
    assert assert_same(2, folder, "--json").count("is damaged at byte") == 4


def test_the_leader_reads_traces_alone():
    assert_same(2, reference_file("data/traces/ddp2-linear6400"))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["absent"], 1, "absent"),
        (["run", "--steps=99"], 2, "no steps were found"),
        (["run", "--html=/dev/null/page.html"], 1, "/dev/null"),
        (["broken"], 1, "cannot open broken/sources/0000000000000002.gps"),
    ],
)
def test_a_failure_is_told_once_and_ends_all(folder, arguments, status, cause):
    load.write(folder, ranks=4, tensor=1, stages=1, length=0.5)
    lost = Path(shutil.copytree(folder, "broken"), "sources/0000000000000002.gps")
    lost.unlink()
    lost.symlink_to("nowhere")
    said = together(2, *arguments, status=status).stderr
    (line,) = (line for line in said.splitlines() if line.startswith("gpuprof"))
    assert cause in line
