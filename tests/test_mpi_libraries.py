"""The MPI wrappers meet MPICH, an interpreter that loads MPI late, and programs with no MPI."""

import sys

import pytest
from support import packages
from support.product import AGENT, ROOT, counts, profile, report, run, warned

PROGRAMS = ROOT / "tests/programs"
PYTHON = "/usr/bin/python3"  # the one for which the distribution builds mpi4py

MPI4PY_JOB = """
from array import array
from mpi4py import MPI
world, data = MPI.COMM_WORLD, array("d", [1] * 100)
for _ in range(5):
    world.Allreduce(MPI.IN_PLACE, data)
world.Ibcast([data, 10]).Wait()
assert data[0] == 32 and world.bcast({"rank": world.rank}) == {"rank": 0}
"""


@pytest.fixture
def mpich_job(monkeypatch):
    root = packages.need(monkeypatch, "mpich", "mpiexec.hydra")
    headers = root / packages.LIBRARIES.replace("lib/", "include/", 1) / "mpich"
    if not headers.exists():
        pytest.skip(f"no {headers}")
    flags = "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{headers}", f"-L{root / packages.LIBRARIES}"
    run("cc", *flags, PROGRAMS / "mpi_job.c", "-lmpich", "-o", "mpich_job")
    monkeypatch.setenv("UCX_TLS", "sm,self")
    return "./mpich_job"


def test_under_mpich_the_wrappers_stand_down_and_the_ranks_are_right(mpich_job, tmp_path):
    hydra = "mpiexec.hydra", "-localhost", "127.0.0.1", "-np", 4
    done = run(*hydra, AGENT, "--no-summary", mpich_job, "collectives")
    assert done.stderr.count("MPI calls are not traced") == 1 and "libmpich.so" in done.stderr
    (folder,) = tmp_path.glob("gpuprof-*")
    result = report(folder)
    assert [row["rank"] for row in result["ranks"]] == [0, 1, 2, 3]
    assert result["collectives"] == [] and warned(result, "built for Open MPI")
    release = run("mpiexec.hydra", "--version").stdout.split("Version:")[1].split()[0]
    assert {"name": "MPI version", "value": f"MPICH {release}"} in result["setup"]
    for scenario in ["messages"], ["twins"], ["unmatched", 1, 1]:
        run(*hydra, AGENT, "--no-summary", mpich_job, *scenario)


def test_mpi4py_is_traced(folder, monkeypatch):
    packages.reach(monkeypatch, "mpi4py")
    if run("sh", "-c", f"{PYTHON} -c 'import mpi4py'", status=None).returncode:
        pytest.skip("no mpi4py")
    profile(folder, 2, PYTHON, "-c", MPI4PY_JOB)
    found = counts(report(folder))
    assert (found["allreduce", 2, 800], found["broadcast", 2, 80]) == (5, 1)


@pytest.mark.parametrize("flags", [["-pie", "-Wl,-z,now"], ["-no-pie", "-Wl,-z,norelro"]])
def test_a_program_that_looks_for_mpi_does_not_find_the_wrappers(flags):
    run("cc", "-D_GNU_SOURCE", "-fPIC", *flags, PROGRAMS / "optional_mpi.c", "-o", "serial")
    assert run(AGENT, "./serial").stdout == "weak=0 dlsym=0\n"


def test_a_program_that_looks_for_mpi_and_has_it_is_traced(folder):
    run("mpicc", "-D_GNU_SOURCE", "-Wl,--no-as-needed", PROGRAMS / "optional_mpi.c", "-o", "job")
    assert run(AGENT, "-o", folder, "./job").stdout == "weak=1 dlsym=1\n"
    assert report(folder)["ranks"][0]["records"]["stored"] == 2


def test_a_library_that_mistakes_the_wrappers_for_mpi_is_told_what_to_do():
    run("cc", "-D_GNU_SOURCE", "-fPIC", "-shared", PROGRAMS / "optional_mpi.c", "-o", "late.so")
    program = sys.executable, "-c", "import ctypes; ctypes.CDLL('./late.so').main()"
    assert "env -u LD_PRELOAD" in run(AGENT, *program).stderr
    assert run(AGENT, "env", "-u", "LD_PRELOAD", *program).stdout == "weak=0 dlsym=0\n"
