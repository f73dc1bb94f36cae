"""The export for TensorBoard, as TensorBoard's own reader sees it."""

import json
import os

import pytest
from support.product import GPUPROF, ROOT, reference_file, run, steady
from support.simulated import ORIGIN_NS, WALL_AHEAD_NS, ranks, write
from support.uneven import uneven

JOBS_OWN_LOG = """
import sys
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter
log = EventFileWriter(sys.argv[1])
log.add_event(Event(step=1, summary={"value": [{"tag": "loss", "simple_value": 0.5}]}))
log.close()
"""


@pytest.fixture
def python():
    found = os.environ.get("GPUPROF_TEST_TENSORBOARD")
    return found or pytest.skip("needs a Python with tensorboard in $GPUPROF_TEST_TENSORBOARD")


def export(folder, *flags, to="logs/a", status=0):
    return run(GPUPROF, "export", folder, "-o", to, "--format=tensorboard", *flags, status=status)


def read(python):
    return json.loads(run(python, ROOT / "tests/support/tensorboard_scalars.py", "logs/a").stdout)


def values(curves):
    return {tag.split("/")[-1]: {step: y for step, y, _ in one} for tag, one in curves.items()}


def test_each_figure_of_each_step(folder, python):
    export(uneven(folder, slow_step=5, change=lambda rank: setattr(rank, "work_per_step", 600)))
    curves = read(python)
    assert all(tag.startswith("gpuprof_simulated/") for tag in curves)
    usual = {"step_time_ms": 10, "compute_ms": 5.5, "comm_ms": 3.5, "exposed_comm_ms": 3.5}
    usual |= {"exposed_memory_ms": 0.5, "idle_ms": 0.5, "wait_ms": 1.5, "transfer_ms": 2}
    usual |= {"caused_wait_ms": 1.5, "overlap_pct": 0, "throughput_per_s": 60_000}
    found = values(curves)
    assert {name: curve[4] for name, curve in found.items()} == usual
    assert (found["step_time_ms"][5], found["wait_ms"][5]) == (30, 11.5)
    assert all(list(curve) == list(range(1, 13)) for curve in found.values())
    first_end = (ORIGIN_NS + WALL_AHEAD_NS) / 1e9 + 0.01
    assert curves["gpuprof_simulated/idle_ms"][0][2] == pytest.approx(first_end, abs=1e-4)


def test_a_second_export_replaces_the_first_and_spares_the_rest(folder, python, tmp_path):
    run(python, "-c", JOBS_OWN_LOG, "logs/a")
    (tmp_path / "logs/a/config.json").write_text("{}")
    before = {path: path.read_bytes() for path in (tmp_path / "logs/a").iterdir()}
    export(uneven(folder))
    export(folder, "--ranks=0", "--steps=3-4")
    curves = read(python)
    assert [point[:2] for point in curves["gpuprof_simulated/wait_ms"]] == [[3, 3], [4, 3]]
    assert values(curves)["loss"] == {1: 0.5}
    assert {path: path.read_bytes() for path in before} == before
    assert len(os.listdir("logs/a")) == len(before) + 1


def test_real_traces_agree_with_the_report(python):
    traces = reference_file("data/traces/ddp-mi300-4of4")
    export(traces)
    found = values(read(python))
    steps = steady(traces)["steps"]["each"]
    for name in "compute", "comm", "exposed_comm", "exposed_memory", "idle":
        ours = {row["step"]: row[f"{name}_ns"] / 1e6 for row in steps}
        assert found[f"{name}_ms"] == pytest.approx(ours, rel=1e-5)


def test_what_is_unknown_gets_no_point(folder, python):
    uneven(folder)
    max((folder / "sources").iterdir()).unlink()
    export(folder)
    found = values(read(python))
    assert found["comm_ms"][4] == 5
    assert not {"wait_ms", "transfer_ms", "caused_wait_ms", "throughput_per_s"} & set(found)


def test_refusals(folder, tmp_path):
    (rank,) = job = ranks(1)
    rank.kernel("once", 0, 1)
    assert "no steps were found" in export(write(folder, job), to="a", status=1).stderr
    assert not (tmp_path / "a").exists()
    assert "would change the input" in export(folder, to=folder / "sources/x/y", status=2).stderr
    assert "No such file" in export(folder, to="new/../run/sources", status=1).stderr
    (tmp_path / "file").touch()
    assert "Not a directory" in export(folder, to="file", status=1).stderr
