"""Fit a design with PyMC. Only the worker process imports this."""

from collections.abc import Callable
from typing import Any, NamedTuple

import arviz
import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ppcore.draws.diagnostics import MAX_R_HAT, MIN_EFFECTIVE_DRAWS
from ppcore.numerics import Array
from ppcore.numerics.splines import Spline
from ppcore.participants.design import COEFFICIENT_SD, INTERCEPT_SCALE, Design, Parameters
from ppcore.participants.replication import REPLICATES

CHAINS = 4
MAX_DIVERGENT = 0.001
_ATTEMPTS = ((1000, 2000, 0.9), (2000, 5000, 0.99))  # warm-up, draws, target acceptance


class Sampled(NamedTuple):
    """R-hat and the effective size are the worst over the coefficients and SDs."""

    fit: Any
    effects: Array
    parameters: Parameters
    r_hat: float
    effective_draws: float
    divergences: int

    @property
    def passes(self) -> bool:
        return (
            self.r_hat <= MAX_R_HAT
            and self.effective_draws >= MIN_EFFECTIVE_DRAWS
            and self.divergences <= MAX_DIVERGENT * self.effects.size
        )


def sample(design: Design, log_prior: Spline | None, progress: Callable[[float], None]) -> Sampled:
    """Sample under a prior for the effect, or a wide normal. A poor fit gets a second try."""
    model = _model(design, log_prior)
    for tune, least, acceptance in _ATTEMPTS:
        draws = least * (3 if len(design.outcome) < 1000 else 1)  # cheap, so make it precise
        done, total = iter(range(10**9)), CHAINS * (tune + draws)
        fit = pm.sample(
            draws,
            tune=tune,
            chains=CHAINS,
            cores=1,
            target_accept=acceptance,
            nuts_sampler="pymc",
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
            var_names=["effect", "coefficients", "sds", "residual"],
            callback=lambda done=done, total=total, **_: progress(next(done) / total),
            model=model,
        )
        sampled = _summarised(fit)
        if sampled.passes:
            break
    return sampled


def _summarised(fit: Any) -> Sampled:
    posterior = {name: fit.posterior[name].to_numpy() for name in fit.posterior.data_vars}
    effects = posterior["effect"]
    moving = [name for name, draws in posterior.items() if draws.size and np.ptp(draws)]

    def worst(diagnostic: Any, pick: Callable[[list[float]], float]) -> float:
        return pick([float(v) for name in moving for v in np.ravel(diagnostic[name])])

    sizes = arviz.ess(fit, var_names=moving), arviz.ess(fit, var_names=moving, method="tail")
    thinned = (
        posterior[name].reshape(effects.size, -1)[:: effects.size // REPLICATES]
        for name in ("coefficients", "sds", "residual")
    )
    return Sampled(
        fit,
        effects,
        Parameters(*thinned),
        worst(arviz.rhat(fit, var_names=moving), np.max),
        min(worst(size, np.min) for size in sizes),
        int(fit.sample_stats["diverging"].sum()),
    )


def _interpolated(spline: Spline, x: Any) -> Any:
    piece = pt.sum(x > spline.nodes)
    c0, c1, c2, c3 = (pt.as_tensor(row)[piece] for row in spline.pieces[:, 0])
    offset = x - pt.as_tensor(spline.origins)[piece]
    return c0 + offset * (c1 + offset * (c2 + offset * c3))


def _model(design: Design, log_prior: Spline | None) -> Any:
    outcome, size, columns, cells = design.outcome, design.size, design.columns, design.cells
    with pm.Model() as model:
        if log_prior is None:
            first = pm.Normal("first", 0, COEFFICIENT_SD)
        else:
            peak = log_prior.nodes[log_prior.values[0].argmax()]
            first = pm.Flat("first") + (peak - design.shift) / design.unit
            pm.Potential("passed", _interpolated(log_prior, design.shift + design.unit * first))
        pm.Deterministic("effect", design.shift + design.unit * first)
        width = columns.shape[1] - 1
        others = pm.Normal("others", 0, COEFFICIENT_SD, shape=width) if width else pt.zeros(0)

        groups = len(design.cell_names)
        residual = pt.ones(groups)
        if design.family == "normal":
            residual = residual * pm.HalfNormal(
                "residual_sd", INTERCEPT_SCALE, shape=groups if design.sd_by_cell else ()
            )
        if design.link == "correlation":  # the slope that this correlation implies
            x = columns[:, 0] - columns[:, 1:] @ np.linalg.lstsq(columns[:, 1:], columns[:, 0])[0]
            x_sd = pm.HalfNormal("x_sd", INTERCEPT_SCALE)
            pm.Normal("predictor", 0, x_sd, observed=x)
            first = pt.sinh(first) * residual[0] / x_sd
        coefficients = pm.Deterministic("coefficients", pt.concatenate([first[None], others]))
        pm.Deterministic("residual", residual)

        predictor = design.offset + pt.dot(columns, coefficients)
        sds = [pt.zeros(0)]
        for each in design.varying:
            sd = pm.HalfNormal(f"{each.name}_sd", each.scales)
            shape = int(each.units.max()) + 1, len(each.scales)
            effects = pm.Normal(f"{each.name}_effects", shape=shape) * sd
            predictor = predictor + (effects[each.units] * each.columns).sum(axis=1)
            sds.append(sd)
        pm.Deterministic("sds", pt.concatenate(sds))

        if design.family == "normal":
            pm.Normal("outcome", predictor, residual[cells], observed=outcome)
        elif design.family == "poisson":
            pm.Poisson("outcome", size * pt.exp(predictor), observed=outcome)
        elif design.link == "log":  # the other coefficient is the logit of the larger risk
            risk = pm.math.sigmoid(others[0]) * pt.exp(first * columns[:, 0] - pt.maximum(first, 0))
            pm.Binomial("outcome", size, risk, observed=outcome)
        else:
            pm.Binomial("outcome", size, logit_p=predictor, observed=outcome)
    return model
