"""Abilities that respect covariates, groups and clusters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.measurement.members.scores import Scores
from glmmirt.measurement.plausible import Clusters
from glmmirt.measurement.scores import estimate, person_table, require_method
from glmmirt.measurement.sitting import Sitting
from glmmirt.results.clusters import clusters_of
from glmmirt.results.item_table import FittedItems
from glmmirt.results.members.base import Fitted
from glmmirt.results.person_scores import joint_scores, needs_joint_scores, persons_of
from glmmirt.results.sitting import FittedSitting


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
            member of the reference group.
        method : {"EAP", "MAP", "ML", "WLE"}
            EAP and MAP use the person's own prior, with any covariates, group and school. ML is
            infinite for a perfect pattern. Without answers, ML and WLE are missing.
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
        if missing is None and self._is_joint(data, method):
            persons = persons_of(solution, data)
            theta, se = joint_scores(solution, persons, method, matrix)
            labels, n_items = persons.labels, persons.n_items
        else:
            sitting = self._answered(data, missing)
            theta, se = estimate(sitting if matrix is None else _rotated(sitting, matrix), method)
            labels, n_items = sitting.persons, sitting.answers.n_items
        names = [dimension.name for dimension in solution.compiled.dimensions.all]
        return person_table(theta, se, names, labels, n_items, level)

    def _is_joint(self, data: Any, method: str) -> bool:
        return not _is_pattern(data) and needs_joint_scores(self._solution, method)

    def _answered(self, data: Any, missing: Any) -> Sitting:
        if _is_pattern(data):
            return replace(self._in_reference(data, missing), hidden=self._sitting(None).hidden)
        return self._sitting(data, missing)

    def _abilities(self, sitting: Sitting, data: Any, method: str) -> tuple[Array, Array]:
        if self._is_joint(data, method := require_method(method)):
            return joint_scores(self._solution, persons_of(self._solution, data), method)
        return estimate(sitting, method)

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
