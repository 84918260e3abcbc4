"""Posterior passing as a library: statistics and file readers. See docs/library.md."""

from ppcore.chain import Chain, Link, replay
from ppcore.distributions.summaries import Summary
from ppcore.errors import InputError
from ppcore.likelihoods import Curve, Estimate
from ppcore.models.model import Model
from ppcore.models.study import Study

__version__ = "0.2.0"

__all__ = [
    "Chain",
    "Curve",
    "Estimate",
    "InputError",
    "Link",
    "Model",
    "Study",
    "Summary",
    "replay",
]
