"""spawn.py MODULE [FLAG...]: runs a trainer's main() on two ranks, with no rank variable set."""

import importlib
import sys

import torch.multiprocessing
from ddp import Place

RANKS = 2


def work(rank, module):
    importlib.import_module(module).main(Place(rank, RANKS, rank, RANKS))


if __name__ == "__main__":
    torch.multiprocessing.spawn(work, args=(sys.argv.pop(1),), nprocs=RANKS)
