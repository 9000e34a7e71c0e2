"""What was estimated from the answers that are being checked, and so costs degrees of freedom."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix
from glmmirt.measurement.sitting import Sitting


@dataclass(frozen=True)
class Estimated:
    """A sitting's derivatives, with a column for each estimated parameter."""

    channels: Matrix  # offset, extras and slopes, each over the cells
    mean: Matrix
    covariance: Matrix
    density: Array  # the estimated positions in the shape's `phi`

    @classmethod
    def nothing(cls, sitting: Sitting) -> Estimated:
        """Parameters that are known."""
        items = sitting.items
        channels = items.offset.size + items.extras.size + items.slopes.size
        sizes = channels, sitting.mean.size, sitting.covariance.size
        first, second, third = (sparse.csr_array((size, 0)) for size in sizes)
        return cls(first, second, third, np.zeros(0, np.intp))

    @property
    def of_population(self) -> Array:
        """Which parameters move a mean or a covariance."""
        return _moving(self.mean) | _moving(self.covariance)

    def of_cells(self, sitting: Sitting, cells: Array) -> Matrix:
        """The rows of `channels` for these cells, channel by channel."""
        starts = np.arange(0, self.channels.shape[0], sitting.item.size)
        return self.channels[(starts[:, None] + cells).ravel()]

    def count(self) -> int:
        """The number of parameters that the distribution of the answers depends on."""
        parts = [sparse.csr_array(part) for part in (self.channels, self.mean, self.covariance)]
        whole = sparse.vstack(parts)
        return int(_ranks(whole, np.zeros(whole.shape[0], np.intp), 1)[0]) + self.density.size

    def by_item(self, sitting: Sitting) -> Array:
        """Each item's number of parameters, plus one if the traits' covariance is estimated.

        mirt charges every item for every variance and correlation, which with many traits takes
        more degrees of freedom than a table can lose.
        """
        owner = np.resize(sitting.item, self.channels.shape[0])
        ranks = _ranks(self.channels, owner, len(sitting.labels.items))
        return ranks + int(_moving(self.covariance).any())


def charged(parameters: Array | int, used: Array | float, everyone: Array | float) -> Array:
    """The degrees of freedom that estimates take from a table of only some of their persons.

    They follow those persons' answers in proportion to the persons' share.
    """
    return np.rint(parameters * (used / np.maximum(everyone, 1e-300)))


def _moving(jacobian: Matrix) -> Array:
    return np.asarray(abs(jacobian).sum(0)).ravel() > 0


def _ranks(jacobian: Matrix, owner: Array, count: int) -> Array:
    """The rank of the rows of each owner, all at once.

    Each gets a copy of the columns that it uses, so their cosines form a block for each.
    """
    entries, width = sparse.coo_array(jacobian), max(jacobian.shape[1], 1)
    entries.eliminate_zeros()
    keys, column = np.unique(owner[entries.row] * width + entries.col, return_inverse=True)
    value = entries.data / np.sqrt(np.bincount(column, entries.data**2))[column]
    apart = sparse.csc_array((value, (entries.row, column)), (owner.size, keys.size))
    cosines, block = (apart.T @ apart).tocoo(), keys // width
    place = np.arange(keys.size) - np.searchsorted(block, block)
    blocks = np.zeros((count, *[place.max(initial=0) + 1] * 2))
    blocks[block[cosines.row], place[cosines.row], place[cosines.col]] = cosines.data
    return (np.linalg.eigvalsh(blocks) > 1e-12).sum(1)
