"""Locks, bundles, the report and the review page."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from cli import main
from db import changes
from db.audit import audit_lock
from db.bundle import read_bundle, write_bundle
from db.changes import Settings
from db.connection import Database
from db.errors import BrokenRecordError
from db.events import Change, Kind, chained
from db.question import advanced
from db.store import StaleEditError, Store
from ppcore import InputError, Model, __version__, replay
from ppcore.examples import TEACHERS
from ppcore.reported.entries import Entry
from tests.data import entries, rows_of
from tests.driver import App
from tests.lab import TYPED, entry
from tests.support import ROOT
from ui.charts import images
from ui.report import content, formats
from ui.text import audit_text, preregistration
from ui.text.numbers import prior_shown

NASTY = '<script>alert(1)</script> #panic("x") **b** =1+1 <img src=http://elsewhere.invalid/x>'
NEW = Entry("Ours", ({"estimate": "0.5", "se": "0.2"},), notes="private note")


@pytest.fixture
def audited(store):
    """A lock, another lab's study, our study against the lock, and then a change of mind."""
    question = store.register(
        Settings("Teachers", Model.of("smd", rule="random-effects")), TEACHERS.entries[:5]
    )
    question = store.lock_prior(question, 1.5, 0.1, "Our paragraph.")
    store.add_studies(question.id, TEACHERS.entries[5:7])
    data = {"a": [0, 1] * 5, "y": [1, 3, 2, 5, 0, 4, 2, 2, 1, 5]}
    store.add_studies(
        question.id, entries("smd", data, effect="a"), rows=[rows_of(data, effect="a")]
    )
    question = store.add_studies(question.id, [replace(NEW, lock=7)])
    steps = [changes.amend(2, replace(question.entries[0], weight=0.5)), changes.exclude(3)]
    return store.change(question, steps, "second thoughts")


def test_a_locked_prior_outlasts_every_change_and_its_study_counts_once(audited):
    # Independently: the random-effects predictive on a plain grid, widened and made 10% vague.
    y, v = np.array([[float(x) for x in e.results[0].values()] for e in TEACHERS.entries[:5]]).T
    tau, theta = np.linspace(0.001, 3, 1500)[:, None], np.linspace(-15, 15, 6001)
    variance = 1 / (1 / 4 + (1 / (v + tau**2)).sum(axis=1))
    mean = variance * (y / (v + tau**2)).sum(axis=1)
    weights = stats.norm.pdf(y, mean[:, None], np.sqrt(v + tau**2)).prod(axis=1)
    weights *= stats.norm.pdf(mean, 0, 2) * np.sqrt(variance) * stats.norm.pdf(tau[:, 0], 0, 0.5)
    weights /= weights.sum()
    centre, sds = weights @ mean, 1.5 * np.sqrt(variance + tau[:, 0] ** 2)
    passed = stats.norm.cdf(theta[:, None], centre + 1.5 * (mean - centre), sds) @ weights
    low, median, high = np.interp([0.15865, 0.5, 0.84135], passed, theta)
    cdf = 0.9 * passed + 0.1 * stats.norm.cdf(theta, median, max(2, 2.5 * (high - low)))
    chain = replay(audited.model, audited.evidence)
    expected = np.interp([0.5, 0.025, 0.975], cdf, theta)
    assert chain.link(-1).prior[2:] == pytest.approx(expected, abs=1e-3)
    unlocked = replay(audited.model, [replace(study, locked=None) for study in audited.evidence])
    assert chain.effect == unlocked.effect
    assert chain.link(-1).prior != pytest.approx(unlocked.link(-1).prior, abs=0.01)


def test_a_lock_cannot_be_claimed_in_hindsight(store, audited):
    with pytest.raises(InputError, match="made before it was added"):
        store.change(audited, [changes.amend(2, replace(audited.entries[0], lock=7))], "why")
    with pytest.raises(StaleEditError):
        store.lock_prior(audited.as_of(9), 1, 0, "")


@pytest.mark.parametrize("blind", [False, True])
def test_export_import_and_export_keep_everything(store, audited, tmp_path, blind):
    first = write_bundle(audited, store.packed_rows(audited), blind)
    assert [word in first for word in (b"tester", b"private note")] == [not blind] * 2
    other = Store(Database(f"sqlite:///{tmp_path / 'other.db'}"), "elsewhere")
    imported = other.import_bundle(read_bundle(first))
    before, after = (
        json.loads(b) for b in (first, write_bundle(imported, other.packed_rows(imported)))
    )
    assert after["events"][:-1] == before["events"]
    assert after["events"][-1]["body"] == {
        "fingerprint": audited.fingerprint,
        "release": __version__,
    }
    assert (after["results"], after["rows"]) == (before["results"], before["rows"])
    assert len(other.add_studies(imported.id, [replace(NEW, label="Theirs")]).included) == 9
    assert json.loads(write_bundle(audited))["rows"] == {}


def leaves(node, path=()):
    if not isinstance(node, dict | list):
        return [path]
    keys = node if isinstance(node, dict) else range(len(node))
    return [leaf for key in keys for leaf in leaves(node[key], (*path, key))]


def test_changing_any_value_fails_and_the_place_is_named(store, audited):
    data = write_bundle(audited, store.packed_rows(audited))
    every = leaves(json.loads(data))
    for path in [p for p in every if p[0] != "results"] + [p for p in every if p[0] == "results"][
        ::15
    ]:
        bundle = node = json.loads(data)
        for key in path[:-1]:
            node = node[key]
        value = node[path[-1]]
        node[path[-1]] = value + "x" if isinstance(value, str) else 1 + 2 * abs(value or 0)
        place = f"Event {path[1] + 1}" if path[0] == "events" else "."
        with pytest.raises(
            InputError, match=f"results.{path[1]}" if path[0] == "results" else place
        ):
            read_bundle(json.dumps(bundle).encode())


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda b: b["events"].pop(3), "Event 4 "),
        (lambda b: b["events"].pop(), "ends at event 12"),
        (lambda b: b["events"].insert(2, b["events"].pop(3)), "Event 3 "),
        (
            lambda b: b["results"]["effect"].update(mean=b["results"]["effect"]["mean"] + 1e-9),
            "seal",
        ),
        (lambda b: b["results"].pop("effect"), "does not state 'effect'"),
        (lambda b: b.pop("events"), "missing"),
        (lambda b: b.update(format_version=3), "newer format"),
    ],
)
def test_verify_exits_with_1_and_the_first_fault(audited, tmp_path, capsys, tamper, message):
    file = tmp_path / "bundle.json"
    for _ in range(2):  # a bundle can be written over its own earlier export
        assert main(["export", audited.id, "--out", str(file)]) == 0
    assert main(["verify", str(file)]) == 0
    tamper(bundle := json.loads(file.read_text()))
    file.write_text(json.dumps(bundle))
    assert main(["verify", str(file)]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff", b"[" * 100_000, b" " * 100_000_001], ids=len)
def test_what_is_not_a_bundle_is_refused(data):
    with pytest.raises(InputError, match=r"not a Posterior Passing bundle|100 MB"):
        read_bundle(data)


def test_well_hashed_nonsense_is_refused(audited):
    bundle = json.loads(write_bundle(audited))
    entry = NEW.as_json() | {"results": [{"estimate": "1", "se": "x"}]}
    body = {"entry": entry, "likelihood": NEW.convert(audited.model.measure).as_json()}
    (event,) = chained([Change(Kind.STUDY_ADDED, body)], audited.events[-1], "x", "2020-01-01", "")
    assert advanced("", audited, [event])
    bundle["events"].append(
        vars(event) | {"body": json.loads(event.body), "private": json.loads(event.private)}
    )
    with pytest.raises(BrokenRecordError, match="Event 14"):
        read_bundle(json.dumps(bundle | {"fingerprint": event.hash}).encode())


@pytest.mark.parametrize(
    "file", sorted((ROOT / "tests" / "stored").glob("bundle-*.json")), ids=lambda p: p.stem
)
def test_a_bundle_of_every_released_format_opens(store, file):
    assert store.import_bundle(read_bundle(file.read_bytes())).locks


def test_the_report_is_whole_and_users_text_stays_text(store, audited):
    settings = Settings(NASTY, audited.model, NASTY, NASTY, NASTY)
    question = store.change(audited, [changes.change_settings(settings)], NASTY)
    question = store.add_studies(
        question.id, [replace(NEW, label=NASTY, source=NASTY, notes=NASTY)]
    )
    html, blinded = (
        formats.as_html(content.report(question, blind)).decode() for blind in (False, True)
    )
    assert [
        part
        for part in ("Methods", "Checks", "History", question.fingerprint, "Our paragraph.")
        if part not in blinded
    ] == []
    assert ("<script" in html, "<img src=http" in html, "&lt;script&gt;" in html) == (
        False,
        False,
        True,
    )
    assert [[word in text for word in ("tester", "private note")] for text in (html, blinded)] == [
        [True] * 2,
        [False] * 2,
    ]
    assert formats.as_pdf(content.report(question)).startswith(b"%PDF")
    figure = content.figures(replay(question.model, question.evidence))["The chain"]
    assert (b"<script" not in images.as_svg(figure), images.as_png(figure)[1:4]) == (True, b"PNG")


def test_the_paragraph_accounts_for_the_prior(audited):
    text = preregistration.paragraph(audited, 2, 0.2)
    parts = (
        "Flowers 1966",
        "Conn 1968, which found 0.12 [−0.17, 0.41] (reason: second thoughts)",
        "weight from 1 to 0.5",
        "SD × 2, variance × 4",
        "20% of its weight",
        "ranged from",
    )
    assert [part for part in parts if part not in text] == []


def test_planning_and_locking_from_the_page(store):
    question = store.register(
        Settings("T", Model.of("smd", rule="normal", prior="normal(0.3, 0.2)"))
    )
    app = App("next_study", q=question.id).set({"Participants per group": 176})
    assert "assurance is 66%" in app.text
    assert "Power at the prior's mean is 80%. The ceiling is 93%" in app.text
    app = App("next_study", q=question.id, section="Use it in your analysis")
    assert "dnorm(0.3, 25)" in app.set({"Program": "JAGS", "Form": "Simple"}).test.code[0].value
    app = App("next_study", q=question.id, section="Lock it")
    app.set({"Paragraph for the preregistration": "Mine."}).click("Lock this prior")
    assert store.question(question.id).fingerprint in app.test.code[0].value


def test_a_prior_that_changed_on_screen_is_not_locked_unseen(store, audited):
    app = App("next_study", q=audited.id, section="Lock it")
    store.add_studies(audited.id, [replace(NEW, label="Meanwhile")])
    assert "has just changed" in app.click("Lock this prior").text
    assert list(store.question(audited.id).locks) == [7]


def test_the_review(store, audited):
    app = App("review", q=audited.id)
    for part in (
        "5 studies: Flowers 1966",
        "Data entered:** Ours",
        "afterwards:** :orange-badge",
        "After data came in",
        "With them restored",
        "Entered after the fact",
        "nobody entered",
    ):
        assert part in app.text
    assert "Added Ours" in App("review", q=audited.id, section="History").text
    app = App("review", q=audited.id, section="Try it yourself")
    app.set(
        {
            "Leave out studies": [0, 1],
            "Inflation, at every link": 2.0,
            "What does the paper report?": "An estimate with an SE or variance",
        }
    )
    assert (
        "After 7 studies" in app.set({"Standardised difference": "1", "Standard error": "0.1"}).text
    )
    assert "Save" not in [button.label for button in app.test.button]
    assert store.question(audited.id).fingerprint == audited.fingerprint


def test_a_bundle_opens_for_review_and_can_be_imported(store, audited):
    app = App().upload("b.json", b"{}")
    assert "not a Posterior Passing bundle" in app.text
    app = App().upload("b.json", write_bundle(audited, blind=True))
    assert "hashes and results all hold" in app.text
    assert len(store.titles()) == 1
    assert "After 8 studies" in app.click("Import it, to continue the chain").text
    assert len(store.titles()) == 2


def test_data_seen_before_a_lock_are_pointed_out(store):
    data = {"a": [0, 1] * 5, "y": [1, 3, 2, 5, 0, 4, 2, 2, 1, 5]}
    (ours,), rows = entries("smd", data, effect="a"), [rows_of(data, effect="a")]
    question = store.register(Settings("Peeked", Model.of("smd")), TEACHERS.entries[:3])
    question = store.add_studies(question.id, [replace(ours, label="Pilot")], rows=rows)
    question = store.change(question, [changes.exclude(5)], "only a pilot")
    question = store.lock_prior(question, 1, 0, "")
    store.add_studies(question.id, [replace(ours, label="Main", lock=7)], True, rows=rows)
    text = App("review", q=question.id).text
    assert "'Main' has the same participant data as 'Pilot'. That was on the record before" in text
    assert "Pilot. With them, it would have been" in text
    assert "(reason: only a pilot)" in text


def test_the_code_is_that_of_the_lock_that_waits_for_its_study(store):
    model = Model.of("smd", rule="normal", prior="normal(0.3, 0.2)")
    question = store.lock_prior(store.register(Settings("T", model)), 1, 0, "")
    store.add_studies(question.id, [NEW])
    app = App("next_study", q=question.id, section="Use it in your analysis").set(
        {"Form": "Simple"}
    )
    assert "mean: 0.300\n" in app.test.code[0].value
    assert "mean: 0.400\n" in app.set({"Which prior?": 0}).test.code[0].value


def test_a_waiting_lock_is_asked_about_and_can_be_named_later(store):
    question = store.lock_prior(store.register(Settings("T", Model.of("smd"))), 1, 0, "")
    app = App("add_study", q=question.id).set(TYPED)
    assert "Add to the chain" not in [button.label for button in app.test.button]
    app.set({"Was it planned with a locked prior?": 0}).click("Add to the chain")
    app = App("record", q=question.id).set({"Change this study": "Correct it"})
    app.set({"Was it planned with a locked prior?": 2, "Reason": "forgot"}).click(
        "Save the correction"
    )
    assert store.question(question.id).entries[0].lock == 2
    assert "locked prior from none to 2 (reason: forgot)" in App("review", q=question.id).text


def test_edits_to_the_paragraph_outlast_a_change_of_prior(store):
    question = store.register(Settings("T", Model.of("smd")), TEACHERS.entries[:3])
    app = App("next_study", q=question.id, section="Lock it")
    app.set({"Paragraph for the preregistration": "My own words.", "Inflation": 2.0})
    assert "SD × 2" in app.widget("Paragraph for the preregistration").value
    assert app.test.code[0].value == "My own words."


def test_a_reviewer_can_restore_an_excluded_study(audited):
    app = App("review", q=audited.id, section="Try it yourself")
    assert "After 9 studies" in app.set({"Restore excluded studies": [3]}).text


def test_corrections_before_a_lock_and_studies_held_back_are_pointed_out(store):
    found = [
        entry(label, estimate) for label, estimate in (("A", "0.6"), ("B", "0.5"), ("C", "-0.2"))
    ]
    question = store.register(Settings("T", Model.of("smd")), found)
    question = store.change(question, [changes.amend(4, entry("C", "0.55"))], "a typing error")
    store.lock_prior(question, 1, 0, "")
    question = store.add_studies(question.id, [entry("Null", "0"), entry("Main", "0.6", lock=6)])
    facts = audit_text.lock_facts(question, audit_lock(question, question.locks[6]))
    as_first = prior_shown(
        replay(question.model, [e.study(question.model.measure) for e in found]).passed_on(1),
        question.model,
    )
    assert facts["Corrected before it"] == (
        f"C. As first entered, it would have been {as_first}.",
        True,
    )
    assert facts["Entered since"].text.startswith("Null. With them")
    assert "the same numbers as 'A'" in facts["Known beforehand"].text


def test_dropping_a_lock_is_a_change_and_a_note_is_not(store):
    model = Model.of("smd", prior="normal(0.8, 0.02)")
    question = store.lock_prior(store.register(Settings("T", model), [entry("A")]), 1, 0, "")
    question = store.add_studies(question.id, [entry("Main", "0.1", lock=3)])
    for study, amended in ((2, entry("A", notes="Read again")), (4, entry("Main", "0.1"))):
        question = store.change(question, [changes.amend(study, amended)], "why")
    found = audit_lock(question, question.locks[3])
    assert [event.sequence for event in found.changes] == [6]
    assert "starting prior supplies" in audit_text.lock_facts(question, found)["From"].text
