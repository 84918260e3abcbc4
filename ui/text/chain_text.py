"""A chain as a table of readable text, and as the command prints it."""

import re
from collections.abc import Mapping, Sequence

from db.changes import Settings
from ppcore.chain import Chain
from ppcore.checks.findings import Finding
from ppcore.checks.reordering import range_over_orders
from ppcore.errors import InputError
from ppcore.models.interface import Rule
from ppcore.models.model import Model
from ui.text import adjustment, structure, terms, wording
from ui.text.numbers import Shown, all_shown, cell, inflation_text, percent, shown, shown_alone


def link_table(chain: Chain) -> list[dict[str, str]]:
    """Return one row a link, on the display scale."""

    model = chain.model
    return [
        {
            "Study": study.label,
            terms.ALONE: str(shown_alone(study.likelihood, model.measure, chain.level)),
            terms.PASSED_PRIOR: cell(link.prior, model),
            terms.OWN_EFFECT: cell(link.posterior, model),
            terms.AVERAGE: cell(chain.effects[place], model),
            terms.POSITION: "–" if link.predictive_cdf is None else percent(link.predictive_cdf),
            terms.SHARE: f"{chain.shares[place]:.1%}" if chain.effect else "–",
        }
        for place, (study, link) in enumerate(zip(chain.studies, chain.readings(), strict=True))
    ]


def key_figures(chain: Chain) -> dict[str, Shown]:
    """Return what a chain says besides its average."""
    figures = all_shown({terms.NEXT_PRIOR: chain.next_prior}, chain.model)
    return figures | ({terms.TAU: Shown(*chain.tau[2:])} if chain.tau else {})


def averages(others: Mapping[Rule, Chain | InputError]) -> dict[str, Shown]:
    """Return the average effect under each rule that gives one."""
    return {
        rule.label: shown(other.effect, other.model)
        for rule, other in others.items()
        if isinstance(other, Chain) and other.effect
    }


def order_note(chain: Chain) -> str | None:
    """Say how far another order could move the result, where it could."""
    if not chain.order_matters or (means := range_over_orders(chain)) is None:
        return None
    low, high = chain.model.display.to_display(means).tolist()
    _, lowest, highest = Shown(low, low, high).parts()
    return f"The order matters: the same studies in other orders give from {lowest} to {highest}."


def priors_in_words(model: Model) -> list[str]:
    if model.has_rules_own_priors:
        return [f"{model.rule.label} rule", "the rule's own priors"]
    parts = [f"{model.rule.label} rule", f"starting prior {model.prior:.4g}"]
    return [*parts, f"τ prior {model.tau_prior:.4g}"] if model.rule.uses_tau_prior else parts


def model_line(model: Model) -> str:
    inflation = f"inflation {inflation_text(model.inflation)}"
    extras = [f"moderator {each.name}" for each in model.moderators]
    extras += (
        [f"clusters by {model.clusters}"] if model.clusters and model.rule.effects_differ else []
    )
    return " · ".join(
        [*priors_in_words(model), *extras, inflation if model.inflation > 1 else "no inflation"]
    )


def aligned(rows: list[dict[str, str]]) -> list[str]:
    table = [list(rows[0]), *([" ".join(text.split()) for text in row.values()] for row in rows)]
    widths = [min(max(map(len, column)), 40) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def finding_lines(found: Sequence[Finding]) -> list[str]:
    return [f"{each.severity.name.capitalize()}: {each.text}" for each in found]


def printed(chain: Chain, found: Sequence[Finding], settings: Settings | None = None) -> str:
    lines = [settings.title] if settings else []
    lines += [
        wording.answer(chain, settings),
        *adjustment.sentences(chain),
        model_line(chain.model),
        "",
    ]
    if rows := link_table(chain):
        lines += [*aligned(rows), ""]
    lines += [f"{name}: {figure}" for name, figure in key_figures(chain).items()]
    lines += structure.sentences(chain)
    lines += [*filter(None, [order_note(chain)]), *(wording.bayes_factors(chain) if rows else [])]
    lines += ["", *(" ".join(line.split()) for line in finding_lines(found))] if found else []
    return printable("\n".join(lines))


def printable(text: str) -> str:
    """Keep users' text from sending control sequences to a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
