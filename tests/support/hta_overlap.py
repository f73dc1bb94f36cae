"""Prints Holistic Trace Analysis's findings on each folder. Needs a Python that has it."""

import json
import sys

from hta.trace_analysis import TraceAnalysis

if __name__ == "__main__":
    for folder in sys.argv[1:]:
        analysis = TraceAnalysis(trace_dir=folder)
        table = analysis.get_comm_comp_overlap(visualize=False).sort_values("rank")
        found = {
            "overlap_pct": table["comp_comm_overlap_pctg"].tolist(),
            "steps": [int(step) for step in analysis.get_profiler_steps()],
        }
        print(json.dumps(found))
