"""What a job's profile must hold. An expectation takes an Outcome, and yields (passed, text)."""

import re
from collections import Counter
from dataclasses import dataclass

from support.trainer import losses_in

NCCL_CALL = re.compile(r"(\w+): opCount .* count (\d+) datatype (\d+) .*\[nranks=(\d+)\]")
TYPE_BYTES = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1]  # by ncclDataType_t
FIRST_PLUGIN_VERSION = 22403


@dataclass
class Outcome:
    stdout: str
    nccl_log: str
    whole: dict | None = None  # the report with --all
    steady: dict | None = None  # the report without

    def printed(self, label):
        """The number on the job's line that has this label."""
        (number,) = re.findall(rf"^{label} (\d+)$", self.stdout, re.MULTILINE)
        return int(number)

    def rows(self, library):
        return [row for row in self.whole["collectives"] if row["communicator"].startswith(library)]

    def collectives(self, library="nccl"):
        counts = Counter()
        for row in self.rows(library):
            counts[row["op"], row["ranks"], row["bytes"]] += row["count"]
        return counts


def equal(what, found, wanted):
    return found == wanted, f"{what} {found}" + ("" if found == wanted else f", not {wanted}")


def ranks(count):
    def expectation(outcome):
        report, rows = outcome.whole, outcome.whole["ranks"]
        yield equal("ranks", sorted((row["rank"] for row in rows), key=str), list(range(count)))
        yield equal("world size", report["world_size"], count)
        yield equal("complete", report["complete"], True)
        yield equal("dropped", sum(row["records"]["dropped"] for row in rows), 0)
        yield all(row["device"] != "CPU" and row["compute_ns"] for row in rows), "GPU work on each"

    return expectation


def nothing_left_out(outcome):
    yield equal("left out", {key: n for key, n in outcome.whole["left_out"].items() if n}, {})


def warning(pattern):
    def expectation(outcome):
        warnings = outcome.whole["warnings"]
        yield any(re.search(pattern, one) for one in warnings), f"a warning matches {pattern!r}"

    return expectation


def collectives(counts, library="nccl"):
    """All of a library's, as {(operation, ranks, bytes): executions}."""

    def expectation(outcome):
        yield equal(f"{library} collectives", dict(outcome.collectives(library)), counts)

    return expectation


def as_nccl_logged(outcome):
    """NCCL's own log is the witness of a framework's calls, if none are grouped or replayed."""
    shares = Counter()
    for name, count, kind, members in NCCL_CALL.findall(outcome.nccl_log):
        parts = int(members) if name in ("AllGather", "ReduceScatter") else 1
        shares[name.lower(), int(members), int(count) * TYPE_BYTES[int(kind)] * parts] += 1
    logged = {key: count // key[1] for key, count in shares.items()}
    yield bool(logged), "NCCL logged its calls"
    yield from collectives(logged)(outcome)


def gradients(operation, steps, bytes_each=4):
    def expectation(outcome):
        rows = (row for row in outcome.rows("nccl") if row["op"] == operation)
        wanted = steps * outcome.printed("parameters") * bytes_each
        yield equal(
            f"bytes of {operation}", sum(row["bytes"] * row["count"] for row in rows), wanted
        )

    return expectation


def steps(count, marked=False):
    """Unmarked steps are found by their period, which a framework's first ones may not keep."""

    def expectation(outcome):
        whole, steady = outcome.whole["steps"], outcome.steady["steps"]
        least = count if marked else count - 2
        yield least <= (whole["count"] or 0) <= count, f"{whole['count']} steps of {count}"
        yield count / 2 <= (steady["count"] or 0) <= count, f"{steady['count']} steady steps"
        yield bool(steady["mean_ns"] and steady["median_ns"]), f"step {steady['median_ns']} ns"

    return expectation


def loss_falls(outcome):
    losses = losses_in(outcome.stdout)
    yield losses[-1] < losses[0], f"the loss goes from {losses[0]} to {losses[-1]}"


def straggler(rank):
    def expectation(outcome):
        blamed = [(row["rank"], row["cause"]) for row in outcome.steady["imbalance"]["stragglers"]]
        yield equal("stragglers", blamed, [(rank, "host")])

    return expectation


def fused(operations):
    def expectation(outcome):
        yield equal("operations", [row["operations"] for row in outcome.rows("nccl")], [operations])

    return expectation


def says(line, times=1):
    def expectation(outcome):
        yield equal(f"lines with {line!r}:", outcome.stdout.count(line), times)

    return expectation


def from_nccl(version, *expectations):
    """An older NCCL tells too little. Its kernels must still count, and the report say so."""

    def expectation(outcome):
        if outcome.printed("nccl") >= version:
            for one in expectations:
                yield from one(outcome)
        else:
            yield all(row["comm_ns"] for row in outcome.whole["ranks"]), "each rank communicates"
            yield from warning("NCCL")(outcome)

    return expectation


def loaded_only(library, path):
    def expectation(outcome):
        paths = re.findall(rf"^loaded (.*{library}.*)", outcome.stdout, re.MULTILINE)
        yield equal("loaded", paths, [str(path)])

    return expectation


# The tables of ranges and windows.


def phases(*names):
    def expectation(outcome):
        found = {row["name"] for row in outcome.steady["phases"]}
        yield found >= set(names), f"phases {sorted(found)}"

    return expectation


def operator(name, shape):
    def expectation(outcome):
        rows = [row for row in outcome.steady["operators"] if name in row["name"]]
        yield any(shape in str(row) for row in rows), f"{len(rows)} rows of {name}, one of {shape}"

    return expectation


def windows(least):
    def expectation(outcome):
        count = len(outcome.whole["windows"])
        yield count >= least, f"{count} windows"
        lapses = [one for one in outcome.whole["warnings"] if "stopped numbering" in one]
        yield equal("lapses of CUPTI", lapses, [])

    return expectation


def tallied(outcome):
    """Every allreduce is counted, but only those in windows are timed."""
    made = sum(call[0] == "AllReduce" for call in NCCL_CALL.findall(outcome.nccl_log)) // 2
    if "allreduces" in outcome.stdout:
        made = outcome.printed("allreduces")
    timed = sum(row["count"] for row in outcome.rows("nccl") if row["op"] == "allreduce")
    yield 0 < timed < made, f"{timed} of {made} allreduces are timed"
    counted = sum(row["count"] for row in outcome.whole["tallies"] if row["op"] == "allreduce")
    yield equal("allreduces counted", counted, made)


def detached(outcome):
    if "libcupti.so.12" in outcome.stdout:
        yield from warning("at its full cost")(outcome)
        return
    yield equal("obstacles", [one for one in outcome.whole["warnings"] if "attached" in one], [])
