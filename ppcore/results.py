"""A chain's results as plain data, for `--json`."""

import math
from typing import Any

from ppcore.chain import Chain
from ppcore.distributions.summaries import Summary
from ppcore.planning.sample_size import NEEDS, Plan, worth


def results(chain: Chain) -> dict[str, Any]:
    """Return JSON-ready results. Whatever is undefined or infinite is None."""
    model, (no_effect, no_heterogeneity) = chain.model, chain.bayes_factors
    return {
        "model": model.as_text(),
        "scale": model.display.name,
        "level": chain.level,
        "effect": _summary(chain.effect),
        **_adjustment(chain),
        "tau": _summary(chain.tau),
        "next_prior": _summary(chain.next_prior),
        "slopes": {name: _summary(slope) for name, slope in chain.slopes.items()},
        **_structure(chain),
        "worth": _worth(chain),
        "prob_below_zero": chain.prob_below_zero,
        "bf01": {"effect": _exp(no_effect), "tau": _exp(no_heterogeneity)},
        "log_bf01": {"effect": no_effect, "tau": no_heterogeneity},
        "reml": chain.reml and chain.reml._asdict(),
        "links": [
            {
                "study": link.study.label,
                "estimate": link.study.likelihood.estimate,
                "se": link.study.likelihood.se,
                "weight": link.study.weight,
                "inflation": link.inflation,
                "prior": _summary(link.prior),
                "posterior": _summary(link.posterior),
                "alone": _summary(link.alone),
                "effect": _summary(link.effect),
                "tau": _summary(link.tau),
                "predictive_cdf": link.predictive_cdf,
                "log_score": link.log_score,
                "share": _finite(float(chain.shares[index])),
                "shrinkage": _summary(chain.shrinkage[index]),
            }
            for index, link in enumerate(chain.links)
        ],
    }


def _adjustment(chain: Chain) -> dict[str, Any]:
    if chain.as_reported is None:
        return {}
    return {"as_reported": _summary(chain.as_reported.effect), "prob_biased": chain.prob_biased}


def _structure(chain: Chain) -> dict[str, Any]:
    if chain.design is None:
        return {}
    classical = chain.classical and {
        "slopes": {
            name: {"estimate": b, "se": se} for name, (b, se) in chain.classical.slopes.items()
        },
        "between_clusters": chain.classical.between,
    }
    share = _summary(chain.cluster_share)
    return {"at": chain.model.next_study, "cluster_share": share, "regression": classical}


def _worth(chain: Chain) -> float | None:
    """Return None where a participant's worth needs a design. A rate's is in units of exposure."""
    measure = chain.model.measure
    if chain.next_prior is None or (measure.name in NEEDS and measure.name != "rate"):
        return None
    return _finite(worth(chain.passed_on(chain.next_inflation).prior, Plan(measure)))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _exp(log: float | None) -> float | None:
    return None if log is None or log > 709 else math.exp(log)


def _summary(summary: Summary | None) -> dict[str, float | None] | None:
    return summary and dict(zip(Summary._fields, map(_finite, summary), strict=True))
