"""Item, person and model fit, and local independence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, require_among
from glmmirt.measurement.checks.estimated import Estimated
from glmmirt.measurement.checks.grouped import Grouped
from glmmirt.measurement.checks.lz import lz
from glmmirt.measurement.checks.m2 import VARIANTS, m2
from glmmirt.measurement.checks.residuals import Residuals, centred
from glmmirt.measurement.checks.s_x2 import s_x2
from glmmirt.measurement.checks.tables import pair_tests, pattern_tests
from glmmirt.measurement.members.base import Measured
from glmmirt.measurement.scores import require_method, tails_of
from glmmirt.measurement.sitting import Sitting
from glmmirt.threads import one_core


class Checks(Measured):
    """Checks of the model against answers.

    A bank needs `data`, in any layout that `scores` reads, with `missing` for codes that mean no
    answer. A fit checks its own data unless it is given others. `method` is that of `scores`;
    persons whose estimate is infinite are left out.
    """

    def _testable(self, data: Any) -> bool:
        """Whether fit statistics on these data have chi-square distributions."""
        return True

    def _estimated(self, sitting: Sitting, data: Any) -> Estimated:
        return Estimated.nothing(sitting)

    def item_fit(
        self,
        data: Any = None,
        method: str = "EAP",
        *,
        statistics: str | Sequence[str] | None = None,
        groups: int = 10,
        group_by: str = "PV",
        missing: Any = None,
    ) -> pd.DataFrame:
        """How well each item fits.

        Parameters
        ----------
        statistics : {"s_x2", "infit", "x2"}, or several
            By default all, but only "infit" for a fit by "jml" or "heuristic".
            "s_x2" tests the item given the total score: `s_x2`, `df`, `p`, `rmsea`, and `s_x2_n`
            persons, who are those in booklets of 50 or more. Where no such table exists it is
            NaN, with a warning, or refused if it is the only statistic. "infit" gives the mean
            squares `infit` and `outfit`, each with `_z`. "x2" compares `groups` groups of like
            ability: `x2`, `x2_df` and `x2_p`.
        group_by : str
            The abilities behind `x2`: "PV", one seeded plausible value each, or a scoring method.
            The latter gives Yen's Q1 as other programs do, which has no valid p-value.

        Returns
        -------
        DataFrame
            Indexed by item, with those columns and the number of answers `n`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("r2 ~ 0 + item + (1 | id)", gi.datasets.verbagg(), "2PL")
        >>> fit.item_fit().loc["S1WantCurse", ["s_x2", "df", "infit"]].round(2).tolist()
        [12.39, 14.0, 0.95]
        """
        choices = ["s_x2", "infit", "x2"]
        if statistics is None:
            statistics = choices if self._testable(data) else "infit"
        wanted = _chosen(statistics, choices)
        require_method(method)
        sitting = self._sitting(data, missing)
        columns: dict[str, Array] = {}
        sitting.require("Item fit")
        count, pooled = len(sitting.labels.items), sitting.pooled
        with one_core():
            with _pointing_to_infit():
                if wanted != {"infit"}:
                    estimated = self._estimated(sitting, data)
                if "s_x2" in wanted:
                    sitting.require("S-X2", categories=True)
                if "x2" in wanted:
                    sitting.require("The grouped chi-square", categories=True)
                if "s_x2" in wanted:
                    columns |= s_x2(sitting, estimated, required=wanted == {"s_x2"})
            if "infit" in wanted:
                residuals = Residuals(sitting, method, "Item fit")
                columns |= residuals.mean_squares(residuals.item, count, residuals.weight)
            if "x2" in wanted:
                grouped = Grouped(Residuals(sitting, group_by, "Item fit"), groups)
                columns |= grouped.chi_square(estimated)
        n = np.bincount(*pooled.by_answer, minlength=count)
        return pd.DataFrame(columns | {"n": n}, sitting.labels.items)

    def person_fit(
        self,
        data: Any = None,
        method: str = "EAP",
        *,
        statistics: str | Sequence[str] = ("lz", "infit"),
        missing: Any = None,
    ) -> pd.DataFrame:
        """How well each person's pattern fits.

        Parameters
        ----------
        statistics : {"lz", "infit"}, or both
            "lz" gives the standardised log-likelihood `lz`; `lz_star`, which allows for the
            estimated ability; and its lower tail `p`. "infit" is as in `item_fit`.

        Returns
        -------
        DataFrame
            Indexed by person, with those columns and `n_items`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": [-2, -1, 0, 1, 2]}))
        >>> bank.person_fit([0, 0, 0, 1, 1]).lz.round(2).tolist()
        [-4.41]
        """
        wanted = _chosen(statistics, ["lz", "infit"])
        require_method(method)
        sitting = self._sitting(data, missing)
        columns: dict[str, Array] = {}
        with one_core():
            residuals = Residuals(sitting, method, "Person fit")
            if "lz" in wanted:
                with _pointing_to_infit():
                    sitting.require("lz", categories=True)
                columns |= lz(residuals)
            if "infit" in wanted:
                columns |= residuals.mean_squares(residuals.person, len(residuals.theta.T), None)
        columns = {name: values[sitting.alike] for name, values in columns.items()}
        return pd.DataFrame(columns | {"n_items": sitting.answers.n_items}, sitting.persons)

    def model_fit(
        self,
        data: Any = None,
        *,
        variant: str | None = None,
        level: float = 0.9,
        missing: Any = None,
    ) -> pd.Series:
        """M2, a test of the whole model on single items and pairs, and indices of fit from it.

        Each moment uses all persons who answered its items.

        Parameters
        ----------
        variant : {"M2*", "C2"}, optional
            For ordinal items: whether a single item gives its mean or each category's share. By
            default M2*, or C2 where M2* has no degrees of freedom.
        level : float
            Of the interval for the RMSEA.

        Returns
        -------
        Series
            Named after the variant: `m2`, `df`, `p`, `rmsea`, `rmsea_lower`, `rmsea_upper`,
            `srmsr`, `cfi`, `tli` and the number of persons `n`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("r2 ~ 0 + item + (1 | id)", gi.datasets.verbagg(), "2PL")
        >>> fit.model_fit()[["df", "rmsea", "cfi"]].round(3).tolist()
        [252.0, 0.119, 0.788]
        """
        if variant is not None:
            require_among([variant := str(variant).upper()], VARIANTS, "variant of M2 named")
        tails, sitting = tails_of(level), self._sitting(data, missing)
        with one_core():
            return m2(sitting, self._estimated(sitting, data), variant, tails)

    def pattern_fit(self, data: Any = None, *, missing: Any = None) -> pd.Series:
        """Pearson's X2 and G2 over all patterns, where those are fewer than the persons.

        Returns
        -------
        Series
            `x2`, `g2`, `df`, `x2_p`, `g2_p`; the persons `n`, who are those in booklets of 50 or
            more; and the numbers of `possible` and `observed` patterns.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": [-1, 0, 1]}))
        >>> bank.pattern_fit(gi.simulate(bank, persons=200, seed=1))[["df", "possible"]].tolist()
        [7.0, 8.0]
        """
        sitting = self._sitting(data, missing)
        with one_core():
            return pattern_tests(sitting, self._estimated(sitting, data))

    def observed_curves(
        self, data: Any = None, method: str = "PV", *, groups: int = 10, missing: Any = None
    ) -> pd.DataFrame:
        """Observed against fitted proportions, in `groups` groups of like ability.

        By default ability is one seeded plausible value for each person. Under a scoring method,
        such as "EAP", the proportions are steeper than the curve even where the model is true.

        Returns
        -------
        DataFrame
            A row for each `item`, `group` (from 1) and `category` (from 0), with the group's mean
            ability `theta`, its `n` answers to the item, and the `observed` and `expected` shares.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("r2 ~ 0 + item + (1 | id)", gi.datasets.verbagg())
        >>> fit.observed_curves(groups=4).shape
        (192, 7)
        """
        sitting, name = self._sitting(data, missing), "An observed curve"
        sitting.require(name, categories=True)
        with one_core():
            return Grouped(Residuals(sitting, method, name), groups).table()

    def q3(
        self, data: Any = None, method: str = "EAP", *, center: bool = False, missing: Any = None
    ) -> pd.DataFrame:
        """Yen's Q3: the correlations of the items' residuals, over those who answered both.

        Under the model they average about -1 / (items - 1). `center` subtracts their mean.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("r2 ~ 0 + item + (1 | id)", gi.datasets.verbagg())
        >>> float(fit.q3().loc["S1WantCurse", "S1WantScold"].round(2))
        0.23
        """
        require_method(method)
        sitting = self._sitting(data, missing)
        with one_core():
            q3 = Residuals(sitting, method, "Q3").q3()
        labels = sitting.labels.items
        return pd.DataFrame(centred(q3) if center else q3, labels, labels)

    def local_dependence(
        self, data: Any = None, method: str = "EAP", *, missing: Any = None
    ) -> pd.DataFrame:
        """Each pair's two-way table against the model's, over those who answered both.

        Returns
        -------
        DataFrame
            Indexed by `item1` and `item2`: `n`; Pearson's `x2` and `g2`, with `df` and the `p` of
            `x2`; Cramer's `v`, which is positive where the items agree more than the model says;
            `q3` and `q3_centered`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("r2 ~ 0 + item + (1 | id)", gi.datasets.verbagg())
        >>> fit.local_dependence().v.idxmax()
        ('S1WantScold', 'S2WantScold')
        """
        require_method(method)
        sitting = self._sitting(data, missing)
        with one_core():
            first, second, columns = pair_tests(sitting)
            q3 = Residuals(sitting, method, "Q3").q3()
        columns |= {"q3": q3[first, second], "q3_centered": centred(q3)[first, second]}
        labels = sitting.labels.items
        index = pd.MultiIndex.from_arrays([labels[first], labels[second]], names=["item1", "item2"])
        return pd.DataFrame(columns, index)


def _chosen(statistics: Any, choices: list[str]) -> set[str]:
    names = list(map(str, statistics if pd.api.types.is_list_like(statistics) else [statistics]))
    require_among(names, choices, "statistic")
    if not names:
        raise GlmmirtError(f"statistics must name at least one of {', '.join(choices)}.")
    return set(names)


@contextmanager
def _pointing_to_infit() -> Iterator[None]:
    """Add to a refusal that mean squares, which need no table, can still be had."""
    try:
        yield
    except GlmmirtError as error:
        raise GlmmirtError(f'{error} For infit and outfit, give statistics="infit".') from None
