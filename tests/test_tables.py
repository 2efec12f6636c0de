"""The reader: other spellings give the clean table, and doubt gives a message."""

import gzip
import re
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from exported import convert
from hypothesis import given
from hypothesis import strategies as st

import deap_gsgp as gs

N = 12
CLEAN = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-05", periods=N, freq="5D").as_unit("us"),
        "café": ["North", "Far South", "Zoë"] * 4,
        "price": [1234.5 + 1000.25 * row for row in range(N)],
        "change": [np.nan if row == 4 else row - 3.5 for row in range(N)],
    }
)


def spelled(sep=",", date="%Y-%m-%d", number=repr, gap="", label=str, end="\n"):
    def cell(value):
        text = gap if np.isnan(value) else number(value)
        return f'"{text}"' if sep in text else text

    rows = [
        [day.strftime(date), label(name), cell(price), cell(change)]
        for day, name, price, change in CLEAN.itertuples(index=False)
    ]
    return "".join(sep.join(row) + end for row in [list(CLEAN), *rows])


def inserted(line, place):
    lines = spelled().splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]]) + "\n"


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def read_path(path, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frame = gs.read_table(path, **options)
    return frame, " ".join(str(warning.message) for warning in caught)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(path, **options)

    return read


SPELLINGS = {
    "clean": spelled(),
    "tabs": spelled("\t"),
    "pipes": spelled("|"),
    "semicolons": spelled(";"),
    "aligned with spaces": spelled("   ", gap="NA", label='"{}"'.format),
    "decimal commas": spelled(";", number=lambda x: repr(x).replace(".", ",")),
    "quoted decimal commas": spelled(number=european),
    "thousands points": spelled(";", number=european),
    "thousands commas": spelled(number="{:,}".format),
    "thousands spaces": spelled(";", number=lambda x: european(x).replace(".", "\u202f")),
    "thousands apostrophes": spelled(number=lambda x: f"{x:,}".replace(",", "’")),
    "exponents": spelled(number="{:.8E}".format),
    "typographic minus": spelled(number=lambda x: repr(x).replace("-", "−")),
    "brackets": spelled(number=lambda x: f"({-x})" if x < 0 else repr(x)),
    "trailing minus": spelled(number=lambda x: f"{-x}-" if x < 0 else repr(x)),
    "byte-order mark": "\ufeff" + spelled().replace("day", '"day"'),
    "windows": spelled(end="\r\n"),
    "old mac": spelled(end="\r"),
    "no last line end": spelled().rstrip(),
    "padding": spelled(" , ", label=" {} ".format),
    "space before quotes": spelled(", ", label='"{}"'.format),
    "decomposed accents": spelled().replace("é", "e\u0301").replace("ë", "e\u0308", 1),
    "empty columns": "".join(f",{line},,\n" for line in spelled().splitlines()),
    "empty rows at the end": spelled() + ",,,\n\n  \n",
    "gzip": gzip.compress(spelled().encode()),
    **{f"gap {gap}": spelled(gap=gap) for gap in ["NA", "n/a", "?", "-", "#DIV/0!", "null", " "]},
    **{
        f"dates {date}": spelled(";", date=date)
        for date in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%B %d, %Y", "%d-%b-%y"]
    },
    "midnight": spelled(date="%m/%d/%Y 12:00 AM"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_another_spelling_gives_the_clean_table(read, name):
    frame, notices = read(SPELLINGS[name])
    pd.testing.assert_frame_equal(frame, CLEAN, check_exact=True)
    assert notices == ""


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("Tues, 5th March 2024", "2024-03-05"),
        ("05MAR2024", "2024-03-05"),
        ("2024-Mar-05", "2024-03-05"),
        ("Sept. 2024", "2024-09-01"),
        ("31-Jan-68", "1968-01-31"),
        ("31-Jan-24", "2024-01-31"),
        ("31-Jan-69", "1969-01-31"),
        ("25 April 1559 1:05:09,5 pm", "1559-04-25 13:05:09.5"),
        ("2024/01/31 1:00pmZ", "2024-01-31 13:00Z"),
        ("2024/01/31 23:00 -0530", "2024-02-01 04:30Z"),
        ("2024/01/31 24:00", "2024-02-01"),
        ("2016/12/31 23:59:60 utc", "2017-01-01 00:00Z"),
        ("2024-01-31T02:00:00+02:00", "2024-01-31 00:00Z"),
    ],
)
def test_a_date_is_read_as_it_was_meant(read, text, instant):
    assert read(f"a;b\n{text};1\n", separator=";")[0]["a"][0] == pd.Timestamp(instant)


SUMS = f"{CLEAN['price'].sum()},{CLEAN['change'].sum()}"
CLUTTER = {
    "title": ("Sales, by day\n\n" + spelled(), "line 1, above the header on line 3"),
    "details": ("# Rows: 12\nVersion,2\n" + spelled(), "lines 1-2, above"),
    "group names": ("When,Where,How much,\n" + spelled(), "line 1, above"),
    "separator line": ("sep=;\n" + spelled(";"), "line 1, above"),
    "units": (inserted(",,EUR,%", 1), "line 2: units"),
    "dashes for units": (inserted("-,-,-,-", 1), "line 2: units"),
    "dashes under numbers": (inserted(",,–,–", 1), "line 2: units"),
    "one unit among dashes": (inserted("-,-,EUR,-", 1), "line 2: units"),
    "dashes after a gap": (inserted("\n--,--,--,--", 1), "line 3: units"),
    "long preamble": ("# a comment, one of many\n" * 150 + spelled(), "lines 1-150, above"),
    "markdown": (inserted("---,:--,---,---", 1).replace(",", "|"), "line 2: units or a rule"),
    "header again": (inserted("day,café,price,change", 6), "line 7: the header again"),
    "second title": (inserted("February,,,", 7), "line 8: a title"),
    "empty row": (inserted(",,,", 3), "line 4: empty"),
    "total under dates": (spelled() + f"Total,,{SUMS}\n", "line 14: a total"),
    "total under labels": (spelled() + f",Grand Total,{SUMS}\n", "line 14: a total"),
    "total of all shops": (spelled() + f",All shops,{SUMS}\n", "line 14: a total"),
    "total without a label": (spelled() + f",,{SUMS}\n", "line 14: a total"),
    "total on top": (inserted(f",All shops,{SUMS}", 1), "line 2: a total"),
    "footnote": (spelled() + "\nSource: the till\n", "line 15: a title or a note"),
    "currency": (spelled(number=lambda x: f"${x}".replace("$-", "-$")), "without their '$'"),
    "unit": (spelled(number="{} kg".format), "without their 'kg'"),
    "row numbers": (CLEAN.to_csv(), "unnamed column 1: it numbers the rows"),
    "empty named column": (CLEAN.assign(notes=None).to_csv(index=False), "'notes': no values"),
}


@pytest.mark.parametrize("name", CLUTTER)
def test_clutter_is_left_out_and_named(read, name):
    text, notice = CLUTTER[name]
    frame, notices = read(text)
    pd.testing.assert_frame_equal(frame, CLEAN, check_exact=True)
    assert notice in notices


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a;b\n" + "-1,5;2,5 €\n" * 9, ["a", "b"]),
        ("fat (%),salt (%)\nlow*,{none}\n", ["fat (%)", "salt (%)"]),
        ('"net weight"\n1.5\n2.5\n', ["net weight"]),
        ("net weight\n" + "15\n" * 12, ["net weight"]),
        (
            "Report, first quarter\n\nnet weight;n;unit price\n32 kg;3;$29\n",
            ["net weight", "n", "unit price"],
        ),
        ("    a   b     c\n  x;y   1   2.5\n    z  22     3\n", ["a", "b", "c"]),
    ],
)
def test_text_that_misleads_clevercsv_does_not_decide_the_separator(read, text, names):
    assert list(read(text)[0]) == names


AMBIGUOUS = [
    ('a,b\n"1,234",1\n"2,500",2\n', "--decimal", {"decimal": "point"}, [1234, 2500]),
    ("a;b\n1,234;1\n2,500;2\n", "--decimal", {"decimal": "comma"}, [1.234, 2.5]),
    ("a;b\n1.234;1\n2.500;2\n", "--decimal", {"decimal": ","}, [1234, 2500]),
    ("a\tb\n1.234\t1\n", "--decimal", {"decimal": "point"}, [1.234]),
    ("a b\n" + "1,5 2\n" * 9, "--decimal", {"decimal": "comma"}, [1.5] * 9),
    ("a\n1,5\n2,25\n", "--separator", {"separator": "none"}, [1.5, 2.25]),
    ("a;b|c\nx;y|z\n", "--separator", {"separator": "pipe"}, ["x;y"]),
    ("1,2\n3,4\n5,6\n", "--header", {"header": 0}, [1, 3, 5]),
    ("2019,2020\n3,4\n5,6\n", "--header", {"header": 1}, [3, 5]),
    ("a,b\n2,1\n4,2\n2.0,3\nmore,4\n", "--category", {"category": "a"}, ["2", "4", "2", "more"]),
    ("a,b\n1,1\n2,2\nlost,3\n4,4\n", "--skip-lines 4", {"skip_lines": 4}, [1, 2, 4]),
    ("a,b\n1,1\n2,2\nlost,3\n", "--na", {"na": "lost"}, [1, 2, np.nan]),
    ("a,b\nZoë,1\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, ["Zoë"]),
    ("a\tb\nZoë\t1\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, ["Zoë"]),
    ("a\tb\nZo\t1\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, ["Zo"]),
    ("a,b\n01/02/2024,1\n", "--dates", {"dates": "dmy"}, [pd.Timestamp("2024-02-01")]),
    ("a,b\n01/02/2024,1\n", "--dates", {"dates": "mdy"}, [pd.Timestamp("2024-01-02")]),
    ("a,b\n01/02/03,1\n", "--dates", {"dates": "ymd"}, [pd.Timestamp("2001-02-03")]),
]


@pytest.mark.parametrize(("content", "flag", "options", "first_column"), AMBIGUOUS)
def test_doubt_names_the_option_that_settles_it(read, content, flag, options, first_column):
    with pytest.raises(gs.TableError, match=flag):
        read(content)
    column = read(content, **options)[0].iloc[:, 0]
    pd.testing.assert_series_equal(
        column, pd.Series(first_column), check_names=False, check_dtype=False
    )


LONG = "a,b,c\n" + "1,2.5,x\n" * 500


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        (LONG + "1,about 3,x\n", "Line 502, column 'b': 'about 3' is not a number"),
        (LONG + "1,5k,x\n", "Line 502, column 'b': '5k' is not a number"),
        (LONG + "1,10²,x\n", "Line 502, column 'b': '10²' is not a number"),
        (LONG + "1,inf,x\n", "Line 502, column 'b': 'inf' is not a finite number"),
        (
            LONG + '1,"2,5",x\n',
            "Line 502, column 'b': '2,5' does not fit the table's decimal point",
        ),
        (LONG + '1,"12,34.5",x\n', "Line 502, column 'b': '12,34.5' is not a number"),
        (LONG + "1,2,5,x\n", "Line 502 has 4 cells, but the header has 3"),
        (LONG + '1,2,"x\n1,2,x\n', "quotation mark on line 502"),
        (LONG + "1,2\0003,x\n", "Line 502 holds a NUL"),
        ('a,b\n"x\ny",1\nz,2\nz,3\nz,oops\n', "Line 6, column 'b'"),
        ("a,b\nx,about 1\ny,2\nz,3\n", "Line 2, column 'b'"),
        ("a,b\n1,2,5\n3,4\n5,6\n", "Line 2 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "too few cells on line 3"),
        ("a,b,note\n1,2,x\n4\n7,8,y\n", "too few cells on line 3"),
        ("a,town,note\n1,Oslo,x\n4,y\n7,Rome,y\n", "too few cells on line 3"),
        ('a,b,c\n"x,1,2\ny",3,4\nz,5,6\n', "join lines 2-3"),
        ("a b c\n1 2 3\n4 5\n7 8 9\n", "too few cells on line 3"),
        ("a,b\n1 kg,1\n2 kg,2\n300 g,3\n", "Line 4, column 'a': '300 g' is not in 'kg'"),
        ("a,b\n13/01/2024,1\n14/01/2024,2\n01/15/2024,3\n", "Line 4, column 'a'.* not a date"),
        ("a,b\n2024-02-28,1\n2024-02-29,2\n2024-02-30,3\n", "Line 4, column 'a'.* not a date"),
        ("a,b\n30-Jan-24,1\n31-Jan-24,2\n32-Jan-24,3\n", "Line 4, column 'a'.* not a date"),
        ("a,b\n" + "1 May 2024,1\n" * 2 + "1 May 2024 10:00 EST,3\n", "Line 4.* not a date"),
        ("a,b\n" + "1 May 2024,1\n" * 2 + "1 May 2024 10:00 GMT+2,3\n", "Line 4.* not a date"),
        (LONG + '1,2,"x', "quotation mark on line 502"),
        (LONG + '1,2,"x\n' + LONG * 40, "Line 502 .* quotation mark left open"),
        (b"PK\x03\x04 broken", "cannot be opened as a workbook"),
        (b"PAR1\x15 broken", "cannot be opened as Parquet"),
        (gzip.compress(LONG.encode())[:-12], "cannot be unpacked"),
        ("a," * 100_000 + "a\n" + "1," * 100_000 + "1\n", "limit is 100,000"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_fault_is_refused_with_its_place(read, content, message):
    with pytest.raises(gs.TableError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("a,b\nNorth,1\nnorth,2\n", "differ only in case.*'North', 'north'"),
        ("a,b\n1,1\n2,2\n-999,3\n", "pass --na -999"),
        ("a,a\n1,2\n", "called 'a \\(2\\)'"),
        ("a,b\n<1,1\n<1,2\n<1,3\n2.5,4\n3.5,5\n", "read as labels because of '<1'"),
        ("date,b\n45001,1\n45002,2\n", "serial dates"),
    ],
)
def test_a_doubtful_reading_gets_a_notice(read, text, notice):
    assert re.search(notice, read(text)[1])


@pytest.mark.parametrize(
    "labels",
    [
        ["Shell", "Total", "BP", "Total", "Esso", "BP"],
        ["Good", "Average", "Poor", "Good", "Poor", "Average"],
        ["EU", "NA", "AS", "EU", "NA", "SA"],
        ["+", "-", "None", "+", "-", "None"],
        ["1st", "2nd", "3rd", "4th", "1st", "2nd"],
        ["1.2.10", "1.2.11", "1.3.0", "2.0.1", "2.1.10", "2.1.12"],
        ["18.00.00", "19.00.00", "10.00.00", "00.00.00", "01.00.00", "02.00.00"],
        ["Jan-24", "Feb-24", "May 5", "March", "Jun-45", "Jan-01"],
        ["MAR1234", "MAR1235", "DEC2001", "MAR-123", "MAY-456", "OCT-789"],
        ["May 1 and 15", "May 2 and 16", "Jun 5 at 12", "Jun 6 at 12", "Mon 2024", "Sun 2024"],
        ["a, b", 'say "x"', "two\nlines", "a;b", "=1+1", "5 feet 2"],
    ],
)
def test_labels_that_resemble_something_else_stay_labels(read, labels):
    frame = pd.DataFrame({"label": labels, "x": [3.0, 1, 5, 7, 2, 9], "y": [8.0, 2, 4, 1, 3, 6]})
    pd.testing.assert_frame_equal(read(frame.to_csv(index=False))[0], frame)


def test_subtotals_are_recognised_by_their_sums(read):
    text = "shop,n\nA,1\nA,2\nA Total,3\nB,10\nB,20\nB Total,30\nGrand Total,33\n"
    frame, notices = read(text)
    assert frame["n"].tolist() == [1, 2, 10, 20]
    assert "lines 4, 7-8: a total" in notices


def test_rows_of_gaps_are_rows(read):
    frame, _ = read("name,a,b\nx,,\nNA,NA,NA\ny,1,2\nz,3,4\nw,,\n")
    assert frame["a"].tolist() == pytest.approx([np.nan, np.nan, 1, 3, np.nan], nan_ok=True)
    assert read("a\n1\n\n3\n\n")[0]["a"].tolist() == pytest.approx([1, np.nan, 3], nan_ok=True)


def test_a_decimal_mark_first_seen_far_down_still_counts(read):
    frame, _ = read("a;b\n" + "1;2\n" * 300 + "1.234;2,5\n")
    assert frame.iloc[-1].tolist() == [1234, 2.5]


def test_percentages_mean_what_a_spreadsheet_stores(read):
    assert read("a,b\n45%,1\n2.5 %,2\n")[0]["a"].tolist() == [0.45, 0.025]


def test_a_marker_matches_in_any_spelling(read):
    frame, _ = read("a;b\n-200;1,5\n-200,0;2\n3;-200\n", na=-200)
    assert frame.isna().to_numpy().tolist() == [[True, False], [True, False], [False, True]]


def test_an_ignored_column_cannot_stop_the_run(read):
    text = "a,Flow Rate\n1,1\n2,2\n3,oops\n"
    assert list(read(text, ignore="flow_rate")[0]) == ["a"]
    with pytest.raises(gs.TableError, match="Did you mean 'Flow Rate'"):
        read(text, ignore="flowrat")


def test_a_long_table_with_distinct_labels_and_a_late_total(read):
    n = 11_000
    frame = pd.DataFrame({"id": [f"r{row}" for row in range(n)], "x": np.arange(n) / 4})
    found, notices = read(frame.to_csv(index=False) + f"Total,{frame['x'].sum()}\n")
    pd.testing.assert_frame_equal(found, frame)
    assert f"line {n + 2}: a total" in notices


@given(
    values=st.lists(
        st.tuples(*[st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False)] * 2),
        min_size=1,
        max_size=20,
    ),
    spelling=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|,", " ."]),
)
def test_any_numbers_come_back(tmp_path_factory, values, spelling):
    frame = pd.DataFrame([(0.5, 0.25), *values], columns=["a", "b"])
    path = tmp_path_factory.mktemp("numbers") / "table.txt"
    frame.to_csv(path, sep=spelling[0], decimal=spelling[1], index=False)
    pd.testing.assert_frame_equal(read_path(path)[0], frame, check_exact=True)


@pytest.mark.parametrize("mark", ".,")
def test_seventeen_digits_are_all_read(read, mark):
    digits = ["0.00012345678901234567", "0.30000000000000004", "12345678901234567"]
    frame, _ = read("a;b\n" + "".join(f"{x};1\n" for x in digits).replace(".", mark))
    assert frame["a"].tolist() == list(map(float, digits))


def test_a_workbook_gives_its_fullest_sheet(tmp_path):
    path = tmp_path / "wrong extension.csv"
    with path.open("wb") as file, pd.ExcelWriter(file, engine="xlsxwriter") as book:
        pd.DataFrame({"remark": ["draft"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
        sheet = book.sheets["Sales"]
        sheet.write(0, 1, "Sales in 2024")
        sheet.write_string(3, 3, "1,234.5")
        sheet.write_formula(7, 4, "=1/0", None, "#DIV/0!")
        sheet.write_row(N + 3, 1, ["Total", None, CLEAN["price"].sum()])
    frame, notices = read_path(path)
    pd.testing.assert_frame_equal(frame, CLEAN)
    assert "sheet 'Sales', not 'Notes'" in notices
    assert f"line {N + 4}: a total" in notices
    assert read_path(path, sheet="notes")[0]["remark"].tolist() == ["draft"]
    with pytest.raises(gs.TableError, match="Did you mean 'Sales'"):
        read_path(path, sheet="Sale")


def test_a_merged_cell_applies_to_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["site", "x"])
        sheet.merge_range(1, 0, 2, 0, "A")
        sheet.write_column(1, 1, [1, 2])
    assert read_path(tmp_path / "t.xlsx")[0]["site"].tolist() == ["A", "A"]


def test_an_opendocument_sheet_gives_the_clean_table(tmp_path):
    CLEAN.to_excel(tmp_path / "t.xlsx", index=False)
    (converted,) = convert([tmp_path / "t.xlsx"], "ods", tmp_path)
    pd.testing.assert_frame_equal(read_path(converted)[0], CLEAN)


def test_a_workbook_past_the_limit_is_refused_before_it_is_unpacked(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD1048576", 1)
    with pytest.raises(gs.TableError, match="column XFD and row 1,048,576"):
        gs.read_table(tmp_path / "far.xlsx")
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.infolist()[0].file_size = 2_100_000_000
    with pytest.raises(gs.TableError, match="limit is 2 GB"):
        gs.read_table(tmp_path / "large.xlsx")


def test_parquet_keeps_its_types(tmp_path):
    extra = {"grade": pd.Categorical(["1", "2", "3"] * 4), "open": [True, False] * 6}
    CLEAN.assign(**extra, n=pd.array([None, *range(11)])).to_parquet(tmp_path / "t.parquet")
    expected = CLEAN.assign(
        grade=["1", "2", "3"] * 4, open=["true", "false"] * 6, n=[np.nan, *range(11)]
    )
    pd.testing.assert_frame_equal(read_path(tmp_path / "t.parquet")[0], expected)


class TestAsPublished:
    @pytest.fixture
    def read(self, shared_data):
        return lambda name, **options: read_path(shared_data / "as-published" / name, **options)

    def test_wine(self, read):
        frame, _ = read("winequality-red.csv")
        assert frame.select_dtypes(float).shape == frame.shape == (1599, 12)
        assert frame.columns[0] == "fixed acidity"

    def test_air_quality(self, read):
        frame, notices = read("AirQualityUCI.csv")
        assert frame.shape == (9357, 15)
        assert frame["C6H6(GT)"].mean() == pytest.approx(1.8657, abs=5e-5)
        assert frame["Date"][0] == pd.Timestamp("2004-03-10")
        assert "--na -200" in notices
        marked, _ = read("AirQualityUCI.csv", na=-200)
        pd.testing.assert_frame_equal(marked, frame.replace(-200.0, np.nan))

    def test_auto_mpg(self, read):
        frame, _ = read("auto-mpg.csv")
        assert len(frame) == 398
        assert frame["horsepower"].dtype == float
        assert frame["horsepower"].isna().sum() == 6

    def test_penguins(self, read, shared_data):
        expected = pd.read_csv(shared_data / "as-published" / "penguins.csv")
        assert len(expected) == 344
        pd.testing.assert_frame_equal(read("penguins.csv")[0], expected)

    def test_energy(self, read):
        frame, _ = read("ENB2012_data.xlsx")
        assert frame.select_dtypes(float).shape == frame.shape == (768, 10)

    def test_forest_fires(self, read):
        name = "Algerian_forest_fires_dataset_UPDATE.csv"
        with pytest.raises(gs.TableError, match=r"Line 171, column 'DC': '14\.6 9'"):
            read(name)
        frame, notices = read(name, skip_lines=171)
        assert frame.select_dtypes(float).shape == frame.shape == (243, 14)
        assert {"RH", "Ws", "Rain", "Classes"} <= set(frame)
        assert "line 127: the header again" in notices
