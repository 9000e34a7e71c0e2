"""Time each public function on awkward data: at one size, at a tenth of the persons, and in peers.

Each size of each case runs in a process of its own.
"""

import argparse
import io
import json
import multiprocessing
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import environment
from wide_cases import CASES, Case, simulated

import glmmirt as gi

HERE = Path(__file__).parent
GROWTH, QUICK = 15, 0.25
PATIENCE = 2  # a peer is cut off at this many times glmmirt's seconds
NEEDED = ("fit", "save")  # by the later tasks
FROM_LONG = ["fit", "WLE, new data"]
COLD = ("report", "glmmirt fit", "glmmirt score")  # which a warm-up would not help

Seconds = dict[str, float]  # NaN for a task that is refused, and infinite for one that is cut off


def drawn(axes: Any) -> None:
    import matplotlib.pyplot as plt

    np.ravel(axes)[0].figure.savefig(io.BytesIO(), format="png")
    plt.close("all")


def command(*arguments: Any) -> None:
    subprocess.run([sys.executable, "-m", "glmmirt", *arguments], check=True, capture_output=True)


def tasks(case: Case, data: pd.DataFrame, folder: Path) -> dict[str, Callable[[], Any]]:
    """In order: the later ones use the fit and the files of the earlier."""
    fits, saved, csv = [], folder / "fit.json", folder / "data.csv"
    data.to_csv(csv, index=False)
    model = ["--model", case.model] if case.model else []
    trait: dict[str, Any] = {"trait": "theta[dimA]"} if case.traits > 1 else {}
    anchors = [f"q{k}" for k in range(5 * min(case.traits, 2))]

    return {
        "fit": lambda: fits.append(gi.irt(case.formula, data, case.model)),
        "summary": lambda: str(fits[0].summary()),
        "scores": lambda: fits[0].scores(),
        "MAP scores": lambda: fits[0].scores(method="MAP"),
        "WLE, new data": lambda: fits[0].scores(data, "WLE"),
        "ranef": lambda: fits[0].ranef(cond_sd=True),
        "predict": lambda: fits[0].predict(type="response"),
        "predict, new data": lambda: fits[0].predict(data),
        "residuals": lambda: fits[0].residuals(),
        "simulate": lambda: fits[0].simulate(seed=1),
        "plausible values": lambda: fits[0].plausible_values(seed=1),
        "reliability": lambda: fits[0].reliability(),
        "item_fit": lambda: fits[0].item_fit(),
        "person_fit": lambda: fits[0].person_fit(),
        "model_fit": lambda: fits[0].model_fit(),
        "dif": lambda: gi.dif(fits[0], "sex"),
        "dif, given anchors": lambda: gi.dif(fits[0], "sex", anchors=anchors),
        "bootstrap of 2": lambda: fits[0].confint(method="boot", nsim=2, seed=1),
        "save": lambda: fits[0].save(saved),
        "load": lambda: gi.load(saved),
        "plot": lambda: drawn(fits[0].plot.wright(**trait)),
        "report": lambda: fits[0].report(folder / "report.html"),
        "pandas.factorize of the ids": lambda: pd.factorize(data["id"]),
        "to_wide": lambda: gi.to_wide(data[["id", "item", "resp"]]),
        "read": lambda: gi.read(csv),
        "glmmirt fit": lambda: command("fit", csv, case.formula, *model),
        "glmmirt score": lambda: command("score", saved, csv),
    }


def out_of_time(*_: object) -> None:
    raise TimeoutError


def timed(work: dict[str, Callable[[], Any]], names: list[str], budget: int) -> Seconds:
    signal.signal(signal.SIGALRM, out_of_time)
    seconds = {}
    for name in (name for name in work if name in (*NEEDED, *names)):
        start = time.perf_counter()
        signal.alarm(budget * (name not in NEEDED))
        try:
            work[name]()
            seconds[name] = time.perf_counter() - start
        except gi.GlmmirtError:
            seconds[name] = np.nan
        except TimeoutError:
            seconds[name] = np.inf
        signal.alarm(0)
    return seconds


def measured(case: Case, names: list[str], folder: Path, options: argparse.Namespace) -> Seconds:
    """glmmirt's times, after a warm-up. Leaves the data and the fit in the folder."""
    warnings.simplefilter("ignore", gi.GlmmirtWarning)
    tiny = Case(200, 8)
    warm = tasks(tiny, simulated(tiny, 0), folder)
    names = names or list(warm)
    timed(warm, [name for name in names if name not in COLD], options.budget)
    return timed(tasks(case, simulated(case, options.seed), folder), names, options.budget)


def of_peers(case: Case, ours: Seconds, folder: Path, options: argparse.Namespace) -> pd.DataFrame:
    """Tasks x peers. They are given wide data, and pay for pandas' pivot in the tasks in which
    glmmirt is given the long frame."""
    gi.to_wide(gi.read(folder / "data.csv")).to_csv(folder / "wide.csv", index=False)
    gi.load(folder / "fit.json").item_params("slope-intercept").to_csv(folder / "items.csv")
    budgets = {k: PATIENCE * min(v, options.budget) + 0.1 for k, v in ours.items() if v > 0}
    (folder / "job.json").write_text(
        json.dumps({"model": case.model or "Rasch", "budgets": budgets})
    )
    programs = {
        "PyPI mirt": [options.peer_python, HERE / "wide_mirt.py"],
        "R": [options.rscript, HERE / "wide.R"],
    }
    found: dict[str, Seconds] = {}
    for peer in (own for own in options.peers if own in case.peers):
        output = subprocess.check_output([*programs[peer], folder], env=environment())
        for name, own in json.loads(output.splitlines()[-1]).items():
            found[name] = {task: np.inf if v is None else v for task, v in own.items()}
    table = pd.DataFrame(found)
    if "to_wide" in table.index:
        table.loc[table.index.intersection(FROM_LONG)] += table.loc["to_wide"].min()
    return table


def cell(large: float, small: float, peer: float, budget: int) -> str:
    if not np.isfinite(large):
        return "-" if np.isnan(large) else f"over {budget}"
    marks = [f"x{large / small:.0f}!"] if large > max(QUICK, GROWTH * small) else []
    if peer < PATIENCE * large:
        marks.append(f"{peer / large:.1f}" + "!" * (peer < large))
    return (
        f"{large:.2f}" + "*" * (peer >= PATIENCE * large) + f" ({', '.join(marks)})" * bool(marks)
    )


def column(case: Case, options: argparse.Namespace) -> dict[str, str]:
    spawn = multiprocessing.get_context("spawn")
    with spawn.Pool(1, maxtasksperchild=1) as pool, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large = pool.apply(measured, (case, options.tasks, folder, options))
        peers = of_peers(case, large, folder, options) if options.peers else pd.DataFrame()
        judged = ["fit", *(task for task in large if QUICK < large[task] < np.inf)]
        tenth = replace(case, persons=case.persons // 10)
        small = pool.apply(measured, (tenth, judged, folder, options))
    table = pd.DataFrame({"glmmirt": large, "a tenth": small}).join(peers)
    print(table.round(3).to_string(na_rep=""), file=sys.stderr)
    fastest = peers.min(axis=1).reindex(table.index)
    return {
        k: cell(large[k], small.get(k, np.inf), float(fastest[k]), options.budget) for k in large
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--budget", type=int, default=100, help="seconds for one task")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peers", nargs="+", choices=["PyPI mirt", "R"], default=[])
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--peer-python", default=sys.executable)
    options, table = parser.parse_args(), {}
    for name in options.only:
        print(f"\n{name}", file=sys.stderr)
        table[name] = column(CASES[name], options)
    print("| Task |", " | ".join(table), "|\n|---" + "|---:" * len(table) + "|")
    for task, row in pd.DataFrame(table).iterrows():
        print(f"| {task} |", " | ".join(row), "|")
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "from glmmirt import irt"], check=True)
    print(f"\nStarting Python and importing irt: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
