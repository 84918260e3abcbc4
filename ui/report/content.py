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
from ui.charts.images import as_svg
from ui.charts.intervals import interval_plot, steps_plot
from ui.charts.structure import figures as structure_figures
from ui.publishing import Analysis
from ui.publishing.files import points
from ui.publishing.forest import forest, why_no_forest
from ui.publishing.forest_layout import forest_pages
from ui.publishing.paragraphs import paragraphs
from ui.text import adjustment, audit_text, structure, wording
from ui.text.chain_text import (
    averages,
    finding_lines,
    key_figures,
    link_table,
    order_note,
)
from ui.text.history import history_rows, study_names
from ui.text.numbers import all_shown, cell
from ui.what_if import chain_of

TEXT_WIDTH = points(170)
_FIGURE_HEIGHT = points(235)  # leaves room on an A4 page for the caption


class Block(NamedTuple):
    """`kind` is title, heading, text, figure or table. All text is plain.

    A figure's `width` is its share of the page's.
    """

    kind: str
    text: str = ""
    svg: bytes = b""
    width: float = 0.85
    rows: Sequence[Mapping[str, str]] = ()

    @property
    def texts(self) -> list[str]:
        return [self.text, *(cell for row in self.rows for cell in row.values())]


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
    if steps := steps_plot(chain):
        found["From the studies as reported to the answer"] = steps._replace(footnote=intervals)
    found |= {f"The effect by {name}": each for name, each in structure_figures(chain).items()}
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
    analysis = Analysis.of(question, chain)
    blocks, written = [Block("title", settings.title)], paragraphs(analysis)

    def section(heading: str, *texts: str | None) -> None:
        blocks.extend([Block("heading", heading), *(Block("text", text) for text in texts if text)])

    def table(rows: Sequence[Mapping[str, str]]) -> None:
        blocks.extend([Block("table", rows=rows)] if rows else [])

    # The checks replay the chain, which takes most memory, so they come before any long table.
    found = finding_lines(findings(chain, question.all_evidence))
    charts = [
        Block("figure", caption, as_svg(figure)) for caption, figure in figures(chain).items()
    ]
    stamp = (
        f"Version {question.version}, fingerprint {question.fingerprint}. Posterior Passing "
        f"{__version__}."
    )
    blocks.append(
        Block("text", f"{stamp} Blinded: authors and notes are left out." if blind else stamp)
    )
    section(
        "Answer",
        wording.answer(chain, settings),
        *adjustment.sentences(chain),
        *_key_figures(chain),
        *structure.sentences(chain),
        order_note(chain),
    )
    blocks += charts[:3]
    section(
        "Methods",
        settings.inclusion and f"Inclusion rule: {settings.inclusion}",
        written.methods,
        settings.prior_source and f"Source of the prior: {settings.prior_source}",
    )
    section("Results", written.results)
    blocks += _forest_plot(analysis)
    section("Links")
    table(link_table(chain))
    section(
        "Checks",
        *found,
        *structure.classical(chain),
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
    section("References", *written.references)
    return blocks


def _key_figures(chain: Chain) -> list[str]:
    figures = key_figures(chain).items()
    return [f"{name}: {figure}. {wording.meaning(name, chain)}" for name, figure in figures]


def _forest_plot(analysis: Analysis) -> list[Block]:
    if reason := why_no_forest(analysis.chain):
        return [Block("text", reason)] if len(analysis.chain) else []
    pages = forest_pages(forest(analysis), TEXT_WIDTH, _FIGURE_HEIGHT)
    return [
        Block("figure", "Forest plot" + ", continued" * (number > 0), svg=page, width=1)
        for number, page in enumerate(pages)
    ]
