"""The release gate, against ``compare`` on each slice and the definition of Holm's method."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import fbeta


def generate_tables(slice_count, rows_per_slice, seed=0, class_count=3, worse_slice=None):
    random, row_count = np.random.default_rng(seed), slice_count * rows_per_slice
    ids, labels = np.arange(row_count), random.integers(0, class_count, row_count)
    truth = pd.DataFrame(
        {
            "id": ids,
            "label": labels,
            "segment": ids % slice_count,
            "user": ids % 7,
            "weight": 1 + ids % 3,
        }
    )
    error_rates = 0.2, np.where(truth.segment == worse_slice, 0.9, 0.2)
    return truth, *(
        pd.DataFrame(
            {"id": ids, "prediction": (labels + (random.random(row_count) < rate)) % class_count}
        )
        for rate in error_rates
    )


@pytest.mark.parametrize(
    "columns", [{}, {"sample_weight": "weight"}, {"frequency": "weight"}, {"cluster": "user"}]
)
def test_each_row_equals_compare(columns):
    truth, old, new = generate_tables(3, 900, worse_slice=1)
    options = {"beta": 2, "average": "macro", "resamples": 999, "seed": 5}
    result = fbeta.compare_tables(
        truth, old.sample(frac=1), new[::-1], on="id", by="segment", **columns, **options
    )
    frame = result.to_pandas()
    assert frame.segment.tolist() == [None, 0, 1, 2]
    for row, is_selected in zip(
        frame.itertuples(),
        [truth.id >= 0, *(truth.segment == key for key in range(3))],
        strict=True,
    ):
        rows = {name: truth[column][is_selected] for name, column in columns.items()}
        expected = fbeta.compare(
            truth.label[is_selected],
            old.prediction[is_selected],
            new.prediction[is_selected],
            **rows,
            **options,
        )
        assert (row.difference, row.low, row.high, row.p_value) == expected
    p_values = frame.p_value.tolist()
    assert frame.adjusted_p_value.tolist() == [
        min(
            1,
            max(
                lower * sum(other >= lower for other in p_values)
                for lower in p_values
                if lower <= p_value
            ),
        )
        for p_value in p_values
    ]


def test_gate_names_the_regressed_slice_unless_within_margin():
    tables = generate_tables(5, 100, worse_slice=3)
    result = fbeta.compare_tables(*tables, on="id", by="segment", average="auto")
    assert (result.passed, result["regressed"][1:].tolist()) == (
        False,
        [False, False, False, True, False],
    )
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["slices"][3]["regressed"]
    assert fbeta.compare_tables(*tables, on="id", by="segment", average="macro", margin=0.9).passed


def test_small_and_empty_slices_are_listed_but_not_tested():
    truth, old, new = generate_tables(3, 29)
    new = new[truth.segment != 2]
    result = fbeta.compare_tables(
        truth, old, new, on="id", by="segment", average="micro", missing="drop"
    )
    assert result["rows"].tolist() == [58, 29, 29, 0]
    assert np.isnan(result["p_value"]).tolist() == [False, True, True, True]
    assert result.to_dict()["overall"]["dropped"] == 29
    assert "not tested" in result.to_html()
    with pytest.raises(ValueError, match="no candidate prediction for 29 ids"):
        fbeta.compare_tables(truth, old, new, on="id", average="micro")


def test_resamples_are_added_if_too_few_to_find_a_regression():
    tables = generate_tables(100, 60, class_count=2, worse_slice=7)
    result = fbeta.compare_tables(*tables, on="id", by="segment", resamples=199)
    assert np.flatnonzero(result["regressed"]).tolist() == [1 + 7]


def test_equal_models_rarely_fail():
    results = [
        fbeta.compare_tables(*generate_tables(5, 60, seed, 2), on="id", by="segment", resamples=299)
        for seed in range(100)
    ]
    assert sum(not result.passed for result in results) <= 5


def test_pages_escape_labels_and_request_nothing():
    labels = ["<script>alert(1)</script>", "שלום", '"><img src=x>'] * 20
    truth = {"id": range(60), "label": labels, "<b>": labels}
    pred = {"id": range(60), "prediction": labels[1:] + labels[:1]}
    slices = fbeta.count_table(pred, truth=truth, on="id", by="<b>")
    comparison = fbeta.compare_tables(truth, pred, pred, on="id", by="<b>", average="macro")
    for result in (
        comparison,
        slices.report(average="macro", confidence=0.9),
        slices.total(),
        fbeta.report(slices.total()),
    ):
        page = result.to_html()
        assert page == result._repr_html_()
        assert "&lt;script&gt;" in page and "Most confused pairs" in page
        assert not any(text in page for text in ("<script", "<img", "<b>", "http", "url("))


def test_min_rows_hides_slices_and_says_how_many():
    report = fbeta.count_by([1] * 5, [1] * 5, ["a", "bb", "bb", None, None]).report(min_rows=2)
    assert (report["key"].tolist(), report.to_pandas().rows.tolist()) == (["bb", None], [2, 2])
    assert "1 slice with fewer than 2 rows hidden" in repr(report)


def test_get_top_confusions_includes_missing_predictions_and_weights():
    matrix = fbeta.count([0, 0, 1, 1], [1, None, 0, 1], sample_weight=[1, 2, 3, 9], missing="wrong")
    assert matrix.get_top_confusions(2) == [(1, 0, 3.0), (0, None, 2.0)]
