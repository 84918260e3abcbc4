"""From a link back to an MCMC check of it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ppcore.chain import Chain, replay
from ppcore.distributions import Distribution
from ppcore.numerics import Array, grids
from ppcore.participants.analysis import Analysis
from ppcore.participants.outcome import Outcome
from ppcore.reported.between_measures import carried


class Refit(NamedTuple):
    """One link, unweighted, set up to be fitted again by MCMC under the prior passed to it."""

    chain: Chain
    place: int
    analysis: Analysis

    @classmethod
    def of(cls, chain: Chain, place: int, analysis: Analysis) -> "Refit":
        studies = [*chain.studies[:place], replace(chain.studies[place], weight=1.0)]
        return cls(replay(chain.model, studies), place, analysis)

    def request(self) -> dict[str, Any]:
        """Return a job's request, with the prior's log density on the study's own scale."""
        measure, (prior, posterior) = (
            self.chain.model.measure,
            self.chain.link_distributions(self.place),
        )
        if prior is None or posterior is None:
            return {"measure": measure.name, "prior": []}
        ends = np.array([self._ends(each) for each in (prior, posterior)])
        nodes = grids.around(ends.mean(axis=1), np.abs(np.diff(ends)[:, 0]) / 4)
        nodes = nodes[np.abs(nodes - ends.mean()) < 20 * np.ptp(ends)]
        effects, slopes = self._to_chain(nodes)
        log_density = np.log(self._density(prior, effects) * slopes + 1e-300)
        rounded = [[float(f"{value:.10g}") for value in row] for row in (nodes, log_density)]
        return {"measure": measure.name, "prior": rounded}

    def effects(self, outcome: Outcome) -> Array:
        """Return the sampled effects on the question's analysis scale."""
        return self._to_chain(np.array(outcome.effects))[0]

    def density(self, effects: Array) -> Array:
        """Evaluate the chain's own posterior for the link, on that scale."""
        posterior = self.chain.link_distributions(self.place)[1]
        return effects * np.nan if posterior is None else self._density(posterior, effects)

    def gap(self, outcome: Outcome) -> float | None:
        """Return the largest difference in the median or an interval's end, in posterior SDs."""
        if (posterior := self.chain.link(self.place).posterior) is None:
            return None
        sampled = self.effects(outcome)
        quantiles = self.chain.model.reporting.from_display(posterior[2:])
        return float(
            np.abs(np.quantile(sampled, [0.5, 0.025, 0.975]) - quantiles).max() / sampled.std()
        )

    def _density(self, distribution: Distribution, effects: Array) -> Array:
        reporting = self.chain.model.reporting
        return distribution.pdf(reporting.to_display(effects)) * np.exp(
            np.minimum(reporting.log_slope(effects), 150)
        )

    def _to_chain(self, effects: Array) -> tuple[Array, Array]:
        effects, slopes = carried(effects, self.analysis.source, self.chain.model.measure)
        return -effects if self.analysis.flip else effects, slopes

    def _ends(self, distribution: Distribution) -> Array:
        model = self.chain.model
        inside = np.clip(
            distribution.summaries(0.95)[0, 3:],
            model.reporting.low + 1e-12,
            model.reporting.high - 1e-12,
        )
        ends = model.reporting.from_display(inside) * (-1 if self.analysis.flip else 1)
        return carried(ends, model.measure, self.analysis.source)[0]
