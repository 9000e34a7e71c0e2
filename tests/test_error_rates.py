"""The study of error rates runs, and counts rejections as its page says."""

import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[1] / "benchmarks")
    return importlib.import_module("error_rates")


def test_every_test_detects_its_violation(study, capsys):
    study.main(["--replications", "1", "--power-replications", "1"])
    rows = capsys.readouterr().out.splitlines()[2:]
    assert len(rows) == sum(len(each.rows) for each in study.STUDIES.values())
    assert all(row.endswith("| 100.0% | 0 |") for row in rows)


def test_missing_p_values_are_counted_and_cost_power(study):
    null, violated = pd.Series([0.01, np.nan, *[0.5] * 19]), pd.Series([0.01, np.nan])
    cells = study.cells(study.Row("M2", "traits"), 0.03, null, violated)
    assert cells == ["M2", "20", "5.0%", "3% to 7%", "`traits`", "50.0% **missed**", "2"]


def test_mantel_haenszel_is_that_of_dif(study):
    data = study.draw(np.random.default_rng(1), "shift", 0)
    expected = study.gi.dif(study.fit(data), "g", purify=False, adjust=None)["mh_p"]
    np.testing.assert_allclose(study.mantel_haenszel(data)["p"], expected, rtol=1e-10)
