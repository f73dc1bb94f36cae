"""Makes web pages, and reads the data in them."""

import json
import re
import string
from pathlib import Path

from support.product import GPUPROF, run

DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
STATES = "compute", "copy", "transfer", "wait", "unmatched"


def page(*arguments, command="report"):
    file = Path("page.html").resolve()
    assert run(GPUPROF, command, *arguments, "--html", file).stdout == ""
    assert file.stat().st_size < 10**7
    return file


def data_in(file):
    return json.loads(re.search(r'"application/json">(.*?)</script>', file.read_text(), re.S)[1])


def state_times(strip, lane):
    """The milliseconds that a lane of the timeline spends in each state."""
    totals, shares = [0] * len(STATES), None
    for cell in re.findall(r"\*|.{5}", strip["lanes"][lane]):
        shares = shares if cell == "*" else [DIGITS.index(digit) / 63 for digit in cell]
        totals = [total + share for total, share in zip(totals, shares, strict=True)]
    return {state: ns * strip["bin"] / 1e6 for state, ns in zip(STATES, totals, strict=True)}
