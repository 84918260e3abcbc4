"""The `ppass` command."""

import json

import pytest

from cli import main
from tests.support import ROOT, reference

TRANSPLANT = """study,events1,n1,events2,n2
Heffron,14,61,15,20
Gibelli,16,28,19,28
Schuller,3,18,8,12
Ganschow,9,54,29,54
Spada,4,36,11,36
Gras,0,50,3,34
"""


@pytest.fixture
def ppass(capsys):
    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run


@pytest.fixture
def table(tmp_path):
    def write(text, name="studies.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_chain_reproduces_the_transplant_analysis(ppass, table):
    arguments = "chain", table(TRANSPLANT), "--measure", "odds-ratio", "--likelihood", "normal"
    arguments += "--rule", "random-effects"
    result, expected = json.loads(ppass(*arguments, "--json")), reference("bayesmeta.json")[0]
    for name in ("effect", "tau", "next_prior", "reml"):
        assert result[name] == pytest.approx(expected[name], abs=5e-4)
    assert result["bf01"]["tau"] == pytest.approx(expected["bf01_tau_zero"], rel=0.005)
    assert {"study", "estimate", "se", "prior", "posterior", "effect", "predictive_cdf"} <= set(
        result["links"][0]
    )
    assert "average odds ratio is about 0.21 (95% credible interval 0.11 to 0.39)" in ppass(
        *arguments
    )


def test_a_stored_chain_equals_the_same_table_replayed(ppass, table):
    options = "--measure", "odds-ratio", "--rule", "normal", "--inflation", "2"
    question = ppass("new", "--title", "Rejection", *options).strip()
    assert json.loads(ppass("show", question, "--json"))["links"] == []
    ppass("add", question, table(TRANSPLANT))
    stored = json.loads(ppass("show", question, "--json"))
    assert (stored.pop("version"), len(stored.pop("fingerprint"))) == (7, 64)
    assert stored == json.loads(ppass("chain", table(TRANSPLANT), *options, "--json"))
    assert "The order matters" in ppass("show", question)
    assert "After 2 studies" in ppass("show", question, "--version", 3)
    assert ppass("list") == f"{question} Rejection\n"


def test_add_is_all_or_none_and_asks_about_repeats(ppass, table):
    question = ppass("new", "--title", "T", "--measure", "smd").strip()
    bad = table("study,estimate,se\nA,0.1,0.1\nB,0.2,0\n")
    assert "Row 3, column 'se': Standard error must be above 0" in ppass(
        "add", question, bad, status=2
    )
    good = table("study,estimate,se\nA,0.1,0.1\n")
    ppass("add", question, good)
    assert "--allow-duplicates" in ppass("add", question, good, status=2)
    assert len(json.loads(ppass("show", question, "--json"))["links"]) == 1


def test_improper_links_are_null(ppass, table):
    file = table("estimate,se\n1,1\n2,1\n4,1\n")
    result = json.loads(ppass("chain", file, "--prior", "flat", "--tau-prior", "uniform", "--json"))
    assert [link["effect"] is None for link in result["links"]] == [True, True, False]
    assert (result["effect"]["sd"], result["bf01"]) == (None, {"effect": None, "tau": None})


def test_a_measure_with_units_gets_no_silent_scale(ppass, table):
    assert "--surprising" in ppass("new", "--title", "T", "--measure", "mean-difference", status=2)
    chances = [
        json.loads(ppass("chain", table(f"estimate,se\n{k},{k}\n{3 * k},{k}\n"), "--json"))[
            "prob_below_zero"
        ]
        for k in (1, 1000)
    ]
    assert chances[0] == pytest.approx(chances[1], abs=1e-5)


def test_a_table_is_written_but_never_over_a_file(ppass, table, tmp_path):
    arguments = "chain", table(TRANSPLANT), "--measure", "odds-ratio", "--json"
    first = ppass(*arguments, "--table", tmp_path / "out.xlsx")
    assert ppass("chain", tmp_path / "out.xlsx", *arguments[2:]) == first
    assert "File exists" in ppass(*arguments, "--table", arguments[1], status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chain", "missing.csv"], "Cannot read missing.csv"),
        (["show", "nothing"], "no question with the id"),
        (["list", "--database", "nonsense"], "sqlite:///"),
        (["--database", "sqlite:////no/such/folder/x.db", "list"], "cannot be used"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(ppass, arguments, message):
    assert message in ppass(*arguments, status=2)


def test_chain_takes_participant_tables(ppass):
    result = json.loads(
        ppass(
            "chain",
            ROOT / "tests" / "reference" / "three-studies.csv",
            "--outcome",
            "correct",
            "--family",
            "binomial",
            "--trials",
            "trials",
            "--effect",
            "sex:condition",
            "--group",
            "participant",
            "--by",
            "study",
            "--rule",
            "common-effect",
            "--prior",
            "normal(0,10)",
            "--json",
        )
    )
    expected = reference("three-studies.json")[-1]["effect"]
    assert result["effect"] == pytest.approx(expected, abs=0.05 * expected["sd"])


def test_add_stores_participant_rows_and_asks_for_the_control(ppass, table, store):
    question = ppass(
        "new", "--title", "T", "--measure", "mean-difference", "--surprising", 9
    ).strip()
    file = table(
        "arm,y,ok\nactive,1,1\nactive,2,1\nactive,3,1\nplacebo,4,1\nplacebo,6,1\nactive,99,0\n"
    )
    arguments = "add", question, file, "--outcome", "y", "--effect", "arm", "--where", "ok=1"
    assert "--control LEVEL" in ppass(*arguments, status=2)
    ppass(*arguments, "--control", "placebo")
    assert json.loads(ppass("show", question, "--json"))["links"][0]["estimate"] == -3
    assert store.rows(question, 2).outcome.tolist() == [1, 2, 3, 4, 6]
    assert "same label and numbers" in ppass(*arguments, "--control", "placebo", status=2)


def test_check(ppass, table):
    file = table("\n".join(TRANSPLANT.splitlines()[i] for i in (0, 1, 5)))
    arguments = "check", file, "--measure", "odds-ratio", "--likelihood", "normal", "--null"
    result = json.loads(
        ppass(*arguments, "Spada>=0", "--replicates", 50_000, "--seed", 2, "--json")
    )
    assert result["lower"] < 0.0039 < result["upper"]
    assert (round(result["observed"], 5), result["replicates"]) == (0.99834, 50_000)
    assert "cannot test" in ppass(*arguments, "tau=0", status=2)


def test_a_forest_plots_weights_never_discount_unasked(ppass, table):
    arguments = "chain", table("study,estimate,se,Weight\nA,1,1,0.2\nB,1,0.5,0.8\n"), "--json"
    assert "Row 2, column 'Weight': The weights sum to 1" in ppass(*arguments, status=2)
    for meaning, weights in (("Weight=", [1, 1]), ("Weight=weight", [0.2, 0.8])):
        links = json.loads(ppass(*arguments, "--map", meaning))["links"]
        assert [link["weight"] for link in links] == weights
