"""Random terms: their columns, and the blocks in which those are correlated."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

from glmmirt.arrays import Array, gram, indicator
from glmmirt.formula.pieces import Piece, column_squares
from glmmirt.formula.sample import Group, Sample
from glmmirt.formula.syntax import Node
from glmmirt.formula.terms import Bar
from glmmirt.likelihood.quadratic import Form
from glmmirt.limits import MAX_CORRELATED


@dataclass(eq=False)
class RandomTerm:
    """Effects that vary over the units of one grouping."""

    name: str  # the grouping's, made unique as lme4 does: id, id.1
    bar: Bar
    side: str  # see `Roles.side`
    pieces: list[Piece]
    columns: list[str]
    scale: Array = field(init=False)  # the root mean square of each column, where it is not 0
    informed: Array = field(init=False)  # the pairs of columns that meet in some unit
    cosines: Array = field(init=False)

    @property
    def group(self) -> Group:
        """The grouping variables."""
        return self.bar.group

    @property
    def nodes(self) -> list[Node]:
        """The variables left of the bar."""
        return [node for piece in self.pieces for node in piece.nodes]

    @property
    def additive(self) -> bool:
        """Whether eta is linear in the effects, which random slopes and asymptotes spoil."""
        return all(piece.target.kind in ("base", "trait") for piece in self.pieces)

    @cached_property
    def offsets(self) -> dict[Piece, int]:
        """Each piece's first column."""
        widths = np.cumsum([0] + [len(piece.names) for piece in self.pieces]).tolist()
        return dict(zip(self.pieces, widths, strict=False))

    def columns_of(self, piece: Piece, form: Form) -> Form:
        """A form in a piece's columns, as one in the term's."""
        return Form(form.index + self.offsets[piece], form.value)

    def measure(self, sample: Sample) -> dict[str, Array | None]:
        """The columns' sizes and, unless they are independent, their cosines and which meet."""
        cells, width = sample.cells(self.nodes), len(self.columns)
        forms = [self.columns_of(p, p.form(sample, cells.first)) for p in self.pieces]
        z = Form.sum(forms, cells.count)
        squares, used = column_squares(z, width)
        squares, cosines, informed = np.where(squares > 0, squares, 1), None, None
        if width > 1 and not self.bar.diagonal:
            matrix, units, length = z.matrix(width), sample.units(self.group), np.sqrt(squares)
            cosines = gram(matrix) / length / length[:, None]
            informed = gram(indicator(*units.codes).T @ abs(matrix)[cells.index]) > 0
        scale = np.sqrt(squares / np.maximum(used, 1))
        return {"scale": scale, "cosines": cosines, "informed": informed}

    def adopt(self, scale: Array, cosines: Array | None, informed: Array | None) -> None:
        """Take what `measure` found."""
        width = len(self.columns)
        self.scale, self.cosines = scale, np.eye(width) if cosines is None else cosines
        self.informed = np.eye(width, dtype=bool) if informed is None else informed
        if max(map(len, self.blocks)) > MAX_CORRELATED:
            raise self.bar.node.error(
                f"This has {width:,} correlated effects; the limit is {MAX_CORRELATED}. "
                "Write diag() for independent ones, or (1 | a:b) for one variance."
            )

    @cached_property
    def blocks(self) -> list[Array]:
        """The columns in sets that are independent of one another."""
        if len(self.columns) == 1 or self.bar.diagonal:
            return list(np.arange(len(self.columns))[:, None])
        count, block = connected_components(self.informed)
        return [np.flatnonzero(block == k) for k in range(count)]

    def transform(self, columns: Array, own_scale: bool) -> Array:
        """A block's T. Columns that are nearly collinear, such as 1 and a year, are made
        orthogonal, unless the user has named one of the SDs, which must then be its own."""
        cosines = self.cosines[np.ix_(columns, columns)]
        same_target = len({piece.target for piece in self.pieces}) == 1
        if own_scale or not same_target or not 1e-13 < linalg.eigvalsh(cosines)[0] < 0.01:
            return np.eye(columns.size)
        scale = self.scale[columns]
        return linalg.inv(linalg.cholesky(cosines)) * scale / scale[:, None]
