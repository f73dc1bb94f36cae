"""Ranks are settled from communicators where the launcher's are missing or wrong. Simulated."""

import pytest
from support import simulated
from support.product import counts, report, warned


class Process(simulated.Rank):
    """It is `rank` in its communicators. Its variables say `given`: (rank, size), or None."""

    def __init__(self, rank, world, given, sized=True):
        super().__init__(rank, world)
        self.given, self.sized, self.host = given, sized, f"host-of-{rank}"
        self.kernel("gemm", 0, 5)

    def definitions(self):
        message = super().definitions()
        message[1] = {field: value for field, value in message[1].items() if field not in (3, 4)}
        message[1] |= dict(zip((3, 4), self.given or (), strict=False))
        for communicator in message[5]:
            communicator[4] *= self.sized
        return message


def job(given, **settings):
    """Each pair has a communicator before the four have theirs."""
    processes = [Process(rank, 4, given(rank), **settings) for rank in range(4)]
    for one in processes:
        one.collective("allreduce", 10, 5, 6, members=[one.rank | 1, one.rank & 2])
        one.collective("allreduce", 20, 6, 7)
    return processes


def assert_four_ranks(result):
    hosts = [(row["rank"], row["host"]) for row in result["ranks"]]
    assert hosts == [(rank, f"host-of-{rank}") for rank in range(4)]
    assert counts(result) == {("allreduce", 2, 10): 2, ("allreduce", 4, 20): 1}


@pytest.mark.parametrize("sized", [True, False], ids=["sized", "old NCCL"])
@pytest.mark.parametrize(
    "given", [lambda _: None, lambda rank: (1 - rank // 2, 2)], ids=["none", "the parent's"]
)
def test_ranks_come_from_the_largest_communicator(folder, given, sized):
    result = report(simulated.write(folder, job(given, sized=sized)))
    assert_four_ranks(result)
    assert result["world_size"] == 4


@pytest.mark.parametrize("given", [None, (0, 4)])
def test_a_parent_with_gpu_work_is_left_out_and_named(folder, given):
    parent = Process(7, 4, given)
    result = report(simulated.write(folder, [*job(lambda rank: (rank, 4)), parent]))
    assert_four_ranks(result)
    assert warned(result, "Process 107 on host-of-7 is left out")


def test_a_communicator_whose_size_is_in_doubt_is_not_matched(folder):
    result = report(simulated.write(folder, job(lambda rank: (rank, 4), sized=False)[:3]))
    assert result["collectives"] == [] and warned(result, "of unknown size")
