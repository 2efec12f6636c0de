"""Columns whose kind is easy to mistake: codes, labels that start with a digit, Parquet's types."""

import re
from datetime import datetime, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import deap_gsgp as gs


def read_column(tmp_path, cells):
    path = tmp_path / "table.csv"
    path.write_text("y,x\n" + "".join(f"{row / 7},{cell}\n" for row, cell in enumerate(cells)))
    return gs.read_table(path)["x"].tolist()


@pytest.mark.parametrize("form", ["A/5 {}", "PC {}", "{}A", "12-{}"])
def test_digits_among_many_codes_are_labels(tmp_path, form):
    cells = [str(21000 + row) if row % 4 else form.format(21000 + row) for row in range(400)]
    with pytest.warns(UserWarning, match="'x' is read as labels.*many codes"):
        assert read_column(tmp_path, cells) == cells


@pytest.mark.parametrize(
    ("usual", "strays"),
    [
        ("{}.5", ["14.6 9"]),
        ("{}", ["14 9", "1O5", "ca. 30"]),
        ("{}", [f"<{limit}" for limit in range(20)]),
        ("{}.5", [f"about {number}" for number in range(20)]),
        ("{} kg", ["heavy"] * 20),
        ("{}", [f"{age}+" for age in range(90, 100)]),
    ],
)
def test_strays_among_measurements_stop_the_run(tmp_path, usual, strays):
    with pytest.raises(gs.TableError, match=f"Line 62, column 'x': '{re.escape(strays[0])}'"):
        read_column(tmp_path, [*map(usual.format, range(60)), *strays])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cells",
    [
        ["1Fam"] * 80 + ["2fmCon", "Duplex", "Twnhs"] * 5,
        ["1Fam"] * 2000 + ["Duplex"],
        ["1Story", "2Story"] * 40 + ["1.5Fin", "SLvl"] * 8,
    ],
)
def test_labels_may_start_with_a_digit(tmp_path, cells):
    assert read_column(tmp_path, cells) == cells


def test_a_one_letter_unit_is_no_code_and_a_few_doses_get_a_notice(tmp_path):
    with pytest.warns(UserWarning, match="without their 'K'"):
        assert read_column(tmp_path, [f"{t}K" for t in range(280, 400)]) == list(range(280, 400))
    with pytest.warns(UserWarning, match="read as labels because of 'unknown'"):
        assert "5mg" in read_column(tmp_path, ["5mg", "10mg", "20mg", "unknown"] * 9)


def test_spaces_within_a_tab_separated_cell_stay(tmp_path):
    path = tmp_path / "flats.tsv"
    path.write_text("address\trent\n" + "Flat 1  3 High St\t700\n" * 9)
    assert list(gs.read_table(path)) == ["address", "rent"]


def test_aligned_numbers_and_then_a_tab_and_a_name(tmp_path):
    path = tmp_path / "cars.data"
    path.write_text(
        '18.0   8   130.0      3504.   1\t"chevrolet chevelle malibu"\n'
        '25.0   4   ?          2046.   1\t"ford pinto"\n'
        '9.0    8   193.0      4732.   2\t"hi 1200d"\n'
    )
    table = gs.read_table(path, header=0)
    assert table.iloc[2].tolist() == [9, 8, 193, 4732, 2, "hi 1200d"]
    assert table["x3"].isna().tolist() == [False, True, False]


def test_each_parquet_type_is_read_or_left_out_with_a_notice(tmp_path):
    ids = [2**60, 2**60 + 1, None]
    columns = {
        "price": [Decimal("1.250"), None, Decimal("-3.125")],
        "when": pa.array([datetime(2020, 1, 2, 3), datetime(9999, 12, 31), None]),
        "wait": [timedelta(minutes=2), None, timedelta(days=1)],
        "city": [b"Oslo", "Köln".encode(), None],
        "photo": [b"\xff\xd8", b"\x00", None],
        "tags": [[1], [2, 3], None],
        "address": [{"street": "a"}, None, {"street": "b"}],
        "id": ids,
        "account": pa.array(ids, pa.decimal128(30, 0)),
        "count": [1, None, 3],
    }
    path = tmp_path / "table.parquet"
    pq.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True)
    with pytest.warns(
        UserWarning, match="seconds|Left out 'photo', 'tags'|'id'.*digits"
    ) as notices:
        table = gs.read_table(path)
    assert len(notices) == 3
    assert {name: column.dropna().tolist() for name, column in table.items()} == {
        "price": [1.25, -3.125],
        "when": [pd.Timestamp("2020-01-02 03:00"), pd.Timestamp("9999-12-31")],
        "wait": [120, 86400],
        "city": ["Oslo", "Köln"],
        "id": [str(ids[0]), str(ids[1])],
        "account": [str(ids[0]), str(ids[1])],
        "count": [1, 3],
    }
