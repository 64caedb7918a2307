"""``at_least`` with a threshold for each key of a table's column."""

import datetime as dt

import dask.dataframe as dd
import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, f1_score

import fbeta

DAYS = [dt.date(2027, 1, day) for day in (1, 2, 3)]
KEY_SETS = [["01067", "10115", None], [7, 1067, None], [*DAYS[:2], None], ["NA", "DE", "FR"]]
SOURCE_KINDS = ["csv", "jsonl", "parquet", "frame", "pandas", "lazy", "duckdb", "rows"]


def generate_frame(keys, row_count=300):
    random = np.random.default_rng(0)
    truth, codes = random.integers(0, 2, row_count), random.integers(0, len(keys), row_count)
    return pl.DataFrame(
        {
            "id": np.arange(row_count),
            "label": truth,
            "score": random.normal(truth + codes).astype(np.float32),
            "key": [keys[code] for code in codes],
            "app": random.choice(["web", "ios"], row_count),
        }
    )


def make_source(kind, frame, directory):
    path = directory / f"table.{kind}"
    writers = {"csv": frame.write_csv, "jsonl": frame.write_ndjson, "parquet": frame.write_parquet}
    if kind in writers:
        writers[kind](path)
        return path
    return {
        "frame": lambda: frame,
        "pandas": frame.to_pandas,
        "lazy": frame.lazy,
        "duckdb": lambda: duckdb.connect().from_arrow(frame.to_arrow()),
        "rows": frame.to_dicts,
        "dask": lambda: dd.from_pandas(frame.to_pandas(), npartitions=3),
    }[kind]()


def compute_decisions(frame, thresholds):
    return [int(score >= thresholds[key]) for score, key in frame["score", "key"].rows()]


@pytest.mark.parametrize("key_owner", [None, "truth", "source"])
@pytest.mark.parametrize("kind", SOURCE_KINDS)
@pytest.mark.parametrize("keys", KEY_SETS)
def test_counts_match_scikit_learn(tmp_path, keys, kind, key_owner):
    frame, thresholds = generate_frame(keys), dict(zip(keys, [0.5, 1.5, 2.5], strict=True))
    options = {"y_pred": fbeta.at_least("score", thresholds, by="key")}
    if key_owner is None:
        source = make_source(kind, frame, tmp_path)
    elif key_owner == "truth":
        source = frame["id", "score"].reverse()
        options |= {"truth": make_source(kind, frame.drop("score"), tmp_path), "on": "id"}
    else:
        source = make_source(kind, frame.drop("label"), tmp_path)
        options |= {"truth": frame["id", "label"].reverse(), "on": "id"}
    expected = confusion_matrix(frame["label"], compute_decisions(frame, thresholds))
    assert fbeta.count_table(source, **options).to_numpy().tolist() == expected.tolist()


@pytest.mark.parametrize("by", ["key", ["key"], ["key", "app"]])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "duckdb", "dask"])
@pytest.mark.parametrize("keys", KEY_SETS)
def test_best_thresholds_reproduce_their_scores(tmp_path, keys, kind, by):
    source = make_source(kind, generate_frame(keys), tmp_path)
    best = fbeta.best_threshold(fbeta.count_table(source, y_score="score", by=by))
    decided = fbeta.at_least("score", best, by=by if isinstance(by, str) else by[::-1])
    slices = fbeta.count_table(source, y_pred=decided, by=by)
    assert {key: fbeta.score(counts) for key, counts in slices.items()} == {
        key: result.score for key, result in best.items()
    }


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize("options", [{"ignore": -1}, {"missing": "drop"}])
def test_uncounted_rows_reproduce_scores(write_file, options, on):
    label = options.get("ignore", "")
    path = write_file("t.csv", f"id,label,score,key\n1,1,0.9,a\n2,0,0.2,a\n3,{label},0.5,b\n")
    best = fbeta.best_threshold(fbeta.count_table(path, y_score="score", by="key", **options))
    decided = fbeta.at_least("score", best, by="key")
    assert fbeta.score(fbeta.count_table(path, y_pred=decided, on=on, **options)) == 1


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("keys", [[7, 10115, 20095], DAYS])
def test_typed_keys_match_text_thresholds(tmp_path, kind, keys):
    frame, thresholds = generate_frame(keys), dict(zip(keys, [0.5, 1.5, 2.5], strict=True))
    decided = fbeta.at_least("score", {str(key): thresholds[key] for key in keys}, by="key")
    counts = fbeta.count_table(make_source(kind, frame, tmp_path), y_pred=decided)
    expected = f1_score(frame["label"], compute_decisions(frame, thresholds))
    assert fbeta.score(counts) == pytest.approx(expected)


def test_leading_zero_needs_dtypes_to_match_an_integer(write_file):
    path = write_file("table.csv", "label,score,zip\n1,0.9,01067\n")
    decided = fbeta.at_least("score", {1067: 0.5}, by="zip")
    with pytest.raises(ValueError, match=r"table\.csv, by has the keys '01067', which have no"):
        fbeta.count_table(path, y_pred=decided)
    assert fbeta.score(fbeta.count_table(path, y_pred=decided, dtypes={"zip": int})) == 1


def test_hive_partition_and_text_labels(write_file, tmp_path):
    for key, score in [("1", 0.3), ("2", 0.8)]:
        write_file(f"key={key}/0.csv", f"label,score\nspam,{score}\nham,{score - 0.1}\n")
    counts = fbeta.count_table(tmp_path, y_score="score", by="key", pos_label="spam")
    decided = fbeta.at_least("score", fbeta.best_threshold(counts), by="key")
    assert fbeta.score(fbeta.count_table(tmp_path, y_pred=decided), pos_label="spam") == 1


def test_unmatched_ids_need_no_threshold():
    truth = {"id": [1, 2], "label": [1, 1], "key": ["a", "b"]}
    scores = {"id": [1, 3], "score": [0.9, 0.9]}
    options = {"y_pred": fbeta.at_least("score", {"a": 0.5}, by="key"), "truth": truth, "on": "id"}
    counts = fbeta.count_table(scores, missing="drop", **options)
    assert (counts.rows, counts.dropped) == (1, 2)
    with pytest.raises(ValueError, match="no prediction for 1 id"):
        fbeta.count_table(scores, **options)


def test_compare_tables(tmp_path):
    frame, thresholds = generate_frame([1, 2, 3]), {1: 0.5, 2: 1.5, 3: 2.5}
    candidate = frame.with_columns(pl.col("score") + 0.5)
    result = fbeta.compare_tables(
        make_source("csv", frame.drop("score"), tmp_path),
        frame["id", "score"],
        candidate["id", "score"].reverse(),
        on="id",
        by="app",
        y_pred=fbeta.at_least("score", thresholds, by="key"),
        resamples=99,
    )
    for name, model in [("baseline", frame), ("candidate", candidate)]:
        groups = [model, *(model.filter(app=app) for app in ("ios", "web"))]
        expected = [f1_score(rows["label"], compute_decisions(rows, thresholds)) for rows in groups]
        assert result[name].tolist() == pytest.approx(expected)


def test_invalid_arguments():
    decided = fbeta.at_least("score", {"a": 0.5}, by="key")
    with pytest.raises(ValueError, match="by='key' is not a column"):
        fbeta.count_table({"label": [1], "score": [0.5]}, y_pred=decided)
    with pytest.raises(TypeError, match="count_table"):
        fbeta.score([1], decided)
    with pytest.raises(TypeError, match="by must be the name of a column"):
        fbeta.at_least("score", {1: 0.5}, by=[1, 2])
    with pytest.raises(TypeError, match="scores is not a name"):
        fbeta.at_least([0.5], {"a": 0.5}, by="key")
    with pytest.raises(TypeError, match="must be a mapping"):
        fbeta.at_least("score", 0.5, by="key")
