// The timeline of all ranks: its axes and its controls.

const RULER = 22;

/**
 * Without the time before the first work and after the last.
 * @param {Stretch} all
 */
function busyPeriod(all) {
    let [from, to] = [all.count, 0];
    for (const sums of all.sums) {
        const until = (/** @type {number} */ bin) =>
            STATES.reduce((sum, _, state) => sum + sums[bin * STATES.length + state], 0);
        while (from > 0 && until(from) > 0) from--;
        while (until(to) < until(all.count)) to++;
    }
    if (to <= from) [from, to] = [0, all.count];
    return { start: all.start + from * all.bin, end: all.start + to * all.bin };
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Period} view
 * @param {number} width
 * @param {number} y
 */
function drawTimeAxis(context, view, width, y) {
    const span = view.end - view.start;
    const step = tickStep(span, Math.max(2, width / 110));
    const [unit, name] = view.end >= 1e10 || step >= 1e8 ? [1e9, "s"] : [1e6, "ms"];
    const decimals = Math.max(0, -Math.floor(Math.log10(step / Number(unit)) + 1e-9));
    context.fillStyle = themed("muted");
    context.textAlign = "left";
    for (const ns of multiples(view.start, view.end, step)) {
        const x = ((ns - view.start) / span) * width;
        const text = `${(ns / Number(unit)).toFixed(decimals)} ${name}`;
        context.fillRect(GUTTER + x, y, 1, 14);
        const fits = x + context.measureText(text).width + 4 < width;
        if (fits) context.fillText(text, GUTTER + x + 4, y + 9);
    }
}

/** @param {CanvasRenderingContext2D} context @param {Period} view @param {number} width */
function drawStepStarts(context, view, width) {
    let free = 0;
    for (const [step, , start] of DATA.stepTimes) {
        const exact = ((start - view.start) / (view.end - view.start)) * width;
        const x = exact > -3 ? Math.max(0, exact) : exact;
        const room = context.measureText(`step ${count(step)}`).width + 4;
        if (x < free || x + room > width) continue;
        context.fillRect(GUTTER + x, 3, 1, RULER - 5);
        context.fillText(`step ${count(step)}`, GUTTER + x + 4, 10);
        free = x + room + 24;
    }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Stretch[]} stretches
 * @param {Period} view
 * @param {LaneRange} range
 */
function drawTimeline(canvas, stretches, view, range) {
    const { height } = laneLayout(range);
    const width = Math.max(1, canvas.clientWidth - GUTTER);
    const context = brush(canvas, RULER + height + 20);
    context.drawImage(paintLanes(stretches, view, range, width), GUTTER, RULER);
    drawRankAxis(context, range, RULER, height);
    drawTimeAxis(context, view, width, RULER + height + 2);
    drawStepStarts(context, view, width);
}

/**
 * @param {Stretch[]} stretches
 * @param {Period} view
 * @param {LaneRange} range
 * @param {number} width
 * @param {number} x
 * @param {number} y
 */
function timelineTip(stretches, view, range, width, x, y) {
    const { rows, pitch } = laneLayout(range);
    const row = Math.floor((y - RULER) / pitch);
    if (x < GUTTER || row < 0 || row >= rows) return [];
    const each = (view.end - view.start) / (width - GUTTER);
    const ns = view.start + (x - GUTTER) * each;
    const [first, end] = rowLanes(range)[row];
    const who = `rank ${laneName(first)}${end - first > 1 ? ` to ${laneName(end - 1)}` : ""}`;
    if (!isTraced(first, ns)) return [who, "not traced"];
    const slice = sliceOf(stretches, ns, ns + each);
    const lines = [...sharesOf(slice, [first, end])].flatMap((share, state) =>
        share > 0 ? [`${STATES[state][1]}: ${Math.max(1, Math.round(100 * share))}%`] : [],
    );
    const length = duration((slice.to - slice.from) * slice.stretch.bin);
    return [`${who}, over ${length}`, ...(lines.length ? lines : ["idle"])];
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {(factor: number, around: number) => void} zoom
 * @param {(by: number) => void} pan both in shares of the view
 */
function steer(canvas, zoom, pan) {
    const width = () => canvas.clientWidth - GUTTER;
    /** @param {MouseEvent} event */
    const place = (event) => clamp((event.offsetX - GUTTER) / width(), 0, 1);
    /** @type {Record<string, () => void>} */
    const keys = {
        "+": () => zoom(0.5, 0.5),
        "=": () => zoom(0.5, 0.5),
        "-": () => zoom(2, 0.5),
        ArrowLeft: () => pan(-0.2),
        ArrowRight: () => pan(0.2),
    };
    let held = 0;
    canvas.tabIndex = 0;
    canvas.addEventListener("keydown", (event) => event.ctrlKey || keys[event.key]?.());
    canvas.addEventListener("dblclick", (event) => zoom(event.shiftKey ? 4 : 0.25, place(event)));
    canvas.addEventListener("pointerdown", (event) => {
        canvas.setPointerCapture(event.pointerId);
        held = event.clientX;
    });
    canvas.addEventListener("pointermove", (event) => {
        if (!canvas.hasPointerCapture(event.pointerId)) return;
        pan((held - event.clientX) / width());
        held = event.clientX;
    });
    canvas.addEventListener("wheel", (event) => {
        if (!event.ctrlKey && !event.metaKey) return; // the page must still scroll
        event.preventDefault();
        zoom(2 ** clamp(event.deltaY / 100, -1, 1), place(event));
    });
}

/** @param {Stretch} stretch */
function stretchName({ purpose, first, steps }) {
    const name = purpose[0].toUpperCase() + purpose.slice(1);
    return steps ? `${name}: ${stepRange(first, first + steps - 1)}` : name;
}

/** @param {Stretch[]} stretches @param {Period} view @param {LaneRange} range */
function timelineStatus(stretches, view, range) {
    const { bin } = sliceOf(stretches, view.start, view.end).stretch;
    const lanes =
        laneLayout(range).pitch >= TWO_TRACKS
            ? "A rank has its work above and its communication below."
            : "Communication is drawn over compute; choose fewer ranks to see both.";
    const span = duration(view.end - view.start);
    return `Showing ${span}, held in intervals of ${duration(bin)}. ${lanes}`;
}

/** @param {Stretch} all */
function timelineLegend(all) {
    const last = all.count * STATES.length;
    const unmatched = all.sums.some((sums) => sums[last + UNMATCHED]);
    const used = STATES.filter((_, state) => state !== UNMATCHED || unmatched);
    const entries = [...used, ["idle", "idle"], ["blank", "not traced"]];
    return legend(entries.map(([name, label]) => [element("i", name), label]));
}

function timelineSection() {
    const stretches = DATA.timeline.strips.map(decodeStrip);
    if (!stretches.length) return "";
    const all = busyPeriod(stretches[0]);
    const periods = [all, ...stretches.slice(1)];
    const { start, end } = periods[stretches[1]?.purpose === "typical" ? 1 : 0];
    const view = { start, end };
    const shortest = 20 * extent(stretches.map((one) => one.bin))[0];
    const range = { first: 0, count: DATA.lanes.length };
    const [canvas, status] = [picture("A timeline of all ranks"), note("")];
    let frame = 0;
    function draw() {
        status.textContent = timelineStatus(stretches, view, range);
        cancelAnimationFrame(frame);
        frame = requestAnimationFrame(() => drawTimeline(canvas, stretches, view, range));
    }
    /** @param {number} start @param {number} span */
    function show(start, span) {
        view.start = clamp(start, all.start, all.end - span);
        view.end = Math.min(view.start + span, all.end);
        draw();
    }
    /** @param {number} factor @param {number} around */
    function zoom(factor, around) {
        const span = view.end - view.start;
        const next = Math.max(shortest, span * factor);
        show(view.start + (span - next) * around, next);
    }
    /** @param {number} by */
    function pan(by) {
        const span = view.end - view.start;
        show(view.start + by * span, span);
    }
    keepDrawn(canvas, draw);
    steer(canvas, zoom, pan);
    explain(canvas, (x, y) => timelineTip(stretches, view, range, canvas.clientWidth, x, y));
    const jumps = periods.map((to, i) =>
        button(stretchName(stretches[i]), () => show(to.start, to.end - to.start)),
    );
    const zooms = [button("Zoom in", () => zoom(0.5, 0.5)), button("Zoom out", () => zoom(2, 0.5))];
    const groups = [jumps, zooms].map((buttons) => element("div", "group", ...buttons));
    const controls = element("div", "bar", ...groups, rankPicker(range, draw));
    const about = "Drag to move. Double-click or Ctrl-scroll to zoom.";
    const key = timelineLegend(stretches[0]);
    return section("timeline", "Timeline", about, controls, canvas, key, status);
}
