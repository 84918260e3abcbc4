"""Writes structured-mcmc.json: long MCMC for moderators and clusters, on simulated literatures.

The model is written from its definition, and shares no code with the library. Cluster effects are
sampled, and so are the effects of studies with counts. Each is stored as its distance from a normal
approximation to its conditional, which only helps the mixing. Reversible jumps (Green 2003) move
between shapes, kinds of bias and directions. Monte Carlo errors are from separate sets of chains.

Run from this folder, for about five minutes. Names as arguments rerun only those cases.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri

STRENGTHS = (0.7, 0.4), (0.4, 0.15), (0.15, 0.04), (0.04, 0.01)
# The prior share, the direction, whether small studies are shifted, and w₁ and w₂.
BIASES = [(0.75, 0, 0, 1, 1)] + [
    row
    for d in (1, -1)
    for row in [(0.15, d, 1, 1, 1)] + [(0.025, d, 0, *strength) for strength in STRENGTHS]
]
CHAINS, SETS, DRAWS, FREEDOM = 256, 16, 1500, 7
GRID = np.linspace(-30, 30, 12001)


def log_normal(gap, variance):
    return -0.5 * (gap**2 / variance + np.log(2 * np.pi * variance))


def half_normal(z):
    return -ndtri(ndtr(-z) / 2)


def conditional_curve(events1, n1, events2, n2):
    """The noncentral hypergeometric log likelihood of a log odds ratio."""
    total = events1 + events2
    possible = np.arange(total + 1)
    ways = stats.hypergeom.logpmf(possible, n1 + n2, n1, total)
    return -logsumexp(ways + np.outer(GRID, possible - events1), axis=1)


class Target:
    """A point holds μ, then τ, the share and β as normal scores of their priors, then slopes."""

    def __init__(self, case):
        self.case, rows = case, case["studies"]
        self.robust, self.exact = case["rule"] == "robust", "events1" in rows[0]
        self.unit = 1.2 if self.exact else 1.0
        if self.exact:
            counts = np.array([[r[k] for k in ("events1", "n1", "events2", "n2")] for r in rows])
            self.curves = np.array([conditional_curve(*row) for row in counts])
            cells = np.c_[counts[:, ::2], counts[:, 1::2] - counts[:, ::2]].astype(float)
            a, c, b, d = (cells + 0.5 * (cells == 0).any(axis=1, keepdims=True)).T
            self.y, self.se = np.log(a * d / b / c), np.sqrt(1 / a + 1 / b + 1 / c + 1 / d)
            risk = (a + c) / (a + b + c + d)
            self.size = np.sqrt((1 / (a + b) + 1 / (c + d)) / risk / (1 - risk))
        else:
            self.y, self.se = np.array([[r["estimate"], r["se"]] for r in rows]).T
            self.size = self.se
        self.near, self.noise = self.approximations() if self.exact else (self.y, self.se**2)
        self.published = np.array([r["publication"] == "published" for r in rows])
        self.clusters = sorted({r["cluster"] for r in rows})
        self.cluster = np.array([self.clusters.index(r["cluster"]) for r in rows])
        self.member = np.eye(len(self.clusters))[self.cluster]
        self.values = {name: sorted({r[name] for r in rows}) for name in case["moderators"]}
        self.x = np.array([self.coded(r) for r in rows])
        self.slope_sds = np.array(
            [
                sd * self.unit
                for values in self.values.values()
                for sd in ([0.5 / 2**0.5] * len(values) if isinstance(values[0], str) else [0.5])
            ]
        )
        both = [(shape, *bias) for shape in (1, 0) for bias in BIASES]
        self.hypotheses = np.array(both if self.robust else [(0, *BIASES[0])])

    def approximations(self):
        """Return normal likelihoods that act as the curves do on a prior around the effects."""
        centre = GRID[self.curves.sum(axis=0).argmax()]
        masses = np.exp(self.curves + log_normal(GRID - centre, 1))
        masses /= masses.sum(axis=1, keepdims=True)
        mean = masses @ GRID
        precision = 1 / (masses @ GRID**2 - mean**2)
        return (mean * precision - centre) / (precision - 1), 1 / (precision - 1)

    def coded(self, study):
        row = []
        for name, values in self.values.items():
            if isinstance(values[0], str):
                row += [(study[name] == level) - 1 / len(values) for level in values]
            else:
                row += [(study[name] - (values[0] + values[-1]) / 2) / (values[-1] - values[0])]
        return np.array(row)

    def evaluate(self, hypothesis, point, cluster_scores, study_scores):
        """Return the log density's global part, and its part for each cluster and each study."""
        typical, share, d, shifts, w1, w2 = self.hypotheses[hypothesis].T[..., None]
        mu, z_tau, z_rho, z_beta = point.T[:4, :, None]
        u, rho = self.unit, ndtr(z_rho)
        if self.robust:
            median = 0.55 * np.hypot(mu, 0.15 * u)
            tau = np.where(typical, median * np.exp(0.65 * z_tau), 0.25 * u * half_normal(z_tau))
            heavy = np.log(0.75 * 2 / np.pi / 3**0.5 / (0.25 * u))
            heavy -= 2 * np.log1p((mu / 0.25 / u) ** 2 / 3)
            whole = np.where(typical, heavy, np.log(0.25) + log_normal(mu, (1.5 * u) ** 2))
            whole += np.log(share) + np.where(d, log_ndtr(d * mu / 0.05 / u), 0)
        else:
            tau, whole = 0.5 * half_normal(z_tau), log_normal(mu, 16)
        whole = whole[:, 0] - 0.5 * (point[:, 1:4] ** 2).sum(axis=1)
        whole -= 0.5 * ((point[:, 4:] / self.slope_sds) ** 2).sum(axis=1)
        centre, tail = mu + point[:, 4:] @ self.x.T, 0.15 * typical

        shift = shifts * d * 1.2 * half_normal(z_beta) * self.size * self.published
        between, usual, outlying = rho * tau**2, ndtr(-z_rho) * tau**2, (3.5**2 - rho) * tau**2
        guide = usual + tail * 0.3 * (outlying - usual)
        weights = 1 / (guide + self.noise)
        variance = 1 / (1 / between + weights @ self.member)
        mean = variance * ((weights * (self.near - centre - shift)) @ self.member)
        effects = mean + np.sqrt(variance) * cluster_scores
        clusters = log_normal(effects, between) + 0.5 * np.log(variance)
        expected = centre + effects[:, self.cluster]
        if (some := w1[:, 0] < 1).any():
            given = centre, expected, tau, between, tail, d, w1, w2
            clusters[some] += self.selection(*(each[some] for each in given))
        gap, noise, studies = self.near - expected - shift, self.noise, 0
        if self.exact:
            spread = guide * weights * noise
            gap, noise = guide * weights * gap + np.sqrt(spread) * study_scores, 0
            studies = 0.5 * np.log(spread) + self.curve(expected + gap + shift)
        parts = [
            chance * np.exp(-0.5 * gap**2 / (own + noise)) / np.sqrt(own + noise)
            for chance, own in ((1 - tail, usual), (tail, outlying))
        ]
        studies = studies + np.log(parts[0] + parts[1])
        made = {"mu": mu.copy(), "tau": tau, "rho": rho, "tail": tail, "d": d, "typical": typical}
        made |= {"effects": effects, "expected": expected, "gap": gap, "parts": parts}
        return whole, clusters, studies, made | {"usual": usual, "outlying": outlying}

    def curve(self, effects):
        place = np.clip(np.nan_to_num((effects - GRID[0]) / (GRID[1] - GRID[0])), 0, len(GRID) - 2)
        low, rows = place.astype(int), np.arange(len(self.y))
        left, right = self.curves[rows, low], self.curves[rows, low + 1]
        return left + (right - left) * (place - low)

    def selection(self, centre, expected, tau, between, tail, d, w1, w2):
        """A cluster is seen by its studies' mean chance of appearing, and then each is selected."""

        def appears(mean, known):
            total = 0
            for chance, width in ((1 - tail, 1), (tail, 3.5)):
                sd = np.sqrt((width * tau) ** 2 - known + self.se**2)
                significant, favoured = ndtr((d * mean - 1.96 * self.se) / sd), ndtr(d * mean / sd)
                total += chance * (w2 + (w1 - w2) * favoured + (1 - w1) * significant)
            return total

        member, given = self.member * self.published[:, None], appears(expected, between)
        relative = np.where(d * self.y > 1.96 * self.se, 1, np.where(d * self.y > 0, w1, w2))
        seen = np.where(member.any(axis=0), (given @ member) / (appears(centre, 0) @ member), 1)
        return np.log(seen) + np.log(relative / given) @ member

    def quantities(self, point, made, rng):
        """Return one draw of everything that is reported, from each chain."""
        mu, tau, rho, tail = (made[name][:, 0] for name in ("mu", "tau", "rho", "tail"))
        draws, column, slopes = {"effect": mu, "tau": tau, "cluster_share": rho}, 0, point[:, 4:]
        for name, values in self.values.items():
            if isinstance(values[0], str):
                for step, level in enumerate(values[1:], 1):
                    draws[f"slope {name}={level}"] = slopes[:, column + step] - slopes[:, column]
                column += len(values)
            else:
                draws[f"slope {name}"] = slopes[:, column] / (values[-1] - values[0])
                column += 1

        def new(at):
            rows = [
                {name: v[i % len(v)] for name, v in self.values.items() if isinstance(v[0], str)}
                for i in range(6)  # each case has at most one category, of two or three levels
            ]
            numbers = {n: v for n, v in self.values.items() if not isinstance(v[0], str)}
            middles = {name: (v[0] + v[-1]) / 2 for name, v in numbers.items()}
            x = np.array([self.coded(middles | row | at) for row in rows])
            mean = mu + (x[rng.integers(6, size=len(mu))] * slopes).sum(axis=1)
            if "cluster" in at:
                mean += made["effects"][:, self.clusters.index(at["cluster"])]
            else:
                mean += rng.normal(0, tau * np.sqrt(rho))
            width = np.where(rng.random(len(mu)) < tail, 3.5**2, 1)
            return rng.normal(mean, tau * np.sqrt(width - rho))

        draws |= {"next_prior": new({}), "described": new(self.case["at"])}
        own = made["gap"][:, 0]
        if not self.exact:
            usual, outlying = (part[:, 0] for part in made["parts"])
            is_outlier = rng.random(len(mu)) * (usual + outlying) < outlying
            kept = np.where(is_outlier, made["outlying"][:, 0], made["usual"][:, 0])
            kept = kept / (kept + self.se[0] ** 2)
            own = rng.normal(kept * own, np.sqrt(kept) * self.se[0])
        return draws | {
            "first_study": made["expected"][:, 0] + own,
            "prob_biased": (made["d"][:, 0] != 0) * 1.0,
            "prob_typical": made["typical"][:, 0],
        }


class Sampler:
    def __init__(self, target, rng):
        self.target, self.rng, self.count = target, rng, len(target.hypotheses)
        self.width = 4 + len(target.slope_sds)
        self.hypothesis = np.arange(max(CHAINS, 24 * self.count)) % self.count
        chains = len(self.hypothesis)
        self.point = rng.normal(0, 0.1, (chains, self.width))
        self.scores = [np.zeros((chains, size)) for size in target.member.shape[::-1]]
        self.means = np.zeros((self.count, self.width))
        self.roots = np.tile(0.1 * np.eye(self.width), (self.count, 1, 1))
        self.chances = np.full(self.count, 1 / self.count)
        self.parts = self.evaluate()[:3]

    def evaluate(self):
        return self.target.evaluate(self.hypothesis, self.point, *self.scores)

    def accepts(self, log_ratio):
        return np.log(self.rng.random(log_ratio.shape)) < log_ratio

    def move(self, hypothesis, point, correction=0):
        def total(parts):
            return parts[0] + parts[1].sum(axis=1) + parts[2].sum(axis=1)

        parts = self.target.evaluate(hypothesis, point, *self.scores)[:3]
        taken = self.accepts(total(parts) - total(self.parts) + correction) & (
            total(parts) < np.inf
        )
        olds = self.hypothesis, self.point, *self.parts
        for old, new in zip(olds, (hypothesis, point, *parts), strict=True):
            old[taken] = new[taken]

    def walk(self):
        steps = self.rng.normal(0, 2 / self.width**0.5, self.point.shape)
        self.move(self.hypothesis, self.point + np.matvec(self.roots[self.hypothesis], steps))

    def jump(self, afresh, stay=False):
        """Propose a hypothesis, with a new point or with the one that matches the present point."""
        old = self.hypothesis
        new = old if stay else self.rng.choice(self.count, len(old), p=self.chances)
        z = np.matvec(np.linalg.inv(self.roots)[old], self.point - self.means[old])
        odds = np.linalg.slogdet(self.roots)[1] - np.log(self.chances)
        correction = odds[new] - odds[old]
        if afresh:
            widths = np.sqrt(FREEDOM / self.rng.chisquare(FREEDOM, (len(old), 1)))
            before, z = z, widths * self.rng.standard_normal(z.shape)
            far = [np.log(FREEDOM + (each**2).sum(axis=1)) for each in (z, before)]
            correction += (FREEDOM + self.width) / 2 * (far[0] - far[1])
        self.move(new, self.means[new] + np.matvec(self.roots[new], z), correction)

    def refresh_effects(self):
        member = self.target.member
        for level in range(1 + self.target.exact):
            old = self.scores[level]
            steps = self.rng.choice([1, 2.5, 6], p=[0.4, 0.5, 0.1]) * self.rng.normal(
                size=old.shape
            )
            self.scores[level] = old + steps
            _, clusters, studies, _ = self.evaluate()
            gain = studies - self.parts[2]
            summed = np.nan_to_num(gain, nan=-1e9, neginf=-1e9, posinf=1e9) @ member
            taken = self.accepts(gain if level else summed + clusters - self.parts[1])
            self.scores[level] = old + steps * taken
            np.copyto(self.parts[2], studies, where=taken if level else taken @ member.T > 0)
            if not level:
                np.copyto(self.parts[1], clusters, where=taken)

    def sweep(self):
        self.refresh_effects()
        self.walk()
        self.jump(afresh=False)
        self.jump(afresh=True)
        return self.hypothesis.copy()

    def tune(self):
        """Fit a proposal to each hypothesis apart, then let the chains jump. All is discarded."""
        for stage in range(9):
            points = []
            for _ in range(50):
                self.refresh_effects()
                self.walk()
                self.walk() if stage < 4 else self.jump(afresh=True, stay=True)
                points.append(self.point.copy())
            for k in range(self.count):
                own = np.array(points)[15:, self.hypothesis == k].reshape(-1, self.width)
                self.means[k], self.roots[k] = own.mean(axis=0), np.linalg.cholesky(np.cov(own.T))
        self.hypothesis, self.point = self.hypothesis[:CHAINS], self.point[:CHAINS]
        self.scores = [each[:CHAINS] for each in self.scores]
        self.parts = self.evaluate()[:3]
        for _ in range(3):
            seen = np.bincount(np.ravel([self.sweep() for _ in range(100)]), minlength=self.count)
            self.chances = 0.85 * seen / seen.sum() + 0.15 / self.count


def summary(draws):
    lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975])
    return {
        "mean": draws.mean(),
        "sd": draws.std(),
        "median": median,
        "lower": lower,
        "upper": upper,
    }


def run(case):
    """`errors` has each quantity's largest Monte Carlo SE: in SDs, but absolute for a chance."""
    rng = np.random.default_rng(1)
    sampler, kept = Sampler(target := Target(case), rng), []
    sampler.tune()
    for _ in range(DRAWS):
        for _ in range(6 if target.exact and target.robust else 2):
            sampler.sweep()
        kept.append(target.quantities(sampler.point.copy(), sampler.evaluate()[3], rng))
    results, errors = {}, {}
    for name in kept[0]:
        draws = np.array([each[name] for each in kept])
        sets = np.array([[*summary(part).values()] for part in np.split(draws, SETS, axis=1)])
        error = sets.std(axis=0, ddof=1) / SETS**0.5
        if name.startswith("prob"):
            results[name], errors[name] = round(draws.mean(), 4), round(error[0], 4)
        else:
            results[name] = {key: float(f"{x:.5g}") for key, x in summary(draws).items()}
            errors[name] = round(error.max() / draws.std(), 4)
    return case | {"results": results, "errors": errors}


def simulated(seed, count, clusters, mu, tau, rho, slopes, ses=None, hidden=0.0, tail=0.1):
    """Studies with estimates if `ses` is given, and else with sparse counts."""
    rng, rows = np.random.default_rng(seed), []
    shared, sizes = rng.normal(0, tau * rho**0.5, clusters), rng.dirichlet([3] * clusters)
    while len(rows) < count:
        cluster = rng.choice(clusters, p=sizes)
        row = {
            "cluster": f"lab {cluster + 1}",
            "dose": int(rng.integers(5, 60)),
            "age": round(rng.lognormal(3.3, 0.3), 1),
            "setting": str(rng.choice(["clinic", "home", "school"], p=[0.5, 0.35, 0.15])),
        }
        x = {"dose": row["dose"] / 55 - 0.6, "age": row["age"] / 40 - 0.8}
        x["setting"] = row["setting"] == "home"
        theta = mu + shared[cluster] + sum(slope * x[name] for name, slope in slopes.items())
        theta += rng.normal(0, tau * np.sqrt((3.5**2 if rng.random() < tail else 1) - rho))
        row = {name: row[name] for name in ("cluster", *slopes)}
        row["publication"] = "published" if rng.random() < 0.85 else "preregistered"
        if ses:
            se = round(np.exp(rng.uniform(*np.log(ses))), 3)
            row |= {"estimate": round(rng.normal(theta, se), 3), "se": se}
            is_null = row["estimate"] < 1.96 * se and row["publication"] == "published"
            appears = not (is_null and rng.random() < hidden)
        else:
            n1, n2 = rng.integers(20, 150, 2).tolist()
            odds = rng.uniform(0.01, 0.08) * np.exp([theta, 0])
            events1, events2 = rng.binomial([n1, n2], odds / (1 + odds)).tolist()
            row |= {"events1": events1, "n1": n1, "events2": events2, "n2": n2}
            appears = events1 + events2 > 0
        rows += [row] * bool(appears)
    measure = "smd" if ses else "odds-ratio"
    return {"measure": measure, "rule": "robust", "moderators": [*slopes], "studies": rows}


def cases():
    four = {"dose": 0.3, "age": -0.2, "setting": 0.15}
    counts = simulated(5, 40, 9, -0.5, 0.4, 0.5, {"dose": -0.6, "setting": 0.4})
    counts["at"] = {"dose": 50, "setting": "home", "cluster": "lab 2"}
    many = simulated(6, 50, 10, -0.4, 0.35, 0.5, four)
    many["at"] = {"dose": 20, "age": 35, "setting": "home", "cluster": "lab 1"}
    return {
        "four slopes": simulated(1, 80, 16, 0.3, 0.2, 0.5, four, (0.08, 0.4))
        | {"at": {"dose": 55, "age": 20, "setting": "school", "cluster": "lab 3"}},
        "big precise clusters": simulated(2, 90, 5, 0.35, 0.2, 0.8, {}, (0.015, 0.06))
        | {"at": {"cluster": "lab 1"}},
        "selected": simulated(3, 50, 18, 0.12, 0.15, 0.4, {"dose": 0.3}, (0.08, 0.4), hidden=0.8)
        | {"at": {"dose": 10}},
        "few studies": simulated(4, 8, 3, 0.5, 0.25, 0.5, {"dose": 0.4}, (0.1, 0.3))
        | {"at": {"dose": 70, "cluster": "lab 2"}},
        "sparse counts": counts,
        "sparse counts, random effects": counts | {"rule": "random-effects"},
        "sparse counts, four slopes": many | {"rule": "random-effects"},
        "sparse counts, four slopes, robust": many,
    }


if __name__ == "__main__":
    path = Path("structured-mcmc.json")
    stored = json.loads(path.read_text()) if path.exists() else {}
    for name, case in cases().items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            with np.errstate(all="ignore"):  # a proposal that overflows is refused
                stored[name] = run(case)
            print(name, max(stored[name]["errors"].values()), flush=True)
            lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in stored.items())
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
