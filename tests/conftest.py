"""Fixtures for public data sets and for other programs' results on them."""

import json
from pathlib import Path

import pandas as pd
import pytest

TESTS = Path(__file__).resolve().parent
SHARED_DATA = TESTS.parents[1] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """``shared("cbpp")`` reads that data set afresh, so a test may change its copy."""

    def read(name):
        if not SHARED_DATA.is_dir():
            pytest.skip("needs ../shared/data, whose GPL data sets are not in the repository")
        return pd.read_csv(SHARED_DATA / f"{name}.csv")

    return read


@pytest.fixture(scope="session")
def reference():
    """``reference("glmm")`` gives the cases of tests/reference/glmm.json by name."""
    return lambda name: json.loads((TESTS / "reference" / f"{name}.json").read_text("utf-8"))
