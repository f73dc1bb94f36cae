"""Times one workload under all tools, in short turns in shuffled order."""

import os
import random
import time
from dataclasses import dataclass, replace
from statistics import median

import crew
import estimate
import machine

START_RECORDS = 10_000  # more than a worker makes before its first turn
GPU_BOUND_SHARE = 0.8  # of a step, that the host may take to launch it


@dataclass
class Workload:
    request: list  # one turn; the second item is its number of launches or steps; None is --batch
    seconds: float
    processes: int  # for each of the close tools; the others get half
    close: tuple  # tools whose target is a small difference
    window_seconds: float  # about as long as the workers take to start
    features: tuple = ()


WORKLOADS = {
    "loop": Workload(["loop", 20_000], 12, 5, ("untraced", "floor", "gpuprof", "between"), 10),
    "gpu-bound": Workload(
        ["train_and_release", 4, None, 1024], 35, 4, ("untraced", "gpuprof"), 12, ("gpt2",)
    ),
    "launch-bound": Workload(["train", 4, 1, 128], 55, 5, ("untraced", "between"), 12, ("gpt2",)),
}


def play_round(workers, request):
    turns = {}
    for worker in random.sample(workers, len(workers)):
        with crew.dropping(worker, workers):
            turns[worker] = worker.take_turn(*request)
    return turns


def warm_up(workers, workload):
    """Lets the early windows close while their processes still run, and plays an untimed round."""
    windowed = [one.facts["cuda_began"] for one in workers if one.tool == "between"]
    time.sleep(max(0, max(windowed, default=0) + workload.window_seconds + 0.5 - time.monotonic()))
    method, _, *shape = workload.request
    play_round(workers, [method, 1, *shape])
    if method != "train_and_release":  # which is steady at once, and slow
        play_round(workers, workload.request)


def play(workers, workload, seconds):
    """Gives each worker's record. The tool's other processes run on, beside the job's processor."""
    all_cpus, (job_cpus, side_cpus) = os.sched_getaffinity(0), crew.split_cpus()
    for worker in workers:
        worker.pin(job_cpus, side_cpus)
    rounds, deadline = [], time.monotonic() + seconds
    os.sched_setaffinity(0, side_cpus)
    while workers and time.monotonic() < deadline:
        rounds.append(play_round(workers, workload.request))
    os.sched_setaffinity(0, all_cpus)
    records = {}
    for worker in list(workers):
        with crew.dropping(worker, workers):
            records[worker] = worker.take_turn("describe") | {
                "tool": worker.tool,
                "turns": [turns[worker] for turns in rounds],
            }
    return records


def add_profiles(records):
    ours = [worker for worker in records if worker.tool in ("gpuprof", "between")]
    for worker in ours:
        worker.ask_to_exit()
    for worker in ours:
        with crew.dropping(worker):
            records[worker]["profile"] = profile_of(worker)


def profile_of(worker):
    report = worker.report()
    return {
        "kernels": sum(row["launches"] for row in report["kernels"]),
        "produced": sum(row["records"]["produced"] for row in report["ranks"]),
        "dropped": sum(row["records"]["dropped"] for row in report["ranks"]),
        "complete": report["complete"],
        "bytes": machine.bytes_in(worker.run),
        "warnings": report["warnings"],
    }


def measure(bench, name, options):
    request = [options.batch if item is None else item for item in WORKLOADS[name].request]
    workload = replace(WORKLOADS[name], request=request)
    most = options.processes or workload.processes
    counts = {
        t: most if t in workload.close else min(most, max(2, most // 2)) for t in options.tools
    }
    tools = [tool for number in range(most) for tool in counts if number < counts[tool]]
    settings, processes = (workload.features, workload.window_seconds), []
    for number in range(options.crews):
        with crew.started(bench, f"{name}-{number}", tools, *settings) as workers:
            warm_up(workers, workload)
            records = play(workers, workload, options.seconds or workload.seconds)
            add_profiles(records)
        processes += (record | {"crew": number} for record in records.values())
    return {
        "units_in_turn": workload.request[1],
        "started": len(tools) * options.crews,
        "processes": processes,
    }


def table(result):
    processes = result["processes"]
    tools = estimate.by_process(processes)
    rounds = len(processes[0]["turns"])
    yield f"{rounds} rounds; µs for a launch or step; 90% intervals; 'cpu' counts all its threads"
    yield f"{'tool':16}n    median     least      most  {'added %':27}mean %  cpu %"
    for tool in filter(tools.get, crew.TOOLS):
        own = [time / 1000 for time in tools[tool]]
        added = "" if tool == "untraced" else estimate.spelled(estimate.percent_over(tools, tool))
        means = (estimate.mean_percent_over(processes, tool, key) for key in ("wall_ns", "cpu_ns"))
        yield (
            f"{tool:14} {len(own):2} {median(own):9.3f} {min(own):9.3f} {max(own):9.3f}  {added:26}"
            + "".join(f"{one:+7.1f}" for one in means)
        )


def speed_verdicts(name, tools):
    def judged(text, figure, limit):
        return estimate.verdict(figure, limit), f"{text}: {estimate.spelled(figure)}"

    if name == "gpu-bound" and "gpuprof" in tools:
        yield judged("gpuprof adds at most 1%", estimate.percent_over(tools, "gpuprof"), 1)
    if name == "launch-bound" and "between" in tools:
        yield judged("between windows, at most 1%", estimate.percent_over(tools, "between"), 1)
    if name == "loop" and tools.keys() >= {"gpuprof", "floor"}:
        yield judged("at most 1.15 times the floor's cost", estimate.times_the_floor(tools), 1.15)
    for rival in "nsys", "torch.profiler":
        if tools.keys() >= {"gpuprof", rival}:
            yield judged(
                f"faster than {rival}, %", estimate.percent_over(tools, "gpuprof", rival), 0
            )


def did_its_work(process, units_in_turn):
    """A tool that failed to trace, or to stop tracing, would give a false figure."""
    profile, units = process.get("profile"), len(process["turns"]) * units_in_turn
    if process["tool"] == "gpuprof":
        return profile and profile["complete"] and profile["kernels"] >= units
    if process["tool"] == "between":
        detached = profile and not any("attached" in one for one in profile["warnings"])
        return detached and process["tracers"] and profile["produced"] < START_RECORDS
    if process["tool"] == "floor":
        return process["floor_bytes"] > 0
    return process["tool"] == "untraced" or process["tracers"]


def profiled(processes, tool):
    return [one for one in processes if one["tool"] == tool and "profile" in one]


def host_share(processes):
    turns = (turn for one in processes if one["tool"] == "untraced" for turn in one["turns"])
    return median(turn["host_ns"] / turn["wall_ns"] for turn in turns)


def verdicts(name, result):
    processes = result["processes"]
    if name == "gpu-bound" and (share := host_share(processes)) > GPU_BOUND_SHARE:
        yield "INVALID", f"not GPU-bound: the host takes {share:.0%} of a step; raise --batch"
    yield from speed_verdicts(name, estimate.by_process(processes))
    profiles = [one["profile"] for one in profiled(processes, "gpuprof")]
    if profiles:
        dropped = sum(one["dropped"] for one in profiles)
        yield estimate.exact(dropped, 0), f"no record dropped: {dropped}"
    early = [one["profile"]["kernels"] for one in profiled(processes, "between")]
    if early:
        yield "note", f"kernels in the early windows: {min(early)} to {max(early)}"
    units = result["units_in_turn"]
    idle = {one["tool"]: one.get("profile") for one in processes if not did_its_work(one, units)}
    for tool, profile in idle.items():
        yield "INVALID", f"{tool} did not trace as asked" + (f": {profile}" if profile else "")
    if len(processes) < result["started"]:
        yield "INVALID", f"{result['started'] - len(processes)} processes were lost"
