"""Fit simulated data, and print in Markdown how often the 95% intervals cover the truth."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from recovery_models import DESIGNS, SPARSE, SPARSE_SD
from replication import MISSED, generator, line, processes, repeat, study_parser

import glmmirt as gi

TARGET = (0.90, 0.99)
SPARSE_NAME = "sparse"
SPARSE_SEEDS = 10
SPARSE_TOLERANCE = 0.05
SPARSE_METHODS = {"mml": "`irt`", "laplace": "Plain Laplace"}
# The study's kinds of parameter, by those of `Fit.tidy`.
KINDS = {
    "fixed": "regression",
    "slope": "slope",
    "threshold": "threshold",
    "lower": "asymptote",
    "upper": "asymptote",
    "regression": "regression",
    "sd": "SD",
    "cor": "correlation",
}
ORDER = ["intercept", "slope", "threshold", "asymptote", "regression", "SD", "correlation"]
COVERAGE_HEADER = [
    "Model",
    "Persons x items",
    "Not converged",
    "Kind",
    "Intervals",
    "Coverage",
    "Mean bias",
    "On a boundary",
]
SPARSE_HEADER = [
    "Method",
    "Mean SD",
    "Range",
    f"Within {SPARSE_TOLERANCE} of {SPARSE_SD}",
    "Not converged",
]


@dataclass(frozen=True)
class Replication:
    """How one fit did: a row for each estimated parameter, or none if it was refused."""

    parameters: pd.DataFrame | None
    converged: bool


def replicate(name: str, number: int) -> Replication:
    sample = DESIGNS[name].sample(generator(name, number))
    try:
        fit = gi.irt(sample.formula, sample.data, progress=False, **sample.options)
    except gi.GlmmirtError as error:
        print(f"\n{name}, replication {number}: {error}", file=sys.stderr)
        return Replication(None, converged=False)
    return Replication(compare(fit.tidy(), fit.confint(), sample.truth), fit.converged)


def compare(tidy: pd.DataFrame, intervals: pd.DataFrame, truth: dict[str, float]) -> pd.DataFrame:
    """Set each estimate beside its true value. A missing interval does not cover."""
    tidy = tidy[~tidy["status"].isin(["held", "fixed"])]
    if unmatched := set(tidy.index) ^ set(truth):
        raise LookupError(f"The fit and the truth name different parameters: {sorted(unmatched)}")
    true = pd.Series(truth)[tidy.index]
    lower, upper = intervals.loc[tidy.index].to_numpy().T
    intercept = tidy.index.str.fullmatch(r"item\d+|\(Intercept\)")
    columns = {
        "kind": tidy["kind"].map(KINDS).mask(intercept, "intercept"),
        "error": tidy["estimate"] - true,
        "covered": (lower <= true) & (true <= upper),
        "boundary": tidy["status"].isin(["bound", "infinite"]),
    }
    return pd.DataFrame(columns)


def summarise(replications: Sequence[Replication]) -> pd.DataFrame:
    """For each kind of parameter: coverage and bias off the boundary, and the share on it."""
    tables = [each.parameters for each in replications if each.parameters is not None]
    if not tables:
        return pd.DataFrame()
    every = pd.concat(tables)
    inside = every[~every["boundary"]].groupby("kind")
    cells = pd.DataFrame(
        {
            "intervals": inside.size(),
            "coverage": inside["covered"].mean(),
            "bias": inside["error"].mean(),
            "boundary": every.groupby("kind")["boundary"].mean(),
        }
    )
    cells["met"] = cells["coverage"].between(*TARGET)
    return cells.loc[[kind for kind in ORDER if kind in cells.index]]


def coverage_rows(name: str, replications: Sequence[Replication]) -> list[list[str]]:
    design = DESIGNS[name]
    failed = sum(not each.converged for each in replications)
    lead = [f"`{name}`", f"{design.persons:,} x {design.items}", str(failed)]
    rows = [
        [
            cell.Index,
            f"{cell.intervals:,.0f}",
            f"{cell.coverage:.1%}" + ("" if cell.met else MISSED),
            f"{cell.bias:+.3f}",
            f"{cell.boundary:.1%}",
        ]
        for cell in summarise(replications).itertuples()
    ] or [["all", "0", "**missed**", "", ""]]
    return [(lead if k == 0 else [""] * len(lead)) + row for k, row in enumerate(rows)]


def sparse_estimates(name: str, number: int) -> list[tuple[float, bool]]:
    """For each method, the persons' SD and whether the fit converged."""
    sample = SPARSE.sample(generator(name, number))
    fits = (gi.irt(sample.formula, sample.data, method=m, progress=False) for m in SPARSE_METHODS)
    return [(fit.tidy().loc["sd(id)", "estimate"], fit.converged) for fit in fits]


def sparse_rows(seeds: Sequence[list[tuple[float, bool]]]) -> list[list[str]]:
    rows = []
    for label, fits in zip(SPARSE_METHODS.values(), zip(*seeds, strict=True), strict=True):
        sd, converged = np.array(fits).T
        close = "yes" if abs(sd.mean() - SPARSE_SD) <= SPARSE_TOLERANCE else "no"
        spread = f"{sd.min():.3f} to {sd.max():.3f}"
        rows.append([label, f"{sd.mean():.3f}", spread, close, str((converged == 0).sum())])
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    options = study_parser(__doc__, [*DESIGNS, SPARSE_NAME], 200).parse_args(arguments)
    with processes(options.jobs) as mapper:
        if names := [name for name in options.only if name in DESIGNS]:
            print(line(COVERAGE_HEADER, header=True))
            for name in names:
                replications = repeat(replicate, name, options.replications, mapper)
                print(*map(line, coverage_rows(name, replications)), sep="\n", flush=True)
            print()
        if SPARSE_NAME in options.only:
            seeds = min(SPARSE_SEEDS, options.replications)
            rows = sparse_rows(repeat(sparse_estimates, SPARSE_NAME, seeds, mapper))
            print(line(SPARSE_HEADER, header=True), *map(line, rows), sep="\n")


if __name__ == "__main__":
    main()
