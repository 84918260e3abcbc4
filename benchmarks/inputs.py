"""Made-up inputs."""

import numpy as np

from ppcore.reported.entries import Entry

RNG = np.random.default_rng()  # new inputs on every run, so that nothing is tuned to them


def estimates(count: int) -> list[Entry]:
    ses = RNG.uniform(0.08, 0.5, count)
    values = RNG.normal(0.3, np.hypot(ses, 0.2))
    return [
        Entry(f"Study {number}", ({"estimate": f"{value:.4f}", "se": f"{se:.4f}"},))
        for number, (value, se) in enumerate(zip(values, ses, strict=True), 1)
    ]


def sparse_counts(count: int) -> list[Entry]:
    sizes = RNG.integers(20, 300, (count, 2))
    risks = RNG.uniform(0.01, 0.2, (count, 1)) * np.exp(RNG.normal(0, 0.2, (count, 2)) - [0.4, 0])
    rows = np.column_stack([RNG.binomial(sizes, risks), sizes]).astype(str).tolist()
    names = ("events1", "events2", "n1", "n2")
    return [
        Entry(f"Trial {number}", (dict(zip(names, row, strict=True)),))
        for number, row in enumerate(rows, 1)
    ]


def as_table(entries: list[Entry]) -> bytes:
    lines = [",".join([entry.label, *entry.results[0].values()]) for entry in entries]
    return "\n".join([",".join(["study", *entries[0].results[0]]), *lines]).encode()


def in_r(entries: list[Entry]) -> str:
    """Return R code that loads metafor and defines a vector for each field."""
    fields = entries[0].results[0]
    vectors = (f"{name} <- {vector([e.results[0][name] for e in entries])}" for name in fields)
    return "\n".join(["library(metafor)", *vectors])


def vector(values: object) -> str:
    return "c({})".format(",\n".join(map(str, np.ravel(np.asarray(values)).tolist())))
