// The axis of ranks that the heat map and the timeline share.

/** @typedef {{first: number, count: number}} LaneRange */

const GUTTER = 84;
const NEIGHBOURS = 16;

/** The worst first. */
function stragglers() {
    const ranks = table("imbalance.stragglers").rows.map((row) => number(row.rank));
    return ranks.filter((rank) => !Number.isNaN(rank));
}

/** @param {number} index */
function laneName(index) {
    const [rank, gpu] = DATA.lanes[index];
    const shared = DATA.lanes[index - 1]?.[0] === rank || DATA.lanes[index + 1]?.[0] === rank;
    return shared ? `${rank}, GPU ${gpu}` : String(rank);
}

/**
 * The lanes that fall on one of so many rows.
 * @param {LaneRange} range
 * @param {number} row
 * @param {number} rows
 */
function lanesOnRow(range, row, rows) {
    const first = range.first + Math.floor((row * range.count) / rows);
    return [first, Math.max(first + 1, range.first + Math.floor(((row + 1) * range.count) / rows))];
}

/**
 * Stragglers are always marked, and other ranks named where there is room.
 * @param {CanvasRenderingContext2D} context
 * @param {LaneRange} range
 * @param {number} top
 * @param {number} height
 */
function drawRankAxis(context, range, top, height) {
    const late = new Set(stragglers());
    const pitch = height / range.count;
    const every = 2 ** Math.max(0, Math.ceil(Math.log2((pitch < 4 ? 32 : 15) / pitch)));
    const lanes = Array.from({ length: range.count }, (_, i) => range.first + i);
    const marked = lanes.filter((lane) => late.has(DATA.lanes[lane][0]));
    /** @type {number[]} */
    const taken = [];
    context.textAlign = "right";
    for (const lane of [...marked, ...lanes.filter((lane) => lane % every === 0)]) {
        const y = Math.max(6, top + (lane - range.first + 0.5) * pitch);
        const isLate = late.has(DATA.lanes[lane][0]);
        context.fillStyle = themed(isLate ? "ink" : "muted");
        if (isLate) context.fill(new Path2D(`M${GUTTER - 10} ${y - 4}l8 4l-8 4Z`));
        if (taken.some((other) => Math.abs(other - y) < 13)) continue;
        const name = laneName(lane);
        context.fillText(name.includes("GPU") ? name : `rank ${name}`, GUTTER - 14, y);
        taken.push(y);
    }
}

/**
 * Lets a reader narrow many ranks to a few.
 * @param {LaneRange} range
 * @param {() => void} draw
 */
function rankPicker(range, draw) {
    const { lanes } = DATA;
    if (lanes.length <= NEIGHBOURS) return "";
    const inputs = ["First rank", "Last rank"].map((label) => {
        const input = Object.assign(element("input"), { type: "number", min: "0" });
        input.setAttribute("aria-label", label);
        input.addEventListener("change", read);
        return input;
    });
    /** @param {number} first @param {number} count */
    function set(first, count) {
        range.first = clamp(first, 0, lanes.length - 1);
        range.count = clamp(count, 1, lanes.length - range.first);
        inputs[0].value = String(lanes[range.first][0]);
        inputs[1].value = String(lanes[range.first + range.count - 1][0]);
    }
    const before = (/** @type {number} */ rank) => lanes.filter((lane) => lane[0] < rank).length;
    function read() {
        const first = before(Number(inputs[0].value));
        set(first, before(Number(inputs[1].value) + 1) - first);
        draw();
    }
    const [worst] = stragglers();
    const near = clamp(before(worst) - NEIGHBOURS / 2, 0, lanes.length - NEIGHBOURS);
    const labels = worst === undefined ? ["All ranks"] : ["All ranks", `Around ${worst}`];
    const buttons = labels.map((label, i) =>
        button(label, () => (set(i ? near : 0, i ? NEIGHBOURS : lanes.length), draw())),
    );
    set(0, lanes.length);
    return element("div", "group", ...buttons, inputs[0], "to", inputs[1]);
}
