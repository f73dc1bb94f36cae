"""The memory, processor time and disk that gpuprof takes, and whether they grow in a long run."""

import time

import crew
import estimate
import timing

MIB = 2**20
PACE, PACED = 20_000, 100_000
BURST = 300_000  # enough to touch every page of the ring, since only then is it resident
DISK_STEPS = {"gpu-bound": 150, "launch-bound": 600}  # about 15 s of each
SOAK_KERNELS, SOAK_SAMPLES = 20_000_000, 40


def parts_of(worker):
    """The aggregator, one for a whole job, is the `gpuprof` program. The rest is the agent."""
    parts = {"job": [worker.process], "agent": [], "aggregator": []}
    for process in worker.helpers():
        parts["aggregator" if process.name() == "gpuprof" else "agent"].append(process)
    return parts


def resident_mib(parts):
    """Pages that processes share count for each, so the ring is in both the job and the agent."""
    return {name: sum(one.memory_info().rss for one in own) / MIB for name, own in parts.items()}


def measure_paced(bench, _name, _options):
    with crew.started(bench, "paced", ["untraced", "floor", "gpuprof"]) as workers:
        untraced, floor, gpuprof = workers
        for worker in workers:
            worker.ask("loop", BURST)
        time.sleep(0.5)  # the agent catches up
        parts = parts_of(gpuprof)
        before = {name: crew.cpu_seconds(own) for name, own in parts.items()}
        gpuprof.send("loop", PACED, PACE)
        seconds = gpuprof.receive()["wall_ns"] * PACED / 1e9
        spent = {name: crew.cpu_seconds_since(own) for name, own in before.items()}
        resident = resident_mib(parts | {"untraced": [untraced.process], "floor": [floor.process]})
        gpuprof.ask_to_exit()
        return {
            "kernels_per_second": PACED / seconds,
            "cpu_percent": {name: 100 * own / seconds for name, own in spent.items()},
            "resident_mib": resident,
            "profile": timing.profile_of(gpuprof),
        }


def measure_disk(bench, _name, options):
    """Runs that are never stopped, since a process writes 0.5 kB a second even while it is."""
    profiles = {}
    for name, shape in ("gpu-bound", (options.batch, 1024)), ("launch-bound", (1, 128)):
        with crew.started(bench, f"disk-{name}", ["gpuprof"], ("gpt2",)) as (worker,):
            worker.send("train", DISK_STEPS[name], *shape)
            worker.receive(90)
            worker.ask_to_exit()
            profiles[name] = timing.profile_of(worker)
    return profiles


def disk_table(result):
    for name, profile in result.items():
        yield f"{name}: {profile['kernels']} kernels in {profile['bytes']} bytes"


def disk_verdicts(_name, result):
    for name, profile in result.items():
        each = profile["bytes"] / profile["kernels"]
        yield estimate.exact(each, 8), f"{name}: at most 8 bytes a kernel on disk: {each:.2f}"


def paced_table(result):
    yield f"{result['kernels_per_second']:.0f} kernels a second, after a burst of {BURST}"
    for key in "resident_mib", "cpu_percent":
        yield f"{key}: " + ", ".join(f"{name} {value:.1f}" for name, value in result[key].items())


def paced_verdicts(_name, result):
    mib, cpu = result["resident_mib"], result["cpu_percent"]["agent"]
    tracer, with_cupti = mib["job"] - mib["floor"], mib["job"] - mib["untraced"]
    text = f"{tracer:.1f} over the floor, {with_cupti:.1f} over untraced"
    yield estimate.exact(tracer, 64), f"the tracer takes at most 64 MiB: {text}"
    yield estimate.exact(mib["agent"], 64), f"the agent takes at most 64 MiB: {mib['agent']:.1f}"
    yield estimate.exact(cpu, 5), f"the agent takes at most 5% of a core: {cpu:.1f}"
    yield from kept_all(result["profile"], BURST + PACED)


def kept_all(profile, launched):
    missing = max(launched - profile["kernels"], profile["dropped"])
    text = f"{profile['kernels']} kernels stored, {profile['dropped']} records dropped"
    yield estimate.exact(missing, 0), f"nothing is lost: {text}"


def measure_soak(bench, _name, _options):
    with crew.started(bench, "soak", ["gpuprof"]) as (worker,):
        samples = []
        for _ in range(SOAK_SAMPLES):
            worker.send("loop", SOAK_KERNELS // SOAK_SAMPLES)
            samples.append(worker.receive(120) | resident_mib(parts_of(worker)))
            if len(samples) % 10 == 0:
                print(f"soak: {len(samples)} of {SOAK_SAMPLES}: {spelled(samples[-1])}", flush=True)
        worker.ask_to_exit()
        return {"samples": samples, "profile": timing.profile_of(worker)}


def spelled(sample):
    sizes = ", ".join(f"{name} {sample[name]:.1f}" for name in ("job", "agent", "aggregator"))
    return f"{sample['wall_ns'] / 1000:.2f} µs a kernel; MiB resident: {sizes}"


def soak_table(result):
    yield f"first: {spelled(result['samples'][0])}"
    yield f"last: {spelled(result['samples'][-1])}"


def soak_verdicts(_name, result):
    """Growth is the peak of the last quarter over that of the first, in which the pools fill."""
    samples, quarter = result["samples"], SOAK_SAMPLES // 4
    for part in "job", "agent":
        early, late = (
            max(s[part] for s in some) for some in (samples[:quarter], samples[-quarter:])
        )
        yield (
            estimate.exact(late - early, 1),
            f"the {part} grows by under 1 MiB: {late - early:+.2f}",
        )
    yield from kept_all(result["profile"], SOAK_KERNELS)
