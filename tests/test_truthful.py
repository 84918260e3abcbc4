"""What a page shows is what is used, and Review gives no false all-clear."""

import ast
import json
import re
from dataclasses import replace

import numpy as np
import pyarrow
import pytest
from scipy import stats

from cli import main
from db import changes
from db.audit import audit_lock
from db.changes import Settings
from ppcore import Model, replay
from ppcore.checks.findings import findings
from ppcore.examples import TRANSPLANT
from ppcore.measures import MEASURES
from ppcore.reported.entries import Entry
from tests.driver import App
from tests.lab import SETTINGS, entry
from tests.support import ROOT, studies_of
from ui.charts import images
from ui.charts.chain_plot import chain_plot
from ui.charts.xy import Axis, XYPlot
from ui.report.content import figures, report
from ui.text import audit_text, preregistration
from ui.text.history import described
from ui.text.numbers import Shown, cell, shown
from ui.what_if import chain_of

GREEN = "No setting, weight or result was changed"


def counts(label, *cells, **options):
    names = ("events1", "n1", "events2", "n2")
    return Entry(label, (dict(zip(names, map(str, cells), strict=True)),), **options)


@pytest.fixture
def clean(store):
    """A question that gives a reviewer nothing to flag."""
    question = store.register(replace(SETTINGS, positive="better"), [entry("A"), entry("B", "0.4")])
    question = store.lock_prior(question, 1, 0, "Ours.")
    question = store.add_studies(question.id, [entry("C", "0.35", lock=4)])
    assert GREEN in App("review", q=question.id).text
    return question


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (
            lambda q: changes.change_settings(replace(q.settings, positive="worse")),
            "meaning of a positive effect from “better” to “worse”",
        ),
        (
            lambda q: changes.amend(5, entry("C", "-0.35", lock=4)),
            "from 0.35 [0.15, 0.55] to −0.35 [−0.55, −0.15] (reason: Why). Without this change",
        ),
        (lambda q: changes.amend(5, entry("C", "0.35")), "locked prior from 4 to none"),
        (lambda q: changes.change_settings(replace(q.settings, title="Other")), "Changed title"),
    ],
)
def test_review_flags_whatever_changed_after_the_data(store, clean, step, said):
    store.change(clean, [step(clean)], "Why")
    text = App("review", q=clean.id).text
    assert (said in text, GREEN in text) == (True, False)


@pytest.mark.parametrize("slight", [10, 40])
def test_slight_changes_cannot_bury_a_weighty_one(store, clean, slight):
    tuned = replace(clean.settings, model=Model.of("smd", prior="normal(0.8, 0.1)"))
    question = store.change(clean, [changes.change_settings(tuned)], "Why")
    steps = [changes.amend(2, entry("A", weight=1 - (k + 1) / 1000)) for k in range(slight)]
    question = store.change(question, steps, "Slight")
    first = audit_text.cautions(question)[0]
    untuned = store.change(question, [changes.change_settings(clean.settings)], "Back")
    assert "starting prior from robust(1) to normal(0.8, 0.1)" in first
    assert f"would be {cell(chain_of(untuned).effect, clean.model)}" in first
    assert "normal(0.8, 0.1), because" in preregistration.paragraph(question, 1, 0)


def test_without_the_lock_means_the_studys_own_data(store):
    settings = Settings("Tuned", Model.of("odds-ratio", prior="normal(-1.2, 0.2)"))
    question = store.lock_prior(store.register(settings), 1, 0, "")
    ours = Entry("Ours", ({"estimate": "0.5", "lower": "0.2", "upper": "1.25"},), lock=2)
    question = store.add_studies(question.id, [ours])
    (reading,) = audit_text.readings(question, question.included)
    assert cell(reading.without, question.model) == "0.50 [0.20, 1.25]"


def test_a_study_with_no_weight_is_no_source_of_the_prior(store):
    question = store.register(SETTINGS, [entry("Kept"), entry("Silenced", "-0.5", weight=0.0)])
    assert "through 1 study: Kept." in preregistration.paragraph(question, 1, 0)
    question = store.lock_prior(question, 1, 0, "")
    facts = audit_text.lock_facts(question, audit_lock(question, question.locks[4]))
    assert facts["From"].text == "1 study: Kept"
    assert facts["Given less weight"].text.startswith("Silenced. At full weight")


@pytest.mark.parametrize("seed", range(3))
def test_one_quantity_has_one_value_on_pages_in_the_command_and_in_the_report(store, seed, capsys):
    rng = np.random.default_rng(seed)
    model = Model.of(("odds-ratio", "risk-ratio")[seed % 2], inflation=1 + seed / 2)
    tables = [
        counts(f"T{k}", rng.binomial(n, 0.03), n, rng.binomial(n, 0.08) + 1, n)
        for k, n in enumerate(range(25, 61, 2))
    ]
    question = store.lock_prior(store.register(Settings("Sparse", model), tables), 2, 0.1, "")
    question = store.add_studies(question.id, [counts("Ours", 9, 40, 2, 40, lock=20)])
    capsys.readouterr()
    assert main(["show", question.id, "--json"]) == 0
    stated, chain = json.loads(capsys.readouterr().out), chain_of(question)
    assert stated["effect"] == chain.effect._asdict()
    average = shown(chain.effect, model)
    assert (
        "about {} (95% credible interval {} to {})".format(*average.parts())
        in App("chain", q=question.id).text
    )
    drawn = figures(chain)["The average under other priors"].tables["intervals"]
    assert f"As saved: {average}" in set(drawn["row"])
    for address, name in (
        ({"section": "Other choices", "choice": "Priors"}, "As saved"),
        ({"section": "Classical view"}, "This chain"),
        ({"section": "Publication bias"}, "This chain"),
    ):
        app = App("checks", q=question.id, **address)
        assert f"{name}: {average}" in charts(app)
    written = [block.text for block in report(question)]
    for finding in stated["findings"]:
        assert finding["text"] in app.text
        assert f"{finding['severity'].capitalize()}: {finding['text']}" in written
    assert main(["show", question.id]) == 0
    assert stated["findings"][0]["text"] in capsys.readouterr().out


def charts(app):
    """Return the labels of every chart's rows."""
    drawn = (data for each in app.test.get("vega_lite_chart") for data in each.proto.datasets)
    tables = (pyarrow.ipc.open_stream(each.data.data).read_pandas() for each in drawn)
    return " ".join(label for table in tables for label in table.get("row", ()))


@pytest.mark.parametrize("vague_share", [0, 0.2, 0.5])
@pytest.mark.parametrize("studies", [1, 2, 6])
def test_the_paragraphs_stand_in_has_the_interval_beside_it(store, studies, vague_share):
    settings = Settings("T", Model.of("odds-ratio", rule="random-effects"))
    question = store.register(settings, TRANSPLANT.entries[:studies])
    text = preregistration.paragraph(question, 1, vague_share)
    prior = chain_of(question).passed_on(1, vague_share).prior
    named = re.search(r"student-t\((.*?)\)", text)
    assert named or vague_share
    if named:
        stand_in = stats.t(*map(float, named[1].split(",")))
        assert stand_in.interval(0.95) == pytest.approx(prior.summaries(0.95)[0, 3:], abs=0.002)


def test_registering_keeps_the_expert_options_while_a_range_is_typed(store):
    app = App("new_question").set({"Title": "Mine", "How is the effect measured?": "smd"})
    app.set({"Passing rule": "common-effect", "Inflation": 2.0})
    app.set({"Starting prior": "Give a plausible range"})
    for end, value in (("Lowest", "-1"), ("Highest", "1")):
        app.set({f"{end} plausible standardised difference": value})
    app.click("Register, then add a study")
    model = store.question(next(iter(store.titles()))).model
    assert (model.rule.name, model.inflation) == ("common-effect", 2)


def test_a_new_surprising_size_gives_the_priors_of_a_fresh_question(store):
    question = store.register(Settings("Units", Model.of("mean-difference", surprising=10)))
    app = App("record", q=question.id, section="Settings")
    app.set({"Starting prior": "Know little (recommended)"})
    app.set({"How large a mean difference would surprise you?": "200", "Reason": "Wrong units"})
    app.click("Save the settings")
    assert store.question(question.id).model == Model.of("mean-difference", surprising=200)


def test_a_number_outside_its_range_blocks_saving(store):
    app = App("new_question").set({"Title": "Mine", "How is the effect measured?": "smd"})
    assert (
        "must be from 1 to" in app.set({"Inflation": 0.5}).click("Register, then add a study").text
    )
    assert not store.titles()
    question = store.register(SETTINGS, [entry("A"), entry("B", "0.1")])
    app = App("record", q=question.id).set({"Change this study": "Correct it"})
    assert "four digits" in app.set({"Year": 19, "Reason": "Why"}).click("Save the correction").text
    assert "from 1 to 2" in app.set({"Change this study": "Move it"}).set({"New place": 3}).text
    assert store.question(question.id).version == question.version


def test_no_box_keeps_limits_of_its_own():
    """A box with limits shows a refused number while the page uses the one before it."""
    calls = [
        node
        for file in (*(ROOT / "ui").rglob("*.py"), *(ROOT / "pages").glob("*.py"))
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "number_input"
    ]
    assert calls
    for call in calls:
        assert len(call.args) == 1, ast.unparse(call)
        assert not {"min_value", "max_value"} & {each.arg for each in call.keywords}


def test_a_what_if_is_checked_and_named_as_itself(store):
    question = store.register(SETTINGS, [entry("A", "0"), entry("B", "0.6"), entry("C", "1.2")])
    warning = "this rule assumes one shared effect"
    assert warning not in App("chain", q=question.id).text
    assert warning in App("chain", q=question.id, rule="common-effect").text
    address = {"rule": "common-effect", "section": "Other choices", "choice": "Priors"}
    app = App("checks", q=question.id, **address)
    assert ("This what-if" in charts(app), "As saved" in charts(app)) == (True, False)
    assert "What-if, not saved" in app.text


def test_going_back_to_the_saved_chain_brings_back_studies_left_out(store, clean):
    app = App("review", q=clean.id, section="Try it yourself").set({"Leave out studies": [0]})
    assert ("After 2 studies" in app.text, "Left out A" in app.text) == (True, True)
    assert "After 3 studies" in app.click("Back to the saved chain").text


def test_a_bands_numbers_are_named_as_its_ends():
    plot = XYPlot(Axis("Dial"), Axis("Effect"), "").band("95%", [1], [0.1], [0.9])
    table = plot.line("Average", [1], [0.5]).figure().numbers().set_index("What")
    assert table.loc["95%"].dropna().to_dict() == {
        "Dial": 1,
        "Effect, lower end": 0.1,
        "Effect, upper end": 0.9,
    }
    assert table.loc["Average"].dropna().to_dict() == {"Dial": 1, "Effect": 0.5}


def test_a_downloaded_figure_states_its_level(clean):
    assert b"80% credible intervals" in images.as_svg(chain_plot(chain_of(clean, level=0.8)))


def test_history_shows_a_change_at_the_end_of_a_long_text(store):
    rule = "Every randomised experiment in adults, in any language and of any size, "
    question = store.register(replace(SETTINGS, inclusion=rule + "whatever it found."))
    step = changes.change_settings(replace(SETTINGS, inclusion=rule + "if it was significant."))
    assert "if it was significant." in described(store.change(question, [step], "Why"))[-1]


def test_an_example_always_opens_as_published(store):
    App().click("Open this example")
    App().click("Open this example")
    (first,) = store.titles()
    store.change(store.question(first), [changes.exclude(2)], "Trying it")
    assert "After 6 studies" in App().click("Open this example").text
    assert len(store.titles()) == 2


def test_jasp_is_offered_only_for_a_standardised_difference(store, clean):
    section = "Use it in your analysis"
    app = App("next_study", q=clean.id, section=section)
    assert [re.search(r"location: (-?)", each.value)[1] for each in app.test.code] == ["", "-"]
    question = store.register(Settings("T", Model.of("odds-ratio")), TRANSPLANT.entries)
    assert "JASP" not in App("next_study", q=question.id, section=section).widget("Program").options


@pytest.mark.parametrize(
    "option",
    ["--where year>2000", "--flip", "--covariate year", "--group study", "--missing 99", "--log"],
)
def test_an_option_for_participant_data_is_refused_on_a_study_table(tmp_path, capsys, option):
    (file := tmp_path / "t.csv").write_text("study,year,estimate,se\nA,1999,0.1,0.1\n")
    assert main(["chain", str(file), "--measure", "smd", *option.split()]) == 2
    assert f"{option.split()[0]} can be used only with participant data" in capsys.readouterr().err


def test_an_answer_that_one_study_holds_back_says_so():
    studies = studies_of([0.5, 0.45, 0.55, 0.5, -0.9], [0.15] * 5)
    chain = replay(Model.of("smd", rule="random-effects"), studies)
    assert chain.effect.lower < 0 < replay(chain.model, studies[:4]).effect.lower
    said = [each.text for each in findings(chain) if each.kind == "one-study"]
    outcome = "the whole interval would lie on one side of no effect"
    assert said == [f"Without {studies[4].label}, {outcome}."]


@pytest.mark.parametrize(
    ("three", "expected"),
    [
        ((0.0003, 0.00002, 0.012), "0.00030 [0.000020, 0.012]"),
        ((0.9997, 0.988, 0.99998), "0.99970 [0.988, 0.999980]"),
        ((0.3, 0.15, 0.52), "0.30 [0.15, 0.52]"),
    ],
)
def test_a_proportion_never_prints_as_certain(three, expected):
    assert str(Shown(*three, MEASURES["proportion"])) == expected
