"""Time scores, fit statistics and a DIF screen beside R mirt's, and print a Markdown table."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recovery_models import SLOPES, TRAIT, Array, answers, halves, item_values, long, normal
from replication import MISSED, count, generator, line
from timing import environment

import glmmirt as gi

ITEMS, ANCHORS, COMPARED = 40, 8, 200
WITH_DIF = [14, 24]
REPEATS, LEAST_RATIO = 3, 10
HEADER = ["Task", "glmmirt (s)", "R mirt (s)", "Ratio", "Largest difference", "Agree"]


@dataclass(frozen=True)
class Task:
    """`run` gives the numbers that are compared with mirt's, to within `tolerance`."""

    run: Callable[[gi.Fit], Any]
    tolerance: float


def scores(method: str, fit: gi.Fit) -> Array:
    # mirt defines the WLE's error differently, by observed curvature.
    columns = ["theta"] if method == "WLE" else ["theta", "se"]
    return fit.scores(method=method)[columns].to_numpy()[:COMPARED].ravel("F")


TASKS = {
    **{method: Task(partial(scores, method), 1e-3) for method in ("EAP", "MAP", "ML", "WLE")},
    "S-X2": Task(lambda fit: fit.item_fit(statistics="s_x2")["s_x2"], 0.05),
    "M2": Task(lambda fit: fit.model_fit()["m2"], 0.05),
    # The two programs use different tests, so only their verdicts can agree.
    "DIF": Task(lambda fit: gi.dif(fit, "g")["p_adjusted"] < 0.01, 0),
}


def draw(persons: int) -> pd.DataFrame:
    """A 2PL whose second group is 0.5 more able, and finds two items a logit harder."""
    rng, (d, a), group = generator("measurement", 0), item_values(ITEMS), halves(persons)
    shift = group * np.isin(np.arange(ITEMS), WITH_DIF)
    y = answers(rng, d - shift + a * (normal(rng, persons) + 0.5 * group))
    return long(y, g=np.array(["A", "B"])[group])


def fitted(data: pd.DataFrame) -> gi.Fit:
    return gi.irt(SLOPES + TRAIT, data, progress=False)


def time_glmmirt(task: Task, data: pd.DataFrame) -> tuple[float, Array]:
    """The median time, each on a new fit so that nothing cached is reused, and the answer."""
    seconds = []
    for _ in range(REPEATS):
        fit = fitted(data)
        started = time.perf_counter()
        answer = task.run(fit)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), np.asarray(answer, float)


def time_mirt(data: pd.DataFrame, options: argparse.Namespace) -> dict[str, Any]:
    wide = data.pivot(index="id", columns="item", values="y").add_prefix("q")
    with tempfile.TemporaryDirectory() as folder:
        wide.assign(g=data.groupby("id")["g"].first()).to_csv(f"{folder}/answers.csv", index=False)
        fitted(data).item_params("slope-intercept").to_csv(f"{folder}/items.csv")
        script = Path(__file__).with_suffix(".R")
        arguments = [script, folder, options.budget, COMPARED, ANCHORS, *options.only]
        try:
            subprocess.run([options.rscript, *map(str, arguments)], check=True, env=environment())
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"R mirt failed: {error}")
        return json.loads(Path(folder, "mirt.json").read_text("utf-8"))


def difference(ours: Array, theirs: Any) -> float:
    """The largest one. An infinite score, or its error, must be not finite in both."""
    theirs = np.asarray(theirs, float)
    finite = np.isfinite(ours)
    if (finite != np.isfinite(theirs)).any():
        return np.inf
    return float(np.abs(ours[finite] - theirs[finite]).max())


def cells(name: str, seconds: float, answer: Array, mirt: dict, budget: float) -> list[str]:
    over, theirs = ("", mirt["seconds"]) if "seconds" in mirt else ("over ", budget)
    ratio = theirs / seconds
    verdict = "" if ratio >= LEAST_RATIO or over else MISSED
    timed = [name, f"{seconds:.3f}", f"{over}{theirs:.2f}", f"{over}{ratio:,.1f}{verdict}"]
    if "answer" not in mirt:
        return [*timed, "", "not compared"]
    gap = difference(answer, mirt["answer"])
    return [*timed, f"{gap:.1g}", "yes" if gap <= TASKS[name].tolerance else "no"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add, names = parser.add_argument, list(TASKS)
    add("--persons", type=count, default=20_000, help="default: 20000")
    add("--budget", type=count, default=40, help="mirt's seconds for each task (default: 40)")
    add("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--rscript", default="Rscript", help="the Rscript that has mirt and jsonlite")
    options = parser.parse_args()
    if options.persons < COMPARED:
        parser.error(f"--persons must be at least {COMPARED}")

    data = draw(options.persons)
    ours = {name: time_glmmirt(TASKS[name], data) for name in options.only}
    mirt = time_mirt(data, options)
    rows = [cells(name, *ours[name], dict(mirt["tasks"][name]), options.budget) for name in ours]
    print(f"2PL of {options.persons:,} x {ITEMS}; R mirt {mirt['version']}\n")
    print(line(HEADER, header=True), *map(line, rows), sep="\n")
    return int(any(row[-1] == "no" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
