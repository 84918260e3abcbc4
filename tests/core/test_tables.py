"""Study tables as people save them, and the export that reads back."""

import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from ppcore import InputError, Model, replay
from ppcore.errors import TableError
from ppcore.measures import MEASURES
from ppcore.reported.entries import Entry
from ppcore.tables import export
from ppcore.tables.studies import Options, open_table, read_rows, read_studies
from tests.support import shared_data

SMD = MEASURES["smd"]
ROWS = [["study", "estimate", "se"], ["Müller", 0.375, 0.125], ["B", -1.125, 0.5]]
CLEAN = [("Müller", 0.375, 0.125), ("B", -1.125, 0.5)]


def read(data, measure=SMD, **options):
    entries = read_studies(
        data.encode() if isinstance(data, str) else data, measure, Options(**options)
    )
    normals = [entry.convert(measure).normal for entry in entries]
    return [(e.label, n.estimate, n.se) for e, n in zip(entries, normals, strict=True)]


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "study,estimate,se\nMüller,0.375,0.125\nB,-1.125,0.5\n",
        "\ufeffStudy;Estimate;SE\r\nMüller;0,375;0,125\r\nB;-1,125;0,5\r\n",
        "sep=;\nstudy;estimate;se\nMüller;0,375;0,125\nB;−1,125;,5",
        ' STUDY \t Effect size \t Std. Error \n Müller \t .375 \t"0.125"\nB\t-1.125\t5E-1',
        "My review, 2024,,\n,,\nstudy,yi,sei\n,,\nMüller,0.375,0.125\n\nB,-1.125,0.5\n,,\n",
        'study,estimate,se\rMüller,"0,375","0,125"\rB,"-1,125","0,5"\r',
        ",study,se,estimate,\n,Müller,0.125,0.375,\n,B,0.5,-1.125,\n",
        "Paper|yi|vi\nMüller|0.375|0.015625\nPaper|yi|vi\nB|-1.125|0.25\n",
    ],
)
def test_text_as_people_save_it(text):
    assert read(text) == CLEAN


def test_workbooks():
    assert read(workbook([["Notes"], ["none"]], [["Title"], [], *ROWS])) == CLEAN
    file = io.BytesIO()
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_excel(file, engine="odf", index=False)
    assert read(file.getvalue()) == CLEAN
    with pytest.raises(InputError, match="which sheet"):
        read(workbook(ROWS, ROWS))
    assert len(open_table(workbook(ROWS, ROWS[:2]), "Sheet2").rows) == 1


def test_a_lone_number_that_could_be_either_asks():
    text = "study;estimate;se\nA;1,250;1\n"
    with pytest.raises(
        TableError, match=r"Row 2, column 'estimate': '1,250' could be 1\.25 or 1250"
    ):
        read(text)
    assert [read(text, MEASURES["generic"], decimal=mark)[0][1] for mark in ",."] == [1.25, 1250]


def test_every_fault_is_listed_at_once():
    text = (
        "study,Effect,SE,weight\nA,0.1,0,\nB,0.2,,\nC,abc,x,\nD,0.1,0.1,2\nE,0.1,0.1,\nTotal,1,1,\n"
    )
    reading = read_rows(open_table(text.encode()), SMD, Options())
    assert [fault[:2] for fault in reading.faults] == [
        (2, "SE"),
        (3, "SE"),
        (4, "Effect"),
        (4, "SE"),
        (5, "weight"),
        (7, "study"),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"study,estimate,se\n", "no rows"),
        (b"A,0.1,0.2\nB,0.3,0.2\n", "column names"),
        (b"study,estimate,se\nA,0,3,0,1\n", "Row 2: It has more cells"),
        (b"study,estimate,yi,se\nA,1,2,1\n", "both look like"),
        (b"paper,foo,bar\nA,1,2\n", "No column holds a result"),
        (b"%PDF-1.4\n\x81\x8d", "not text in UTF-8"),
        (b"study,estimate,se\nA,1,1\nPooled OR,1,1\n", "summary of the other rows"),
        (b"study,estimate (%),se\nA,30,5\n", "Estimate is missing"),
        (b"PK\x03\x04 broken", "cannot be opened"),
        (b"study,estimate,se\n" + b"A,1,1\n" * 20_001, "20,000 rows"),
        (b"x" * 20_000_001, "20 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_workbooks_that_would_fill_memory_are_refused():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sheet.xml", bytes(201_000_000))
    with pytest.raises(InputError, match="unpacks to over 200 MB"):
        read(file.getvalue())
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "study", 1
    book.save(file)
    with pytest.raises(InputError, match="stray cell"):
        read(file.getvalue())


@pytest.mark.parametrize(
    ("measure", "text", "expected"),
    [
        ("odds-ratio", "slab,ai,bi,ci,di\nA,30,20,20,30", (0.811, 0.408)),
        ("odds-ratio", "slab,ai,n1i,ci,n2i\nA,30,50,20,50", (0.811, 0.408)),
        ("odds-ratio", 'Study,OR,90% CI\nA,2,"[1, 4]"', (0.693, 0.421)),
        ("odds-ratio", "Study,OR,Lower 95% CI,Upper 95% CI\nA,2,1,4", (0.693, 0.354)),
        ("smd", "slab,m1i,sd1i,n1i,m2i,sd2i,n2i\nA,12,4,25,10,4,25", (0.492, 0.287)),
        (
            "smd",
            "id,Control M,Control SD,Control N,Drug M,Drug SD,Drug N\nA,10,4,25,12,4,25",
            (0.492, 0.287),
        ),
        ("smd", ",CBT,,,Control,,\nStudy,M,SD,N,M,SD,N\nA,12,4,25,10,4,25", (0.492, 0.287)),
        ("generic", "study;estimate;se;n\nA;1.250;300;1.200", (1250, 300)),
        ("correlation", "slab,ri,ni\nA,.5,28", (0.549, 0.2)),
        ("proportion", "slab,xi,mi\nA,10,10", (0, 0.447)),
        ("rate", "slab,xi,ti\nA,4,4", (0, 0.5)),
    ],
)
def test_usual_column_names(measure, text, expected):
    assert read(text, MEASURES[measure])[0][1:] == pytest.approx(expected, abs=5e-4)


def test_the_treatment_group_is_asked_for_and_other_columns_can_be_mapped():
    text = "study,m_a,sd_a,n_a,m_b,sd_b,n_b\nA,12,4,25,10,4,25"
    with pytest.raises(InputError, match="which group is the treatment: 'a' or 'b'"):
        read(text)
    assert read(text, treatment="b")[0][1] == pytest.approx(-0.492, abs=5e-4)
    assert read("study,foo,bar\nA,1,2", mapping={"foo": "estimate", "bar": "se"}) == [("A", 1, 2)]


def test_columns_named_as_times_are_paired():
    with pytest.raises(InputError, match="needs r"):
        read("study,Pre M,Pre SD,Pre N,Post M,Post SD,Post N\nA,10,4,25,12,4,25", treatment="post")


MIXED = """study,year,result,n1,n2,mean1,sd1,mean2,sd2,g,se,same_sample,\
sample_correlation,events1,events2,weight,notes,curve,estimate
=1+1,2001,t(38) = -2.50,20,20,,,,,,,,,,,0.5,@home,,
Arms,,,20,20,11,2,10,2,,,x,,,,,,,
Arms b,,,20,20,13,2,10,2,,,x,,,,,,,
Outcomes,,,,,,,,,0.2,0.1,y,0.5,,,,,,
Outcomes b,,,,,,,,,1.125,0.2,y,,,,,,,
Counts,,,50,50,,,,,,,,,30,20,,"'=two
lines",,
Curve,,,,,,,,,,1,,,,,,,-2:-2 -1:-.5 0:0 1:-.6 2:-3,0
"""


@pytest.mark.parametrize("write", [export.as_csv, export.as_excel])
def test_an_export_reads_back_unchanged(write):
    model = Model.of("smd")
    with pytest.raises(TableError, match="convert_from"):
        read(MIXED)
    entries = read_studies(MIXED.encode(), SMD, Options(convert=True))
    assert [len(entry.results) for entry in entries] == [1, 2, 2, 1, 1]
    chain = replay(model, [entry.study(SMD) for entry in entries])
    file = write(exported(entries, chain))
    again = read_studies(file, SMD)
    assert [entry.study(SMD) for entry in again] == list(chain.studies)
    assert exported(again, chain) == exported(entries, chain)
    table = (pd.read_csv if write is export.as_csv else pd.read_excel)(io.BytesIO(file))
    assert list(table["vi"]) == pytest.approx([study.likelihood.se**2 for study in chain.studies])
    with pytest.raises(TableError):
        read_studies(file, MEASURES["correlation"])


def test_exported_text_never_runs_as_a_formula():
    entries = [Entry("=SUM(A1)", ({"estimate": "-1", "se": "1"},), notes="+cmd")]
    rows = exported(entries, replay(Model.of("smd"), [entries[0].study(SMD)]))
    assert b"'=SUM(A1),-1," in export.as_csv(rows)
    assert b"'+cmd" in export.as_csv(rows)
    cell = openpyxl.load_workbook(io.BytesIO(export.as_excel(rows))).active["A2"]
    assert (cell.value, cell.data_type) == ("=SUM(A1)", "s")


@pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)
def test_every_template_reads(measure):
    rows = export.template(measure)
    own = [row | {"study": f"Trial {number}"} for number, row in enumerate(rows)]
    assert len(read(export.as_excel([*rows, *own]), measure)) == len(rows)
    with pytest.raises(InputError, match="only the template's examples"):
        read(export.as_excel(rows), measure)
    with pytest.raises(TableError, match="Replace the example's label"):
        read(export.as_csv([rows[-1] | {"se": 0.25}]), measure)


@pytest.mark.parametrize(
    ("name", "measure", "count", "expected", "digits"),
    [
        ("luck.csv", "smd", 6, (0.837, 0.152), 3),
        ("towels.csv", "odds-ratio", 7, (0.2263, 0.0789), 4),
        ("ego-depletion.csv", "smd", 150, (0.354, 0.021), 3),
        ("power-pose.csv", "smd", 6, (0.222, 0.061), 3),
        ("tempting-fate-site-results.csv", "smd", 38, (0.2333, 0.0298), 4),
    ],
)
def test_real_tables_give_their_known_results(name, measure, count, expected, digits):
    model = Model.of(measure, rule="common-effect", prior="flat")
    entries = read_studies(shared_data(name).read_bytes(), model.measure)
    effect = replay(model, [entry.study(model.measure) for entry in entries]).effects[count - 1]
    assert effect[:2] == pytest.approx(expected, abs=0.5 * 10**-digits)


def exported(entries, chain):
    return export.chain_rows([(e, e.convert(chain.model.measure)) for e in entries], chain)
