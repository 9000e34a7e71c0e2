"""Fits on a cluster equal those in memory."""

import pickle
from contextlib import contextmanager

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import glmmirt as gi
from glmmirt.distributed import skeleton
from glmmirt.distributed.partitions import gathered
from glmmirt.distributed.reading import Reading
from glmmirt.formula.request import Request
from glmmirt.progress import listener

RASCH = "resp ~ 0 + item + (1|id)"
CLOSE = {"rtol": 0, "atol": 1e-6, "check_index_type": False}  # Dask has its own type for text
MODELS = {
    "schools": (gi.irt, RASCH + " + (1|school)", {"priors": {"b": "normal(0, 1)"}}),
    "two traits": (gi.irt, "two ~ 0 + item + (0 + half|id)", {}),
    "sandwich": (gi.irt, RASCH, {"model": "2PL", "sampling_weights": "weight"}),
    "priors": (gi.irt, RASCH, {"person_weights": "weight", "priors": {"b": "normal(0, 1)"}}),
    "adaptive": (gi.irt, RASCH + " + ns(time, 3)", {}),
    "nested": (gi.glmer, "count ~ poly(age, 2) + (1|school/id)", {"family": "poisson"}),
}


def assert_same(spread, whole, errors=1e-6):
    ours, theirs = spread.tidy(), whole.tidy()
    assert spread.loglik == pytest.approx(whole.loglik, abs=1e-6)
    pd.testing.assert_series_equal(ours["estimate"], theirs["estimate"], rtol=0, atol=1e-6)
    pd.testing.assert_series_equal(ours["se"], theirs["se"], rtol=0, atol=errors)
    assert (spread.nobs, spread.df, spread.diagnostics) == (whole.nobs, whole.df, whole.diagnostics)
    assert spread.bic == pytest.approx(whole.bic, abs=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_models(name, exam, client):
    fit, formula, options = MODELS[name]
    spread = fit(formula, dd.from_pandas(exam, 7), client=client, **options)
    assert_same(spread, fit(formula, exam, **options))


@pytest.fixture(scope="module")
def scrambled(exam, client):
    """Text ids in no order, with gaps and repeats."""
    data = exam.assign(id="p" + exam["id"].astype(str), resp=exam["resp"].mask(exam["time"] > 1))
    data = pd.concat([data, data[:30]]).sample(frac=1, random_state=1).reset_index(drop=True)
    frame = dd.from_pandas(data, 3)
    formula = RASCH + " + scale(age)"
    return frame, gi.irt(formula, frame, "2PL", client=client), gi.irt(formula, data, "2PL")


def test_persons_in_many_partitions_are_brought_together(scrambled):
    _, spread, whole = scrambled
    assert_same(spread, whole)
    assert str(spread.summary()) == str(whole.summary())
    pd.testing.assert_frame_equal(spread.item_params(), whole.item_params(), **CLOSE)


def test_scores_are_written_by_partition(scrambled, client, tmp_path):
    frame, spread, whole = scrambled
    with client.as_current():
        spread.scores().to_parquet(tmp_path, compute_kwargs={"scheduler": client})
        new = client.compute(whole.scores(frame, "WLE")).result()
    assert len(list(tmp_path.iterdir())) == 3
    for found, method in [(pd.read_parquet(tmp_path), "EAP"), (new, "WLE")]:
        expected = whole.scores(method=method).sort_index()
        pd.testing.assert_frame_equal(found.sort_index(), expected, **CLOSE)


@pytest.mark.parametrize("group", ["group", "factor(group, labels = 'g')", "log(hours)"])
def test_persons_who_cannot_be_scored_spoil_no_partition(group, exam, client):
    """The first has no ids, the second no ages, and the last a group in which nobody answered."""
    data = exam.assign(id=exam["id"].mask(exam["id"] < 225), age=exam["age"].mask(exam["id"] < 450))
    data = data.assign(resp=exam["resp"].mask(absent := exam["id"] > 890))
    data.loc[absent, "group"], data["hours"] = "absent", exam["weight"] * ~absent
    formula = f"{RASCH} + age + {group}"
    spread = gi.irt(formula, dd.from_pandas(data, 4), client=client)
    found = client.compute(spread.scores()).result()
    pd.testing.assert_frame_equal(found, gi.irt(formula, data).scores(), **CLOSE)


def test_the_fit_holds_no_rows_and_serves_new_data(scrambled, exam, tmp_path):
    _, spread, whole = scrambled
    new = exam[:80]
    spread.save(tmp_path / "fit.json")
    for own in (spread, gi.load(tmp_path / "fit.json"), pickle.loads(kept := pickle.dumps(spread))):
        assert np.allclose(own.scores(new), whole.scores(new), rtol=0, atol=1e-6)
        assert np.allclose(own.predict(new, re_form=False), whole.predict(new, re_form=False))
    assert b"p899" not in kept
    assert np.allclose(spread.bank().item_params()["a"], whole.item_params()["a"])
    for member in (spread.item_fit, spread.ranef, spread.residuals, spread.bootstrap, spread.drop1):
        with pytest.raises(gi.GlmmirtError, match="stayed on the Dask cluster"):
            member()
    with pytest.raises(gi.GlmmirtError, match=r"dif\(\) refits"):
        gi.dif(spread, "group")


@pytest.mark.parametrize(
    ("formula", "model"),
    [
        ("grade ~ 0 + item + factor(form) + scale(age) + (1|id)", "GPCM"),
        ("resp ~ 0 + item + time + twin + (1|id)", None),
    ],
)
def test_what_only_the_last_partition_shows(formula, model, exam, client, monkeypatch):
    """A new item, level and category; an age that changes; a column that stops being a copy."""
    monkeypatch.setattr(skeleton, "MOST_ROWS", 200)
    late, data = exam["id"] >= 860, exam.assign(twin=exam["time"], age=exam["age"].round(-1))
    data["form"] = np.where(late, 2, exam["id"] % 2)
    data.loc[late & (exam["item"] == "a"), "item"] = "new"
    data.loc[~late & (exam["item"] == "b"), "grade"] = exam["grade"].clip(upper=2)
    data.loc[exam["item"] == "c", "resp"] = 1
    data.loc[~late & (exam["item"] == "d"), "resp"] = 0
    data.loc[7100, "age"] += 10
    odd = exam.index[late & (exam["time"].abs() < 0.3) & (exam["id"] % 3 == 1)]
    data.loc[odd, "twin"] = -exam["time"]
    spread = gi.irt(formula, dd.from_pandas(data, 4), model, client=client)
    # The search starts elsewhere, and so takes the information at another point near the maximum.
    assert_same(spread, whole := gi.irt(formula, data, model), errors=1e-4)
    assert spread.formula == whole.formula


@pytest.mark.parametrize(("partitions", "mixed"), [(4, False), (7, False), (2, True)])
def test_rows_are_shuffled_only_if_many_persons_span(partitions, mixed, exam, client):
    frame = dd.from_pandas(exam.sample(frac=1, ignore_index=True) if mixed else exam, partitions)
    found = gathered(client, frame, Reading.of(Request(True, RASCH), frame._meta))
    pieces = client.gather(client.compute(found.pieces))
    assert found.shuffled == mixed
    assert sum(own["id"].nunique() for own in pieces) == 900
    assert sum(map(len, pieces)) == len(exam)


@contextmanager
def listening(at_third_pass=lambda: None):
    """The reports of progress. Each pass gives one with the log-likelihood."""
    heard = []

    def hear(text):
        heard.append(text)
        if "log-likelihood" in text and len(passes(heard)) == 3:
            at_third_pass()

    token = listener.set(hear)
    try:
        yield heard
    finally:
        listener.reset(token)


def passes(heard):
    return [text.split()[-1] for text in heard if "log-likelihood" in text]


@pytest.mark.parametrize(
    ("formula", "model"),
    [(RASCH, "Rasch"), ("grade ~ 0 + item + (1|id)", "GRM"), (RASCH + " + age + group", "2PL")],
)
def test_large_data_give_the_same_from_another_start(formula, model, large, client):
    with listening() as ours:
        spread = gi.irt(formula, large, model, client=client)
    with listening() as theirs:
        whole = gi.irt(formula, large, model)
    assert passes(ours)[0] != passes(theirs)[0]
    assert_same(spread, whole)


def test_a_worker_is_killed_during_the_fit(large, client):
    lost = []

    def kill():
        held = client.has_what()
        address = max(held, key=lambda own: len(held[own]))
        [nanny] = [own for own in client.cluster.workers.values() if own.worker_address == address]
        lost.extend(held[address])
        nanny.process.process._process.kill()

    with listening(kill) as heard:
        spread = gi.irt(RASCH, large, "2PL", client=client)
    assert lost
    assert any("partitions" in text for text in heard)
    assert_same(spread, gi.irt(RASCH, large, "2PL"))
    assert_same(spread.update(model="1PL"), gi.irt(RASCH, large, "1PL"))


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("resp ~ (1|item) + (1|id)", {}, "are crossed"),
        (RASCH + " + (1|school) + (1|area)", {}, "no sum over partitions"),
        (RASCH, {"method": "jml"}, "method='jml' needs all persons"),
        ("resp ~ 0 + item + (1|I(id + 1))", {}, "must be a column"),
        ("resp ~ 0 + items + (1|id)", {}, "Did you mean 'item'"),
        ("grade ~ 0 + item + (1|id)", {}, "binary response has two values"),
    ],
)
def test_refusals(formula, options, reason, exam, client):
    frame = dd.from_pandas(exam.assign(area=exam["school"] // 5), 3)
    with pytest.raises(gi.GlmmirtError, match=reason):
        gi.irt(formula, frame, client=client, **options)


def test_bad_arguments(exam, client, tmp_path):
    with pytest.raises(gi.GlmmirtError, match="needs a cluster"):
        gi.irt(RASCH, dd.from_pandas(exam, 2))
    with pytest.raises(gi.GlmmirtError, match="client= must be"):
        gi.irt(RASCH, exam, client="local")
    with pytest.raises(gi.GlmmirtError, match="weights= must be the name"):
        gi.glmer(RASCH, exam, weights=exam["weight"], client=client)
    with pytest.raises(gi.GlmmirtError, match="cannot be read as Parquet"):
        gi.irt(RASCH, tmp_path / "none.parquet", client=client)


def test_refits_are_the_same_on_a_client(exam, client):
    fit = gi.irt(RASCH, exam, "2PL")
    for result in (
        lambda **where: fit.confint("a", method="boot", nsim=10, seed=3, **where),
        lambda **where: gi.dif(fit, "group", method="lr", **where),
    ):
        pd.testing.assert_frame_equal(result(client=client), result(), rtol=0, atol=1e-9)
