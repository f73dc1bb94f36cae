"""Carries out one plan, and checks what must hold whatever the faults. Prints what it saw."""

import json
import os
import signal
import struct
import sys
from contextlib import nullcontext
from pathlib import Path

from faults.injections import FAULTS, STARTS
from faults.job import AHEAD_S, CALLS, ENDINGS, Job, processes
from faults.plan import Plan
from support.product import GPUPROF, counts, report, run, wait_until, warned

MARKER = bytes.fromhex("f747501e")


def inject(job):
    """Gives how long the job took to end."""
    plan = job.plan
    STARTS[plan.start](job)
    for name in plan.faults:
        with FAULTS[name](job):
            job.advance(job.random.randint(25, 50))
        job.await_delivery()
    with FAULTS[plan.lasting](job) if plan.lasting else nullcontext():
        job.advance(job.random.randint(25, 50))
        ending_s = job.end()
        if plan.lasting not in ("", "aggregator stalls", "jitter"):
            job.may_spool = True
            wait_until(lambda: not processes("gpuprof-drainer"))
    return ending_s


def check_nothing_is_left(job):
    wait_until(lambda: not processes("gpuprof-drainer"))
    if job.plan.lasting == "network cut":  # it would wait a minute for agents that are gone
        os.kill(job.aggregator(), signal.SIGTERM)
    wait_until(lambda: not processes("gpuprof"))
    assert not os.listdir("/dev/shm")
    assert not list(Path("temporary").glob("gpuprof*"))
    assert job.may_spool or not os.listdir("spools")


def check_nothing_is_doubled(folder):
    for file in folder.glob("sources/*"):
        data, at, sequences = file.read_bytes(), 0, []
        while 0 <= at < len(data):
            size, _, sequence = struct.unpack_from("<IIQ", data, at + 12)
            whole = data[at + 52 + size :][:4] in (MARKER, b"") and at + 52 + size <= len(data)
            sequences += [sequence] * whole
            at = at + 52 + size if whole else data.find(MARKER, at + 1)
        assert len(set(sequences)) == len(sequences), f"{file} has a frame twice"


def check_accounts(job, result):
    """Against the job's own count of its calls."""
    ending, ranks = job.plan.ending, job.plan.ranks
    assert [row["rank"] for row in result["ranks"]] == list(range(ranks))
    for row, steps in zip(result["ranks"], job.steps(), strict=True):
        records = row["records"]
        assert records["produced"] == records["stored"] + records["dropped"], records
        calls = 1 + steps * (CALLS + 1) + (ending == "return")  # MPI_Init and MPI_Finalize
        unfinished = CALLS + 1 if ENDINGS[ending][1] else 0  # a signal may come within a step
        assert calls <= records["produced"] <= calls + unfinished, (calls, records)
        assert row["complete"] == (ending == "return")
    dropped = any(row["records"]["dropped"] for row in result["ranks"])
    assert job.may_drop or not dropped
    assert dropped == warned(result, "counts are too low")
    assert (ending != "return") == warned(result, "killed, or ended")
    # Where a drainer died too, a reader cannot tell that the torn frame was stored again.
    torn = "aggregator killed in a write" in job.plan.faults and warned(result, "drainer died")
    assert torn or not warned(result, "damaged")
    if not dropped and not ENDINGS[ending][1]:
        assert counts(result)[("allreduce", ranks, 8)] == job.steps()[0]


def check_clocks(job, result):
    """The ranks share a clock, whose distance from the first aggregator's is known."""
    clocks = [row["clock"] for row in result["ranks"] if row["clock"]["error_ns"] is not None]
    assert len(clocks) == job.plan.ranks or job.may_spool
    for clock in clocks:
        apart = abs(clock["offset_ns"] - clocks[0]["offset_ns"])
        assert apart <= clock["error_ns"] + clocks[0]["error_ns"], clocks
        if not job.wire or job.collectors == 1:
            true_ns = -AHEAD_S * 10**9 if job.wire else 0
            assert abs(clock["offset_ns"] - true_ns) <= clock["error_ns"], clock


def main():
    job = Job(Plan(**json.loads(sys.argv[1])))
    try:
        ending_s = inject(job)
        check_nothing_is_left(job)
        spools = sorted(Path("spools").iterdir())
        before = report(job.folder) if spools and (job.folder / "manifest").exists() else None
        if before:
            assert not before["complete"] and before["warnings"]
        if spools:
            assert "gpuprof import" in job.said() or job.plan.ending != "return"
            run(GPUPROF, "import", *spools, "-o", job.folder)
        result = report(job.folder)
        check_nothing_is_doubled(job.folder)
        check_accounts(job, result)
        check_clocks(job, result)
    except BaseException:
        print(job.said(), processes(), sep="\n", file=sys.stderr)
        raise
    seen = {"report": result, "before_import": before, "spools": len(spools), "said": job.said()}
    json.dump(seen | {"ending_s": ending_s, "disk": sorted(os.listdir("disk"))}, sys.stdout)


if __name__ == "__main__":
    main()
