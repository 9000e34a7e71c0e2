"""Whether two log-likelihoods can be compared: the same responses, integrated in the same way."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.sample import Sample, group_name
from glmmirt.results.solution import Solution

# Named one by one, so that a new estimator is refused until it has a rule here.
MARGINAL_METHODS = ("mml", "laplace", "em")
LAPLACE, ACCURATE = "Laplace's approximation", "accurate quadrature"


def require_marginal(solution: Solution, what: str) -> None:
    """Refuse a fit whose log-likelihood is not a maximised marginal one."""
    if (method := solution.compiled.request.method) not in MARGINAL_METHODS:
        raise GlmmirtError(
            f"{what} needs a marginal likelihood, which method='{method}' does not maximise. "
            "Refit with update(method='mml')."
        )


def not_a_likelihood(solution: Solution) -> str | None:
    """Why twice a fall in this fit's log-likelihood is not chi-square, if it is not."""
    compiled = solution.compiled
    if compiled.request.sampling_weights:
        return "sampling weights"
    if compiled.priors:
        return "posterior mode" if compiled.request.priors else "penalised density"
    return None


def integration(solution: Solution) -> dict[frozenset[str], set[str]]:
    """How the effects of each grouping were integrated."""
    path, rules = solution.estimate.path, defaultdict(set)
    known = {
        "laplace": LAPLACE,
        "lattice": ACCURATE if path.points is None else f"a fixed rule of {path.points} points",
        "adaptive": ACCURATE if path.points is None else f"nAGQ={path.points}",
    }
    if path.kind not in known:
        raise GlmmirtError(f"A likelihood that was integrated by '{path.kind}' cannot be compared.")
    for term in solution.compiled.design.terms:
        group = frozenset(group_name((node,)) for node in term.group)
        rules[group].add(LAPLACE if term in path.outer else known[path.kind])
    return dict(rules)


def require_one_approximation(first: Solution, second: Solution, names: str) -> None:
    """Refuse two approximations, since their errors would pass for evidence.

    A grouping that only one model has does not matter: every rule is exact at a variance of 0.
    """
    ones, others = integration(first), integration(second)
    pairs = [(ones[group], others[group]) for group in ones if group in others]
    if ones and others and not pairs:
        pairs = [(set().union(*ones.values()), set().union(*others.values()))]
    for one, other in pairs:
        if not (one <= other or other <= one):
            raise GlmmirtError(
                f"{names} use different approximations: {listing(sorted(one))} against "
                f"{listing(sorted(other))}. Refit them alike: with one nAGQ in glmer(), or one "
                "method in irt(), where method='laplace' is glmer()'s default."
            )


def matched_rows(first: Compiled, second: Compiled, names: str) -> Array:
    """For each row of the first fit, the same row of the second. Their order may differ.

    Rows are known by what they hold, since an index can be reset or repeated.
    """
    samples = first.design.sample, second.design.sample
    if samples[0].size != samples[1].size:
        raise GlmmirtError(
            f"{names} were fitted to different rows: {samples[0].size:,} and {samples[1].size:,}. "
            "Drop the rows that either model cannot use, and refit."
        )
    if bool(first.request.sampling_weights) != bool(second.request.sampling_weights):
        raise GlmmirtError(f"{names} have different weights: only one has sampling weights.")
    keys = [np.zeros(samples[0].size, np.uint64)] * 2
    for fault, *values in _contents(first, second):
        hashes = [pd.util.hash_array(own) for own in values]
        keys = [pd.util.hash_array(key) + own for key, own in zip(keys, hashes, strict=True)]
        if (keys[0] != keys[1]).any() and (np.sort(keys[0]) != np.sort(keys[1])).any():
            raise GlmmirtError(f"{names} {fault}, so their likelihoods cannot be compared.")
    rows = np.empty(samples[0].size, np.intp)
    rows[np.argsort(keys[0], kind="stable")] = np.argsort(keys[1], kind="stable")
    return rows


def _contents(*both: Compiled) -> list[tuple[str, Array, Array]]:
    """What must agree row by row, each with the fault if it does not."""
    samples = [compiled.design.sample for compiled in both]
    used = [{c for node in own.design.model.variables for c in node.columns} for own in both]
    labels = set().union(*map(_identifiers, both))
    found = []
    for name in sorted(used[0] | used[1] | labels):
        if all(name in sample.table for sample in samples) and name != "(offset)":
            # Of a covariate that only one model uses, it matters only where it is missing.
            whole = name in labels or name in used[0] & used[1]
            one, other = (_column(sample, name, whole) for sample in samples)
            found.append((f"were fitted to different rows ('{name}' differs)", one, other))
    for fault, pair in (
        ("have different responses, or rows", [own.observed.y for own in both]),
        ("have different weights, or trials", [own.observed.weights for own in both]),
        ("have different weights for persons", [own.copies for own in both]),
    ):
        ones = np.ones(samples[0].size)
        one, other = (ones if own is None else np.round(own * ones, 10) for own in pair)
        found.append((fault, one, other))
    return found


def _identifiers(compiled: Compiled) -> set[str]:
    """The columns that name items, persons and other units."""
    design = compiled.design
    nodes = [node for term in design.terms for node in term.group]
    nodes += [*(design.roles.person or ()), *filter(None, [design.roles.item])]
    return {column for node in nodes for column in node.columns}


def _column(sample: Sample, name: str, whole: bool) -> Array:
    """A number for each row's label or, if not `whole`, for whether it has one."""
    column = sample.table[name]
    codes = column.codes if sample.rows is None else column.codes[sample.rows]
    if not whole:
        return codes >= 0
    labels = np.array([*map(label, column.values.tolist()), ""], object)
    return pd.util.hash_array(labels)[codes]
