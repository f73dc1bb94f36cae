"""Hosts to start jobs on, a simulated GPU job, and what its run must hold."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import packages
from support.product import BUILD, ROOT, counts, report, run, started

ADDRESSES = "10.77.0.1", "10.77.0.2"
GPU_JOB = ROOT / "tests/programs/gpu_job.py", BUILD / "tests"


@pytest.fixture
def network():
    """Two network namespaces, joined by an interface called wire."""
    spaces = [f"gpuprof-{os.getpid()}-{name}" for name in ("near", "far")]
    if not shutil.which("ip") or run("ip", "netns", "add", spaces[0], status=None).returncode:
        pytest.skip("cannot make a network namespace")
    try:
        run("ip", "netns", "add", spaces[1])
        pair = "type", "veth", "peer", "name", "wire", "netns", spaces[1]
        run("ip", "-n", spaces[0], "link", "add", "wire", *pair)
        for space, address in zip(spaces, ADDRESSES, strict=True):
            run("ip", "-n", space, "address", "add", f"{address}/24", "dev", "wire")
            run("ip", "-n", space, "link", "set", "wire", "up")
            run("ip", "-n", space, "link", "set", "lo", "up")
        yield spaces
    finally:
        for space in spaces:
            run("ip", "netns", "delete", space, status=None)


@pytest.fixture
def nodes(network, tmp_path):
    """What to put before a command to run it on the host near, and on the host far."""
    names = tmp_path / "hosts"
    names.write_text(f"127.0.0.1 localhost\n{ADDRESSES[0]} near\n{ADDRESSES[1]} far\n")
    enter = 'hostname "$0" && mount --bind "$1" /etc/hosts && shift && exec "$@"'
    return [
        ["ip", "netns", "exec", space, "unshare", "--uts", "sh", "-c", enter, name, names]
        for space, name in zip(network, ("near", "far"), strict=True)
    ]


@pytest.fixture
def torch(monkeypatch):
    """The Python that has PyTorch."""
    packages.need(monkeypatch, "torch", "torchrun")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    # PyTorch 1.13 cannot parse its own defaults for these under Python 3.11. There is no rank 9.
    monkeypatch.setenv("PET_REDIRECTS", "9:1")
    monkeypatch.setenv("PET_TEE", "9:1")
    beside = Path(shutil.which("torchrun")).with_name("python3")
    return beside if beside.exists() else "/usr/bin/python3"


def ahead(seconds):
    """What to put before a command to run it on a clock that is so far ahead."""
    command = ["unshare", "--time", "--kill-child", "--monotonic", seconds]
    if run(*command, "true", status=None).returncode:
        pytest.skip("cannot make a time namespace")
    return command


def together(*commands, status=0):
    """Runs the commands at once, and gives all that they printed."""
    with ExitStack() as stack:
        processes = [stack.enter_context(started(*command)) for command in commands]
        said = "".join("".join(process.communicate(timeout=90)) for process in processes)
    assert [process.returncode for process in processes] == [status] * len(commands), said
    return said


def runs():
    return sorted(manifest.parent for manifest in Path().glob("*/manifest"))


def assert_whole(folder, hosts, allreduces=3):
    """`hosts` has the name of each rank's host, or is the number of ranks."""
    result = report(folder)
    size = hosts if isinstance(hosts, int) else len(hosts)
    assert [row["rank"] for row in result["ranks"]] == list(range(size))
    assert hosts in (size, [row["host"] for row in result["ranks"]])
    assert (result["world_size"], result["complete"]) == (size, True), result["warnings"]
    assert counts(result) == {("allreduce", size, 4000): allreduces}
    assert not {"contact", "key", "lobby"} & set(os.listdir(folder))
    return result
