#!/usr/bin/python3
"""Runs seeded rounds of random faults on real jobs, and checks the accounts of each.

A seed fixes the faults and their order, but not the moments at which processes run. Needs root.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1]))
from faults.injections import FAULTS  # noqa: E402
from faults.job import ENDINGS  # noqa: E402
from faults.plan import Plan, can_isolate, carry_out  # noqa: E402

STARTS = {
    "own": [
        "stale contact",
        "small shared memory",
        "no temporary folder",
        "disk full",
        "read-only",
    ],
    "named": ["late", "never reached", "small shared memory"],
    "remote": ["late", "slow wire"],
}
NEVER_REACHED = "never reached", "disk full", "read-only"


def draw(seed):
    random = Random(seed)
    route = random.choice(list(STARTS))
    start = random.choice(STARTS[route]) if random.random() < 0.4 else "plain"
    possible = [one for one in FAULTS if route == "remote" or one not in ("network cut", "jitter")]
    faults = random.choices(possible, k=random.randint(1, 2))
    possible.remove("aggregator killed in a write")
    lasting = random.choice(possible) if random.random() < 0.3 else ""
    if start in NEVER_REACHED:
        faults, lasting = [], random.choice(["", "drainer killed", "ring full"])
    ending = random.choice(list(ENDINGS)) if random.random() < 0.5 else "return"
    flags = ("--ring-mib", 1) if "ring full" in (*faults, lasting) else ()
    return Plan(route, start, tuple(faults), lasting, ending, random.randint(2, 3), flags, seed)


def play(plan):
    try:
        return [row["records"] for row in carry_out(plan)["report"]["ranks"]]
    except AssertionError as failure:
        print(f"FAILED {failure}", flush=True)
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--first", type=int, default=1, help="the first round's seed")
    parser.add_argument("--parallel", type=int, default=4, help="rounds at a time")
    options = parser.parse_args()
    if not can_isolate():
        sys.exit("cannot make namespaces and TUN devices; run this as root")
    plans = [draw(seed) for seed in range(options.first, options.first + options.rounds)]
    with ThreadPoolExecutor(options.parallel) as pool:
        results = list(pool.map(play, plans))

    kinds, totals = Counter(), Counter()
    for plan, ranks in zip(plans, results, strict=True):
        kinds.update([f"start: {plan.start}", f"ending: {plan.ending}"])
        kinds.update(f"fault: {name}" for name in (*plan.faults, plan.lasting) if name)
        for records in ranks or []:
            totals.update(records)
    for kind, count in sorted(kinds.items()):
        print(f"{count:5} {kind}")
    print(", ".join(f"{count:,} {name}" for name, count in totals.items()))
    print(f"{len(plans) - results.count(None)} of {len(plans)} rounds passed")
    return None in results


if __name__ == "__main__":
    sys.exit(main())
