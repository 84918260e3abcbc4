"""Predictive p-values findings and reports, through the library."""

import tempfile
from collections.abc import Callable
from functools import partial

from benchmarks.timing import RNG, estimates, report, seconds
from db.changes import Settings
from db.connection import Database
from db.question import Question
from db.store import Store
from ppcore import Model, Study, replay
from ppcore.checks.findings import findings
from ppcore.checks.p_values import predictive_p_value
from ppcore.checks.refitting import Null
from ui.report import content, formats

SMD = Model.of("smd")


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Database(f"sqlite:///{folder}/record.db"), "benchmark")
        for name, write in (("HTML", formats.as_html), ("PDF", formats.as_pdf)):
            question = store.register(Settings("Reported", SMD), estimates(60))
            report(
                f"Library: report as {name}, 60 studies",
                seconds(partial(_write, write, question), 1),
                "5 s",
            )
    for count, target in ((60, "300 ms"), (1000, "")):
        _time([entry.study(SMD.measure) for entry in estimates(count)], target)


def _write(write: Callable[[list[content.Block]], bytes], question: Question) -> bytes:
    return write(content.report(question))


def _time(studies: list[Study], target: str) -> None:
    def test() -> object:
        return predictive_p_value(replay(SMD, studies), Null("effect", ">=", 0), "cdf", 10_000, RNG)

    name = f"{len(studies):,} studies"
    report(f"Library: 10,000 predictive replicates, CDF statistic, {name}", seconds(test), target)
    report(f"Library: all findings, {name}", seconds(lambda: findings(replay(SMD, studies))))
