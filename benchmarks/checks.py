"""The checks, and planning the next study."""

from collections.abc import Callable

from benchmarks.bench import RANDOM_SMD, SMD, Bench
from benchmarks.inputs import RNG, as_table, in_r
from benchmarks.timing import Feature, Times, seconds, seconds_in_r
from db.question import Question
from ppcore import Chain, replay
from ppcore.checks import sensitivity
from ppcore.checks.bias import Funnel
from ppcore.checks.bridge import bridge
from ppcore.checks.findings import findings
from ppcore.checks.p_values import predictive_p_value
from ppcore.models.replication import Null
from ppcore.planning.sample_size import Plan, Planner


def _timed(bench: Bench, question: Question, job: Callable[[Chain], object], screen: str) -> Times:
    """The library's time includes the replay."""
    library = seconds(lambda: job(replay(question.model, question.evidence)), 5)
    return Times(library, page=bench.load(screen, question))


def _in_metafor(question: Question, job: str) -> float:
    return seconds_in_r(
        in_r(question.entries),
        f"fit <- rma(estimate, sei = se); {job}",
        3 if len(question.entries) < 100 else 1,
    )


def all_findings(bench: Bench, size: int) -> Times:
    return _timed(bench, bench.question(size), findings, "checks?")


def p_value(bench: Bench, size: int) -> Times:
    def test(chain: Chain) -> object:
        return predictive_p_value(chain, Null("effect", ">=", 0), "cdf", 10_000, RNG)

    question = bench.question(size)
    command = bench.command("check", bench.file(as_table(question.entries)), "--measure", "smd")
    return _timed(bench, question, test, "checks?section=P-values")._replace(command=command)


def classical(bench: Bench, size: int) -> Times:
    question = bench.question(size, RANDOM_SMD)
    times = _timed(
        bench,
        question,
        lambda chain: (bridge(chain), chain.shrinkage),
        "checks?section=Classical view",
    )
    return times._replace(
        peers={"`rma`, `confint` and `blup`": _in_metafor(question, "confint(fit); blup(fit)")}
    )


def _left_out(bench: Bench, question: Question) -> Times:
    screen = "checks?section=Other choices&choice=Leave one out"
    return _timed(bench, question, sensitivity.left_out, screen)


def robust_leave_one_out(bench: Bench, size: int) -> Times:
    return _left_out(bench, bench.question(size))


def leave_one_out(bench: Bench, size: int) -> Times:
    question = bench.question(size, RANDOM_SMD)
    return _left_out(bench, question)._replace(
        peers={"`leave1out`": _in_metafor(question, "leave1out(fit)")} if size < 100 else {}
    )


def other_priors(bench: Bench, size: int) -> Times:
    screen = "checks?section=Other choices&choice=Priors"
    return _timed(
        bench, bench.question(size), lambda chain: sensitivity.other_priors(chain, 0.5), screen
    )


def tipping_point(bench: Bench, size: int) -> Times:
    screen = "checks?section=Other choices&choice=Weight"
    return _timed(
        bench, bench.question(size), lambda chain: sensitivity.weight_sweep(chain, 0), screen
    )


def bias(bench: Bench, size: int) -> Times:
    def tests(chain: Chain) -> object:
        funnel = Funnel(chain)
        return funnel.egger(), funnel.pet_peese(), funnel.selection()

    question = bench.question(size, RANDOM_SMD)
    peer = _in_metafor(question, "regtest(fit); selmodel(fit, 'stepfun', steps = 0.025)")
    times = _timed(bench, question, tests, "checks?section=Publication bias")
    return times._replace(peers={"`regtest` and `selmodel`": peer})


def planning(bench: Bench, size: int) -> Times:
    def plan(chain: Chain) -> object:
        prior = chain.passed_on(1).prior
        planner = Planner(prior, Plan(SMD.measure))
        return planner.outlook(100), planner.size_for(0.8)

    times = _timed(bench, bench.question(size), plan, "next_study?")
    return times._replace(page=bench.slider("Inflation"))


FEATURES = (
    Feature("All the findings", 60, "studies", all_findings),
    Feature("A p-value from 10,000 replicates", 60, "studies", p_value),
    Feature("The classical view, beside random effects", 60, "studies", classical),
    Feature("Leave one out", 60, "studies", robust_leave_one_out),
    Feature("The same, under random effects", 60, "studies", leave_one_out),
    Feature("Other priors", 60, "studies", other_priors),
    Feature("A tipping point", 60, "studies", tipping_point),
    Feature("Publication bias, beside random effects", 60, "studies", bias),
    Feature("Planning a sample, by slider", 60, "studies", planning),
)
