"""Which programs can take a prior, and the stand-in that each is given."""

from typing import NamedTuple

from ppcore.distributions.families import Family, NormalMixture, StudentT
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.planning import historical_controls, jasp
from ppcore.planning.mixture_fit import BETAS, GAMMAS, NORMALS
from ppcore.planning.snippets import for_rbest, snippets
from ppcore.planning.stand_ins import FAIR, StandIn, stand_ins

JASP, RBEST = "JASP", "RBesT"
_FOR_ANY = ("PyMC", "Stan", "brms", "JAGS")
PROGRAMS = (JASP, *_FOR_ANY, RBEST)
_CONJUGATE = {"proportion": (BETAS, "beta"), "rate": (GAMMAS, "gamma")}


class Export(NamedTuple):
    """A stand-in: `parts` distributions of one `family`, which describe the `quantity`.

    `gap` is as in `StandIn`. JASP has settings instead of `code`, from `jasp.settings`.
    """

    code: str
    family: str
    parts: int
    quantity: str
    gap: float


def programs(prior: Tabulated, measure: Measure) -> list[str]:
    """Return the programs that suit the measure. JASP leads only if it can follow the prior."""
    if historical_controls.suits(measure):
        return [*_FOR_ANY, RBEST]
    if not jasp.suits(measure):
        return list(_FOR_ANY)
    return [JASP, *_FOR_ANY] if stand_ins(prior).fair_t.gap <= FAIR else [*_FOR_ANY, JASP]


def stand_in_for(prior: Tabulated, program: str, simple: bool) -> StandIn:
    """JASP has no mixtures. `simple` asks for a normal."""
    fits = stand_ins(prior)
    return fits.normal if simple else fits.fair_t if program == JASP else fits.mixture


def exported(prior: Tabulated, measure: Measure, program: str, simple: bool, source: str) -> Export:
    """`source` ends the code's first comment."""
    if program not in (offered := programs(prior, measure)):
        raise InputError(
            f"{program[:20]} has no prior for a {measure.noun}. Choose from {', '.join(offered)}."
        )
    if program == RBEST:
        if simple:
            raise InputError("RBesT takes a mixture, so it has no simple form.")
        kind, name = _CONJUGATE.get(measure.name, (NORMALS, "normal"))
        mixture, gap = stand_ins(prior).mixture_of(kind)
        code = for_rbest(mixture, f"Prior for the {measure.noun}, from {source}")
        return Export(code, name, len(mixture.parts), measure.noun, gap)
    family, gap = stand_in_for(prior, program, simple)
    comment = f"Prior for the {measure.analysis_noun}, from {source}"
    code = "" if program == JASP else snippets(family, comment)[program]
    return Export(code, *_described(family), measure.analysis_noun, gap)


def _described(family: Family) -> tuple[str, int]:
    if isinstance(family, NormalMixture):
        return "normal", len(family.weights)
    return "Student-t" if isinstance(family, StudentT) else "normal", 1
