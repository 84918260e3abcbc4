"""Analyses for the tests of what goes into a paper."""

from dataclasses import replace
from xml.etree import ElementTree

from ppcore import Model, replay
from ppcore.examples import BCG
from ppcore.reported.entries import Entry
from ui.publishing import Analysis

SCRIPTS = ("张伟 2019", "김민수 2020", "สมชาย ใจดี 2018")
NASTY = '<script>#panic("x") $a$ *b* & </text> `c` "); quit(status = 3) #'
_ALLOCATION = [{"r": "random", "a": "alternate", "s": "systematic"}[c] for c in "rrarsrsarssrr"]
BCG_TRIALS = [
    replace(entry, characteristics={"Allocation": way})
    for entry, way in zip(BCG.entries, _ALLOCATION, strict=True)
]


def entry(label, *results, **about):
    cells = tuple({name: str(value) for name, value in each.items()} for each in results)
    return Entry(label, cells, **about)


def counts(events1, n1, events2, n2, **more):
    return {"events1": events1, "n1": n1, "events2": events2, "n2": n2, **more}


def analysis_of(entries, measure, level=0.95, rule="random-effects", **model):
    model = Model.of(measure, rule=rule, **model)
    converted = [(each, each.convert(model.measure)) for each in entries]
    return Analysis(replay(model, [e.study_with(c) for e, c in converted], level), converted)


def texts_of(svg):
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]


AWKWARD = [
    entry("One-sided", counts(0, 20, 5, 20)),
    entry("No events", counts(0, 20, 0, 20)),
    entry("Two arms", counts(3, 50, 9, 50), counts(5, 48, 9, 50)),
    entry("Flipped", counts(45, 210, 30, 200, flip="yes"), weight=0.5),
    entry("No weight", counts(1, 9, 1, 300), weight=0),
    entry("Plain", counts(12, 80, 20, 82), exact=False),
]
