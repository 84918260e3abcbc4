"""A saved recipe is followed whole, and in plain sight, or not at all."""

from ppcore.errors import InputError
from ppcore.participants.dataset import Dataset
from ppcore.participants.prepare import prepare
from ppcore.participants.recipe import Factor, Recipe

_KINDS = {"normal": "a measurement", "binomial": "yes or no", "poisson": "a count"}
_ABOUT_LEVELS = ("control", "treatment", "success", "filter")


def misfit(recipe: Recipe, dataset: Dataset) -> str:
    """Say why a file cannot be read with a recipe, or return "".

    A fault in one of its rows is not such a reason: no recipe would get past that.
    """
    if lacking := sorted(name for name in recipe.columns if not dataset.name_of(name)):
        return f"The file lacks: {', '.join(lacking)}."
    try:
        prepare(dataset, recipe)
    except InputError as error:
        if error.field in _ABOUT_LEVELS:
            return str(error)
    return ""


def in_words(recipe: Recipe) -> list[str]:
    """Say everything that a recipe does, a sentence for each part."""
    low, high = recipe.scale or (0, 0)
    outcome = ("the mean of " if recipe.outcome[1:] else "") + _listed(recipe.outcome)
    parts = (
        (True, f"The outcome is {outcome}: {_KINDS[recipe.family]}."),
        (recipe.flip, "The direction of the effect is flipped."),
        (recipe.reverse, f"Reverse-coded: {_listed(recipe.reverse)}."),
        (recipe.scale, f"The scale runs from {low:g} to {high:g}."),
        (recipe.log, "Its logarithm is analysed."),
        (recipe.success, f"'{recipe.success}' counts as a hit."),
        (recipe.size, f"It is counted over '{recipe.size}'."),
        (recipe.effect, f"Compared: {', in interaction with '.join(map(_factor, recipe.effect))}."),
        (recipe.baseline, f"Its control measurement is '{recipe.baseline}', in the same row."),
        (recipe.reference is not None, f"Its mean is compared with {recipe.reference or 0:g}."),
        (recipe.participant, f"The participant is '{recipe.participant}'."),
        (recipe.ids_restart_in, f"Ids restart in each '{recipe.ids_restart_in}'."),
        (recipe.same_ids, "One id is one person, wherever it appears."),
        (recipe.independent, "No two rows are from the same person."),
        (recipe.frequency, f"'{recipe.frequency}' says how many cases each row stands for."),
        (recipe.unweighted, "Each row counts once, whatever weights the file has."),
        (recipe.item, f"The item is '{recipe.item}'."),
        (recipe.covariates, f"Adjusted for {_listed(recipe.covariates)}."),
        (recipe.filters, f"Rows are kept if {', and '.join(map(str, recipe.filters))}."),
        (recipe.missing, f"Taken as no answer: {_listed(recipe.missing)}."),
        (recipe.real, f"Taken as real values: {_listed(recipe.real)}."),
        (recipe.decimal, f"The decimal mark is '{recipe.decimal}'."),
        (recipe.by, f"Each value of '{recipe.by}' is one study."),
        (recipe.convert, "The effect is converted to the question's measure, if need be."),
    )
    return [sentence for holds, sentence in parts if holds]


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def _factor(factor: Factor) -> str:
    if factor.treatment:
        return (
            f"'{factor.column}', {factor.treatment} against {factor.control or 'the other level'}"
        )
    return f"'{factor.column}'" + (
        f", with '{factor.control}' as control" if factor.control else ""
    )
