// The parts of a report's page.

const REPORT_TABLES = {
    kernels: "Kernels",
    collectives: "Collectives",
    ranks: "Ranks",
    "imbalance.stragglers": "Stragglers",
    "imbalance.differences": "Work that took a straggler longer",
    fits: "Latency and bandwidth, fitted",
    phases: "Phases",
    operators: "Operators",
    copies: "Copies",
    "steps.each": "Steps",
    "steps.outliers": "Slowest steps",
    "steps.changes": "Changes of pattern",
    windows: "Windows",
    tallies: "Collectives of the whole job",
    gpus: "GPU sensors",
    memory: "Device memory",
    processes: "Processes",
    ports: "Network ports",
    alerts: "Alerts",
    setup: "Set-up",
};
const SUMMARY_TABLES = ["run", "overall", "imbalance", "steps", "machine", "breakdown"];
const LESSER_COLUMNS = ["pid", "device", "gpu.", "complete", "records.", "clock.", "communicator"];

/** The few figures to remember; those that are not known are left out. */
function glance() {
    const [run, overall, imbalance, steps, machine] = SUMMARY_TABLES.map(
        (name) => table(name).rows[0],
    );
    const share = (/** @type {Cell} */ ns) => (100 * number(ns)) / number(overall.span_ns);
    const ranks = number(run.world_size);
    /** @type {[string, number, (value: number) => string][]} */
    const figures = [
        [ranks === 1 ? "rank" : "ranks", ranks, count],
        ["mean step", number(steps.mean_ns), duration],
        ["work per second", number(steps.throughput_per_s), threeFigures],
        ["compute", share(overall.compute_ns), percent],
        ["exposed communication", share(overall.exposed_comm_ns), percent],
        ["idle", share(overall.idle_ns), percent],
        ["load balance", ranks > 1 ? number(imbalance.load_balance) : NaN, (x) => x.toFixed(2)],
        ["energy a step", number(machine.energy_per_step_j), (x) => `${threeFigures(x)} J`],
    ];
    return figures
        .filter(([, value]) => Number.isFinite(value))
        .map(([name, value, format]) => element("div", "", element("b", "", format(value)), name));
}

function reportSections() {
    document.getElementById("glance")?.append(...glance());
    return [
        breakdownSection(),
        timelineSection(),
        heatSection(),
        element("div", "pair", stepTimeSection(), bandwidthSection()),
        gaugeSection(),
        tablesSection(REPORT_TABLES, SUMMARY_TABLES, LESSER_COLUMNS),
    ];
}
