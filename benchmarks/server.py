"""A shared server: a crowd of visitors while MCMC runs, and a large store."""

import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from benchmarks.inputs import RNG, estimates
from benchmarks.timing import report
from benchmarks.visitor import Visitor
from db.access import Local, Role, SignedIn
from db.accounts import Accounts
from db.changes import Settings
from db.connection import Database, sqlite_url
from db.sharing import Sharing
from db.store import Store
from ppcore import Model
from ppcore.jobs import Job
from ppcore.reported.entries import Entry
from tests import live
from tests.data import rows_of

VISITORS = 40
PAUSE = (2, 8)  # seconds between one visitor's actions


def _join(database: Database, name: str) -> str:
    accounts = Accounts(database)
    return accounts.accept(accounts.invite(Local("benchmark")), name, "a long password")


def _visit(visitor: Visitor, question_id: str, entry: Entry) -> None:
    (result,) = entry.results
    for action in (
        lambda: visitor.open("add_study", f"q={question_id}"),
        lambda: visitor.type("Label", entry.label),
        lambda: visitor.type("What does the paper report?", "An estimate with an SE or variance"),
        lambda: visitor.type("Standardised difference", result["estimate"]),
        lambda: visitor.type("Standard error", result["se"]),
        lambda: visitor.click("Add to the chain", then="chain"),
        lambda: visitor.slide("Inflation, at every link"),
        lambda: visitor.slide("Scale of the τ prior"),
        lambda: visitor.slide("Its weight"),
    ):
        time.sleep(random.uniform(*PAUSE))
        action()


def _long_fit() -> Job:
    person, item = np.divmod(np.arange(300 * 60), 60)
    log_odds = RNG.normal(size=300)[person] + RNG.normal(size=60)[item]
    hit = RNG.logistic(log_odds) > 0
    data = {"id": person, "item": item, "a": (person + item) % 2, "y": hit.astype(int)}
    rows = rows_of(data, "y", "binomial", "a", participant="id", item="item")
    job = Job.start({"Crossed": rows}, {"measure": "odds-ratio", "prior": []})
    while job.status().state == "waiting":
        time.sleep(0.1)
    return job


def crowd(url: str) -> None:
    database = Database(url)
    store, entries = Store(database, "benchmark"), estimates(20 + VISITORS)
    question = store.register(Settings("Crowded", Model.of("smd")), entries[:20])
    tokens = [_join(database, f"Visitor {number}") for number in range(VISITORS)]
    for user in Accounts(database).people(Local("benchmark")):
        Sharing(database, Local("benchmark")).set_role(question.id, user.id, Role.EDITOR)
    with (
        live.serving(url, live.SIGN_IN, quiet=True) as address,
        ThreadPoolExecutor(VISITORS) as pool,
    ):
        (server,) = psutil.Process().children()
        job, visitors, peak = _long_fit(), [Visitor(address, token) for token in tokens], 0
        visits = [
            pool.submit(_visit, visitor, question.id, entry)
            for visitor, entry in zip(visitors, entries[20:], strict=True)
        ]
        while not all(visit.done() for visit in visits):
            peak = max(peak, server.memory_info().rss)
            time.sleep(0.2)
        state = job.status().state
        job.delete()
        for visit, visitor in zip(visits, visitors, strict=True):
            visitor.socket.close()
            visit.result()
    stored = sorted(entry.label for entry in store.question(question.id).entries)
    assert stored == sorted(entry.label for entry in entries), "a study was lost or doubled"
    assert state == "running", "the fit did not last as long as the crowd"
    waits = [wait for visitor in visitors for wait in visitor.waits]
    name = (
        f"Server: 95th percentile of {len(waits)} actions by {VISITORS} visitors "
        f"({peak / 1e6:.0f} MB)"
    )
    report(name, float(np.quantile(waits, 0.95)), "2 s, 1.5 GB")


def large_store(url: str) -> None:
    token = _join(database := Database(url), "Owner")
    store = Store(database, SignedIn(token))
    ids = [
        store.register(Settings(f"Question {number}", Model.of("smd")), estimates(100)).id
        for number in range(1000)
    ]
    with live.serving(url, live.SIGN_IN, quiet=True) as address:
        visitor = Visitor(address, token)
        visitor.open("chain", f"q={ids[0]}")  # loads the app's code
        visitor.open("")
        for question_id in random.sample(ids[1:900], 10):
            visitor.open("chain", f"q={question_id}")
        visitor.socket.close()
    report("Server: the list, with 1,000 questions of 100 studies", visitor.waits[1], "1 s")
    report("Server: the slowest of ten chains there", max(visitor.waits[2:]), "1 s")


def run() -> None:
    for job in (crowd, large_store):
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict("os.environ", PPASS_JOBS=folder),
        ):
            job(sqlite_url(Path(folder) / "record.db"))
