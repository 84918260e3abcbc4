"""Phrases that the forest plot and the paragraphs share."""

from ppcore.chain import Chain
from ppcore.models.classical import i_squared
from ui.text.numbers import Shown, p_text


def classical_heterogeneity(chain: Chain) -> str | None:
    if (fit := chain.reml) is None:
        return None
    return (
        f"I² = {i_squared(fit.tau, chain.normal_terms[1]):.0%}, Q = {fit.q:.4g}, "
        f"df = {len(chain.counted) - 1}, {p_text(fit.q_p)}"
    )


def heterogeneity(chain: Chain) -> list[str]:
    """Return the chain's τ and the classical statistics. One study says nothing of either."""
    if not (classical := classical_heterogeneity(chain)):
        return []
    return [f"τ = {Shown(*chain.tau[2:])}", classical] if chain.tau else [classical]
