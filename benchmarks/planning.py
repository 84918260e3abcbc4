"""Planning: what another study could change, and a trial that borrows its controls."""

from benchmarks.bench import SMD, Bench
from benchmarks.timing import Feature, Times, seconds
from ppcore import Model, replay
from ppcore.planning.conclusion import prospect
from ppcore.planning.historical_controls import Borrowing, Trial
from ppcore.planning.sample_size import Plan, Planner
from tests import live
from tests.priors import PLACEBO_ENTRIES, PLACEBO_PRIORS


def another_study(bench: Bench, size: int) -> Times:
    question = bench.question(size)

    def weigh() -> object:
        chain = replay(SMD, question.evidence)
        return prospect(chain, Planner(chain.passed_on(1).prior, Plan(SMD.measure)), 100)

    library = seconds(weigh, 3)
    bench.load("next_study?another=open", question)
    return Times(library, page=bench.slider("Inflation"))


def borrowed_controls(bench: Bench, size: int) -> Times:
    model = Model.of("proportion", **PLACEBO_PRIORS)
    question = bench.question(PLACEBO_ENTRIES, model)
    prior = replay(model, question.evidence).passed_on(1).prior
    trial = Trial(Plan(model.measure), size, size // 2, (0.25, 0.32))
    library = seconds(lambda: Borrowing(prior, trial), 5)
    bench.load("next_study?controls=open", question)
    design = {"Treated": size, "Controls": size // 2, "True treated proportion": 0.32}
    live.fill(bench.page, design)
    return Times(library, page=bench.slider("Inflation"))


FEATURES = (
    Feature("Whether another study is worth running, by slider", 60, "studies", another_study),
    Feature("A trial that borrows its controls, by slider", 100, "treated", borrowed_controls),
)
