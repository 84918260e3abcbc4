"""The named values that make up a study: one registry for forms, tables and docs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from ppcore.errors import InputError
from ppcore.reported.numbers import Convention, is_blank, plain_number, tidy

type Cells = Mapping[str, str]
type Kind = Literal["number", "count", "choice", "text"]


@dataclass(frozen=True)
class Field:
    """`aliases` are other column names, in lower case and without punctuation or spaces."""

    name: str
    label: str
    kind: Kind = "number"
    aliases: str = ""

    @property
    def is_number(self) -> bool:
        return self.kind in ("number", "count")

    @property
    def short_label(self) -> str:
        return self.label.split(",")[0]


def of_group(statistic: str, side: str) -> str:
    """Name a statistic of group "1" or "2": `mean1`, but `q1_1`."""
    return f"{statistic}_{side}" if side and statistic[-1].isdigit() else statistic + side


# What a row for one arm can hold besides the fields of one sample. Each is also a field by group.
_ARM_STATISTICS = {
    "median": "median",
    "q1": "lower quartile",
    "q3": "upper quartile",
    "iqr": "interquartile range",
    "min": "minimum",
    "max": "maximum",
    "pre_mean": "mean before",
    "pre_sd": "SD before",
}
_GROUP_STATISTICS = _ARM_STATISTICS | {
    "var": "variance",
    "lower": "mean's lower limit",
    "upper": "mean's upper limit",
}

_ABOUT_THE_STUDY = (
    Field(
        "study",
        "Study",
        "text",
        "label slab name studyname studylabel studlab studysource studyidentifier studyorsubgroup "
        "authoryear trialname",
    ),
    Field("author", "Author", "text", "authors firstauthor"),
    Field(
        "year", "Year", "text", "publicationyear pubyear studyyear yearofstudy yearofpublication"
    ),
    Field("source", "Source or DOI", "text", "doi citation url"),
    Field("notes", "Notes", "text", "note comment comments footnotes"),
    Field("tags", "Tags", "text", "tag"),
    Field(
        "publication",
        "Publication (published, preregistered or unpublished)",
        "choice",
        "publicationstatus pubstatus",
    ),
    Field("weight", "Weight"),
    Field("inflation", "Inflation"),
    Field("likelihood", "Likelihood (exact or normal)", "choice"),
    Field("same_sample", "Same sample (a name its rows share)", "text"),
    Field("sample_correlation", "Correlation between results from one sample"),
    Field("parts", "Several results, as exported", "text"),
    Field("exported_estimate", "Estimate as exported"),
)
_ABOUT_AN_ARM = (
    Field("arm", "Arm, where each has a row", "text"),
    *(Field(name, f"Arm's {label}") for name, label in _ARM_STATISTICS.items()),
)
_ABOUT_A_RESULT = (
    Field("result", "Result as printed, such as t(38) = 2.5", "text", "reportedresult"),
    Field(
        "estimate",
        "Estimate",
        aliases="yi y es est effect effectsize te effectestimate pointestimate givmean",
    ),
    Field("coefficient", "Regression coefficient", aliases="b beta coef"),
    Field(
        "se",
        "Standard error",
        aliases="sei sete standarderror stderr stderror sem sees sigma givse",
    ),
    Field("variance", "Variance", aliases="vi v var samplingvariance variancev"),
    Field("lower", "Lower limit", aliases="cilb lcl conflow cistart lci cil cimin"),
    Field("upper", "Upper limit", aliases="ciub ucl confhigh ciend uci ciu cimax"),
    Field("interval", "Both limits, such as [1, 4]", "text", "ci confidenceinterval"),
    Field("level", "Level of the interval (%)", aliases="cilevel conflevel confidencelevel"),
    Field("plausible_upper", "Highest plausible value"),
    Field("mean_difference", "Mean difference", aliases="md meandiff wmd differenceinmeans"),
    Field("odds_ratio", "Odds ratio", aliases="or petoor petooddsratio"),
    Field("risk_ratio", "Risk ratio", aliases="rr relativerisk"),
    Field("hazard_ratio", "Hazard ratio", aliases="hr"),
    Field("rate_ratio", "Rate ratio", aliases="irr incidencerateratio"),
    Field("risk_difference", "Risk difference", aliases="rd riskdiff absoluteriskdifference"),
    Field("proportion", "Proportion", aliases="prevalence prop eventrate"),
    Field("logit_proportion", "Logit proportion", aliases="logit logitp logiteventrate"),
    Field("log_rate_ratio", "Log rate ratio", aliases="logirr lnirr"),
    Field("log_odds_ratio", "Log odds ratio", aliases="logor lnor"),
    Field("log_risk_ratio", "Log risk ratio", aliases="logrr lnrr"),
    Field("log_hazard_ratio", "Log hazard ratio", aliases="loghr lnhr"),
    Field("fisher_z", "Fisher's z", aliases="fishersz zr"),
    Field("mean1", "Treatment mean", aliases="m1i"),
    Field("sd1", "Treatment SD", aliases="sd1i s1"),
    Field("se1", "Treatment SE"),
    Field("n1", "Treatment group size", "count", "n1i ne"),
    Field("mean2", "Control mean", aliases="m2i"),
    Field("sd2", "Control SD", aliases="sd2i s2"),
    Field("se2", "Control SE"),
    Field("n2", "Control group size", "count", "n2i nc"),
    *(
        Field(of_group(name, side), f"{whose} {label}")
        for side, whose in (("1", "Treatment"), ("2", "Control"))
        for name, label in _GROUP_STATISTICS.items()
    ),
    Field("mean", "Mean", aliases="m"),
    Field("sd", "SD", aliases="sdi standarddeviation stddev stdev"),
    Field("reference", "Value the mean is compared with", aliases="testvalue"),
    Field("n", "Sample size", "count", "ni samplesize total ntotal totaln totalsamplesize"),
    Field("t", "t", aliases="tvalue tval tstat tstatistic ttest"),
    Field("f", "F", aliases="fvalue fval fstat fstatistic"),
    Field("df1", "First df of F", aliases="numdf"),
    Field("df", "Degrees of freedom", aliases="df2 dendf degreesoffreedom"),
    Field("p", "Exact p, two-sided", aliases="pi pvalue pval twosidedp twosidedpvalue"),
    Field("p_one_sided", "Exact p, one-sided", aliases="onesidedp onesidedpvalue"),
    Field("direction", "Direction (+ or -)", "choice", "sign"),
    Field("flip", "Scored the other way round (yes or no)", "choice", "reverse reversed"),
    Field("design", "Design (independent, paired or one-sample)", "choice"),
    Field("d", "Cohen's d", aliases="cohensd cohend stddiffinmeans"),
    Field(
        "g",
        "Hedges' g",
        aliases="hedgesg hedgeg hedgessg smd cohensdunbiased dunbiased dunb stdmeandifference "
        "standardisedmeandifference standardizedmeandifference",
    ),
    Field("dz", "Cohen's dz", aliases="cohensdz"),
    Field(
        "r",
        "Correlation r",
        aliases="ri cor corr correlation pearsonr pearsonsr rho prepostr rprepost prepostcorr "
        "prepostcorrelation corrprepost withinr rwithin",
    ),
    Field("events1", "Treatment events", "count", "ai tpos x1i"),
    Field("nonevents1", "Treatment non-events", "count", "bi tneg"),
    Field("events2", "Control events", "count", "cpos x2i"),
    Field("nonevents2", "Control non-events", "count", "cneg"),
    Field("events", "Events", "count", "xi event cases successes"),
    Field("nonevents", "Non-events", "count", "failures"),
    Field("exposure", "Exposure", aliases="persontime personyears patientyears"),
    Field("exposure1", "Treatment exposure", aliases="t1i"),
    Field("exposure2", "Control exposure", aliases="t2i"),
    Field("o_minus_e", "O−E", aliases="oe observedminusexpected observedexpected logrankoe"),
    Field("oe_variance", "Variance V of O−E", aliases="varoe oevar varianceoe voe logrankvariance"),
    Field("icc", "ICC", aliases="intraclasscorrelation intraclustercorrelation"),
    Field(
        "cluster_size",
        "Mean cluster size",
        aliases="meanclustersize averageclustersize avgclustersize clustersizemean mcluster",
    ),
    Field("clusters", "Number of clusters", "count", "nclusters numberofclusters noofclusters"),
    Field("clusters1", "Treatment clusters", "count"),
    Field("clusters2", "Control clusters", "count"),
    Field("design_effect", "Design effect", aliases="deff de"),
    Field("cluster_adjusted", "Already allows for clustering (yes or no)", "choice"),
    Field("prefer", "Result to use (reported or rebuilt)", "choice"),
    Field("estimate_scale", "Scale of the estimate (analysis, natural or mixed)", "choice"),
    Field("odd_but_true", "Odd values are true (yes or no)", "choice"),
    Field("curve", "Log likelihood, as effect:value pairs", "text"),
    Field("convert_from", "Measure to convert from", "choice"),
    Field("typed", "Text the numbers came from", "text"),
)
FIELDS = {field.name: field for field in (*_ABOUT_THE_STUDY, *_ABOUT_A_RESULT, *_ABOUT_AN_ARM)}
RESULT_FIELDS = tuple(field.name for field in _ABOUT_A_RESULT)
ARM_FIELDS = tuple(field.name for field in _ABOUT_AN_ARM)

_YES, _NO = dict.fromkeys(("y", "true", "1", "x"), "yes"), ("no", "n", "false", "0")
_SYNONYMS = {
    "publication": dict.fromkeys(("in-press", "peer-reviewed", "journal-article"), "published")
    | dict.fromkeys(("pre-registered", "registered-report"), "preregistered")
    | dict.fromkeys(("not-published", "un-published", "file-drawer", "own"), "unpublished"),
    "flip": _YES | dict.fromkeys(_NO, ""),
    "odd_but_true": _YES | dict.fromkeys(_NO, ""),
    "cluster_adjusted": _YES | dict.fromkeys(_NO, "no"),
    "estimate_scale": dict.fromkeys(("log", "logit", "fisher-z"), "analysis") | {"raw": "natural"},
    "direction": dict.fromkeys(("positive", "higher", "pos", "plus", "1", "+1"), "+")
    | dict.fromkeys(("negative", "lower", "neg", "minus", "-1"), "-")
    | {"auto": ""},
    "design": dict.fromkeys(("between", "between-subjects", "two-groups"), "independent")
    | dict.fromkeys(("within", "within-subjects", "repeated-measures", "pre-post"), "paired")
    | dict.fromkeys(("crossover", "cross-over"), "paired")
    | dict.fromkeys(("parallel", "parallel-group", "parallel-groups"), "independent"),
}


def cleaned(name: str, text: str, convention: Convention) -> str:
    """Return one typed value in its stored spelling; empty if nothing was entered."""
    kind = FIELDS[name].kind
    if kind == "text":
        return text.replace("\v", "\n").strip()  # Word's line break
    if is_blank(text) and not (name == "direction" and tidy(text) == "-"):
        return ""
    if kind == "choice":
        word = "-".join(tidy(text).lower().replace("_", " ").split())
        return _SYNONYMS.get(name, {}).get(word, word)
    try:
        number = text.strip().removesuffix("%") if name == "level" else text
        return plain_number(number, convention, whole=kind == "count")
    except InputError as error:
        error.field = name
        raise


class Values(Mapping[str, str]):
    """Cleaned cells, read as checked numbers. Every error names its field.

    `read` collects the names of the numbers that were asked for.
    """

    def __init__(self, cells: Cells) -> None:
        self._cells: Cells = cells._cells if isinstance(cells, Values) else cells
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> str:
        return self._cells[name]

    def __contains__(self, name: object) -> bool:
        return name in self._cells

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def first(self, *names: str) -> str | None:
        """Return the first of `names` that has a value."""
        return next((name for name in names if name in self._cells), None)

    def number(self, name: str, above: float = -math.inf, below: float = math.inf) -> float:
        if name not in self._cells:
            raise InputError(f"{FIELDS[name].label} is missing.", name)
        value = float(self._cells[name])
        self.read.add(name)
        if not above < value < below or abs(value) > 1e30:
            rule = f"between {above:g} and {below:g}" if below < math.inf else f"above {above:g}"
            raise self.refuse(name, rule if abs(value) <= 1e30 else "a finite number")
        if 0 < abs(value) < (1e-200 if name.startswith("p") else 1e-30):
            raise self.refuse(name, "further from 0")
        return value

    def count(self, name: str, least: int = 0) -> float:
        value = self.number(name)
        if not least <= value <= 1e10 or not value.is_integer():
            raise self.refuse(name, f"a whole number from {least} to 10 billion")
        return value

    def refuse(self, name: str, rule: str) -> InputError:
        return InputError(f"{FIELDS[name].label} must be {rule}; got {self[name][:40]}.", name)
