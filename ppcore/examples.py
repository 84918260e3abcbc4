"""Real literatures, entered from their published figures."""

from dataclasses import replace
from typing import NamedTuple

from ppcore.models.study import PREREGISTERED
from ppcore.reported.entries import Entry


class Example(NamedTuple):
    name: str
    teaser: str
    title: str
    positive: str
    inclusion: str
    measure: str
    entries: tuple[Entry, ...]
    rule: str = "random-effects"  # as in its publication


def _trials(source: str, rows: list[tuple[str, int, int, int, int, int]]) -> tuple[Entry, ...]:
    names = ("events1", "n1", "events2", "n2")
    return tuple(
        Entry(f"{who} {year}", (dict(zip(names, map(str, cells), strict=True)),), year, source)
        for who, year, *cells in rows
    )


def _estimates(source: str, rows: list[tuple[str, int, str, str]]) -> tuple[Entry, ...]:
    return tuple(
        Entry(f"{who} {year}", ({"estimate": estimate, "variance": variance},), year, source)
        for who, year, estimate, variance in rows
    )


TRANSPLANT = Example(
    "Transplant trials",
    "Six small studies of a drug against the rejection of children's liver transplants.",
    "Do interleukin-2 receptor antagonists prevent acute rejection in children's liver "
    "transplants?",
    "more acute rejections with the drug",
    "The controlled studies in the review by Crins et al. (2014), as analysed by Röver (2020).",
    "odds-ratio",
    _trials(
        "Counts from Crins, Röver, Goralczyk and Friede (2014), Pediatric Transplantation 18(8)",
        [
            ("Heffron", 2003, 14, 61, 15, 20),
            ("Gibelli", 2004, 16, 28, 19, 28),
            ("Schuller", 2005, 3, 18, 8, 12),
            ("Ganschow", 2005, 9, 54, 29, 54),
            ("Spada", 2006, 4, 36, 11, 36),
            ("Gras", 2008, 0, 50, 3, 34),
        ],
    ),
)
_LATITUDES = (44, 55, 44, 42, 42, 27, 33, 13, 19, 18, 33, 52, 13)
_ALLOCATIONS = dict.fromkeys((2, 7), "alternate") | dict.fromkeys((4, 6, 9, 10), "systematic")


def _placed(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
    """Add each BCG trial's distance from the equator, and how it assigned people."""
    return tuple(
        replace(
            entry,
            characteristics={"latitude": str(degrees), "allocation": _ALLOCATIONS.get(k, "random")},
        )
        for k, (entry, degrees) in enumerate(zip(entries, _LATITUDES, strict=True))
    )


BCG = Example(
    "BCG vaccine",
    "Thirteen large trials of a tuberculosis vaccine that disagree far beyond chance.",
    "Does the BCG vaccine prevent tuberculosis?",
    "more tuberculosis among the vaccinated",
    "The thirteen trials in the meta-analysis by Colditz et al. (1994).",
    "risk-ratio",
    _placed(
        _trials(
            "Counts from Colditz et al. (1994), JAMA 271(9), 698-702",
            [
                ("Aronson", 1948, 4, 123, 11, 139),
                ("Ferguson & Simes", 1949, 6, 306, 29, 303),
                ("Stein & Aronson", 1953, 180, 1541, 372, 1451),
                ("Rosenthal", 1960, 3, 231, 11, 220),
                ("Rosenthal", 1961, 17, 1716, 65, 1665),
                ("Coetzee & Berjak", 1968, 29, 7499, 45, 7277),
                ("Comstock & Webster", 1969, 5, 2498, 3, 2341),
                ("Frimodt-Møller", 1973, 33, 5069, 47, 5808),
                ("Vandiviere", 1973, 8, 2545, 10, 629),
                ("Comstock", 1974, 186, 50634, 141, 27338),
                ("Comstock", 1976, 27, 16913, 29, 17854),
                ("Hart & Sutherland", 1977, 62, 13598, 248, 12867),
                ("Madras", 1980, 505, 88391, 499, 88391),
            ],
        )
    ),
)
TEACHERS = Example(
    "Teachers' expectations",
    "Nineteen results on whether pupils' IQ rises when teachers expect it to.",
    "Do teachers' expectations raise their pupils' IQ scores?",
    "higher IQ scores for pupils whom teachers expected to bloom",
    "The results in the synthesis by Raudenbush (1984). The two from Pellegrini & Hicks come "
    "from one paper; they are kept apart here, as in the published analyses.",
    "smd",
    _estimates(
        "Figures from Raudenbush (1984), doi:10.1037/0022-0663.76.1.85, and Raudenbush and Bryk "
        "(1985), doi:10.3102/10769986010002075",
        [
            ("Flowers", 1966, "0.18", "0.0497"),
            ("Conn", 1968, "0.12", "0.0216"),
            ("Rosenthal & Jacobson", 1968, "0.30", "0.0193"),
            ("Evans & Rosenthal", 1969, "-0.06", "0.0106"),
            ("Claiborn", 1969, "-0.32", "0.0484"),
            ("Kester", 1969, "0.27", "0.0269"),
            ("Maxwell", 1970, "0.80", "0.0630"),
            ("Carter", 1970, "0.54", "0.0912"),
            ("Keshock", 1970, "-0.02", "0.0835"),
            ("Henrikson", 1970, "0.23", "0.0841"),
            ("Grieger", 1970, "-0.06", "0.0279"),
            ("Ginsburg", 1970, "-0.07", "0.0303"),
            ("Jose & Cody", 1971, "-0.14", "0.0279"),
            ("Fielder", 1971, "-0.02", "0.0106"),
            ("Fleming & Anttonen", 1971, "0.07", "0.0088"),
            ("Pellegrini & Hicks (tester aware)", 1972, "1.18", "0.1391"),
            ("Pellegrini & Hicks (tester blind)", 1972, "0.26", "0.1362"),
            ("Fine", 1972, "-0.18", "0.0253"),
            ("Rosenthal", 1974, "0.03", "0.0156"),
        ],
    ),
)
_MAGNESIUM = _trials(
    "Counts from Egger, Davey Smith and Altman (2001), Systematic Reviews in Health Care, ch. 18",
    [
        ("Morton", 1984, 1, 40, 2, 36),
        ("Rasmussen", 1986, 9, 135, 23, 135),
        ("Smith", 1986, 2, 200, 7, 200),
        ("Abraham", 1987, 1, 48, 1, 46),
        ("Feldstedt", 1988, 10, 150, 8, 148),
        ("Shechter", 1989, 1, 59, 9, 56),
        ("Ceremuzynski", 1989, 1, 25, 3, 23),
        ("Bertschat", 1989, 0, 22, 1, 21),
        ("Singh", 1990, 6, 76, 11, 75),
        ("Pereira", 1990, 1, 27, 7, 27),
        ("Shechter", 1991, 2, 89, 12, 80),
        ("Golf", 1991, 5, 23, 13, 33),
        ("Thøgersen", 1991, 4, 130, 8, 122),
        ("LIMIT-2", 1992, 90, 1159, 118, 1157),
        ("Shechter", 1995, 4, 107, 17, 108),
        ("ISIS-4", 1995, 2216, 29011, 2103, 29039),
    ],
)
MAGNESIUM = Example(
    "Magnesium",
    "Fifteen trials promised to halve deaths after a heart attack. Then a huge one found nothing.",
    "Does magnesium prevent death after a heart attack?",
    "more deaths with magnesium",
    "The sixteen trials listed by Egger, Davey Smith and Altman (2001). ISIS-4, with 58,050 "
    "patients, would have been reported whatever it found, so it counts as preregistered.",
    "odds-ratio",
    (*_MAGNESIUM[:-1], replace(_MAGNESIUM[-1], publication=PREREGISTERED)),
    "robust",
)
EXAMPLES = (TRANSPLANT, BCG, TEACHERS, MAGNESIUM)
