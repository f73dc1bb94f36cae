// Fills in the page.

function tellReductions() {
    if (!DATA.reductions.length) return;
    const list = element("ul", "", ...DATA.reductions.map((text) => element("li", "", text)));
    document.getElementById("footer")?.prepend(element("h3", "", "What this page reduces"), list);
}

document.body.append(TIP);
document.getElementById("charts")?.replaceChildren(...reportSections());
tellReductions();
