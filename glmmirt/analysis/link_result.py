"""`Link`: the constants that put one calibration on another's scale, and what follows from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, listing, require_among
from glmmirt.measurement import curves
from glmmirt.measurement.bank import ItemBank
from glmmirt.measurement.linking import constants, equating, errors
from glmmirt.measurement.linking.constants import METHODS, Pair
from glmmirt.measurement.sitting import finite
from glmmirt.measurement.uncertainty import Uncertainty
from glmmirt.plots import lines, links
from glmmirt.results.blocks import Block, Facts, Grid, Line, as_html, as_text

STANDS_OUT = 3.0  # times the median rmsd, which an anchor without errors must pass to be flagged
COLUMNS = ["A", "A_se", "A_link_error", "B", "B_se", "B_link_error"]


@dataclass(frozen=True, eq=False, repr=False)
class Link:
    """What `link` returns: theta on the reference scale is `A` theta + `B`."""

    method: str
    _new: ItemBank
    _reference: ItemBank
    _common: pd.Index
    _pair: Pair  # of all the common items, as are `_sides`
    _sides: tuple[Uncertainty, Uncertainty]
    _used: Array
    _alpha: float
    _tolerance: float

    @cached_property
    def _constants(self) -> Array:
        return self._pair.take(self._used).solve(self.method)

    @cached_property
    def _jacobians(self) -> list[Array]:
        if not any(side.item.size for side in self._sides):
            return [np.zeros((2, 0))] * 2
        gradients = self._pair.take(self._used).gradients(self.method, self._constants)
        return [
            errors.aligned(gradient, self._used, side, len(self._common))
            for gradient, side in zip(gradients, self._sides, strict=True)
        ]

    @property
    def A(self) -> float:
        """The new scale's unit, on the reference scale."""
        return float(self._constants[0])

    @property
    def B(self) -> float:
        """The new scale's 0, on the reference scale."""
        return float(self._constants[1])

    @property
    def anchors(self) -> pd.Index:
        """The items that the constants rest on."""
        return self._common[self._used]

    def vcov(self) -> pd.DataFrame:
        """The covariance of A and B over samples of persons, by the delta method."""
        return pd.DataFrame(errors.sampling(self._jacobians, self._sides), [*"AB"], [*"AB"])

    @property
    def se(self) -> pd.Series:
        """The standard errors of A and B over samples of persons; NaN if no bank has errors."""
        return pd.Series(np.sqrt(np.diag(self.vcov())), [*"AB"], name="se")

    @cached_property
    def _jackknife(self) -> Array:
        return errors.jackknife(self._pair.take(self._used), self.method, self._constants)

    @property
    def link_error(self) -> pd.Series:
        """The errors of A and B over samples of anchors, by the jackknife."""
        return pd.Series(self._jackknife, [*"AB"], name="link_error", copy=True)

    @cached_property
    def _rows(self) -> Array:
        rows = np.full((len(METHODS), len(COLUMNS)), np.nan)
        for row, method in zip(rows, METHODS, strict=True):
            own = self if method == self.method else replace(self, method=method)
            try:
                row[:] = np.c_[own._constants, own.se, own._jackknife].ravel()
            except GlmmirtError:  # a method that these anchors do not suit keeps an empty row
                continue
        return rows

    def methods(self) -> pd.DataFrame:
        """The constants of all four methods from the same anchors, with both kinds of error."""
        return pd.DataFrame(self._rows, pd.Index(METHODS, name="method"), COLUMNS, copy=True)

    @cached_property
    def bank(self) -> ItemBank:
        """All the new items, and their population, on the reference scale."""
        new, own, A, B = self._new, self._new._own, self.A, self.B
        items = constants.rescaled(own.items, A, B)
        own = replace(own, items=items, mean=A * own.mean + B, covariance=A * A * own.covariance)
        return ItemBank._of(own, new.attributes, new._uncertainty.stretched(A))

    def drift(self) -> pd.DataFrame:
        """Each common item's agreement with the reference, after linking.

        Returns
        -------
        DataFrame
            `a` and `b` (for an ordinal item, the mean of its steps), each beside the reference's.
            `gap` and `rmsd`: the mean and root mean square of the difference in expected score, as
            a share of the item's range; a positive gap means easier now. `chisq`, `df` and `p`:
            Wald's test of equal a and b. `flagged`, and whether the item is `used` as an anchor.
        """
        pair, table = self._pair, pd.DataFrame(index=self._common.copy())
        linked = constants.rescaled(pair.new, self.A, self.B)
        table["a"], table["a_reference"] = linked.slopes[0], pair.reference.slopes[0]
        table["b"], table["b_reference"] = np.nanmean(self._difficulties(), axis=1)
        table["gap"], table["rmsd"] = errors.gaps(pair, self.A, self.B)
        table = table.assign(**errors.wald(pair, self._constants, self._jacobians, self._sides))
        rmsd, p = table["rmsd"].to_numpy(), table["p"].to_numpy()
        unusual = rmsd > STANDS_OUT * np.median(rmsd[self._used])
        unusual = np.where(np.isnan(p), unusual, p < self._alpha / p.size)
        table["flagged"] = unusual & (rmsd > self._tolerance)
        return table.assign(used=np.isin(np.arange(p.size), self._used))

    def _difficulties(self) -> Array:
        """(linked, reference) x steps x common items."""
        sides = constants.rescaled(self._pair.new, self.A, self.B), self._pair.reference
        new, reference = map(constants.columns, sides)
        names = [name for name in new if name[0] == "b" and name in reference]
        b = np.array([[own[name] for name in names] for own in (new, reference)])
        return np.where(np.isfinite(b), b, np.nan)

    def equate(
        self,
        method: str = "true",
        *,
        new_items: Any = None,
        reference_items: Any = None,
        weight: float = 0.5,
    ) -> pd.DataFrame:
        """For each total on the new form, its equivalent on the reference form, in `equated`.

        Parameters
        ----------
        method : {"true", "observed"}
            Through the ability with that expected total, in `theta`; or by equal percentile ranks
            in the distributions of totals that the items imply.
        new_items, reference_items : list, optional
            The items that count in each total; by default all, anchors included.
        weight : float
            For "observed", the new group's share of the population. The rest is the reference's.

        Examples
        --------
        >>> import glmmirt as gi
        >>> old = gi.ItemBank(pd.DataFrame({"b": [0.0, -1.0, 0.0]}, ["q1", "q2", "q3"]))
        >>> new = gi.ItemBank(pd.DataFrame({"b": [0.0, 1.0, 1.0]}, ["q1", "q4", "q5"]))
        >>> gi.link(new, old).equate()["equated"].round(2).tolist()
        [0.0, 1.69, 2.52, 3.0]
        """
        require_among([method], ["true", "observed"], "method of equating")
        if finite(weight, "weight").ndim or not 0 <= float(weight) <= 1:
            raise GlmmirtError(f"weight must be a number from 0 to 1, not {weight!r}.")
        new = curves.shortened(self.bank._own, new_items)
        reference = curves.shortened(self._reference._own, reference_items)
        if method == "true":
            return equating.true_scores(new.items, reference.items)
        populations = [(new, float(weight)), (reference, 1 - float(weight))]
        return equating.observed_scores(new.items, reference.items, populations)

    @property
    def plot(self) -> LinkPlots:
        """`plot.anchors()` and `plot.curves()`."""
        return LinkPlots(self)

    def _sections(self) -> list[list[Block]]:
        drift, bank = self.drift(), self.bank
        facts = [("A", f"{self.A:.4f}" if self._pair.stretch else "1 (held)")]
        facts += [("B", f"{self.B:.4f}"), ("Anchors", f"{self._used.size:,}")]
        for name, own in (
            ("Dropped", ~drift["used"]),
            ("Drifting", drift["flagged"] & drift["used"]),
        ):
            facts += [(name, listing(drift.index[own]))] * bool(own.any())
        sd = np.sqrt(bank.covariance[0, 0])
        facts.append(("New group", f"mean {bank.mean[0]:.4f}, SD {sd:.4f}"))
        rows = [
            [method, *("" if np.isnan(value) else f"{value:.4f}" for value in row)]
            for method, row in zip(METHODS, self._rows, strict=True)
        ]
        title = f"Link by {self.method}: reference theta = A * new theta + B"
        return [
            [Line(title, heading=True), Facts(facts)],
            [Grid(["", "A", "se", "link error", "B", "se", "link error"], rows, "<>>>>>>")],
            [Line(self._se_note()), Line("link error: over samples of anchors (jackknife).")],
        ]

    def _se_note(self) -> str:
        sides = dict(zip(("new", "reference"), self._sides, strict=True))
        exact = [name for name, side in sides.items() if not side.item.size]
        if len(exact) == 2:
            return "se: unknown, since neither bank has errors for the anchors."
        note = "se: over samples of persons (delta method)."
        note += "".join(f" The {name} anchors count as exact." for name in exact)
        if any(side.item.size and not side.joint for side in self._sides):
            note += " Covariances that the banks lack count as 0, so se is rough."
        return note

    def __repr__(self) -> str:
        return as_text(self._sections(), spaced=True)

    def _repr_html_(self) -> str:
        return as_html(self._sections())


@dataclass(frozen=True)
class LinkPlots:
    """Each method takes `ax=` and returns Matplotlib axes."""

    _link: Link

    def anchors(self, ax: Any = None) -> Any:
        """Linked difficulties against the reference's. Flagged and dropped anchors are named."""
        drift, (linked, reference) = self._link.drift(), self._link._difficulties()
        marked = (drift["flagged"] | ~drift["used"]).to_numpy()
        names = "Reference difficulty", "New difficulty, linked"
        return links.agreement(ax, reference, linked, [*map(label, drift.index)], marked, names)

    def curves(self, ax: Any = None) -> Any:
        """The anchors' expected total: the reference's, and the new one before and after."""
        link, pair = self._link, self._link._pair.take(self._link._used)
        theta = np.linspace(pair.theta.min(), pair.theta.max(), 201)
        linked = constants.rescaled(pair.new, link.A, link.B)
        sides = {"Reference": pair.reference, "New, linked": linked, "New, unlinked": pair.new}
        drawn = [
            lines.Curve(name, constants.expected(items, theta).sum(0), look)
            for look, (name, items) in enumerate(sides.items())
        ]
        return lines.overlay(ax, theta, drawn, ("theta", "Expected anchor total"), "Calibration")
