"""The distribution of a total score, by the recursion of Lord and Wingersky.

With f_j(s) the probability that the first j items add up to s,

    f_j(s) = sum_k f_{j-1}(s - k) P_j(k),    f_0(0) = 1.
"""

from __future__ import annotations

import numpy as np

from glmmirt.arrays import Array


def summed_scores(probabilities: Array) -> Array:
    """Categories x items x nodes -> totals x nodes.

    The totals run from 0 to items * (categories - 1); those out of reach have probability 0.

    Examples
    --------
    >>> summed_scores(np.full((2, 2, 1), 0.5)).ravel().tolist()
    [0.25, 0.5, 0.25]
    """
    categories, items, *nodes = probabilities.shape
    totals = np.zeros((items * (categories - 1) + 1, *nodes), probabilities.dtype)
    totals[0] = 1
    for j in range(items):
        reached = j * (categories - 1) + 1
        before = totals[:reached].copy()
        totals[:reached] *= probabilities[0, j]
        for k in range(1, categories):
            totals[k : k + reached] += before * probabilities[k, j]
    return totals
