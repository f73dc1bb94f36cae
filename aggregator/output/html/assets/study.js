// The parts of a comparison's page and of a scaling study's.

const STUDY_TABLES = {
    configurations: "Configurations",
    runs: "Runs",
    kernels: "Kernels that moved most",
    collectives: "Collectives that moved most",
    machines: "Memory, energy, hosts and links",
    setup: "What differs in the set-up",
};
const FACTORS = [
    ["factors.load_balance", "load balance"],
    ["factors.serialisation", "waiting"],
    ["factors.transfer", "transfer"],
    ["factors.compute_scaling", "compute scaling"],
];
const MOST_CONFIGURATIONS = 40;

/** @param {Row} row @param {number} most the speed-up at the right edge */
function speedupRow(row, most) {
    const place = (/** @type {Cell} */ cell) => `${(100 * Math.min(number(cell), most)) / most}%`;
    const [fill, range, one] = ["fill", "whisker", "one"].map((name) => element("i", name));
    const known = row.speedup !== null;
    fill.style.width = known ? place(row.speedup) : "0";
    one.style.left = place(1);
    range.hidden = row.speedup_low === null;
    range.style.left = place(row.speedup_low);
    range.style.right = `calc(100% - ${place(row.speedup_high)})`;
    const gain = known ? `${number(row.speedup).toFixed(2)}\u00d7, ` : "";
    return [
        element("span", "name", String(row.name)),
        element("div", "meter", fill, one, range),
        element("span", "", `${gain}${row.verdict ?? "no verdict"}`),
    ];
}

/** @param {Row[]} rows */
function speedupSection(rows) {
    const most = 1.15 * extent([1, ...rows.map((row) => number(row.speedup))])[1];
    const about = "The best first. The dashed line is the baseline; a whisker is 95% confidence.";
    const list = element("div", "bars", ...rows.flatMap((row) => speedupRow(row, most)));
    return section("speedup", "Speed-up", about, list);
}

/** @param {Row[]} rows */
function stepPartsSection(rows) {
    const bars = rows.map((row) => {
        const parts = [row.exposed_transfer_ns, row.exposed_wait_ns, row.exposed_unmatched_ns];
        const exposed = parts.map(number).reduce((sum, ns) => sum + (ns || 0), 0);
        return barOf(String(row.name), { ...row, exposed_comm_ns: exposed });
    });
    const longest = extent(bars.map((bar) => bar.total))[1];
    const list = element("div", "bars", ...bars.flatMap((bar) => drawBar(bar, longest, false)));
    const about = "One step of one rank, on average. Steps may hold different amounts of work.";
    return section("breakdown", "Where a step goes", about, partsLegend(bars), list);
}

/** Replicates look alike. */
function stepCurvesSection() {
    const runs = table("runs").rows;
    const names = [...new Set(runs.map((run) => String(run.configuration)))];
    const { rows } = table("curves");
    /** @type {Series[]} */
    const series = [...groupBy(rows, (row) => String(row.run))].map(([index, own]) => {
        const run = runs[Number(index)];
        const points = own.map((row) => {
            const [first, last, y] = [row.first, row.last, row.time_ns].map(number);
            const tip = [String(run.path), `${stepRange(first, last)}: ${duration(y)}`];
            return { x: (first + last) / 2, y, tip };
        });
        const name = String(run.configuration);
        return { name, look: names.indexOf(name), style: "line", points };
    });
    const chart = plot(
        { title: "step", format: count, whole: true },
        { title: "Step time", format: duration },
        series,
    );
    const about =
        "A curve for each run, without its warm-up, over at most its first 10,000 steps." +
        (rows.some((row) => row.first !== row.last) ? " A point is the mean of several." : "");
    return section("steps", "Step time over the runs", about, chart);
}

/**
 * A column of the configurations, against their ranks.
 * @param {Row[]} rows
 * @param {string} name
 * @param {string} key
 * @param {(value: number) => string} format
 * @returns {Series}
 */
function sizeSeries(rows, name, key, format) {
    const points = rows.map((row) => {
        const [y, low, high] = ["", "_low", "_high"].map((end) => number(row[key + end]));
        const tip = [String(row.name), `${name}: ${format(y)}`];
        return { x: number(row.world_size), y, low, high, tip };
    });
    return { name, style: "line", points };
}

/** @param {Row[]} rows @param {(growth: number) => number} value @returns {Series} */
function idealSeries(rows, value) {
    const [least, most] = extent(rows.map((row) => number(row.world_size)));
    const points = [least, most].map((x) => ({ x, y: value(x / least), tip: ["ideal"] }));
    return { name: "ideal", style: "guide", points };
}

/** @param {Row[]} rows */
function scalingSections(rows) {
    const sizes = rows.map((row) => number(row.world_size));
    const ticks = sizes.filter((_, i) => i % Math.ceil(sizes.length / 8) === 0);
    const ranks = { title: "ranks", format: count, log: true, ticks };
    const times = (/** @type {number} */ value) => `${threeFigures(value)}\u00d7`;
    const share = (/** @type {number} */ value) => percent(100 * value);
    const wide = sizes[sizes.length - 1] > 256 * sizes[0];
    const gains = multiples(-20, 20, wide ? 2 : 1).map((n) => 2 ** n);
    const speedup = plot(ranks, { title: "Speed-up", format: times, log: true, ticks: gains }, [
        sizeSeries(rows, "speed-up", "speedup", times),
        idealSeries(rows, (growth) => growth),
    ]);
    const efficiency = plot(ranks, { title: "Efficiency", format: share }, [
        sizeSeries(rows, "efficiency", "efficiency", share),
        sizeSeries(rows, "against the smallest on several hosts", "multi_node_efficiency", share),
        idealSeries(rows, () => 1),
    ]);
    const factors = FACTORS.map(([key, name]) => sizeSeries(rows, name, key, share));
    const busbw = [...groupBy(rows, (row) => String(row.op))].map(([op, own]) =>
        sizeSeries(own, op, "busbw_gb_per_s", FORMATS.gbps),
    );
    const causes = plot(ranks, { title: "Factor", format: share }, factors);
    const traffic = plot(ranks, { title: "busbw, GB/s", format: threeFigures }, busbw);
    return [
        section("speedup", "Speed-up", "Work done in a given time, against the smallest.", speedup),
        section("efficiency", "Efficiency", "A whisker is 95% confidence.", efficiency),
        section("factors", "Where it went", "The factor that falls is the one to mend.", causes),
        section("bandwidth", "Bus bandwidth", "Of each size's main collective.", traffic),
    ];
}

function studySections() {
    const { rows, total } = table("configurations");
    const best = rows.slice(0, MOST_CONFIGURATIONS);
    if (DATA.kind === "compare" && best.length < total)
        DATA.reductions.push(`The bars show the best ${best.length} of ${total} configurations.`);
    const charts =
        DATA.kind === "scaling"
            ? [element("div", "pair", ...scalingSections(rows))]
            : [speedupSection(best), stepPartsSection(best)];
    return [...charts, stepCurvesSection(), tablesSection(STUDY_TABLES, ["curves"], [])];
}
