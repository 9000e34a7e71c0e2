"""Each kind of file gives the clean file's frame, or says what is in doubt."""

import gzip
import re
import zipfile
import zlib

import openpyxl
import pandas as pd
import pyreadstat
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
def test_a_title_is_passed_over(title, sep, tmp_path):
    text = title.replace(",", sep) + CLEAN.to_csv(index=False, sep=sep)
    (path := tmp_path / "d.csv").write_text(text, "utf-8")
    same(gi.read(path))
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
    code = {"sav": 9, "dta": "a"}[kind]
    missing = {"sav": "missing_ranges", "dta": "missing_user_values"}[kind]
    labels = {"y": {1: "never", 2: "often", 3: "always", code: "refused"}, "age": {20: "youngest"}}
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


@pytest.mark.parametrize("cell", ["n/a", "\u22120.5", "(0.5)", "about 3"])
def test_a_stray_cell_does_not_make_a_covariate_a_factor(cell):
    data = gi.datasets.simulated_exam(40, 4)
    data["x"] = data["x"].astype(str).where(data["id"] != 2, cell)
    with pytest.raises(gi.FormulaError, match=r"looks like numbers.*factor\(x\)"):
        gi.irt("resp ~ 0 + item + x + (1 | id)", data)


def test_a_few_codes_and_a_word_are_a_factor():
    data = gi.datasets.simulated_exam(60, 4)
    data["kids"] = (data["id"] % 3).astype(str).replace("2", "more")
    assert gi.irt("resp ~ 0 + item + kids + (1 | id)", data).df == 7


def test_padded_ids_under_a_spaced_name_stay_apart(tmp_path):
    (path := tmp_path / "d.csv").write_text("y, id\n1, 007\n0, 7\n")
    assert gi.read(path)["id"].tolist() == ["007", "7"]


TABLE = "id,item,y\n1,a,-1\n2,b,0\n3,a,1\n"


@pytest.mark.parametrize(
    "text",
    [
        "sep=|\n" + TABLE.replace(",", "|"),
        "Spring test\n" + TABLE,
        "Exported,today\nBy,office\n\n" + TABLE,
        "Person,Answer,\n" + TABLE,
        "```\n" + TABLE + "```\n",
        TABLE.replace("y\n", "y\n,,points\n"),
        TABLE.replace("\n2", "\n,,\n2") + ",,\n,,\n",
        TABLE + ",,\nTotal,,0\nSource: office,,\n",
        TABLE.replace("3,a", "3 ,a "),
        TABLE.replace("-1", "\u2212\uff11"),
    ],
)
def test_what_surrounds_a_table_is_left_out(text, tmp_path):
    (path := tmp_path / "d.csv").write_text(text, "utf-8")
    expected = pd.DataFrame({"id": [1, 2, 3], "item": ["a", "b", "a"], "y": [-1, 0, 1]})
    pd.testing.assert_frame_equal(gi.read(path), expected)


def test_a_title_over_nothing_but_words_is_in_doubt(tmp_path):
    (path := tmp_path / "d.csv").write_text("Spring test\nid,q1\nann,A\nbo,B\n")
    with pytest.raises(gi.GlmmirtError, match="a skip of 1"):
        gi.read(path)
    assert gi.read(path, skip=1)["id"].tolist() == ["ann", "bo"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("q1,q2\n1,0\n,\n0,1\n1,1\n", 4),
        ("q1,q2\n1,0\n0,1\nNA,NA\n", 3),
        ("id,q1\n1,0\n2,1\n3,1\nA4,\n", 4),
        ("item,y\na,0\nb,1\nc,1\ntotal,1\n", 4),
        (",y\nann,absent\nbo,1\ncy,0\n", 3),
    ],
)
def test_persons_are_not_taken_for_margins(text, rows, tmp_path):
    (path := tmp_path / "d.csv").write_text(text)
    assert len(gi.read(path)) == rows


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_sheets_of_notes_are_passed_over(tmp_path):
    sheets = {"Read me": [["by", "us"], ["on", "Monday"]], "Plan": [["Spring"], ["test"]]}
    path = workbook(tmp_path / "d.xlsx", **sheets, data=[["id", "y"], [1, 0]])
    assert gi.read(path).to_dict("list") == {"id": [1], "y": [0]}
    with pytest.raises(gi.GlmmirtError, match="Did you mean 'data'"):
        gi.read(path, sheet="Data")


def test_error_cells_and_formulas_without_results_are_not_silently_missing(tmp_path):
    rows = [["id", "x", "y"], [1, 2, 0], [2, "#DIV/0!", 1], [3, 1, 1]]
    path = workbook(tmp_path / "d.xlsx", data=rows)
    with pytest.raises(gi.GlmmirtError, match=r"'x' has .* #DIV/0! in row 2 .*na="):
        gi.glmer("y ~ x + (1 | id)", path)
    assert gi.read(path, na="#DIV/0!")["x"].fillna(0).tolist() == [2, 0, 1]
    with pytest.raises(gi.GlmmirtError, match="formula without a result in the cell B5"):
        gi.read(workbook(path, data=[*rows, [4, "=1+1", 0]]))


def test_a_formula_is_read_as_its_result(tmp_path):
    bare = workbook(tmp_path / "bare.xlsx", data=[["id", "y"], [1, "=1+1"]])
    with zipfile.ZipFile(bare) as old, zipfile.ZipFile(path := tmp_path / "d.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>2</v>", old.read(name)))
    assert gi.read(path)["y"].tolist() == [2]


def test_an_undeclared_code_in_a_labelled_file_is_no_category(tmp_path):
    wide = pd.DataFrame({"a": [1, 2, 3, 9, 2] * 8, "b": [1, 3, 3, 2, 1, 2, 2, 1] * 5})
    scale = {1: "never", 2: "often", 3: "always", 9: "refused"}
    labels = {"a": scale, "b": scale}
    pyreadstat.write_sav(wide, str(path := tmp_path / "d.sav"), variable_value_labels=labels)
    formula = "resp ~ 0 + item + (1 | id)"
    with pytest.raises(gi.GlmmirtError, match=r"refused \(9\) may be no category.*missing="):
        gi.irt(formula, gi.to_long(path), "RSM")
    expected = gi.irt(formula, gi.to_long(wide), "RSM", missing=9).loglik
    for code in (9, "refused"):
        assert gi.irt(formula, gi.to_long(path), "RSM", missing=code).loglik == expected
    flipped = gi.to_long(path, reverse=["a"], missing=9)["resp"][:8:2]
    assert flipped.cat.codes.tolist() == [2, 1, 0, -1]


def test_gzip(tmp_path):
    CLEAN.to_csv(path := tmp_path / "d.csv.gz", index=False)
    same(gi.read(path))
    path.write_bytes(gzip.compress(b"y\n" * 100_000) + gzip.compress(b"1\n"))
    with pytest.raises(gi.GlmmirtError, match="more than it declares"):
        gi.read(path)


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "xlsx", "parquet", "zsav"])
def test_the_size_limit_counts_what_a_file_expands_to(kind, tmp_path, monkeypatch):
    frame, path = pd.DataFrame({"a": [0] * 6000, "b": 1}), tmp_path / f"d.{kind}"
    if kind == "zsav":
        pyreadstat.write_sav(frame, str(path), compress=True)
    else:
        {"xlsx": frame.to_excel, "parquet": frame.to_parquet}.get(kind, frame.to_csv)(path)
    monkeypatch.setattr("glmmirt.limits.MAX_FILE_BYTES", path.stat().st_size - (kind == "csv"))
    with pytest.raises(gi.GlmmirtError, match="MAX_FILE_BYTES"):
        gi.read(path)


def test_a_gzip_whose_size_has_wrapped_is_refused_from_its_start(tmp_path):
    """The stream is spoilt after 160 MB, so reading on would give another message."""
    packer, path = zlib.compressobj(1, wbits=31), tmp_path / "big.csv.gz"
    start = packer.compress(b"1,0\n" * 40_000_000) + packer.flush(zlib.Z_FULL_FLUSH)
    path.write_bytes(start + b"\xff" * 60 * len(start) + (3 * 10**9).to_bytes(4, "little"))
    with pytest.raises(gi.GlmmirtError, match="expands to more than it declares"):
        gi.read(path)


def test_read_takes_only_a_path():
    with pytest.raises(gi.GlmmirtError, match="not a DataFrame"):
        gi.read(pd.DataFrame())


def test_a_name_that_begins_with_a_tilde_need_not_be_a_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft9.csv").write_text("id,y\n1,0\n2,1\n")
    assert gi.read("~draft9.csv")["y"].tolist() == [0, 1]
