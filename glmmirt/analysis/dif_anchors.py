"""Purification: set the flagged items free, test all again, and stop when a set comes back."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from glmmirt.arrays import Array

MOST_ROUNDS = 20

Screen = Callable[[Array], tuple[Array, Array]]  # from free items to flags and their strengths


def purified(screen: Screen, blocks: Array) -> tuple[Array, str]:
    """The items that are no anchors, and how the search ended.

    `blocks` is -1 for items that cannot be anchors, and otherwise alike for items of the same
    traits. A quarter of each block, and at least two, stay anchors: those of the weakest evidence.
    """
    seen = [np.zeros(blocks.size, bool)]
    for _ in range(MOST_ROUNDS):
        flagged, strength = screen(seen[-1])
        free = flagged.copy()
        for block in np.unique(blocks[blocks >= 0]):
            own = np.flatnonzero(blocks == block)
            weakest = own[np.lexsort((strength[own], flagged[own]))]
            free[weakest[: max(2, -(-own.size // 4))]] = False
        for start, earlier in enumerate(seen):
            if np.array_equal(free, earlier):
                if start < len(seen) - 1:
                    # A clean item set free costs a little power; an anchor with DIF costs bias.
                    return max(seen[start:], key=np.count_nonzero), "cycle"
                return free, "converged" if np.array_equal(free, flagged) else "fewest anchors"
        seen.append(free)
    return seen[-1], "most rounds"
