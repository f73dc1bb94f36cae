"""`gpuprof report --csv` gives the tables of the JSON report."""

import csv
import io

import pytest
from support.names import AWKWARD, awkward_job
from support.product import GPUPROF, ROOT, run, steady
from support.simulated import write
from support.training import Loop


def table(folder, name, *flags):
    printed = run(GPUPROF, "report", folder, "--csv", name, *flags).stdout
    return list(csv.DictReader(io.StringIO(printed), strict=True))


def table_names():
    said = run(GPUPROF, "report", "absent", "--csv", "nonsense", status=2).stderr
    assert "'nonsense' is not a table" in said
    return said.split("the tables are: ")[1].strip().split(", ")


def look_up(value, dotted):
    for key in dotted.split("."):
        value = value[key]
    return value


def agrees(cell, value):
    if value is None or isinstance(value, bool):
        return cell == {None: "", True: "true", False: "false"}[value]
    return type(value)(cell) == value


@pytest.fixture
def trained(folder):
    loop = Loop()
    for step in range(20):
        loop.idle(30 * (step == 9))
        with loop.range(f"step {step}"):
            loop.step()
    return write(folder, loop.ranks)


@pytest.mark.parametrize("flags", [(), ("--all",), ("--steps", "3-5")])
def test_every_table_is_that_of_the_json(trained, flags):
    result, filled = steady(trained, *flags), set()
    for name in table_names():
        expected = result if name == "run" else look_up(result, name)
        expected = [expected] if isinstance(expected, dict) else expected or []
        for row, wanted in zip(table(trained, name, *flags), expected, strict=True):
            assert row.pop("simulated") == "true"
            assert all(agrees(cell, look_up(wanted, key)) for key, cell in row.items()), name
            filled.add(name)
    assert filled >= {"run", "ranks", "collectives", "kernels", "steps", "steps.each"}


def test_the_last_part_of_a_name_is_enough(trained):
    assert table(trained, "outliers") == table(trained, "steps.outliers") != []


def test_a_real_run_is_not_labelled_simulated():
    rows = table(ROOT / "tests/runs/1-mpi", "ranks")
    assert [row["rank"] for row in rows] == ["0", "1"]
    assert "simulated" not in rows[0]


def test_warnings_go_to_stderr(trained):
    done = run(GPUPROF, "report", trained, "--csv", "ranks")
    assert "This run is simulated" in done.stderr
    assert len(done.stdout.splitlines()) == 3


def test_json_and_csv_exclude_each_other():
    assert "not both" in run(GPUPROF, "report", "x", "--csv=ranks", "--json", status=2).stderr


def test_names_stay_text_and_negative_numbers_stay_numbers(folder):
    job = awkward_job()
    job[0].offset_ns = -5000
    write(folder, job)
    guarded = {"'" * (name.strip()[0] in "=+-@") + name for name in AWKWARD.values()}
    assert {row["name"] for row in table(folder, "kernels")} == guarded
    (rank,) = table(folder, "ranks")
    assert (rank["host"], rank["clock.offset_ns"]) == ('\'="host"', "-5000")
    assert rank["overlap_pct"] == ""
