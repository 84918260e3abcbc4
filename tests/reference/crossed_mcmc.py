"""Write crossed.json: simulated studies of people crossed with items, with long PyMC runs.

Run from the checkout: `python -m tests.reference.crossed_mcmc`.
"""

import json
from pathlib import Path

import arviz
import numpy as np
import pymc as pm
from scipy.special import expit

from ppcore.participants.design import trial_design
from ppcore.participants.sampling import _model
from tests.crossed import crossed_layout, crossed_rows

# Name, family, people, items, factors, intercept, the SD of intercepts, and draws a chain.
CASES = [
    ("counterbalanced", "binomial", 24, 16, ["both"], 0.3, 0.8, 12_000),
    ("few errors", "binomial", 30, 12, ["items"], 2.5, 1.2, 20_000),
    ("four items", "binomial", 60, 4, ["people"], 0.0, 1.5, 20_000),
    ("rare counts", "poisson", 20, 10, ["both"], -1.0, 0.6, 12_000),
    ("measured interaction", "normal", 16, 12, ["both", "items"], 0.0, 0.7, 12_000),
    ("4,000 rows", "binomial", 100, 40, ["both"], 1.0, 0.8, 8_000),
    ("near ceiling", "binomial", 24, 20, ["both"], 3.0, 1.3, 12_000),
]


def simulated(rng, family, people, items, factors, intercept, sd):
    layout = crossed_layout(people, items, factors)
    predictor = intercept + 0.5 * layout["a"]
    for units in (layout["id"], layout["item"]):
        own = rng.normal(0, [sd, sd / 2], (units.max() + 1, 2))[units]
        predictor = predictor + own[:, 0] + own[:, 1] * (layout["a"] - 0.5)
    if family == "normal":
        return rng.normal(predictor).round(2)
    return (
        rng.poisson(np.exp(predictor)) if family == "poisson" else rng.binomial(1, expit(predictor))
    )


def main():
    rng, results = np.random.default_rng(1), []
    for name, family, people, items, factors, intercept, sd, draws in CASES:
        case = {"name": name, "family": family, "people": people, "items": items}
        case["factors"] = factors
        case["y"] = simulated(rng, family, people, items, factors, intercept, sd).tolist()
        fit = pm.sample(
            draws,
            chains=4,
            cores=1,
            target_accept=0.85,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
            var_names=["effect"],
            model=_model(trial_design(crossed_rows(case)), None),
        )
        effects = fit.posterior["effect"].to_numpy()
        ends = np.quantile(effects, [0.5, 0.025, 0.975])
        case["effect"] = {"mean": effects.mean(), "sd": effects.std()}
        case["effect"] |= dict(zip(("median", "lower", "upper"), ends, strict=True))
        case["effective_draws"] = round(float(arviz.ess(fit, method="tail")["effect"]))
        results.append(case | {"pymc": pm.__version__})
        text = json.dumps(results, separators=(",", ":"))
        Path(__file__).with_name("crossed.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
