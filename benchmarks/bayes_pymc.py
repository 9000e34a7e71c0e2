"""The peer of bayes.py: PyMC and nutpie, with a parameter for each person.

Usage: python bayes_pymc.py DATA MODEL DRAWS TUNE BUDGET. The last line of output is JSON.
"""

import json
import sys
import time

import arviz as az
import numpy as np
import nutpie  # type: ignore[import-untyped]
import pandas as pd
import pymc as pm  # type: ignore[import-not-found]


def build(y: np.ndarray, name: str) -> pm.Model:
    """The model with glmmirt's default priors, on persons x items."""
    persons, items = y.shape
    with pm.Model() as model:
        easiness = pm.Normal("easiness", 0, 5, shape=items)
        if name == "Rasch":
            slope = pm.HalfNormal("slope", 3, shape=1)
        else:
            slope = pm.Normal("slope", 0, 2.5, shape=items)
        theta = pm.Normal("theta", 0, 1, shape=(persons, 1))
        pm.Bernoulli("y", logit_p=easiness + theta * slope, observed=y)
    return model


def main() -> None:
    path, name, draws, tune, budget = sys.argv[1:]
    y = pd.read_csv(path).pivot(index="id", columns="item", values="rating").to_numpy()
    compiled = nutpie.compile_pymc_model(build(y, name))
    started = time.perf_counter()
    running = nutpie.sample(
        compiled,
        draws=int(draws),
        tune=int(tune),
        chains=4,
        seed=1,
        progress_bar=False,
        save_warmup=False,
        blocking=False,
    )
    try:
        posterior = running.wait(timeout=float(budget)).posterior
    except TimeoutError:
        running.cancel()
        print(json.dumps({"seconds": None}))
        return
    seconds = time.perf_counter() - started
    slope = posterior["slope"].to_numpy()
    slope = slope * np.sign(slope.sum(2, keepdims=True))  # a chain may find the trait turned over
    x = np.concatenate([posterior["easiness"].to_numpy(), slope], axis=2)
    ess = min(az.ess(x[..., j]) for j in range(x.shape[2]))
    print(json.dumps({"seconds": seconds, "ess": ess, "means": x.mean((0, 1)).tolist()}))


if __name__ == "__main__":
    main()
