"""Time conditional maximum likelihood beside eRm, on one simulated Rasch test.

Both times include standard errors and exclude reading the data. Ours starts from long data, and
includes the second stage that describes the population.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import environment

import glmmirt as gi

TARGET = 10


def simulate(persons: int, items: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    eta = rng.normal(size=(persons, 1)) - np.linspace(-2, 2, items)
    return pd.DataFrame((rng.logistic(size=eta.shape) < eta).astype(int)).add_prefix("q")


def run_erm(wide: pd.DataFrame, rscript: str, budget: float) -> dict | None:
    """eRm's answer, or None if the fit alone outlasts the budget."""
    with tempfile.TemporaryDirectory() as folder:
        wide.to_csv(path := Path(folder, "responses.csv"), index=False)
        command = [rscript, str(Path(__file__).with_suffix(".R")), str(path)]
        with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as r:
            assert r.stdout is not None
            r.stdout.readline()  # the data are read
            try:
                status = r.wait(budget)
            except subprocess.TimeoutExpired:
                r.kill()
                return None
            if status:
                raise SystemExit("eRm failed.")
            return json.loads(r.stdout.readlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=20_000)
    parser.add_argument("--items", type=int, default=40)
    parser.add_argument("--rscript", default="Rscript", help="an R with eRm and jsonlite")
    parser.add_argument("--budget", type=float, default=45, help="seconds allowed to eRm")
    options = parser.parse_args()

    wide = simulate(options.persons, options.items)
    data = gi.to_long(wide)
    start = time.perf_counter()
    fit = gi.irt("resp ~ 0 + item + (1|id)", data, method="cml", progress=False)
    ours = time.perf_counter() - start
    print(f"{options.persons:,} x {options.items}: glmmirt {ours:.3f} s")

    peer = run_erm(wide, options.rscript, options.budget)
    if peer is None:
        print(f"eRm > {options.budget:g} s, ratio > {options.budget / ours:.1f}; not compared")
        return
    print(f"eRm {peer['seconds']:.3f} s, ratio {peer['seconds'] / ours:.1f} (target {TARGET})")
    gain = fit.loglik - peer["loglik"]
    gap = np.abs(fit.item_params()["b"] + peer["beta"]).max()
    print(f"log-likelihood less eRm's {gain:.2g}; largest difference in an item {gap:.2g}")
    if max(abs(gain), gap) > 1e-3:
        raise SystemExit("The answers differ by more than 1e-3.")


if __name__ == "__main__":
    main()
