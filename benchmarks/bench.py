"""A database, a server and a browser, and ways to time the command and the pages on them."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.inputs import estimates
from db.changes import Settings
from db.connection import Database, sqlite_url
from db.question import Question
from db.store import Store
from ppcore import Model
from ppcore.reported.entries import Entry
from tests import live

SMD, ODDS = Model.of("smd"), Model.of("odds-ratio")  # under the default rule
# Under the rule that does the same job as metafor.
RANDOM_SMD = Model.of("smd", rule="random-effects")
RANDOM_ODDS = Model.of("odds-ratio", rule="random-effects")

# Notes when a pointer was last released or a file chosen, and when the page last changed.
_WATCH = """
for (const kind of ['pointerup', 'change'])
    addEventListener(kind, () => window.acted = performance.now(), true);
new MutationObserver(changes => {
    if (changes.some(each => each.target.closest?.('[data-testid=stMain]')))
        requestAnimationFrame(() => window.changed = performance.now());
}).observe(document, {
    subtree: true, childList: true, characterData: true, attributeFilter: ['d', 'transform'],
});
"""


@dataclass(frozen=True)
class Bench:
    folder: Path
    url: str
    store: Store
    address: str
    page: Any

    def question(self, entries: list[Entry] | int, model: Model = SMD) -> Question:
        """Register these studies, or so many new estimates."""
        entries = estimates(entries) if isinstance(entries, int) else entries
        return self.store.register(Settings("Timed", model), entries)

    def file(self, data: bytes, name: str = "input.csv") -> Path:
        (path := self.folder / name).write_bytes(data)
        return path

    def command(self, *arguments: object, stored: bool = False) -> float:
        """Time `ppass`, from launch to exit."""
        database = ["--database", self.url] if stored else []
        start = time.perf_counter()
        line = [sys.executable, "cli.py", *map(str, arguments), *database]
        subprocess.run(line, check=True, capture_output=True)
        return time.perf_counter() - start

    def load(self, screen: str, question: Question | None = None) -> float:
        """Time a screen from its address to its last change."""
        self.page.goto(f"{self.address}/{screen}" + (f"&q={question.id}" if question else ""))
        return self._settled()

    def after(self, action: Callable[[], object]) -> float:
        """Time the page from the last click, release or upload of an action to its last change."""
        action()
        return self._settled()

    def upload(self, path: Path) -> float:
        chooser = self.page.locator("input[type=file]")
        return self.after(lambda: chooser.set_input_files(path))

    def click(self, text: str) -> float:
        return self.after(self.page.get_by_text(text).first.click)

    def download(self, button: str) -> float:
        start = time.perf_counter()
        with self.page.expect_download(timeout=120_000):
            self.page.get_by_role("button", name=button).click()
        return time.perf_counter() - start

    def slider(self, label: str) -> float:
        """Return the median over drags to five places that the slider has not been."""
        slider, mouse = (
            self.page.get_by_test_id("stSlider").filter(has_text=label).first,
            self.page.mouse,
        )
        slider.evaluate("element => element.scrollIntoView({block: 'center'})")
        times = []
        for fraction in (0.2, 0.8, 0.3, 0.7, 0.1):
            track = slider.bounding_box()
            thumb = slider.get_by_test_id("stSliderThumbValue").locator("..").bounding_box()
            middle = thumb["y"] + thumb["height"] / 2
            mouse.move(thumb["x"] + thumb["width"] / 2, middle)
            mouse.down()
            mouse.move(track["x"] + fraction * track["width"], middle, steps=3)
            times.append(self.after(mouse.up))
        return statistics.median(times)

    def _settled(self) -> float:
        self.page.wait_for_timeout(300)
        live.settle(self.page)
        errors = self.page.get_by_test_id("stAlertContentError").all_inner_texts()
        assert not errors, errors
        return float(self.page.evaluate("(window.changed - (window.acted ?? 0)) / 1000"))


@contextmanager
def opened() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        url = sqlite_url(Path(folder) / "record.db")
        store = Store(Database(url), "benchmark")
        with live.serving(url, quiet=True) as address, live.chromium() as browser:
            page = browser.new_page(viewport={"width": 1300, "height": 1000})
            page.add_init_script(_WATCH)
            bench = Bench(Path(folder), url, store, address, page)
            question = bench.question(12)
            for screen in (
                "chain?",
                "add_study?",
                "checks?",
                "review?",
                "learn?",
            ):  # loads the code
                bench.load(screen, question)
            yield bench
