"""The record of a sampled posterior."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Draws:
    """The draws that are kept after tuning.

    Attributes:
        x: Chains x draws x free parameters, on the scale of `Estimate.x`.
        effects: Chains x draws x the effects b of the outer terms, term after term
            in the order of `path.outer`, each units x columns flattened. The last
            axis is empty where there are none.
        diverging: Chains x draws: whether the transition diverged.
        seconds: The time that tuning and sampling took.
        priors: The priors as lines of text, the defaults included.
    """

    x: NDArray[np.float64]
    effects: NDArray[np.float64]
    diverging: NDArray[np.bool_]
    seconds: float
    priors: tuple[str, ...]
