"""A fit's `plot` namespace."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, require_among
from glmmirt.measurement.members.plotting import Plotting
from glmmirt.measurement.person_plots import Plots
from glmmirt.measurement.scores import tails_of
from glmmirt.measurement.views import View
from glmmirt.plots import canvas, lines, persons
from glmmirt.plots.canvas import Axes
from glmmirt.results.group_curves import by_group
from glmmirt.results.members.curves import FitCurves


class FitPlots(Plots):
    """A bank's plots, for the reference group's items, and two that need a fit."""

    _has_data = True

    def ranef(
        self,
        group: str | None = None,
        term: str | None = None,
        *,
        level: float = 0.95,
        ax: Any = None,
    ) -> Axes:
        """Conditional modes in rising order, with intervals from their conditional SDs.

        `group` and `term` name a frame of `Fit.ranef` and its column. They default to the grouping
        with the fewest levels, and its first column.
        """
        quantile, tables = special.ndtri(tails_of(level)[1]), self._owner.ranef(cond_sd=True)
        if not tables:
            raise GlmmirtError("The fit has no random effects.")
        group = min(tables, key=lambda key: len(tables[key])) if group is None else group
        require_among([group], list(tables), "grouping")
        table = tables[group]
        terms = list(table.columns[::2])
        term = terms[0] if term is None else term
        require_among([term], terms, "term")
        mode, sd = table.to_numpy().T[2 * terms.index(term) :][:2]
        parts = [value if isinstance(value, tuple) else (value,) for value in table.index.tolist()]
        levels = [":".join(map(label, own)) for own in parts]
        names = f"{term}, with {100 * level:.6g}% intervals", group
        return persons.intervals(ax, levels, mode, quantile * sd, names)

    def dif(
        self,
        item: Any,
        group: str,
        *,
        refit: bool | None = None,
        guides: bool = False,
        trait: str | None = None,
        theta: Any = None,
        ax: Any = None,
    ) -> Axes:
        """One item's curve in each group of the column `group`.

        If the fit gives the item the same parameters in all groups, it is fitted again, with a
        mean for each group and, for this item alone, an intercept and any estimated slope for
        each. `refit` forces or forbids that.
        """
        ax = None if ax is None else canvas.single(ax)  # a fault here should not wait for a refit
        groups = by_group(self._owner, item, group, refit)
        first = View.of(next(iter(groups.values())), None, trait, theta)
        drawn = []
        for k, (name, own) in enumerate(groups.items()):
            # Any other traits are held at the same values for all, so that only the item differs.
            view = View(replace(own, mean=first.own.mean), first.d)
            marks = view.locations[:, 0] if guides else np.empty(0)
            drawn.append(lines.Curve(name, view.expected(first.theta)[0], k, guides=marks))
        top = None if first.highest is None else float(first.highest[0])
        panel = [(first.names[0], drawn)]
        return lines.grid(ax, first.theta, panel, (first.scale, first.response), group, top)


class FitPlotting(FitCurves, Plotting):
    """A fit's figures."""

    @property
    def plot(self) -> FitPlots:
        """The plots, each as `plot.<kind>()`, which returns Matplotlib axes and takes `ax=`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> from matplotlib.figure import Figure
        >>> formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
        >>> gi.glmer(formula, gi.datasets.cbpp()).plot.ranef(ax=Figure().subplots()).get_ylabel()
        'herd'
        """
        return FitPlots(self)
