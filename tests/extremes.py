"""Seeded questions from every measure, rule and prior, with ordinary and extreme studies."""

import numpy as np

from ppcore import Model
from ppcore.measures import MEASURES
from ppcore.models.rules import RULES
from ppcore.reported.entries import Entry

PRIORS = [
    *[None] * 4,
    "flat",
    "normal(0, 0.01)",
    "normal(0, 0.001)",
    "normal(3, 100)",
    "student-t(3, 0, 1)",
    "student-t(1, 0, 0.1)",
    "gamma(2, 4)",
    "exponential(1)",
    "lognormal(0, 1)",
    "beta(2, 8)",
    "beta(0.5, 0.5)",
    "normal-mixture(0.5, -1, 0.1, 0.5, 1, 0.3)",
]
TAU_PRIORS = [
    *[None] * 4,
    "half-normal(0.001)",
    "half-normal(0.01)",
    "half-normal(100)",
    "half-cauchy(0.5)",
    "half-t(3, 0.2)",
    "exponential(0.2)",
    "lognormal(-1, 1)",
    "uniform",
    "jeffreys",
]


def question(seed):
    """Return a model's options and some entries, which may or may not be accepted."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    measure = pick(*MEASURES, "odds-ratio", "risk-ratio", "proportion", "rate")

    def group(suffix=""):
        n = pick(1, 2, 10, 40, 1000, 10**6)
        return {f"events{suffix}": pick(0, 1, n // 3, n // 2, n - 1, n), f"n{suffix}": n}

    def result():
        if measure in ("odds-ratio", "risk-ratio", "risk-difference") and rng.random() < 0.8:
            return group("1") | group("2")
        if measure == "proportion" and rng.random() < 0.8:
            return group()
        if measure == "rate" and rng.random() < 0.8:
            return {"events": pick(0, 1, 7, 5000), "exposure": pick(0.1, 30, 10**4)}
        estimate = pick(0, 0.2, 0.45, -0.3, 1.14, 1.14, -50, 1e6)
        confirmed = {"estimate_scale": "analysis", "odd_but_true": "yes"}
        return {"estimate": estimate, "se": pick(0.001, 0.01, 0.1, 0.1, 0.3, 0.3, 50)} | confirmed

    entries = [
        Entry(
            f"Study {number}",
            ({name: str(value) for name, value in result().items()},),
            weight=pick(1, 1, 1, 1, 1, 0.3, 1e-3, 0),
        )
        for number in range(pick(1, 1, 2, 3, 3, 5))
    ]
    options = {
        "rule": pick(*RULES, *["random-effects"] * 6, "common-effect"),
        "prior": pick(*PRIORS),
        "tau_prior": pick(*TAU_PRIORS),
        "inflation": pick(1, 1, 1, 1.5, 20),
        "surprising": None if MEASURES[measure].defaults else pick(0.5, 10),
    }
    return lambda: Model.of(measure, **options), entries
