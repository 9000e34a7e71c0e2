"""`compare`: several fits' item parameters side by side, on one scale.

Each fit's trait is taken to be a linear function of the first fit's, theta_1 = A theta + B, so that
its parameters become a / A and A b + B. A and B are those of `link`'s mean-mean method, on the
slopes and difficulties that are finite in every fit.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arguments import choice
from glmmirt.errors import GlmmirtError, require_among
from glmmirt.families.links import OGIVE
from glmmirt.measurement.linking.constants import by_moments
from glmmirt.plots.items import side_by_side
from glmmirt.results.fit import Fit

ALIGNMENTS = {
    "mean-mean": "Moved to the mean slope and mean difficulty of '{}', over {} items.",
    "location": "Shifted to the mean difficulty of '{}', over {} items. Slopes are as fitted.",
    "none": "Not aligned: each fit is on its own scale.",
}
_DIFFICULTY = r"^b\d*$"


@dataclass(frozen=True, repr=False)
class Comparison:
    """`table` has a row for each item and a column for each (parameter, fit). `constants` has each
    fit's A and B, and `how` says in words how they were found."""

    table: pd.DataFrame
    constants: pd.DataFrame
    how: str

    @property
    def _parameters(self) -> list[str]:
        return [name for name in self.table.columns.unique(0) if not name.endswith("_se")]

    def __repr__(self) -> str:
        return f"{self.table[self._parameters].round(3)}\n{self.how}\n{self.constants.round(3)}"

    def plot(self, parameter: str = "b", *, ax: Any = None) -> Any:
        """One parameter by item and fit, with 95% intervals where a fit has errors."""
        require_among([parameter], self._parameters, "parameter")
        values, errors = (self.table[name] for name in (parameter, f"{parameter}_se"))
        series = {str(fit): (values[fit].to_numpy(), errors[fit].to_numpy()) for fit in values}
        return side_by_side(ax, list(map(str, values.index)), series, parameter)


def compare(fits: Mapping[str, Fit] | Sequence[Fit], align: str | None = None) -> Comparison:
    """Put several fits' item parameters on the scale of the first.

    Parameters
    ----------
    fits : mapping from name to Fit, or list of Fit
        Of one trait each. In a list they are named after their methods.
    align : {"mean-mean", "location", "none"}, optional
        Match the mean slope and difficulty of the common items, or only the difficulty. By default
        the latter if every slope is 1, as in Rasch fits. Probit slopes are multiplied by 1.702
        where the first fit is logistic, and the other way round. Errors are rescaled, and leave
        out the uncertainty of the alignment.

    Examples
    --------
    >>> import glmmirt as gi
    >>> fit = gi.irt("resp ~ 0 + item + (1 | id)", gi.to_long(gi.datasets.lsat7()))
    >>> both = compare([fit, fit.update(method="laplace")])
    >>> both.table["b"].columns.tolist()
    ['mml', 'laplace']
    >>> both.how
    "Shifted to the mean difficulty of 'mml', over 5 items. Slopes are as fitted."
    """
    tables = _tables(_named(fits))
    if align is None:
        rasch = all(np.allclose(table["a"].dropna(), 1) for table in tables.values())
        align = "location" if rasch else "mean-mean"
    align, (a, b) = choice(align, ALIGNMENTS, "alignment"), _common(tables)
    if align != "none" and a.empty:
        raise GlmmirtError("The fits have no item with finite parameters in common.")
    constants = pd.DataFrame({"A": 1.0, "B": 0.0}, list(tables))
    first, *others = ({"a": a[name].to_numpy(), "b": b[name].to_numpy()} for name in tables)
    for k, own in enumerate([] if align == "none" else others, 1):
        constants.iloc[k] = by_moments((own, first), "mean-mean", align == "mean-mean")[0]
    moved = {name: _moved(table, *constants.loc[name]) for name, table in tables.items()}
    table = pd.concat(moved, axis=1, names=["fit", "parameter"]).swaplevel(axis=1)
    table = table[list(table.columns.unique(0))]
    how = ALIGNMENTS[align].format(next(iter(tables)), len(a))
    return Comparison(table, constants, how)


def _named(fits: Any) -> dict[str, Fit]:
    given = list(
        fits.values() if isinstance(fits, Mapping) else fits if isinstance(fits, Sequence) else ()
    )
    if len(given) < 2 or not all(isinstance(fit, Fit) for fit in given):
        raise GlmmirtError("compare takes two fits or more, as a list or a mapping from names.")
    if isinstance(fits, Mapping):
        return {str(name): fit for name, fit in fits.items()}
    names = [fit._solution.compiled.request.method for fit in given]
    if len(set(names)) < len(names):
        names = [f"{k} {name}" for k, name in enumerate(names, 1)]
    return dict(zip(names, given, strict=True))


def _tables(fits: dict[str, Fit]) -> dict[str, pd.DataFrame]:
    """Each fit's items, with slopes for the first fit's link."""
    links = [fit._solution.compiled.design.family.link for fit in fits.values()]
    if len(set(links)) > 1 and not set(links) <= set(OGIVE):
        raise GlmmirtError("Only logit and probit fits can be compared across links.")
    tables = {}
    for (name, fit), link in zip(fits.items(), links, strict=True):
        table = fit.item_params(D=OGIVE.get(link, 1) / OGIVE.get(links[0], 1))
        if "a" not in table:
            raise GlmmirtError(f"'{name}' has several traits, which one line cannot align.")
        plain = [c for c, v in (("c", 0), ("d", 1)) if c in table and (table[c] == v).all()]
        tables[name] = table.drop(
            columns=["family", *plain, *(f"{c}_se" for c in plain)], errors="ignore"
        )
    return tables


def _common(tables: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The difficulties (steps x fits) that are finite in every fit, after their items' slopes."""
    b = pd.DataFrame({name: _steps(own) for name, own in tables.items()})
    b = b[np.isfinite(b).all(axis=1)]
    return pd.DataFrame({name: own["a"] for name, own in tables.items()}).loc[b.index.unique(0)], b


def _steps(table: pd.DataFrame) -> pd.Series:
    """By item and step. A binary item's b is the b1 that an ordinal model gives it."""
    return table.filter(regex=_DIFFICULTY).stack().dropna().rename({"b": "b1"}, level=-1)


def _moved(table: pd.DataFrame, stretch: float, shift: float) -> pd.DataFrame:
    moved = {"a": table["a"] / stretch, "a_se": table["a_se"] / abs(stretch)}
    for name in table.filter(regex=_DIFFICULTY):
        moved[name] = table[name] * stretch + shift
        moved[f"{name}_se"] = table[f"{name}_se"] * abs(stretch)
    return table.assign(**moved)
