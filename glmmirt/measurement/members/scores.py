"""Abilities from answers."""

from __future__ import annotations

from typing import Any

import pandas as pd

from glmmirt.measurement.members.base import Measured
from glmmirt.measurement.scores import posterior_moments, require_method, score_table
from glmmirt.threads import one_core


class Scores(Measured):
    """See the module."""

    def scores(
        self, data: Any, method: str = "EAP", *, level: float = 0.95, missing: Any = None
    ) -> pd.DataFrame:
        """Each person's ability, with its error and interval.

        `data` is long (a row for each answer), wide (a column for each item), or one pattern as a
        mapping from item or a list in the bank's order.
        """
        require_method(method)
        own, sitting = self._instrument(), self._sitting(data, missing)
        with one_core():
            theta, se = posterior_moments(
                own.items, sitting.answers, own.mean, own.covariance, own.shape
            )
        return score_table(
            theta, se, own.labels.traits, sitting.persons, sitting.answers.n_items, level
        )
