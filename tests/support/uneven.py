"""A simulated job in which one rank is late, so that every figure of a step is known."""

from support.simulated import MB, ranks, write


def uneven(folder, size=2, steps=12, late=1, slow_step=None, change=None):
    """A step takes 10 ms: 4 of compute (7 on the late rank), an allreduce whose transfer takes 2,
    a copy of 0.5, and 0.5 idle. In the slow step the late rank computes for 20 more."""
    every, now = ranks(size), 0
    for step in range(1, steps + 1):
        extra = 20 * (step == slow_step)
        for rank in every:
            arrival = now + (7 + extra if rank.rank == late else 4)
            rank.launching(now).kernel("gemm", now, arrival)
            rank.collective("allreduce", 20 * MB, arrival, now + extra + 9)
            rank.copy(1, MB, now + extra + 9, now + extra + 9.5)
            rank.range(f"ProfilerStep#{step}", now, now + extra + 10)
        now += extra + 10
    for rank in every if change else ():
        change(rank)
    return write(folder, every)
