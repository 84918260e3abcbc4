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


_ABOUT_THE_STUDY = (
    Field("study", "Study", "text", "label slab name studyname studylabel studlab studysource"),
    Field("author", "Author", "text", "authors firstauthor"),
    Field("year", "Year", "text", "publicationyear pubyear"),
    Field("source", "Source or DOI", "text", "doi citation url"),
    Field("notes", "Notes", "text", "note comment comments"),
    Field("tags", "Tags", "text", "tag"),
    Field("weight", "Weight"),
    Field("inflation", "Inflation"),
    Field("likelihood", "Likelihood (exact or normal)", "choice"),
    Field("same_sample", "Same sample (a name its rows share)", "text"),
    Field("sample_correlation", "Correlation between results from one sample"),
    Field("parts", "Several results, as exported", "text"),
    Field("exported_estimate", "Estimate as exported"),
)
_ABOUT_A_RESULT = (
    Field("result", "Result as printed, such as t(38) = 2.5", "text", "reportedresult"),
    Field("estimate", "Estimate", aliases="yi y es est effect effectsize te"),
    Field("coefficient", "Regression coefficient", aliases="b beta coef"),
    Field("se", "Standard error", aliases="sei sete standarderror stderr stderror sem sees sigma"),
    Field("variance", "Variance", aliases="vi v var samplingvariance"),
    Field("lower", "Lower limit", aliases="cilb cilower lowerci cilow lcl ll conflow lowerlimit"),
    Field("upper", "Upper limit", aliases="ciub ciupper upperci cihigh ucl ul confhigh upperlimit"),
    Field("interval", "Both limits, such as [1, 4]", "text", "ci confidenceinterval"),
    Field("level", "Level of the interval (%)", aliases="cilevel conflevel confidencelevel"),
    Field("plausible_upper", "Highest plausible value"),
    Field("mean_difference", "Mean difference", aliases="md meandiff"),
    Field("odds_ratio", "Odds ratio", aliases="or"),
    Field("risk_ratio", "Risk ratio", aliases="rr relativerisk"),
    Field("hazard_ratio", "Hazard ratio", aliases="hr"),
    Field("log_odds_ratio", "Log odds ratio", aliases="logor lnor"),
    Field("log_risk_ratio", "Log risk ratio", aliases="logrr lnrr"),
    Field("log_hazard_ratio", "Log hazard ratio", aliases="loghr lnhr"),
    Field("fisher_z", "Fisher's z", aliases="fishersz zr"),
    Field("mean1", "Treatment mean", aliases="m1i"),
    Field("sd1", "Treatment SD", aliases="sd1i"),
    Field("se1", "Treatment SE"),
    Field("n1", "Treatment group size", "count", "n1i ne"),
    Field("mean2", "Control mean", aliases="m2i"),
    Field("sd2", "Control SD", aliases="sd2i"),
    Field("se2", "Control SE"),
    Field("n2", "Control group size", "count", "n2i nc"),
    Field("mean", "Mean", aliases="m"),
    Field("sd", "SD", aliases="sdi standarddeviation"),
    Field("reference", "Value the mean is compared with", aliases="testvalue"),
    Field("n", "Sample size", "count", "ni samplesize total ntotal totaln"),
    Field("t", "t", aliases="tvalue tval tstat tstatistic"),
    Field("f", "F", aliases="fvalue fval fstat fstatistic"),
    Field("df1", "First df of F", aliases="numdf"),
    Field("df", "Degrees of freedom", aliases="df2 dendf degreesoffreedom"),
    Field("p", "Exact p, two-sided", aliases="pi pvalue pval twosidedp twosidedpvalue"),
    Field("p_one_sided", "Exact p, one-sided", aliases="onesidedp onesidedpvalue"),
    Field("direction", "Direction (+ or -)", "choice", "sign"),
    Field("flip", "Scored the other way round (yes or no)", "choice", "reverse reversed"),
    Field("design", "Design (independent, paired or one-sample)", "choice"),
    Field("d", "Cohen's d", aliases="cohensd cohend"),
    Field("g", "Hedges' g", aliases="hedgesg hedgeg smd cohensdunbiased dunbiased dunb"),
    Field("dz", "Cohen's dz", aliases="cohensdz"),
    Field("r", "Correlation r", aliases="ri cor corr correlation pearsonr pearsonsr"),
    Field("events1", "Treatment events", "count", "ai tpos"),
    Field("nonevents1", "Treatment non-events", "count", "bi tneg"),
    Field("events2", "Control events", "count", "cpos"),
    Field("nonevents2", "Control non-events", "count", "cneg"),
    Field("events", "Events", "count", "xi event cases successes"),
    Field("nonevents", "Non-events", "count", "failures"),
    Field("exposure", "Exposure", aliases="persontime personyears"),
    Field("curve", "Log likelihood, as effect:value pairs", "text"),
    Field("convert_from", "Measure to convert from", "choice"),
    Field("typed", "Text the numbers came from", "text"),
)
FIELDS = {field.name: field for field in (*_ABOUT_THE_STUDY, *_ABOUT_A_RESULT)}
RESULT_FIELDS = tuple(field.name for field in _ABOUT_A_RESULT)

_SYNONYMS = {
    "flip": dict.fromkeys(("y", "true", "1", "x"), "yes")
    | dict.fromkeys(("no", "n", "false", "0"), ""),
    "direction": dict.fromkeys(("positive", "higher", "pos", "plus", "1", "+1"), "+")
    | dict.fromkeys(("negative", "lower", "neg", "minus", "-1"), "-"),
    "design": dict.fromkeys(("between", "between-subjects", "two-groups"), "independent")
    | dict.fromkeys(("within", "within-subjects", "repeated-measures", "pre-post"), "paired"),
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
    """Cleaned cells, read as checked numbers. Every error names its field."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells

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
