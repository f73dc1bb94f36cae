// A heat map of ranks against steps.

const HEAT_FIGURES = [
    ["caused", "Caused wait", "How long the others waited for this rank, on average."],
    ["wait", "Wait", "How long this rank waited in collectives for the last to arrive."],
    ["compute", "Compute", "How long this rank computed."],
    ["exposed", "Exposed comm", "Communication that no compute hid."],
    ["idle", "Idle", "Time in which this rank did nothing."],
    ["time", "Step time", "How long the step took on this rank."],
];

/** One ramp that only grows darker, or lighter, so that no hue need be told from another. */
function heatRamp() {
    const stops = [0, 1, 2, 3].map((i) => colour(`heat${i}`));
    return (/** @type {number} */ share) => {
        const place = 3 * Math.min(share, 1);
        const below = Math.min(2, Math.floor(place));
        return `rgb(${mix(stops[below], stops[below + 1], place - below).map(Math.round)})`;
    };
}

/**
 * The ramp's ends, and the greatest value. Values that hardly differ must not fill the ramp, nor
 * a few high ones flatten the rest.
 * @param {(number|null)[]} values
 */
function heatDomain(values) {
    const [least, most] = extent(values.map(number));
    if (!(most > 0)) return [0, 0, 0];
    const above = Float64Array.from(values.map(number).filter((value) => value > 0)).sort();
    const usual = above[Math.floor(0.9 * (above.length - 1))];
    const rare = values.filter((value) => number(value) > 2 * usual).length;
    // As many high cells as a whole row has are a slow rank, which the ramp must reach.
    const top = rare && rare < DATA.heat.columns / 2 ? 2 * usual : most;
    return [Math.min(least, 0.8 * top), top, most];
}

/**
 * Of the lanes on a row, the one with the greatest value, so that a straggler stays in sight.
 * @param {(number|null)[]} values
 * @param {number[]} lanes
 * @param {number} column
 */
function hottest(values, [first, end], column) {
    const at = (/** @type {number} */ lane) => values[lane * DATA.heat.columns + column];
    let lane = first;
    for (let other = first + 1; other < end; other++)
        if ((at(other) ?? -1) > (at(lane) ?? -1)) lane = other;
    return { lane, value: at(lane) };
}

/** @param {LaneRange} range @param {number} width */
function heatLayout(range, width) {
    const rows = Math.min(range.count, 128);
    const pitch = clamp(Math.floor(400 / rows), 3, 30);
    return { rows, pitch, height: rows * pitch, across: (width - GUTTER) / DATA.heat.columns };
}

/** @param {CanvasRenderingContext2D} context @param {number} across @param {number} y */
function drawStepAxis(context, across, y) {
    const { first, steps, each, columns } = DATA.heat;
    const every = Math.max(1, tickStep((60 * each) / across, 1));
    context.fillStyle = themed("muted");
    context.fillText("step", GUTTER - 14, y);
    context.textAlign = "center";
    for (const step of multiples(first, first + steps - 1, every)) {
        const x = ((step - first + 0.5) / each) * across;
        const text = count(step);
        if (x < columns * across - 4 * text.length) context.fillText(text, GUTTER + x, y);
    }
}

/** @param {HTMLCanvasElement} canvas @param {(number|null)[]} values @param {LaneRange} range */
function drawHeat(canvas, values, range) {
    const { rows, pitch, height, across } = heatLayout(range, canvas.clientWidth);
    const context = brush(canvas, height + 22);
    const [least, most] = heatDomain(values);
    const [ramp, muted] = [heatRamp(), themed("muted")];
    for (let row = 0; row < rows; row++)
        for (let column = 0; column < DATA.heat.columns; column++) {
            const { value } = hottest(values, lanesOnRow(range, row, rows), column);
            const x = GUTTER + Math.round(column * across);
            const width = GUTTER + Math.round((column + 1) * across) - x - Number(across > 8);
            const share = (number(value) - least) / (most - least || 1);
            context.fillStyle = value === null ? muted : ramp(share);
            if (value === null) context.fillRect(x + width / 2, (row + 0.5) * pitch, 1, 1);
            else context.fillRect(x, row * pitch, width, pitch - Number(pitch > 8));
        }
    drawRankAxis(context, range, 0, height);
    drawStepAxis(context, across, height + 13);
}

/**
 * @param {string[]} figure
 * @param {LaneRange} range
 * @param {number} width
 * @param {number} x
 * @param {number} y
 */
function heatTip([key, label], range, width, x, y) {
    const { first, steps, each, columns, figures } = DATA.heat;
    const { rows, pitch, across } = heatLayout(range, width);
    const [row, column] = [Math.floor(y / pitch), Math.floor((x - GUTTER) / across)];
    if (row < 0 || row >= rows || column < 0 || column >= columns) return [];
    const { lane, value } = hottest(figures[key], lanesOnRow(range, row, rows), column);
    const when = stepRange(first + column * each, first + Math.min(steps, (column + 1) * each) - 1);
    const amount = value === null ? "unknown" : `${duration(value)}${each > 1 ? " a step" : ""}`;
    return [`rank ${laneName(lane)}, ${when}`, `${label}: ${amount}`];
}

/** @param {(number|null)[]} values */
function heatLegend(values) {
    if (values.every((value) => value === null)) return ["Not known for this run."];
    const [least, top, most] = heatDomain(values).map(duration);
    const upper = top === most ? top : `${top} or more (up to ${most})`;
    return [least, element("i", "ramp"), upper, values.includes(null) ? "; a dot is unknown" : ""];
}

function heatSection() {
    const { figures, columns, each } = DATA.heat;
    if (!DATA.lanes.length) return "";
    if (!columns) return section("heat", "Ranks and steps", "No steps were found in this run.");
    const range = { first: 0, count: DATA.lanes.length };
    const canvas = picture("A heat map of ranks against steps");
    const [about, key] = [note(""), element("span")];
    let chosen = figures.caused.some(Boolean) ? 0 : 2;
    function draw() {
        const values = figures[HEAT_FIGURES[chosen][0]];
        drawHeat(canvas, values, range);
        key.replaceChildren(...heatLegend(values));
        const shared = heatLayout(range, 0).rows < range.count;
        about.textContent =
            HEAT_FIGURES[chosen][2] +
            (each > 1 ? ` A cell is the mean of up to ${count(each)} steps.` : "") +
            (shared ? " A row shows the highest of its ranks." : "");
    }
    keepDrawn(canvas, draw);
    explain(canvas, (x, y) => heatTip(HEAT_FIGURES[chosen], range, canvas.clientWidth, x, y));
    const labels = HEAT_FIGURES.map((figure) => figure[1]);
    const picker = choice(labels, (i) => ((chosen = i), draw()), chosen);
    const controls = element("div", "bar", picker, rankPicker(range, draw));
    const intro = "A stripe along a row is a slow rank; one down a column is a slow step.";
    const below = element("div", "legend", key, about);
    return section("heat", "Ranks and steps", intro, controls, canvas, below);
}
