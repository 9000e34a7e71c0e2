"""`glmmirt fit`, as a user runs it."""

import subprocess
import sys

import pandas as pd
import pytest

import glmmirt as gi
from glmmirt.cli import main

RASCH = "resp ~ -1 + item + (1|id)"


@pytest.fixture
def exam(tmp_path, monkeypatch):
    """The data in long.csv, in a folder that is the current one."""
    monkeypatch.chdir(tmp_path)
    data = gi.datasets.simulated_exam(persons=150, items=5)
    data.to_csv("long.csv", index=False)
    return data


@pytest.fixture
def run(capsys):
    def fit(*arguments):
        status = main(["fit", *map(str, arguments)])
        return status, *capsys.readouterr()

    return fit


def test_hci_2pl_has_the_log_likelihood_of_mirt(shared, run, tmp_path):
    shared("hci_long").to_csv(tmp_path / "hci.csv", index=False)
    assert "-7526.749" in run(tmp_path / "hci.csv", "rating ~ -1 + item + (1|id)", "--model=2PL")[1]


def test_results_are_those_of_the_library(exam, run, tmp_path):
    status, out, err = run("long.csv", "--model", "2pl", RASCH, "--items=i.csv", "--scores=s.csv")
    fit = gi.irt(RASCH, exam, model="2PL")
    assert (status, err) == (0, "")
    assert f"{fit.loglik:.3f}" in out
    for name, table in [("i.csv", fit.item_params()), ("s.csv", fit.scores())]:
        assert pd.read_csv(name, index_col=0).to_numpy() == pytest.approx(
            table.to_numpy(), nan_ok=True
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["i.csv", "long.csv", "s.csv"]


@pytest.mark.parametrize(
    ("flags", "options"),
    [(["--glmer", "--link", "probit"], {"link": "probit"}), (["--nAGQ", 7], {"nAGQ": 7})],
)
def test_glmer_shows_three_decimals(exam, run, flags, options):
    assert f"{gi.glmer(RASCH, exam, **options).loglik:.3f}" in run("long.csv", RASCH, *flags)[1]


def test_options_reach_the_fit(exam, run):
    answers = exam["resp"].map({0: "miss", 1: "hit"}).mask(exam.index < 4, "-9")
    data = exam.assign(resp=answers, n=2).rename(columns={"id": "who", "item": "task"})
    data.to_csv("other.csv", index=False)
    flags = "--item task --person who --success hit --missing -9 skip --person-weights n"
    out = run("other.csv", "resp ~ 0 + task + (1|who)", *flags.split(), "--method=laplace")[1]
    for part in ["Success: hit", "300 persons", "4 of 750 rows dropped", "Laplace"]:
        assert part in out


def test_wide_files_keep_covariates_out_of_the_items(exam, run):
    wide = exam.pivot(index=["id", "x"], columns="item", values="resp").reset_index()
    wide.drop(columns=["id", "x"]).to_csv("plain.csv", index=False)
    assert f"{gi.irt(RASCH, exam).loglik:.3f}" in run("plain.csv", "--wide")[1]
    wide.rename(columns={"id": "pupil"}).to_csv("wide.csv", index=False)
    out = run("wide.csv", f"{RASCH} + x", "--wide", "--person", "pupil")[1]
    assert f"{gi.irt(f'{RASCH} + x', exam).loglik:.3f}" in out


def test_findings_go_to_stderr(exam, run):
    exam.assign(resp=exam["resp"].mask(exam["item"] == "q1", 1)).to_csv("easy.csv", index=False)
    status, out, err = run("easy.csv", RASCH)
    assert status == 0
    assert "same response to q1" in err
    assert "same response" not in out


def test_labels_stay_text_in_spreadsheets(exam, run):
    items = exam["item"].cat.rename_categories(["=1+1", "@x", "-a", "-3", "a=b"])
    exam.assign(item=items, id="+A" + exam["id"].astype(str)).to_csv("odd.csv", index=False)
    run("odd.csv", RASCH, "--items", "i.csv", "--scores", "s.csv")
    assert pd.read_csv("i.csv")["item"].tolist() == ["'=1+1", "'@x", "'-a", "-3", "a=b"]
    assert pd.read_csv("s.csv")["id"][0] == "'+A1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv", RASCH], "does not exist"),
        (["long.csv"], "Give a formula"),
        (["long.csv", "rsp ~ item + (1|id)"], "Did you mean 'resp'"),
        (["long.csv", RASCH, "--model", "5PL"], "no model '5PL'"),
        (["long.csv", RASCH, "--model", "2PL", "--glmer"], "cannot go with"),
        (["long.csv", "--wide", "--item", "item"], "no meaning"),
        (["long.csv", RASCH, "--items", "./long.csv"], "also the input"),
        (["long.csv", RASCH, "--items", "a.csv", "--scores", "a.csv"], "another output"),
        (["long.csv", RASCH, "--items", "nowhere/a.csv"], "no folder"),
        (["long.csv", RASCH, "--items", "."], "not a regular file"),
    ],
)
def test_a_mistake_is_a_message_and_writes_nothing(exam, run, tmp_path, arguments, message):
    before = (tmp_path / "long.csv").read_bytes()
    status, out, err = run(*arguments)
    assert (status, out) == (1, "")
    assert message in err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_failed_write_leaves_the_old_file(exam, run, tmp_path, monkeypatch):
    def fail(self, path, **options):
        path.write_text("half")
        raise OSError("No space left on device")

    (tmp_path / "i.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fail)
    assert run("long.csv", RASCH, "--items", "i.csv")[0] == 1
    assert (tmp_path / "i.csv").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_help_has_examples(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["fit", "--help"])
    assert "glmmirt fit wide.csv --wide" in capsys.readouterr().out


def test_the_module_runs():
    command = [sys.executable, "-m", "glmmirt", "--version"]
    assert subprocess.check_output(command, text=True).strip() == f"glmmirt {gi.__version__}"
