"""The null distribution of a likelihood ratio, from what the larger model adds to the smaller.

With k further parameters it is

    chi2(k)                          if none is on its boundary under the smaller model;
    (chi2(k - 1) + chi2(k)) / 2      if one is: a variance with any covariances, or an asymptote;
    at most chi2(k)                  if several are;
    at most chi2(k + m (m + 1) / 2)  if a trait with m loadings is added. Those vanish together,
                                     and near 0 act only through their products in pairs.

Names cannot tell these apart: (0 + g | id) adds a dimension to (1 | id) where g varies within
persons, and only a second variance where it does not. So dimensions are counted as ranks.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from glmmirt.arrays import Array, Matrix
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.model import ASYMPTOTES
from glmmirt.formula.pieces import BASE, Target
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.results.solution import Solution

PROBED_UNITS = 30  # the largest ones, in which a block's rank is measured
ZERO = 1e-4  # a statistic below this is 0 but for the optimiser's tolerance


@dataclass(frozen=True)
class Null:
    """An equal mixture of chi-square distributions."""

    dfs: tuple[int, ...]
    boundary: str = ""  # what is tested at its boundary
    conservative: bool = False

    def p(self, statistic: float) -> float:
        """The probability of so large a statistic."""
        tails = [special.chdtrc(df, statistic) if df else statistic < ZERO for df in self.dfs]
        return float(np.mean(tails))

    def labelled(self, text: str) -> str:
        """A test's name, with what it has at a boundary."""
        return f"{self.boundary} at boundary: {text}" if self.boundary else text

    def __str__(self) -> str:
        text = " and ".join(f"chi2({df})" for df in self.dfs)
        kind = "conservative " if self.conservative else "mixture of " * (len(self.dfs) > 1)
        return self.labelled(kind + text)


@dataclass(frozen=True)
class Structure:
    """Counts that describe a model at a generic point. Totals over rows ignore their order."""

    dimensions: int  # independent random effects of a unit, summed over terms
    depth: int  # those that act on a row, summed over rows
    loadings: int  # traits that act on a row, summed over rows
    slopes: int  # free ones
    asymptotes: dict[str, tuple[int, int]]  # rows in which it is absent, and its free parameters


def null_distribution(small: Solution, large: Solution, df: int) -> Null:
    """The reference for a likelihood ratio on `df` further parameters."""
    less, more = _structure(small.compiled), _structure(large.compiled)
    added = {"variance": max(more.dimensions - less.dimensions, 0) * (more.depth > less.depth)}
    added["asymptote"] = sum(
        max(more.asymptotes[key][1] - free, 1)
        for key, (absent, free) in less.asymptotes.items()
        if absent > more.asymptotes[key][0]
    )
    what = " and ".join(key for key, count in added.items() if count)
    if not what:
        return Null((df,))
    slopes = more.slopes - less.slopes
    if added["variance"] and more.loadings > less.loadings and slopes > 0 and df > 1:
        return Null((df + slopes * (slopes + 1) // 2,), "trait", conservative=True)
    if min(sum(added.values()), df) == 1 and _plain_null(small, large):
        return Null((df - 1, df), what)
    return Null((df,), what, conservative=True)


def _plain_null(small: Solution, large: Solution) -> bool:
    """Whether the smaller model has nothing else on a boundary, and keeps its groupings. A term
    such as (1 | id:half) can lie inside the space of (0 + half | id), and not on its edge."""
    singular = small.reported.boundary & small.compiled.parameters.varying
    units = [
        {own.design.sample.units(term.group).count for term in own.design.terms}
        for own in (small.compiled, large.compiled)
    ]
    return not (singular.any() or small.estimate.bound.any()) and units[0] <= units[1]


def _structure(compiled: Compiled) -> Structure:
    design, parameters, sample = compiled.design, compiled.parameters, compiled.design.sample
    generic = np.random.default_rng(0).uniform(0.2, 0.4, parameters.free.size)
    theta = parameters.theta(generic / parameters.scale[parameters.free])
    kinds = parameters.kinds[parameters.free]

    def by_row(target: Target) -> Array:
        cells = sample.cells(design.nodes())
        return design.form(target, sample, cells.first, {})(np.r_[1, theta])[cells.index]

    blocks = [
        _rank(compiled, term, design.factor(term, theta)[:, columns])
        for term, columns, _ in design.blocks
    ]
    loadings = sum(int((by_row(Target("slope", trait)) != 0).sum()) for trait in design.traits)
    if any(t.side == "person" and t.pieces[0].target == BASE for t in design.terms):
        loadings += sample.size  # a trait without a name
    asymptotes = {}
    for channel, key in enumerate(ASYMPTOTES, 1):
        absent = sample.size * (channel not in design.logistic)
        if absent and design.family.asymptotes:
            absent = int((by_row(Target(key)) == (key == "upper")).sum())
        asymptotes[key] = absent, int((kinds == key).sum())
    return Structure(
        dimensions=sum(rank for rank, _ in blocks),
        depth=sum(rank * rows for rank, rows in blocks),
        loadings=loadings,
        slopes=int((kinds == "slope").sum()),
        asymptotes=asymptotes,
    )


def _rank(compiled: Compiled, term: RandomTerm, factor: Array) -> tuple[int, int]:
    """The greatest rank in any unit of Z times these columns of Lambda, and the rows it acts on."""
    sample = compiled.design.sample
    cells, units = sample.cells(term.nodes), sample.units(term.group)
    by_target: dict[Target, Matrix] = {}
    for piece in term.pieces:
        z = term.columns_of(piece, piece.form(sample, cells.first)).matrix(len(term.columns))
        by_target[piece.target] = by_target[piece.target] + z if piece.target in by_target else z
    effects = np.stack([z @ factor for z in by_target.values()], axis=1)
    touched = (np.abs(effects).sum((1, 2)) > 0)[cells.index]
    sizes = np.bincount(units.index, touched, units.count)
    ranks = []
    for unit in np.argsort(-sizes, kind="stable")[:PROBED_UNITS]:
        own = effects[np.unique(cells.index[units.index == unit])].reshape(-1, factor.shape[1])
        ranks.append(np.linalg.matrix_rank(own, 1e-7 * np.abs(own).max()))
        if ranks[-1] == factor.shape[1]:
            break
    return int(max(ranks)), int(touched.sum())
