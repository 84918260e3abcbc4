"""Choose a study's model, fit it, and land its effect on the question's scale.

Where a paper would report a summary (means, counts, r), the result is that summary, so raw data and
their own summary give the same link.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import MEASURES, Measure
from ppcore.participants import linear
from ppcore.participants.crossed import CrossedReduction, reduce_crossed
from ppcore.participants.design import (
    COEFFICIENT_SD,
    INTERCEPT_SCALE,
    SLOPE_SCALE,
    Design,
    trial_design,
)
from ppcore.participants.laplace import fit_nodes, patterns_of
from ppcore.participants.mixed import NeedsSamplingError, reduce_design
from ppcore.participants.reduction import Reduction
from ppcore.participants.rows import Rows
from ppcore.reported.between_measures import convertible
from ppcore.reported.estimates import curve_cells
from ppcore.reported.means import Group, compare_groups, small_sample_correction
from ppcore.reported.numbers import unambiguous

FEWEST_UNITS = 3


@dataclass(frozen=True)
class Analysis:
    """`numbers` is the result as a study's cells, or None until the reason `slow` is dealt with.

    `source` is the measure that the model gives, which the question's may be converted from.
    """

    design: Design
    source: Measure
    notes: tuple[str, ...]
    numbers: dict[str, str] | None = None
    slow: str = ""
    reduction: Reduction | CrossedReduction | None = None
    flip: bool = False

    def result(self, measure: Measure, sampled: dict[str, str] | None = None) -> dict[str, str]:
        """Return the cells to store, from the fast path or from `sampled` ones."""
        cells = dict(sampled or self.numbers or {})
        cells["typed"] = " ".join([*self.notes, cells.get("typed", "")]).strip()
        converted = (
            {"convert_from": self.source.name} if convertible(self.source.name, measure) else {}
        )
        return cells | converted | ({"flip": "yes"} if self.flip else {})


def analyse(rows: Rows, measure: Measure) -> Analysis:
    for name, units in (("participants", rows.participant), ("items", rows.item)):
        if units is not None and units.max() + 1 < FEWEST_UNITS:
            raise InputError(
                f"At least {FEWEST_UNITS} {name} are needed; there are {units.max() + 1}."
            )
    source = _source_measure(rows, measure)
    analysis = _measured(rows, source) if rows.family == "normal" else _counted(rows, source)
    return replace(analysis, notes=(_described(rows), *analysis.notes), flip=rows.flip)


def _gives(rows: Rows) -> tuple[list[str], str]:
    """Return the measures that the model gives, and its effect in words."""
    if rows.family == "normal":
        if all(each.levels for each in rows.effect):
            return ["smd", "mean-difference"], "a difference between means"
        if len(rows.effect) == 1 and not rows.within and rows.item is None:
            return ["correlation"], "a regression slope or a correlation"
        return [], "a regression slope"
    if not rows.effect:
        name = "proportion" if rows.family == "binomial" else "rate"
        return [name], f"a {name}"
    if rows.family == "binomial":
        names = ["odds-ratio", *(["risk-ratio", "risk-difference"] if _is_one_table(rows) else [])]
        return names, "a log odds ratio"
    return [
        "rate-ratio",
        *(["risk-ratio", "hazard-ratio"] if rows.convert else []),
    ], "a log rate ratio"


def _source_measure(rows: Rows, measure: Measure) -> Measure:
    """Return the question's measure if the model gives it, else one to convert from."""
    gives, what = _gives(rows)
    if measure.name in (*gives, "generic"):
        return measure
    source = next((name for name in gives if convertible(name, measure)), None)
    if source and rows.convert:
        return MEASURES[source]
    rate_ratio = (
        rows.family == "poisson" and rows.effect and measure.name in ("risk-ratio", "hazard-ratio")
    )
    raise InputError(
        f"This model gives {what}, but the question measures the {measure.noun}. "
        + (
            "It can be converted, approximately, if you allow that."
            if source or rate_ratio
            else f"It needs the measure {' or '.join([*gives, 'generic'])}."
        ),
        "convert" if source or rate_ratio else None,
    )


def _described(rows: Rows) -> str:
    parts = [
        f"{each.name} ({each.levels[1]} against {each.levels[0]})" if each.levels else each.name
        for each in rows.effect
    ]
    effect = ["", f" by {' '.join(parts)}", f" by the interaction of {' and '.join(parts)}"][
        len(parts)
    ]
    within = (
        f", with {' and '.join(each.name for each in rows.within)} varying within participants"
        if rows.within
        else ""
    )
    names = [
        f"{each.name} (as categories)" if each.levels else each.name for each in rows.covariates
    ]
    adjusted = f", adjusted for {', '.join(names)}" if names else ""
    return (
        f"Participant data, {len(rows.outcome):,} rows from {rows.people:,} people: "
        f"{rows.outcome_name}{effect}{within}{adjusted}."
    )


def _cells(**numbers: float) -> dict[str, str]:
    """Twelve digits, so that the order in which rows are summed cannot show."""
    return {name: unambiguous(float(f"{value:.12g}")) for name, value in numbers.items()}


def _measured(rows: Rows, measure: Measure) -> Analysis:
    standardised = measure.name == "smd"
    if standardised and not rows.effect and rows.reference is None:
        raise InputError("Say which value the mean is compared with.", "reference")
    if not np.ptp(rows.outcome):
        raise InputError(f"{rows.outcome_name} has the same value in every row.")
    crossed = rows.item is not None
    design = trial_design(rows, rows.repeated) if crossed else linear.person_design(rows)
    notes = []
    if standardised:
        sd = linear.between_person_sd(rows)
        between_cells = 2 ** (len(rows.effect) - len(rows.within))
        factor = small_sample_correction(max(rows.people - between_cells, 2)) / sd
        design = replace(design, unit=design.unit * factor, shift=design.shift * factor)
    if crossed:
        notes += [f"Standardised by the between-person SD, {sd:.4g}."] if standardised else []
        return _mixed(design, measure, [*notes, _priors(design)])
    if rows.repeated:
        notes.append(f"The analysis uses {design.observed}, so repeated rows count as one person.")
    fit = linear.least_squares(design)
    if measure.name == "correlation":
        t = fit.coefficients[0] / fit.se
        numbers = _cells(r=t / math.sqrt(t * t + fit.df), n=fit.df + 2)
        return Analysis(
            replace(design, link="correlation", unit=1.0), measure, tuple(notes), numbers
        )
    if not rows.covariates and len(rows.effect) <= 1 and all(each.levels for each in rows.effect):
        design = replace(design, sd_by_cell=not standardised)
        return Analysis(design, measure, tuple(notes), _summary(rows, measure))
    effect = fit.effect(design)
    if standardised:
        effect = Estimate(
            effect.estimate, math.sqrt(effect.se**2 + effect.estimate**2 / (2 * rows.people))
        )
        notes.append(f"Standardised by the between-person SD before adjustment, {sd:.4g}.")
    notes.append(f"Least squares, with {fit.df} residual degrees of freedom.")
    return Analysis(design, measure, tuple(notes), _cells(estimate=effect.estimate, se=effect.se))


def _summary(rows: Rows, measure: Measure) -> dict[str, str]:
    """Return the means that a paper would print for one group, two groups or pairs."""
    means = linear.cell_means(rows)
    if rows.within and measure.name != "smd":
        means = means[1:] - means[:1]
    values = [cell[np.isfinite(cell)] for cell in means]
    if min(map(len, values)) < 2:
        raise InputError("Each group needs at least 2 participants.")
    groups = [Group(float(each.mean()), float(each.std(ddof=1)), len(each)) for each in values]
    if len(groups) == 1:
        (mean, sd, n), reference = groups[0], 0 if rows.within else rows.reference or 0
        if measure.name == "generic":
            return _cells(estimate=mean - reference, se=sd / math.sqrt(n))
        if rows.within:
            return {"design": "paired"} | _cells(mean=mean, sd=sd, n=n)
        return {"design": "one-sample"} | _cells(mean=mean, sd=sd, n=n, reference=reference)
    control, treated = groups
    if measure.name == "generic":
        normal = compare_groups([treated], control, measure).normal
        return _cells(estimate=normal.estimate, se=normal.se)
    both = _cells(mean1=treated.mean, sd1=treated.sd, mean2=control.mean, sd2=control.sd)
    if not rows.within:
        return both | _cells(n1=treated.n, n2=control.n)
    if not treated.sd * control.sd:
        raise InputError("One of the two measurements is the same for everyone.")
    return (
        {"design": "paired"}
        | both
        | _cells(n=control.n, r=float(np.corrcoef(means[0], means[1]).flat[1]))
    )


def _is_single_trials(rows: Rows) -> bool:
    return rows.family == "binomial" and not rows.repeated and bool((rows.size == 1).all())


def _is_one_table(rows: Rows) -> bool:
    plain = not rows.covariates and rows.item is None and len(rows.effect) <= 1
    return _is_single_trials(rows) and plain and all(each.levels for each in rows.effect)


def _counted(rows: Rows, measure: Measure) -> Analysis:
    design = trial_design(rows, participants_vary=not _is_single_trials(rows))
    if _is_one_table(rows) and measure.name != "generic":
        hits, sizes = (
            np.bincount(design.cells, each).tolist() for each in (rows.outcome, rows.size)
        )
        numbers = _cells(events=hits[0], n=sizes[0])
        if rows.effect:
            numbers = _cells(events1=hits[1], n1=sizes[1], events2=hits[0], n2=sizes[0])
        link = "log" if measure.name == "risk-ratio" else "canonical"
        return Analysis(replace(design, link=link), measure, (), numbers)
    notes = [_priors(design)]
    if rows.family == "poisson" and measure.name.endswith("ratio"):
        notes.append(f"The rate ratio is taken as the {measure.noun}.")
    return _mixed(design, measure, notes)


def _mixed(design: Design, measure: Measure, notes: list[str]) -> Analysis:
    has_items = any(each.name == "item" for each in design.varying)
    try:
        reduction = reduce_crossed(design) if has_items else reduce_design(design)
    except NeedsSamplingError as reason:
        return Analysis(design, measure, tuple(notes), slow=str(reason))
    numbers = curve_cells(*reduction.table)
    return Analysis(design, measure, tuple(notes), numbers, reduction=reduction)


def dispersion(design: Design) -> float | None:
    """Return Pearson's χ² per degree of freedom if nothing varied between participants.

    Above 1, the counts are overdispersed. Single yes-or-no trials cannot show that.
    """
    df = len(design.outcome) - design.columns.shape[1]
    if (
        design.family == "normal"
        or df < 1
        or (design.family == "binomial" and design.size.max() == 1)
    ):
        return None
    data, width = patterns_of(replace(design, varying=())), design.columns.shape[1]
    fit = fit_nodes(data, np.empty((1, 0)), np.zeros((1, width)), np.empty((1, 0, 1)), 1)
    odds = np.exp(design.columns @ fit.coefficients[0] + design.offset)
    misses = 1 / (1 + odds) if data.binomial else 1
    expected = design.size * odds * misses
    return float(((design.outcome - expected) ** 2 / (expected * misses)).sum() / df)


def _priors(design: Design) -> str:
    scale = {"binomial": "log odds", "poisson": "log rates", "normal": "SDs of the outcome"}[
        design.family
    ]
    said = [f"normal(0, {COEFFICIENT_SD:g}) for the other coefficients, with numbers standardised"]
    model = f"{design.family.capitalize()} regression"
    if design.varying:
        kinds = [
            f"{each.name} intercepts" + (" and slopes" if each.columns.shape[1] > 1 else "")
            for each in design.varying
        ]
        model += f" with {', and '.join(kinds)}"
        said.append(f"half-normal({INTERCEPT_SCALE:g}) for the SD of intercepts")
    if any(each.columns.shape[1] > 1 for each in design.varying):
        said.append(f"half-normal({SLOPE_SCALE:g}) for the SD of slopes")
    return f"{model}. Priors, in {scale}: {'; '.join(said)}."
