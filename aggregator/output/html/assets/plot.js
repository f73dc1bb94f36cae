// Charts of points and lines. Series differ in their markers as well as their colours.

/**
 * @typedef {object} Point
 * @property {number} x
 * @property {number} y
 * @property {string[]} tip
 * @property {number} [low] with `high`, a range to draw through it
 * @property {number} [high]
 * @property {boolean} [hollow]
 */
/**
 * @typedef {object} Series
 * @property {string} name
 * @property {Point[]} points
 * @property {"line"|"points"|"guide"} style a guide is dashed, and has no markers
 * @property {number} [look] which colour and marker; by default its place in the list
 */
/**
 * @typedef {object} Axis
 * @property {string} title
 * @property {(value: number) => string} format
 * @property {boolean} [log]
 * @property {boolean} [whole] it counts things, and need not start at 0
 * @property {number[]} [ticks]
 * @property {number} [limit] points above it are drawn at the edge
 */
/** @typedef {{ticks: number[], at: (value: number) => number}} Scale */

const MARKERS = [
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M0-5L5 4H-5Z",
    "M-3.5-3.5h7v7h-7Z",
    "M0-5L5 0L0 5L-5 0Z",
    "M0 5L5-4H-5Z",
    "M-1.5-5h3v3.5H5v3H1.5V5h-3V1.5H-5v-3h3.5Z",
];
const PLOT = { height: 270, left: 62, right: 22, top: 28, bottom: 42, mostMarkers: 20 };

/**
 * A round number near a `parts`th of the span.
 * @param {number} span
 * @param {number} parts
 */
function tickStep(span, parts) {
    const power = 10 ** Math.floor(Math.log10(span / parts));
    return ([1, 2, 5].find((factor) => factor * power >= span / parts) ?? 10) * power;
}

/** @param {number} least @param {number} most @param {number} step */
function multiples(least, most, step) {
    const first = Math.ceil(least / step);
    const length = Math.max(0, Math.floor(most / step + 1e-9) - first + 1);
    return Array.from({ length }, (_, i) => (first + i) * step);
}

/** @param {Axis} axis @param {number[]} values @param {number} parts */
function domain(axis, values, parts) {
    const [least, most] = extent(values);
    if (axis.log) {
        const [low, high] = [Math.log10(least), Math.log10(most)];
        if (axis.ticks) return { from: low - 0.06, to: high + 0.06, ticks: axis.ticks };
        const [from, to] = [Math.floor(low - 0.02), Math.ceil(high + 0.02)];
        const powers = multiples(from, to, Math.ceil((to - from) / parts));
        return { from, to, ticks: powers.map((power) => 10 ** power) };
    }
    if (axis.whole) {
        const step = Math.max(1, tickStep(most - least || 1, parts));
        return { from: least - 0.5, to: most + 0.5, ticks: multiples(least, most, step) };
    }
    const top = Math.min(most, axis.limit ?? Infinity) || 1;
    const step = tickStep(top, parts);
    const to = Math.ceil((top * 1.02) / step) * step;
    return { from: 0, to, ticks: multiples(0, to, step) };
}

/**
 * @param {Axis} axis
 * @param {number[]} values
 * @param {number} start
 * @param {number} end
 * @param {number} spacing the least between ticks
 * @returns {Scale}
 */
function scale(axis, values, start, end, spacing) {
    const { from, to, ticks } = domain(axis, values, Math.max(2, Math.abs(end - start) / spacing));
    /** @param {number} value */
    const share = (value) => ((axis.log ? Math.log10(value) : value) - from) / (to - from);
    const inside = ticks.filter((tick) => Math.abs(share(tick) - 0.5) < 0.501);
    return { ticks: inside, at: (value) => start + (end - start) * clamp(share(value), 0, 1) };
}

/**
 * @param {Axis} xAxis
 * @param {Axis} yAxis
 * @param {Scale} x
 * @param {Scale} y
 * @param {number} width
 */
function drawAxes(xAxis, yAxis, x, y, width) {
    const [floor, right] = [PLOT.height - PLOT.bottom, width - PLOT.right];
    /** @type {(x: number, y: number, anchor: string, text: string) => SVGElement} */
    const label = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);
    return [
        ...y.ticks.flatMap((tick) => [
            shape("path", { class: "grid", d: `M${PLOT.left} ${y.at(tick)}H${right}` }),
            label(PLOT.left - 8, y.at(tick) + 4, "end", trimZeros(yAxis.format(tick))),
        ]),
        ...x.ticks.flatMap((tick) => [
            shape("path", { class: "grid", d: `M${x.at(tick)} ${floor}v5` }),
            label(x.at(tick), floor + 19, "middle", trimZeros(xAxis.format(tick))),
        ]),
        label(0, 12, "start", yAxis.title),
        label(right, PLOT.height - 3, "end", xAxis.title),
    ];
}

/** @param {number} look @param {number} x @param {number} y */
function marker(look, x, y, hollow = false) {
    const d = MARKERS[look % MARKERS.length];
    const transform = `translate(${x} ${y})`;
    return shape("path", { d, transform, class: hollow ? "hollow" : "mark" });
}

/** @param {Series} series @param {number} look @param {Scale} x @param {Scale} y */
function drawSeries({ points, style }, look, x, y) {
    const group = shape("g", { class: style === "guide" ? "guide" : `s${look % MARKERS.length}` });
    const ranges = points.map(({ x: at, low, high }) =>
        low !== undefined && high !== undefined && high > low
            ? `M${x.at(at)} ${y.at(low)}V${y.at(high)}`
            : "",
    );
    group.append(shape("path", { class: "range", d: ranges.join("") }));
    const route = points.map((point) => `${x.at(point.x)} ${y.at(point.y)}`).join("L");
    if (style !== "points") group.append(shape("path", { class: "line", d: `M${route}` }));
    const every = style === "line" ? Math.ceil(points.length / PLOT.mostMarkers) : 1;
    const marked = style === "guide" ? [] : points.filter((_, i) => i % every === 0);
    group.append(...marked.map((one) => marker(look, x.at(one.x), y.at(one.y), one.hollow)));
    return group;
}

/** @param {Series} series @param {number} look */
function sample({ style }, look) {
    const className = style === "guide" ? "guide" : `s${look % MARKERS.length}`;
    const node = shape("svg", { width: 24, height: 12, class: className });
    if (style !== "points") node.append(shape("path", { class: "line", d: "M0 6H24" }));
    if (style !== "guide") node.append(marker(look, 12, 6));
    return node;
}

/** @param {Point[]} points @param {(point: Point) => number} distance */
function nearestTip(points, distance) {
    const best = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    return distance(best) < 40 ? best.tip : [];
}

/**
 * Points that are not known are left out.
 * @param {Axis} xAxis
 * @param {Axis} yAxis
 * @param {Series[]} wanted
 */
function plot(xAxis, yAxis, wanted) {
    const isKnown = (/** @type {Point} */ point) => Number.isFinite(point.x + point.y);
    const all = wanted
        .map((series, look) => ({ look, ...series, points: series.points.filter(isKnown) }))
        .filter((series) => series.points.length);
    const points = all.flatMap((series) => series.points);
    if (!points.length) return note(`${yAxis.title}: not known.`);
    const frame = element("div", "plot");
    let tipAt = (/** @type {number} */ _x, /** @type {number} */ _y) => points[0].tip;
    keepDrawn(frame, () => {
        const width = frame.clientWidth;
        const heights = points.flatMap((point) => [point.y, point.high ?? NaN]);
        const x = scale(xAxis, points.map((point) => point.x), PLOT.left, width - PLOT.right, 80);
        const y = scale(yAxis, heights, PLOT.height - PLOT.bottom, PLOT.top, 36);
        const about = { role: "img", "aria-label": `${yAxis.title} against ${xAxis.title}` };
        const svg = shape("svg", { width, height: PLOT.height, ...about });
        svg.append(...drawAxes(xAxis, yAxis, x, y, width));
        svg.append(...all.map((series) => drawSeries(series, series.look, x, y)));
        frame.replaceChildren(svg);
        tipAt = (px, py) => nearestTip(points, (p) => Math.hypot(x.at(p.x) - px, y.at(p.y) - py));
    });
    explain(frame, (x, y) => tipAt(x, y));
    const named = [...groupBy(all, (one) => one.name).values()].map(([first]) => first);
    return element("div", "", frame, legend(named.map((one) => [sample(one, one.look), one.name])));
}
