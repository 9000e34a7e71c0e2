"""The parts of a printed fit that describe a sampled posterior."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from glmmirt.results.blocks import Grid
from glmmirt.results.formatting import with_decimals
from glmmirt.results.posterior import Posterior

# Each column of `tidy()`, with its heading and decimals.
COLUMNS = {
    "estimate": ("Mean", 3),
    "se": ("SD", 3),
    "lower": ("2.5%", 3),
    "upper": ("97.5%", 3),
    "r_hat": ("R-hat", 3),
    "ess_bulk": ("Bulk ESS", 0),
    "ess_tail": ("Tail ESS", 0),
}


def sampling_facts(posterior: Posterior) -> Iterator[tuple[str, str]]:
    """How well the chains did. The priors are among the estimator's notes."""
    record, found = posterior.record, posterior.convergence
    chains, length = record.diverging.shape
    verdict = [f"{chains} x {length:,} after tuning", f"{record.diverging.sum():,} divergences"]
    if np.isfinite(found["r_hat"]).any():
        verdict.append(f"largest R-hat {np.nanmax(found['r_hat']):.3f}")
    if np.isfinite(found["ess_bulk"]).any():
        verdict.append(f"least bulk ESS {np.nanmin(found['ess_bulk']):,.0f}")
    yield "Draws", ", ".join(verdict)


def posterior_grid(table: pd.DataFrame) -> Grid:
    """Rows of `tidy()`. One that does not vary has its status in place of an SD."""
    columns = [
        [text.replace("NaN", "") for text in with_decimals(table[key], decimals)]
        for key, (_, decimals) in COLUMNS.items()
    ]
    status = table["status"].where(table["se"].isna(), "")
    rows = [list(row) for row in zip(table.index, *columns, status, strict=True)]
    header = ["", *(heading for heading, _ in COLUMNS.values()), ""]
    return Grid(header, rows, "<" + ">" * len(COLUMNS) + "<")
