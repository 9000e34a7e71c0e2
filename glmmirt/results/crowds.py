"""New responses for crowds: persons whose rows are the same but for their ids and responses.

    eta = eta_0 + L u,    L: rows x effects,    u: effects x members

One person's rows stand for a crowd's, so a draw needs no look-up by row. Members who give the same
answers are returned once, with their number.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from glmmirt.arrays import BLOCK, Array, grouped, representatives, shares
from glmmirt.families import Family
from glmmirt.formula.alike import alike_persons
from glmmirt.likelihood.pooling import random_marks
from glmmirt.measurement.shape import Shape
from glmmirt.results.prediction import term_loadings
from glmmirt.results.rows import Rows
from glmmirt.threads import in_parallel

FEWEST_MEMBERS = 200  # on average; below it, the loop over crowds takes what they save


@dataclass(frozen=True)
class Crowd:
    """The rows of one member, their channels at u = 0, and their loadings."""

    family: Family
    shape: Shape
    rows: Array
    channels: Array
    loadings: Array
    members: int

    def patterns(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The distinct responses, patterns x rows, and the number of members who gave each."""
        marks, blocks = random_marks(self.rows.size), shares(self.members, BLOCK // self.rows.size)
        jobs = [*zip(blocks, rng.integers(2**63, size=len(blocks)), strict=True)]
        y, prints = map(np.hstack, zip(*in_parallel(partial(self._draw, marks), jobs), strict=True))
        pattern, found = pd.factorize(prints)
        return y.T[representatives(pattern, found.size)], np.bincount(pattern)

    def _draw(self, marks: Array, job: tuple[slice, int]) -> tuple[Array, Array]:
        """Rows x members, and each member's fingerprint."""
        (members, seed), (eta, *extras) = job, self.channels[..., None]
        rng = np.random.default_rng(seed)
        u = self.shape.draw((self.loadings.shape[1], members.stop - members.start), rng)
        y = self.family.draw([eta + np.dot(self.loadings, u), *extras], rng)
        fingerprints = np.einsum("r,rm->m", marks, y.astype(np.uint64))
        return y.astype(np.min_scalar_type(y.max())), fingerprints


def crowds_of(source: Rows) -> list[Crowd]:
    """Those of a fit's own rows; none unless its persons are independent and make large ones."""
    alike = alike_persons(source.solution.compiled, fewest=FEWEST_MEMBERS)
    if alike is None or not (term := source.design.terms[0]).additive:
        return []
    rows, members = alike
    few = replace(source, sample=source.sample.take(rows))
    channels, loadings = np.array(few.channels()), term_loadings(few, term)
    persons, shape = few.sample.units(term.group), source.solution.shape_of(term)
    ends = np.bincount(persons.index).cumsum()[:-1]
    return [
        Crowd(
            source.design.family,
            shape,
            rows[own],
            channels[:, own],
            loadings[own],
            round(members[own[0]]),
        )
        for own in np.split(grouped(persons.index, persons.count), ends)
    ]


def pooled_responses(crowds: list[Crowd], rng: np.random.Generator) -> list[Array]:
    """For each row of a new data set: the fit's row, the response, the person and their number."""
    parts, persons = [], 0
    for crowd in crowds:
        y, copies = crowd.patterns(rng)
        pattern, row = np.indices(y.shape).reshape(2, -1)
        parts.append((crowd.rows[row], y.ravel(), persons + pattern, copies[pattern]))
        persons += len(y)
    return [np.concatenate(own, dtype=np.intp) for own in zip(*parts, strict=True)]
