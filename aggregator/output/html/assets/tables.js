// Tables that sort by any column.

const FIRST_ROWS = 12;
const MORE_ROWS = 500;

/** @param {string} key */
function heading(key) {
    return key.replace(/_(ns|gb_per_s)$/, "").replace(/_pct$/, " %").replace(/[_.]/g, " ");
}

/**
 * What is unknown goes last either way.
 * @param {string} key
 * @param {number} direction
 */
function byColumn(key, direction) {
    return (/** @type {Row} */ left, /** @type {Row} */ right) => {
        const [a, b] = [left[key], right[key]];
        if (a === null || b === null) return Number(a === null) - Number(b === null);
        if (typeof a !== "string") return direction * (number(a) - number(b));
        return direction * a.localeCompare(String(b), "en", { numeric: true });
    };
}

/** @param {Row} row @param {[string, Unit][]} columns */
function tableRow(row, columns) {
    const cells = columns.map(([key, unit]) => {
        const cell = element("td", unit === "text" ? "text" : "", cellText(row[key], unit));
        if (unit === "text") cell.title = cellText(row[key], unit);
        return cell;
    });
    return element("tr", "", ...cells);
}

/**
 * Those that hold anything.
 * @param {Table} source
 * @param {string[]} last prefixes of keys
 */
function usefulColumns(source, last) {
    const place = (/** @type {string} */ key) => Number(last.some((one) => key.startsWith(one)));
    return source.columns
        .filter(([key]) => source.rows.some((row) => row[key] !== null))
        .sort(([a], [b]) => place(a) - place(b));
}

/** @param {Table} source @param {string[]} last the columns that matter least */
function sortable(source, last = []) {
    const columns = usefulColumns(source, last);
    const rows = [...source.rows];
    const body = element("tbody");
    let shown = FIRST_ROWS;
    const more = button("Show more", () => ((shown += MORE_ROWS), fill()));
    const status = element("span", "note");
    function fill() {
        body.replaceChildren(...rows.slice(0, shown).map((row) => tableRow(row, columns)));
        more.hidden = shown >= rows.length;
        const held = rows.length < source.total ? `; this page holds ${count(rows.length)}` : "";
        const told = `${count(body.children.length)} of ${count(source.total)} rows${held}`;
        status.textContent = body.children.length < source.total ? told : "";
    }
    /** @type {HTMLElement[]} */
    const heads = columns.map(([key, unit]) => {
        const head = element("th", unit === "text" ? "text" : "", button(heading(key), sort));
        function sort() {
            const before = head.getAttribute("aria-sort");
            const rising = before ? before === "descending" : unit === "text";
            heads.forEach((other) => other.removeAttribute("aria-sort"));
            head.setAttribute("aria-sort", rising ? "ascending" : "descending");
            rows.sort(byColumn(key, rising ? 1 : -1));
            fill();
        }
        return head;
    });
    fill();
    const grid = element("table", "", element("thead", "", element("tr", "", ...heads)), body);
    return element("div", "", element("div", "scroll", grid), element("div", "bar", more, status));
}

/**
 * Every table that has rows, those with a title first. The very first is open.
 * @param {Record<string, string>} titles @param {string[]} omitted @param {string[]} last
 */
function tablesSection(titles, omitted, last) {
    const names = new Set([...Object.keys(titles), ...tableNames()]);
    const folds = [...names].flatMap((name) => {
        const source = table(name);
        if (omitted.includes(name) || !usefulColumns(source, []).length) return [];
        const title = titles[name] ?? heading(name);
        const summary = element("summary", "", title, element("span", "", count(source.total)));
        const fold = element("details", "", summary, sortable(source, last));
        fold.dataset.table = name;
        return [fold];
    });
    if (folds.length) folds[0].open = true;
    const about = `Select a heading to sort. ${UNKNOWN} is unknown, and \u2265 a lower bound.`;
    return section("tables", "Tables", about, ...folds);
}
