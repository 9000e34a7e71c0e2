"""Abilities that respect covariates, groups and clusters."""

from __future__ import annotations

from typing import Any

import pandas as pd

from glmmirt.measurement.members.scores import Scores
from glmmirt.measurement.scores import require_method, score_table
from glmmirt.results.item_table import FittedItems
from glmmirt.results.members.base import Fitted
from glmmirt.results.person_scores import eap, persons_of


class FitScores(Fitted, Scores):
    """See the module."""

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

        The prior is the person's own, with any covariates, group and school. With several traits
        the columns are `<trait>`, `<trait>_se` and so on. In new data, a school's effect is
        inferred from the pupils that it has there. `rotation` is as in `item_params`.
        """
        require_method(method)
        persons = persons_of(self._solution, data)
        names = [dimension.name for dimension in self._solution.compiled.dimensions.all]
        matrix = None if rotation is None else FittedItems(self._solution, None, rotation).rotation
        theta, se = eap(self._solution, persons, matrix)
        return score_table(theta, se, names, persons.labels, persons.n_items, level)
