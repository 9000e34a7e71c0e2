"""Leave-one-person-out cross-validation, by Pareto-smoothed importance sampling.

    elpd = sum over persons i of log E[p(y_i | x) | the other persons' responses]

p(y_i | x) is integrated over the person's own effects. Conditional on those, the importance
weights would have heavy tails, and would judge a new response of a known person.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, GlmmirtWarning, listing
from glmmirt.estimators.objective import Objective
from glmmirt.likelihood.grid import settled
from glmmirt.likelihood.lattice import Lattice
from glmmirt.limits import MAX_MEMORY
from glmmirt.results.drawn_persons import given_items, persons_and_copies, phi_of
from glmmirt.results.posterior import Posterior, arviz
from glmmirt.results.posterior_tables import inference_data
from glmmirt.results.solution import Solution
from glmmirt.threads import one_core

WHAT = "Leaving out a person"
TRIALS = 20  # draws at which the nodes are checked
WORKING_COPIES = 5  # of the log-likelihoods, while they are smoothed


def _require_independent(solution: Solution) -> None:
    for term in solution.compiled.design.terms:
        if term.side == "cluster":
            raise GlmmirtError(
                f"{WHAT} needs persons who are independent given the parameters, and "
                f"{term.bar.node.text} links those of one {term.name}."
            )
    if solution.estimate.path.kind != "lattice":
        raise GlmmirtError(
            f"{WHAT} needs persons on a lattice: a random term for persons, few traits, and no "
            "continuous covariate that varies within persons."
        )


def _unpooled(objective: Objective, posterior: Posterior) -> Lattice:
    """A lattice that suits the draws, with a row for each person: those who are pooled, as on a
    sum score, need not have the same likelihood."""
    pooled, centre = objective.integrator, objective.phi(posterior.estimate.x)[0]
    assert isinstance(pooled, Lattice)
    lattice = Lattice(pooled.problem, pooled.prior, pool=False)
    trials = [phi_of(objective, posterior, draw) for draw in posterior.thinned(TRIALS)]
    spare = int(lattice.dims == 1)  # for the steepest draws, where nodes are cheap
    return settled(
        lambda refinement: lattice.planned(centre, refinement + spare),
        lambda rule: sum(rule(phi)[0] for phi in trials) / len(trials),
    )


def person_logliks(solution: Solution) -> tuple[Array, pd.Index]:
    """Draws x persons, in the data's order. One with a frequency weight is repeated."""
    posterior, compiled = solution.sampled(WHAT), solution.compiled
    _require_independent(solution)
    persons, copies = persons_and_copies(solution, WHAT)
    if (needed := 8 * WORKING_COPIES * posterior.count * copies.sum()) > MAX_MEMORY:
        raise GlmmirtError(
            f"{WHAT} would need about {needed / 1e9:,.0f} GB for {copies.sum():,} persons and "
            f"{posterior.count:,} draws; the limit is {MAX_MEMORY / 1e9:.0f}. Keep fewer draws."
        )
    order = np.argsort(persons.first)
    order = np.repeat(order, copies[order])
    objective = given_items(solution, solution.estimate.path)
    lattice = _unpooled(objective, posterior)
    row = lattice.patterns.units.group[lattice.problem.nested[-1].unit[persons.first[order]]]
    found = np.empty((posterior.count, order.size))
    for draw in range(posterior.count):
        table = lattice.table(phi_of(objective, posterior, draw))
        weighted = np.concatenate([chunk.loglik for chunk in lattice.posteriors(table)])
        found[draw] = (weighted / lattice.patterns.weight)[row]
    if compiled.fitted.constant is not None:
        found += np.bincount(persons.index, compiled.fitted.constant)[order]
    assert compiled.design.roles.person is not None
    return found, compiled.design.sample.labels(compiled.design.roles.person)[order]


def with_logliks(solution: Solution) -> Any:
    """ArviZ's data, with the group `log_likelihood`."""
    with one_core():
        values, labels = person_logliks(solution)
    names = labels.tolist() if labels.nlevels == 1 else [*map(label, labels.tolist())]
    data, by_chain = inference_data(solution), solution.sampled(WHAT).by_chain(values)
    own = {"coords": {"person": names}, "dims": {"responses": ["person"]}}
    data.add_groups(log_likelihood=arviz().dict_to_dataset({"responses": by_chain}, **own))
    return data


def leave_one_out(solution: Solution) -> Any:
    """ArviZ's result, and a warning that names the persons for whom it is unreliable."""
    data = with_logliks(solution)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", UserWarning)
        found = arviz().loo(data, pointwise=True)
    if (doubtful := found["pareto_k"].to_numpy() > found["good_k"]).any():
        names = listing(map(label, pd.unique(found["pareto_k"]["person"].to_numpy()[doubtful])))
        warnings.warn(
            f"Pareto's k is above {found['good_k']:.2f} for the persons {names}, so their terms "
            "are unreliable. More draws may help.",
            GlmmirtWarning,
            stacklevel=3,
        )
    return found
