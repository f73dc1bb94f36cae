"""The web pages, as Chromium shows them."""

import json

import pytest
from support.browser import chromium
from support.machines import gpu, watched
from support.names import AWKWARD, awkward_job
from support.pages import page
from support.product import GPUPROF, reference_file, run, steady
from support.simulated import ranks, write
from support.uneven import uneven

SECTIONS = "findings breakdown timeline heat steps bandwidth tables decision".split()
GUTTER, RULER = 84, 22


@pytest.fixture(scope="module")
def browser():
    with chromium() as one:
        yield one


@pytest.fixture(scope="module")
def thousand(tmp_path_factory):
    return uneven(tmp_path_factory.mktemp("thousand") / "run", 1024, steps=6, late=700)


def sections(browser):
    return browser.ask("[...document.querySelectorAll('section')].map((one) => one.id)")


def tip(browser, selector, x, y):
    box = browser.box(selector)
    browser.mouse("mouseMoved", box["x"] + x, box["y"] + y)
    return browser.texts(".tip div")


def x_at(browser, share):
    return GUTTER + int(share * (browser.box("#timeline canvas")["width"] - GUTTER))


def is_painted(browser, x, y, state):
    context = "document.querySelector('#timeline canvas').getContext('2d')"
    pixel = browser.ask(f"[...{context}.getImageData({x}, {y}, 1, 1).data]")
    return pixel[:3] == browser.ask(f"colour('{state}')")


def test_findings_come_first_and_a_decision_last(browser):
    traces = reference_file("data/traces/ddp-mi300-4of4")
    browser.open(page(traces))
    diagnosis = steady(traces)["diagnosis"]
    assert sections(browser) == SECTIONS
    assert browser.texts(".findings p:not(.advice)") == [row["evidence"] for row in diagnosis]
    assert browser.texts(".verdict") == [diagnosis[0]["advice"]]
    assert browser.texts("#breakdown .late") == ["rank 3"]
    assert len(browser.texts("#bandwidth .plot .mark")) == 7
    assert not browser.texts(".badge")


def test_the_findings_need_no_script(browser, folder):
    browser.call("Emulation.setScriptExecutionDisabled", value=True)
    try:
        browser.load(page(uneven(folder)))
        shown = browser.ask("document.body.innerText")
    finally:
        browser.call("Emulation.setScriptExecutionDisabled", value=False)
    assert "need JavaScript" in shown and "Simulated: not a measurement" in shown
    assert shown.count("Rank 1 held the others up") == 2


def test_the_timeline_zooms_and_moves(browser, folder):
    browser.open(page(uneven(folder), "--steps=3"))
    waiting, moving = x_at(browser, 0.57), x_at(browser, 0.85)
    assert tip(browser, "#timeline canvas", waiting, 50)[1:] == ["waiting for the last rank: 100%"]
    assert tip(browser, "#timeline canvas", waiting, 90)[1:] == ["compute: 100%"]
    assert is_painted(browser, moving, RULER + 30, "transfer")
    browser.press("#timeline", "Zoom in")
    assert "Showing 4.75 ms" in browser.texts("#timeline .note")[-1]
    assert not is_painted(browser, moving, RULER + 30, "transfer")
    box = browser.box("#timeline canvas")
    for kind, x in ("mousePressed", 800), ("mouseMoved", 450), ("mouseReleased", 450):
        browser.mouse(kind, x, box["y"] + 50, button="left", clickCount=1)
    assert is_painted(browser, moving, RULER + 30, "transfer")


@pytest.mark.parametrize("theme, width", [("light", 1200), ("dark", 380)])
def test_a_straggler_stands_out_among_a_thousand(browser, thousand, theme, width):
    browser.open(page(thousand), theme, width)
    assert sections(browser) == SECTIONS
    assert browser.ask("document.documentElement.scrollWidth") == width
    assert (browser.ask("colour('page')")[0] < 128) == (theme == "dark")
    assert browser.texts("#breakdown .name")[:2] == ["mean", "rank 700"]
    heat = tip(browser, "#heat canvas", GUTTER + 3, 700 // 8 * 3 + 1)
    assert heat == ["rank 700, step 1", "Caused wait: 3.00 ms"]
    x = x_at(browser, 0.55)
    assert is_painted(browser, x, RULER + 350, "compute")
    assert is_painted(browser, x, RULER + 340, "wait")
    browser.press("#timeline", "Around 700")
    assert tip(browser, "#timeline canvas", x, RULER + 5)[0].startswith("rank 692,")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_states_differ_without_their_hues(browser, folder, theme):
    browser.open(page(uneven(folder)), theme)

    def luminance(name):
        channels = [((c / 255 + 0.055) / 1.055) ** 2.4 for c in browser.ask(f"colour('{name}')")]
        return 0.05 + 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2]

    def contrast(*names):
        return max(map(luminance, names)) / min(map(luminance, names))

    assert contrast("wait", "transfer") > 1.8 and contrast("wait", "hatch") > 2
    assert contrast("compute", "transfer") > 3 and contrast("compute", "copy") > 2
    assert contrast("muted", "card") > 4.5
    ramp = [luminance(f"heat{i}") for i in range(4)]
    assert ramp == sorted(ramp, reverse=theme == "light")


def test_tables_sort_by_value(browser, folder):
    (rank,) = job = ranks(1)
    for at, (name, ms) in enumerate({"b": 0.9, "c": 20, "a": 3}.items()):
        rank.kernel(name, 30 * at, 30 * at + ms)
    browser.open(page(write(folder, job)))
    for heading, order in ("time", "cab"), ("time", "bac"), ("name", "abc"):
        browser.press("[data-table=kernels]", heading)
        assert browser.texts("[data-table=kernels] td:first-child") == list(order)


def test_names_stay_text(browser, tmp_path):
    markup = "<!--<script><img src=x>&amp;"
    job = awkward_job()
    job[0].kernel(markup, 20, 21)
    browser.open(page(write(tmp_path / markup, job)))
    browser.press("[data-table=kernels]", "Show more")
    assert set(browser.texts("[data-table=kernels] td:first-child")) == {markup, *AWKWARD.values()}
    assert browser.texts("h1") == [markup]
    assert (len(browser.texts("script")), browser.texts("img")) == (2, [])


def test_the_page_may_fetch_nothing(browser, folder):
    browser.open(page(uneven(folder)))
    assert browser.ask("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"


def test_a_run_without_work(browser, folder):
    browser.open(page(write(folder, ranks(2))))
    assert "No work was recorded" in browser.texts(".verdict")[0]
    assert "NaN" not in browser.ask("document.body.innerText")


def test_a_comparison(browser, tmp_path):
    runs = uneven(tmp_path / "a", slow_step=6), uneven(tmp_path / "b", late=None)
    browser.open(page(*runs, command="compare"))
    result = json.loads(run(GPUPROF, "compare", *runs, "--json").stdout)
    assert browser.texts("#speedup .name") == [row["name"] for row in result["configurations"]]
    assert browser.texts("#speedup .meter + span")[0].startswith("1.17")
    assert browser.texts(".verdict") == [result["findings"][0].replace("`", "")]
    assert len(browser.texts("#steps .plot .line")) == 2 and browser.texts(".badge")


def test_scaling_curves(browser, tmp_path):
    runs = [uneven(tmp_path / str(size), size, slow_step=6 * (size == 8)) for size in (2, 4, 8)]
    browser.open(page(*runs, "--weak", command="scaling"))
    assert sections(browser)[:5] == ["findings", "speedup", "efficiency", "factors", "bandwidth"]
    last = browser.box("#efficiency .plot .mark:last-of-type")
    browser.mouse("mouseMoved", last["x"] + 4, last["y"] + 4)
    assert browser.texts(".tip div") == ["8 ranks", "efficiency: 85.7%"]


def test_a_straggler_has_a_sensors_curve_of_its_own(browser, folder):
    def sense(rank, start, end):
        gpu(rank, start, end, sm_clock=1200 if rank.rank == 9 else 1980)

    browser.open(page(watched(folder, sense, size=12, late=9, cause="device")))
    assert "GPU tensor activity" not in browser.texts("#gauges button")
    browser.press("#gauges", "GPU SM clock")
    assert browser.texts("#gauges .legend span")[:2] == ["mean and range of all 12", "rank 9 GPU 0"]
    (gauge,) = browser.ask("DATA.gauges.filter((one) => one.title === 'GPU SM clock')")
    assert (gauge["all"][80], gauge["own"][0][1][80]) == ([1915, 1200, 1980], 1200)
