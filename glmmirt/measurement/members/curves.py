"""Probabilities and information as functions of ability."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from glmmirt.errors import GlmmirtError
from glmmirt.measurement.members.base import Measured


class Curves(Measured):
    """See the module."""

    def probability(self, theta: Any) -> pd.DataFrame:
        """A row for each ability: each binary item's probability of success or, in a bank with
        ordinal items, the probability of each (item, category)."""
        own = self._instrument()
        values, index = own.abilities(theta)
        family = own.items.family
        if family.counts:
            raise GlmmirtError("Counts have no categories to give probabilities of.")
        p = family.probabilities(own.items.channels(values))
        if not family.thresholds:
            return pd.DataFrame(p[1].T, index, own.labels.items)
        item, category = np.nonzero(own.items.possible.T)
        columns = pd.MultiIndex.from_arrays(
            [own.labels.items[item], category], names=["item", "category"]
        )
        return pd.DataFrame(p[category, item].T, index, columns)

    def information(self, theta: Any) -> pd.DataFrame:
        """A row for each ability: each item's Fisher information, along its own slopes where there
        are several traits. The test's is the sum of a row."""
        own = self._instrument()
        values, index = own.abilities(theta)
        about_eta = own.items.family.information(own.items.channels(values))
        return pd.DataFrame(about_eta.T * (own.items.slopes**2).sum(0), index, own.labels.items)
