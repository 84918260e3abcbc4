"""Nothing is lost, on either database: many writers, kills, a full disk, backups, migrations."""

import itertools
import multiprocessing
import random
import shutil
import sys
import threading
import time
from types import ModuleType

import pytest
import sqlalchemy as sa

from cli import main
from db import connection
from db.access import SignedIn
from db.accounts import Accounts
from db.connection import Database, sqlite_url
from db.errors import StorageError
from db.store import Store
from tests.driver import App
from tests.lab import PASSWORD, SETTINGS, TYPED, Lab, entry
from ui import serving


@pytest.fixture
def processes(monkeypatch):
    # AppTest leaves its script as the main module, which every child would run.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "psycopg", "sqlalchemy.dialects.postgresql"])
    return context


def labels(url, question):
    """Read afresh, which verifies every hash."""
    return [each.label for each in Store(Database(url), "reader").question(question.id).entries]


def write(url, question_id, name, count, acknowledge=None):
    store = Store(Database(url), name)
    for number in range(count):
        store.add_studies(
            question_id,
            [entry(f"{name} {number} {half}") for half in "ab"[: 1 + bool(acknowledge)]],
            True,
        )
        if acknowledge:
            acknowledge.send(f"{name} {number}")


def test_eight_processes_make_one_unbroken_chain(either_url, processes):
    question = Store(Database(either_url), "owner").register(SETTINGS)
    writers = [
        processes.Process(target=write, args=(either_url, question.id, name, 100))
        for name in "abcdefgh"
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join(300)
    expected = [f"{name} {number} a" for name in "abcdefgh" for number in range(100)]
    assert sorted(labels(either_url, question)) == sorted(expected)


def test_a_hundred_kills_lose_no_acknowledged_study_and_half_save_none(either_url, processes):
    question = Store(Database(either_url), "owner").register(SETTINGS)
    acknowledged, delays = [], random.Random(1)
    for kill in range(100):
        heard, said = processes.Pipe(duplex=False)
        writer = processes.Process(
            target=write, args=(either_url, question.id, f"w{kill}", 999, said)
        )
        writer.start()
        assert heard.poll(30)
        time.sleep(delays.uniform(0, 0.008))  # somewhere in one of the next writes
        writer.kill()
        writer.join()
        while heard.poll():
            acknowledged.append(heard.recv())
    stored = labels(either_url, question)
    first, second = ({label[:-2] for label in stored if label[-1] == half} for half in "ab")
    assert set(acknowledged) <= first == second
    assert len(stored) == 2 * len(first)


def typed_in(question):
    values = TYPED | {"Notes": "n" * 4000}
    return App("add_study", q=question.id).set(values)


def saves_on_a_second_try(app, url, question):
    app.run().click("Add to the chain")
    return labels(url, question) == ["Typed"]


def test_a_full_disk_is_explained_and_keeps_what_was_typed(store, database_url):
    question = store.register(SETTINGS)
    app, engine = typed_in(question), serving.database().engine

    def fill_up(connection, *_):
        connection.execute("PRAGMA max_page_count=1")

    sa.event.listen(engine, "checkout", fill_up)
    assert "disk is full. Nothing was saved" in app.click("Add to the chain").text
    sa.event.remove(engine, "checkout", fill_up)
    engine.dispose()
    assert saves_on_a_second_try(app, database_url, question)


def test_a_lost_file_is_explained_and_keeps_what_was_typed(store, database_url, tmp_path):
    question = store.register(SETTINGS)
    app = typed_in(question)
    (tmp_path / "record.db").rename(tmp_path / "away")
    assert "has gone. Nothing was saved" in app.click("Add to the chain").text
    (tmp_path / "away").rename(tmp_path / "record.db")
    assert saves_on_a_second_try(app, database_url, question)


def test_a_lost_server_is_explained_and_keeps_what_was_typed(postgresql, monkeypatch):
    monkeypatch.setenv("PPASS_DATABASE", url := postgresql.new_database())
    question = Store(Database(url), "owner").register(SETTINGS)
    app = typed_in(question)
    postgresql.stop()
    try:
        assert "Nothing was saved" in app.click("Add to the chain").text
    finally:
        postgresql.start()
    assert saves_on_a_second_try(app, url, question)


def test_a_live_backup_restores_whole_into_postgresql(
    either_url, postgresql, tmp_path, cheap_hashes
):
    lab, file, done = Lab(either_url), str(tmp_path / "backup.db"), threading.Event()

    def keep_writing():
        for number in itertools.takewhile(lambda _: not done.wait(0.002), itertools.count()):
            lab.store("owner").add_studies(lab.secret.id, [entry(f"S{number}")], True)

    (writer := threading.Thread(target=keep_writing)).start()
    try:
        assert main(["backup", file, "--database", either_url]) == 0
        assert main(["restore", file, "--database", either_url]) == 0  # and undoes nothing
    finally:
        done.set()
        writer.join()
    assert main(["backup", file, "--database", either_url]) == 2  # never over another
    moved = postgresql.new_database()
    assert main(["restore", file, "--database", moved]) == 0
    database = Database(moved)
    editor = Store(database, SignedIn(Accounts(database).sign_in("editor", PASSWORD, "here")))
    assert editor.question(lab.question.id).events == lab.question.events
    assert editor.packed_rows(lab.question) == lab.store("owner").packed_rows(lab.question)
    assert list(editor.titles()) == [lab.question.id]
    copied = labels(moved, lab.secret)
    assert copied == labels(either_url, lab.secret)[: len(copied)]


def test_a_migration_backs_up_first_and_older_code_refuses_the_result(
    either_url, tmp_path, monkeypatch
):
    question = Store(Database(either_url), "owner").register(SETTINGS, [entry("Kept")])
    future = shutil.copytree(connection.MIGRATIONS, tmp_path / "migrations")
    (future / "versions" / "next.py").write_text(
        f"revision, down_revision = 'next', '{connection.REVISION}'\ndef upgrade(): pass\n"
    )
    with monkeypatch.context() as patched:
        patched.setattr(connection, "MIGRATIONS", future)
        Database(either_url, "next")
    (backup,) = tmp_path.glob("*.before-next")
    assert labels(sqlite_url(backup), question) == ["Kept"]
    with pytest.raises(StorageError, match="newer version"):
        Database(either_url)


@pytest.mark.parametrize("statement", ["UPDATE events SET reason = 'x'", "DELETE FROM events"])
def test_the_database_itself_keeps_events_append_only(either_url, statement):
    Store(database := Database(either_url), "owner").register(SETTINGS)
    with pytest.raises(StorageError, match="append-only"), database.writing() as writing:
        writing.exec_driver_sql(statement)
