"""GPU work by the NVTX range that launched it, in simulated runs. Times are milliseconds."""

from support.product import GPUPROF, report, run, slices, steady, text
from support.simulated import FREE, MARK, MB, MS, ranks, write
from support.training import Loop

AUTOGRAD = 777


def by_name(rows, *keys):
    return {
        row["name"]: tuple(row[key] / MS if key.endswith("_ns") else row[key] for key in keys)
        for row in rows
    }


def test_time_by_phase(folder):
    loop = Loop()
    for step in range(11):
        with loop.range(f"step {step}"):
            loop.idle(100 * (step == 0))
            with loop.range("forward"):
                loop.forward()
            with loop.range("backward"):
                loop.backward([MB, MB])
            with loop.range("optimizer"):
                loop.kernel("axpy")
    rows = steady(write(folder, loop.ranks))["phases"]
    assert by_name(rows, "parent", "count", "gpu_per_step_ns", "comm_ns") == {
        "step": (None, 20, 12, 40),
        "backward": ("step", 20, 6, 40),
        "forward": ("step", 20, 5, 0),
        "optimizer": ("step", 20, 1, 0),
    }
    assert 'By phase, GPU work was 50% "backward", 42% "forward", 8% "optimizer".' in text(folder)


def test_work_belongs_to_where_it_was_launched(folder):
    (rank,) = job = ranks(1)
    rank.range("forward", 0, 1)
    rank.range("backward", 1, 2)
    rank.range("load", 0, 3, thread=555)
    rank.range("thrust::sort", 0.1, 0.3, domain="CCCL")
    rank.range("waiting", 3, 9)
    rank.launching(0.2).kernel("sort", 1, 4)
    rank.launching(1.5, AUTOGRAD).kernel("gemm", 4, 9)
    rank.launching(1.5, 555).kernel("decode", 2, 3, stream=9)
    rank.launching(1.6, 556).copy(1, 100, 2, 3)
    rank.launching(2.5).kernel("stray", 9, 10)
    rows = report(write(folder, job))["phases"]
    assert by_name(rows, "gpu_ns", "host_ns") == {
        "forward": (3, 1),
        "backward": (5, 1),
        "load": (1, 3),
        "waiting": (0, 6),
    }


def test_numbers_that_name_parts_stay_and_recursion_counts_once(folder):
    loop = Loop(1)
    for _ in range(6):
        for layer in 0, 1:
            with loop.range(f"layer{layer}"), loop.range("solve"), loop.range("solve"):
                loop.kernel("gemm", 1 + layer)
    rows = report(write(folder, loop.ranks))["phases"]
    assert by_name(rows, "count", "gpu_ns") == {
        "layer0": (6, 6),
        "layer1": (6, 12),
        "solve": (12, 18),
    }


def test_operators_by_shape(folder):
    (rank,) = job = ranks(1)
    for at in range(0, 50, 10):
        for start, width in (at, 256), (at + 1, 512):
            rank.range(f"aten::linear, sizes = [[64, {width}]]", start, start + 0.9)
            rank.range(f"aten::addmm, sizes = [[64, {width}], []]", start + 0.1, start + 0.8)
            rank.launching(start + 0.5).kernel("gemm", start + 0.5, start + 0.5 + width / 512)
        node = "autograd::engine::evaluate_function: AddmmBackward0, sizes = []"
        rank.range(node, at + 3, at + 5, AUTOGRAD)
        rank.range("aten::mm, sizes = [[64, 8]]", at + 3.5, at + 4.5, AUTOGRAD)
        rank.launching(at + 4, AUTOGRAD).kernel("gemm", at + 4, at + 7)
        rank.range("Optimizer.step#AdamW.step, sizes = []", at + 8, at + 10)
        rank.range("aten::_foreach_add_, sizes = [[], []]", at + 8.5, at + 9)
        rank.launching(at + 8.6).kernel("axpy", at + 9, at + 9.25)
    result = steady(write(folder, job))
    assert [
        (r["name"], r["shapes"], r["count"], r["gpu_ns"] / MS) for r in result["operators"]
    ] == [
        ("aten::mm", "[[64, 8]]", 5, 15),
        ("aten::addmm", "[[64, 512], []]", 5, 5),
        ("aten::addmm", "[[64, 256], []]", 5, 2.5),
        ("aten::_foreach_add_", "[[], []]", 5, 1.25),
    ]
    assert by_name(result["phases"], "inferred", "gpu_per_step_ns") == {
        "backward": (True, 3),
        "forward": (True, 1.5),
        "optimizer": (True, 0.25),
    }
    assert (result["steps"]["range"], result["steps"]["count"]) == ("Optimizer.step#AdamW.step", 5)
    assert "aten::addmm [[64, 512], []]" in text(folder)


def test_more_ranges_than_are_held_at_once(folder):
    (rank,) = job = ranks(1)
    rank.range("epoch", 0, 40_000)
    for at in range(40_000):
        rank.range("part", at, at + 0.5)
        rank.launching(at).kernel("gemm", at + 100, at + 101)
    rows = report(write(folder, job, batch=8000))["phases"]
    assert by_name(rows, "launches") == {"epoch": (40_000,), "part": (40_000,)}


def test_the_names_of_ranges_stay_text(folder):
    given = [b'a"b\\c', b"\x01\x1b[2Jx\ny", b"\xff%s%n</script>", b"=1+x", b"", "行".encode() * 99]
    clean = ['a"b\\c', r"\x01\x1b[2Jx\x0ay", r"\xff%s%n</script>", "=1+x", "(unnamed)", "行" * 99]
    (rank,) = job = ranks(1)
    for at, name in enumerate(given):
        rank.range(name, at, at + 1)
        rank.launching(at).kernel("gemm", at, 10)
    rank.range("note", 1, 1, kind=MARK)
    rank.range("request", 0.5, 3.5, kind=FREE, domain=b"\x1b")
    names = [row["name"] for row in report(write(folder, job))["phases"]]
    assert [name for name in names if name != "request"] == clean
    assert all(line.isprintable() for line in run(GPUPROF, "report", folder).stdout.split("\n"))
    assert {one.name for one in slices(folder)} == {*clean, "gemm", "request"}
