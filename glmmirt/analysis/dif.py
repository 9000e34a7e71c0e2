"""Differential item functioning: do equally able persons of two groups answer an item alike?"""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.analysis.dif_anchors import purified
from glmmirt.analysis.dif_effects import EFFECTS, Effects
from glmmirt.analysis.dif_fits import Fits, Maximum
from glmmirt.analysis.dif_model import DifModel, dif_model
from glmmirt.analysis.dif_statistics import Result, Statistics
from glmmirt.analysis.mantel_haenszel import Matching, Strata, ets_class
from glmmirt.arguments import choice
from glmmirt.arrays import Array, grouped
from glmmirt.data.labels import label
from glmmirt.distributed.cluster import is_dask, mapped
from glmmirt.errors import GlmmirtError, listing, require_among
from glmmirt.families.family import ORDINAL
from glmmirt.formula.request import Request
from glmmirt.progress import Progress
from glmmirt.results.comparability import require_marginal
from glmmirt.results.distributed import require_rows_here
from glmmirt.results.fit import Fit, run
from glmmirt.threads import one_core

R_ADJUSTMENTS = {"bh": "fdr_bh", "fdr": "fdr_bh", "by": "fdr_by", "hochberg": "simes-hochberg"}


def dif(
    fit: Fit | str,
    group: str,
    *,
    method: str = "score",
    anchors: Any = None,
    items: Any = None,
    purify: bool = True,
    reference: Any = None,
    adjust: str | None = "holm",
    alpha: float = 0.05,
    data: Any = None,
    model: str | Mapping[Any, str] | None = None,
    progress: bool | None = None,
    client: Any = None,
) -> pd.DataFrame:
    """Test items for uniform and non-uniform DIF, while the groups' trait distributions differ.

    Parameters
    ----------
    fit : Fit or str
        A fit, which need not have the group in it; or a formula for `irt`, with `data` and `model`.
    group : str
        A column with one value for each person. Those without a value are left out.
    method : {"score", "lr"}
        The score test needs one fit for all anchors; the likelihood ratio refits for each item.
    anchors : list of labels, optional
        Items that have no DIF. All others may have it while one of them is tested.
    items : list of labels, optional
        Those to test. By default all, but for any given anchors.
    purify : bool
        Without `anchors`: find them, or if False test each item against all the others.
    reference : optional
        The group that the others are compared with; by default the first level.
    adjust : str or None
        "holm", "bonferroni", "BH", "BY", or another method of statsmodels' `multipletests`.
    alpha : float
        Items whose adjusted p-value is below it are flagged.
    progress : bool, optional
        As in `irt`.
    client : dask.distributed.Client, optional
        Its workers do each item's refits, with the same results.

    Returns
    -------
    DataFrame
        By item: `chi2`, `df`, `p`, `p_adjusted` and `flagged`; the uniform and non-uniform parts;
        `anchor`; focal less reference `a_diff` and `b_diff`; the `signed` and `unsigned` difference
        in expected score; and Mantel-Haenszel's `mh_chi2`, `mh_p`, `smd`, `ets_delta` and
        `ets_class`. With several focal groups, effect sizes are named as in `b_diff[group]`.

    Examples
    --------
    >>> import glmmirt as gi
    >>> fit = gi.irt("r2 ~ 0 + item + (1 | id)", gi.datasets.verbagg())
    >>> table = dif(fit, "Gender")
    >>> table.p.idxmin()
    'S2WantShout'
    """
    method = choice(method, ["score", "lr"], "method")
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise GlmmirtError(f"alpha must be between 0 and 1, not {alpha!r}.")
    adjust = _adjustment(adjust)
    if is_dask(data):
        raise GlmmirtError("dif() needs its data in memory. Give a sample of the persons there.")
    if isinstance(fit, str) and data is not None:
        fit = run(Request(True, fit, model, method="mml", progress=progress), data)
    elif not isinstance(fit, Fit) or data is not None or model is not None:
        raise GlmmirtError("dif() takes either a fit, or a formula with data= and model=.")
    require_marginal(fit._solution, "dif")
    require_rows_here(fit._solution, "dif()")
    if method == "lr" and fit._solution.compiled.request.sampling_weights:
        raise GlmmirtError(
            "The likelihood-ratio test of DIF is not defined under sampling weights. "
            "Use method='score'."
        )

    with one_core(), Progress(progress) as report:
        wide = dif_model(fit._solution, group, reference)
        given = None if anchors is None else _marked(anchors, wide.items, "anchors")
        free = np.zeros(len(wide.items), bool) if given is None else ~given
        chosen = ~free if given is None else free
        chosen = chosen if items is None else _marked(items, wide.items, "items")
        if not chosen.any():
            raise GlmmirtError("Every item is an anchor, so none is left to test for DIF.")
        fits = Fits(wide, report)
        statistics, anchored, ending = Statistics(fits), fits.baseline, None
        if given is None and purify:
            free, anchored, ending = _purify(statistics, adjust, alpha)
        anchored = fits.refit(statistics.of_items(free), anchored)
        results = _each_item(statistics, np.flatnonzero(chosen).tolist(), anchored, method, client)
        if not any(results.values()):
            raise GlmmirtError(
                f"DIF is not identified in {listing(wide.items[chosen])}. An item needs varied "
                "answers, from two groups that other items link, and no DIF terms in the fit."
            )
        table = _tests(list(results.values()), adjust, alpha).assign(anchor=~free[chosen])
        parts = [table, _effects(fits, anchored, results), _matched(wide, ~free, chosen)]
    fits.warn()
    table = pd.concat(parts, axis=1).set_axis(wide.items[chosen])
    table.attrs = {"groups": wide.groups, "anchors": wide.items[~free].tolist()}
    table.attrs["purification"] = ending
    return table


def _each_item(
    statistics: Statistics, chosen: list[int], anchored: Maximum, method: str, client: Any
) -> dict[int, Result | None]:
    """The tests, which are independent of one another."""
    fits, results = statistics.fits, {}
    _ = anchored.information  # once, and not by each worker

    def test(j: int) -> tuple[Result | None, int]:
        """With the number of refits that stopped short, which a worker cannot count for us."""
        before, fits.progress.stage = fits.unsettled, f"DIF in {fits.model.items[j]}: "
        found = statistics.test(j, anchored, method)
        short, fits.unsettled = fits.unsettled - before, before
        return found, short

    for j, (found, short) in zip(chosen, mapped(test, chosen, client), strict=True):
        results[j] = found
        fits.unsettled += short
        fits.progress(f"{len(results):,} of {len(chosen):,} items")
    return results


def _adjustment(adjust: str | None) -> str | None:
    """statsmodels' name for an adjustment."""
    from statsmodels.stats.multitest import multitest_alias

    if (text := str(adjust).casefold()) == "none":
        return None
    require_among([text], [*R_ADJUSTMENTS, *multitest_alias], "adjustment")
    return R_ADJUSTMENTS.get(text, text)


def _marked(given: Any, items: pd.Index, argument: str) -> Array:
    """Which items an argument names."""
    wanted = [label(own) for own in (given if pd.api.types.is_list_like(given) else [given])]
    if not wanted:
        raise GlmmirtError(f"{argument}= must name at least one item.")
    labels = [label(own) for own in items]
    require_among(wanted, labels, "item")
    return np.isin(labels, wanted)


def _tests(results: list[Result | None], adjust: str | None, alpha: float) -> pd.DataFrame:
    """Statistics and p-values. An item without a test does not count in the adjustment."""
    from statsmodels.stats.multitest import multipletests

    chi2 = np.array([found.chi2 if found else np.zeros(2) for found in results])
    df = np.array([found.df if found else np.zeros(2, int) for found in results])
    chi2, df = np.c_[chi2.sum(1), chi2].T, np.c_[df.sum(1), df].T
    chi2 = np.where(df > 0, np.maximum(chi2, 0), np.nan)
    p = special.chdtrc(np.maximum(df, 1), chi2)
    adjusted, tested = p[0].copy(), df[0] > 0
    if adjust is not None and tested.any():
        with np.errstate(divide="ignore"):  # it takes log(1 - p)
            adjusted[tested] = multipletests(p[0, tested], alpha, adjust)[1]
    columns = {"chi2": chi2[0], "df": df[0], "p": p[0], "p_adjusted": adjusted}
    columns["flagged"] = adjusted < alpha
    for k, part in enumerate(("uniform", "nonuniform"), 1):
        columns |= {f"chi2_{part}": chi2[k], f"p_{part}": p[k]}
    return pd.DataFrame(columns).assign(method=[found and found.method for found in results])


def _purify(statistics: Statistics, adjust: str | None, alpha: float) -> tuple[Array, Maximum, str]:
    """The items that are no anchors, the last fit, and how the search ended."""
    model, last = statistics.model, statistics.fits.baseline

    def screen(free: Array) -> tuple[Array, Array]:
        nonlocal last
        last = statistics.fits.refit(statistics.of_items(free), last)
        results = [
            (statistics.quadratic(j, last) if free[j] else None)
            or statistics.test(j, last, "score")
            for j in range(free.size)
        ]
        table = _tests(results, adjust, alpha)
        return table.flagged.to_numpy(), (table.chi2 / table.df).to_numpy()

    blocks = np.unique(model.loads, axis=1, return_inverse=True)[1].ravel()
    usable = np.isin(np.arange(blocks.size), model.item[statistics.testable])
    free, ending = purified(screen, np.where(usable, blocks, -1))
    return free, last, ending


def _named(columns: Any, model: DifModel, group: int) -> list[str]:
    return [f"{key}[{model.groups[group]}]" if len(model.groups) > 2 else key for key in columns]


def _effects(fits: Fits, anchored: Maximum, results: dict[int, Result | None]) -> pd.DataFrame:
    """The model's effect sizes, for each focal group that answered the item."""
    model, solution, parts = fits.model, fits.solution(anchored), []
    for g in range(1, len(model.groups)):
        effects, none = Effects(model, solution, g), [np.nan] * len(EFFECTS)
        rows = [
            effects(j, found.x) if found and model.answered[j, [0, g]].all() else none
            for j, found in results.items()
        ]
        parts.append(pd.DataFrame(rows, columns=_named(EFFECTS, model, g)))
    return pd.concat(parts, axis=1)


def _matched(model: DifModel, anchor: Array, chosen: Array) -> pd.DataFrame:
    """Mantel-Haenszel, matched on the anchors and the item itself; NaN where it is not defined."""
    compiled, design = model.baseline, model.baseline.design
    assert design.roles.person is not None
    person, y = design.sample.units(design.roles.person).index, compiled.observed.y
    weight = np.ones(y.size) if compiled.copies is None else compiled.copies
    focal, sizes = range(1, len(model.groups)), ("smd", "ets_delta", "ets_class")
    columns = ["mh_chi2", "mh_p", *(key for g in focal for key in _named(sizes, model, g))]
    trials = compiled.observed.weights is not None and (compiled.observed.weights != 1).any()
    order = grouped(model.row_item, anchor.size)
    by_item = np.split(order, np.cumsum(np.bincount(model.row_item))[:-1])
    repeated = any(np.bincount(person[rows]).max() > 1 for rows in by_item)
    if trials or repeated or compiled.request.sampling_weights:
        return pd.DataFrame(np.nan, range(chosen.sum()), columns)

    anchor = anchor & model.answered.all(1)  # or no stratum would hold all groups
    matching, found = Matching.on(person, model.row_item, y, anchor), []
    kinds = design.response.kind(design.sample)
    for j in np.flatnonzero(chosen):
        rows = by_item[j]
        stratum = matching.strata(person[rows], y[rows] * ~anchor[j])
        own = y[rows] - y[rows].min()
        strata = Strata(own, stratum, model.row_group[rows], weight[rows], len(model.groups))
        kind = design.family.kinds[kinds[rows[0]]]
        binary = kind == "binomial" or (kind in ORDINAL and own.max() == 1)
        row: list[Any] = [*strata.test()]
        for g in focal:
            delta, se = strata.delta(g) if binary else (np.nan, np.nan)
            row += [strata.mean_difference(g), delta, ets_class(delta, se)]
        found.append(row)
    return pd.DataFrame(found, columns=columns)
