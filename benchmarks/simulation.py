"""Simulated literatures, and the lessons."""

import subprocess
import sys

from benchmarks.bench import Bench
from benchmarks.inputs import RNG
from benchmarks.timing import Feature, Times, report, seconds
from ppcore.simulation.literature import Literature
from ppcore.simulation.setup import METHODS, Setup


def literature(bench: Bench, size: int) -> Times:
    def analyses() -> object:
        simulated = Literature(Setup(studies=size, seed=int(RNG.integers(10**6))), 0.5, 0.5)
        return [simulated.results(method) for method in METHODS]

    one = ["--effects", "0.5", "--participant-sds", "0.5", "--repeats", "1", "--studies", size]
    bench.load(f"simulation?studies={size}&seed={RNG.integers(10**6)}")
    return Times(
        seconds(analyses), bench.command("simulate", *one), bench.slider("Participants' SD")
    )


def lesson(bench: Bench, size: int) -> Times:
    bench.load(f"learn?section=2. Passing is pooling&people={size}")
    return Times(page=bench.slider("True share of blue"))


FEATURES = (
    Feature("A new literature analysed five ways, by slider", 60, "studies", literature),
    Feature("A lesson's slider", 2, "people", lesson),
)


def paper() -> None:
    command = [sys.executable, "cli.py", "simulate", "--paper"]
    whole = seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)
    report("Command: `ppass simulate --paper`", whole, "5 min")
