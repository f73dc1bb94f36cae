"""A simulated GPU job for any launcher: each rank plays a few allreduces to the real tracer.

Its first start has 3 allreduces, its second 4, and so on. Ranks meet in the working folder.
"""

import argparse
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from seam import replay  # noqa: E402
from seam.tape import Tape  # noqa: E402


def meet(rank, options):
    """Gives how often this rank has started before, and a time on which all ranks agree."""
    starts = len(list(Path().glob(f"met-{options.name}-*/{rank}")))
    place = Path(f"met-{options.name}-{starts}")
    (place / str(rank)).mkdir(parents=True)
    (place / f"here-{rank}").touch()
    deadline = time.monotonic() + 60
    while len(everyone := list(place.glob("here-*"))) < options.size:
        assert time.monotonic() < deadline, "a rank never came"
        time.sleep(0.01)
    return starts, place / str(rank), max(one.stat().st_mtime_ns for one in everyone)


def load_data(workers):
    from torch.utils.data import DataLoader

    for _epoch in range(2):
        loader = DataLoader(range(16), num_workers=workers, multiprocessing_context="fork")
        assert sum(loader) == 120


def work(index, options):
    rank = int(os.environ.get(options.rank, 0)) * (options.spawn or 1) + index
    starts, tapes, met_ns = meet(rank, options)
    tape = Tape(rank, options.size)
    for step in range(3 + starts):
        tape.kernel("gemm", 10 * step, 10 * step + 6)
        tape.group(10 * step + 6, 10 * step + 9, ("AllReduce", 1000, "ncclFloat32"))
    tape.save(tapes / f"{os.environ.get('OMPI_COMM_WORLD_RANK', 0)}.jsonl")
    sys.argv[1:] = str(options.libraries), str(tapes), str(met_ns + 400_000_000)
    replay.main()
    if options.loaders:
        load_data(options.loaders)
    if options.fail is not None and not starts:
        time.sleep(0.6 if rank == options.fail else 60)  # the others are as if in a collective
        sys.exit(1)
    time.sleep(options.linger * (rank == options.size - 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path)
    parser.add_argument("size", type=int)
    parser.add_argument("--rank", default="RANK", help="the variable that numbers this process")
    parser.add_argument("--name", default="job", help="keeps jobs in one folder apart")
    parser.add_argument("--spawn", type=int, help="start so many ranks, as PyTorch does")
    parser.add_argument("--loaders", type=int, help="fork so many of PyTorch's data loaders")
    parser.add_argument("--fail", type=int, help="this rank fails, the first time")
    parser.add_argument("--linger", type=float, default=0, help="the last rank ends so much later")
    parser.add_argument("--delay", type=float, default=0, help="seconds before the start")
    options = parser.parse_args()
    time.sleep(options.delay)
    if options.spawn:
        import torch.multiprocessing

        torch.multiprocessing.spawn(work, (options,), options.spawn)
    else:
        work(0, options)


if __name__ == "__main__":
    main()
