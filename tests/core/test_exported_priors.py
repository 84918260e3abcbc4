"""Exported priors follow awkward shapes, and other programs' parsers accept them."""

import shutil
import subprocess

import numpy as np
import pytest
from scipy import special, stats

from ppcore.distributions.families import Beta, Gamma, Normal, NormalMixture, StudentT
from ppcore.distributions.tabulated import Tabulated
from ppcore.measures import MEASURES
from ppcore.planning.exports import exported, programs
from ppcore.planning.mixture_fit import BETAS, CLOSE_ENOUGH, GAMMAS
from ppcore.planning.stand_ins import FAIR, stand_ins
from tests.priors import tabulated
from tests.support import need

SMD = MEASURES["smd"]
TWO_HUMPS = NormalMixture((0.4, 0.6), (-0.5, 0.7), (0.05, 0.25))
SHAPES = {
    "skewed": [(1, stats.jf_skew_t(6, 1.5, 0, 0.1))],
    "log-gamma": [(1, stats.loggamma(0.5, 3, 0.01))],
    "two humps": [(0.3, stats.t(3, 0, 0.05)), (0.7, stats.skewnorm(-4, 0.9, 0.3))],
    "peak and tails": [(0.45, stats.t(4, 0, 0.01)), (0.55, stats.jf_skew_t(3, 1.2, 0.1, 0.2))],
    "cauchy": [(1, stats.cauchy(0.2, 0.1))],
}


def shaped(name):
    """Return the prior, and its CDF by SciPy."""
    parts = SHAPES[name]
    nodes = parts[0][1].median() + np.sinh(np.linspace(-13, 13, 2001)) / 500
    density = sum(weight * part.pdf(nodes) for weight, part in parts)
    prior = Tabulated(nodes[density > 1e-100], np.log(density[density > 1e-100]))
    return prior, lambda x: sum(weight * part.cdf(x) for weight, part in parts)


@pytest.mark.filterwarnings("ignore:overflow:RuntimeWarning")  # in SciPy's far tails
@pytest.mark.parametrize("name", SHAPES)
def test_the_mixture_follows_the_bulk_and_the_tails(name):
    prior, cdf = shaped(name)
    family, gap = stand_ins(prior).mixture
    effects = prior.quantile(np.linspace(0.0005, 0.9995, 3001))
    assert np.abs(family.cdf(effects) - cdf(effects)).max() == pytest.approx(gap, abs=3e-4)
    assert gap < CLOSE_ENOUGH
    low, high = family.cdf(prior.quantile(np.array([0.005, 0.995])))
    assert [low, 1 - high] == pytest.approx([0.005, 0.005], rel=0.15)


def test_a_mixture_has_no_more_parts_than_it_needs():
    assert stand_ins(tabulated(Normal(0.3, 0.2))).mixture.family == Normal(0.3, 0.2)
    found = stand_ins(tabulated(TWO_HUMPS)).mixture.family
    assert [*found.weights, *found.means] == pytest.approx([0.6, 0.4, 0.7, -0.5], abs=1e-3)
    for family, kind, expected in ((Beta(3, 17), BETAS, (3, 17)), (Gamma(4, 90), GAMMAS, (4, 90))):
        (part,) = stand_ins(tabulated(family)).mixture_of(kind)[0].parts
        assert part == pytest.approx((1, *expected), rel=1e-3)


def test_jasp_comes_first_only_if_a_student_t_can_follow_the_prior():
    assert programs(tabulated(StudentT(4, 0.3, 0.2)), SMD)[0] == "JASP"
    assert programs(tabulated(TWO_HUMPS), SMD)[-1] == "JASP"
    skewed = stand_ins(tabulated(NormalMixture((0.8, 0.2), (0.1, 0.35), (0.1, 0.25))))
    assert skewed.fair_t.gap < FAIR < skewed.student_t.gap


def in_r(script, packages=()):
    need(shutil.which("Rscript"), "R")
    lacking = "".join(
        f'if (!nzchar(system.file(package = "{p}"))) quit(status = 9)\n' for p in packages
    )
    done = subprocess.run(["Rscript", "-"], input=lacking + script, text=True, capture_output=True)
    need(done.returncode != 9, f"the R packages {', '.join(packages)}")
    assert done.returncode == 0, done.stderr
    return done.stdout


PARSERS = r"""
parses <- function(code) !inherits(try(rstan::stanc(model_code = code), silent = TRUE), "try-error")
in_stan <- function(code) parses(paste0("parameters { real effect; }\nmodel {\n", code, "\n}\n"))
in_brms <- function(snippet) {
  set_prior <- brms::set_prior
  eval(parse(text = snippet))
  data <- data.frame(y = c(1, 3, 2, 5), effect = c(0, 0, 1, 1))
  code <- brms::make_stancode(y ~ effect, data, prior = prior)
  grepl("normal_lpdf(b[1] |", code, fixed = TRUE) && parses(code)
}
"""


def test_stan_and_brms_parse_their_snippets():
    tiny = NormalMixture((0.7, 0.3), (-2e-6, 3e-5), (1e-6, 2e-5))  # written with exponents
    forms = [(TWO_HUMPS, True), (TWO_HUMPS, False), (tiny, False)]
    calls = [
        f'in_{program.lower()}(r"---({exported(tabulated(f), SMD, program, simple, "x").code})---")'
        for program in ("Stan", "brms")
        for f, simple in forms
    ]
    calls.append('in_stan("effect ~ normal(0, 1, 2);")')  # shows that the parser can refuse
    script = PARSERS + "".join(f'ok <- {call}\ncat("\\nparsed:", ok, "\\n")\n' for call in calls)
    said = [
        line.split()[1]
        for line in in_r(script, ("rstan", "brms")).splitlines()
        if "parsed:" in line
    ]
    assert said == ["TRUE"] * 6 + ["FALSE"]


# RBesT's documented constructors, as CDFs: each part is a weight and two parameters.
CONSTRUCTORS = """
mix <- function(cdf, ...) \\(x) Reduce(`+`, lapply(list(...), \\(p) p[1] * cdf(x, p[2], p[3])))
mixbeta <- function(..., param) { stopifnot(param == "ab"); mix(pbeta, ...) }
mixgamma <- function(..., param, likelihood) { stopifnot(param == "ab"); mix(pgamma, ...) }
mixnorm <- function(..., param) { stopifnot(param == "ms"); mix(pnorm, ...) }
"""


@pytest.mark.parametrize(
    ("measure", "inverse"), [("proportion", special.expit), ("rate", np.exp), ("generic", np.array)]
)
def test_the_mixture_for_rbest_is_the_prior_when_r_evaluates_it(measure, inverse):
    family = NormalMixture((0.5, 0.3, 0.2), (-1.1, -1, -1.1), (0.2, 0.6, 3))
    export = exported(tabulated(family), MEASURES[measure], "RBesT", False, "x")
    chances = np.linspace(0.01, 0.99, 50)
    values = ", ".join(map(repr, inverse(family.quantile(chances)).tolist()))
    said = in_r(f"{CONSTRUCTORS}{export.code}\ncat(prior(c({values})), prior(Inf))")
    assert export.gap < 0.005
    assert np.array(said.split(), float) == pytest.approx([*chances, 1], abs=export.gap + 1e-4)
