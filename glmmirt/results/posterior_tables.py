"""A posterior as credible intervals, and as ArviZ's data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.formula.sample import group_name
from glmmirt.results.estimands import Estimand
from glmmirt.results.posterior import arviz, quantiles, varies
from glmmirt.results.solution import Solution


def credible_intervals(solution: Solution, wanted: Iterable[Estimand], tails: Array) -> Array:
    """The quantiles of each quantity's draws."""
    posterior, columns = solution.sampled("A credible interval"), []
    # Quantities are written in SDs and correlations, but in asymptotes and not in their logits.
    values = np.where(solution.compiled.parameters.probability, posterior.theta, posterior.reported)
    values = np.c_[np.ones(posterior.count), values]
    for own in wanted:
        forms = own.quantity.top, own.quantity.bottom
        top, bottom = (values[:, form.index[0]] @ form.value[0] for form in forms)
        with np.errstate(all="ignore"):  # b is not finite where a slope is 0
            columns.append(own.scaled(top / bottom)[0] * (np.nan if own.separated(solution) else 1))
    return quantiles(np.reshape(columns, (-1, posterior.count)).T, tails)


def inference_data(solution: Solution) -> Any:
    """The parameters that vary, any sampled effects, and the divergences."""
    posterior, compiled = solution.sampled("draws()"), solution.compiled
    moving = varies(posterior.reported) & np.isfinite(solution.reported.values)
    found = {
        compiled.parameters.names[k]: posterior.reported[:, k] for k in solution.shown if moving[k]
    }
    coords, dims, sample = {}, {}, compiled.design.sample
    for term, effects in posterior.effects.items():
        order, group = sample.level_order(term.group), f"{group_name(term.group)}_level"
        levels = sample.labels(term.group)[order]
        coords[group] = levels.tolist() if levels.nlevels == 1 else [*map(label, levels.tolist())]
        for k, column in enumerate(term.columns):
            name = f"ranef({term.name}: {column})"
            found[name], dims[name] = effects[:, order, k], [group]
    return arviz().from_dict(
        {name: posterior.by_chain(values).copy() for name, values in found.items()},
        sample_stats={"diverging": posterior.record.diverging.copy()},
        coords=coords,
        dims=dims,
    )
