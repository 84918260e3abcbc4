"""Other people's sheets: their layouts, their headings and their slips."""

import io
import time

import pandas as pd
import pytest

from cli import main
from ppcore import InputError, Model, replay
from ppcore.errors import TableError
from ppcore.measures import MEASURES
from ppcore.reported.duplicates import find_duplicates, refuse_likely
from ppcore.reported.entries import Entry
from ppcore.tables import export
from ppcore.tables.options import SeveralAnalysesError
from ppcore.tables.studies import Options, open_table, read_rows, read_studies
from tests.support import shared_data

ODDS, MD = "odds-ratio", "mean-difference"
FROM_COUNTS, FROM_INTERVAL, FROM_MEANS = (0.811, 0.408), (0.693, 0.354), (2, 1.131)


def reading(text, measure, **options):
    sheet = open_table(text.replace("|", "\n").encode())
    return read_rows(sheet, MEASURES[measure], Options(**options))


def read(text, measure, **options):
    """Return each study's estimate and SE, to three decimals."""
    (found := reading(text, measure, **options)).checked()
    return [(round(c.normal.estimate, 3), round(c.normal.se, 3)) for c in found.conversions]


@pytest.mark.parametrize(
    ("measure", "text", "expected"),
    [
        (ODDS, "Study,OR (95% CI)|A,2.0 (1.0-4.0)", FROM_INTERVAL),
        (ODDS, "Study;OR [95% CI];p|A;2,0 [1,0 to 4,0];<0,001", FROM_INTERVAL),
        (ODDS, "Study,Odds Ratio (OR),LL95,UL95|A,2,1,4", FROM_INTERVAL),
        (ODDS, "Study,adj. OR,OR 95% CI|A,2,1 - 4", FROM_INTERVAL),
        (ODDS, "Study,COR,lower,upper,AOR,lower,upper|A,3,1.5,6,2,1,4", FROM_INTERVAL),
        (ODDS, "Study,aOR_lower,aOR_upper,aOR,OR,OR_lower,OR_upper|A,1,4,2,3,1.5,6", FROM_INTERVAL),
        (ODDS, "Study,RR,lower,upper,OR,lower,upper|A,1.5,1,2.25,2,1,4", FROM_INTERVAL),
        (ODDS, "Study,OR,selogOR|A,2,0.354", FROM_INTERVAL),
        (ODDS, "Study,Measure,Estimate,Lower,Upper|A,OR,2,1,4", FROM_INTERVAL),
        (ODDS, "Study,Treatment n/N,Control n/N|A,30/50,20/50", FROM_COUNTS),
        ("smd", "study,g,g_se,n1,n2|A,0.5,0.3,80,80", (0.5, 0.3)),
        ("smd", "study,d,var_d,g,var_g|A,0.6,0.16,0.5,0.09", (0.5, 0.3)),
        ("smd", "study,d,vd|A,0.5,0.09", (0.5, 0.3)),
        ("smd", "study,g (SE)|A,0.5 (0.3)", (0.5, 0.3)),
        ("smd", "study,estimate,SE,se,yi|A,0.5,NA,0.3,", (0.5, 0.3)),
        (MD, "study,mt,vt,nt,mc,vc,nc|A,12,16,25,10,16,25", FROM_MEANS),
        (MD, "study,IG mean (SD),IG n,CG mean (SD),CG n|A,12 (4),25,10 ± 4,25", FROM_MEANS),
        (MD, "study,Design,m1,s1,n1,m2,s2,n2|A,RCT,12,4,25,10,4,25", FROM_MEANS),
        (
            MD,
            "study,Drug M,Drug SD,Drug N,Sham M,Sham SD,Sham N,M age,SD age,M BMI,SD BMI|"
            "A,12,4,25,10,4,25,30,3,27,2",
            FROM_MEANS,
        ),
        (
            MD,
            "study,Baseline M trt,Change M trt,Change SD trt,N trt,Baseline M ctrl,Change M ctrl,"
            "Change SD ctrl,N ctrl|A,50,12,4,25,57,10,4,25",
            FROM_MEANS,
        ),
        (
            MD,
            "study,m_pre_t,sd_pre_t,m_post_t,sd_post_t,n_t,m_pre_c,sd_pre_c,m_post_c,sd_post_c,n_c,"
            "r_prepost|A,5,4,17,4,25,6,4,16,4,25,0.5",
            FROM_MEANS,
        ),
        (
            MD,
            "study,Treatment median (IQR),Treatment N,Control median,Control IQR,Control N|"
            "A,12 (9-15),25,10,7 to 13,25",
            (2, 1.334),
        ),
        (MD, "study,m1,sd1,n1,m2,sd2,n2,ICC,m|A,12,4,25,10,4,25,0.25,13", (2, 2.263)),
        ("hazard-ratio", "Trial,O − E,Variance|A,-5,25", (-0.2, 0.2)),
        ("rate-ratio", "study,x1i,t1i,x2i,t2i|A,16,100,16,200", FROM_INTERVAL),
        ("proportion", "study,prevalence,No. of cases,No. of patients|A,50%,10,20", (0, 0.447)),
    ],
)
def test_usual_headings(measure, text, expected):
    assert read(text, measure) == [expected]


@pytest.mark.parametrize(
    ("measure", "text", "fault"),
    [
        (ODDS, "Study,Measure,Estimate,Lower,Upper|A,HR,2,1,4", "gives the hazard ratio"),
        (ODDS, "Study,OR,lower,upper,aOR,lower,upper|A,9,1,4,2,1,4", "'OR': The estimate 9 lies"),
        ("hazard-ratio", "Study,HR,p|A,0.7,<.05", "'p': '<.05' is a bound"),
        (MD, "Study,M (SD) trt,N trt,M (SD) ctrl,N ctrl|A,12,25,10 (4),25", "nor does it give"),
        (MD, "study,arm,mean,sd,n|A,drug,12,4,25|A,sham,10,0,25", "Row 3, column 'sd'"),
        (MD, "study,arm,mean,sd,n|A,drug,1,1,9|A,sham,1,1,9|B,drug,1,1,9", "only one arm"),
        (
            MD,
            "study,arm,M,sd,n|A 1,drug,12,4,25|A\xa01,sham,,4,25",
            "Row 3, column 'M': Control mean",
        ),
        (
            MD,
            "study,pre1m,pre1sd,m1,sd1,n1,pre2m,pre2sd,m2,sd2,n2|A,5,4,17,4,25,6,,16,4,25",
            "'pre2sd': Control SD before is missing",
        ),
        (MD, "study,arm,mean,sd,n|A,1,12,4,25|A,2,10,4,25", "which arm is the control"),
        ("smd", "study,arm,mean,t,n|A,drug,,2,25|A,sham,,2,25", "which arm scored higher"),
        ("smd", "study,g,se,weight|A,0.1,0.1,40|B,0.2,0.1,60", "no discounts"),
    ],
)
def test_faults_name_their_place_and_cause(measure, text, fault):
    with pytest.raises(TableError, match=fault):
        read(text, measure)


def test_a_row_for_each_arm():
    text = (
        "Study,Group,Mean,SD,N,Country|A,Placebo,10,2,20,UK|,Low,11,2,20,|,High,13,2,20,|"
        "B,Older,12,4,25,US|B,Younger,10,4,25,US"
    )
    assert reading(text, MD).arms == ["Older", "Younger"]
    assert read(text, MD, controls=["younger"]) == [(2, 0.548), FROM_MEANS]
    assert read(text, MD, treatment="Younger")[1] == (-2, 1.131)
    described = {"Country": "UK", "Treatment arm": "Low; High", "Control arm": "Placebo"}
    assert reading(text, MD).entries[0].characteristics == described
    counts = "study,trt,responders,total|A,usual care,20,50|A,drug,30,50"
    assert read(counts, ODDS) == [FROM_COUNTS]


def test_rows_for_before_and_after_in_each_arm():
    text = (
        "study,arm,time,mean,sd,n|A,CBT,pre,5,4,25|A,CBT,post,17,4,25|A,waitlist,post,16,4,25|"
        "A,waitlist,pre,6,4,25"
    )
    assert reading(text, MD).asks == {"r"}
    assert read(text, MD, fill={"r": "0.5"}) == [FROM_MEANS]
    assert read(text, MD, analysis="post") == [(1, 1.131)]


REVMAN_5 = (
    "Comparison Number,Outcome Number,Subgroup Number,Name,Data Type,Effect Measure,Events 1,"
    "Mean 1,SD 1,Total 1,Events 2,Mean 2,SD 2,Total 2,Effect Estimate,SE,CI Start,CI End,Weight,df|"
    "1,0,0,Drug or placebo,,,,,,,,,,,,,,,,|"
    "1,1,0,Response,DIC,RR,30,,,70,20,,,70,1.5,,1,2.25,100,0|"
    "1,1,1,Adults,,,30,,,50,20,,,50,1.5,,1,2.25,100,0|"
    "1,1,1,A,,,30,0,0,50,20,0,0,50,1.5,0.208,1,2.25,100,|"
    "1,1,2,Children,,,0,,,20,0,,,20,0,,0,0,0,0|"
    "1,1,2,B,,,0,0,0,20,0,0,0,20,0,0,0,0,0,|"
    "1,2,0,Pain,CON,MD,0,,,25,0,,,25,2,,-0.2,4.2,100,0|"
    "1,2,0,A,,,0,12,4,25,0,10,4,25,2,1.131,-0.2,4.2,100,|"
    "1,2,0,C,,,0,0,0,0,0,0,0,0,0,0,0,0,0,|"
    "1,3,0,Survival,IV,Hazard Ratio,0,,,0,0,,,0,2,,1,4,100,0|"
    "1,3,0,A,,,0,0,0,0,0,0,0,0,2,0.354,1,4,100,"
)
REVMAN_WEB = (
    "Analysis group,Analysis number,Analysis name,Subgroup,Applicability,Study,GIV Mean,GIV SE,"
    "Experimental mean,Experimental SD,Experimental cases,Experimental N,Control mean,Control SD,"
    "Control cases,Control N,O-E,Variance,Weight,Mean,CI start,CI end|"
    "1,1,Response,Adults,SUBGROUP_AND_OVERALL,A,0.405,0.208,,,30,50,,,20,50,,,99,1.5,1,2.25|"
    "1,1,Response,Children,SUBGROUP_ONLY,B,,,,,0,10,,,0,10,,,0,,,|"
    "1,1,Response,,OVERALL_ONLY,B,,,,,0,20,,,0,20,,,0,,,|"
    "1,2,Pain,,,A,,,12,4,,25,10,4,,25,,,100,2,-0.2,4.2|"
    "1,3,Survival,,,A,0.693,0.354,,,,,,,,,,,100,2,1,4"
)


@pytest.mark.parametrize("text", [REVMAN_5, REVMAN_WEB], ids=["5", "web"])
def test_revman_exports(text):
    with pytest.raises(SeveralAnalysesError) as several:
        read(text, ODDS)
    assert several.value.names == ["1.1 Response", "1.2 Pain", "1.3 Survival"]
    counted = reading(text, ODDS, analysis="1.1")
    assert [(e.label, e.weight) for e in counted.entries] == [("A", 1), ("B", 1)]
    assert counted.entries[0].characteristics == {"Subgroup": "Adults"}
    assert [each.informative for each in counted.conversions] == [True, False]
    assert read(text, ODDS, analysis="response")[0] == FROM_COUNTS
    assert read(text, MD, analysis="Pain") == [FROM_MEANS]
    assert read(text, "hazard-ratio", analysis="1.3") == [FROM_INTERVAL]
    for measure, analysis in ((ODDS, "1.2"), (MD, "1.3"), (MD, "1.9")):
        with pytest.raises(InputError):
            read(text, measure, analysis=analysis)


@pytest.mark.parametrize(
    "dropped", [["df", "Data Type"], ["Comparison Number", "Outcome Number", "Subgroup Number"]]
)
def test_revman_totals_are_known_whichever_columns_were_exported(dropped):
    table = pd.read_csv(io.StringIO(REVMAN_5.replace("|", "\n")), dtype=str).drop(columns=dropped)
    entries = reading(table.to_csv(index=False), ODDS, analysis="Response").checked()
    assert [(e.label, e.characteristics["Subgroup"]) for e in entries] == [
        ("A", "Adults"),
        ("B", "Children"),
    ]


def test_the_table_of_a_forest_plot():
    text = (
        ",Experimental,,Control,,|Study or Subgroup,Events,Total,Events,Total,Weight|"
        "1.1.1 Adults,,,,,|A,30,50,20,50,100.0%|Subtotal (95% CI),,50,,50,100.0%|"
        "Total events,30,,20,,|Heterogeneity: Not applicable,,,,,"
    )
    assert read(text, ODDS) == [FROM_COUNTS]


def test_covidence_exports():
    wide = (
        "Study Identifier,Intervention,Baseline Age Mean,Baseline Age SD,Pain 6 weeks Mean,"
        "Pain 6 weeks SD,Pain 6 weeks N,Pain 6 weeks N|A,Drug,50,9,12,4,25,|A,Placebo,51,9,10,4,,25"
    )
    with pytest.raises(SeveralAnalysesError, match="'baseline age'; 'pain 6 weeks'"):
        read(wide, MD)
    assert read(wide, MD, analysis="Pain 6 weeks") == [FROM_MEANS]
    results = (
        "Study,Outcome,Data type,Effect measure,Arm,Reference arm,Sample size,Cases,Mean,SE,"
        "CI start,CI end,Exp mean,Exp CI start,Exp CI end|"
        "A,Cure,Arm level,,Drug,,50,30,,,,,,,|A,Cure,Arm level,,Placebo,,50,20,,,,,,,|"
        "B,Cure,Contrast level,Odds ratio,Drug,Placebo,,,,,,,2,1,4|"
        "C,Cure,Contrast level,Odds ratio,Drug,Placebo,,,0.693,0.354,,,,,"
    )
    assert read(results, ODDS) == [FROM_COUNTS, FROM_INTERVAL, FROM_INTERVAL]


def test_a_cma_sheet_with_several_outcomes_for_a_study():
    text = (
        "Study name,Outcome,Effect direction,Std diff in means,Std Err,Hedges's g,Std Err,"
        "Participants|A,Reading,1,-0.52,0.31,-0.5,0.3,Pupils|A,Maths,1,0.21,0.31,0.2,0.3,Pupils"
    )
    with pytest.raises(SeveralAnalysesError, match="count people twice"):
        read(text, "smd")
    assert read(text, "smd", analysis="reading") == [(-0.5, 0.3)]
    assert len(read(text, "smd", analysis="all")) == 2


def test_one_column_is_read_on_one_scale():
    text = "study,estimate,se,lower,upper|A,1.5,0.3,,|B,1.5,,1,2.1"
    with pytest.raises(TableError, match="two scales"):
        read(text, ODDS)
    for scale, expected in (
        ("analysis", [1.5, 1.5]),
        ("mixed", [0.405, 0.405]),
        ("by-row", [1.5, 0.405]),
    ):
        assert [each[0] for each in read(text, ODDS, fill={"estimate_scale": scale})] == expected


def test_ratios_or_proportions_with_an_se_are_questioned():
    ratios = "study,estimate,se|A,0.7,0.2|B,0.9,0.2|C,1.1,0.3"
    for text, measure in ((ratios, "risk-ratio"), ("study,estimate,se|A,0.4,0.11", "proportion")):
        with pytest.raises(TableError, match="would be read as the log"):
            read(text, measure)
    assert read(ratios, "risk-ratio", fill={"estimate_scale": "mixed"})[0] == (-0.357, 0.2)
    single = reading("study,estimate,se|A,0.7,0.2", ODDS)
    assert ([fault.row for fault in single.faults], single.asks) == ([2], {"estimate_scale"})
    assert not reading(ratios.replace("estimate", "yi"), ODDS).asks
    assert not reading("study,estimate,se|A,-2,0.2|B,0.2,0.08", "proportion").asks


@pytest.mark.parametrize("write", [export.as_csv, export.as_excel])
def test_characteristics_and_answers_survive_merging_and_an_export(write):
    text = (
        "study,g,se,n1,n2,same_sample,sample_correlation,Dose,share,SD,cluster|"
        "A,0.2,0.3,40,40,,,=5,0.4,high,Leeds|B,0.3,0.2,,,b,1,10,,,York|B2,0.5,0.2,,,b,,20,,,York"
    )
    options = {"mapping": {"SD": "characteristic"}, "fill": {"prefer": "rebuilt"}}
    entries, model = reading(text, "smd", **options).checked(), Model.of("smd")
    assert [entry.characteristics for entry in entries] == [
        {"Dose": "=5", "share": "0.4", "SD": "high", "cluster": "Leeds"},
        {"Dose": "10; 20", "cluster": "York"},
    ]
    converted = [(entry, entry.convert(model.measure)) for entry in entries]
    chain = replay(model, [entry.study_with(result) for entry, result in converted])
    again = read_studies(write(export.chain_rows(converted, chain)), model.measure)
    assert [entry.characteristics for entry in again] == [e.characteristics for e in entries]
    assert [entry.study(model.measure) for entry in again] == list(chain.studies)


def test_the_command_says_which_result_it_used_and_takes_the_other(tmp_path, capsys):
    file = tmp_path / "trials.csv"
    file.write_text("study,aOR,lower,upper,events1,n1,events2,n2,prefer\nA,2,1,4,30,50,20,50,\n")
    command = ["chain", str(file), "--measure", ODDS, "--json"]
    assert main(command) == 0
    out, said = capsys.readouterr()
    assert '"estimate": 0.693' in out
    assert "Row 2: The reported estimate with interval is used" in said
    assert main([*command, "--prefer", "rebuilt"]) == 0
    assert '"estimate": 0.810' in capsys.readouterr().out
    file.write_text("study,estimate,se\nA,-99,30\n")
    assert (main(["chain", str(file)]), main(["chain", str(file), "--accept-odd"])) == (2, 0)
    assert "give --accept-odd" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "measures"),
    [
        ("literatures.csv", ["generic", "smd"]),
        ("cochrane-smd.csv", ["smd"]),
        ("replications.csv", ["smd"]),
        ("cochrane-counts.csv", [ODDS, "risk-ratio", "risk-difference"]),
    ],
)
def test_no_row_of_the_real_literatures_is_refused(name, measures):
    for literature, rows in pd.read_csv(shared_data(name), dtype=str).groupby("literature"):
        logs = literature in ("bcg", "egger2001", "hackshaw1998", "laopaiboon2015", "li2007")
        for measure in [*measures, *[ODDS] * logs]:
            entries = read_studies(rows.to_csv(index=False).encode(), MEASURES[measure])
            assert len(entries) == len(rows)
            refuse_likely(find_duplicates(entries))


def test_two_thousand_rows_are_read_within_a_second():
    rows = (f"S{i},{2 + i / 1e4},1,4,30,{50 + i % 9},20,50,UK" for i in range(2000))
    text = "|".join(["study,aOR,lower,upper,events1,n1,events2,n2,country", *rows])
    start = time.process_time()
    entries = reading(text, ODDS).checked()
    assert time.process_time() - start < 1
    assert [type(entry) for entry in entries] == [Entry] * 2000


def test_columns_that_identify_people_are_not_kept():
    table = b"study,g,se,Country,Email,Reviewer Name\nA,0.2,0.1,Peru,a@example.org,B"
    (entry,) = read_studies(table, MEASURES["smd"])
    assert entry.characteristics == {"Country": "Peru"}
