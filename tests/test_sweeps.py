"""gpuprof-sweep, with real MPI jobs."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.product import BUILD, GPUPROF, JOB, TRAIN_CPU, run, setup_of, wait_until, words

SWEEP = BUILD / "bin/gpuprof-sweep"
SHARING = "--launcher-arg=--oversubscribe", "--launcher-arg", "--bind-to", "--launcher-arg", "none"
TRAIN = TRAIN_CPU, "--steps=10", "--width=64"
PAIR = "--ranks=2", "--config=a", "--config=b"
OUT = Path("a sweep")
INTERRUPTIBLE = "env", "--default-signal=INT"  # tests run in the background would ignore it


def sweep(*arguments, program=SWEEP, **options):
    return run(program, "-o", OUT, *SHARING, *arguments, **options)


def study():
    return json.loads((OUT / "report.json").read_text())


def column(key):
    return {row["name"]: row[key] for row in study()["configurations"]}


def test_rank_counts_run_in_three_rounds_and_end_in_the_scaling_report():
    done = sweep("--ranks", "1,2", "--work-per-step=64", *TRAIN, "--batch={64/ranks}")
    by_age = sorted(OUT.glob("runs/*/manifest"), key=lambda path: path.stat().st_mtime_ns)
    rounds = [f"ranks-{ranks}-{turn}" for turn in (1, 2, 3) for ranks in (1, 2)]
    assert [path.parent.name for path in by_age] == rounds
    assert column("runs") == {"1 rank": 3, "2 ranks": 3}
    assert setup_of(OUT / "runs/ranks-2-3")["command"].endswith("--batch=32")
    assert "strong scaling" in done.stdout and done.stdout == (OUT / "report.txt").read_text()
    assert (OUT / "report.html").exists() == ("--html" in run(GPUPROF, "scaling", "-h").stdout)


def test_configurations_differ_in_flags_variables_and_work():
    every = "--ranks=2", "--replicates=1", "--env=NCCL_PROTO=LL", "--work-per-step={16*ranks}"
    large = "--config", "large batch", "--arg", "--batch=32", "--work-per-step", 64
    tree = "--config=tree", "--env", "NCCL_ALGO=Tree"
    sweep(*every, "--config=plain", *large, *tree, "--", *TRAIN, "--batch=16")
    assert column("work_per_step") == {"plain": 32, "large batch": 64, "tree": 32}
    assert column("verdict")["plain"] == "baseline"
    algorithms = [row["value"] for row in study()["setup"] if row["setting"] == "NCCL_ALGO"]
    assert algorithms == [None, None, "Tree"]
    setup = setup_of(OUT / "runs/large batch-1")
    assert setup["command"].endswith("--batch=16 --batch=32") and setup["NCCL_PROTO"] == "LL"


def test_words_reach_the_program_as_they_were_given():
    awkward = ["two  words", "", "$(touch made) `touch made`", "*", "it's", '{"a": 1}', "&\\"]
    script = f'printf "%s\\n" "$SAID" "$@" >>words && exec {JOB} steps 10 1'
    changes = "--config=a", "--arg=x{ranks} {3*ranks}", "--config=b", f"--env=SAID={awkward[2]}"
    sweep("--ranks=2", "--replicates=1", *changes, "sh", "-c", script, "-", *awkward)
    expected = ["", *awkward, "x2 6"] * 2 + [awkward[2], *awkward] * 2
    assert Path("words").read_text().splitlines() == expected and not Path("made").exists()


def test_runs_that_fail_are_named_and_the_rest_are_reported():
    script = f'eval "$FIRST"; exec {JOB} steps 10 1'
    configs = ["--config=broken", "--env=FIRST=echo no data >&2; exit 3", "--config=a"]
    configs += ["--config=hung", "--env=FIRST=exec sleep 60", "--config=b"]
    configs += ["--config=stepless", f"--env=FIRST=exec {JOB} steps 1 1"]
    done = sweep(
        "--ranks=2", "--replicates=1", "--timeout=5", *configs, "sh", "-c", script, status=1
    )
    assert column("runs") == {"a": 1, "b": 1} and "no data" in done.stderr
    for phrase in (
        "broken-1 failed and is left out: it ended with status 3",
        "hung-1 failed and is left out: it took more than 5 s",
        "stepless-1 failed and is left out: no step was recorded",
        "broken has no run left, so the baseline is a",
    ):
        assert phrase in (OUT / "report.txt").read_text()


def test_a_program_that_records_nothing_gives_no_report():
    done = sweep(*PAIR, "--replicates=1", "true", status=1)
    assert "nothing is left to compare" in done.stderr and not done.stdout


def test_ctrl_c_ends_the_job_and_the_sweep():
    command = SWEEP, "-o", OUT, *SHARING, *PAIR, "sh", "-c", "touch pid-$$; exec sleep 60"
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(words([*INTERRUPTIBLE, *command]), **options) as process:
        wait_until(lambda: len(list(Path().glob("pid-*"))) == 2)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=20)[1]
    assert process.returncode == -signal.SIGINT and "stopped by SIGINT" in said
    assert os.listdir(OUT / "logs") == ["a-1.log"]
    for rank in Path().glob("pid-*"):
        assert run("ps", "-o", "stat=", rank.name[4:], status=None).stdout[:1] in ("", "Z")


def test_a_copy_finds_gpuprof_on_the_path_and_overwrites_nothing(monkeypatch):
    copy = shutil.copy(SWEEP, "./copy")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert "nor on the PATH" in sweep(*PAIR, *TRAIN, program=copy, status=1).stderr
    monkeypatch.setenv("PATH", str(BUILD / "bin"), prepend=os.pathsep)
    first = sweep(*PAIR, "--replicates=1", *TRAIN, program=copy).stdout
    assert "exists" in sweep(*PAIR, *TRAIN, program=copy, status=1).stderr
    assert first == (OUT / "report.txt").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--ranks 1,2", "name a program"),
        ("true", "with --ranks"),
        ("--ranks", "lacks its value"),
        ("--ranks 1,0 true", "not '1,0'"),
        ("--ranks 2 true", "needs two"),
        ("--ranks 2,2 true", "ranks-2 is given twice"),
        ("--ranks 1,2 --replicate 2 true", "no option --replicate"),
        ("--ranks 1,2 --timeout 1m true", "not '1m'"),
        ("--ranks 1,2 --weak --strong true", "one of --weak and --strong"),
        ("--ranks 1,2 --env NCCL_ALGO true", "NAME=VALUE"),
        ("--ranks 1,3 true {64/ranks}", "3 ranks do not divide 64"),
        ("--ranks 1,2 true {ranks*64}", "write {ranks}, {N*ranks}"),
        ("--ranks 1,2 --work-per-step many true", "not 'many'"),
        ("--ranks 1,2 --config a --config b true", "vary one thing"),
        ("--ranks 2 --config per-token=1 --config per-token=8 true", "leave out the ="),
        ("--ranks 2 --config a --config ../b true", "no /"),
        ("--ranks 2 --config a --config b --work-per-step 8 true", "a has none"),
    ],
)
def test_misuse_is_named_before_anything_runs(arguments, cause):
    assert cause in sweep(*arguments.split(), status=2).stderr and not OUT.exists()
