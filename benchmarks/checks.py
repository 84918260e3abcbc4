"""Predictive p-values and findings, through the library."""

from benchmarks.timing import RNG, estimates, report, seconds
from ppcore import Model, Study, replay
from ppcore.checks.findings import findings
from ppcore.checks.p_values import predictive_p_value
from ppcore.checks.refitting import Null

SMD = Model.of("smd")


def run() -> None:
    for count, target in ((60, "300 ms"), (1000, "")):
        _time([entry.study(SMD.measure) for entry in estimates(count)], target)


def _time(studies: list[Study], target: str) -> None:
    def test() -> object:
        return predictive_p_value(replay(SMD, studies), Null("effect", ">=", 0), "cdf", 10_000, RNG)

    name = f"{len(studies):,} studies"
    report(f"Library: 10,000 predictive replicates, CDF statistic, {name}", seconds(test), target)
    report(f"Library: all findings, {name}", seconds(lambda: findings(replay(SMD, studies))))
