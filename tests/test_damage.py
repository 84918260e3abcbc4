"""Copies, full disks, damaged and read-only files, races and erasure lose and leak nothing."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from cli import main
from db import changes
from db.connection import Database, sqlite_url
from db.store import Store
from tests.data import entries, rows_of
from tests.driver import App
from tests.lab import SETTINGS, entry
from tests.support import ROOT, need


def titles(file):
    return list(Store(Database(sqlite_url(file)), "reader").titles().values())


@pytest.mark.parametrize("state", ["live", "left open"])
def test_restoring_takes_what_is_still_in_the_log(store, tmp_path, state):
    store.register(SETTINGS, [entry("Recent")])
    source = tmp_path / "record.db"
    assert (tmp_path / "record.db-wal").stat().st_size
    if state == "left open":
        source = shutil.copy(source, tmp_path / "left.db")
        shutil.copy(tmp_path / "record.db-wal", tmp_path / "left.db-wal")
    assert main(["restore", str(source), "--database", sqlite_url(tmp_path / "new.db")]) == 0
    assert titles(tmp_path / "new.db") == [SETTINGS.title]


def ppass(*arguments, setup="", **options):
    code = f"import sys, cli\n{setup}\nsys.exit(cli.main())"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize(
    "command",
    ["show ID --table t.csv", "report ID --out r.html", "export ID --out b.json", "backup b.db"],
)
def test_a_full_disk_leaves_no_part_of_a_file(store, tmp_path, command):
    need(os.name == "posix", "a limit on file sizes")
    question = store.register(SETTINGS, [entry(f"Study {k}") for k in range(300)])
    *words, name = command.replace("ID", question.id).split()
    (out := tmp_path / "out").mkdir()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2)"
    done = ppass(*words, out / name, setup=limit, stdout=subprocess.DEVNULL)
    assert (done.returncode, list(out.iterdir())) == (2, []), done.stderr
    assert b"Traceback" not in done.stderr


def test_redirected_output_keeps_every_character(store):
    question = store.register(replace(SETTINGS, title="Δ change"), [entry("A", "-0.3")])
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for arguments, wanted in ((["list"], "Δ change"), (["show", question.id], "−0.30")):
        done = ppass(*arguments, env=environment, stdout=subprocess.PIPE)
        assert wanted in done.stdout.decode()


@pytest.fixture
def closed(store, tmp_path):
    """A database in one file, and its question."""
    question = store.register(SETTINGS, [entry(f"Study {k}") for k in range(30)])
    assert main(["backup", str(tmp_path / "closed.db")]) == 0
    return tmp_path / "closed.db", question.id


@pytest.mark.parametrize("lost", [1, 398, 512, 4096, 5000, 40_000])
def test_a_file_that_is_cut_short_is_refused_and_left_alone(closed, lost, capsys):
    file, question_id = closed
    file.write_bytes(data := file.read_bytes()[:-lost])
    for command in (["show", question_id], ["new", "--title", "T", "--measure", "smd"]):
        assert main([*command, "--database", sqlite_url(file)]) == 2
    assert main(["restore", str(file)]) == 2
    assert capsys.readouterr().err.count("malformed" if lost == 4096 else "closed.db") >= 1
    assert file.read_bytes() == data


def test_damage_anywhere_gives_the_true_record_or_a_message(closed, tmp_path, capsys):
    (file, question_id), rng = closed, np.random.default_rng(1)
    capsys.readouterr()
    assert main(["show", question_id, "--database", sqlite_url(file)]) == 0
    whole, data, refused = capsys.readouterr().out, file.read_bytes(), 0
    for place in rng.integers(0, len(data) - 398, 60):
        (damaged := tmp_path / f"{place}.db").write_bytes(
            data[:place] + bytes(398) + data[place + 398 :]
        )
        status = main(["show", question_id, "--database", sqlite_url(damaged)])
        assert (status, capsys.readouterr().out) in ((0, whole), (2, ""))
        refused += status == 2
    assert refused


@pytest.mark.parametrize("released", [False, True], ids=["today's", "first release's"])
def test_a_read_only_database_is_read_and_backed_up(
    closed, tmp_path, monkeypatch, capsys, released
):
    (folder := tmp_path / "archive").mkdir()
    file = folder / "record.db"
    if released:
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript((ROOT / "tests" / "stored" / "0001.sql").read_text("utf-8"))
    else:
        shutil.copy(closed[0], file)
    data, url = file.read_bytes(), ["--database", sqlite_url(file)]
    # The administrator may write anywhere, so permissions are stated and the files compared.
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).startswith(str(folder)))
    assert main(["show", next(iter(Store(Database(url[1]), "x").titles())), *url]) == 0
    assert main(["backup", str(tmp_path / "copy.db"), *url]) == 0
    assert titles(tmp_path / "copy.db") == titles(file)
    assert main(["new", "--title", "T", "--measure", "smd", *url]) == 2
    assert "read-only" in capsys.readouterr().err
    assert (list(folder.iterdir()), file.read_bytes()) == ([file], data)


def with_rows(store, people):
    data = {"a": [0, 1] * (people // 2), "y": np.random.default_rng(people).normal(size=people)}
    rows, question = rows_of(data, effect="a"), store.register(SETTINGS)
    return store.add_studies(question.id, entries("smd", data, effect="a"), rows=[rows]), rows


@pytest.mark.parametrize("people", [20, 2000])
def test_erased_rows_leave_postgresqls_files(postgresql, people):
    store = Store(database := Database(postgresql.new_database()), "owner")
    (question, rows), (kept, _) = with_rows(store, people), with_rows(store, 30)

    def copies():
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as each:
            each.exec_driver_sql("ANALYZE")
            each.exec_driver_sql("CHECKPOINT")
        files = (postgresql.folder / "data" / "base").rglob("*")
        return sum(file.is_file() and rows.packed[100:140] in file.read_bytes() for file in files)

    assert copies() == 1
    reader = database.engine.connect().execution_options(isolation_level="REPEATABLE READ")
    reader.exec_driver_sql("SELECT count(*) FROM events")  # it could still see the rows
    threading.Timer(0.5, reader.close).start()
    store.change(question, [changes.erase_rows(2)], "consent withdrawn")
    assert copies() == 0
    assert len(store.rows(kept.id, 2).outcome) == 30


def test_erased_rows_leave_the_backup_that_a_migration_made(database_url, tmp_path):
    question, rows = with_rows(Store(Database(database_url, "0001"), "owner"), 400)
    store = Store(Database(database_url), "owner")
    (backup,) = tmp_path.glob("*.before-*")
    assert rows.packed[100:140] in backup.read_bytes()
    store.change(question, [changes.erase_rows(2)], "consent withdrawn")
    assert not any(rows.packed[100:140] in f.read_bytes() for f in tmp_path.glob("record.db*"))
    assert titles(backup) == [SETTINGS.title]


def test_a_passing_typo_does_not_turn_off_the_stale_edit_check(store):
    question = store.register(SETTINGS, [entry("A")])
    app = App("record", q=question.id).set({"Change this study": "Correct it"})
    store.change(question, [changes.amend(2, entry("A", "0.9"))], "Theirs")
    assert "not a number" in app.set({"Standard error": "0.2x"}).text
    app.set({"Standard error": "0.2"}).set({"Reason": "Mine"}).click("Save the correction")
    assert "changed the same thing" in app.text
    assert store.question(question.id).entries[0].results[0]["estimate"] == "0.9"


def test_the_loser_of_a_race_to_lock_is_told(store, database_url):
    question = store.register(SETTINGS, [entry("A")])
    app = App("next_study", q=question.id, section="Lock it")
    Store(Database(database_url), "rival").lock_prior(question, 3, 0, "Their paragraph.")
    app.click("Lock this prior")
    assert "rival has just locked a prior, as version 3. Yours is not locked." in app.text
    assert list(store.question(question.id).locks) == [3]
    app.click("Lock this prior")
    assert "Their paragraph" not in app.test.code[0].value
    assert "Locked by rival" in App("next_study", q=question.id, lock="3").text
