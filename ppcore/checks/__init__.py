"""Can a chain be trusted? Predictive checks, the classical view, and sensitivity to its choices.

Every figure is the chain's own, exact and with its locks. Only what is named as classical (REML,
Cochran's Q and the tests for bias) uses each study's normal approximation.
"""

ALARM_RATE = 0.05
