"""Write `wide-0001.zip`: a database in format 0001, its bundles, and what the release made of them.

It must run on the release that defined the format, so never rewrite the file with a later one:

    git worktree add ../released 156f169
    cd ../released && uv run python - OUT.zip < PATH/TO/write_wide.py
"""

import json
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from db import changes
from db.bundle import read_bundle, write_bundle
from db.changes import Settings
from db.connection import Database
from db.store import Store
from ppcore import InputError, Model
from ppcore.examples import EXAMPLES
from ppcore.measures import MEASURES
from ppcore.participants.entries import analyse_all, entries_of
from ppcore.reported.entries import Entry, typed_result
from ppcore.rules import RULES
from tests.data import prepared

rng = np.random.default_rng(1)
MEANS = "mean1=12.4 sd1=4.1 n1=25 mean2=10.2 sd2=3.8 n2=31"
COUNTS = "events1=14 n1=61 events2=15 n2=40"
ANY = [
    "estimate=0.31 se=0.2",
    "estimate=0.31 variance=0.05 direction=-",
    "estimate=0.5 se=0.2 variance=0.04 n1=40 n2=60",
    "estimate=0.4 plausible_upper=0.7",
    "estimate=0.4 lower=0.25 upper=0.57",
    "estimate=0.4 lower=0.25 upper=0.57 level=0.9",
    "estimate=0.3 se=0.2 curve=-0.5:-9_-0.1:-2.2_0.3:0_0.7:-1.8_1.1:-6.5",
]
DIFFERENCES = [
    MEANS,
    "mean1=12 se1=0.8 n1=25 mean2=10 se2=0.8 n2=25",
    "mean1=12 sd1=4 mean2=10 sd2=5 n=30 r=0.6 design=paired",
    "mean1=12 se1=0.7 mean2=10 se2=0.8 n1=30 n2=30 r=0.6 design=paired",
    "mean=1.2 sd=3 n=40 r=0.5 design=paired",
    "mean=5.2 se=0.4 n=40 reference=4.5 design=one-sample",
    MEANS + " r=0.7",  # the r was ignored
    MEANS + " estimate=0.6 se=0.6",
]
RATIOS = [
    COUNTS,
    "events1=0 n1=50 events2=3 n2=34",
    "events1=5 nonevents1=20 events2=0 nonevents2=30",
    "events1=0 n1=20 events2=0 n2=22",
    "events1=20 n1=20 events2=17 n2=22",
    "events1=505 n1=88391 events2=499 n2=88391",
    COUNTS + " estimate=0.55 lower=0.22 upper=1.37",  # the interval was ignored
    "coefficient=-0.3 se=0.15",
    "estimate=0.72 se=0.18",  # read as a logarithm
]
FORMS = {
    "smd": [
        *DIFFERENCES,
        "t=2.5 n1=20 n2=22",
        "t=2.5 df=37.2 n1=20 n2=22",
        "f=4 df1=1 df=58 n1=30 n2=30 direction=-",
        "p=0.03 n1=30 n2=34 direction=+",
        "p_one_sided=0.03 df=55.5 n1=30 n2=34 direction=-",
        "d=0.4 n1=50 n2=48",
        "g=0.4 n1=50 n2=48 direction=-",
        "d=0.42 lower=-0.05 upper=0.89 n1=120 n2=118",  # the interval was ignored
        "d=0.3 lower=0.5 upper=0.9 n1=60 n2=60",  # outside its own interval
        "d=0.4 se=0.2",
        "g=0.4 se=0.27 n1=80 n2=80",
        "d=0.4 lower=0.1 upper=0.7",
        "t=3 n=25 r=0.8 design=paired",
        "dz=0.5 n=25 r=0.3 design=paired",
        "p=0.01 n1=25 n2=25 r=0.3 design=paired direction=+",
        "g=0.5 n=25 design=one-sample",
        "d=0.5 n=25 design=one-sample",
        "f=6 n=25 design=one-sample direction=-",
        COUNTS + " convert_from=odds-ratio",
        "events1=0 n1=20 events2=0 n2=22 convert_from=odds-ratio",
        "r=0.3 n=80 convert_from=correlation",
    ],
    "mean-difference": [*DIFFERENCES, "mean_difference=2 se=0.9", "coefficient=2 lower=1 upper=3"],
    "odds-ratio": [
        *RATIOS,
        "odds_ratio=2 lower=1 upper=4",
        "log_odds_ratio=0.7 lower=0 upper=1.4 level=90",
        "odds_ratio=2 coefficient=0.69 se=0.3",
        "odds_ratio=2 plausible_upper=5",
        MEANS + " convert_from=smd",
        "r=-0.2 n=80 convert_from=correlation",
    ],
    "risk-ratio": [*RATIOS, "risk_ratio=0.8 lower=0.6 upper=1.07", "log_risk_ratio=-0.2 se=0.1"],
    "hazard-ratio": ["hazard_ratio=0.74 lower=0.65 upper=0.85", "log_hazard_ratio=-0.2 se=0.1"],
    "correlation": [
        "r=0.5 n=28",
        "r=0.2 n=90 direction=-",
        "r=0.3 lower=0.1 upper=0.48",
        "r=0.3 n=300 lower=0.1 upper=0.48",
        "fisher_z=0.3 variance=0.01",
        "t=2 n1=40 n2=40 convert_from=smd",
        COUNTS + " convert_from=odds-ratio",
    ],
    "proportion": [
        "events=12 n=40",
        "events=0 n=25",
        "events=25 nonevents=0",
        "estimate=0.12 se=0.016",  # read as a logit
    ],
    "rate": ["events=12 exposure=40", "events=0 exposure=7.5", "events=300 exposure=1200"],
    "generic": ["coefficient=0.4 se=0.3", "g=0.2 se=0.3", "log_odds_ratio=0.2 lower=0 upper=0.4"],
}


def cells(text):
    pairs = (pair.split("=") for pair in text.split())
    return typed_result({name: value.replace("_", " ") for name, value in pairs})


def every_form(measure):
    forms = [cells(text) for text in (*FORMS[measure.name], *ANY)]
    entries = [Entry("x", (each,)) for each in forms]
    entries += [Entry("x", (each | {"flip": "yes"},)) for each in forms[::2]]
    entries += [Entry("x", (each,), exact=False) for each in forms if "events" in str(each)]
    entries += [Entry("x", (forms[-1],), exact=False)]
    entries += [Entry("x", tuple(forms[i : i + 3]), sample_correlation=0.5) for i in (0, 2, 5)]
    for flip in ("", " flip=yes"):
        for shared, other in (
            (MEANS, MEANS.replace("12.4", "11").replace("n1=25", "n1=19")),
            (COUNTS, COUNTS.replace("=14", "=9")),
        ):
            entries.append(Entry("x", (cells(shared + flip), cells(other + flip))))
    accepted = []
    for entry in entries:
        with suppress(InputError):
            entry.convert(measure)
            accepted.append(replace(entry, label=f"Form {len(accepted) + 1}"))
    return accepted


def some(measure, count, **options):
    def one():
        if measure == "proportion":
            return f"events={rng.integers(2, 20)} n={rng.integers(30, 80)}"
        if measure == "rate":
            return f"events={rng.integers(2, 20)} exposure={rng.integers(30, 80)}"
        if measure in ("odds-ratio", "risk-ratio"):
            return f"events1={rng.integers(0, 9)} n1=40 events2={rng.integers(1, 14)} n2=44"
        return f"estimate={rng.normal(0.3, 0.2):.2f} se={rng.uniform(0.1, 0.3):.2f}"

    return [Entry(f"S{rng.integers(10**6)}", (cells(one()),), **options) for _ in range(count)]


def lived_in(store, model):
    """Studies, two locks, studies that name them, and every kind of later change."""
    name = model.measure.name
    title = " ".join(map(str, model.as_text().values()))
    q = store.register(Settings(title, model, "more", "all"), some(name, 4, notes="ours"))
    q = store.lock_prior(q, 1.0, 0.0, "The first lock.")
    q = store.add_studies(q.id, some(name, 1, lock=6, year=2026), True)
    q = store.lock_prior(q, 1.0 if model.rule.name == "exponential" else 1.5, 0.2, "The second.")
    q = store.add_studies(q.id, some(name, 1, lock=8, weight=0.5), True)
    steps = [
        changes.amend(2, some(name, 1, tags=("a", "b"))[0]),
        changes.amend(3, replace(q.studies[3].entry, weight=0.0)),
        changes.exclude(4),
        changes.exclude(5),
        changes.restore(5),
        changes.reorder([3, 2, 4, 5, 7, 9]),
        changes.change_settings(replace(q.settings, positive="less")),
    ]
    store.change(q, steps, "A reason")


def with_participants(store):
    data = {"id": np.repeat(np.arange(30), 4), "a": np.repeat([0, 1] * 15, 4)}
    for measure, family, y in (
        ("smd", "normal", rng.normal(size=120).round(2)),
        ("odds-ratio", "binomial", rng.integers(0, 2, 120)),
    ):
        q = store.register(Settings(f"Participants, {family}", Model.of(measure)))
        for flip in (False, True):
            made = prepared(data | {"y": np.roll(y, flip)}, "y", family, "a", flip=flip)
            analyses = analyse_all(made.studies, MEASURES[measure])
            entries = entries_of(made.studies, analyses, MEASURES[measure])
            q = store.add_studies(q.id, entries, True, None, [*made.studies.values()], made.recipe)
        q = store.change(q, [changes.erase_rows(2)], "Consent was withdrawn")
    store.import_bundle(read_bundle(write_bundle(q, store.packed_rows(q), blind=True)))


def at_the_limits(store):
    entries = [
        Entry("é" * 300, (cells("estimate=-99 se=0.2"),), 1500, inflation=1000.0),
        Entry("Δ", (cells("estimate=0.2 se=0.1"),), 2200, notes="n" * 20_000, inflation=1000.0),
        Entry("Total", (cells("estimate=0.2 se=0.1"),) * 100, sample_correlation=1.0),
    ]
    q = store.register(Settings("t" * 300, Model.of("smd", inflation=1000.0)), entries)
    store.lock_prior(q, 1000.0, 0.9, "p" * 20_000)
    q = store.register(Settings("Locked before any study", Model.of("proportion")))
    q = store.lock_prior(q, 1.0, 0.5, "")
    store.add_studies(q.id, [Entry("Rare", (cells("events=48 n=210000"),), lock=2)])


def fill(store):
    def model(measure, **options):
        return Model.of(measure, surprising=None if MEASURES[measure].defaults else 5, **options)

    for name, measure in MEASURES.items():
        store.register(Settings(f"Every form of {name}", model(name)), every_form(measure))
        lived_in(store, model(name))
    for name, rule in list(RULES.items())[1:]:
        bounded = "proportion" if name == "beta" else "rate"
        inflation = 1.0 if name == "exponential" else 1.2
        measure = "smd" if rule.suits(MEASURES["smd"]) and rule.scale.low < 0 else bounded
        lived_in(store, model(measure, rule=name, inflation=inflation))
    lived_in(store, model("odds-ratio", rule="common-effect"))
    for prior, tau_prior in (
        ("flat", "jeffreys"),
        ("flat", "uniform"),
        ("student-t(3, 0, 1)", "half-cauchy(0.3)"),
        ("normal-mixture(0.7, 0.2, 0.1, 0.3, 0, 1)", "lognormal(-1.5, 0.7)"),
        ("normal(0.2, 0.3)", "half-t(3, 0.2)"),
        ("gamma(2, 4)", "exponential(0.2)"),
    ):
        lived_in(store, model("generic", prior=prior, tau_prior=tau_prior))
    lived_in(store, model("proportion", prior="beta(2, 8)", inflation=1.5))
    for example in EXAMPLES:
        store.register(Settings(example.title, Model.of(example.measure)), example.entries)
    with_participants(store)
    at_the_limits(store)


def expected(question):
    """What a bundle's results leave out: each study's curve and size, and the locked priors."""
    studies = {}
    for stored in question.studies.values():
        result = stored.entry.convert(question.model.measure)
        curve = result.likelihood
        values = curve.log(curve.estimate + curve.se * np.array([-3, -1, 0.5, 2]))
        studies[stored.id] = [curve.estimate, curve.se, result.size, result.form, *values]
    locks = {k: question.locked_prior(k).prior.summaries(0.95)[0].tolist() for k in question.locks}
    return {"fingerprint": question.fingerprint, "studies": studies, "locks": locks}


with (
    tempfile.TemporaryDirectory() as folder,
    zipfile.ZipFile(sys.argv[1], "x", zipfile.ZIP_LZMA) as archive,
):
    file = Path(folder) / "record.db"
    store = Store(Database(f"sqlite:///{file}"), "tester")
    fill(store)
    questions = [store.question(each) for each in reversed(store.titles())]
    archive.writestr("record.sql", "\n".join(sqlite3.connect(file).iterdump()))
    archive.writestr("expected.json", json.dumps({q.id: expected(q) for q in questions}))
    bundles = {
        q.id: json.loads(write_bundle(q, store.packed_rows(q), blind=place % 3 == 2))
        for place, q in enumerate(questions)
    }
    archive.writestr("bundles.json", json.dumps(bundles))
