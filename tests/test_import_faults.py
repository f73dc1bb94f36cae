"""Traces that are cut off, damaged, too large, or not what they seem."""

import contextlib
import gzip
import os
import pty
import random
import subprocess
import time
import zlib

import pytest
from support import kineto
from support.kineto import Trace, traces, train
from support.product import GPUPROF, blamed, report, run, steady, warned
from support.simulated import MS

ROUNDS = int(os.environ.get("GPUPROF_TEST_FUZZ_ROUNDS", "20"))
OPENING = b'{"traceEvents": [\n'


def refusal(path, folder):
    message = run(GPUPROF, "import", path, "-o", folder, status=1).stderr
    assert not folder.exists()
    assert run(GPUPROF, "report", path, status=1).stderr == message
    return message


@pytest.mark.parametrize("zipped", [False, True])
def test_a_cut_off_trace_gives_what_it_has(folder, zipped):
    every = train(traces(4), 8, late=2)
    every[1].events.sort(key=lambda event: event["cat"] != "user_annotation")
    kineto.write(folder, every)
    data = every[1].text().encode()
    data = data[: data.rindex(b"gemm", 0, data.rindex(b"gemm"))]
    packer = zlib.compressobj(wbits=31)
    stored = packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH) if zipped else data
    (folder / "worker1.json.gz").write_bytes(stored)
    result = report(folder)
    assert warned(result, "worker1.json.gz, line") and warned(result, "cut off")
    assert [row["complete"] for row in result["ranks"]] == [True, False, True, True]
    assert result["left_out"]["collectives"] == 4 and not warned(result, "moved by")
    assert steady(folder)["ranks"][1]["idle_ns"] == 0
    assert blamed(result) == [(2, "host")]


def test_a_trace_with_no_gpu_work_says_so(tmp_path):
    trace = Trace()
    trace.range("aten::mm", 0, 1, "cpu_op")
    result = report(trace.write(tmp_path / "t.json"))
    assert warned(result, "ProfilerActivity.CUDA") and result["ranks"][0]["span_ns"] is None


def test_impossible_times_are_counted(tmp_path):
    (trace,) = train(traces(1))
    for change in {"ts": 0}, {"dur": -1}, {"ts": "soon"}, {"dur": 10**19}, {"ts": 10**15}:
        trace.kernel("bad", 1, 2).update(change)
    result = report(trace.write(tmp_path / "t.json"))
    assert result["left_out"]["records"] == 5 and result["ranks"][0]["span_ns"] < 41 * MS


def test_an_unreadable_file_among_traces_is_named(folder):
    kineto.write(folder, train(traces(2)))
    (folder / "worker1.json.gz").write_bytes(b"")
    result = report(folder)
    assert warned(result, "worker1.json.gz") and warned(result, "Rank 1: no trace")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no JSON"),
        (b"step,loss\n", "line 1, byte 1: this is not JSON"),
        ('{"traceEvents": []}'.encode("utf-16"), "this is not JSON"),
        (b'{"lr": 1}', 'no "traceEvents"'),
        (b"[1, 2]", 'no "traceEvents"'),
        (b'{"traceEvents": {}}', "not a list of objects"),
        (OPENING + b"7]}", 'line 2, byte 19: "traceEvents" is not a list'),
        (OPENING + b'{},\n{"name": oops}]}', "line 3, byte"),
        (OPENING + b"]}", "no operators and no GPU work"),
        (OPENING + b'{"ph": "X", "cat": "v8"}]}', "no event of a kind"),
        (OPENING + b"]} and more", "line 2, byte"),
        (OPENING + b'{"args": ' + b"[" * 10**6, "nested more than 64"),
        (OPENING + b'{"ph": "X", "name": "' + b"x" * 2**19 + b'"}', "longer than 256 KiB"),
        (OPENING + b'{"name": "' + b"x" * 2**24, "longer than 8 MiB"),
        (gzip.compress(OPENING + b"]}")[:-8] + bytes(8), "gzip data is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_with_the_file_and_the_place(tmp_path, folder, data, cause):
    (tmp_path / "bad.json").write_bytes(data)
    message = refusal(tmp_path / "bad.json", folder)
    assert "bad.json" in message and cause in message


@pytest.mark.parametrize(
    ("filler", "cause"),
    [(b" ", "longer than 8 MiB"), (b'{"a":"' + b"x" * 92 + b'"},', "times its")],
)
def test_a_bomb_is_refused(tmp_path, folder, filler, cause):
    member = gzip.compress(filler * (2**24 // len(filler)))
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(OPENING) + member * 200)
    assert cause in refusal(tmp_path / "bomb.gz", folder)


def test_a_file_beyond_the_limit_is_not_read(tmp_path, folder):
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(2**36)
    assert "larger than 64 GiB" in refusal(tmp_path / "huge.json", folder)
    (tmp_path / "huge.json").unlink()


def test_paths_that_hold_no_trace(tmp_path, folder):
    assert "No such file" in refusal(tmp_path / "absent", folder)
    (tmp_path / "notes.json").write_text("{}")
    assert "holds no PyTorch Profiler trace" in refusal(tmp_path, folder)


def another_size(trace):
    trace.header["distributedInfo"] = {"rank": 5, "world_size": 8}


def another_process(trace):
    trace.pid, trace.ahead_ms = 77, 10**6


def another_day(trace):
    del trace.header["distributedInfo"]
    another_process(trace)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (another_size, "from one of 8"),
        (another_process, "of different processes"),
        (another_day, "another job's"),
        (lambda _: None, "overlap in time"),
    ],
)
def test_two_jobs_in_one_folder(tmp_path, folder, change, cause):
    other = Trace(0, 2)
    change(other)
    train([other], 3)[0].write(kineto.write(tmp_path / "both", train(traces(2))) / "x.json")
    message = refusal(tmp_path / "both", folder)
    assert cause in message and "x.json" in message


def test_a_merged_file_that_names_no_ranks(tmp_path, folder):
    first, second = train(traces(2))
    first.events += second.events
    assert "several processes" in refusal(first.write(tmp_path / "t.json"), folder)
    first.events = [event for event in first.events if event["cat"] == "kernel"]
    for event in first.events:
        event["args"]["device"] = 0
    assert "several processes" in refusal(first.write(tmp_path / "t.json"), folder)


def test_a_slow_import_shows_progress_on_a_terminal(tmp_path, folder):
    train(traces(1))[0].write(tmp_path / "first.json")
    os.mkfifo(tmp_path / "slow.json")
    screen, terminal = pty.openpty()
    command = [GPUPROF, "import", "first.json", "slow.json", "-o", folder]
    with subprocess.Popen(command, stderr=terminal) as process:
        os.close(terminal)
        with open(tmp_path / "slow.json", "w") as pipe:
            time.sleep(0.4)
            pipe.write(train(traces(1), start=1000)[0].text())
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as file:
        while more := file.read(4096):
            shown += more
    assert process.returncode == 0
    assert b"\rgpuprof: reading traces: 100%" in shown and b" \rgpuprof: w" in shown


ODD = [None, True, -1, 0, 1, 3, 2**31, 2**47, 2**61, 2**63, -(2**63), 1e300, 0.5, "", "rank 3"]
ODD += ["send", "recv", "all_gather", "kernel", "cpu_op", "ProfilerStep#1", [], [[2**62, 4]], {}]


def spoil(value, chance, rate):
    if chance.random() < rate:
        return chance.choice(ODD)
    if isinstance(value, dict):
        return {key: spoil(inner, chance, rate) for key, inner in value.items()}
    return value


def garble(data, chance):
    for _ in range(chance.choice([0, 0, 0, 1, 5])):
        at, other = chance.randrange(len(data)), chance.randrange(len(data))
        insert = chance.choice([b"", chance.randbytes(1), data[other : other + 200]])
        data = data[:at] + insert + data[at + chance.choice([0, 1, 50]) :]
    return data[: chance.choice([None, None, None, chance.randrange(len(data))])]


def write_odd_job(folder, chance):
    rate = chance.choice([0, 0.003, 0.03])
    for cycle in range(chance.choice([1, 2])):
        every = traces(3)
        every[0].ahead_ms = chance.choice([0, 50, -(10**9)])
        for trace in train(every, start=1000 * cycle, late=1):
            at = 1000 * cycle + 70
            trace.annotated("all_gather", [4, 4], "float", at, at + 1)
            trace.collective(8, at, at + 2, "send" if trace.rank else "recv", [0, 1], Src_Rank=1)
            trace.work("gpu_memcpy", "Memcpy HtoD", at, at + 3, args={"bytes": 8})
            trace.range("aten::mm", at - 1, at + 1, "cpu_op", Input_Dims=[[2, 2]])
            trace.events = [
                {key: spoil(value, chance, rate) for key, value in event.items()}
                for event in trace.events
            ]
            trace.header = {key: spoil(value, chance, rate) for key, value in trace.header.items()}
            path = trace.write(folder / f"{trace.rank}-{cycle}.json")
            if chance.random() < 0.3:
                path.write_bytes(garble(path.read_bytes(), chance))


@pytest.mark.parametrize("seed", range(3))
def test_fuzz(tmp_path, seed):
    """Most telling in a build with sanitizers."""
    chance, read = random.Random(seed), 0
    for number in range(3 * ROUNDS):
        folder = tmp_path / str(number)
        write_odd_job(folder, chance)
        done = run(GPUPROF, "report", folder, status=None)
        assert done.returncode in (0, 1), done.stderr
        if done.returncode:
            assert done.stderr.startswith(f"gpuprof: {folder}") and done.stderr.count("\n") == 1
            continue
        read += 1
        for row in report(folder)["ranks"] + steady(folder)["ranks"]:
            assert all(row[key] is None or row[key] >= 0 for key in row if key.endswith("_ns"))
        run(GPUPROF, "export", folder, "-o", tmp_path / "timeline")
    assert read > ROUNDS / 2
