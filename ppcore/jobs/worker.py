"""The process that does a job: `python -m ppcore.jobs.worker JOB`."""

import multiprocessing
import os
import sys
import threading
import time

from filelock import FileLock

from ppcore.jobs import Job, jobs_folder


def run(job: Job) -> None:
    reported = 0.0

    def progress(fraction: float) -> None:
        nonlocal reported
        if time.monotonic() > reported + 0.3:
            reported = time.monotonic()
            job.report(fraction)

    progress(0)
    if setup := job.request().get("simulation"):
        from ppcore.simulation.grid import simulate
        from ppcore.simulation.setup import Setup

        job.write("outcomes.json", simulate(Setup.from_json(setup), progress=progress))
    else:
        from ppcore.jobs.fitting import fit_studies

        job.write("outcomes.json", fit_studies(job, progress))


def _stop_when_deleted(job: Job) -> None:
    while (job.folder / "request.json").exists():
        time.sleep(0.2)
    for child in multiprocessing.active_children():
        child.kill()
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
