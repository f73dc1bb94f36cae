"""The aggregator's Prometheus metrics, as the client library's own parser reads them."""

import os
import signal
import socket
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from pytest import approx
from support import growing, machines
from support.product import (
    AGENT,
    GPUPROF,
    JOB,
    MPIRUN,
    counts,
    own_process,
    report,
    run,
    started,
    study,
    wait_until,
)

parser = pytest.importorskip("prometheus_client.parser")
fetch = build_opener(ProxyHandler({})).open


def await_url(process):
    return next(line.split()[-1] for line in process.stderr if "metrics at" in line)


def scrape(url):
    """Each metric's samples, without the prefix of its name."""
    with fetch(url, timeout=30) as reply:
        assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        families = list(parser.text_string_to_metric_families(reply.read().decode()))
    samples = [sample for family in families for sample in family.samples]
    assert all(family.type in ("gauge", "counter") and family.documentation for family in families)
    assert len({(one.name, *one.labels.items()) for one in samples}) == len(samples)
    return {family.name.removeprefix("gpuprof_"): family.samples for family in families}


def values(samples, *labels):
    return {tuple(one.labels[name] for name in labels): one.value for one in samples}


def serving(job):
    """A real aggregator, which carries on with a simulated run."""
    job.claim.close()
    return started(GPUPROF, "collect", "-o", job.folder, "--listen=127.0.0.1:0", "--metrics=0")


def test_metrics_are_tops_figures(folder):
    job = growing.job(folder, 3, [25] * 60, late=2, dropped=7)
    job.grow(6000)
    with serving(job) as aggregator:
        metrics, top = scrape(await_url(aggregator)), study("top", folder)
    assert metrics["step_seconds"][0].value == top["steps"]["mean_ns"] / 1e9 == 0.125
    assert metrics["run_info"][0].labels["simulated"] == "1"
    assert values(metrics["straggler_caused_wait_seconds"], "rank", "cause") == {
        ("2", "device"): top["imbalance"]["stragglers"][0]["caused_wait_ns"] / 1e9
    }
    assert values(metrics["bus_bytes_per_second"], "op") == {("allreduce",): approx(8e9 / 3)}
    shares = values(metrics["rank_time_ratio"], "rank", "state")
    states = "compute", "communication", "wait", "idle"
    assert [shares["0", state] for state in states] == approx([0.48, 0.08, 0.2, 0.24], abs=0.01)
    assert values(metrics["records_dropped"], "rank") == {("0",): 7, ("1",): 7, ("2",): 7}
    assert metrics["stalls"][0].value == 0 and not metrics["work_per_second"]


def test_sensors_are_in_base_units(folder):
    def sense(rank, start, end):
        machines.gpu(rank, start, end)
        machines.port(rank, start, end, "mlx5_0/1", gb_per_s=2, errors=rank.host == "host1")

    machines.watched(folder, sense, size=2, hosts=2)
    for mark in "claim", "contact":  # as a killed aggregator leaves them
        (folder / mark).touch()
    with started(GPUPROF, "collect", "-o", folder, "--listen=127.0.0.1:0", "--metrics=0") as server:
        metrics = scrape(await_url(server))
    assert values(metrics["gpu_sm_clock_hertz"], "rank") == {("0",): 1.98e9, ("1",): 1.98e9}
    assert {one.value for one in metrics["gpu_utilisation_ratio"]} == {0.9}
    assert {one.value for one in metrics["port_rate_bits_per_second"]} == {4e11}
    assert values(metrics["alert_info"], "kind", "host") == {("degraded_link", "host1"): 1}
    assert [one.value for one in metrics["step_energy_joules"]] == [800]
    assert metrics["gpu_tensor_active_ratio"] == []


def test_a_stall_and_its_ranks(folder):
    job = growing.hang(folder)
    job.grow(62_000)
    with serving(job) as aggregator:
        metrics = scrape(await_url(aggregator))
    assert values(metrics["stall_seconds"], "op", "sequence") == {("allreduce", "20"): 60}
    parts = {("0", "waiting"), ("1", "waiting"), ("2", "missing")}
    assert values(metrics["stall_rank_info"], "rank", "part").keys() == parts


def test_before_any_rank_nothing_is_zero_and_an_idle_client_holds_nobody_up(folder):
    with started(GPUPROF, "collect", "-o", folder, "--listen=127.0.0.1:0", "--metrics=0") as one:
        url = await_url(one)
        assert urlsplit(url).hostname == "127.0.0.1"
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)):
            known = {name for name, samples in scrape(url).items() if samples}
        assert known == {"run_info", "attempt", "refresh_seconds"}
        with pytest.raises(HTTPError, match="404"):
            fetch(url.replace("metrics", "key"))
    with pytest.raises(OSError, match="refused"):
        fetch(url)


def test_a_real_job_keeps_its_metrics_through_the_aggregators_death(folder, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        monkeypatch.setenv("GPUPROF_METRICS", str(probe.getsockname()[1]))
    label = 'a "b" \\n} 1\nc'

    def stored():
        return sum(one.value for one in scrape(url)["records_stored"])

    with started(
        *MPIRUN, "-np", 2, AGENT, "-o", folder, "--label", label, JOB, "until", 0, 10
    ) as job:
        url = await_url(job)
        wait_until(lambda: scrape(url)["step_seconds"])
        before = stored()
        os.kill(own_process("gpuprof", folder), signal.SIGKILL)
        assert await_url(job) == url
        wait_until(lambda: stored() > before + 100)
        metrics = scrape(url)
        Path("stop").touch()
        assert job.wait(30) == 0
    assert metrics["run_info"][0].labels["label"] == label.replace("\n", r"\x0a")
    assert [one.value for one in metrics["records_dropped"]] == [0, 0]
    assert metrics["missing_records"][0].value == metrics["damaged_files"][0].value == 0


def test_a_port_that_is_taken_harms_nothing(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run(AGENT, "-o", folder, "--metrics", taken.getsockname()[1], JOB, "steps", 5)
    assert "no metrics will be served" in done.stderr and "in use" in done.stderr
    assert counts(report(folder)) == {("allreduce", 1, 4000): 5}


def test_metrics_are_off_by_default(folder):
    with started(GPUPROF, "collect", "-o", folder, "--listen=127.0.0.1:0") as aggregator:
        assert "waiting for" in aggregator.stderr.readline()
        assert not run("pgrep", "-P", aggregator.pid, status=None).stdout


@pytest.mark.parametrize("address", ["65536", "port", "127.0.0.1:", "/tmp/x:1"])
def test_a_bad_address_is_misuse(folder, address):
    for command in [AGENT, "-o", folder], [GPUPROF, "collect", "-o", folder]:
        program = ["true"] * (command[0] == AGENT)
        assert "--metrics" in run(*command, "--metrics", address, *program, status=2).stderr
    assert not folder.exists()
