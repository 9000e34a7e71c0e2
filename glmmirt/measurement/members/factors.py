"""Classical statistics, and the link to factor analysis."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmmirt.arguments import choice, is_number
from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing
from glmmirt.measurement import classical, factoring
from glmmirt.measurement.members.base import Measured
from glmmirt.measurement.parametrization import OGIVE, numbered
from glmmirt.measurement.polychoric import polychoric
from glmmirt.measurement.priors import Priors
from glmmirt.measurement.sitting import Sitting
from glmmirt.progress import Progress
from glmmirt.seeds import generator_for
from glmmirt.threads import one_core


class Correlations(NamedTuple):
    """Polychoric correlations, and each item's thresholds on the standard normal."""

    rho: pd.DataFrame
    thresholds: pd.DataFrame


class _Responses(NamedTuple):
    """Persons x the items on which they differ."""

    y: Array
    cell: Array
    items: pd.Index
    sitting: Sitting

    def polychoric(self, y: Array, correction: float, complete: bool) -> tuple[Array, Array]:
        rho, thresholds = polychoric(y, self.sitting.weight, correction)
        if complete and np.isnan(rho).any():
            pair = self.items[np.argwhere(np.isnan(rho))[0]]
            raise GlmmirtError(
                f"This needs every correlation, but nobody answered both of {listing(pair)}."
            )
        return rho, thresholds


class Factors(Measured):
    """Statistics of the responses themselves. A bank takes them as `data`; a fit has its own.

    Items to which everyone gave the same response are left out.
    """

    def _responses(self, statistic: str, data: Any, ordered: bool = True) -> _Responses:
        sitting = self._sitting(data)
        if ordered and sitting.items.family.counts:
            raise GlmmirtError(f"{statistic} is not defined for this model: it has counts.")
        y, cell = sitting.wide(statistic)
        varies = np.fmax.reduce(y) > np.fmin.reduce(y)
        if varies.sum() < 2:
            raise GlmmirtError(f"{statistic} needs two items on which persons differ.")
        return _Responses(y[:, varies], cell[:, varies], sitting.labels.items[varies], sitting)

    def classical(self, data: Any = None) -> pd.DataFrame:
        """Classical item statistics, with categories scored from 0.

        `p` is the proportion correct, or the mean as a share of the item's range. `item_total` and
        `item_rest` are correlations with the person's mean score, with and without the item.
        `upper_lower` is the gap in `p` between the highest and the lowest third of persons.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("resp ~ 0 + item + (1 | id)", gi.to_long(gi.datasets.lsat7()))
        >>> fit.classical()["p"].tolist()
        [0.828, 0.658, 0.772, 0.606, 0.843]
        """
        own = self._responses("Classical item analysis", data, ordered=False)
        return pd.DataFrame(classical.item_statistics(own.y, own.sitting.weight), own.items)

    def alpha(self, data: Any = None) -> float:
        """Cronbach's alpha, from pairwise covariances; missing if two items never meet."""
        own = self._responses("Alpha", data, ordered=False)
        return classical.alpha(own.y, own.sitting.weight)[0]

    def correlations(self, data: Any = None, *, correction: float = 0.0) -> Correlations:
        """Tetrachoric or polychoric correlations (`rho`) and `thresholds`, in two steps.

        Each pair uses the persons who answered both. `correction` is put into empty cells, where
        psych by default has 0.5; without it, an empty corner gives a correlation of 0.999.
        """
        own = self._responses("A polychoric correlation", data)
        rho, thresholds = own.polychoric(own.y, _not_negative(correction), complete=False)
        steps = pd.DataFrame(numbered("threshold", thresholds.T), own.items)
        return Correlations(pd.DataFrame(rho, own.items, own.items), steps)

    def factor_analysis(
        self, data: Any = None, method: str = "minres", *, correction: float = 0.0
    ) -> pd.DataFrame:
        """One factor of the polychoric correlations, by "minres" or "ml", and the IRT parameters
        that it implies: `a` on the normal ogive, `a_logistic` = 1.702 a, and `b`.

        Where the model is such a factor model, its own standardised parameters stand beside them
        in `fitted_loading`, `fitted_a`, `fitted_a_logistic` and `fitted_b`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("resp ~ 0 + item + (1 | id)", gi.to_long(gi.datasets.lsat7()), "2PL")
        >>> fit.factor_analysis().loc["Q3", ["loading", "fitted_loading"]].round(1).tolist()
        [0.7, 0.7]
        """
        method = choice(method, factoring.METHODS, "method")
        own = self._responses("Factor analysis", data)
        with one_core():
            rho, thresholds = own.polychoric(own.y, _not_negative(correction), complete=True)
            loadings = factoring.one_factor(rho, method)
        columns = {"loading": loadings, "communality": loadings**2, "uniqueness": 1 - loadings**2}
        columns |= numbered("threshold", thresholds.T) | _converted(loadings, thresholds)
        return pd.DataFrame(columns, own.items).join(self._as_factor_model())

    def _as_factor_model(self) -> pd.DataFrame:
        own = self._instrument()
        family = own.items.family
        plain = family.link in OGIVE and not family.asymptotes and "adjacent" not in family.kinds
        if not plain or len(own.mean) > 1:
            return pd.DataFrame(index=own.labels.items)
        slope = own.items.slopes[0] * np.sqrt(own.covariance[0, 0])
        total = np.hypot(slope, OGIVE[family.link])
        cuts = np.zeros((1, slope.size))
        if family.thresholds:
            cuts = np.where(own.items.possible[1:], own.items.thresholds, np.nan)
            cuts[0] = np.where(own.items.ordinal, cuts[0], 0)
        thresholds = (cuts - own.items.offset - own.mean @ own.items.slopes) / total
        columns = {"loading": slope / total} | _converted(slope / total, thresholds.T)
        return pd.DataFrame(columns, own.labels.items).add_prefix("fitted_")

    def parallel_analysis(
        self,
        data: Any = None,
        null: str = "independent",
        *,
        replications: int = 50,
        correction: float = 0.5,
        seed: Any = 0,
    ) -> pd.DataFrame:
        """The eigenvalues of the polychoric correlations, against those of random data.

        With `null="independent"` each item's answers are shuffled (Horn), and the components that
        `exceed` the random 95th percentile, up to the first that does not, count the dimensions.
        With `null="model"` answers are drawn from this model, so that a second eigenvalue that
        exceeds its percentile is one dimension too many for it.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("resp ~ 0 + item + (1 | id)", gi.to_long(gi.datasets.lsat7()), "2PL")
        >>> fit.parallel_analysis()["exceeds"].tolist()
        [True, False, False, False, False]
        """
        null = choice(null, ["independent", "model"], "null")
        rng = generator_for(replications, "replications", 2, seed)
        own = self._responses("Parallel analysis", data)
        if null == "model":
            own.sitting.require("Parallel analysis against the model")
        correction = _not_negative(correction)
        observed = own.polychoric(own.y, correction, complete=True)[0]
        person, weight = own.sitting.copies()
        draw = _shuffled if null == "independent" else _from_model

        def random_correlations() -> Array:
            progress("parallel analysis")
            return np.nan_to_num(polychoric(draw(own, person, rng), weight, correction)[0])

        with one_core(), Progress(None) as progress:
            found = factoring.parallel(observed, random_correlations, replications, 0.95)
        index = pd.RangeIndex(1, len(observed) + 1, name="component")
        table = pd.DataFrame(found.T, index, ["eigenvalue", "random_mean", "random_95"])
        return table.assign(exceeds=found[0] > found[2])


def _not_negative(correction: Any) -> float:
    if not is_number(correction) or correction < 0:
        raise GlmmirtError(f"correction must be a number from 0, not {correction!r}.")
    return float(correction)


def _converted(loadings: Array, thresholds: Array) -> dict[str, Array]:
    a, b = factoring.to_ogive(loadings, thresholds)
    return {"a": a, "a_logistic": a * OGIVE["logit"]} | numbered("b", b.T)


def _shuffled(own: _Responses, person: Array, rng: np.random.Generator) -> Array:
    y = own.y[person]
    for column in y.T:
        answered = ~np.isnan(column)
        column[answered] = rng.permutation(column[answered])
    return y


def _from_model(own: _Responses, person: Array, rng: np.random.Generator) -> Array:
    sitting, cell = own.sitting, own.cell[person]
    roots = Priors.of(sitting).root
    population, z = sitting.population[person], sitting.shape.draw((person.size, sitting.dims), rng)
    theta = sitting.mean[:, population] + np.einsum("pde,pe->dp", roots[population], z)
    row, column = np.nonzero(cell >= 0)
    items = sitting.items.take(cell[row, column])
    y = np.full(cell.shape, np.nan)
    y[row, column] = items.family.draw(items.paired(theta[:, row]), rng)
    return y
