"""Print in Markdown how often each test rejects a true model, and a stated violation of it.

The data come from the equations in plain NumPy. Sizes, true values and violations were fixed
before any rate was computed. Do not tune them to a result.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from recovery_models import SLOPES, answers, correlated, halves, item_values, long, normal, schools
from replication import MISSED, count, generator, line, processes, repeat, study_parser

import glmmirt as gi
from glmmirt.analysis.mantel_haenszel import Strata

PERSONS, ITEMS, SCHOOL_SIZE = 2000, 20, 20
# Its slope is 1.4 and its intercept -0.05.
STUDIED = 9
LEVEL, MOST, LEAST_POWER = 0.05, 0.07, 0.80
NULL = "null"
HEADER = ["Test", "Null p-values", "Rejected", "Target", "Violation", "Power", "No p-value"]


def draw(rng: Generator, violation: str, impact: float) -> pd.DataFrame:
    """A 2PL with at most one violation. `impact` is the second group's mean."""
    d, a = item_values(ITEMS)
    group, studied = halves(PERSONS), np.arange(ITEMS) == STUDIED
    school, effect = schools(rng, PERSONS, SCHOOL_SIZE, 0.25)
    theta, lower = normal(rng, PERSONS) + impact * group, np.zeros(ITEMS)
    match violation:
        case "shift":
            d = d - 0.5 * group * studied
        case "slope":
            a = a * (1 - 0.5 * group * studied)
        case "shape":
            d, a, lower = np.where(studied, -3, d), np.where(studied, 3, a), 0.25 * studied
        case "traits":
            theta = correlated(rng, PERSONS, 0.8)[:, np.arange(ITEMS) % 2]
        case "schools":
            theta = theta + effect
        case "guessing":
            lower = lower + 0.2
    return long(answers(rng, d + a * theta, lower), g=np.array(["A", "B"])[group], school=school)


def fit(data: pd.DataFrame, trait: str = "(1 | id)") -> gi.Fit:
    return gi.irt(f"{SLOPES}; theta ~ {trait}", data, progress=False)


def dif_score(data: pd.DataFrame) -> pd.DataFrame:
    return gi.dif(fit(data), "g")


def dif_lr(data: pd.DataFrame) -> pd.DataFrame:
    anchors = [item for item in range(ITEMS) if item != STUDIED]
    return gi.dif(fit(data), "g", method="lr", anchors=anchors, items=[STUDIED], adjust=None)


def mantel_haenszel(data: pd.DataFrame) -> pd.DataFrame:
    """The `mh_p` of `gi.dif(purify=False)`, without the fits that its other columns need."""
    y = data["y"].to_numpy().reshape(PERSONS, ITEMS)
    group, total = halves(PERSONS).ravel(), np.unique(y.sum(1), return_inverse=True)[1]
    tests = [Strata(own, total, group, np.ones(PERSONS), 2).test() for own in y.T]
    return pd.DataFrame(tests, columns=["chi2", "p"])


def s_x2(data: pd.DataFrame) -> pd.DataFrame:
    return fit(data).item_fit()


def m2(data: pd.DataFrame) -> pd.DataFrame:
    return fit(data).model_fit().to_frame().T


def boundary(trait: str, data: pd.DataFrame) -> pd.DataFrame:
    return gi.anova(fit(data), fit(data, trait)).tail(1)


@dataclass(frozen=True)
class Row:
    """A column of p-values, and the violation that it should detect."""

    label: str
    violation: str
    column: str = "p"


@dataclass(frozen=True)
class Study:
    """`test` gives a table with one row, or with a row for each item."""

    test: Callable[[pd.DataFrame], pd.DataFrame]
    rows: Sequence[Row]
    impact: float = 0
    least: float = 0.03


def dif_rows(method: str) -> list[Row]:
    return [
        Row(f"DIF, {method}, joint", "shift"),
        Row(f"DIF, {method}, joint", "slope"),
        Row(f"DIF, {method}, uniform", "shift", "p_uniform"),
        Row(f"DIF, {method}, non-uniform", "slope", "p_nonuniform"),
    ]


STUDIES = {
    "dif_score": Study(dif_score, dif_rows("score"), impact=0.5),
    "dif_lr": Study(dif_lr, dif_rows("likelihood ratio"), impact=0.5),
    "mantel_haenszel": Study(mantel_haenszel, [Row("Mantel-Haenszel", "shift")]),
    "s_x2": Study(s_x2, [Row("S-X2", "shape")]),
    "m2": Study(m2, [Row("M2", "traits")]),
    "variance": Study(
        partial(boundary, "(1 | school/id)"), [Row("School variance", "schools")], least=0.02
    ),
    "asymptote": Study(
        partial(boundary, "(1 | id); lower ~ 1"), [Row("Lower asymptote", "guessing")], least=0.02
    ),
}


def replicate(case: str, number: int) -> pd.DataFrame:
    """The p-values of one data set, for a case "study/violation". A refusal gives missing ones."""
    name, violation = case.split("/")
    study = STUDIES[name]
    columns = sorted({row.column for row in study.rows})
    try:
        p = study.test(draw(generator(case, number), violation, study.impact))[columns]
    except gi.GlmmirtError as error:
        print(f"\n{case}, replication {number}: {error}", file=sys.stderr)
        return pd.DataFrame(np.nan, [0], columns)
    return p if violation == NULL or len(p) == 1 else p.iloc[[STUDIED]]


def cells(row: Row, least: float, null: pd.Series, violated: pd.Series) -> list[str]:
    """A missing p-value is left out of the null rate, and counts against the power."""
    size, power = (null.dropna() < LEVEL).mean(), (violated < LEVEL).mean()
    return [
        row.label,
        f"{null.count():,}",
        f"{size:.1%}" + ("" if least <= size <= MOST else MISSED),
        f"{least:.0%} to {MOST:.0%}",
        f"`{row.violation}`",
        f"{power:.1%}" + ("" if power >= LEAST_POWER else MISSED),
        str(null.isna().sum() + violated.isna().sum()),
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = study_parser(__doc__, list(STUDIES), 1000)
    parser.add_argument(
        "--power-replications", type=count, default=200, help="data sets a violation (default: 200)"
    )
    options = parser.parse_args(arguments)
    print(line(HEADER, header=True))
    with processes(options.jobs) as mapper:
        for name in options.only:
            study = STUDIES[name]
            times = {NULL: options.replications}
            times |= {row.violation: options.power_replications for row in study.rows}
            p = {
                case: pd.concat(repeat(replicate, f"{name}/{case}", n, mapper)).astype(float)
                for case, n in times.items()
            }
            for row in study.rows:
                null, violated = p[NULL][row.column], p[row.violation][row.column]
                print(line(cells(row, study.least, null, violated)), flush=True)


if __name__ == "__main__":
    main()
