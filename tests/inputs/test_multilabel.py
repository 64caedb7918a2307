import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from sklearn import metrics

import fbeta


def make_coo_with_duplicates_and_zeros(indicators):
    rows, columns = np.indices(indicators.shape).reshape(2, -1)[:, ::-1]
    return sparse.coo_array(
        (
            np.tile(indicators[rows, columns].astype(int), 2),
            (np.tile(rows, 2), np.tile(columns, 2)),
        ),
        indicators.shape,
    )


CONTAINER_FACTORIES = [
    lambda indicators: indicators,
    np.asfortranarray,
    np.ndarray.tolist,
    lambda indicators: np.where(indicators, 1.0, -1.0),
    lambda indicators: np.asfortranarray(indicators * np.uint8(255)),
    pd.DataFrame,
    pl.DataFrame,
    pl.Series,
    sparse.csr_array,
    sparse.csc_matrix,
    sparse.lil_array,
    make_coo_with_duplicates_and_zeros,
]


@pytest.mark.slow
@given(
    st.data(),
    array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=9),
    st.sampled_from(["micro", "macro", "weighted", "samples"]),
    st.sampled_from([0, 1, np.nan]),
)
def test_multilabel_scores_match_sklearn(data, shape, average, zero_division):
    truth, pred = (data.draw(arrays(bool, shape)) for _ in range(2))
    columns = [
        data.draw(st.sampled_from(CONTAINER_FACTORIES))(indicators) for indicators in (truth, pred)
    ]
    options = {
        "labels": data.draw(
            st.none() | st.lists(st.integers(0, shape[1] - 1), min_size=1, unique=True)
        ),
        "sample_weight": data.draw(st.none() | arrays(float, shape[0], elements=st.integers(1, 9))),
    }
    expected = metrics.fbeta_score(
        truth, pred, beta=2, average=average, zero_division=zero_division, **options
    )
    assert fbeta.score(
        *columns, 2, average=average, zero_division=zero_division, multilabel=True, **options
    ) == pytest.approx(expected, nan_ok=True)
    cm = fbeta.count(*columns, multilabel=True, **options)
    np.testing.assert_array_equal(
        cm.to_numpy(), metrics.multilabel_confusion_matrix(truth, pred, **options)
    )
    assert fbeta.MultilabelConfusionMatrix.from_dict(cm.to_dict()) == cm


@pytest.mark.parametrize("shape", [(600_000, 3), (300, 5000), (1_100_000, 2)])
@pytest.mark.parametrize("make_container", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_byte_counters_are_flushed_before_overflow(shape, make_container):
    truth = np.ones(shape, bool)
    pred = np.random.default_rng(0).random(shape) < np.linspace(0, 1, shape[1])
    cm = fbeta.count(make_container(truth), make_container(pred), multilabel=True, threads=1)
    assert cm.tp.tolist() == pred.sum(0).tolist() and set(cm.support) == {shape[0]}
    assert (
        fbeta.count(make_container(truth), make_container(pred), multilabel=True, threads=3) == cm
    )


def test_score_is_correct_on_inputs_that_other_libraries_miscount():
    stored_zero = sparse.csr_array(([1, 0, 1], [0, 1, 1], [0, 2, 3]))
    assert fbeta.score([[1, 0], [0, 1]], stored_zero, average="micro") == 1
    assert (
        fbeta.score([[1, -1], [-1, 1]], [[-1, 1], [1, -1]], average="micro", multilabel=True) == 0
    )


def test_sparse_input_is_never_densified():
    huge = sparse.eye_array(1_000_000, format="csr")
    assert (
        fbeta.score(huge, huge, average="samples") == fbeta.score(huge, huge, average="macro") == 1
    )


@pytest.mark.parametrize("make_container", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("invalid_value", [0.5, 2, np.nan, -0.5])
def test_score_rejects_non_indicator_values(make_container, invalid_value):
    with pytest.raises(ValueError, match="y_pred at row 1, column 0"):
        fbeta.score(
            make_container(np.eye(2)),
            make_container([[1, 0], [invalid_value, 1]]),
            average="micro",
            multilabel=True,
        )


def test_update_merges_and_rejects_other_column_counts():
    cm = fbeta.MultilabelConfusionMatrix(labels=[1, 0])
    cm.update([[1, 0]], [[1, 1]])
    cm.update(np.zeros((0, 2)), np.zeros((0, 2)))
    cm.update([], [])
    with pytest.raises(ValueError, match="2 columns cannot take 3"):
        cm.update([[1, 0, 0]], [[1, 0, 0]])
    with pytest.raises(ValueError, match="cannot be merged"):
        cm + fbeta.count([0], [0])
    with pytest.raises(ValueError, match="samples"):
        fbeta.score(cm, average="samples")
    assert sum([cm, cm]).predicted.tolist() == [2, 2] and cm.rows == 1


def test_samples_average_ignores_zero_weight_rows():
    options = {"average": "samples", "sample_weight": [1, 0], "zero_division": np.nan}
    rows = [[0, 0], [1, 0]]
    assert np.isnan(fbeta.score(rows, rows, **options))
    assert np.isnan(fbeta.interval(rows, rows, resamples=20, seed=0, **options)).all()
    truth, pred = [[1, 0], [1, 0], [1, 1]], [[1, 1], [1, 1], [1, 1]]
    assert fbeta.score(truth, pred, **options | {"sample_weight": [1, -1, 0]}) == 2 / 3


def test_empty_batch_rejects_weights():
    cm = fbeta.MultilabelConfusionMatrix()
    cm.update([], [], [])
    with pytest.raises(ValueError, match="y_true"):
        cm.update([], [], [1.0])
    assert cm.rows == 0
