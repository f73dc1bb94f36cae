// Where each rank's time went.

/** The parts of a span, as their classes and names. */
const PARTS = [
    ["compute", "compute"],
    ["transfer", "exposed transfer"],
    ["wait", "exposed waiting"],
    ["unmatched", "exposed communication, not matched"],
    ["copy", "exposed copies"],
    ["idle", "idle"],
];
const MOST_BARS = 16;
const UNUSUAL_BARS = 6;

/** @typedef {{name: string, rank: number, parts: number[], total: number}} Bar */

/** @param {string} name @param {Row} row @returns {Bar} */
function barOf(name, row) {
    const [transfer, wait] = [number(row.exposed_transfer_ns), number(row.exposed_wait_ns)];
    const matched = [transfer || 0, wait || 0];
    const rest = Math.max(0, number(row.exposed_comm_ns) - matched[0] - matched[1]);
    const others = [number(row.exposed_memory_ns), number(row.idle_ns)];
    const parts = [number(row.compute_ns), ...matched, rest, ...others].map((ns) => ns || 0);
    return { name, rank: number(row.rank), parts, total: parts.reduce((a, b) => a + b) };
}

/** @param {Bar} bar */
function barTip({ name, parts, total }) {
    const told = (/** @type {number} */ ns) => `${duration(ns)} (${percent((100 * ns) / total)})`;
    return [name, ...parts.flatMap((ns, i) => (ns ? [`${PARTS[i][1]}: ${told(ns)}`] : []))];
}

/** @param {Bar} bar @param {number} longest @param {boolean} late */
function drawBar(bar, longest, late) {
    const pieces = bar.parts.map((ns, i) => {
        const share = (100 * ns) / bar.total;
        const piece = element("div", PARTS[i][0], element("span", "", `${share.toFixed(0)}%`));
        piece.style.width = `${(100 * ns) / longest}%`;
        return piece;
    });
    const stack = element("div", "stack", ...(bar.total ? pieces : [note("no work recorded")]));
    explain(stack, () => barTip(bar));
    const total = element("span", "total", bar.total ? duration(bar.total) : UNKNOWN);
    return [element("span", late ? "name late" : "name", bar.name), stack, total];
}

/** @param {Bar[]} bars @param {Bar} mean */
function unusualFirst(bars, mean) {
    const distance = (/** @type {Bar} */ bar) =>
        bar.parts.reduce((sum, ns, i) => sum + Math.abs(ns - mean.parts[i]), 0);
    return [...bars].sort((a, b) => distance(b) - distance(a));
}

/**
 * A column for each rank. Where several share a pixel, the most unusual is drawn last.
 * @param {Bar[]} bars
 * @param {Bar} mean
 * @param {number} longest
 */
function skyline(bars, mean, longest) {
    const height = 150;
    const canvas = picture("The breakdown of every rank");
    const places = new Map(bars.map((bar, i) => [bar, i]));
    /** @type {Bar[]} */
    const onPixel = [];
    keepDrawn(canvas, () => {
        const context = brush(canvas, height + 20);
        const pitch = canvas.clientWidth / bars.length;
        const colours = PARTS.map(([name]) => themed(name));
        unusualFirst(bars, mean).reverse().forEach((bar, order) => {
            const place = places.get(bar) ?? 0;
            const least = order >= bars.length - UNUSUAL_BARS ? 2 : 1;
            const x = Math.floor(place * pitch);
            const width = Math.max(least, Math.floor((place + 1) * pitch) - x - Number(pitch > 6));
            for (let i = 0; i < width; i++) onPixel[x + i] = bar;
            context.clearRect(x, 0, width, height);
            bar.parts.reduce((floor, ns, i) => {
                context.fillStyle = colours[i];
                context.fillRect(x, floor, width, (-height * ns) / longest);
                return floor - (height * ns) / longest;
            }, height);
        });
        context.fillStyle = themed("muted");
        for (const i of multiples(0, bars.length - 70 / pitch, Math.ceil(tickStep(90 / pitch, 1))))
            context.fillText(bars[i].name, i * pitch, height + 12);
    });
    explain(canvas, (x) => (onPixel[Math.floor(x)] ? barTip(onPixel[Math.floor(x)]) : []));
    return canvas;
}

/** @param {Bar[]} bars */
function partsLegend(bars) {
    const used = PARTS.filter((_, i) => bars.some((bar) => bar.parts[i] > 0));
    return legend(used.map(([name, label]) => [element("i", name), label]));
}

function breakdownSection() {
    const { rows, total } = table("breakdown");
    const bars = rows.map((row, i) => {
        const shared = rows[i - 1]?.rank === row.rank || rows[i + 1]?.rank === row.rank;
        return barOf(`rank ${row.rank}${shared ? `, GPU ${row["gpu.index"]}` : ""}`, row);
    });
    const longest = extent(bars.map((bar) => bar.total))[1];
    if (!(longest > 0)) return "";
    const mean = barOf("mean", table("overall").rows[0]);
    const many = bars.length > MOST_BARS;
    const shown = many ? [mean, ...unusualFirst(bars, mean).slice(0, UNUSUAL_BARS)] : bars;
    const late = new Set(stragglers());
    const drawn = shown.flatMap((bar) => drawBar(bar, longest, late.has(bar.rank)));
    const about =
        "Exposed time is what no compute hid. The others wait for a straggler." +
        (rows.length < total ? ` These are the first ${rows.length} of ${total}.` : "");
    const overview = many ? [skyline(bars, mean, longest), note("Furthest from the mean:")] : [];
    const list = element("div", "bars", ...drawn);
    return section("breakdown", "Time by rank", about, partsLegend(bars), ...overview, list);
}
