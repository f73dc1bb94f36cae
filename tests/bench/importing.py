#!/usr/bin/env python3
"""Times gpuprof and Holistic Trace Analysis on a folder of gzipped traces, and gpuprof on more.

The larger inputs repeat each file's events at later times. Needs GNU time.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path
from statistics import median

sys.path.insert(1, str(Path(__file__).resolve().parent.parent))

from support import kineto

HTA = """
import sys, time
from hta.trace_analysis import TraceAnalysis
began = time.perf_counter()
analysis = TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_temporal_breakdown(visualize=False)
analysis.get_comm_comp_overlap(visualize=False)
print(time.perf_counter() - began)
"""


def measure(*command):
    """Seconds, the peak MiB of its largest process, and its output."""
    began = time.perf_counter()
    words = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    return time.perf_counter() - began, int(done.stderr.split()[-1]) / 1024, done.stdout


def import_and_report(gpuprof, traces):
    with tempfile.TemporaryDirectory() as scratch:
        first = measure(gpuprof, "import", traces, "-o", scratch)
        second = measure(gpuprof, "report", scratch)
    return first[0] + second[0], max(first[1], second[1])


def analyse_with_hta(python, traces):
    """Its time leaves out the start of Python and the loading of its libraries."""
    with tempfile.TemporaryDirectory() as alone:  # it takes any JSON for a trace
        for path in traces.glob("*.gz"):
            (Path(alone) / path.name).symlink_to(path.resolve())
        _, mib, output = measure(python, "-c", HTA, alone)
    return float(output.split()[-1]), mib


def enlarge(traces, folder, times):
    folder.mkdir()
    for path in traces.glob("*.gz"):
        trace = kineto.load(path)
        events = trace.pop("traceEvents")
        with gzip.open(folder / path.name, "wt", compresslevel=3) as file:
            file.write(json.dumps(trace | {"traceEvents": []}, default=float)[:-2])
            for number in range(times):
                file.write("," * bool(number) + kineto.dumps(later(events, number))[1:-1])
            file.write("]}")


def later(events, number):
    def shifted(event):
        args = event.get("args", {})
        ids = {
            key: args[key] + number * 10**9 for key in args.keys() & {"correlation", "External id"}
        }
        return event | {"ts": event.get("ts", 0) + number * Decimal(10**7), "args": args | ids}

    return list(map(shifted, events))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuprof")
    parser.add_argument("traces", type=Path)
    parser.add_argument("--hta", metavar="PYTHON", help="a Python that has it")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases = {"gpuprof": (import_and_report, options.gpuprof, options.traces)}
        if options.hta:
            cases["HTA"] = analyse_with_hta, options.hta, options.traces
        for times in 1, 10:
            enlarge(options.traces, Path(scratch) / str(times), times)
            cases[f"gpuprof, rewritten x{times}"] = *cases["gpuprof"][:2], f"{scratch}/{times}"
        rounds = [[call(*rest) for call, *rest in cases.values()] for _ in range(options.rounds)]
    for name, results in zip(cases, zip(*rounds, strict=True), strict=True):
        seconds, mib = zip(*results, strict=True)
        spread = f"[{min(seconds):.3f}, {max(seconds):.3f}]"
        print(f"{name:24} {median(seconds):6.3f} s {spread} {median(mib):6.1f} MiB")


if __name__ == "__main__":
    main()
