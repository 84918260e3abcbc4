"""The process that samples: `python -m ppcore.participants.worker JOB`."""

import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock

from ppcore.draws.diagnostics import Diagnostics
from ppcore.draws.study import study_from_draws
from ppcore.errors import InputError
from ppcore.families import Normal
from ppcore.measures import MEASURES
from ppcore.numerics.splines import Spline
from ppcore.participants.analysis import Analysis, analyse
from ppcore.participants.design import COEFFICIENT_SD
from ppcore.participants.jobs import Job, Outcome, jobs_folder


def run(job: Job) -> None:
    request = job.request()
    prior = Spline(*map(np.array, request["prior"])) if request.get("prior") else None
    analyses = {
        label: analyse(rows, MEASURES[request["measure"]]) for label, rows in job.studies().items()
    }
    chosen = {label: each for label, each in analyses.items() if each.slow or "prior" in request}
    outcomes: dict[str, Outcome] = {}
    reported = 0.0

    def progress(fraction: float) -> None:
        nonlocal reported
        if time.monotonic() > reported + 0.3:
            reported = time.monotonic()
            job.write("progress.json", (len(outcomes) + fraction) / len(chosen))

    progress(0)
    for label, analysis in chosen.items():
        outcomes[label] = _fit(analysis, prior, progress, job.netcdf(label))
    job.write("outcomes.json", outcomes)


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


def _stop_when_deleted(job: Job) -> None:
    while (job.folder / "request.json").exists():
        time.sleep(0.2)
    os._exit(0)


def main() -> None:
    job = Job(sys.argv[1])
    if hasattr(os, "nice"):
        os.nice(19)
    # With fast math, one seed gives different draws before and after compiled code is cached.
    os.environ["PYTENSOR_FLAGS"] = "numba__fastmath=False"
    threading.Thread(target=_stop_when_deleted, args=[job], daemon=True).start()
    job.request()
    with job.lock(), FileLock(jobs_folder() / "turn.lock"):
        run(job)


if __name__ == "__main__":
    main()
