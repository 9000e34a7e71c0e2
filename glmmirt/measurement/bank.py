"""`ItemBank`: item parameters without data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.measurement import bank_tables, reading
from glmmirt.measurement.answers import read_answers
from glmmirt.measurement.members.checks import Checks
from glmmirt.measurement.members.curves import Curves
from glmmirt.measurement.members.factors import Factors
from glmmirt.measurement.members.keeping import Keeping
from glmmirt.measurement.members.plotting import Plotting
from glmmirt.measurement.members.scores import Scores
from glmmirt.measurement.shape import density_table
from glmmirt.measurement.sitting import Instrument, Sitting, finite


class ItemBank(Keeping, Scores, Curves, Checks, Factors, Plotting):
    """Calibrated items: their curves, their information, and scores from answers to them.

    Parameters
    ----------
    table : DataFrame or path
        In the layout of `Fit.item_params()`: indexed by item, with `b` (or `b1`, `b2`, ... for
        ordinal items) and, where they are not 1, 0 and 1, `a`, `c` and `d`. A table straight from
        a fit remembers how the responses were coded; with any other, categories count from 0.
        `a_se`, `b_se`, ... are errors, and other columns become attributes.
    link : {"logit", "probit", "cloglog"}, default "logit"
    D : float
        The constant in P = c + (d - c) F(D a (theta - b)), often 1.702.
    family : {"cumulative", "adjacent", "poisson"} or mapping from item, optional
        Needed for ordinal items, unless the table came straight from a fit or has a column
        `family`.
    mean, covariance : float or array, default 0 and 1
        The normal population of abilities, which is the prior of EAP scores. A file from
        `export` brings its own population and link.
    attributes : DataFrame, mapping or path, optional
        Further columns for `attributes`, as in `with_attributes`.

    Examples
    --------
    >>> bank = ItemBank(pd.DataFrame({"a": [1.0, 2.0], "b": [0.0, 1.0]}, index=["q1", "q2"]))
    >>> bank.probability([0, 1]).round(3).to_numpy().tolist()
    [[0.5, 0.119], [0.731, 0.5]]
    """

    def __init__(
        self,
        table: Any,
        link: str | None = None,
        D: float = 1.0,
        *,
        family: str | Mapping[Any, str] | None = None,
        mean: Any = None,
        covariance: Any = None,
        attributes: Any = None,
    ) -> None:
        table = bank_tables.by_item(table)
        told = table.attrs if table.attrs.get("exported") else {}
        items, labels = reading.read_table(table, link or told.get("link", "logit"), D, family)
        mean = told.get("mean", 0.0) if mean is None else mean
        covariance = told.get("covariance", 1.0) if covariance is None else covariance
        population = _population(mean, covariance, len(labels.traits))
        self._own = Instrument(items, labels, *population, bank_tables.shape(table))
        self._uncertainty = reading.read_errors(table, D)
        self._attributes = bank_tables.attributes(table, bank_tables.PARAMETER)
        if attributes is not None:
            self._attributes = self.with_attributes(attributes)._attributes

    def _instrument(self) -> Instrument:
        return self._own

    def _sitting(self, data: Any, missing: Any = None) -> Sitting:
        if data is None:
            raise GlmmirtError("A bank holds no responses. Give them as data.")
        return self._own.taken_by(*read_answers(data, self._own.items, self._own.labels, missing))

    @classmethod
    def from_mirt(
        cls, table: Any, *, family: str | None = None, mean: Any = 0.0, covariance: Any = 1.0
    ) -> ItemBank:
        """A bank from mirt's `coef(fit, simplify = TRUE)$items`: a1, a2, ..., d or d1, ..., g, u.

        Items with `ak0` give partial credit; others with `d1` are graded. The columns of
        `IRTpars = TRUE` are read too, and then ordinal items need `family`. The table may be a
        file, as R's `write.csv` leaves it. Other columns become attributes.

        Examples
        --------
        >>> bank = ItemBank.from_mirt(pd.DataFrame({"a1": [2.0], "d": [1.0], "g": 0.2, "u": 1}))
        >>> bank.item_params().to_dict("records")
        [{'a': 2.0, 'b': -0.5, 'c': 0.2, 'd': 1.0}]
        """
        return cls(reading.from_mirt(table, family), mean=mean, covariance=covariance)

    @classmethod
    def from_factors(cls, table: Any, link: str | None = None) -> ItemBank:
        """Binary or graded items from a factor's `loading` and `threshold` (or `threshold1`, ...),
        as `item_params("factor")` and `factor_analysis()` give them. The trait is standardised.

        Examples
        --------
        >>> table = pd.DataFrame({"loading": [0.6], "threshold": [0.3]})
        >>> ItemBank.from_factors(table, "probit").item_params().round(2).to_dict("records")
        [{'a': 0.75, 'b': 0.5, 'c': 0.0, 'd': 1.0}]
        """
        items = reading.from_factors(table, link)
        return cls(items, items.attrs["link"], family="cumulative" if "b1" in items else None)

    @property
    def items(self) -> pd.Index:
        """The items' labels."""
        return self._own.labels.items.copy()

    @property
    def traits(self) -> list[str]:
        """The traits' names."""
        return list(self._own.labels.traits)

    @property
    def mean(self) -> Array:
        """The population's mean on each trait."""
        return self._own.mean.copy()

    @property
    def covariance(self) -> Array:
        """The covariance of the traits in the population."""
        return self._own.covariance.copy()

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        title = f"ItemBank of {len(self):,} items, {self._own.items.family.link} link"
        if self._own.shape.density is not None:
            title += f", estimated density ({self._own.shape.density.kind})"
        return f"{title}\n{self.item_params()}"

    def density(self, trait: str | None = None) -> pd.DataFrame:
        """The population's distribution on one trait, as in `Fit.density`."""
        return density_table(
            self._own.shape, self._own.mean, self._own.covariance, self.traits, trait
        )

    def _draw_abilities(self, persons: int, rng: np.random.Generator) -> Array:
        if self._own.shape.density is None:
            return rng.multivariate_normal(self._own.mean, self._own.covariance, persons)
        return self._own.mean + np.sqrt(self._own.covariance[0]) * self._own.shape.draw(
            (persons, 1), rng
        )


def _population(mean: Any, covariance: Any, dims: int) -> tuple[Array, Array]:
    """A vector and a matrix. A single number stands for every trait."""
    mean, covariance = finite(mean, "mean"), finite(covariance, "covariance")
    if mean.shape not in ((), (dims,)):
        raise GlmmirtError(f"mean must be a number, or one for each of the {dims} trait(s).")
    if covariance.shape in ((), (dims,)):
        covariance = np.eye(dims) * covariance
    symmetric = covariance.shape == (dims, dims) and np.allclose(covariance, covariance.T)
    # The covariance of a singular fit has an eigenvalue of 0, give or take rounding.
    if not symmetric or np.linalg.eigvalsh(covariance)[0] < -1e-10 * np.abs(covariance).max():
        raise GlmmirtError(
            f"covariance must be a variance, or a {dims} x {dims} covariance matrix."
        )
    return np.zeros(dims) + mean, covariance
