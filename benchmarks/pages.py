"""Pages in real Chromium: from a slider's release until the chart shows the change."""

import statistics
import tempfile
import time
from typing import Any

from benchmarks.timing import as_table, estimates, report, sparse_counts
from db.changes import Settings
from db.connection import Database
from db.store import Store
from ppcore import Model
from tests import live

# Resolves when the script has finished and the charts have stopped changing, with the time from
# the release to the last change of any chart.
_WATCH = """() => { window.redrawn = new Promise((done, fail) => {
    setTimeout(() => fail("no chart changed"), 20000);
    let released, last;
    const release = () => released = performance.now();
    document.addEventListener('pointerup', release, {once: true, capture: true});
    const watcher = new MutationObserver(changes => {
        if (released && changes.some(c => c.target.closest?.('[data-testid=stVegaLiteChart]')))
            requestAnimationFrame(() => last = performance.now());
    });
    watcher.observe(document.body, {subtree: true, childList: true, attributes: true});
    const timer = setInterval(() => {
        const state = document.querySelector('[data-testid=stApp]').dataset.testScriptState;
        if (last && state === 'notRunning' && performance.now() - last > 500) {
            clearInterval(timer); watcher.disconnect(); done(last - released);
        }
    }, 50);
}); }"""


def slider_seconds(page: Any, label: str) -> float:
    """Return the median over drags to five places that the slider has not been."""
    slider = page.get_by_test_id("stSlider").filter(has_text=label).first
    slider.evaluate("element => element.scrollIntoView({block: 'center'})")
    times = []
    for fraction in (0.2, 0.8, 0.3, 0.7, 0.1):
        track = slider.bounding_box()
        thumb = slider.get_by_test_id("stSliderThumbValue").locator("..").bounding_box()
        middle = thumb["y"] + thumb["height"] / 2
        page.mouse.move(thumb["x"] + thumb["width"] / 2, middle)
        page.mouse.down()
        page.mouse.move(track["x"] + fraction * track["width"], middle, steps=3)
        page.evaluate(_WATCH)
        page.mouse.up()
        times.append(page.evaluate("window.redrawn") / 1000)
    return statistics.median(times)


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/record.db"
        store = Store(Database(url), "benchmark")
        chains = (
            ("60 studies", "smd", estimates(60), "300 ms"),
            ("1,000 studies", "smd", estimates(1000), "1 s"),
            ("60 exact count likelihoods", "odds-ratio", sparse_counts(60), "500 ms"),
        )
        with live.serving(url) as address, live.chromium() as browser:
            page = browser.new_page(viewport={"width": 1300, "height": 1000})
            for name, measure, entries, target in chains:
                question = store.register(Settings(name, Model.of(measure)), entries)
                for label in ("Inflation, at every link", "Scale of the τ prior", "Its weight"):
                    page.goto(f"{address}/chain?q={question.id}")
                    live.settle(page)
                    report(f"Page: slider “{label}”, {name}", slider_seconds(page, label), target)
            for count, target in ((60, "1 s"), (1000, "3 s")):
                question = store.register(Settings("Checked", Model.of("smd")), estimates(count))
                start = time.perf_counter()
                page.goto(f"{address}/checks?q={question.id}")
                page.locator("[data-testid=stVegaLiteChart] svg.marks").nth(4).wait_for()
                report(
                    f"Page: load Checks afresh, {count:,} studies",
                    time.perf_counter() - start,
                    target,
                )
            question = store.register(Settings("Imported", Model.of("odds-ratio")))
            page.goto(f"{address}/add_study?q={question.id}")
            page.get_by_text("A table of studies").click()
            live.settle(page)
            file = {
                "name": "t.csv",
                "mimeType": "text/csv",
                "buffer": as_table(sparse_counts(2000)),
            }
            start = time.perf_counter()
            page.locator("input[type=file]").set_input_files(file)
            page.get_by_role("button", name="Add 2,000 studies").wait_for()
            report(
                "Page: upload to preview, 2,000 rows of counts", time.perf_counter() - start, "2 s"
            )
