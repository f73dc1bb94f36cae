"""Simulated PyTorch Profiler traces, in the forms that people have them."""

import gzip
import json
import random

import pytest
from support import kineto
from support.kineto import Trace, traces, train
from support.product import GPUPROF, blamed, counts, report, run, slices, steady, warned
from support.simulated import MS

SIZES = {("allreduce", 4, 4 * 10**6): 4, ("allreduce", 4, 8 * 10**6): 4}


def figures(result):
    keys = "rank span_ns compute_ns comm_ns wait_ns caused_wait_ns".split()
    ranks = [[row[key] for key in keys] for row in result["ranks"]]
    return ranks, counts(result), blamed(result), result["steps"]["mean_ns"]


@pytest.fixture
def job():
    return train(traces(4), late=2)


@pytest.fixture
def plain(tmp_path):
    return figures(report(kineto.write(tmp_path / "plain", train(traces(4), late=2))))


def test_a_folder_of_traces_is_a_run(folder, job):
    result = report(kineto.write(folder, job))
    assert counts(result) == SIZES
    assert blamed(result) == [(2, "host")]
    assert [row["wait_ns"] for row in result["ranks"]] == [20 * MS, 20 * MS, 0, 20 * MS]
    assert [row["device"] for row in result["ranks"]] == [f"GPU kind {i}" for i in range(4)]
    assert result["collectives"][0]["busbw_gb_per_s"] == 6
    assert [row["range_number"] for row in result["steps"]["each"]] == [1, 2, 3, 4]
    assert result["imported"] and result["complete"] and result["hosts"] is None
    assert result["warnings"] == ["This run is simulated. Its figures are not measurements"]
    assert len([one for one in slices(folder) if one.name == "gemm"]) == 16


def test_import_keeps_the_same_run_and_overwrites_nothing(tmp_path, folder, job):
    given = kineto.write(tmp_path / "given", job)
    assert "4 ranks" in run(GPUPROF, "import", *given.iterdir(), "-o", folder).stderr
    kept = report(folder)
    assert kept | {"path": None} == report(given) | {"path": None}
    for target in folder, given:
        assert "not empty" in run(GPUPROF, "import", given, "-o", target, status=1).stderr
    assert report(folder) == kept


def test_times_keep_every_nanosecond(tmp_path):
    trace = Trace()
    trace.ahead_ms = 1_700_000_000_000  # since 1970, so the base is not added
    trace.kernel("a", 0.000001, 0.000004)
    trace.kernel("b", 0.000011, 0.000012)
    (row,) = report(trace.write(tmp_path / "trace.json"))["ranks"]
    assert (row["span_ns"], row["compute_ns"]) == (11, 4)


def respell(event):
    old = {"kernel": "Kernel", "cuda_runtime": "Runtime", "user_annotation": "Operator"}
    on_gpu = event["args"].pop("stream", None)
    event |= {"cat": old[event["cat"]], "tid": f"stream {on_gpu}" if on_gpu else str(event["tid"])}


def from_zero(event):
    event["ts"] -= kineto.START_US


def with_exponents(event):
    event |= {key: f"@{event[key]:E}@" for key in ("ts", "dur")}


@pytest.mark.parametrize("change", [respell, from_zero, with_exponents])
def test_other_spellings(folder, job, plain, change):
    for trace in job:
        random.Random(0).shuffle(trace.events)
        for event in trace.events:
            change(event)
    assert figures(report(kineto.write(folder, job))) == plain


def test_files_as_people_keep_them(folder, job, plain):
    job[0].write(folder / "a.json")
    job[0].write(folder / "a.json.gz")
    (folder / "b.JSON").write_bytes(b"\xef\xbb\xbf" + job[1].text().replace("\n", "\r\n").encode())
    (folder / "c.json").write_bytes(gzip.compress(job[2].text().encode()))
    (folder / "d.pt.trace.json.gz").write_text(job[3].text())
    (folder / "config.json").write_text('{"lr": [1, {"name": 2}]}')
    (folder / "log.json").write_text('{"step": 1}\n{"step": 2}\n')
    (folder / "._a.json").write_bytes(b"\0\5\26\7")
    Trace(0, 9).write(folder / "older" / "a.json")
    result = report(folder)
    assert figures(result) == plain
    assert warned(result, "a.json.gz repeats") and len(result["warnings"]) == 2


@pytest.mark.parametrize("mark", ["args", "pid", "label"])
def test_several_ranks_in_one_file(tmp_path, job, plain, mark):
    merged = Trace()
    del merged.header["distributedInfo"]
    for trace in job:
        for event in trace.events:
            if mark == "args":
                event["args"]["rank"] = trace.rank
            elif mark == "pid":
                event["pid"] = f"rank{trace.rank}: {event['pid']}"
        merged.events += trace.events
        for pid in (trace.pid, trace.device) * (mark == "label"):
            label = {"name": f"RANK {trace.rank} - x"}
            merged.events.append({"ph": "M", "name": "process_name", "pid": pid, "args": label})
    assert figures(report(merged.write(tmp_path / "all.json"))) == plain


def test_an_operators_argument_is_no_rank(tmp_path):
    (trace,) = train(traces(1))
    trace.range("svd", 1, 2, "cpu_op", rank=5)
    assert [row["rank"] for row in report(trace.write(tmp_path / "t.json"))["ranks"]] == [0]


def test_ranks_from_names_or_from_their_order(tmp_path, job, plain):
    for trace in job:
        del trace.header["distributedInfo"]
        trace.write(tmp_path / "named" / f"{9 - trace.rank}_rank-{trace.rank}.json")
        trace.write(tmp_path / "bare" / f"n{8 + trace.rank}_{trace.pid}.17.pt.trace.json")
    named, bare = report(tmp_path / "named"), report(tmp_path / "bare")
    assert figures(named) == figures(bare) == plain
    assert warned(bare, "order of their names") and not warned(named, "order of their names")
    assert [row["host"] for row in bare["ranks"]] == ["n8", "n9", "n10", "n11"]


@pytest.mark.parametrize("steps", [1, 3])
def test_cycles_are_windows_and_the_time_between_is_not_idle(folder, steps):
    for cycle in range(3):
        every = traces(4)
        every[1].ahead_ms = 40 * cycle
        for trace in train(every, steps, 60_000 * cycle, late=2, first_step=10 * cycle):
            trace.write(folder / f"iteration_{cycle}" / f"rank{trace.rank}_trace.json")
    result = report(folder)
    assert len(result["windows"]) == 3 and result["steps"]["count"] == 3 * steps
    assert counts(result) == dict.fromkeys(SIZES, 3 * steps)
    assert [row["idle_ns"] for row in result["ranks"]] == [0, 0, 15 * (steps - 1) * MS, 0]
    assert blamed(steady(folder)) == [(2, "host")]
    (folder / "iteration_2" / "rank3_trace.json").unlink()
    assert warned(report(folder), "3 cycles lack a trace of rank 3")


def test_missing_ranks(folder, job):
    result = report(kineto.write(folder, job[1:3]))
    assert result["world_size"] == 4 and not result["complete"]
    assert [(row["rank"], row["wait_ns"]) for row in result["ranks"]] == [(1, None), (2, None)]
    assert warned(result, "Ranks 0, 3: no trace") and result["left_out"]["collectives"] == 8
    assert not blamed(result) and not result["collectives"]


def test_sizes_come_from_the_kernel_or_else_the_host(folder):
    every = traces(2)
    for trace in every:
        trace.collective(10, 0, 1, "_allgather_base", Out_msg_nelems=20, dtype="BFloat16")
        trace.collective(20, 2, 3, "_reduce_scatter_base", Out_msg_nelems=10, dtype="Long")
        trace.collective(5, 4, 5, dtype="NewType")
        trace.annotated("all_gather", [3, 5], "c10::Half", 6, 7)
        trace.annotated("all_to_all", [100 + trace.rank], "long int", 8, 9)
        said = trace.collective(7, 10, 11, "broadcast", launch=9.5)["args"]
        moved = {key: said.pop(key) for key in list(said)[3:]}
        trace.range("record_param_comms", 9.4, 9.6, "cpu_op")["args"] |= moved
    result = report(kineto.write(folder, every))
    sizes = {"allgather": 40, "reducescatter": 160, "allreduce": None, "alltoall": 808}
    sizes = [*sizes.items(), ("allgather", 60), ("broadcast", 28)]
    assert counts(result) == {(op, 2, size): 1 for op, size in sizes}


def test_groups_and_messages(folder):
    every = traces(4)
    for trace in every:
        pair = [trace.rank % 2, trace.rank % 2 + 2]
        trace.collective(10, 0, 1 + trace.rank % 2, members=pair)
    for at in 3, 5:
        every[1].collective(25, at, at + 1, "send", Dst_Rank=3)
        every[3].collective(25, at - 0.5, at + 1, "recv", Src_Rank=1)
    result = report(kineto.write(folder, every))
    assert counts(result) == {("allreduce", 2, 40): 2, ("sendrecv", 2, 100): 2}
    assert len({row["communicator"] for row in result["collectives"]}) == 3
    assert result["ranks"][3]["wait_ns"] == MS


@pytest.mark.parametrize("name", ["traces", "merged.json.gz"])
def test_a_chrome_export_reads_back(tmp_path, folder, job, name):
    job[1].collective(25, 99, 100, "send", [1, 3], Dst_Rank=3)
    job[3].collective(25, 98, 100, "recv", [1, 3], Src_Rank=1)
    job[0].work("gpu_memcpy", "Memcpy HtoD (Host -> Device)", 99, 100)
    job[0].kernel("gridSync", 100, 101)
    run(GPUPROF, "export", kineto.write(folder, job), "-o", tmp_path / name, "--format=chrome")
    first, again = report(folder), report(tmp_path / name)
    assert figures(again) == figures(first) and again["simulated"]
    assert (again["copies"], again["kernels"]) == (first["copies"], first["kernels"])


def test_unnamed_groups_that_do_not_span_the_job_are_not_matched(folder):
    every, chance = traces(4), random.Random(0)
    for step in range(20):
        for pair in every[:2], every[2:]:
            at = 10 * step + 8 * chance.random()
            for trace in pair:
                trace.annotated("all_reduce", [100], "float", at, at + 0.5)
    result = report(kineto.write(folder, every))
    assert not result["collectives"] and warned(result, "do not line up")
    assert not warned(result, "moved by")


def test_no_group_is_supposed_where_the_trace_lists_smaller_ones(folder):
    every = traces(4)
    for trace in every:
        trace.header["distributedInfo"]["pg_config"] = [{"pg_size": 4}, {"pg_size": 2}]
        trace.annotated("all_reduce", [100], "float", 0, 1)
    result = report(kineto.write(folder, every))
    assert not result["collectives"] and warned(result, "does not say what they carried")


def test_steps_that_overlap_by_rounding_all_count(tmp_path):
    trace = Trace()
    for step in range(4):
        trace.range(f"ProfilerStep#{step}", step, step + 1.000001)
        trace.kernel("gemm", step + 0.1, step + 0.9)
    assert report(trace.write(tmp_path / "t.json"))["steps"]["count"] == 4


def drop_collective(trace, number):
    trace.events.remove([one for one in trace.events if one["name"] == kineto.NCCL][number])


@pytest.mark.parametrize("ahead_ms", [0, 50, -50, 15.3, 3_600_000])
@pytest.mark.parametrize("missing", [None, 0, 5, 15])
def test_a_wrong_clock_or_a_lost_kernel_changes_no_verdict(folder, ahead_ms, missing):
    every = traces(4)
    every[0].ahead_ms = ahead_ms
    train(every, 8, late=2)
    if missing is not None:
        drop_collective(every[0], missing)
    result = report(kineto.write(folder, every))
    assert blamed(result) == [(2, "host")]
    assert [row["clock"]["offset_ns"] for row in result["ranks"]] == [ahead_ms * MS, 0, 0, 0]
    assert warned(result, "rank 0 are moved") == bool(ahead_ms)
    assert result["left_out"]["collectives"] == (missing is not None)
    assert result["ranks"][1]["wait_ns"] == (35 if missing == 0 else 40) * MS


def test_traces_that_began_a_step_apart_are_not_taken_for_a_wrong_clock(folder):
    every = train(traces(2), 8)
    each = len(every[0].events) // 8
    every[0].events, every[1].events = every[0].events[each:], every[1].events[:-each]
    result = report(kineto.write(folder, every))
    assert set(counts(result).values()) == {6} and not warned(result, "moved by")


def test_a_broadcast_says_nothing_of_the_clocks(folder):
    every = traces(2)
    for trace in every:
        trace.collective(10, 5 * trace.rank, 5 * trace.rank + 1, "broadcast")
    result = report(kineto.write(folder, every))
    assert counts(result) == {("broadcast", 2, 40): 1} and warned(result, "taken on trust")
    assert result["ranks"][1]["clock"]["offset_ns"] is None


def test_operators_and_ranges_get_the_work_that_they_launched(tmp_path):
    trace = Trace()
    trace.range("encode", 0, 3)
    trace.range("aten::linear", 0, 1, "cpu_op")
    trace.range("aten::addmm", 0, 1, "cpu_op", Input_Dims=[[4], [2, 4], []])
    trace.kernel("gemm", 10, 14, launch=0.5)
    operator = trace.range("MyOp", 1, 2, "cpu_op")["args"]["External id"]
    trace.kernel("custom", 14, 16, launch=1.5, thread=-549452224)["args"]["External id"] = operator
    trace.kernel("outside", 16, 17, launch=4)
    trace.event("gpu_user_annotation", "encode", 10, 30, on_gpu=True)
    trace.event("cuda_sync", "Stream Sync", 0, 40, on_gpu=True)
    result = report(trace.write(tmp_path / "t.json"))
    assert [(row["name"], row["shapes"], row["gpu_ns"]) for row in result["operators"]] == [
        ("aten::addmm", "[[4], [2, 4], []]", 4 * MS),
        ("MyOp", None, 2 * MS),
    ]
    assert (result["phases"][0]["name"], result["phases"][0]["gpu_ns"]) == ("encode", 6 * MS)
    assert result["ranks"][0]["span_ns"] == 7 * MS


def test_what_a_trace_does_not_say_of_a_copy_is_unknown(tmp_path):
    trace = Trace()
    trace.work("gpu_memcpy", "Memcpy PtoP (Device -> Device)", 0, 4, args={"bytes": 4 * 10**6})
    trace.work("gpu_memcpy", "Memcpy HtoD (Host -> Device)", 4, 7)
    trace.events[-2]["args"]["size"] = "2560"
    trace.work("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 7, 9)
    rows = report(trace.write(tmp_path / "t.json"))["copies"]
    assert [(row["link"], row["host_memory"], row["bytes"]) for row in rows] == [
        ("between GPUs", None, 4 * 10**6),
        ("host to GPU", None, 2560),
        ("GPU to host", "pageable", None),
    ]


def test_layers_of_one_pass_are_no_steps(tmp_path):
    trace = Trace()
    for layer in range(12):
        trace.kernel("attention", 2 * layer, 2 * layer + 1)
        trace.kernel("mlp", 2 * layer + 1, 2 * layer + 2)
    assert report(trace.write(tmp_path / "loop.json"))["steps"]["count"] == 12
    trace.kernel("logits", 24, 25)
    assert report(trace.write(tmp_path / "pass.json"))["steps"]["count"] is None


def test_names_stay_text(tmp_path):
    trace = Trace()
    trace.kernel('=a"b\\c\x01\n\udcff</script>\0z', 0, 1)
    path = trace.write(tmp_path / "t\x1b.json")
    assert report(path)["kernels"][0]["name"] == '=a"b\\c\\x01\\x0a\\xff</script>\\x00z'
    assert run(GPUPROF, "report", path).stdout.replace("\n", "").isprintable()
    assert json.dumps(report(path)["path"]).endswith('t\\\\x1b.json"')
