"""Units, unusual headings, summary rows, and cells that change what their row means."""

import pytest

from cli import main
from ppcore import InputError
from tests.core.test_extraction_sheets import MD, ODDS, read, reading

RD = "risk-difference"
COUNTS, TWO_BY_TWO = "events1,n1,events2,n2", "58,210,36,205"
MEANS, SIX = "mean1,sd1,n1,mean2,sd2,n2", "12,4,25,10,4,25"


def numbers(text, measure, **options):
    (found := reading(text, measure, **options)).checked()
    return [value for each in found.conversions for value in (each.normal.estimate, each.normal.se)]


@pytest.mark.parametrize(
    "text",
    [
        "Prevalence % (95% CI)|A,0.5 (0.3-0.8)",
        '"Prevalence (95% CI), %"|A,0.5 (0.3-0.8)',
        "Prevalence (95% CI)|A,0.5% (0.3%-0.8%)",
        "Prevalence (%),Lower,Upper|A,0.5,0.3,0.8",
        "Prevalence (%),Lower 95% CI (%),Upper 95% CI (%)|A,0.5,0.3,0.8",
        "prevalence_pct,95% CI|A,0.5,0.3 to 0.8",
        "% (95% CI)|A,0.5 (0.3-0.8)",
        "Prevalence (% and 95% CI)|A,0.5 (0.3-0.8)",
        "Estimate (%),Lower,Upper|A,0.5,0.3,0.8",
        "Prevalence,Lower,Upper|A,0.5%,0.3%,0.8%",
        "Prevalence,Lower,Upper,Unit|A,0.5,0.3,0.8,%",
        "Prevalence ‰,Lower,Upper|A,5,3,8",
        '"Prevalence per 100,000 (95% CI)"|A,500 (300-800)',
    ],
)
def test_a_prevalence_is_read_in_its_unit(text):
    assert read(f"Study,{text}", "proportion") == [(-5.293, 0.251)]


@pytest.mark.parametrize(
    "text",
    [
        "RD % (95% CI)|A,-0.4 (-0.7 to -0.1)",
        "RD (%),Lower,Upper|A,-0.4,-0.7,-0.1",
        "RD (%),SE|A,-0.4,0.15306",
        "RD (%),Variance|A,-0.4,0.023428",
        '"Difference, percentage points (95% CI)"|A,-0.4 (-0.7 to -0.1)',
    ],
)
def test_a_risk_difference_is_read_in_its_unit(text):
    assert numbers(f"Study,{text}", RD) == pytest.approx([-0.004, 0.0015306], rel=1e-4)


def test_a_unit_reaches_only_the_numbers_that_are_in_it():
    assert read("Study,Prevalence (%),yi,vi|A,12,-1.992,0.04", "proportion") == [(-1.992, 0.2)]
    assert read("Study,MD % (95% CI)|A,1.8 (0.6 to 3.0)", MD) == [(1.8, 0.612)]
    assert reading("Study,RD,SE (%)|A,0.5,0.2", RD).faults[0].column == "SE (%)"
    assert reading("Study,RD (%),SE|A,-99,0.2", RD).asks == {"odd_but_true"}


@pytest.mark.parametrize(
    "name",
    [
        "Robust SE",
        "SE (clustered)",
        "Adjusted SE",
        "Cluster-robust SE",
        "se_adj",
        "Std. Error (HC3)",
    ],
)
def test_a_papers_own_se_wins_under_its_usual_names(name):
    assert read(f"Study,n1,n2,g,{name}|A,80,82,.51,.27", "smd") == [(0.51, 0.27)]
    assert read(f"Study,g,SE,{name}|A,.51,.16,.27", "smd") == [(0.51, 0.27)]


@pytest.mark.parametrize(
    "names", ["Lower 95% CL,Upper 95% CL", "2.5 %,97.5 %", "Q2.5,Q97.5", "CI_2.5,CI_97.5"]
)
def test_a_papers_own_limits_win_under_their_usual_names(names):
    text = f"Study,{COUNTS},Adjusted OR,{names}|A,{TWO_BY_TWO},1.62,1.01,2.60"
    assert read(text, ODDS) == [(0.482, 0.241)]


@pytest.mark.parametrize(
    "name",
    ["Adjusted difference", "Between-group difference", "Treatment effect", "aMD", "LS mean diff"],
)
def test_a_papers_own_difference_wins_under_its_usual_names(name):
    assert read(f"Study,{MEANS},{name} (95% CI)|A,{SIX},1.8 (0.6 to 3.0)", MD) == [(1.8, 0.612)]


@pytest.mark.parametrize(
    ("names", "cells", "mapping"),
    [
        ("ANCOVA", "1.8 (0.6 to 3.0)", {"ANCOVA": "estimate"}),
        ("ANCOVA (SE)", "1.8 (0.612)", {"ANCOVA (SE)": "estimate"}),
        ("ANCOVA (90% CI)", "1.8 (0.793 to 2.807)", {"ANCOVA (90% CI)": "estimate"}),
        ("MD,Huber-White SE", "1.8,0.612", {"Huber-White SE": "se"}),
        ("MD,From,To", "1.8,0.6,3.0", {"From": "lower", "To": "upper"}),
        ("MD,5 %,95 %", "1.8,0.793,2.807", {"5 %": "lower", "95 %": "upper"}),
        ("MD,Span", "1.8,0.6 to 3.0", {"Span": "interval"}),
        ("ANCOVA,lower,upper", "1.8,0.6,3.0", {"ANCOVA": "estimate"}),
    ],
)
def test_no_row_is_rebuilt_beside_what_may_be_its_own_interval(names, cells, mapping):
    text = f"Study,{MEANS},{names}|A,{SIX},{cells}"
    found = reading(text, MD)
    assert (found.entries, [*found.columns]) == ([], [*mapping])
    assert all(mapping[name] in each.answers.values() for name, each in found.columns.items())
    assert read(text, MD, mapping=mapping) == [(1.8, 0.612)]
    assert read(text, MD, mapping=dict.fromkeys(mapping, "characteristic")) == [(2, 1.131)]


def test_ordinary_characteristics_raise_no_question():
    names = "Age (range),Follow-up,Drug use,Country,Type,Study design,Intervention,Comparator,SES"
    cells = "54 (31-70),12,3.5,SE,B,parallel RCT,Placebo pill,No treatment,2.5"
    text = f"Study,{MEANS},{names}|A,{SIX},{cells}|B,{SIX},{cells.replace('SE', 'UK')}"
    assert read(text, MD) == [(2, 1.131)] * 2


ESTIMATES = "Study,OR,lower,upper|A,1.79,1.12,2.86|B,1.44,.86,2.41|"


@pytest.mark.parametrize(
    "label",
    [
        *("D+L Overall", "M-H pooled RR", "All studies", "All 12 trials", "I-V Subtotal"),
        *("Adults subtotal", "Meta-analysis 2020", "Overall (I-squared = 0.0%)", "Combined OR"),
    ],
)
def test_a_summary_row_is_known_by_its_label(label):
    [fault] = reading(f"{ESTIMATES}{label},1.3,0.8,2.1", ODDS).faults
    assert (fault.row, "summary" in fault.cause) == (4, True)


@pytest.mark.parametrize("label", ["Overall 1962", "Overall & Gorham (1962)", "TOTAL 2015", "Hall"])
def test_a_study_can_have_the_name_of_a_summary(label):
    assert len(read(f"{ESTIMATES}{label},1.3,0.8,2.1", ODDS)) == 3


def test_a_summary_row_is_known_by_its_numbers():
    def refused(text):
        return [fault.row for fault in reading(text, ODDS).faults]

    two = f"Study,{COUNTS}|A,{TWO_BY_TWO}|B,44,160,33,158|"
    assert refused(f"{ESTIMATES}Insgesamt,1.62,1.15,2.29") == [4]
    assert refused(f"{two}Both,102,370,69,363") == [4]
    assert refused(f"{two}Total 2020,102,370,69,363") == [4]
    assert refused(f"{two}Adults,102,370,69,363|C,5,50,6,50|Everyone,107,420,75,413") == [4, 6]
    assert refused(f"{two}Lee 2020,102,370,69,363") == []


@pytest.mark.parametrize(
    ("measure", "text", "same_as"),
    [
        (
            MD,
            f"{MEANS},r,Study design|A,{SIX},.5,Crossover RCT",
            f"{MEANS},r,design|A,{SIX},.5,paired",
        ),
        (
            "hazard-ratio",
            "HR,lower,upper,CI %|A,.74,.6,.91,99",
            "HR,lower,upper,level|A,.74,.6,.91,99",
        ),
        (ODDS, "OR,lower,upper,CI type|A,2,1,4,90% CI", "OR,lower,upper,level|A,2,1,4,90"),
        (ODDS, "OR (97.5% CI)|A,2 (1-4)", "OR,lower,upper,level|A,2,1,4,97.5"),
        (ODDS, "OR,2.5% CI,97.5% CI|A,2,1,4", "OR,lower,upper|A,2,1,4"),
        (ODDS, "Effect,SE,Type|A,0.7,0.2,log OR", "logOR,SE|A,0.7,0.2"),
        (
            ODDS,
            "Treatment n (%),Treatment N,Control n (%),Control N|A,58 (27.6),210,36 (17.6),205",
            f"{COUNTS}|A,{TWO_BY_TWO}",
        ),
        (
            ODDS,
            "Arm,n (%),Total|A,drug,58 (27.6%),210|A,placebo,36 (17.6%),205",
            f"{COUNTS}|A,{TWO_BY_TWO}",
        ),
        ("hazard-ratio", "HR,Log-rank p|A,0.74,0.021", "HR,p|A,0.74,0.021"),
        ("hazard-ratio", "HR,p value (log-rank)|A,0.74,0.021", "HR,p|A,0.74,0.021"),
        (
            MD,
            "Arm,n,P25,P50,P75|A,control,47,11,15,20|A,drug,45,9,12,16",
            "Arm,n,q1,median,q3|A,control,47,11,15,20|A,drug,45,9,12,16",
        ),
        (
            MD,
            "Arm,T0 mean,T0 SD,T1 mean,T1 SD,N,r|A,CBT,10,3,16,3,30,.6|A,control,12,3,13,3,32,.6",
            "Arm,pre_mean,pre_sd,mean,sd,n,r|A,CBT,10,3,16,3,30,.6|A,control,12,3,13,3,32,.6",
        ),
    ],
)
def test_what_is_plain_is_read_as_the_template_would_say_it(measure, text, same_as):
    assert numbers(f"Study,{text}", measure) == numbers(f"Study,{same_as}", measure)


@pytest.mark.parametrize(
    ("name", "cell", "applied"),
    [
        ("Reverse scored", "yes", (-2, 1.131)),
        ("Scoring", "reverse-coded", (-2, 1.131)),
        ("Group 1", "Placebo", (-2, 1.131)),
        ("Contrast", "Usual care vs CBT", (-2, 1.131)),
        ("Error type", "SE", (2, 5.657)),
        ("Given as", "variance", (2, 0.566)),
    ],
)
def test_a_cell_that_may_change_its_row_is_asked_about(name, cell, applied):
    text = f"Study,{MEANS},{name}|A,{SIX},{cell}"
    found = reading(text, MD)
    assert (found.entries, [(each.row, each.column) for each in found.faults]) == ([], [(2, name)])
    assert read(text, MD, mapping={name: "apply"}) == [applied]
    assert read(text, MD, mapping={name: "characteristic"}) == [(2, 1.131)]


def test_scales_that_run_both_ways_are_asked_about():
    text = f"Study,{MEANS},Higher is better|A,{SIX},yes|B,{SIX},no"
    assert [fault.row for fault in reading(text, MD).faults] == [3]
    assert read(text, MD, mapping={"Higher is better": "apply"}) == [(2, 1.131), (-2, 1.131)]


def test_a_design_or_a_measure_in_a_cell_is_not_passed_over():
    assert reading("Study,t,n1,n2,Study design|A,2.5,30,30,within-subjects", "smd").asks == {"r"}
    assert [*reading(f"Study,{MEANS},Kind|A,{SIX},repeated measures", MD).columns] == ["Kind"]
    [fault] = reading("Study,Effect,Lower,Upper,Type|A,.74,.65,.85,HR|B,2,1,4,OR", ODDS).faults
    assert (fault.row, "gives the hazard ratio" in fault.cause) == (2, True)
    assert [*reading("Study,OR,Lower,Upper,Type|A,.74,.65,.85,HR", ODDS).columns] == ["Type"]


@pytest.mark.parametrize(
    ("name", "cell", "applied"),
    [("alpha", "0.01", (0.693, 0.269)), ("Reference group", "Treatment", (-0.693, 0.354))],
)
def test_a_cell_that_may_change_an_estimate_is_asked_about(name, cell, applied):
    text = f"Study,OR,lower,upper,{name}|A,2,1,4,{cell}"
    assert [*reading(text, ODDS).columns] == [name]
    assert read(text, ODDS, mapping={name: "apply"}) == [applied]


def test_revmans_groups_are_asked_about_if_the_control_comes_first():
    text = (
        "Comparison Number,Outcome Number,Subgroup Number,Name,Data Type,Events 1,Total 1,Events 2,"
        "Total 2,Group Label 1,Group Label 2|1,1,0,Response,DIC,20,50,30,50,Placebo,Active|"
        "1,1,0,Trial A,,20,50,30,50,,"
    )
    assert [*reading(text, ODDS).columns] == ["Group Label 1"]
    assert read(text, ODDS, mapping={"Group Label 1": "apply"}) == [(0.811, 0.408)]


@pytest.mark.parametrize("measure", [ODDS, "correlation", "proportion", "rate"])
def test_nothing_is_computed_while_the_scale_could_be_either(measure, tmp_path, capsys):
    (file := tmp_path / "a.csv").write_text("Study,ES,SE\nA,0.72,0.18\nB,0.35,0.12")
    command = ["chain", str(file), "--measure", measure]
    assert main(command) == 2
    assert "--estimate-scale" in capsys.readouterr().err
    assert main([*command, "--estimate-scale", "analysis"]) == 0
    assert read("Study,yi,vi|A,0.72,0.04", measure) == [(0.72, 0.2)]


def test_a_percentage_must_fit_its_count():
    text = "Study,Treatment n (%),Treatment N,Control n (%),Control N|A,58 (50.0),210,36 (17.6),205"
    with pytest.raises(InputError, match=r"Treatment n \(%\)': 58 of 210 is 27\.6%"):
        read(text, ODDS)


def test_a_row_that_lacks_something_names_the_numbers_that_were_not_understood():
    [fault] = reading("Study,HR,Signif.,Country|A,0.74,0.021,UK", "hazard-ratio").faults
    assert fault.cause.endswith("were not understood: 'Signif.'.")


def test_the_command_says_how_to_answer_for_a_column(tmp_path, capsys):
    (file := tmp_path / "a.csv").write_text(f"Study,{MEANS},Reverse scored\nA,{SIX},yes")
    command = ["chain", str(file), "--measure", "smd"]
    assert main(command) == 2
    assert "--map 'Reverse scored=apply'" in capsys.readouterr().err
    assert main([*command, "--map", "Reverse scored=apply"]) == 0


def test_a_trial_that_is_called_clustered_needs_its_icc():
    text = f"Study,Design,{COUNTS}|A,Cluster RCT,{TWO_BY_TWO}"
    asked = reading(text, ODDS)
    assert asked.asks == {"icc"}
    with pytest.raises(InputError, match="names clusters"):
        asked.checked()
    estimate, se = numbers(f"Study,{COUNTS}|A,{TWO_BY_TWO}", ODDS)
    assert numbers(text, ODDS, fill={"icc": "0"}) == pytest.approx([estimate, se])
    widened = numbers(text, ODDS, fill={"icc": "0.05", "cluster_size": "21"})
    assert widened == pytest.approx([estimate, se * 2**0.5])


def test_a_missing_estimate_is_named_by_its_own_heading():
    with pytest.raises(InputError, match=r"Row 2, column 'Prevalence \(%\)'"):
        reading("Study,Prevalence (%),Lower,Upper|A,,0.3,0.8|B,2,1,4", "proportion").checked()
