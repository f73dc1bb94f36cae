// Paints the timeline's lanes, pixel by pixel.

const TWO_TRACKS = 12; // the least height of a lane that has work above and communication below
const WORK = [COMPUTE, COPY];
const COMMUNICATION = [TRANSFER, WAIT, UNMATCHED];
const FOREMOST = [...COMMUNICATION, ...WORK];

/** @typedef {{start: number, end: number}} Period */
/** @typedef {{states: Colour[], idle: Colour, hatch: Colour}} Palette */

/** @param {LaneRange} range */
function laneLayout(range) {
    const rows = Math.min(range.count, 512);
    const pitch = clamp(Math.floor(512 / rows), 1, 44);
    return { rows, pitch, height: rows * pitch };
}

/**
 * The lanes on each row. Where rows are one pixel high, the worst straggler takes three.
 * @param {LaneRange} range
 */
function rowLanes(range) {
    const { rows, pitch } = laneLayout(range);
    const lanes = Array.from({ length: rows }, (_, row) => lanesOnRow(range, row, rows));
    const [worst] = stragglers();
    const late = DATA.lanes.findIndex(([rank]) => rank === worst);
    const row = lanes.findIndex(([first, end]) => first <= late && late < end);
    if (pitch === 1 && row >= 0) lanes.fill([late, late + 1], Math.max(0, row - 1), row + 2);
    return lanes;
}

/** @param {ImageData} image @param {number} x @param {number} y @param {Colour} colour */
function setPixel({ data, width }, x, y, colour) {
    const at = 4 * (y * width + x);
    data[at] = colour[0];
    data[at + 1] = colour[1];
    data[at + 2] = colour[2];
    data[at + 3] = 255;
}

/**
 * Waiting is striped and the unmatched dotted, so that colour is not all that tells them apart.
 * @param {Palette} palette
 * @param {number} state
 * @param {number} x
 * @param {number} y
 */
function textured(palette, state, x, y) {
    if (state === WAIT && (x + y) % 6 < 1) return palette.hatch;
    return state === UNMATCHED && x % 3 === 0 && y % 3 === 0 ? palette.idle : palette.states[state];
}

/**
 * Stacks the states from the bottom of a track, each as high as its share.
 * @param {ImageData} image
 * @param {Palette} palette
 * @param {Float64Array} shares
 * @param {number[]} states
 * @param {number} x
 * @param {number} top
 * @param {number} height
 */
function paintTrack(image, palette, shares, states, x, top, height) {
    let [filled, y] = [0, top + height - 1];
    for (const state of states) {
        filled += shares[state];
        const end = top + height - 1 - Math.round(Math.min(1, filled) * height);
        for (; y > end; y--) setPixel(image, x, y, textured(palette, state, x, y));
    }
    for (; y >= top; y--) setPixel(image, x, y, palette.idle);
}

/**
 * For a thin lane: communication takes its share first.
 * @param {Palette} palette
 * @param {Float64Array} shares
 * @param {Colour} into
 */
function blend(palette, shares, into) {
    let left = 1;
    into.fill(0);
    for (const state of FOREMOST) {
        const share = Math.min(left, shares[state]);
        for (let i = 0; i < 3; i++) into[i] += share * palette.states[state][i];
        left -= share;
    }
    for (let i = 0; i < 3; i++) into[i] += left * palette.idle[i];
}

/**
 * Time that was not traced stays blank.
 * @param {Stretch[]} stretches
 * @param {Period} view
 * @param {LaneRange} range
 * @param {number} width
 */
function paintLanes(stretches, view, range, width) {
    const { rows, pitch, height } = laneLayout(range);
    const image = new ImageData(width, height);
    const states = STATES.map(([name]) => colour(name));
    const palette = { states, idle: colour("idle"), hatch: colour("hatch") };
    const lanes = rowLanes(range);
    const lives = lanes.map((own) => extent(DATA.lanes.slice(...own).flatMap((it) => it.slice(2))));
    const shares = new Float64Array(STATES.length);
    const track = Math.floor((pitch - (pitch > 24 ? 7 : 3)) / 2);
    const each = (view.end - view.start) / width;
    /** @type {Colour} */
    const mixed = [0, 0, 0];
    for (let x = 0; x < width; x++) {
        const [start, end] = [view.start + x * each, view.start + (x + 1) * each];
        if (DATA.timeline.gaps.some(([a, b]) => a <= start && end <= b)) continue;
        const slice = sliceOf(stretches, start, end);
        for (let row = 0, top = 0; row < rows; row++, top += pitch) {
            if (end <= lives[row][0] || start >= lives[row][1]) continue;
            sharesOf(slice, lanes[row], shares);
            if (pitch >= TWO_TRACKS) {
                paintTrack(image, palette, shares, WORK, x, top, track);
                paintTrack(image, palette, shares, COMMUNICATION, x, top + track + 1, track);
                continue;
            }
            blend(palette, shares, mixed);
            for (let y = 0; y < pitch - Number(pitch > 4); y++) setPixel(image, x, top + y, mixed);
        }
    }
    const sheet = Object.assign(element("canvas"), { width, height });
    sheet.getContext("2d")?.putImageData(image, 0, 0);
    return sheet;
}
