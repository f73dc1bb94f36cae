"""From the times of turns to overheads, with intervals.

Turns are paired by round, which takes out the machine's drift. Processes differ for life, so the
process is the unit: each gives one figure, and the bootstrap draws processes, not turns.
"""

import random
from statistics import geometric_mean, mean, median

DRAWS = 2000


def by_process(processes, key="wall_ns", summary=median):
    """{tool: a time for each of its processes}, as if every round had been a typical one."""
    times = [[turn[key] for turn in process["turns"]] for process in processes]
    crews, tools = {}, {}
    for process, own in zip(processes, times, strict=True):
        crews.setdefault(process["crew"], []).append(own)
    levels = {
        crew: [geometric_mean(one_round) for one_round in zip(*members, strict=True)]
        for crew, members in crews.items()
    }
    typical = median(level for own in levels.values() for level in own)
    for process, own in zip(processes, times, strict=True):
        rounds = zip(own, levels[process["crew"]], strict=True)
        paired = summary([time / level for time, level in rounds])
        tools.setdefault(process["tool"], []).append(paired * typical)
    return tools


def interval(tools, figure):
    """`figure` of the tools' median times, and the ends of its 90% interval. A single process says
    nothing of the spread, and the ends are then None."""
    generator = random.Random(0)

    def draw():
        return {tool: median(generator.choices(own, k=len(own))) for tool, own in tools.items()}

    value = figure({tool: median(own) for tool, own in tools.items()})
    if min(map(len, tools.values())) < 2:
        return value, None, None
    drawn = sorted(figure(draw()) for _ in range(DRAWS))
    return value, drawn[DRAWS // 20], drawn[-DRAWS // 20]


def percent_over(tools, tool, base="untraced"):
    return interval(
        {one: tools[one] for one in (tool, base)}, lambda t: 100 * (t[tool] / t[base] - 1)
    )


def mean_percent_over(processes, tool, key):
    """A median of turns would hide a cost that comes in one turn of three. This does not."""
    return percent_over(by_process(processes, key, mean), tool)[0]


def times_the_floor(tools):
    def ratio(t):
        floor = t["floor"] - t["untraced"]
        return (t["gpuprof"] - t["untraced"]) / floor if floor > 0 else float("inf")

    return interval({one: tools[one] for one in ("untraced", "floor", "gpuprof")}, ratio)


def exact(value, limit):
    return "met" if value <= limit else "MISSED"


def verdict(estimate, limit):
    value, low, high = estimate
    word = exact(value, limit)
    return word if low is not None and not low <= limit < high else f"unsure ({word})"


def spelled(estimate, form="+.2f"):
    value, low, high = estimate
    return f"{value:{form}}" + ("" if low is None else f" [{low:{form}}, {high:{form}}]")
