// The timeline's data: for each lane, how much of any stretch of time each state took.

/** In the order of lane.h. */
const STATES = [
    ["compute", "compute"],
    ["copy", "copies"],
    ["transfer", "transfer"],
    ["wait", "waiting for the last rank"],
    ["unmatched", "communication, not matched"],
];
const [COMPUTE, COPY, TRANSFER, WAIT, UNMATCHED] = STATES.keys();
const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** @typedef {Strip & {end: number, sums: Uint32Array[]}} Stretch */
/** @typedef {{stretch: Stretch, from: number, to: number}} Slice of a stretch, in bins */

/**
 * Running sums of each state's digits.
 * @param {string} text
 * @param {number} bins
 */
function decodeLane(text, bins) {
    const width = STATES.length;
    const sums = new Uint32Array((bins + 1) * width);
    const shares = new Uint8Array(width);
    for (let bin = 0, at = 0; bin < bins; bin++) {
        if (text[at] === "*") at++;
        else for (let state = 0; state < width; state++) shares[state] = DIGITS.indexOf(text[at++]);
        for (let state = 0; state < width; state++)
            sums[(bin + 1) * width + state] = sums[bin * width + state] + shares[state];
    }
    return sums;
}

/** @param {Strip} strip @returns {Stretch} */
function decodeStrip(strip) {
    const sums = strip.lanes.map((text) => decodeLane(text, strip.count));
    return { ...strip, sums, end: strip.start + strip.bin * strip.count };
}

/**
 * The bins of this time in the finest stretch that holds it.
 * @param {Stretch[]} stretches
 * @param {number} start
 * @param {number} end
 * @returns {Slice}
 */
function sliceOf(stretches, start, end) {
    const middle = (start + end) / 2;
    const stretch = stretches.reduce((best, one) =>
        one.start <= middle && middle < one.end && one.bin < best.bin ? one : best,
    );
    const edge = (/** @type {number} */ ns) => (ns - stretch.start) / stretch.bin;
    const narrow = end - start < stretch.bin;
    const first = narrow ? Math.floor(edge(middle)) : Math.round(edge(start));
    const from = clamp(first, 0, stretch.count - 1);
    const to = narrow ? from + 1 : clamp(Math.round(edge(end)), from + 1, stretch.count);
    return { stretch, from, to };
}

/**
 * Each state's share, from 0 to 1, as a mean over the lanes from `first` to before `end`.
 * @param {Slice} slice
 * @param {number[]} lanes
 * @param {Float64Array} shares is filled in
 */
function sharesOf({ stretch, from, to }, [first, end], shares = new Float64Array(STATES.length)) {
    const width = STATES.length;
    const whole = (DIGITS.length - 1) * (to - from) * (end - first);
    shares.fill(0);
    for (let lane = first; lane < end; lane++) {
        const sums = stretch.sums[lane];
        for (let state = 0; state < width; state++)
            shares[state] += (sums[to * width + state] - sums[from * width + state]) / whole;
    }
    return shares;
}

/**
 * Whether the lane was recording then.
 * @param {number} lane
 * @param {number} ns
 */
function isTraced(lane, ns) {
    const [, , start, end] = DATA.lanes[lane];
    return start <= ns && ns < end && !DATA.timeline.gaps.some(([a, b]) => a <= ns && ns < b);
}
