"""Archiving, deleting, copying and finding questions."""

from dataclasses import replace

import pytest

from db.access import AccessError
from db.connection import Database, sqlite_url
from db.restoring import restore
from db.store import StaleEditError, Store
from ppcore import Model
from ppcore.errors import InputError
from tests.data import entries, rows_of
from tests.driver import App
from tests.lab import DATA, SETTINGS, TYPED, Lab, entry


def test_only_an_owner_archives_or_deletes_and_a_restore_undoes_neither(
    either_url, tmp_path, cheap_hashes
):
    lab = Lab(either_url)
    owner, question = lab.store("owner"), lab.question
    lab.database.back_up(before := tmp_path / "before.db")
    for name in lab.visitors.keys() - {"owner"}:
        with pytest.raises(AccessError):
            lab.store(name).delete(question)
    with pytest.raises(StaleEditError):
        owner.delete(question.as_of(2))
    with pytest.raises(InputError, match="locked prior"):
        owner.delete(locked := owner.lock_prior(lab.secret, 1, 0, ""))
    owner.archive(locked.id)
    owner.delete(question)
    assert owner.question(locked.id).fingerprint == locked.fingerprint
    with pytest.raises(AccessError):
        lab.store("reviewer").question(question.id)
    lab.database.back_up(after := tmp_path / "after.db")
    restore(after, moved := Database(sqlite_url(tmp_path / "moved.db")))
    for database in (lab.database, moved):
        assert restore(before, database)[0] == 0
        store = Store(database, "reader")
        assert list(store.titles()) == list(store.titles(archived=True)) == [locked.id]


def test_a_deleted_question_leaves_every_file(database_url, tmp_path):
    old, rows = Store(Database(database_url, "0001"), "owner"), rows_of(DATA, effect="a")
    kept, doomed = old.register(SETTINGS), old.register(replace(SETTINGS, title="Doomed title"))
    doomed = old.add_studies(doomed.id, entries("smd", DATA, effect="a"), rows=[rows])
    Store(Database(database_url), "owner").delete(doomed)
    files = b"".join(file.read_bytes() for file in tmp_path.glob("record.db*"))
    assert rows.packed[100:140] not in files
    assert b"Doomed title" not in files
    (backup,) = tmp_path.glob("*.before-*")
    assert b"events_no_delete" in backup.read_bytes()
    assert list(Store(Database(sqlite_url(backup)), "reader").titles()) == [kept.id]


def test_archiving_searching_restoring_and_deleting(store):
    question = store.register(replace(SETTINGS, title="Sleep and recall"), [entry("A")])
    for _ in range(9):
        store.register(SETTINGS)
    app = App("record", q=question.id, section="Settings").click("Archive it")
    app.set({"Find a question": "RECALL sleep"})
    assert app.test.expander[0].label == "Archived (1)"
    assert "Sleep and recall" not in [each.value for each in app.test.subheader]
    assert app.click("Restore").test.subheader[0].value == "Sleep and recall"
    assert app.go("record", q=question.id, section="Settings").widget("Delete it").disabled
    app.set({"I want to delete it for good": True}).click("Delete it")
    assert question.id not in store.titles()


def test_the_measure_changes_until_there_is_a_study(store):
    question = store.register(SETTINGS)
    app = App("record", q=question.id, section="Settings")
    app.set({"How is the effect measured?": "odds-ratio", "Reason": "r"}).click("Save the settings")
    assert store.question(question.id).model == Model.of("odds-ratio")
    store.add_studies(question.id, [entry_with_counts()])
    app.go("record", q=question.id, section="Settings")
    assert "How is the effect measured?" not in [each.label for each in app.test.selectbox]


def entry_with_counts(label="A", **about):
    counts = {"events1": "3", "n1": "20", "events2": "6", "n2": "20"}
    return replace(entry(label, **about), results=(counts,))


def test_a_second_outcome_copies_the_studies_and_never_their_results(store):
    about = {"year": 2001, "source": "A paper", "characteristics": {"dose": "5", "n": "many"}}
    odds = replace(SETTINGS, model=Model.of("odds-ratio"), inclusion="Trials")
    first = store.register(odds, [entry_with_counts(**about, publication="preregistered")])
    app = App("record", q=first.id, section="Settings").click("Start a second outcome")
    app.go("new_question", like=first.id)
    app.set({"Title": "Second", "How is the effect measured?": "correlation"})
    app.click("Register, then add the results")
    (second,) = store.titles("Second")
    assert app.test.query_params["like"] in (first.id, [first.id])
    assert "Type each study's result" in app.go("add_study", q=second).text
    app.edit(1, {0: {"c1": "0.3", "c2": "50"}}).run()
    app.go("questions").go("add_study", q=second).click("Add 1 study to the chain")
    copy = store.question(second)
    assert copy.entries == [replace(first.entries[0], results=({"r": "0.3", "n": "50"},))]
    assert copy.settings.inclusion == "Trials"


def test_an_earlier_unused_lock_is_still_asked_about(store):
    question = store.lock_prior(store.lock_prior(store.register(SETTINGS), 1, 0, ""), 2, 0, "")
    store.add_studies(question.id, [entry("Later", lock=3)])
    app = App("add_study", q=question.id).set(TYPED)
    assert "A locked prior is waiting" in app.text
    app.set({"Was it planned with a locked prior?": 2}).click("Add to the chain")
    assert store.question(question.id).entries[-1].lock == 2
