"""A chain as a table of readable text, and as the command prints it."""

import re

from db.changes import Settings
from ppcore.chain import Chain
from ppcore.orders import range_over_orders
from ppcore.rules import RANDOM_EFFECTS
from ppcore.summaries import Summary
from ui import wording
from ui.figures import Shown, inflation_text, percent, shown, shown_alone


def link_table(chain: Chain) -> list[dict[str, str]]:
    """Return one row a link, on the display scale."""

    def cell(summary: Summary | None) -> str:
        return str(shown(summary, chain.model)) if summary else "–"

    return [
        {
            "Study": link.study.label,
            "Study alone": str(
                shown_alone(link.study.likelihood, chain.model.measure, chain.level)
            ),
            "Prior passed to it": cell(link.prior),
            "With that prior": cell(link.posterior),
            "Average so far": cell(link.effect),
            "Predicted below": "–" if link.predictive_cdf is None else percent(link.predictive_cdf),
            "Share": f"{share:.1%}" if chain.effect else "–",
        }
        for link, share in zip(chain.links, chain.shares, strict=True)
    ]


def order_note(chain: Chain) -> str | None:
    """Say how far another order could move the result, where it could."""
    if not chain.order_matters or (means := range_over_orders(chain)) is None:
        return None
    low, high = chain.model.display.to_display(means).tolist()
    _, lowest, highest = Shown(low, low, high).parts()
    return f"The order matters: the same studies in other orders give from {lowest} to {highest}."


def model_line(chain: Chain) -> str:
    model = chain.model
    parts = [f"{model.rule.label} rule", f"starting prior {model.prior:.4g}"]
    if model.rule is RANDOM_EFFECTS:
        parts.append(f"τ prior {model.tau_prior:.4g}")
    parts.append(
        f"inflation {inflation_text(model.inflation)}" if model.inflation > 1 else "no inflation"
    )
    return " · ".join(parts)


def aligned(rows: list[dict[str, str]]) -> list[str]:
    table = [list(rows[0]), *([" ".join(cell.split()) for cell in row.values()] for row in rows)]
    widths = [min(max(map(len, column)), 40) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def printed(chain: Chain, settings: Settings | None = None) -> str:
    lines = [settings.title] if settings else []
    lines += [wording.answer(chain, settings), model_line(chain), ""]
    if rows := link_table(chain):
        lines += [*aligned(rows), ""]
    if chain.tau:
        lines.append(f"Between-study SD (τ): {Shown(*chain.tau[2:])}")
    if chain.next_prior:
        lines.append(f"Prior for the next study: {shown(chain.next_prior, chain.model)}")
    lines += [*filter(None, [order_note(chain)]), *(wording.bayes_factors(chain) if rows else [])]
    return printable("\n".join(lines))


def printable(text: str) -> str:
    """Keep users' text from sending control sequences to a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
