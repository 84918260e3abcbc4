"""Where studies come from, and what the robust rule makes of that, on pages and in the command."""

import json
from dataclasses import replace

import pytest

from cli import main
from db import changes
from db.bundle import read_bundle, write_bundle
from db.changes import Settings
from ppcore import InputError, Model, replay
from ppcore.examples import MAGNESIUM, TRANSPLANT
from ppcore.measures import MEASURES
from ppcore.models.rules import RULES
from ppcore.reported.entries import Entry
from ppcore.tables.studies import read_studies
from tests.driver import App
from tests.support import studies_of
from ui.text import adjustment, audit_text
from ui.text.numbers import cell
from ui.what_if import chain_of, chain_with

SMD = Model.of("smd")
TABLE = "study,g,se,Publication\nA,0.5,0.2,Pre-registered\nB,0.45,0.2,\nC,0.55,0.2,published\n"


def entry(label, g=0.5, **more):
    return Entry(label, ({"g": str(g), "n1": "50", "n2": "50"},), **more)


@pytest.fixture
def magnesium(store):
    return store.register(Settings("Magnesium", Model.of("odds-ratio")), MAGNESIUM.entries[:-1])


def test_the_answer_has_the_figure_as_reported_and_the_reason_beside_it(magnesium):
    text, chain = App("chain", q=magnesium.id).text, chain_of(magnesium)
    plain = replay(Model.of("odds-ratio", rule="random-effects"), magnesium.evidence)
    assert f"at face value, it is {cell(plain.effect, plain.model)}" in text
    assert "chiefly because the rule allows for publication bias" in text
    assert f"bias is put at {chain.prob_biased:.0%}, from the 25%" in text
    medians = [each.median for each in adjustment.steps(chain).values()]
    assert (medians[0], medians[-1]) == (plain.effect.median, chain.effect.median)
    assert len(medians) == 4


def test_the_figure_as_reported_has_todays_random_effects_defaults():
    for name, priors in RULES["robust"].face_value_priors.items():
        assert priors == MEASURES[name].default_priors()


@pytest.mark.parametrize(
    ("estimates", "ses", "publication", "said"),
    [
        ([0.5, 0.45, 0.55], [0.2] * 3, "published", "rests mostly on assumptions"),
        ([0.5, 0.45, 0.55], [0.2] * 3, "unpublished", "no publication bias is allowed for"),
        ([0.5, 0.45, 0.55], [0.2] * 3, "unpublished", "starts out doubting large effects"),
        ([0.42, 0.45, 0.44] * 5, [0.2] * 15, "published", "The results point to bias"),
        ([2.0, 2.1, 1.9] * 5, [0.05] * 15, "published", "mostly the assumption"),
        ([0.1, 0.3, 0.2] * 12 + [3], [0.1] * 37, "unpublished", "lets a study be an outlier"),
        ([0.1, 0.3, 0.2] * 30, [0.1] * 90, "unpublished", "changes little here"),
    ],
)
def test_what_is_said_of_the_adjustment(estimates, ses, publication, said):
    studies = [replace(each, publication=publication) for each in studies_of(estimates, ses)]
    assert said in " ".join(adjustment.sentences(replay(SMD, studies)))


def test_a_stored_question_keeps_its_rule_and_is_offered_the_comparison(store):
    settings = Settings("Old", Model.of("odds-ratio", rule="random-effects"))
    question = store.register(settings, TRANSPLANT.entries)
    app, robust = App("chain", q=question.id), replay(Model.of("odds-ratio"), question.evidence)
    assert f"which does not, gives {cell(robust.effect, robust.model)}" in app.text
    assert "As reported" in app.set({"Passing rule": "robust"}).text
    assert store.question(question.id).model == settings.model
    app.set({"Reason for the change": "Bias"}).click("Save")
    assert store.question(question.id).model == robust.model


def test_the_families_are_listed_only_when_asked_for(magnesium):
    app = App("chain", q=magnesium.id)
    assert "Gamma" not in app.widget("Passing rule").options
    assert "Gamma" in app.set({"Passing rule": "more"}).widget("Passing rule").options


def test_registration_sets_where_each_study_starts(store):
    app = App("new_question").set({"Title": "Ours", "How is the effect measured?": "smd"})
    app.set({"Where will the studies come from?": "unpublished"}).click(
        "Register, then add a study"
    )
    question = store.question(next(iter(store.titles())))
    assert question.model == SMD
    added = [entry("A"), entry("B", 0.2, publication="published")]
    preview = chain_with(question, added)
    question = store.lock_prior(store.add_studies(question.id, added), 1, 0, "")
    assert preview.effect == chain_of(question).effect
    question = store.add_studies(question.id, [entry("C", 0.1, lock=question.version)])
    origins = [study.publication for study in question.evidence]
    assert origins == ["unpublished", "published", "preregistered"]
    assert entry("Rows", rows_digest="x").with_publication().publication == "unpublished"
    assert read_bundle(write_bundle(question)).question.entries == question.entries


def test_relabelling_is_a_correction_that_review_weighs(store):
    question = store.register(Settings("T", SMD), [entry(f"S{k}", 0.45 + k / 50) for k in range(3)])
    before = cell(chain_of(question).effect, SMD)
    app = App("record", q=question.id).set({"Change this study": "Correct it"})
    app.set({"Publication": "preregistered", "Reason": "It was"}).click("Save the correction")
    question = store.lock_prior(store.question(question.id), 1, 0, "")
    said = " ".join(audit_text.cautions(question))
    assert "publication from published to preregistered" in said
    assert f"the average effect would be {before}" in said
    assert "on the lab's word: S0" in said
    assert "Corrected before it" in App("review", q=question.id).text
    with pytest.raises(InputError, match="publication must be one of"):
        store.change(question, [changes.amend(2, entry("S0", publication="maybe"))], "Why")


def test_a_table_says_where_its_studies_come_from():
    def origins(text):
        return [each.publication for each in read_studies(text.encode(), SMD.measure)]

    assert origins(TABLE) == ["preregistered", "", "published"]
    assert origins("study,g,se,publication\nA,0.5,0.2,Lancet\nB,0.4,0.2,BMJ\n") == ["", ""]
    with pytest.raises(InputError, match=r"Row 4, column 'Publication'.*got 'thesis'"):
        origins(TABLE.replace(",published", ",thesis"))


def test_the_command_gives_both_figures(tmp_path, capsys):
    (path := tmp_path / "studies.csv").write_text(TABLE)

    def printed(*options):
        assert main(["chain", str(path), "--measure", "smd", "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    robust, plain = printed(), printed("--rule", "random-effects")
    assert robust["as_reported"] == plain["effect"]
    assert "prob_biased" not in plain
    assert all(link["log_score"] < 1 for each in (robust, plain) for link in each["links"])
    assert 0.25 < printed("--publication", "unpublished")["prob_biased"] < robust["prob_biased"]


def test_each_rule_has_its_forecasting_record(magnesium):
    text, chain = App("checks", q=magnesium.id).text, chain_of(magnesium)
    for each in (chain, chain.as_reported):
        mean = sum(link.log_score for link in each.links[1:]) / 14
        assert f"{each.model.rule.label} {mean:.2f}".replace("-", "−") in text
    assert (
        "tests the random-effects model" in App("checks", q=magnesium.id, section="P-values").text
    )
