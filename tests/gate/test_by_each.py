"""``compare_tables(by_each=)``, with pandas as the oracle."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import fbeta

SCORE_COLUMNS = ["rows", "baseline", "candidate"]


def make_frame(**columns):
    frame = pd.DataFrame(columns)
    generator = np.random.default_rng(0)
    for name in ("label", "old", "new"):
        frame[name] = generator.integers(0, 2, len(frame))
    return frame


def compare_frame(source, **options):
    return fbeta.compare_tables(source, y_pred=("old", "new"), **options).to_pandas()[1:]


def compute_scores(frame, keys):
    def compute_f1(rows, name):
        return 2 * (rows.label & rows[name]).sum() / (rows.label.sum() + rows[name].sum())

    return [
        [len(rows), compute_f1(rows, "old"), compute_f1(rows, "new")]
        for _, rows in frame.groupby(keys, dropna=False)
    ]


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("row_count", [400, 401, 402, 403])
def test_slices_match_groupby_and_qcut(row_count, is_file, tmp_path):
    generator = np.random.default_rng(row_count)
    frame = make_frame(
        country=generator.choice(["DE", "FR", None], row_count),
        length=generator.integers(1, 60, row_count),
        ratio=np.where(np.arange(row_count) % 10, generator.normal(size=row_count), np.nan),
        stars=np.arange(row_count) % 20,
    )
    frame.to_csv(tmp_path / "rows.csv", index=False)
    names = ["country", "length", "ratio", "stars"]
    result = compare_frame(tmp_path / "rows.csv" if is_file else frame, by_each=names)
    assert list(result.columns[:2]) == ["column", "value"]
    assert result["column"].tolist() == np.repeat(names, [3, 4, 5, 20]).tolist()
    keys = [frame.country, pd.qcut(frame.length, 4), pd.qcut(frame.ratio, 4), frame.stars]
    expected = [row for key in keys for row in compute_scores(frame, key)]
    np.testing.assert_allclose(result[SCORE_COLUMNS], expected)
    bounds = frame.length.groupby(keys[1]).agg(["min", "max"]).values
    assert result["value"].tolist()[3:7] == [f"{low} to {high}" for low, high in bounds]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (range(21), {"0 to 5": 6, "6 to 10": 5, "11 to 15": 5, "16 to 20": 5}),
        ([*range(20), None], dict.fromkeys([*range(20), None], 1)),
        ([0] * 100 + [*range(1, 22)], {"0": 100, "1 to 21": 21}),
        ([*range(21)] + [99] * 100, {"0 to 20": 21, "99": 100}),
        ([*range(21), None] + [99] * 100, {"0 to 20": 21, "99": 100, None: 1}),
        ([*range(21)] + [np.inf] * 100, {"0 to 20": 21, "inf": 100}),
        ([index / 3 for index in range(21)] + [12345.6] * 100, {"0 to 6.667": 21, "12346": 100}),
        ([1 + index / 1e6 for index in range(21)] + [2] * 100, {"1 to 1.00002": 21, "2": 100}),
        (
            [Decimal(index) / 2 for index in range(21)] + [Decimal(11)] * 99,
            {"0 to 10": 21, "11": 99},
        ),
        ([*"abcdefghijklmnopqrstuvwxyz"], dict.fromkeys("abcdefghijklmnopqrstuvwxyz", 1)),
        ([None, None], {None: 2}),
    ],
)
def test_ranges_have_names_in_order(values, expected):
    labels = [1] * len(values)
    table = {"x": list(values), "label": labels, "old": labels, "new": labels}
    result = fbeta.compare_tables(table, y_pred=("old", "new"), by_each="x")
    assert list(zip(result["value"], result["rows"], strict=True))[1:] == list(expected.items())


def test_frequencies_equal_repeated_rows():
    frame = make_frame(length=range(60), count=np.arange(60) // 4 + 1)
    weighted = compare_frame(frame, by_each="length", frequency="count")
    repeated = compare_frame(frame.loc[frame.index.repeat(frame["count"])], by_each="length")
    assert weighted["value"].tolist() == repeated["value"].tolist()
    np.testing.assert_allclose(weighted[SCORE_COLUMNS], repeated[SCORE_COLUMNS])


def test_str_dtype_prevents_ranges():
    frame = make_frame(zip=range(30))
    assert len(compare_frame(frame, by_each=["zip", "zip"], dtypes={"zip": str})) == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "x", "by_each": ["x"]}, "by and by_each are mutually exclusive"),
        ({"by_each": ["y"]}, "by_each='y' is not a column"),
        ({"by_each": [1]}, "by_each must be the name of a column"),
        ({"include": ["y"]}, "include='y' is not a column"),
        ({"by_each": ["lists"]}, "by_each has a list in each row"),
    ],
)
def test_errors_name_the_argument(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare_frame(make_frame(x=[1, 2], lists=[[1], [1, 2]]), **options)
