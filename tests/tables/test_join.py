"""``truth=`` and ``on=``, against pandas' merge."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fbeta

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}
CONVERTERS = {
    "pandas": lambda frame: frame,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "reader": lambda frame: pa.Table.from_pandas(frame, preserve_index=False).to_reader(3),
    "rows": lambda frame: iter(frame.to_dict("records")),
}
CONTAINERS = [*WRITERS, *CONVERTERS]
ID_COLUMNS = {
    "dense": lambda ids: {"id": ids},
    "sparse": lambda ids: {"id": ids * -(10**15)},
    "text": lambda ids: {"id": [f"0{index}" if index % 2 else str(index // 2) for index in ids]},
    "composite": lambda ids: {"id": ids // 4, "part": [f"p{index % 4}" for index in ids]},
}


def make_source(frame, container, path):
    if container in CONVERTERS:
        return CONVERTERS[container](frame)
    WRITERS[container](frame, path := path.with_suffix(f".{container}"))
    return path


@settings(max_examples=100)
@given(
    containers=st.tuples(*[st.sampled_from(CONTAINERS)] * 2),
    id_kind=st.sampled_from(list(ID_COLUMNS)),
    missing=st.sampled_from(["drop", "wrong"]),
    seed=st.integers(0, 99),
)
def test_join_equals_pandas_merge(tmp_path_factory, containers, id_kind, missing, seed):
    random, directory = np.random.default_rng(seed), tmp_path_factory.mktemp("join")
    labels = random.choice(["a", "b", "c"], (2, 40))
    truth_ids = random.integers(0, 40, 60)
    pred_ids = random.choice(truth_ids, 50) if missing == "wrong" else random.integers(0, 40, 50)
    truth = pd.DataFrame(
        ID_COLUMNS[id_kind](truth_ids)
        | {"label": labels[0, truth_ids], "key": truth_ids % 3, "weight": truth_ids / 4}
    )
    pred = pd.DataFrame(ID_COLUMNS[id_kind](pred_ids) | {"prediction": labels[1, pred_ids]})
    on = list(pred.columns[:-1])
    merged = truth.drop_duplicates().merge(
        pred.drop_duplicates(), "inner" if missing == "drop" else "left", on
    )
    expected = fbeta.count_by(
        merged.label, merged.prediction, merged.key, sample_weight=merged.weight, missing=missing
    )
    sources = (
        make_source(pred, containers[0], directory / "pred"),
        make_source(truth, containers[1], directory / "truth"),
    )
    actual = fbeta.count_table(
        sources[0], truth=sources[1], on=on, by="key", sample_weight="weight", missing=missing
    )
    assert {key: matrix for key, matrix in actual.items() if matrix.rows} == dict(expected)


def test_rows_are_matched_by_id_and_not_by_order(tmp_path):
    (tmp_path / "gold.csv").write_text("id,label\n1,a\n2,b\n10,a\n11,b\n")
    predictions = {"id": ["1", "10", "11", "2"], "label": ["a", "a", "b", "b"]}
    counts = fbeta.count_table(predictions, y_pred="label", truth=tmp_path / "gold.csv", on="id")
    assert fbeta.score(counts, average="macro") == 1


def test_repeated_id_counts_once_or_is_an_error():
    table = {
        "id": [1, 1, 2, 3, 4, 5],
        "label": [1, 1, 1, 0, 0, 1],
        "prediction": [0, 0, 1, 0, 0, 1],
    }
    assert fbeta.score(fbeta.count_table(table, on="id")) == 0.8
    table["prediction"][1] = 1
    with pytest.raises(ValueError, match=r"id 1 is repeated .* 'prediction', at rows 0 and 1"):
        fbeta.count_table(table, on="id")


@pytest.mark.parametrize(
    ("ids", "predictions", "message"),
    [
        (
            ["007", "8", "9"],
            [1, 1, 1],
            r"no prediction for 1 id \(7\) and no truth for 2 ids \('007', 9\)",
        ),
        ([7, None, 8], [1, 1, 1], "in source, on at row 1 is missing"),
        ([8, 7], [1, None], "y_pred for the id 7 is missing"),
        ([7, 8], [1], "y_pred has 1 rows but on has 2"),
    ],
)
def test_join_error_names_ids(ids, predictions, message):
    with pytest.raises(ValueError, match=message):
        fbeta.count_table(
            {"id": ids, "prediction": predictions}, truth={"id": [7, 8], "label": [1, 0]}, on="id"
        )


def test_truth_requires_on():
    with pytest.raises(ValueError, match="on must name"):
        fbeta.count_table({"prediction": [1]}, truth={"label": [1]})


@pytest.mark.parametrize("container", CONTAINERS[1:])
@pytest.mark.parametrize(
    "options",
    [
        {"y_pred": fbeta.argmax("logits")},
        {"y_pred": fbeta.top_k("logits", 2)},
        {"y_pred": fbeta.at_least("score", 0.7)},
        {"y_score": "score"},
        {"y_true": fbeta.label_sets("tags"), "y_pred": fbeta.label_sets("text", separator=" ")},
        {"y_true": fbeta.spans("tags"), "y_pred": fbeta.spans("found_tags")},
        {"y_true": fbeta.spans("entities"), "y_pred": fbeta.spans("found")},
        {"y_true": "flags", "y_pred": fbeta.at_least("logits", [0.2, 0.2, 0.2])},
        {"y_pred": fbeta.argmax("logits"), "by": ["text", "score"]},
    ],
    ids=range(9),
)
def test_join_supports_wrappers_and_scores(container, options, tmp_path):
    entity = {"start": 0, "end": 2, "label": "X"}
    truth = pd.DataFrame(
        {
            "id": [1, 2, 3],
            "label": [0, 1, 1],
            "tags": [["B-X"], [], ["O", "B-Y"]],
            "entities": [[entity], [], [entity]],
            "flags": [[1, 0, 0], [0, 1, 1], [0, 0, 0]],
        }
    )
    pred = pd.DataFrame(
        {
            "id": [1, 2, 3],
            "logits": [[0.5, 0.25, 0], [0, 0.25, 0.5], [0.25, 0.5, 0]],
            "score": [0.25, 0.7, 0.5],
            "text": ["B-X O", "O", "B-Y"],
            "found_tags": [["B-X"], [], ["B-Y", "B-Y"]],
            "found": [[entity], [entity], []],
        }
    )
    expected = fbeta.count_table(truth.merge(pred), **options)
    source = make_source(pred.iloc[[2, 0, 1, 0]], container, tmp_path / "pred")
    assert (
        fbeta.count_table(
            source, truth=make_source(truth, container, tmp_path / "truth"), on="id", **options
        )
        == expected
    )


@pytest.mark.parametrize("container", ["csv", "parquet", "pandas", "lazy", "reader"])
def test_join_keeps_key_types(container, tmp_path):
    truth = pd.DataFrame(
        {"id": [1, 2], "label": [0, 1], "day": [dt.date(2027, 1, 2), None], "flag": [True, False]}
    )
    counts = fbeta.count_table(
        {"id": [2, 1], "prediction": [1, 1]},
        truth=make_source(truth, container, tmp_path / "truth"),
        on="id",
        by=["day", "flag"],
    )
    assert repr(list(counts)) == repr([(dt.date(2027, 1, 2), True), (None, False)])


@pytest.mark.parametrize("id_kind", ID_COLUMNS)
def test_parallel_join_equals_lookup(id_kind):
    random = np.random.default_rng(0)
    labels = random.integers(0, 5, (2, 60_000))
    truth_ids = random.integers(0, 60_000, 150_000)
    # The first rows are in the same order in both tables, and the others are not.
    pred_ids = np.concatenate([truth_ids[:20_000], random.integers(0, 60_000, 100_000)])
    truth = pl.DataFrame(ID_COLUMNS[id_kind](truth_ids) | {"label": labels[0, truth_ids]})
    pred = pl.DataFrame(ID_COLUMNS[id_kind](pred_ids) | {"prediction": labels[1, pred_ids]})
    counts = fbeta.count_table(pred, truth=truth, on=pred.columns[:-1], missing="drop", threads=4)
    expected = pd.crosstab(*labels[:, np.intersect1d(truth_ids, pred_ids)])
    assert counts.to_numpy().tolist() == expected.to_numpy().tolist()
    assert counts.dropped == len(np.setxor1d(truth_ids, pred_ids))


def test_join_finds_key_column_that_the_first_row_omits():
    truth = [{"id": 1, "label": 0}, {"id": 2, "label": 1, "country": "de"}]
    pred = {"id": [1, 2], "prediction": [0, 1], "country": ["fr", "fr"]}
    assert list(fbeta.count_table(pred, truth=iter(truth), on="id", by="country")) == ["de", None]


@pytest.mark.parametrize(
    "files",
    [
        {"0.csv": "", "1.csv": "id,label,key\n1,0,\n2,1,truth\n"},
        {"0.jsonl": '{"id":1,"label":0}', "1.jsonl": '{"id":2,"label":1,"key":"truth"}'},
        {"0.jsonl": '{"id":1,"label":0}\n' * 300_000 + '{"id":2,"label":1,"key":"truth"}'},
    ],
    ids=["empty first shard", "key in second shard", "late key"],
)
def test_join_reads_key_from_truth_if_any_file_has_it(files, write_file, tmp_path):
    for name, content in files.items():
        write_file(name, content)
    pred = {"id": [1, 2], "prediction": [0, 1], "key": ["prediction"] * 2}
    assert list(fbeta.count_table(pred, truth=tmp_path, on="id", by="key")) == ["truth", None]


def test_join_does_not_take_a_cell_for_a_key_column(write_file):
    truth = write_file("gold.csv", "id,label\n1,key\n")
    pred = {"id": [1], "prediction": ["key"], "key": ["a"]}
    assert list(fbeta.count_table(pred, truth=truth, on="id", by="key")) == ["a"]


@pytest.mark.parametrize("container", CONTAINERS[1:])
@pytest.mark.parametrize("keys", [[["a", "b"], []], [["a", "b"], ["c", "d"]], [[1, 2], []]])
def test_join_rejects_a_key_that_is_a_list(keys, container, tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "label": [0, 1], "prediction": [0, 1], "key": keys})
    with pytest.raises(ValueError, match="by has a list in each row"):
        fbeta.count_table(make_source(frame, container, tmp_path / "rows"), on="id", by="key")


def test_join_ignores_text_among_numeric_labels(write_file):
    truth = write_file("gold.csv", "id,label\n1,0\n2,?\n3,1\n")
    pred = {"id": [1, 2, 3], "prediction": [0, 0, 1]}
    assert fbeta.count_table(pred, truth=truth, on="id", ignore="?") == fbeta.count([0, 1], [0, 1])
    result = fbeta.compare_tables(truth, pred, pred, on="id", ignore="?")
    assert result["rows"].tolist() == [2]
