"""What the agent reads of real processes, and of a prepared /sys in a mount namespace."""

import os
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from pytest import approx
from support.machines import alerts
from support.product import AGENT, JOB, MPIRUN, report, run, started, text

CPUS = sorted(os.sched_getaffinity(0))
SPIN = "sh", "-c", "while :; do :; done"
PORT = "class/infiniband/mlx5_0/ports/1"


def launch(folder, *ranks):
    """Each rank is what comes before its agent, and what comes after."""
    parts = [
        word
        for before, after in ranks
        for word in (":", "-np", 1, *before, AGENT, "-o", folder, *after)
    ]
    run(*MPIRUN, *parts[1:])
    return report(folder)


@pytest.mark.alone
@pytest.mark.skipif(len(CPUS) < 2, reason="needs two processors")
def test_a_rank_that_shares_its_processor_is_given_that_reason(folder):
    hog = "taskset", "-c", CPUS[1], *SPIN
    ranks = [((), ("taskset", "-c", cpu, JOB, "spin", 40, 10)) for cpu in CPUS[:2]]
    with started(*hog), started(*hog), started(*hog), started(*hog), started(*hog):
        result = launch(folder, *ranks)
    (row,) = result["imbalance"]["stragglers"]
    assert (row["rank"], row["reason"]) == (1, "cpu_contention")
    assert f"Its CPU affinity is {CPUS[1]}." in text(folder)
    assert [one["cpu_affinity"] for one in result["processes"]] == [str(cpu) for cpu in CPUS[:2]]
    crowded = result["processes"][1]
    assert crowded["run_delay_pct"] + 100 * crowded["cpu_cores"] == approx(100, abs=10)


HELPER = """
import os, sys, time
with open("/dev/zero", "rb", 0) as zeros:
    time.sleep(1.2)
    for _ in range(100):
        zeros.read(10**6)
    until = time.process_time() + 0.5
    while time.process_time() < until:
        pass
"""


@pytest.mark.alone
def test_a_helpers_work_counts_even_after_it_has_ended(folder):
    Path("helper.py").write_text(HELPER)
    script = f'sh -c "{sys.executable} helper.py; sleep 1" & exec "$@"'
    result = launch(folder, ((), ("sh", "-c", script, "sh", JOB, "steps", 50, 100)))
    (row,) = result["processes"]
    seconds = result["covered_ns"] / 1e9
    assert row["helpers"] >= 2 and row["helper_cpu_cores"] * seconds > 0.45 > row["cpu_cores"]
    assert row["read_bytes_per_s"] * seconds == approx(1e8, rel=0.4)


def put(tree, files):
    for name, value in files.items():
        path = tree / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_text(f"{value}\n")
        path.with_suffix(".new").replace(path)


@contextmanager
def counting(tree, files):
    """`files(seconds)` gives the counters as they then stand."""
    began, done = time.monotonic(), threading.Event()

    def count():
        while not done.wait(0.02):
            put(tree, files(time.monotonic() - began))

    put(tree, files(0))
    thread = threading.Thread(target=count)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def host(name, rate="400 Gb/sec (4X NDR)"):
    """What goes before a command to run it on a host of this name, with /sys in that folder."""
    if run("unshare", "--mount", "--uts", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    files = {f"{PORT}/rate": rate, f"{PORT}/state": "4: ACTIVE", f"{PORT}/link_layer": "InfiniBand"}
    files |= {
        f"{PORT}/counters/{one}": 9 for one in ("symbol_error", "port_xmit_data", "port_rcv_data")
    }
    for port in "eth0", "br0":
        values = {"type": 1, "carrier": 1, "speed": 25000, "operstate": "up"}
        values |= {f"statistics/{one}": 0 for one in ("rx_bytes", "tx_bytes", "rx_errors")}
        files |= {f"class/net/{port}/{key}": value for key, value in values.items()}
    files |= {"class/net/eth0/device/vendor": 0, "fs/cgroup/cpu.stat": "usage_usec 1"}
    files |= {
        "devices/system/node/node3/cpulist": "0-1023",
        "devices/system/node/node0/cpulist": "",
    }
    put(Path(name), files)
    enter = """hostname "$0" && for f in class fs/cgroup devices/system/node; do
        mount --bind "$0/$f" "/sys/$f"; done && exec "$@" """
    return "unshare", "--mount", "--uts", "sh", "-c", enter, name


def test_ports_are_read_once_for_each_host_and_a_slow_one_is_named(folder):
    places = host("a"), host("a"), host("b", "100 Gb/sec (1X NDR)")

    def traffic(seconds):
        return {f"{PORT}/counters/port_xmit_data": int(seconds * 1e9 / 4)}

    with counting(Path("a"), traffic):
        result = launch(folder, *((place, (JOB, "steps", 35, 100)) for place in places))
    rows = [
        (r["host"], r["port"], r["kind"], r["rate_gbit_per_s"], r["errors"])
        for r in result["ports"]
    ]
    assert rows == [
        ("a", "eth0", "Ethernet", 25, 0),
        ("a", "mlx5_0/1", "InfiniBand", 400, 0),
        ("b", "eth0", "Ethernet", 25, 0),
        ("b", "mlx5_0/1", "InfiniBand", 100, 0),
    ]
    assert result["ports"][1]["sent_gb_per_s"] == approx(1, rel=0.2)
    assert alerts(result) == [("degraded_link", "b")]
    assert {row["numa_nodes"] for row in result["processes"]} == {"3"}


def test_a_cgroups_limit_is_a_stragglers_reason(folder):
    places = host("a"), host("b")

    def limits(seconds):
        version_1 = f"nr_throttled 1\nthrottled_time {int(seconds * 5e8)}"
        version_2 = f"nr_throttled 1\nthrottled_usec {int(seconds * 5e5)}"
        return {"fs/cgroup/cpu/cpu.stat": version_1, "fs/cgroup/cpu.stat": version_2}

    with counting(Path("b"), limits):
        result = launch(folder, *((place, (JOB, "steps", 20, 50, 1, 50)) for place in places))
    shares = [row["cgroup_throttled_pct"] for row in result["processes"]]
    assert shares == [None, approx(50, rel=0.2)]
    assert [row["reason"] for row in result["imbalance"]["stragglers"]] == ["cgroup_throttled"]
