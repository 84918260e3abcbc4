"""What was stored keeps its meaning, whatever a later release would make of the same input."""

import json
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from cli import main
from db import changes, record
from db.audit import lock_gap
from db.bundle import _seal, read_bundle, write_bundle
from db.changes import Settings
from db.connection import Database
from db.errors import BrokenRecordError, NewerReleaseError
from db.events import Change, chained
from db.store import Store
from ppcore import Estimate, InputError, Model, __version__, replay
from ppcore.likelihoods import counts
from ppcore.measures import MEASURES
from ppcore.reported import entries, means
from ppcore.reported.entries import Entry
from ppcore.results import results
from tests.driver import App
from tests.support import ROOT
from ui.text.history import described

with zipfile.ZipFile(ROOT / "tests" / "stored" / "wide-0001.zip") as archive:
    DUMP = archive.read("record.sql").decode()
    EXPECTED, BUNDLES = (json.loads(archive.read(f"{n}.json")) for n in ("expected", "bundles"))


@pytest.fixture
def released(database_url):
    with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
        connection.executescript(DUMP)
    return Store(Database(database_url), "reader")


def change_everything(monkeypatch):
    """Be a later release, with other defaults, other conversions and stricter checks."""

    def refuse(*_):
        raise InputError("This is no longer accepted.")

    for measure in MEASURES.values():
        monkeypatch.setitem(vars(measure), "defaults", measure.defaults and (7, 3))
    correction, classical = means.small_sample_correction, counts.classical_odds_ratio
    monkeypatch.setattr(means, "small_sample_correction", lambda df: 1.03 * correction(df))
    monkeypatch.setattr(
        counts, "classical_odds_ratio", lambda table: Estimate(classical(table).estimate, 1)
    )
    monkeypatch.setattr(counts, "classical_risk_ratio", refuse)
    monkeypatch.setattr("ppcore.models.study.MAX_INFLATION", 1.1)
    monkeypatch.setattr("ppcore.chain.MOST_VAGUE", 0.1)
    monkeypatch.setattr("ppcore.participants.recipe.Recipe.__post_init__", refuse)
    monkeypatch.setattr(entries, "MAX_RESULTS", 1)
    monkeypatch.setattr(entries, "MAX_LABEL", 6)
    monkeypatch.setattr(changes, "MAX_LABEL", 6)
    monkeypatch.setattr(record, "_seen", type(record._seen)(1000))


def assert_same(now, stated, place="results", sd=1.0):
    """Far tighter than verifying: a ten-thousandth of an SD."""
    if isinstance(stated, dict):
        sd = (stated["upper"] - stated["lower"]) / 4 if "median" in stated else sd
        for name in stated:
            assert_same(now[name], stated[name], f"{place}.{name}", sd)
    elif isinstance(stated, list):
        for index, pair in enumerate(zip(now, stated, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    elif isinstance(stated, float):
        assert now == pytest.approx(stated, abs=1e-4 * sd, rel=1e-4), place
    else:
        assert now == stated, place


@pytest.mark.parametrize("later", [False, True], ids=["today", "later"])
def test_the_first_releases_database_opens_whole(released, later, monkeypatch):
    if later:
        change_everything(monkeypatch)
    assert set(released.titles()) == set(EXPECTED)
    for question_id, expected in EXPECTED.items():
        question = released.question(question_id)
        assert question.fingerprint == expected["fingerprint"]
        assert len(described(question)) == question.version
        for study in question.studies.values():
            curve = study.study.likelihood
            values = curve.log(curve.estimate + curve.se * np.array([-3, -1, 0.5, 2]))
            estimate, se, size, form, *stated = expected["studies"][str(study.id)]
            read = [curve.estimate, curve.se, study.stored.size or 0, *values]
            assert read == pytest.approx([estimate, se, size or 0, *stated], rel=1e-9)
            assert study.stored.form == form
        for lock, summary in expected["locks"].items():
            locked = question.locked_prior(int(lock)).prior.summaries(0.95)[0]
            assert locked == pytest.approx(summary, abs=1e-5 * (summary[4] - summary[3]))
        now = results(replay(question.model, question.evidence))
        assert_same(now, BUNDLES[question_id]["results"], question.settings.title)


def test_the_first_releases_bundles_verify_and_continue_in_a_later_one(store, monkeypatch):
    change_everything(monkeypatch)
    for question_id, content in BUNDLES.items():
        bundle = read_bundle(json.dumps(content).encode())
        assert (bundle.question.fingerprint, bundle.gaps) == (
            EXPECTED[question_id]["fingerprint"],
            [],
        )
        assert store.import_bundle(bundle).events[:-1] == bundle.question.events


MEANS = {"mean1": "12", "sd1": "4", "n1": "25", "mean2": "10", "sd2": "4", "n2": "25"}
COUNTS = {"events1": "0", "n1": "50", "events2": "3", "n2": "34"}


def with_a_lock(store, measure="smd", cells=MEANS, rule=None):
    settings = Settings("A long title", Model.of(measure, rule=rule, inflation=2))
    question = store.register(settings, [Entry("A long label", (cells,))])
    question = store.lock_prior(question, 1.5, 0.2, "Our prior.")
    return store.add_studies(question.id, [Entry("B", (cells | {"n1": "40"},), lock=3)])


def numbers(question):
    stated = results(replay(question.model, question.evidence))
    return question.fingerprint, stated, question.locked_prior(3).prior.summaries(0.95).tolist()


@pytest.mark.parametrize("case", [("smd", MEANS), ("odds-ratio", COUNTS), ("risk-ratio", COUNTS)])
def test_no_stored_number_moves_with_defaults_conversions_or_checks(store, case, monkeypatch):
    question = with_a_lock(store, *case)
    before, bundle = numbers(question), write_bundle(question)
    assert not question.read_differently
    change_everything(monkeypatch)
    assert numbers(later := store.question(question.id)) == before
    assert numbers(read_bundle(bundle).question) == before
    assert [study.id for study in later.read_differently] == [2, 4]


def test_a_lock_is_its_numbers_even_if_the_engine_changes(store, monkeypatch):
    question = with_a_lock(store, rule="random-effects")
    stored = json.loads(question.events[2].body)["prior"]
    effects, density = np.array(stored["effects"]), np.exp(stored["log_density"])
    below = np.append(0, np.cumsum(np.diff(effects) * (density[1:] + density[:-1]) / 2))
    exact = question.locked_prior(3).prior.quantile(np.array([0.025, 0.5, 0.975]))
    assert np.interp([0.025, 0.5, 0.975], below / below[-1], effects) == pytest.approx(
        exact, abs=0.02
    )
    assert lock_gap(question, 3) is None
    monkeypatch.setattr(
        "ppcore.distributions.mixtures.Mixtures.inflated", lambda self, factors: self
    )
    monkeypatch.setattr(record, "_seen", type(record._seen)(1000))
    later = store.question(question.id)
    assert list(later.locked_prior(3).prior.quantile(np.array([0.025, 0.5, 0.975]))) == list(exact)
    assert "locked at version 3 lies" in lock_gap(later, 3)
    assert "locked at version 3 lies" in App("review", q=question.id).text


def test_only_a_correction_changes_a_likelihood(store, monkeypatch):
    question = with_a_lock(store)
    first = question.evidence[0].likelihood
    monkeypatch.setattr(means, "small_sample_correction", lambda df: 1.0)
    entry = replace(question.entries[0], label="Renamed", weight=0.5)
    question = store.change(question, [changes.amend(2, entry)], "Doubtful")
    assert question.evidence[0].likelihood == first
    app = App("chain", q=question.id)
    assert "would read 2 studies differently" in app.text
    app.click("See them").go("record", q=question.id, study="2")
    assert "This release would read the same entry as 0.50" in app.text
    app.set({"Reason": "Read again"}).click("Use this release's reading")
    question = store.question(question.id)
    assert question.evidence[0].likelihood.estimate == pytest.approx(0.5)
    assert [study.id for study in question.read_differently] == [4]
    assert "from 0.49 [−0.07, 1.05] to 0.50" in described(question)[-1]
    assert {event.release for event in question.events} == {__version__}


def resealed(question, results):
    content = json.loads(write_bundle(question)) | {"results": results}
    content["seal"] = _seal(content["fingerprint"], content["results"])
    return json.dumps(content).encode()


@pytest.mark.parametrize("release", [__version__, "0.0.1"])
def test_a_resealed_bundle_must_state_every_result(store, release):
    question = with_a_lock(store)
    whole = json.loads(write_bundle(question))["results"] | {"release": release}
    links = [{"study": link["study"]} for link in whole["links"]]
    for stated in ({}, None, [], whole | {"effect": {}}, whole | {"links": links}):
        with pytest.raises(BrokenRecordError):
            read_bundle(resealed(question, stated))


def test_a_gap_from_another_release_is_reported_and_the_record_opens(store, tmp_path, capsys):
    question = with_a_lock(store)
    stated = json.loads(write_bundle(question))["results"] | {"prob_below_zero": 0.9}
    with pytest.raises(BrokenRecordError, match=r"prob_below_zero is stated as 0\.9"):
        read_bundle(resealed(question, results=stated))
    (file := tmp_path / "b.json").write_bytes(resealed(question, stated | {"release": "0.1.9"}))
    assert (main(["verify", str(file)]), main(["import", str(file)])) == (1, 0)
    assert capsys.readouterr().err.count("prob_below_zero is stated as 0.9") == 2


def later_events(question):
    added = json.loads(question.events[1].body)
    settings = json.loads(question.events[0].body)
    curve = {"family": "skewed", "numbers": [], "mirrored": False}
    yield "question-archived", {}
    yield "study-added", added | {"entry": added["entry"] | {"planet": "Mars"}}
    yield "study-added", added | {"likelihood": added["likelihood"] | {"curve": curve}}
    yield "settings-changed", settings | {"model": settings["model"] | {"rule": "psychic"}}


def test_what_a_later_release_wrote_asks_for_that_release(store, database_url):
    for kind, body in later_events(with_a_lock(store)):
        question = with_a_lock(store)
        (event,) = chained([Change(kind, body)], question.events[-1], "x", "2030-01-01", "")
        content = json.loads(write_bundle(question)) | {"fingerprint": event.hash}
        content["events"].append(
            vars(event) | {name: json.loads(getattr(event, name)) for name in ("body", "private")}
        )
        with pytest.raises(NewerReleaseError, match="newer release"):
            read_bundle(json.dumps(content).encode())
        with Database(database_url).writing() as connection:
            record.insert_events(connection, question.id, [event], None)
        with pytest.raises(NewerReleaseError, match="newer release"):
            store.question(question.id)
