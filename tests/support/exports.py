"""Exports runs, and reads the results without gpuprof's code."""

import gzip
import json
import os
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from support.product import GPUPROF, ROOT, reference_file, run
from support.simulated import ranks

REAL_GPU_RUN = ROOT / "tests/runs/1-gpu-windows"


def export(folder, output, *flags, **options):
    """What it says on stderr."""
    done = run(GPUPROF, "export", folder, "-o", output, *flags, **options)
    assert done.stdout == ""
    return done.stderr


def read_trace(path):
    data = path.read_bytes()
    text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
    return json.loads(text, parse_float=Decimal)


def events(trace, category):
    return [event for event in trace["traceEvents"] if event.get("cat") == category]


def select(database, query):
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return connection.execute(query).fetchall()


def ask_perfetto(trace, *queries):
    """The rows of each query, from a trace in which the parser found nothing wrong."""
    engine = os.environ.get("GPUPROF_TEST_PERFETTO")
    if not engine or not shutil.which("node"):
        pytest.skip("needs node, and Perfetto's trace_processor.wasm in $GPUPROF_TEST_PERFETTO")
    tool = reference_file("tools/perfetto-query.js")
    complaints = "select name from stats where value > 0 and severity != 'info'"
    parted = [sql for query in (complaints, *queries) for sql in ("select '----'", query)]
    parts = run("node", tool, engine, trace, *parted).stdout.split("----\n")[1:]
    problems, *answers = ([tuple(row.split("\t")) for row in part.splitlines()] for part in parts)
    assert problems == []
    return answers


def overlapping_job(marked=True, compute="gemm", collective=None):
    """Two simulated ranks and 12 steps of 10 ms, which hide more and more of their communication.
    If it marks its steps, its host runs most of a step ahead of its GPU."""
    job = ranks(2)
    for rank in job:
        for step in range(12):
            at = 10 * (step + 1)
            if marked:
                rank.range(f"ProfilerStep#{step + 100}", at - 8, at + 2)
                rank.launching(at - 7)
            rank.kernel(compute, at, at + 4 + step / 4)
            rank.enqueue("allreduce", 4096, at)
            name = collective or "ncclDevKernel_AllReduce"
            rank.kernel(name, at + 3 + rank.rank, at + 9, stream=20)
            rank.kernel("void at::native::multi_tensor_apply_kernel<Adam>", at + 9, at + 10)
    return job
