"""The load generator, and the answers that it plants."""

import json
from contextlib import ExitStack, contextmanager

from support.product import BUILD, GPUPROF, blamed, run, started, wait_until

LOAD = BUILD / "tests/load/load"


def flags(**options):
    return [f"--{name}={value}" for name, value in options.items()]


def write(folder, **options):
    """Writes a simulated run, and gives its answers."""
    return json.loads(run(LOAD, "-o", folder, *flags(**options)).stdout)


def contact(folder, share=0):
    return folder / (f"lobby/share-{share}" if share else "contact")


@contextmanager
def aggregators(folder, places):
    """One at each place: what to put before its command, and the host on which it listens."""
    with ExitStack() as stack:
        processes = []
        for share, (before, host) in enumerate(places):
            own = ["--share", share] if share else []
            command = *before, GPUPROF, "collect", "-o", folder, "--listen", f"{host}:0", *own
            processes.append(stack.enter_context(started(*command)))
        for share in range(len(places)):
            wait_until(contact(folder, share).exists)
        wait_until((folder / "manifest").exists)
        addresses = (contact(folder, share).read_text().strip() for share in range(len(places)))
        yield processes, ["--aggregator", ",".join(addresses), "--key", folder / "key"]


def clock_errors(result, answers):
    """For each rank: how far its offset is from the planted one, and its bound."""
    return [
        (abs(row["clock"]["offset_ns"] - answer["offset_ns"]), row["clock"]["error_ns"])
        for row, answer in zip(result["ranks"], answers["ranks"], strict=True)
    ]


def assert_answers(result, answers, straggler=None, hang=None):
    assert result["simulated"]
    assert [row["records"] for row in result["ranks"]] == [
        {"produced": one["records"], "stored": one["records"], "dropped": 0}
        for one in answers["ranks"]
    ]
    assert all(error <= bound for error, bound in clock_errors(result, answers))
    assert blamed(result) == ([] if straggler is None else [(straggler, "host")])
    assert abs(result["steps"]["median_ns"] / answers["step_ns"] - 1) < 0.002
    if hang is None:
        assert result["complete"] and not result["stuck"]
        assert result["steps"]["count"] + result["steps"]["warm_up"] == answers["steps"]
        assert not any(result["left_out"].values())
    else:
        first = result["stuck"][0]
        assert (first["op"], first["missing_ranks"]) == ("allreduce", [hang])
        assert first["sequence"] == 4 * answers["steps"]
