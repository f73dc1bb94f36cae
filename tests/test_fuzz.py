"""Readers survive sound frames with senseless contents. Most telling in a build with sanitizers."""

import os
import random

import pytest
from support import simulated
from support.pages import data_in, page
from support.product import GPUPROF, report, run, steady, text
from support.protobuf import Fixed, encode

ROUNDS = int(os.environ.get("GPUPROF_TEST_FUZZ_ROUNDS", "20"))
VALUES = [0, 1, 2, 3, 9, 10, -1, -2, 2**16, 2**31, 2**32 - 1, 2**47, 2**60, 2**61, 2**62, -(2**62)]


def spoil(value, chance, rate):
    if isinstance(value, dict):
        return {key: spoil(inner, chance, rate) for key, inner in value.items()}
    if isinstance(value, list):
        return [spoil(inner, chance, rate) for inner in value]
    if isinstance(value, int) and not isinstance(value, Fixed) and chance.random() < rate:
        return chance.choice(VALUES)
    return value


def job(chance):
    every = simulated.ranks(3)
    marked, windowed = chance.random() < 0.6, chance.random() < 0.4
    for rank in every:
        for at in range(0, 40, 4):
            rank.range(f"step {at}", at, at + 4)
            rank.range("aten::mm, sizes = [[1]]", at, at + 1, thread=chance.choice([None, 5]))
            rank.range("backward", at + 1, at + 3, kind=chance.choice([1, 2, 3]), domain="d")
            rank.launching(at).kernel("gemm", at, at + chance.random())
            rank.replay([8, 8], at, at + 1)
            rank.enqueue("allgather", 8, at, flags=simulated.SHARE)
            rank.kernel(chance.choice(["adam", "axpy"]), at + 1, at + 2)
            rank.copy(1, 100, at, at + 1)
            rank.collective("allreduce", 64, at + chance.random(), at + 2)
            for peer in range(3):
                rank.enqueue("send", 8, at, peer=peer)
                rank.enqueue("recv", 8, at, peer=peer)
            rank.kernel("ncclDevKernel_SendRecv", at + 2, at + 3)
        rank.ranges *= marked
        rank.work_per_step = 5
        if windowed:
            rank.trace_only((1, 18), (20, chance.choice([38, None])))
        rate = chance.choice([0, 0.01, 0.2])
        rank.work, rank.calls, rank.ranges = spoil(
            [rank.work, rank.calls, rank.ranges], chance, rate
        )
    return every


@pytest.mark.parametrize("seed", range(3))
def test_readers_survive(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)

    def spoilt(message):
        return encode(spoil(message, chance, chance.choice([0, 0, 0.03])))

    monkeypatch.setattr(simulated, "encode", spoilt)
    for number in range(ROUNDS):
        folder = simulated.write(tmp_path / str(number), job(chance), batch=16)
        for result in report(folder), steady(folder):
            for row in result["ranks"] + result["phases"] + result["steps"]["each"]:
                times = (row[key] for key in row if key.endswith("_ns") and key != "start_ns")
                assert all(time is None or time >= 0 for time in times), (number, row)
        assert text(folder)
        for command in ["whatif", "--without-stragglers", "--bandwidth=3"], ["compare", folder]:
            assert run(GPUPROF, *command, folder, status=None).returncode in (0, 1)
        chosen = ["--steps", "1-2"] if result["steps"]["count"] and number % 2 else []
        assert data_in(page(folder, *chosen))["kind"] == "report"
        if result["steps"]["count"]:
            curves = "-o", tmp_path / "logs", "--format=tensorboard"
            assert run(GPUPROF, "export", folder, *curves, status=None).returncode in (0, 1)
        for name in "trace.pftrace", "trace.json", "trace.sqlite":
            run(GPUPROF, "export", folder, "-o", tmp_path / name, *chosen)
        (folder / "contact").touch()  # as if it were growing
        assert run(GPUPROF, "top", folder).stdout
