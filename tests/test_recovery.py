"""The recovery study runs, and counts coverage as its page says."""

import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SLOW = {"lltm_error", "random_slopes", "3pl_regression_schools_random_items"}


@pytest.fixture
def recovery(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[1] / "benchmarks")
    return importlib.import_module("recovery")


def test_quick_rows_recover_their_truth(recovery):
    for name in sorted(recovery.DESIGNS.keys() - SLOW):
        replications = [recovery.replicate(name, number) for number in range(2)]
        assert all(each.converged for each in replications), name
        parameters = pd.concat(each.parameters for each in replications)
        assert parameters["kind"].isin(recovery.ORDER).all(), name
        assert parameters["covered"].mean() > 0.6, name
        assert parameters["error"].abs().mean() < 0.2, name


def test_boundaries_are_left_out_and_missing_intervals_miss(recovery):
    status = ["free", "free", "unidentified", "bound", "held"]
    tidy = pd.DataFrame(
        {"kind": "sd", "estimate": [1.1, 1.5, 1.3, 0, 1], "status": status}, list("abcde")
    )
    intervals = pd.DataFrame([[0.9, 1.3], [1.2, 1.8], *[[np.nan] * 2] * 3], tidy.index)
    parameters = recovery.compare(tidy, intervals, dict.fromkeys("abcd", 1.0))
    replications = [recovery.Replication(parameters, True), recovery.Replication(None, False)]
    (row,) = recovery.coverage_rows("rasch", replications)
    assert row[2:] == ["1", "SD", "3", "33.3% **missed**", "+0.300", "25.0%"]
    with pytest.raises(LookupError, match="'d'"):
        recovery.compare(tidy, intervals, dict.fromkeys("abc", 1.0))


def test_the_command_prints_the_same_table_in_any_number_of_processes(recovery, capsys):
    printed = []
    for jobs in "12":
        recovery.main(["--only", "rasch", "--replications", "2", "--jobs", jobs])
        printed.append(capsys.readouterr())
    assert printed[0].out == printed[1].out
    assert "| `rasch` | 1,000 x 8 | 0 | intercept | 16 |" in printed[0].out
    assert "rasch: 1 of 2" in printed[0].err
