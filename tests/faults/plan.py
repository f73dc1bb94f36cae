"""What is done to one job, and the way to have it done in namespaces of its own."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

# The shell is the first process, and reaps orphans. All that is left ends with it.
SANDBOX = "unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"
SANDBOX += "sh", "-c", '"$@"; exit $?', "sh"


@dataclass
class Plan:
    route: str = "own"  # the agents start the aggregator; or it is "named", or "remote" too
    start: str = "plain"  # one of injections.STARTS
    faults: tuple = ()  # of injections.FAULTS: each comes and goes in turn
    lasting: str = ""  # one more, which stays until the job has ended
    ending: str = "return"  # one of job.ENDINGS
    ranks: int = 2
    flags: tuple = ()  # for the agents
    seed: int = 0


def can_isolate():
    tried = subprocess.run([*SANDBOX, "true"], capture_output=True, check=False)
    return tried.returncode == 0 and os.access("/dev/net/tun", os.R_OK | os.W_OK)


def carry_out(plan):
    """Raises AssertionError unless all that every round must show holds. Gives what it saw."""
    with tempfile.TemporaryDirectory(prefix="gpuprof-", dir="/tmp") as place:
        done = subprocess.run(
            [*SANDBOX, sys.executable, "-m", "faults.trial", json.dumps(asdict(plan))],
            cwd=place,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
    assert done.returncode == 0, f"{plan}\n{done.stderr}"
    return json.loads(done.stdout)
