"""What is made of sensors' readings, in simulated runs; and the real sampler on a stand-in NVML."""

from pathlib import Path

import pytest
from pytest import approx
from seam.playing import FLOATS, job, needs_seam, play
from support.exports import ask_perfetto, export, read_trace, select
from support.machines import STEP_MS, alerts, gpu, port, process, watched
from support.product import AGENT, BUILD, report, run, steady, study, text, warned
from support.simulated import MS, ranks, write


def reasons(result):
    return [(row["rank"], row["cause"], row["reason"]) for row in result["imbalance"]["stragglers"]]


def test_figures_and_energy(folder):
    def sense(rank, start, end):
        hot = start >= 6 * STEP_MS
        gpu(rank, start, end, temperature=50 + 20 * hot, energy=(400 + 200 * hot) * 500)

    result = steady(watched(folder, sense))
    row = result["gpus"][3]
    assert (row["rank"], row["temperature_c"], row["max_temperature_c"]) == (3, 60, 70)
    assert (row["memory_used_bytes"], row["power_w"], row["throttled_pct"]) == (3 << 30, 400, 0)
    assert (row["energy_j"], row["energy_per_step_j"]) == (6000, 500)
    assert [step["energy_j"] for step in result["steps"]["each"]] == [1600] * 6 + [2400] * 6
    assert result["machine"]["energy_per_step_j"] == 2000
    assert steady(folder, "--steps", "1-6")["gpus"][0]["max_temperature_c"] == 50
    assert "The GPUs used 2000 J a step." in text(folder)


def test_what_was_not_read_is_missing_and_not_zero(folder):
    watched(folder, lambda rank, *span: rank.rank != 2 and gpu(rank, *span))
    result = steady(folder)
    assert [row["power_w"] for row in result["gpus"]] == [400, 400, None, 400]
    assert {row["tensor_active_pct"] for row in result["gpus"]} == {None}
    assert result["machine"]["energy_j"] is result["steps"]["each"][3]["energy_j"] is None
    assert "2 n/a n/a n/a n/a" in text(folder)


def test_a_shared_gpu_counts_once_however_many_read_it(folder):
    def sense(rank, start, end):
        rank.gpu = "GPU-shared"
        gpu(rank, start, end)

    result = steady(watched(folder, sense))
    assert [(row["ranks"], row["energy_per_step_j"]) for row in result["gpus"]] == [(4, 400)]
    assert {step["energy_j"] for step in result["steps"]["each"]} == {400}


def test_impossible_readings_are_counted_and_left_out(folder):
    def sense(rank, start, end):
        gpu(rank, start, end)
        if (rank.rank, start) == (0, 0):
            gpu(rank, 10**9, 10**9 + 1, power=1)
            rank.read(500, 500, power=1)

    result = steady(watched(folder, sense))
    assert warned(result, "impossible, and left out: 2") and result["gpus"][0]["power_w"] == 400


@pytest.mark.parametrize(
    ("own", "others", "reason", "phrase"),
    [
        ({"sm_clock": 1200, "clock_events": 0x24}, {}, "throttled", "(power cap, heat) for 100%"),
        ({"sm_clock": 1200}, {}, "low_clock", "SM clock was low: 1200 MHz, against 1980"),
        ({"memory_clock": 1593}, {}, "low_clock", "memory clock was low: 1593 MHz"),
        ({"sm_clock": 1200, "clock_events": 4}, {"clock_events": 4}, "throttled", "1200 MHz"),
        ({"clock_events": 4}, {"clock_events": 4}, None, "the same kernels ran slower"),
        ({"clock_events": 1}, {}, None, "the same kernels ran slower"),
    ],
)
def test_a_slow_gpu_gets_its_reason(folder, own, others, reason, phrase):
    def sense(rank, start, end):
        gpu(rank, start, end, **(own if rank.rank == 2 else others))

    assert reasons(steady(watched(folder, sense, late=2, cause="device"))) == [
        (2, "device", reason)
    ]
    assert phrase in text(folder)


@pytest.mark.parametrize(
    ("own", "others", "reason"),
    [
        ({"cgroup": 0.3, "run_delay": 0.3}, {}, "cgroup_throttled"),
        ({"run_delay": 0.3, "cpu": 0.7}, {"run_delay": 0.01}, "cpu_contention"),
        ({"run_delay": 0.83, "cpu": 0.17}, {"run_delay": 0.8, "cpu": 0.2}, "cpu_contention"),
        ({"all_run_delay": 2}, {"all_run_delay": 0.1}, "cpu_contention"),
        ({"blocked": 1, "cpu": 0.7}, {}, "io"),
        ({"helper_cpu": 3.5}, {"helper_cpu": 1}, "busy_helpers"),
        ({"cpu": 0.7}, {}, "asleep"),
        ({"run_delay": 0.3}, {"run_delay": 0.3}, None),
        ({}, {}, None),
    ],
)
def test_a_late_host_gets_its_reason(folder, own, others, reason):
    def sense(rank, start, end):
        process(rank, start, end, **(own if rank.rank == 1 else others))

    assert reasons(steady(watched(folder, sense, late=1))) == [(1, "host", reason)]


def test_a_rank_that_is_bound_far_from_its_gpu(folder):
    watched(folder, lambda rank, *span: gpu(rank, *span, numa_node=rank.rank == 1), late=1)
    assert reasons(steady(folder)) == [(1, "host", "numa")]


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        (lambda at: {"rate": 100_000}, "runs at 100 Gb/s, against 400 on other hosts"),
        (lambda at: {"rate": 100_000} if at > 5000 else {}, "rate between 100 and 400 Gb/s"),
        (lambda at: {"up": 0}, "is down, but up on 3 of the other 3 hosts"),
        (lambda at: {"up": at >= 3000}, "was down for 25% of the time"),
        (lambda at: {"errors": 7 * (at == 4000)}, "counted 7 errors"),
    ],
)
def test_a_degraded_link_names_its_host(folder, fault, phrase):
    def sense(rank, start, end):
        port(rank, start, end, "mlx5_0/1", gb_per_s=1, **(fault(start) if rank.rank == 2 else {}))
        port(rank, start, end, "mlx5_1/1", up=0)  # unused on every host
        port(rank, start, end, "eth0", kind=1, rate=10_000)

    assert alerts(steady(watched(folder, sense, hosts=4))) == [("degraded_link", "host2")]
    assert phrase in text(folder) and phrase in text(folder, command="top")


@pytest.mark.parametrize(
    ("hosts", "ethernet", "infiniband", "flagged"),
    [(4, 0.6, 0, True), (4, 0.6, 0.6, False), (4, 0.001, 0, False), (1, 0.6, 0, False)],
)
def test_tcp_while_infiniband_idles(folder, hosts, ethernet, infiniband, flagged):
    def sense(rank, start, end):
        port(rank, start, end, "mlx5_0/1", gb_per_s=infiniband)
        port(rank, start, end, "eth0", kind=1, gb_per_s=ethernet)

    result = steady(watched(folder, sense, hosts=hosts))
    assert alerts(result) == [("tcp_beside_rdma", "host0")] * flagged
    assert result["ports"][0]["sent_bytes"] == approx(ethernet * 12e9)


def test_compare_shows_what_differs(tmp_path):
    def make(name, watts, rate, delay):
        def sense(rank, start, end):
            gpu(rank, start, end, energy=watts * 500, power_limit=1000 * watts)
            process(rank, start, end, run_delay=delay)
            port(rank, start, end, "mlx5_0/1", rate=rate)

        return watched(tmp_path / name, sense)

    runs = make("a", 400, 400_000, 0), make("b", 300, 100_000, 0.2)
    result = study("compare", *runs)
    figures = [(row["energy_per_step_j"], row["run_delay_pct"]) for row in result["machines"]]
    assert figures == [(1600, 0), (1200, 20)]
    values = [row["value"] for row in result["setup"]]
    assert values == ["400 W", "300 W", "mlx5_0/1 400 Gb/s", "mlx5_0/1 100 Gb/s"]
    assert "J a step" in text(*runs, command="compare")


@pytest.fixture
def ramp(folder):
    def sense(rank, start, end):
        gpu(rank, start, end, power=100 * end)
        port(rank, start, end, '</script>"\x01', gb_per_s=2)

    return watched(folder, sense, size=2)


def test_counter_tracks_in_perfetto(ramp):
    export(ramp, "run.pftrace", "--steps", "3-4")
    (rows,) = ask_perfetto(
        Path("run.pftrace"),
        "select ts, value from counter c join process_counter_track t on c.track_id = t.id "
        "join process using (upid) where pid = 2 and t.name = 'GPU 0 power (W)' order by ts, value",
    )
    points = [(int(at) // MS, float(value)) for at, value in rows]
    assert dict(points) == {at: at / 10 for at in range(2000, 4000, 500)}


def test_readings_are_on_the_corrected_clock(folder):
    job = ranks(2)
    job[1].offset_ns = 10**12
    for rank in job:
        rank.kernel("gemm", 0, 1000)
        rank.read(250, 500, power=1)
    export(write(folder, job), "run.db")
    assert select("run.db", "select rank, at_ns from samples") == [(0, 500 * MS), (1, 500 * MS)]


def test_counters_in_a_chrome_trace_and_a_database(ramp):
    export(ramp, "run.json")
    export(ramp, "run.db", "--format", "sqlite")
    events = [one for one in read_trace(Path("run.json"))["traceEvents"] if one["ph"] == "C"]
    sent = [one["args"]["value"] for one in events if one["name"].endswith("sent (GB/s)")]
    assert sent == [2] * 48
    query = "select distinct subject, value from samples where sensor = 'sent'"
    assert select("run.db", query) == [(r'</script>"\x01', approx(2))]


@pytest.fixture
def sample(folder, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/nvml"))
    monkeypatch.setenv("SEAM_NVML_LOG", "asked")

    def record(mode="", **options):
        monkeypatch.setenv("SEAM_NVML", mode)
        tapes = job(2)
        for tape in tapes:
            for at in range(0, 2600, 100):
                tape.kernel("gemm", at, at + 50)
                tape.group(at + 50, at + 100, ("AllReduce", 10, FLOATS))
                tape.wait(at + 100)
        play(folder, tapes, **options)
        return report(folder)

    return record


@needs_seam
def test_the_sampler_reads_each_gpu_by_its_uuid(sample):
    result = sample()
    uuids = [row["gpu"]["uuid"] for row in result["ranks"]]
    assert sorted(Path("asked").read_text().split()) == sorted(uuids)
    for row in result["gpus"]:
        assert row["energy_j"] == approx(400 * result["covered_ns"] / 1e9, rel=0.1)
        wanted = {"utilisation_pct": 90, "memory_used_bytes": 3 << 30, "temperature_c": 55}
        wanted |= {"power_w": 400, "sm_clock_mhz": 1980, "memory_clock_mhz": 2619}
        wanted |= {"throttled_pct": 0, "sm_active_pct": 2.5, "tensor_active_pct": 5.5}
        wanted |= {"dram_active_pct": 10.5, "nvlink_sent_gb_per_s": None, "nvml": "simulated"}
        assert {key: row[key] for key in wanted} == wanted


@needs_seam
def test_one_agent_samples_a_shared_gpu_that_has_no_gpm(sample, monkeypatch):
    monkeypatch.setenv("SEAM_ONE_GPU", "1")
    (row,) = sample("old")["gpus"]
    assert len(Path("asked").read_text().split()) == 1
    assert (row["ranks"], row["sm_active_pct"]) == (2, None)
    assert (row["nvlink_sent_gb_per_s"], row["nvlink_received_gb_per_s"]) == approx((2, 1), rel=0.1)


@needs_seam
@pytest.mark.parametrize(
    ("mode", "why"),
    [("refusing", "version mismatch"), ("stuck", None), ("crashing", "keeps dying")],
)
def test_a_broken_nvml_costs_only_the_sensors(sample, folder, mode, why):
    result = sample(mode)
    assert [row["power_w"] for row in result["gpus"]] == [None, None]
    assert result["collectives"][0]["count"] >= (10 if mode == "crashing" else 26)
    assert not why or why in text(folder)


@needs_seam
def test_sampling_can_be_turned_off(sample):
    result = sample(agent=["--sample-every", "0"])
    assert not Path("asked").exists() and result["processes"] == result["ports"] == []


def test_too_short_a_period_is_misuse():
    assert "at least 200ms" in run(AGENT, "--sample-every", "10ms", "true", status=2).stderr
