"""The chain rule from coefficients to channels, written once.

Every channel of every model is a sum of products of two linear forms in the coefficients phi:
a loading times a trait's mean, or a loading times a row of Lambda. With phi[0] = 1 this covers
linear terms and constants too:

    value = M (phi[i] * phi[j])        M: entries x monomials, sparse
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from glmmirt.arrays import SMALL, Array, Matrix, dense, renumber, scale_rows, summed


@dataclass(frozen=True)
class Form:
    """A linear function of the coefficients for each row: the sum of `value * phi[index]`."""

    index: Array  # rows x entries
    value: Array

    @classmethod
    def constant(cls, value: Array) -> Form:
        """The form that has these values whatever the coefficients are."""
        return cls(np.zeros((value.size, 1), np.intp), value[:, None])

    @classmethod
    def sum(cls, forms: Sequence[Form], rows: int) -> Form:
        """The sum of any number of forms."""
        forms = forms or [cls.constant(np.zeros(rows))]
        return cls(np.hstack([f.index for f in forms]), np.hstack([f.value for f in forms]))

    def __call__(self, phi: Array) -> Array:
        return (self.value * phi[self.index]).sum(1)

    def __getitem__(self, rows: Array) -> Form:
        return Form(self.index[rows], self.value[rows])

    def times(self, factor: Array) -> Form:
        """Each row multiplied by a number."""
        return Form(self.index, self.value * factor[:, None])

    def matrix(self, size: int) -> Matrix:
        """The form as a sparse matrix of rows x coefficients."""
        row, entry = np.nonzero(self.value)
        entries = self.value[row, entry], (row, self.index[row, entry])
        return sparse.csr_array(entries, (len(self.index), size))


Product = tuple[Form, Form | None]  # None is 1


@dataclass(frozen=True)
class Quadratic:
    """Channels (count x rows) as a quadratic function of the coefficients."""

    matrix: Matrix
    i: Array
    j: Array
    shape: tuple[int, int]
    logistic: tuple[int, ...] = ()  # channels that are the inverse logit of their sum

    @classmethod
    def of(
        cls,
        channels: Sequence[Sequence[Product]],
        rows: int,
        size: int,
        logistic: tuple[int, ...] = (),
    ) -> Quadratic:
        """Build the map from each channel's list of products, on `size` coefficients."""
        entries = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))]
        for c, products in enumerate(channels):
            for left, right in products:
                key, value = left.index, left.value
                if right is not None:
                    key = (key[:, :, None] + size * right.index[:, None]).reshape(rows, -1)
                    value = (value[:, :, None] * right.value[:, None]).reshape(rows, -1)
                at = np.nonzero(value)
                entries.append((at[0] + c * rows, key[at], value[at]))
        row, key, value = map(np.concatenate, zip(*entries, strict=True))
        column, keys = renumber(key, int(key.max(initial=0)) + 1)
        matrix = sparse.csr_array((value, (row, column)), (len(channels) * rows, keys.size))
        return cls(matrix, keys // size, keys % size, (len(channels), rows), logistic)

    def __call__(self, phi: Array) -> Array:
        value = (self.matrix @ (phi[self.i] * phi[self.j])).reshape(self.shape)
        for c in self.logistic:
            value[c] = special.expit(value[c])
        return value

    def varies(self, moving: Array) -> list[int]:
        """The channels that depend on any of the coefficients marked in `moving`."""
        touched = abs(self.matrix) @ (moving[self.i] | moving[self.j]).astype(float)
        return np.flatnonzero(touched.reshape(self.shape).any(1)).tolist()

    def _through_link(self, phi: Array, values: Array, order: int = 1) -> Array:
        """`values` times the first or second derivative of each channel's link."""
        out = values.copy() if order == 1 else np.zeros(self.shape)
        for c in self.logistic:
            p = self(phi)[c]
            out[c] = values[c] * p * (1 - p) * (1 if order == 1 else 1 - 2 * p)
        return out.ravel()

    @cached_property
    def _transposed(self) -> Matrix:
        return self.matrix.T

    def _on_monomials(self, phi: Array, gradient: Array) -> Array:
        return self._transposed @ self._through_link(phi, gradient)

    def pullback(self, phi: Array, gradient: Array) -> Array:
        """The gradient in the coefficients, from that in the channels."""
        t, i, j = self._on_monomials(phi, gradient), self.i, self.j
        return np.bincount(i, t * phi[j], phi.size) + np.bincount(j, t * phi[i], phi.size)

    def _inner_jacobian(self, phi: Array) -> Matrix:
        values, columns = np.c_[phi[self.j], phi[self.i]], np.c_[self.i, self.j]
        starts = 2 * np.arange(self.i.size + 1)
        shape = (self.i.size, phi.size)
        return self.matrix @ sparse.csr_array((values.ravel(), columns.ravel(), starts), shape)

    def jacobian(self, phi: Array) -> Matrix:
        """The sparse derivative of the flattened channels in the coefficients."""
        inner = self._inner_jacobian(phi)
        if self.logistic:
            inner.data *= np.repeat(
                self._through_link(phi, np.ones(self.shape)), np.diff(inner.indptr)
            )
        return inner

    def along(self, phi: Array, basis: Matrix) -> Matrix:
        """The derivative in the directions of `basis`; dense where that is quicker to work with."""
        directions = basis.shape[1]
        if directions * max(self.matrix.shape[0], phi.size) > SMALL * (
            1 if directions > 12 else 100
        ):
            return self.jacobian(phi) @ basis
        basis = dense(basis)
        inner = self.matrix @ (
            phi[self.j, None] * basis[self.i] + phi[self.i, None] * basis[self.j]
        )
        return (
            scale_rows(inner, self._through_link(phi, np.ones(self.shape)))
            if self.logistic
            else inner
        )

    def curvature(self, phi: Array, gradient: Array) -> Matrix:
        """The sum of the channels' Hessians, weighted by `gradient`."""
        t, i, j = self._on_monomials(phi, gradient), self.i, self.j
        total = summed(np.r_[t, t], np.r_[i, j], np.r_[j, i], (phi.size, phi.size))
        if self.logistic:
            inner = self._inner_jacobian(phi)
            total = total + inner.T @ (inner * self._through_link(phi, gradient, 2)[:, None])
        return total


def cell_blocks(pairs: dict[tuple[int, int], Array], size: int) -> Matrix:
    """The symmetric matrix over flattened channels with these diagonals, for channels c <= d."""
    both = {**{(d, c): v for (c, d), v in pairs.items()}, **pairs}
    cell = np.arange(len(next(iter(pairs.values()))))
    row, column = (np.concatenate([pair[k] * cell.size + cell for pair in both]) for k in (0, 1))
    return summed(np.concatenate(list(both.values())), row, column, (size, size))
