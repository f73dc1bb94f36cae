"""The cost between windows, measured inside one process.

Processes differ in speed by more than that cost. So one process goes in and out of the state that
gpuprof leaves it in, and each turn is held against its neighbour.
"""

import os
import random
import time
from statistics import median

import crew
import estimate

SECONDS = 40
TURN = "train", 3, 1, 128  # the first step is not timed


def measure(bench, name, options):
    library = bench.package.compile_with_cupti(crew.HERE / "resting.c", bench.scratch / "rest.so")
    pairs = []
    with crew.started(bench, name, ["untraced"], ("gpt2",)) as workers:
        if not workers:
            raise RuntimeError("the worker did not start")
        (worker,) = workers
        worker.pin(*crew.split_cpus())
        deadline = time.monotonic() + (options.seconds or SECONDS)
        while time.monotonic() < deadline:
            times = {}
            for subscribed in random.sample([0, 1], 2):
                worker.ask("rest", os.fspath(library), subscribed)
                times[subscribed] = worker.ask(*TURN)["wall_ns"]
            pairs.append((times[0], times[1]))
    return {"pairs": pairs}


def percent_added(result):
    added = [100 * (resting / detached - 1) for detached, resting in result["pairs"]]
    return estimate.interval({"added": added}, lambda medians: medians["added"])


def table(result):
    step = median(detached for detached, _ in result["pairs"]) / 1e6
    yield f"{len(result['pairs'])} pairs of turns; a launch-bound step takes {step:.1f} ms"


def verdicts(name, result):
    figure = percent_added(result)
    yield estimate.verdict(figure, 1), f"resting adds at most 1%: {estimate.spelled(figure)}"
