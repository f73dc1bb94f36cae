"""Whatever becomes of the profile, the program runs as it would have."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.product import AGENT, GPUPROF, JOB, counts, report, run, started, text, wait_until

COUNT_SIGNALS = """
import signal, time
got = []
signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
print("ready", flush=True)
while not got:
    time.sleep(0.01)
time.sleep(0.3)
print(len(got))
"""

REUSE_DESCRIPTORS = """
import ctypes, os
mpi = ctypes.CDLL("libmpi.so", ctypes.RTLD_GLOBAL)
find = ctypes.CDLL(None).dlvsym
find.restype = ctypes.CFUNCTYPE(ctypes.c_int)
find(None, b"MPI_Init", b"GPUPROF")(None, None)
find(None, b"MPI_Finalize", b"GPUPROF")()
for number in range(3, 64):
    os.dup2(1, number)
if os.fork() == 0:
    for number in range(3, 64):
        os.write(number, b".")
    os._exit(0)
os.wait()
"""


@pytest.mark.parametrize(("ending", "status"), [("exit 7", 7), ("kill -TERM $$", -signal.SIGTERM)])
def test_it_ends_as_its_program_ended(ending, status):
    assert run(AGENT, "sh", "-c", ending, status=None).returncode == status


def test_input_output_and_arguments_are_the_programs():
    done = run(AGENT, "sh", "-c", 'cat; printf "[%s]" "$@"', "sh", "-o", "a b", "", input="fed ")
    assert done.stdout == "fed [-o][a b][]"


def test_a_missing_program_is_named():
    assert "cannot run ./absent: No such file" in run(AGENT, "./absent", status=127).stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once(send):
    command = [AGENT, sys.executable, "-c", COUNT_SIGNALS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as agent:
        assert agent.stdout.readline() == b"ready\n"
        send(agent.pid, signal.SIGUSR1)
        assert agent.communicate(timeout=30)[0] == b"1\n"
    assert agent.returncode == 0


def test_a_child_keeps_a_file_that_took_the_tracers_descriptor(folder):
    assert run(AGENT, "-o", folder, sys.executable, "-c", REUSE_DESCRIPTORS).stdout == "." * 61
    assert report(folder)["ranks"][0]["records"]["stored"] == 2


def test_a_program_with_nothing_to_trace_is_told_so(folder):
    run(AGENT, "-o", folder, "true")
    assert "Nothing was recorded" in text(folder)
    assert report(folder)["world_size"] is None


def test_options_are_also_variables(folder, monkeypatch):
    monkeypatch.setenv("GPUPROF_OUTPUT", str(folder))
    monkeypatch.setenv("GPUPROF_LABEL", "loses")
    monkeypatch.setenv("GPUPROF_NO_SUMMARY", "1")
    assert "compute" not in run(AGENT, "--label", "wins", JOB, "steps", 1).stderr
    assert report(folder)["label"] == "wins"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "name a program"),
        (["--bogus", "true"], "unknown option --bogus"),
        (["--ring-mib", "big", "true"], "--ring-mib: 'big' is not a whole number"),
        (["--aggregator", "127.0.0.1:1", "true"], "--key"),
        (["--aggregator", "nowhere", "--key", "k", "true"], "HOST:PORT"),
    ],
)
def test_misuse_names_its_cause(flags, cause):
    assert cause in run(AGENT, *flags, status=2).stderr


def test_an_unwritable_folder_loses_nothing(folder, scratch):
    Path("file").touch()
    assert "file/run" in run(AGENT, "-o", "file/run", JOB, "steps", 9).stderr
    (spool,) = scratch.glob("gpuprof-spool-*")
    for _ in range(2):
        run(GPUPROF, "import", spool, "-o", folder)
        assert counts(report(folder)) == {("allreduce", 1, 4000): 9}


@pytest.mark.parametrize("name", ["Zoë's $run (2)", "-run"])
def test_the_last_line_can_be_pasted_into_a_shell(name):
    said = run(AGENT, "--no-summary", "-o", name, JOB, "steps", 3).stderr
    _, _, folder = shlex.split(said.split("run: ")[-1])
    assert counts(report(folder)) == {("allreduce", 1, 4000): 3}


def test_agents_that_are_given_one_aggregator_are_one_job(folder, scratch):
    for _ in range(2):
        run(AGENT, "--aggregator=127.0.0.1:1", "--key=absent", JOB, "steps", 3)
    run(GPUPROF, "import", *scratch.glob("gpuprof-spool-*"), "-o", folder)
    assert len(list(folder.glob("sources/*"))) == 2


def test_the_spools_of_two_jobs_are_not_mixed(folder, scratch):
    Path("file").touch()
    run(AGENT, "-o", "file/run", JOB, "steps", 9)
    (own,) = scratch.glob("gpuprof-spool-*")
    run(AGENT, "-o", "file/run", JOB, "steps", 5)
    (other,) = set(scratch.glob("gpuprof-spool-*")) - {own}
    assert "different jobs" in run(GPUPROF, "import", own, other, "-o", folder, status=1).stderr
    assert not folder.exists()
    run(GPUPROF, "import", own, "-o", folder)
    assert "--any-job" in run(GPUPROF, "import", other, "-o", folder, status=1).stderr
    assert f"{other} is left out" in run(GPUPROF, "import", other, own, "-o", folder).stderr
    assert counts(report(folder)) == {("allreduce", 1, 4000): 9}
    run(GPUPROF, "import", "--any-job", other, "-o", folder)
    assert len(list(folder.glob("sources/*"))) == 2


@pytest.fixture
def collector(folder):
    with started(GPUPROF, "collect", "-o", folder, "--listen", "127.0.0.1:0") as process:
        wait_until((folder / "manifest").exists)
        yield process
        process.send_signal(signal.SIGCONT)


def test_a_stalled_aggregator_gets_everything_later(folder, collector):
    with started(AGENT, "-o", folder, JOB, "flood", 20_000, 30, 50) as agent:
        wait_until(lambda: list((folder / "sources").iterdir()))
        collector.send_signal(signal.SIGSTOP)
        assert "burst 29" in agent.communicate(timeout=60)[0]
    collector.send_signal(signal.SIGCONT)
    assert collector.wait(30) == 0
    result = report(folder)
    records = result["ranks"][0]["records"]
    assert result["complete"] and records["stored"] + records["dropped"] == 600_002


def test_a_dead_aggregator_leaves_a_spool_to_import(folder, collector, scratch):
    with started(AGENT, "-o", folder, JOB, "steps", 100, 15) as agent:
        wait_until(lambda: list((folder / "sources").iterdir()))
        collector.kill()
        assert "gpuprof import" in agent.communicate(timeout=60)[1]
    assert agent.returncode == 0
    assert not report(folder)["ranks"][0]["complete"]
    run(GPUPROF, "import", *scratch.glob("gpuprof-spool-*"), "-o", folder)
    result = report(folder)
    assert result["complete"] and result["warnings"] == []
    assert counts(result) == {("allreduce", 1, 4000): 100}
