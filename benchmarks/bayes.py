"""The least bulk ESS a second on HCI: method="bayes" against PyMC with a parameter for each person.

Both run nutpie's NUTS with the same priors, chains, draws and tuning. The ESS is the least over
the items' parameters and the SD. glmmirt's time is that of the whole call, on one core; PyMC's
leaves out its compilation, and it has every core.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
from timing import environment

import glmmirt as gi
from glmmirt.extras import need

HERE = Path(__file__).resolve().parent
TARGETS = {"Rasch": 10, "2PL": 5}


def ours(data: pd.DataFrame, model: str, args: argparse.Namespace) -> tuple[float, np.ndarray]:
    """The seconds, and the draws."""
    control = {"draws": args.draws, "tune": args.tune, "seed": 1}
    started = time.perf_counter()
    fit = gi.irt(
        "rating ~ 0 + item + (1 | id)", data, model, method="bayes", control=control, progress=False
    )
    return time.perf_counter() - started, fit._solution.estimate.detail.x


def peer(model: str, args: argparse.Namespace) -> dict:
    script = [HERE / "bayes_pymc.py", args.data, model, args.draws, args.tune, args.budget]
    command = [args.peer_python, *map(str, script)]
    run = subprocess.run(command, env=environment(), capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(f"PyMC failed: {run.stderr[-2000:]}")
    return json.loads(run.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=HERE.parents[1] / "shared" / "data" / "hci_long.csv")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with PyMC")
    parser.add_argument("--budget", type=float, default=50, help="seconds for each PyMC run")
    parser.add_argument("--models", nargs="+", default=list(TARGETS), choices=list(TARGETS))
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--tune", type=int, default=300)
    args = parser.parse_args()
    need("nutpie", "bayes")  # imported before the clock starts, as it is for the peer
    data, agreed = pd.read_csv(args.data), True
    for model in args.models:
        seconds, x = ours(data, model, args)
        ess = min(az.ess(x[..., j]) for j in range(x.shape[2]))
        print(f"{model}: glmmirt {seconds:.1f} s, ESS {ess:,.0f}, {ess / seconds:,.0f} a second")
        other = peer(model, args)
        if other["seconds"] is None:
            draws = x.shape[0] * x.shape[1]
            most = draws * np.log10(draws) / args.budget  # ArviZ reports no higher ESS
            print(f"  PyMC cut off at {args.budget:g} s; ratio over {ess / seconds / most:.1f}")
            continue
        rate = other["ess"] / other["seconds"]
        print(f"  PyMC {other['seconds']:.1f} s, ESS {other['ess']:,.0f}, {rate:,.0f} a second")
        gap = (np.abs(x.mean((0, 1)) - other["means"]) / x.std((0, 1))).max()
        agreed &= gap < 4 * np.sqrt(1 / ess + 1 / other["ess"])
        print(
            f"  ratio {ess / seconds / rate:.1f} (target {TARGETS[model]}); "
            f"the means differ by at most {gap:.3f} posterior SDs",
            flush=True,
        )
    if not agreed:
        sys.exit("The posterior means differ by more than their Monte Carlo errors allow.")


if __name__ == "__main__":
    main()
