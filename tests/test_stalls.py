"""Real jobs that hang or pause. A stall takes seconds to count as one, so all the jobs start at
once, and each test then looks at its own."""

import re
import subprocess
import tempfile
import time
from contextlib import ExitStack

import pytest
from seam.playing import FLOATS, job, needs_seam, replayer, save
from seam.tape import NCCL_KERNEL
from support.product import (
    AGENT,
    BUILD,
    JOB,
    MPI_SETTINGS,
    MPIRUN,
    counts,
    profile,
    report,
    study,
    text,
    wait_until,
    warned,
    words,
)

SLEEPS, OTHER_SIZE, OTHER_OPERATION, LEAVES, BEFORE_BROADCAST = range(5)
FOR_EVER = 300
NEWS = "gpuprof: (Stalled|The stall)"
ALLREDUCE = ("AllReduce", 1000, FLOATS)


def enqueue(tape, *operations, context=1):
    """A kernel that is never seen to end."""
    plan = tape.ask(*operations, context=context)
    tape.launch_plan(plan)
    tape.report(plan)


def nccl_job(fault):
    """The records of the others' last two allreduces are held back, as CUPTI does in a hang."""
    tapes = job(3)
    for rank, tape in enumerate(tapes):
        for step in range(57):
            if step < 55 or rank == 2:
                tape.group(step, step + 0.5, ALLREDUCE)
            else:
                enqueue(tape, ALLREDUCE)
        fault(rank, tape)
        tape.wait(1000 * FOR_EVER)
    return tapes


def never_comes(rank, tape):
    if rank == 2:
        tape.kernel("save_checkpoint", 60, 61)
    for _ in range(0 if rank == 2 else 5):
        enqueue(tape, ALLREDUCE)


def disagrees(rank, tape):
    enqueue(tape, ("AllReduce", 500, FLOATS) if rank == 2 else ALLREDUCE)


def disagrees_and_connects(rank, tape):
    """Another size may take another algorithm, which NCCL connects before it launches."""
    if rank == 2:
        tape.ask(("AllReduce", 500, FLOATS), connects=True)
    else:
        enqueue(tape, ALLREDUCE)


def connects_without_one(rank, tape):
    """Rank 2's call ends with no kernel, as one of no elements does."""
    tape.ask(("Broadcast", 500, FLOATS), connects=True)
    if rank == 2:
        tape.leave()


def connects_and_launches_nothing(rank, tape):
    tape.ran(NCCL_KERNEL, 58, 59, stream=20)
    if rank == 0:
        tape.ask(("AllGather", 500, FLOATS), connects=True)
        tape.wait(3000)
        tape.leave()


def all_connect(rank, tape):
    tape.ran(NCCL_KERNEL, 58, 59, stream=20)
    tape.ask(("Broadcast", 500, FLOATS), connects=True)


def waits_elsewhere(rank, tape):
    if rank:
        pair = tape.open(rank - 1, 2, unique=0x77 << 40)
    if rank == 2:
        enqueue(tape, ("Recv", 10, FLOATS, 0), context=pair)
    else:
        enqueue(tape, ALLREDUCE)


def all_come(rank, tape):
    enqueue(tape, ALLREDUCE)


MPI_JOBS = {
    "blocking": [2, FOR_EVER, SLEEPS, 0],
    "requests": [2, FOR_EVER, SLEEPS, 1],
    "size": [2, FOR_EVER, OTHER_SIZE, 0],
    "operation": [2, 0, OTHER_OPERATION, 0],
    "leaves": [2, 0, LEAVES, 0],
    "broadcast": [2, FOR_EVER, BEFORE_BROADCAST, 0],
    "pause": [2, 12, SLEEPS, 0],
}
NCCL_JOBS = never_comes, disagrees, waits_elsewhere, all_come
NCCL_JOBS += disagrees_and_connects, connects_without_one
NCCL_JOBS += connects_and_launches_nothing, all_connect


class Job:
    def __init__(self, place, stack, *command):
        self.run, self.log = place / "run", place / "log"
        own = stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuprof-test-"))
        settings = ["env", f"TMPDIR={own}", *(f"{k}={v}" for k, v in MPI_SETTINGS.items())]
        line = words([*settings, *MPIRUN, "-np", 3, AGENT, "-o", self.run, *command])
        log = stack.enter_context(self.log.open("w"))
        self.process = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        stack.enter_context(self.process)
        stack.callback(self.process.terminate)

    def lines(self):
        return [line for line in self.log.read_text().splitlines() if re.match(NEWS, line)]

    def stuck(self):
        """The stalls that the report and top have while the job hangs. The log has each too."""
        wait_until(self.lines)
        rows = report(self.run)["stuck"]
        wait_until(lambda: len(self.lines()) == len(rows), self.log.read_text)
        assert sorted(map(gist, study("top", self.run)["stuck"])) == sorted(map(gist, rows))
        assert self.process.poll() is None
        return rows

    def end(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    with ExitStack() as stack:
        every = {
            name: Job(tmp_path_factory.mktemp(name), stack, JOB, "stall", *numbers)
            for name, numbers in MPI_JOBS.items()
        }
        for fault in NCCL_JOBS if (BUILD / "tests/libcupti.so.13").exists() else ():
            place = tmp_path_factory.mktemp(fault.__name__)
            tapes = save(nccl_job(fault), place / "tapes")
            every[fault.__name__] = Job(place, stack, *replayer(tapes, together=False))
        yield every


def gist(row):
    return row["op"], row["sequence"], row["waiting_ranks"], row["missing_ranks"]


@pytest.mark.parametrize("name", ["blocking", "requests"])
def test_rank_that_never_comes_is_named_while_the_job_hangs_and_after(jobs, name):
    (row,) = jobs[name].stuck()
    assert gist(row) == ("allreduce", 57, [0, 1], [2])
    assert (row["communicator"], row["bytes"], row["mismatched"]) == ("mpi-world", 4000, False)
    (line,) = jobs[name].lines()
    assert "allreduce 57 on mpi-world: ranks 0-1 waiting; rank 2 never came. Rank 2 (" in line
    assert 'last ran "MPI_' in line
    jobs[name].end()
    assert text(jobs[name].run).startswith("Stuck at the end, for ")
    assert [gist(row) for row in report(jobs[name].run)["stuck"]] == [gist(row)]
    assert jobs[name].lines() == [line]


def test_rank_that_skipped_a_collective_is_found_in_finalize(jobs):
    (row,) = jobs["leaves"].stuck()
    jobs["leaves"].end()
    assert gist(row) == ("allreduce", 57, [0, 1], [2])
    assert "has been inside MPI_Finalize for" in row["text"]


@pytest.mark.parametrize(
    ("name", "version"), [("size", "allreduce of 4 bytes"), ("operation", "barrier")]
)
def test_mismatch_is_named(jobs, name, version):
    (row,) = jobs[name].stuck()
    jobs[name].end()
    assert (row["op"], row["sequence"], row["mismatched"]) == ("allreduce", 57, True)
    assert f"ranks 0-1 called allreduce of 4000 bytes; rank 2 called {version}." in row["text"]


def test_hang_behind_a_broadcast_is_named_and_a_latecomer_does_not_clear_it(jobs):
    own = jobs["broadcast"]
    wait_until(own.lines)
    whole = [("allreduce", 57, [0, 1], [2])]
    wait_until(lambda: [gist(row) for row in report(own.run)["stuck"]] == whole)
    time.sleep(1)  # for the log to say more
    (line,) = own.lines()
    own.end()
    assert "Stalled" in line and "allreduce 57" in line


def test_pause_is_a_stall_that_cleared(jobs):
    assert jobs["pause"].process.wait(60) == 0
    result = report(jobs["pause"].run)
    (row,) = result["cleared_stalls"]
    assert (result["stuck"], row["sequence"], row["last_rank"]) == ([], 57, 2)
    assert row["waited_ns"] > 11e9 and counts(result) == {("allreduce", 3, 4000): 60}
    assert "A stall cleared: ranks waited up to" in text(jobs["pause"].run, "--all")
    assert jobs["pause"].lines()[-1].endswith("The stall in allreduce 57 on mpi-world has cleared.")


@needs_seam
def test_nccl_rank_that_never_comes(jobs):
    (row,) = jobs["never_comes"].stuck()
    assert gist(row) == ("allreduce", 57, [0, 1], [2]) and not row["or_later"]
    assert 'last ran "save_checkpoint"' in row["text"]


@needs_seam
@pytest.mark.parametrize("name", ["disagrees", "disagrees_and_connects"])
def test_nccl_mismatch(jobs, name):
    (row,) = jobs[name].stuck()
    assert gist(row) == ("allreduce", 57, [0, 1, 2], []) and row["mismatched"]
    assert "rank 2 called allreduce of 2000 bytes" in row["text"]


@needs_seam
def test_ranks_that_connect_wait_for_one_that_does_not(jobs):
    (row,) = jobs["connects_without_one"].stuck()
    assert gist(row) == ("broadcast", 0, [0, 1], [2]) and "inside" not in row["text"]


@needs_seam
@pytest.mark.parametrize("name", ["all_connect", "connects_and_launches_nothing"])
def test_slow_connecting_is_no_stall(jobs, name):
    jobs["connects_without_one"].stuck()  # which began as long ago
    assert report(jobs[name].run)["stuck"] == [] and not jobs[name].lines()


@needs_seam
def test_chain_through_a_receive_is_followed(jobs):
    collective, message = sorted(jobs["waits_elsewhere"].stuck(), key=gist)
    assert gist(message) == ("recv", 0, [2], [1])
    assert gist(collective) == ("allreduce", 57, [0, 1], [2])
    assert f"itself waits in recv 0 on {message['communicator']}" in collective["text"]


@needs_seam
def test_collective_that_all_came_to_blames_nobody(jobs):
    (row,) = jobs["all_come"].stuck()
    assert gist(row) == ("allreduce", 57, [0, 1, 2], []) and "All have called it" in row["text"]


@needs_seam
def test_mismatch_that_does_not_hang_is_named(folder):
    tapes = job(2)
    for rank, tape in enumerate(tapes):
        for step in range(3):
            tape.group(step + rank / 10, step + 0.5, ("AllReduce", 9 + rank * (step == 1), FLOATS))
    profile(folder, 2, *replayer(save(tapes, folder.with_name("tapes"))))
    result = report(folder)
    assert warned(result, "The first mismatch is allreduce 1 on nccl-") and result["stuck"] == []
    assert warned(result, "rank 0 gave 36 bytes, and rank 1 gave 40")


def test_calls_that_mpi_refuses_take_no_number(folder):
    profile(folder, 2, JOB, "refused")
    assert counts(report(folder)) == {("broadcast", 2, 4): 1}
