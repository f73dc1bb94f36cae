"""What a profile of examples/train must hold, worked out from its flags alone."""

from collections import Counter
from dataclasses import dataclass


@dataclass
class Trainer:
    steps: int
    layers: int
    width: int
    batch: int
    bucket_mib: float

    def flags(self):
        return [f"--{name.replace('_', '-')}={value}" for name, value in vars(self).items()]

    def allreduces(self):
        """How many there are of each size."""
        bucket = int(self.bucket_mib * 2**20) // 4 * 4
        full, rest = divmod(4 * self.layers * self.width**2, bucket)
        return +Counter({bucket: full * self.steps, rest: self.steps if rest else 0})

    def kernels(self, ranks):
        layers = self.layers
        each = {"multiply": 3 * layers - 1, "activate": layers, "activate_backward": layers}
        each |= {"compare": 1, "update": 1}
        launches = Counter({name: count * self.steps * ranks for name, count in each.items()})
        launches["nccl"] = self.allreduces().total() * ranks
        return launches


# What tests/gpu/run.py records onto tapes, for test_adapters.py to replay.
TAPED = Trainer(steps=3, layers=3, width=512, batch=64, bucket_mib=1.25)


def allreduces_in(report, library):
    rows = (row for row in report["collectives"] if row["communicator"].startswith(library))
    return Counter({row["bytes"]: row["count"] for row in rows if row["op"] == "allreduce"})


def kernels_in(report):
    launches = Counter()
    for row in report["kernels"]:
        launches["nccl" if "nccl" in row["name"] else row["name"].split("(")[0]] += row["launches"]
    return launches


def losses_in(output):
    return [float(line.split()[-1]) for line in output.splitlines() if line.startswith("step ")]
