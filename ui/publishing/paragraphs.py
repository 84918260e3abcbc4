"""A methods paragraph and a results paragraph to paste into a paper, with their references."""

from collections import Counter
from typing import NamedTuple

from ppcore import __version__
from ppcore.distributions.scales import IDENTITY
from ppcore.models.study import Study
from ui.publishing import Analysis
from ui.publishing.model_text import classical_heterogeneity, model_in_words
from ui.text import structure
from ui.text.adjustment import chance_of_bias
from ui.text.chain_text import order_note
from ui.text.numbers import Shown, counted, level_text, percent, shown
from ui.text.wording import in_words

# By the words that cite them.
_REFERENCES = {
    "Brand et al.": "Brand, C. O., Ounsley, J. P., van der Post, D. J. and Morgan, T. J. H. "
    "(2019). Cumulative science via Bayesian posterior passing: an introduction. "
    "Meta-Psychology, 3. doi:10.15626/MP.2017.840",
    "Higgins and Thompson": "Higgins, J. P. T. and Thompson, S. G. (2002). Quantifying "
    "heterogeneity in a meta-analysis. Statistics in Medicine, 21(11), 1539–1558. "
    "doi:10.1002/sim.1186",
    "Maier, Bartoš": "Maier, M., Bartoš, F. and Wagenmakers, E.-J. (2023). Robust Bayesian "
    "meta-analysis: addressing publication bias with model-averaging. Psychological Methods, "
    "28(1), 107–122. doi:10.1037/met0000405",
    "Röver (2020)": "Röver, C. (2020). Bayesian random-effects meta-analysis using the bayesmeta "
    "R package. Journal of Statistical Software, 93(6), 1–51. doi:10.18637/jss.v093.i06",
    "Stijnen et al.": "Stijnen, T., Hamza, T. H. and Özdemir, P. (2010). Random effects "
    "meta-analysis of event outcome in the framework of the generalized linear mixed model with "
    "applications in sparse data. Statistics in Medicine, 29(29), 3046–3067. "
    "doi:10.1002/sim.4040",
}
_LIKELIHOODS = {
    "binomial": "the exact binomial likelihood (Stijnen et al. 2010)",
    "poisson": "the exact Poisson likelihood (Stijnen et al. 2010)",
    "hypergeometric": "the exact noncentral hypergeometric likelihood (Stijnen et al. 2010)",
    "two-poissons": "the exact likelihood given the total of events (Stijnen et al. 2010)",
    "two-binomials": "two binomial likelihoods integrated over the baseline risk",
    "spline": "a curve through tabulated values",
}


class Paragraphs(NamedTuple):
    methods: str
    results: str
    references: list[str]

    def __str__(self) -> str:
        parts = "Methods", self.methods, "Results", self.results, "References", *self.references
        return "\n\n".join(parts) + "\n"


def paragraphs(analysis: Analysis) -> Paragraphs:
    methods, results = (" ".join(filter(None, part(analysis))) for part in (_methods, _results))
    cited = [source for words, source in _REFERENCES.items() if words in methods]
    return Paragraphs(methods, results, cited)


def _methods(analysis: Analysis) -> list[str | None]:
    chain, model = analysis.chain, analysis.chain.model
    measure = model.measure
    scale = "" if model.display is IDENTITY else f", analysed on the {measure.scale.name} scale"
    named = "Hedges' g" if measure.name == "smd" else f"the {measure.noun}"
    return [
        "We used Bayesian posterior passing (Brand et al. 2019), in which the posterior after each "
        f"study gives the prior for the next. The effect measure was {named}{scale}.",
        _likelihoods([study for study in chain.studies if study.counts]),
        *_set_aside(analysis),
        *model_in_words(chain),
        f"We report posterior medians with central {level_text(chain.level)} credible intervals. "
        "The chain was computed from the likelihoods without random sampling.",
        chain.reml
        and "Cochran's Q and I² (Higgins and Thompson 2002) are from a classical fit to each "
        "study's estimate and standard error, by restricted maximum likelihood.",
        _software(analysis),
    ]


def _likelihoods(studies: list[Study]) -> str | None:
    if not studies:
        return None
    kinds = Counter(
        _LIKELIHOODS.get(study.formula.family, "a curve")
        if study.formula
        else "a normal likelihood from the estimate and its standard error"
        for study in studies
    )
    used = [f"{kind} for {counted(count)}" for kind, count in kinds.most_common()]
    return (
        "Each study was reduced to the likelihood of its effect, using "
        f"{', and '.join(used) if len(used) > 1 else next(iter(kinds))}."
    )


def _set_aside(analysis: Analysis) -> list[str]:
    studies = analysis.chain.studies
    judged = sum(
        c.judged and s.counts for (_, c), s in zip(analysis.converted, studies, strict=True)
    )
    silent = sum(not any(study.likelihood.closed) for study in studies)
    sentences = {
        "The uncertainty of {} was our own judgement.": judged,
        "We discounted {} by raising the likelihood to a power below 1.": sum(
            study.counts and study.weight < 1 for study in studies
        ),
        "We passed over {} that held no information about the effect.": silent,
        "We gave no weight to {}.": len(studies) - len(analysis.chain.counted) - silent,
        "We excluded {} on the record.": analysis.excluded,
    }
    return [sentence.format(counted(count)) for sentence, count in sentences.items() if count]


def _software(analysis: Analysis) -> str:
    said = f"We used Posterior Passing {__version__}"
    record = f"version {analysis.version} of the record, with fingerprint {analysis.fingerprint}"
    if analysis.is_what_if:
        return f"{said}. This is a what-if that was not saved, and differs from {record}."
    return f"{said} on {record}." if analysis.fingerprint else f"{said}."


def _results(analysis: Analysis) -> list[str | None]:
    chain, model = analysis.chain, analysis.chain.model
    measure, level, count = model.measure, level_text(chain.level), len(chain.counted)
    if not count:
        return ["No study carried evidence, so there is no result."]
    if chain.effect is None or chain.prob_below_zero is None:
        return [f"With these improper priors, {counted(count)} gave no proper posterior."]
    reported = chain.as_reported
    under = f" under the {model.rule.label.lower()} rule" if reported else ""
    under = f" at {structure.moderators_at(model)}{under}" if model.moderators else under
    said: list[str | None] = [
        f"{'Across' if count > 1 else 'From'} {counted(count)}, the average {measure.noun}{under} "
        f"was {in_words(chain.effect, model, chain.level)}."
    ]
    if measure.compares:
        below = chain.prob_below_zero
        said.append(
            f"The posterior probability that it is {'below' if below > 0.5 else 'above'} "
            f"{measure.null:g} was {percent(max(below, 1 - below))}."
        )
        said.append(
            analysis.positive and f"A value above {measure.null:g} means “{analysis.positive}”."
        )
    if reported and reported.effect:
        average = in_words(reported.effect, reported.model, chain.level)
        said.append(f"Taking the studies as reported, the average was {average}.")
    said.append(chance_of_bias(chain))
    if chain.tau:
        tau, lower, upper = Shown(*chain.tau[2:]).parts()
        scale = "" if measure.scale is IDENTITY else f" on the {measure.scale.name} scale"
        said.append(f"The between-study SD (τ){scale} was {tau} ({lower} to {upper}).")
        said.append("One study says little about τ, so this reflects the prior." * (count == 1))
    if classical := classical_heterogeneity(chain):
        said.append(f"The classical heterogeneity statistics were {classical}.")
    if model.rule.effects_differ and chain.next_prior:
        _, lower, upper = shown(chain.next_prior, model).parts()
        said.append(
            f"The {level} prediction interval for the true {measure.noun} in a new study"
            f"{', after inflation,' * (chain.next_inflation > 1)} was {lower} to {upper}."
        )
    return [*said, *structure.sentences(chain), order_note(chain)]
