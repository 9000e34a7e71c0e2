"""Abilities that respect covariates, groups and clusters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.distributed.cluster import is_dask
from glmmirt.measurement.members.scores import Scores
from glmmirt.measurement.plausible import Clusters
from glmmirt.measurement.scores import estimate, person_table, require_method
from glmmirt.measurement.sitting import Sitting
from glmmirt.results import posterior_scores
from glmmirt.results.clusters import clusters_of
from glmmirt.results.distributed import Spread, by_partition
from glmmirt.results.item_table import FittedItems
from glmmirt.results.members.base import Fitted
from glmmirt.results.person_scores import (
    Persons,
    joint_scores,
    needs_joint_scores,
    persons_of,
    require_persons,
)
from glmmirt.results.sitting import FittedSitting, hidden_terms


class FitScores(Fitted, Scores):
    """Scores under each person's own prior."""

    def scores(
        self,
        data: Any = None,
        method: str = "EAP",
        *,
        level: float = 0.95,
        missing: Any = None,
        rotation: str | None = None,
    ) -> pd.DataFrame:
        """Each person's ability, in the data's order: `theta`, `se`, `lower`, `upper`, `n_items`.

        With several traits the columns are `<trait>`, `<trait>_se` and so on.

        Parameters
        ----------
        data : frame, mapping or list, optional
            New persons, in the layout of the fit's data; a school's effect is inferred from the
            pupils that it has there. A pattern, as a mapping from item or a list, is scored as a
            member of the reference group. A Dask frame, or no data after a fit on a cluster, gives
            a lazy Dask frame, in which each partition's persons are in the data's order.
        method : {"EAP", "MAP", "ML", "WLE"}
            EAP and MAP use the person's own prior, with any covariates, group and school. ML is
            infinite for a perfect pattern. Without answers, ML and WLE are missing. EAP from
            a sampled fit averages over the draws, so its error includes the items' uncertainty.
            ML for the fit's own persons is the estimator's, if that has abilities, as JML does.
        level : float
            That of the normal interval.
        missing : optional
            Codes that mean no answer, in a pattern. Frames are read with the fit's own.
        rotation : str, optional
            As in `item_params`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("resp ~ 0 + item + (1|id)", gi.datasets.simulated_exam(100, 5))
        >>> fit.scores(method="WLE").columns.tolist()
        ['theta', 'se', 'lower', 'upper', 'n_items']
        """
        method, solution = require_method(method), self._solution
        matrix = None if rotation is None else FittedItems(solution, None, rotation).rotation
        names = [dimension.name for dimension in solution.compiled.dimensions.all]
        if is_dask(data) or (data is None and isinstance(solution, Spread)):
            require_persons(solution)
            none, options = np.zeros((len(names), 0)), {"level": level, "missing": missing}
            meta = person_table(none, none, names, pd.Index([]), np.zeros(0, np.intp), level)
            table = partial(replace(self).scores, method=method, rotation=rotation, **options)  # type: ignore[type-var]
            return by_partition(solution, data, table, meta)
        if missing is None and self._has_abilities(data, method):
            persons = persons_of(solution, None)
            theta, se = self._own_abilities(persons.labels)
            labels, n_items = persons.labels, persons.n_items
        elif missing is None and self._is_joint(data, method):
            persons = persons_of(solution, data)
            theta, se = self._jointly(data, persons, method, matrix)
            labels, n_items = persons.labels, persons.n_items
        else:
            sitting = self._answered(data, missing)
            turned = sitting if matrix is None else _rotated(sitting, matrix)
            theta, se = self._one_by_one(turned, data, method)
            labels, n_items = sitting.persons, sitting.answers.n_items
        return person_table(theta, se, names, labels, n_items, level)

    def _has_abilities(self, data: Any, method: str) -> bool:
        return data is None and method == "ML" and self._solution.estimate.abilities is not None

    def _own_abilities(self, labels: pd.Index) -> tuple[Array, Array]:
        """The estimator's own abilities for these persons; missing for those it did not see."""
        design, abilities = self._solution.compiled.design, self._solution.estimate.abilities
        assert abilities is not None
        assert design.roles.person is not None
        at = design.sample.labels(design.roles.person).get_indexer(labels)
        theta, se = (np.where(at < 0, np.nan, np.atleast_2d(own)[:, at]) for own in abilities)
        return theta, se

    def _over_draws(self, method: str) -> bool:
        return method == "EAP" and self._solution.posterior is not None

    @cached_property
    def _joint_scores(self) -> dict[str, Array]:
        """By method, those of the fit's own persons: plots and reports ask for them often."""
        return {}

    def _jointly(
        self, data: Any, persons: Persons, method: str, rotation: Array | None = None
    ) -> tuple[Array, Array]:
        known = self._joint_scores if data is None and rotation is None else {}
        if method not in known:
            known[method] = np.array(
                posterior_scores.jointly(self._solution, persons)
                if self._over_draws(method)
                else joint_scores(self._solution, persons, method, rotation)
            )
        theta, se = known[method].copy()
        return theta, se

    def _one_by_one(self, sitting: Sitting, data: Any, method: str) -> tuple[Array, Array]:
        if not self._over_draws(method):
            return estimate(sitting, method)
        if _is_pattern(data):
            return posterior_scores.of_pattern(self._solution, sitting)
        return posterior_scores.of_data(self._solution, data)

    def _is_joint(self, data: Any, method: str) -> bool:
        return not _is_pattern(data) and needs_joint_scores(self._solution, method)

    def _answered(self, data: Any, missing: Any) -> Sitting:
        if _is_pattern(data):
            hidden = hidden_terms(self._solution.compiled.dimensions)
            return replace(self._in_reference(data, missing), hidden=hidden)
        return self._sitting(data, missing)

    def _abilities(self, sitting: Sitting, data: Any, method: str) -> tuple[Array, Array]:
        if self._has_abilities(data, method := require_method(method)):
            return self._own_abilities(sitting.persons)
        if self._is_joint(data, method):
            return self._jointly(data, persons_of(self._solution, data), method)
        return self._one_by_one(sitting, data, method)

    def _clusters(self, data: Any) -> Clusters | None:
        terms = self._solution.compiled.design.terms
        if _is_pattern(data) or not any(t.side == "cluster" and t.additive for t in terms):
            return None
        return clusters_of(
            self._own_sitting if data is None else FittedSitting(self._solution, data)
        )

    def _own_persons(self) -> Sitting:
        return self._sitting(None)


def _is_pattern(data: Any) -> bool:
    if isinstance(data, Mapping):
        return not any(map(pd.api.types.is_list_like, data.values()))
    return isinstance(data, list | tuple | np.ndarray | pd.Series)


def _rotated(sitting: Sitting, matrix: Array) -> Sitting:
    """The sitting in the traits W^-1 theta."""
    inverse = np.linalg.inv(matrix)
    return replace(
        sitting,
        items=replace(sitting.items, slopes=matrix.T @ sitting.items.slopes),
        mean=inverse @ sitting.mean,
        covariance=np.einsum("ij,jkp,lk->ilp", inverse, sitting.covariance, inverse),
    )
