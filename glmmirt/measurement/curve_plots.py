"""The plots of items and of the test as functions of ability."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.measurement import curves
from glmmirt.measurement.views import View
from glmmirt.plots import lines
from glmmirt.plots.canvas import Axes
from glmmirt.plots.lines import Curve

MOST_DRAWS, ENOUGH_DRAWS = 10, 50_000  # for each person, and over all


class CurvePlots:
    """Each kind returns Matplotlib axes, and these arguments mean the same in all.

    Parameters
    ----------
    items : label or list of labels, optional
        By default all items or, among several traits, all that measure `trait`.
    trait : str, optional
        The one along the axis, where the items measure several. The others are at their means.
    theta : (low, high), optional
        The range of abilities.
    observed : bool or str
        Add the proportions in ten groups of like ability. True groups by plausible values; a
        scoring method, such as "EAP", groups by its estimates.
    guides : bool
        Add a line at each b.
    data : optional
        Answers, as in `scores`. A fit has its own.
    ax : Axes, optional
        Where to draw. A plot with several panels takes, and returns, an array of them.
    """

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __repr__(self) -> str:
        return "Plots: " + ", ".join(f"{kind}()" for kind in dir(self) if kind[0] != "_")

    def items(
        self,
        items: Any = None,
        *,
        observed: bool | str = False,
        guides: bool = False,
        highlight: Any = None,
        facet: bool = False,
        data: Any = None,
        trait: str | None = None,
        theta: Any = None,
        ax: Any = None,
    ) -> Axes:
        """Item characteristic curves: the probability of success, or the expected score.

        Up to 14 items are named in a legend. Of more, name some with `highlight`, or give each
        its own panel with `facet`.
        """
        view = self._view(items, trait, theta)
        drawn = [Curve(*pair) for pair in zip(view.names, view.expected(), strict=True)]
        for i, seen in enumerate(self._seen(view, observed, data) or ()):
            mean = np.arange(len(seen) - 1) @ seen[1:]
            drawn[i] = replace(drawn[i], points=np.array([seen[0], mean]))
        if guides:
            drawn = [replace(c, guides=b) for c, b in zip(drawn, view.locations.T, strict=True)]
        top = None if view.highest is None else float(view.highest.max())
        return _by_item(ax, view, drawn, view.response, top, highlight, facet)

    def categories(
        self,
        items: Any = None,
        *,
        observed: bool | str = False,
        guides: bool = False,
        data: Any = None,
        trait: str | None = None,
        theta: Any = None,
        ax: Any = None,
    ) -> Axes:
        """The probability of each category, in a panel for each item."""
        view = self._view(items, trait, theta)
        panels = view.by_category(False, self._seen(view, observed, data), guides)
        return lines.grid(ax, view.theta, panels, (view.scale, "Probability"), "Category", 1)

    def cumulative(
        self,
        items: Any = None,
        *,
        observed: bool | str = False,
        guides: bool = False,
        data: Any = None,
        trait: str | None = None,
        theta: Any = None,
        ax: Any = None,
    ) -> Axes:
        """The probability of each category or a higher one, in a panel for each item."""
        view = self._view(items, trait, theta)
        panels = view.by_category(True, self._seen(view, observed, data), guides)
        return lines.grid(ax, view.theta, panels, (view.scale, "Probability"), "Category", 1)

    def item_information(
        self,
        items: Any = None,
        *,
        highlight: Any = None,
        facet: bool = False,
        trait: str | None = None,
        theta: Any = None,
        ax: Any = None,
    ) -> Axes:
        """Each item's information. `highlight` and `facet` are as in `items`."""
        view = self._view(items, trait, theta)
        drawn = [Curve(*pair) for pair in zip(view.names, view.information(), strict=True)]
        return _by_item(ax, view, drawn, "Information", None, highlight, facet)

    def information(
        self,
        items: Any = None,
        *,
        error: bool = True,
        trait: str | None = None,
        theta: Any = None,
        ax: Any = None,
    ) -> Axes:
        """The test's information and, on a second scale, the standard error. Among several traits,
        both take the others as known."""
        self._owner._require_independence("Test information")
        view = self._view(items, trait, theta)
        total = view.information().sum(0)
        if not error:
            return _of_test(ax, view, total, "Test information", None)
        se = np.sqrt(curves.error_variances(total[:, None, None])[:, 0])
        return lines.with_error(ax, view.theta, total, se, view.scale)

    def reliability(
        self, items: Any = None, *, trait: str | None = None, theta: Any = None, ax: Any = None
    ) -> Axes:
        """The reliability at each ability, from `conditional_reliability`."""
        view = self._view(items, trait, theta)
        at = np.tile(view.own.mean, (view.theta.size, 1))
        at[:, view.d] = view.theta
        found = self._owner.conditional_reliability(at, items=items).to_numpy()
        return _of_test(ax, view, found.reshape(len(at), -1)[:, view.d], "Reliability", 1)

    def expected_score(
        self, items: Any = None, *, trait: str | None = None, theta: Any = None, ax: Any = None
    ) -> Axes:
        """The test characteristic curve: the expected total score."""
        view = self._view(items, trait, theta)
        top = None if view.highest is None else float(view.highest.sum())
        return _of_test(ax, view, view.expected().sum(0), "Expected total score", top)

    def _view(self, items: Any, trait: str | None, theta: Any = None) -> View:
        return View.of(self._owner._instrument(), items, trait, theta)

    def _seen(self, view: View, observed: bool | str, data: Any) -> list[Array] | None:
        if not observed:
            if data is not None:
                raise GlmmirtError("data= is for observed proportions. Add observed=True.")
            return None
        curves.require_categories(view.items, "observed=True")
        if np.delete(view.own.items.slopes, view.d, axis=0).any():
            raise GlmmirtError("observed=True needs items that measure only the trait shown.")
        if isinstance(observed, str):
            return view.proportions(self._owner.observed_curves(data, observed))
        sitting, traits = self._owner._sitting(data), view.own.labels.traits
        count = min(MOST_DRAWS, -(-ENOUGH_DRAWS // len(sitting.persons)))
        draws = self._owner.plausible_values(data, count, seed=0)
        prefix = f"{traits[view.d]}_" * (len(traits) > 1)
        own = draws[[f"{prefix}pv{k}" for k in range(1, count + 1)]].to_numpy()
        return view.plausible_proportions(sitting, own)


def _of_test(ax: Any, view: View, y: Array, name: str, top: float | None) -> Axes:
    return lines.overlay(ax, view.theta, [Curve(name, y)], (view.scale, name), "", top)


def _by_item(
    ax: Any, view: View, drawn: list[Curve], name: str, top: Any, highlight: Any, facet: bool
) -> Axes:
    """A curve for each item, in one frame or in a panel each."""
    if facet and highlight is not None:
        raise GlmmirtError("Give highlight= or facet=, not both.")
    if facet or (len(drawn) == 1 and highlight is None):
        panels = [(curve.name, [curve]) for curve in drawn]
        return lines.grid(ax, view.theta, panels, (view.scale, name), "", top)
    named = np.arange(len(drawn) if len(drawn) <= lines.MOST_NAMED else 0)
    if highlight is not None:
        named = curves.positions(view.own.labels.items, highlight, view.own.labels.left_out)
    looks = np.full(len(drawn), -1)
    looks[np.sort(named)] = np.arange(named.size)
    drawn = [replace(curve, look=look) for curve, look in zip(drawn, looks.tolist(), strict=True)]
    return lines.overlay(ax, view.theta, drawn, (view.scale, name), "Item", top)
