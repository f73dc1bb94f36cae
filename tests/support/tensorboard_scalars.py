"""Prints a log folder's scalars as TensorBoard reads them: {tag: [[step, value, wall time]]}."""

import json
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

log = EventAccumulator(sys.argv[1], size_guidance={"scalars": 0}).Reload()
curves = {tag: log.Scalars(tag) for tag in log.Tags()["scalars"]}
print(json.dumps({tag: [(p.step, p.value, p.wall_time) for p in c] for tag, c in curves.items()}))
