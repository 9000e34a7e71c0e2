"""PyPI mirt's side of wide.py. Its argument is a folder with wide.csv and job.json.

Each task runs in a process of its own, after a warm-up, so that it can be cut off anywhere.
"""

import io
import json
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import mirt
import numpy as np
import pandas as pd

FORK = multiprocessing.get_context("fork")
# These rest on its grid, and count only where its EAP errors are within a fifth of the MAP's.
ON_GRID = {"fit", "scores", "reliability", "item_fit", "person_fit", "bootstrap of 2", "plot"}


def tasks(
    y: np.ndarray, sex: np.ndarray, model: str, fit: Any, modes: np.ndarray
) -> dict[str, Callable[[], Any]]:
    def theta(method: str = "EAP") -> np.ndarray:
        return mirt.fscores(fit, y, method).theta

    def reliability() -> Any:
        scores = mirt.fscores(fit, y)
        both = scores.theta, "posterior_variance", scores.standard_error
        return mirt.marginal_rxx(fit), mirt.empirical_rxx(fit.model, *both)

    def plot() -> None:
        mirt.plot_person_item_map(fit, theta()).figure.savefig(io.BytesIO(), format="png")
        plt.close("all")

    squares = ["infit", "outfit"]
    return {
        "fit": lambda: mirt.fit_mirt(y, model),
        "scores": theta,
        "MAP scores": lambda: theta("MAP"),
        "WLE, new data": lambda: theta("WLE"),
        "predict": lambda: mirt.probtrace(fit.model, modes),
        "residuals": lambda: mirt.residuals(fit.model, y, modes, "deviance"),
        "simulate": lambda: mirt.simdata(fit, len(y), seed=1),
        "plausible values": lambda: mirt.generate_plausible_values(fit, y, 10, "mcmc", seed=1),
        "reliability": reliability,
        "item_fit": lambda: mirt.itemfit(fit, y, [*squares, "X2", *["S_X2"] * bool(y.min() >= 0)]),
        "person_fit": lambda: mirt.personfit(fit, y, statistics=[*squares, "lz"]),
        "model_fit": lambda: mirt.compute_fit_indices(fit, y),
        "dif": lambda: mirt.dif(y, sex, model),
        "dif, given anchors": lambda: mirt.dif(y, sex, model, anchors=range(5)),
        "bootstrap of 2": lambda: mirt.parametric_bootstrap(fit, 2, len(y), seed=1),
        "plot": plot,
    }


def apart(work: Callable[[Connection], None], budget: float | None) -> Any:
    """What `work` sends second, or None if that comes over `budget` seconds after the first."""
    ours, theirs = FORK.Pipe()
    process = FORK.Process(target=work, args=(theirs,))
    process.start()
    theirs.close()
    ours.recv()
    found = ours.recv() if ours.poll(budget) else None
    process.kill()
    process.join()
    return found


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    job, wide = json.loads((folder / "job.json").read_text()), pd.read_csv(folder / "wide.csv")
    y, sex = wide.filter(regex=r"^q\d").fillna(-1).to_numpy(int), wide["sex"].to_numpy(str)
    model, few = job["model"].replace("Rasch", "1PL"), y[:200, :8]

    def fitted(pipe: Connection) -> None:
        pipe.send(None)
        fits = [(mirt.fit_mirt(own, model, compute_standard_errors=False), own) for own in (few, y)]
        errors = [mirt.fscores(fits[1][0], y[:200], own).standard_error for own in ("EAP", "MAP")]
        accurate = np.median(np.abs(errors[0] / errors[1] - 1)) < 0.2
        pipe.send([accurate, *((fit, mirt.fscores(fit, own).theta) for fit, own in fits)])

    accurate, small, large = apart(fitted, None)
    warm, timed = tasks(few, sex[: len(few)], model, *small), tasks(y, sex, model, *large)
    seconds = {}
    for name in (timed.keys() & job["budgets"].keys()) - (set() if accurate else ON_GRID):

        def run(pipe: Connection, name: str = name) -> None:
            warm[name]()
            pipe.send(None)
            start = time.perf_counter()
            timed[name]()
            pipe.send(time.perf_counter() - start)

        try:
            seconds[name] = apart(run, job["budgets"][name])
        except EOFError:
            print(f"PyPI mirt failed at {name}", file=sys.stderr)
    long, start = pd.read_csv(folder / "data.csv"), time.perf_counter()
    long.pivot(index="id", columns="item", values="resp")
    seconds["to_wide"] = time.perf_counter() - start
    print(json.dumps({"PyPI mirt": seconds}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
