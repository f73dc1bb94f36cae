"""What the pieces of a run come to when they are put together again."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from pytest import approx
from seam.playing import FLOATS, job, needs_seam, replay, replayer, save
from seam.tape import DEVICE_STATIC
from support.launching import ahead, runs, together
from support.product import (
    AGENT,
    GPUPROF,
    JOB,
    MPIRUN,
    blamed,
    counts,
    own_process,
    profile,
    report,
    run,
    started,
    wait_until,
    warned,
)

UNTIL_STOPPED = JOB, "until", 0, 10


def size_of(folder):
    return sum(file.stat().st_size for file in folder.glob("sources/*"))


def test_a_mistyped_program_leaves_nothing(scratch):
    run(AGENT, "./absent", status=127)
    assert not os.listdir() and not os.listdir(scratch)


@pytest.mark.parametrize("flags", [[], ["-o", "run"]], ids=["no option", "one name"])
def test_two_jobs_at_once_in_one_folder_stay_apart(flags, scratch):
    def command(steps):
        (scratch / str(steps)).mkdir()  # two mpiruns race to make one session folder
        launcher = "env", f"TMPDIR={scratch}/{steps}", *MPIRUN, "-np", 2
        return *launcher, AGENT, *flags, JOB, "steps", steps, 10

    together(command(30), command(40))
    results = [report(folder) for folder in runs()]
    assert sorted(counts(result)["allreduce", 2, 4000] for result in results) == [30, 40]
    assert all(result["complete"] and len(result["ranks"]) == 2 for result in results)


def test_spools_alone_give_the_report_of_a_delivered_run(folder, scratch):
    def gist(result):
        records = [row["records"] for row in result["ranks"]]
        return result["complete"], records, counts(result), result["steps"]["found"], blamed(result)

    program = JOB, "steps", 20, 10, 1, 40
    profile("delivered", 3, *program)
    Path("file").touch()
    profile("file/run", 3, *program)
    run(GPUPROF, "import", *scratch.glob("gpuprof-spool-*"), "-o", folder)
    assert gist(report(folder)) == gist(report("delivered"))
    assert blamed(report(folder)) == [(1, "compute")]


def test_a_live_or_finished_run_is_not_taken_over(folder):
    command = GPUPROF, "collect", "-o", folder, "--listen", "127.0.0.1:0"
    with started(*command) as first:
        wait_until((folder / "manifest").exists)
        assert "never overwritten" in run(*command, status=1).stderr
        run(AGENT, "-o", folder, JOB, "steps", 3)
        assert first.wait(30) == 0
    assert "never overwritten" in run(*command, status=1).stderr
    assert counts(report(folder)) == {("allreduce", 1, 4000): 3}


def test_a_rank_that_meets_only_the_second_aggregator_is_on_the_first_ones_clock(folder):
    def collect(seconds):
        command = GPUPROF, "collect", "-o", folder, "--listen", "127.0.0.1:0"
        return started(*ahead(seconds), *command)

    def await_probes():
        for _ in range(8):  # frames; a status is among any six
            before = size_of(folder)
            wait_until(lambda before=before: size_of(folder) > before)

    with collect(1000) as first:
        wait_until((folder / "manifest").exists)
        with started(AGENT, "-o", folder, *UNTIL_STOPPED) as early:
            await_probes()
            os.kill(own_process("gpuprof", folder), signal.SIGKILL)
            first.wait(30)
            with collect(5000) as second:
                assert "carrying on" in second.stderr.readline()
                await_probes()
                run(AGENT, "-o", folder, JOB, "steps", 30, 10)
                Path("stop").touch()
                assert early.wait(30) == second.wait(30) == 0
    one, other = (row["clock"] for row in report(folder)["ranks"])
    bound = one["error_ns"] + other["error_ns"]
    assert one["offset_ns"] == approx(other["offset_ns"], abs=bound, rel=0)
    assert one["offset_ns"] == approx(-(10**12), abs=10**8, rel=0)


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_damage_to_a_real_run_is_named_and_a_copy_mends_it(folder, damage):
    run(AGENT, "-o", "whole", JOB, "steps", 60, 10)
    (file,) = Path(shutil.copytree("whole", folder)).glob("sources/*")
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0x10
    file.write_bytes(data[: len(data) // 2] if damage == "cut" else data)
    result = report(folder)
    assert warned(result, file.name) or warned(result, "stops before")
    assert result["ranks"][0]["records"]["stored"] > 0
    run(GPUPROF, "import", "whole", "-o", folder)
    mended, whole = report(folder), report("whole")
    assert all(mended[key] == whole[key] for key in ("ranks", "collectives", "warnings"))


@needs_seam
def test_a_killed_rank_keeps_gpu_work_that_filled_no_buffer(folder):
    """The GPU's side is a simulated tape."""
    (tape,) = tapes = job(1)
    for step in range(10):
        tape.kernel("gemm", step, step + 0.5)
    tape.wait(60_000)
    with started(AGENT, "-o", folder, *replayer(save(tapes, Path("tapes")))) as agent:
        wait_until(lambda: size_of(folder) and report(folder)["kernels"])
        agent.kill()
    result = report(folder)
    assert result["kernels"][0]["launches"] == 10 and not result["ranks"][0]["complete"]


@needs_seam
@pytest.mark.parametrize("first_kernel_ms", [300, 1300])
def test_the_variables_of_a_module_do_not_swell_what_a_killed_rank_loses(folder, first_kernel_ms):
    """A simulated tape, with as many static variables as NCCL's kernels have."""
    (tape,) = tapes = job(1)
    tape.kernel("set-up", 0, 1)
    tape.wait(2)
    for _ in range(1300):
        tape.add(memory=8, kind=DEVICE_STATIC)
    tape.wait(first_kernel_ms)
    for number in range(10):
        tape.kernel("slow", first_kernel_ms + number, first_kernel_ms + number + 1)
    tape.wait(first_kernel_ms + 10)
    tape.add(buffer_size=2048)
    assert sum(row["launches"] for row in replay(folder, tapes)["kernels"]) == 11


@needs_seam
def test_kernels_keep_their_names_through_a_drainers_death(folder):
    """The GPU's side is a simulated tape."""
    (tape,) = tapes = job(1)
    for step in range(80):
        tape.wait(at := 25 * step)
        tape.kernel("early" if step < 20 else "late", at, at + (10 if step < 20 else 15))
        tape.group(at + 16, at + 20, ("AllReduce", 1000, FLOATS))
    with started(AGENT, "-o", folder, *replayer(save(tapes, Path("tapes")))) as agent:
        wait_until(lambda: size_of(folder) > 2500)
        os.kill(own_process("gpuprof-drainer", folder), signal.SIGKILL)
        assert "taken over" in agent.communicate(timeout=60)[1]
    result = report(folder)
    records = result["ranks"][0]["records"]
    assert result["complete"] and records["produced"] == 3 * 80
    kernels = {row["name"]: row for row in result["kernels"]}
    assert kernels["early"]["launches"] + kernels["late"]["launches"] >= 80 - records["dropped"]
    for name, ms in ("early", 10), ("late", 15):
        assert kernels[name]["time_ns"] == approx(kernels[name]["launches"] * ms * 10**6, rel=0.01)


def stop_after(agent, steps, more):
    goal = steps.stat().st_size + more
    wait_until(lambda: steps.stat().st_size > goal)
    Path("stop").touch()
    assert agent.wait(60) == 0


def test_a_window_that_closed_just_before_its_drainer_died_stays_closed(folder):
    """A drainer sends word of that with its next batch, up to 250 ms later."""
    steps = Path("steps-0")
    with started(AGENT, "-o", folder, "--duration=2.1", *UNTIL_STOPPED) as agent:
        due = time.monotonic() + 2.16
        wait_until(steps.exists)
        drainer = own_process("gpuprof-drainer", folder)
        time.sleep(max(0, due - time.monotonic()))
        os.kill(drainer, signal.SIGKILL)
        stop_after(agent, steps, 60)
    assert sum(row["time_ns"] for row in report(folder)["windows"]) < 2.3e9


def test_windows_and_tallies_go_on_through_a_drainers_death(folder):
    with started(AGENT, "-o", folder, "--duration=0.2", "--every=1", *UNTIL_STOPPED) as agent:
        steps = Path("steps-0")
        wait_until(lambda: steps.exists() and steps.stat().st_size > 250)
        os.kill(own_process("gpuprof-drainer", folder), signal.SIGKILL)
        stop_after(agent, steps, 130)
    result = report(folder)
    (tally,) = result["tallies"]
    assert steps.stat().st_size - 130 <= tally["count"] <= steps.stat().st_size
    assert len(result["windows"]) >= 4 and warned(result, "a drainer had not reported")
