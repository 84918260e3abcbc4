"""Planning from the page and from `ppass plan`, which say the same."""

import json

import pytest

from cli import main
from db.changes import Settings
from ppcore import Model
from ppcore.examples import TRANSPLANT
from tests import live
from tests.driver import App
from tests.priors import PLACEBO, PLACEBO_ENTRIES, PLACEBO_PRIORS

RISK = "Risk in the control group (0 to 1)"
ARMS = "--measure proportion --prior normal(0,2) --tau-prior half-normal(1)"
TRIAL = "--treated 24 --controls 6 --truth 0.25 0.6"
ODDS = "--measure odds-ratio --rule random-effects"
TABLES = {
    "proportion": "study,events,n\n" + "".join(f"T{e}-{n},{e},{n}\n" for e, n in PLACEBO),
    "rate": "study,events,exposure\nA,30,100\nB,52,140\nC,18,75\n",
    "odds-ratio": "study,events1,n1,events2,n2\nHeffron,14,61,15,20\nGibelli,16,28,19,28\n",
    "smd": "study,estimate,se\nA,0.3,0.15\nB,0.1,0.2\nC,0.25,0.1\n",
    "generic": "study,estimate,se\nA,50,1.5\nB,52,2\nC,49,1\n",
}


@pytest.fixture
def plan(tmp_path, capsys):
    def run(options, status=0):
        (path := tmp_path / "studies.csv").write_text(TABLES[options.split()[1]])
        assert main(["plan", str(path), *options.split()]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in options else out

    return run


def two_trials(store):
    model = Model.of("odds-ratio", rule="random-effects")
    return store.register(Settings("T", model), TRANSPLANT.entries[:2])


def missing_from(app, printed, count):
    """Return those of the command's paragraphs after the first that the page lacks."""
    paragraphs = printed.strip().split("\n\n")[1 : count + 1]
    assert len(paragraphs) == count
    return [each for each in paragraphs if each not in app.text.replace("**", "")]


def test_a_design_reads_the_same_on_the_page_and_from_the_command(store, plan):
    app = App("next_study", q=two_trials(store).id, another="open").set({RISK: "0.4"})
    app.set({"Test": 1, "Alpha": "0.01", "Treated for each control": "1.5", "Inflation": 1.5})
    app.set({"Smallest effect that matters": "0.7", "Participants in the control group": 75})
    design = "--control-risk 0.4 --sides 1 --alpha 0.01 --ratio 1.5 --smallest 0.7 --n 75"
    printed = plan(f"{ODDS} {design} --next-inflation 1.5")
    assert missing_from(app, printed, 7) == []
    assert "75 controls and 113 treated" in printed
    assert "a one-sided p < .01 with the odds ratio below 1" in printed
    assert "one more study changes this" in printed
    assert not [each for each in app.test.expander if "control arms" in each.label]
    assert "Alpha must be from" in app.set({"Alpha": "5"}).text


def test_borrowing_reads_the_same_on_the_page_and_from_the_command(store, plan):
    model = Model.of("proportion", **PLACEBO_PRIORS)
    question = store.register(Settings("T", model), PLACEBO_ENTRIES)
    app = App("next_study", q=question.id, controls="open")
    assert "Next, give the treated proportion" in app.text
    app.set({"Treated": 24, "Controls": 6, "True treated proportion": "0.6"})
    assert "power is 79% with borrowing" in app.text
    assert missing_from(app, plan(f"{ARMS} {TRIAL}"), 4) == []
    app.set({"Vague share": 0.2, "True treated proportion": "0.05"})
    lower = f"{ARMS} {TRIAL.replace('0.6', '0.05')} --better lower --vague-share 0.2"
    assert missing_from(app, plan(lower), 4) == []
    assert "must be between 0 and 1" in app.set({"True treated proportion": "60"}).text
    app.go("next_study", q=question.id, section="Use it in your analysis").set({"Program": "RBesT"})
    assert "mixbeta(" in app.test.code[0].value


def test_json_has_the_chance_of_success(plan):
    found = plan(f"{ARMS} {TRIAL} --json")
    assert found["success"] == pytest.approx(0.788, abs=5e-4)
    curves = found["trial"]["curves"]
    assert curves["power"][curves["control"].index(pytest.approx(0.25))] == found["success"]
    assert plan(f"{ARMS} --json")["success"] is None
    rate = plan("--measure rate --treated 90 --controls 30 --truth 0.3 0.6 --code rbest --json")
    assert rate["success"] > rate["trial"]["success_alone"]
    assert "mixgamma(" in rate["code"]["code"]
    mean = "--measure generic --surprising 100 --sd 10 --treated 40 --controls 20 --truth 50 50"
    assert plan(f"{mean} --json")["trial"]["success_alone"] == pytest.approx(0.025)


def test_the_command_gives_what_it_can_without_a_control_risk(plan):
    found = plan(f"{ODDS} --code Stan --json")
    assert (found["sample"], found["worth"]) == (None, None)
    assert "log_sum_exp" in found["code"]["code"]
    assert "mean: -" in plan("--measure smd --code JASP --simple --pair-correlation 0.5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"--measure smd {TRIAL}", "needs a chain of control arms"),
        ("--measure smd --control-risk 0.2", "--control-risk cannot be used"),
        ("--measure smd --n 0", "from 4 to"),
        ("--measure smd --alpha 0", "Alpha must be"),
        ("--measure smd --ratio nan", "allocation ratio"),
        ("--measure smd --smallest 0", "other than 0"),
        ("--measure smd --vague-share 2", "vague share"),
        ("--measure smd --simple", "without --code"),
        ("--measure smd --code RBesT", "RBesT has no prior"),
        ("--measure smd --code Stan --pair-correlation 0.5", "without --code JASP"),
        (f"{ODDS} --n 50", "without --control-risk"),
        (f"{ODDS} --control-risk 0.2 --smallest -1", "above 0"),
        (f"{ARMS} --treated 24", "A trial needs"),
        (f"{ARMS} {TRIAL} --n 30", "--n cannot be used"),
        (f"{ARMS} --alpha 0.1", "nothing is tested"),
        (f"{ARMS} --ratio 2", "no allocation ratio"),
        (f"{ARMS} --smallest 0.2", "needs a comparison"),
        (f"--measure generic {TRIAL}", "without --sd"),
    ],
)
def test_an_option_is_used_or_refused(plan, options, message):
    assert message in plan(options, status=2)


def test_the_control_risk_is_kept_between_visits(store, database_url, page):
    question = two_trials(store)
    with live.serving(database_url, quiet=True) as url:
        page.context.add_cookies([{"name": "ppass_plans", "value": "another:0.1", "url": url}])
        page.goto(f"{url}/next_study?q={question.id}")
        live.settle(page)
        assert page.get_by_label(RISK).input_value() == ""
        live.fill(page, {RISK: "0.35"})
        page.reload()  # a new session
        live.settle(page)
        assert page.get_by_label(RISK).input_value() == "0.35"
        assert f"{question.id}:0.35|another:0.1" in page.evaluate("document.cookie")
