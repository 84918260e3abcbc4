"""Files as spreadsheets save them: encodings, merged cells, errors and hidden rows."""

import io
import random

import openpyxl
import pytest
import xlsxwriter
from odf import opendocument, table, text

from ppcore import InputError
from ppcore.draws.files import DrawFiles
from ppcore.measures import MEASURES
from ppcore.tables.sheets import decoded
from ppcore.tables.studies import open_table, read_studies
from tests.data import prepared, rows_of

NAMES = "Müller García Sørensen Åberg Šimek O’Brien Lévêque Núñez Weiß Çelik João Œuvre É Lee"
VALUES = ["–0.3", "0.2", "0.4 ± 0.1", "1.2–3", "—", "1\xa0200", "5 µg", "“x”"]
STUDIES = [
    ["study", "estimate", "se", "flip"],
    ["A", 0.1, 0.2, "yes"],
    ["B", 0.3, 0.2],
    ["C", 0.5, 0.2],
]
PEOPLE = [["arm", "y", "other"], ["a", 1, 0], [None, 2, 0], ["b", 4, 0], [None, 8, 0]]


@pytest.mark.parametrize(
    "encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
)
def test_short_files_with_a_few_accents_keep_every_character(encoding):
    rng = random.Random(1)
    for _ in range(200):
        rows = [[rng.choice(NAMES.split()), rng.choice(VALUES)] for _ in range(rng.randint(1, 4))]
        typed = "\r\n".join(map(rng.choice(",;\t").join, [["study", "result"], *rows]))
        assert decoded(typed.encode(encoding)) == typed


def test_an_accent_far_down_a_file_is_read():
    typed = "arm,y\n" + "a,1\n" * 100_000 + "é,2\n"
    assert {decoded(typed.encode(each)) for each in ("cp1252", "utf-8")} == {typed}


def xlsx(rows, merged=(), hidden=(), **cells):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    for cells_merged in merged:
        book.active.merge_cells(cells_merged)
    for number in hidden:
        book.active.row_dimensions[number].hidden = True
    book.save(file)
    return file.getvalue()


def estimates(data):
    smd = MEASURES["smd"]
    return [entry.convert(smd).normal.estimate for entry in read_studies(data, smd)]


def test_a_merged_cell_holds_for_each_of_its_rows():
    assert estimates(xlsx(STUDIES, ["D2:D3"])) == [-0.1, -0.3, 0.5]
    assert estimates(xlsx(STUDIES, ["D2:D3"], hidden=[2])) == [-0.3, 0.5]
    cells = rows_of(xlsx(PEOPLE, ["A2:A3", "A4:A5"]), effect=[("arm", "a")]).cells()
    assert [cell.mean for cell in cells] == [1.5, 6]


def test_a_row_two_cells_high_and_a_merged_title_add_no_study():
    rows = [["My review"], [], *STUDIES[:2], [], STUDIES[2]]
    assert estimates(xlsx(rows, ["A1:D2", "A4:A5", "B4:B5", "C4:C5", "D4:D5"])) == [-0.1, 0.3]


@pytest.mark.parametrize("broken", ["#N/A", "#DIV/0!", "#NAME?", "=1+1"])
def test_a_cell_with_no_value_is_a_fault_only_where_it_is_used(broken):
    with pytest.raises(InputError, match="Row 3, column 'flip': The cell holds"):
        estimates(xlsx(STUDIES, D3=broken))
    with pytest.raises(InputError, match="Row 3, column 'y': The cell holds"):
        prepared(xlsx(PEOPLE, B3=broken))
    with pytest.raises(InputError, match="Row 3, column 'arm': The cell holds"):
        prepared(xlsx(PEOPLE, A3=broken), effect=[("arm", "a", "b")])
    with pytest.raises(InputError, match="Row 3, column 'y': The cell holds"):
        DrawFiles([xlsx(PEOPLE, B3=broken)]).draws("y")
    assert rows_of(xlsx(PEOPLE, C3=broken)).outcome.tolist() == [1, 2, 4, 8]


def test_an_error_can_be_listed_as_a_missing_code():
    assert rows_of(xlsx(PEOPLE, B3="#N/A"), missing=("#N/A",)).outcome.tolist() == [1, 4, 8]


def test_a_zero_that_stands_in_for_a_formulas_value_is_not_a_value():
    def written(*value):
        with xlsxwriter.Workbook(file := io.BytesIO()) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["y", 1, 2])
            sheet.write_formula(3, 0, "=A2+A3", None, *value)
        return file.getvalue()

    assert rows_of(written(3)).outcome.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"Row 4, column 'y': .* no saved value"):
        prepared(written())


def test_every_reader_leaves_hidden_rows_out_and_says_so():
    assert estimates(xlsx(STUDIES, hidden=[3, 9])) == [-0.1, 0.5]
    assert open_table(xlsx(STUDIES, hidden=[3, 9])).notes[0].startswith("Row 3 is hidden")
    assert open_table(xlsx(STUDIES)).notes == ()
    data = xlsx(PEOPLE, hidden=[2, 4])
    assert rows_of(data).outcome.tolist() == [2, 8]
    assert DrawFiles([data]).draws("y").tolist() == [[2, 8]]
    assert "rows 2, 4" in prepared(data).doubts[0]
    assert "rows 2, 4" in DrawFiles([data]).notes[0]
    with pytest.raises(InputError, match="3 rows are hidden"):
        open_table(xlsx(STUDIES, hidden=[2, 3, 4]))


def test_the_same_holds_in_ods():
    def cell(value, **more):
        made = table.TableCell(valuetype="string", **more)
        made.addElement(text.P(text=value))
        return made

    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="One")
    for cells, options in (
        ([cell("study"), cell("flip"), cell("se")], {}),
        ([table.TableCell(numbercolumnsrepeated=3)], {"numberrowsrepeated": 2}),
        ([cell("A"), cell("yes", numberrowsspanned=2), table.TableCell(formula="of:=1")], {}),
        ([cell("B"), table.CoveredTableCell(), cell("#N/A", formula="of:=NA()")], {}),
        ([cell("C"), cell("no"), cell("1")], {"visibility": "filter"}),
    ):
        sheet.addElement(row := table.TableRow(**options))
        for each in cells:
            row.addElement(each)
    book.spreadsheet.addElement(sheet)
    book.save(file := io.BytesIO())
    read = open_table(file.getvalue())
    assert read.rows == [(4, ["A", "yes", "#NO SAVED VALUE!"]), (5, ["B", "yes", "#N/A!"])]
    assert read.notes[0].startswith("Row 6 is hidden")


def test_notes_beside_the_data_and_headings_above_its_names_are_passed_over():
    book = openpyxl.load_workbook(io.BytesIO(xlsx([["Design", None, "Results"], *PEOPLE])))
    book.create_sheet("Notes", 0).append(["Collected in spring"])
    book.save(file := io.BytesIO())
    assert rows_of(file.getvalue()).outcome.tolist() == [1, 2, 4, 8]


def test_an_infinite_first_draw_is_not_taken_for_the_columns_name():
    with pytest.raises(InputError, match="Row 2, column 'mu'"):
        DrawFiles([b"mu\ninf\n0.1\n0.2\n"]).draws("mu")


def test_a_sheet_cannot_be_named_in_a_text_file():
    with pytest.raises(InputError, match="only a workbook has sheets"):
        open_table(b"study,estimate,se\nA,1,1", "Sheet1")
