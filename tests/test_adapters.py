"""The real tracer, agents and aggregator, behind stand-ins for the driver, CUPTI and NCCL."""

import shutil

import pytest
from pytest import approx
from seam.playing import FLOATS, job, needs_seam, replay, replayer, save
from seam.tape import DTOD, DTOH, HTOD, MS, PAGEABLE
from support.product import BUILD, MPIRUN, ROOT, blamed, counts, run, warned
from support.trainer import TAPED, allreduces_in, kernels_in

RECORDED = ROOT / "tests/seam/tapes"
pytestmark = needs_seam


def test_synchronisation_is_not_work(folder):
    (tape,) = tapes = job(1)
    tape.kernel("_Z4gemmILi128EEvPf", 0, 10)
    tape.kernel("_Z4gemmILi128EEvPf", 2, 8, stream=8)
    tape.group(5, 15, ("AllReduce", 1, FLOATS))
    tape.synchronise(0, 15)
    result = replay(folder, tapes)
    (row,) = result["ranks"]
    assert (row["overlap_pct"], row["exposed_comm_ns"]) == approx((50, 5 * MS), rel=1e-3)
    assert (row["device"], row["gpu"]["pci_address"]) == ("simulated GPU 0", "0000:00:00.0")
    assert [len(part) for part in row["gpu"]["uuid"].split("-")] == [3, 8, 4, 4, 4, 12]
    assert row["records"] == {"produced": 4, "stored": 4, "dropped": 0}
    top = result["kernels"][0]
    assert (top["name"], top["launches"]) == ("void gemm<128>(float*)", 2)


def test_copies_by_link(folder):
    (tape,) = tapes = job(1)
    tape.copy(HTOD, 50_000_000, 0, 1)
    tape.copy(HTOD, 20_000_000, 1, 3, host=PAGEABLE)
    tape.copy(DTOH, 30_000_000, 3, 4)
    tape.copy(DTOD, 900_000_000, 4, 5)
    tape.peer_copy(300_000_000, 5, 6)
    tape.memset(2_000_000_000, 6, 7)
    rows = replay(folder, tapes)["copies"]
    assert {(row["link"], row["host_memory"]): round(row["gb_per_s"], -1) for row in rows} == {
        ("host to GPU", "pinned"): 50,
        ("host to GPU", "pageable"): 10,
        ("GPU to host", "pinned"): 30,
        ("inside one GPU", None): 900,
        ("between GPUs", None): 300,
        (None, None): 2000,
    }


@pytest.mark.parametrize("version", [2, 3, 4, 5, 6])
def test_a_collective_is_timed_by_its_kernel_and_described_by_nccl(folder, version):
    tapes = job(4)
    for rank, tape in enumerate(tapes):
        tape.group(20 * (rank == 3), 25, ("AllReduce", 25_000_000, FLOATS))
    result = replay(folder, tapes, "--version", version)
    (row,) = result["collectives"]
    assert (row["transfer_ns"], row["busbw_gb_per_s"]) == approx((5 * MS, 30), rel=1e-3)
    assert (row["type"], row["algorithm"], row["protocol"]) == ("float32", "RING", "SIMPLE")
    assert "RING_LL" in result["kernels"][0]["name"]
    assert [row["wait_ns"] for row in result["ranks"]] == approx([20 * MS] * 3 + [0], abs=25_000)
    assert blamed(result) == [(3, "host")]


@pytest.mark.parametrize("version", [2, 5])
def test_sizes_follow_nccl_tests(folder, version):
    tapes = job(4)
    for tape in tapes:
        tape.group(0, 1, ("AllGather", 1000, "ncclInt8"))
        tape.group(1, 2, ("ReduceScatter", 1000, "ncclBfloat16"))
        tape.group(2, 3, ("Broadcast", 1000, "ncclInt8"))
        tape.group(3, 4, ("Reduce", 1000, "Unknown"))
        tape.group(4, 5, *[("AllReduce", mib << 18, FLOATS) for mib in (1, 2, 4)])
        tape.group(
            5, 6, *[(way, 100, FLOATS, peer) for way in ("Send", "Recv") for peer in range(4)]
        )
    result = replay(folder, tapes, "--version", version)
    sizes = {"allgather": 4000, "reducescatter": 8000, "broadcast": 1000, "reduce": 1000}
    sizes |= {"allreduce": 7_340_032, "alltoall": 1600}
    assert counts(result) == {(op, 4, size): 1 for op, size in sizes.items()}
    assert [row["operations"] for row in result["collectives"] if row["op"] == "allreduce"] == [3]


def test_one_process_on_several_gpus(folder):
    """As nn.DataParallel: a thread computes on each GPU, and one thread calls NCCL for both."""
    (tape,) = tapes = job(1)
    contexts = [tape.open(rank, 2, unique=5) for rank in range(2)]
    for at in range(0, 100, 10):
        for device, context in enumerate(contexts):
            tape.launch("gemm", thread=f"replica {device}")
            tape.ran("gemm", at, at + 4 + 2 * device, device=device)
            operation = "Reduce", 1000, FLOATS
            tape.group(at + 4 + 2 * device, at + 9, operation, context=context, device=device)
    result = replay(folder, tapes)
    rows = [(row["rank"], row["gpu"]["index"]) for row in result["ranks"]]
    assert (result["world_size"], rows) == (1, [(0, 0), (0, 1)])
    assert [row["compute_ns"] for row in result["ranks"]] == approx([40 * MS, 60 * MS], rel=1e-3)
    assert [row["wait_ns"] for row in result["ranks"]] == approx([20 * MS, 0], rel=1e-3)
    assert counts(result) == {("reduce", 2, 4000): 10}
    assert result["steps"]["count"] == 10


def test_an_unknown_type_gets_no_guessed_size(folder):
    tapes = job(2)
    for tape in tapes:
        tape.group(0, 1, ("AllReduce", 1000, "ncclFloat4"))
    result = replay(folder, tapes)
    assert result["collectives"] == []
    assert warned(result, "AllReduce of ncclFloat4 is unknown")


def test_every_record_is_stored_or_counted(folder):
    (tape,) = tapes = job(1)
    for i in range(20_000):
        tape.kernel(f"kernel{i % 300}", i / 1000, (i + 1) / 1000)
    tape.lines.append({"dropped": 17})
    result = replay(folder, tapes)
    assert result["ranks"][0]["records"] == {"produced": 20_017, "stored": 20_000, "dropped": 17}
    assert (len(result["kernels"]), kernels_in(result).total()) == (300, 20_000)


def test_another_profiler_is_named_and_the_job_runs(folder):
    (tape,) = tapes = job(1)
    tape.kernel("gemm", 0, 1)
    result = replay(folder, tapes, "--taken")
    assert warned(result, "another profiler")
    assert result["ranks"][0]["idle_ns"] is None


def test_the_recorder_writes_tapes_that_replay(folder, tmp_path):
    tapes, recorder = job(2), BUILD / "tests/librecorder.so"
    for rank, tape in enumerate(tapes):
        tape.kernel("gemm", 0, 1)
        tape.copy(HTOD, 64, 1, 2)
        tape.group(2, 3, ("AllReduce", 10, FLOATS))
        tape.group(3, 4, (["Send", "Recv"][rank], 5, FLOATS, 1 - rank))
    (tmp_path / "copy").mkdir()
    settings = [f"CUDA_INJECTION64_PATH={recorder}", f"NCCL_PROFILER_PLUGIN={recorder}"]
    original = replayer(save(tapes, tmp_path / "original"))
    run(*MPIRUN, "-np", 2, "env", "TAPE_FOLDER=copy", *settings, *original)
    shutil.rmtree(tmp_path / "original")
    result = replay(folder, tmp_path / "copy")
    assert counts(result) == {("allreduce", 2, 40): 1, ("sendrecv", 2, 20): 1}
    assert (kernels_in(result), result["copies"][0]["bytes"]) == ({"gemm": 2, "nccl": 4}, 128)


@pytest.mark.parametrize("version", [2, 3, 4, 5, 6])
def test_tapes_recorded_on_a_gpu(folder, version):
    result = replay(folder, RECORDED, "--version", version)
    assert kernels_in(result) == TAPED.kernels(ranks=2)
    assert allreduces_in(result, "nccl") == TAPED.allreduces()
    assert not any(result["left_out"].values())
