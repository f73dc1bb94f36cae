// Fills in the page.

function tellReductions() {
    if (!DATA.reductions.length) return;
    const list = element("ul", "", ...DATA.reductions.map((text) => element("li", "", text)));
    document.getElementById("footer")?.prepend(element("h3", "", "What this page reduces"), list);
}

/** A sentence has its commands between backticks. */
function markCommands() {
    for (const node of document.querySelectorAll(".advice, .verdict, .study p, .warnings li")) {
        const parts = (node.textContent ?? "").split(/`([^`]+)`/);
        node.replaceChildren(...parts.map((part, i) => (i % 2 ? element("code", "", part) : part)));
    }
}

document.body.append(TIP);
/** @type {Record<string, () => Child[]>} */
const PAGES = {
    report: reportSections,
    roofline: () => [tablesSection({ kernels: "Kernels", ceilings: "Ceilings" }, [], ["file"])],
};
const SECTIONS = (PAGES[DATA.kind] ?? studySections)();
document.getElementById("charts")?.replaceChildren(...SECTIONS);
markCommands();
tellReductions();
