"""Paragraphs, Word and PDF reports, and the command and pages that hand them out."""

import io
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import docx
import pytest
from pypdf import PdfReader

import cli
from db.changes import Settings
from ppcore import Model, __version__
from tests.driver import App
from tests.papers import AWKWARD, BCG_TRIALS, NASTY, SCRIPTS, analysis_of, texts_of
from tests.support import ROOT, need
from ui.publishing import Analysis, typesetting
from ui.publishing.paragraphs import paragraphs
from ui.report import content, formats, pdf
from ui.report.content import Block
from ui.text import adjustment, wording
from ui.what_if import chain_of

TABLE = "study,events1,n1,events2,n2,region\nA,14,61,15,20,north\nB,4,36,11,36,south\n"


@pytest.fixture
def question(store):
    labels = (*SCRIPTS, NASTY, "W" * 300)
    entries = [
        replace(e, label=name, exact=False) for e, name in zip(BCG_TRIALS, labels, strict=False)
    ]
    return store.register(Settings(NASTY, Model.of("risk-ratio"), "more disease"), entries)


def test_the_paragraphs_hold_the_model_the_record_and_the_pages_numbers(question):
    chain = chain_of(question)
    methods, results, references = paragraphs(Analysis.of(question, chain))
    assert [
        p for p in (chain.model.rule.meaning, __version__, question.fingerprint) if p not in methods
    ] == []
    assert wording.in_words(chain.effect, chain.model, 0.95) in results
    assert "what-if" in paragraphs(Analysis.of(question, chain, is_what_if=True)).methods
    years = set(re.findall(r"[ (](20\d\d)\)", methods))
    assert years == {re.search(r"\((20\d\d)\)", each)[1] for each in references}


def test_the_methods_account_for_every_study():
    methods, results, _ = paragraphs(analysis_of(AWKWARD, "odds-ratio", inflation=2))
    for said in (
        "hypergeometric likelihood (Stijnen et al. 2010) for 3 studies",
        "standard error for 1 study",
        "discounted 1 study",
        "passed over 1 study",
        "no weight to 1 study",
        "normal(0, 4)",
        "half-normal(0.5)",
        "SD × 2",
    ):
        assert said in methods
    assert results.startswith("Across 4 studies")
    assert "fingerprint" not in methods
    assert "no result" in paragraphs(analysis_of([], "smd")).results


def test_word_and_pdf_have_the_whole_report_as_text(question):
    need(not typesetting.lacking_fonts(SCRIPTS), "fonts for Chinese, Korean and Thai")
    blocks = content.report(question)
    paper = docx.Document(io.BytesIO(formats.as_word(blocks)))
    said = [each.text for each in paper.paragraphs if each.text]
    assert said == [block.text for block in blocks if block.text]
    assert {NASTY, "Forest plot", *paragraphs(Analysis.of(question, chain_of(question)))[:2]} < set(
        said
    )
    assert set(adjustment.sentences(chain_of(question))) < set(said)
    assert len(paper.inline_shapes) == sum(bool(block.svg) for block in blocks)
    assert [c.text for c in paper.tables[0].column_cells(0)[1:]] == [
        e.label for e in question.entries
    ]
    pages = PdfReader(io.BytesIO(formats.as_pdf(blocks))).pages
    printed = "".join("".join(page.extract_text().split()) for page in pages)
    assert [label for label in (*SCRIPTS, NASTY) if "".join(label.split()) not in printed] == []


def test_a_long_pdf_is_set_in_parts_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(pdf, "_CELLS_IN_A_PART", 100)
    rows = [{"Study": f"S{number}", "Value": "W" * 200 * (number == 7)} for number in range(150)]
    blocks = [Block("title", "Long"), Block("table", rows=rows), Block("text", "End")]
    pages = [page.extract_text() for page in PdfReader(io.BytesIO(pdf.document(blocks))).pages]
    assert re.findall(r"S\d+", " ".join(pages)) == [row["Study"] for row in rows]
    assert [int(page.split()[-1]) for page in pages] == list(range(1, len(pages) + 1))
    assert (len(pages) > 3, "End" in pages[-1]) == (True, True)
    assert 0 < max(line.count("W") for line in pages[0].splitlines()) < 70


@pytest.fixture
def ppass(tmp_path, monkeypatch):
    (folder := tmp_path / "paper").mkdir()
    monkeypatch.chdir(folder)
    (folder / "in.csv").write_text(TABLE)
    return lambda words: cli.main(["chain", "in.csv", "--measure", "odds-ratio", *words.split()])


def test_the_command_writes_them_all(ppass):
    drawn = "--figure f.SVG --figure-columns 1 --subgroups region --favours Good Bad --axis 0.1 5"
    assert ppass(f"{drawn} --paragraphs p.txt --table t.csv --r-script a.R") == 0
    assert {"region: north", "Good", "Bad", "14/61 vs\u00a015/20"} < set(
        texts_of(Path("f.SVG").read_bytes())
    )
    assert "Across 2 studies" in Path("p.txt").read_text(encoding="utf-8")
    assert 'table_file <- "t.csv"' in Path("a.R").read_text(encoding="utf-8")


def test_a_stored_chain_is_drawn_and_reported(question, tmp_path):
    assert cli.main(["show", question.id, "--figure", str(tmp_path / "f.svg"), "--cumulative"]) == 0
    assert {"More disease", f"+ {SCRIPTS[1]}"} < set(texts_of((tmp_path / "f.svg").read_bytes()))
    assert cli.main(["report", question.id, "--out", str(tmp_path / "r.doc")]) == 2
    assert formats.writer_for(Path("r.DOCX")) is formats.as_word


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--figure f.jpg", ".svg, .pdf or .png"),
        ("--cumulative", "needs --figure"),
        ("--figure-columns 2", "needs --figure"),
        ("--r-script a.R --table t.xlsx", "--table FILE.csv"),
        ("--paragraphs p.docx", "plain text"),
        ("--table t.csv --r-script t.csv", "a name of its own"),
        ("--figure f.svg --table in.csv", "File exists"),
        ("--table t.csv --figure nowhere/f.svg", "Cannot write"),
        ("--table t.csv --figure f.svg --subgroups age", "There are: region"),
    ],
)
def test_a_refused_command_writes_nothing(ppass, capsys, words, message):
    assert ppass(words) == 2
    assert message in capsys.readouterr().err
    assert [each.name for each in Path().iterdir()] == ["in.csv"]


def test_nothing_that_draws_is_imported_until_it_is_asked_for():
    code = (
        "import sys, cli, ui.widgets.publishing;"
        "print({'typst', 'vl_convert', 'docx', 'pypdf'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "set()\n"


def test_the_page_offers_them_folded_away(store):
    question = store.register(
        Settings("BCG", Model.of("risk-ratio", rule="common-effect")), BCG_TRIALS[2:6]
    )
    app = App("chain", q=question.id)
    assert "Methods" not in app.text
    app.test.session_state["paper"] = True
    assert "**Methods**" in app.run().text
    for values, said in (
        ({"Subgroups": "Allocation"}, "Methods"),
        ({"Axis from": "0"}, "Give both ends"),
        ({"Axis to": "2"}, "each above 0"),
    ):
        app.test.session_state["paper"] = True
        assert said in app.set(values).text
