// A report's curves: step time over the run, and bandwidth against size.

/** @param {StepTime} step @returns {Point} */
function stepPoint([first, last, , mean, low, high, kind]) {
    const tip = [stepRange(first, last), duration(mean) + (kind === "steady" ? "" : `, ${kind}`)];
    if (last > first) tip.push(`from ${duration(low)} to ${duration(high)}`);
    return { x: (first + last) / 2, y: mean, low, high, tip };
}

function stepTimeSection() {
    const steps = DATA.stepTimes;
    if (!steps.length) return "";
    const ofKind = (/** @type {string[]} */ ...kinds) =>
        steps.filter((step) => kinds.includes(step[6])).map(stepPoint);
    const [warmUp, after] = [ofKind("warm-up"), ofKind("steady", "outlier")];
    const limit = after.length ? 2 * extent(after.map((point) => point.high ?? NaN))[1] : Infinity;
    const outliers = ofKind("outlier").map((point) => ({ ...point, y: point.high ?? point.y }));
    const chart = plot(
        { title: "step", format: count, whole: true },
        { title: "Step time", format: duration, limit },
        [
            { name: "step time", style: "line", points: after },
            { name: "outlier", style: "points", points: outliers },
            { name: "warm-up", style: "points", points: warmUp },
        ],
    );
    const slowest = extent(warmUp.map((point) => point.y))[1];
    const pooled = steps.some(([first, last]) => last > first);
    const about =
        "The mean over ranks." +
        (pooled ? " A point is several steps, with their range." : "") +
        (slowest > limit ? ` Warm-up took up to ${duration(slowest)}, off the scale.` : "");
    return section("steps", "Step time over the run", about, chart);
}

/** @param {Row} row @returns {Point} */
function bandwidthPoint(row) {
    const tip = [
        `${row.op} of ${cellText(row.bytes, "bytes")} among ${row.ranks} ranks`,
        `busbw ${cellText(row.busbw_gb_per_s, "gbps")}`,
        `transfer ${cellText(row.transfer_ns, "ns")}, ${count(number(row.count))} times`,
        String(row.communicator_name ?? row.communicator),
    ];
    return { x: number(row.bytes), y: number(row.busbw_gb_per_s), hollow: !!row.lower_bound, tip };
}

/**
 * The model of a latency and a bandwidth.
 * @param {Row} fit
 * @returns {Series}
 */
function fittedCurve(fit) {
    const [least, most] = [Math.max(1, number(fit.min_bytes)), number(fit.max_bytes)];
    const peak = cellText(fit.busbw_gb_per_s, "gbps");
    const name = `${fit.op} fit: ${cellText(fit.latency_ns, "ns")} latency, up to ${peak}`;
    const points = Array.from({ length: 41 }, (_, i) => {
        const x = least * (most / least) ** (i / 40);
        const y = (number(fit.busbw_gb_per_s) * x) / (x + number(fit.half_bandwidth_bytes));
        return { x, y, tip: [name] };
    });
    return { name, style: "guide", points };
}

function bandwidthSection() {
    const title = "Bus bandwidth against message size";
    const source = table("collectives");
    const rows = source.rows.filter((row) => row.busbw_gb_per_s !== null && number(row.bytes) > 0);
    if (!rows.length) return section("bandwidth", title, "No collective has a known bandwidth.");
    const groups = [...groupBy(rows, (row) => `${row.op}, ${row.ranks} ranks`)];
    /** @type {Series[]} */
    const series = groups
        .slice(0, MARKERS.length)
        .map(([name, own]) => ({ name, style: "points", points: own.map(bandwidthPoint) }));
    const fits = table("fits").rows.filter((fit) => fit.half_bandwidth_bytes !== null);
    const chart = plot(
        { title: "message size", format: size, log: true },
        { title: "busbw, GB/s", format: threeFigures },
        [...series, ...fits.slice(0, 1).map(fittedCurve)],
    );
    const missing = source.total - series.reduce((sum, one) => sum + one.points.length, 0);
    const about =
        "From the median transfer, without waiting." +
        (rows.some((row) => row.lower_bound) ? " A hollow mark is a lower bound." : "") +
        (missing ? ` Rows of the collectives table not drawn: ${count(missing)}.` : "");
    return section("bandwidth", title, about, chart);
}
