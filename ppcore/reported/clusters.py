"""Trials that assigned whole clusters, such as schools, and so know less than their size says."""

import math
from dataclasses import replace

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.reported.conversion import Conversion
from ppcore.reported.fields import Values

CLUSTER_FIELDS = ("design_effect", "icc", "cluster_size", "clusters", "clusters1", "clusters2")


def is_clustered(values: Values) -> bool:
    """An ICC of 0, or a design effect or cluster size of 1, says that it is not."""
    neutral = {"design_effect": 1, "icc": 0, "cluster_size": 1}
    return bool(values.first(*CLUSTER_FIELDS)) and not any(
        name in values and float(values[name]) == value for name, value in neutral.items()
    )


def widened(result: Conversion, values: Values) -> Conversion:
    """Multiply the variance by 1 + (m − 1) ICC (Cochrane Handbook, sections 23.1.4 and 23.1.5)."""
    if "design_effect" in values:
        factor, how = values.number("design_effect", above=0), "The design effect is"
    else:
        size = _cluster_size(values)
        if "icc" not in values:
            raise InputError(
                "A cluster trial needs its intraclass correlation (ICC). Take it from the paper or "
                "a similar trial.",
                "icc",
            )
        if not 0 <= (icc := values.number("icc")) <= 1:
            raise values.refuse("icc", "from 0 to 1")
        factor, how = 1 + (size - 1) * icc, f"The design effect is 1 + ({size:.4g} − 1) × {icc:g} ="
    if not result.informative:
        return result
    normal = Estimate(result.normal.estimate, result.normal.se * math.sqrt(factor))
    result = replace(
        result.approximated(),
        normal=normal,
        size=result.size and result.size / factor,
        implied_se=result.implied_se and result.implied_se * math.sqrt(factor),
    )
    return result.remarking(
        "The SE is widened for clustering.", f"{how} {factor:.4g}, so SE = {normal.se:.4g}."
    )


def _cluster_size(values: Values) -> float:
    if "cluster_size" in values:
        name, size = "cluster_size", values.number("cluster_size")
    elif name := values.first("clusters", "clusters1", "clusters2") or "":
        counted = ["clusters"] if name == "clusters" else ["clusters1", "clusters2"]
        people = ["n1", "n2"] if values.first("n1", "n2") else ["n"]
        size = sum(map(values.count, people)) / sum(values.count(each, 1) for each in counted)
    else:
        raise InputError(
            "An ICC needs the mean cluster size, or the number of clusters.", "cluster_size"
        )
    if size < 1:
        raise values.refuse(name, "such that a cluster holds at least one person")
    return size
