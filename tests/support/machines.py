"""A simulated job with room for sensor readings. Times are milliseconds."""

from support.simulated import MB, ranks, write

STEPS, STEP_MS = 12, 1000


def watched(folder, sense, size=4, late=None, cause="host", hosts=1, label=""):
    """A step has 500 of compute and an allreduce of 400 MB. The late rank starts 300 later, or
    its kernel takes so much longer. `sense(rank, start, end)` is called for each half second."""
    job = ranks(size)
    for rank in job:
        rank.gpu, rank.label = f"GPU-simulated-{rank.rank}", label
        rank.host = f"host{rank.rank * hosts // size}"
        rank.settings = {"CPU affinity": str(rank.rank), "NUMA nodes": "0", "NVML": "simulated"}
        for step in range(STEPS):
            now, delay = step * STEP_MS, 300 * (rank.rank == late)
            start = now + delay * (cause == "host")
            rank.launching(start).kernel("gemm", start, now + 500 + delay)
            rank.collective("allreduce", 400 * MB, now + 500 + delay, now + STEP_MS)
            rank.range(f"ProfilerStep#{step}", now, now + STEP_MS)
        for start in range(0, STEPS * STEP_MS, 500):
            sense(rank, start, start + 500)
    return write(folder, job)


def gpu(rank, start, end, **changes):
    """It draws 400 W."""
    usual = {"utilisation": 90, "memory_used": 3072, "temperature": 55, "power": 400_000}
    usual |= {"energy": 400 * (end - start), "sm_clock": 1980, "memory_clock": 2619}
    usual |= {"clock_events": 0, "power_limit": 700_000, "numa_node": 0}
    rank.read(start, end, **usual | changes)


def process(rank, start, end, **shares):
    """Shares are of the time; the others are 0 or 1."""
    micros = 1000 * (end - start)
    usual = dict.fromkeys("helper_cpu run_delay all_run_delay cgroup read".split(), 0) | {"cpu": 1}
    blocked = shares.pop("blocked", 0)
    totals = {name: round(share * micros) for name, share in (usual | shares).items()}
    rank.read(start, end, **totals, blocked=blocked)


def port(rank, start, end, name, kind=2, gb_per_s=0, **changes):
    moved = round(gb_per_s * 10**6 * (end - start))
    usual = {"kind": kind, "rate": 400_000, "up": 1, "sent": moved, "received": moved, "errors": 0}
    rank.read(start, end, name, **usual | changes)


def alerts(result):
    return [(row["kind"], row["host"]) for row in result["alerts"]]
