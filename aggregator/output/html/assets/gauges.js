// Sensors and memory over time.

/** @param {Gauge} gauge */
function gaugeChart({ title, unit, subjects, all, own }) {
    const format = unit.startsWith("bytes") ? size : threeFigures;
    const suffix = format === size || unit === "%" ? unit.replace("bytes", "") : ` ${unit}`;
    /** @type {(name: string, bin: number, y: number) => Point} */
    const point = (name, bin, y) => {
        const x = (bin + 0.5) * DATA.gaugeBin;
        return { x, y, tip: [name, `${format(y)}${suffix} at ${duration(x)}`] };
    };
    /** @type {Series[]} */
    const series = own.map(([name, values]) => ({
        name,
        style: "line",
        points: values.map((value, bin) => point(name, bin, value ?? NaN)),
    }));
    const name = `mean and range of all ${count(subjects)}`;
    const pooled = all.flatMap((one, bin) =>
        one ? [{ ...point(name, bin, one[0]), low: one[1], high: one[2] }] : [],
    );
    series.unshift({ name, style: "line", points: pooled, look: MARKERS.length - 2 });
    const looks = series.map((one, i) => ({ look: i > MARKERS.length - 2 ? i : i - 1, ...one }));
    const height = { title: unit === "bytes" ? title : `${title}, ${unit}`, format };
    return plot({ title: "time", format: duration }, height, looks);
}

function gaugeSection() {
    const gauges = DATA.gauges;
    if (!gauges.length) return "";
    const groups = ["GPU", "process", "port"];
    const place = (/** @type {Gauge} */ one) => groups.indexOf(one.title.split(" ")[0]);
    gauges.sort((a, b) => place(a) - place(b));
    const frame = element("div");
    const show = (/** @type {number} */ i) => frame.replaceChildren(gaugeChart(gauges[i]));
    show(0);
    const allocated = gauges.some((one) => one.title === "GPU allocated");
    const about =
        "Over the whole recording. A sensor that could not be read has no button." +
        (allocated ? " A caching allocator, such as PyTorch's, hides its tensors from this." : "");
    const titles = gauges.map((one) => one.title);
    const buttons = element("div", "bar", choice(titles, show));
    return section("gauges", "Sensors and memory over time", about, buttons, frame);
}
