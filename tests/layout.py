"""Look for clipped and overlapping content on every screen.

`uv run python -m tests.layout FOLDER` tries every size, width and theme, and keeps screenshots.
"""

import itertools
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from db import changes
from db.changes import Settings
from db.connection import Database
from db.store import Store
from ppcore import Model
from ppcore.reported.entries import Entry
from tests import live
from tests.data import entries, rows_of

FAULTS = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
LABELS = (
    "大規模な多施設共同無作為化比較試験の長い名前とその追跡調査 2021",
    "Исследование эффекта ожиданий учителей, вторая волна",
    "دراسة عربية طويلة عن أثر توقعات المعلمين",
    "Unbroken" * 12,
    "Müller, García-Fernández, O’Brien and colleagues (2019), experiment 2b",
)
CHOICES = ("Passing", "Inflation", "Weight", "Priors", "Leave one out", "Subsets", "Bayes factors")
OF_A_QUESTION = (
    "chain?",
    "chain?rule=normal&inflation=2",
    "add_study?",
    *(
        f"checks?section={s}"
        for s in ("Predictions", "P-values", "Classical view", "Publication bias")
    ),
    *(f"checks?section=Other choices&choice={choice}" for choice in CHOICES),
    *(f"next_study?section={s}" for s in ("Plan the sample", "Use it in your analysis", "Lock it")),
    *(f"record?section={s}" for s in ("Studies", "Settings", "History", "Sharing")),
    *(
        f"review?section={s}"
        for s in ("Summary", "History", "Try it yourself", "Report and bundle")
    ),
    "classroom?",
)
OF_THE_APP = (
    "?",
    "new_question?",
    "learn?section=1. The urn&pebbles=bby-yb",
    "learn?section=2. Passing is pooling",
    "learn?section=3. Draws into a prior",
    "learn?section=4. A literature unfolds&step=30&reveal=true",
    "learn?section=5. When passing misleads&biased=true",
    "simulation?",
    "simulation?section=The whole grid",
)


def awkward_question(store, count):
    """Long labels in several scripts; from six studies on, also data, a lock and an exclusion."""
    rng, ses = np.random.default_rng(count), np.geomspace(0.1, 0.5, count)
    studies = [
        Entry(
            f"{label} {place}",
            ({"estimate": f"{rng.normal(0.3, np.hypot(se, 0.2)):.4f}", "se": f"{se:.4f}"},),
            tags=("preregistered",) if place % 2 else (),
        )
        for place, se, label in zip(itertools.count(), ses, itertools.cycle(LABELS))
    ]
    settings = Settings(
        f"Μια πολύ μακρά ερώτηση για {count} μελέτες, {LABELS[0]}", Model.of("smd"), LABELS[1]
    )
    question = store.register(settings, studies)
    if count < 6:
        return question
    question = store.change(question, [changes.exclude(3)], LABELS[4])
    question = store.lock_prior(question, 1.5, 0.1, "We will use this prior.")
    data = {"a": [0, 1] * 20, "y": rng.normal(size=40)}
    ours = [replace(each, lock=question.version) for each in entries("smd", data, effect="a")]
    return store.add_studies(question.id, ours, rows=[rows_of(data, effect="a")])


def screens(question):
    with_data = [f"study_data?study={s.id}" for s in question.included if s.has_rows]
    return [f"{screen}&q={question.id}" for screen in (*OF_A_QUESTION, *with_data)]


def faults_at(page, width):
    page.set_viewport_size({"width": width, "height": 1000})
    live.settle(page)
    return page.evaluate(FAULTS)


def main(folder, counts=(0, 1, 6, 60, 1000)):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        store = Store(Database(url := f"sqlite:///{home}/record.db"), "tester")
        groups = {count: screens(awkward_question(store, count)) for count in counts}
        with live.serving(url, quiet=True) as address, live.chromium() as browser:
            for width, theme in itertools.product((390, 1300), ("light", "dark")):
                page = browser.new_page(color_scheme=theme)
                for group, found in (groups | {"app": OF_THE_APP}).items():
                    for number, screen in enumerate(found):
                        page.goto(f"{address}/{screen}")
                        name = f"{group}-{number:02}-{width}-{theme}"
                        for fault in faults_at(page, width):
                            print(name, screen.partition("&q=")[0], fault, flush=True)
                        height = page.get_by_test_id("stMainBlockContainer").bounding_box()[
                            "height"
                        ]
                        page.set_viewport_size({"width": width, "height": round(height)})
                        page.screenshot(path=folder / f"{name}.png")
                page.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
