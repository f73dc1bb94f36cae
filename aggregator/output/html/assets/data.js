// The data in the page, as data.c and pictures.c write it.

/** @typedef {string|number|[number]|null} Cell a list is a lower bound */
/** @typedef {Record<string, Cell>} Row */
/** @typedef {{total: number, columns: [string, Unit][], rows: Row[]}} Table */
/** @typedef {[rank: number, gpu: number, start: number, end: number]} Lane */
/**
 * @typedef {[first: number, last: number, start: number, mean: number, least: number,
 *     most: number, kind: string]} StepTime
 */
/**
 * @typedef {object} Strip a stretch of the timeline
 * @property {string} purpose
 * @property {number} first step
 * @property {number} steps
 * @property {number} start
 * @property {number} bin the length of one
 * @property {number} count of bins
 * @property {string[]} lanes
 */
/**
 * @typedef {object} Heat
 * @property {number} first step
 * @property {number} steps
 * @property {number} each steps in a column
 * @property {number} columns
 * @property {Record<string, (number|null)[]>} figures by lane, then by column
 */
/**
 * @typedef {object} Gauge one sensor's curves, by bin of time
 * @property {string} title
 * @property {string} unit
 * @property {number} subjects
 * @property {([mean: number, least: number, most: number]|null)[]} all empty if `own` has all
 * @property {[name: string, values: (number|null)[]][]} own
 */
/**
 * @typedef {object} Data a report has all of it; a study only the first two
 * @property {string} kind
 * @property {string[]} reductions
 * @property {Lane[]} lanes
 * @property {Heat} heat
 * @property {{gaps: [number, number][], strips: Strip[]}} timeline
 * @property {StepTime[]} stepTimes
 * @property {Gauge[]} gauges
 * @property {number} gaugeBin
 */

const RAW = JSON.parse(document.getElementById("data")?.textContent ?? "");
/** @type {Data} */
const DATA = RAW;

/** @param {string} name @returns {Table} */
function table(name) {
    /** @type {{total: number, columns: [string, Unit][], rows: Cell[][]}} */
    const { total, columns, rows } = RAW[`table:${name}`];
    const named = rows.map((row) => Object.fromEntries(columns.map(([key], i) => [key, row[i]])));
    return { total, columns, rows: named };
}

function tableNames() {
    return Object.keys(RAW).flatMap((key) => (key.startsWith("table:") ? [key.slice(6)] : []));
}

/**
 * NaN if it is unknown.
 * @param {Cell|undefined} cell
 */
function number(cell) {
    return Array.isArray(cell) ? cell[0] : typeof cell === "number" ? cell : NaN;
}

/** @param {Cell} cell @param {Unit} unit */
function cellText(cell, unit) {
    if (cell === null || typeof cell === "string") return cell ?? UNKNOWN;
    return (Array.isArray(cell) ? "\u2265 " : "") + FORMATS[unit](number(cell));
}

/** @template T @param {T[]} items @param {(item: T) => string} keyOf */
function groupBy(items, keyOf) {
    /** @type {Map<string, T[]>} */
    const groups = new Map();
    for (const item of items) {
        const group = groups.get(keyOf(item)) ?? [];
        group.push(item);
        groups.set(keyOf(item), group);
    }
    return groups;
}

/**
 * The least and the greatest, passing over NaN.
 * @param {number[]} values
 */
function extent(values) {
    let [least, most] = [Infinity, -Infinity];
    for (const value of values) {
        if (value < least) least = value;
        if (value > most) most = value;
    }
    return [least, most];
}

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
    return Math.max(least, Math.min(most, value));
}
