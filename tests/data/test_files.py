"""Each kind of file gives the clean file's frame, or says what is in doubt."""

import pandas as pd
import pytest

import glmmirt as gi
from glmmirt.cli import main

CLEAN = pd.DataFrame(
    {"id": ["007", "7", "08"], "town": ["Köln", "a;b", "c,d"], "x": [0.5, -1.25, 3], "y": [0, 1, 1]}
)


def same(frame):
    pd.testing.assert_frame_equal(frame, CLEAN, check_dtype=False)
    assert frame["x"].dtype.kind == "f"


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("sep", ",;\t")
def test_separators_and_decimal_marks(sep, decimal, tmp_path):
    CLEAN.to_csv(path := tmp_path / "d.csv", sep=sep, decimal=decimal, index=False)
    same(gi.read(path))
    same(gi.read(path, sep=sep, decimal=decimal))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(encoding, tmp_path):
    CLEAN.to_csv(path := tmp_path / "d.csv", encoding=encoding, index=False)
    with pytest.raises(gi.GlmmirtError, match="its encoding"):
        gi.read(path)
    same(gi.read(path, encoding=encoding))


def test_a_comma_that_may_mark_thousands(tmp_path):
    (path := tmp_path / "d.csv").write_text("id;x\n1;1,234\n2;15\n")
    with pytest.raises(gi.GlmmirtError, match="'1,234' in the column 'x'"):
        gi.read(path)
    assert gi.read(path, decimal=",")["x"].tolist() == [1.234, 15]
    path.write_text("n;x\n1.200;0,5\n15;2\n")
    with pytest.raises(gi.GlmmirtError, match="as decimal"):
        gi.read(path)
    assert gi.read(path, decimal=",").to_numpy().tolist() == [[1200, 0.5], [15, 2]]


@pytest.mark.parametrize("sep", ",;")
@pytest.mark.parametrize("title", ["Spring test\n\n", "Spring test,,,\n,,,\n"])
def test_a_title_is_named(title, sep, tmp_path):
    text = title.replace(",", sep) + CLEAN.to_csv(index=False, sep=sep)
    (path := tmp_path / "d.csv").write_text(text, "utf-8")
    with pytest.raises(gi.GlmmirtError, match="a skip of 2"):
        gi.read(path)
    same(gi.read(path, skip=2))


def test_a_list_of_options_is_not_taken_for_a_number(tmp_path):
    (path := tmp_path / "d.csv").write_text('id,chosen\n1,"1,3"\n2,2\n')
    with pytest.raises(gi.GlmmirtError, match="as decimal"):
        gi.read(path)
    assert gi.read(path, decimal=".")["chosen"].tolist() == ["1,3", "2"]


def test_workbooks(tmp_path):
    CLEAN.to_excel(path := tmp_path / "d.xlsx", index=False)
    same(gi.read(path))
    with pd.ExcelWriter(path) as book:
        CLEAN.head(1).to_excel(book, sheet_name="pilot")
        CLEAN.to_excel(book, sheet_name="main", index=False)
    with pytest.raises(gi.GlmmirtError, match=r"sheets pilot.*main"):
        gi.read(path)
    same(gi.read(path, sheet="main"))


def test_parquet_keeps_a_named_index(tmp_path):
    CLEAN.set_index("id").to_parquet(path := tmp_path / "d.parquet")
    same(gi.read(path))
    with pytest.raises(gi.GlmmirtError, match="takes no skip"):
        gi.read(path, skip=1)


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_and_missing_codes(kind, tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    code = {"sav": 9, "dta": "a"}[kind]
    missing = {"sav": "missing_ranges", "dta": "missing_user_values"}[kind]
    labels = {"y": {1: "never", 2: "often", 3: "always"}, "age": {20: "youngest"}}
    frame, path = pd.DataFrame({"y": [3, 1, code], "age": [20, 30, 40]}), tmp_path / f"d.{kind}"
    write = getattr(pyreadstat, f"write_{kind}")
    write(frame, str(path), variable_value_labels=labels, **{missing: {"y": [code]}})
    found = gi.read(path)
    assert found["y"].cat.categories.tolist() == ["never", "often", "always"]
    assert found["y"].cat.codes.tolist() == [2, 0, -1]
    assert found["age"].tolist() == [20, 30, 40]


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "sav", "dta"])
def test_a_damaged_file_is_named(kind, tmp_path):
    (path := tmp_path / f"d.{kind}").write_text("id,y\n1,0\n")
    with pytest.raises(gi.GlmmirtError, match=f"d.{kind}' cannot be read"):
        gi.read(path)


def test_the_command_line_shares_the_reader(tmp_path, capsys):
    gi.datasets.lsat7().to_excel(path := tmp_path / "d.xlsx", index=False, startrow=2)
    assert main(["fit", str(path), "--wide", "--skip", "2"]) == 0
    assert "-2664.901" in capsys.readouterr().out


def test_spaced_names_and_a_trailing_separator(tmp_path):
    (path := tmp_path / "d.csv").write_text(" id , y,\n1, a,\n2,a,\n")
    assert gi.read(path).to_dict("list") == {"id": [1, 2], "y": ["a", "a"]}


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "\u22120.5", "(0.5)", "about 3"])
def test_a_stray_cell_does_not_make_a_covariate_a_factor(cell):
    data = gi.datasets.simulated_exam(40, 4)
    data["x"] = data["x"].astype(str).where(data["id"] != 2, cell)
    with pytest.raises(gi.FormulaError, match=r"looks like numbers.*factor\(x\)"):
        gi.irt("resp ~ 0 + item + x + (1 | id)", data)


def test_a_row_of_units_does_not_either(tmp_path):
    text = gi.datasets.simulated_exam(40, 4).to_csv(index=False, lineterminator="\n")
    (path := tmp_path / "d.csv").write_text(text.replace("\n", "\n,,,kg\n", 1))
    with pytest.raises(gi.FormulaError, match="looks like numbers, but has kg"):
        gi.irt("resp ~ 0 + item + x + (1 | id)", path)


def test_a_few_codes_and_a_word_are_a_factor():
    data = gi.datasets.simulated_exam(60, 4)
    data["kids"] = (data["id"] % 3).astype(str).replace("2", "more")
    assert gi.irt("resp ~ 0 + item + kids + (1 | id)", data).df == 7


def test_padded_ids_under_a_spaced_name_stay_apart(tmp_path):
    (path := tmp_path / "d.csv").write_text("y, id\n1, 007\n0, 7\n")
    assert gi.read(path)["id"].tolist() == ["007", "7"]
