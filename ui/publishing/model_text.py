"""A chain's rule, priors and heterogeneity, in the words of a paper."""

from collections import Counter

from ppcore.chain import Chain
from ppcore.distributions.scales import IDENTITY
from ppcore.distributions.usual import SHAPE_SHARES, UNITS, UsualEffect, UsualTau
from ppcore.models.model import Model
from ppcore.models.study import PUBLISHED
from ui.text import structure
from ui.text.numbers import counted, inflation_text, p_text


def model_in_words(chain: Chain) -> list[str]:
    model, rule = chain.model, chain.model.rule
    said = [f"The passing rule was “{rule.label}”.", rule.meaning, rule.source]
    if rule.adjusts:
        typical, open_ = SHAPE_SHARES
        said.append(
            f"A typical and an open model had prior probabilities {typical:g} "
            f"and {open_:g}. In the typical one, a study had a 0.15 chance of being an "
            "outlier, with 3.5 times the between-study SD."
        )
    said += [*_priors(model), *structure.methods(chain), *_bias(chain), *_inflation(chain)]
    if (reported := chain.as_reported) is not None:
        said.append(
            "For comparison we also took the studies as reported, under random effects with priors "
            f"{reported.model.prior:.4g} for the average and {reported.model.tau_prior:.4g} for τ."
        )
    if any("normal(" in each for each in said):
        said.append("Distributions are written with their SD or scale, not their variance.")
    return said


def _priors(model: Model) -> list[str]:
    measure, prior, tau_prior = model.measure, model.prior, model.tau_prior
    of = measure.analysis_noun if prior.scale is IDENTITY else measure.noun
    average = f"{prior:.4g}"
    if isinstance(prior, UsualEffect):
        average = _by_shape(*(f"{shape:.4g}" for shape in prior.shapes))
    said = [f"The starting prior for the average {of} (μ) was {average}."]
    if model.rule.uses_tau_prior:
        spread = f"{tau_prior:.4g}"
        if isinstance(tau_prior, UsualTau):
            unit, factor = UNITS[measure.name], tau_prior.factor
            spread = _by_shape(
                f"lognormal with median {0.55 * factor:.4g} √(μ² + {0.15 * unit:.4g}²) "
                "and log SD 0.65",
                f"half-normal({0.25 * unit * factor:.4g})",
            )
        said.append(f"The prior for the between-study SD (τ) was {spread}.")
    return said


def _by_shape(typical: str, open_: str) -> str:
    return f"{typical} in the typical model, and {open_} in the open one"


def _bias(chain: Chain) -> list[str]:
    if not (chain.model.rule.adjusts and len(chain.counted)):
        return []
    if not any(each.is_published for each in chain.fit.studies):
        return ["Every study was preregistered or unpublished, so no publication bias was assumed."]
    kinds = Counter(study.publication for study in chain.fit.studies)
    others = [f"{count:,} {kind}" for kind, count in kinds.items() if kind != PUBLISHED]
    touched = "Every study counted as published, and so as open to it."
    if others:
        published = counted(kinds[PUBLISHED], "published study", "published studies")
        touched = f"It could touch the {published}, and not the {' or the '.join(others)}."
    return [
        f"Publication bias had a prior probability of {chain.model.rule.assumed_bias:g}: 0.15 for "
        "larger effects in smaller studies, and 0.10 for selection by significance.",
        touched,
    ]


def _inflation(chain: Chain) -> list[str]:
    usual, said = chain.model.inflation, []
    if usual > 1:
        said.append(f"Passed priors were inflated ({inflation_text(usual)}).")
    if own := sum(step.inflation != usual for step in chain.fit.steps[1:]):
        said.append(f"For {counted(own)}, the inflation of the passed prior was set separately.")
    return said


def classical_heterogeneity(chain: Chain) -> str | None:
    if (fit := chain.classical) is None:
        return None
    return (
        f"I² = {fit.i_squared:.0%}, Q = {fit.reml.q:.4g}, "
        f"df = {len(chain.counted) - 1 - len(chain.slopes)}, {p_text(fit.reml.q_p)}"
    )
