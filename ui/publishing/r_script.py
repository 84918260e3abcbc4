"""An R script that computes the as-reported analysis again, from the exported table."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from ppcore import __version__
from ppcore.chain import Chain, replay
from ppcore.distributions.notation import Named
from ppcore.distributions.scales import FISHER_Z, IDENTITY, LOG, LOGIT
from ppcore.errors import InputError
from ppcore.models.rules.common_effect import COMMON_EFFECT
from ppcore.numerics import Array
from ui.publishing import WHAT_IF, Analysis

_TO_DISPLAY = {IDENTITY: "identity", LOG: "exp", LOGIT: "plogis", FISHER_Z: "tanh"}


def reproduced(chain: Chain) -> Chain:
    """Return the chain that the script computes: at face value, and passed on exactly."""
    if chain.design:
        if chain.classical is None:
            raise InputError("These studies are too few or too alike for an R script to fit.")
        return chain
    chain = chain.as_reported or chain
    if not chain.model.rule.effects_differ and (chain.model.rule.refits or chain.order_matters):
        studies = [replace(study, inflation=None) for study in chain.studies]
        chain = replay(replace(chain.model, rule=COMMON_EFFECT, inflation=1), studies, chain.level)
    if not len(chain.counted) or chain.effect is None:
        raise InputError("There is no result yet for an R script to reproduce.")
    return chain


def caveat(chain: Chain) -> str | None:
    """Say how the script's analysis differs from the chain's, if it does."""
    if chain.design:
        return "With moderators or clusters it gives the classical fit, by REML, and needs metafor."
    if chain.as_reported:
        return "It takes the studies as reported: random effects, with no allowance for bias."
    if reproduced(chain) is not chain:
        return (
            "It fits the model behind the rule: one shared effect, with no refitting or inflation."
        )
    return None


def r_script(analysis: Analysis, table: str) -> bytes:
    """`table` is the name of the CSV file. The user's text is in the script only as strings."""
    chain = reproduced(analysis.chain)
    about = [
        f"Reproduces an analysis by Posterior Passing {__version__}, from its exported table.",
        analysis.fingerprint and f"Version {analysis.version}, fingerprint {analysis.fingerprint}.",
        WHAT_IF * analysis.is_what_if,
        caveat(analysis.chain),
        "Run it in the table's folder, or give the table's path: Rscript SCRIPT TABLE.csv",
    ]
    settings = {"table_file": _string(table)} | (_design(chain) if chain.design else _model(chain))
    lines = [f"# {line}" for line in about if line]
    lines += ["", *(f"{name} <- {value}" for name, value in settings.items()), "", ""]
    code = Path(__file__).with_name("regression.R" if chain.design else "analysis.R")
    return "\n".join(lines).encode() + code.read_bytes()


def _design(chain: Chain) -> dict[str, str]:
    design, fit = chain.design, chain.reml
    assert design is not None
    assert fit is not None
    average = design.of_description(chain.model.at).averaged().rows[0]
    own = -1 - np.arange(len(design.clusters))
    return {
        "design": _rows(design.rows) + "  # a 1, then each moderator as the app codes it",
        "cluster": _rows(np.where(design.clusters < 0, own, design.clusters)[:, None]),
        "contrasts": _rows(np.array([average, *design.contrasts.values()])),
        "slope_names": f"c({', '.join(map(_string, design.contrasts))})",
        "app_average": _vector(fit.estimate, fit.se) + "  # only printed, to compare",
    }


def _rows(table: Array) -> str:
    return "c(\n  " + ",\n  ".join(", ".join(f"{x:.15g}" for x in row) for row in table) + "\n)"


def _model(chain: Chain) -> dict[str, str]:
    model, measure = chain.model, chain.model.measure
    assert chain.effect is not None
    return {
        "measure": _string(measure.noun),
        "to_display": f"{_TO_DISPLAY[measure.scale]}  # from the analysis scale",
        "level": repr(chain.level),
        "prior": _distribution(model.prior),
        "to_effect": _TO_DISPLAY[model.prior.scale if measure.scale is IDENTITY else IDENTITY]
        + "  # keeps the effect within the bounds of its prior",
        "tau_prior": _distribution(model.tau_prior) if model.rule.uses_tau_prior else "NULL",
        "app_average": _vector(*model.display.to_display(chain.effect[2:]).tolist())
        + "  # only printed, to compare",
    }


def _string(text: str) -> str:
    """Quote text for R, with all but the plainest characters as escapes."""
    plain = (each.isascii() and (each.isalnum() or each in " ._-") for each in text)
    letters = (
        c if is_plain else f"\\U{{{ord(c):x}}}" for c, is_plain in zip(text, plain, strict=True)
    )
    return f'"{"".join(letters)}"'


def _vector(*numbers: float) -> str:
    written = ", ".join(repr(float(number)).removesuffix(".0") for number in numbers)
    return f"c({written})" if len(numbers) > 1 else written


def _distribution(named: Named) -> str:
    values = {each.name: getattr(named, each.name) for each in fields(named)}
    parameters = (
        f"{name} = {_vector(*value) if isinstance(value, tuple) else _vector(value)}"
        for name, value in values.items()
    )
    return f"list({', '.join([f'family = {_string(named.name)}', *parameters])})"
