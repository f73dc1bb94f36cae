"""The database is as docs/export.md has it, and its example queries agree with the report."""

import re

import pytest
from pytest import approx
from support.exports import REAL_GPU_RUN, export, overlapping_job, select
from support.names import AWKWARD, awkward_job
from support.product import JOB, ROOT, profile, report, steady
from support.simulated import MS, ranks, write

MANUAL = (ROOT / "docs/export.md").read_text()
KERNELS, WAITS, STEP_TIME = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture
def database(tmp_path):
    return tmp_path / "run.sqlite"


def waits(rows):
    return [(row["rank"], row["wait_ns"]) for row in rows]


def test_the_schema_is_the_documented_one(database):
    export(REAL_GPU_RUN, database)
    rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", MANUAL.split("## SQLite")[1], re.MULTILINE)
    documented = {table: re.findall(r"`(\w+)`", columns) for table, columns in rows}
    tables = select(database, "select name from sqlite_master where type != 'index'")
    assert documented == {
        table: [row[1] for row in select(database, f"pragma table_info({table})")]
        for (table,) in tables
        if table not in ("work_rows", "names")
    }
    assert select(database, "pragma user_version") == [(1,)]
    assert select(database, "pragma integrity_check") == [("ok",)]
    assert select(database, "select simulated, world_size from run") == [(0, 2)]
    assert select(database, "select count(distinct rank) from gaps") == [(2,)]


def test_the_examples_on_a_real_gpu_run(database):
    steps = steady(REAL_GPU_RUN)["steps"]
    export(REAL_GPU_RUN, database, "--steps", f"{steps['first']}-{steps['last']}")
    result = steady(REAL_GPU_RUN)
    kernels = {row["name"]: (row["launches"], row["time_ns"]) for row in result["kernels"]}
    longest = select(database, KERNELS)
    assert len(longest) == len(kernels) == 3
    assert all(kernels[name] == (count, time_ns) for name, count, time_ns in longest)
    assert select(database, STEP_TIME) == [(steps["count"], approx(steps["mean_ns"], abs=1))]
    export(REAL_GPU_RUN, database)
    assert select(database, WAITS) == waits(report(REAL_GPU_RUN)["ranks"])


def test_a_real_mpi_run(folder, database):
    profile(folder, 3, JOB, "steps", 25, 1)
    export(folder, database)
    rows = report(folder)["ranks"]
    assert select(database, WAITS.replace("nccl", "mpi")) == waits(rows)
    assert select(database, "select count(*) from mpi_calls group by rank") == [
        (row["records"]["stored"],) for row in rows
    ]
    assert select(
        database,
        "select name, kind, count(distinct match_key), count(*) from collectives "
        "join mpi_calls using (id) group by name",
    ) == [("MPI_Allreduce", "blocking", 25, 75)]


def test_keys_join_members_and_the_ends_of_messages(folder, database):
    job = ranks(3)
    for rank in job:
        rank.replay([100, 200], rank.rank, 5)
        rank.collective("allreduce", 0, 6, 7)
        rank.copy(1, 0, 7, 8)
    for rank, op, peer in (job[1], "send", 1), (job[2], "recv", 0):
        rank.enqueue(op, 64, 8, members=(1, 2), peer=peer)
        rank.kernel("ncclDevKernel_SendRecv", 8, 9)
    export(write(folder, job), database)
    assert select(
        database,
        "select bytes, count(distinct rank) from collectives join (select id from work) using (id) "
        "group by match_key order by bytes",
    ) == [(None, 3), (64, 2), (100, 3), (200, 3)]
    messages = "select rank, op, peer from collectives where peer is not null order by rank"
    assert select(database, messages) == [(1, "send", 2), (2, "recv", 1)]
    assert select(database, "select distinct bytes from work") == [(None,)]
    assert select(database, WAITS) == [(0, 2 * MS), (1, MS), (2, 0)]


def test_ranks_and_steps_cut_it(folder, database):
    export(write(folder, overlapping_job()), database, "--ranks=1", "--steps=3-4")
    for table, count in ("work", 3), ("collectives", 1), ("steps", 1):
        query = f"select rank, step, count(*) from {table} group by 1, 2"
        assert select(database, query) == [(1, 3, count), (1, 4, count)]
    assert select(database, "select first_step, last_step, simulated from run") == [(3, 4, 1)]
    assert select(database, "select count(*) from warnings where text like '%simulated%'") == [(1,)]


def test_names_stay_text(folder, database):
    export(write(folder, awkward_job()), database)
    names = list(AWKWARD.values())
    work = select(database, "select name, range_name from work order by id")
    assert work == list(zip(names, names, strict=True))
    assert [name for (name,) in select(database, "select name from ranges")] == names
    assert select(database, "select host from ranks") == [('="host"',)]
