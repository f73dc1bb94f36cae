"""Faults in real processes. faults/trial.py has what is checked after every one: the job's status,
its progress, the accounts against its own count, the clocks, and that nothing is left behind."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from faults.plan import Plan, can_isolate, carry_out
from support.product import warned

SPOOL = "may have left a spool"

# A plan, what the job's log must say, and what its report must warn of before spools are imported.
CASES = {
    "aggregator_dies_for_good": (Plan("named", lasting="aggregator killed"), "are kept in", SPOOL),
    "disk_is_full_for_a_while": (Plan(faults=["disk full"]), "No space left", ""),
    "network_is_cut_and_restored": (Plan("remote", faults=["network cut"]), "", ""),
    "rank_gets_sigkill": (Plan(ending="SIGKILL", ranks=3), "", "killed"),
    "rank_gets_sigsegv": (Plan(ending="SIGSEGV"), "", "killed"),
    "rank_calls_exit": (Plan(ending="_exit"), "", "without running exit handlers"),
    "job_gets_ctrl_c": (Plan(ending="Ctrl-C"), "", "killed"),
    "mpirun_is_ended": (Plan(ending="SIGTERM"), "", "killed"),
    "drainer_is_killed": (Plan(faults=["drainer killed"]), "has taken over", "drainer died"),
    "drainer_crashes_with_all_unsent": (
        Plan("named", "never reached", lasting="drainer crashes"),
        "has taken over",
        "drainer died",
    ),
    "aggregator_starts_late": (Plan("named", "late"), "no key key yet", ""),
    "aggregator_stalls": (Plan(faults=["aggregator stalls"]), "", ""),
    "aggregator_stalls_past_the_end": (Plan(lasting="aggregator stalls"), "until it does", ""),
    "aggregator_is_revived": (Plan(faults=["aggregator killed"] * 2), "starting another", ""),
    "aggregator_is_started_again": (
        Plan("remote", faults=["aggregator killed in a write"]),
        "carrying on",
        "",
    ),
    "aggregator_is_never_reached": (Plan("named", "never reached"), "not reached", "no clock"),
    "network_jitters": (Plan("remote", "slow wire"), "", ""),
    "disk_fills_for_good": (Plan(lasting="disk full"), "No space left", SPOOL),
    "disk_is_full_from_the_start": (Plan(start="disk full"), "No space left", "no clock"),
    "folder_turns_read_only": (Plan(lasting="read-only"), "Permission denied", SPOOL),
    "folder_is_read_only": (Plan(start="read-only"), "Permission denied", "no clock"),
    "temporary_folder_is_full": (Plan(start="no temporary folder"), "", ""),
    "shared_memory_is_small": (Plan(start="small shared memory"), "is short", "is short"),
    "ring_is_full": (Plan(faults=["ring full"], flags=["--ring-mib", 1]), "", "were dropped"),
    "contact_is_stale": (Plan(start="stale contact"), "recording to disk/run-2", ""),
}


@pytest.fixture(scope="module")
def trials(request):
    """The chosen cases run side by side, since each mostly waits."""
    if not can_isolate():
        pytest.skip("cannot make namespaces and TUN devices")
    chosen = [one.callspec.id for one in request.session.items if one.module is request.module]
    with ThreadPoolExecutor(5) as pool:
        yield {name: pool.submit(carry_out, CASES[name][0]) for name in chosen}


@pytest.mark.parametrize("name", CASES)
def test_the_profile_survives(trials, name):
    _, said, warning = CASES[name]
    seen = trials[name].result()
    result = seen["before_import"] or seen["report"]
    assert said in seen["said"]
    if warning:
        assert warned(result, warning), result["warnings"]
    else:
        assert result["complete"] and not seen["spools"]
