// Building blocks of the page. Text only ever goes in as text nodes.

/** @typedef {Node|string} Child */
/** @typedef {[number, number, number]} Colour */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string} className @param {Child[]} children
 */
function element(tag, className = "", ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children);
    return node;
}

/**
 * @param {string} tag
 * @param {Record<string, string|number>} attributes
 * @param {Child[]} children
 */
function shape(tag, attributes, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
    node.append(...children);
    return node;
}

/** @param {string} id @param {string} title @param {string} about @param {Child[]} children */
function section(id, title, about, ...children) {
    const node = element("section", "card", element("h2", "", title), note(about), ...children);
    node.id = id;
    return node;
}

/** @param {string} text */
function note(text) {
    return element("p", "note", text);
}

/** @param {string} label @param {() => void} action */
function button(label, action) {
    const node = element("button", "", label);
    node.addEventListener("click", action);
    return node;
}

/**
 * Buttons of which one is pressed.
 * @param {string[]} labels
 * @param {(i: number) => void} choose
 */
function choice(labels, choose, first = 0) {
    /** @param {number} chosen */
    const mark = (chosen) =>
        buttons.forEach((one, i) => one.setAttribute("aria-pressed", String(i === chosen)));
    /** @type {HTMLButtonElement[]} */
    const buttons = labels.map((label, i) => button(label, () => (mark(i), choose(i))));
    mark(first);
    return element("div", "group", ...buttons);
}

/** @param {[Child, string][]} entries a sample and its name */
function legend(entries) {
    return element("div", "legend", ...entries.map((entry) => element("span", "", ...entry)));
}

/** @param {string} description */
function picture(description) {
    const canvas = element("canvas");
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", description);
    return canvas;
}

/**
 * Draws once the node has a width, and when that or the theme changes.
 * @param {HTMLElement} node
 * @param {() => void} draw
 */
function keepDrawn(node, draw) {
    let width = 0;
    new ResizeObserver(() => {
        if (node.clientWidth && node.clientWidth !== width) requestAnimationFrame(draw);
        width = node.clientWidth;
    }).observe(node);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

/** @param {string} name of a CSS variable that holds #rrggbb */
function themed(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} name @returns {Colour} */
function colour(name) {
    const value = parseInt(themed(name).slice(1), 16);
    return [value >> 16, (value >> 8) & 255, value & 255];
}

/** @param {Colour} from @param {Colour} to @param {number} share @returns {Colour} */
function mix(from, to, share) {
    const at = (/** @type {number} */ i) => from[i] + (to[i] - from[i]) * share;
    return [at(0), at(1), at(2)];
}

/**
 * Clears a canvas, and gives a context that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function brush(canvas, height) {
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    context.imageSmoothingEnabled = false;
    return context;
}

const TIP = element("div", "tip");

/** @param {HTMLElement} node @param {(x: number, y: number) => string[]} linesAt */
function explain(node, linesAt) {
    /** @param {PointerEvent} event */
    function show(event) {
        const box = node.getBoundingClientRect();
        const lines = linesAt(event.clientX - box.left, event.clientY - box.top);
        TIP.replaceChildren(...lines.map((line) => element("div", "", line)));
        TIP.style.left = `${clamp(event.clientX + 14, 0, innerWidth - TIP.offsetWidth - 20)}px`;
        TIP.style.top = `${clamp(event.clientY + 14, 0, innerHeight - TIP.offsetHeight - 8)}px`;
    }
    node.addEventListener("pointermove", show);
    node.addEventListener("pointerdown", show);
    node.addEventListener("pointerleave", () => TIP.replaceChildren());
}
