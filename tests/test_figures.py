"""The forest plot and the files that a journal takes."""

import io
import json
import re
from dataclasses import replace
from functools import partial
from itertools import combinations

import pytest
from PIL import Image
from pypdf import PdfReader

from ppcore.checks import subgroups
from ppcore.checks.bias import Funnel
from ppcore.errors import InputError
from ppcore.measures import MEASURES
from ppcore.models.fits.robust import assumptions
from ppcore.models.rules import RULES
from tests.papers import AWKWARD, BCG_TRIALS, NASTY, SCRIPTS, analysis_of, counts, entry, texts_of
from tests.support import need
from ui.charts import checks, images
from ui.publishing import typesetting
from ui.publishing.files import figure_file, points
from ui.publishing.forest import MOST_STUDIES, Kind, Options, forest
from ui.publishing.forest_layout import forest_pages, forest_svg
from ui.publishing.paragraphs import paragraphs
from ui.publishing.svg import taken_apart
from ui.text.numbers import percent, shown
from ui.text.wording import in_words

CLASSICAL = [replace(each, exact=False) for each in BCG_TRIALS]
MEANS = {"mean1": "12.0", "sd1": 4.123456789, "n1": 25, "mean2": -10, "sd2": 4, "n2": 25}
LABELS = (*SCRIPTS, "W" * 300, "A long label of many words " * 9, NASTY)


def said(analysis, width=496, **options):
    return texts_of(forest_svg(forest(analysis, Options(**options)), width))


def row_of(texts, label, cells):
    return texts[(start := texts.index(label) + 1) : start + cells]


def test_it_prints_what_metafor_does():
    """forest(rma(measure = "RR", ..., data = dat.bcg), atransf = exp), in metafor 3.8.1."""
    analysis = analysis_of(CLASSICAL, "risk-ratio")
    texts = said(analysis)
    assert row_of(texts, "Aronson 1948", 6) == [
        *("4", "123", "11", "139", "0.41 [0.13, 1.26]"),
        f"{analysis.chain.shares[0]:.1%}",
    ]
    assert row_of(texts, "Madras 1980", 5)[-1] == "1.01 [0.89, 1.14]"
    assert row_of(texts, "Average", 5) == ["1065", "191064", "1510", "166283", "0.49 [0.34, 0.71]"]
    assert "I² = 92%, Q = 152.2, df = 12" in " ".join(texts)
    assert {"Prediction interval", "Risk ratio (log scale)", "Below 1", "Above 1"} < set(texts)


def test_the_marks_stand_at_their_numbers():
    svg = forest_svg(forest(analysis_of(CLASSICAL[:2], "risk-ratio")), 496).decode()
    tenth, one = (
        float(re.search(rf'x="([\d.]+)"[^>]*"middle"[^>]*>{t}<', svg)[1]) for t in (0.1, 1)
    )
    lines = re.findall(r'<line x1="([\d.]+)" y1="([\d.]+)" x2="([\d.]+)" y2="\2"', svg)
    spans = [[10 ** ((float(x) - one) / (one - tenth)) for x in line[::2]] for line in lines]
    assert pytest.approx([0.1343, 1.2574], rel=0.002) in spans  # escalc's, for the first study


def test_subgroups_are_chains_of_their_own():
    """rma(estimate, sei = se, mods = ~ alloc, method = "FE") on a REML fit of each subgroup."""
    analysis = analysis_of(CLASSICAL, "risk-ratio")
    test = subgroups.difference(subgroups.split(analysis.chain, "Allocation"))
    assert test == pytest.approx((1.8614, 2, 0.3943), abs=1e-4)
    plot = forest(analysis, Options(subgroups="Allocation"))
    alone = forest(analysis_of([CLASSICAL[2], CLASSICAL[7]], "risk-ratio"))
    heading, _, _, average, _ = plot.blocks[1]
    assert (heading.label, average.shown) == ("Allocation: alternate", alone.blocks[-1][0].shown)


def test_a_rule_that_adjusts_has_both_diamonds_and_both_figures():
    analysis = analysis_of(CLASSICAL, "risk-ratio", rule="robust")
    chain, texts, written = analysis.chain, said(analysis), paragraphs(analysis)
    assert row_of(texts, "Average, as reported", 1) == ["0.49 [0.34, 0.71]"]
    assert row_of(texts, "Average, robust", 5)[-1] == str(shown(chain.effect, chain.model))
    assert f"publication bias: {percent(chain.prob_biased)}" in " ".join(texts)
    for figure in (
        in_words(chain.effect, chain.model, 0.95),
        "0.34 to 0.71",
        f"bias is put at {percent(chain.prob_biased)}",
    ):
        assert figure in written.results
    for prior in ("student-t(3, 0, 0.3)", "normal(0, 1.8)", "half-normal(0.3)", "normal(0, 2)"):
        assert prior in written.methods
    for constant in (
        f"a {assumptions.OUTLIER_SHARE} chance of being an outlier",
        f"{assumptions.OUTLIER_WIDTH} times",
        f"{assumptions.SMALL_STUDY} for larger effects",
        f"{assumptions.EACH_SELECTION * assumptions.STRENGTHS:.2f} for selection",
    ):
        assert constant in written.methods


def test_studies_can_be_split_by_where_they_come_from():
    entries = [replace(CLASSICAL[0], publication="preregistered"), *CLASSICAL[1:3]]
    analysis = analysis_of(entries, "risk-ratio", rule="robust")
    assert "publication: preregistered" in said(analysis, subgroups="publication")
    assert "the 2 published studies, and not the 1 preregistered" in paragraphs(analysis).methods


def test_each_cumulative_row_is_the_chain_so_far():
    plot = forest(analysis_of(CLASSICAL, "risk-ratio"), Options(cumulative=True))
    early = forest(analysis_of(CLASSICAL[:4], "risk-ratio")).blocks[-1][0]
    assert plot.rows[3].label == "+ Rosenthal 1960"
    assert plot.rows[3].shown[:3] == pytest.approx(early.shown[:3], rel=1e-3)


def test_awkward_studies_say_what_they_are():
    texts = said(analysis_of(AWKWARD, "odds-ratio"))
    assert row_of(texts, "One-sided", 5)[-1].startswith("at most ")
    assert row_of(texts, "No events", 6)[-2:] == ["Not estimable", "0.0%"]
    assert row_of(texts, "Two arms", 6) == ["3", "50", "9", "50", "5", "48"]
    assert row_of(texts, "(× 0) No weight", 6)[-1] == "0.0%"
    assert "* (× 0.5) Flipped" in texts
    assert row_of(texts, "Average", 4) == ["65", "428", "64", "372"]


def test_typed_digits_are_kept_and_small_units_get_more_decimals():
    assert row_of(said(analysis_of([entry("A", MEANS)], "smd")), "A", 4) == [
        "12.0",
        "4.123",
        "25",
        "−10",
    ]
    tiny = analysis_of([entry("A", {"estimate": 0.0012, "se": 0.0004})], "generic", surprising=0.01)
    assert row_of(said(tiny), "A", 1) == ["0.0012 [0.0004, 0.0020]"]


def test_an_interval_that_is_cut_off_has_an_arrow():
    analysis = analysis_of(CLASSICAL[:1], "risk-ratio", rule="common-effect")

    def triangles(limits):
        svg = forest_svg(forest(analysis, Options(favours=("", ""), limits=limits)), 496).decode()
        return sum(len(each.split()) == 3 for each in re.findall(r'points="(.*?)"', svg))

    assert [triangles(each) for each in ((0.01, 10), (0.3, 10), (0.3, 1))] == [0, 2, 4]


@pytest.mark.parametrize("width", [points(85), points(175)])
def test_no_text_overprints_or_leaves_the_page(width):
    entries = [entry(label, MEANS, characteristics={"Lab": label}) for label in LABELS]
    options = Options(subgroups="Lab", favours=(LABELS[3], LABELS[4]))
    parts = taken_apart(forest_svg(forest(analysis_of(entries, "smd"), options), width))
    source = """#context [#metadata(data.map(t => measure(
        lettering(t.text, size: t.size * 1pt, weight: t.weight)).width.pt())) <widths>]"""
    typeset = typesetting.compiler(source, parts["texts"]).query("<widths>", "value", True)
    boxes = []
    for text, across in zip(parts["texts"], json.loads(typeset), strict=True):
        left = text["x"] - text["anchor"] * across
        boxes.append((left, left + across, text["y"] - text["size"], text["y"], text["text"]))
    assert [b for b in boxes if b[0] < 0 or b[1] > width or b[3] > parts["height"]] == []
    assert [
        (a, b)
        for a, b in combinations(boxes, 2)
        if a[0] < b[1] and b[0] < a[1] and a[2] < b[3] and b[2] < a[3]
    ] == []


@pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)
def test_every_measure_and_rule_is_drawn_and_described(measure):
    printed = (measure.scale.to_display([y, y - 0.2, y + 0.2]) for y in (0.25, 0.4))
    entries = [
        entry(f"S{place}", dict(zip(("estimate", "lower", "upper"), three, strict=True)))
        for place, three in enumerate(printed)
    ]
    units = {} if measure.defaults else {"surprising": 5}
    for rule in (RULES[name] for name in ("robust", "random-effects", "common-effect", "gamma")):
        if rule.suits(measure) and (measure.scale is rule.scale or not rule.refits):
            analysis = analysis_of(entries, measure.name, 0.8, rule.name, **units)
            text = " ".join([*said(analysis), *said(analysis, cumulative=True)])
            text += str(paragraphs(analysis))
            assert not re.search(r"\bnan\b|None|95%", text)
            assert ("rediction interval" in text) == rule.effects_differ
            assert ("Above" in text) == measure.compares


def test_an_improper_chain_has_no_diamond():
    analysis = analysis_of([entry("A", MEANS)], "mean-difference", prior="flat")
    texts = said(analysis)
    assert row_of(texts, "Average", 4) == ["25", "25", "Not estimable", "–"]
    assert "Diamond" not in " ".join(texts)
    assert "no proper posterior" in paragraphs(analysis).results


@pytest.mark.parametrize(
    ("count", "measure", "options", "message"),
    [
        (0, "odds-ratio", {}, "at least one study"),
        (MOST_STUDIES + 1, "odds-ratio", {}, "up to 500 studies"),
        (2, "odds-ratio", {"limits": (0, 2)}, "above 0"),
        (2, "odds-ratio", {"limits": (3, 2)}, "lower to a higher"),
        (2, "odds-ratio", {"limits": (1, float("nan"))}, "lower to a higher"),
        (2, "odds-ratio", {"subgroups": "Lab"}, "There are: Site"),
        (21, "odds-ratio", {"subgroups": "Site"}, "from 2 to 20"),
        (2, "proportion", {"favours": ("a", "b")}, "no sides"),
    ],
)
def test_what_cannot_be_drawn_is_refused(count, measure, options, message):
    cells = counts(3, 9, 4, 9) if measure == "odds-ratio" else {"events": 3, "n": 9}
    entries = [
        entry("S", cells, exact=False, characteristics={"Site": str(i)}) for i in range(count)
    ]
    with pytest.raises(InputError, match=message):
        forest(analysis_of(entries, measure, rule="common-effect"), Options(**options))


def test_pages_hold_every_study_once():
    plot = forest(analysis_of([entry(f"S{i}", MEANS) for i in range(150)], "smd"))
    pages = forest_pages(plot, 482, 660)
    labels = [text for page in pages for text in texts_of(page) if re.fullmatch(r"S\d+", text)]
    assert labels == [row.label for row in plot.rows if row.kind is Kind.STUDY]
    assert max(taken_apart(page)["height"] for page in pages) <= 660


@pytest.fixture(params=["forest", "funnel"])
def drawing(request):
    analysis = analysis_of(CLASSICAL, "risk-ratio")
    if request.param == "forest":
        return partial(forest_svg, forest(analysis))
    return partial(images.for_print, checks.funnel_plot(analysis.chain, Funnel(analysis.chain)))


def test_the_files_have_a_journals_width_real_text_and_no_colour(drawing):
    svg = figure_file(drawing, "svg", 1)
    assert b'width="240.94pt"' in svg
    assert any(text.startswith("Risk ratio") for text in texts_of(svg))
    (page,) = PdfReader(io.BytesIO(figure_file(drawing, "pdf", 2))).pages
    assert float(page.mediabox.width) == pytest.approx(points(175), abs=0.01)
    assert "Risk ratio" in page.extract_text()
    png = Image.open(io.BytesIO(figure_file(drawing, "png", 1)))
    assert (png.width, round(png.info["dpi"][0])) == (1004, 300)
    assert all(red == green == blue for _, (red, green, blue) in png.getcolors())


def test_users_text_stays_text_in_any_script():
    need(not typesetting.lacking_fonts(SCRIPTS), "fonts for Chinese, Korean and Thai")
    entries = [entry(label, MEANS) for label in (*SCRIPTS, "<b>#x $", "a\uffffb")]
    draw = partial(forest_svg, forest(analysis_of(entries, "smd")))
    (page,) = PdfReader(io.BytesIO(figure_file(draw, "pdf"))).pages
    for label in (*SCRIPTS, "<b>#x $", "a b"):
        assert label in texts_of(figure_file(draw, "svg"))
        assert label.replace(" ", "") in "".join(page.extract_text().split())


def test_a_lack_of_fonts_is_said(monkeypatch):
    monkeypatch.setattr(typesetting, "_fonts", partial(typesetting.typst.Fonts, False))
    assert "no font for 京" in typesetting.lacking_fonts(["Müller", "京"])
