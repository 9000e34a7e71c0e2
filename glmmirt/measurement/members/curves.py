"""Probabilities and information as functions of ability."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.responses import Coding
from glmmirt.errors import GlmmirtError
from glmmirt.measurement import curves
from glmmirt.measurement.members.base import Measured
from glmmirt.measurement.sitting import Instrument


class Curves(Measured):
    """What the items predict at given abilities. A fit's items are its reference group's.

    Each member takes `theta`, a number or a list of them or, with several traits, a row of values
    for each ability, and gives a row for each. `items` is a label or a list of labels. Categories
    count from 0.
    """

    def _require_independence(self, statistic: str) -> None:
        """Refuse a statistic that needs responses to be independent given theta, if they aren't."""

    def _at(self, theta: Any, items: Any) -> tuple[Instrument, Array, pd.Index]:
        own = curves.shortened(self._instrument(), items)
        values, index = own.abilities(theta)
        if not values.size:
            raise GlmmirtError("theta must hold at least one ability.")
        return own, values, index

    def responses(self, items: Any = None) -> pd.Series:
        """The response that stands for each (item, category) that can occur.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("r2 ~ 0 + item + (1 | id)", gi.datasets.verbagg())
        >>> fit.responses()["S1DoCurse"].tolist()
        ['N', 'Y']
        """
        own = curves.shortened(self._instrument(), items)
        curves.require_categories(own.items, "responses")
        possible = own.items.possible
        binary, ordered = (
            own.labels.codings.get(kind, Coding.counting(len(possible))).labels
            for kind in ("binary", "ordered")
        )
        item, category = np.nonzero(possible.T)
        pairs = zip(own.items.ordinal[item], category, strict=True)
        index = [own.labels.items[item].rename("item"), pd.Index(category, name="category")]
        labels = [(ordered if ordinal else binary)[k] for ordinal, k in pairs]
        return pd.Series(labels, index, name="response")

    @curves.in_range()
    def probability(self, theta: Any, *, items: Any = None) -> pd.DataFrame:
        """Each binary item's probability of success or, in a model with ordinal items, the
        probability of each (item, category).

        Examples
        --------
        >>> import glmmirt as gi
        >>> gi.ItemBank(pd.DataFrame({"b": [0, 1]})).probability(1).round(3).to_numpy().tolist()
        [[0.731, 0.5]]
        """
        own, values, index = self._at(theta, items)
        curves.require_categories(own.items, "probability")
        p = own.items.family.probabilities(own.items.channels(values))
        if not own.items.family.thresholds:
            return pd.DataFrame(p[1].T, index, own.labels.items)
        return _by_category(own, p, own.items.possible, index)

    @curves.in_range()
    def cumulative(self, theta: Any, *, items: Any = None) -> pd.DataFrame:
        """P(Y >= category), for each (item, category) above the item's lowest.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b1": [-1], "b2": [0]}), family="cumulative")
        >>> bank.cumulative(0).round(3).to_numpy().tolist()
        [[0.731, 0.5]]
        """
        own, values, index = self._at(theta, items)
        curves.require_categories(own.items, "cumulative")
        p, possible = own.items.family.probabilities(own.items.channels(values)), own.items.possible
        return _by_category(own, curves.at_least(p), possible & (possible.cumsum(0) > 1), index)

    @curves.in_range()
    def expected_score(self, theta: Any, *, items: Any = None) -> pd.DataFrame:
        """Each item's mean response. The test's is the sum of a row.

        Examples
        --------
        >>> import glmmirt as gi
        >>> gi.ItemBank(pd.DataFrame({"b": [-1, 1]})).expected_score(0).sum(axis=1).round(3).item()
        1.0
        """
        own, values, index = self._at(theta, items)
        mean = own.items.family.mean(own.items.channels(values))
        return pd.DataFrame(mean.T, index, own.labels.items)

    @curves.in_range()
    def pattern_probability(self, theta: Any, *, items: Any = None) -> pd.DataFrame:
        """The probability of every pattern of answers, with a level of the columns for each item.

        Examples
        --------
        >>> import glmmirt as gi
        >>> gi.ItemBank(pd.DataFrame({"b": [0, 0]})).pattern_probability(0)[1, 0].round(3).item()
        0.25
        """
        self._require_independence("pattern_probability")
        own, values, index = self._at(theta, items)
        curves.require_categories(own.items, "pattern_probability")
        categories, p = curves.all_patterns(own.items, values)
        columns = pd.MultiIndex.from_product(categories, names=own.labels.items.tolist())
        return pd.DataFrame(p.T, index, columns)

    @curves.in_range()
    def information(self, theta: Any, *, items: Any = None, pattern: Any = None) -> pd.DataFrame:
        """Each item's information. The test's is the sum of a row.

        It is Fisher's expected information or, given one person's `pattern`, the observed: minus
        the second derivative of the log-likelihood, which asymptotes can make negative. With
        several traits it is along the item's own slopes; see `information_matrix`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> gi.ItemBank(pd.DataFrame({"a": [1, 2], "b": 0})).information(0).to_numpy().tolist()
        [[0.25, 1.0]]
        """
        own, w, index = self._weights(theta, items, pattern)
        return pd.DataFrame(w.T * (own.items.slopes**2).sum(0), index, own.labels.items)

    @curves.in_range()
    def information_matrix(
        self, theta: Any, *, items: Any = None, pattern: Any = None
    ) -> pd.DataFrame:
        """The test's information, expected or observed, with a column for each pair of traits.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank.from_mirt(pd.DataFrame({"a1": [2], "a2": [1], "d": [0]}))
        >>> bank.information_matrix([0, 0]).to_numpy().tolist()
        [[1.0, 0.5, 0.5, 0.25]]
        """
        self._require_independence("information_matrix")
        own, w, index = self._weights(theta, items, pattern)
        matrices = curves.information_matrices(own.items, w).reshape(len(index), -1)
        return pd.DataFrame(matrices, index, pd.MultiIndex.from_product([own.labels.traits] * 2))

    @curves.in_range()
    def standard_error(self, theta: Any, *, items: Any = None, prior: bool = False) -> Any:
        """1 / sqrt(I) for the test's information I or, with `prior`, 1 / sqrt(I + 1 / v) for the
        population's variance v.

        A Series. With several traits it is a frame, from the inverse of the information matrix,
        and infinite for a trait that the items cannot tell from the others.

        Examples
        --------
        >>> import glmmirt as gi
        >>> gi.ItemBank(pd.DataFrame({"b": [0] * 16})).standard_error(0).round(3).item()
        0.5
        """
        self._require_independence("standard_error")
        own, w, index = self._weights(theta, items, None)
        information = curves.information_matrices(own.items, w)
        variances = curves.error_variances(information, own.covariance if prior else None)
        return _by_trait(own, np.sqrt(variances), index, "se")

    def conditional_reliability(self, theta: Any, *, items: Any = None) -> Any:
        """v I / (v I + 1): the share of the population's variance v that the test removes.

        A Series or, with several traits, a frame.

        Examples
        --------
        >>> import glmmirt as gi
        >>> gi.ItemBank(pd.DataFrame({"b": [0] * 16})).conditional_reliability(0).round(3).item()
        0.8
        """
        self._require_independence("conditional_reliability")
        own = self._instrument()
        variance = np.diag(own.covariance)
        if not (variance > 0).all():
            raise GlmmirtError(
                "conditional_reliability is not defined for this model: a trait has no variance."
            )
        se = self.standard_error(theta, items=items, prior=True)
        left = se.to_numpy().reshape(len(se), -1) ** 2 / variance
        return _by_trait(own, np.maximum(1 - left, 0), se.index, "reliability")

    def _weights(self, theta: Any, items: Any, pattern: Any) -> tuple[Instrument, Array, pd.Index]:
        own, values, index = self._at(theta, items)
        if pattern is None:
            return own, curves.weights(own.items, values), index
        whole = self._instrument()  # a pattern answers the whole test
        w = curves.weights(whole.items, values, curves.one_pattern(whole, pattern))
        return own, w[whole.labels.items.get_indexer(own.labels.items)], index


def _by_category(own: Instrument, values: Array, shown: Array, index: pd.Index) -> pd.DataFrame:
    item, category = np.nonzero(shown.T)
    columns = pd.MultiIndex.from_arrays(
        [own.labels.items[item], category], names=["item", "category"]
    )
    return pd.DataFrame(values[category, item].T, index, columns)


def _by_trait(own: Instrument, values: Array, index: pd.Index, name: str) -> Any:
    if len(own.labels.traits) == 1:
        return pd.Series(values[:, 0], index, name=name)
    return pd.DataFrame(values, index, own.labels.traits)
