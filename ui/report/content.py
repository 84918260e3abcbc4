"""What the report says. It uses the pages' own calculations, words and charts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from db.audit import audit_lock
from db.question import Question
from ppcore import __version__
from ppcore.chain import Chain
from ppcore.checks import calibration, comparison, sensitivity
from ppcore.checks.bias import Funnel
from ppcore.checks.findings import findings
from ppcore.models.rules import main_rules
from ui.charts import Figure, checks
from ui.charts.chain_plot import chain_plot
from ui.charts.densities import link_plot
from ui.charts.intervals import interval_plot
from ui.text import audit_text, wording
from ui.text.chain_text import (
    averages,
    finding_lines,
    key_figures,
    link_table,
    model_line,
    order_note,
)
from ui.text.history import history_rows, study_names
from ui.text.numbers import all_shown, cell
from ui.what_if import chain_of

_SOURCES = (
    "Brand, Ounsley, van der Post and Morgan (2019). Cumulative science via Bayesian posterior "
    "passing: an introduction. Meta-Psychology 3. doi:10.15626/MP.2017.840",
    "Röver (2020). Bayesian random-effects meta-analysis using the bayesmeta R package. Journal of "
    "Statistical Software 93(6).",
)


class Block(NamedTuple):
    """`kind` is title, heading, text, figure or table. All text is plain."""

    kind: str
    text: str = ""
    figure: Figure | None = None
    rows: Sequence[Mapping[str, str]] = ()


def figures(chain: Chain) -> dict[str, Figure]:
    """Return the report's charts by caption."""
    if not len(chain):
        return {}
    found = {"The chain": chain_plot(chain), "The last link": link_plot(chain, len(chain) - 1)}
    if chain.effect is None or not len(chain.counted):
        return found
    others = {
        rule: comparison.under_rule(chain, rule)
        for rule in (chain.model.rule, *main_rules(chain.model.measure))
    }
    measure, intervals = chain.model.measure, "Medians with 95% credible intervals."
    found["The average under each rule"] = interval_plot(
        averages(others), measure, "Each rule.", chain.model.rule.label
    )._replace(footnote=intervals)
    found["Each study against its prediction"] = checks.prediction_plot(
        chain, calibration.conflicts(chain)
    )
    priors = sensitivity.other_priors(chain, sensitivity.notable_effect(chain))
    rows = all_shown(priors, chain.model)
    found["The average under other priors"] = interval_plot(
        rows, measure, "Other priors.", "As saved"
    )._replace(footnote=intervals)
    if measure.compares and not (funnel := Funnel(chain)).why_not():
        found["Funnel plot"] = checks.funnel_plot(chain, funnel)
    return found


def report(question: Question, blind: bool = False) -> list[Block]:
    """A `blind` report leaves out who made each entry, and the lab's notes."""
    chain, settings = chain_of(question), question.settings
    blocks = [Block("title", settings.title)]

    def section(heading: str, *texts: str | None) -> None:
        blocks.extend([Block("heading", heading), *(Block("text", text) for text in texts if text)])

    def table(rows: Sequence[Mapping[str, str]]) -> None:
        blocks.extend([Block("table", rows=rows)] if rows else [])

    charts = [Block("figure", caption, figure) for caption, figure in figures(chain).items()]
    stamp = (
        f"Version {question.version}, fingerprint {question.fingerprint}. Posterior Passing "
        f"{__version__}."
    )
    blocks.append(
        Block("text", f"{stamp} Blinded: authors and notes are left out." if blind else stamp)
    )
    section("Answer", wording.answer(chain, settings), *_key_figures(chain), order_note(chain))
    blocks += charts[:3]
    section("Methods", *_methods(question, chain))
    section("Links")
    table(link_table(chain))
    section(
        "Checks",
        *finding_lines(findings(chain, question.all_evidence)),
        *(wording.bayes_factors(chain) if len(chain) else ()),
    )
    blocks += charts[3:]
    for lock in question.locks.values():
        audited = audit_lock(question, lock)
        facts = (
            f"{name}: {fact.text}"
            for name, fact in audit_text.lock_facts(question, audited).items()
        )
        section(f"The prior locked at version {lock.id}", *facts, lock.paragraph)
        table(
            [
                {
                    "Study": label,
                    "With the locked prior": cell(locked, chain.model),
                    audit_text.WITHOUT_IT: cell(alone, chain.model),
                }
                for label, locked, alone in audit_text.readings(question, audited.users)
            ]
        )
    section("For a reviewer", *audit_text.cautions(question), wording.WHAT_A_RECORD_CANNOT_PROVE)
    section("Studies as entered")
    names = study_names(question.studies.values())
    table(
        [
            {
                "Study": names[study.id],
                "Entered": " | ".join(study.entry.as_typed()),
                "Source": study.entry.source,
                **({} if blind else {"Notes": study.entry.notes}),
            }
            for study in question.studies.values()
        ]
    )
    section("History")
    table(history_rows(question, blind))
    section("References", *_SOURCES)
    return blocks


def _key_figures(chain: Chain) -> list[str]:
    figures = key_figures(chain).items()
    return [f"{name}: {figure}. {wording.meaning(name, chain)}" for name, figure in figures]


def _methods(question: Question, chain: Chain) -> list[str | None]:
    model, settings = chain.model, question.settings
    forms = sorted({study.stored.form for study in question.included})
    return [
        settings.inclusion and f"Inclusion rule: {settings.inclusion}",
        settings.positive and f"A positive effect means: {settings.positive}",
        f"Each study was reduced to the likelihood of its {model.measure.analysis_noun}"
        + (f", from these forms of result: {', '.join(forms)}." if forms else ".")
        + " Each posterior was passed on as the prior of the next study (Brand et al. 2019). "
        + f"{model.rule.meaning} {model.rule.source}".strip(),
        f"{model_line(chain.model)}. {settings.prior_source}",
        "Results are posterior medians with central 95% credible intervals. The chain is computed "
        "from the likelihoods by quadrature, with no sampling.",
    ]
