"""Saved files: what they hold, that old ones open, and that bad ones are refused."""

import hashlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import glmmirt as gi
from glmmirt.data import archive

RASCH = "resp ~ 0 + item + (1|id)"
RELEASED = Path(__file__).parent / "version-1"


@pytest.fixture(scope="module")
def exam():
    rng = np.random.default_rng(5)
    person, item = np.repeat(np.arange(120), 6), np.tile(np.arange(6), 120)
    x = rng.normal(size=120).round(4)
    eta = (0.5 * x + 1.3 * rng.normal(size=120))[person] - np.linspace(-1, 1, 6)[item]
    columns = {"id": [f"pupil-{k}" for k in person], "item": [f"q{k}" for k in item]}
    resp = (rng.logistic(size=eta.size) < eta).astype(int)
    return pd.DataFrame(columns | {"x": x[person], "secret": "diagnosis", "resp": resp})


@pytest.fixture(scope="module")
def fit(exam):
    return gi.irt("resp ~ 0 + item + x + (1|id)", exam, "2PL")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def reloaded(fit, path, **options):
    fit.save(path, **options)
    return gi.load(path)


@pytest.mark.parametrize("name", sorted(p.stem for p in RELEASED.glob("*.json")))
def test_files_of_a_released_version_open(name):
    """The files never change. Their scores were recorded when they were written."""
    loaded = gi.load(RELEASED / f"{name}.json")
    data, wanted = pd.read_csv(RELEASED / "new.csv"), pd.read_csv(RELEASED / "scores.csv")
    assert loaded.scores(data).theta.to_numpy() == pytest.approx(wanted[name], abs=1e-4)
    assert len(loaded.item_params()) == 4
    if name != "bank":
        assert "Item parameters" in str(loaded.summary())
        predicted = pd.read_csv(RELEASED / "predictions.csv")[name]
        assert loaded.predict(data).to_numpy() == pytest.approx(predicted, abs=1e-4)
    if name == "with-responses":
        assert loaded.update().loglik == pytest.approx(loaded.loglik, abs=1e-3)


def test_save_and_load_in_a_new_process_and_pickle(fit, exam, tmp_path):
    fit.save(tmp_path / "fit.json")
    (tmp_path / "in").write_bytes(pickle.dumps((fit, exam)))
    code = (
        "import glmmirt as gi, pickle; fit, data = pickle.load(open('in', 'rb'));"
        "both = fit, gi.load('fit.json');"
        "out = [(str(f.summary()), f.scores(data), f.predict(data)) for f in both];"
        "pickle.dump(out, open('out', 'wb'))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    for summary, scores, predicted in pickle.loads((tmp_path / "out").read_bytes()):
        assert summary == str(fit.summary())
        assert scores.equals(fit.scores(exam))
        assert predicted.equals(fit.predict(exam))


@pytest.mark.parametrize("method", ["mml", "laplace", "em", "jml", "cml", "heuristic"])
def test_by_default_no_person_can_be_read_from_the_file(exam, path, method):
    fit = gi.irt(RASCH, exam, method=method)
    loaded, text = reloaded(fit, path), path.read_text()
    assert "pupil" not in text
    assert "diagnosis" not in text
    assert loaded.tidy().equals(fit.tidy())
    assert len(loaded.diagnostics) == len(fit.diagnostics)
    assert loaded.scores(exam).equals(fit.scores(exam))
    for member in (loaded.scores, loaded.ranef, loaded.item_fit, loaded.update, loaded.fitted):
        with pytest.raises(gi.GlmmirtError, match="responses=True"):
            member()
    whole = reloaded(fit, path, responses=True)
    assert whole.diagnostics == fit.diagnostics
    assert whole.scores(method="ML").equals(fit.scores(method="ML"))


def test_only_the_columns_asked_for_are_stored(fit, exam, path):
    fit.save(path)
    assert repr(float(exam.x[0])) not in path.read_text()
    fit.save(path, responses=True)
    assert "pupil-7" in path.read_text()
    assert "diagnosis" not in path.read_text()
    fit.save(path, responses=True, columns=["secret"])
    assert "diagnosis" in path.read_text()
    with pytest.raises(gi.GlmmirtError, match="needs responses=True"):
        fit.save(path, columns=["secret"])


def test_persons_can_be_left_out_altogether(fit, exam, path):
    for source in (fit, reloaded(fit, path)):
        loaded = reloaded(source, path, persons=False)
        assert json.loads(path.read_text())["content"]["outline"]["effects"] == {}
        assert loaded.scores(exam).equals(fit.scores(exam))
        assert loaded.predict(exam, re_form="NA").equals(fit.predict(exam, re_form="NA"))
        with pytest.raises(gi.GlmmirtError, match="persons=False"):
            loaded.predict(exam)


def test_arguments_survive(exam, path):
    family = sm.families.Binomial(sm.families.links.Probit())
    formula = "resp ~ item + poly(x, 2) + I(x > 0.12345678901234567) + (1 + x || id)"
    fit = gi.glmer(formula, exam, family, offset=exam.x / 10, priors={"sd": stats.halfnorm(0, 2)})
    assert str(reloaded(fit, path).summary()) == str(fit.summary())
    assert reloaded(fit, path, responses=True).update().loglik == fit.loglik


def test_an_infinite_item_and_a_density_survive(exam, path):
    data = exam.assign(resp=exam.resp.where(exam.item != "q3", 1)).iloc[::-1]
    fit = gi.irt(RASCH, data, density="smooth")
    loaded = reloaded(fit, path)
    assert loaded.item_params().equals(fit.item_params())
    assert loaded.item_params().b["q3"] == -np.inf
    assert loaded.density().equals(fit.density())
    assert reloaded(fit.bank(), path).scores(data).equals(fit.bank().scores(data))


def test_draws_and_a_trace_survive(exam, path):
    control = {"seed": 1, "draws": 40, "tune": 60, "chains": 1}
    with pytest.warns(gi.GlmmirtWarning):
        fit = gi.irt(RASCH, exam, method="bayes", control=control)
    assert reloaded(fit, path).tidy().equals(fit.tidy())
    fit = gi.irt(RASCH, exam, method="em")
    assert reloaded(fit, path).trace().equals(fit.trace())


LABELS = st.one_of(
    st.lists(st.text(min_size=1), min_size=4, max_size=4, unique=True),
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=4, max_size=4, unique=True),
    st.just(["$array", "=1+1", "007", "7"]),
    st.just(list(pd.date_range("2020-01-01", periods=4))),
)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(LABELS, st.sampled_from(["Rasch", "2PL", "GRM"]), st.booleans(), st.integers(0, 99))
def test_the_round_trip_keeps_any_labels(tmp_path_factory, items, model, responses, seed):
    rng = np.random.default_rng(seed)
    latent = 1.5 * rng.normal(size=(150, 1)) + rng.logistic(size=(150, 4))
    words = np.array(["low", "mid", "top"] if model == "GRM" else ["no", "yes"])
    data = pd.DataFrame({"id": np.arange(150).repeat(4) + 2**60, "item": items * 150})
    data["resp"] = words[np.digitize(latent, [-1, 1][3 - len(words) :]).ravel()]
    data = data.sample(frac=0.9, random_state=seed)
    fit = gi.irt(RASCH, data, model, categories=list(words) if model == "GRM" else None)
    loaded = reloaded(fit, tmp_path_factory.mktemp("saved") / "fit.json", responses=responses)
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.item_params(), fit.item_params(), check_exact=True)
    assert loaded.scores(data).equals(fit.scores(data))
    assert loaded.predict(data).equals(fit.predict(data))


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 130), st.booleans(), st.sampled_from([np.inf, np.nan, 0.5]))
def test_a_matrix_comes_back_whole(tmp_path_factory, size, symmetric, corner):
    matrix = np.random.default_rng(size).normal(size=(size, size))
    matrix[0, 0], path = corner, tmp_path_factory.mktemp("saved") / "matrix.json"
    matrix = matrix + matrix.T if symmetric else matrix.T
    archive.write(path, "matrix", {"before": '="', "matrix": matrix, "after": matrix[-1]})
    found = archive.read(path, {"matrix": dict})
    np.testing.assert_array_equal(found["matrix"], matrix)
    np.testing.assert_array_equal(found["after"], matrix[-1])
    if symmetric and size > 100 and not np.isnan(corner):
        assert path.stat().st_size < matrix.nbytes


def test_a_triangle_of_version_2_opens():
    fit = gi.load(RELEASED.with_name("version-2") / "long-test.json")
    assert fit.vcov().shape == (101, 101)
    assert np.linalg.slogdet(fit.vcov())[1] == pytest.approx(-325.0506)


def test_a_file_may_be_laid_out_anew(fit, path):
    fit.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), "utf-8-sig", newline="\r\n")
    assert gi.load(path).tidy().equals(fit.tidy())


def signed(document):
    text = json.dumps(document["content"], separators=(",", ":"))
    return json.dumps(document | {"sha256": hashlib.sha256(text.encode()).hexdigest()})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"loglik":-', '"loglik":-1'), "changed after it was saved"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "version 99, from the newer"),
        (lambda text: text.replace('"kind": "fit"', '"kind": ["x"]'), "holds a"),
        (lambda text: signed(json.loads(text) | {"content": {}}), "it lacks 'outline'"),
        (lambda text: signed(json.loads(text.replace("itemq1", "itemq9"))), "not those of its"),
        (lambda text: signed(json.loads(text.replace('t":false', 't":999999999'))), "not those"),
        (lambda _: "[" * 100_000, "not JSON"),
        (lambda _: "id,item,resp\n1,q1,0\n", "not JSON"),
        (lambda _: '{"a": 1}', "not written by glmmirt"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(fit, path, spoil, message):
    fit.save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(gi.GlmmirtError, match=f"fit.json.*{message}"):
        gi.load(path)


@pytest.mark.parametrize("key", ["asymptotes", "thresholds"])
def test_a_count_that_the_arrays_do_not_bear_out_is_refused_at_once(path, key):
    document = json.loads((RELEASED / "bank.json").read_text())
    document["content"]["items"]["family"][key] = 10**12
    path.write_text(signed(document))
    with pytest.raises(gi.GlmmirtError, match="do not suit its family"):
        gi.load(path)


def test_a_file_past_the_limit_is_refused(fit, path, monkeypatch):
    fit.save(path)
    monkeypatch.setattr(archive, "MAX_SAVED_BYTES", 1000)
    for action in (gi.load, fit.save):
        with pytest.raises(gi.GlmmirtError, match="the limit is 1,000"):
            action(path)


def test_a_failed_write_leaves_the_old_file(fit, path, monkeypatch):
    path.write_text("old")

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(gi.GlmmirtError, match="No space left"):
        fit.save(path)
    assert [(p.name, p.read_text()) for p in path.parent.iterdir()] == [("fit.json", "old")]
