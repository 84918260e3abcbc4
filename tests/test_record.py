"""The record: append-only, hash-linked, and safe under two writers."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from db import changes
from db.changes import Settings
from db.connection import Database
from db.errors import BrokenRecordError, StorageError
from db.store import StaleEditError, Store
from db.tables import Base
from ppcore import InputError, Model, replay
from ppcore.jobs import Job
from ppcore.reported.duplicates import DuplicateError
from ppcore.reported.entries import Entry
from tests.data import entries, rows_of
from tests.lab import entry
from tests.support import ROOT, assert_within
from ui.text.history import described

SETTINGS = Settings("Does it work?", Model.of("smd"), "better with it")


def labels(question):
    return [each.label for each in question.entries]


@pytest.fixture
def store(either_url):
    database = Database(either_url)
    yield Store(database, "tester")
    database.engine.dispose()


SQLITE_ONLY = pytest.mark.parametrize("either_url", ["sqlite"], indirect=True)


@pytest.fixture
def question(store):
    return store.register(SETTINGS, [entry("A", "0.1"), entry("B", "0.2"), entry("C", "0.9")])


def run_sql(url, *statements):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection, connection:
        for statement in statements:
            connection.execute(statement)


def test_changes_recompute_the_chain_and_the_past_stays_readable(store, question, either_url):
    versions = [question]
    steps = (
        changes.amend(2, entry("A", "0.5", notes="rechecked")),
        changes.exclude(3),
        changes.reorder([4, 3, 2]),
        changes.restore(3),
        changes.change_settings(replace(SETTINGS, model=Model.of("smd", inflation=2))),
    )
    for step in steps:
        versions.append(store.change(versions[-1], [step], "because"))
    assert ["".join(labels(each)) for each in versions] == ["ABC", "ABC", "AC", "CA", "CBA", "CBA"]
    means = [replay(each.model, each.evidence).effect.mean for each in versions[:2]]
    assert means[1] > means[0] + 0.1
    reopened = Store(Database(either_url), "other")
    for version in versions:
        past = reopened.question(question.id, version.version)
        assert (past.fingerprint, past.entries) == (version.fingerprint, version.entries)
    assert described(versions[-1])[4:] == [
        "Corrected A: Estimate from 0.1 to 0.5; the notes; its standardised difference from "
        "0.10 [−0.10, 0.30] to 0.50 [0.30, 0.70]",
        "Excluded B",
        "Reordered the studies, so that 2 changed place",
        "Restored B",
        "Changed inflation from (SD × 1, variance × 1) to (SD × 2, variance × 4)",
    ]


@pytest.mark.parametrize(
    ("steps", "reason", "message"),
    [
        ([changes.exclude(2)], " ", "Give a reason"),
        ([changes.exclude(2), changes.exclude(2)], "x", "already excluded"),
        ([changes.exclude(2), changes.restore(99)], "x", "no study 99"),
        ([changes.reorder([2, 2, 3])], "x", "every study once"),
        ([changes.amend(2, Entry("A", ({"estimate": "1", "se": "0"},)))], "x", "above 0"),
        ([changes.change_settings(Settings("T", Model.of("odds-ratio")))], "x", "cannot change"),
        (
            [
                changes.change_settings(
                    Settings("T", Model.of("smd", rule="exponential", inflation=2))
                )
            ],
            "x",
            "cannot be inflated",
        ),
    ],
)
def test_a_bad_change_saves_nothing(store, question, steps, reason, message):
    with pytest.raises(InputError, match=message):
        store.change(question, steps, reason)
    assert store.question(question.id).fingerprint == question.fingerprint


def test_a_stale_edit_is_noticed_and_an_unrelated_one_goes_through(store, question):
    store.change(question, [changes.amend(2, entry("A", "0.7"))], "first")
    store.add_studies(question.id, [entry("D")])
    for stale in (
        changes.amend(2, entry("A", "0.8")),
        changes.exclude(2),
        changes.reorder([4, 3, 2]),
    ):
        with pytest.raises(StaleEditError, match="tester changed the same thing"):
            store.change(question, [stale], "second")
    assert labels(store.change(question, [changes.exclude(3)], "other study")) == ["A", "C", "D"]


def test_a_double_click_counts_once(store):
    question, again = (store.register(SETTINGS, token="one") for _ in range(2))
    for _ in range(2):
        after = store.add_studies(question.id, [entry("A")], token="two")
    for _ in range(2):
        last = store.change(after, [changes.exclude(2)], "why", token="three")
    assert (again.id, len(store.titles()), last.version) == (question.id, 1, 3)


def test_a_repeated_study_must_be_confirmed(store, question):
    with pytest.raises(DuplicateError):
        store.add_studies(question.id, [entry("D"), entry("A", "0.1")])
    assert len(store.add_studies(question.id, [entry("A", "0.1")], True).included) == 4


def test_the_tables_are_those_that_the_models_describe(either_url):
    with Database(either_url).reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET body = replace(body, '0.2', '0.7') WHERE sequence > 2",
        "UPDATE events SET private = replace(private, 'tester', 'other') WHERE sequence = 3",
        "DELETE FROM events WHERE sequence = 3",
    ],
)
@SQLITE_ONLY
def test_the_record_cannot_be_edited_and_an_edit_shows(question, database_url, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        run_sql(database_url, statement)
    run_sql(
        database_url, "DROP TRIGGER events_no_update", "DROP TRIGGER events_no_delete", statement
    )
    with pytest.raises(BrokenRecordError, match="Event 3 "):
        Store(Database(database_url), "reader").question(question.id)


@SQLITE_ONLY
def test_a_newer_or_foreign_database_is_left_alone(store, database_url, tmp_path):
    run_sql(database_url, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer version"):
        Database(database_url)
    run_sql(other := f"sqlite:///{tmp_path / 'other.db'}", "CREATE TABLE recipes (name)")
    with pytest.raises(StorageError, match="another program"):
        Database(other)


def test_searching_titles_takes_text_as_text(store):
    for title in ("100% Überzeugung", "Other"):
        store.register(replace(SETTINGS, title=title))
    assert [list(store.titles(text).values()) for text in ("%", "über", "' OR 1=1 --")] == [
        ["100% Überzeugung"],
        ["100% Überzeugung"],
        [],
    ]


@pytest.mark.parametrize(
    "dump", sorted((ROOT / "tests" / "stored").glob("*.sql")), ids=lambda p: p.stem
)
def test_a_database_of_every_released_format_opens_whole(dump, database_url):
    with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))
    store = Store(Database(database_url), "reader")
    for question_id, expected in json.loads(dump.with_suffix(".json").read_text()).items():
        question = store.question(question_id)
        assert (question.fingerprint, labels(question)) == (
            expected["fingerprint"],
            expected["labels"],
        )
        assert_within(replay(question.model, question.evidence).effect, expected["effect"], 0.005)
        assert len(described(question)) == question.version
        for study in (each for each in question.studies.values() if each.has_rows):
            assert store.rows(question_id, study.id).digest == study.entry.rows_digest


@SQLITE_ONLY
def test_erased_rows_leave_no_copy_and_the_link_stays(store, tmp_path):
    data = {"a": [0, 1] * 200, "y": np.random.default_rng(1).normal(size=400)}
    rows, question = rows_of(data, effect="a"), store.register(SETTINGS)
    question = store.add_studies(question.id, entries("smd", data, effect="a"), rows=[rows])
    assert store.rows(question.id, 2).digest == rows.digest
    job = Job.start({"A": rows}, {"measure": "smd"})

    def copies():
        files = [file for file in tmp_path.rglob("*") if file.is_file()]
        return sum(rows.packed[100:140] in file.read_bytes() for file in files)

    assert copies() >= 2
    after = store.change(question, [changes.erase_rows(2)], "consent withdrawn")
    assert (copies(), job.status().state, after.evidence) == (0, "gone", question.evidence)
    with pytest.raises(InputError, match="were erased"):
        store.rows(question.id, 2)
