"""Participant files that could be misread: each is read rightly, or asked about."""

import json
import struct
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from cli import main
from ppcore import InputError
from ppcore.participants.files import read_dataset
from ppcore.participants.prepare import prepare
from ppcore.participants.recipe import Factor, Filter, OpenQuestionError, Recipe
from ppcore.participants.saved import in_words, misfit
from tests.data import csv_of, likelihood, prepared, rows_of

ARM = [("arm", "sham")]
TABLE = {"arm": ["drug"] * 3 + ["sham"] * 3, "y": [1, 2, 3] * 2}
COUNTS = [3, 9, 14, 11, 8, 2]


def asked(data, *recipe, **options):
    with pytest.raises(OpenQuestionError) as caught:
        prepared(data, *recipe, **options)
    return caught.value


def sav(tmp_path, table, weight_slot=0, **options):
    pyreadstat.write_sav(pd.DataFrame(table), file := tmp_path / "a.sav", **options)
    data = file.read_bytes()
    return data[:76] + struct.pack("<i", weight_slot) + data[80:]


def people(count=40, seed=0, **more):
    rng = np.random.default_rng(seed)
    arms = ["drug", "sham"] * (count // 2)
    return pd.DataFrame({"arm": arms, "y": rng.integers(1, 6, count)} | more)


def trials(name="pno", within=False, count=12, each=6):
    person, trial = np.divmod(np.arange(count * each), each)
    arm = np.where((trial if within else person) % 2, "drug", "sham")
    y = np.random.default_rng(1).normal(500 + 9 * person, 20).round(1)
    return pd.DataFrame({name: person + 1, "arm": arm, "trial": trial + 1, "y": y})


@pytest.mark.parametrize("name", ["count", "Freq", "N", "n_people", "weight", "wie viele"])
def test_a_frequency_table_is_asked_about_and_gives_what_its_people_would(name):
    question = asked(TABLE | {name: COUNTS}, effect=ARM)
    assert [(each.frequency, each.unweighted) for each in question.answers.values()] == [
        (name, False),
        ("", True),
    ]
    spelt_out = pd.DataFrame(TABLE).loc[np.repeat(range(6), COUNTS)]
    assert likelihood("smd", TABLE | {name: COUNTS}, effect=ARM, frequency=name) == likelihood(
        "smd", spelt_out, effect=ARM
    )
    assert rows_of(TABLE | {name: COUNTS}, effect=ARM, unweighted=True).people == 6


def test_frequencies_count_trials_where_a_person_has_several_rows():
    table = {"subject": [1, 1, 2, 2, 3, 3], "y": [0, 1] * 3, "n": COUNTS}
    assert asked(table, family="binomial").field == "frequency"
    rows = rows_of(table, family="binomial", frequency="n")
    assert (rows.people, len(rows.outcome), rows.outcome.sum()) == (3, 47, 22)
    numbered = TABLE | {"id": range(6), "n": COUNTS}
    assert asked(numbered, effect=ARM, filters=(Filter("n", ">", ("0",)),)).field == "frequency"
    assert rows_of(numbered, effect=ARM, frequency="n").people == 47


@pytest.mark.parametrize(("width", "slot"), [(4, 4), (20, 6), (300, 41)])
def test_spss_case_weights_are_used_wherever_their_variable_lies(tmp_path, width, slot):
    data = sav(tmp_path, {"note": ["x" * width] * 6, **TABLE, "k": COUNTS, "z": 1}, slot)
    assert [cell.people for cell in rows_of(data, effect=ARM).cells()] == [21, 26]
    assert rows_of(data, effect=ARM, unweighted=True).people == 6


def test_sampling_weights_are_neither_used_nor_passed_over(tmp_path):
    weights = np.linspace(0.5, 1.5, 40).round(2)
    assert asked(people(weight=weights), effect=ARM).field == "unweighted"
    with pytest.raises(InputError, match=r"Row 1, column 'k': '0\.5' is not a whole number"):
        prepared(sav(tmp_path, people(k=weights), 3), effect=ARM)


@pytest.mark.parametrize("name", ["pno", "VP", "Versuchsperson", "mouse", "s", "study_id"])
@pytest.mark.parametrize("within", [False, True])
def test_trials_are_not_people_whatever_the_id_is_called(name, within):
    table = trials(name, within).sample(frac=0.95, random_state=1)
    table.insert(0, "id", range(len(table)))
    assert prepared(table, effect=ARM).recipe.participant == name
    assert likelihood("smd", table, effect=ARM) == likelihood(
        "smd", table.rename(columns={name: "subject"}), effect=ARM
    )
    assert "overstates" in prepared(table, effect=ARM, independent=True).doubts[0]


@pytest.mark.parametrize(
    "table",
    [
        trials().drop(columns="trial"),
        trials().drop(columns="trial").sample(frac=0.8, random_state=1),
        trials(within=True).drop(columns="trial").sample(frac=1, random_state=1),
        trials(within=True, each=2).drop(columns="trial").sort_values("arm"),
        trials().rename(columns={"trial": "Durchgang"}),
        trials(within=True).drop(columns="trial").sample(frac=0.7, random_state=1),
        trials().assign(pno=lambda table: (table.pno + 1) // 2),  # the ids restart in each arm
    ],
)
def test_rows_that_could_be_trials_or_people_are_asked_about(table):
    answers = list(asked(table, effect=ARM).answers.values())
    assert (answers[0].participant, answers[-1].independent) == ("pno", True)


@pytest.mark.parametrize("name", ["ID", "ResponseId"])
def test_a_row_number_does_not_hide_the_people(name):
    table = trials().drop(columns="trial").sample(frac=0.8, random_state=1).sort_index()
    table.insert(0, name, range(len(table)))
    answers = list(asked(table, effect=ARM).answers.values())
    assert (answers[0].participant, answers[-1].independent) == ("pno", True)


@pytest.mark.parametrize("name", ["session_id", "run_id", "lab"])
def test_a_name_does_not_hide_a_column_that_has_every_trial_once(name):
    assert next(iter(asked(trials(name), effect=ARM).answers.values())).participant == name


def test_sex_and_age_tell_people_from_sites_with_unknown_names():
    table = trials("k", within=True).drop(columns="trial")
    assert rows_of(table.assign(age=np.arange(72) % 17), effect=ARM).people == 72
    uneven = table.assign(age=20 + table.k % 5).sample(frac=0.7, random_state=1)
    assert asked(uneven, effect=ARM).field == "participant"


@pytest.mark.parametrize("count", [12, 40, 400])
def test_ordinary_files_raise_no_question(count):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        table = people(
            count,
            seed,
            site=np.arange(count) * 8 // count,
            age=rng.integers(18, 30, count),
            weight=rng.integers(50, 100, count),
            household=rng.integers(1, 7, count),
            anxiety=rng.binomial(20, 0.4, count),
            colour=rng.choice(list("abcdefgh"), count),
            n=count,
            patient_age=rng.integers(18, 24, count),
            child_score=rng.integers(1, 6, count),
        )
        for each in (table, table.sort_values("age"), table[["arm", "y", "age"]]):
            found = prepared(each, effect=ARM, covariates=("age",) * (seed % 2))
            assert (found.recipe.participant, found.doubts) == ("", [])
        numbered = prepared(table.assign(ID=range(count)), effect=ARM)
        assert (numbered.recipe.participant, numbered.doubts) == ("ID", [])


def test_rs_id_names_a_table_and_not_a_person():
    table = people(**{".id": np.arange(40) // 5})
    assert rows_of(table, effect=ARM).people == 40
    assert prepared(table.assign(id=range(40)), effect=ARM).recipe.participant == "id"


def test_one_id_in_both_groups_is_asked_about_where_it_may_be_two_people():
    stacked = people().sort_values("arm").assign(id=[*range(20)] * 2)
    mixed = people(id=np.arange(40) // 2, sex=list("fmmff") * 8)
    for table in (stacked, mixed):
        restart, same = asked(table, effect=ARM).answers.values()
        dataset = read_dataset([("a", csv_of(table))])
        found = [prepare(dataset, each).studies["This study"].people for each in (restart, same)]
        assert found == [40, 20]


@pytest.mark.parametrize(
    "text",
    [
        "1,drug,4.5\n2,drug,3\n3,sham,2\n4,sham,1\n",
        "drug;;4,5\ndrug;x;3\nsham;y;2\nsham;z;1\n",
        "P1\tdrug\tyes\nP2\tdrug\tno\nP3\tsham\tyes\nP4\tsham\tno\n",
        "Pilot\n\ndrug,f,1\ndrug,f,1\nsham,m,2\nsham,f,1\n",
        "4\n4\n2\n1\n",
    ],
)
def test_a_file_with_no_header_keeps_its_first_person(text):
    files = [("a", text.encode())]
    with pytest.raises(InputError, match="looks like data"):
        read_dataset(files)
    dataset = read_dataset(files, header=False)
    assert (len(dataset.lines), next(iter(dataset.columns))) == (4, "column 1")


def test_numbers_can_be_column_names():
    assert "2020" in read_dataset([("a", b"subject,2019,2020\nA,1,2\nB,3,4")]).columns
    assert "2020" in read_dataset([("a", b"who,2019,2020\nA,1,2\nB,3,4")], header=True).columns


def test_levels_that_differ_only_in_unicode_form_are_one():
    composed, apart = (unicodedata.normalize(form, "contrôle") for form in ("NFC", "NFD"))
    levels = [composed, apart, "CONTRÔLE\u200b", "5 µg", "5\xa0μg", "５ µg"]
    cells = rows_of({"é": levels, "y": range(6)}, effect=[("e\u0301", apart)]).cells()
    assert [cell.rows for cell in cells] == [3, 3]
    assert len(read_dataset([("a", "x\n10²\n102".encode())]).columns["x"].levels) == 2


@pytest.mark.parametrize(
    ("header", "statuses"),
    [
        ("ResponseId,Status,y", ["IP Address", "Spam", "Imported Spam", "Imported"]),
        ("ResponseId,Status,y", [0, 8, 12, 4]),
        ("V1,V7,y\nResponseID,Status,How many?", [0, 8, 9, 16]),
        ("response_id,status,y", ["IP Address", "spam", "Spam", "Offline"]),
    ],
)
def test_qualtrics_spam_is_dropped(header, statuses):
    text = "\n".join([header, *(f"R_{i},{status},{i}" for i, status in enumerate(statuses))])
    assert prepared(text.encode()).dropped["marked as spam by Qualtrics"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "code", ["-99", "−99", "-99.0", "99", "999", "-9", "-1", "9", "88", "-999"]
)
def test_a_missing_code_is_asked_about_and_can_be_called_real(code):
    table = people(z=code).astype(str)
    table.loc[3, "y"] = code
    question = asked(table, effect=ARM)
    assert str(question).startswith(f"Row 5, column 'y': '{code}' looks like a code")
    dataset = read_dataset([("a", csv_of(table))])
    found = [prepare(dataset, each).studies["This study"] for each in question.answers.values()]
    assert [rows.people for rows in found] == [39, 40]


def test_codes_are_found_in_predictors_and_one_columns_code_spares_the_others():
    table = people(age=[999, *range(20, 59)], y=[*range(960, 1000)])
    assert "column 'age'" in str(asked(table, effect=ARM, covariates=("age",)))
    assert rows_of(table, covariates=("age",), missing=("age=999",)).outcome.max() == 999
    assert rows_of(table, effect=ARM).people == 40


@pytest.mark.parametrize(
    "y", [range(60, 100), range(-120, 120, 3), [*range(11)] * 4, [-1, 0, 1, 2] * 5]
)
def test_values_within_the_range_of_the_rest_are_real(y):
    assert len(rows_of({"y": y}).outcome) == len(y)


@pytest.mark.parametrize(
    ("code", "label"), [(6, "Don’t know"), (0, "Refused"), (6, "Weiß nicht"), (6, "Not sure")]
)
def test_a_labelled_non_answer_is_not_a_score(tmp_path, code, label):
    table = people()
    table.loc[0, "y"] = code
    data = sav(tmp_path, table, variable_value_labels={"y": {1: "Low", 3: "Unsure", code: label}})
    assert f"Row 1, column 'y': '{label}' is scored as {code}" in str(asked(data))
    assert rows_of(data, missing=(str(code),)).people == 39


def test_a_saved_recipe_keeps_every_filter_but_those_that_pick_people():
    table = people(120, site=np.arange(120) // 4, email=[f"{i}@example.org" for i in range(120)])
    filters = Filter("site", "!=", ("3",)), Filter("email", "!=", ("7@example.org",))
    saved = prepared(table, effect=ARM, filters=filters, flip=True).recipe
    assert (saved.filters, saved.left_out) == (filters[:1], ("email",))
    assert Recipe.from_json(json.loads(json.dumps(saved.as_json()))) == saved
    assert {"The direction of the effect is flipped.", "Rows are kept if site != 3."} <= {
        *in_words(saved)
    }
    others = table, table.drop(columns="site"), table.replace("sham", "placebo")
    reasons = [misfit(saved, read_dataset([("a", csv_of(each))]))[:21] for each in others]
    assert reasons == ["", "The file lacks: site.", "'arm' has no level sh"]


def test_a_saved_recipe_never_turns_restarting_ids_into_pairs():
    saved = prepared(people(id=range(40)), effect=ARM).recipe
    dataset = read_dataset([("a", csv_of(people(id=np.arange(40) // 2)))])
    for recipe in (saved, replace(saved, paired=None)):
        with pytest.raises(OpenQuestionError, match="whether the ids restart"):
            prepare(dataset, recipe.to_follow())


def test_a_saved_recipe_with_a_part_that_did_nothing_is_still_followed():
    saved = Recipe(("y",), effect=(Factor("arm", "sham"),), reference=3, covariates=("arm",))
    assert "frequency" not in saved.as_json()
    found = prepare(read_dataset([("a", csv_of(people()))]), saved.to_follow())
    assert found.studies["This study"].cells() == rows_of(people(), effect=ARM).cells()


@pytest.fixture
def command(tmp_path, capsys):
    table = people(id=range(40), hit=[0, 1, 1, 0, 1] * 8, site=["x"] * 20 + ["z"] * 20, one=1)
    (file := tmp_path / "a.csv").write_bytes(csv_of(table))

    def run(options):
        outcome = [] if "--outcome" in options else ["--outcome", "y"]
        try:
            status = main(["chain", str(file), "--json", *outcome, *options.split()])
        except SystemExit as stopped:
            status = stopped.code
        return status, *capsys.readouterr()

    return run


ARMS = "--effect arm --control sham"


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (f"{ARMS} --treatment pill", 2, "has the level 'pill'"),
        (f"{ARMS} --control drug", 2, "one control level"),
        ("--treatment drug", 2, "--effect, which is not given"),
        (f"{ARMS} --reference 3", 2, "only for the mean of one sample"),
        ("--outcome hit --family binomial --reference 0.5", 2, "only for the mean"),
        ("--outcome hit --family binomial --scale 0 1", 2, "only for a measured outcome"),
        (f"{ARMS} --label A --by site", 2, "--label cannot be used with --by"),
        (f"{ARMS} --success 1", 2, "not for a measured outcome"),
        (f"{ARMS} --sheet One", 2, "only a workbook has sheets"),
        (f"{ARMS} --group id --independent", 2, "not both"),
        (f"{ARMS} --independent --ids-restart-in site", 2, "no ids to restart"),
        (f"{ARMS} --same-ids", 2, "--same-ids is for"),
        (f"{ARMS} --covariate arm", 2, "cannot be a covariate"),
        (f"{ARMS} --where y>1|2", 2, "takes one number"),
        (f"{ARMS} --effect site", 2, "only once"),
        (f"{ARMS} --scale 1 4", 2, "outside the scale"),
        (f"{ARMS} --scale 1 5", 0, "--scale only checks"),
        (f"{ARMS} --missing 99", 0, "'99' is in none of the columns used"),
        (f"{ARMS} --where site!=w", 0, "'w', which is not in 'site'"),
        (f"{ARMS} --covariate one", 0, "'one' does not vary"),
        (f"{ARMS} --convert", 0, "--convert changes nothing"),
        (f"{ARMS} --likelihood normal", 0, "--likelihood normal changes nothing"),
    ],
)
def test_no_option_is_passed_over(command, options, status, said):
    found, _, errors = command(options)
    assert (found, said in errors) == (status, True), errors


def test_naming_the_treatment_of_two_levels_sets_the_sign(command):
    first, second = (
        json.loads(command(f"--effect hit --treatment {level}")[1])["links"][0]["estimate"]
        for level in "01"
    )
    assert first == -second != 0
