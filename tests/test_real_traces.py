"""Real PyTorch Profiler traces, from the reference material."""

import sys

import pytest
from support import kineto
from support.product import (
    GPUPROF,
    blamed,
    reference_file,
    report,
    run,
    steady,
    study,
    text,
    warned,
)


def traces(name):
    return reference_file(f"data/traces/{name}")


def test_every_set_has_its_expected_figures():
    assert "0 failed" in run(sys.executable, reference_file("tools/check-traces"), GPUPROF).stdout


def test_a_copy_inside_one_gpu_is_not_the_speed_between_two():
    folder = traces("ddp2-linear6400")
    copy = report(folder)["copies"][0]
    assert copy["link"] == "inside one GPU" and copy["gb_per_s"] > 100
    assert "1.39 GB/s. That is the speed between ranks; the copies at" in text(folder)


def test_the_late_rank_has_the_least_compute():
    result = steady(traces("ddp-mi300-4of4"))
    by_compute = sorted(result["ranks"], key=lambda row: row["compute_ns"])
    assert (by_compute[0]["rank"], by_compute[-1]["rank"]) == (3, 0)
    assert blamed(result) == [(3, "host")]
    assert result["imbalance"]["stragglers"][0]["pattern"] == "steady"


def test_one_pass_of_inference_has_no_steps():
    assert steady(traces("b200-1of8"))["steps"]["count"] is None


def test_one_large_bucket_beats_six_small_ones():
    result = study("compare", traces("ddp2-bucket1"), traces("ddp2-bucket25"))
    assert result["runs"][1]["speedup"] == pytest.approx(2.7, abs=0.05)
    assert result["runs"][1]["significant"]
    assert "1 allreduce of 6.30 MB at 1.74 GB/s, against 6 allreduces" in result["findings"][1]


def test_the_prediction_without_a_straggler_is_near_the_job_without_it():
    predicted = study("whatif", traces("ddp4-late-rank2"), "--without-stragglers")
    measured = steady(traces("ddp4-no-delay"))["steps"]["mean_ns"]
    assert predicted["predicted_step_ns"] == pytest.approx(measured, rel=0.1)


def test_every_set_replays_to_its_own_step_time():
    for folder in traces("").iterdir():
        if folder.name != "b200-1of8":
            assert abs(study("whatif", folder)["check"]["error_pct"]) < 1, folder


def shift(events):
    for event in events:
        if "ts" in event:
            event["ts"] += 50_000


def lose_kernel(events, part=0.5):
    kernels = [one for one in events if one.get("cat") == "kernel" and "nccl" in one["name"]]
    events.remove(sorted(kernels, key=lambda one: one["ts"])[int(len(kernels) * part)])


def lose_first(events):
    lose_kernel(events, 0)


@pytest.mark.parametrize(
    "changes", [[shift], [lose_kernel], [shift, lose_kernel], [shift, lose_first]]
)
@pytest.mark.parametrize(
    ("name", "rank"),
    [
        ("ddp-mi300-4of4", 0),
        ("ddp-mi300-4of4", 3),
        ("dlrm-v100-8of8", 2),
        *((name, rank) for name in ("ddp4-late-rank2", "ddp4-no-delay") for rank in range(4)),
    ],
)
def test_a_wrong_clock_or_a_lost_kernel_leaves_the_straggler(folder, name, rank, changes):
    folder.mkdir()
    for number, path in enumerate(sorted(traces(name).glob("*.gz"))):
        if number != rank:
            (folder / path.name).symlink_to(path)
            continue
        trace = kineto.load(path)
        for change in changes:
            change(trace["traceEvents"])
        (folder / "changed.json").write_text(kineto.dumps(trace))
    result = report(folder)
    assert blamed(result) == blamed(report(traces(name)))
    assert warned(result, f"rank {rank} are moved") == (shift in changes)
    assert (changes != [shift]) <= result["left_out"]["collectives"] <= 3 * (changes != [shift])
