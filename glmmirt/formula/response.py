"""The left side of the formula as numbers: a proportion of trials, a category or a count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array
from glmmirt.data import responses
from glmmirt.data.labels import label
from glmmirt.data.table import Column
from glmmirt.errors import GlmmirtError, listing
from glmmirt.families.family import ORDINAL
from glmmirt.formula.sample import Sample
from glmmirt.formula.syntax import Node


@dataclass(frozen=True)
class Observed:
    """Each row contributes `weights * log P(y) + constant` to the log-likelihood."""

    y: Array
    weights: Array | None = None
    constant: Array | None = None
    trials: Array | None = None

    def ignoring(self, rows: Array) -> Observed:
        """The same, with the marked rows given no weight."""
        weights = np.where(rows, 0.0, 1.0 if self.weights is None else self.weights)
        return replace(self, weights=weights) if rows.any() else self

    def total_constant(self, copies: Array | None) -> float:
        """The sum of the constants, with each row counted so many times."""
        if self.constant is None:
            return 0.0
        return float(self.constant.sum() if copies is None else self.constant @ copies)

    def take(self, rows: Array) -> Observed:
        """Some of the rows."""
        parts = (self.weights, self.constant, self.trials)
        return Observed(self.y[rows], *(None if part is None else part[rows] for part in parts))


@dataclass
class Response:
    """How responses are read. The codings are learnt from the first sample."""

    node: Node
    kinds: tuple[str, ...]
    item: Node | None = None
    kind_of_item: dict[str, int] = field(default_factory=dict)  # where items differ in kind
    weights: str | None = None
    follow_r: bool = False
    success: object = None
    categories: Sequence[object] | None = None
    codings: dict[str, responses.Coding] = field(default_factory=dict)  # "binary" and "ordered"
    expected: dict[str, list[int]] = field(default_factory=dict)  # anchors' categories, seen or not

    def kind(self, sample: Sample) -> Array:
        """Each row's position in `kinds`."""
        if len(self.kinds) == 1 or self.item is None:
            return np.zeros(sample.size, np.intp)
        levels = sample.variable(self.item).levels or ()
        return np.array([self.kind_of_item[k] for k in levels])[sample.values(self.item).codes]

    def read(self, sample: Sample) -> Observed:
        """The responses of a sample."""
        given = None
        if self.weights is not None and self.weights in sample.table:
            given = sample.numbers(self.weights)
        if self.node.kind == "name":
            return self._one_column(sample.column(self.node.value), sample, given)
        result, index = sample.evaluate(self.node)
        if isinstance(result, pd.DataFrame):
            return self._two_columns(result.to_numpy(float)[index], given)
        factor = isinstance(result.dtype, pd.CategoricalDtype)
        codes, values = pd.factorize(result, sort=True, use_na_sentinel=False)
        ordered = factor and bool(result.cat.ordered)
        column = Column(codes[index], pd.Index(np.asarray(values)), True, factor, ordered)
        return self._one_column(column, sample, given)

    def check(self, observed: Observed) -> None:
        """Refuse a fit's responses if they tell nothing, or if an argument was not used on them."""
        text = self.node.text
        if observed.weights is not None and not observed.weights.any():
            raise GlmmirtError(f"Every row of '{text}' has a weight of 0, or no trials.")
        if observed.constant is None and observed.y.min() == observed.y.max():
            raise GlmmirtError(f"'{text}' is the same in every row: nothing can be fitted.")
        if self.success is not None and "binary" not in self.codings:
            raise GlmmirtError(
                f"success= is for binary responses, and '{text}' is not read as one."
            )
        if self.categories is not None and "ordered" not in self.codings:
            raise GlmmirtError("categories= is for ordinal models. Binary ones take success=.")

    def _one_column(self, column: Column, sample: Sample, given: Array | None) -> Observed:
        if self.kinds == ("poisson",):
            y = self._whole(self._numbers(column), "A Poisson response")
            return Observed(y, given, -special.gammaln(y + 1) * (1 if given is None else given))
        if self.kinds == ("binomial",) and "binary" not in self.codings:
            values = column.values.to_numpy()
            if responses.is_numeric(column) and ((values > 0) & (values < 1)).any():
                return self._proportions(self._numbers(column), given)
        if len(self.kinds) == 1:
            y = self._coded(column, self.kinds[0] in ORDINAL)
            return Observed(y, given, trials=given if self.kinds == ("binomial",) else None)
        y, ordinal = np.zeros(sample.size), np.isin(self.kinds, ORDINAL)[self.kind(sample)]
        for kind in np.unique(ordinal):
            y[ordinal == kind] = self._coded(column.take(np.flatnonzero(ordinal == kind)), kind)
        return Observed(y, given)

    def _coded(self, column: Column, ordinal: bool) -> Array:
        key, name = "ordered" if ordinal else "binary", self.node.text
        if key not in self.codings:
            self.codings[key] = (
                responses.ordered(column, name, self.categories)
                if ordinal
                else responses.binary(column, name, self.success, self.follow_r)
            )
        return self.codings[key].apply(column, name)

    def _numbers(self, column: Column) -> Array:
        if column.values.dtype.kind not in "iufb":
            raise self.node.error(
                f"This must hold numbers, not {listing(map(repr, column.values))}."
            )
        return column.values.to_numpy(float)[column.codes]

    def _whole(self, counts: Array, what: str) -> Array:
        with np.errstate(invalid="ignore"):  # an infinity is NaN from its rounding, so not good
            good = (counts >= 0) & (np.abs(counts - counts.round()) < 1e-3)
        if not good.all():
            raise self.node.error(
                f"{what} must be whole numbers from 0, but {(~good).sum():,} rows have "
                f"{listing(map(label, np.unique(counts[~good])))}. {responses.MISSING_HINT}"
            )
        return counts.round()

    def _two_columns(self, counts: Array, given: Array | None) -> Observed:
        if self.kinds != ("binomial",) or counts.shape[1] != 2:
            raise self.node.error(
                "Only a binomial response has columns: cbind(successes, failures)."
            )
        trials = self._whole(counts, "Successes and failures").sum(1)
        return _binomial(counts[:, 0] / np.maximum(trials, 1), trials, given)

    def _proportions(self, y: Array, trials: Array | None) -> Observed:
        if trials is not None:
            y = np.where(np.isnan(y) & (trials == 0), 0, y)  # 0 successes / 0 trials
        if trials is None or y.min() < 0 or y.max() > 1:
            raise self.node.error(
                "Proportions must lie in [0, 1], with the numbers of trials in weights=. For "
                "partial credit, choose an ordinal model."
            )
        self._whole(y * trials, "Proportions times weights")
        return _binomial(y, trials, None)


def _binomial(y: Array, trials: Array, given: Array | None) -> Observed:
    successes, times = (y * trials).round(), 1 if given is None else given
    log_choose = -np.log1p(trials) - special.betaln(successes + 1, trials - successes + 1)
    return Observed(y, trials * times, log_choose * times, trials)
