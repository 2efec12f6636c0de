"""Tables that invite a wrong reading: each gives the right values, or an error with the place."""

import datetime as dt
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from exported import convert

import deap_gsgp as gs
from deap_gsgp._tables import Options, Precedent, Spelling, read

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PRICES = np.random.default_rng(0).integers(1000, 999_999, 1000).tolist()
THIS_YEAR = dt.date.today().year


@pytest.fixture
def written(tmp_path):
    def written(sep=",", **columns):
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", sep=sep, index=False)
        return tmp_path / "t.csv"

    return written


@pytest.fixture
def from_text(tmp_path):
    def from_text(text):
        (tmp_path / "t.csv").write_text(text)
        return gs.read_table(tmp_path / "t.csv")

    return from_text


def as_fitted(path, spelling=None, levels=None, **kinds):
    precedent = Precedent(kinds, levels or {}, spelling or Spelling())
    return read(path, Options(), print, precedent).frame


def spelling_of(path):
    """As a model file would hand it back."""
    return msgspec.convert(msgspec.to_builtins(read(path, Options(), print).spelling), Spelling)


class TestThousands:
    @pytest.mark.parametrize(("sep", "group"), [",,", ";,", "\t,", ";.", "\t."])
    @pytest.mark.parametrize(("n", "place"), [(1000, 3), (1000, 700), (20, 19)])
    def test_one_odd_cell_is_named(self, written, sep, group, n, place):
        cells = [f"{price:,}".replace(",", group) for price in PRICES[:n]]
        cells[place] = odd = f"1{group}36"
        with pytest.raises(gs.TableError, match=f"Line {place + 2}, column 'price': '{odd}'"):
            gs.read_table(written(sep, n=range(n), price=cells))

    @pytest.mark.parametrize(("sep", "n_lists"), [(",", 2), (",", 50), (";", 3), ("\t", 3)])
    def test_lists_in_another_column_are_named(self, written, sep, n_lists):
        lists = [f"1,{2 + row % n_lists}" for row in range(1000)]
        path = written(sep, price=[f"{price:,}" for price in PRICES], sizes=lists)
        with pytest.raises(gs.TableError, match="Line 2, column 'sizes': '1,2'"):
            gs.read_table(path)
        table = gs.read_table(path, decimal="point", category="sizes")
        assert table["price"].tolist() == PRICES

    def test_a_list_does_not_multiply_fractions(self, written):
        path = written(x=[f"{price / 1000:.3f}" for price in PRICES], sizes=["1,2"] * 1000)
        with pytest.raises(gs.TableError, match="Line 2, column 'sizes': '1,2'"):
            gs.read_table(path)

    @pytest.mark.parametrize("order", [list, sorted])
    def test_thousands_among_hundreds_are_no_fractions(self, written, order):
        counts = [f"{count:,}" for count in order(100 + price // 500 for price in PRICES)]
        path = written(";", count=counts, level=[f"{row},5" for row in range(1000)])
        with pytest.raises(gs.TableError, match=r"column 'count': '.,...' looks like thousands"):
            gs.read_table(path)

    def test_a_short_table_has_its_decimal_comma(self, from_text):
        assert from_text("a;b\n1,360;1\n1,25;2\n")["a"].tolist() == [1.36, 1.25]

    def test_one_cell_does_not_overrule_the_fit(self, written):
        path = written(";", x=["76,705", "1,36"], n=[1, 2])
        with pytest.raises(gs.TableError, match="Line 3, column 'x': '1,36'"):
            as_fitted(path, Spelling(separator=";", decimal="."), x="number")

    @pytest.mark.parametrize(("sep", "mark"), [";,", "\t,", "\t.", ",.", ",,", " ."])
    @pytest.mark.parametrize("n", [12, 60, 1000])
    @pytest.mark.parametrize("form", ["%.3f", None])
    def test_three_decimals_in_a_clean_table_are_fractions(self, tmp_path, sep, mark, n, form):
        frame = pd.DataFrame({"x": np.divide(PRICES[:n], 1000), "y": np.arange(n) / 8})
        frame.to_csv(tmp_path / "t", sep=sep, decimal=mark, float_format=form, index=False)
        pd.testing.assert_frame_equal(gs.read_table(tmp_path / "t"), frame)

    def test_thousands_points_beside_a_few_halves(self, written):
        prices = [f"{price:_}".replace("_", ".") for price in PRICES]
        table = gs.read_table(written(";", price=prices, rooms=["2,5", "3"] * 500))
        assert table["price"].tolist() == PRICES


class TestRows:
    SHOPS = "shop,n,price\nA,12,3.5\nB,30,4.5\nC,21,2.0\nD,25,6.0\nE,18,5.0\nF,14,3.0\n"

    @pytest.mark.parametrize(
        "last",
        [
            "All shops,120,24",
            ",120,24",
            "All,120,4",
            "All,120,",
            "Total,150,30",
            "All,120,24\nAverage,20,4",
            "All shops,120,24\nPer shop,20,4",
            "Ruritania,120,24",
        ],
    )
    def test_a_total_is_no_record(self, from_text, last):
        with pytest.warns(UserWarning, match=r"Skipped lines? 8.*: a total"):
            assert from_text(f"{self.SHOPS}{last}\n")["shop"].tolist() == list("ABCDEF")

    @pytest.mark.parametrize(
        "columns",
        [
            {"x": [1, 2, 3], "y": [2, 4, 6]},
            {"name": list("abcde"), "flag": [0, 1, 0, 0, 1]},
            {"name": list("abcde"), "change": [1, -1, 2, -1, 1]},
            {"name": list("abcdefghijkl"), "grains": [2**n for n in range(12)]},
            {"a": [2, 3, -3, 1, 1], "b": [0, 0, 0, 0, 0]},
            {"x": [1, 2, 3, 4, 5], "y": [1, 1, 2, 4, 8]},
            {"car": ["Audi", "BMW", "Ford", "Kia"], "speed": [5, 7, 8, 20]},
            {"dose": [0, 5, 10, 25, 40], "response": [0, 10, 20, 50, 80]},
            {"dose": [1, 2, 3, 6], "response": [3.14, 6.28, 9.42, 18.84]},
            {"land": ["USA", "France", "Italy", "Spain", "Peru"], "gold": [12, 5, 4, 2, 1]},
            {"site": [f"s{n}" for n in range(151)], "failures": [1, 1, 1, *[0] * 147, 3]},
            {"firm": ["BP", "Esso", "Shell", "Eni", "Total"], "n": [5, 9, 4, 7, 6]},
        ],
    )
    def test_a_sum_by_chance_is_a_record(self, written, columns):
        assert gs.read_table(written(**columns)).to_dict("list") == columns

    @pytest.mark.parametrize(
        ("text", "lines"),
        [
            ('n,name,x\n1,a,2\n2,"b,3\n3,c,4\n4,d",5\n5,e,6\n', "3-5"),
            ('n,name\n1,a\n2,"b\n3,c\n4,d"\n5,e\n', "3-5"),
            ('n,name,x\n1,a,2\n2,"b,3\n\n3,c,4\n4,d",5\n5,e,6\n', "3-6"),
            ('a;b;c\nu;v;w\nu;"v;w\nu;v;w\nu;v";w\nu;v;w\n', "3-5"),
            ("n,name,x\n" + "1,a,2\n" * 200 + '2,"b,3\n3,c,4\n4,d",5\n', "202-204"),
        ],
    )
    def test_rows_between_stray_quotation_marks_are_named(self, from_text, text, lines):
        with pytest.raises(gs.TableError, match=f"join lines {lines} "):
            from_text(text)

    @pytest.mark.parametrize("last", ["All shops,60", ",60"])
    def test_a_small_total_is_told_by_its_label(self, from_text, last):
        assert from_text(f"shop,n\nA,10\nB,20\nC,30\n{last}\n")["n"].tolist() == [10, 20, 30]

    def test_a_total_may_hold_a_mean(self, from_text):
        table = from_text("shop,n,share\nA,20,.1\nB,45,.3\nC,17,.2\nD,31,.24\nAll shops,113,.21\n")
        assert table["shop"].tolist() == list("ABCD")

    def test_a_doubtful_total_is_named(self, from_text):
        with pytest.warns(UserWarning, match="Kept line 5.*--skip-lines 5"):
            assert len(from_text("shop,n\nA,10\nB,20\nC,30\nRuritania,60\n")) == 4

    def test_every_row_with_a_plain_label_is_predicted(self, written):
        path = written(shop=list("ABCD"), n=[1201, 3402, 2950, 7553])
        assert len(as_fitted(path, n="number")) == 4

    def test_a_total_is_read_with_the_tables_decimal_mark(self, from_text):
        table = from_text("shop;sales;x\nA;1.200;1,5\nB;2.300;2\nC;900;4\nAlle;4.400;7,5\n")
        assert table["sales"].tolist() == [1200, 2300, 900]

    def test_a_cell_that_is_pushed_under_no_name_is_named(self, from_text):
        with pytest.raises(gs.TableError, match="Line 3 has 5 cells"):
            from_text("a,b,c,\nx,1,2,\ny,3,5,4,\nz,5,6,\nw,5,7,\n")

    def test_a_cell_may_have_lines_full_of_commas(self, written):
        columns = {"n": [1, 2, 3], "text": ["a", "b, c, d\ne, f, g\nh, i, j", "k"], "x": [5, 7, 4]}
        assert gs.read_table(written(**columns)).to_dict("list") == columns

    def test_a_remark_at_the_end_may_be_omitted(self, from_text):
        table = from_text("a,b,note\n1,2,late\n4,5\n7,8,early\n")
        assert table["b"].tolist() == [2, 5, 8] and table["note"].isna().sum() == 1

    @pytest.mark.parametrize("suffix", ["csv", "xlsx"])
    @pytest.mark.parametrize("columns", [["a", "b"], ["name", "a", "b"]])
    @pytest.mark.parametrize(("first", "n_rows"), [("-", 3), ("NA", 4)])
    def test_dashes_are_units_and_na_is_a_record(self, tmp_path, suffix, columns, first, n_rows):
        frame = pd.DataFrame(
            {"name": [first, *"xyz"], "a": [first, 1, 5, 2], "b": [first, 4, 3, 9]}
        )
        write = frame[columns].to_csv if suffix == "csv" else frame[columns].to_excel
        write(tmp_path / f"t.{suffix}", index=False)
        assert len(gs.read_table(tmp_path / f"t.{suffix}")) == n_rows


class TestDates:
    @pytest.mark.parametrize(
        ("name", "form", "periods", "step"),
        [
            ("date", "%Y%m%d", 1, "D"),
            ("x", "%Y%m%d", 40, "D"),
            ("x", "%Y%m%d", 5, "MS"),
            ("x", "%Y%m%d%H%M", 400, "7h"),
            ("x", "%Y%m%dT%H%M%S", 2, "7h"),
            ("month", "%Y%m", 3, "MS"),
            ("OrderDate", "%d%m%Y", 40, "D"),
        ],
    )
    def test_digits_are_dates(self, written, name, form, periods, step):
        days = pd.date_range("2023-12-01", periods=periods, freq=step)
        path = written(**{name: days.strftime(form)}, y=1.5)
        assert gs.read_table(path)[name].tolist() == days.tolist()
        assert spelling_of(path).digit_dates == ([] if "T" in form else [name])

    @pytest.mark.parametrize(
        "cells",
        [range(20230101, 20230110), range(20230101, 20230400), [201301, 201001, 201305, 201010]],
    )
    def test_digits_are_numbers(self, written, cells):
        assert gs.read_table(written(x=cells, y=1.5))["x"].tolist() == list(cells)

    def test_an_impossible_day_is_named_and_a_marker_is_a_gap(self, written):
        path = written(date=[20230227, 20230228, 99999999], y=1.5)
        with pytest.raises(gs.TableError, match="Line 4, column 'date': '99999999' is not a date"):
            gs.read_table(path)
        assert gs.read_table(path, na=99999999)["date"].isna().tolist() == [False, False, True]

    def test_digits_are_what_they_were_in_the_fit(self, written):
        path = written(x=[20240101], date=[20240101], empty=[None])
        row = as_fitted(path, x="date", date="number", empty="date").iloc[0].tolist()
        assert row == [pd.Timestamp("2024-01-01"), 20240101, pd.NaT]

    @pytest.mark.parametrize(
        ("name", "years"),
        [
            ("born", [1955, 1971]),
            ("x", [1955, 1971, 2003]),
            ("date of birth", [THIS_YEAR - 97, 1985]),
            ("x", [2019, THIS_YEAR + 5]),
            ("maturity", [2024, THIS_YEAR + 30]),
        ],
    )
    def test_two_digit_years(self, written, name, years):
        cells = [f"{13 + row}/03/{year % 100:02}" for row, year in enumerate(years)]
        found = gs.read_table(written(**{name: cells}, y=1.5), dates="dmy")[name]
        assert found.dt.year.tolist() == years

    def test_years_that_leave_the_century_open_are_refused(self, written):
        cells = [f"25/03/{(THIS_YEAR + ahead) % 100:02}" for ahead in (3, 11, 30)]
        with pytest.raises(gs.TableError, match=r"Line 3, column 'x'.*four-digit years"):
            gs.read_table(written(x=cells, y=1.5), dates="dmy")

    @pytest.mark.parametrize("mark", "/-.")
    def test_a_year_that_may_be_in_front_needs_the_order(self, written, mark):
        days = pd.date_range("2024-03-13", periods=3)
        path = written(x=days.strftime(f"%y{mark}%m{mark}%d"), y=1.5)
        with pytest.raises(gs.TableError, match=r"Line 2, column 'x'.*--dates dmy or --dates ymd"):
            gs.read_table(path)
        assert gs.read_table(path, dates="ymd")["x"].tolist() == days.tolist()
        path = written(x=days.strftime(f"%d{mark}%m{mark}%y"), y=1.5)
        assert gs.read_table(path)["x"].tolist() == days.tolist()

    @pytest.mark.parametrize(("order", "day"), [("ymd", "2024-03-13"), ("dmy", "2013-03-24")])
    def test_one_such_row_has_the_order_of_the_fit(self, written, order, day):
        table = as_fitted(written(x=["24/03/13"]), Spelling(date_orders={"x": order}), x="date")
        assert table["x"].tolist() == [pd.Timestamp(day)]


class TestZones:
    TIMES = pd.date_range("2024-03-01 09:30", periods=20, tz="America/Chicago", unit="us")

    @pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
    def test_parquet_keeps_its_zone(self, tmp_path, backend):
        times = pd.Series([*self.TIMES, pd.NaT], name="t")
        times.to_frame().convert_dtypes(dtype_backend=backend).to_parquet(tmp_path / "t")
        found = gs.read_table(tmp_path / "t")["t"].dt.as_unit(times.dt.unit)
        pd.testing.assert_series_equal(found, times, check_dtype=False)
        assert str(gs.read_table(tmp_path / "t")["t"].dt.tz) == "America/Chicago"

    @pytest.mark.parametrize(("n", "hours"), [(5, -6), (20, 0)])
    def test_one_offset_stays_and_several_become_utc(self, written, n, hours):
        found = gs.read_table(written(t=self.TIMES[:n], y=1.5))["t"]
        assert found.tolist() == self.TIMES[:n].tolist()
        assert found.dt.tz.utcoffset(None) == dt.timedelta(hours=hours)

    def test_after_several_offsets_a_time_needs_one(self, written):
        spelling = spelling_of(written(t=self.TIMES, y=1.5))
        assert as_fitted(written(t=self.TIMES[:1]), spelling, t="date")["t"][2] == self.TIMES[0]
        with pytest.raises(gs.TableError, match=r"Line 2, column 't'.*has no offset"):
            as_fitted(written(t=["2024-03-01 09:30"]), spelling, t="date")

    def test_a_time_without_an_offset_among_others_is_named(self, written):
        with pytest.raises(gs.TableError, match=r"Line 22, column 't'.*has no offset"):
            gs.read_table(written(t=[*self.TIMES, "2024-04-01 09:30"], y=1.5))


class TestDurations:
    @pytest.mark.parametrize(
        ("cells", "seconds"),
        [
            (["255:30:00", "0:30:00", "-01:30:00"], [919_800, 1800, -5400]),
            (["10 days, 15:30:00", "0:00:01.5", "-1 day, 22:30:00"], [919_800, 1.5, -5400]),
            (["0 days 00:02:00", "-1 days +22:30:00", "NaT"], [120, -5400, np.nan]),
        ],
    )
    def test_an_export_gives_seconds(self, written, cells, seconds):
        np.testing.assert_array_equal(gs.read_table(written(x=cells, y=1.5))["x"], seconds)

    @pytest.mark.parametrize(
        "cells", [["08:30:00", "24:00:00"], ["30 days", "60 days", "cash"], ["70:30", "50:50"]]
    )
    def test_what_resembles_them_stays_labels(self, written, cells):
        assert gs.read_table(written(x=cells * 6, y=1.5))["x"].tolist() == cells * 6

    @pytest.mark.parametrize("cells", [["255:30", "8:15"], ["45", "30:00:00", "1:00:00"]])
    def test_an_unclear_unit_is_named(self, written, cells):
        with pytest.raises(gs.TableError, match=f"Line 2, column 'x': '{cells[0]}'.*h:mm:ss"):
            gs.read_table(written(x=cells, y=1.5))

    @pytest.mark.parametrize(
        ("fitted", "cell", "value"),
        [(["30:00:00", "1:00:00"], "8:30:00", 30_600), ([3, 5], "4 days", 4)],
    )
    def test_one_row_is_read_as_in_the_fit(self, written, fitted, cell, value):
        spelling = spelling_of(written(x=fitted, y=1.5))
        assert as_fitted(written(x=[cell], y=1.5), spelling, x="number")["x"].tolist() == [value]

    def test_days_are_a_unit_that_no_duration_replaces(self, written, tmp_path):
        path = written(x=["30 days", "60 days"], y=1.5)
        assert gs.read_table(path)["x"].tolist() == [30, 60]
        pd.DataFrame({"x": pd.to_timedelta([30], "D")}).to_parquet(tmp_path / "t.parquet")
        with pytest.raises(gs.TableError, match="fitted in 'days'"):
            as_fitted(tmp_path / "t.parquet", spelling_of(path), x="number")


def test_every_format_gives_the_same_table(tmp_path):
    hours = {"long": [255.5, 0.5, -1.5, 24, 8, 0], "short": [7.5, 8.25, 8.25, 0.5, 9, 0]}
    days = pd.date_range("2023-12-29", periods=6, unit="us")
    plain = {
        "site": ["A", "A", "A", "B", "C", "C"],
        "date": days.strftime("%Y%m%d").astype(int).tolist(),
        "opens": ["08:30:00", "09:00:00"] * 3,
        "id": [str(2**60 + row) for row in range(6)],
    }
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").merge_range(0, 1, 3, 1, "draft")
        sheet, clock, elapsed = book.add_worksheet(), book.add_format(), book.add_format()
        clock.set_num_format("hh:mm")
        elapsed.set_num_format("[h]:mm")
        sheet.write_row(2, 1, [*plain, *hours])
        sheet.merge_range(3, 1, 5, 1, "A")
        sheet.write(6, 1, "B")
        sheet.merge_range(7, 1, 8, 1, "C")
        sheet.write_column(3, 2, plain["date"])
        sheet.write_column(3, 3, [8.5 / 24, 9 / 24] * 3, clock)
        sheet.write_column(3, 4, plain["id"])
        sheet.write_column(3, 5, np.divide(hours["long"], 24), elapsed)
        sheet.set_column(6, 6, None, elapsed)
        sheet.write_column(3, 6, np.divide(hours["short"], 24))
    frame = pd.DataFrame(plain | {name: pd.to_timedelta(x, "h") for name, x in hours.items()})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.astype({"id": int}).to_parquet(tmp_path / "t.parquet")
    frame.astype({"id": int}).convert_dtypes(dtype_backend="pyarrow").to_parquet(tmp_path / "t.pq")
    expected = frame.assign(date=days, **{name: np.multiply(x, 3600) for name, x in hours.items()})
    for path in [*tmp_path.glob("t.*"), *convert([tmp_path / "t.xlsx"], "ods", tmp_path)]:
        pd.testing.assert_frame_equal(gs.read_table(path), expected, obj=path.name)


def test_parquet_from_a_frame_of_arrow_types(tmp_path):
    table = pa.table({"price": [Decimal("1.250")], "tags": [[1, 2]], "wait": [dt.timedelta(3)]})
    table.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(tmp_path / "t")
    assert gs.read_table(tmp_path / "t").to_dict("list") == {"price": [1.25], "wait": [259_200]}


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_label_that_the_model_knows_reaches_it_as_it_stands(tmp_path, suffix):
    levels = ["NA", "? ", " ", "a", "a ", "Zoe\u0308", "2.0"]
    frame = pd.DataFrame({"x": [*levels, "?", " b", "NULL"], "y": 1.5})
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(tmp_path / f"t.{suffix}", index=False)
    *found, last = as_fitted(tmp_path / f"t.{suffix}", levels={"x": levels}, x="category")["x"]
    assert found == [*levels, "?", "b"] and pd.isna(last)
