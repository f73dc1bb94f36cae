#!/usr/bin/env python3
"""Trains a residual network on synthetic data with PyTorch's DistributedDataParallel.

    torchrun --nproc-per-node 4 ddp.py
    mpirun -np 4 python3 ddp.py
    srun -n 4 python3 ddp.py

Under mpirun or srun on several hosts, set MASTER_ADDR to the host of rank 0. Ranks share GPUs if
there are too few, and use the CPU if there are none.
"""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

Batch = tuple[torch.Tensor, torch.Tensor]

# The variables for a Place. Launchers nest, so the innermost comes first.
LAUNCHERS = [
    ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    tuple(f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
]

LOOPBACK = {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_FAMILY": "AF_INET",
    "NCCL_NET": "Socket",
    "NCCL_NET_PLUGIN": "none",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
}


@dataclass(frozen=True)
class Place:
    """Where this process is in the job, and among the job's processes on this host."""

    rank: int = 0
    ranks: int = 1
    local_rank: int = 0
    local_ranks: int = 1


def find_place() -> Place:
    for names in LAUNCHERS:
        if all(name in os.environ for name in names):
            # Slurm lists the tasks of all nodes, the fullest first: "4(x2),3".
            words = (os.environ[name].split(",")[0].split("(")[0] for name in names)
            return Place(*map(int, words))
    return Place()


def share_gpus(place: Place) -> None:
    """NCCL refuses two ranks on one GPU, unless they seem to be on different hosts."""
    os.environ.setdefault("NCCL_HOSTID", f"ddp-rank-{place.rank}")
    if place.local_ranks == place.ranks:
        for name, value in LOOPBACK.items():
            os.environ.setdefault(name, value)


def choose_device(place: Place) -> torch.device:
    gpus = torch.cuda.device_count()
    if not gpus:
        return torch.device("cpu")
    # Slurm's --gpus-per-task shows each rank only its own GPU.
    if (
        gpus < place.local_ranks
        and int(os.environ.get("SLURM_GPUS_ON_NODE", 0)) < place.local_ranks
    ):
        share_gpus(place)
    torch.cuda.set_device(place.local_rank % gpus)
    return torch.device("cuda", place.local_rank % gpus)


@contextlib.contextmanager
def joined(place: Place) -> Iterator[torch.device]:
    """Joins the other ranks, and gives this one's device."""
    if place.local_ranks < place.ranks and "MASTER_ADDR" not in os.environ:
        sys.exit("ddp.py: the job has several hosts, so set MASTER_ADDR to the host of rank 0")
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
    os.environ.setdefault("MASTER_PORT", "29500")
    device = choose_device(place)
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, rank=place.rank, world_size=place.ranks)
    yield device
    if device.type == "cuda":
        torch.cuda.synchronize()
    dist.destroy_process_group()


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.linear = nn.Linear(width, width)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = values + self.linear(nn.functional.gelu(self.norm(values)))
        return result


def make_network(options: argparse.Namespace, device: torch.device) -> nn.Sequential:
    torch.manual_seed(0)
    return nn.Sequential(*(Block(options.width) for _ in range(options.layers))).to(device)


def make_batches(options: argparse.Namespace, rank: int, device: torch.device) -> Iterator[Batch]:
    """Fresh noise, and a fixed function of it to learn."""
    generator = torch.Generator(device).manual_seed(1 + rank)
    while True:
        inputs = torch.randn(options.batch, options.width, generator=generator, device=device)
        yield inputs, inputs + inputs.roll(1, dims=1).abs()


class Trainer:
    def __init__(self, options: argparse.Namespace, model: nn.Module) -> None:
        self.options = options
        self.model = model
        rate = 2 / (options.width * options.layers)
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=rate)

    def phase(self, name: str) -> contextlib.AbstractContextManager[object]:
        return torch.cuda.nvtx.range(name) if self.options.nvtx else contextlib.nullcontext()

    def add_gradients(self, batch: Batch) -> torch.Tensor:
        inputs, targets = batch
        with self.phase("forward"):
            loss = nn.functional.mse_loss(self.model(inputs), targets) / self.options.accumulate
        with self.phase("backward"):
            loss.backward()
        return loss.detach()

    def step(self, batches: Iterator[Batch]) -> torch.Tensor:
        losses = []
        with self.phase("step"):
            for _ in range(self.options.accumulate - 1):
                with self.model.no_sync():
                    losses.append(self.add_gradients(next(batches)))
            losses.append(self.add_gradients(next(batches)))
            with self.phase("optimizer"):
                self.optimizer.step()
                self.optimizer.zero_grad()
            return torch.stack(losses).sum()

    def train(self, batches: Iterator[Batch], rank: int) -> None:
        options = self.options
        if rank == 0:
            print(f"parameters {sum(one.numel() for one in self.model.parameters())}", flush=True)
        with torch.autograd.profiler.emit_nvtx(enabled=options.emit_nvtx, record_shapes=True):
            for step in range(1, options.steps + 1):
                if rank == options.slow_rank:
                    time.sleep(options.slow_ms / 1000)
                loss = self.step(batches)
                if rank == 0 and (step in (1, options.steps) or step % 10 == 0):
                    print(f"step {step} loss {loss.item():.8f}", flush=True)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def parse_options(place: Place) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--steps", type=positive, default=50, help="optimizer updates (%(default)s)")
    add("--layers", type=positive, default=16, help="residual blocks (%(default)s)")
    add("--width", type=positive, default=1024, help="features of a block (%(default)s)")
    add("--batch", type=positive, default=512, help="samples of a rank in a pass (%(default)s)")
    add("--bucket-mib", type=float, default=25, help="gradients in an allreduce (%(default)s)")
    add("--accumulate", type=positive, default=1, help="passes in a step; only the last reduces")
    add("--fp16", action="store_true", help="compress gradients to fp16 for the allreduce")
    add("--slow-rank", type=int, help="a rank that stalls before each step")
    add("--slow-ms", type=positive, default=200, help="how long it stalls (%(default)s)")
    add("--nvtx", action="store_true", help="mark step, forward, backward and optimizer")
    add("--emit-nvtx", action="store_true", help="mark every operator, with its shapes")
    options = parser.parse_args()
    if not options.bucket_mib > 0:
        parser.error(f"--bucket-mib: {options.bucket_mib} is not positive")
    if options.slow_rank is not None and not 0 <= options.slow_rank < place.ranks:
        parser.error(f"--slow-rank: the ranks are 0 to {place.ranks - 1}")
    if (options.nvtx or options.emit_nvtx) and not torch.cuda.device_count():
        parser.error("--nvtx and --emit-nvtx need a GPU")
    return options


def main(place: Place) -> None:
    options = parse_options(place)
    with joined(place) as device:
        network = make_network(options, device)
        model = DistributedDataParallel(network, bucket_cap_mb=options.bucket_mib)
        if options.fp16:
            model.register_comm_hook(None, fp16_compress_hook)
        Trainer(options, model).train(make_batches(options, place.rank, device), place.rank)


if __name__ == "__main__":
    main(find_place())
