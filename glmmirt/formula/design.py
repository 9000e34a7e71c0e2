"""The Design: every linear predictor of a model, ready to be evaluated on any sample.

    eta = base + sum over traits k of slope_k * trait_k

The base, each slope, each trait and each asymptote is a sum of fixed pieces, offsets and random
terms. The Design also numbers and names the parameters theta.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.families import Family
from glmmirt.formula.model import ASYMPTOTES, Model
from glmmirt.formula.pieces import BASE, Piece, Target, pieces_of
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.response import Observed, Response
from glmmirt.formula.roles import Roles
from glmmirt.formula.sample import Sample, group_name
from glmmirt.formula.syntax import Node
from glmmirt.formula.terms import Bar, Terms
from glmmirt.formula.thresholds import Thresholds
from glmmirt.likelihood.coefficients import Block, Coefficients
from glmmirt.likelihood.density import SHAPES, Density
from glmmirt.likelihood.quadratic import Form
from glmmirt.limits import MAX_PARAMETERS


class Place(NamedTuple):
    """Where in phi a term's effects begin, and the sample whose units they belong to."""

    start: int
    sample: Sample

    def units(self, term: RandomTerm, sample: Sample, rows: Array) -> Array:
        """The position of each row's unit among those with effects; -1 if it has none."""
        if not sample.has(term.group):
            return np.full(rows.size, -1)
        index = sample.units(term.group).index[rows]
        if sample is self.sample:
            return index
        return self.sample.positions(term.group, sample.labels(term.group))[index]

    def form(self, term: RandomTerm, piece: Piece, own: Form, sample: Sample, rows: Array) -> Form:
        """A form in a piece's columns as one in phi, through the effects of these rows' units."""
        unit = self.units(term, sample, rows)[:, None]
        first = self.start + np.maximum(unit, 0) * len(term.columns) + term.offsets[piece]
        return Form(first + own.index, own.value * (unit >= 0))


Outer = Mapping[RandomTerm, Place]  # terms whose effects are held among the coefficients


def places(terms: Iterable[RandomTerm], sample: Sample, start: int) -> tuple[Outer, int]:
    """Places in phi for the effects of these terms, unit by unit, and the place after them."""
    outer = {}
    for term in terms:
        outer[term] = Place(start, sample)
        start += sample.units(term.group).count * len(term.columns)
    return outer, start


class Design:
    """A model bound to the levels and transforms of `sample`. A saved one brings its `learnt`."""

    def __init__(
        self,
        model: Model,
        roles: Roles,
        response: Response,
        link: str,
        sample: Sample,
        observed: Observed,
        density: str | None = None,
        learnt: dict[str, Any] | None = None,
    ) -> None:
        self.learnt = learnt or {}
        self.model, self.roles, self.response, self.sample = model, roles, response, sample
        self.traits = [node.value for node in model.trait_nodes]
        self.names: list[str] = []
        self.kinds: list[str] = []
        self.start: dict[Piece, int] = {}  # in theta, of each fixed piece
        self.offsets: dict[Target, list[Node | float]] = {}
        self.terms: list[RandomTerm] = []

        self.thresholds = None
        if "ordered" in response.codings:
            terms = model.extras.get("threshold", Terms(True))
            assert isinstance(terms, Terms)
            self.thresholds = Thresholds(terms, response, sample)
            self.thresholds.number(**self.learn("thresholds", self.thresholds.tally, observed))
            self._add(self.thresholds.names, "threshold")
        for names, terms in model.traits:  # first, so that the person's SD is plain sd(id)
            self._add_random(terms, [Target("trait", node.value) for node in names])
        self._add_random(model.base, [BASE])
        self._add_fixed(model.base, BASE)
        for names, terms in model.traits:
            for node in names:
                self._add_fixed(terms, Target("trait", node.value))
        self.logistic: list[int] = []
        asymptotes = any(key in model.extras for key in ASYMPTOTES)
        for channel, key in enumerate(ASYMPTOTES if asymptotes else (), 1):
            self._add_asymptote(channel, key)
        count = 0 if self.thresholds is None else self.thresholds.index.shape[1]
        self.family = Family(response.kinds, link, asymptotes, count)

        self.blocks: list[tuple[RandomTerm, Array, Block]] = []
        for term in self.terms:
            self._add_covariance(term)
        self.density = None
        if density is not None:
            weights = [f"density[{k + 1}]" for k in range(SHAPES[density])]
            self.density = Density(density, 1 + self._add(weights, "density"))
        if learnt is None:
            self._check_offsets()

    def learn(self, key: str, find: Callable[..., Any], *arguments: Any) -> Any:
        """A fact about the sample, as plain data. It is found once, and saved with the fit."""
        if key not in self.learnt:
            self.learnt[key] = find(*arguments)
        return self.learnt[key]

    def _check_offsets(self) -> None:
        for target, offsets in self.offsets.items():
            for node in (own for own in offsets if isinstance(own, Node)):
                values = self.sample.number(node)
                if node is self.model.extras.get(target.kind) and (
                    values.min() < 0
                    or values.max() > 1
                    or (values == (target.kind == "lower")).any()
                ):
                    raise node.error("An asymptote is a probability, with 0 <= lower < upper <= 1.")

    def _add(self, names: Collection[str], kind: str) -> Array:
        self.names += names
        self.kinds += [kind] * len(names)
        if len(self.names) > MAX_PARAMETERS:
            raise GlmmirtError(
                f"The model has over {MAX_PARAMETERS:,} parameters, the limit, when it reaches "
                f"'{self.names[-1]}'. Make the largest factor a random term, as in (1 | item)."
            )
        return np.arange(len(self.names) - len(names), len(self.names))

    @staticmethod
    def prefix(target: Target) -> str:
        """What a coefficient's name begins with, outside the response's formula."""
        return "" if target.kind in ("base", "slope") else f"{target.trait or target.kind}~"

    def _add_fixed(self, terms: Terms, target: Target) -> None:
        for piece in pieces_of(terms, target, self.sample, self.model.trait_nodes):
            self.start[piece] = len(self.names)
            self._add([self.prefix(target) + name for name in piece.names], piece.target.kind)
        for node in terms.offsets:
            if node in self.model.trait_nodes:
                self.offsets.setdefault(Target("slope", node.value), []).append(1.0)
            else:
                self.offsets.setdefault(target, []).append(node)

    def _add_asymptote(self, channel: int, key: str) -> None:
        given, target = self.model.extras.get(key), Target(key)
        if isinstance(given, Terms):
            self._add_fixed(given, target)
            self._add_random(given, [target])
            own = self.pieces(target)
            # An item's own asymptote is fitted as a probability, so that it can reach its bound.
            if given.bars or given.offsets or len(own) != 1 or not own[0].spans_constant:
                self.logistic.append(channel)
            return
        self.offsets[target] = [float(key == "upper") if given is None else given]

    def _add_random(self, terms: Terms, targets: list[Target]) -> None:
        for bar in terms.bars:
            traits = self.model.trait_nodes
            pieces = [p for t in targets for p in pieces_of(bar.terms, t, self.sample, traits)]
            columns = [name for piece in pieces for name in piece.names]
            if len(targets) > 1:
                columns = [
                    piece.target.trait + f":{name}" * bool(piece.parts)
                    for piece in pieces
                    for name in piece.names
                ]
            unique = self._unique(bar)
            side = self.learn(f"side of {unique}", self.roles.side, bar.group, self.sample)
            term = RandomTerm(unique, bar, side, pieces, columns)
            if self.sample.units(bar.group).count < 2:
                raise bar.node.error(f"A random term needs two or more levels of {term.name}.")
            term.adopt(**self.learn(f"columns of {unique}", term.measure, self.sample))
            self.terms.append(term)

    def _unique(self, bar: Bar) -> str:
        name = group_name(bar.group)
        before = Counter(group_name(term.group) for term in self.terms)[name]
        return f"{name}.{before}" if before else name

    def _add_covariance(self, term: RandomTerm) -> None:
        alone = term.columns == ["(Intercept)"]
        sds = self._add([f"sd({term.name}{'' if alone else ': ' + c})" for c in term.columns], "sd")
        for columns in term.blocks:
            own = [term.columns[k] for k in columns]
            pairs = [f"cor({term.name}: {a}, {b})" for i, b in enumerate(own) for a in own[:i]]
            index = np.r_[sds[columns], self._add(pairs, "cor")]
            self.blocks.append((term, columns, Block(index, term.transform(columns, False))))

    def claim(self, named: Collection[int], given: Collection[int]) -> None:
        """Make the SDs in `named`, and the correlations in `given`, parameters as they stand."""
        for n, (term, columns, block) in enumerate(self.blocks):
            if any(k in named for k in block.index):
                own = frozenset(at for at, k in enumerate(block.index) if k in given)
                block = replace(block, transform=term.transform(columns, True), given=own)
                self.blocks[n] = term, columns, block

    def coefficients(self, inverted: Collection[int] = (), outer: int = 0) -> Coefficients:
        """The map from theta to phi."""
        return Coefficients(len(self.names), [block for *_, block in self.blocks], inverted, outer)

    def factor(self, term: RandomTerm, theta: Array) -> Array:
        """A term's Lambda, whose product with its transpose is the effects' covariance."""
        total = np.zeros((len(term.columns),) * 2)
        for owner, columns, block in self.blocks:
            if owner is term:
                total[np.ix_(columns, columns)] = block.factor(theta[None, block.index])[0]
        return total

    def pieces(self, target: Target) -> list[Piece]:
        """The fixed pieces of a predictor."""
        return [piece for piece in self.start if piece.target == target]

    def nodes(self, skip: Collection[Piece] = ()) -> list[Node]:
        """The variables of all predictors, less the pieces in `skip`."""
        pieces = [*self.start, *(piece for term in self.terms for piece in term.pieces)]
        nodes = [node for piece in pieces if piece not in skip for node in piece.nodes]
        nodes += [node for own in self.offsets.values() for node in own if isinstance(node, Node)]
        return nodes + ([] if self.thresholds is None else self.thresholds.nodes)

    def extra_nodes(self, outer: Outer) -> list[Node]:
        """Variables that, with the units of the outer terms, settle the family's extras."""
        skip = [p for t in self.terms if t.additive or t not in outer for p in t.pieces]
        skip += [piece for piece in self.start if piece.target.kind not in ASYMPTOTES]
        item = self.response.item if len(self.family.kinds) > 1 else None
        return self.nodes(skip) + ([] if item is None else [item])

    def in_phi(
        self,
        columns: Callable[[Piece], Form | None],
        sample: Sample,
        rows: Array,
        outer: Outer,
    ) -> list[Form]:
        """Each fixed piece, and each piece of an outer term, as a form in phi.

        `columns` evaluates a piece in its own columns, or leaves it out.
        """
        forms = []
        for piece, start in self.start.items():
            if (form := columns(piece)) is not None:
                forms.append(Form(1 + start + form.index, form.value))
        for term, place in outer.items():
            for piece in term.pieces:
                if (form := columns(piece)) is not None:
                    forms.append(place.form(term, piece, form, sample, rows))
        return forms

    def form(
        self,
        target: Target,
        sample: Sample,
        rows: Array,
        outer: Outer,
        skip: Collection[Piece] = (),
    ) -> Form:
        """A predictor in these rows, with the effects of the outer terms but of no others."""

        def columns(piece: Piece) -> Form | None:
            return (
                piece.form(sample, rows) if piece.target == target and piece not in skip else None
            )

        forms = self.in_phi(columns, sample, rows, outer)
        for offset in self.offsets.get(target, ()):
            value = sample.number(offset)[rows] if isinstance(offset, Node) else offset
            forms.append(Form.constant(value * np.ones(rows.size)))
        return Form.sum(forms, rows.size)

    def extras(self, sample: Sample, rows: Array, outer: Outer) -> list[Form]:
        """The family's extra channels in these rows."""
        keys = ASYMPTOTES if self.family.asymptotes else ()
        forms = [self.form(Target(key), sample, rows, outer) for key in keys]
        if self.thresholds is not None:
            forms += self.thresholds.forms(sample, rows)
        if len(self.family.kinds) > 1:
            forms.append(Form.constant(self.response.kind(sample)[rows].astype(float)))
        return forms
