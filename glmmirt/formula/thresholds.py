"""Sets of thresholds: one for each combination of the factors in `threshold ~ ...`.

A set has a threshold below each category that occurs in it, but the lowest. A category that does
not occur has no probability, which is where maximum likelihood would put it. An anchor keeps
all the categories that its bank gives it.
"""

from __future__ import annotations

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.families.family import ORDINAL
from glmmirt.families.ordinal import threshold_constants
from glmmirt.formula.response import Observed, Response
from glmmirt.formula.sample import Sample
from glmmirt.formula.syntax import Node
from glmmirt.formula.terms import Terms
from glmmirt.likelihood.quadratic import Form


class Thresholds:
    """The sets, and their parameters, which come first in theta."""

    def __init__(self, terms: Terms, response: Response, sample: Sample) -> None:
        self.response, self.sample = response, sample
        self.factors = list(dict.fromkeys(node for term in terms.terms for node in term))
        for node in [*terms.offsets, *(bar.node for bar in terms.bars)]:
            raise node.error("Thresholds vary only by factors, as in threshold ~ item.")
        for node in self.factors:
            if sample.variable(node).levels is None:
                raise node.error(f"Thresholds vary only by factors. Write factor({node.text}).")
        if len(self.factors) > 1 and len(terms.terms[-1]) < len(self.factors):
            joint = ":".join(node.text for node in self.factors)
            raise self.factors[1].error(f"Each set of thresholds is free, so write {joint}.")

    def tally(self, observed: Observed) -> dict[str, Array]:
        """Each set's `keys`, its factors' levels and its kind, and its `counts` by category."""
        sample, response = self.sample, self.response
        width, kind = len(response.codings["ordered"].labels), response.kind(sample)
        sets = sample.cells(self.factors).split(
            *[(kind, len(response.kinds))] * (len(response.kinds) > 1)
        )
        slot = sets.index * width + observed.y.astype(np.intp)
        counts = np.bincount(slot, observed.weights, sets.count * width).reshape(-1, width)
        if response.expected and response.item is not None:
            items, codes = sample.variable(response.item).levels, sample.values(response.item).codes
            counts = counts.astype(float)
            for row in sets.split((codes, len(items or ()))).first:
                at = sets.index[row], response.expected.get((items or ())[codes[row]], [])
                counts[at] = np.where(counts[at] > 0, counts[at], 0.5)
        return {"keys": np.array(self._keys(sample, sets.first)), "counts": counts}

    def number(self, keys: Array, counts: Array) -> None:
        """Give the sets of a `tally` their parameters."""
        sample, response = self.sample, self.response
        labels, self.counts = response.codings["ordered"].labels, counts
        self.position = {tuple(key): k for k, key in enumerate(keys.tolist())}
        self.kinds = [response.kinds[key[-1]] for key in keys]
        self.names: list[str] = []
        self.members: list[Array] = []  # each set's positions in theta
        self.index = np.zeros((len(keys), len(labels) - 1), np.intp)  # in phi; 0 for none
        self.constant = np.zeros(self.index.shape)
        for s, key in enumerate(keys):
            used = np.flatnonzero(self.counts[s] * (self.kinds[s] in ORDINAL))
            prefix = "".join(
                f"{node.text}{(sample.variable(node).levels or ())[code]}:"
                for node, code in zip(self.factors, key, strict=False)
            )
            if not self.factors and len(set(response.kinds) & set(ORDINAL)) > 1:
                prefix = f"{self.kinds[s]}:"
            self.members.append(len(self.names) + np.arange(max(used.size - 1, 0)))
            self.constant[s] = threshold_constants(used, len(labels) - 1, self.kinds[s])
            for low, high, member in zip(used[:-1], used[1:], self.members[s], strict=True):
                self.names.append(f"{prefix}{labels[low]}|{labels[high]}")
                self.index[s, low:high] = 1 + member

    def _keys(self, sample: Sample, rows: Array) -> list[tuple[int, ...]]:
        codes = [sample.values(node).codes[rows] for node in self.factors]
        return list(
            zip(*(c.tolist() for c in [*codes, self.response.kind(sample)[rows]]), strict=True)
        )

    @property
    def nodes(self) -> list[Node]:
        """The variables that decide a row's set."""
        item = self.response.item
        return [*self.factors, item] if item and len(self.response.kinds) > 1 else self.factors

    def set_of(self, sample: Sample, rows: Array) -> Array:
        """The set of each of these rows."""
        cells = sample.cells(self.nodes)
        found = [self.position.get(key, -1) for key in self._keys(sample, cells.first)]
        if -1 in found:
            names = " and ".join(node.text for node in self.factors)
            raise GlmmirtError(
                f"The fit has no thresholds for some of these combinations of {names}."
            )
        return np.array(found)[cells.index[rows]]

    def possible(self, sample: Sample, observed: Observed) -> Array:
        """The responses, with the commonest in place of one that only rows of no weight have.
        Its log-probability would be -inf, which a weight of 0 does not cancel."""
        if observed.weights is None or not (rows := np.flatnonzero(observed.weights == 0)).size:
            return observed.y
        y, sets = observed.y.copy(), self.set_of(sample, rows)
        unused = self.counts[sets, y[rows].astype(np.intp)] == 0
        y[rows[unused]] = self.counts.argmax(1)[sets[unused]]
        return y

    def forms(self, sample: Sample, rows: Array) -> list[Form]:
        """Each threshold in these rows."""
        sets = self.set_of(sample, rows)
        return [
            Form(np.c_[index, 0 * index], np.c_[index > 0, constant])[sets]
            for index, constant in zip(self.index.T, self.constant.T, strict=True)
        ]
