"""The blocked Cholesky factorisation of H = Z'WZ + I.

The nested effects form a tree, and the crossed ones a dense border:

    H = [T  B]      T = L L',    G = L^-1 B,    S = E - G'G
        [B' E]

A row touches only the K effects on the path from its finest unit, a leaf, to the root. L^-1 has
the same pattern, so it is kept as one K x K matrix F for each leaf. Rows are sorted by leaf.
Shapes: `a` is (K + J) x rows, the row's loadings on its path and on its J crossed effects.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from glmmirt.arrays import (
    DENSE_SHARE,
    Array,
    Matrix,
    dense,
    gram,
    inverse_from_root,
    narrow,
    renumber,
    representatives,
    row_blocks,
    sampled_product,
    sum_by,
)
from glmmirt.likelihood.problem import Level
from glmmirt.threads import all_cores, in_parallel


class Pattern:
    """Where each row's effects lie in the vector u: the part of H that never changes."""

    def __init__(self, nested: list[Level], crossed: list[Level]) -> None:
        self.nested, leaf = nested, nested[0].unit
        self.sizes = np.bincount(leaf, minlength=nested[0].count)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.ancestor = [level.unit[self.starts] for level in nested]  # of each leaf
        self.parent = [
            above[representatives(own, level.count)]
            for level, own, above in zip(nested, self.ancestor, self.ancestor[1:], strict=False)
        ]
        self.path, self.inside = positions(nested, self.ancestor)
        self.column, self.outside = positions(crossed, [level.unit for level in crossed])
        self.depth, self.effect = len(self.path), self.to_rows(self.path)
        if crossed:
            self.effect = np.concatenate([self.effect, self.inside + self.column])
        self.share = 1 / np.bincount(self.path.ravel())[self.path]  # of an effect, for each leaf
        self.copies = np.ones(self.inside + self.outside)
        self.copies[: self.inside] = np.concatenate(
            [np.tile(np.ones(k.count) if k.copies is None else k.copies, k.dims) for k in nested]
        )
        # Whether S takes longer than all else in a factorisation.
        self.costly = (self.inside + self.outside) * self.outside**2 > 2000 * leaf.size
        if crossed:
            self._plan_border()

    def _plan_border(self) -> None:
        """Give each (path effect, crossed effect) pair of each row its slot in the matrix G."""
        size = self.inside * self.outside
        key = self.effect[: self.depth, None] * self.outside + self.column
        self.slot, self.slots, self.entries = key, size, None
        if size > 5 * key.size:
            index, keys = renumber(key.ravel(), size)
            self.slot, self.slots = index.reshape(key.shape), keys.size
            row, column = np.divmod(keys, self.outside)
            self.entries = row, narrow(column)
            self.indptr = narrow(np.searchsorted(row, np.arange(self.inside + 1)))
        self.pair = self.column[:, None] * self.outside + self.column

    def to_rows(self, by_leaf: Array) -> Array:
        """Repeat each leaf's values for its rows."""
        return np.repeat(by_leaf, self.sizes, axis=-1)

    def to_leaves(self, by_row: Array) -> Array:
        """Sum each leaf's rows."""
        return np.add.reduceat(by_row, self.starts, axis=-1)

    def gather(self, u: Array) -> Array:
        """Each row's effects."""
        return u.take(self.effect)

    def scatter(self, by_row: Array) -> Array:
        """The transpose of `gather`."""
        own = np.bincount(self.path.ravel(), self.to_leaves(by_row[: self.depth]).ravel())
        if not self.outside:
            return own
        other = np.bincount(self.column.ravel(), by_row[self.depth :].ravel(), self.outside)
        return np.concatenate([own, other])

    def border(self, values: Array) -> Matrix:
        """Sum the rows' K x J products into a matrix of nested by crossed effects."""
        data = np.bincount(self.slot.ravel(), values.ravel(), self.slots)
        if self.entries is None:
            return data.reshape(self.inside, self.outside)
        return sparse.csr_array((data, self.entries[1], self.indptr), (self.inside, self.outside))

    def product_on_border(self, border: Matrix, square: Array) -> Array:
        """`border @ square` at each row's K x J slots, without forming the whole product."""
        if self.entries is None:
            return (border @ square).ravel()[self.slot]
        if border.nnz <= DENSE_SHARE * self.inside * self.outside:
            return sampled_product(border, square)[self.slot]
        row, column = self.entries

        def one(rows: slice) -> Array:
            span = slice(self.indptr[rows.start], self.indptr[rows.stop])
            block = border[rows].toarray() @ square
            return block[row[span] - rows.start, column[span]]

        blocks = row_blocks(self.inside, self.outside, 500_000)
        return np.concatenate(list(in_parallel(one, blocks)))[self.slot]


def positions(levels: list[Level], units: list[Array]) -> tuple[Array, int]:
    """The index of each dimension's effect for the given units, and the number of effects."""
    rows, total = [], 0
    for level, unit in zip(levels, units, strict=True):
        for _ in range(level.dims):
            rows.append(total + unit)
            total += level.count
    return np.array(rows), total


def covariance_matrix(index: Array, blocks: Array, size: int) -> Matrix:
    """A sparse matrix from K x K blocks at the K positions in each column of `index`. Blocks that
    overlap agree where they do."""
    keys, first = np.unique(index[:, None] * size + index, return_index=True)
    return sparse.csr_array((blocks.ravel()[first], np.divmod(keys, size)), (size, size))


class Factor:
    """H factorised at loadings `a` and row weights `w`.

    A `rough` factor only solves, and by conjugate gradients on S, which it never forms.
    Raises `LinAlgError` unless H is positive definite.
    """

    def __init__(self, pattern: Pattern, a: Array, w: Array, rough: bool = False) -> None:
        self.pattern, k = pattern, pattern.depth
        self._eliminate_tree(a[:k], w)
        if not pattern.outside:
            return
        self.white = self._times(self.f, a[:k])
        self.weighted = weighted = w * a[k:]
        self.g = pattern.border(self.white[:, None] * weighted)
        q = pattern.outside
        e = np.bincount(pattern.pair.ravel(), (weighted[:, None] * a[k:]).ravel(), q * q)
        e[:: q + 1] += 1
        self.e, self.rough = e.reshape(q, q), rough and w.min() >= 0
        if not self.rough:
            self.log_det += 2 * np.log(np.diag(self.cholesky)).sum()

    @cached_property
    def cholesky(self) -> Array:
        """The factor of S."""
        with all_cores(len(self.e) ** 3):
            root, failed = linalg.lapack.dpotrf((self.e - gram(self.g)).T, True, overwrite_a=True)
        if failed:
            raise linalg.LinAlgError("not positive definite")
        return root

    def _solve_schur(self, t: Array) -> Array:
        if self.rough:
            e, g, across = self.e, self.g, self.g.T
            schur = LinearOperator(e.shape, lambda v: e @ v - across @ (g @ v), dtype=float)
            x, failed = cg(schur, t, rtol=1e-4, maxiter=40, M=sparse.diags_array(1 / np.diag(e)))
            if not failed:
                return x
            self.rough = False  # the groups are too weakly linked
        return linalg.lapack.dpotrs(self.cholesky, t, lower=True)[0]

    def _eliminate_tree(self, a: Array, w: Array) -> None:
        """Eliminate each level's effects, and pass what remains to the units' parents."""
        p, k = self.pattern, len(a)
        front = np.zeros((k, k, p.sizes.size))
        for i in range(k):
            front[i, : i + 1] = p.to_leaves(a[: i + 1] * (w * a[i]))
        self.f = f = np.zeros_like(front)
        f[range(k), range(k)] = 1
        self.log_det, j = 0.0, 0
        for depth, (level, ancestor) in enumerate(zip(p.nested, p.ancestor, strict=True)):
            if depth:
                front = sum_by(p.parent[depth - 1], front, level.count)
            copies = 1.0 if level.copies is None else level.copies
            of_leaf = ancestor if depth else slice(None)
            for _ in range(level.dims):
                pivot = front[0, 0] + copies
                if not pivot.min() > 0:
                    raise linalg.LinAlgError("not positive definite")
                self.log_det += np.sum(copies * np.log(pivot / copies))
                root = np.sqrt(pivot)
                column = front[1:, 0] / root
                front = front[1:, 1:] - column[:, None] * column
                f[j] /= root[of_leaf]
                f[j + 1 :] -= column[:, None, of_leaf] * f[j]
                j += 1

    def _times(self, by_leaf: Array, v: Array) -> Array:
        """Each row's vector `v` times its leaf's K x K matrix."""
        out = self.pattern.to_rows(by_leaf[:, 0]) * v[0]
        for j in range(1, len(v)):
            out += self.pattern.to_rows(by_leaf[:, j]) * v[j]
        return out

    def solve(self, t: Array) -> Array:
        """H^-1 t."""
        p = self.pattern
        y = np.bincount(p.path.ravel(), (self.f * (t[p.path] * p.share)).sum(1).ravel())
        x = np.empty_like(t)
        if p.outside:
            x[p.inside :] = self._solve_schur(t[p.inside :] - y @ self.g)
            y -= self.g @ x[p.inside :]
        x[p.path] = (self.f * y[p.path][:, None]).sum(0)
        return x

    @cached_property
    def _whitening(self) -> Matrix:
        """L^-1, as a sparse matrix."""
        p = self.pattern
        row, column = np.broadcast_arrays(p.path[:, None], p.path)
        entries = (self.f * p.share).ravel(), (row.ravel(), column.ravel())
        return sparse.csr_array(entries, (p.inside,) * 2)

    def whiten(self, m: Matrix) -> list[Matrix]:
        """Blocks of rows V with sum V'V = M' H^-1 M, for an M of effects x anything."""
        p = self.pattern
        own = self._whitening @ m[: p.inside]
        if not p.outside:
            return [own]
        rest = dense(m[p.inside :] - self.g.T @ own)
        return [own, linalg.solve_triangular(self.cholesky, rest, lower=True, check_finite=False)]

    def tree_inverse(self) -> Array:
        """T^-1 on each leaf's path, K x K x leaves, each level counted once for each copy."""
        return np.einsum("kiu,ku,kju->iju", self.f, self.pattern.copies[self.pattern.path], self.f)

    def selected(self, v: Array, tree_inverse: Array | None = None) -> Array:
        """For each row, its block of H^-1 times its vector `v`, which has the shape of `a`."""
        p, k = self.pattern, self.pattern.depth
        own = self._times(self.tree_inverse() if tree_inverse is None else tree_inverse, v[:k])
        if not p.outside:
            return own
        with all_cores(p.outside**3):
            inverse = inverse_from_root(self.cholesky)
        spread = p.product_on_border(self.g, inverse)  # G S^-1
        white = self._times(self.f, v[:k])
        other = (inverse.ravel()[p.pair] * v[k:]).sum(1) - (spread * white[:, None]).sum(0)
        through = self._times(self._path_covariance(spread), white) - (spread * v[k:]).sum(1)
        return np.concatenate([own + self._times(self.f.swapaxes(0, 1), through), other])

    def _path_covariance(self, spread: Array) -> Array:
        """G S^-1 G' on each leaf's path. The finer effect of a pair has the fewer columns."""
        p, k = self.pattern, self.pattern.depth
        by_row = (spread * self.weighted).sum(1)
        out = np.empty_like(self.f)
        for j in range(k):
            by_leaf = p.to_leaves(by_row[j:] * self.white[j])
            out[j:, j] = out[j, j:] = sum_by(p.path[j], by_leaf, p.inside)[:, p.path[j]]
        return out
