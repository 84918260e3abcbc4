"""A prior as code for other programs."""

from ppcore.distributions.families import Family, Normal, NormalMixture
from ppcore.planning.mixture_fit import BETAS, GAMMAS, NORMALS, Mixture

# RBesT's constructor, what each part lists, and the last arguments.
_RBEST = {
    BETAS: ("mixbeta", "weight, a and b", 'param = "ab"'),
    GAMMAS: ("mixgamma", "weight, shape and rate", 'param = "ab", likelihood = "poisson"'),
    NORMALS: ("mixnorm", "weight, mean and SD", 'param = "ms"'),
}


def snippets(prior: Family, comment: str) -> dict[str, str]:
    """Return code for a normal or a normal mixture, for a parameter called `effect`."""
    if isinstance(prior, Normal):
        mean, sd = f"{prior.mean!r}", f"{prior.sd!r}"
        pymc = f'effect = pm.Normal("effect", mu={mean}, sigma={sd})'
        stan = f"effect ~ normal({mean}, {sd});"
        brms = f'prior <- set_prior("normal({mean}, {sd})", class = "b", coef = "effect")'
        jags = f"effect ~ dnorm({mean}, {prior.sd**-2:.4g})"
    else:
        assert isinstance(prior, NormalMixture)
        weights = [round(weight / sum(prior.weights), 4) for weight in prior.weights[:-1]]
        weights.append(round(1 - sum(weights), 4))
        parts = list(zip(weights, prior.means, prior.sds, strict=True))

        def log_density(name: str) -> str:
            terms = ",\n  ".join(
                f"log({w}) + normal_lpdf({name} | {m!r}, {s!r})" for w, m, s in parts
            )
            return f"target += log_sum_exp({{\n  {terms}}})"

        numbers = f"w={weights}, mu={list(prior.means)}, sigma={list(prior.sds)}"
        pymc = f'effect = pm.NormalMixture(\n    "effect", {numbers}\n)'
        stan = f"{log_density('effect')};"
        brms = "# b[1] is the first coefficient after the intercept.\n"
        brms += f'prior <- set_prior("{log_density("b[1]")}", check = FALSE)'
        lines = [
            f"w[{k}] <- {w}; m[{k}] <- {m!r}; precision[{k}] <- {s**-2:.6g}"
            for k, (w, m, s) in enumerate(parts, 1)
        ]
        jags = "\n".join([*lines, "part ~ dcat(w)", "effect ~ dnorm(m[part], precision[part])"])
    return {
        "PyMC": f"# {comment}\n{pymc}",
        "Stan": f"// {comment}\n{stan}",
        "brms": f"# {comment}\n{brms}",
        "JAGS": f"# {comment}\n# dnorm takes a precision, 1 / SD^2.\n{jags}",
    }


def for_rbest(prior: Mixture, comment: str) -> str:
    function, listed, last = _RBEST[prior.kind]
    parts = "".join(f"  c({w!r}, {first!r}, {second!r}),\n" for w, first, second in prior.parts)
    code = f"# {comment}\n# Each part has a {listed}.\nprior <- {function}(\n{parts}  {last}\n)"
    return code + ("\n# Now set sigma(prior) to the outcome's SD." if prior.kind is NORMALS else "")
