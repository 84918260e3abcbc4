"""Corrections, reviews, reports, bundles and backups."""

from dataclasses import replace

from benchmarks.bench import ODDS, SMD, Bench
from benchmarks.inputs import estimates, sparse_counts
from benchmarks.timing import Feature, Times, seconds
from db import changes
from db.audit import audit_lock
from db.bundle import read_bundle, write_bundle
from db.changes import Settings
from db.connection import Database, sqlite_url
from db.restoring import restore
from db.store import Store
from tests import live
from ui.report import content, formats
from ui.text import audit_text

_DOWNLOADS = "review?section=Report and bundle"


def correction(bench: Bench, size: int) -> Times:
    question = bench.question(size)
    steps = [changes.amend(2, replace(question.entries[0], label="Corrected"))]
    library = seconds(lambda: bench.store.change(question, steps, "timed"), 1)
    bench.load("record?", question)
    bench.click("Correct it")
    live.fill(bench.page, {"Estimate": "0.1", "Reason": "timed"})
    return Times(library, page=bench.click("Save the correction"))


def review(bench: Bench, size: int) -> Times:
    question = bench.store.change(bench.question(size), [changes.exclude(2)], "timed")
    question = bench.store.lock_prior(question, 1, 0, "")

    def audit() -> object:
        found = audit_lock(question, question.locks[question.version])
        return audit_text.lock_facts(question, found), audit_text.cautions(question)

    return Times(seconds(audit, 1), page=bench.load("review?", question))


def pdf_report(bench: Bench, size: int) -> Times:
    question = bench.question(size)
    bench.load(_DOWNLOADS, question)
    return Times(
        seconds(lambda: formats.as_pdf(content.report(question))),
        bench.command("report", question.id, "--out", bench.folder / f"{size}.pdf", stored=True),
        bench.download("Report (PDF)"),
    )


def show(bench: Bench, size: int) -> Times:
    question = bench.question(sparse_counts(size), ODDS)
    return Times(command=bench.command("show", question.id, stored=True))


def export(bench: Bench, size: int) -> Times:
    question = bench.question(size)
    bench.load(_DOWNLOADS, question)
    return Times(
        seconds(lambda: write_bundle(question)),
        bench.command("export", question.id, "--out", bench.folder / "out.json", stored=True),
        bench.download("Bundle (JSON)"),
    )


def verify(bench: Bench, size: int) -> Times:
    file = bench.file(write_bundle(bench.question(size)), "bundle.json")
    bench.load("?")
    bench.click("Open a bundle")
    library = seconds(lambda: read_bundle(file.read_bytes()))
    return Times(library, bench.command("verify", file), bench.upload(file))


def backup(bench: Bench, size: int) -> Times:
    source, first, second, third, fourth = (bench.folder / f"{size}-{n}.db" for n in range(5))
    database = Database(sqlite_url(source))
    for _ in range(size):
        Store(database, "benchmark").register(Settings("Kept", SMD), estimates(60))
    library = seconds(lambda: database.back_up(first), 1)
    library += seconds(lambda: restore(first, Database(sqlite_url(second))), 1)
    command = bench.command("backup", third, "--database", sqlite_url(source))
    return Times(
        library, command + bench.command("restore", third, "--database", sqlite_url(fourth))
    )


FEATURES = (
    Feature("Saving a correction", 60, "studies", correction),
    Feature("Auditing a lock", 60, "studies", review),
    Feature("A PDF report", 60, "studies", pdf_report),
    Feature("Showing exact counts, with every link and finding", 500, "studies", show),
    Feature("Exporting a bundle", 60, "studies", export),
    Feature("Verifying a bundle", 60, "studies", verify),
    Feature("Backing up and restoring", 20, "questions", backup),
)
