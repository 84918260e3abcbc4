"""Extraction sheets and open questions on the page, and entries that now read differently."""

import pytest

from db.changes import Settings
from ppcore import Model
from ppcore.reported.entries import Entry
from tests.core.test_extraction_sheets import REVMAN_5
from tests.driver import App
from tests.test_frozen import released as released
from ui.widgets.messages import md

REPORT = "What does the paper report?"
SCALE = "What is the estimate?"
WAY, TABLE = "What do you have?", "A table of studies"


def opened(store, measure, table=None):
    question = store.register(Settings("Q", Model.of(measure, surprising=10)))
    app = App("add_study", q=question.id)
    if table:
        app.set({WAY: TABLE}).upload("sheet.csv", table.replace("|", "\n").encode())
    return app, lambda: store.question(question.id)


def estimates(question):
    normals = [study.stored.normal for study in question.included]
    return [(round(each.estimate, 3), round(each.se, 3)) for each in normals]


def test_an_outcome_is_chosen_from_a_revman_export(store):
    app, saved = opened(store, "risk-difference", REVMAN_5)
    assert "Choose the one to read" in app.text
    app.set({"Which outcome does this question ask about?": "1.1 Response"})
    assert "the study rows of 1.1 Response, without totals" in app.text
    assert "After 2 studies" in app.click("Add 2 studies to the chain").text
    assert estimates(saved())[0] == (0.2, 0.098)
    assert saved().entries[1].characteristics == {"Subgroup": "Children"}


def test_either_result_is_chosen_for_the_table_and_for_a_row(store):
    table = "study,OR,lower,upper,events1,n1,events2,n2|A,2,1,4,30,50,20,50|B,2,1,4,60,99,40,100"
    app, saved = opened(store, "odds-ratio", table)
    assert "Rows 2, 3: The reported estimate with interval is used" in app.text
    app.set({"Which result should be used?": "The one rebuilt from counts, means or sizes"})
    app.set({"Use the other one for these studies": [3]}).click("Add 2 studies to the chain")
    assert estimates(saved()) == [(0.811, 0.408), (0.693, 0.354)]


def test_one_answer_can_raise_the_next_question(store):
    table = "study,arm,mean,sd,n,cluster size|A,old,10,4,25,13|A,new,12,4,25,13"
    app, saved = opened(store, "mean-difference", table)
    app.set({"Each row is one arm. Which arms are controls?": ["old"]})
    app.set({"ICC, to assume in the rows that lack it": "0.25"}).click("Add 1 study to the chain")
    assert estimates(saved()) == [(2, 2.263)]


def test_a_table_waits_for_its_scale(store):
    app, saved = opened(store, "odds-ratio", "study,estimate,se|A,2,0.3")
    assert "Next, answer: What is the estimate?" in app.text
    app.set(
        {"What is the estimate?": "The odds ratio itself, but the SE is that of the log odds ratio"}
    )
    app.click("Add 1 study to the chain")
    assert estimates(saved()) == [(0.693, 0.3)]


def test_an_added_column_edits_and_the_upload_outlive_a_visit_elsewhere(store):
    app, saved = opened(store, "smd", "study,estimate|A,0.1|B,0.2")
    app.set({"Add a column that the table lacks": ["se"]})
    app.edit(1, {0: {"se": "0.3", "c1": "0.5"}, 1: {"Add?": False}}).run()
    app.set({WAY: "One result"}).set({WAY: TABLE})
    assert "Still reading sheet.csv" in app.text
    app.click("Add 1 study to the chain")
    assert estimates(saved()) == [(0.5, 0.3)]
    app.go("add_study", q=saved().id).set({WAY: TABLE})
    assert "Upload or paste a table" in app.text


@pytest.mark.parametrize(
    ("measure", "form", "values", "expected"),
    [
        (
            "hazard-ratio",
            "O−E and its variance V",
            {"O−E": "-5", "Variance V of O−E": "25"},
            (-0.2, 0.2),
        ),
        (
            "hazard-ratio",
            "An estimate with an exact p",
            {"Hazard ratio": "0.5", "Exact p, two-sided": "0.05"},
            (-0.693, 0.354),
        ),
        (
            "rate-ratio",
            "Events and exposure in two groups",
            {
                **{"Treatment events": "16", "Treatment exposure": "100"},
                **{"Control events": "16", "Control exposure": "200"},
                "Whole clusters were assigned, such as schools or clinics": True,
                **{"Intraclass correlation (ICC)": "0.25", "Mean cluster size": "13"},
            },
            (0.693, 0.707),
        ),
        (
            "mean-difference",
            "Medians, with quartiles or a range",
            {
                f"{whose} {name}": str(value)
                for whose, median in (("Treatment", 12), ("Control", 10))
                for name, value in {
                    "median": median,
                    "lower quartile": median - 3,
                    "upper quartile": median + 3,
                    "group size": 25,
                }.items()
            },
            (2, 1.334),
        ),
        (
            "mean-difference",
            "Means before and after, in two groups",
            {
                f"{whose} {name}": value
                for whose, after in (("Treatment", "17"), ("Control", "15"))
                for name, value in {
                    **{"mean before": "5", "SD before": "4", "group size": "25"},
                    **{"mean after": after, "SD after": "4"},
                }.items()
            }
            | {"Correlation between the two measurements": "0.5"},
            (2, 1.131),
        ),
        (
            "proportion",
            "An estimate with an SE or variance",
            {
                SCALE: "The proportion itself, and its uncertainty is on that scale",
                **{"Proportion": "0.2", "Standard error": "0.04"},
            },
            (-1.386, 0.25),
        ),
    ],
)
def test_the_form_takes_what_a_sheet_does(store, measure, form, values, expected):
    app, saved = opened(store, measure)
    app.set({"Label": "A", REPORT: form, **values}).click("Add to the chain")
    assert estimates(saved()) == [expected]


def test_the_form_asks_about_a_missing_code(store):
    app, saved = opened(store, "generic")
    app.set({"Label": "A", REPORT: "An estimate with an SE or variance"})
    app.set({"Coefficient": "-99", "Standard error": "30"})
    assert "looks like a code for a missing value" in app.text
    assert "Add to the chain" not in [button.label for button in app.test.button]
    app.set({"Are the odd values right?": "Yes, I have checked them against the paper"})
    app.click("Add to the chain")
    assert estimates(saved()) == [(-99, 30)]


@pytest.mark.parametrize("afresh", [False, True])
def test_a_correction_keeps_the_characteristics(store, afresh):
    cells = {"g": "0.5", "se": "0.3", "n1": "80", "n2": "80"}
    entry = Entry("A", (cells,), characteristics={"Dose": "5", "*Site*": "Leeds"})
    question = store.register(Settings("Q", Model.of("smd")), [entry])
    app = App("record", q=question.id).set({"Change this study": "Correct it", "Dose": "10"})
    if afresh:
        app.set({"Enter the result afresh, in another form": True, REPORT: "A t, F, p, d or g"})
        app.set({"Statistic": "Hedges' g", "Hedges' g": "0.5"})
        app.set({"Treatment group size": "80", "Control group size": "80"})
    else:
        app.set({"Which result should be used?": "The one rebuilt from counts, means or sizes"})
    app.set({"Reason": "Checked"}).click("Save the correction")
    question = store.question(question.id)
    assert question.entries[0].characteristics == {"Dose": "10", "*Site*": "Leeds"}
    assert estimates(question) == [(0.5, 0.161)]


def test_only_old_entries_that_were_misread_are_pointed_out(released):
    misread = [
        {"estimate": "0.55", "lower": "0.22", "events1": "14"},  # the interval was ignored
        {"d": "0.42", "lower": "-0.05", "n1": "120"},
        {"r": "0.3", "lower": "0.1", "n": "300"},
        {"estimate": "0.6", "se": "0.6", "mean1": "12.4"},  # the SE was ignored
        {"r": "0.7", "mean1": "12.4"},  # the r was ignored
        {"d": "0.3", "lower": "0.5"},  # outside its own interval
        {"estimate": "0.12", "se": "0.016"},  # a proportion, read as a logit
        {"estimate": "-99"},
    ]
    seen, ordinary = set(), []
    for question in map(released.question, released.titles()):
        for study in question.studies.values():
            results = study.entry.results
            kinds = {i for i, k in enumerate(misread) for r in results if k.items() <= r.items()}
            assert study.reads_differently == bool(kinds), results
            seen |= kinds
            ordinary += [] if kinds else [study.entry]
    assert len(seen) == len(misread)
    assert any(entry.rows_digest for entry in ordinary)
    assert any("curve" in entry.results[0] for entry in ordinary)


def test_a_column_that_may_change_its_rows_is_asked_about(store):
    table = (
        "study,mean1,sd1,n1,mean2,sd2,n2,Reverse scored|A,12,4,25,10,4,25,yes|B,9,4,25,6,4,25,no"
    )
    app, saved = opened(store, "mean-difference", table)
    question = "Does 'Reverse scored' mean that the sign must still be reversed?"
    assert md(f"Next, answer: {question}") in [each.value for each in app.test.info]
    app.set({md(question): "Yes, read the rows that way"}).click("Add 2 studies to the chain")
    assert estimates(saved()) == [(-2, 1.131), (3, 1.131)]
