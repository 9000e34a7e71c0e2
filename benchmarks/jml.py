"""Time method="jml" beside TAM's tam.jml on a simulated Rasch test, and compare the difficulties.

Each starts from its own layout of the data in memory, after a small fit to warm up.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from timing import environment

import glmmirt as gi

AGREEMENT = 5e-3


def simulated(persons: int, items: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    p = special.expit(rng.normal(size=(persons, 1)) - np.linspace(-2, 2, items))
    return pd.DataFrame(rng.binomial(1, p)).rename(columns="q{:03}".format)


def ours(wide: pd.DataFrame) -> tuple[float, np.ndarray]:
    data, start = gi.to_long(wide), time.perf_counter()
    fit = gi.irt("resp ~ 0 + item + (1|id)", data, method="jml", progress=False)
    difficulties = fit.item_params()["b"].to_numpy()
    return time.perf_counter() - start, difficulties


def tam(wide: pd.DataFrame, rscript: str, budget: float) -> tuple[float, np.ndarray | None]:
    """The seconds and the difficulties, or the budget and None if TAM was cut off."""
    with tempfile.TemporaryDirectory() as folder:
        wide.to_csv(path := Path(folder) / "responses.csv", index=False)
        command = [rscript, str(Path(__file__).with_suffix(".R")), str(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as r:
            assert r.stdout is not None
            if "started\n" not in r.stdout:
                sys.exit("TAM did not start.")
            try:
                if r.wait(budget):
                    sys.exit("TAM failed.")
            except subprocess.TimeoutExpired:
                r.kill()
                return budget, None
            seconds, *difficulties = map(float, r.stdout.readlines()[-1].split())
    return seconds, np.array(difficulties)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=20_000)
    parser.add_argument("--items", type=int, default=40)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--budget", type=float, default=45, help="seconds allowed to TAM")
    options = parser.parse_args()

    wide = simulated(options.persons, options.items)
    ours(wide[:200])
    runs = [ours(wide) for _ in range(3)]
    seconds = statistics.median(run[0] for run in runs)
    theirs, difficulties = tam(wide, options.rscript, options.budget)
    over = "over " * (difficulties is None)
    print(f"Rasch, {options.persons:,} x {options.items}")
    print(f"glmmirt {seconds:.3f} s, TAM {over}{theirs:.3f} s, ratio {over}{theirs / seconds:.1f}")
    if difficulties is not None:
        gap = np.abs(difficulties - runs[0][1]).max()
        print(f"largest difference in a difficulty: {gap:.1e}")
        if not gap < AGREEMENT:
            sys.exit("The answers disagree.")


if __name__ == "__main__":
    main()
