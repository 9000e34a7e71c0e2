"""`ItemBank`: item parameters without data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.frames import as_frame
from glmmirt.data.responses import Coding
from glmmirt.errors import GlmmirtError, listing
from glmmirt.families.family import ORDINAL
from glmmirt.families.links import LINKS
from glmmirt.measurement import parametrization
from glmmirt.measurement.answers import read_answers
from glmmirt.measurement.items import Items
from glmmirt.measurement.scores import posterior_moments, score_table
from glmmirt.threads import one_core

_KINDS = {"grm": "cumulative", "gpcm": "adjacent", "pcm": "adjacent", "rsm": "adjacent"}


class ItemBank:
    """Calibrated items: their curves, their information, and scores from answers to them.

    Parameters
    ----------
    table : DataFrame
        In the layout of `Fit.item_params()`: indexed by item, with `b` (or `b1`, `b2`, ... for
        ordinal items) and, where they are not 1, 0 and 1, `a`, `c` and `d`.
    link : {"logit", "probit", "cloglog"}
    D : float
        The constant in P = c + (d - c) F(D a (theta - b)), often 1.702.
    family : {"cumulative", "adjacent", "poisson"} or mapping from item, optional
        Needed for ordinal items, unless the table came straight from a fit or has a column
        `family`.
    mean, covariance : float or array, default 0 and 1
        The population of abilities, which is the prior of EAP scores.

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
        table = as_frame(table)
        table = table.set_index("item") if "item" in table else table
        if {"g", "u"} & set(table) or ("a1" in table and not {"b", "b1"} & set(table)):
            raise GlmmirtError(
                "These are mirt's columns, in which d is an intercept. Use ItemBank.from_mirt."
            )
        if not {"b", "b1"} & set(table) or not len(table):
            raise GlmmirtError(
                "A bank needs a table in the layout of item_params(), with a column b."
            )
        if not table.index.is_unique:
            raise GlmmirtError(
                f"These items occur twice: {listing(table.index[table.index.duplicated()])}."
            )
        kinds = _kinds(table, family)
        link = "log" if (kinds == "poisson").all() else link
        if link not in (*LINKS, "log") or not D > 0 or (link != "logit" and "adjacent" in kinds):
            raise GlmmirtError(
                f"link must be one of {listing(LINKS)} (logit for adjacent items), and D positive."
            )
        for key, value in (("link", link), ("D", D)):
            if table.attrs.get(key, value) != value:
                raise GlmmirtError(
                    f"This table was made with {key}={table.attrs[key]!r}. Pass that here too."
                )
        items = parametrization.from_table(table, link, D, kinds)
        dims = len(items.slopes)
        covariance = np.asarray(covariance, float)
        covariance = covariance if covariance.ndim == 2 else np.eye(dims) * covariance
        if covariance.shape != (dims, dims) or not np.linalg.eigvalsh(covariance)[0] >= 0:
            raise GlmmirtError(
                f"covariance must be a variance, or a {dims} x {dims} covariance matrix."
            )
        traits = table.attrs.get("traits") or [f"theta{d + 1}" for d in range(dims)]
        self._set(items, table.index, traits, np.zeros(dims) + mean, covariance, {}, {})

    def _set(
        self,
        items: Items,
        labels: pd.Index,
        traits: Sequence[str],
        mean: Array,
        covariance: Array,
        codings: dict[str, Coding],
        columns: dict[str, str],
    ) -> None:
        self._items, self._codings = items, codings
        self._columns = {"id": "id", "item": "item", "resp": "resp"} | columns
        self.items, self.traits = labels, list(traits)
        self.mean, self.covariance = mean, covariance

    @classmethod
    def _of(cls, *parts: Any) -> ItemBank:
        bank = cls.__new__(cls)
        bank._set(*parts)
        return bank

    @classmethod
    def from_mirt(cls, table: Any, *, family: str | None = None) -> ItemBank:
        """A bank from mirt's `coef(fit, simplify = TRUE)$items`: a1, a2, ..., d or d1, ..., g, u.

        A table with the column `ak0` is of partial-credit items; others with `d1` are graded.
        """
        table = as_frame(table)
        table = table.set_index("item") if "item" in table else table
        family = family or ("adjacent" if "ak0" in table else "cumulative")
        return cls(
            parametrization.from_mirt(table, _KINDS.get(family.casefold(), family)), family=family
        )

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return (
            f"ItemBank of {len(self):,} items, {self._items.family.link} link\n{self.item_params()}"
        )

    def item_params(self, form: str = "irt", D: float = 1.0) -> pd.DataFrame:
        """The parameters, in the forms of `Fit.item_params`."""
        columns = parametrization.columns(self._items, form, D, self.covariance)
        return parametrization.as_table(columns, self._items, self.items, self.traits, D)

    def _abilities(self, theta: Any) -> tuple[Array, pd.Index]:
        values, dims = np.asarray(theta, float), len(self.traits)
        if (
            not np.isfinite(values).all()
            or values.ndim > 2
            or (dims > 1 and values.shape[-1:] != (dims,))
        ):
            raise GlmmirtError(f"theta must be finite, with {dims} value(s) for each ability.")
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
        if str(method).upper() != "EAP":
            raise GlmmirtError(f"There is no scoring method {method!r}. Choose EAP.")
        answers, persons = read_answers(
            data, self._items, self.items, self._codings, self._columns, missing
        )
        with one_core():
            theta, se = posterior_moments(self._items, answers, self.mean, self.covariance)
        n_items = np.bincount(answers.person, minlength=answers.persons)
        return score_table(theta, se, self.traits, persons, n_items, level)


def _kinds(table: pd.DataFrame, family: Any) -> Array:
    """The name of each item's distribution."""
    if family is None:
        family = table["family"] if "family" in table else table.attrs.get("family")
    given = (
        [family.get(item) for item in table.index]
        if hasattr(family, "get")
        else [family] * len(table)
    )
    given = [_KINDS.get(str(kind).casefold(), str(kind).casefold()) for kind in given]
    stepped = table.filter(regex=r"^b[0-9]+$").notna().any(axis=1).to_numpy()
    if (unclear := stepped & ~np.isin(given, ORDINAL)).any():
        raise GlmmirtError(
            "Graded and partial-credit items have the same columns. Give family='cumulative' or "
            f"family='adjacent' for {listing(table.index[unclear])}."
        )
    return np.where(stepped, given, np.where(np.array(given) == "poisson", "poisson", "binomial"))
