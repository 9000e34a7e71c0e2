"""From a compiled model to its joint estimates, with errors that are conditional on the abilities.

A person at an end of the score range solves  sum of a (y - E y) = +-extreme * mean |a|,  while the
items see the responses as they are. Under Rasch the items are then shrunk by (I - 1) / I.
"""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from glmmirt.arrays import Array, dense, products_of
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.estimate import Estimate, invert, sandwich
from glmmirt.estimators.jml.cycles import Cycles
from glmmirt.estimators.jml.joint import Joint
from glmmirt.estimators.jml.pools import Pools, pool_persons
from glmmirt.estimators.jml.scope import Settings, Trait, refusal, single_trait
from glmmirt.estimators.jml.wording import findings, notes
from glmmirt.estimators.links import require_linked
from glmmirt.estimators.marginal import CONVERGED
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Metric, Position
from glmmirt.estimators.paths import Path
from glmmirt.estimators.starts import starting_values
from glmmirt.families.ordinal import score_range
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.layout import Layout
from glmmirt.progress import Progress


def fit(compiled: Compiled, progress: Progress) -> Estimate:
    """The joint maximum over the items' parameters and the persons' abilities."""
    settings, trait = compiled.request.settings(Settings()), single_trait(compiled)
    require_linked(compiled)
    model = _Model(compiled, trait, settings)
    progress.stage = "fitting: "
    ends = model.ends(model.start)
    cycles, at = model.maximise(ends, progress)
    # A slope that has changed sign changes which patterns are extreme.
    if not np.array_equal(ends, turned := model.ends(at.x)):
        ends, (cycles, at) = turned, model.maximise(turned, progress)
    return model.estimate(cycles, at, ends)


class _Model:
    """A model laid out for fixed abilities. They are m + s u, with m and s at their starts."""

    def __init__(self, compiled: Compiled, trait: Trait, settings: Settings) -> None:
        design, table = compiled.design, compiled.parameters
        self.compiled, self.trait, self.settings = compiled, trait, settings
        self.layout = Layout(design, table, design.sample)
        self.problem = self.layout.problem(compiled.fitted, 1)
        self.pinned = (table.free == trait.sd) | (table.free == trait.intercept)
        self.start = starting_values(compiled)
        self.start[(table.free == trait.sd) & (self.start == 0)] = 1
        self.concave = not design.family.asymptotes and "slope" not in table.kinds[table.varying]
        # Below an asymptote the score equation has no root to move.
        self.moved = 0.0 if design.family.asymptotes else float(settings.extreme or 0)

        generic = self.start + np.random.default_rng(0).random(self.start.size) * ~self.pinned
        loadings = self._channels(generic)[-1]
        if not loadings.any():
            raise refusal("the trait needs an SD and slopes that are not 0")
        sufficient = design.family.canonical and np.ptp(loadings) == 0
        self.rasch = bool(sufficient and self.concave)
        by = "person" if compiled.request.sampling_weights else "score" if sufficient else "pattern"
        self.persons = design.sample.units(design.terms[0].group)
        self.pools = pool_persons(self.problem, self.persons, compiled.copies, by)

    def _channels(self, x: Array) -> Array:
        return self.problem.channels(self.layout.coefficients(self.compiled.parameters.theta(x))[0])

    def ends(self, x: Array) -> Array:
        """1 for the pools with the highest possible score, -1 for the lowest, and otherwise 0."""
        channels, pools = self._channels(x), self.pools
        possible = self.problem.family.probabilities([0 * channels[0], *channels[1:-1]]) > 0
        lowest, highest = score_range(possible)[:, pools.cell]
        loading = channels[-1, pools.cell]
        up, down = (np.where(loading > 0, *pair) for pair in ((highest, lowest), (lowest, highest)))
        top, bottom = (pools.total((pools.y != end) & (loading != 0)) == 0 for end in (up, down))
        return 1.0 * top - bottom

    def maximise(self, ends: Array, progress: Progress) -> tuple[Cycles, Position]:
        """Search from the start, with these pools as the extreme ones."""
        if ends.all():
            raise GlmmirtError(
                "Every person has the lowest or the highest possible score, which tells "
                "method='jml' nothing about the items. Use method='mml'."
            )
        kept, x = (ends == 0) | (self.moved > 0), self.start
        joint = Joint(self.problem, self.pools.only(kept))
        objective = Objective(self.compiled, self.layout, cast(Any, joint))
        objective.report = progress
        cycles = Cycles(objective, joint, -self.moved * ends[kept], self.pinned, self.concave)
        if not np.isfinite(objective.value(x)):
            raise GlmmirtError(
                "Some responses are impossible at the starting values. Check fixed=, start= and "
                "priors=."
            )
        # What is identified is judged at generic abilities, which no data set can spoil.
        joint.u = np.random.default_rng(0).normal(size=joint.u.size)
        root = cycles.identify(x)
        if not (cycles.scaled or (self.compiled.parameters.free == self.trait.sd).any()):
            raise refusal("their SD is a result, and cannot be fixed")
        if names := cycles.undetermined(x, root):
            raise refusal(f"these data cannot tell {names} from the abilities")
        joint.u = joint.best(objective.phi(x)[0], cycles.moved, (-3, 3), 6)
        at = cycles.run(x)
        if self.concave and (names := cycles.diverging(at, root)):
            raise GlmmirtError(
                f"The joint likelihood has no finite maximum in {names}: some items are easier "
                "than the rest for every person who tells them apart. Drop those items, or use "
                "method='mml'."
            )
        return cycles, at

    def estimate(self, cycles: Cycles, at: Position, ends: Array) -> Estimate:
        """The result of a search, on the trait's own scale."""
        compiled, table, joint = self.compiled, self.compiled.parameters, cycles.joint
        x, (phi, basis) = at.x.copy(), cycles.basis(at.x)
        loglik, information = joint(phi)[0], joint.metric(phi, basis)
        if (constant := compiled.fitted.constant) is not None:
            loglik += constant.sum() if compiled.copies is None else constant @ compiled.copies
        if compiled.priors:
            information = information + dense(cycles.objective.log_prior(x)[2])
        inside = cycles.search(x).inside(at)
        covariance, flat = invert(Metric(information), cycles.objective.metric(at), inside)
        flat |= inside & (np.diag(information) < 1e-4 * table.scale[table.free] ** 2)
        if compiled.request.sampling_weights:
            covariance = sandwich(covariance, products_of(joint.unit_scores(phi, basis)))
        bound = ~inside & ~self.pinned

        (origin, unit), (mean, sd) = self.trait.moments(table.theta(x)), cycles.moments(joint.u)
        x[table.free == self.trait.sd] = abs(unit) * sd
        x[table.free == self.trait.intercept] = origin + unit * mean
        items = self._corrected_for(x)
        if items:
            x[np.isin(table.kinds[table.free], ("base", "threshold"))] *= (items - 1) / items

        pool, end = joint.pools.of_person, np.r_[ends, 0][self.pools.of_person] * np.sign(unit)
        left_out = np.select([end > 0, end < 0], [np.inf, -np.inf], np.nan)
        abilities = np.where(pool < 0, left_out, origin + unit * joint.u[pool])
        errors = np.where(pool < 0, np.abs(left_out), abs(unit) * joint.errors(phi)[pool])
        limited = (pool >= 0) & cycles.limited[pool]
        return Estimate(
            x,
            float(loglik),
            covariance,
            bound,
            flat,
            at.decrement,
            Path("lattice"),
            "no integral",
            0.0,
            at.decrement < CONVERGED,
            title="joint maximum likelihood",
            notes=tuple(notes(cycles, self.settings, self.rasch, items, origin, unit)),
            findings=tuple(findings(compiled, self.moved, end != 0, limited, bound)),
            descriptive=tuple(np.flatnonzero(self.pinned).tolist()),
            nuisance=_count(compiled, joint.pools) - cycles.centred - cycles.scaled,
            abilities=(abilities, errors),
        )

    def _corrected_for(self, x: Array) -> int:
        """The I of the correction, or 0 if there is none. Anchors away from 0 set a scale that
        shrinking the other items towards 0 would break."""
        table, design = self.compiled.parameters, self.compiled.design
        anchored = table.theta(0 * x)[np.isin(table.kinds, ("base", "threshold"))].any()
        if anchored or not (self.rasch and self.settings.correction):
            return 0
        cells = np.unique(self.pools.cell)
        if design.roles.item is not None:
            cells = design.sample.units((design.roles.item,)).index[self.layout.cells.first[cells]]
        items = np.unique(cells).size
        return items if items > 1 else 0


def _count(compiled: Compiled, pools: Pools) -> int:
    """The persons with an ability. Only a frequency weight stands for several."""
    return pools.size.size if compiled.request.sampling_weights else round(pools.size.sum())
