"""Retakes docs/report.png from the traces given. It needs pytest, Chromium and pngquant."""

import sys
import tempfile
from pathlib import Path

from support.browser import chromium
from support.product import GPUPROF, ROOT, run

with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
    traces, file = Path(sys.argv[1]).resolve(), Path(scratch) / "page.html"
    run(GPUPROF, "report", traces.name, "--html", file, cwd=traces.parent)
    browser.open(file, width=1100)
    height = browser.ask("document.getElementById('timeline').getBoundingClientRect().bottom")
    shot = file.with_suffix(".png")
    shot.write_bytes(browser.screenshot(int(height) + 12))
    run("pngquant", "--force", "--nofs", "--strip", "--output", ROOT / "docs/report.png", shot)
