"""All studies share one effect, whose exact posterior is passed on."""

from collections.abc import Sequence

from ppcore.models.fits.link_by_link import LinkByLink
from ppcore.models.fits.shared_grid import SharedOnGrid
from ppcore.models.fits.shared_normal import SharedNormal
from ppcore.models.interface import Fit, Rule
from ppcore.models.specification import Specification
from ppcore.models.study import Step


def _fit(model: Specification, steps: Sequence[Step]) -> Fit:
    if model.is_normal(step.study for step in steps):
        return SharedNormal(model, steps)
    inflated = any(step.inflation > 1 for step in steps if step.study.counts)
    return LinkByLink(model, steps) if inflated else SharedOnGrid(model, steps)


COMMON_EFFECT = Rule(
    name="common-effect",
    label="Common effect",
    meaning="All studies share one true effect, and each posterior is passed on exactly.",
    fit=_fit,
)
