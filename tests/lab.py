"""A server's worth of people around one question, for tests of access."""

import numpy as np

from db.access import Guest, Role, SignedIn
from db.accounts import Accounts
from db.changes import Settings
from db.connection import Database
from db.sharing import Sharing
from db.store import Store
from ppcore import Model
from ppcore.reported.entries import Entry
from tests.data import entries, rows_of

PASSWORD = "a long enough password"
SETTINGS = Settings("Shared question", Model.of("smd"))
TYPED = {
    "Label": "Typed",
    "What does the paper report?": "An estimate with an SE or variance",
    "Standardised difference": "0.8",
    "Standard error": "0.2",
}
DATA = {"a": [0, 1] * 20, "y": np.random.default_rng(1).normal(size=40)}


def entry(label, estimate="0.3", **options):
    return Entry(label, ({"estimate": estimate, "se": "0.1"},), **options)


class Lab:
    """`question` is shared with each kind of visitor, and `secret` with nobody."""

    def __init__(self, url):
        self.database = Database(url)
        self.accounts = accounts = Accounts(self.database)
        admin = SignedIn(accounts.accept(accounts.first_invitation(), "admin", PASSWORD))
        self.visitors = {"admin": admin, "stranger": SignedIn("")}
        for name in ("owner", "editor", "viewer", "outsider", "removed"):
            self.visitors[name] = SignedIn(accounts.accept(accounts.invite(admin), name, PASSWORD))
        self.ids = {user.name: user.id for user in accounts.people(admin)}
        store, sharing = self.store("owner"), self.sharing("owner")
        self.secret = store.register(Settings("Secret question", Model.of("smd")), [entry("Hush")])
        first = store.register(SETTINGS, [entry("First", notes="Private note")])
        rows = [rows_of(DATA, effect="a")]
        self.question = store.add_studies(first.id, entries("smd", DATA, effect="a"), rows=rows)
        for name, role in (("editor", "EDITOR"), ("viewer", "VIEWER"), ("removed", "EDITOR")):
            sharing.set_role(first.id, self.ids[name], Role[role])
        accounts.remove(admin, self.ids["removed"])
        self.review = sharing.review_link(first.id, self.question.version, blind=True)
        self.classroom = sharing.class_link(first.id, 0.4)
        self.visitors |= {"reviewer": Guest(self.review.key), "student": Guest(self.classroom.key)}

    def store(self, name):
        return Store(self.database, self.visitors[name])

    def sharing(self, name):
        return Sharing(self.database, self.visitors[name])
