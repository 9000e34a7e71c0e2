"""Time one glmmirt fit with standard errors, and print one line of JSON as the peers do.

Usage: python time_glmmirt.py CSV FORMULA [MODEL]. With a model it calls irt, and otherwise glmer.
"""

import json
import sys
import time
from importlib.metadata import version

import pandas as pd

import glmmirt as gi


def fit_with_errors(formula: str, data: pd.DataFrame, model: str | None) -> float:
    fit = gi.irt(formula, data, model=model) if model else gi.glmer(formula, data)
    fit.vcov()
    return float(fit.loglik)


def main(path: str, formula: str, model: str | None = None) -> None:
    data = pd.read_csv(path)
    warm_up = gi.datasets.simulated_exam(persons=200, items=10)
    fit_with_errors("resp ~ -1 + item + (1|id)", warm_up, "2PL" if model else None)

    start = time.perf_counter()
    loglik = fit_with_errors(formula, data, model)
    seconds = time.perf_counter() - start
    print(json.dumps({"version": version("glmmirt"), "seconds": seconds, "loglik": loglik}))


if __name__ == "__main__":
    main(*sys.argv[1:])
