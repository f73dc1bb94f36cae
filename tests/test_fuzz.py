"""Readers survive sound frames with senseless contents. Most telling in a build with sanitizers."""

import os
import random

import pytest
from support import simulated
from support.product import GPUPROF, report, run, text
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
    for rank in every:
        for at in range(0, 40, 4):
            rank.kernel("gemm", at, at + chance.random())
            rank.copy(1, 100, at, at + 1)
            rank.collective("allreduce", 64, at + chance.random(), at + 2)
            for peer in range(3):
                rank.enqueue("send", 8, at, peer=peer)
                rank.enqueue("recv", 8, at, peer=peer)
            rank.kernel("ncclDevKernel_SendRecv", at + 2, at + 3)
        rate = chance.choice([0, 0.01, 0.2])
        rank.work, rank.calls = spoil([rank.work, rank.calls], chance, rate)
    return every


@pytest.mark.parametrize("seed", range(3))
def test_readers_survive(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)

    def spoilt(message):
        return encode(spoil(message, chance, chance.choice([0, 0, 0.03])))

    monkeypatch.setattr(simulated, "encode", spoilt)
    for number in range(ROUNDS):
        folder = simulated.write(tmp_path / str(number), job(chance), batch=16)
        for row in report(folder)["ranks"]:
            assert all(row[key] is None or row[key] >= 0 for key in row if key.endswith("_ns"))
        assert text(folder)
        run(GPUPROF, "export", folder, "-o", tmp_path / "trace")
