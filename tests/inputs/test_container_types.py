"""Less common containers and types give the result of the same values in a list."""

import datetime as dt
import zoneinfo
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fbeta
import fbeta.seqeval


class ScalarTensor:
    """Like a 0-d tensor, it hashes by identity."""

    ndim = 0

    def __init__(self, value):
        self.value = value

    def item(self):
        return self.value


def count_rows_by_key(keys):
    slices = fbeta.count_by([1] * len(keys), [1] * len(keys), keys)
    return {key: matrix.rows for key, matrix in slices.items()}


def test_scalar_tensors_are_grouped_by_value():
    keys = [ScalarTensor(value) for value in (1, 2, 1, 2)]
    assert count_rows_by_key(keys) == {1: 2, 2: 2}
    columns = [1, 0, 1, 1], [1, 1, 0, 1]
    expected = fbeta.interval(*columns, cluster=[1, 2, 1, 2], seed=0)
    assert fbeta.interval(*columns, cluster=keys, seed=0) == expected


@pytest.mark.parametrize("make_container", [list, pd.Series, pa.array])
def test_both_hours_of_a_daylight_saving_change_are_keys(make_container):
    zone = zoneinfo.ZoneInfo("Europe/Berlin")
    hours = [dt.datetime(2026, 10, 25, 2, tzinfo=zone, fold=fold) for fold in (0, 1, 1)]
    keys = make_container(hours)
    assert list(count_rows_by_key(keys).values()) == [1, 2]
    slices = fbeta.count_by([1, 1, 1], [1, 1, 1], keys)
    assert [slices[hour].rows for hour in hours] == [1, 2, 2]


@pytest.mark.parametrize("key", [dt.date(2027, 1, 1), Decimal("1.25")])
def test_keys_keep_their_type_in_chunks_that_share_a_dictionary(key):
    chunk = pa.array([key, key]).dictionary_encode()
    assert count_rows_by_key(pa.chunked_array([chunk, chunk])) == {key: 4}


def test_ordered_float_dictionary_is_a_key():
    keys = pa.DictionaryArray.from_arrays([0, 1, None, 0], [2.5, 0.5], ordered=True)
    assert list(count_rows_by_key(keys).items()) == [(2.5, 2), (0.5, 1), (None, 1)]


def test_wide_decimals_are_labels_keys_and_frequencies():
    values = pa.array([Decimal(100), Decimal(-3), Decimal(100)], pa.decimal128(38, 18))
    assert fbeta.count(values, [100, -3, 100]).tp.tolist() == [1, 2]
    assert count_rows_by_key(values) == {-3: 1, 100: 2}
    frequency = pa.array([Decimal(123456789), Decimal(7)], pa.decimal128(38, 18))
    assert fbeta.count([0, 1], [0, 1], frequency=frequency).tp.tolist() == [123456789, 7]


def test_128_bit_integers_within_64_bits_are_labels_and_keys():
    values = [2**62 + 1, 2**62, 2**62 + 1]
    series = pl.Series(values, dtype=pl.Int128)
    assert fbeta.count(series, values).tp.tolist() == [1, 2]
    frame = pl.DataFrame({"label": series, "prediction": series, "key": series})
    relation = duckdb.sql(
        "select v::hugeint as label, v::hugeint as prediction, v::hugeint as key "
        f"from (select unnest({values}) v)"
    )
    for source in (frame, frame.lazy(), relation):
        assert fbeta.count_table(source, by="key") == fbeta.count_by(values, values, values)


@pytest.mark.parametrize("view_type", [pa.ListViewArray, pa.LargeListViewArray])
def test_arrow_list_views_are_rows(view_type):
    rows = view_type.from_arrays([2, 0, 1, 0], [2, 1, 0, 3], list("abcd"))[1:]
    expected = fbeta.label_sets(rows.to_pylist())
    assert fbeta.count(fbeta.label_sets(rows), expected) == fbeta.count(expected, expected)
    logits = view_type.from_arrays([2, 0], [2, 2], [0.1, 0.9, 0.8, 0.2])
    assert fbeta.score([0, 1], fbeta.argmax(logits)) == 1


@pytest.mark.parametrize("nulls", [[None, None], pa.nulls(2), pa.nulls(2, pa.list_(pa.float32()))])
def test_batch_of_null_rows_is_missing(nulls):
    matrix = fbeta.ConfusionMatrix(missing="wrong")
    matrix.update([0, 1], fbeta.argmax(nulls))
    assert (matrix.support.tolist(), matrix.tp.tolist()) == ([1, 1], [0, 0])
    for prediction in (fbeta.label_sets(nulls), fbeta.top_k(nulls, 2)):
        counts = fbeta.count(fbeta.label_sets([[0], [0, 1]]), prediction, missing="wrong")
        assert (counts.support.tolist(), counts.tp.tolist()) == ([2, 1], [0, 0])
    with pytest.raises(ValueError, match="row 0 is missing"):
        fbeta.count([0, 1], fbeta.argmax(nulls))


@pytest.mark.parametrize("sparse_format", ["csr", "csc", "coo"])
def test_sparse_scores_predict_only_stored_entries(sparse_format):
    random = np.random.default_rng(0)
    scores = random.random((50, 8)) * (random.random((50, 8)) < 0.4)
    truth, matrix = (
        random.integers(0, 2, scores.shape),
        sparse.csr_array(scores).asformat(sparse_format),
    )
    for threshold in (0.5, random.uniform(0.1, 1, 8)):
        expected = fbeta.count(truth, scores >= threshold, multilabel=True)
        assert fbeta.count(truth, fbeta.at_least(matrix, threshold)) == expected
    top_two = (scores > 0) & (scores >= np.sort(scores)[:, -2:-1])
    expected = fbeta.count(truth, top_two, multilabel=True)
    assert fbeta.count(truth, fbeta.top_k(matrix, 2)) == expected
    with pytest.raises(ValueError, match="threshold must be above 0"):
        fbeta.count(truth, fbeta.at_least(matrix, 0))


def test_bmes_tags_are_entities():
    truth, prediction = [["B-X", "M-X", "E-X", "S-Y"]], [["B-X", "I-X", "E-X", "O"]]
    for scheme in (None, "IOBES"):
        columns = (fbeta.spans(tags, scheme=scheme) for tags in (truth, prediction))
        assert fbeta.per_class(*columns).tolist() == [1, 0]


def test_span_dicts_may_have_extra_keys_in_any_container():
    truth = [[{"start": 0, "end": 4, "label": "PER"}], [{"start": 1, "end": 2, "label": "LOC"}]]
    prediction = [[{"entity_group": "PER", "score": 0.9, "word": "Anna", "start": 0, "end": 4}], []]
    table = pa.table({"label": truth, "prediction": prediction})
    sources = table.to_pydict(), table, table.to_reader(), pl.from_arrow(table), table.to_pylist()
    for source in sources:
        counts = fbeta.count_table(source, fbeta.spans("label"), fbeta.spans("prediction"))
        assert (counts.labels.tolist(), fbeta.per_class(counts).tolist()) == (
            ["LOC", "PER"],
            [0, 1],
        )


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: fbeta.argmax((np.eye(2), np.ones((2, 3, 4)))), r"predictions\[0\]"),
        (lambda: fbeta.argmax((np.eye(2), (np.eye(2), np.eye(2)))), r"predictions\[0\]"),
        (lambda: fbeta.count(*[fbeta.spans(["B-X", "O"])] * 2), r"fbeta.spans\(\[tags\]\)"),
        (lambda: fbeta.count(*[fbeta.spans([[("X", 0, 1)]])] * 2), r"to \(start, end, type\)"),
        (lambda: fbeta.count(["a", "b"], fbeta.at_least([0.1, 0.9], 0.5)), "classes="),
        (lambda: fbeta.count(np.array(["a", "b"]), fbeta.argmax(np.eye(2))), "classes="),
        (lambda: fbeta.score([0, 1], [0, 1], beta=...), "beta"),
        (lambda: fbeta.count([[0, 1]], [[0, 1]], multilabel=...), "multilabel"),
    ],
)
def test_errors_name_the_remedy(call, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        call()


@pytest.mark.parametrize("error_type", [ValueError, KeyboardInterrupt])
def test_arrow_stream_raises_keyboard_interrupt_only_if_its_producer_did(error_type):
    def generate_batches():
        raise error_type(*["KeyboardInterrupt"] * (error_type is ValueError))
        yield

    schema = pa.schema({"label": pa.int8(), "prediction": pa.int8()})
    with pytest.raises(RuntimeError if error_type is ValueError else KeyboardInterrupt):
        fbeta.count_table(pa.RecordBatchReader.from_batches(schema, generate_batches()))


@pytest.mark.parametrize("padding", [0, 1])
def test_padding_of_label_sets_is_rejected_for_indicator_matrices(padding):
    matrix = fbeta.MultilabelConfusionMatrix(ignore=padding)
    matrix.update(fbeta.label_sets([[2, padding]]), np.array([[0, 0, 1]]))
    state = matrix.to_dict()
    with pytest.raises(ValueError, match=f"ignore={padding} would skip"):
        matrix.update([[0, 1, 1]], [[1, 1, 0]])
    assert matrix.to_dict() == state


def test_sums_of_frequencies_never_wrap_around():
    bags = fbeta.label_sets([["a"] * 2048], repeats=True)
    with pytest.raises(ValueError, match=r"more than 2\*\*63"):
        fbeta.count(bags, bags, frequency=[2**53 - 1])
    frame = pl.LazyFrame({"label": 1, "prediction": 1, "n": [2**53 - 1] * 2049})
    assert fbeta.count_table(frame.head(3), frequency="n").rows == 3 * (2**53 - 1)
    with pytest.raises(ValueError, match=r"more than 2\*\*63"):
        fbeta.count_table(frame, frequency="n")


def test_duckdb_join_reads_the_named_columns():
    left = duckdb.sql("select range as id, range % 2 as label from range(4)").set_alias("l")
    right = duckdb.sql("select range as id, range % 2 as prediction from range(4)").set_alias("r")
    assert fbeta.count_table(left.join(right, "id")).to_numpy().tolist() == [[2, 0], [0, 2]]


def test_duckdb_collation_does_not_merge_labels():
    rows = [("a", "A"), ("a", "a"), ("A", "A"), ("A", "a")]
    connection = duckdb.connect()
    connection.execute("create table t (label text collate nocase, prediction text collate nocase)")
    connection.executemany("insert into t values (?, ?)", rows)
    assert fbeta.count_table(connection.table("t")) == fbeta.count(*zip(*rows, strict=True))


def test_at_least_in_an_engine_equals_at_least_in_memory():
    halves = pl.DataFrame({"label": [1], "score": pl.Series([0.1], dtype=pl.Float16)})
    assert fbeta.count_table(halves.lazy(), y_pred=fbeta.at_least("score", 0.1)).tp.sum() == 1
    for digits in range(1, 100):
        score = pa.array([Decimal(digits) / 100], pa.decimal128(38, 30))
        assert fbeta.score([1], fbeta.at_least(score, digits / 100)) == 1
    relation = duckdb.sql("select 1 as label, 0.57::decimal(38, 30) as score")
    assert fbeta.count_table(relation, y_pred=fbeta.at_least("score", 0.57)).tp.sum() == 1
    integers = pl.DataFrame({"label": [0], "score": [2**53 + 3]})
    for source in (integers, integers.lazy()):
        with pytest.raises(ValueError, match="rescale"):
            fbeta.count_table(source, y_pred=fbeta.at_least("score", 2**53 + 4))


def test_seqeval_accepts_flat_arrays_and_strips_hyphens_in_strict_mode():
    tags = np.array(["B-X", "O", "O"], object)
    assert fbeta.seqeval.accuracy_score(tags, tags[::-1]) == 1 / 3
    assert fbeta.seqeval.f1_score([["B--X-"]], [["B-X"]], mode="strict", scheme="IOB2") == 1
