"""`simulate`: which arguments go together, and whether they describe a formula or a bank."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from glmmirt.data.frames import as_frame, require_columns
from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.request import Request
from glmmirt.measurement.bank import ItemBank
from glmmirt.seeds import generator
from glmmirt.simulation.banks import from_bank
from glmmirt.simulation.designs import crossed
from glmmirt.simulation.formulas import from_formula


def simulate(
    what: Any,
    data: Any = None,
    params: Mapping[str, Any] | None = None,
    *,
    persons: int | None = None,
    items: int | Sequence[Any] | None = None,
    model: str | Mapping[Any, str] | None = None,
    family: Any = None,
    link: str | None = None,
    categories: Sequence[Any] | None = None,
    weights: str | None = None,
    item: str | None = None,
    person: str | None = None,
    theta: Any = None,
    seed: Any = None,
) -> pd.DataFrame:
    """Draw responses from a formula and parameter values, or from a bank of items.

    Parameters
    ----------
    what : str, ItemBank or DataFrame
        A formula, read as `irt` reads it or, where there are no items, as `glmer` does. Or a bank,
        or a table in the layout of `Fit.item_params`, whose population supplies the abilities.
    data : DataFrame or path, optional
        For a formula: the design, with a row for each response to draw. It is never changed.
    params : mapping, optional
        For a formula: values under the names that `fixed=` takes. A sequence has a value for each
        item, in the data's order, and a row for each item stands for `b1`, `b2`, ... or `a1`,
        `a2`, ... SDs default to 1; correlations and a trait's intercept to 0.
    persons : int, optional
        In place of `data`: this many persons, in a column `id`, answer every item.
    items : int or list, optional
        With `persons`: the number of items, or their labels. By default, as many as `params` has.
    model, family, link, item, person : optional
        As in `irt`.
    categories : list, optional
        An ordinal response's values. By default 0, 1, ..., as far as `b1`, `b2`, ... reach.
    weights : str, optional
        A column with numbers of binomial trials. The response is then a proportion.
    theta : array, optional
        For a bank, in place of `persons`: each person's ability, or row of abilities.
    seed : int or numpy.random.Generator, optional

    Returns
    -------
    DataFrame
        Long data: the design, the response, and each trait's true value in `true_<trait>`.

    Examples
    --------
    >>> params = {"a": [1.0, 1.5, 2.0], "b": [-1.0, 0.0, 1.0]}
    >>> formula = "resp ~ 0 + item + (1 | id)"
    >>> data = simulate(formula, params=params, persons=200, model="2PL", seed=1)
    >>> data.shape, list(data)
    ((600, 4), ['id', 'item', 'resp', 'true_theta'])
    """
    arguments = dict(locals())

    def refuse(names: str, reason: str) -> None:
        if given := [f"{name}=" for name in names.split() if arguments[name] is not None]:
            raise GlmmirtError(f"{listing(given)} cannot go with {reason}.")

    rng = generator(seed)
    if not isinstance(what, str):
        refuse("data params items model categories weights item person", "a bank or item table")
        if theta is not None:
            refuse("persons", "theta=")
        if isinstance(what, ItemBank):
            refuse("family link", "a bank, which has its own")
            return from_bank(what, persons, theta, rng)
        if not hasattr(what, "columns"):
            raise GlmmirtError(
                "simulate() takes a formula, an ItemBank or an item table. For a fit, use "
                "fit.simulate() or fit.bank()."
            )
        known = as_frame(what).attrs
        bank = ItemBank(what, link or known.get("link", "logit"), known.get("D", 1), family=family)
        return from_bank(bank, persons, theta, rng)

    refuse("theta", "a formula. Put known abilities in the data, as a covariate")
    if not hasattr(params := {} if params is None else params, "items"):
        raise GlmmirtError("params must map names to values, as in {'b': [-1, 0, 1]}.")
    params = {key: list(own) if _is_sequence(own) else own for key, own in params.items()}
    if data is None:
        frame = crossed(persons, items, params)
    else:
        refuse("persons items", "data, which already lists the rows")
        frame = as_frame(data)
    if isinstance(item, str):
        require_columns(frame, [item])
    item = item or ("item" if "item" in frame else None)
    request = Request(
        item is not None or model is not None,
        what,
        model=model,
        family=family,
        link=link,
        item=item,
        person=person,
        weights=weights,
        categories=categories,
        fixed=params,
    )
    return from_formula(request, frame, rng)


def _is_sequence(value: Any) -> bool:
    """Whether these are values in the order of the items. A set has no order."""
    return pd.api.types.is_list_like(value, allow_sets=False) and not hasattr(value, "items")
