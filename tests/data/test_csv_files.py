import pandas as pd
import pytest

from glmmirt.data.frames import as_frame
from glmmirt.errors import GlmmirtError


@pytest.fixture
def read(tmp_path):
    def write_and_read(content):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return as_frame(str(path))

    return write_and_read


@pytest.fixture(params=["7", "007"], ids=["alone", "beside padded ids"])
def column(read, request):
    return lambda cells: read("x,y\n" + "".join(f"{cell},{request.param}\n" for cell in cells))["x"]


@pytest.mark.parametrize("name", ["hci_long", "verbagg", "toenail", "height_inventory"])
def test_ordinary_files_read_as_in_pandas(name, shared, read):
    data = shared(name)
    pd.testing.assert_frame_equal(read(data.to_csv(index=False)), data)


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7"],
        [2**53, 2**53 + 1],
        [2**53, 2**53 + 1, ""],
        [-(2**53), -(2**53) - 1, ""],
        [2**63, 2**63 + 1, ""],
        [2**63, 2**63 + 1, -1],
        [10**30, 10**30 + 1, ""],
    ],
)
def test_ids_stay_distinct_and_as_written(ids, column):
    assert [str(label) for label in column(ids).dropna()] == [str(x) for x in ids if x != ""]


def test_a_padded_id_late_in_the_file_is_seen(column):
    assert column(["7"] * 100_000 + ["007"]).nunique() == 2


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([0, 10, -3], [0, 10, -3]),
        ([" 1", " 0"], [1, 0]),
        ([1, "", "NA", "NaN"], [1.0, None, None, None]),
        (["0.5", "1e-3", "2"], [0.5, 0.001, 2.0]),
        (["1e+05", "1e+20", "1e-05"], [1e5, 1e20, 1e-5]),
        ([1] * 2000 + [0.25], [1.0] * 2000 + [0.25]),
        (["", ""], [float("nan")] * 2),
        (["TRUE", "FALSE"], [True, False]),
        (["TRUE", "NA"], pd.array([True, None], dtype="boolean")),
        (["None", "null", "N/A", "NA"], ["None", "null", "N/A", float("nan")]),
        ([1, "null"], ["1", "null"]),
    ],
)
def test_columns_get_their_natural_type(cells, expected, column):
    pd.testing.assert_series_equal(column(cells), pd.Series(expected, name="x"))


@pytest.mark.parametrize("number", ["0.5", "7"])
def test_text_far_down_a_column_makes_all_of_it_text(number, column):
    assert set(column(["", *[number] * 300_000, "absent"]).dropna()) == {number, "absent"}


def test_padded_ids_in_an_unnamed_column(read):
    assert read(",y\n007,1\n7,0\n").iloc[:, 0].tolist() == ["007", "7"]


def test_byte_order_mark_blank_lines_and_unnamed_columns(read):
    frame = read("\ufeff\nid,,\r\n007,a,b\r\n\r\n7,c,d\r\n")
    assert frame["id"].tolist() == ["007", "7"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("id,resp\n", "is empty"),
        ("id,x,x\n1,2,3\n", "duplicate column names: x"),
        ("id,name\n1,Müller\n".encode("cp1252"), "not UTF-8"),
        ("id,resp\n1,0,5\n2,1,5\n", "more fields"),
        ("id,resp\n1,0\n2,1,5\n", "line 3"),
        ('id,resp\n1,"0\n', "cannot be read"),
    ],
)
def test_faulty_files_are_refused_by_name_and_cause(content, cause, read):
    with pytest.raises(GlmmirtError, match=rf"data\.csv.*{cause}"):
        read(content)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(GlmmirtError, match="does not exist"):
        as_frame(tmp_path / "absent.csv")
    with pytest.raises(GlmmirtError, match="cannot be read"):
        as_frame(tmp_path)
