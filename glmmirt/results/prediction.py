"""Predictions, residuals and simulated responses, row by row."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array, row_blocks
from glmmirt.data.frames import as_frame
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.families import ABSENT
from glmmirt.families.family import ORDINAL
from glmmirt.formula.design import Outer, places
from glmmirt.formula.pieces import BASE, Target
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.sample import Sample, group_name
from glmmirt.formula.syntax import parse_expression
from glmmirt.formula.terms import expand
from glmmirt.likelihood.density import BINS
from glmmirt.likelihood.grid import Grid
from glmmirt.likelihood.quadratic import Form
from glmmirt.results.solution import Solution

INFINITE = ABSENT / 4  # stands in for an infinite predictor


def chosen_terms(solution: Solution, re_form: Any) -> list[RandomTerm]:
    """The terms to condition on: None for all; False, "NA" or "~0" for none; names; or a formula."""
    terms = solution.compiled.design.terms
    if re_form is None or re_form is True:
        return terms
    if not pd.api.types.is_list_like(re_form) and (pd.isna(re_form) or re_form in (False, "NA")):
        return []
    if isinstance(re_form, str) and ("~" in re_form or "|" in re_form):
        chosen = []
        for bar in expand(parse_expression(re_form.strip().removeprefix("~"))).bars:
            same = [t for t in terms if set(t.group) == set(bar.group) and t.bar.terms == bar.terms]
            if not same:
                raise bar.node.error("The model has no such random term.")
            chosen += same
        return chosen
    names = [re_form] if isinstance(re_form, str) else list(re_form)
    groups = [group_name(term.group) for term in terms]
    for name in set(names) - set(groups):
        raise GlmmirtError(f"The model has no grouping '{name}'.{nearest(name, groups)}")
    return [term for term, group in zip(terms, groups, strict=True) if group in names]


def require_known(
    solution: Solution, sample: Sample, terms: Collection[RandomTerm], hint: str = ""
) -> None:
    """Refuse levels of these terms that the fit has no effects for."""
    for term in () if sample is solution.compiled.design.sample else terms:
        new = solution.modes.places[term].units(term, sample, sample.units(term.group).first) < 0
        if new.any():
            labels = listing(map(repr, sample.labels(term.group)[new].tolist()))
            raise GlmmirtError(f"The fit has no {group_name(term.group)} {labels}.{hint}")


def separated_push(solution: Solution, sample: Sample, rows: Array) -> Array:
    """1 or -1 in the rows whose predictor is infinite, and 0 elsewhere."""
    if not solution.direction.any():
        return np.zeros(rows.size)
    push = solution.compiled.design.form(BASE, sample, rows, {})(np.r_[0, solution.direction])
    return np.where(np.abs(push) > 1e-6, np.sign(push), 0)


class Rows:
    """The fit's rows, or the complete ones of new data, and the terms to condition on there."""

    def __init__(
        self, solution: Solution, data: Any, terms: list[RandomTerm], new_levels: bool = False
    ) -> None:
        self.solution, self.design, self.terms = solution, solution.compiled.design, terms
        design, self.sample = self.design, self.design.sample
        self.index = design.sample.table.frame.index
        self.at: Array | None = None
        if data is None:
            self.index = self.index if self.sample.rows is None else self.index[self.sample.rows]
            return
        table = Table(as_frame(data))
        nodes = design.nodes() + [node for term in terms for node in term.group]
        complete = table.complete(column for node in nodes for column in node.columns)
        self.index, self.at = (
            table.frame.index,
            None if complete is None else np.flatnonzero(complete),
        )
        self.sample = Sample(table, self.at, design.sample.vocabulary)
        if not self.sample.size:
            raise GlmmirtError("No row of the data has all the model's variables.")
        if not new_levels:
            require_known(
                solution, self.sample, terms, " For population values, pass allow_new_levels=True."
            )

    def labelled(self, values: Array, columns: Any = None) -> Any:
        """Values for the sample's rows as a Series or frame, missing in the incomplete rows."""
        table = pd.Series(values) if columns is None else pd.DataFrame(values, columns=columns)
        if self.at is not None:
            table = table.set_axis(self.at).reindex(range(len(self.index)))
        return table.set_axis(self.index)

    def _conditioned(self) -> tuple[Array, Outer]:
        if not self.terms:
            return np.r_[1, self.solution.theta], {}
        return self.solution.modes.phi, {
            term: self.solution.modes.places[term] for term in self.terms
        }

    def channels(self, given: tuple[Array, Outer] | None = None) -> list[Array]:
        """eta and the family's extras, at the modes or at the `given` effects."""
        (phi, outer), design = given or self._conditioned(), self.design
        rows = np.arange(self.sample.size)

        def value(target: Target) -> Array:
            return design.form(target, self.sample, rows, outer)(phi)

        eta = value(BASE) + sum(
            value(Target("slope", t)) * value(Target("trait", t)) for t in design.traits
        )
        push = separated_push(self.solution, self.sample, rows)
        x = [
            np.where(push == 0, eta, push * INFINITE),
            *(f(phi) for f in design.extras(self.sample, rows, outer)),
        ]
        return [special.expit(v) if c in design.logistic else v for c, v in enumerate(x)]

    def spread(self) -> Array:
        """The SD of eta over the effects that are not conditioned on, or are of new levels."""
        (phi, outer), design = self._conditioned(), self.design
        rows, variance = np.arange(self.sample.size), np.zeros(self.sample.size)
        for term in design.terms:
            unknown = outer[term].units(term, self.sample, rows) < 0 if term in outer else rows >= 0
            if not unknown.any():
                continue
            if not term.additive:
                raise GlmmirtError(
                    f"Predictions cannot average over the slopes or asymptotes of {term.name}."
                )
            forms = []
            for piece in term.pieces:
                z = term.columns_of(piece, piece.form(self.sample, rows))
                slope = design.form(Target("slope", piece.target.trait), self.sample, rows, outer)
                forms.append(z if piece.target == BASE else z.times(slope(phi)))
            loadings = Form.sum(forms, rows.size).matrix(len(term.columns)) @ design.factor(
                term, self.solution.theta
            )
            variance += unknown * (loadings**2).sum(1)
            signed = loadings[:, 0] * unknown
        # A skewed trait is alone in its model, and which way it points matters.
        return signed if design.density is not None and variance.any() else np.sqrt(variance)

    def predict(self, kind: str, marginal: bool) -> Any:
        """The predictor, the mean response, or each category's probability."""
        kinds, family, x = ("link", "response", "probability"), self.design.family, self.channels()
        if kind not in kinds or (kind == "probability" and family.counts):
            raise GlmmirtError(
                f"type must be one of {listing(kinds[: 3 - family.counts])}, not {kind!r}."
            )
        if kind == "link":
            return self.labelled(
                np.where(np.abs(x[0]) == INFINITE, np.copysign(np.inf, x[0]), x[0])
            )
        sd = self.spread() if marginal else None
        if family.counts and self.design.density is None:
            return self.labelled(np.exp(x[0] + (0 if sd is None else sd**2 / 2)))

        def outcome(x: list[Array]) -> Array:
            return family.probabilities(x) if kind == "probability" else family.moments(x)[0][None]

        if sd is None:
            values = outcome(x)
        else:
            grid = Grid.covering(np.array([1 + 2 * np.abs(sd).max()]), 1)
            z, log_weight = grid.z[0], grid.log_weight
            if (density := self.design.density) is not None:
                z = BINS if density.kind == "histogram" else z
                log_weight = density.log_weights(np.r_[1, self.solution.theta], z)[0]
            distinct, back = np.unique(np.array([sd, *x]), axis=1, return_inverse=True)
            blocks = (distinct[:, rows, None] for rows in row_blocks(distinct.shape[1], z.size))
            parts = [outcome([b[1] + b[0] * z, *b[2:]]) @ np.exp(log_weight) for b in blocks]
            values = np.hstack(parts)[:, back.ravel()]
        if kind == "response":
            return self.labelled(values[0])
        coding = self.design.response.codings.get("ordered") or self.design.response.codings.get(
            "binary"
        )
        single = coding is not None and len(self.design.response.codings) == 1
        return self.labelled(values.T, coding.labels if coding and single else range(len(values)))

    def residuals(self, kind: str) -> pd.Series:
        """Response, Pearson or deviance residuals of the fit's own rows."""
        observed, family, x = self.solution.compiled.observed, self.design.family, self.channels()
        (mean, variance), y = family.moments([np.minimum(x[0], 500), *x[1:]]), observed.y
        weights = 1.0 if observed.weights is None else observed.weights
        if kind == "response":
            return self.labelled(y - mean)
        if kind == "pearson":
            return self.labelled((y - mean) * np.sqrt(weights / np.maximum(variance, 1e-200)))
        if kind != "deviance":
            raise GlmmirtError(f"type must be deviance, pearson or response, not {kind!r}.")
        saturated: Any = 0.0
        if family.counts or family.kinds == ("binomial",):
            saturated = special.xlogy(y, y) + (-y if family.counts else special.xlogy(1 - y, 1 - y))
        deviance = 2 * weights * (saturated - family.at(y, x).log_prob)
        return self.labelled(np.sign(y - mean) * np.sqrt(np.maximum(deviance, 0)))

    def draw(self, rng: np.random.Generator) -> Array:
        """Responses as numbers, with fresh effects for the terms that are not conditioned on."""
        (phi, outer), design = self._conditioned(), self.design
        fresh = [term for term in design.terms if term not in outer]
        drawn = [phi]
        for term in fresh:
            u = rng.standard_normal((self.sample.units(term.group).count, len(term.columns)))
            if design.density is not None:
                z = BINS if design.density.kind == "histogram" else np.linspace(-7, 7, 1401)
                u = rng.choice(z, u.shape, p=special.softmax(design.density.log_weights(phi, z)[0]))
            drawn.append((u @ design.factor(term, self.solution.theta).T).ravel())
        x = self.channels(
            (np.concatenate(drawn), {**outer, **places(fresh, self.sample, phi.size)[0]})
        )
        return design.family.draw(x, rng, self.solution.compiled.observed.trials)

    def as_answers(self, y: Array) -> Array:
        """Categories as the labels, or numbers, that the data use for them."""
        response, column = self.design.response, self.design.model.response
        if not response.codings or self.solution.compiled.observed.trials is not None:
            return y
        ordinal = np.isin(response.kinds, ORDINAL)[response.kind(self.sample)]
        codings = [response.codings.get(key) for key in ("binary", "ordered")]
        labels = [text for coding in codings if coding for text in coding.labels]
        at = y + ordinal * (len(codings[0].labels) if codings[0] else 0)
        kind = self.sample.column(column.value).values.dtype.kind if column.kind == "name" else "O"
        if kind == "b" or set(labels) == {"FALSE", "TRUE"}:
            return (np.array(labels) == "TRUE")[at]
        return (pd.to_numeric(labels) if kind in "iuf" else np.array(labels, object))[at]
