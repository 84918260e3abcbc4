"""Moderators and clusters on the record, on pages and in the command."""

import json
from dataclasses import replace

import pytest

from cli import main
from db import changes
from db.bundle import read_bundle, write_bundle
from db.changes import Settings
from ppcore import InputError, Model, replay
from ppcore.examples import BCG
from ppcore.reported.entries import Entry
from ppcore.tables.studies import read_studies
from tests.driver import App
from ui.report.content import report
from ui.text import audit_text
from ui.text.numbers import cell, prior_shown
from ui.what_if import chain_of, described_chain

PLAIN = Model.of("risk-ratio", rule="random-effects")
NORMAL = [replace(entry, exact=False) for entry in BCG.entries]
PAPERS = "study,g,se,DOI,dose\nA,0.5,0.1,10.1000/a,1\nB,0.55,0.1,https://doi.org/10.1000/A,2\n"
PAPERS += "C,0.1,0.1,10.1000/c,3\nD,0.15,0.1,10.1000/c,4\nE,0.3,0.1,10.1000/e,5\n"


@pytest.fixture
def bcg(store):
    return store.register(Settings("BCG", PLAIN), NORMAL)


@pytest.fixture
def by_latitude(store, bcg):
    settings = replace(bcg.settings, model=PLAIN.with_moderators(["latitude"], bcg.evidence))
    return store.change(bcg, [changes.change_settings(settings)], "It was planned")


@pytest.fixture
def ppass(tmp_path, capsys):
    (path := tmp_path / "papers.csv").write_text(PAPERS)

    def run(*arguments, status=0):
        assert main([str(path) if each == "FILE" else each for each in arguments]) == status
        return capsys.readouterr()

    return run


def test_a_moderator_is_a_what_if_until_it_is_saved_and_review_weighs_it(store, bcg):
    app = App("chain", q=bcg.id, structure="1")
    assert "How the studies differ" not in [each.value for each in app.test.header]
    app.set({"Does the effect depend on…": ["latitude"]})
    assert "average risk ratio at latitude 34" in app.text
    assert "It explains about 76% of the variance" in app.text
    assert store.question(bcg.id).model == PLAIN
    app.set({"Reason for the change": "Sunlight"}).click("Save")
    saved = store.question(bcg.id)
    assert saved.model.moderators[0].ends == (13, 55)
    flag = audit_text.cautions(saved)[0]
    assert "moderators from none to latitude (13 to 55; slope prior normal(0, 0.6))" in flag
    assert f"prior for the next study would be {cell(chain_of(bcg).next_prior, PLAIN)}" in flag


def test_the_lock_holds_the_description_and_a_misfit_is_flagged(store, by_latitude):
    app = App("next_study", q=by_latitude.id, section="Lock it").set({"latitude": "70"})
    assert "At 70 this extrapolates" in app.text
    assert "extrapolates" not in app.set({"latitude": "15"}).text
    app.click("Lock this prior")
    question = store.question(by_latitude.id)
    (lock,) = question.locks.values()
    assert lock.at == (("latitude", "15"),)
    expected = described_chain(by_latitude, lock.at).next_prior
    assert prior_shown(lock.prior, PLAIN)[:3] == pytest.approx(
        PLAIN.display.to_display(expected[2:]), 1e-4
    )
    assert "for a study with latitude 15" in app.test.code[0].value
    near, far = (
        replace(NORMAL[k], label=label, lock=lock.id, characteristics={"latitude": degrees})
        for k, (label, degrees) in enumerate([("Near", "17"), ("Far", "50")])
    )
    question = store.add_studies(question.id, [near, far], allow_duplicates=True)
    text = App("review", q=question.id).text
    assert (
        "Far does not fit the lock that it names: it has latitude 50, where the lock has 15" in text
    )
    assert "Near does not fit" not in text
    assert "latitude, chosen after data came in. Without that, it would have been" in text
    opened = read_bundle(write_bundle(question)).question
    assert (opened.model, opened.locks[lock.id].at) == (question.model, lock.at)
    assert "The effect by latitude" in [block.text for block in report(question)]


def test_a_study_that_lacks_the_moderator_is_asked_about(store, by_latitude):
    counts = {"events1": "5", "n1": "500", "events2": "9", "n2": "500"}
    with pytest.raises(InputError, match="missing for New"):
        store.add_studies(by_latitude.id, [Entry("New", (counts,))])
    app = App("add_study", q=by_latitude.id).set({"Label": "New"})
    labels = ("Treatment events", "Treatment group size", "Control events", "Control group size")
    app.set(dict(zip(labels, counts.values(), strict=True)))
    assert "needs this study's latitude" in app.text
    app.set({"latitude": "80"}).click("Add to the chain")
    grown = store.question(by_latitude.id)
    assert grown.entries[-1].characteristics == {"latitude": "80"}
    assert grown.model == by_latitude.model


def test_characteristics_are_added_in_one_grid(store, bcg):
    for way_in in (App("chain", q=bcg.id, structure="1"), App("record", section="Settings")):
        app = way_in.click("Describe the studies").run().set({"Columns to add": "lab"})
    app.set({"Reason": "From the papers"})
    app.edit(0, {0: {"about lab": "Phipps"}, 1: {"about lab": "phipps", "year": 1950}})
    app.click("Save the characteristics")
    saved = store.question(bcg.id)
    assert saved.version == bcg.version + 2
    assert (saved.entries[1].year, saved.entries[0].characteristics["lab"]) == (1950, "Phipps")
    assert "2 studies share their “lab” with another" in App("chain", q=bcg.id).text
    assert "lies between clusters, by lab" in App("chain", q=bcg.id, clusters="lab").text


def test_rows_that_share_a_doi_are_asked_about_on_entry(store):
    question = store.register(Settings("Papers", Model.of("smd")))
    app = App("add_study", q=question.id).set({"What do you have?": "A table of studies"})
    app.upload("papers.csv", PAPERS.encode())
    assert "Next, answer: Should they count as clusters?" in app.text
    app.set({"Should they count as clusters?": "Yes (recommended)"}).click(
        "Add 5 studies to the chain"
    )
    question = store.question(question.id)
    assert question.model.clusters == "source"
    assert not [each for each in audit_text.cautions(question) if "After data came in" in each]
    app = App("next_study", q=question.id)
    assert "For a study in a new cluster" in app.text
    label = "In our lab, or another cluster here?"
    assert "For a study in the cluster 10.1000/c" in app.set({label: "10.1000/c"}).text
    for section in ("Predictions", "Classical view", "Other choices", "Publication bias"):
        assert not App("checks", q=question.id, section=section).test.error


def test_the_command_clusters_by_a_shared_doi_unless_told_not_to(ppass):
    common = "chain", "FILE", "--measure", "smd", "--rule", "random-effects", "--json"
    out, err = ppass(*common)
    clustered, alone = json.loads(out), json.loads(ppass(*common, "--cluster", "none").out)
    assert "They count as clusters" in err
    assert clustered["effect"]["sd"] > 1.1 * alone["effect"]["sd"]
    assert (alone["slopes"], "cluster_share" in alone) == ({}, False)
    assert "dependence" not in {each["kind"] for each in alone["findings"]}

    question = ppass("new", "--title", "T", *common[2:6], "--moderator", "dose=0|10").out.strip()
    ppass("add", question, "FILE")
    stored = json.loads(ppass("show", question, "--json", "--at", "dose=2").out)
    direct = json.loads(ppass(*common, "--moderator", "dose=0|10", "--at", "Dose=2").out)
    assert (stored["next_prior"], stored["slopes"]) == (direct["next_prior"], direct["slopes"])
    plan = json.loads(ppass("plan", *common[1:], "--moderator", "dose=0|10", "--at", "dose=2").out)
    assert plan["prior"]["median"] == pytest.approx(direct["next_prior"]["median"], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--moderator age", "No study has the characteristic 'age'"),
        ("--moderator dose --at age=3", "only by: dose, cluster"),
        ("--moderator dose --at dose=high", "the next study has 'high'"),
        ("--moderator dose --rule common-effect", "takes no moderator"),
        ("--slope-prior flat", "needs a --moderator"),
        ("--cluster lab", "No study has the characteristic 'lab'"),
        ("--cluster dose --moderator dose", "both a moderator and the clusters"),
    ],
)
def test_the_command_refuses_what_it_cannot_use(ppass, options, message):
    assert message in ppass("chain", "FILE", "--measure", "smd", *options.split(), status=2).err


def test_a_moderator_with_decimal_commas_reads_like_one_with_points():
    model, slopes = Model.of("smd", rule="random-effects"), []
    table = "study;g;se;dose\nA;0,5;0,1;1,25\nB;0,3;0,1;2,5\nC;0,1;0,1;4\n"
    for text in (table, table.replace(",", ".")):
        studies = [
            entry.study(model.measure) for entry in read_studies(text.encode(), model.measure)
        ]
        slopes.append(replay(model.with_moderators(["dose"], studies), studies).slopes)
    assert slopes[0] == slopes[1]
