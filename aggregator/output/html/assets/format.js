"use strict";
// Quantities as text, to three figures, as the terminal's report has them.

/** @typedef {"text"|"flag"|"number"|"ns"|"bytes"|"percent"|"ratio"|"gbps"} Unit */

const UNKNOWN = "\u2013";

/** @param {number} value */
function threeFigures(value) {
    const size = Math.abs(value);
    return size === 0 ? "0" : size >= 99.95 ? count(Math.round(value)) : value.toPrecision(3);
}

/** @param {number} value */
function count(value) {
    return value.toLocaleString("en-US");
}

/** @param {number} value @param {string[]} units each a thousand times the one before */
function scaled(value, units) {
    if (Number.isNaN(value)) return UNKNOWN;
    if (value === 0) return "0";
    let step = 0;
    for (; Math.abs(value) >= 999.5 && step < units.length - 1; step++) value /= 1000;
    return `${step ? threeFigures(value) : Math.round(value)} ${units[step]}`;
}

/** @param {number} ns */
function duration(ns) {
    return scaled(ns, ["ns", "\u00b5s", "ms", "s"]);
}

/** @param {number} bytes */
function size(bytes) {
    return scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);
}

/** @param {number} value out of 100 */
function percent(value) {
    return Number.isFinite(value) ? `${value.toFixed(1)}%` : UNKNOWN;
}

/**
 * For an axis: "2.00 ms" becomes "2 ms".
 * @param {string} text
 */
function trimZeros(text) {
    return text.replace(/(\.\d*?)0+(?!\d)/, "$1").replace(/\.(?!\d)/, "");
}

/** @param {number} first @param {number} last */
function stepRange(first, last) {
    return first === last ? `step ${count(first)}` : `steps ${count(first)}\u2013${count(last)}`;
}

/** @type {Record<Unit, (value: number) => string>} */
const FORMATS = {
    text: String,
    flag: (value) => (value ? "yes" : "no"),
    number: String,
    ns: duration,
    bytes: size,
    percent,
    ratio: threeFigures,
    gbps: (value) => `${threeFigures(value)} GB/s`,
};
