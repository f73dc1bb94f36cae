"""NVIDIA's NVTX headers drive the real tracer. The GPU's side comes from simulated tapes."""

from pytest import approx
from seam.playing import FLOATS, job, needs_seam, play, replay
from seam.tape import MS
from support.product import slices

pytestmark = needs_seam


def push(tape, text, **more):
    tape.add(range="push", text=text, **more)


def pop(tape, **more):
    tape.add(range="pop", **more)


def test_work_belongs_to_the_range_that_launched_it_however_late_it_runs(folder):
    (tape,) = tapes = job(1)
    for step in range(6):
        at = 20 * step
        push(tape, f"step {step}")
        push(tape, "forward")
        push(
            tape, f"aten::mm, seq = {step}, op_id = {at}, sizes = [[8, 4]], input_op_ids = [(1,0)]"
        )
        tape.kernel("gemm", at, at + 3)
        pop(tape)
        pop(tape)
        push(tape, "backward")
        tape.launch("gemm", thread="autograd")
        tape.ran("gemm", at + 3, at + 10)
        push(tape, "ncclAllReduce", domain="NCCL")
        tape.group(at + 10, at + 15, ("AllReduce", 1, FLOATS))
        pop(tape, domain="NCCL")
        pop(tape)
        pop(tape)
    result = replay(folder, tapes)
    assert (result["steps"]["count"], result["steps"]["basis"]) == (6, "ranges")
    phases = {row["name"].strip(): row["gpu_ns"] / MS for row in result["phases"]}
    assert phases == approx({"step": 90, "forward": 18, "backward": 72}, rel=1e-3)
    (operator,) = result["operators"]
    assert (operator["name"], operator["shapes"], operator["count"]) == ("aten::mm", "[[8, 4]]", 6)


def test_every_kind_of_range_reaches_the_timeline_with_its_text(folder):
    (tape,) = tapes = job(1)
    texts = ["layer 007", "0", "x" + "9" * 30, 'a, "b" </script>']
    tape.add(range="start", text="epoch")
    for text in texts:
        push(tape, text)
        pop(tape)
    push(tape, "outlasts the next")
    push(tape, "registered", domain="library")
    pop(tape)
    tape.kernel("gemm", 0, 1)
    pop(tape, domain="library")
    pop(tape)  # one too many
    tape.add(range="end", thread="another")
    tape.add(range="mark", text="größer")
    play(folder, tapes)
    names = {one.name for one in slices(folder, kinds=(1, 3))}
    assert names == {*texts, "epoch", "outlasts the next", "registered", "größer", "gemm"}


def test_ranges_nested_too_deeply_are_counted_as_dropped(folder):
    (tape,) = tapes = job(1)
    for _ in range(70):
        push(tape, "recursion")
    tape.kernel("gemm", 0, 1)
    for _ in range(70):
        pop(tape)
    (row,) = replay(folder, tapes)["ranks"]
    assert row["records"] == {"produced": 71, "stored": 65, "dropped": 6}
