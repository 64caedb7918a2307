"""The release gate, against scikit-learn on each slice and each class."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import fbeta_score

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


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
@pytest.mark.parametrize("labels", [None, [3, 0, 1, 99]])
@pytest.mark.parametrize(
    "columns", [{}, {"sample_weight": "weight"}, {"frequency": "weight"}, {"cluster": "user"}]
)
def test_scores_match_sklearn(average, labels, columns):
    truth, old, new = generate_tables(3, 40, class_count=20, worse_slice=1)
    options = {"beta": 2, "average": average, "labels": labels}
    result = fbeta.compare_tables(
        truth, old.sample(frac=1), new[::-1], on="id", by="segment", **columns, **options
    )
    assert result["segment"].tolist() == [None, 0, 1, 2]

    def score(model, rows, average):
        return fbeta_score(
            rows.label,
            model.prediction[rows.index],
            beta=2,
            average=average,
            labels=labels or np.unique(rows.label),
            sample_weight=rows.weight if "weight" in columns.values() else None,
            zero_division=0,
        )

    slices = [truth, *(rows for _, rows in truth.groupby("segment"))]
    for name, model in ("baseline", old), ("candidate", new):
        assert result[name] == pytest.approx([score(model, rows, average) for rows in slices])
        is_f2 = result._classes["measure"] == "F2"
        assert result._classes[name][is_f2] == pytest.approx(score(model, truth, None)[is_f2])
    assert result._classes["label"].tolist() == (labels or sorted(set(truth.label)))
    assert ((result["low"] < result["difference"]) & (result["difference"] < result["high"])).all()


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", "samples"])
def test_multilabel_scores_match_sklearn(average):
    random = np.random.default_rng(0)
    truth, old, new = random.random((3, 200, 4)) < 0.4
    ids, weights = {"id": np.arange(200)}, random.random(200)
    result = fbeta.compare_tables(
        ids | {"label": truth, "weight": weights},
        ids | {"prediction": old},
        ids | {"prediction": new},
        on="id",
        average=average,
        multilabel=True,
        sample_weight="weight",
    )
    options = {"beta": 1, "average": average, "sample_weight": weights, "zero_division": 0}
    assert result["baseline"][0] == pytest.approx(fbeta_score(truth, old, **options))
    assert result["candidate"][0] == pytest.approx(fbeta_score(truth, new, **options))


def test_frequency_equals_repeated_rows_for_any_thread_count():
    truth, old, new = generate_tables(300, 40, worse_slice=1)
    rows = truth.assign(old=old.prediction, new=new.prediction)
    repeated = rows.loc[rows.index.repeat(rows.weight)].assign(id=lambda frame: range(len(frame)))
    frames = [
        fbeta.compare_tables(
            table,
            table.rename(columns={"old": "prediction"}),
            table.rename(columns={"new": "prediction"}),
            on="id",
            by="segment",
            average="macro",
            **options,
        ).to_pandas()
        for table, options in [
            (rows, {"frequency": "weight"}),
            (repeated, {"threads": 1}),
            (repeated, {"threads": 5}),
        ]
    ]
    pd.testing.assert_frame_equal(frames[0], frames[1], rtol=1e-6)
    pd.testing.assert_frame_equal(frames[1], frames[2], check_exact=True)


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


def test_one_regressed_slice_is_found_among_many():
    tables = generate_tables(100, 60, class_count=2, worse_slice=7)
    result = fbeta.compare_tables(*tables, on="id", by="segment")
    assert np.flatnonzero(result["regressed"]).tolist() == [1 + 7]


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
