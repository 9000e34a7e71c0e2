"""Array types, and the few index and matrix operations that every layer needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from glmmirt.threads import in_parallel

Array: TypeAlias = NDArray[Any]
Codes: TypeAlias = tuple[Array, int]  # a number from 0 for each row, and how many there may be
Matrix: TypeAlias = Any  # dense or scipy.sparse, used through the operators that both have

# Above this share of non-zeros BLAS on the dense matrix beats a sparse-sparse product.
DENSE_SHARE = 0.06
DENSE_RESPONSES = 0.1  # and above this one, a sparse-dense product
BLOCK = 131_072  # numbers at a time, so that temporaries stay in the cache
SMALL = 50_000  # entries, below which a dense matrix costs less than making a sparse one


def renumber(key: Array, size: int) -> tuple[Array, Array]:
    """Each key's place among the distinct ones, and those, rising. Keys lie in [0, size)."""
    if size > 4 * key.size + 1000:
        values, index = np.unique(key, return_inverse=True)
        return index, values
    seen = np.zeros(size, bool)
    seen[key] = True
    return key if seen.all() else (seen.cumsum() - 1).astype(key.dtype)[key], np.flatnonzero(seen)


def combine(codes: Sequence[Codes], rows: int) -> Codes:
    """Number the observed combinations of several codes."""
    index, count = np.zeros(rows, np.intp), 1
    for code, size in codes:
        if count < max(rows, 2):  # else each row is alone already
            key = code.astype(np.intp, copy=False) if count == 1 else index * size + code
            index, found = renumber(key, count * size)
            count = found.size
    return index, count


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Each row's place among the distinct ones, in rising order, and the first row with each.
    The entries are small whole numbers from -1."""
    columns = (column.astype(np.intp) + 1 for column in rows.T)
    index, count = combine([(column, int(column.max()) + 1) for column in columns], len(rows))
    return index, representatives(index, count)


def representatives(index: Array, count: int) -> Array:
    """The first position at which each of `count` values occurs in `index`."""
    head = index[: 20 * count]  # few values, such as items, have usually all occurred by now
    first = np.full(count, -1, np.intp)
    first[head[::-1]] = np.arange(head.size - 1, -1, -1)
    if head.size < index.size and first.min(initial=0) < 0:
        first[index[::-1]] = np.arange(index.size - 1, -1, -1)
    return first


def inverse(order: Array) -> Array:
    """The place of each position in a permutation."""
    places = np.empty_like(order)
    places[order] = np.arange(order.size)
    return places


def determines(index: Array, first: Array, other: Array) -> bool:
    """Whether `other` is constant within each value of `index`, whose first rows are `first`."""
    of_value, blocks = other[first], [slice(0, 2000), *row_blocks(index.size, 1, BLOCK)]
    return all(np.array_equal(of_value.take(index[s]), other[s]) for s in blocks)  # a "no" is quick


def sum_by(index: Array, values: Array, count: int) -> Array:
    """Sum the last axis of `values` into `count` bins."""
    if count == 1:
        return values.sum(-1, keepdims=True, dtype=float)
    flat = values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1])
    sums = [np.bincount(index, row, count) for row in flat]
    return np.array(sums).reshape(*values.shape[:-1], count)


def narrow(index: Array) -> Array:
    """Indices in 32 bits if they fit, which makes SciPy's sparse products quicker."""
    return index.astype(np.int32) if index.max(initial=0) < 2**31 else index


def indicator(index: Array, count: int, values: Array | None = None) -> Matrix:
    """The sparse matrix whose row r holds `values[r]`, or 1, in column `index[r]`."""
    data = np.ones(index.size) if values is None else values
    return sparse.csr_array((data, index, np.arange(index.size + 1)), shape=(index.size, count))


def grouped(index: Array, count: int) -> Array:
    """The positions that sort `index`, ties in their order. It counts, and so takes linear time."""
    return indicator(index, count, np.ones(index.size, bool)).tocsc().indices


def dense(matrix: Matrix) -> Array:
    """The matrix as a NumPy array."""
    return matrix.toarray(order="C") if sparse.issparse(matrix) else matrix


def add_to(total: Array, matrix: Matrix) -> None:
    """Add a matrix in place, without making a sparse one dense."""
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        np.add.at(total, (entries.row, entries.col), entries.data)
    else:
        total += matrix


def scale_rows(matrix: Matrix, factor: Array) -> Matrix:
    """Each row times its factor."""
    if sparse.issparse(matrix):
        scaled = sparse.csr_array(matrix, dtype=float, copy=True)
        scaled.data *= np.repeat(factor, np.diff(scaled.indptr))
        return scaled
    return matrix * factor[:, None]


def inverse_from_root(root: Array) -> Array:
    """The inverse of L L', from the lower triangular L."""
    if not root.size:  # LAPACK prints a complaint
        return root
    lower = linalg.lapack.dpotri(root, lower=True)[0]
    whole = np.add(lower, lower.T, order="C")
    np.fill_diagonal(whole, np.diag(lower))
    return whole


def summed(values: Array, row: Array, column: Array, shape: tuple[int, int]) -> Matrix:
    """A matrix from entries that may repeat: dense if it is small or about full, else sparse."""
    if shape[0] * shape[1] > max(3 * SMALL, 4 * values.size):
        return sparse.csr_array((values, (row, column)), shape)
    return np.bincount(row * shape[1] + column, values, shape[0] * shape[1]).reshape(shape)


def tabulated(
    row: Array, column: Array, shape: tuple[int, int], values: Array | None = None
) -> Matrix:
    """Persons' responses, or sums of `values`, as a matrix to multiply dense ones by: sparse if it
    is nearly empty, and otherwise dense, with counts in the smallest type that holds them."""
    if row.size < DENSE_RESPONSES * shape[0] * shape[1]:
        data = np.ones(row.size) if values is None else values
        return sparse.csr_array((data, (narrow(row), narrow(column))), shape)
    kind = (
        np.min_scalar_type(np.bincount(row).max(initial=0)) if values is None else np.dtype(float)
    )
    table = np.zeros(shape, kind)
    for own in row_blocks(row.size, 1, BLOCK):
        place = row[own].astype(np.intp, copy=False) * shape[1] + column[own]
        np.add.at(table.ravel(), place, kind.type(1) if values is None else values[own])
    return table


def row_blocks(rows: int, width: int, entries: int = 2_000_000) -> list[slice]:
    """Slices of rows such that a dense block of this width holds about `entries` numbers."""
    step = max(1, entries // max(width, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def shares(rows: int, most: int) -> list[slice]:
    """Equal slices of at most so many rows: one, or an even number, so that no core waits."""
    count = -(-rows // max(most, 1))
    count += count % 2 * (count > 1)
    return row_blocks(rows, 1, -(-rows // max(count, 1)))


def by_rows(work: Callable[[slice], Array], rows: int, width: int = 1) -> Array:
    """`work` on blocks of rows that stay in the cache, joined along the last axis."""
    if len(blocks := shares(rows, BLOCK // width)) < 2:
        return work(slice(0, rows))
    one = work(slice(0, 1))
    found = np.empty((*one.shape[:-1], rows), one.dtype)
    list(in_parallel(lambda own: np.copyto(found[..., own], work(own)), blocks))
    return found


def cross(left: Matrix, right: Matrix) -> Array:
    """The dense product L'R, by whichever of BLAS and a sparse product is quicker."""
    if sparse.issparse(left) and sparse.issparse(right):
        entries = left.shape[0] ** 2 * left.shape[1] * right.shape[1]
        if left.nnz * right.nnz > DENSE_SHARE**2 * entries:
            left, right = left.toarray(), right.toarray()
    return dense(left.T @ right)


def _sparse_gram(matrix: Matrix) -> Array:
    if matrix.nnz < 200_000:
        return (matrix.T @ matrix).toarray()
    by_row, by_column, size = matrix.tocsr(), matrix.T.tocsr(), matrix.shape[1]
    total = np.empty((size, size))

    def fill(own: slice) -> None:
        part = (by_column[own] @ by_row[:, : own.stop]).toarray()
        total[: own.stop, own], total[own, : own.stop] = part.T, part

    list(in_parallel(fill, row_blocks(size, 1, -(-size // 4))[::-1]))
    return total


def gram(matrix: Matrix) -> Array:
    """The dense product M'M, by whichever of BLAS and a sparse product is quicker."""
    if not sparse.issparse(matrix):
        return matrix.T @ matrix
    rows, columns = matrix.shape
    if matrix.nnz <= DENSE_SHARE * rows * columns:
        return _sparse_gram(matrix)
    if rows * columns <= 2_100_000:
        return gram(matrix.toarray())
    matrix = matrix.tocsr()
    total = np.zeros((columns, columns))
    blocks = row_blocks(rows, columns, max(2_000_000, columns**2))
    for part in in_parallel(lambda block: gram(matrix[block].toarray()), blocks):
        total += part
    return total


def products_of(rows: Array) -> Array:
    """The sums of squares and products of 1 and these columns."""
    return gram(np.c_[np.ones(len(rows)), rows])


def sampled_product(matrix: Matrix, square: Array) -> Array:
    """M S' at the entries of a CSR matrix M alone, in the order of its data.

    A row needs only the block of S that its columns pick out. Like rows are padded to one length.
    """
    first, lengths = matrix.indptr, np.diff(matrix.indptr)
    left, groups = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)], []
    while left.size:
        longest = int(lengths[left[0]])
        rows = left[: 1 + 4_000_000 // longest**2]
        groups.append(rows[lengths[rows] > 0.8 * longest])
        left = left[groups[-1].size :]
    found, flat = np.empty(matrix.nnz + 1), square.ravel()

    def one(rows: Array) -> None:
        place = first[rows, None] + np.arange(lengths[rows[0]])
        place[place >= first[rows + 1, None]] = -1
        column, value = matrix.indices[place].astype(np.intp), matrix.data[place] * (place >= 0)
        for own in row_blocks(rows.size, place.shape[1] ** 2, 100_000):
            blocks = flat.take(column[own, :, None] * len(square) + column[own, None], mode="wrap")
            found[place[own]] = (blocks @ value[own, :, None])[..., 0]

    list(in_parallel(one, groups))
    return found[:-1]
