"""Columns, classes, thresholds and keys are matched by name, in the same way by every function."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fbeta

SCORES = np.array([[0.6, 0.1, 0.9], [0.2, 0.7, 0.99], [0.7, 0.8, 0.1]])
TRUTH = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0]])
NAMES = ["a", "b", "c"]


def test_at_least_takes_integer_keys_as_column_indices():
    prediction = fbeta.at_least(SCORES, {2: 0.95, 0: 0.5, 1: 0.5})
    assert fbeta.score(TRUTH, prediction, average="macro") == 1
    with pytest.raises(ValueError, match="threshold is for 1, 2, 3"):
        fbeta.score(TRUTH, fbeta.at_least(SCORES, {1: 0.5, 2: 0.5, 3: 0.5}), average="macro")


def test_at_least_matches_string_keys_to_classes_or_either_frame():
    thresholds = {"c": 0.95, "a": 0.5, "b": 0.5}
    for truth, prediction in [
        (TRUTH, fbeta.at_least(SCORES, thresholds, classes=NAMES)),
        (TRUTH, fbeta.at_least(pd.DataFrame(SCORES, columns=NAMES), thresholds)),
        (pd.DataFrame(TRUTH, columns=NAMES), fbeta.at_least(SCORES, thresholds)),
    ]:
        assert fbeta.score(truth, prediction, average="macro") == 1
    with pytest.raises(ValueError, match=r"unnamed columns.*classes="):
        fbeta.score(TRUTH, fbeta.at_least(SCORES, thresholds), average="macro")


@pytest.mark.parametrize("column_count", [2, 3])
def test_at_least_keeps_class_names_across_batches(column_count):
    truth, scores, names = TRUTH[:, :column_count], SCORES[:, :column_count], NAMES[:column_count]
    forward = fbeta.count(truth, fbeta.at_least(scores, 0.5, classes=names))
    reversed_batch = {"label": truth[:, ::-1], "prediction": scores[:, ::-1]}
    backward = fbeta.count_table(
        reversed_batch, y_pred=fbeta.at_least("prediction", 0.5, classes=names[::-1])
    )
    assert forward + backward == forward + forward
    assert fbeta.report(backward).names == names[::-1]


def test_at_least_applies_two_classes_to_mask():
    prediction = fbeta.at_least([[0.9, 0.1], [0.2, 0.8]], 0.5, classes=["no", "yes"])
    truth = [["yes", "no"], ["no", "yes"]]
    assert fbeta.score(truth, prediction, pos_label="yes", multilabel=False) == 1


@pytest.mark.parametrize(("negative", "positive"), [(1, 0), (-1, 1), ("ham", "spam"), (2, 1)])
def test_at_least_predicts_the_labels_of_best_threshold(negative, positive):
    truth, scores = [positive, positive, negative, negative], [0.9, 0.8, 0.2, 0.1]
    counts = fbeta.count_scores(truth, scores, pos_label=positive)
    for best in (
        fbeta.best_threshold(truth, scores, pos_label=positive),
        fbeta.best_threshold(counts),
        fbeta.threshold_curve(truth, scores, pos_label=positive).best,
    ):
        prediction = fbeta.at_least(scores, pickle.loads(pickle.dumps(best)))
        assert fbeta.score(truth, prediction, pos_label=positive) == best.score == 1


def test_at_least_rejects_classes_that_contradict_pos_label():
    best = fbeta.best_threshold(["ham", "spam"], [0.9, 0.1], pos_label="ham")
    with pytest.raises(ValueError, match="pass 'ham' second"):
        fbeta.at_least([0.9, 0.1], best, classes=["ham", "spam"])


def test_replace_keeps_the_labels_of_a_threshold():
    frames = (pd.DataFrame(values, columns=NAMES) for values in (TRUTH, SCORES))
    best = fbeta.best_threshold(*frames)
    assert best._replace(threshold=best.threshold / 2).labels == NAMES
    assert copy.replace(best, threshold=best.threshold / 2).labels == NAMES


@pytest.mark.parametrize("columns", [[1, 2, 3], ["1", "2", "3"], [2, 1, 0], [1.0, 2.0, 3.0]])
@pytest.mark.parametrize("wrap", [fbeta.argmax, lambda scores: fbeta.top_k(scores, 1)])
def test_wrappers_reject_numeric_column_names_without_classes(columns, wrap):
    with pytest.raises(ValueError, match="classes="):
        fbeta.score([1, 2, 3], wrap(pd.DataFrame(np.eye(3), columns=columns)), average="macro")


def test_argmax_takes_string_column_names_as_the_classes_of_string_truth():
    scores = pl.DataFrame(np.eye(3), schema=["c", "a", "b"])
    assert fbeta.score(["c", "a", "b"], fbeta.argmax(scores), average="macro") == 1
    assert fbeta.score(["x", "a", "b"], fbeta.top_k(scores, 1), average="micro") == 2 / 3
    assert fbeta.score([0, 1, 2], fbeta.argmax(scores), average="macro") == 1
    with pytest.raises(ValueError, match="classes="):
        fbeta.score(["x", "y", "z"], fbeta.argmax(scores), average="macro")
    with pytest.raises(ValueError, match="classes in the order of the columns"):
        fbeta.score(NAMES, fbeta.argmax(scores, classes=NAMES), average="macro")


def test_different_indexes_are_rejected_and_leave_state_unchanged():
    truth = pd.Series([1, 0, 1, 0], list("abcd"))
    matrix = fbeta.count(truth, pd.Series([1, 0, 1, 0]))
    with pytest.raises(ValueError, match="different indexes"):
        matrix.update(truth, pd.Series([0, 1, 0, 0], list("badd")))
    with pytest.raises(ValueError, match="y_true and sample_weight have different indexes"):
        matrix.update(truth, truth, pd.Series([1, 1, 1, 1], [5, 6, 7, 8]))
    assert matrix == fbeta.count(truth, truth)


def test_samples_average_rejects_masks_unless_multilabel():
    masks = np.random.default_rng(0).integers(0, 2, (4, 3, 5))
    for call in (fbeta.score, fbeta.interval):
        with pytest.raises(ValueError, match="count_by"):
            call(masks, masks, average="samples")
    with pytest.raises(ValueError, match="count_by"):
        fbeta.score_by(masks, masks, range(4), average="samples")
    assert fbeta.score(masks, masks, average="samples", multilabel=True, zero_division=1) == 1


def test_count_table_rejects_one_column_as_both_truth_and_prediction():
    for options in ({"y_pred": "c"}, {"y_score": "c"}):
        with pytest.raises(ValueError, match="both the column 'c'"):
            fbeta.count_table({"c": [0, 1]}, "c", **options)


def test_count_table_reads_a_frame_in_a_batch_as_rows():
    frame = pd.DataFrame(TRUTH, columns=NAMES)
    batch = {"label": frame, "prediction": frame[NAMES[::-1]]}
    counts = fbeta.count_table([batch], multilabel=True)
    assert (counts.rows, fbeta.score(counts, average="macro")) == (3, 1)


def test_count_table_reads_row_dicts_with_a_threshold_for_each_column():
    rows = [
        {"label": truth, "score": scores}
        for truth, scores in zip(TRUTH.tolist(), SCORES.tolist(), strict=True)
    ]
    counts = fbeta.count_table(rows, y_pred=fbeta.at_least("score", [0.5, 0.5, 0.95]))
    assert (counts.rows, fbeta.score(counts, average="macro")) == (3, 1)


@pytest.mark.slow
@given(
    seed=st.integers(0, 2**32),
    label_count=st.integers(2, 5),
    score_container=st.sampled_from(["pandas", "polars", "arrow", "array", "lists"]),
    truth_container=st.sampled_from(["pandas", "polars", "sets"]),
)
def test_every_function_gives_one_result_for_any_column_and_key_order(
    seed, label_count, score_container, truth_container
):
    random, row_count = np.random.default_rng(seed), 12
    names = np.array(list("abcde")[:label_count])
    truth = random.integers(0, 2, (row_count, label_count))
    scores, thresholds = random.random(truth.shape), random.random(label_count)
    keys = random.choice(["x", "y"], row_count)

    def make_frame(container, values, columns):
        by_name = dict(zip(columns, values.T, strict=True))
        return {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}[container](
            by_name
        )

    def shuffle(rows=slice(None)):
        """Return the truth, the scores and the options of `at_least`, each in a random order."""
        truth_order, score_order, key_order = (random.permutation(label_count) for _ in range(3))
        shuffled_truth = (
            [set(names[row == 1].tolist()) for row in truth[rows]]
            if truth_container == "sets"
            else make_frame(truth_container, truth[rows, truth_order], names[truth_order].tolist())
        )
        options = {"threshold": {str(names[index]): thresholds[index] for index in key_order}}
        values, columns = scores[rows, score_order], names[score_order].tolist()
        if score_container in ("array", "lists"):
            values = values if score_container == "array" else pa.array(values.tolist())
            return shuffled_truth, values, options | {"classes": columns}
        return shuffled_truth, make_frame(score_container, values, columns), options

    def make_arguments(rows=slice(None)):
        shuffled_truth, values, options = shuffle(rows)
        return shuffled_truth, fbeta.at_least(values, **options)

    updated = fbeta.MultilabelConfusionMatrix()
    for start in range(0, row_count, 5):
        updated.update(*make_arguments(slice(start, start + 5)))
    table_truth, table_scores, options = shuffle()
    table = {"key": keys, "score": table_scores, "label": table_truth}
    table_slices = fbeta.count_table(
        table, y_pred=fbeta.at_least("score", **options), by="key", multilabel=True
    )
    slices = fbeta.count_by(*make_arguments(), keys, multilabel=True)

    expected = metrics.f1_score(truth, scores >= thresholds, average=None, zero_division=0)
    for counts in (fbeta.count(*make_arguments()), updated, slices.total(), table_slices.total()):
        report = fbeta.report(counts)
        assert dict(zip(report.names, report.fbeta, strict=True)) == dict(
            zip(names, expected, strict=True)
        )
    assert fbeta.score(*make_arguments(), average="macro") == pytest.approx(expected.mean())
    np.testing.assert_allclose(
        *(grouped.report(average="macro")["fbeta"] for grouped in (slices, table_slices))
    )
