"""`ItemBank`: item parameters without data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.measurement import parametrization, reading
from glmmirt.measurement.answers import read_answers
from glmmirt.measurement.items import Items, Labels
from glmmirt.measurement.scores import posterior_moments, require_method, score_table
from glmmirt.measurement.shape import NORMAL, Shape, density_table
from glmmirt.threads import one_core


class ItemBank:
    """Calibrated items: their curves, their information, and scores from answers to them.

    Parameters
    ----------
    table : DataFrame
        In the layout of `Fit.item_params()`: indexed by item, with `b` (or `b1`, `b2`, ... for
        ordinal items) and, where they are not 1, 0 and 1, `a`, `c` and `d`. A table straight from
        a fit remembers how the responses were coded; with any other, categories count from 0.
    link : {"logit", "probit", "cloglog"}
    D : float
        The constant in P = c + (d - c) F(D a (theta - b)), often 1.702.
    family : {"cumulative", "adjacent", "poisson"} or mapping from item, optional
        Needed for ordinal items, unless the table came straight from a fit or has a column
        `family`.
    mean, covariance : float or array, default 0 and 1
        The normal population of abilities, which is the prior of EAP scores.

    Examples
    --------
    >>> bank = ItemBank(pd.DataFrame({"a": [1.0, 2.0], "b": [0.0, 1.0]}, index=["q1", "q2"]))
    >>> bank.probability([0, 1]).round(3).to_numpy().tolist()
    [[0.5, 0.119], [0.731, 0.5]]
    """

    def __init__(
        self,
        table: Any,
        link: str = "logit",
        D: float = 1.0,
        *,
        family: str | Mapping[Any, str] | None = None,
        mean: Any = 0.0,
        covariance: Any = 1.0,
    ) -> None:
        self._items, self._labels = reading.read_table(table, link, D, family)
        self._mean, self._covariance = _population(mean, covariance, len(self._labels.traits))
        self._shape = NORMAL

    @classmethod
    def _of(
        cls, items: Items, labels: Labels, mean: Array, covariance: Array, shape: Shape
    ) -> ItemBank:
        bank = cls.__new__(cls)
        bank._items, bank._labels, bank._mean, bank._covariance = items, labels, mean, covariance
        bank._shape = shape
        return bank

    @classmethod
    def from_mirt(
        cls, table: Any, *, family: str | None = None, mean: Any = 0.0, covariance: Any = 1.0
    ) -> ItemBank:
        """A bank from mirt's `coef(fit, simplify = TRUE)$items`: a1, a2, ..., d or d1, ..., g, u.

        Items with `ak0` give partial credit; others with `d1` are graded. The columns of
        `IRTpars = TRUE` are read too, and then ordinal items need `family`.

        Examples
        --------
        >>> bank = ItemBank.from_mirt(pd.DataFrame({"a1": [2.0], "d": [1.0], "g": 0.2, "u": 1}))
        >>> bank.item_params().to_dict("records")
        [{'a': 2.0, 'b': -0.5, 'c': 0.2, 'd': 1.0}]
        """
        return cls(reading.from_mirt(table, family), mean=mean, covariance=covariance)

    @property
    def items(self) -> pd.Index:
        """The items' labels."""
        return self._labels.items.copy()

    @property
    def traits(self) -> list[str]:
        """The traits' names."""
        return list(self._labels.traits)

    @property
    def mean(self) -> Array:
        """The population's mean on each trait."""
        return self._mean.copy()

    @property
    def covariance(self) -> Array:
        """The covariance of the traits in the population."""
        return self._covariance.copy()

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        title = f"ItemBank of {len(self):,} items, {self._items.family.link} link"
        if self._shape.density is not None:
            title += f", estimated density ({self._shape.density.kind})"
        return f"{title}\n{self.item_params()}"

    def density(self, trait: str | None = None) -> pd.DataFrame:
        """The population's distribution on one trait, as in `Fit.density`."""
        return density_table(self._shape, self._mean, self._covariance, self.traits, trait)

    def _draw_abilities(self, persons: int, rng: np.random.Generator) -> Array:
        if self._shape.density is None:
            return rng.multivariate_normal(self._mean, self._covariance, persons)
        return self._mean + np.sqrt(self._covariance[0]) * self._shape.draw((persons, 1), rng)

    def item_params(self, form: str = "irt", D: float = 1.0) -> pd.DataFrame:
        """The parameters, in the forms of `Fit.item_params`."""
        columns = parametrization.columns(self._items, form, D, self.covariance)
        return parametrization.as_table(columns, self._items, self._labels, D)

    def _abilities(self, theta: Any) -> tuple[Array, pd.Index]:
        values, dims = _finite(theta, "theta"), len(self.traits)
        width = values.shape[-1:] if dims > 1 else values.shape[1:] or (1,)
        if values.ndim > 2 or width != (dims,):
            raise GlmmirtError(f"theta must have {dims} value(s) for each ability.")
        values = values.reshape(-1, dims).T
        if dims == 1:
            return values, pd.Index(values[0], name="theta")
        return values, pd.MultiIndex.from_arrays(list(values), names=self.traits)

    def probability(self, theta: Any) -> pd.DataFrame:
        """A row for each ability: each binary item's probability of success or, in a bank with
        ordinal items, the probability of each (item, category)."""
        values, index = self._abilities(theta)
        family = self._items.family
        if family.counts:
            raise GlmmirtError("Counts have no categories to give probabilities of.")
        p = family.probabilities(self._items.channels(values))
        if not family.thresholds:
            return pd.DataFrame(p[1].T, index, self.items)
        item, category = np.nonzero(self._items.possible.T)
        columns = pd.MultiIndex.from_arrays(
            [self.items[item], category], names=["item", "category"]
        )
        return pd.DataFrame(p[category, item].T, index, columns)

    def information(self, theta: Any) -> pd.DataFrame:
        """A row for each ability: each item's Fisher information, along its own slopes where there
        are several traits. The test's is the sum of a row."""
        values, index = self._abilities(theta)
        about_eta = self._items.family.information(self._items.channels(values))
        return pd.DataFrame(about_eta.T * (self._items.slopes**2).sum(0), index, self.items)

    def scores(
        self, data: Any, method: str = "EAP", *, level: float = 0.95, missing: Any = None
    ) -> pd.DataFrame:
        """Each person's ability, with its error and interval.

        `data` is long (a row for each answer), wide (a column for each item), or one pattern as a
        mapping from item or a list in the bank's order.
        """
        require_method(method)
        answers, persons = read_answers(data, self._items, self._labels, missing)
        with one_core():
            theta, se = posterior_moments(
                self._items, answers, self._mean, self._covariance, self._shape
            )
        return score_table(theta, se, self.traits, persons, answers.n_items, level)


def _finite(given: Any, name: str) -> Array:
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if not np.isfinite(values).all():
        raise GlmmirtError(f"{name} must hold finite numbers.")
    return values


def _population(mean: Any, covariance: Any, dims: int) -> tuple[Array, Array]:
    """A vector and a matrix. A single number stands for every trait."""
    mean, covariance = _finite(mean, "mean"), _finite(covariance, "covariance")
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
