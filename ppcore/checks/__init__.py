"""Can a chain be trusted? Predictive checks, the classical view, and sensitivity to its choices.

Unless a function says otherwise, curves and priors are taken as normal: see `Chain.as_normal`.
"""

ALARM_RATE = 0.05
