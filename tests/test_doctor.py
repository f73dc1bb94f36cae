"""gpuprof doctor finds each fault that is laid for it, and leaves nothing behind."""

import os
import re
import shutil
from pathlib import Path

import pytest
from seam.playing import needs_seam
from support.launching import ADDRESSES
from support.product import BUILD, GPUPROF, MPIRUN, ROOT, run, started, wait_until

DOCTOR = GPUPROF, "doctor"


def findings(output):
    """Each as one line, with single spaces."""
    return [" ".join(one.split()) for one in re.split(r"\n(?=\S)", output)]


def has(output, start, phrase=""):
    return any(one.startswith(start) and phrase in one for one in findings(output))


def on_both(nodes, *flags, far=()):
    """Two tasks of one job. Gives their statuses, and what both printed."""
    job = "env", "WORLD_SIZE=2", "MASTER_ADDR=near", "MASTER_PORT=1234"
    with started(*nodes[0], *job, "RANK=0", *DOCTOR, *flags) as first:
        wait_until(lambda: "--key" in flags or list(Path().glob("**/gpuprof-doctor-*/contact")))
        second = run(*nodes[1], *far, *job, "RANK=1", *DOCTOR, *flags, status=None)
        said = first.communicate(timeout=60)[0] + second.stdout
    return (first.returncode, second.returncode), said


def test_a_healthy_machine(scratch):
    said = run(*MPIRUN, "-np", 3, *DOCTOR, "-o", "not/yet/made", "true").stdout
    for topic in "program", "tracer", "MPI", "shared memory", "run folder", "aggregator", "clocks":
        assert sum(one.startswith(f"ok {topic}") for one in findings(said)) == 1, said
    assert has(said, "ok launcher mpirun, with 3 tasks")
    assert os.listdir() == [] and not list(scratch.glob("gpuprof*"))


@pytest.mark.parametrize(
    ("before", "flags", "start", "phrase"),
    [
        ([], ["./absent"], "FAILED program", "./absent is not found"),
        ([], ["-o", "file/run"], "FAILED run folder", "Not a directory"),
        (["prlimit", "--fsize=100000"], [], "FAILED shared memory", "ulimit -f"),
        ([], ["--spool-dir", "file/spool"], "warning spool", "--spool-dir"),
        (["env", "CUDA_INJECTION64_PATH=other.so"], [], "warning variables", "other.so"),
        (["env", "CUDA_LAUNCH_BLOCKING=1"], [], "warning variables", "nothing overlaps"),
    ],
)
def test_a_fault_is_named_with_its_cure(before, flags, start, phrase):
    Path("file").touch()
    assert has(run(*before, *DOCTOR, *flags, status=int("FAILED" in start)).stdout, start, phrase)
    assert os.listdir() == ["file"]


@needs_seam
@pytest.mark.parametrize(
    ("fault", "lines"),
    [
        ("none", ["ok CUDA driver runs CUDA 13.1", "ok GPUs 2 x", "ok GPUs 1 x", "ok CUPTI"]),
        ("empty", ["none GPUs the driver shows none"]),
        ("mismatched", ["FAILED CUDA driver cuInit() fails with error 803"]),
        ("deaf", ["FAILED CUDA driver it did not start the tracer"]),
        ("crashes", ["FAILED tracer loading the driver, CUPTI, NCCL and MPI crashed"]),
    ],
)
def test_a_simulated_driver(monkeypatch, tmp_path, fault, lines):
    run("cc", "-shared", "-fPIC", ROOT / "tests/programs/injecting_driver.c", "-o", "libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{BUILD}/tests")
    monkeypatch.setenv("SIMULATED_DRIVER", fault)
    said = run(*DOCTOR, status=int("FAILED" in lines[0])).stdout
    assert all(has(said, line) for line in lines), said


@needs_seam
@pytest.mark.parametrize(
    ("mode", "start", "phrase"),
    [
        ("sound", "ok sensors", "NVML starts"),
        ("refusing", "warning sensors", "version mismatch"),
        ("crashing", "warning sensors", "NVML crashed"),
    ],
)
def test_a_simulated_nvml(monkeypatch, tmp_path, mode, start, phrase):
    run("cc", "-shared", "-fPIC", ROOT / "tests/programs/injecting_driver.c", "-o", "libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{BUILD}/tests:{BUILD}/tests/nvml")
    monkeypatch.setenv("SEAM_NVML", mode)
    assert has(run(*DOCTOR).stdout, start, phrase)


def test_options_and_variables_are_held_to_the_agents_rules(monkeypatch):
    monkeypatch.setenv("GPUPROF_EVERY", "10m")
    assert "--every needs --duration" in run(*DOCTOR, status=2).stderr
    assert has(run(*DOCTOR, "--duration=10", "--label=x").stdout, "ok tracer")


@pytest.mark.parametrize(
    ("code", "line"), [(22105, "warning NCCL 2.21.5"), (22602, "ok NCCL 2.26.2")]
)
def test_a_simulated_nccl(monkeypatch, tmp_path, code, line):
    source = f"int ncclGetVersion(int *version) {{ *version = {code}; return 0; }}"
    run("cc", "-shared", "-xc", "-", "-o", "libnccl.so.2", input=source)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert has(run(*DOCTOR).stdout, line)


def test_one_nodes_fault_is_told_with_its_name(nodes):
    statuses, said = on_both(nodes, far=["prlimit", "--fsize=100000"])
    assert statuses == (1, 0)
    assert has(said, "FAILED shared memory on far:") and has(said, "ok shared memory on near:")
    assert has(said, "ok aggregator reached over TCP") and has(said, "ok run folder", "share it")


def test_nodes_that_share_no_folder(nodes):
    Path("local").mkdir()
    own_disk = "sh", "-c", 'mount -t tmpfs none local && exec "$@"', "sh"
    statuses, said = on_both(nodes, "-o", "local/run", far=own_disk)
    assert statuses == (1, 1) and has(said, "FAILED run folder only 1 of 2 tasks", "--aggregator")


@pytest.mark.parametrize(
    ("protocol", "start"), [("udp", "warning clocks on far:"), ("tcp", "FAILED aggregator on far:")]
)
def test_a_firewall(nodes, protocol, start):
    rules = "table inet wall { chain input { type filter hook input priority 0; "
    rules += f'iifname "wire" meta l4proto {protocol} drop; }}; }}\n'
    if not shutil.which("nft") or run(*nodes[0], "nft", "-f-", input=rules, status=None).returncode:
        pytest.skip("cannot filter packets")
    assert has(on_both(nodes)[1], start)


def test_an_aggregator_started_by_hand_is_tried_and_left_waiting(nodes, folder):
    address = f"{ADDRESSES[0]}:7700"
    with started(*nodes[0], GPUPROF, "collect", "-o", folder, "--listen", address) as collector:
        wait_until((folder / "manifest").exists)
        statuses, said = on_both(nodes, "--aggregator", address, "--key", folder / "key")
        assert statuses == (0, 0) and said.count("it took the key") == 1
        assert has(run(*nodes[1], *DOCTOR, "-o", folder).stdout, "ok aggregator reached over TCP")
        assert collector.poll() is None and (folder / "contact").exists()
