"""Simulated designs in which everyone meets every item, or every cell."""

import numpy as np

from tests.data import rows_of


def crossed_layout(people, items, factors):
    """Everyone meets every item. A factor is set by "people", by "items" or by "both"."""
    person, item = np.divmod(np.arange(people * items), items)
    levels = {"people": person % 2, "items": item % 2, "both": (person + item // 2) % 2}
    return {"id": person, "item": item} | {
        n: levels[f] for n, f in zip("ab", factors, strict=False)
    }


def crossed_rows(case):
    """The rows of a case of reference/crossed.json."""
    data = crossed_layout(case["people"], case["items"], case["factors"]) | {"y": case["y"]}
    effect = "ab"[: len(case["factors"])]
    return rows_of(data, "y", case["family"], effect, participant="id", item="item")


def both_within():
    """Two factors within participants, which only MCMC fits."""
    person, cell = np.divmod(np.arange(48), 4)
    hits = np.random.default_rng(1).binomial(6, 0.4 + 0.1 * (cell % 2))
    return {"id": person, "a": cell % 2, "b": cell // 2, "y": hits, "n": np.full(48, 6)}
