"""A run records its NCCL variables and its libraries' versions, and nothing else of the sort."""

import ctypes as c
import os
import struct
import sys

import pytest
from seam.playing import needs_seam
from support.product import AGENT, BUILD, GPUPROF, JOB, profile, report, run, setup_of, warned

SECRET = "made-up-for-this-test"

# A simulated process. Like Python's extensions, its libraries are loaded with RTLD_LOCAL.
PRELUDE = f"""
import ctypes as c, os
def load(name, **options):
    return c.CDLL("{BUILD}/tests/" + name, **options)
driver, cupti, nccl = load("libcuda.so.1"), load("libcupti.so.13"), load("libseam_nccl.so")
tracer = c.CDLL(os.environ["CUDA_INJECTION64_PATH"])
init = c.c_void_p((c.c_void_p * 6).in_dll(tracer, "ncclProfiler_v5")[1])
start_cuda = tracer.InitializeInjection
def start_nccl():
    assert nccl.seam_open(init)
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("NCCL_", "OMP_"))]:
        monkeypatch.delenv(name)
    for name in "AWS_SECRET_ACCESS_KEY", "MY_NCCL_TOKEN", "OMP_NUM_THREADS_TOKEN":
        monkeypatch.setenv(name, SECRET)


def variables_of(folder):
    return {name: value for name, value in setup_of(folder).items() if "_" in name}


def unpacked(folder):
    """Every frame's payload, decompressed without gpuprof."""
    payloads = b""
    for source in folder.glob("sources/*"):
        data, at = source.read_bytes(), 0
        while at < len(data):
            end = at + 52 + struct.unpack_from("<I", data, at + 12)[0]
            payloads, at = payloads + data[at + 52 : end], end
    out, decompress = c.create_string_buffer(2**20), c.CDLL("libzstd.so.1").ZSTD_decompress
    size = decompress(out, c.c_size_t(len(out)), payloads, c.c_size_t(len(payloads)))
    assert size > 0
    return out.raw[:size]


def assert_no_secret(folder):
    stored = unpacked(folder)
    assert b"NCCL_ALGO" in stored
    assert SECRET.encode() not in stored and b"AWS_SECRET" not in stored


def simulate(folder, code):
    with open("job.py", "w") as script:
        script.write(PRELUDE + code)
    run(AGENT, "-o", folder, "--no-summary", "--label=simulated", sys.executable, "job.py")
    return setup_of(folder)


def test_an_mpi_job_has_what_its_wrapper_script_set(folder, monkeypatch):
    monkeypatch.setenv("NCCL_ALGO", "Ring")
    wrapper = 'NCCL_ALGO="Tree, or=not" OMP_NUM_THREADS=$((OMPI_COMM_WORLD_RANK + 1)) exec "$@"'
    profile(folder, 2, "sh", "-c", wrapper, "-", JOB, "steps", 3, 1)
    assert variables_of(folder) == {"NCCL_ALGO": "Tree, or=not", "OMP_NUM_THREADS": "1 | 2"}
    assert {name: value for name, value in setup_of(folder).items() if "version" in name} == {
        "gpuprof version": run(GPUPROF, "--version").stdout.split()[1],
        "MPI version": "Open MPI " + run("mpirun", "--version").stdout.split()[3],
    }
    assert_no_secret(folder)


@needs_seam
def test_variables_are_those_that_nccl_finds(folder):
    setup = simulate(
        folder,
        """
os.environ.update(NCCL_ALGO="Ring", NCCL_DEBUG="INFO")
start_cuda()
os.environ.update(NCCL_ALGO="Tree", NCCL_PROTO="LL")
del os.environ["NCCL_DEBUG"]
start_nccl()
os.environ["NCCL_PROTO"] = "too late"
""",
    )
    expected = {"NCCL_ALGO": "Tree", "NCCL_DEBUG": "(unset)", "NCCL_PROTO": "LL"}
    assert variables_of(folder) == expected
    versions = [setup[f"{name} version"] for name in ("NCCL", "CUDA driver", "CUPTI")]
    assert versions == ["2.28.9", "13.0", "13.0 Update 1"] and "MPI version" not in setup
    assert_no_secret(folder)


@needs_seam
def test_the_plugin_that_is_recorded_is_the_users(folder, monkeypatch):
    monkeypatch.setenv("NCCL_PROFILER_PLUGIN", "inspector")
    simulate(folder, "start_cuda(); start_nccl()")
    assert variables_of(folder) == {"NCCL_PROFILER_PLUGIN": "inspector"}


@needs_seam
def test_old_libraries_are_known_without_the_plugin(folder):
    setup = simulate(
        folder,
        """
c.c_uint32.in_dll(cupti, "seam_version").value = 24
start_cuda()
os.environ["NCCL_ALGO"] = "Tree"
nccl.seam_push(b"NCCL", b"ncclCommInitRank")
nccl.seam_pop(b"NCCL")
""",
    )
    found = [setup[name] for name in ("NCCL_ALGO", "NCCL version", "CUPTI version")]
    assert found == ["Tree", "2.28.9", "12.6"]


@needs_seam
def test_an_nccl_that_exports_nothing_is_not_given_the_version_of_another(folder):
    setup = simulate(
        folder,
        """
load("libseam_nccl.so", mode=c.RTLD_GLOBAL)
start_cuda()
os.environ["NCCL_ALGO"] = "Tree"
context, mask = c.c_void_p(), c.c_int()
c.CFUNCTYPE(c.c_int)(init.value)(c.byref(context), 1, c.byref(mask), None, 1, 1, 0, None)
""",
    )
    assert setup["NCCL_ALGO"] == "Tree" and "NCCL version" not in setup


@needs_seam
def test_an_environment_that_has_been_freed_does_the_job_no_harm(folder):
    """It is as the tracer would find it if another thread's setenv() had just moved it."""
    setup = simulate(
        folder,
        """
start_cuda()
start_nccl()
environ = c.c_void_p.in_dll(c.CDLL(None), "environ")
stale, before = (c.c_void_p * 2)(0x1008, 0), environ.value
environ.value = c.addressof(stale)
start_nccl()
environ.value = before
""",
    )
    assert setup["NCCL version"] == "2.28.9" and warned(report(folder), "could not be read")


@needs_seam
def test_long_and_many_variables_are_cut_and_the_report_says_so(folder):
    setup = simulate(
        folder,
        """
os.environ["NCCL_LONG"] = "x" * 5000
start_cuda()
os.environ.update({f"NCCL_{number}": "1" for number in range(1000)})
start_nccl()
""",
    )
    assert setup["NCCL_LONG"] == "x" * (1024 - len("NCCL_LONG=")) + "..."
    assert 500 < len(variables_of(folder)) <= 512 and setup["NCCL version"] == "2.28.9"
    assert warned(report(folder), "set-up is incomplete")
