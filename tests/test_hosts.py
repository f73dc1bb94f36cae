"""Jobs across two hosts, each a network namespace with a name and a clock of its own."""

import shutil

import pytest
from pytest import approx
from support import load
from support.launching import ADDRESSES, ahead
from support.product import (
    AGENT,
    GPUPROF,
    GPUPROF_MPI,
    JOB,
    MPIRUN,
    blamed,
    counts,
    report,
    run,
    started,
    wait_until,
)

STEPS = JOB, "steps", 30, 10, 3, 30

# Stands in for ssh.
REMOTE_SHELL = """#!/bin/sh
shift
exec ip netns exec {space} unshare --uts --time --fork --monotonic 1000 sh -c "hostname far; $*"
"""


@pytest.fixture
def hosts(network, tmp_path, monkeypatch):
    """For each host, what to put before a command to run it there."""
    shell = tmp_path / "remote-shell"
    shell.write_text(REMOTE_SHELL.format(space=network[1]))
    shell.chmod(0o755)
    monkeypatch.setenv("OMPI_MCA_plm_rsh_agent", str(shell))
    monkeypatch.setenv("OMPI_MCA_btl", "self,tcp")
    monkeypatch.setenv("OMPI_MCA_oob_tcp_if_include", "wire")
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    return [["ip", "netns", "exec", space] for space in network]


def launch(hosts, *agent_flags):
    places = ",".join(f"{address}:2" for address in ADDRESSES)
    return run(*hosts[0], *MPIRUN, "-np", 4, "-H", places, AGENT, *agent_flags, *STEPS)


def assert_one_run(folder):
    result = report(folder)
    assert (result["hosts"], result["complete"]) == (2, True)
    assert [row["host"] == "far" for row in result["ranks"]] == [False, False, True, True]
    assert counts(result) == {("allreduce", 4, 4000): 30}
    assert result["collectives"][0]["nodes"] == 2
    assert blamed(result) == [(3, "compute")]
    near, _, far, _ = (row["clock"] for row in result["ranks"])
    apart, bound = far["offset_ns"] - near["offset_ns"], far["error_ns"] + near["error_ns"]
    print(f"hosts {abs(apart - 10**12)} ns apart; bounds {near['error_ns']}, {far['error_ns']} ns")
    assert apart == approx(10**12, abs=bound, rel=0)


def test_two_hosts_give_one_run_with_no_options(hosts, tmp_path):
    assert launch(hosts).stderr.count("Rank 3 held the others up") == 1
    (folder,) = tmp_path.glob("gpuprof-*")
    assert_one_run(folder)


def test_clocks_are_probed_where_udp_is_blocked(hosts, folder):
    rules = "table inet wall { chain input { type filter hook input priority 0; "
    rules += 'iifname "wire" meta l4proto udp drop; }; }\n'
    if not shutil.which("nft") or run(*hosts[1], "nft", "-f-", input=rules, status=None).returncode:
        pytest.skip("cannot filter packets")
    run(*hosts[0], "nft", "-f-", input=rules)
    launch(hosts, "-o", folder)
    assert_one_run(folder)


def test_an_aggregator_started_by_hand_admits_only_its_key(hosts, folder, tmp_path):
    address, key, wrong = f"{ADDRESSES[0]}:7700", tmp_path / "key", tmp_path / "wrong"
    command = GPUPROF, "collect", "-o", folder, "--listen", address, "--key", key
    with started(*hosts[0], *command) as collector:
        wait_until((folder / "manifest").exists)
        assert key.stat().st_mode & 0o777 == 0o600
        secret = key.read_text()
        wrong.write_text(("1" if secret[0] == "0" else "0") + secret[1:])
        stranger = run(*hosts[1], AGENT, "--aggregator", address, "--key", wrong, JOB, "steps", 1)
        assert "was not reached" in stranger.stderr
        assert not list((folder / "sources").iterdir())

        launch(hosts, "--aggregator", address, "--key", key)
        assert collector.wait(30) == 0
    assert_one_run(folder)


def test_each_host_has_an_aggregator_and_both_are_on_one_clock(hosts, folder):
    said = launch(hosts, "-o", folder, "--aggregators", 2).stderr
    assert said.count("Rank 3 held the others up") == 1
    assert len(list(folder.glob("sources/*"))) == 5  # the further one's clock is the fifth
    assert sorted(path.name for path in folder.iterdir()) == [
        "claim",
        "manifest",
        "report.html",
        "sources",
    ]
    assert_one_run(folder)


def test_aggregators_started_by_hand_share_a_job(hosts, folder):
    places = [(hosts[0], ADDRESSES[0]), ([*hosts[1], *ahead(5000)], ADDRESSES[1])]
    with load.aggregators(folder, places) as (processes, flags):
        launch(hosts, *flags)
        assert [process.wait(30) for process in processes] == [0, 0]
        assert "2 agents sent" in processes[1].stderr.read()
    assert_one_run(folder)


def test_the_report_is_the_same_from_processes_on_two_hosts(hosts, folder):
    load.write(folder, ranks=32, tensor=2, length=1, straggler=9)
    places = ",".join(f"{address}:2" for address in ADDRESSES)
    shared = run(*hosts[0], *MPIRUN, "-np", 4, "-H", places, *GPUPROF_MPI, "report", folder)
    assert shared.stdout == run(GPUPROF, "report", folder).stdout
    assert "Rank 9 held the others up" in shared.stdout
