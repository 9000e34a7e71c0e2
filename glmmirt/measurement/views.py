"""What a plot shows: a test along one trait, with any others at their population means."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, listing
from glmmirt.families.ordinal import score_range
from glmmirt.measurement import curves, parametrization
from glmmirt.measurement.items import Items
from glmmirt.measurement.sitting import Instrument, Sitting, finite
from glmmirt.plots.lines import Curve

POINTS = 401
GROUPS = 10
REACH = 4.0  # in SDs of the population, and in logits of a typical item


def trait_position(traits: Sequence[str], trait: str | None) -> int:
    """Which trait is meant. A single one need not be named."""
    if trait is None and len(traits) == 1:
        return 0
    if not isinstance(trait, str) or trait not in traits:
        raise GlmmirtError(f"trait= must name one of the traits: {listing(traits)}.")
    return traits.index(trait)


def scale_name(traits: Sequence[str], d: int) -> str:
    """What to write along an axis of ability."""
    return "Ability \N{GREEK SMALL LETTER THETA}" if traits[d] == "theta" else traits[d]


@dataclass(frozen=True)
class View:
    """Trait `d` of an instrument, between `limits` or over the range that matters."""

    own: Instrument
    d: int
    limits: Any = None

    @classmethod
    def of(cls, whole: Instrument, items: Any, trait: str | None, limits: Any = None) -> View:
        """The chosen items or else, among several traits, those that measure this one."""
        own = curves.shortened(whole, items)
        measured = np.flatnonzero(own.items.slopes.any(1))
        only = trait is None and measured.size == 1
        d = int(measured[0]) if only else trait_position(own.labels.traits, trait)
        if items is None and len(own.mean) > 1 and d in measured:
            own = curves.shortened(own, own.labels.items[own.items.slopes[d] != 0])
        return cls(own, d, limits)

    @cached_property
    def items(self) -> Items:
        """The items as functions of this trait alone."""
        items, others = self.own.items, np.arange(len(self.own.mean)) != self.d
        offset = items.offset + self.own.mean[others] @ items.slopes[others]
        return replace(items, offset=offset, slopes=items.slopes[[self.d]])

    @property
    def names(self) -> list[str]:
        """The items' labels."""
        return [label(value) for value in self.own.labels.items.tolist()]

    @property
    def scale(self) -> str:
        """The name of the axis."""
        return scale_name(self.own.labels.traits, self.d)

    @property
    def variance(self) -> float:
        """The trait's, in the population."""
        return float(self.own.covariance[self.d, self.d])

    @cached_property
    def locations(self) -> Array:
        """Steps x items: b of the step into categories 1, 2, ...; NaN where there is none."""
        table = parametrization.columns(self.items, "irt", 1.0, np.eye(1))
        steps = [values for name, values in table.items() if name[0] == "b" and name != "b"]
        found = np.array(steps or [table["b"]])
        found[0] = np.where(self.items.ordinal, found[0], table.get("b", np.nan))
        return np.where(np.isfinite(found), found, np.nan)

    @cached_property
    def theta(self) -> Array:
        """Evenly spaced abilities."""
        if self.limits is not None:
            ends = finite(self.limits, "theta")
            if ends.shape != (2,) or ends[0] >= ends[1]:
                raise GlmmirtError("theta= must be the two ends of a range, as in (-3, 3).")
            return np.linspace(ends[0], ends[1], POINTS)
        centre, reach = self.own.mean[self.d], REACH * np.sqrt(max(self.variance, 0))
        slope, b = np.median(np.abs(self.items.slopes)), self.locations[~np.isnan(self.locations)]
        width = REACH / slope if slope > 0 else REACH
        if reach < 0.2 * width:  # an observed trait, or hardly any variance: follow the items
            centre, reach = np.median(b) if b.size else centre, width
        elif self.items.family.counts:  # whose means would dwarf all else further out
            reach *= 0.75
        elif b.size:
            reach = np.clip(np.quantile(np.abs(b - centre), 0.9) + width / 2, reach, 1.5 * reach)
        return centre + np.linspace(-reach, reach, POINTS)

    @curves.in_range()
    def expected(self, theta: Array | None = None) -> Array:
        """Items x abilities: the mean responses."""
        at = self.theta if theta is None else theta
        return self.items.family.mean(self.items.channels(at[None]))

    @curves.in_range()
    def information(self) -> Array:
        """Items x abilities: about this trait, were the others known."""
        return curves.weights(self.items, self.theta[None]) * self.items.slopes.T**2

    @property
    def highest(self) -> Array | None:
        """Each item's highest score; None for counts."""
        if self.items.family.counts:
            return None
        return score_range(self.items.possible)[1]

    @property
    def response(self) -> str:
        """What an item's mean response is called."""
        if self.items.family.counts:
            return "Expected count"
        return "Expected score" if self.items.ordinal.any() else "Probability"

    def category(self, item: int, k: int) -> str:
        """The user's label for a category of an item."""
        coding = self.own.labels.codings.get("ordered" if self.items.ordinal[item] else "binary")
        return str(k) if coding is None or self.items.family.counts else coding.labels[k]

    @curves.in_range()
    def by_category(
        self, cumulative: bool, seen: Sequence[Array] | None, guides: bool
    ) -> list[tuple[str, list[Curve]]]:
        """For each item, its name and its categories' curves. `seen` is as from `proportions`."""
        curves.require_categories(self.items, "A plot by category")
        p = self.items.family.probabilities(self.items.channels(self.theta[None]))
        p, panels = curves.at_least(p) if cumulative else p, []
        for i, (name, possible) in enumerate(zip(self.names, self.items.possible.T, strict=True)):
            drawn = []
            for k in np.flatnonzero(possible)[int(cumulative) :].tolist():
                text = "\N{GREATER-THAN OR EQUAL TO} " * cumulative + self.category(i, k)
                curve = Curve(text, p[k, i], k - cumulative)
                if seen is not None:
                    share = seen[i][1 + k :].sum(0) if cumulative else seen[i][1 + k]
                    curve = replace(curve, points=np.array([seen[i][0], share]))
                drawn.append(
                    replace(curve, guides=self.locations[k - 1 : k, i]) if guides else curve
                )
            panels.append((name, drawn))
        return panels

    def proportions(self, table: pd.DataFrame) -> list[Array]:
        """From `observed_curves`, for each item: the groups' abilities in the first row, and each
        category's proportion in a row below."""
        found, count = [], len(self.items.possible)
        by_item = {label(item): rows for item, rows in table.groupby("item", observed=True)}
        # Among several traits the table's abilities run along each item's slope.
        signs = np.sign(self.items.slopes[0]) ** (len(self.own.mean) > 1)
        for name, sign in zip(self.names, signs, strict=True):
            rows = by_item.get(name, table[:0]).dropna(subset=["observed"])
            groups, group = np.unique(rows["group"].to_numpy(), return_inverse=True)
            own = np.zeros((1 + count, groups.size))
            own[0, group] = sign * rows["theta"]
            own[1 + rows["category"].to_numpy(np.intp), group] = rows["observed"]
            found.append(own)
        return found

    def plausible_proportions(self, sitting: Sitting, draws: Array) -> list[Array]:
        """As `proportions`, in tenths of the plausible values `draws` (persons x draws).

        Under the model these have the same joint distribution with the answers as ability has, so
        the points follow the curve however short the test. Estimates shrink, and do not.
        """
        answers, count = sitting.answers, len(self.items.possible)
        known = np.isfinite(draws).all(1) & (answers.n_items > 0) & (sitting.weight > 0)
        if not known.any():
            raise GlmmirtError("observed=True needs persons with answers.")
        edges = np.quantile(draws[known], np.arange(1, GROUPS) / GROUPS)
        rows = known[answers.person]
        person, y = answers.person[rows], answers.y[rows].astype(np.intp)
        item, weight = sitting.item[answers.item[rows]], sitting.weight[person]
        sums = np.zeros((len(sitting.labels.items), GROUPS, 1 + count))
        for theta in draws.T:
            start = (item * GROUPS + np.searchsorted(edges, theta)[person]) * (1 + count)
            for place, value in ((start, weight * theta[person]), (start + 1 + y, weight)):
                sums += np.bincount(place, value, sums.size).reshape(sums.shape)
        sums = sums[sitting.labels.items.get_indexer(self.own.labels.items)]
        sizes = sums[:, :, 1:].sum(2)
        return [own[n > 0].T / n[n > 0] for own, n in zip(sums, sizes, strict=True)]


def binned(values: Array, weight: Array, whole: bool = False) -> tuple[Array, Array]:
    """The edges and counts of a histogram. With `whole`, bins hold equally many whole numbers."""
    count = int(np.clip(2 * weight.sum() ** (1 / 3), 5, 40))
    distinct = np.unique(values.round(6))
    if whole:
        low, high = np.round(distinct[[0, -1]])
        step = np.ceil((high - low + 1) / max(count, 30))
        edges = np.arange(low - 0.5, high + step, step)
    elif 1 < distinct.size <= 2 * count and np.diff(distinct).min() > np.ptp(distinct) / 60:
        # Few values, as under Rasch: even bins would hold one, two or none of them, by chance.
        half = np.diff(distinct) / 2
        edges = np.r_[distinct[0] - half[0], distinct[:-1] + half, distinct[-1] + half[-1]]
    else:
        edges = np.histogram_bin_edges(values.round(6), min(count, max(distinct.size // 4, 5)))
    return edges, np.histogram(values.round(6), edges, weights=weight)[0]
