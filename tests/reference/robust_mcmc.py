"""Write robust-mcmc.json: `uv run python -m tests.reference.robust_mcmc`, in a few minutes.

The robust rule by Metropolis-Hastings, from its definition. It takes only the magnesium counts
from the product. Every study's effect is sampled, and counts have the noncentral hypergeometric
likelihood. The chains are independent after warm-up, so their spread gives the Monte Carlo error.
"""

import json
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import expit, log_ndtr, logsumexp, ndtr

from ppcore.examples import MAGNESIUM

CHAINS, WARM_UP, DRAWS, GROUPS = 500, 600, 3000, 20
UNITS = {"smd": 1.0, "correlation": 0.5, "odds-ratio": 1.2}

# The biases are none, small-study, and the four strengths of selection.
SHARES = np.array([0.75, 0.15, 0.025, 0.025, 0.025, 0.025])
CHANCES = np.array([[1, 1], [1, 1], [0.7, 0.4], [0.4, 0.15], [0.15, 0.04], [0.04, 0.01]])
CELLS = 2, 6, 2  # whether the shape is typical, the bias, whether the direction is positive
CELL_COUNT = np.prod(CELLS)
NODES = np.linspace(-30, 30, 30_001)


def log_normal(x, centre, sd):
    return -0.5 * ((x - centre) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi)


def classical(row):
    """Return the estimate, its SE, and the SE that the size implies."""
    if "estimate" in row:
        return row["estimate"], row["se"], row.get("implied_se", row["se"])
    a, c = row["events1"], row["events2"]
    cells = np.array([a, row["n1"] - a, c, row["n2"] - c], dtype=float)
    a, b, c, d = cells = cells + 0.5 * (cells.min() == 0)
    risk = (a + c) / cells.sum()
    implied = np.sqrt((1 / (a + b) + 1 / (c + d)) / (risk * (1 - risk)))
    return np.log(a * d / (b * c)), np.sqrt((1 / cells).sum()), implied


def conditional(row):
    """Tabulate the log likelihood of the log odds ratio, given both margins."""
    a, n1, n2, total = row["events1"], row["n1"], row["n2"], row["events1"] + row["events2"]
    events = np.arange(max(0, total - n2), min(n1, total) + 1)
    ways = stats.hypergeom.logpmf(events, n1 + n2, n1, total)
    parts = np.array_split(NODES, 30)
    return -np.concatenate([logsumexp(ways + np.outer(x, events - a), axis=1) for x in parts])


class Posterior:
    """A state is a cell, a point (μ, log τ, log β), and a standardised effect for each study.

    Effects are standardised by a normal approximation to their conditional posterior, so that they
    follow when the rest moves. That is a change of variables, with its Jacobian, and is exact.
    """

    def __init__(self, case):
        rows = case["studies"]
        self.case, self.unit = case, UNITS[case["measure"]]
        self.y, self.se, self.implied = np.transpose([classical(row) for row in rows])
        self.weight = np.array([row.get("weight", 1) for row in rows])
        self.published = np.array([r.get("publication", "published") == "published" for r in rows])
        self.tables = np.array([conditional(row) for row in rows]) if "n1" in rows[0] else None
        self.peaks = None if self.tables is None else self.tables.max(1)
        # A zero cell bounds its effect on one side only, so that effect is scaled by its prior.
        bounded = np.array([0 not in (row.get("events1"), row.get("events2")) for row in rows])
        self.precision = bounded * self.weight / self.se**2

    def log_likelihood(self, effect):
        if self.tables is None:
            return -0.5 * ((effect - self.y) / self.se) ** 2
        place = (effect - NODES[0]) / (NODES[1] - NODES[0])
        left, study = np.clip(place, 0, len(NODES) - 2).astype(int), np.arange(len(self.y))
        low, high = self.tables[study, left], self.tables[study, left + 1]
        # Beyond the table, a zero cell's flat side must not rise on a slope of rounding error.
        return np.minimum(low + (high - low) * (place - left), self.peaks)

    def log_prior(self, cell, point):
        (typical, bias, positive), u = np.unravel_index(cell, CELLS), self.unit
        mu, log_tau, log_slope = point.T
        of_mu = np.where(typical, stats.t.logpdf(mu, 3, 0, 0.25 * u), log_normal(mu, 0, 1.5 * u))
        of_tau = np.where(
            typical,
            log_normal(log_tau, np.log(0.55 * np.hypot(mu, 0.15 * u)), 0.65),
            np.log(2) + log_normal(np.exp(log_tau), 0, 0.25 * u) + log_tau,
        )
        if "normal_prior" in self.case:
            of_mu = log_normal(mu, *self.case["normal_prior"])
        if "half_normal_tau" in self.case:
            of_tau = log_normal(np.exp(log_tau), 0, self.case["half_normal_tau"]) + log_tau
        of_slope = log_normal(np.exp(log_slope), 0, 1.2) + log_slope
        of_cell = np.log(np.where(typical, 0.75, 0.25) * SHARES[bias])
        of_cell += log_ndtr((2 * positive - 1) * mu / (0.05 * u))
        # Outside these bounds the prior has under 10⁻⁸ of its mass, and θ − μ is lost to rounding.
        return np.where(abs(log_tau) < 20, of_mu + of_tau + of_slope + of_cell, -np.inf)

    def studies(self, cell, point, standardised):
        """Return each study's log term, then its θ and that θ's term if usual and if outlying."""
        typical, bias, positive = np.unravel_index(cell[:, None], CELLS)
        mu, (tau, slope), direction = point[:, :1], np.exp(point.T[1:, :, None]), 2 * positive - 1
        shift = (bias == 1) * self.published * direction * slope * self.implied
        spreads = np.array([tau, np.where(typical, 3.5, 1) * tau])
        shares = np.array([0.85, 0.15])[:, None, None]

        variance = 1 / (self.precision + spreads**-2)
        centre = mu + variance * self.precision * (self.y - shift - mu)
        theta = centre + np.sqrt(variance) * standardised
        terms = np.log(shares) + log_normal(theta, mu, spreads) + 0.5 * np.log(variance)
        terms += self.weight * self.log_likelihood(theta + shift)

        total, on = np.logaddexp(*terms), bias[:, 0] > 1
        weak, contrary = CHANCES[bias[on, 0]].T[:, :, None]
        toward, z = (direction * mu)[on], direction[on] * self.y / self.se
        sds = np.hypot(spreads[:, on], self.se)
        significant = (shares * ndtr((toward - 1.96 * self.se) / sds)).sum(0)
        favoured = (shares * ndtr(toward / sds)).sum(0)
        appearing = significant + weak * (favoured - significant) + contrary * (1 - favoured)
        chance = np.where(z > 1.96, 1, np.where(z > 0, weak, contrary))
        total[on] += self.published * self.weight * np.log(chance / appearing)
        return total, theta, terms


class Jumps:
    """An independence proposal, fitted during warm-up: a Student-t for each cell."""

    def __init__(self, cells, points):
        counts = np.bincount(cells, minlength=CELL_COUNT)
        self.shares = 0.9 * counts / counts.sum() + 0.1 / CELL_COUNT
        groups = [points[cells == c] if n > 200 else points for c, n in enumerate(counts)]
        self.centres = np.array([group.mean(0) for group in groups])
        self.roots = np.linalg.cholesky([np.cov(group.T) for group in groups])
        self.inverses = np.linalg.inv(self.roots)

    def draw(self, count, rng):
        cell = rng.choice(CELL_COUNT, count, p=self.shares)
        steps = rng.normal(size=(count, 3)) / np.sqrt(rng.chisquare(4, (count, 1)) / 4)
        return cell, self.centres[cell] + np.einsum("nij,nj->ni", self.roots[cell], steps)

    def log_density(self, cell, point):
        steps = np.einsum("nij,nj->ni", self.inverses[cell], point - self.centres[cell])
        scaled = self.shares / np.linalg.det(self.roots)
        return np.log(scaled[cell]) - 3.5 * np.log1p((steps**2).sum(1) / 4)


@np.errstate(all="ignore")  # a proposal that overflows is rejected
def sample(case, rng, chains=CHAINS, draws=DRAWS):
    """Return draws by iteration and chain, of μ, τ, a new θ, one study's θ, and whether biased."""
    model, own = Posterior(case), case["shrunk"]
    cell = rng.choice(CELL_COUNT, chains)
    point = rng.normal([np.median(model.y) / 2, -1.5, 0], 0.5, (chains, 3))
    standardised = rng.normal(size=(chains, len(model.y)))
    seen, kept, jumps = [], [], None
    for iteration in range(WARM_UP + draws):
        if iteration in (WARM_UP // 3, 2 * WARM_UP // 3, WARM_UP):
            jumps = Jumps(*map(np.concatenate, zip(*seen[-WARM_UP // 6 :], strict=True)))
        terms = model.studies(cell, point, standardised)[0]
        fresh = rng.standard_t(5, standardised.shape)
        gain = model.studies(cell, point, fresh)[0] - terms
        odds = gain + 3 * (np.log1p(fresh**2 / 5) - np.log1p(standardised**2 / 5))
        accept = -rng.exponential(size=gain.shape) < odds
        standardised = np.where(accept, fresh, standardised)
        height = np.where(accept, terms + gain, terms).sum(1) + model.log_prior(cell, point)

        for walk in (True, jumps is None, jumps is None):
            if walk:
                other = np.where(rng.random(chains) < 0.4, rng.choice(CELL_COUNT, chains), cell)
                sizes = 10 ** rng.uniform(-1.5, 0.3, (chains, 1)) * [0.5, 1, 1]
                moved, odds = point + sizes * rng.normal(size=point.shape), 0
            else:
                other, moved = jumps.draw(chains, rng)
                odds = jumps.log_density(cell, point) - jumps.log_density(other, moved)
            new = model.studies(other, moved, standardised)[0].sum(1)
            new += model.log_prior(other, moved)
            accept = -rng.exponential(size=chains) < new - height + odds
            cell, height = np.where(accept, other, cell), np.where(accept, new, height)
            point = np.where(accept[:, None], moved, point)

        if iteration < WARM_UP:
            seen.append((cell, point))
            continue
        typical, bias, _ = np.unravel_index(cell, CELLS)
        mu, tau = point[:, 0], np.exp(point[:, 1])
        outlying = typical & (rng.random(chains) < 0.15)
        theta, terms = (each[..., own] for each in model.studies(cell, point, standardised)[1:])
        shrunk = np.where(rng.random(chains) < expit(terms[0] - terms[1]), *theta)
        kept.append([mu, tau, rng.normal(mu, tau * np.where(outlying, 3.5, 1)), shrunk, bias > 0])
    return np.swapaxes(kept, 0, 1)


def summary(values):
    return np.array([values.mean(), values.std(), *np.quantile(values, [0.5, 0.025, 0.975])])


def summarised(draws):
    """An `error` is the largest Monte Carlo SE of the five figures, in posterior SDs."""
    results = {}
    for name, values in zip(("effect", "tau", "next_prior", "shrinkage"), draws, strict=False):
        groups = [summary(group) for group in np.array_split(values, GROUPS, axis=1)]
        error = np.std(groups, axis=0, ddof=1).max() / np.sqrt(GROUPS) / values.std()
        names = "mean", "sd", "median", "lower", "upper", "error"
        results[name] = dict(zip(names, np.r_[summary(values), error].round(5), strict=True))
    chances = draws[-1].mean(0)
    biased = {"mean": chances.mean(), "error": stats.sem(chances)}
    return results | {"prob_biased": {name: round(value, 5) for name, value in biased.items()}}


def literature(rng, count, mu, tau, hidden=0.0, **features):
    """Simulate estimates of g. A share of those not significantly positive is hidden."""
    rows = []
    while len(rows) < count:
        size = int(rng.integers(15, 120))
        implied = np.sqrt(2 / size)
        estimate = rng.normal(mu, np.hypot(tau, implied))
        se = np.sqrt(2 / size + estimate**2 / (4 * size))
        if estimate > 1.96 * se or rng.random() >= hidden:
            figures = {"estimate": estimate, "se": se, "implied_se": implied}
            rows.append({name: round(value, 4) for name, value in figures.items()} | features)
    return rows


def cases(rng):
    names = "events1", "n1", "events2", "n2"
    sparse = [(0, 20, 4, 20), (1, 45, 0, 40), (0, 30, 2, 35), (0, 100, 1, 95), (2, 80, 9, 85)]
    sparse += [(0, 60, 7, 30), (1, 50, 3, 50), (1, 70, 2, 65)]
    sparse = [dict(zip(names, row, strict=True)) for row in sparse]
    magnesium = [
        {name: int(entry.results[0][name]) for name in names} for entry in MAGNESIUM.entries
    ]
    isis = magnesium.pop() | {"publication": "preregistered"}
    selected = literature(rng, 40, 0.15, 0.15, 0.9)
    mixed = literature(rng, 9, 0.2, 0.1, 0.9)
    mixed += literature(rng, 3, 0.2, 0.1, publication="preregistered")
    mixed += literature(rng, 1, 0.2, 0.1, publication="unpublished")
    outlier = [*literature(rng, 9, 0.25, 0.05), {"estimate": 2.2, "se": 0.25}]
    large, given = literature(rng, 8, -1.8, 0.25), literature(rng, 6, 0.3, 0.2, 0.7)
    weighted = [
        row | {"weight": weight}
        for row, weight in zip(literature(rng, 9, 0.2, 0.1, 0.9), [0.3, 1, 0.6] * 3, strict=True)
    ]
    correlations = [{"estimate": z, "se": se} for z, se in [(0.31, 0.15), (-0.1, 0.1), (0.05, 0.2)]]
    priors = {"normal_prior": [0.5, 0.2], "half_normal_tau": 0.3}
    for name, measure, studies, shrunk, options in [
        ("sparse counts", "odds-ratio", sparse, 0, {}),
        ("magnesium before ISIS-4", "odds-ratio", magnesium, 7, {}),
        ("magnesium", "odds-ratio", [*magnesium, isis], 5, {}),
        ("a selected literature", "smd", selected, 0, {}),
        ("published and preregistered", "smd", mixed, 10, {}),
        ("an outlier", "smd", outlier, 9, {}),
        ("a large effect", "smd", large, 0, {}),
        ("given priors", "smd", given, 0, priors),
        ("weights", "smd", weighted, 0, {}),
        ("three correlations", "correlation", correlations, 0, {}),
    ]:
        yield {"name": name, "measure": measure, "studies": studies, "shrunk": shrunk, **options}


def main():
    results = []
    for number, case in enumerate(cases(np.random.default_rng(1))):
        results.append(summarised(sample(case, np.random.default_rng([2, number]))))
        print(case["name"], *(each["error"] for each in results[-1].values()), flush=True)
        results[-1] = case | results[-1]
    lines = ",\n".join(json.dumps(result) for result in results)
    Path(__file__).with_name("robust-mcmc.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
