"""MCMC fits and long simulations as jobs: private folders that a worker process fills in.

A job outlives the page that started it. Workers take turns at the lowest priority, and one whose
folder is deleted stops.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ppcore.errors import InputError
from ppcore.numerics import ONE_THREAD
from ppcore.participants.outcome import Outcome
from ppcore.participants.rows import Rows

FOLDER_VARIABLE = "PPASS_JOBS"
MAX_WAITING = 8
MAX_EACH = 2
KEPT_DAYS = 3
_STARTING_SECONDS = 60
_RETRIES, _RETRY_SECONDS = 100, 0.02


class Status(NamedTuple):
    """`state` is "waiting", "running", "done", "failed" or "gone"."""

    state: str
    fraction: float = 0.0

    @property
    def is_busy(self) -> bool:
        return self.state in ("waiting", "running")


def jobs_folder() -> Path:
    folder = Path(
        os.environ.get(FOLDER_VARIABLE) or user_cache_path("posterior-passing", False) / "jobs"
    )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def sampler_missing() -> str:
    """Say why MCMC cannot run on this computer, or return "" if it can."""
    if find_spec("pymc"):
        return ""
    return (
        "MCMC cannot run here, because PyMC is not installed. The app installs it on Windows, "
        "Linux and Apple silicon, but not on Intel Macs."
    )


def _retried[T](action: Callable[[], T]) -> T:
    """Windows refuses to replace or delete a file that is open, or to open one being replaced."""
    for _ in range(_RETRIES):
        try:
            return action()
        except PermissionError:
            time.sleep(_RETRY_SECONDS)
    return action()


class Job:
    def __init__(self, job_id: str) -> None:
        if not re.fullmatch(r"[0-9a-f]{32}", job_id):
            raise InputError("There is no such fit.")
        self.id, self.folder = job_id, jobs_folder() / job_id

    @classmethod
    def named_for(cls, studies: Mapping[str, Rows], request: Mapping[str, Any]) -> "Job":
        """The same work always has the same name, so asking again finds it."""
        content = json.dumps(
            [[(label, rows.digest) for label, rows in studies.items()], request],
            sort_keys=True,
        )
        return cls(hashlib.sha256(content.encode()).hexdigest()[:32])

    @classmethod
    def start(
        cls, studies: Mapping[str, Rows], request: Mapping[str, Any], owner: str = ""
    ) -> "Job":
        """Fit the studies that need it for `request["measure"]`.

        With a `request["prior"]`, a log density as [nodes, values], fit every study under that;
        an empty one stands for a wide prior. With a `request["simulation"]`, run that instead.
        """
        if not request.get("simulation") and (refusal := sampler_missing()):
            raise InputError(refusal)
        job = cls.named_for(studies, request)
        if job.status().state == "failed":
            job.delete()
        if job.status().state != "gone":
            return job
        others = all_jobs()
        for other in others:
            if time.time() - other._changed("request.json") > KEPT_DAYS * 86400:
                other.delete()
        busy = [other for other in others if other.status().is_busy]
        if len(busy) >= MAX_WAITING:
            raise InputError(f"{MAX_WAITING} jobs are already waiting. Try again when one ends.")
        if (
            sum((other._read("request.json") or {}).get("owner") == owner for other in busy)
            >= MAX_EACH
        ):
            raise InputError(f"You have {MAX_EACH} jobs running. Wait for one, or cancel it.")
        job.folder.mkdir(mode=0o700, exist_ok=True)
        for place, rows in enumerate(studies.values()):
            (job.folder / f"{place}.rows").write_bytes(rows.packed)
        job.write("request.json", {**request, "labels": list(studies), "owner": owner})
        with (job.folder / "log.txt").open("w") as log:
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "ppcore.jobs.worker", job.id],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | ONE_THREAD | {"PYTHONPATH": str(Path(__file__).parents[2])},
            )
        threading.Thread(target=job._reap, args=[worker], daemon=True).start()
        return job

    def status(self) -> Status:
        if not (self.folder / "request.json").exists():
            return Status("gone")
        try:
            with self.lock().acquire(blocking=False):
                if (self.folder / "outcomes.json").exists():
                    return Status("done", 1.0)
                begun = (self.folder / "progress.json").exists()
                late = time.time() - self._changed("request.json") > _STARTING_SECONDS
                return Status("failed" if begun or late else "waiting")
        except Timeout:
            fraction = self._read("progress.json")
            return Status("waiting") if fraction is None else Status("running", fraction)

    def request(self) -> dict[str, Any]:
        if (request := self._read("request.json")) is None:
            raise InputError("This fit was cancelled, or has expired. Start it again.")
        return dict(request)

    def studies(self) -> dict[str, Rows]:
        return {
            label: Rows.unpacked((self.folder / f"{place}.rows").read_bytes())
            for place, label in enumerate(self.request()["labels"])
        }

    def outcomes(self) -> dict[str, Outcome]:
        return {
            label: Outcome(*values) for label, values in (self._read("outcomes.json") or {}).items()
        }

    def cells(self) -> list[dict[str, Any]]:
        """Return a finished simulation's results."""
        return list(self._read("outcomes.json"))

    def netcdf(self, label: str) -> Path:
        return self.folder / f"{self.request()['labels'].index(label)}.nc"

    def delete(self) -> None:
        """Cancel the fit, and remove its copy of the data."""
        _retried(lambda: (self.folder / "request.json").unlink(missing_ok=True))
        shutil.rmtree(self.folder, ignore_errors=True)

    def lock(self) -> FileLock:
        """Held by the worker for as long as it lives."""
        return FileLock(self.folder / "alive.lock")

    def write(self, name: str, content: object) -> None:
        (draft := self.folder / f"{name}.part").write_text(json.dumps(content))
        _retried(lambda: draft.replace(self.folder / name))

    def report(self, fraction: float) -> None:
        """Record progress. A report that cannot be written is dropped, and the work goes on."""
        with suppress(PermissionError):
            self.write("progress.json", fraction)

    def _read(self, name: str) -> Any:
        try:
            return json.loads(_retried((self.folder / name).read_text))
        except FileNotFoundError:
            return None

    def _changed(self, name: str) -> float:
        try:
            return (self.folder / name).stat().st_mtime
        except FileNotFoundError:
            return time.time()

    def _reap(self, worker: "subprocess.Popen[bytes]") -> None:
        if worker.wait() and self.folder.exists():
            self.report(0)  # it has begun and is not alive, so it reads as failed


def all_jobs() -> list[Job]:
    return [Job(folder.name) for folder in jobs_folder().glob("?" * 32)]


def asked_with(**parts: str) -> list[Job]:
    """Return the jobs whose requests hold these parts, the latest first."""
    found = (
        job for job in all_jobs() if parts.items() <= (job._read("request.json") or {}).items()
    )
    return sorted(found, key=lambda job: -job._changed("request.json"))


def forget(packed_rows: bytes) -> None:
    """Delete every job that holds a copy of these rows."""
    for file in list(jobs_folder().glob("*/*.rows")):
        if (
            file.exists()
            and file.stat().st_size == len(packed_rows)
            and file.read_bytes() == packed_rows
        ):
            Job(file.parent.name).delete()
