"""The worker's side of an MCMC job."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ppcore.distributions.families import Normal
from ppcore.draws.diagnostics import Diagnostics
from ppcore.draws.study import study_from_draws
from ppcore.errors import InputError
from ppcore.jobs import Job
from ppcore.measures import MEASURES
from ppcore.numerics.splines import Spline
from ppcore.participants.analysis import Analysis, analyse
from ppcore.participants.design import COEFFICIENT_SD
from ppcore.participants.outcome import Outcome


def fit_studies(job: Job, progress: Callable[[float], None]) -> dict[str, Outcome]:
    request = job.request()
    prior = Spline(*map(np.array, request["prior"])) if request.get("prior") else None
    analyses = {
        label: analyse(rows, MEASURES[request["measure"]]) for label, rows in job.studies().items()
    }
    chosen = {label: each for label, each in analyses.items() if each.slow or "prior" in request}
    outcomes: dict[str, Outcome] = {}
    for label, analysis in chosen.items():
        outcomes[label] = _fit(
            analysis,
            prior,
            lambda done: progress((len(outcomes) + done) / len(chosen)),
            job.netcdf(label),
        )
    return outcomes


def _fit(
    analysis: Analysis, prior: Spline | None, progress: Callable[[float], None], file: Path
) -> Outcome:
    from ppcore.participants.sampling import sample

    design = analysis.design
    sampled = sample(design, prior, progress)
    sampled.fit.to_netcdf(file, engine="h5netcdf")
    problem, cells = "", None
    if not sampled.passes:
        problem = (
            "The sampler did not settle, even on a longer second run, so this fit cannot be used. "
            "A simpler model, or more participants and items, usually mends that."
        )
    elif prior is None and analysis.slow:
        wide = Normal(design.shift, design.unit * COEFFICIENT_SD)
        diagnostics = Diagnostics(sampled.r_hat, sampled.effective_draws)
        try:
            cells = study_from_draws(sampled.effects, diagnostics, wide, analysis.source, False)
        except InputError as error:
            problem = str(error)
    return Outcome(
        sampled.r_hat,
        sampled.effective_draws,
        sampled.divergences,
        problem,
        cells,
        sampled.effects.ravel().tolist(),
        [each.tolist() for each in sampled.parameters],
    )
